import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nearwise import InputError
from nearwise.inference import RankOnePosterior, _mean_field, layout
from nearwise.inference.rank_one import METHODS

CLICKS, SHOWN = np.array([[6, 2], [3, 0]]), np.array([[9, 7], [10, 6]])
impressions = st.lists(
    st.tuples(st.integers(0, 2), st.integers(0, 1), st.integers(0, 1)), max_size=60
)


def fitted(clicks=CLICKS, shown=SHOWN, **options):
    posterior = RankOnePosterior(*np.shape(clicks), seed=0, **options)
    posterior.add_counts(clicks, shown)
    return posterior


def moments(posterior):
    a, b = np.vstack(posterior.marginals()).T
    return a / (a + b), np.sqrt(a * b / (a + b + 1)) / (a + b)


def by_quadrature():
    """The exact means and log evidence of the 2 × 2 problem."""
    points, weights = np.polynomial.legendre.leggauss(14)
    grid = np.meshgrid(*[(points + 1) / 2] * 4, indexing="ij")
    mass = np.prod(np.meshgrid(*[weights / 2] * 4, indexing="ij"), axis=0)
    for (i, j), clicks in np.ndenumerate(CLICKS):
        chance = grid[i] * grid[2 + j]
        mass *= chance**clicks * (1 - chance) ** (SHOWN[i, j] - clicks)
    return [np.average(axis, weights=mass) for axis in grid], np.log(mass.sum())


def test_gibbs_samples_the_exact_posterior():
    posterior = fitted(method="gibbs")
    draws = np.array([np.concatenate(posterior.sample()) for _ in range(20_000)])
    batches = draws.reshape(40, -1, 4).mean(axis=1)
    error = batches.std(axis=0, ddof=1) / np.sqrt(40)
    assert np.all(np.abs(batches.mean(axis=0) - by_quadrature()[0]) < 4 * error)


@pytest.mark.parametrize("projection", ["moments", "kl"])
@pytest.mark.parametrize("seed", range(4))
def test_ep_marginals_are_near_gibbs(seed, projection):
    rng = np.random.default_rng(seed)
    shown = rng.integers(3, 12, (3, 2))
    clicks = rng.binomial(shown, np.outer([0.9, 0.6, 0.3], [0.9, 0.5]))
    exact, deviation = moments(fitted(clicks, shown, method="gibbs"))
    means, deviations = moments(fitted(clicks, shown, projection=projection))
    assert np.all(np.abs(means - exact) < 0.25 * deviation)
    np.testing.assert_allclose(deviations, deviation, rtol=0.3)


def test_online_ep_tracks_the_batch_fit():
    online, rng = RankOnePosterior(2, 2), np.random.default_rng(0)
    log = [(i, j, int(k < CLICKS[i, j])) for (i, j), n in np.ndenumerate(SHOWN) for k in range(n)]
    for row in rng.permutation(log):
        online.observe(*row)
    np.testing.assert_allclose(moments(online)[0], moments(fitted())[0], atol=0.03)


def test_the_bound_never_falls_and_stays_below_the_evidence():
    posterior, bounds = RankOnePosterior(2, 2, method="variational"), []
    posterior._state.cells[..., :2] = np.dstack([CLICKS, SHOWN - CLICKS])
    for _ in range(200):
        bounds.append(_mean_field.expect(posterior._state.nodes, posterior._state.cells))
        layout.gather(posterior._state.nodes, posterior._state.cells)
    assert np.diff(bounds).min() > -1e-10
    assert fitted(method="variational").evidence_bound() == pytest.approx(bounds[-1])
    assert bounds[-1] < by_quadrature()[1] < bounds[-1] + 3


@pytest.mark.parametrize("method", METHODS[:4])
@given(impressions)
def test_a_click_raises_its_items_mean(method, log):
    posterior = RankOnePosterior(3, 2, method=method)
    for row in log:
        posterior.observe(*row)
    posterior.converge()
    before = moments(posterior)[0][0]
    posterior.observe(0, 1, 1)
    assert moments(posterior)[0][0] > before


@pytest.mark.parametrize(
    "options", [{}, {"projection": "kl"}, {"method": "variational"}, {"method": "gibbs"}]
)
@pytest.mark.parametrize("rate", [0, 1e-5, 0.5, 1])
def test_posteriors_stay_proper_at_a_billion_impressions(options, rate):
    chances = np.full((3, 2), rate) * (np.outer([1, 0.5, 0.2], [1, 0.4]) if rate < 1 else 1)
    posterior = fitted(chances * 1e9, np.full((3, 2), 1e9), **options)
    for turn in range(50):
        posterior.observe(turn % 3, turn % 2, int(rate == 1))
    assert all(np.all(np.isfinite(betas) & (betas > 0)) for betas in posterior.marginals())
    np.testing.assert_allclose(np.outer(*posterior.sample()), chances, rtol=0.15, atol=1e-7)


def test_known_slots_stay_as_given():
    means, _ = moments(fitted([[400, 100]], [[1_000, 1_000]], examination=[0.8, 0.2]))
    np.testing.assert_allclose(means, [0.5, 0.8, 0.2], atol=0.005)


def test_bad_counts_are_refused():
    with pytest.raises(InputError, match="item 0, slot 1"):
        fitted([[1, 3]], [[2, 2]])
    with pytest.raises(InputError, match="order"):
        fitted(method="filter")
