"""However the rows arrive, the model is the same."""

import os
import pickle
import tracemalloc

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client

from nearwise import InputError
from nearwise.data import chunks
from nearwise.data.filling import filled, fit_scales
from nearwise.data.io import parquet
from nearwise.semi_supervised import EigenfunctionClassifier
from nearwise.semi_supervised.streaming import estimators

RNG = np.random.default_rng(0)
CLASSES = RNG.integers(3, size=6_001)
X = (RNG.normal(size=(6_001, 5)) + 3 * np.eye(3, 5)[CLASSES]).astype(np.float32)
Y = np.where(np.arange(6_001) % 200 == 0, CLASSES, -1)
FRAME = pd.DataFrame(X, columns=[*"abcde"])


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(estimators, "CONFIG", estimators.EigenfunctionConfig(sample=500))


@pytest.fixture
def agrees(monkeypatch):
    whole = EigenfunctionClassifier().fit(X, Y)
    assert np.mean(whole.transduction_ == CLASSES) > 0.9
    for module in chunks, parquet:
        monkeypatch.setattr(module, "CHUNK_VALUES", 3_333)

    def check(source):
        model = EigenfunctionClassifier().fit(source, Y)
        same = [
            np.array_equal(getattr(model, name), getattr(whole, name))
            for name in ("transduction_", "certainty_")
        ]
        return all(same) and np.array_equal(model._rule.lines, whole._rule.lines)

    return check


def test_maps_and_files(agrees, tmp_path):
    np.save(tmp_path / "x.npy", X)
    FRAME.to_parquet(tmp_path / "x[1]*.parquet", row_group_size=250)
    assert agrees(np.load(tmp_path / "x.npy", mmap_mode="r"))
    assert agrees(tmp_path / "x.npy")
    assert agrees(tmp_path / "x[1]*.parquet")
    assert agrees(FRAME)


def test_dask_arrays_and_frames(agrees, cluster):
    with Client(cluster):
        assert agrees(da.from_array(X, chunks=(1_700, 2)))
        assert agrees(dd.from_pandas(FRAME, npartitions=3))


def test_a_worker_killed_midway(agrees, cluster, tmp_path):
    def load(start):
        if start == 3_000 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return rows[start : start + 1_000]

    rows = X
    parts = [
        da.from_delayed(dask.delayed(load)(start), X[start : start + 1_000].shape, X.dtype)
        for start in range(0, len(X), 1_000)
    ]
    with Client(cluster):
        assert agrees(da.concatenate(parts))
    assert (tmp_path / "died").exists()


def test_a_gap_outside_the_sample_is_named(agrees, tmp_path):
    FRAME.assign(c=FRAME["c"].mask(FRAME.index == 5_999)).to_parquet(
        tmp_path / "x.parquet", row_group_size=500
    )
    with pytest.raises(InputError, match=r"row 5999 .* column 'c' is nan"):
        agrees(tmp_path / "x.parquet")


def test_memory_per_row_is_a_few_bytes(agrees):
    rows, labels = (
        np.tile(X, (100, 1)),
        np.pad(Y.astype(np.int8), (0, 99 * len(X)), constant_values=-1),
    )
    tracemalloc.start()
    EigenfunctionClassifier().fit(rows, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * len(rows)  # the matrix of eigenfunctions would take 1,000


def test_each_part_pickles_as_its_own_rows_at_most(monkeypatch, tmp_path):
    for module in chunks, parquet:
        monkeypatch.setattr(module, "CHUNK_VALUES", 3_000)
    gappy = np.where(X > 5, np.nan, X)
    np.save(tmp_path / "x.npy", gappy)
    pd.DataFrame(gappy, columns=FRAME.columns).to_parquet(tmp_path / "x.pq", row_group_size=600)
    arrays = gappy, np.asfortranarray(gappy), np.load(tmp_path / "x.npy", mmap_mode="r")
    table = parquet.ParquetFile(tmp_path / "x.pq")
    files = chunks.Chunks.of_npy(tmp_path / "x.npy"), table.chunks()
    for rows in *map(chunks.Chunks.of_array, arrays), *files:
        for part in *rows.parts, *filled(rows, fit_scales(rows)[0]).parts:
            assert len(pickle.dumps(part)) < X[:600].nbytes + 1_000


def test_rows_in_memory_are_taken_here_and_labelled_on_dask(agrees, cluster):
    def refuse(*_, **__):
        raise AssertionError("the rows were sent away")

    rows = chunks.Chunks.of_array(X).through_dask()
    with dask.config.set(scheduler=refuse):
        assert np.array_equal(rows.take(np.array([3, 6_000])), X[[3, 6_000]])
    with Client(cluster):
        assert agrees(rows)
