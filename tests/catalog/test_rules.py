"""One set of rules, against the literal reading of the items' table."""

import math
from collections import Counter
from datetime import UTC, date, datetime
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from nearwise import Catalog, InputError, PageBandit, Recommender
from nearwise.catalog.catalog import data_of
from nearwise.catalog.rules.typed import typed_rules
from nearwise.cli import main
from nearwise.ranking.linear import LOG_ODDS

pytestmark = pytest.mark.filterwarnings("ignore:.*mixes dates with text")

SIZE = 600
ROWS = np.arange(SIZE)
ITEMS = pd.DataFrame(
    {
        "item": ROWS,
        "kind": [f"k{row // 100}" for row in ROWS],
        "brand": [[None, "Acme", "R&B", "Zed"][row % 4] for row in ROWS],
        "tags": [["a|b", "a", "b|c", "c", "a|b|c"][row % 5] for row in ROWS],
        "margin": np.where(ROWS % 50 == 0, np.nan, 1.0 + ROWS % 7),
        "published": [f"2026-12-{1 + row % 30:02}T10:00" for row in ROWS],
        "ends": [["2001-01-01", "2026-12-20", None, "2999-01-01", "soon"][row % 5] for row in ROWS],
    }
)
DAYS, NOW = 1 + ROWS % 30, "2026-12-20T12:00"


@pytest.fixture(scope="module")
def shop():
    """Each user keeps to one kind, so a cap has to look far down the list."""
    rng, users = np.random.default_rng(0), np.repeat(np.arange(300), 12)
    likes = pd.DataFrame({"user": users, "item": users % 6 * 100 + rng.integers(100, size=3600)})
    return Catalog.from_likes(likes, features=ITEMS, rank=8, calibrate=False)


@pytest.fixture(scope="module")
def described():
    return Catalog.from_features(ITEMS, rank=8)


@pytest.fixture(params=["shop", "described"])
def person(request):
    person = Recommender(request.getfixturevalue(request.param), seed=0)
    person.update_many({1: 1, 2: 1, 3: 1})
    return person


def offered(catalog, **rules):
    return sorted(Recommender(catalog).recommend(SIZE, diverse=False, now=NOW, **rules))


def typed(catalog, **flags):
    given = SimpleNamespace(**dict.fromkeys(["where", "boost", "at_most", "expires"]) | flags)
    return typed_rules(given, data_of(catalog).attributes)


def greedy(ranked, caps, count):
    picks, seen = [], Counter()
    for item in ranked:
        cells = {name: ITEMS[name][item] for name in caps if pd.notna(ITEMS[name][item])}
        own = [(name, tag) for name, cell in cells.items() for tag in str(cell).split("|")]
        if all(seen[name, tag] < caps[name] for name, tag in own):
            picks.append(item)
            seen.update(own)
    return picks[:count]


@pytest.mark.parametrize(
    ("where", "flags", "passes"),
    [
        ({"brand": {"not": "Acme"}}, ["brand!=Acme"], ROWS % 4 != 1),
        ({"brand": "R&B"}, ["brand=R&B"], ROWS % 4 == 2),
        ({"tags": {"not": ["a", "b"]}}, ["tags!=a|b"], ROWS % 5 == 3),
        ({"tags": {"all": ["a", "b"]}}, ["tags:all=a|b"], np.isin(ROWS % 5, [0, 4])),
        ({"tags": {"any": "a", "not": "b"}}, ["tags=a", "tags!=b"], ROWS % 5 == 1),
        ({"margin": {"not": (2, None)}}, ["margin!=2.."], ~(ITEMS.margin >= 2)),
        ({"margin": {"min": 6, "not": 7}}, ["margin=6..", "margin!=7"], ITEMS.margin == 6),
        ({"published": ("2026-12-20", None)}, ["published=2026-12-20.."], DAYS >= 20),
        ({"published": {"max": date(2026, 12, 3)}}, ["published=..2026-12-03"], DAYS <= 3),
        (
            {"published": (None, datetime(2026, 12, 3, 9, tzinfo=UTC))},
            ["published=..2026-12-03T11:00+02:00"],
            DAYS <= 2,
        ),
        ({"published": ("-7d", "now")}, ["published=-7d..now"], (DAYS > 13) & (DAYS <= 20)),
    ],
)
def test_conditions_mean_the_same_as_data_and_typed(shop, where, flags, passes):
    expected = np.flatnonzero(passes).tolist()
    assert offered(shop, where=where) == offered(shop, **typed(shop, where=flags)) == expected


