import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

from nearwise import Catalog, InputError, PageBandit, Recommender
from nearwise.pages import saved
from nearwise.pages.bandit import state_of
from nearwise.pages.models.config import CONTEXT
from nearwise.pages.models.context import kernels
from nearwise.pages.models.context.fields import MOST_COLUMNS, checked_context
from nearwise.storage import archive

SEEN = np.array([0.4, 1.0])
PHONE, DESK = {"device": "phone"}, {"device": "desk"}


def visit(rng):
    """Phones like item 0 and desks item 1. The other fields say nothing."""
    context = {"device": ["phone", "desk"][rng.integers(2)], "noise": 1e9 + 1e6 * rng.normal()}
    attraction = np.full(6, 0.05)
    attraction[int(context["device"] == "desk")] = 0.6
    return context | {"member": bool(rng.integers(2))}, attraction


def played(rounds=1_000, items=range(6), seed=0, **settings):
    bandit, rng = PageBandit(items, 2, seed=seed, **settings), np.random.default_rng(seed)
    for _ in range(rounds):
        context, attraction = visit(rng)
        page = bandit.recommend(context=context)
        bandit.update(page, rng.random(2) < attraction[page] * SEEN, context=context)
    return bandit


def favourites(bandit):
    return [bandit.best_page(context=context)[1] for context in (PHONE, DESK)]


def random_log(pages):
    rng, rows = np.random.default_rng(0), []
    for _ in range(pages):
        context, attraction = visit(rng)
        for slot, item in enumerate(rng.permutation(6)[:2]):
            click = int(rng.random() < attraction[item] * SEEN[slot])
            rows.append({"item": item, "slot": slot, "click": click, **context})
    return pd.DataFrame(rows)


@pytest.fixture(scope="module")
def catalog():
    return Catalog.from_features(np.random.default_rng(0).normal(size=(6, 5)))


@pytest.mark.parametrize("click", [0, 1])
@pytest.mark.parametrize("seen", [1.0, 0.3])
def test_one_update_matches_quadrature(click, seen):
    bandit = PageBandit(["only"], 1, examination=[seen])
    bandit.update(["only"], [click], context={})
    sites = state_of(bandit).context.to_arrays()[1]["sites"][0]
    priors = np.array([1.0, CONTEXT.item_variance])
    variances = 1 / (1 / priors + sites[kernels.PRECISION])
    means = variances * sites[kernels.NATURAL]

    grid = np.stack(np.meshgrid(*[np.linspace(-8, 8, 201)] * 2)) * np.sqrt(priors)[:, None, None]
    chance = seen * ndtr(CONTEXT.level + grid.sum(axis=0))
    mass = np.exp(-np.sum(grid**2 / priors[:, None, None], axis=0) / 2)
    mass *= chance if click else 1 - chance
    exact = np.sum(grid * mass, axis=(1, 2)) / mass.sum()
    spread = np.sum(grid**2 * mass, axis=(1, 2)) / mass.sum() - exact**2
    np.testing.assert_allclose([means, variances], [exact, spread], atol=1e-6)


def test_it_finds_the_field_that_matters():
    bandit = played(2_000)
    assert favourites(bandit) == [0, 1]
    _, slots, _ = found = bandit.estimates()
    assert found.fields["device"] > 3 * max(found.fields["noise"], found.fields["member"])
    assert slots[0].low < 0.4 < slots[0].high
    assert PageBandit(range(3), 1).estimates().fields == {}


def test_a_number_needs_no_scaling():
    def pages(scale, offset):
        bandit, rng = PageBandit(range(3), 1, seed=0), np.random.default_rng(0)
        for age in rng.normal(size=800):
            context = {"age": offset + scale * age}
            page = bandit.recommend(context=context)
            chance = 0.7 if page == [int(age > 0)] else 0.05
            bandit.update(page, [rng.random() < chance], context=context)
        return [bandit.best_page(context={"age": offset + scale * age}) for age in (-1, 1)]

    assert pages(1e-6, 0) == pages(1e8, 1e12) == [[0], [1]]


def test_it_learns_on_a_catalogue(catalog):
    bandit = played(items=catalog)
    assert favourites(bandit) == [0, 1]
    shifts = state_of(bandit).context.shifts(checked_context(PHONE))(np.arange(6))
    assert shifts.argmax() == 0


def test_offers_are_respected_and_new_items_are_tried():
    bandit = played(300)
    bandit.add_items([6])
    chances = bandit.pool(300, exclude=[0], pinned={0: 3}, context=PHONE).chances()
    assert 0 not in chances
    assert chances[3] == [1, 0]
    assert chances[6][1] > 0
    assert set(bandit.recommend(among=[4, 5], context={"new": "word", "gap": None})) == {4, 5}


def test_memory_is_bounded_and_common_words_survive():
    bandit = played()
    for number in range(2 * MOST_COLUMNS):
        context = {"visit": "x" * 200 + str(number), f"field {number}": number}
        bandit.update([4, 5], [0, 0], context=context)
    arrays = state_of(bandit).context.to_arrays()[1]
    assert len(arrays["sites"]) <= MOST_COLUMNS + 1
    assert len(arrays["keys"]) < 100 * MOST_COLUMNS
    assert favourites(bandit) == [0, 1]


def test_old_tastes_fade():
    bandit, rng = played(1_500, half_life=150), np.random.default_rng(1)
    for _ in range(1_000):
        context, attraction = visit(rng)
        page = bandit.recommend(context=context)
        bandit.update(page, rng.random(2) < attraction[::-1][page] * SEEN, context=context)
    assert favourites(bandit) == [5, 4]


