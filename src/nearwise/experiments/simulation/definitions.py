"""Experiments from TOML. The built-in ones are such files, beside this module."""

import tomllib
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

from nearwise.core import checks
from nearwise.core.errors import InputError, did_you_mean
from nearwise.experiments.simulation.experiment import Experiment, Problem
from nearwise.experiments.simulation.registry import (
    ENVIRONMENTS,
    POLICIES,
    keywords,
    make_policy,
    policy_settings,
)
from nearwise.experiments.simulation.studies import STUDIES

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("built_in").glob("*.toml"))}
_TOP = ("description", "seed", "rounds", "runs", "problem", "policy")
_PROBLEM = ("name", "environment", "rounds", "runs", "policies", "published", "quick")


def read_experiment(name: Any, ratings: Any, quick: bool) -> Experiment:
    path = BUILT_IN.get(name) or Path(name)
    if not path.is_file() and path.suffix != ".toml":
        raise InputError(
            f"unknown experiment {str(name)!r}; {did_you_mean(str(name), [*BUILT_IN, *STUDIES])}"
        )
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        _check_keys(content, _TOP)
        policies = _named(content, "policy", "policy")
        problems = _named(content, "problem", "environment")
        for table in problems.values() if quick else ():
            if not isinstance(table.get("quick", {}), dict):
                raise InputError("quick must be a table of the keys that it changes")
            table |= {"published": {}, **table.get("quick", {})}
        return Experiment(
            path.stem,
            [
                _problem(name, table, content, policies, ratings, path.parent)
                for name, table in problems.items()
            ],
            description=str(content.get("description", "")),
            seed=content.get("seed", 0),
        )
    except (tomllib.TOMLDecodeError, UnicodeError, InputError) as error:
        raise InputError(f"{name}: {error}") from error


def _named(content: dict[str, Any], key: str, kind: str) -> dict[str, dict[str, Any]]:
    """The [[key]] tables by name, which defaults to their kind."""
    tables, named = content.get(key), {}
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        _check_keys(content, _TOP, [key])
        raise InputError(f"write each {key} under its own [[{key}]] line")
    for table in tables:
        if kind not in table:
            raise InputError(f"each [[{key}]] needs the key {kind!r}; one has {', '.join(table)}")
        name = str(table.get("name", table[kind]))
        if name in named:
            raise InputError(f"two of [[{key}]] are called {name!r}; give each a name")
        named[name] = table
        if key == "policy":
            checks.one_of("policy", table[kind], POLICIES)
            _check_keys(table, ["name", kind, *policy_settings(table[kind])])
    return named


def _problem(
    name: str,
    table: dict[str, Any],
    top: dict[str, Any],
    policies: dict[str, Any],
    ratings: Any,
    folder: Path,
) -> Problem:
    kind = checks.one_of("environment", table["environment"], ENVIRONMENTS)
    own = keywords(ENVIRONMENTS[kind])
    _check_keys(table, [*_PROBLEM, *own], [key for key in own if own[key]])
    settings = {key: table[key] for key in own if key in table}
    if "ratings" in settings:
        settings["ratings"] = (folder / str(settings["ratings"])).resolve()
    if ratings is not None:
        if kind != "movies":
            raise InputError(f"problem {name!r} uses no ratings")
        settings["ratings"] = ratings
    chosen, published = table.get("policies", list(policies)), table.get("published", {})
    if not isinstance(chosen, list) or not isinstance(published, dict):
        raise InputError("policies must be a list of names, and published a table of regrets")
    makers = {}
    for label in chosen:
        given = policies[checks.one_of("policy", label, policies)]
        if kind not in POLICIES[given["policy"]].environments:
            raise InputError(f"{given['policy']} cannot play in the {kind} environment of {name!r}")
        extra = {key: given[key] for key in given if key not in ("name", "policy")}
        makers[label] = partial(make_policy, given["policy"], **extra)
    sizes = {key: (top | table)[key] for key in ("rounds", "runs") if key in top | table}
    _check_keys(sizes, sizes, ["rounds"])
    return Problem(
        name, partial(ENVIRONMENTS[kind], **settings), makers, published=published, **sizes
    )


def _check_keys(
    table: Collection[str], valid: Collection[str], required: Collection[str] = ()
) -> None:
    for key in table:
        checks.one_of("key", key, valid)
    for key in required:
        if key not in table:
            raise InputError(f"the key {key!r} is missing")
