import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import catalog_of, random_implicit

from nearwise import InputError, Recommender
from nearwise.models.prior import Prior


@given(
    seed=st.integers(0, 10**6),
    size=st.sampled_from([3, 100, 3_000]),
    tail=st.sampled_from([0, 1]),
    count=st.sampled_from([0, 1, 7]),
    share=st.sampled_from([None, 0.01, 0.6]),
    diverse=st.booleans(),
    directions=st.sampled_from([None, 0, 4]),
)
def test_a_batch_gives_each_persons_own_picks(seed, size, tail, count, share, diverse, directions):
    rng = np.random.default_rng(seed)
    popularity = (1 + np.arange(size, dtype="f4")) ** -tail / 2
    factors = rng.standard_normal((size, 9), "f4") * popularity[:, None] / 5
    prior = Prior(popularity, factors, popularity / 9)
    catalog = catalog_of(
        prior, None if directions is None else random_implicit(rng, prior, directions)
    )
    people = [
        Recommender(catalog, strategy=rng.choice(["ucb", "thompson"]), seed=at) for at in range(5)
    ]
    for person in people:
        person.update_many(
            (item, rng.random()) for item in rng.choice(min(size, 50), rng.integers(80))
        )
    offer = {
        "among": share and np.flatnonzero(rng.random(size) < share),
        "exclude": [1],
        "diverse": diverse,
    }
    batch = Recommender.recommend_many(people, count, **offer)
    assert batch == [person.recommend(count, **offer) for person in people]


def test_people_must_share_a_catalogue(catalog):
    assert Recommender.recommend_many([]) == []
    with pytest.raises(InputError, match="one Catalog"):
        Recommender.recommend_many([Recommender(catalog), Recommender(catalog.revise())])


def test_the_command_scores_a_file_of_people(cli, catalog, ratings):
    catalog.save("c")
    rows = ratings.query("user < 3").assign(user=lambda rows: "=" + rows["user"].astype(str))
    rows.to_csv("people.csv", index=False)
    person = Recommender(catalog)
    person.update_many(rows.query("user == '=2'")[["item", "rating"]].itertuples(index=False))
    printed = pd.read_csv(io.StringIO(cli("recommend", "c", "--people", "people.csv", "-n", 4)))
    assert printed.loc[printed["user"] == "'=2", "item"].tolist() == person.recommend(4)
    cli("recommend", "c", "--people", "people.csv", "-n", 4, "--out", "out.csv")
    assert pd.read_csv("out.csv").equals(printed)
    rows[["user", "item"]].to_csv("likes.csv", index=False)
    assert len(json.loads(cli("recommend", "c", "--people", "likes.csv", "--json"))["picks"]) == 30
