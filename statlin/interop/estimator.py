"""A statlin fitter as a scikit-learn estimator."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd

from statlin.data.columns import read_vector
from statlin.data.frames import Frame
from statlin.data.sources import as_source
from statlin.errors import MissingExtraError, StatlinError, counted
from statlin.evaluation.predictors import Classifier
from statlin.formula.values import plain
from statlin.model import keywords_of

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.validation import check_is_fitted
except ImportError as error:
    raise MissingExtraError("FormulaClassifier", "scikit-learn", "sklearn") from error


def _has_probabilities(estimator: "FormulaClassifier") -> bool:
    return not hasattr(estimator, "result_") or estimator.result_.has_probabilities


class FormulaClassifier(ClassifierMixin, BaseEstimator):
    """A classifier for ``clone``, ``Pipeline``, ``cross_val_score`` and ``GridSearchCV``.

    Parameters
    ----------
    fitter : callable
        Such as `logit` or `rda`.
    right_hand_side : str
        The predictors. The columns of an array are called x0, x1, ....
    **options
        For the fitter. ``set_params`` takes any of its keywords, given here or not.

    Attributes
    ----------
    result_ : model
        The statlin fit.
    classes_ : ndarray
        Sorted, as scikit-learn expects. Probabilities and scores follow this order.

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> model = sl.interop.FormulaClassifier(sl.logit, "ldl + ns(age, 3)")
    >>> round(float(cross_val_score(model, heart, heart.chd, scoring="roc_auc").mean()), 1)
    0.7
    """

    def __init__(self, fitter: Callable[..., Any], right_hand_side: str = ".", **options: Any) -> None:
        self.fitter, self.right_hand_side, self._options = fitter, right_hand_side, options

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"fitter": self.fitter, "right_hand_side": self.right_hand_side, **self._options}

    def set_params(self, **params: Any) -> Self:
        self.fitter = params.pop("fitter", self.fitter)
        self.right_hand_side = params.pop("right_hand_side", self.right_hand_side)
        self._options = self._options | params
        return self

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self._options.items())
        return f"FormulaClassifier({getattr(self.fitter, '__name__', self.fitter)}, {self.right_hand_side!r}{options})"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. Rows are matched by position, as everywhere in scikit-learn."""
        frame, options = _frame(X), dict(self._options)
        outcome = read_vector(np.ravel(y), "y")
        if len(outcome) != len(frame):
            raise StatlinError(f"y has {counted(len(outcome), 'value')} for {counted(len(frame), 'row')}.")
        # A column of X with the response's own name is the response, and `.` must not take it in.
        name = y.name if isinstance(getattr(y, "name", None), str) and y.name in frame.names else "(y)"
        if name != "(y)" and not np.array_equal(np.ravel(y), np.asarray(X[name])):
            name = "(y)"
        if sample_weight is not None:
            options["weights" if "weights" in (keywords_of(self.fitter) or ["weights"]) else "freq"] = np.asarray(
                sample_weight
            )
        data = frame.having({name: outcome}, visible=True)
        self.result_ = self.fitter(f"`{name}` ~ {self.right_hand_side.strip().removeprefix('~')}", data, **options)
        if not isinstance(self.result_, Classifier):
            raise StatlinError("FormulaClassifier needs a fitter of classes, such as sl.logit or sl.lda.")
        given = np.unique(pd.Series(np.ravel(y)).dropna().to_numpy())
        self._positions = self.result_.classes.get_indexer([plain(label) for label in given])
        self.classes_, self._positions = given[self._positions >= 0], self._positions[self._positions >= 0]
        self.n_features_in_ = len(frame.names)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row."""
        check_is_fitted(self)
        predicted = self.result_.predict(_frame(X))
        if predicted.isna().any():
            raise StatlinError(
                f"{counted(predicted.isna().sum(), 'row')} cannot be predicted. Impute missing values first."
            )
        first = np.unique(self._positions, return_index=True)[1]
        return self.classes_[first[self.result_.classes.get_indexer(predicted)]]

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class in ``classes_``."""
        check_is_fitted(self)
        return self.result_.predict_proba(_frame(X)).to_numpy()[:, self._positions]

    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each class in ``classes_``, or of two for the second."""
        check_is_fitted(self)
        scores = self.result_.decision_function(_frame(X)).to_numpy()
        if scores.ndim == 2:
            return scores[:, self._positions]
        return scores * (1 if self.result_.classes[self._positions[1]] == self.result_.event else -1)


def _frame(X: Any) -> Frame:
    if isinstance(X, np.ndarray | list):
        X = pd.DataFrame(X).add_prefix("x")
    return as_source(X).in_memory("A scikit-learn estimator")
