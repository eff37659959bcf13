"""A page's best items and its control as they can be served: with its pins, rules and stock."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from nearwise.core.ids import Id
from nearwise.pages.bandit import bandit_of
from nearwise.pages.description import Limits, describe_page
from nearwise.service.database.keys import key_of
from nearwise.service.pages.bodies import Visit
from nearwise.service.pages.drawing import Items, filled_from
from nearwise.service.pages.fitted import FittedPage
from nearwise.service.pages.rules import PageRules


def described(fitted: FittedPage, pins: dict[int, Id], count: int) -> dict[str, Any]:
    """`pins` holds items by their slots' positions."""
    definition, state = fitted.page.definition, fitted.state
    slots, rules = definition["slots"], PageRules.of(definition, fitted.loaded)
    offered = fitted.live_items if state is None else state.named(np.flatnonzero(state.active))
    pinned: Items = [
        pins[at] if at in pins and pins[at] in offered else None for at in range(len(slots))
    ]

    def placed(page: Sequence[Id | None]) -> list[dict[str, Any]]:
        rows = zip(slots, page, pinned, strict=True)
        return [
            {"slot": slot, "item": item, "pinned": pin is not None}
            for slot, item, pin in rows
            if item is not None
        ]

    def admitted(items: Iterable[Id]) -> Iterable[Id]:
        return rules.admitted(items, pinned)

    page = filled_from(offered, fitted, Visit(), pinned, rules)
    found: dict[str, Any] = {"separable": False}
    if state is not None and fitted.pool is not None:
        context = state.context = fitted.visitor_models.context
        limits = Limits(pinned, admitted, lambda item: math.exp(rules.log_boost(item)))
        found = describe_page(bandit_of(state), count, limits)
        found["fields"] = {} if context is None else context.effects()
    if found["separable"]:
        page = found["best_page"]
        found["best_page"] = [item for item in page if item is not None]
    found["empty_slots"] = [slot for slot, item in zip(slots, page, strict=True) if item is None]
    found["best_slots"] = placed(page if found["separable"] or None in page else pinned)
    if control := definition.get("control"):
        fixed = filled_from(control["items"], fitted, Visit(), pinned, rules)
        served = {key_of(item) for item in fixed if item is not None}
        meant = control["items"][: pinned.count(None)]
        found["control_slots"] = placed(fixed)
        found["control_left_out"] = [{"item": one} for one in meant if key_of(one) not in served]
    return found
