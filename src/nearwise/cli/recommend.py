import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from nearwise import InputError
from nearwise.cli import inputs
from nearwise.cli.output import print_json, print_table, printable, progress

if TYPE_CHECKING:
    from nearwise import Catalog, Recommender
    from nearwise.data.interactions import Interactions
    from nearwise.data.io.table import Table

RERANK_RULES = ("boost", "at_most")  # the others would drop items
SUMMARY = "pick items for one person or many, given their reactions or events"
SETTINGS = ("strategy", "width", "seed", "popularity", "unknown")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("catalog", metavar="CATALOG")
    parser.add_argument("-n", "--count", type=int, default=10, help="default: %(default)s")
    files = parser.add_mutually_exclusive_group()
    files.add_argument("--state", metavar="FILE", help="a person, as to_json wrote them")
    files.add_argument("--reactions", metavar="FILE", help="rows of item and reward")
    files.add_argument("--people", metavar="FILE", help="rows of user, item and reward, if any")
    parser.add_argument("--events", metavar="FILE", help="rows of item and time; and user, if many")
    parser.add_argument("--out", metavar="FILE", help="for the CSV of many people's picks")
    inputs.add_scheduler_flag(parser)
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "ITEM"}
    pairs: dict[str, Any] = several | {"metavar": "ITEM=REWARD"}
    parser.add_argument("--rate", **pairs, default=[])
    parser.add_argument("--like", **several, default=[], help="give the highest reward")
    parser.add_argument("--dislike", **several, default=[], help="give the lowest reward")
    parser.add_argument("--rerank", **several, help="order all of these, in place of picking")
    parser.add_argument("--scores", action="store_true", help="add a column of the picks' scores")
    inputs.add_offer_flags(parser)
    parser.add_argument("--repeat", action="store_true", help="also pick what they already chose")
    parser.add_argument("--popularity", type=float, help="its weight: 0 for none, 1 as calibrated")
    parser.add_argument("--strategy", choices=("ucb", "thompson"), help="default: ucb")
    parser.add_argument("--width", type=float, help="posterior deviations to explore with")
    parser.add_argument("--seed", type=int, help="for Thompson sampling")
    inputs.add_json_flag(parser)
    events = inputs.add_event_columns(parser)
    events.add_argument("--now", metavar="TIME", help="the present (default: the last event)")
    inputs.add_file_flags(parser, "user", "item", "rating")


def run(options: Namespace) -> None:
    from nearwise.catalog.catalog import Catalog

    catalog = Catalog.load(options.catalog)
    if options.out:
        inputs.check_output(options.out, options.catalog, options.people, options.events)
    offer = inputs.offer(catalog, options) | {"repeat": options.repeat, "now": options.now}
    events = options.events and inputs.table(options.events, options)
    if options.people or (events and _has_users(events, options)):
        _refuse(options, ["state", "reactions", "rerank"], "is for one person, not a file of users")
        if options.people:
            _refuse(options, ["events"], "does not go with --people")
        _for_many(catalog, events or inputs.table(options.people, options), options, offer)
        return
    many = "goes with --people, or events that name users"
    _refuse(options, ["out"], f"{many}; for one person, use --json")
    _refuse(options, ["scheduler"], many)
    if options.rerank:
        filters = [name for name in offer if name not in ("repeat", "now", *RERANK_RULES)]
        _refuse(options, filters, "does not go with --rerank, which keeps the whole list")
        _rerank(_person(catalog, events, options), options, offer)
    else:
        _for_one(catalog, events, options, offer)


def _refuse(options: Namespace, flags: list[str], problem: str) -> None:
    for flag in flags:
        if getattr(options, flag, None):
            raise InputError(f"--{flag} {problem}")


def _for_one(
    catalog: "Catalog", events: "Table | None", options: Namespace, offer: dict[str, Any]
) -> None:
    from nearwise.catalog.catalog import ids_of
    from nearwise.cli.first_run import compiled_meanwhile
    from nearwise.people.described import describe_picks
    from nearwise.people.recommender import Pick

    with compiled_meanwhile("picks"):
        person = _person(catalog, events, options)
        describe_picks(person, [Pick(ids_of(catalog).at(0), 0)])  # to compile this too
    picks = describe_picks(person, person.recommend(options.count, scores=True, **offer))
    if options.json:
        print_json({"picks": picks})
    elif not picks:
        print("No item on offer is left to pick.")
    else:
        headings = ["item", "title", "expected", "moved most by", *["score"] * options.scores]
        print_table(headings, (_row(pick)[: len(headings)] for pick in picks))


def _rerank(person: "Recommender", options: Namespace, offer: dict[str, Any]) -> None:
    from nearwise.people.described import describe_reranked
    from nearwise.people.recommender import person_of

    items = [*map(person_of(person).catalog.items.ids.resolve, options.rerank)]
    rules = {name: offer[name] for name in RERANK_RULES}
    ranked = describe_reranked(person, person.rerank(items, now=options.now, scores=True, **rules))
    if options.json:
        print_json({"items": ranked})
    else:
        print_table(["item", "title", "score"], ([*one.values()] for one in ranked))


