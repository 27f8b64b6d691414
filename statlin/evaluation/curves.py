"""ROC and precision-recall curves, exact under ties."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.optimize import isotonic_regression

from statlin.errors import StatlinError, check_number, counted
from statlin.evaluation.gains import gains_table
from statlin.evaluation.ranking import Ranking
from statlin.numerics.blocks.block import Array
from statlin.reports import Interval, Part, Report, Reportable, Table, Text, count
from statlin.significance import critical_value, ratio


@dataclass(frozen=True, eq=False, repr=False)
class _Curve(Reportable):
    _ranking: Ranking
    event: Any
    _index: pd.Index | None  # None for the bins that stand in for the rows of a Dask frame
    n_dropped: float = 0
    _prevalence: float | None = None

    _internal = frozenset({"words"})

    @property
    def prevalence(self) -> float:
        """The share of events: the sample's own, unless another was given."""
        events, others = (each.total for each in self._ranking.classes)
        return self._prevalence or events / (events + others)

    def _rates(self) -> tuple[Array, Array, Array]:
        thresholds, true, false = self._ranking.counts
        return thresholds, false / false[-1], true / true[-1]

    def _facts(self) -> Text:
        rows = self._ranking
        amounts = rows.sampling.weights if self._index is None else rows.sampling.cases
        line = "The event is {}, in {} of {} rows."
        if self.n_dropped:
            line += f" {counted(self.n_dropped, 'row')} dropped for missing values."
        return Text(line, str(self.event), count(amounts[rows.is_event].sum()), count(amounts.sum()))


