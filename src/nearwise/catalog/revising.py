"""A catalogue's parts with new items after the old."""

import re
from typing import Any

import numpy as np

from nearwise.catalog import placing
from nearwise.catalog.build.building import Recipe, find_titles
from nearwise.catalog.interior import Interior, Parts
from nearwise.catalog.traits import read_traits_like
from nearwise.core.errors import InputError
from nearwise.core.ids import locate
from nearwise.graph.adjacency import undirected
from nearwise.tables.graphs import read_graph
from nearwise.taste.prior import Prior


def with_new_items(
    old: Interior, features: Any, edges: Any, item: str | None, recipe: Recipe
) -> Parts:
    """Features place an item if it has them, and edges otherwise."""
    order, guide = old.items.source_order, old.guide
    ids = np.array(old.items.listed, object if old.items.ids.are_text else np.int64)
    prior, traits = old.prior.take(order), None
    if features is not None:
        if guide is None:
            raise InputError("this catalogue was built without features; add items by their edges")
        title = recipe.title if recipe.titles is None else None
        traits = read_traits_like(features, item, title, guide.encoder)
        if guide.encoder.table is None:
            traits = traits._replace(ids=traits.ids + _next_number(ids))
        is_new = locate(traits.ids, ids) < 0
        ids = _joined(ids, traits.ids[is_new])
        prior = _stacked(prior, placing.by_features(traits.vectors[is_new], guide, prior))
    if edges is not None:
        graph = read_graph(edges)
        rows = locate(graph.ids, ids)
        if rows.max() < 0:
            raise InputError(
                f"no edge reaches the catalogue, whose ids look like {ids.tolist()[0]!r}"
            )
        ids = _joined(ids, graph.ids[rows < 0])
        prior = _stacked(prior, placing.by_edges(undirected(graph.weights, graph.ids), rows, prior))
    titles = find_titles(ids, recipe, traits)
    if old.items.titles:
        titles = titles or [None] * len(ids)
        for row, position in enumerate(order.tolist()):
            titles[row] = titles[row] or old.items.titles[position]
    return Parts(ids, titles, prior, old.tuning, old.reward_range, old.origin, guide)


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
