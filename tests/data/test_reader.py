import gzip
import subprocess
import sys

import pandas as pd
import pytest

from nearwise import InputError
from nearwise.data.graphs import read_graph
from nearwise.data.io.reader import read_table
from nearwise.data.io.source import Source

ROWS = [(1, "007", 4.5), (1, "é1", 3.0), (2, "007", 1.5), (3, "東2", 2.0)]
FRAME = pd.DataFrame(ROWS, columns=["user", "item", "rating"])
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
BODY = CLEAN.partition("\n")[2]

TEXTS = {
    "comma": CLEAN,
    "semicolon": CLEAN.replace(",", ";"),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal comma": FRAME.to_csv(index=False, decimal=","),
    "tab": CLEAN.replace(",", "\t"),
    "double colon": BODY.replace(",", "::"),
    "runs of blanks": CLEAN.replace(",", "   ").replace("\n2   ", "\n 2 \t"),
    "padded": CLEAN.replace(",", ", "),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "title": "Ratings, exported today\n\n" + CLEAN,
    "title from a spreadsheet": "Ratings,,\n,,\n" + CLEAN + ",,\n",
    "comments": "# one, two, three, four\n" + CLEAN.replace("2,007", "# note\n\n2,007"),
    "extra columns": FRAME.assign(note="a, b")[["note", "rating", "item", "user"]].to_csv(),
    "usual spellings": "UserID,product_id,Stars\n" + BODY,
    "unknown names": "wer,was,note\n" + BODY,
    "no header": BODY,
    "JSON Lines": FRAME.to_json(orient="records", lines=True),
}


def rows_of(source):
    table = read_table(source)
    user, item, rating = table.require(user=None, item=None, rating=None)
    users, items = (ids[codes[0]].tolist() for ids, codes in map(table.ids, (user, item)))
    return list(zip(users, items, table.numbers(rating).tolist(), strict=True))


@pytest.fixture
def saved(tmp_path):
    def save(text, name="it's [a] table*.txt", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.mark.parametrize("form", TEXTS)
def test_text_as_people_save_it(saved, form):
    assert rows_of(saved(TEXTS[form])) == ROWS


def test_binary_forms(tmp_path):
    FRAME.to_parquet(tmp_path / "t[1].parquet")
    FRAME.to_excel(tmp_path / "t.xlsx", index=False, startrow=2)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    for path in tmp_path.iterdir():
        assert rows_of(path) == ROWS


def test_standard_input():
    code = "from nearwise.data.io.reader import read_table; print(len(read_table('-')))"
    assert (
        subprocess.check_output([sys.executable, "-c", code], input=CLEAN.encode()).strip() == b"4"
    )


@pytest.mark.parametrize(
    ("text", "encoding", "flag", "dialect", "expected"),
    [
        (CLEAN, "utf-16", "--encoding", {"encoding": "utf-16"}, ROWS),
        ("1;2;1,500\n", "utf-8", "--decimal", {"decimal": ","}, [(1, 2, 1.5)]),
        ("1;2;1,500\n", "utf-8", "--decimal", {"decimal": "."}, [(1, 2, 1500)]),
    ],
)
def test_an_ambiguity_names_the_flag_that_settles_it(
    saved, text, encoding, flag, dialect, expected
):
    path = saved(text, encoding=encoding)
    with pytest.raises(InputError, match=flag):
        rows_of(path)
    assert rows_of(Source(path, **dialect)) == expected


def test_a_first_row_of_words_is_data_if_it_recurs_and_otherwise_ambiguous(saved):
    assert len(read_table(saved("ann,pen\nbob,ink\nbob,pen\n"))) == 3
    path = saved("ann,pen\nbob,ink\n")
    with pytest.raises(InputError, match="--no-header"):
        read_table(path)
    assert len(read_table(Source(path, header=True))) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("user,item,rating\n", "empty"),
        (CLEAN + "4,9\n", "row 5, column 'rating': is missing"),
        (CLEAN + "4,9,1,5\n", "Line: 6"),
        ("user,item,rating\n1,2,3\n1,3,3,5\n2,3,3,5\n2,4,4,5\n", "Line: 3"),
        (CLEAN + "4,9,good\n", "row 5, column 'rating': 'good'"),
        (CLEAN + '4,"9,1\n5,6,2\n', "quote"),
        ("user,item,timestamp\n1,2,99\n", "no rating column"),
        ("user,item,score,stars\n1,2,3,4\n", "--rating-column"),
    ],
)
def test_no_row_is_dropped_and_no_column_guessed_silently(saved, text, message):
    with pytest.raises(InputError, match=f"table.*{message}"):
        rows_of(saved(text))


def test_a_truncated_gzip_is_refused(tmp_path):
    (tmp_path / "t.gz").write_bytes(gzip.compress(CLEAN.encode())[:-12])
    with pytest.raises(InputError, match="ended before"):
        read_table(tmp_path / "t.gz")


def test_column_names_stay_text():
    frame = FRAME.set_axis(['a"; DROP TABLE t; --', "c0", "rating"], axis=1)
    table = read_table(frame)
    assert table.ids(table.find("item", "c0"))[0].tolist() == ["007", "é1", "東2"]


GRAPHML = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="d" for="edge" attr.name="value" attr.type="double"/><graph edgedefault="undirected">
<node id="a"/><node id="b"/><node id="alone"/>
<edge source="a" target="b"><data key="d">3</data></edge>
</graph></graphml>"""


@pytest.mark.parametrize(
    ("name", "text", "ids", "total"),
    [
        ("snap.txt", "# Nodes: 4\n# From\tTo\n1\t30\n30 7\n9\t9\n", [1, 7, 9, 30], 3),
        ("weights.txt", "a b 0.5\nb c 2\n", ["a", "b", "c"], 2.5),
        ("m.mtx", "%%MatrixMarket matrix coordinate real symmetric\n3 3 1\n2 1 4\n", [1, 2, 3], 8),
        ("g.graphml", GRAPHML, ["a", "b", "alone"], 6),
    ],
)
def test_every_node_named_in_a_graph_file_is_kept(saved, name, text, ids, total):
    edges = read_graph(saved(text, name))
    assert (edges.ids.tolist(), edges.weights.sum()) == (ids, total)


@pytest.mark.parametrize("name", ["broken.mtx", "broken.graphml"])
def test_a_broken_graph_file_is_named(saved, name):
    with pytest.raises(InputError, match=name):
        read_graph(saved("nonsense\n", name))
