from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp

from nearwise import Catalog, InputError
from nearwise.data.interactions import Interactions
from nearwise.experiments.offline import baselines, next_event, ranking, returning, time_split
from nearwise.experiments.offline.history import RewardMatrix
from nearwise.experiments.offline.scores import standings

START, DAY = 1.7e9, 86_400


def sparse(rows):
    return sp.csr_array(np.array(rows, np.float32))


@pytest.fixture
def world():
    """Users' likes, other people's likes, and the items by falling popularity."""
    liked = np.random.default_rng(0).random((70, 30)) < np.linspace(0.2, 0.6, 30)
    return 1.0 * liked[:60], 1.0 * liked[60:], baselines.most_liked(liked[:60].sum(axis=0))


def test_walks_equal_their_dense_formulas(world):
    likes, people, offer = world
    scorers, fans = dict(baselines.item_to_item(sparse(likes), offer)), likes.sum(axis=0)
    to_user, to_item = likes.T / fans[:, None], likes / likes.sum(axis=1, keepdims=True)
    similarities = {
        "cosine neighbours": likes.T @ likes / np.sqrt(np.outer(fans, fans)),
        "RP3β, α 0.5, β 0.25": to_user**0.5 @ to_item**0.5 / fans**0.25,
        "RP3β, α 1, β 0": to_user @ to_item,
    }
    for name, alike in similarities.items():
        assert scorers[name](sparse(people)) == pytest.approx((people @ alike)[:, offer], rel=1e-4)


def test_a_long_walk_keeps_its_strongest_paths(monkeypatch):
    monkeypatch.setattr(baselines, "MOST_PATHS", 1)
    scorers = dict(baselines.item_to_item(sparse([[1, 1, 1, 0], [1, 0, 0, 1]]), np.arange(4)))
    assert (scorers["cosine neighbours"](sparse([[1, 1, 0, 0]])) > 0).tolist() == [[1, 1, 1, 0]]


@pytest.mark.parametrize("most", [12, 100])
def test_ease_is_a_ridge_regression_on_the_other_popular_items(world, monkeypatch, most):
    monkeypatch.setattr(baselines, "MOST_EASED", most)
    likes, people, offer = world
    expected = np.zeros(people.shape)
    for place, item in enumerate(offer[:most]):
        others = np.delete(offer[:most], place)
        gram = likes[:, others].T @ likes[:, others] + 30 * np.eye(len(others))
        weights = np.linalg.solve(gram, likes[:, others].T @ likes[:, item])
        expected[:, place] = people[:, others] @ weights
    scorer = dict(baselines.item_to_item(sparse(likes), offer))["EASE, λ 30"]
    assert scorer(sparse(people)) == pytest.approx(expected, abs=1e-5)


def test_ndcg():
    wanted = sparse([[1, 1, 0], [0, 0, 1], [0, 0, 0], [1, 0, 0]])
    second = 1 / np.log2(3)
    expected = [second / (1 + second), 1, np.nan, 0]
    assert ranking.ndcg_by_row([[2, 0], [2, -1], [0], []], wanted) == pytest.approx(
        expected, nan_ok=True
    )


def test_baselines_rank_as_a_full_sort_does_in_any_chunks(world, monkeypatch):
    monkeypatch.setattr(ranking, "MOST_CELLS", 200)
    likes, people, _ = world
    shown, fans = people * (np.arange(30) % 2), likes.sum(axis=0)
    task = ranking.Task(sparse(shown), sparse(shown), sparse(people - shown))

    def sorted_fully(scores):
        orders = np.argsort(-scores, axis=1, kind="stable")
        picks = [order[had[order] == 0][:20] for order, had in zip(orders, shown, strict=True)]
        return pytest.approx(ranking.ndcg_by_row(picks, task.wanted))

    (found,) = ranking.score_item_to_item(sparse(likes), fans, [task])
    cosines = likes.T @ likes / np.sqrt(np.outer(fans, fans))
    assert found["cosine neighbours"] == sorted_fully(shown @ cosines)
    assert ranking.score_popular(fans, task) == sorted_fully(np.tile(fans, (10, 1)))


def test_leads_are_paired_against_the_best_setting():
    ours = np.array([0.2, 0.6, np.nan])
    results = {"nearwise": {"": ours}, "item-to-item": {"weak": ours / 4, "strong": ours - 0.1}}
    (found,) = standings(results, {"all": np.ones(3, bool), "too few": np.arange(3) > 0})
    assert (found.history, found.users, found.setting) == ("all", 2, "strong")
    assert found.scores[1][1:] == pytest.approx((0.3, 0.2, 0.1, 0))


