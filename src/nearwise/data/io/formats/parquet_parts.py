"""The parts of a Parquet folder, and the columns that their folders' names hold."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from nearwise.core.errors import InputError
from nearwise.data.io.database import literal, quoted
from nearwise.data.io.source import PARQUET

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class ParquetPart(NamedTuple):
    path: str  # escaped, because DuckDB would expand wildcards
    keys: dict[str, str | None]  # from folders such as event=view


def find(path: Any) -> list[ParquetPart]:
    """The file, or a folder's parts in order. Like Arrow, it skips what starts with _ or a dot."""
    root = Path(path).resolve(strict=True)
    if not root.is_dir():
        return [ParquetPart(glob.escape(str(root)), {})]
    files = [
        file.relative_to(root)
        for file in root.rglob("*")
        if not any(name.startswith((".", "_")) for name in file.relative_to(root).parts)
        and _is_parquet(file)
    ]
    if not files:
        raise InputError(f"the folder {path} holds no Parquet files and no images")
    files.sort(key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))
    return [ParquetPart(glob.escape(str(root / file)), _keys(file)) for file in files]


def query(parts: Sequence[ParquetPart], options: str = "union_by_name = true") -> str:
    """SQL for their rows. DuckDB's own partitioning would also read the folders above ours."""
    paths = ", ".join(literal(part.path) for part in parts)
    files = f"read_parquet([{paths}], hive_partitioning = false, {options})"
    if not (keys := [*{key: None for part in parts for key in part.keys}]):
        return files
    cells = [f"COLUMNS(lambda c: c NOT IN ({', '.join(map(literal, keys))}))"]
    for key in keys:
        values = [part.keys.get(key) for part in parts]
        is_whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value or "0") for value in values)
        listed = ", ".join(literal(value) if value else "NULL" for value in values)
        kind = "BIGINT" if is_whole else "VARCHAR"
        cells.append(f"([{listed}]::{kind}[])[file_index::BIGINT + 1] AS {quoted(key)}")
    return f"(SELECT {', '.join(cells)} FROM {files})"


def _is_parquet(file: Path) -> bool:
    """Hive and Athena give their parts no suffix."""
    if not file.is_file() or file.suffix.lower() in PARQUET:
        return file.is_file()
    with file.open("rb") as opened:
        return opened.read(4) == b"PAR1"


def _keys(file: Path) -> dict[str, str | None]:
    pairs = (name.split("=", 1) for name in file.parts[:-1] if "=" in name[1:])
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, value in pairs}
