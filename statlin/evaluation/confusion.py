"""The confusion table and its metrics."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statlin.data.levels import Levels
from statlin.errors import StatlinError, counted, listing
from statlin.evaluation.labels import classes_of, event_of, pair
from statlin.formula.values import find_level
from statlin.numerics.block import Array
from statlin.report import Interval, Part, Report, Reportable, Table, Text, count
from statlin.significance import critical_value, ratio

_RATES = ("sensitivity", "specificity", "ppv", "npv", "fpr", "fnr", "f1", "lr_positive", "lr_negative")
_WORDS = {
    "accuracy": "Accuracy",
    "base_rate": "Base rate (always the largest class)",
    "sensitivity": "Sensitivity (recall)",
    "specificity": "Specificity",
    "ppv": "Positive predictive value (precision)",
    "npv": "Negative predictive value",
    "f1": "F1",
    "lr_positive": "Positive likelihood ratio",
    "lr_negative": "Negative likelihood ratio",
    "kappa": "Cohen's kappa",
}


def _rate(name: str) -> Any:
    def value(self: "Confusion") -> Any:
        by_class = self.by_class[name]
        return by_class if self.event is None else float(by_class.iloc[self.classes.index(self.event)])

    return property(value)


@dataclass(frozen=True, eq=False, repr=False)
class Confusion(Reportable):
    """Actual against predicted classes. A ratio with nothing to divide by is NaN.

    Attributes
    ----------
    table : DataFrame
        Counts, with a row for each actual class.
    accuracy, base_rate, kappa : float
        ``base_rate`` is the accuracy of always guessing the largest class.
    sensitivity, specificity, ppv, npv, fpr, fnr, f1, lr_positive, lr_negative : float or Series
        For the event; a Series by class if there are more than two and no event was named.
    by_class, averages : DataFrame
        Those rates for each class against the rest, and their plain and weighted means.

    Examples
    --------
    >>> sl.confusion(["no", "no", "yes", "yes"], ["no", "yes", "yes", "yes"]).specificity
    0.5
    """

    counts: Array
    classes: tuple[Any, ...]
    event: Any = None
    n_dropped: int = 0

    sensitivity, specificity, ppv, npv, fpr, fnr, f1, lr_positive, lr_negative = map(_rate, _RATES)

    @property
    def table(self) -> pd.DataFrame:
        counts = self.counts.round().astype(int) if np.allclose(self.counts, self.counts.round(), 0) else self.counts
        labels = pd.Index(self.classes)
        return pd.DataFrame(counts, labels.rename("actual"), labels.rename("predicted"), copy=True)

    @property
    def accuracy(self) -> float:
        return float(self.counts.trace() / self.counts.sum())

    @property
    def base_rate(self) -> float:
        return float(self.counts.sum(axis=1).max() / self.counts.sum())

    @property
    def kappa(self) -> float:
        chance = self.counts.sum(axis=0) @ self.counts.sum(axis=1) / self.counts.sum() ** 2
        return float(ratio(self.accuracy - chance, 1 - chance))

    def _cells(self) -> tuple[Array, Array, Array, Array]:
        """True positives, false negatives, false positives and true negatives, for each class."""
        tp = self.counts.diagonal()
        fn, fp = self.counts.sum(axis=1) - tp, self.counts.sum(axis=0) - tp
        return tp, fn, fp, np.maximum(self.counts.sum() - tp - fn - fp, 0)

    def _proportions(self) -> dict[str, tuple[Array, Array]]:
        """Each rate that is a proportion, as its hits and misses."""
        tp, fn, fp, tn = self._cells()
        return dict(zip(_RATES, [(tp, fn), (tn, fp), (tp, fp), (tn, fn), (fp, tn), (fn, tp)]))

    @property
    def by_class(self) -> pd.DataFrame:
        tp, fn, fp, _ = self._cells()
        rates = {name: ratio(hits, hits + misses) for name, (hits, misses) in self._proportions().items()}
        rates["f1"] = ratio(2 * tp, 2 * tp + fn + fp)
        rates["lr_positive"] = ratio(rates["sensitivity"], rates["fpr"])
        rates["lr_negative"] = ratio(rates["fnr"], rates["specificity"])
        return pd.DataFrame({"n": self.table.sum(axis=1).to_numpy(), **rates}, pd.Index(self.classes, name="class"))

    @property
    def averages(self) -> pd.DataFrame:
        present = self.by_class.query("n > 0")
        rates = present[list(_RATES[:7])]
        weighted = rates.mul(present["n"] / present["n"].sum(), axis=0).sum(skipna=False)
        return pd.DataFrame({"macro": rates.mean(skipna=False), "weighted": weighted}).T

    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """Each metric with its interval: ``estimate``, ``lower`` and ``upper``.

        Proportions get Wilson's interval, and F1 that of the Jaccard index, of which it is a function.
        Likelihood ratios are normal on the log scale, and kappa has the variance of Fleiss, Cohen and Everitt.
        Without an event, the rates have a row for each class.

        Examples
        --------
        >>> sl.logit("chd ~ age", heart).evaluate().confusion.confint().loc["accuracy"].round(2).tolist()
        [0.68, 0.64, 0.72]
        """
        z, n, rates = critical_value(level), self.counts.sum(), self.by_class
        tp, fn, fp, tn = self._cells()
        ends = {name: wilson(hits, hits + misses, z) for name, (hits, misses) in self._proportions().items()}
        jaccard = wilson(tp, tp + fn + fp, z)
        ends["f1"] = 2 * jaccard / (1 + jaccard)
        for name, top, bottom in (("lr_positive", tp, fp), ("lr_negative", fn, tn)):
            variance = ratio(tp + fn - top, top * (tp + fn)) + ratio(fp + tn - bottom, bottom * (fp + tn))
            spread = np.where(np.isfinite(variance), z * np.sqrt(variance), np.nan)
            ends[name] = rates[name].to_numpy() * np.exp([-spread, spread])
        rows = {
            name: [v, *wilson(v * n, n, z)] for name, v in [("accuracy", self.accuracy), ("base_rate", self.base_rate)]
        }
        for name in _RATES:
            for k, label in enumerate(self.classes):
                if self.event is None or label == self.event:
                    rows[name if self.event is not None else f"{name}[{label}]"] = [
                        rates[name].iloc[k],
                        *ends[name][:, k],
                    ]
        rows["kappa"] = [self.kappa, *np.clip(self.kappa + np.array([-z, z]) * self._kappa_error(), -1, 1)]
        return pd.DataFrame.from_dict(rows, "index", columns=["estimate", "lower", "upper"])

    def _kappa_error(self) -> float:
        shares = self.counts / self.counts.sum()
        rows, columns = shares.sum(axis=1), shares.sum(axis=0)
        pull = np.eye(len(rows)) - (1 - self.kappa) * (columns[:, None] + rows)
        variance = np.sum(shares * pull**2) - np.sum(shares * pull) ** 2
        return float(ratio(np.sqrt(np.maximum(variance, 0) / self.counts.sum()), 1 - rows @ columns))

    def counts_table(self, caption: str = "Rows are the actual classes, and columns the predicted") -> Table:
        """The counts as part of a report."""
        return Table.of(self.table.rename_axis(None), caption, most=(25, 25))

    def parts(self) -> list[Part]:
        """The tables of the report."""
        ends = self.confint()
        shown = [(words, *ends.loc[name]) for name, words in _WORDS.items() if name in ends.index]
        rows = [(words, value, Interval(lower, upper)) for words, value, lower, upper in shown]
        parts: list[Part] = [self.counts_table(), Table(["", "Estimate", "95% CI"], rows)]
        if self.event is None:
            shown_rates = ["sensitivity", "specificity", "ppv", "npv", "f1"]
            rates = pd.concat([self.by_class[["n", *shown_rates]].iloc[:50], self.averages[shown_rates]])
            rates.columns = ["n", "Sensitivity", "Specificity", "PPV", "NPV", "F1"]
            blank = {"n": lambda n: None if np.isnan(n) else count(n)}
            parts.append(Table.of(rates, "Each class against the rest, and the averages", blank))
        return parts

    def _report(self) -> Report:
        event = "" if self.event is None else f" The event is {self.event}."
        dropped = f" {counted(self.n_dropped, 'row')} dropped for missing values." * bool(self.n_dropped)
        return Report(
            "Confusion table", [Text("{} rows.{}{}", count(self.counts.sum()), event, dropped), *self.parts()]
        )


def wilson(hits: Any, n: Any, z: float) -> Array:
    """The ends of Wilson's interval for a proportion."""
    half = z * np.sqrt(np.maximum(ratio(hits * (n - hits), n), 0) + z**2 / 4)
    return np.clip((hits + z**2 / 2 + np.array([-half, half])) / (n + z**2), 0, 1)


