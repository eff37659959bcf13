import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import catalog_of, random_implicit

from nearwise.models.feedback import make_events
from nearwise.models.implicit import DISLIKE_WEIGHT, EASE_SCALE
from nearwise.models.posterior import prior_variances
from nearwise.models.prior import Prior
from nearwise.ranking import pipeline
from nearwise.ranking.query import NOTHING, Exploration, Filter
from nearwise.ranking.search.scan import LinearQuery, best_items
from nearwise.ranking.user_state import UserState


def random_prior(rng, size, rank, tail):
    scale = (np.arange(1, size + 1) ** -tail).astype(np.float32)
    factors = rng.standard_normal((size, rank), dtype=np.float32) * scale[:, None] / rank
    factors[rng.integers(size, size=size // 4)] = factors[0]  # exact ties
    return Prior(scale / 2, factors, scale)


def dense_scores(model, seen, values, width, popularity):
    """The formula of docs/maths/recommender.md, on full matrices. Nothing is seen twice."""
    prior, implicit, x = model.prior, model.implicit, model.prior.factors.astype(float)
    gram = x[seen] @ x[seen].T + np.diag(prior.own_variance[seen] + model.tuning.noise**2)
    reach = np.linalg.solve(gram, x[seen] @ x.T)
    deviations = np.sqrt(((x * x).sum(1) - (x[seen] @ x.T * reach).sum(0)).clip(0))
    rewards = popularity * prior.mean + (values - prior.mean[seen]) @ reach + width * deviations
    edges, rate = implicit.edges.matrix().toarray()[seen], np.exp(implicit.popularity[seen])
    liking, disliking = (2 * values - 1).clip(0), (1 - 2 * values).clip(0)
    expected = rate + (liking @ edges)[seen] * np.sqrt(rate) / EASE_SCALE
    ease_scores = (liking - disliking * (DISLIKE_WEIGHT * expected).clip(0, 1)) @ edges
    user_embedding = liking @ implicit.embeddings[seen]
    weights = model.linear.weights(liking.sum(), disliking.sum(), repeat=False)
    return (
        weights.reward * rewards
        + weights.popularity * popularity * implicit.popularity
        + weights.affinity
        * implicit.embeddings
        @ user_embedding
        / (np.linalg.norm(user_embedding) or 1)
        + weights.ease * np.arcsinh(ease_scores)
    )


@pytest.mark.parametrize("embeddings", [None, 0, 5, 40])
@given(
    seed=st.integers(0, 999),
    size=st.integers(1, 1_500),
    rank=st.sampled_from([1, 7, 32, 40]),
    tail=st.sampled_from([0.0, 0.8]),
    width=st.sampled_from([0.0, 0.5, 3.0]),
    popularity=st.sampled_from([0, 1, 2.5]),
)
def test_picks_equal_scoring_every_item(embeddings, seed, size, rank, tail, width, popularity):
    rng = np.random.default_rng(seed)
    prior = random_prior(rng, size, rank, tail)
    implicit = None if embeddings is None else random_implicit(rng, prior, embeddings)
    model = catalog_of(prior, implicit)._data.model
    user, order, done = UserState(model, popularity=popularity), rng.permutation(size), 0
    values = rng.choice([0, 0.3, 0.8, 1], size, p=[0.1, 0.1, 0.1, 0.7])
    for more in rng.choice([1, 1, 20, 40], 6):
        user.observe(make_events(order[done : done + more], values[done : done + more]))
        done += more
        among = np.unique(rng.integers(size, size=200)) if rng.random() < 0.3 else None
        allowed = rng.random(size) < rng.choice([0.02, 0.5]) if rng.random() < 0.3 else None
        offer = Filter(among, rng.integers(size, size=5), allowed=allowed)
        picks = pipeline.rank(user, 12, offer, Exploration(width)).items.tolist()

        left = np.setdiff1d(np.arange(size) if among is None else among, offer.excluded)
        left = np.setdiff1d(left if allowed is None else left[allowed[left]], order[:done])
        literal = dense_scores(model, order[:done], values[:done], width, popularity)
        assert set(picks) <= set(left)
        assert len(set(picks)) == len(picks)
        np.testing.assert_allclose(literal[picks], np.sort(literal[left])[::-1][:12], atol=3e-4)
        # The same picks, ties included, with no pruning.
        assert picks == pipeline.rank(user, 12, Filter(left), Exploration(width)).items.tolist()


@pytest.mark.parametrize("scale", [1e-4, 1, 100, 1e6])
def test_votes_for_every_item_are_bounded_whatever_their_size(scale):
    rng, size = np.random.default_rng(0), 1_024
    prior = random_prior(rng, size, 8, 0.8)
    model = catalog_of(prior, random_implicit(rng, prior, 5))._data.model
    ease_scores = np.arange(size, dtype="i4"), scale * rng.standard_normal(size, "f4")
    query = LinearQuery(1, rng.normal(size=8), 0, 0.01, np.full(5, 0.1, "f4"), 0.3)
    search = model.layers, prior_variances(size, 8), query, ease_scores, 20, NOTHING
    pruned, literal = best_items(*search), best_items(*search, among=np.arange(size))
    assert set(pruned[0]) == set(literal[0])


def test_a_long_tail_is_skipped():
    rng = np.random.default_rng(0)
    prior = random_prior(rng, 20_000, 16, 0.8)
    prior.factors[1_000:] *= 0.01
    model = catalog_of(prior)._data.model
    query = LinearQuery(1, rng.normal(size=16), 0.1, 0, np.empty(0, "f4"), 0)
    no_ease = UserState(model).summary.ease_scores
    opened = best_items(model.layers, prior_variances(20_000, 16), query, no_ease, 1, NOTHING)[1]
    assert opened < len(model.index.factor_index.codes) / 10
