import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from stored_contents import served_by

from nearwise.pages.lift import totals_of
from nearwise.service.database.keys import digest_of

FOLDER = Path(__file__).parent / "v2"


def test_a_comparison_under_way_comes_to_count_each_person_once(tmp_path):
    pages, clicks = np.r_[1_000, np.ones(100)], np.r_[10, np.arange(100) < 30]
    old = [101, *map(np.sum, (pages, clicks, pages**2, clicks**2, pages * clicks))]
    path = shutil.copy(FOLDER / "sqlite.db", tmp_path)
    front = "FROM nearwise_pages WHERE name = 'front'"
    with closing(sqlite3.connect(path)) as database, database:
        page, trial = database.execute(f"SELECT id, trial {front}").fetchone()
        groups = json.dumps({"control": [*map(float, old)]})
        database.execute("UPDATE nearwise_pages SET groups = ? WHERE id = ?", (groups, page))
        database.execute("DELETE FROM nearwise_units")
        database.execute(
            "INSERT INTO nearwise_units VALUES (?, ?, 1000, 10)", (page, digest_of("x"))
        )
        database.execute(
            "UPDATE nearwise_served SET person = 'x', held = 1, trial = ? WHERE page = ?",
            (trial, page),
        )
    served_by(f"sqlite:///{path}", FOLDER)
    with closing(sqlite3.connect(path)) as database:
        (groups,) = database.execute(f"SELECT groups {front}").fetchone()
    assert json.loads(groups)["control"] == pytest.approx([*totals_of(pages, clicks)])
