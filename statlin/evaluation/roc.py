"""Curves from actual classes and scores, and the paired test of two."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import StatlinError, listing
from statlin.evaluation.curves import Curves, Roc, as_roc
from statlin.evaluation.labels import event_of, events_and_scores, numbers, pair
from statlin.evaluation.ranking import Ranking
from statlin.formula.values import find_level, plain
from statlin.significance import TestResult, ratio, two_sided_p


def roc(actual: Any, score: Any, *, event: Any = None, freq: Any = None) -> Any:
    """The ROC curve of some scores.

    Parameters
    ----------
    actual : array-like
        Class labels.
    score : array-like or DataFrame
        Numbers or ordered categories, higher for the event. Two Series are matched by label.
        A frame has a column for each class.
    event : label, optional
        By default that of the fit that made the scores, or else the second of two classes.
    freq : array-like, optional
        How many cases each row stands for. Fractions are taken as sampling weights.

    Returns
    -------
    Roc, or Curves for a frame of more than two classes.

    Examples
    --------
    >>> round(sl.roc(heart.chd, sl.logit("chd ~ age + ldl", heart).fitted).auc, 3)
    0.746
    """
    if isinstance(score, pd.DataFrame | Mapping):
        labels = list(score)
        if len(set(labels)) < len(labels) or len(labels) < 1 + (event is None):
            raise StatlinError("A frame of scores needs one column for each class. For a single score, pass a Series.")
        if event is None and len(labels) > 2:
            return _each_against_the_rest(actual, score, freq)
        event = event_of(score, event)
        event = labels[-1 if event is None else find_level(event, [*map(plain, labels)], "The frame of scores")]
        score = score[event]
    paired, is_event, scores, event = events_and_scores(actual, score, event, freq)
    return Roc(Ranking(is_event, scores.copy(), paired.weights, paired.cases), event, paired.index, paired.dropped)


def _each_against_the_rest(actual: Any, scores: Any, freq: Any) -> Curves:
    """A curve for each class that has both rows and a column."""
    paired = pair(actual, {f"The score of {label!r}": scores[label] for label in scores}, freq)
    number, curves = {level: k for k, level in enumerate(paired.actual.levels)}, Curves()
    for label, column in zip(scores, paired.others):
        is_event = paired.actual.codes == number.get(plain(label), -1)
        if is_event.any() and not is_event.all():
            ranking = Ranking(is_event, numbers(column, "score").copy(), paired.weights, paired.cases)
            curves[label] = Roc(ranking, label, paired.index, paired.dropped)
    if not curves:
        raise StatlinError(
            f"Curves need two classes or more, with a column of scores named after each. actual holds "
            f"{listing(number, quote=True)}, and the columns are {listing(list(scores), quote=True)}."
        )
    return curves


def precision_recall(actual: Any, score: Any, *, event: Any = None, freq: Any = None) -> Any:
    """The precision-recall curve of some scores. The parameters are those of `roc`.

    Examples
    --------
    >>> list(sl.precision_recall(heart.chd, heart.age).curve.columns)
    ['threshold', 'recall', 'precision']
    """
    found = roc(actual, score, event=event, freq=freq)
    if isinstance(found, Curves):
        return Curves({label: curve.to_precision_recall() for label, curve in found.items()})
    return found.to_precision_recall()


def delong_test(roc_a: Roc, roc_b: Roc) -> TestResult:
    """DeLong's paired test that two curves on the same rows have the same area.

    Examples
    --------
    >>> round(sl.delong_test(sl.roc(heart.chd, heart.age), sl.roc(heart.chd, heart.sbp)).statistic, 1)
    3.8
    """
    a, b = as_roc(roc_a), as_roc(roc_b)
    order = (
        np.arange(len(b.index)) if a.index.equals(b.index) or not b.index.is_unique else b.index.get_indexer(a.index)
    )
    weights = [np.ones(len(c.index)) if c.ranking.weights is None else c.ranking.weights for c in (a, b)]
    same = len(a.index) == len(b.index) and b.index[order].equals(a.index)
    if not (same and np.array_equal([a.ranking.is_event, weights[0]], [b.ranking.is_event[order], weights[1][order]])):
        raise StatlinError("The paired test needs two curves on the same rows, with the same event.")
    variance = a.ranking.variance(a.ranking.placements() - b.ranking.placements()[order])
    z = 0.0 if a.auc == b.auc else float(ratio(a.auc - b.auc, np.sqrt(variance)))
    return TestResult(f"DeLong's test of AUC {a.auc:.3f} against {b.auc:.3f}", z, np.nan, float(two_sided_p(z)))
