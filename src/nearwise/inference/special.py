"""Special functions for kernels: recurrences up to 12, then asymptotic series."""

import math

from nearwise.core.compiling import kernel

LARGE = 12.0
Z = 1.959964  # deviations to either side of a normal 95% interval


@kernel
def _digamma_tail(x: float) -> float:
    """ψ(x) − ln x + 1/(2x) + 1/(12x²)."""
    r = 1 / (x * x)
    return r * r * (1 / 120 - r * (1 / 252 - r * (1 / 240 - r / 132)))


@kernel
def digamma_rise(x: float, step: float) -> float:
    """ψ(x + step) − ψ(x), accurate even when the step is a billionth of x."""
    rise = 0.0
    while min(x, x + step) < LARGE:
        rise += step / (x * (x + step))
        x += 1
    y = x + step
    rise += math.log1p(step / x) + step / (2 * x * y) + step * (x + y) / (12 * (x * y) ** 2)
    return rise + (_digamma_tail(y) - _digamma_tail(x))


@kernel
def trigamma(x: float) -> float:
    total = 0.0
    while x < LARGE:
        total += 1 / (x * x)
        x += 1
    r = 1 / (x * x)
    return total + r / 2 + (1 + r * (1 / 6 - r * (1 / 30 - r * (1 / 42 - r / 30)))) / x


@kernel
def log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


@kernel
def beta_divergence(a: float, b: float, prior_a: float, prior_b: float) -> float:
    """KL(Beta(a, b) ‖ Beta(prior_a, prior_b))."""
    surplus = (a - prior_a) * digamma_rise(a, b) + (b - prior_b) * digamma_rise(b, a)
    return log_beta(prior_a, prior_b) - log_beta(a, b) - surplus


@kernel
def bernoulli_divergence(p: float, q: float) -> float:
    hits = p * math.log(p / q) if p > 0 else 0.0
    return hits + ((1 - p) * math.log((1 - p) / (1 - q)) if p < 1 else 0.0)
