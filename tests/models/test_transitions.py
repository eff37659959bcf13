"""The transitions and the features made of them, against literal loops and dense matrices."""

from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from nearwise import Catalog, Recommender
from nearwise.data.interactions import Interactions
from nearwise.models import sequence, transition_fit, transitions
from nearwise.models.transition_fit import CONFIG, DAY, fit_transitions
from nearwise.ranking import features

SIZE = 15


def history_of(seed, has_sessions=False):
    rng = np.random.default_rng(seed)
    users, items = rng.integers(30, size=300), rng.integers(SIZE, size=300)
    columns = {"users": users, "items": items, "times": rng.integers(12, size=300) * DAY / 3}
    if has_sessions:
        columns["sessions"] = columns["times"] // DAY
    ids = np.arange(30), np.arange(SIZE)
    return Interactions.of("events", *ids, ["like"], kinds=0, **columns).in_order()


def fitted(history):
    return fit_transitions(history, np.ones(len(history)), 4 * DAY, np.random.default_rng(0))


def dense(model):
    weights = np.zeros((len(model.statistics),) * 2 + (transitions.CHANNELS,))
    for item, row in enumerate(weights):
        targets, row[targets] = model.edges_from(item)
    return weights


def literal(history):
    weights, counts = np.zeros((SIZE, SIZE, transitions.CHANNELS)), np.zeros(SIZE)
    for user in range(30):
        own = history.take(history.users == user)
        rows = {
            *zip(
                own.times,
                own.items,
                np.where(own.sessions < 0, own.times, own.sessions),
                strict=True,
            )
        }
        times, items, baskets = (Counter(row[at] for row in rows) for at in range(3))
        for _, item, _ in rows:
            counts[item] += items[item] ** CONFIG.repeats
        for (first, a, basket), (second, b, other) in product(rows, rows):
            weight = (items[a] * items[b]) ** CONFIG.repeats * (a != b)
            weights[a, b, transitions.TOGETHER] += (
                weight * (basket == other) / baskets[basket] ** 0.5
            )
            steps = sorted(times).index(second) - sorted(times).index(first)
            weight /= (times[first] * times[second]) ** 0.5
            weights[a, b, transitions.NEXT] += weight * (steps == 1)
            if 0 < abs(steps) <= CONFIG.steps:
                weight *= CONFIG.across_days if abs(second - first) > DAY else 1
                channel = transitions.AFTER if steps > 0 else transitions.BEFORE
                weights[a, b, channel] += weight * abs(steps) ** CONFIG.step_power
    scales = np.outer((counts + 2) ** CONFIG.source_power, (counts + 1) ** CONFIG.target_power)
    return weights * scales[:, :, None]


@pytest.mark.parametrize("has_sessions", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_edges_are_the_literal_sums(seed, has_sessions):
    history = history_of(seed, has_sessions)
    np.testing.assert_allclose(dense(fitted(history)), literal(history), atol=1e-3)


def test_only_the_strongest_edges_are_kept_and_they_follow_their_items(monkeypatch):
    whole = dense(fitted(history_of(0)))
    monkeypatch.setattr(transition_fit, "CONFIG", CONFIG._replace(edges_per_item=4))
    pruned, order = fitted(history_of(0)), np.random.default_rng(0).permutation(SIZE)
    is_kept = dense(pruned).any(axis=2)
    assert is_kept.sum(axis=1).tolist() == [4] * SIZE
    assert whole.sum(axis=2)[is_kept].mean() > 1.3 * whole.sum(axis=2)[~is_kept].mean()
    np.testing.assert_array_equal(dense(pruned.take(order)), dense(pruned)[np.ix_(order, order)])


def test_stages_solve_the_least_squares_of_one_step_for_each_edge():
    rng = np.random.default_rng(0)
    forward = rng.random((SIZE, SIZE)) * (1 - np.eye(SIZE))
    weights = np.zeros((SIZE**2, transitions.CHANNELS), "f4")
    weights[:, transitions.AFTER] = forward.ravel()
    found = transition_fit._stages(
        np.arange(SIZE + 1) * SIZE, np.tile(np.arange(SIZE), SIZE), weights
    )
    steps = (np.eye(SIZE)[None] - np.eye(SIZE)[:, None]).reshape(-1, SIZE)
    system = steps.T * forward.ravel() @ steps + CONFIG.stage_ridge * np.eye(SIZE)
    expected = np.linalg.solve(system, forward.ravel() @ steps)
    np.testing.assert_allclose(found, expected / expected.std(), atol=2e-2)


def test_walks_go_on_from_the_new_items_that_the_first_step_reached():
    model, had, weights = fitted(history_of(0)), np.array([3, 5]), np.array([0.7, 0.3], "f4")
    graph = dense(model).sum(axis=2)
    first = weights @ graph[had]
    stones = np.where(np.isin(np.arange(SIZE), had), 0, first)
    reached = transitions.walks(had, weights, had, model.edges)
    for (_, sums, _), expected in zip(
        reached, [first, stones @ graph / (2 * stones.sum())], strict=True
    ):
        np.testing.assert_allclose(sums[:SIZE], expected, rtol=1e-4)


def test_features_are_the_views_times_the_dense_graph():
    history = history_of(0)
    log = {"user": history.users, "item": history.items, "time": history.times + 1e9}
    catalog = Catalog.from_events(log, calibrate=False)
    person, times = Recommender(catalog), 1e9 + 4 * DAY + np.array([0, 7_200, 7_200, 7_260])
    person.add_events({"item": [3, 5, 6, 7], "time": times})
    model = replace(catalog._data.model, transitions=fitted(history))
    user, items = type(person._person.state)(model, person._person.state.events), np.arange(SIZE)
    found = features.network_features(user, items, features.linear_features(user, items))

    steps, ages = np.array([2, 1, 1, 0]), times[-1] - times
    session = sequence.SESSION_DECAY**steps * (1 + ages / 3_600) ** sequence.PAUSE_POWER
    views = np.array([steps == 0, sequence.RECENT_DECAY**steps, session, np.ones(4)])
    views /= views.sum(axis=1, keepdims=True)
    graph, recent = dense(model.transitions), user.events["item"]
    sums = np.einsum("vh,hic->icv", views, graph[recent]).reshape(SIZE, -1)
    np.testing.assert_allclose(
        found[:, : features.EDGE_COUNT], 8 * (1 + 100 * sums) ** 0.125 - 8, atol=1e-4
    )
    near = model.transitions.embeddings[:, transitions.NEAR] / transitions.EMBEDDING_UNIT
    headings = views @ near[recent]
    cosines = near @ (headings / np.linalg.norm(headings, axis=1, keepdims=True)).T
    np.testing.assert_allclose(found[:, features.SPECTRA :][:, :4], cosines, atol=1e-4)
