"""Pickle each fitted estimator with its results, as scikit-learn's users do.

python tests/stored/make_pickles.py tests/stored/pickles-RELEASE

Run it with the release installed. Never rewrite an old folder.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from nearwise import semi_supervised

NUMBERS = np.sin(np.arange(120.0).reshape(40, 3) ** 2)
IS_HIGH = NUMBERS[:, 0] > 0


def frame(numbers):
    """As a dict of lists, so that the fixture does not depend on how pandas pickles."""
    return {
        "size": [None if row % 9 == 4 else size for row, size in enumerate(numbers[:, 0].tolist())],
        "town": np.where(numbers[:, 1] > 0, "Oslo", "Rome").tolist(),
        "day": [f"2024-{1 + row % 12:02}-{1 + row % 28:02}" for row in range(len(numbers))],
    }


def texts(*things):
    openings = np.where(IS_HIGH, "please refund my", "who delivers the")
    return {"text": [f"{one} {things[row % 4]} no{row}" for row, one in enumerate(openings)]}


def store(name, model, rows, labels, new_rows):
    X, new = (pd.DataFrame(one) if isinstance(one, dict) else one for one in (rows, new_rows))
    model.fit(X, labels)
    method = next(one for one in ("predict_proba", "predict", "transform") if hasattr(model, one))
    fitted = {key: value for key, value in vars(model).items() if key.endswith("_")}
    stored = {"model": model, "rows": rows, "labels": labels, "new_rows": new_rows}
    stored |= {"fitted": fitted, method: getattr(model, method)(new)}
    Path(sys.argv[1], f"{name}.pickle").write_bytes(pickle.dumps(stored))


if __name__ == "__main__":
    is_known = np.arange(len(NUMBERS)) < 8
    for name in semi_supervised.__all__:
        model = getattr(semi_supervised, name)()
        model.set_params(**{"rank": 6} if "rank" in model.get_params() else {})
        store(name, model, NUMBERS, np.where(is_known, IS_HIGH, np.nan), 0.9 * NUMBERS)
    names = np.where(is_known, np.where(IS_HIGH, "high", "low"), None)
    for kind, rows, new_rows in (
        ("frame", frame(NUMBERS), frame(0.9 * NUMBERS)),
        ("texts", texts("lamp", "desk", "hose", "mug"), texts("mug", "sofa", "lamp", "pen")),
    ):
        store(f"AutoClassifier-{kind}", semi_supervised.AutoClassifier(), rows, names, new_rows)
