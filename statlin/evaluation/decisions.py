"""From probabilities to decisions: thresholds, costs and net benefit."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statlin.design.response import Response
from statlin.errors import StatlinError, check_number, listing
from statlin.evaluation.calibration import check_probabilities
from statlin.evaluation.labels import events_and_scores
from statlin.evaluation.ranking import Ranking
from statlin.formula.values import find_level
from statlin.numerics.blocks.block import Array


@dataclass(frozen=True, eq=False)
class Rule:
    """From probabilities to the number of the class to predict, both in the solver's order."""

    words: str
    threshold: float | None = None
    costs: Array | None = None  # a row for each actual class

    def __call__(self, probabilities: Array) -> Array:
        if self.costs is None:
            return (probabilities[1] >= self.threshold).astype(np.intp)
        expected = (self.costs.T @ probabilities)[::-1]
        # Of costs that are equal but for rounding the later class wins, so the event is predicted at the threshold.
        return len(expected) - 1 - (expected <= expected.min(axis=0) + 1e-15 * np.abs(expected)).argmax(axis=0)


def decision_rule(response: Response, threshold: float | None, costs: Any) -> Rule:
    """The rule for a threshold or for costs."""
    classes = response.coded_classes
    if threshold is not None and costs is not None:
        raise StatlinError("Give threshold= or costs=, not both: costs set the threshold.")
    if threshold is not None:
        if len(classes) > 2:
            raise StatlinError(f"threshold= needs two classes, and there are {len(classes)}. Use costs=.")
        if not (isinstance(threshold, float) and threshold == np.inf):  # best_threshold's "never predict the event"
            check_number("threshold", threshold, 0, 1)
        return Rule(f"The event is predicted at a probability of {threshold:g} or more.", threshold)
    if not isinstance(costs, Mapping) or not all(isinstance(key, tuple) and len(key) == 2 for key in costs):
        raise StatlinError("costs= takes a mapping {(actual, predicted): cost}, as in {(1, 0): 4}.")
    matrix = 1 - np.eye(len(classes))
    number = functools.cache(lambda label: find_level(label, classes, repr(response.name)))
    for (actual, predicted), cost in costs.items():
        check_number(f"The cost of {(actual, predicted)}", cost)
        matrix[number(actual), number(predicted)] = cost
    given = listing([f"{cost:g} for taking {actual} as {predicted}" for (actual, predicted), cost in costs.items()])
    return Rule(
        f"Predictions have the least expected cost: {given or 'none is given'}; other errors cost 1.", costs=matrix
    )


def net_benefit(
    actual: Any, probability: Any, *, event: Any = None, thresholds: Any = None, freq: Any = None
) -> pd.DataFrame:
    """The decision curve of Vickers and Elkin: true positives per row, less false ones at the threshold's odds.

    Parameters
    ----------
    actual, probability : array-like
        The classes, and the event's probability. Two Series are matched by label.
    event : label, optional
        By default the fit's, or else the second of two classes.
    thresholds : array-like, optional
        By default 0.01 to 0.99.
    freq : array-like, optional
        How many cases each row stands for.

    Returns
    -------
    DataFrame
        ``net_benefit``, ``treat_all`` and ``treat_none``, by threshold.

    Examples
    --------
    >>> sl.net_benefit(heart.chd, sl.logit("chd ~ age", heart).fitted).loc[0.3].round(2).tolist()
    [0.14, 0.07, 0.0]
    """
    if isinstance(probability, pd.DataFrame):
        raise StatlinError("probability needs one column: the event's, as in fit.predict_proba(new)[fit.event].")
    paired, is_event, scores, _ = events_and_scores(actual, probability, event, freq)
    check_probabilities(scores)
    cuts = np.arange(1, 100) / 100 if thresholds is None else np.ravel(thresholds)
    for threshold in cuts.tolist():
        check_number("Each threshold", threshold, 0, 1 - 1e-12)
    cuts = cuts.astype(float)
    events, others = Ranking(is_event, scores, paired.weights).classes
    odds, n = cuts / (1 - cuts), events.total + others.total
    columns = {
        "net_benefit": (events.total - events.under(cuts) - (others.total - others.under(cuts)) * odds) / n,
        "treat_all": (events.total - others.total * odds) / n,
        "treat_none": 0.0,
    }
    return pd.DataFrame(columns, pd.Index(cuts, name="threshold"))
