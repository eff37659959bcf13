import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import ndtr

from nearwise import Catalog, InputError, PageBandit
from nearwise.catalog.catalog import ids_of
from nearwise.inference.probit import OWN_VARIANCE

U, V = np.array([0.1, 0.6, 0.05, 0.4, 0.15, 0.25]), np.array([0.5, 1, 0.25])
SMALL = Catalog.from_graph(nx.path_graph(6))


@pytest.fixture(params=["items", "catalogue"], scope="module")
def make(request):
    items = range(6) if request.param == "items" else SMALL
    return lambda **options: PageBandit(items, 3, **{"seed": 0} | options)


def serve(bandit, rounds, attraction=U, seed=0):
    rng, log = np.random.default_rng(seed), []
    for _ in range(rounds):
        page = bandit.recommend()
        log.append((page, rng.random(3) < attraction[page] * V))
        bandit.update(*log[-1])
    return log


def counts_table(shown, seed=0, chances=None):
    chances = np.outer(U, V) if chances is None else chances
    item, slot = np.indices(chances.shape).reshape(2, -1)
    shown = np.broadcast_to(shown, chances.shape).ravel()
    clicks = np.random.default_rng(seed).binomial(shown, chances.ravel())
    return pd.DataFrame({"item": item, "slot": slot, "clicks": clicks, "impressions": shown})


def numbers(bandit):
    estimates = bandit.estimates(range(6))
    return np.array([*estimates.items.values(), *estimates.slots.values()])


@pytest.mark.parametrize("options", [{}, {"examination": V}])
def test_it_learns_the_best_page(make, options):
    bandit = make(**options)
    pages = [page for page, _ in serve(bandit, 4_000)]
    assert all(len(set(page)) == 3 for page in pages)
    assert bandit.best_page() == [3, 1, 5]
    assert pages[-500:].count([3, 1, 5]) > 400


@pytest.mark.slow
def test_intervals_cover_the_truth(make):
    shown = np.where(np.arange(6)[:, None] % 3 == np.arange(3), 2_000, 150)  # items seldom move
    truth, covered = np.r_[U, V], []
    for seed in range(100):
        bandit = make()
        bandit.add_log(counts_table(shown, seed))
        _, low, high = numbers(bandit).T
        covered.append(np.delete((low <= truth) & (truth <= high), 7).mean())
    assert abs(np.mean(covered) - 0.95) < 3 * np.std(covered) / 10


def test_a_catalogues_fit_is_the_posterior_mode():
    bandit, table = PageBandit(SMALL, 3, examination=V), counts_table(40)
    bandit.add_log(table)
    features, levels = bandit._state.model._describe(ids_of(SMALL).positions(range(6), "items"))
    precision = np.linalg.inv(features @ features.T + OWN_VARIANCE * np.eye(6))

    def loss(f):
        p = np.outer(ndtr(f), V).ravel()
        fit = table["clicks"] @ np.log(p) + (40 - table["clicks"]) @ np.log1p(-p)
        return (f - levels) @ precision @ (f - levels) / 2 - fit

    np.testing.assert_allclose(numbers(bandit)[:6, 0], ndtr(minimize(loss, levels).x), atol=1e-4)


def test_a_click_teaches_about_similar_items():
    catalog = Catalog.from_graph(nx.planted_partition_graph(2, 100, 0.2, 0.005, seed=0))
    bandit = PageBandit(catalog, 2, seed=0)
    bandit.update_many(
        ([item, 100 + item][:: (-1) ** item], [1, 0][:: (-1) ** item]) for item in range(20)
    )
    unseen = bandit.estimates([*range(50, 100), *range(150, 200)]).items
    assert min(unseen[item].estimate for item in range(50, 100)) > max(
        unseen[item].estimate for item in range(150, 200)
    )
    assert np.mean(np.array([bandit.recommend() for _ in range(50)]) < 100) > 0.9


def test_merged_states_equal_one_fed_both_logs(make):
    first, second, both = make(), make(seed=1), make()
    both.update_many((serve(first, 300) + serve(second, 200, seed=1))[::-1])
    first.merge(second)
    assert first.counts() == both.counts()
    np.testing.assert_allclose(numbers(first), numbers(both), atol=1e-3)


def test_a_merge_brings_items_along():
    first, second = PageBandit(["a", "b"], 1), PageBandit(["b", "c", "d"], 1)
    second.update(["d"], [1])
    second.retire(["d"])
    first.merge(second)
    assert (first.items, first.counts()) == (["a", "b", "c"], {("d", 0): (1, 1)})


@pytest.mark.parametrize("options", [{}, {"half_life": 400, "examination": V}])
def test_a_reloaded_state_makes_the_same_pages_and_does_not_grow(make, options, tmp_path):
    bandit, path, sizes = make(**options), tmp_path / "state", []
    bandit.retire([2])
    for rounds in 203, 2_000:
        serve(bandit, rounds)
        bandit.save(path)
        sizes.append(path.stat().st_size)
    again = PageBandit.load(path, SMALL if bandit._state.on_catalog else None)
    assert [page for page, _ in serve(again, 200)] == [page for page, _ in serve(bandit, 200)]
    assert sizes[0] == sizes[1]


