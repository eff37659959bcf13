"""The three kinds of target, as the command line and the review hand them to an estimator."""

import copy
from collections import Counter
from typing import Any

import numpy as np

from nearwise import semi_supervised
from nearwise.core.errors import InputError
from nearwise.data import label_lists
from nearwise.data.labelled import Given
from nearwise.semi_supervised.auto.classifier import AutoClassifier
from nearwise.semi_supervised.auto.multi_label import AutoMultiLabelClassifier
from nearwise.semi_supervised.auto.regressor import AutoRegressor
from nearwise.semi_supervised.base.estimator import SemiSupervisedEstimator
from nearwise.storage import archive
from nearwise.storage.atomic import PathLike


def targets_for(model: Any, given: Given) -> np.ndarray:
    """A classifier of single classes gets their codes, since a class may be named −1."""
    if isinstance(model, AutoRegressor):
        return np.append(given.classes.astype(np.float64), np.nan)[given.codes]
    if isinstance(model, AutoMultiLabelClassifier):
        return np.append(given.classes.astype(object), [None])[given.codes]
    return given.codes


def with_class_names(model: Any, given: Given) -> Any:
    """A model that was fitted on `targets_for`, as one that answers in the user's own labels."""
    if isinstance(model, AutoRegressor | AutoMultiLabelClassifier) or not len(model.classes_):
        return model
    named = copy.copy(model)
    names = given.classes.astype(object) if given.classes.dtype.kind == "U" else given.classes
    named.classes_, named.transduction_ = names[model.classes_], names[model.transduction_]
    return named


def as_label_lists(given: Given, separator: str | None) -> Given:
    """With one spelling for each set of labels, so that `b|a` is `a|b`."""
    lists = [label_lists.split(str(cell), separator or "|") for cell in given.classes]
    usual = _usual_spellings(given, lists)
    return _renamed(given, [label_lists.join({usual.get(x, x) for x in own}) for own in lists])


def with_usual_spellings(given: Given) -> Given:
    """Labels are often typed, and a slip of the shift key would quietly make a new class."""
    names = [str(name) for name in given.classes]
    usual = _usual_spellings(given, [[name] for name in names])
    return _renamed(given, [usual.get(name, name) for name in names]) if usual else given


def _usual_spellings(given: Given, lists: list[list[str]]) -> dict[str, str]:
    counts: Counter[str] = Counter()
    sizes = np.bincount(given.codes[given.codes >= 0], minlength=len(lists))
    for own, size in zip(lists, sizes.tolist(), strict=True):
        counts.update(dict.fromkeys(own, size))
    return label_lists.usual_spellings(counts)


def _renamed(given: Given, cells: list[str]) -> Given:
    classes, codes = np.unique(np.array(cells, object), return_inverse=True)
    return given._replace(classes=classes, codes=np.append(codes, -1)[given.codes])


def can_label(model: Any) -> bool:
    if isinstance(model, AutoMultiLabelClassifier):
        return not np.isnan(model.accuracy_.model)
    return isinstance(model, AutoRegressor) or len(model.classes_) > 1


def class_named(model: Any, name: str) -> Any:
    """The class that a user means by this text, which may be a number. Else the text itself."""
    return next((one for one in model.classes_.tolist() if str(one) == name), name)


def results_of(model: Any, X: Any = None) -> dict[str, np.ndarray]:
    """The columns to write, for new rows or else for the fit's."""
    if isinstance(model, AutoClassifier | AutoMultiLabelClassifier | AutoRegressor):
        return model.results(X)
    if X is None:
        return {"label": model.transduction_, "score": model.certainty_}
    if not hasattr(model, "predict_proba"):
        return {"label": model.predict(X)}
    chances = model.predict_proba(X)
    return {"label": model.classes_[chances.argmax(axis=1)], "score": chances.max(axis=1)}


def load_any(path: PathLike) -> SemiSupervisedEstimator:
    """Whichever estimator the file holds."""
    kind = archive.summary(path)[0]
    if kind not in semi_supervised.__all__ or not hasattr(getattr(semi_supervised, kind), "load"):
        raise InputError(f"{path} holds a {kind}, not a model that `nearwise label --save` wrote")
    return getattr(semi_supervised, kind).load(path)
