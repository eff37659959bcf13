"""The time of ten picks with rules, over that of ten without.

python benchmarks/rules.py [history] [features]
"""

import time
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from measure import report, run_named

import nearwise

KINDS, PEOPLE = 40, 100
RULES: dict[str, dict[str, Any]] = {
    "where": {"where": {"brand": {"not": ["b1", "b2"]}, "published": {"min": "2026-03-01"}}},
    "where, 1 item in 300": {"where": {"brand": "b7"}},
    "expires": {"expires": "ends"},
    "boost by a condition": {"boost": {"where": {"brand": ["b3", "b4"]}, "by": 3}},
    "boost by a column": {"boost": {"column": "margin"}},
    "at_most 2 of a brand": {"at_most": {"brand": 2}},
}
RULES["all four"] = {
    name: rule
    for which in ("where", "expires", "boost by a column", "at_most 2 of a brand")
    for name, rule in RULES[which].items()
}
RULES["at_most 2 of a kind, which taste follows"] = {"at_most": {"kind": 2}}


def items_of(size: int, rng: np.random.Generator) -> pd.DataFrame:
    days = np.datetime64("2026-01-01") + rng.integers(365, size=size)
    return pd.DataFrame(
        {
            "item": np.arange(size),
            "kind": [f"k{item % KINDS}" for item in range(size)],
            "brand": [f"b{brand}" for brand in rng.integers(300, size=size)],
            "margin": rng.lognormal(0, 0.5, size),
            "published": days.astype(str),
            "ends": np.where(rng.random(size) < 0.2, "2020-01-01", "2999-01-01"),
        }
    )


def choices(users: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Seven in ten are of the user's own kind, and low numbers are popular."""
    kinds = np.where(rng.random(len(users)) < 0.7, users, rng.integers(KINDS, size=len(users)))
    return (rng.random(len(users)) ** 2 * (size // KINDS)).astype(int) * KINDS + kinds % KINDS


def compare(catalog: nearwise.Catalog, size: int, rng: np.random.Generator) -> None:
    """In process time, and in turn. Each person has just reacted, as before most picks."""
    seconds: Counter[str] = Counter()
    for user in range(-1, PEOPLE):  # the first compiles, and reads the columns
        liked = dict.fromkeys(choices(np.full(10, user), size, rng).tolist(), 1)
        for name, rules in {"none": {}, **RULES}.items():
            person = nearwise.Recommender(catalog, unknown="ignore")
            person.update_many(liked)
            start = time.process_time()
            assert len(person.recommend(10, **rules)) == 10
            seconds[name] += (time.process_time() - start) * (user >= 0)
    report("without rules", seconds["none"] / PEOPLE * 1e3, "ms")
    for name in RULES:
        report(name, seconds[name] / seconds["none"], "×")


def history() -> None:
    rng, size, users = np.random.default_rng(0), 10_000, np.repeat(np.arange(4_000), 20)
    events = {"user": users, "item": choices(users, size, rng)}
    table = pd.DataFrame(events | {"time": rng.uniform(1.7e9, 1.71e9, len(users))})
    compare(nearwise.Catalog.from_events(table, features=items_of(size, rng)), size, rng)


def features() -> None:
    rng, size = np.random.default_rng(0), 20_000
    compare(nearwise.Catalog.from_features(items_of(size, rng), rank=32), size, rng)


if __name__ == "__main__":
    run_named({"history": history, "features": features})
