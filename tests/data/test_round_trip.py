"""Whatever nearwise writes, it reads back the same."""

import csv

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nearwise import InputError
from nearwise.data.io.reader import read_table
from nearwise.data.io.writer import write_columns, write_csv

ODD = ["+ve", "-Ab0", "'+ve", "-5", "'-5", "-٣", "=1\n", "# a", "% b", "##", " a", "a ", "=a '"]
ODD += ["' a'", "'tis", "\xa0=x", "a\r\nb", "a\rb", '"', "a;b|c\td", "N/A", "?", "007", "\t"]
PIECES = [*"''  \"=+-@#%,;|\t\r\n\\.07aé\xa0\u3000\u2028\ufeff😀", "::"]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join).filter(str.strip)


def by_rows(path, columns):
    write_csv(path, [[*columns], *zip(*columns.values(), strict=True)])


def by_columns(path, columns):
    write_columns(path, {name: np.array(cells, object) for name, cells in columns.items()})


@pytest.mark.filterwarnings("ignore:the quoted cell")
@pytest.mark.parametrize("write", [by_rows, by_columns])
@pytest.mark.parametrize("name", ["t.csv", "t.csv.GZ", "t.parquet"])
@settings(max_examples=8, deadline=None, derandomize=True)
@given(rows=st.lists(st.tuples(texts, texts | st.none()), min_size=1, max_size=30))
@example(rows=[*zip(ODD, reversed(ODD), strict=True)])
def test_text_comes_back_as_it_was(tmp_path_factory, write, name, rows):
    path, (ids, labels) = tmp_path_factory.mktemp("t") / name, map(list, zip(*rows, strict=True))
    write(path, {"id": ids, "label": labels, "=x, y": ids})
    table = read_table(path)
    assert table.columns == ["id", "label", "=x, y"]
    assert [*map(table.texts, range(3))] == [ids, labels, ids]


@pytest.mark.parametrize("write", [by_rows, by_columns])
def test_only_formulas_and_padded_text_get_apostrophes(tmp_path, write):
    write(path := tmp_path / "t.csv", {"id": ["=1", "\n@a", "-5", "# a", "'tis", "a "]})
    with path.open(newline="") as file:
        assert [cell for (cell,) in csv.reader(file)][1:] == [
            *("'=1", "'\n@a", "-5", "# a", "'tis", "'a '")
        ]


def test_a_users_own_apostrophes_stay(tmp_path):
    own = ["'tis", "'quoted'", "'", "''", "'-5", "' a", "a '"]
    (path := tmp_path / "t.csv").write_text("id,label\n" + "".join(f"1,{one}\n" for one in own))
    assert read_table(path).texts(1) == own


@pytest.mark.parametrize("name", ["t.jsonl", "t.xlsx"])
def test_csv_is_not_written_under_another_formats_name(tmp_path, name):
    with pytest.raises(InputError, match=r"\.csv or \.parquet"):
        by_rows(tmp_path / name, {"id": ["a"]})
    assert not [*tmp_path.iterdir()]