class Roc(_Curve):
    """A ROC curve. It is never flipped: higher scores always mean the event.

    Attributes
    ----------
    auc : float
        The area under the curve.
    gini : float
        2 * auc - 1, which is also Somers' D.
    ks : float
        Kolmogorov and Smirnov's statistic: the greatest distance between the true and false positive rates.
    event : label
    prevalence : float
        The share of events.
    n_dropped : int
        Rows dropped for missing values.
    curve : DataFrame
        ``threshold``, ``fpr`` and ``tpr``, for predicting the event at or above each distinct score.

    Examples
    --------
    >>> round(sl.roc(heart.chd, heart.age).auc, 3)
    0.723
    """

    @property
    def auc(self) -> float:
        return self._ranking.auc

    @property
    def gini(self) -> float:
        return 2 * self.auc - 1

    @property
    def ks(self) -> float:
        _, fpr, tpr = self._rates()
        return float(np.abs(tpr - fpr).max())

    @property
    def curve(self) -> pd.DataFrame:
        return pd.DataFrame(dict(zip(("threshold", "fpr", "tpr"), self._rates())))

    def gains(self, groups: int = 10) -> pd.DataFrame:
        """The gains table: groups of about equal size, from the highest scores. Equal scores share a group.

        Returns
        -------
        DataFrame
            Each group's ``min_score``, ``max_score``, ``n``, ``events``, ``event_rate`` and ``lift``: that rate
            over the overall one. Then, for all the groups so far, their share of the cases (``depth``) and of the
            events (``gain``), the ``cumulative_lift``, and ``ks``: the gain less their share of the other cases.

        Examples
        --------
        >>> sl.roc(heart.chd, heart.ldl).gains(4)["gain"].round(2).tolist()
        [0.37, 0.66, 0.88, 1.0]
        """
        return gains_table(self._ranking, groups)

    def auc_confint(self, level: float = 0.95) -> pd.Series:
        """DeLong's interval for the AUC, or with clusters Obuchowski's: ``lower`` and ``upper``.

        Examples
        --------
        >>> sl.roc(heart.chd, heart.age).auc_confint().round(2).tolist()
        [0.68, 0.77]
        """
        half = critical_value(level, self._df) * self._ranking.auc_variance**0.5
        return pd.Series(np.clip([self.auc - half, self.auc + half], 0, 1), ["lower", "upper"])

    @property
    def _df(self) -> float | None:
        return None if self._ranking.clusters is None else self._ranking.sampling.df

    def best_threshold(self, cost_fp: float = 1, cost_fn: float = 1, prevalence: float | None = None) -> float:
        """The score at or above which predicting the event costs least. Of equals, it is the highest.

        Examples
        --------
        >>> sl.roc(heart.chd, heart.age).best_threshold(cost_fn=4)
        31.0
        """
        check_number("cost_fp", cost_fp, 0)
        check_number("cost_fn", cost_fn, 0)
        share = self.to_precision_recall(prevalence).prevalence
        thresholds, fpr, tpr = self._rates()
        cost = cost_fp * (1 - share) * fpr + cost_fn * share * (1 - tpr)
        if thresholds[1] == np.inf:  # no threshold lies above an infinite score
            cost[0] = np.inf
        return float(thresholds[np.argmax(cost <= cost.min() + 1e-14 * (cost_fp + cost_fn))])

    def dominates(self, other: Roc) -> bool:
        """Whether this curve is nowhere below the other, and somewhere above it.

        Examples
        --------
        >>> sl.roc(heart.chd, heart.age).dominates(sl.roc(heart.chd, -heart.age))
        True
        """
        # Along the diagonals fpr + tpr = constant, each curve is a plain function, vertical steps included.
        _, x, y = self._rates()
        _, u, v = as_roc(other)._rates()
        diagonals = np.r_[x + y, u + v]
        gap = np.interp(diagonals, x + y, y) - np.interp(diagonals, u + v, v)
        return bool(gap.min() > -1e-12 and gap.max() > 1e-12)

    def cost_ranges(self, other: Roc, prevalence: float | None = None) -> pd.DataFrame:
        """The ratios cost_fn / cost_fp at which each curve, at its best threshold, costs less.

        Returns
        -------
        DataFrame
            ``lower``, ``upper`` and ``winner``: "first" (this curve), "second" or "tie".

        Examples
        --------
        >>> ranges = sl.roc(heart.chd, heart.age).cost_ranges(sl.roc(heart.chd, heart.ldl))
        >>> {"first", "second"} <= set(ranges.winner)
        True
        """
        share = self.to_precision_recall(prevalence).prevalence
        hulls = [convex_hull(curve) for curve in (self, as_roc(other))]

        def lead(t: Array) -> Array:
            """How much less the first costs, when a share t of the stakes lies on the events."""
            first, second = ((np.outer(1 - t, x) + np.outer(t, 1 - y)).min(axis=1) for x, y in hulls)
            return second - first

        # Each cost is linear in t between the slopes of its hull, so the winner changes only there or at a root.
        t = np.unique(np.concatenate([[0, 1], *(np.diff(x) / np.diff(x + y) for x, y in hulls)]))
        gap = lead(t)
        at = np.flatnonzero(gap[:-1] * gap[1:] < -1e-26)
        t = np.unique(np.r_[t, t[at] - gap[at] * np.diff(t)[at] / np.diff(gap)[at]].round(13))
        sign = np.sign(lead((t[1:] + t[:-1]) / 2).round(13)).astype(int)
        starts = np.r_[0, np.flatnonzero(np.diff(sign)) + 1]
        ends = ratio(t * (1 - share), (1 - t) * share)[np.r_[starts, -1]]
        winners = np.array(["tie", "first", "second"])[sign[starts]]
        return pd.DataFrame({"lower": ends[:-1], "upper": ends[1:], "winner": winners})

    def to_precision_recall(self, prevalence: float | None = None) -> PrecisionRecall:
        """The same scores as precision against recall, at the sample's share of events or another.

        Examples
        --------
        >>> round(sl.roc(heart.chd, heart.age).to_precision_recall(prevalence=0.05).average_precision, 2)
        0.1
        """
        if prevalence is not None:
            check_number("prevalence", prevalence, 0, 1, strict=True)
        return PrecisionRecall(self._ranking, self.event, self._index, self.n_dropped, prevalence)

    def words(self) -> list[Part]:
        """The AUC, its interval and what it means."""
        verdicts = [
            (0.9, "above 0.9, which is excellent if it is real, so check for leakage"),
            (0.8 - 1e-12, "good"),
            (0.7 - 1e-12, "fair, where 0.8 is good"),
            (0.55, "weak, where 0.5 is chance"),
            (0.5 - 1e-12, "about chance"),
            (-1, "below chance, so something is wrong. Check which class is the event"),
        ]
        verdict = next(words for floor, words in verdicts if self.auc > floor)
        ends = self.auc_confint()
        interval = None if ends.hasnans else Text(" (95% CI {})", Interval(*ends))
        return [Text("AUC {}{}: {}.", self.auc, interval, verdict)]

    def _report(self) -> Report:
        meaning = "The AUC is the chance that a random event outscores a random other row."
        others = Text("Gini {}   KS {}", self.gini, self.ks)
        return Report("ROC curve", [self._facts(), *self.words(), meaning, others])