def tabulate(actual: Array, predicted: Array, weights: Array | None, size: int) -> Array:
    """The confusion counts of two sets of class numbers."""
    cells = actual.astype(np.intp) * size + predicted
    return np.bincount(cells, weights, minlength=size * size).reshape(size, size).astype(float)


def confusion(actual: Any, predicted: Any, *, event: Any = None, freq: Any = None) -> Confusion:
    """Tabulate actual against predicted classes, with the usual metrics.

    Parameters
    ----------
    actual, predicted : array-like
        Class labels. Two Series are matched by label. Rows that lack either are dropped and counted.
    event : label, optional
        The positive class. By default the fit's, or else the second of two.
    freq : array-like, optional
        How many cases each row stands for.

    Examples
    --------
    >>> fit = sl.logit("chd ~ age + famhist", heart)
    >>> round(sl.confusion(heart.chd, fit.predict(heart)).sensitivity, 2)
    0.46
    """
    event = event_of(predicted, event)
    paired = pair(actual, {"predicted": predicted}, freq)
    factors = [paired.actual, classes_of(paired.others[0], "predicted")]
    seen = [Levels.of(factor, None) for factor in factors]
    if len(seen[0].present().values) > 1 and set(seen[0].values).isdisjoint(seen[1].values):
        raise StatlinError(
            f"actual holds {listing(seen[0].values, quote=True)} and predicted holds "
            f"{listing(seen[1].values, quote=True)}, so none can match. Code them alike."
        )
    both = seen[0] + seen[1]
    if all(factor.is_text for factor in factors):
        both.check_typing("actual with predicted", numbers_are_labels=True)
    classes = both.values if len(both.values) == 2 else both.present().values
    if len(classes) == 1 and classes[0] in (0, 1):  # a batch without events is still a two-class table
        classes = (False, True) if factors[0].is_logical else (0, 1)
    if event is not None:
        event = classes[find_level(event, classes, "actual")]
    elif len(classes) == 2:
        event = classes[1]
    counts = tabulate(factors[0].recoded(classes), factors[1].recoded(classes), paired.weights, len(classes))
    return Confusion(counts, classes, event, paired.dropped)