def test_counts_survive_a_rebuilt_catalogue(tmp_path):
    bandit = PageBandit(SMALL, 3)
    bandit.add_log(counts_table(50))
    bandit.save(tmp_path / "state")
    again = PageBandit.load(tmp_path / "state", Catalog.from_graph(nx.star_graph(9)))
    assert again.counts() == bandit.counts()
    with pytest.raises(InputError, match="made on a catalogue"):
        PageBandit.load(tmp_path / "state")


def test_forgetting_follows_a_change_of_taste(make):
    bandit = make(half_life=300)
    serve(bandit, 5_000)
    serve(bandit, 2_500, U[::-1])
    assert bandit.best_page()[1] == 4
    assert sum(shown for _, shown in bandit.counts().values()) == pytest.approx(
        3 * 300 / np.log(2), rel=0.02
    )


def test_among_pins_and_retirement(make):
    bandit = make()
    bandit.retire([0])
    bandit.update([0, 1, 2], [1, 0, 0])  # a late click
    for _ in range(30):
        page = bandit.recommend(among=[0, 1, 2, 3], pinned={1: 5})
        assert page[1] == 5
        assert {page[0], page[2]} < {1, 2, 3}
    bandit.add_items([0])
    assert sorted(bandit.recommend(among=[0, 1, 2])) == [0, 1, 2]


def test_a_new_item_gets_its_chance():
    bandit = PageBandit(range(6), 3, seed=0)
    serve(bandit, 1_000)
    bandit.add_items([6])
    serve(bandit, 1_000, np.r_[U, 0.9])
    assert bandit.best_page()[1] == 6


def test_a_pools_chances_are_those_of_what_it_serves(make):
    pool = make().pool(50)
    chances, served = pool.chances(), [pool.serve() for _ in range(4_000)]
    for page, logged in served[:50]:
        assert logged == [chances[item][slot] for slot, item in enumerate(page)]
    for item, expected in chances.items():
        seen = np.mean([[one == item for one in page] for page, _ in served], axis=0)
        np.testing.assert_allclose(seen, expected, atol=4 * 0.5 / 4_000**0.5)


@given(st.integers(0, 200), st.integers(0, 2))
def test_a_click_raises_its_items_estimate(make, rounds, slot):
    clicked, ignored = make(), make()
    for bandit, click in (clicked, 1), (ignored, 0):
        serve(bandit, rounds)
        bandit.update([0, 1, 2], [click * (at == slot) for at in range(3)])
    assert numbers(clicked)[slot, 0] > numbers(ignored)[slot, 0]


@pytest.mark.parametrize("rate", [0, 1e-5, 1])
def test_extreme_counts_stay_finite(make, rate):
    bandit = make()
    bandit.add_log(counts_table(10**9, chances=np.full((6, 3), rate)))
    for _ in range(20):
        bandit.update(bandit.recommend(), [int(rate)] * 3)
    assert np.isfinite(numbers(bandit)).all()
    np.testing.assert_allclose(numbers(bandit)[:6, 0], rate, rtol=0.05, atol=1e-7)


def test_slots_that_no_item_moved_between_are_flagged(make):
    bandit = make()
    bandit.update([0, 1, 2], [1, 0, 0])
    assert bandit.estimates().unlinked == [0, 1, 2]
    bandit.update([0, 2, 1], [1, 0, 0])
    assert bandit.estimates().unlinked == [0]


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda b: b.update([0, 1, 1], [0, 0, 1]), "repeats"),
        (lambda b: b.update([0, 1], [0, 1]), "3 slots need 3"),
        (lambda b: b.update([0, 1, 9], [0, 0, 1]), "unknown item 9"),
        (lambda b: b.update([0, 1, 2], [1, 0.5, 0]), "0 or 1"),
        (lambda b: b.update_many([([0, 1, 2], [1, 0, 0]), ([0, 1, 2], [2, 0, 0])]), "0 or 1"),
        (lambda b: b.recommend(among=[0, 1]), "2 items are too few"),
        (lambda b: b.recommend(pinned={0: 1, 1: 1}), "pinned twice"),
        (lambda b: b.recommend(pinned={3: 1}), "unknown slot 3"),
        (lambda b: b.retire(range(4)), "too few"),
        (lambda b: b.add_log(counts_table(5).assign(clicks=6)), "row 1.*18 such rows"),
        (lambda b: b.merge(PageBandit(range(6), 2)), "cannot merge"),
        (lambda b: PageBandit([1, 2], 3), "too few"),
        (lambda b: PageBandit([1, 1, 2], 2), "holds 1 2 times"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(make, act, message):
    bandit = make(half_life=10)
    with pytest.raises(InputError, match=message):
        act(bandit)
    assert not bandit.counts()
    assert bandit.recommend() == make().recommend()