def test_what_is_typed_still_names_a_column_or_a_category_that_looks_like_a_rule():
    weeks = ["2026-01-01..2026-01-07", "2026-01-08..2026-01-14"] * 2
    table = pd.DataFrame({"item": range(4), "sale!": ["y", "y", "n", "n"], "week": weeks})
    catalog = Catalog.from_features(table)
    assert offered(catalog, **typed(catalog, where=["sale!=y", f"week={weeks[1]}"])) == [1]


@pytest.mark.parametrize(
    "ends",
    [
        ["19/12/2026", "20/12/2026", "21/12/2026"],
        ["Dec 19, 2026", "Dec 20, 2026", "Dec 21, 2026"],
        [20261219, 20261220, 20261221],
        [1797767999, 1797768001, 1797854400],
        pd.to_datetime(["2026-12-20 12:30", "2026-12-20 13:30", None]).tz_localize("Etc/GMT-1"),
    ],
)
def test_dates_are_read_however_they_are_written(ends):
    catalog = Catalog.from_features(pd.DataFrame({"item": range(3), "x": [1, 2, 4], "ends": ends}))
    assert offered(catalog, expires="ends") == [1, 2]


def test_an_item_lasts_through_its_last_day_and_a_blank_for_ever(shop):
    assert {item % 5 for item in offered(shop, expires="ends")} == {1, 2, 3, 4}
    later = Recommender(shop).recommend(50, expires="ends", now="2026-12-21")
    assert {item % 5 for item in later} == {2, 3, 4}
    assert 0 not in {item % 5 for item in shop.similar(1, 50, expires="ends")}


