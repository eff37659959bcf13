"""How much people differ, and the pages that follow from it."""

import numpy as np
import pytest

from nearwise import Catalog, InputError, PageBandit, Recommender
from nearwise.catalog.catalog import data_of
from nearwise.core.streams import new_stream
from nearwise.experiments.simulation.visitor_environment import VisitorPolicy, Visitors
from nearwise.pages.bandit import state_of
from nearwise.pages.models import crowd
from nearwise.pages.models.person import PersonalPages

RATES = np.array([0.05, 0.1, 0.2, 0.3, 0.05, 0.1])


@pytest.fixture(scope="module")
def catalog():
    return Catalog.from_features(np.random.default_rng(0).normal(size=(len(RATES), 2)))


def taught(pages, slope, count=2_000, seed=0):
    """People's models expect 0.2 give or take, and clicks follow them by this slope."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        page, excess = rng.permutation(len(RATES))[:2], rng.uniform(-0.8, 0.8, 2)
        clicks = rng.random(2) < RATES[page] * (1 + slope * excess) * [1, 0.5]
        pages.count(page, clicks.astype(np.int64), 0.2 * (1 + excess))
    return pages


def blank(catalog):
    return PersonalPages(data_of(catalog), 2, None, new_stream(0))


def sums(pages):
    return pages.to_arrays()[1]["differences"].copy()


@pytest.mark.parametrize("slope", [0, 0.5, 1])
def test_the_slope_is_recovered(catalog, slope):
    surprise, information = sums(taught(blank(catalog), slope, 4_000))
    assert information > 100
    assert surprise / information == pytest.approx(slope, abs=3 / information**0.5)


def test_pages_stay_personal_until_people_prove_alike(catalog):
    assert crowd.personal_weight(sums(blank(catalog))) == 1
    assert crowd.personal_weight(sums(taught(blank(catalog), 1))) == 1
    assert crowd.personal_weight(sums(taught(blank(catalog), 0))) < 0.5


def test_the_crowds_page_outlasts_saving_and_merging(catalog, tmp_path):
    bandit, merged = PageBandit(catalog, 2, seed=0), PageBandit(catalog, 2)
    learned = sums(taught(state_of(bandit).personal_pages(), 0, 6_000))
    bandit.save(tmp_path / "page")
    merged.merge(PageBandit.load(tmp_path / "page", catalog))
    assert sums(state_of(merged).personal).tolist() == learned.tolist()
    for liked in range(len(RATES)):
        person = Recommender(catalog)
        person.update(liked, 1)
        assert merged.best_page(person=person)[0] == (2 if liked == 3 else 3)


def test_it_fades_and_an_older_state_starts_without_it(catalog):
    pages = taught(blank(catalog), 0, 200)
    before = sums(pages)
    pages.fade(0.5)
    assert sums(pages) == pytest.approx(before / 2)
    items, arrays = pages.to_arrays()
    with pytest.raises((InputError, ValueError), match="differences"):
        blank(catalog).restore(items, arrays | {"differences": np.array([1.0, -1.0])})
    del arrays["differences"]
    (older := blank(catalog)).restore(items, arrays)
    assert sums(older).tolist() == [0, 0]
    assert older.counts()[1].sum() == pytest.approx(200)


def test_naming_people_who_are_alike_soon_stops_costing():
    world = Visitors(np.random.default_rng(1), taste="nothing")
    policy, regrets = VisitorPolicy(world, person=True, seed=1), []
    for _ in range(1_000):
        clicks, regret = world.play(page := policy.select())
        policy.update(page, clicks)
        regrets.append(regret)
    assert sum(regrets[500:]) < 40
