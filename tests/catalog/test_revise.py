import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from nearwise import Catalog, InputError, PageBandit, Recommender

FEATURES = pd.DataFrame({"item": range(100, 190)}).assign(
    genre=lambda rows: [f"camp {item % 3}|all" for item in rows["item"] - 100],
    year=np.random.default_rng(0).integers(1950, 2020, 90),
)
NEW = pd.DataFrame(
    {
        "year": 1990,
        "genre": ["camp 0|unheard of", "camp 1"],
        "item": [7, 8],
        "title": ["Seven", "Eight"],
    }
)


def fan(catalog, liked, disliked):
    person, (low, high) = Recommender(catalog), catalog.reward_range
    person.update_many({**dict.fromkeys(liked, high), **dict.fromkeys(disliked, low)})
    return person


@pytest.mark.parametrize("with_history", [False, True])
def test_new_items_follow_their_features_and_the_old_stay(ratings, with_history, tmp_path):
    old = (
        Catalog.from_ratings(ratings, features=FEATURES, rank=8, calibrate=False)
        if with_history
        else Catalog.from_features(FEATURES, rank=16)
    )
    old.save(tmp_path / "old")
    new = Catalog.load(tmp_path / "old").revise(features=pd.concat([FEATURES[:5], NEW]))
    assert new.ids == (*old.ids, 7, 8)
    assert new.title(7) == "Seven"
    before = fan(old, [100, 103, 106], [101, 104])
    after = Recommender.from_json(new, before.to_json())
    assert [after.estimate(item) for item in old.ids] == [before.estimate(item) for item in old.ids]
    assert after.recommend(2, among=[7, 8]) == [7, 8]
    assert fan(new, [101, 104], [100, 103]).recommend(2, among=[7, 8]) == [8, 7]


def test_an_added_row_is_estimated_much_as_a_rebuild_would():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(600, 6))
    revised, rebuilt = (
        Catalog.from_features(rows[:500]).revise(features=rows[500:]),
        Catalog.from_features(rows),
    )
    assert revised.ids == rebuilt.ids
    people = [
        fan(one, np.flatnonzero(rows[:40, 0] > 0), np.flatnonzero(rows[:40, 0] < 0))
        for one in (revised, rebuilt)
    ]
    means = [[person.estimate(item).mean for item in range(500, 600)] for person in people]
    assert np.corrcoef(means)[0, 1] > 0.95


def test_new_nodes_follow_their_edges_also_through_each_other():
    old = Catalog.from_graph(nx.relabel_nodes(nx.barbell_graph(10, 0), str))
    edges = {
        "source": ["near", "near", "next", "far", "lone"],
        "target": ["1", "2", "near", "18", "lone"],
    }
    person = fan(old.revise(edges=pd.DataFrame(edges)), ["0", "3"], ["19"])
    means = {item: person.estimate(item).mean for item in edges["source"]}
    assert means["near"] == pytest.approx(person.estimate("1").mean, abs=0.02)
    assert means["next"] > means["lone"] > means["far"]


def test_retired_items_teach_but_are_never_picked(catalog, tmp_path):
    best = fan(catalog, [100], [101]).recommend(3, diverse=False)
    catalog.revise(retire=[100, best[0]]).revise(retire=best[1:2]).save(tmp_path / "c")
    revised = Catalog.load(tmp_path / "c")
    person, gone = fan(revised, [100], [101]), {100, *best[:2]}
    assert set(revised.retired) == gone
    assert person.recommend() == person.recommend(5, among=best) == best[2:]
    assert set(person.recommend(200, repeat=True)) == set(catalog.ids) - gone
    assert Recommender.recommend_many([person], 5, among=best) == [best[2:]]
    assert set(PageBandit(revised, 2).items) == set(catalog.ids) - gone
    assert fan(revised.revise(restore=gone), [100], [101]).recommend(3, diverse=False) == best
    assert revised.title(100) == "Film 100"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": NEW.drop(columns="year")}, "one column 'year'"),
        ({"features": NEW.assign(item=["a", "b"])}, "ids are integers, and 'a'"),
        ({"features": np.ones((2, 5))}, "were a table"),
        ({"edges": {"source": [1], "target": [2]}}, "no edge reaches"),
        ({"retire": [7]}, "unknown item 7"),
    ],
)
def test_bad_revisions_are_named(change, message):
    with pytest.raises(InputError, match=message):
        Catalog.from_features(FEATURES, rank=8).revise(**change)


def test_the_command(cli, catalog):
    Catalog.from_features(FEATURES, rank=8).save("c")
    NEW.to_csv("new.csv", index=False)
    facts = json.loads(cli("revise", "c", "--features", "new.csv", "--retire", 100, "--json"))
    assert (facts["items"], facts["added"], facts["retired"]) == (92, 2, 1)
    assert "Seven" in cli("recommend", "c", "--among", 7, 100)
    assert "92" in cli("revise", "c", "--features", "new.csv")
    catalog.save("c")
    assert "without features" in cli("revise", "c", "--features", "new.csv", fails=True)
