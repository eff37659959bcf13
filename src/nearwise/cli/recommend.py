from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from nearwise import InputError
from nearwise.cli import inputs
from nearwise.cli.output import print_json, print_table

if TYPE_CHECKING:
    from nearwise import Catalog

SUMMARY = "pick items for a person, given their reactions"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("catalog", metavar="CATALOG")
    parser.add_argument("-n", "--count", type=int, default=10, help="default: %(default)s")
    parser.add_argument("--reactions", metavar="FILE", help="rows of item and reward")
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
    inputs.add_file_flags(parser, "item", "rating")


def run(options: Namespace) -> None:
    from nearwise import Catalog, Recommender
    from nearwise.recommend.described import describe_pick

    catalog = Catalog.load(options.catalog)
    person = Recommender(catalog, strategy=options.strategy, width=options.width, seed=options.seed)
    if options.reactions:
        person.update_many(_from_file(catalog, options))
    person.update_many(_from_flags(catalog, options))
    among, exclude = (
        typed and [*map(catalog._ids.parse, typed)] for typed in (options.among, options.exclude)
    )
    items = person.recommend(options.count, among=among, exclude=exclude)
    picks = [describe_pick(person, item) for item in items]
    if options.json:
        print_json({"picks": picks})
    else:
        print_table(["item", "title", "expected", "moved most by"], map(_row, picks))


def _from_flags(catalog: "Catalog", options: Namespace) -> list[tuple[Any, float]]:
    low, high = catalog.reward_range
    reactions = [(item, high) for item in options.like] + [(item, low) for item in options.dislike]
    for typed in options.rate:
        try:
            item, reward = typed.rsplit("=", 1)
            reactions.append((item, float(reward)))
        except ValueError:
            raise InputError(f"--rate takes ITEM=REWARD, such as 318=4.5, not {typed!r}") from None
    return [(catalog._ids.parse(item), reward) for item, reward in reactions]


def _from_file(catalog: "Catalog", options: Namespace) -> list[tuple[Any, float]]:
    import numpy as np

    table = inputs.table(options.reactions, options)
    item, rating = table.require(item=options.item_column, rating=options.rating_column)
    rewards = table.numbers(rating, *catalog.reward_range)
    ids, (codes,) = table.ids(item)
    items = [catalog._ids.parse(typed) for typed in ids[codes]]
    table.check(np.array([one in catalog for one in items]), item, "is not in the catalogue")
    return list(zip(items, rewards.tolist(), strict=True))


def _row(pick: dict[str, Any]) -> list[Any]:
    reasons = (
        f"{why['title'] or why['item']} ({why['effect']:+.2f})" for why in pick["reasons"][:2]
    )
    expected = f"{pick['mean']:.2f} ± {pick['deviation']:.2f}"
    return [pick["item"], pick["title"] or "", expected, "; ".join(reasons)]
