import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from nearwise import InputError
from nearwise.cli import inputs
from nearwise.cli.output import print_json, print_table, printable, progress

if TYPE_CHECKING:
    from nearwise import Catalog, Recommender
    from nearwise.tables.table import Table

SUMMARY = "pick items for one person or many, given their reactions"
MANY = ("user", "place", "item", "title", "expected")
PEOPLE_AT_ONCE = 1_024
Reactions = list[tuple[Any, float]]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("catalog", metavar="CATALOG")
    parser.add_argument("-n", "--count", type=int, default=10, help="default: %(default)s")
    files = parser.add_mutually_exclusive_group()
    files.add_argument("--reactions", metavar="FILE", help="rows of item and reward")
    files.add_argument("--people", metavar="FILE", help="rows of user, item and reward, if any")
    parser.add_argument("--out", metavar="FILE", help="for the CSV that --people gives")
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "ITEM"}
    pairs: dict[str, Any] = several | {"metavar": "ITEM=REWARD"}
    parser.add_argument("--rate", **pairs, default=[])
    parser.add_argument("--like", **several, default=[], help="give the highest reward")
    parser.add_argument("--dislike", **several, default=[], help="give the lowest reward")
    parser.add_argument("--among", **several, help="pick only from these")
    parser.add_argument("--exclude", **several, help="never pick these")
    parser.add_argument("--strategy", choices=("ucb", "thompson"), default="ucb")
    parser.add_argument("--width", type=float, help="posterior deviations to explore with")
    parser.add_argument("--seed", type=int, help="for Thompson sampling")
    inputs.add_json_flag(parser)
    inputs.add_file_flags(parser, "user", "item", "rating")


def run(options: Namespace) -> None:
    from nearwise.catalog.catalog import Catalog, ids_of
    from nearwise.people.described import describe_picks

    catalog = Catalog.load(options.catalog)
    if options.out:
        inputs.check_output(options.out, options.catalog, options.reactions, options.people)
    among, exclude = (
        typed and [*map(ids_of(catalog).resolve, typed)]
        for typed in (options.among, options.exclude)
    )
    if options.people:
        _for_many(catalog, options, {"among": among, "exclude": exclude})
        return
    if options.out:
        raise InputError("--out goes with --people; for one person, use --json")
    person = _newcomer(catalog, options)
    if options.reactions:
        table = inputs.table(options.reactions, options)
        columns = table.require(item=options.item_column, rating=options.rating_column)
        person.update_many(_from_table(catalog, table, *columns))
        _say_how_read(table)
    items = person.recommend(options.count, among=among, exclude=exclude)
    picks = describe_picks(person, items)
    if options.json:
        print_json({"picks": picks})
    else:
        print_table(["item", "title", "expected", "moved most by"], map(_row, picks))


def _for_many(catalog: "Catalog", options: Namespace, offer: dict[str, Any]) -> None:
    from itertools import chain

    from nearwise.tables.writer import csv_text, write_csv

    with progress("Picking"):
        table = inputs.table(options.people, options)
        rows = _picks_by_person(catalog, _by_person(catalog, table, options), options, offer)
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


def _by_person(catalog: "Catalog", table: "Table", options: Namespace) -> dict[Any, Reactions]:
    """Without a column of ratings, every row is a like."""
    named = {"user": options.user_column, "item": options.item_column}
    has_unnamed_third = table.columns[:3] == ["1", "2", "3"]
    if table.find("rating", options.rating_column) is not None or has_unnamed_third:
        named["rating"] = options.rating_column
    user, *columns = table.require(**named)
    ids, (codes,) = table.ids(user)
    people: dict[Any, Reactions] = {}
    for person, reaction in zip(
        ids[codes].tolist(), _from_table(catalog, table, *columns), strict=True
    ):
        people.setdefault(person, []).append(reaction)
    return people


def _picks_by_person(
    catalog: "Catalog", reactions: dict[Any, Reactions], options: Namespace, offer: dict[str, Any]
) -> Iterator[tuple]:
    from nearwise import Recommender
    from nearwise.people.described import describe_picks

    names = [*reactions]
    for start in range(0, len(names), PEOPLE_AT_ONCE):
        people = {
            name: _newcomer(catalog, options) for name in names[start : start + PEOPLE_AT_ONCE]
        }
        for name, person in people.items():
            person.update_many(reactions[name])
        picks = Recommender.recommend_many(people.values(), options.count, **offer)
        for (name, person), items in zip(people.items(), picks, strict=True):
            for place, pick in enumerate(describe_picks(person, items, reasons=0), 1):
                yield name, place, pick["item"], pick["title"], round(pick["mean"], 6)


def _newcomer(catalog: "Catalog", options: Namespace) -> "Recommender":
    from nearwise import Recommender

    person = Recommender(catalog, strategy=options.strategy, width=options.width, seed=options.seed)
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
    catalog: "Catalog", table: "Table", item: int, rating: int | None = None
) -> Reactions:
    import numpy as np

    from nearwise.catalog.catalog import ids_of

    low, high = catalog.reward_range
    rewards = np.full(len(table), high) if rating is None else table.numbers(rating, low, high)
    typed, (codes,) = table.ids(item)
    ids = np.array([*map(ids_of(catalog).resolve, typed.tolist())], object)
    table.check(np.array([one in catalog for one in ids])[codes], item, "is not in the catalogue")
    return list(zip(ids[codes], rewards.tolist(), strict=True))


def _row(pick: dict[str, Any]) -> list[Any]:
    reasons = (
        f"{why['title'] or why['item']} ({why['effect']:+.2f})" for why in pick["reasons"][:2]
    )
    expected = f"{pick['mean']:.2f} ± {pick['deviation']:.2f}"
    return [pick["item"], pick["title"] or "", expected, "; ".join(reasons)]
