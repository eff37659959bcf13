"""Texts and images as a pretrained model's unit vectors. The model is loaded only for new ones."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nearwise.core.vectors import unit_rows
from nearwise.tables import images, pretrained
from nearwise.tables.embedding_cache import cached_vectors, digest
from nearwise.tables.pretrained import Model

TEXTS_PER_STEP, IMAGES_PER_STEP = 512, 16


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

    return cached_vectors(f"images {model}", [*map(images.key, paths)], compute, IMAGES_PER_STEP)
