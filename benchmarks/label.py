"""Accuracy, speed and memory of the semi-supervised estimators, beside their peers.

python benchmarks/label.py [accuracy] [small] [fit] [table] [suggest] [padded] [stream] [workers]

`stream` and `workers` write 10 GB of synthetic rows to the temporary folder.
"""

import tempfile
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from measure import fashion_mnist, in_fresh_process, median_seconds, report, run_named, timed
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.semi_supervised import LabelSpreading

from nearwise.data.chunks import Chunks
from nearwise.semi_supervised import (
    AutoClassifier,
    EigenfunctionClassifier,
    HarmonicClassifier,
    SpectralClassifier,
)

FOLDER = tempfile.TemporaryDirectory()
warnings.simplefilter("ignore")


def hide(classes: np.ndarray, per_class: int, seed: int) -> np.ndarray:
    rng, labels = np.random.default_rng(seed), np.full(len(classes), -1)
    for one in np.unique(classes):
        labels[rng.choice(np.flatnonzero(classes == one), per_class, replace=False)] = one
    return labels


def ours(model):
    """Each of these makers builds its graph once, and returns a function from labels to labels."""

    def make(features, labels):
        model.fit(features, labels)
        return lambda labels: model.relabel(features, labels).transduction_

    return make


def label_spreading(features, labels):
    from sklearn.neighbors import kneighbors_graph

    graph = kneighbors_graph(features, 7, include_self=True, n_jobs=-1)  # as kernel="knn" makes it
    model = LabelSpreading(kernel=lambda *_: graph.copy())
    return lambda labels: model.fit(features, labels).transduction_


def graph_learning(method: str):
    def make(features, labels):
        import graphlearning

        model = getattr(graphlearning.ssl, method)(graphlearning.weightmatrix.knn(features, 10))
        return lambda labels: model.fit_predict(np.flatnonzero(labels >= 0), labels[labels >= 0])

    return make


def logistic(features, labels):
    model = LogisticRegression(max_iter=1_000)
    return lambda labels: model.fit(features[labels >= 0], labels[labels >= 0]).predict(features)


METHODS = {
    "AutoClassifier": ours(AutoClassifier()),
    "SpectralClassifier": ours(SpectralClassifier()),
    "EigenfunctionClassifier": ours(EigenfunctionClassifier()),
    "  pseudo_labels=False": ours(EigenfunctionClassifier(pseudo_labels=False)),
    "logistic regression": logistic,
    "LabelSpreading": label_spreading,
    "GraphLearning laplace": graph_learning("laplace"),
    "GraphLearning poisson": graph_learning("poisson"),
    "HarmonicClassifier": ours(HarmonicClassifier()),
    '  method="poisson"': ours(HarmonicClassifier(method="poisson")),
}


def print_accuracy(name, label, classes, sizes) -> None:
    cells = []
    for size in sizes:
        draws = [hide(classes, size, seed) for seed in range(10)]
        hits = [100 * np.mean((label(labels) == classes)[labels < 0]) for labels in draws]
        cells.append(f"{size}: {np.mean(hits):.1f} ± {np.std(hits, ddof=1) / 10**0.5:.1f}")
    print(f"{name:28}", *cells, sep="   ", flush=True)


def compare(features, classes, sizes, methods=METHODS) -> None:
    for name, make in methods.items():
        print_accuracy(name, make(features, hide(classes, 2, 0)), classes, sizes)


def accuracy() -> None:
    compare(*fashion_mnist(), (1, 10, 100))


def small() -> None:
    for name in ("digits", "breast_cancer", "wine"):
        print(name)
        compare(*getattr(datasets, f"load_{name}")(return_X_y=True), (10,))


def fit() -> None:
    features, classes = fashion_mnist()
    labels = hide(classes, 10, 0)
    seconds = median_seconds(lambda: SpectralClassifier().fit(features, labels), 3)
    report("SpectralClassifier.fit", seconds, "s")
    peers = {
        "LabelSpreading": lambda: LabelSpreading(kernel="knn", n_jobs=-1).fit(features, labels),
        "GraphLearning laplace": lambda: graph_learning("laplace")(features, labels)(labels),
    }
    for name, work in peers.items():
        theirs = timed(work)[0]
        report(name, theirs, "s", f"{theirs / seconds:.1f}× ours")


