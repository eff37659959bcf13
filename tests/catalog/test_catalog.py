import mmap

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp

from nearwise import Catalog, InputError, Recommender
from nearwise.storage import archive


def after_liking(catalog, liked, disliked, count=5, **options):
    person, (low, high) = Recommender(catalog), catalog.reward_range
    person.update_many([(item, high) for item in liked] + [(item, low) for item in disliked])
    return person.recommend(count, diverse=False, **options)


def camps(items):
    """Features that tell the camps of the `ratings` fixture apart."""
    return pd.DataFrame({"item": items, "genres": [f"camp{(i - 100) % 3}|all" for i in items]})


def test_likes_lead_to_items_that_the_same_people_liked(likes):
    picks = after_liking(Catalog.from_likes(likes), [100, 103], [101])
    assert all(item % 3 == 1 for item in picks)


@pytest.mark.parametrize("source", ["likes", "ratings"])
def test_items_without_history_are_picked_by_their_features(request, source):
    build = getattr(Catalog, f"from_{source}")
    catalog = build(request.getfixturevalue(source), features=camps(range(103, 220)))
    assert sorted(catalog.ids) == list(range(100, 220))
    picks = after_liking(catalog, [103, 106], [104, 105], among=range(190, 220))
    assert all(item % 3 == 1 for item in picks)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("form", "width"), [(np.array, 5), (np.array, 300), (sp.csr_array, 300)])
def test_features_lead_to_the_liked_cluster(form, width, metric):
    rng = np.random.default_rng(0)
    features = np.tile(rng.normal(size=(4, width)), (50, 1)) + 0.2 * rng.normal(size=(200, width))
    catalog = Catalog.from_features(form(features), rank=16, metric=metric)
    assert (catalog.ids, catalog.rank) == (tuple(range(200)), 16)
    assert all(item % 4 == 0 for item in after_liking(catalog, [0, 4], [1, 2, 3]))


def test_a_feature_tables_units_and_list_forms_do_not_matter():
    table = camps(range(100, 160)).assign(price=np.random.default_rng(0).random(60), title="t")
    other = table.assign(price=table["price"] * 1e3 + 1e9, genres=table["genres"].str.split("|"))
    first, second = (Catalog.from_features(one) for one in (table, other))
    assert after_liking(first, [100], [101]) == after_liking(second, [100], [101])
    assert first.title(100) == "t"


def test_every_form_of_a_graph_gives_the_same_picks():
    graph = nx.planted_partition_graph(3, 30, 0.4, 0.01, seed=0)
    forms = graph, nx.to_scipy_sparse_array(graph), nx.to_pandas_edgelist(graph)
    first, *others = (after_liking(Catalog.from_graph(form), [0, 1], [40, 70]) for form in forms)
    assert all(item < 30 for item in first)
    assert others == [first, first]


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas, lambda t: t[::-1]])
def test_every_kind_of_frame_gives_the_same_catalogue(ratings, convert):
    frames = ratings, convert(ratings)
    catalog, other = (Catalog.from_ratings(frame, rank=8, calibrate=False) for frame in frames)
    assert after_liking(other, [100], [101]) == after_liking(catalog, [100], [101])


def test_columns_can_be_named_and_text_ids_stay_text():
    table = pd.DataFrame({"a": [1, 1, 2], "b": ["0104257", "12", "é"], "c": [1, 3, 5]})
    catalog = Catalog.from_ratings(table, user="a", item="b", rating="c")
    assert set(catalog.ids) == {"0104257", "12", "é"}


def test_repeated_ratings_are_averaged():
    twice = pd.DataFrame({"user": [1, 1, 1, 2], "item": [1, 1, 2, 3], "rating": [2, 4, 1, 5]})
    once = pd.DataFrame({"user": [1, 1, 2], "item": [1, 2, 3], "rating": [3, 1, 5]})
    first, second = (Recommender(Catalog.from_ratings(t)).estimate(1) for t in (twice, once))
    assert first == second


TINY = pd.DataFrame({"user": [1, 1, 2, 2], "item": [0, 1, 1, 2], "rating": [1, 2, 3, 5]})


