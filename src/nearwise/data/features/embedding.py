"""Texts and images as a pretrained model's unit vectors. The model is loaded only for new ones."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nearwise.core.errors import InputError
from nearwise.core.vectors import unit_rows
from nearwise.data.features import pretrained
from nearwise.data.features.pretrained import Model
from nearwise.data.io import images
from nearwise.storage.vector_cache import cached_vectors, digest

TEXTS_PER_STEP, IMAGES_PER_STEP = 512, 16
# Saved files hold what their model made of a probe, so the probes must never change.
PROBE_TEXT = "On 3 May, Zoë asked: why has my blue teapot not arrived? Refund the $48, please!"
SAME_MODEL = 0.02  # the distance between fingerprints that other hardware's rounding can explain


def embed_texts(name: str, texts: Sequence[str]) -> np.ndarray:
    model = Model.find(name)
    # A batch is padded to its longest text, so texts of one length belong together.
    order = np.argsort([-len(text) for text in texts], kind="stable")
    ordered = [texts[at] for at in order.tolist()]

    def compute(some: list[int]) -> np.ndarray:
        return unit_rows(pretrained.text_encoder(model)([ordered[at] for at in some]))

    keys = [digest(text.encode()) for text in ordered]
    return cached_vectors(f"texts {model}", keys, compute, TEXTS_PER_STEP)[np.argsort(order)]


def embed_images(name: str, paths: Sequence[Path]) -> np.ndarray:
    model = Model.find(name)

    def compute(some: list[int]) -> np.ndarray:
        return unit_rows(pretrained.image_encoder(model)([images.load(paths[at]) for at in some]))

    return cached_vectors(
        f"images, version 3, {model}", [*map(images.key, paths)], compute, IMAGES_PER_STEP
    )


def fingerprint(name: str, medium: str) -> tuple[float, ...]:
    """The model's vector for a fixed input. It follows the weights, and not their files."""
    model = Model.find(name)

    def compute(_: list[int]) -> np.ndarray:
        if medium == "text":
            return unit_rows(pretrained.text_encoder(model)([PROBE_TEXT]))
        return unit_rows(pretrained.image_encoder(model)([_probe_image()]))

    (vector,) = cached_vectors(f"fingerprints {model}", [medium.encode()], compute, 1)
    if not np.isfinite(vector).all():
        raise InputError(f"the model {name!r} gives vectors that are not numbers")
    return tuple(round(value, 5) for value in vector.tolist())


def require_same_model(name: str, medium: str, width: int, saved: tuple[float, ...] | None) -> None:
    """Files without a fingerprint took an image's first token where the mean is now taken."""
    found = fingerprint(name, medium)
    if not saved and medium == "image" and pretrained.takes_mean(Model.find(name), _probe_image()):
        raise InputError(
            f"this file holds vectors that an earlier nearwise took wrongly from {name!r}, so new "
            "images cannot join them; build or fit it again"
        )
    if len(found) != width or (saved and np.linalg.norm(np.subtract(found, saved)) > SAME_MODEL):
        raise InputError(
            f"the model {name!r} has changed since it was first used, so new rows would not match "
            "the others; put the earlier model back, or build or fit again"
        )


def _probe_image() -> Any:
    from PIL import Image

    y, x = np.mgrid[:224, :224]
    return Image.fromarray(np.dstack([x, x * y // 64 % 256, x ^ y]).astype(np.uint8))
