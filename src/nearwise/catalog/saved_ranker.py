"""The transitions and learned rankers in a catalogue's file, from format version 3 on."""

from collections.abc import Mapping

import numpy as np

from nearwise.models.transitions import CHANNELS, STATISTICS, TransitionModel
from nearwise.ranking.estimates import CALIBRATION_WEIGHTS
from nearwise.ranking.features import FEATURES
from nearwise.ranking.network import HIDDEN, LearnedRanker, Network
from nearwise.ranking.parameters import ModelParameters
from nearwise.storage.archive import checked, require

Arrays = Mapping[str, np.ndarray]
NETWORK_SHAPES = {
    "scaling": (4, FEATURES),
    "weights": (FEATURES, HIDDEN),
    "biases": (HIDDEN,),
    "output": (HIDDEN,),
    "skip": (FEATURES,),
}


def arrays_of(model: ModelParameters) -> dict[str, np.ndarray]:
    if (transitions := model.transitions) is None:
        return {}
    arrays = {
        "transition_starts": transitions.starts,
        "transition_targets": transitions.targets,
        "transition_roots": transitions.roots,
        "transition_embeddings": transitions.embeddings,
        "item_statistics": transitions.statistics,
    }
    for kind, ranker in ("ordered", model.ordered), ("unordered", model.unordered):
        if ranker is not None:
            arrays[f"{kind}_calibration"] = ranker.calibration
            for name in NETWORK_SHAPES if ranker.network else ():
                arrays[f"{kind}_{name}"] = getattr(ranker.network, name)
    return arrays


def read_transitions(arrays: Arrays, size: int) -> TransitionModel | None:
    if "transition_starts" not in arrays:
        return None
    starts = checked(arrays, "transition_starts", np.int64, size + 1)
    require(starts[0] == 0 and np.all(starts[1:] >= starts[:-1]), "its edges are out of order")
    return TransitionModel(
        starts,
        checked(arrays, "transition_targets", np.int32, int(starts[-1])),
        checked(arrays, "transition_roots", np.uint16, int(starts[-1]), CHANNELS),
        checked(arrays, "transition_embeddings", np.int8, size, 3, None),
        checked(arrays, "item_statistics", np.float32, size, STATISTICS),
    )


def read_ranker(arrays: Arrays, kind: str) -> LearnedRanker | None:
    if f"{kind}_calibration" not in arrays:
        return None
    require("transition_starts" in arrays, "its ranker has no transitions")
    calibration = checked(arrays, f"{kind}_calibration", np.float64, CALIBRATION_WEIGHTS)
    if f"{kind}_weights" not in arrays:
        return LearnedRanker(None, calibration)
    layers = (
        checked(arrays, f"{kind}_{name}", np.float32, *shape)
        for name, shape in NETWORK_SHAPES.items()
    )
    return LearnedRanker(Network(*map(np.array, layers)), calibration)