@pytest.mark.parametrize(
    "build",
    [
        lambda: Catalog.from_ratings(TINY),
        lambda: Catalog.from_ratings(TINY, features=np.eye(3), rank=1),
        lambda: Catalog.from_ratings(TINY.assign(rating=3), reward_range=(1, 5)),
        lambda: Catalog.from_likes(TINY),
        lambda: Catalog.from_likes(TINY.assign(user=1), features=np.eye(3)),
        lambda: Catalog.from_likes(TINY.assign(user=1)),
        lambda: Catalog.from_features(np.eye(3)),
        lambda: Catalog.from_features(np.ones((3, 2))),
        lambda: Catalog.from_features(pd.DataFrame({"item": [0, 1, 2], "tag": ["a", "b", "c"]})),
        lambda: Catalog.from_graph(nx.path_graph(3)),
        lambda: Catalog.from_graph(nx.empty_graph(3)),
    ],
)
def test_tiny_catalogues_work(build):
    person = Recommender(build())
    person.update(1, 1)
    assert sorted(person.recommend(5)) == [0, 2]
    assert np.isfinite(person.estimate(0)).all()


def test_settings_are_calibrated_unless_given(ratings, catalog):
    assert catalog.info()["calibrated_on"] == 300
    chosen = {"rank": 5, "noise": 0.7, "width": 1.5, "mix": 0.25}
    info = Catalog.from_ratings(ratings, reward_range=(0, 10), **chosen).info()
    assert {name: info[name] for name in chosen} == pytest.approx(chosen)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Catalog.from_ratings(TINY[["user", "item"]]), "no rating column"),
        (lambda: Catalog.from_ratings(TINY, item="film"), "no column 'film'"),
        (lambda: Catalog.from_ratings(TINY[:0]), "empty"),
        (lambda: Catalog.from_ratings(TINY.assign(rating=[1, np.nan, 2, 3])), "row 2.*NaN"),
        (lambda: Catalog.from_ratings(TINY.assign(rating=[1, 2, np.inf, 3])), "row 3.*inf"),
        (lambda: Catalog.from_ratings(TINY, reward_range=(1, 4)), "row 4.*above 4"),
        (lambda: Catalog.from_ratings(TINY.assign(rating=3)), "no scale"),
        (lambda: Catalog.from_likes(TINY.assign(item=[1, None, 2, 3])), "row 2.*missing"),
        (lambda: Catalog.from_likes(TINY, features=camps([7, 8])), "none of the history"),
        (lambda: Catalog.from_likes(TINY, rank=0), "rank"),
        (lambda: Catalog.from_likes(7), "a table must be"),
        (lambda: Catalog.from_features(camps([1, 2, 1])), "row 3.*also in row 1"),
        (lambda: Catalog.from_features([[1, 2], [3, np.inf]]), "row 1, column 1"),
        (lambda: Catalog.from_features(np.eye(2), reward_range=(1, 1)), "must rise"),
        (lambda: Catalog.from_graph(nx.Graph([("a", "b", {"weight": -1})])), "from a to b"),
        (lambda: Catalog.from_graph(nx.grid_2d_graph(2, 2)), "all integers or all text"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_a_misspelt_option_names_the_right_one():
    with pytest.raises(TypeError, match="did you mean 'rank'"):
        Catalog.from_features(np.eye(2), rnak=1)


def test_a_saved_catalogue_is_mapped_and_picks_the_same(catalog, tmp_path):
    catalog.save(tmp_path / "films")
    loaded = Catalog.load(tmp_path / "films")
    assert isinstance(loaded._data.prior.factors.base.base.obj, mmap.mmap)
    loaded.save(tmp_path / "films")  # over the file that it is mapped from
    assert (loaded.ids, loaded.info(), loaded.title(100)) == (
        catalog.ids,
        catalog.info(),
        "Film 100",
    )
    assert after_liking(loaded, [100], [101]) == after_liking(catalog, [100], [101])


def test_a_catalogue_from_a_newer_version_is_refused(tmp_path):
    archive.save(tmp_path / "films", "catalogue", 99, {}, {})
    with pytest.raises(InputError, match="films has format version 99"):
        Catalog.load(tmp_path / "films")


def test_a_weakly_tied_node_is_tried_though_its_neighbours_fail():
    weights = np.triu(np.random.default_rng(0).random((300, 300)) < 0.05, 1) * 1.0
    weights[0] *= 0.1
    person = Recommender(Catalog.from_graph(weights + weights.T))
    for _ in range(60):
        person.update(person.recommend()[0], 0)
    assert 0 in [item for item, _ in person.reactions]
