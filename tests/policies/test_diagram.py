import numpy as np
import pytest

from nearwise import InputError
from nearwise.inference import RankOnePosterior
from nearwise.policies import Decision, Diagram, IdTSinc, IdTSvi, Node

U = np.array([0.2, 0.8, 0.1, 0.6])


def random_log(rounds=60):
    rng = np.random.default_rng(0)
    rows, columns = rng.integers(4, size=rounds), rng.integers(2, size=rounds)
    return np.c_[
        rows, columns, rng.random(rounds) < U[rows] * np.array([0.9, 0.5])[columns]
    ].tolist()


@pytest.mark.parametrize(
    ("method", "make"),
    [
        ("incremental", IdTSinc),
        ("variational", lambda diagram: IdTSvi(diagram, tolerance=1e-11)),
        ("variational", lambda d: IdTSvi(d, tolerance=1e-11, grouped=False, restart=True, seed=0)),
    ],
)
def test_the_general_code_agrees_with_the_rank_one_kernel(method, make):
    general, kernel = make(Diagram.rank_one(4, 2)), RankOnePosterior(4, 2, method=method)
    for row, column, click in random_log():
        general.update((row, column), click)
        kernel.observe(row, column, click)
    kernel.converge()
    for table, betas in zip(("attracted", "examined"), kernel.marginals(), strict=True):
        np.testing.assert_allclose(general.marginals()[table], betas, rtol=1e-3)
    if method == "variational":
        assert general.bounds[-1] == pytest.approx(kernel.evidence_bound())


def test_the_bound_never_falls_within_a_fit():
    policy = IdTSvi(Diagram.rank_one(4, 2), restart=True, seed=0)
    for row, column, click in random_log():
        policy.update((row, column), click)
        assert np.diff(policy.bounds).min() > -1e-9


def test_a_cascade_learns_nothing_below_a_click():
    policy = IdTSinc(Diagram.cascade(4, 3))
    policy.update((2, 0, 3), (0, 1, 0))
    gained = policy.marginals()["attraction"] - 1
    np.testing.assert_allclose(gained, [[1, 0], [0, 0], [0, 1], [0.5, 0.5]])
    with pytest.raises(InputError, match="impossible"):
        policy.update((2, 0, 3), (1, 1, 0))


@pytest.mark.parametrize("model", ["position_based", "cascade"])
def test_page_diagrams_find_the_best_items(model):
    policy, rng = IdTSvi(getattr(Diagram, model)(4, 2), seed=0), np.random.default_rng(0)
    pages = []
    for _ in range(400):
        pages.append(policy.select())
        clicks = rng.random(2) < U[list(pages[-1])]
        clicks[1] &= not clicks[0] if model == "cascade" else rng.random() < 0.6
        policy.update(pages[-1], clicks)
    assert np.mean([set(page) == {1, 3} for page in pages[-100:]]) > 0.8


PICK = Decision("pick", 2)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda: Diagram([PICK, Node("a", ["b"], observed=True), Node("b", ["a"])], ["a"]),
            "cycle: ",
        ),
        (lambda: Diagram([PICK, Node("a", ["pik"], observed=True)], ["a"]), "did you mean 'pick'"),
        (lambda: Diagram([PICK, Node("a")], ["a"]), "observed"),
        (lambda: Diagram([PICK, Node("pick")], []), "two nodes"),
        (lambda: Diagram.position_based(10, 5), "too large to enumerate: 100,000 actions"),
        (lambda: Diagram.cascade(2, 3), "too few choices"),
    ],
)
def test_a_bad_diagram_is_refused_with_the_reason(build, message):
    with pytest.raises(InputError, match=message):
        build()
