import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nearwise import Catalog, InputError, Recommender
from nearwise.evaluation.replay import Newcomer, replay
from nearwise.ranking.query import Exploration
from nearwise.ranking.user_state import UserState

reactions = st.lists(st.tuples(st.integers(100, 115), st.integers(1, 5)), max_size=90)


def person_with(catalog, pairs, **options):
    person = Recommender(catalog, **{"seed": 0} | options)
    person.update_many(pairs)
    return person


def dense_posterior(catalog, pairs):
    """Gaussian conditioning on the items' full covariance, in stars."""
    prior, at = (
        catalog._data.prior,
        [catalog._data.items.ids.position(item) for item, _ in pairs],
    )
    factors = prior.factors.astype(float)
    mean, covariance = 1 + 4 * prior.mean, 16 * (factors @ factors.T + np.diag(prior.own_variance))
    seen = covariance[np.ix_(at, at)] + catalog.info()["noise"] ** 2 * np.eye(len(at))
    weights = np.linalg.solve(seen, covariance[at]).T
    surplus = np.array([reward for _, reward in pairs]) - mean[at]
    return mean + weights @ surplus, np.sqrt(np.diag(covariance - weights @ covariance[at]))


@given(reactions)
def test_estimates_equal_dense_gaussian_conditioning(catalog, pairs):
    person, (means, deviations) = person_with(catalog, pairs), dense_posterior(catalog, pairs)
    found = np.array([person.estimate(item) for item in catalog._data.items.ids.all])
    np.testing.assert_allclose(found, np.c_[means.clip(1, 5), deviations], atol=1e-4)


@given(reactions, st.randoms())
def test_order_does_not_matter(catalog, pairs, random):
    shuffled = random.sample(pairs, len(pairs))
    assert person_with(catalog, pairs).recommend(5) == person_with(catalog, shuffled).recommend(5)


@pytest.mark.parametrize("strategy", ["ucb", "thompson"])
def test_a_state_from_json_makes_the_same_picks(catalog, strategy):
    person = Recommender(catalog, strategy=strategy)
    for turn in range(80):
        again = Recommender.from_json(catalog, person.to_json())
        assert again.recommend(4) == person.recommend(4)
        person.update(np.int64(person.recommend()[0]), np.float32(1 + turn % 5))


@pytest.mark.parametrize("strategy", ["ucb", "thompson"])
@pytest.mark.parametrize("camp", range(3))
def test_it_finds_a_newcomers_camp(catalog, strategy, camp):
    person, hits = Recommender(catalog, strategy=strategy, seed=0), 0
    for _ in range(20):
        (item,) = person.recommend()
        hits += (item - 100) % 3 == camp
        person.update(item, 4.5 if (item - 100) % 3 == camp else 2.5)
    assert hits >= 16


def test_calibration_replays_what_the_recommender_does(catalog):
    rewards = np.random.default_rng(0).random(len(catalog)).astype(np.float32)
    person, total = Recommender(catalog, width=0.4), 0
    for _ in range(20):
        (item,) = person.recommend()
        total += (reward := float(rewards[catalog._data.items.ids.position(item)]))
        person.update(item, 1 + 4 * reward)
    newcomer = Newcomer(np.arange(len(catalog)), rewards, 20)
    replayed = replay(UserState(catalog._data.model), Exploration(0.4), newcomer)
    assert replayed == pytest.approx(total)


def test_thompson_picks_depend_on_the_seed(catalog):
    firsts = {Recommender(catalog, strategy="thompson", seed=s).recommend()[0] for s in range(20)}
    assert len(firsts) > 3


def test_among_exclude_and_repeat(catalog):
    person = person_with(catalog, {100: 5, 101: 1})
    offer = [100, 101, 102, 103, 103, 104]
    assert sorted(person.recommend(9, among=offer, exclude={104})) == [102, 103]
    assert (
        person.recommend(3, among=[])
        == person.recommend(3, among=[100])
        == person.recommend(0)
        == []
    )
    assert person.recommend(2, among=[101, 100], repeat=True) == [100, 101]
    assert person.recommend(2, among=[101, 100], exclude=[100], repeat=True) == [101]
    assert sorted(person.recommend(10**12)) == list(range(102, 190))


def test_several_picks_are_not_near_copies():
    rng = np.random.default_rng(0)
    features = np.repeat(rng.normal(size=(12, 6)), 60, axis=0)
    person = person_with(Catalog.from_features(features), {0: 1})
    assert len({item // 60 for item in person.recommend(5, diverse=False)}) == 1
    assert len({item // 60 for item in person.recommend(5)}) == 5
    assert person.recommend(5)[0] == person.recommend()[0]
    assert len(person.recommend(40)) == 40


def test_reasons_add_up_to_the_move_against_the_average_item(catalog):
    pairs = [(100, 5), (101, 2), (101, 3), (105, 3)]
    person, before = person_with(catalog, pairs, popularity=0), Recommender(catalog)
    reasons = person.reasons(103, 9)
    assert reasons[0][:2] == (100, 5)
    assert reasons[0].effect > 0
    assert {why.item: why.reward for why in reasons}[101] == 2.5
    average = 4 * catalog._data.prior.factors.mean(axis=0) @ person._person.state.posterior.mean
    moved = person.estimate(103).mean - before.estimate(103).mean
    assert sum(why.effect for why in reasons) == pytest.approx(moved - average, abs=1e-5)
    assert before.reasons(103) == []


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda person: person.update(7, 3), "unknown item 7"),
        (lambda person: person.update("100", 3), "ids are integers"),
        (lambda person: person.update(100, 6), "from 1 to 5, not 6"),
        (lambda person: person.update(100, float("nan")), "finite"),
        (lambda person: person.update(100, None), "finite"),
        (lambda person: person.update_many([(101, 3), (102, 9)]), "item 102"),
        (lambda person: person.update_many([101]), "pair"),
        (lambda person: person.recommend(-1), "count"),
        (lambda person: person.recommend(among=[100, 7]), "unknown item 7"),
        (lambda person: person.recommend(exclude="100"), "collection"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(catalog, act, message):
    person = person_with(catalog, {100: 4})
    before = person.to_json(), person.recommend(5)
    with pytest.raises(InputError, match=message):
        act(person)
    assert (person.to_json(), person.recommend(5)) == before


def test_foreign_json_is_refused(catalog):
    with pytest.raises(InputError, match="newer"):
        Recommender.from_json(catalog, json.dumps({"version": 99}))
    for text in "", "[]", '{"version": 1}':
        with pytest.raises(InputError, match="not a state"):
            Recommender.from_json(catalog, text)
