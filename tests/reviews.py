"""A small table of two plain groups, and reviews of it in this process."""

from contextlib import ExitStack, closing, contextmanager

import numpy as np

from nearwise.data.io.source import Source
from nearwise.data.labelled import LabelColumns, read_rows
from nearwise.review.answers import AnswerFile
from nearwise.review.export import ReviewFiles
from nearwise.review.labels import ReviewLabels
from nearwise.review.loop import Review
from nearwise.semi_supervised import AutoClassifier

SIZE = 60


def truth(row):
    return ("low", "high")[row % 2]


def write_table(path, labels=None):
    """`labels` maps row numbers to labels."""
    values = np.random.default_rng(0).normal(size=(SIZE, 2)) + 12 * (np.arange(SIZE) % 2)[:, None]
    lines = [f"r{at},{x:.3f},{y:.3f}" for at, (x, y) in enumerate(values)]
    if labels:
        lines = [f"{line},{labels.get(at, '')}" for at, line in enumerate(lines)]
    path.write_text("\n".join(["id,x,y" + ",label" * bool(labels), *lines, ""]))
    return path


@contextmanager
def reviewing(path, estimator=AutoClassifier, find=None, **changed):
    """`changed` replaces fields of the rows that were read."""
    rows, given = read_rows(Source(str(path)), None, LabelColumns(), need_labels=False)
    rows, files = rows._replace(**changed), ReviewFiles.beside(path.with_name("out.csv"))
    with ExitStack() as stack:
        labels = ReviewLabels(rows, given, stack.enter_context(closing(AnswerFile(files.answers))))
        review = Review(path.name, rows, labels, estimator(), files, find)
        stack.callback(review.trainer.close)
        yield review
