import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats

from nearwise.core import streams
from nearwise.inference._propagation import miss_message, project_kl, project_moments
from nearwise.inference.special import digamma_rise, trigamma

sizes = st.floats(1, 40)


@pytest.mark.parametrize(
    ("name", "arguments", "law"),
    [
        ("normal", (), stats.norm()),
        ("gamma", (0.4,), stats.gamma(0.4)),
        ("beta", (1.0, 1.0), stats.beta(1, 1)),
        ("beta", (3.0, 1e9), stats.beta(3, 1e9)),
        ("binomial", (12, 0.8), stats.binom(12, 0.8)),
        ("binomial", (300, 0.3), stats.binom(300, 0.3)),
        ("binomial", (10**9, 0.99), stats.binom(10**9, 0.99)),
    ],
)
def test_draws_follow_their_law(name, arguments, law):
    stream, size = streams.new_stream(0), 20_000
    draws = np.array([getattr(streams, name)(stream, *arguments) for _ in range(size)])
    cuts = law.ppf([0.02, 0.2, 0.5, 0.8, 0.9])
    expected = law.cdf(cuts)
    error = np.sqrt(expected * (1 - expected) / size)
    assert np.all(np.abs((draws[:, None] <= cuts).mean(axis=0) - expected) < 4 * error)


@given(st.floats(0.05, 200), st.floats(0.01, 200))
def test_special_functions_equal_scipys(x, step):
    expected = special.digamma(x + step) - special.digamma(x)
    assert digamma_rise(x, step) == pytest.approx(expected, rel=1e-9)
    assert trigamma(x) == pytest.approx(special.polygamma(1, x), rel=1e-10)


@given(sizes, sizes, sizes, sizes)
def test_projections_match_the_tilted_moments_by_quadrature(a, b, c, d):
    def tilted_mean(function):
        def weight(u):
            return u ** (a - 1) * (1 - u) ** (b - 1) * (1 - u * c / (c + d)) / special.beta(a, b)

        total = integrate.quad(weight, 0, 1)[0]
        return integrate.quad(lambda u: function(u) * weight(u), 0, 1)[0] / total

    by_moments = stats.beta(*np.add((a, b), miss_message(a, b, c, d, False)))
    assert by_moments.mean() == pytest.approx(tilted_mean(lambda u: u), rel=1e-6)
    assert by_moments.moment(2) == pytest.approx(tilted_mean(np.square), rel=1e-6)
    by_kl = np.add((a, b), miss_message(a, b, c, d, True))
    logs = [tilted_mean(np.log), tilted_mean(lambda u: np.log1p(-u))]
    np.testing.assert_allclose(
        special.digamma(by_kl) - special.digamma(by_kl.sum()), logs, atol=1e-6
    )


@given(st.floats(0.5, 8), st.floats(0.5, 8), st.floats(0, 1))
def test_newton_agrees_with_lbfgs(a, b, w):
    target = special.digamma([a, b]) - special.digamma(a + b + 1) + [w / a, (1 - w) / b]

    def squares(logs):
        found = special.digamma(np.exp(logs)) - special.digamma(np.exp(logs).sum())
        return 1e4 * np.sum((found - target) ** 2)

    options = {"ftol": 0, "gtol": 1e-10}
    best = optimize.minimize(
        squares, np.log([a, b]), method="L-BFGS-B", jac="3-point", options=options
    )
    np.testing.assert_allclose(np.add((a, b), project_kl(a, b, w)), np.exp(best.x), rtol=1e-4)


@pytest.mark.parametrize("project", [project_moments, project_kl])
def test_projections_do_not_cancel_at_large_counts(project):
    np.testing.assert_allclose(project(3e9, 1e9, 0.4), project(3e5, 1e5, 0.4), atol=1e-4)
