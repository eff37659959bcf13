import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfVectorizer

from nearwise import Catalog, InputError, Source
from nearwise.data.features.column_kinds import OneHot, Words
from nearwise.data.features.encoder import TableEncoder
from nearwise.data.io.reader import read_table
from nearwise.data.labelled import LabelColumns, read_rows, shown

COLOURS = ["red", "blue", "green", "white", "black", "pink"]
THINGS = ["coffee mug", "desk lamp", "wool scarf", "garden spade", "dog lead"]
GOODS = [
    f"{size} {colour} {thing}" for size in ("Big", "tiny") for colour in COLOURS for thing in THINGS
]
CHINESE = ["我的银行卡还没有到", "银行卡什么时候能到", "今天的汇率是多少", "请问汇率怎么计算"]


def fitted(values, name="column", **options):
    table = read_table(pd.DataFrame({name: values}))
    encoder = TableEncoder.fit(table, [0], **options)
    return TableEncoder.read(json.loads(json.dumps(encoder.saved()))), table


def test_words_are_scikit_learns_tf_idf():
    texts = [*GOODS, "mug mug mug unheard", "Lamp lamp"]
    encoder, table = fitted(texts)
    shared = {"sublinear_tf": True, "min_df": 2}
    words = TfidfVectorizer(ngram_range=(1, 2), **shared).fit_transform(texts)
    runs = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), **shared).fit_transform(texts)
    expected, found = sp.hstack([words, runs]) / 2**0.5, encoder.encode(table).matrix()
    assert (found.shape, found.dtype) == (expected.shape, np.float32)
    np.testing.assert_allclose((found @ found.T).toarray(), (expected @ expected.T).toarray(), 1e-5)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (GOODS[:12], Words),
        (pd.Categorical(GOODS), Words),
        (CHINESE, Words),
        ([f"Hello, I want the {good}, please" for good in GOODS], Words),
        ([f"Where is the {good} that I ordered?" for good in GOODS] * 5, Words),
        (["Home and garden", "Toys and games"] * 6, OneHot),
        (["I do not agree with this at all", "I agree with this on the whole"] * 6, OneHot),
        ([f"{a} things to buy|{b} things to sell" for a in COLOURS for b in COLOURS], OneHot),
        ([f"{a}, {b}, {c}" for a in COLOURS for b in COLOURS for c in THINGS], OneHot),
    ],
)
def test_text_is_told_from_categories(values, kind):
    assert type(fitted(values)[0].columns[0]) is kind


def test_the_limit_on_categories_drops_no_text():
    assert fitted(GOODS[:12] * 3, widest=5)[0].columns[0].width > 5


def test_texts_without_blanks_are_alike_by_their_characters():
    encoder, table = fitted(CHINESE)
    alike = (lambda rows: (rows @ rows.T).toarray())(encoder.encode(table).matrix())
    assert (alike - np.eye(4)).argmax(axis=1).tolist() == [1, 0, 3, 2]


def test_blank_and_unknown_texts_are_empty_rows():
    later = read_table(pd.DataFrame({"column": [None, "?!", "qqq", "MUG"]}))
    rows = fitted(GOODS)[0].encode(later).matrix()
    np.testing.assert_allclose(rows.power(2).sum(axis=1), [0, 0, 0, 1], atol=1e-6)


@pytest.mark.parametrize("extra", [{}, {"label": None}])
def test_rows_without_labels_can_be_read_and_shown(tmp_path, extra):
    texts = [f"All about the {good}" for good in GOODS]
    frame = pd.DataFrame({"article": texts, "stars": [None, *["4"] * 59], **extra})
    frame.to_csv(tmp_path / "rows.csv", index=False)
    rows, given = read_rows(Source(tmp_path / "rows.csv"), None, LabelColumns(), need_labels=False)
    assert (len(given.classes), set(given.codes)) == (0, {-1})
    expected = [{"article": texts[7], "stars": "4"}, {"article": texts[0], "stars": ""}]
    assert shown(rows, [7, 0]) == expected


@pytest.mark.parametrize("name", ["Frage", "customer message", "问题"])
def test_a_name_above_sentences_is_a_header(tmp_path, name):
    lines = [f"Where is my {good}?\n" for good in GOODS[:12]]
    (path := tmp_path / "rows.csv").write_text("".join([f"{name}\n", *lines]), "utf-8")
    assert read_table(Source(path, separator=",")).columns == [name]
    path.write_text("".join(lines))
    with pytest.raises(InputError, match="is a header"):
        read_table(Source(path, separator=","))


def test_a_model_without_any_text_gets_a_warning():
    with pytest.warns(UserWarning, match="no column holds free text, so --embed"):
        Catalog.from_features(Source({"item": [1, 2], "size": [3, 5]}, embed="some/model"))


@pytest.mark.parametrize(
    "columns", [{"description": GOODS, "price": np.arange(60) * 7 % 11}, {"title": GOODS}]
)
def test_a_catalogue_finds_and_places_items_by_their_text(tmp_path, columns):
    Catalog.from_features({"item": np.arange(60), **columns}).save(tmp_path / "catalog")
    new = {"item": [60], "description": ["Brass desk lamps"], "price": [5]}
    if "title" in columns:
        new = {"item": [60], "title": new["description"]}
    catalog = Catalog.load(tmp_path / "catalog").revise(features=new)
    assert all("mug" in GOODS[item] for item in catalog.similar(0, 3))
    assert all("lamp" in GOODS[item] for item in catalog.similar(60, 5))


def test_a_rare_shared_word_makes_items_alike():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz"), 6)) for _ in range(420)]
    common = rng.choice(words[:300], (240, 2)).tolist()
    texts = [" ".join([*own, words[300 + at // 2]]) for at, own in enumerate(common)]
    catalog = Catalog.from_features({"item": np.arange(240), "description": texts})
    assert np.mean([item ^ 1 in catalog.similar(item, 10) for item in range(240)]) > 0.85
