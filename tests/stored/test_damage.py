"""Damage is refused where it can be seen, and never takes a kernel out of bounds."""

import json
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from stored_contents import ROWS, stored_in

from nearwise import Catalog, InputError, PageBandit, Recommender
from nearwise.storage import archive

V1 = Path(__file__).with_name("v1")
FILMS = Catalog.load(V1 / "films.nearwise")
LOADERS = {
    "films": Catalog.load,
    "page-on-items": PageBandit.load,
    "page-on-catalog": lambda path: PageBandit.load(path, FILMS),
    **{kind.__name__: kind.load for kind in stored_in(V1)},
}


def arrays_in(path):
    """Each array's name, first byte and length."""
    content = path.read_bytes()
    end = 16 + struct.unpack_from("<I", content, 8)[0]
    for name, entry in json.loads(content[16:end])["arrays"].items():
        if size := int(np.prod(entry["shape"])) * np.dtype(entry["dtype"]).itemsize:
            yield name, end + -end % 64 + entry["offset"], size


def spoil(source, target, start, garbage):
    content = bytearray(source.read_bytes())
    content[start : start + len(garbage)] = garbage
    target.write_bytes(content)
    return target


def use(model):
    if isinstance(model, Catalog):
        person = Recommender(model)
        person.update(model.ids[0], 5)
        person.recommend(5)
        model = PageBandit(model, 2)
    if isinstance(model, PageBandit):
        for _ in range(3):
            model.update(model.recommend(), [0, 1])
    else:
        model.predict(ROWS)


@pytest.mark.parametrize("name", LOADERS)
def test_one_changed_bit_in_any_array_is_refused(name, tmp_path, cli):
    LOADERS[name](V1 / f"{name}.nearwise").save(whole := tmp_path / "whole")
    assert "in full" in cli("info", whole)
    for array, start, size in arrays_in(whole):
        flipped = bytes([whole.read_bytes()[start + size // 2] ^ 1])
        broken = spoil(whole, tmp_path / f"broken{start}", start + size // 2, flipped)
        with pytest.raises(InputError, match=f"damaged: its array '{array}'"):
            LOADERS[name](broken)
    assert "damaged" in cli("info", broken, fails=True)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", LOADERS)
def test_garbage_in_a_version_1_file_never_crashes(name, tmp_path):
    source, refused = V1 / f"{name}.nearwise", 0
    for _, start, size in arrays_in(source):
        for byte in 0x00, 0x7F, 0xFF, 0xC1:
            garbage = bytes([byte]) * min(size, 8)
            broken = spoil(
                source, tmp_path / f"{start}-{byte}", start + size - len(garbage), garbage
            )
            try:
                use(LOADERS[name](broken))
            except InputError:
                refused += 1
    assert refused


def test_zeroed_ids_are_refused_without_checksums_too(tmp_path, cli):
    shutil.copy(V1 / "graph.nearwise", "graph")
    assert "only in part" in cli("info", "graph")
    start = next(start for name, start, _ in arrays_in(Path("graph")) if name == "ids")
    with pytest.raises(InputError, match="ids repeat"):
        Catalog.load(spoil(Path("graph"), tmp_path / "zeroed", start, bytes(32)))


def test_arrays_that_do_not_fit_each_other_are_refused(tmp_path):
    with archive.opened(V1 / "graph.nearwise", "catalogue", 1) as stored:
        arrays = stored.arrays | {"variances": stored.arrays["variances"][:3]}
    archive.save(tmp_path / "c", "catalogue", 1, stored.facts, arrays)
    with pytest.raises(InputError, match="'variances' has the wrong shape"):
        Catalog.load(tmp_path / "c")
