import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import rel_entr

from nearwise.policies import UTS, CellKLUCB, Rank1Elim, rank_one_lower_bound

CHANCES = np.outer([0.2, 0.9, 0.5], [0.9, 0.3])


def kl(p, q):
    return rel_entr(p, q) + rel_entr(1 - p, 1 - q)


def rounds(policy, count):
    """Yield each choice with the clicks and plays that led to it."""
    rng, (clicks, plays) = np.random.default_rng(0), np.zeros((2, 3, 2))
    for _ in range(count):
        cell = policy.select()
        yield cell, clicks, plays
        policy.update(cell, reward := int(rng.random() < CHANCES[cell]))
        clicks[cell] += reward
        plays[cell] += 1


def test_kl_ucb_plays_the_highest_index():
    def index(mean, budget):
        top = 1 - 1e-12
        return (
            1
            if kl(mean, top) <= budget
            else brentq(lambda q: kl(mean, q) - budget, max(mean, 1e-12), top)
        )

    for t, (cell, clicks, plays) in enumerate(rounds(CellKLUCB(3, 2), 200), 1):
        if t <= plays.size:
            assert plays[cell] == 0
        else:
            indices = np.vectorize(index, otypes=[float])(clicks / plays, np.log(t) / plays)
            assert indices[cell] == pytest.approx(indices.max(), abs=1e-6)


def test_uts_stays_in_a_leaders_row_or_column():
    on_leader = 0
    for (row, column), clicks, plays in rounds(UTS(3, 2, seed=0), 500):
        if plays.all():
            leads = clicks / plays == np.max(clicks / plays)
            assert leads[row].any() or leads[:, column].any()
            on_leader += leads[row, column]
    assert on_leader >= 245


def test_rank1elim_follows_its_stages():
    """With certain rewards: all 5 lines each repetition, until the margin drops the dead ones."""
    policy, cells = Rank1Elim(3, 2, horizon=100, seed=0), []
    for _ in range(8_000):
        cells.append(policy.select())
        policy.update(cells[-1], int(cells[-1] == (1, 0)))
    first_stage = np.reshape(cells[: 5 * int(np.ceil(4 * np.log(100)))], (-1, 5, 2))
    assert np.all(first_stage[:, :3, 0] == [0, 1, 2])
    assert np.all(first_stage[:, :3, 1] == first_stage[:, :1, 1])
    assert np.all(first_stage[:, 3:, 1] == [0, 1])
    assert set(cells[-1_000:]) == {(1, 0)}


def test_the_lower_bound_sums_over_the_best_row_and_column():
    rivals = np.array([0.18, 0.45, 0.27])
    expected = np.log(1_000) * np.sum((0.81 - rivals) / kl(rivals, 0.81))
    assert rank_one_lower_bound([0.2, 0.9, 0.5], [0.9, 0.3], 1_000) == pytest.approx(expected)
