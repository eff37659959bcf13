import numpy as np
import pytest

from nearwise import Catalog, InputError, PageBandit, Recommender
from nearwise.pages.models.amounts import Amounts


def shop(items=("cheap", "dear", "dull"), **visitor):
    """The first item is clicked most, and the second earns most."""
    bandit, rng = PageBandit(items, 1, goal="value", seed=0), np.random.default_rng(0)
    for _ in range(150):
        for item, chance, price in zip(bandit.items, (0.5, 0.25, 0.2), (5, 60, 5), strict=False):
            click = rng.random() < chance
            bandit.update(
                [item], [click], values=[click * price * rng.uniform(0.5, 1.5)], **visitor
            )
    return bandit


def share_of(bandit, item, **visitor):
    return np.mean([bandit.recommend(**visitor) == [item] for _ in range(100)])


def test_the_item_that_earns_most_wins():
    bandit = shop()
    values = bandit.estimates().values
    assert share_of(bandit, "dear") > 0.95
    assert bandit.best_page() == ["dear"]
    assert values["cheap"].low < 2.5 < values["cheap"].high < values["dear"].low < 15
    assert values["dear"].high > 15


def test_value_counts_with_a_context_a_catalogue_and_a_person():
    phone = {"context": {"device": "phone"}}
    assert share_of(shop(**phone), "dear", **phone) > 0.95
    catalog = Catalog.from_features(np.random.default_rng(0).random((12, 2)))
    bandit = shop(catalog, **phone)
    few = {"among": bandit.items[:3]}
    for visitor in {}, phone, {"person": Recommender(catalog)}:
        assert share_of(bandit, bandit.items[1], **few, **visitor) > 0.9


@pytest.mark.parametrize("item", ["cheap", "dull"])
def test_one_huge_order_does_not_take_over(item):
    bandit = shop()
    bandit.update([item], [1], values=[1e9])
    assert bandit.best_page() == ["dear"]
    assert share_of(bandit, "dear") > 0.9


def test_refunds_subtract():
    bandit = shop()
    for _ in range(int(bandit.counts()["dear", 0][0])):
        bandit.add_value("dear", -58)
    assert bandit.best_page() == ["cheap"]


def test_ordinary_amounts_are_summed_as_they_are_in_any_currency():
    rng = np.random.default_rng(0)
    groups, sizes = rng.integers(3, size=900), rng.lognormal(0, 0.5, 900)
    for unit in 1e-4, 1, 1e6:
        amounts = Amounts()
        for group, size in zip(groups, sizes, strict=True):
            amounts.add(group, size * unit)
        sales = amounts.sales(3)
        assert sales.totals == pytest.approx(unit * np.bincount(groups, sizes), rel=0.01)
        assert sales.noise.min() == pytest.approx(np.expm1(0.25), abs=0.08)


def test_values_are_saved_merged_and_read_from_a_log(tmp_path):
    bandit = shop()
    bandit.save(tmp_path / "state")
    merged = PageBandit(["dull", "dear"], 1, goal="value")
    merged.merge(PageBandit.load(tmp_path / "state"))
    assert merged.estimates().values["dear"] == pytest.approx(bandit.estimates().values["dear"])
    log = {"item": ["a", "b"], "slot": [0, 0], "clicks": [200, 50], "impressions": [1000, 1000]}
    logged = PageBandit(["a", "b"], 1, goal="value", examination=[1])
    logged.add_log(log | {"revenue": [400, 3000]}, value="revenue")
    assert logged.estimates().values["b"].estimate == pytest.approx(3, rel=0.1)
    with pytest.raises(InputError, match="column of values"):
        logged.add_log(log)


@pytest.mark.parametrize(
    ("goal", "values", "message"),
    [("clicks", [1], "goal="), ("value", [1, 2], "1 values"), ("value", [np.nan], "amount")],
)
def test_bad_values_change_nothing(goal, values, message):
    bandit = PageBandit(["a", "b"], 1, goal=goal)
    with pytest.raises(InputError, match=message):
        bandit.update(["a"], [1], values=values)
    assert bandit.counts() == {}


@pytest.mark.parametrize("orders", [[1e6, -1e6, 1e6], [1e6, 1e6, -1e6, -1e6]])
def test_a_cancelled_huge_order_does_not_lift_the_cap(orders):
    bandit = shop()
    for amount in orders:
        bandit.add_value("dull", amount)
    assert bandit.best_page() == ["dear"]


def test_refunds_larger_than_any_sale_subtract_as_much_as_the_cap():
    amounts = Amounts()
    for amount in [24] * 100 + [-1e6]:
        amounts.add(0, amount)
    assert 2_300 < amounts.sales(1).totals[0] < 2_350
    for _ in range(20):
        amounts.add(0, -96)
    assert amounts.sales(1).totals[0] < 1_000


@pytest.mark.parametrize(
    ("item", "amounts"),
    [("good", [5_000, *[-100] * 50]), ("poor", [20_000, -10_000, -10_000, 20_000])],
)
def test_a_huge_order_that_is_refunded_in_parts_changes_no_winner(item, amounts):
    bandit = PageBandit(["good", "poor"], 1, goal="value", seed=0)
    for visit in range(500):
        for name, every in ("good", 10), ("poor", 50):
            bandit.update([name], [0], values=[50 * (visit % every == 0)])
    for amount in amounts:
        bandit.add_value(item, amount)
    assert bandit.best_page() == ["good"]
    assert bandit.estimates().values["good"].estimate == pytest.approx(5, rel=0.2)


def test_a_sale_in_a_log_counts_as_a_click():
    bandit = PageBandit(["a", "b"], 1, goal="value", examination=[1])
    log = {"item": ["a", "b"] * 200, "slot": [0] * 400, "click": [0] * 400}
    bandit.add_log(log | {"value": [10, 0, 0, 0] * 100}, value="value")
    assert bandit.estimates().items["a"].estimate == pytest.approx(0.5, abs=0.03)
