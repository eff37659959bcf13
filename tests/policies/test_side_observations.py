import numpy as np
import pytest

from nearwise import InputError
from nearwise.policies import UCB1, UCBN, Exp3, Exp3IX

ARMS = 6


def rounds(count):
    """Each round's directed graph and rewards."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        graph = (rng.random((ARMS, ARMS)) < 0.3) | np.eye(ARMS, dtype=bool)
        yield graph, rng.random(ARMS) * np.linspace(0.5, 1, ARMS)


def seen(graph, rewards, arm):
    return {int(other): rewards[other] for other in np.flatnonzero(graph[arm])}


def test_exp3_ix_follows_its_pseudocode():
    policy, losses, past = Exp3IX(np.eye(ARMS), seed=0), np.zeros(ARMS), 0.0
    for graph, rewards in rounds(200):
        rate = np.sqrt(np.log(ARMS) / (ARMS + past))
        chances = np.exp(-rate * losses) / np.exp(-rate * losses).sum()
        assert policy._chances() == pytest.approx(chances)
        arm, observed = policy.select(), chances @ graph
        policy.update(arm, seen(graph, rewards, arm), graph=graph)
        losses += graph[arm] * (1 - rewards) / (observed + rate)
        past += np.sum(chances / (observed + rate))


def test_ucb_n_follows_its_pseudocode():
    policy, history = UCBN(ARMS), [[] for _ in range(ARMS)]
    for turn, (graph, rewards) in enumerate(rounds(200)):
        bounds = [
            np.mean(own) + np.sqrt(2 * np.log(turn) / len(own)) if own else np.inf
            for own in history
        ]
        arm = policy.select()
        assert arm == np.argmax(bounds)
        policy.update(arm, seen(graph, rewards, arm))
        for other, reward in seen(graph, rewards, arm).items():
            history[other].append(reward)


@pytest.mark.parametrize(
    "pair", [(Exp3(ARMS, seed=1), Exp3IX(np.eye(ARMS), seed=1)), (UCB1(ARMS), UCBN(ARMS))]
)
def test_the_plain_policies_are_the_empty_graph_case(pair):
    plain, general = pair
    for graph, rewards in rounds(100):
        arm = plain.select()
        assert general.select() == arm
        plain.update(arm, seen(graph, rewards, arm))
        general.update(arm, rewards[arm])


def test_exp3_ix_needs_every_revealed_reward():
    with pytest.raises(InputError, match=r"reveals arms \[0, 1\]"):
        Exp3IX(np.ones((2, 2))).update(0, 1.0)
