"""A page state's file, and that of a set of them. The names written out here are the format."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from nearwise.catalog.data import CatalogData
from nearwise.core.errors import InputError
from nearwise.core.ids import Id, Ids
from nearwise.core.packing import pack_json, unpack_json
from nearwise.pages.fading import Fading
from nearwise.pages.models.base import MOST_EVIDENCE
from nearwise.pages.models.context.factors import loads_of_features
from nearwise.pages.models.context.transfer import Anchors
from nearwise.pages.state import PageSettings, PageState
from nearwise.storage import archive
from nearwise.storage.atomic import PathLike

KIND, SET_KIND, FORMAT_VERSION = "page state", "set of page states", 3
Facts = dict[str, Any]


def save(state: PageState, path: PathLike) -> None:
    archive.save(path, KIND, FORMAT_VERSION, *_written(state))


def load(path: PathLike, catalog: CatalogData | None) -> PageState:
    with archive.opened(path, KIND, FORMAT_VERSION, verify=True) as stored:
        return _read(stored.facts, stored.arrays, stored.version, catalog)


def save_set(states: Mapping[Id, PageState], path: PathLike) -> None:
    facts: Facts = {"labels": list(states), "states": []}
    arrays: dict[str, np.ndarray] = {}
    for at, (own_facts, own_arrays) in enumerate(map(_written, states.values())):
        facts["states"].append(own_facts)
        arrays |= {f"{at}/{name}": array for name, array in own_arrays.items()}
    archive.save(path, SET_KIND, FORMAT_VERSION, facts, arrays)


def load_set(path: PathLike, catalog: CatalogData | None) -> dict[Id, PageState]:
    with archive.opened(path, SET_KIND, FORMAT_VERSION, verify=True) as stored:
        parts: list[dict[str, np.ndarray]] = [{} for _ in stored.facts["labels"]]
        for key, array in stored.arrays.items():
            at, name = key.split("/")
            parts[int(at)][name] = array
        each = zip(stored.facts["labels"], stored.facts["states"], parts, strict=True)
        return {label: _read(facts, part, stored.version, catalog) for label, facts, part in each}


def verify(path: PathLike, kind: str) -> None:
    """States on a catalogue cannot be loaded without it, so only their checksums are verified."""
    with archive.opened(path, kind, FORMAT_VERSION, verify=True) as stored:
        if not any(facts["on_catalog"] for facts in stored.facts.get("states", [stored.facts])):
            (load if kind == KIND else load_set)(path, None)


def _written(state: PageState) -> tuple[Facts, dict[str, np.ndarray]]:
    (items, arrays), settings = state.counted().to_arrays(), state.settings
    arrays["items"] = pack_json(state.named(items))
    arrays["retired"] = pack_json(state.named(np.flatnonzero(~state.active)))
    parts = {"context": state.context, "personal": state.personal, "value": state.values}
    for part, model in parts.items():
        if model is not None:
            items, own = model.to_arrays()
            own = own | {"items": pack_json(state.named(items))}
            arrays |= {f"{part}.{name}": array for name, array in own.items()}
    facts = {
        "slots": state.slots,
        "on_catalog": state.on_catalog,
        "unfaded": state.fading.unfaded,
        "settings": {
            "examination": settings.examination,
            "half_life": settings.half_life,
            "exploration": settings.exploration,
            "method": settings.method,
            "goal": settings.goal,
        },
    }
    return facts, arrays


def _read(
    facts: Facts, arrays: Mapping[str, np.ndarray], version: int, catalog: CatalogData | None
) -> PageState:
    if facts["on_catalog"] != (catalog is not None):
        raise InputError(f"this state was made {'without' if catalog else 'on'} a catalogue")
    items, retired, given = (
        unpack_json(arrays["items"]),
        unpack_json(arrays["retired"]),
        facts["settings"],
    )
    settings = PageSettings(
        given["examination"],
        given["half_life"],
        given["exploration"],
        given["method"],
        given.get("goal", "clicks"),
    )
    state = PageState(catalog or Ids.of(items, "items"), tuple(facts["slots"]), settings, None)
    known = state.ids.index
    positions = np.array([known.get(item, -1) for item in items], np.int64)
    if gone := np.sum(positions < 0):
        warnings.warn(f"{gone} items with counts are no longer in the catalogue", stacklevel=4)
    state.model.restore(positions, arrays, version)
    for part in "context", "personal", "value":
        own = {key.partition(".")[2]: arrays[key] for key in arrays if key.startswith(f"{part}.")}
        if own:
            archive.require(state.on_catalog or part != "personal", "its persons have no catalogue")
            places = np.array([known.get(one, -1) for one in unpack_json(own["items"])], np.int64)
            if part == "personal":
                state.personal_pages().restore(places, own)
            elif part == "value":
                archive.require(state.values is not None, "it has values, but not as its goal")
                assert state.values is not None
                state.values.restore(places, own)
            else:
                state.context_model().restore(places, own, _anchors(state, positions, arrays))
    state.retire(np.array([known[item] for item in retired if item in known], np.int64))
    state.fading = Fading(settings.half_life, facts["unfaded"])
    return state


def _anchors(
    state: PageState, items: np.ndarray, arrays: Mapping[str, np.ndarray]
) -> Anchors | None:
    if not state.on_catalog:
        return None
    features = archive.checked(arrays, "features", np.float64, len(items), None)
    archive.require_within("features", features, -MOST_EVIDENCE, MOST_EVIDENCE)
    return Anchors(items, loads_of_features(features))
