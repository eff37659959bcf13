import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nearwise.inference.gaussian import GaussianPosterior
from nearwise.taste.prior import Prior
from nearwise.taste.scan import Screen, Variances, best_items

NONE = np.empty(0, np.int64)


def random_prior(rng, size, rank, tail):
    scale = (np.arange(1, size + 1) ** -tail).astype(np.float32)
    factors = rng.standard_normal((size, rank), dtype=np.float32) * scale[:, None] / rank
    factors[rng.integers(size, size=size // 4)] = factors[0]  # exact ties
    return Prior(scale / 2, factors, scale)


@given(
    st.integers(0, 999),
    st.integers(1, 1_500),
    st.sampled_from([1, 7, 32, 40]),
    st.sampled_from([0.0, 0.8]),
    st.sampled_from([0.0, 0.5, 3.0]),
)
def test_the_scan_equals_scoring_every_item(seed, size, rank, tail, width):
    rng = np.random.default_rng(seed)
    prior = random_prior(rng, size, rank, tail)
    screen, posterior = Screen.of(prior), GaussianPosterior(rank)
    kept, gains = Variances(size, rank), []
    for _ in range(6):
        for item in rng.integers(size, size=rng.choice([1, 30])):
            gains.append(posterior.observe(prior.factors[item], rng.normal(), 0.1)[0])
            kept.add(gains[-1])
        barred = np.unique(rng.integers(size, size=5))
        among = np.unique(rng.integers(size, size=200)) if rng.random() < 0.3 else None
        offer = np.setdiff1d(np.arange(size) if among is None else among, barred)
        asked = posterior.mean, width, 12, barred
        items, scores, _ = best_items(prior, screen, kept, *asked, among)

        deviations = np.linalg.norm(posterior.spread(prior.factors), axis=1)
        literal = prior.mean + prior.factors @ posterior.mean + width * deviations
        np.testing.assert_allclose(scores, np.sort(literal[offer])[::-1][:12], atol=2e-4)
        np.testing.assert_allclose(scores, literal[items], atol=2e-4)

        # The same picks, ties included, with no pruning and nothing cached.
        fresh = Variances(size, rank)
        for gain in gains:
            fresh.add(gain)
        everything = np.arange(size) if among is None else among
        np.testing.assert_array_equal(
            items, best_items(prior, screen, fresh, *asked, everything)[0]
        )


def test_a_long_tail_is_skipped():
    rng = np.random.default_rng(0)
    prior = random_prior(rng, 20_000, 16, 0.8)
    prior.factors[1_000:] *= 0.01
    screen = Screen.of(prior)
    opened = best_items(
        prior, screen, Variances(20_000, 16), rng.normal(size=16), 0.1, 1, NONE, None
    )[2]
    assert opened < len(screen.codes) / 10
