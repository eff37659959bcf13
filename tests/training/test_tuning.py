import numpy as np

from nearwise.training.tuning import search

USERS = 400


def test_a_value_must_win_clearly_and_a_loser_is_dropped_early():
    noise, played = np.random.default_rng(0).normal(size=(4, USERS)), dict.fromkeys(range(4), 0)
    noise -= noise.mean(axis=1, keepdims=True)

    def rewards(values, some):
        found = ([0, -1, 0.5, 0.02][values["x"]] + noise[values["x"]])[some]
        played[values["x"]] += len(found)
        return found

    assert search({"x": 0}, {"x": range(4)}, rewards) == {"x": 2}
    assert (played[1], played[2]) == (USERS / 4, USERS)
    assert search({"x": 0}, {"x": [3]}, rewards) == {"x": 0}
