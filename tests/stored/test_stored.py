"""What any release stored opens whole. make.py wrote the folders beside this file."""

import json
from pathlib import Path

import pytest
from stored_contents import contents_of, served_by

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))


def leaves(value, path=()):
    if not isinstance(value, dict | list | tuple):
        return {path: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for at, part in parts for key, leaf in leaves(part, (*path, at)).items()}


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def folder(request):
    return request.param


def expected_of(folder):
    return json.loads((folder / "expected.json").read_text())


def test_files_and_the_sqlite_database(folder):
    expected = expected_of(folder)
    del expected["postgresql"]
    assert leaves(contents_of(folder)) == pytest.approx(leaves(expected), abs=1e-4)


def test_the_postgresql_database(folder, postgres):
    address = postgres.new_database()
    dump = (folder / "postgresql.sql").read_bytes()
    postgres.run("psql", "-v", "ON_ERROR_STOP=1", address, given=dump)
    assert leaves(served_by(address, folder)) == leaves(expected_of(folder)["postgresql"])
