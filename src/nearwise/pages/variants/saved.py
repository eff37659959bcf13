"""A test's file. The names written out here are the format. It holds counts, and no fit."""

from dataclasses import dataclass

import numpy as np

from nearwise.core import checks
from nearwise.pages.fading import Fading
from nearwise.pages.models.base import MOST_EVIDENCE
from nearwise.pages.variants.model import VariantModel
from nearwise.pages.variants.parts import Parts
from nearwise.storage import archive
from nearwise.storage.archive import checked, require, require_within
from nearwise.storage.atomic import PathLike

KIND, FORMAT_VERSION = "variant state", 1


@dataclass
class VariantState:
    parts: Parts
    model: VariantModel
    goal: str
    fading: Fading


def save(state: VariantState, path: PathLike) -> None:
    model = state.model
    facts = {
        "parts": [*state.parts.choices.items()],
        "goal": state.goal,
        "half_life": state.fading.half_life,
        "unfaded": state.fading.unfaded,
        "exploration": model.exploration,
        "are_units": model.are_units,
    }
    arrays: dict[str, np.ndarray] = {
        "active": np.concatenate(model.active).astype(np.uint8),
        "variants": np.array([*model.row_of], np.int64).reshape(-1, len(model.active)),
        "counts": np.array([model.successes, model.trials], np.float64),
        "amounts": model.amounts.rows(),
        "stream": model.stream,
    }
    archive.save(path, KIND, FORMAT_VERSION, facts, arrays)


def load(path: PathLike) -> VariantState:
    with archive.opened(path, KIND, FORMAT_VERSION, verify=True) as stored:
        facts, arrays = stored.facts, stored.arrays
        parts = Parts(dict(facts["parts"]))
        sizes, half_life = parts.sizes, facts["half_life"]
        model = VariantModel(sizes, checks.positive("exploration", facts["exploration"], 1), None)
        active = np.split(
            checked(arrays, "active", np.uint8, sum(sizes)) > 0, np.cumsum(sizes)[:-1]
        )
        variants = checked(arrays, "variants", np.int64, None, len(sizes))
        counts = checked(arrays, "counts", np.float64, 2, len(variants))
        require(all(own.any() for own in active), "a part has no choice left")
        require(np.all((variants >= 0) & (variants < sizes)), "a variant has an unknown choice")
        require_within("counts", counts, 0, MOST_EVIDENCE)
        model.offer(active)
        rows = [
            model.add(*row)
            for row in zip(map(tuple, variants.tolist()), *counts.tolist(), strict=True)
        ]
        model.amounts.restore(checked(arrays, "amounts", np.float64, None, 4), np.array(rows, int))
        model.stream[:], model.are_units = (
            checked(arrays, "stream", np.uint64, 1),
            facts["are_units"],
        )
        fading = Fading(
            half_life and checks.positive("half_life", half_life), float(facts["unfaded"])
        )
        return VariantState(parts, model, facts["goal"], fading)
