"""Simulated visitors for the demo's page, so that there is something to watch."""

import asyncio
import random
from contextlib import suppress
from typing import Any

from nearwise.service.pages import bodies, serving
from nearwise.service.refusals import Refusal
from nearwise.service.state import Service

PAGE = "simulated visitors"
EXAMINATION = {"top": 1.0, "middle": 0.6, "side": 0.35, "footer": 0.15}
PAGES_PER_SECOND = 20
CONTROL_SHARE = 0.2


async def visit(items: list[Any], viewers: list[set[Any]], service: Service) -> None:
    """A visitor is a real viewer, who clicks the films they liked if they look at the slot."""
    rng, definition = random.Random(0), {"slots": [*EXAMINATION], "items": items, "wait": 2}
    fixed = items[1::3]  # stands for an editor's page: neither the best films nor the worst
    definition |= {"in_catalog": True, "control": {"items": fixed, "share": CONTROL_SHARE}}
    await serving.define(service, PAGE, bodies.PageDefinition.model_validate(definition))
    while True:
        await asyncio.sleep(1 / PAGES_PER_SECOND)
        with suppress(Refusal):
            served, liked = await serving.serve(service, PAGE), rng.choice(viewers)
            shown = zip(EXAMINATION.items(), served["items"], strict=True)
            clicked = [
                slot for (slot, seen), item in shown if item in liked and rng.random() < seen
            ]
            await serving.report(service, PAGE, served["id"], clicked)