class PrecisionRecall(_Curve):
    """Precision against recall.

    Attributes
    ----------
    average_precision : float
        The mean precision over the events, without interpolation.
    curve : DataFrame
        ``threshold``, ``recall`` and ``precision``, at or above each distinct score.
    event : label
    prevalence : float
        The share of events at which the precision is reckoned.
    n_dropped : int
        The rows left out for missing values.

    Examples
    --------
    >>> round(sl.precision_recall(heart.chd, heart.age).average_precision, 2)
    0.52
    """

    @property
    def curve(self) -> pd.DataFrame:
        thresholds, fpr, tpr = (values[1:] for values in self._rates())
        return pd.DataFrame({"threshold": thresholds, "recall": tpr, "precision": self._precision(fpr, tpr)})

    @property
    def average_precision(self) -> float:
        # Recall rises only at the events' scores, so the other thresholds need not be found.
        events, others = self._ranking.classes
        thresholds = events.scores[np.r_[True, events.scores[1:] != events.scores[:-1]]]
        tpr, fpr = ((each.total - each.under(thresholds)) / each.total for each in (events, others))
        return float(-np.diff(tpr, append=0) @ self._precision(fpr, tpr))

    def _precision(self, fpr: Array, tpr: Array) -> Array:
        hits = self.prevalence * tpr
        return hits / (hits + (1 - self.prevalence) * fpr)

    def to_roc(self) -> Roc:
        """The same scores as a ROC curve, which does not depend on the prevalence.

        Examples
        --------
        >>> round(sl.precision_recall(heart.chd, heart.age).to_roc().auc, 3)
        0.723
        """
        return Roc(self._ranking, self.event, self._index, self.n_dropped)

    def _report(self) -> Report:
        line = Text("Average precision {}; guessing gives the prevalence, {}.", self.average_precision, self.prevalence)
        return Report("Precision-recall curve", [self._facts(), line])


class Curves(Reportable, frozendict[Any, Any]):
    """A curve for each class against the rest, by class label.

    Attributes
    ----------
    auc, average_precision : Series
        By class.

    Examples
    --------
    >>> curves = sl.roc(train.y, sl.lda("y ~ .", train).predict_proba())
    >>> len(curves), round(curves[1].auc, 2)
    (11, 0.94)
    """

    @property
    def auc(self) -> pd.Series:
        return pd.Series({label: curve._ranking.auc for label, curve in self.items()}, name="auc")

    @property
    def average_precision(self) -> pd.Series:
        areas = {label: as_roc(curve).to_precision_recall().average_precision for label, curve in self.items()}
        return pd.Series(areas, name="average_precision")

    def _report(self) -> Report:
        table = pd.DataFrame({"AUC": self.auc, "Average precision": self.average_precision})
        return Report(
            "Each class against the rest",
            [Table.of(table, "Areas", most=(50, 2)), Text("Mean AUC {}.", self.auc.mean())],
        )


def as_roc(curve: Any) -> Roc:
    """A curve of either kind as a ROC curve."""
    if not isinstance(curve, Roc | PrecisionRecall):
        raise StatlinError(f"This needs a curve from sl.roc; got a {type(curve).__name__}.")
    return curve if isinstance(curve, Roc) else curve.to_roc()


def ranking_of(curve: Roc) -> Ranking:
    """The outcomes, scores and weights behind a curve."""
    return curve._ranking


def index_of(curve: Roc) -> pd.Index | None:
    """The labels of a curve's rows; None if they are in a Dask frame."""
    return curve._index


def convex_hull(curve: Roc) -> tuple[Array, Array]:
    """The false and true positive rates at the thresholds that are best at some ratio of costs."""
    _, fpr, tpr = curve._rates()
    steps = np.diff(fpr + tpr)
    corners = isotonic_regression(ratio(np.diff(tpr), steps), weights=steps, increasing=False).blocks
    return fpr[corners], tpr[corners]
