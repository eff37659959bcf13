import os
import subprocess
import sys

import numpy as np
import pytest

from nearwise import InputError
from nearwise.storage import archive
from nearwise.storage.atomic import replacing, write_text

ARRAYS = {"a": np.arange(6.0).reshape(2, 3).T, "none": np.empty((0, 2)), "b": np.int8([1, -2])}


def load(*arguments):
    with archive.opened(*arguments) as stored:
        return stored.facts, stored.arrays


@pytest.fixture
def path(tmp_path):
    archive.save(tmp_path / "saved", "thing", 1, {"é": 1}, ARRAYS)
    return tmp_path / "saved"


def test_arrays_and_facts_come_back(path):
    facts, arrays = load(path, "thing", 2)
    assert facts == {"é": 1}
    np.testing.assert_equal(arrays, ARRAYS)


def test_a_file_cut_anywhere_is_refused(path):
    whole = path.read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"saved is (truncated|not a)"):
            load(path, "thing", 1)


def test_a_damaged_header_and_another_kind_are_refused(path):
    with pytest.raises(InputError, match="holds a thing, not a model"):
        load(path, "model", 1)
    path.write_bytes(path.read_bytes().replace(b"[3, 2]", b"[2, 3]"))
    with pytest.raises(InputError, match="damaged"):
        load(path, "thing", 1)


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


def test_a_large_file_has_its_small_arrays_verified_and_the_rest_on_request(path, monkeypatch):
    whole = path.read_bytes()
    monkeypatch.setattr(archive, "ALWAYS_VERIFIED", 10)
    path.write_bytes(whole.replace(b"\x01\xfe", b"\x01\xff"))
    with pytest.raises(InputError, match="saved is damaged: its array 'b'"):
        load(path, "thing", 1)
    path.write_bytes(whole.replace(np.float64(5).tobytes(), np.float64(6).tobytes()))
    assert load(path, "thing", 1)[1]["a"].max() == 6
    with pytest.raises(InputError, match="saved is damaged: its array 'a'"):
        load(path, "thing", 1, True)


def test_where_a_mapped_file_cannot_be_replaced_it_is_read(path, monkeypatch):
    monkeypatch.setattr(archive, "CAN_REPLACE_MAPPED", False)
    arrays = load(path, "thing", 1)[1]
    path.write_bytes(bytes(path.stat().st_size))
    np.testing.assert_equal(arrays, ARRAYS)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o400])
def test_writing_over_a_file_keeps_its_permissions(path, mode):
    path.chmod(mode)
    with replacing(path) as scratch:
        assert scratch.stat().st_mode & 0o077 == 0
        scratch.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", mode)


@pytest.mark.skipif(os.name != "posix", reason="needs pipes with names")
def test_a_pipe_is_written_to_and_stays(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_text(pipe, "hello")
    assert (os.read(reader, 99), pipe.is_fifo()) == (b"hello", True)
    os.close(reader)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/stdout")
def test_standard_output_is_written_to_or_refused(path):
    code = "from nearwise.storage.atomic import write_text; write_text('/dev/stdout', 'hello')"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"hello"
    before = path.read_bytes()
    with path.open("ab") as file:
        done = subprocess.run([sys.executable, "-c", code], stdout=file, stderr=subprocess.PIPE)
    assert b"already open" in done.stderr
    assert path.read_bytes() == before