def test_only_high_ratings_are_sought_and_short_histories_sit_out():
    matrix = sparse(np.random.default_rng(0).choice([0.25, 1], (30, 8)))
    user, item = matrix.nonzero()
    table = {"user": user, "item": item, "rating": matrix.data}
    catalog = Catalog.from_ratings(table, reward_range=(0, 1), calibrate=False)
    held_out = sparse([[1] * 8, [1] * 8, [1, 1] + [0] * 6, [0.25] * 8, [0] * 8])
    history = RewardMatrix(np.arange(8), matrix, (0, 1), has_ratings=True)
    fold = returning.score_fold(history, catalog, held_out, np.random.default_rng(0))
    users = {row.history: row.users for row in returning.by_length([fold, fold])}
    assert users == {"1": 6, "3": 4, "four fifths": 6}
    for tried in fold["3"].values():  # all that is left is wanted, so only a repeat could miss
        assert all(each[:2] == pytest.approx(1) for each in tried.values())


def shop(*later):
    """On day 0, each of 30 users buys their own item; `later` are (user, item, kind) on day 9."""
    users, items, kinds = np.array([*((user, user, 0) for user in range(30)), *later]).T
    times = START + 9 * DAY * (np.arange(len(users)) >= 30)
    return Interactions.of(
        "events",
        np.arange(users.max() + 1),
        np.arange(100, 140),
        ["purchase", "view"],
        users=users,
        items=items,
        times=times,
        kinds=kinds,
    )


def test_the_future_is_hidden_and_only_purchases_of_known_items_are_sought():
    tables = []

    def build(table):
        tables.append(table)
        return Catalog.from_events(table, calibrate=False)

    events = shop((0, 0, 0), (1, 1, 0), (2, 5, 0), (30, 5, 0), (3, 5, 1), (4, 39, 0))
    found = time_split.compare(events, build, None, None, 500, 0)
    assert tables[0]["time"].max() == START
    assert (found.events_before, found.events_after, found.kinds) == (30, 6, ["purchase"])
    assert (found.users, found.unseen_share) == (4, pytest.approx(0.2))
    users = {goal: {row.history: row.users for row in rows} for goal, rows in found.goals.items()}
    assert users.pop("the next event") == {"any": 4, "1 to 3": 3}
    assert users == {"new to them": {"any": 2}, "new or again": {"any": 4, "1 to 3": 3}}
    assert found.goals["new or again"][1].scores[1].mean >= 2 / 3


def test_sequence_rules_equal_a_count_of_pairs():
    rng, expected = np.random.default_rng(0), np.zeros((8, 8))
    columns = dict(zip(("users", "items", "times"), rng.integers(8, size=(3, 120)), strict=True))
    events = Interactions.of("events", np.arange(8), np.arange(8), **columns).in_order()
    rows = [*zip(events.users, events.items, events.times, strict=True)]
    for at, (user, item, time) in enumerate(rows):
        for gap, (other, later, then) in enumerate(rows[at + 1 : at + 11], 1):
            if user == other and item != later:
                expected[item, later] += 1 / gap
                expected[later, item] += (time == then) / gap
    counts, offer = np.bincount(events.items), np.arange(8)[::-1]
    scorer = dict(baselines.sequence_rules(events, offer))["sequence rules, β 0.5"]
    expected /= np.sqrt(np.outer(counts, counts))
    assert scorer(sparse(np.eye(8))) == pytest.approx(expected[:, offer], rel=1e-5)


def test_the_next_event_is_hidden_and_the_rules_find_it():
    users, steps = np.divmod(np.arange(600), 6)
    columns = {"users": users, "items": (users + steps) % 40, "times": START + DAY * steps}
    events = Interactions.of("events", np.arange(100), np.arange(40), ["like"], kinds=0, **columns)
    moments = next_event.moments_of(
        events, events.take(steps >= 4), np.arange(100), np.random.default_rng(0)
    )
    drawn = ((moments.times - START) / DAY).astype(int)
    assert ({*drawn}, moments.repeat) == ({4, 5}, False)
    assert moments.had.sum(axis=1).tolist() == drawn.tolist()
    assert moments.wanted.indices.tolist() == ((np.arange(100) + drawn) % 40).tolist()
    build = partial(Catalog.from_events, calibrate=False)
    found = time_split.compare(events, build, START + 4 * DAY, None, 100, 0)
    ours, rival, selling = found.goals["the next event"][0].scores
    assert rival.mean == pytest.approx(1)
    assert ours.mean > selling.mean


@pytest.mark.parametrize(
    ("events", "split", "message"),
    [
        (shop(), None, "no split in time"),
        (shop((0, 1, 0)), START, "both sides"),
        (shop((0, 1, 0), (1, 2, 1)), START + DAY, "at least two users"),
    ],
)
def test_a_split_that_leaves_nothing_to_compare_is_refused(events, split, message):
    with pytest.raises(InputError, match=message):
        time_split.compare(events, partial(Catalog.from_events, calibrate=False), split, None, 9, 0)
