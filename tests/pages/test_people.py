"""Pages for a person."""

import numpy as np
import pytest
from synthetic import niche_likes

from nearwise import Catalog, InputError, PageBandit, Recommender

LOOKS = np.array([0.3, 1, 0.05])


@pytest.fixture(scope="module")
def niches():
    return Catalog.from_likes(niche_likes(niches=10, users=300), rank=12, calibrate=False)


def fan(catalog, niche):
    person = Recommender(catalog, seed=0)
    person.update_many(dict.fromkeys(range(8 * niche, 8 * niche + 3), 1))
    return person


def visited(catalog, pages, chance_of, **options):
    """Each visitor is a new fan of some niche."""
    rng, bandit = np.random.default_rng(0), PageBandit(catalog, 3, seed=0, **options)
    for niche in rng.integers(10, size=pages):
        page = bandit.recommend(person=(person := fan(catalog, niche)))
        chances = LOOKS * [chance_of(item, niche) for item in page]
        bandit.update(page, rng.random(3) < chances, person=person)
    return bandit


@pytest.fixture(scope="module")
def trained(niches):
    return visited(niches, 600, lambda item, niche: 0.5)


def test_the_persons_best_item_gets_the_slot_that_everyone_examines(niches):
    bandit = PageBandit(niches, 3, examination=LOOKS)
    person = fan(niches, 4)
    second, first, third = bandit.best_page(person=person)
    plain = Recommender(niches, width=0)
    plain.update_many(person.reactions)
    assert [first, second, third] == plain.recommend(3)


def test_slots_are_learned_from_everyone(trained):
    slots = trained.estimates().slots
    assert slots[1].estimate > slots[0].estimate > slots[2].estimate
    assert sum(shown for _, shown in trained.counts().values()) == pytest.approx(1_800)


def test_a_miss_teaches_as_far_as_its_slot_is_examined_and_bars_nothing(niches, trained, tmp_path):
    trained.save(tmp_path / "page")
    bandit, person = PageBandit.load(tmp_path / "page", niches), fan(niches, 0)
    before = [person.estimate(item).mean for item in (3, 4, 5)]
    bandit.update([3, 4, 5], [0, 0, 0], person=person)
    left = np.divide([person.estimate(item).mean for item in (3, 4, 5)], before)
    assert left[1] < left[0] < left[2] < 1
    assert sorted(person.recommend(9, among=[3, 4, 5])) == [3, 4, 5]


def test_what_was_clicked_returns_only_if_asked_or_needed(niches):
    bandit, person = PageBandit(niches, 3, seed=0), fan(niches, 0)
    bandit.update([3, 4, 5], [1, 0, 0], person=person)
    assert person.reactions[-1] == (3, 1)
    assert 3 not in bandit.recommend(person=person, among=[3, 20, 30, 40])
    assert 3 in bandit.recommend(person=person, among=[3, 20, 30, 40], repeat=True)
    assert sorted(bandit.recommend(person=person, among=[3, 20, 30])) == [3, 20, 30]
    page = bandit.recommend(person=person, pinned={2: 6}, exclude=[7])
    assert (page[2], len(set(page)), 7 in page) == (6, 3, False)


def test_an_item_that_does_better_here_than_expected_rises(niches):
    bandit, rng = PageBandit(niches, 3, examination=LOOKS, seed=0), np.random.default_rng(0)
    *others, last = Recommender(niches).recommend(5)
    assert last not in bandit.best_page(person=Recommender(niches))
    for _ in range(300):
        page = rng.permutation([last, *rng.choice(others, 2, replace=False)])
        clicks = rng.random(3) < LOOKS * np.where(page == last, 0.9, 0.2)
        bandit.update(page, clicks, person=Recommender(niches))
    assert bandit.best_page(person=Recommender(niches))[1] == last


def test_the_page_and_the_person_round_trip(niches, tmp_path):
    bandit, person = visited(niches, 60, lambda item, niche: 0.4, half_life=100), fan(niches, 2)
    for _ in range(4):
        bandit.update(bandit.recommend(person=person), [0, 1, 0], person=person)
    bandit.save(tmp_path / "page")
    again, same = (
        PageBandit.load(tmp_path / "page", niches),
        Recommender.from_json(niches, person.to_json()),
    )
    assert [again.recommend(person=same) for _ in range(9)] == [
        bandit.recommend(person=person) for _ in range(9)
    ]


def test_a_bad_report_teaches_nobody(niches):
    bandit, person = PageBandit(niches, 3), fan(niches, 0)
    before = person.to_json()
    with pytest.raises(InputError, match="0 or 1"):
        bandit.update([3, 4, 5], [1, 0, 2], person=person)
    assert (person.to_json(), bandit.counts()) == (before, {})


def test_a_person_and_a_context_both_shape_the_page(niches, tmp_path):
    """Everyone likes their own niche, and one more niche that depends on the weather."""
    rng, bandit = np.random.default_rng(0), PageBandit(niches, 3, seed=0)
    seasonal = {"rain": 8, "sun": 9}
    for _ in range(1_500):
        niche, weather = rng.integers(8), rng.choice([*seasonal])
        visitor = {"person": fan(niches, niche), "context": {"weather": weather}}
        page = bandit.recommend(**visitor) if rng.random() < 0.5 else rng.permutation(80)[:3]
        liked = np.isin(np.floor_divide(page, 8), [niche, seasonal[weather]])
        bandit.update(page, rng.random(3) < LOOKS * np.where(liked, 0.7, 0.02), **visitor)
    bandit.save(tmp_path / "page")
    bandit = PageBandit.load(tmp_path / "page", niches)
    for niche in range(8):
        for weather, other in seasonal.items():
            visitor = {"person": fan(niches, niche), "context": {"weather": weather}}
            assert bandit.best_page(**visitor)[1] // 8 in (niche, other)
            chances = bandit.pool(among=range(64, 80), **visitor).chances()
            assert sum(row[1] for item, row in chances.items() if item // 8 == other) > 0.8
    assert {item // 8 for item in bandit.best_page(person=fan(niches, 0))} == {0}


def test_retired_hits_do_not_hide_what_the_crowd_likes_now():
    rng = np.random.default_rng(0)
    catalog = Catalog.from_features(rng.normal(size=(300, 6)))
    bandit, rates = PageBandit(catalog, 2, seed=0), np.r_[np.full(12, 0.9), 0.6, np.zeros(87)]
    for _ in range(2_000):
        page = rng.choice(100, 2, replace=False)
        bandit.update(page, 1 * (rng.random(2) < rates[page]), person=Recommender(catalog))
    bandit.retire(range(12))
    assert np.mean([12 in bandit.recommend(person=Recommender(catalog)) for _ in range(20)]) > 0.7
