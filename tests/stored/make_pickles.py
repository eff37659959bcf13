"""Pickle each fitted estimator with its results, as scikit-learn's users do.

python tests/stored/make_pickles.py tests/stored/pickles-RELEASE

Run it with the release installed. Never rewrite an old folder.
"""

import pickle
import sys
from pathlib import Path

import numpy as np

from nearwise import semi_supervised

if __name__ == "__main__":
    rows = np.sin(np.arange(120.0).reshape(40, 3) ** 2)
    for name in semi_supervised.__all__:
        model = getattr(semi_supervised, name)()
        model.set_params(**{"rank": 6} if "rank" in model.get_params() else {})
        labels = np.full(len(rows), np.nan)
        labels[:8] = rows[:8, 0] > 0
        model.fit(rows, labels)
        method = next(
            one for one in ("predict_proba", "predict", "transform") if hasattr(model, one)
        )
        results = getattr(model, method)(0.9 * rows)
        stored = {"model": model, "rows": rows, "labels": labels, method: results}
        Path(sys.argv[1], f"{name}.pickle").write_bytes(pickle.dumps(stored))