def table() -> None:
    """The whole command, on 16 numbers, 3 categories and a date, with blanks and 300 labels."""
    rng, seconds = np.random.default_rng(0), []
    for size in 10**5, 10**6:
        rows = pd.DataFrame(rng.lognormal(size=(size, 16)).round(3)).add_prefix("x")
        for name, count in ("plan", 3), ("town", 12), ("brand", 40):
            rows[name] = rng.choice([f"{name}{at}" for at in range(count)], size)
        rows["joined"] = np.datetime64("2020-01-01") + rng.integers(2_000, size=size)
        truth = np.select([rows["x0"] > 2, rows["plan"] == "plan0"], ["a", "b"], "c")
        rows["x1"] = rows["x1"].mask(rng.random(size) < 0.1)
        path, out = (str(Path(FOLDER.name, name)) for name in ("table.csv", "out.csv"))
        rows.assign(label=np.where(rows.index < 300, truth, None)).to_csv(path, index=False)
        took, peak = in_fresh_process(
            f"import nearwise.cli; nearwise.cli.main(['label', {path!r}, '--out', {out!r}])"
        )
        seconds.append(took)
        right = np.mean(pd.read_csv(out)["label"] == truth)
        report(f"nearwise label, {size:,} rows", took, "s", f"{peak:.2f} GB, {right:.1%} right")
    report("ten times the rows", seconds[1] / seconds[0], "×")


def suggest() -> None:
    """100 labels on Fashion-MNIST, chosen at random or by `suggest`, starting from none."""
    features, classes = fashion_mnist()
    model = AutoClassifier().fit(features, none := np.full(len(classes), -1))

    def right(rows) -> float:
        labels = none.copy()
        labels[rows] = classes[rows]
        return 100 * np.mean((model.relabel(features, labels).transduction_ == classes)[labels < 0])

    draws = (np.random.default_rng(seed).permutation(len(classes))[:100] for seed in range(5))
    report("at random", np.mean([*map(right, draws)]), "%")
    for rounds in 1, 5:
        rows, _ = [], model.relabel(features, none)
        for _ in range(rounds):
            rows += model.suggest(features, 100 // rounds)
            accuracy = right(rows)
        report(f"suggested in {rounds} rounds", accuracy, "%")


def padded() -> None:
    """The copies have noise of a tenth of each column's deviation; the originals are scored."""
    features, classes = fashion_mnist()
    rng, size = np.random.default_rng(0), len(features)
    rows = np.tile(features, (143, 1))
    for start in range(size, len(rows), size):
        rows[start : start + size] += (
            0.1 * features.std(axis=0) * rng.standard_normal(features.shape, "f4")
        )

    def pad(labels):
        return np.pad(labels.astype(np.int8), (0, len(rows) - size), constant_values=-1)

    label = ours(EigenfunctionClassifier())(rows, pad(hide(classes, 2, 0)))
    print_accuracy("10 million rows", lambda labels: label(pad(labels))[:size], classes, (10, 100))


@cache
def on_disk(size: int) -> tuple[Path, Path]:
    """Two Gaussian classes in 32 columns, with 100 labels. A million rows repeat."""
    rng, paths = np.random.default_rng(0), [Path(FOLDER.name, f"{n}{size}.npy") for n in "xy"]
    classes = rng.integers(2, size=10**6, dtype=np.int8)
    block = rng.standard_normal((10**6, 32), np.float32) + 0.7 * classes[:, None]
    np.lib.format.open_memmap(paths[0], "w+", np.float32, (size, 32)).reshape(-1, 10**6, 32)[:] = (
        block
    )
    np.save(paths[1], np.pad(classes[:100], (0, size - 100), constant_values=-1))
    return paths[0], paths[1]


def fit_seconds(size: int, read=Chunks.of_npy) -> float:
    features, labels = on_disk(size)
    return median_seconds(lambda: EigenfunctionClassifier().fit(read(features), np.load(labels)), 3)


def stream() -> None:
    features, labels = on_disk(80 * 10**6)

    def one_pass():
        blocks = np.load(features, mmap_mode="r").reshape(-1, 100_000, 32)
        return sum(block.T @ block for block in blocks)

    theirs, seconds = median_seconds(one_pass, 3), fit_seconds(80 * 10**6)
    report("one pass that sums XᵀX", theirs, "s")
    report("fit and label 80 million rows", seconds, "s", f"{seconds / theirs:.2f}× a pass")
    peak = in_fresh_process(
        "import numpy, nearwise.semi_supervised as s\n"
        f"s.EigenfunctionClassifier().fit({str(features)!r}, numpy.load({str(labels)!r}))"
    )[1]
    report("peak memory, with the chunks that are mapped at the time", peak, "GB")
    report("10 million rows over 1 million", fit_seconds(10**7) / fit_seconds(10**6), "×")


def workers() -> None:
    from dask.distributed import Client

    seconds = []
    for count in (1, 2):
        with Client(
            n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ):
            seconds.append(fit_seconds(80 * 10**6, lambda path: Chunks.of_npy(path).through_dask()))
        report(f"Dask, {count} workers", seconds[-1], "s", f"{seconds[0] / seconds[-1]:.2f}× one")


ALL = accuracy, small, fit, table, suggest, padded, stream, workers

if __name__ == "__main__":
    run_named({work.__name__: work for work in ALL})
