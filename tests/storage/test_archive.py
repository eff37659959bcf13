import numpy as np
import pytest

from nearwise import InputError
from nearwise.storage import archive
from nearwise.storage.atomic import replacing

ARRAYS = {"a": np.arange(6.0).reshape(2, 3).T, "none": np.empty((0, 2)), "b": np.int8([1, -2])}


@pytest.fixture
def path(tmp_path):
    archive.save(tmp_path / "saved", "thing", 1, {"é": 1}, ARRAYS)
    return tmp_path / "saved"


def test_arrays_and_facts_come_back(path):
    facts, arrays = archive.load(path, "thing", 2)
    assert facts == {"é": 1}
    np.testing.assert_equal(arrays, ARRAYS)


def test_a_file_cut_anywhere_is_refused(path):
    whole = path.read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"saved is (truncated|not a)"):
            archive.load(path, "thing", 1)


def test_a_damaged_header_and_another_kind_are_refused(path):
    with pytest.raises(InputError, match="holds a thing, not a model"):
        archive.load(path, "model", 1)
    path.write_bytes(path.read_bytes().replace(b"[3, 2]", b"[2, 3]"))
    with pytest.raises(InputError, match="damaged"):
        archive.load(path, "thing", 1)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path):
    def write_half():
        with replacing(path) as scratch:
            scratch.write_text("half")
            raise OSError("disk full")

    before = path.read_bytes()
    with pytest.raises(OSError, match="disk full"):
        write_half()
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
