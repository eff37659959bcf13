import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from operator import methodcaller
from typing import TYPE_CHECKING, Any

from nearwise import InputError
from nearwise.cli import inputs
from nearwise.cli.output import print_json, print_table, printable, progress

if TYPE_CHECKING:
    from nearwise import Catalog, Recommender
    from nearwise.data.io.table import Table

SUMMARY = "pick items for one person or many, given their reactions or events"
MANY = ("user", "place", "item", "title", "expected")
PEOPLE_AT_ONCE = 1_024
Reactions = list[tuple[Any, float]]
Histories = dict[Any, Callable[["Recommender"], None]]  # by user, what tells a newcomer their past


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("catalog", metavar="CATALOG")
    parser.add_argument("-n", "--count", type=int, default=10, help="default: %(default)s")
    files = parser.add_mutually_exclusive_group()
    files.add_argument("--reactions", metavar="FILE", help="rows of item and reward")
    files.add_argument("--people", metavar="FILE", help="rows of user, item and reward, if any")
    files.add_argument("--events", metavar="FILE", help="rows of item and time; and user, if many")
    parser.add_argument("--out", metavar="FILE", help="for the CSV of many people's picks")
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "ITEM"}
    pairs: dict[str, Any] = several | {"metavar": "ITEM=REWARD"}
    parser.add_argument("--rate", **pairs, default=[])
    parser.add_argument("--like", **several, default=[], help="give the highest reward")
    parser.add_argument("--dislike", **several, default=[], help="give the lowest reward")
    inputs.add_offer_flags(parser)
    parser.add_argument("--repeat", action="store_true", help="also pick what they already chose")
    parser.add_argument("--popularity", type=float, help="its weight: 0 for none, 1 as calibrated")
    parser.add_argument("--strategy", choices=("ucb", "thompson"), default="ucb")
    parser.add_argument("--width", type=float, help="posterior deviations to explore with")
    parser.add_argument("--seed", type=int, help="for Thompson sampling")
    inputs.add_json_flag(parser)
    events = inputs.add_event_columns(parser)
    events.add_argument("--now", metavar="TIME", help="the present (default: the last event)")
    inputs.add_file_flags(parser, "user", "item", "rating")


def run(options: Namespace) -> None:
    from nearwise.catalog.catalog import Catalog, ids_of
    from nearwise.cli.first_run import scan_compiled_meanwhile
    from nearwise.people.described import describe_picks
    from nearwise.people.recommender import Pick

    catalog = Catalog.load(options.catalog)
    if options.out:
        files = options.reactions, options.people, options.events
        inputs.check_output(options.out, options.catalog, *files)
    offer = inputs.offer(catalog, options) | {"repeat": options.repeat, "now": options.now}
    events = options.events and inputs.table(options.events, options)
    if options.people or (events and _has_users(events, options)):
        _for_many(catalog, events, options, offer)
        return
    if options.out:
        raise InputError(
            "--out goes with --people, or events that name users; for one person, use --json"
        )
    with scan_compiled_meanwhile(options.catalog):
        person = _person(catalog, events, options)
        describe_picks(person, [Pick(ids_of(catalog).at(0), 0)])  # to compile this too
    items = person.recommend(options.count, scores=True, **offer)
    picks = describe_picks(person, items)
    if options.json:
        print_json({"picks": picks})
    else:
        print_table(["item", "title", "expected", "moved most by"], map(_row, picks))


def _person(catalog: "Catalog", events: "Table | None", options: Namespace) -> "Recommender":
    person = _newcomer(catalog, options)
    if options.reactions:
        from nearwise.data.interaction_tables import check_history

        table = inputs.table(options.reactions, options)
        columns = table.require(item=options.item_column, rating=options.rating_column)
        check_history(table, dict(zip(("item", "rating"), columns, strict=True)))
        person.update_many(_from_table(catalog, table, options, *columns))
        _say_how_read(table)
    if events:
        person.add_events(events, item=options.item_column, **inputs.event_columns(options))
        _say_how_read(events)
    return person


def _has_users(events: "Table", options: Namespace) -> bool:
    return events.find("user", options.user_column, loosely=True) is not None


