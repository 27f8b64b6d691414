"""A statlin fitter as a scikit-learn estimator."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from statlin.core.model import model_of
from statlin.core.recipe import keywords_of
from statlin.data.columns import read_vector, refuse_dask_column
from statlin.data.frames import Frame
from statlin.data.sources import as_source
from statlin.errors import MissingExtraError, StatlinError, counted
from statlin.fits.predictors import Classifier
from statlin.formula.values import Factor, as_factor, plain
from statlin.models.discriminant.least_squares import fisher_discriminant, indicator_regression
from statlin.models.margin_classifier import margin_classifier
from statlin.models.one_vs_rest import one_vs_rest

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.validation import check_is_fitted
except ImportError as error:
    raise MissingExtraError("FormulaClassifier", "scikit-learn", "sklearn") from error


def _has_probabilities(estimator: FormulaClassifier) -> bool:
    """Ensembles ask this before fitting. A fitter of the user's own is taken to have them until it is fitted."""
    if hasattr(estimator, "result_"):
        return model_of(estimator.result_).estimates.outcome.has_probabilities
    fitter, options = _unwrapped(estimator)
    if fitter is margin_classifier:
        return options.get("loss", inspect.signature(fitter).parameters["loss"].default) == "logistic"
    return fitter not in (fisher_discriminant, indicator_regression, one_vs_rest)


def _unwrapped(estimator: FormulaClassifier) -> tuple[Callable[..., Any], dict[str, Any]]:
    """The fitter and all its options, those fixed by ``functools.partial`` included."""
    fitter, options = estimator.fitter, estimator.get_params()
    return (fitter.func, fitter.keywords | options) if isinstance(fitter, functools.partial) else (fitter, options)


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
        self.fitter = fitter
        self.right_hand_side = right_hand_side
        self._options = options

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
        """Fit the model. Rows are matched by position, as everywhere in scikit-learn.

        Whole sample weights are counts of rows (``freq=``), and others are ``sampling_weights=``.

        Examples
        --------
        >>> sl.interop.FormulaClassifier(sl.logit, "age").fit(heart, heart.chd).classes_.tolist()
        [0, 1]
        """
        frame, values = _frame(X), np.asarray(refuse_dask_column(y, "y"))
        values = values[:, 0] if values.shape[1:] == (1,) else values
        outcome = as_factor(read_vector(values, "y"))
        if len(outcome) != len(frame):
            raise StatlinError(f"y has {counted(len(outcome), 'value')} for {counted(len(frame), 'row')}.")
        name = _response_name(y, outcome, frame)
        options = self._options | self._weighting(sample_weight)
        formula = f"`{name}` ~ {self.right_hand_side.strip().removeprefix('~')}"
        result = self.fitter(formula, frame.having({name: outcome}, visible=True), **options)
        if not isinstance(result, Classifier):
            raise StatlinError("FormulaClassifier needs a fitter of classes, such as sl.logit or sl.lda.")
        given = np.unique(values[outcome.codes >= 0])
        positions = result.classes.get_indexer([plain(label) for label in given])
        self.result_ = result
        self.classes_ = given[positions >= 0]
        self._positions = positions[positions >= 0]  # of each among the fit's classes
        self.n_features_in_ = len(frame.names)
        self.feature_names_in_ = np.array(frame.names, dtype=object)
        if _is_array(X):
            del self.feature_names_in_
        return self

    def _weighting(self, sample_weight: Any) -> dict[str, Any]:
        if sample_weight is None:
            return {}
        weights = np.asarray(sample_weight, dtype=float)
        fitter, options = _unwrapped(self)
        if not (weights % 1 > 0).any() and options.get("freq") is None:
            return {"freq": weights}
        keywords = keywords_of(fitter)
        is_taken = options.get("weights") is not None or options.get("sampling_weights") is not None
        if is_taken or (keywords is not None and "sampling_weights" not in keywords):
            raise StatlinError(
                "These sample weights would go to the fitter as sampling_weights=, which it lacks or has been given "
                "already. Use whole numbers, which count as copies of rows, and no freq=."
            )
        return {"sampling_weights": weights}

    def _new(self, X: Any) -> Frame:
        """Rows to predict. An array's columns are those of the fit, in their order."""
        check_is_fitted(self)
        frame = _frame(X, getattr(self, "feature_names_in_", None))
        if _is_array(X) and len(frame.names) != self.n_features_in_:
            raise StatlinError(f"X has {counted(len(frame.names), 'column')}, and the fit had {self.n_features_in_}.")
        return frame

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row.

        Examples
        --------
        >>> sl.interop.FormulaClassifier(sl.logit, "age").fit(heart, heart.chd).predict(heart[:3]).tolist()
        [0, 1, 0]
        """
        new = self._new(X)
        predicted = self.result_.predict(new)
        if predicted.isna().any():
            raise StatlinError(
                f"{counted(predicted.isna().sum(), 'row')} cannot be predicted. Impute missing values first."
            )
        first = np.unique(self._positions, return_index=True)[1]
        return self.classes_[first[self.result_.classes.get_indexer(predicted)]]

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class in ``classes_``.

        Examples
        --------
        >>> sl.interop.FormulaClassifier(sl.logit, "age").fit(heart, heart.chd).predict_proba(heart).shape
        (462, 2)
        """
        new = self._new(X)
        return self.result_.predict_proba(new).to_numpy()[:, self._positions]

    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each class in ``classes_``, or of two for the second.

        Examples
        --------
        >>> sl.interop.FormulaClassifier(sl.logit, "age").fit(heart, heart.chd).decision_function(heart).shape
        (462,)
        """
        new = self._new(X)
        scores = self.result_.decision_function(new).to_numpy()
        if scores.ndim == 2:
            return scores[:, self._positions]
        return scores * (1 if self.result_.classes[self._positions[1]] == self.result_.event else -1)


def _is_array(X: Any) -> bool:
    return isinstance(X, np.ndarray | list) or sparse.issparse(X)


def _frame(X: Any, names: Any = None) -> Frame:
    if _is_array(X):
        X = pd.DataFrame(X.toarray() if sparse.issparse(X) else X)
        X = X.set_axis(names, axis=1) if names is not None and len(names) == X.shape[1] else X.add_prefix("x")
    return as_source(X).in_memory("A scikit-learn estimator")


def _response_name(y: Any, outcome: Factor, frame: Frame) -> str:
    """A column of X with the name and the values of y is the response, and `.` must not take it in."""
    name = getattr(y, "name", None)
    name = name.strip() if isinstance(name, str) else None
    if name in frame.names and (as_factor(frame.column(name)).recoded(outcome.levels, -2) == outcome.codes).all():
        return name
    return "(y)"