def _person(catalog: "Catalog", events: "Table | None", options: Namespace) -> "Recommender":
    """The flags' reactions come last, so that they count as what was chosen just now."""
    from pathlib import Path

    from nearwise.people import saved
    from nearwise.people.recommender import Recommender, person_of

    settings, rows = saved.parse(Path(options.state).read_bytes()) if options.state else ({}, [])
    person = Recommender(catalog, **settings | _settings(options))
    saved.restore(person_of(person), rows)
    reactions = options.reactions and inputs.table(options.reactions, options)
    for table, feedback in (reactions, "ratings"), (events, "events"):
        if table:
            person_of(person).add(_history(catalog, table, feedback, options, with_users=False))
            _say_how_read(table)
    person.update_many(_from_flags(catalog, options))
    return person


def _settings(options: Namespace) -> dict[str, Any]:
    return {name: given for name in SETTINGS if (given := getattr(options, name)) is not None}


def _has_users(events: "Table", options: Namespace) -> bool:
    return events.find("user", options.user_column, loosely=True) is not None


def _for_many(
    catalog: "Catalog", table: "Table", options: Namespace, offer: dict[str, Any]
) -> None:
    from itertools import chain, islice

    from nearwise.core.cluster import dask_client
    from nearwise.data.io.writer import write_csv
    from nearwise.people.mailing import MailedPick, MailingConfig, picks_for_all

    has_ratings = table.columns[:3] == ["1", "2", "3"]
    has_ratings |= table.find("rating", options.rating_column) is not None
    feedback = "events" if options.events else "ratings" if has_ratings else "likes"
    question = offer | {"count": options.count}
    config = MailingConfig(_settings(options), question, _from_flags(catalog, options))
    headings = MailedPick._fields[: None if options.scores else -1]
    with dask_client(options.scheduler) as client:
        with progress("Picking"):
            history = _history(catalog, table, feedback, options, with_users=True)
            rows: Iterable[tuple] = (
                pick[: len(headings)] for pick in picks_for_all(catalog, history, config, client)
            )
            rows = chain([*islice(rows, 1)], rows)  # a bad flag fails before anything is printed
            if options.out:
                write_csv(options.out, chain([headings], rows))
        _say_how_read(table)
        if not options.out:
            (_print_as_json if options.json else _print_as_csv)(headings, rows)


def _print_as_csv(headings: tuple[str, ...], rows: Iterable[tuple]) -> None:
    from itertools import chain

    from nearwise.data.io.writer import csv_text

    shown = ([printable(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    sys.stdout.writelines(csv_text(chain([headings], shown)))


def _print_as_json(headings: tuple[str, ...], rows: Iterable[tuple]) -> None:
    """A pick on each line, as they come."""
    import json

    print('{"picks": [', end="")
    for at, row in enumerate(rows):
        print("," * bool(at), json.dumps(dict(zip(headings, row, strict=True))), sep="\n", end="")
    print("\n]}")


def _history(
    catalog: "Catalog", table: "Table", feedback: Any, options: Namespace, with_users: bool
) -> "Interactions":
    """A like is the highest reward, whatever the catalogue's scale."""
    from dataclasses import replace

    import numpy as np

    from nearwise.catalog.catalog import ids_of
    from nearwise.data.interaction_tables import read_interactions
    from nearwise.data.interactions import RATING

    columns = {role: getattr(options, f"{role}_column") for role in ("user", "item", "rating")}
    columns |= inputs.event_columns(options)
    scale = catalog.reward_range
    history = read_interactions(
        table, feedback, with_users=with_users, reward_range=scale, **columns
    )
    if options.unknown == "error":
        is_known = np.array([ids_of(catalog).find(one) is not None for one in history.item_ids])
        column = table.columns.index(table.used["item"])
        table.check(
            is_known[history.items], column, "is not in the catalogue; see --unknown ignore"
        )
    if feedback != "likes":
        return history
    kinds, rewards = np.full(len(history), RATING), np.full(len(history), float(scale[1]))
    return replace(history, kind_names=[], kinds=kinds, rewards=rewards)


def _say_how_read(table: "Table") -> None:
    """The picks have standard output to themselves."""
    print(printable(table.summary()), file=sys.stderr)


def _from_flags(catalog: "Catalog", options: Namespace) -> list[tuple[Any, float]]:
    from nearwise.catalog.catalog import ids_of

    low, high = catalog.reward_range
    reactions = [(item, high) for item in options.like] + [(item, low) for item in options.dislike]
    for typed in options.rate:
        try:
            item, reward = typed.rsplit("=", 1)
            reactions.append((item, float(reward)))
        except ValueError:
            raise InputError(f"--rate takes ITEM=REWARD, such as 318=4.5, not {typed!r}") from None
    return [(ids_of(catalog).resolve(item), reward) for item, reward in reactions]


def _row(pick: dict[str, Any]) -> list[Any]:
    reasons = (
        f"{why['title'] or why['item']} ({why['effect']:+.2f})" for why in pick["reasons"][:2]
    )
    expected = f"{pick['mean']:.2f} ± {pick['deviation']:.2f}"
    return [pick["item"], pick["title"] or "", expected, "; ".join(reasons), pick["score"]]