def _for_many(
    catalog: "Catalog", events: "Table | None", options: Namespace, offer: dict[str, Any]
) -> None:
    from itertools import chain, islice

    from nearwise.data.io.writer import csv_text, write_csv

    with progress("Picking"):
        table = events or inputs.table(options.people, options)
        histories = (_events_by_person if events else _reactions_by_person)(catalog, table, options)
        rows = _picks_by_person(catalog, histories, options, offer)
        rows = chain([*islice(rows, 1)], rows)  # a bad flag fails before anything is printed
        if options.out:
            write_csv(options.out, chain([MANY], rows))
    _say_how_read(table)
    if options.json and not options.out:
        print_json({"picks": [dict(zip(MANY, row, strict=True)) for row in rows]})
    elif not options.out:
        shown = (
            [printable(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
        )
        sys.stdout.writelines(csv_text(chain([MANY], shown)))


def _reactions_by_person(catalog: "Catalog", table: "Table", options: Namespace) -> Histories:
    """Without a column of ratings, every row is a like."""
    from nearwise.data.interaction_tables import check_history

    named = {"user": options.user_column, "item": options.item_column}
    has_unnamed_third = table.columns[:3] == ["1", "2", "3"]
    if table.find("rating", options.rating_column) is not None or has_unnamed_third:
        named["rating"] = options.rating_column
    user, *columns = table.require(**named)
    check_history(table, dict(zip(named, (user, *columns), strict=True)))
    ids, (codes,) = table.ids(user)
    people: dict[Any, Reactions] = {}
    for person, reaction in zip(
        ids[codes].tolist(), _from_table(catalog, table, options, *columns), strict=True
    ):
        people.setdefault(person, []).append(reaction)
    return {name: methodcaller("update_many", reactions) for name, reactions in people.items()}


def _events_by_person(catalog: "Catalog", table: "Table", options: Namespace) -> Histories:
    from functools import partial

    import numpy as np

    from nearwise.data.interaction_tables import read_interactions
    from nearwise.people.recommender import person_of

    named = {"user": options.user_column, "item": options.item_column}
    log = read_interactions(table, "events", **named, **inputs.event_columns(options))
    items = _items(catalog, table, options, table.columns.index(table.used["item"]))

    def tell(rows: np.ndarray, newcomer: "Recommender") -> None:
        person = person_of(newcomer)
        own = log.kinds[rows], log.rewards[rows], log.times[rows], log.sessions[rows]
        person.add_rows(person.positions(items[rows].tolist()), log.kind_names, *own)

    by_user = np.split(np.argsort(log.users, kind="stable"), np.bincount(log.users).cumsum()[:-1])
    names = log.user_ids.tolist()
    return {name: partial(tell, rows) for name, rows in zip(names, by_user, strict=True)}


def _picks_by_person(
    catalog: "Catalog", histories: Histories, options: Namespace, offer: dict[str, Any]
) -> Iterator[tuple]:
    from nearwise import Recommender
    from nearwise.people.described import describe_picks

    names = [*histories]
    for start in range(0, len(names), PEOPLE_AT_ONCE):
        people = {
            name: _newcomer(catalog, options) for name in names[start : start + PEOPLE_AT_ONCE]
        }
        for name, person in people.items():
            histories[name](person)
        picks = Recommender.recommend_many(people.values(), options.count, scores=True, **offer)
        for (name, person), items in zip(people.items(), picks, strict=True):
            for place, pick in enumerate(describe_picks(person, items, reasons=0), 1):
                yield name, place, pick["item"], pick["title"], round(pick["mean"], 6)


def _newcomer(catalog: "Catalog", options: Namespace) -> "Recommender":
    from nearwise import Recommender

    settings = ("strategy", "width", "seed", "popularity", "unknown")
    person = Recommender(catalog, **{name: getattr(options, name) for name in settings})
    person.update_many(_from_flags(catalog, options))
    return person


def _say_how_read(table: "Table") -> None:
    """The picks have standard output to themselves."""
    print(printable(table.summary()), file=sys.stderr)


def _from_flags(catalog: "Catalog", options: Namespace) -> Reactions:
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


def _from_table(
    catalog: "Catalog", table: "Table", options: Namespace, item: int, rating: int | None = None
) -> Reactions:
    import numpy as np

    low, high = catalog.reward_range
    rewards = np.full(len(table), high) if rating is None else table.numbers(rating)
    if rating is not None:
        problem = (
            f"is outside this catalogue's rewards, which run from {low:g} to {high:g}; "
            f"for these ratings, build it with --reward-range {rewards.min():g} {rewards.max():g}"
        )
        table.check((rewards >= low) & (rewards <= high), rating, problem)
    return list(zip(_items(catalog, table, options, item), rewards.tolist(), strict=True))


def _items(catalog: "Catalog", table: "Table", options: Namespace, column: int) -> Any:
    """Each row's id, as the catalogue spells it."""
    import numpy as np

    from nearwise.catalog.catalog import ids_of

    typed, (codes,) = table.ids(column)
    ids = np.array([*map(ids_of(catalog).resolve, typed.tolist())], object)
    if options.unknown == "error":
        is_known = np.array([one in catalog for one in ids])
        table.check(is_known[codes], column, "is not in the catalogue; see --unknown ignore")
    return ids[codes]


def _row(pick: dict[str, Any]) -> list[Any]:
    reasons = (
        f"{why['title'] or why['item']} ({why['effect']:+.2f})" for why in pick["reasons"][:2]
    )
    expected = f"{pick['mean']:.2f} ± {pick['deviation']:.2f}"
    return [pick["item"], pick["title"] or "", expected, "; ".join(reasons)]