@pytest.mark.parametrize(
    ("boost", "flag", "multiples"),
    [
        ({"where": {"kind": "k4"}, "by": 1e4}, "1e4:kind=k4", np.where(ROWS // 100 == 4, 1e4, 1)),
        ({"where": {"brand": "Zed"}, "by": 0.5}, "0.5:brand=Zed", np.where(ROWS % 4 == 3, 0.5, 1)),
        ({"column": "margin", "power": 2}, "margin^2", (ITEMS.margin.fillna(4) / 4) ** 2),
    ],
)
def test_a_boost_multiplies_the_odds_of_every_item(person, shop, boost, flag, multiples):
    plain = person.rerank(range(4, SIZE), scores=True)
    expected = {item: score + math.log(multiples[item]) / LOG_ODDS for item, score in plain}
    best = sorted(expected.values(), reverse=True)[:10]
    for picks in (
        person.recommend(10, diverse=False, scores=True, boost=boost),
        person.recommend(10, diverse=False, scores=True, **typed(shop, boost=[flag])),
        person.rerank(range(4, SIZE), scores=True, boost=[boost])[:10],
    ):
        assert [score for _, score in picks] == pytest.approx(best, abs=1e-4)
        assert [expected[item] for item, _ in picks] == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize(
    "caps", [{"kind": 2}, {"kind": 1}, {"tags": 4}, {"kind": 3, "brand": 1}, {"margin": 1}], ids=str
)
def test_a_cap_takes_the_best_that_fit_however_far_down(person, caps):
    ranked = person.recommend(SIZE, diverse=False)
    assert person.recommend(10, diverse=False, at_most=caps) == greedy(ranked, caps, 10)
    fitting, reranked = greedy(ranked, caps, SIZE), person.rerank(ranked, at_most=caps)
    assert reranked == fitting + [item for item in ranked if item not in fitting]
    varied = person.recommend(6, at_most=caps)
    assert len(varied) == 6
    assert greedy(varied, caps, 6) == varied


def test_rules_combine_and_batches_agree(person):
    rules = {"where": {"brand": "Acme", "tags": "c"}, "at_most": {"kind": 2}}
    rules["boost"] = {"column": "margin"}
    picks = person.recommend(12, **rules)
    assert Counter(item // 100 for item in picks) == dict.fromkeys(range(6), 2)
    assert {item % 4 for item in picks} == {1}
    assert Recommender.recommend_many([person], 12, **rules) == [picks]


@pytest.mark.parametrize("method", ["similar", "bought_together"])
def test_items_like_an_item_follow_the_rules(method):
    users = np.repeat(np.arange(200), 8)
    items = np.random.default_rng(0).integers(60, size=len(users))
    orders = pd.DataFrame({"user": users, "item": items, "time": 1.7e9 + users * 60})
    find = getattr(Catalog.from_events(orders, features=ITEMS[:60], calibrate=False), method)
    ranked, caps = find(1, 60), {"brand": 1, "tags": 3}
    assert find(1, 5, at_most=caps) == greedy(ranked, caps, 5)
    lifted = find(1, 3, boost={"where": {"brand": "Zed"}, "by": 1e6})
    assert lifted == [item for item in ranked if item % 4 == 3][:3]


@pytest.mark.parametrize("goal", ["clicks", "value"])
@pytest.mark.parametrize("visitor", ["anyone", "person", "context"])
def test_pages_follow_the_rules(shop, visitor, goal):
    bandit, person = PageBandit(shop, 4, goal=goal, seed=0), Recommender(shop, seed=0)
    person.update_many({1: 1, 2: 1})
    who = {"anyone": {}, "person": {"person": person}, "context": {"context": {"a": "b"}}}[visitor]
    bandit.update(bandit.recommend(**who), [1, 0, 0, 0], **who)
    rules = {"where": {"brand": {"not": "Acme"}}, "at_most": {"kind": 1}, "expires": "ends"}
    pool = bandit.pool(20, pinned={2: 502}, **rules, **who)
    best = bandit.best_page(pinned={2: 502}, **rules, **who)
    for page in best, *(pool.serve()[0] for _ in range(30)):
        assert (page[2], len({item // 100 for item in page})) == (502, 4)
        assert not [item for item in page if item % 4 == 1 or item % 5 == 0]
    for choose in bandit.recommend, bandit.best_page:
        page = choose(boost={"where": {"kind": "k4"}, "by": 1e6}, **who)
        assert {item // 100 for item in page} == {4}


def test_a_cap_keeps_the_better_item_where_slots_are_alike(shop):
    bandit, rates = PageBandit(shop, 3, seed=0), {1: 300, 2: 200, 101: 100, 201: 50, 301: 10}
    rows = [(item, slot, 10 * rate, 10_000) for item, rate in rates.items() for slot in range(3)]
    bandit.add_log(pd.DataFrame(rows, columns=["item", "slot", "clicks", "impressions"]))
    pages = [bandit.recommend(among=rates, at_most={"kind": 1}) for _ in range(30)]
    assert {frozenset(page) for page in pages} == {frozenset([1, 101, 201])}
    assert len({page.index(1) for page in pages}) > 1  # the slots are still explored


def test_two_caps_fill_a_page_that_the_first_choice_could_block():
    items = {"item": [*"abcdef"], "brand": [*"AAAZZO"], "kind": [*"mnomnm"]}
    bandit, caps = PageBandit(Catalog.from_features(items), 3, seed=0), {"brand": 1, "kind": 1}
    pages = [bandit.recommend(at_most=caps) for _ in range(30)]
    assert {*map(frozenset, [*pages, bandit.best_page(at_most=caps)])} == {frozenset("cef")}


def test_a_boost_on_a_page_is_a_multiple_of_the_click_rate(shop):
    bandit = PageBandit(shop, 1, seed=0)
    rates = {"item": [1, 3], "slot": 0, "clicks": [9_000, 3_000], "impressions": 100_000}
    bandit.add_log(pd.DataFrame(rates))
    for by, winner in (2.5, 1), (3.5, 3):
        boost = {"where": {"brand": "Zed"}, "by": by}
        assert bandit.recommend(among=[1, 3], boost=boost) == [winner]
        assert bandit.best_page(among=[1, 3], boost=boost) == [winner]


def test_a_cap_leaves_the_best_item_in_the_best_slot(shop):
    bandit, person = PageBandit(shop, 3, examination=[0.2, 0.5, 1], seed=0), Recommender(shop)
    person.update_many(dict.fromkeys(range(10), 1))
    assert bandit.recommend(person=person, at_most={"kind": 1})[2] < 100


def test_a_page_that_cannot_be_filled_is_refused(shop):
    with pytest.raises(InputError, match="too few items to fill 7"):
        PageBandit(shop, 7).recommend(at_most={"kind": 1})
    with pytest.raises(InputError, match="on a Catalog"):
        PageBandit([1, 2], 1).recommend(where={"kind": "k1"})


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"where": {"published": (2020, None)}}, "holds dates"),
        ({"where": {"published": ("yesterday", None)}}, "must be a date"),
        ({"where": {"published": ("2026-12-20", "2026-12-01")}}, "must rise"),
        ({"where": {"margin": ("2026-12-20", None)}}, "holds numbers"),
        ({"where": {"kind": ("2026-12-20", None)}}, "no range"),
        ({"where": {"kind": {"not": {"not": "k1"}}}}, "one 'not'"),
        ({"where": {"kind": {"all": range(101)}}}, "at most 100"),
        ({"boost": "margin * 2"}, "a boost is like"),
        ({"boost": {"where": {}, "by": 0}}, "'by' must be from"),
        ({"boost": {"column": "kind"}}, "no numbers"),
        ({"boost": {"column": "margins"}}, "did you mean 'margin'"),
        ({"at_most": {"kind": 0}}, "at least 1"),
        ({"at_most": 2}, "maps columns"),
        ({"expires": "kind"}, "must hold dates"),
        ({"expires": date(2026, 1, 1)}, "names a column"),
    ],
)
def test_bad_rules_are_explained(shop, rules, message):
    with pytest.raises(InputError, match=message):
        Recommender(shop).recommend(**rules)


def test_the_command_takes_rules_and_notes_a_value_that_no_item_has(shop, cli, capsys):
    shop.save("shop")
    flags = "--at-most", "kind=1", "--boost", "margin", "--expires", "ends", "--where", "tags!=a"
    assert len(cli("recommend", "shop", "--like", "1", *flags).splitlines()) == 2 + 6
    assert "brand=2" in cli("similar", "shop", "1", "--at-most", "brand", fails=True)
    assert main(["recommend", "shop", "--where", "brand=Acmee"]) == 0
    printed = capsys.readouterr()
    assert "no item has brand 'Acmee'; did you mean 'Acme'?" in printed.err
    assert "No item" in printed.out


def test_a_value_that_no_item_spells_so_matches_in_any_case():
    items = {"item": [1, 2, 3, 4], "brand": ["Acme", "ACME", "Zed", "Zed"], "price": [1, 2, 4, 3]}
    person = Recommender(Catalog.from_features(items))
    for wanted, picks in ("acme", {1, 2}), ("ACME", {2}), ({"not": "zed"}, {1, 2}):
        assert {*person.recommend(4, where={"brand": wanted})} == picks


@pytest.mark.filterwarnings("ignore:.*is left out")
def test_rules_read_untidy_numbers_and_dates():
    items = {
        "item": [*"abcd"],
        "kind": [*"xxyy"],
        "price": ["2", "on request", "9", "400"],
        "added": ["31/12/2020", "31/12/2020", "13/01/2021", None],
    }
    catalog = Catalog.from_features(pd.DataFrame(items))

    def picks(**rules):
        return "".join(Recommender(catalog).recommend(4, diverse=False, **rules))

    assert sorted(picks(where={"price": (0, 10)})) == [*"ac"]
    assert picks(boost={"column": "price", "power": 10})[::3] == "da"
    assert sorted(picks(where={"added": "2020-12-31"})) == [*"ab"]
    assert sorted(picks(where={"added": {"not": ["2020-12-31", "soon"]}})) == [*"cd"]
    typed = SimpleNamespace(where=None, boost=None, at_most=["kind=1", "kind=3"], expires=None)
    assert typed_rules(typed, None)["at_most"] == {"kind": 1}