@pytest.mark.parametrize("form", ["sorted", "file", "counts"])
def test_a_log_teaches_context(form, tmp_path):
    log, fields = random_log(800).sort_values("click"), ["device", "member", "noise"]
    log.iloc[::7, log.columns.get_loc("noise")] = np.nan
    if form == "file":
        log.to_csv(tmp_path / "log.csv", index=False)
        log = tmp_path / "log.csv"
    elif form == "counts":
        fields.pop()
        cells = log.groupby(["item", "slot", *fields])["click"]
        log = cells.agg(click="sum", impressions="size").reset_index()
    bandit = PageBandit(range(6), 2)
    bandit.add_log(log, context=fields)
    assert favourites(bandit) == [0, 1]
    assert sum(shown for _, shown in bandit.counts().values()) == 1_600
    assert b'["member", "true"' in state_of(bandit).context.to_arrays()[1]["keys"].tobytes()


def test_counts_from_before_any_context_are_kept():
    bandit = PageBandit(range(3), 1, seed=0)
    counts = {"item": [0, 1, 2], "slot": 0, "click": [100, 300, 200], "impressions": 10_000}
    bandit.add_log(pd.DataFrame(counts))
    bandit.update([0], [0], context=PHONE)
    assert bandit.pool(100, context=PHONE).chances() == {1: [1.0]}


def test_merging_joins_what_each_learned():
    log, whole = random_log(1_500), PageBandit(range(6), 2)
    for shown, items in ([0, 2, 3], range(6)), ([1, 4, 5], range(5, -1, -1)):
        part = PageBandit(items, 2)
        part.add_log(log[log["item"].isin(shown)], context=["device"])
        whole.merge(part)
    assert favourites(whole) == [0, 1]


@pytest.mark.parametrize("on_catalog", [False, True])
def test_a_saved_state_goes_on_alike(on_catalog, catalog, tmp_path):
    bandit = played(101, catalog if on_catalog else range(6), half_life=500)
    bandit.save(tmp_path / "state")
    loaded = PageBandit.load(tmp_path / "state", catalog if on_catalog else None)
    for number in range(40):
        context = {"device": f"kind {number % 5}", "noise": number}
        page = bandit.recommend(context=context)
        assert loaded.recommend(context=context) == page
        for one in bandit, loaded:
            one.update(page, [0, number % 2], context=context)
    assert loaded.estimates().fields == bandit.estimates().fields


@pytest.mark.parametrize("name", ["sites", "columns", "fields", "bands", "slots", "progress"])
@pytest.mark.parametrize("damage", [lambda array: array[1:], lambda array: array * np.nan])
def test_damage_is_refused(name, damage, tmp_path):
    played(5).save(tmp_path / "state")
    with archive.opened(
        tmp_path / "state", saved.KIND, saved.FORMAT_VERSION, verify=True
    ) as stored:
        arrays = {**stored.arrays, f"context.{name}": damage(stored.arrays[f"context.{name}"])}
        archive.save(tmp_path / "damaged", saved.KIND, saved.FORMAT_VERSION, stored.facts, arrays)
    with pytest.raises(InputError):
        PageBandit.load(tmp_path / "damaged")


@pytest.mark.parametrize(
    "bad",
    [
        {"context": "phone"},
        {"context": {1: 2}},
        {"context": {"age": np.inf}},
        {"context": {"age": 10**400}},
        {"context": {"tags": ["a"]}},
        {"context": dict.fromkeys(map(str, range(257)), 1)},
        {"person": "ann"},
        {"visitor": {}},
    ],
)
def test_a_bad_report_changes_nothing(bad, catalog):
    bandit, person = PageBandit(catalog, 2), Recommender(catalog)
    before, good = person.to_json(), {"person": person, "context": PHONE}
    with pytest.raises(InputError):
        bandit.update_many([([0, 1], [1, 0], good), ([0, 1], [1, 0], bad)])
    assert (bandit.counts(), bandit.estimates().fields, person.to_json()) == ({}, {}, before)


def test_a_person_needs_the_same_catalogue(catalog):
    for items in range(6), Catalog.from_features(np.eye(6)):
        with pytest.raises(InputError, match="Catalog"):
            PageBandit(items, 2).recommend(person=Recommender(catalog))


def test_a_log_teaches_its_people(catalog):
    bandit, person = PageBandit(catalog, 2), Recommender(catalog)
    log = {
        "user": [7, 7, None, 7],
        "item": [0, 1, 2, 3],
        "slot": [0, 1, 0, 1],
        "click": [1, 0, 1, 1],
    }
    bandit.add_log(pd.DataFrame(log), people={7: person}, user="user")
    assert bandit.counts() == {(0, 0): (1, 1), (1, 1): (0, 1), (2, 0): (1, 1), (3, 1): (1, 1)}
    assert not {0, 3} & set(bandit.recommend(person=person))


def test_a_personalised_log_judges_a_nearby_policy_without_bias():
    bandit, rng, errors = played(60, exploration=1), np.random.default_rng(2), []
    for _ in range(150):
        context, attraction = visit(rng)
        pool = bandit.pool(20, context=context)
        tilted = {item: chances[1] * (1 + item) for item, chances in pool.chances().items()}
        policy = {item: weight / sum(tilted.values()) for item, weight in tilted.items()}
        truth = sum(chance * attraction[item] for item, chance in policy.items())
        for _ in range(30):
            page, chances = pool.serve()
            clicks = rng.random(2) < attraction[page] * SEEN
            errors.append(clicks[1] * policy[page[1]] / chances[1] - truth)
        bandit.update(page, clicks, context=context)
    assert abs(np.mean(errors)) < 3 * np.std(errors) / np.sqrt(len(errors))
