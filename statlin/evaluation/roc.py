"""Curves from actual classes and scores, and the paired test of two."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import StatlinError, listing
from statlin.evaluation.curves import Curves, Roc, as_roc, index_of, ranking_of
from statlin.evaluation.labels import event_of, events_and_scores, numbers, pair
from statlin.evaluation.ranking import Ranking
from statlin.formula.values import find_level, plain
from statlin.numerics.blocks.block import Array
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
    number = {level: k for k, level in enumerate(paired.actual.levels)}
    curves = {}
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
    return Curves(curves)


def precision_recall(actual: Any, score: Any, *, event: Any = None, freq: Any = None) -> Any:
    """The precision-recall curve of some scores. The parameters are those of `roc`.

    Examples
    --------
    >>> list(sl.precision_recall(heart.chd, heart.age).curve.columns)
    ['threshold', 'recall', 'precision']
    """
    curves = roc(actual, score, event=event, freq=freq)
    if isinstance(curves, Curves):
        return Curves({label: curve.to_precision_recall() for label, curve in curves.items()})
    return curves.to_precision_recall()


def delong_test(roc_a: Roc, roc_b: Roc) -> TestResult:
    """DeLong's paired test that two curves on the same rows have the same area.

    Examples
    --------
    >>> round(sl.delong_test(sl.roc(heart.chd, heart.age), sl.roc(heart.chd, heart.sbp)).statistic, 1)
    3.8
    """
    a, b = as_roc(roc_a), as_roc(roc_b)
    order = _matching_rows(a, b)
    first, second = ranking_of(a), ranking_of(b)
    differences = first.placements() - second.placements()[order]
    if first.clusters is None and second.clusters is not None:
        first = replace(first, clusters=second.clusters[order])
    z = 0.0 if a.auc == b.auc else float(ratio(a.auc - b.auc, np.sqrt(first.variance(differences))))
    name = f"DeLong's test of AUC {a.auc:.3f} against {b.auc:.3f}"
    df = first.sampling.df
    if df is None:
        return TestResult(name, z, np.nan, float(two_sided_p(z)))
    return TestResult.f(f"{name}, allowing for clusters", z**2, 1, df)


def _matching_rows(a: Roc, b: Roc) -> Array:
    """Where each row of one curve is in the other."""
    labels, other_labels = index_of(a), index_of(b)
    if labels is None or other_labels is None:
        raise StatlinError("The paired test would collect every row on one machine. Evaluate a computed sample.")
    by_position = labels.equals(other_labels) or not other_labels.is_unique
    order = np.arange(len(other_labels)) if by_position else other_labels.get_indexer(labels)
    first, second = ranking_of(a), ranking_of(b)
    if (
        len(labels) == len(other_labels)
        and other_labels[order].equals(labels)
        and np.array_equal(first.is_event, second.is_event[order])
        and np.array_equal(first.sampling.weights, second.sampling.weights[order])
    ):
        return order
    raise StatlinError("The paired test needs two curves on the same rows, with the same event.")
