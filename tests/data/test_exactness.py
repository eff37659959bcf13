"""What is written is what is read."""

import csv
import io
import json
import random
import re
import warnings

import numpy as np
import pandas as pd
import pytest

from nearwise import Catalog, InputError, Source
from nearwise.data.io.formats import delimited
from nearwise.data.io.parquet import ParquetFile
from nearwise.data.io.reader import read_table

PIECES = [*"ab7é東,;\t|\"'\\ #%:", "\n", "\r", "\r\n", "\n# ", "::", "1.5", "NULL", '""']


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


def cells_of(source):
    table = read_table(source)
    return [
        table.columns,
        *map(list, zip(*map(table.texts, range(len(table.columns))), strict=True)),
    ]


def roles_of(path, **names):
    table = read_table(path, *names.values())
    return [
        table.columns[at]
        for at in table.require(**dict.fromkeys(["user", "item", "rating"]) | names)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_whatever_the_csv_module_writes_is_read_back(saved, monkeypatch, seed):
    rng = random.Random(seed)
    for _ in range(25):
        width = rng.randint(2, 5)
        rows = [
            [
                "user",
                *(
                    rng.choice(["x", "a b", "two\nlines", "a,b"]) + str(at)
                    for at in range(1, width)
                ),
            ]
        ]
        for _ in range(rng.randint(1, 40)):
            cells = ["".join(rng.choices(PIECES, k=rng.randint(0, 4))) for _ in range(width)]
            cells = [re.sub("^ *'", "a'", cell) for cell in cells]  # that could be a guard
            rows.append(["u" + cells[0], *cells[1:]])
        text, quoting = io.StringIO(), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        csv.writer(text, delimiter=rng.choice(",;\t"), quoting=quoting).writerows(rows)
        monkeypatch.setattr(delimited, "CHUNK", rng.choice([300, 10**6]))
        with warnings.catch_warnings(action="ignore"):
            found = cells_of(saved(text.getvalue()))
        assert found == [[cell.strip(" ") or None for cell in row] for row in rows]


def test_a_cell_may_be_as_long_as_the_limit(saved):
    long = "é, " * 600_000 + "x"
    assert cells_of(saved(f'item,title\n1,"{long}"\n2,b\n'))[1:] == [["1", long], ["2", "b"]]


def test_a_stray_quote_never_merges_rows_unannounced(saved):
    merged = saved('item\ttitle\n1\t"Blue Kettle\n2\tPond\n3\tRecord 12"\n')
    with pytest.warns(UserWarning, match=r"2 more lines that look like rows.*--quote"):
        read_table(merged)
    assert [row[1] for row in cells_of(Source(merged, quote=""))[1:]] == [
        '"Blue Kettle',
        "Pond",
        'Record 12"',
    ]
    for title in '"Blue" Kettle', '"Blue Kettle':
        with pytest.raises(InputError, match="--quote ''"):
            read_table(saved(f"item\ttitle\n1\t{title}\n2\tPond\n"))


def test_backslashes_before_quotes_are_named_and_can_be_read(saved):
    path = saved('"item";"title"\n"1";"The \\"Blue\\" Kettle"\n"2";"Salt; Pepper"\n')
    with pytest.raises(InputError, match="--escape"):
        read_table(path)
    assert cells_of(Source(path, escape="\\"))[1:] == [
        ["1", 'The "Blue" Kettle'],
        ["2", "Salt; Pepper"],
    ]


def test_tabs_and_blanks_may_be_mixed_far_down(saved):
    text = "".join(f"{node}\t{node + 1}\n" for node in range(500)) + "500  0\n"
    assert cells_of(saved(text))[-1] == ["500", "0"]


@pytest.mark.parametrize(("other", "expected"), [("2,5", 1200), ("1.000.000", 1200), ("2.5", 1.2)])
def test_a_file_has_one_decimal_mark(saved, other, expected):
    assert read_table(saved(f"item;a;b\nx;1.200;{other}\n")).numbers(1) == [expected]
    with pytest.raises(InputError, match=r"two ways.*--decimal"):
        read_table(saved("item;a;b\nx;1.200;40.000\n")).numbers(1)
    assert read_table(saved("item,a\nx,1.200\n")).numbers(1) == [1.2]


def test_values_are_not_retyped(saved):
    assert not read_table(saved("item,age\n1,18_24\n2,25_34\n")).is_numeric(1)
    ids = ["10-11-12", "11-11-12"], ["0B6A7E52-2C1F-4B8A-9D3E-5F6A7B8C9D0E"] * 2, [7, "abc"]
    for items in ids:
        lines = (
            json.dumps({"item": item} | {f"k{at}": at for at in range(300 * (7 in items))})
            for item in items
        )
        table = read_table(saved("\n".join(lines), "rows.jsonl"))
        assert (table.texts(0), len(table.columns)) == ([*map(str, items)], 1 + 300 * (7 in items))


def test_a_folder_of_parts_is_one_table_and_its_name_is_no_column(tmp_path):
    (folder := tmp_path / "x=7").mkdir()
    for part in 2, 10:
        pd.DataFrame({"x": [part, part + 1]}).to_parquet(folder / f"part-{part}.parquet")
    assert read_table(folder / "part-2.parquet").numbers(0).tolist() == [2, 3]
    assert read_table(folder).numbers(0).tolist() == [2, 3, 10, 11]
    assert ParquetFile(folder).chunks().take(np.arange(4)).ravel().tolist() == [2, 3, 10, 11]


def test_a_column_is_never_taken_against_its_name(saved):
    typed = saved("review_id:token,user_id:token,business_id:token,stars:float\nr,u,b,2\n")
    assert roles_of(typed) == ["user_id:token", "business_id:token", "stars:float"]
    for third in "timestamp:float", "InvoiceDate", "review_id":
        with pytest.raises(InputError, match="no rating column"):
            roles_of(saved(f"user,item,{third}\n1,2,3\n"))


def test_naming_one_column_leaves_the_others(saved):
    path = saved("1,Pond,play,7\n2,Moss,play,3\n")
    assert roles_of(path, rating="4") == ["1", "2", "4"]
    assert roles_of(path, user="2", item="1") == ["2", "1", "3"]
    with pytest.raises(InputError, match="--rating-column"):
        Catalog.from_ratings(path)


def test_the_summary_shows_samples_and_what_was_left(saved):
    table = read_table(saved("user,item,note\nann,tea,x\n"))
    table.require(user=None, item=None)
    assert "item from column 'item' (such as 'tea'); unused: 'note'" in table.summary()


def test_missing_values_leave_rows_out_aloud_but_spare_the_id_0(saved):
    path = saved("user,item,rating\n0,0,4\n0,1,0\n1,?,5\n1,1,2\n2,0,\n")
    with pytest.raises(InputError, match=r"row 5.*--missing ''"):
        Catalog.from_ratings(path)
    with pytest.warns(UserWarning, match="3 rows left out"):
        catalog = Catalog.from_ratings(Source(path, missing=[0, "?"]))
    assert (catalog.ids, catalog.reward_range) == ((0, 1), (2, 4))
