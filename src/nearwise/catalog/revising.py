"""A catalogue's parts with new items after the old, and with changed features applied."""

import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nearwise.catalog.building import Recipe, find_titles
from nearwise.catalog.data import Interior, Parts
from nearwise.core.errors import InputError
from nearwise.core.ids import locate
from nearwise.core.vectors import squared_lengths
from nearwise.data.features.item_features import Traits, read_traits_like
from nearwise.data.graphs import read_graph
from nearwise.graph.adjacency import undirected
from nearwise.models import cold_start as placing
from nearwise.models.cold_start import Guide
from nearwise.models.implicit import Edges
from nearwise.models.prior import Prior


def revised(old: Interior, features: Any, edges: Any, item: str | None, recipe: Recipe) -> Parts:
    """Features place an item if it has them, and edges otherwise."""
    parts, traits = _in_source_order(old), None
    if features is not None:
        if old.guide is None:
            raise InputError("this catalogue was built without features; add items by their edges")
        title = recipe.title if recipe.titles is None else None
        traits = read_traits_like(features, item, title, old.guide.encoder)
        if old.guide.encoder.table is None:
            traits = traits._replace(ids=traits.ids + _next_number(parts.ids))
        parts = _with_features(parts, old.guide, traits)
    if edges is not None:
        graph = read_graph(edges)
        rows = locate(graph.ids, parts.ids)
        if rows.max() < 0:
            raise InputError(
                f"no edge reaches the catalogue, whose ids look like {parts.ids.tolist()[0]!r}"
            )
        guess = partial(placing.by_edges, undirected(graph.weights, graph.ids), rows)
        parts = _placed(parts, graph.ids[rows < 0], rows[rows < 0], guess)
    titles = find_titles(parts.ids, recipe, traits)
    if old.items.titles:
        titles = titles or [None] * len(parts.ids)
        for row, position in enumerate(old.items.source_order.tolist()):
            titles[row] = titles[row] or old.items.titles[position]
    return parts._replace(titles=titles)


def _in_source_order(old: Interior) -> Parts:
    order, known = old.items.source_order, old.known
    return Parts(
        ids=np.array(old.items.listed, object if old.items.ids.are_text else np.int64),
        titles=None,
        prior=known.prior.take(order),
        tuning=known.tuning,
        reward_range=old.reward_range,
        origin=old.origin,
        choice=known.choice and known.choice.take(order),
        reading=known.reading,
        guide=old.guide,
        attributes=old.attributes and old.attributes.take(order),
    )


def _with_features(parts: Parts, guide: Guide, traits: Traits) -> Parts:
    """An item whose features changed is placed anew, unless users' choices have placed it."""
    rows = locate(traits.ids, parts.ids)
    is_new, is_changed = rows < 0, _changed(parts, guide, traits, rows)
    moves = is_new | (is_changed & ~_has_history(parts, rows))
    if parts.choice is None and (is_changed & ~moves).any():
        warnings.warn(
            "this catalogue is from an earlier release and cannot apply new features to items "
            "with history; rebuild it to use them",
            stacklevel=2,
        )
    others = guide.without(rows[is_changed])
    guess = partial(placing.by_features, traits.vectors[moves], others)
    parts = _placed(parts, traits.ids[moves], rows[moves], guess)._replace(guide=others)
    if parts.attributes is None or traits.attributes is None:
        return parts
    rows = locate(traits.ids, parts.ids)
    return parts._replace(attributes=parts.attributes.overwritten(rows, traits.attributes))


def _changed(parts: Parts, guide: Guide, traits: Traits, rows: np.ndarray) -> np.ndarray:
    """Without attributes, only the anchors are known to be as they were."""
    if parts.attributes is not None and traits.attributes is not None and guide.encoder.table:
        names = [column.name for column in guide.encoder.table.columns]
        return (rows >= 0) & parts.attributes.differs(rows.clip(0), traits.attributes, names)
    anchors = locate(rows, guide.anchor_rows)
    is_same = np.isclose(guide.anchor_vectors[anchors], traits.vectors, atol=1e-3).all(axis=1)
    return (rows >= 0) & ~(is_same & (anchors >= 0))


def _has_history(parts: Parts, rows: np.ndarray) -> np.ndarray:
    if "users" not in parts.origin or parts.choice is None:
        return np.full(len(rows), "users" in parts.origin)
    return np.diff(parts.choice.edges.starts)[rows] > 0


def _placed(
    parts: Parts, ids: np.ndarray, rows: np.ndarray, guess: Callable[[Prior], Prior]
) -> Parts:
    """Put what `guess` makes of these items at their rows, or at the end where the row is −1."""
    if not len(ids):
        return parts
    size, is_new = len(parts.ids), rows < 0
    everyone = _joined(parts.ids, ids[is_new])
    rows = np.where(is_new, size + np.cumsum(is_new) - 1, rows)
    order = np.arange(len(everyone))
    order[rows] = size + np.arange(len(rows))

    def extended(old: Prior) -> Prior:
        return _stacked(old, guess(old)).take(order)

    if (choice := parts.choice) is not None:
        chosen = extended(Prior(choice.popularity, choice.directions, np.zeros(size, np.float32)))
        directions = chosen.factors / np.sqrt(squared_lengths(chosen.factors)).clip(1)[:, None]
        links = choice.edges.matrix().copy()
        links.resize((len(everyone),) * 2)
        stays = (order < size).astype(np.float32)  # an item that moved has other neighbours now
        links = (links * stays[:, None] * stays).tocsr()
        links.eliminate_zeros()
        choice = replace(
            choice, popularity=chosen.mean, directions=directions, edges=Edges.of(links)
        )
    kept = np.r_[np.arange(size), np.full(len(everyone) - size, -1)]
    attributes = parts.attributes and parts.attributes.take(kept)
    return parts._replace(
        ids=everyone, prior=extended(parts.prior), choice=choice, attributes=attributes
    )


def _next_number(ids: np.ndarray) -> int:
    """An array has no ids, so its rows are numbered on from the highest."""
    if ids.dtype == object:
        raise InputError("an array's rows get numbers as ids, but this catalogue's ids are text")
    return int(ids.max()) + 1


def _joined(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The old ids keep their type, since people's reactions name them."""
    if old.dtype == object:
        return np.concatenate([old, np.array([*map(str, new.tolist())], object)])
    for text in new.tolist() if new.dtype == object else ():
        if not re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text):
            raise InputError(f"this catalogue's ids are integers, and {text!r} is not one")
    return np.concatenate([old, new.astype(np.int64)])


def _stacked(old: Prior, new: Prior) -> Prior:
    return Prior(*map(np.concatenate, zip(vars(old).values(), vars(new).values(), strict=True)))
