"""A folder of images, as rows of id and label."""

import os
import warnings
from collections import Counter
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from nearwise.core.compiling import in_threads
from nearwise.core.errors import InputError, import_extra
from nearwise.data.io.table import Table
from nearwise.storage.vector_cache import cached_vectors, digest

SUFFIXES = {".avif", ".bmp", ".gif", ".heic", ".png", ".tif", ".tiff", ".webp"}
SUFFIXES |= {".jfif", ".jpe", ".jpeg", ".jpg"}
NOTES = {".csv", ".tsv", ".txt", ".md", ".json", ".jsonl", ".xlsx", ".db", ".ini", ".nearwise"}
FORMATS = ("AVIF", "BMP", "GIF", "JPEG", "PNG", "TIFF", "WEBP")  # whatever the suffix claims
UNLABELLED = ("unlabelled", "unlabeled")
ENOUGH_PIXELS = 1_024, 1_024  # models look at fewer, and a JPEG decodes faster at a smaller size
MOST_JPEG_PIXELS = 300_000_000  # phones take 200 million
CHECKED_PER_STEP = 256


def files_in(folder: Path) -> list[Path]:
    """At any depth and in order, without hidden files and folders."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__MACOSX"]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(found)


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def readable_in(folder: Path) -> list[Path]:
    """The others are named in warnings. The cache remembers which files were whole."""
    import_extra("PIL", "embed")
    keys, files = {}, files_in(folder)
    if others := [path for path in files if path.suffix.lower() not in SUFFIXES | NOTES]:
        count = f"{len(others):,} file{'s' * (len(others) > 1)}"
        warnings.warn(f"{count} not named as images skipped, such as {others[0]}", stacklevel=2)
    for path in filter(is_image, files):
        try:
            str(path.relative_to(folder)).encode()
            keys[path] = key(path)
        except (OSError, UnicodeError) as error:
            _skip(path, getattr(error, "strerror", None) or "its name is not UTF-8")
    paths = list(keys)

    def decodes(some: list[int]) -> np.ndarray:
        return np.array(in_threads(lambda at: _problem(paths[at]) is None, some))[:, None]

    if paths:
        were_whole = cached_vectors("whole images", [*keys.values()], decodes, CHECKED_PER_STEP)
        for path in compress(paths, were_whole[:, 0] == 0):
            if problem := _problem(path):
                _skip(path, problem)
                del keys[path]
    if not keys:
        raise InputError(f"the folder {folder} holds no image that can be read")
    return list(keys)


def rows_of(folder: Path, paths: list[Path]) -> dict[str, list[str | None]]:
    """An image's id is its path inside the folder, and its label the first subfolder's name."""
    inside = [path.relative_to(folder) for path in paths]
    tops = [path.parts[0] if len(path.parts) > 1 else UNLABELLED[0] for path in inside]
    return {
        "id": [path.as_posix() for path in inside],
        "label": [None if top.lower() in UNLABELLED else top for top in tops],
    }


def ids_named(folder: Path, table: Table, column: int) -> np.ndarray:
    """The ids that a column gives, by path inside the folder or by a file name that is unique."""
    paths = [path.relative_to(folder) for path in files_in(folder) if is_image(path)]
    counts = Counter(path.name for path in paths)
    ids = {path.name: path.as_posix() for path in paths if counts[path.name] == 1}
    ids |= {path.as_posix(): path.as_posix() for path in paths}
    typed = [str(text).replace("\\", "/").removeprefix("./") for text in table.unique_ids(column)]
    is_clear = np.array([text in ids or text not in counts for text in typed])
    table.check(is_clear, column, f"names several images; give its path inside {folder}")
    table.check(np.array([text in ids for text in typed]), column, f"is not an image in {folder}")
    return np.array([ids[text] for text in typed], object)


def key(path: Path) -> bytes:
    """It changes with the image, but not when the file is moved to another label's folder."""
    return digest(path.read_bytes())


def load(path: Path) -> Any:
    """Upright and in RGB, with white behind whatever is transparent."""
    from PIL import Image, ImageOps

    with _opened(path) as stored:
        stored.draft("RGB", ENOUGH_PIXELS)
        image = ImageOps.exif_transpose(stored)
    if image.mode.startswith(("I", "F")):  # more than 8 bits, which a conversion would clip
        image = Image.fromarray(_as_bytes(np.asarray(image)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _opened(path: Path) -> Any:
    """Pillow's limit on pixels is global, and too low for a JPEG, which we decode at an eighth."""
    from PIL import Image, JpegImagePlugin

    with path.open("rb") as file:
        if file.read(3) != b"\xff\xd8\xff":
            return Image.open(path, formats=FORMATS)
    photo = JpegImagePlugin.JpegImageFile(path)
    if photo.width * photo.height > MOST_JPEG_PIXELS:
        photo.close()
        raise ValueError(f"it has more than the limit of {MOST_JPEG_PIXELS:,} pixels")
    return photo


def _as_bytes(pixels: np.ndarray) -> np.ndarray:
    """A sensor may use few of the bits, so the brightest pixel is white, if it stands out."""
    values = np.nan_to_num(pixels.astype(np.float32)).clip(0)
    white = float(values.max())
    if values.min() >= white / 2:
        white = max(white, 1 if pixels.dtype.kind == "f" and white <= 1 else 65_535)
    return (values * (255 / white)).round().astype(np.uint8)


def _problem(path: Path) -> str | None:
    from PIL import UnidentifiedImageError

    try:
        load(path)
    except UnidentifiedImageError:
        return f"it is not an image in one of the formats {', '.join(FORMATS)}"
    except Exception as error:  # Pillow's decoders raise errors of many kinds
        return str(error) or type(error).__name__
    return None


def _skip(path: Path, reason: str) -> None:
    warnings.warn(f"{path} is skipped, since it cannot be read: {reason}", stacklevel=2)
