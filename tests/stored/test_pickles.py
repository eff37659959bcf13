"""Estimators that users pickled with a release still load. make_pickles.py wrote these."""

import io
import pickle
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from nearwise.storage.moved_names import MOVED

PICKLES = sorted(Path(__file__).parent.glob("pickles-*/*.pickle"))


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_pickled_estimator_gives_its_results(path):
    stored = pickle.loads(path.read_bytes())
    model, rows, labels = (stored.pop(name) for name in ("model", "rows", "labels"))
    new_rows = stored.pop("new_rows") if "new_rows" in stored else 0.9 * rows
    if isinstance(rows, dict):
        rows, new_rows = pd.DataFrame(rows), pd.DataFrame(new_rows)
    for name, value in stored.pop("fitted", {}).items():
        np.testing.assert_array_equal(getattr(model, name), value)
    ((method, expected),) = stored.items()
    np.testing.assert_allclose(getattr(model, method)(new_rows), expected, atol=1e-4)
    if hasattr(model, "relabel"):
        np.testing.assert_array_equal(model.relabel(rows, labels).transduction_[:8], labels[:8])


@pytest.mark.parametrize("module", MOVED)
def test_every_moved_name_leads_to_a_class(module):
    found = import_module(f"nearwise.{module}")
    assert found.__spec__.origin is None, "a module that exists hides the table"
    assert all(isinstance(getattr(found, name), type) for name in MOVED[module])


class OnlyPublic(pickle.Unpickler):
    def find_class(self, module, name):
        assert module == "nearwise.semi_supervised" or not module.startswith("nearwise")
        return super().find_class(module, name)


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_new_pickle_keeps_every_attribute_and_names_only_the_public_class(path):
    stored = pickle.loads(path.read_bytes())
    fitted, rows = stored["model"], stored["rows"]
    rows = pd.DataFrame(rows) if isinstance(rows, dict) else rows
    for model in clone(fitted), fitted:
        model.note = "the user's own"
        again = OnlyPublic(io.BytesIO(pickle.dumps(model))).load()
        method = next(
            one for one in ("predict_proba", "predict", "transform") if hasattr(model, one)
        )
        if model is fitted:
            np.testing.assert_array_equal(
                getattr(again, method)(rows), getattr(model, method)(rows)
            )
        assert vars(again).keys() == vars(model).keys()
        assert (again.note, again.get_params()) == (model.note, model.get_params())
