"""The confusion table and its metrics."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statlin.design.levels import Levels
from statlin.errors import StatlinError, counted, listing
from statlin.evaluation.labels import as_classes, event_of, pair
from statlin.evaluation.sampling import Sampling
from statlin.evaluation.tally import Tally
from statlin.formula.values import Factor, find_level
from statlin.numerics.blocks.block import Array
from statlin.reports import Interval, Part, Report, Reportable, Table, count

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
    def value(self: Confusion) -> Any:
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
    counts : ndarray
        The same without their labels.
    classes : tuple
    event : label or None
    n_dropped : int
        The rows left out for missing values.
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

    _tally: Tally
    classes: tuple[Any, ...]
    event: Any = None
    n_dropped: float = 0

    _internal = frozenset({"counts_table", "parts"})

    sensitivity, specificity, ppv, npv, fpr, fnr, f1, lr_positive, lr_negative = map(_rate, _RATES)

    @property
    def counts(self) -> Array:
        return self._tally.counts.copy()

    @property
    def table(self) -> pd.DataFrame:
        labels = pd.Index(self.classes)
        return pd.DataFrame(_whole(self.counts), labels.rename("actual"), labels.rename("predicted"))

    @property
    def accuracy(self) -> float:
        return self._tally.rates["accuracy"].item()

    @property
    def base_rate(self) -> float:
        return self._tally.rates["base_rate"].item()

    @property
    def kappa(self) -> float:
        return self._tally.rates["kappa"].item()

    @property
    def by_class(self) -> pd.DataFrame:
        rates = {name: self._tally.rates[name] for name in _RATES}
        return pd.DataFrame({"n": _whole(self.counts.sum(axis=1)), **rates}, pd.Index(self.classes, name="class"))

    @property
    def averages(self) -> pd.DataFrame:
        present = self.by_class[self.counts.any(axis=1)]
        rates = present[list(_RATES[:7])]
        weighted = rates.mul(present["n"] / present["n"].sum(), axis=0).sum(skipna=False)
        return pd.DataFrame({"macro": rates.mean(skipna=False), "weighted": weighted}).T

    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """Each metric with its interval: ``estimate``, ``lower`` and ``upper``.

        Proportions get Wilson's interval, and F1 that of the Jaccard index, of which it is a function.
        Likelihood ratios are normal on the log scale, and kappa has the variance of Fleiss, Cohen and Everitt.
        Weights and clusters lower the effective number of cases. Without an event, the rates have a row for each class.

        Examples
        --------
        >>> sl.logit("chd ~ age", heart).evaluate().confusion.confint().loc["accuracy"].round(2).tolist()
        [0.68, 0.64, 0.72]
        """
        rates, ends = self._tally.rates, self._tally.intervals(level)
        rows = {name: [rates[name].item(), *ends[name].ravel()] for name in ("accuracy", "base_rate")}
        for name in _RATES:
            for label, *row in zip(self.classes, rates[name], *ends[name]):
                if self.event is None or label == self.event:
                    rows[f"{name}[{label}]" if self.event is None else name] = row
        rows["kappa"] = [self.kappa, *ends["kappa"].ravel()]
        return pd.DataFrame(list(rows.values()), list(rows), ["estimate", "lower", "upper"])

    def counts_table(self, caption: str = "Rows are the actual classes, and columns the predicted") -> Table:
        """The counts as part of a report."""
        return Table.of(self.table.rename_axis(None), caption, most=(25, 25))

    def parts(self) -> list[Part]:
        """The tables of the report."""
        ends = self.confint()
        shown = {words: ends.loc[name] for name, words in _WORDS.items() if name in ends.index}
        rows = [(words, row["estimate"], Interval(row["lower"], row["upper"])) for words, row in shown.items()]
        parts: list[Part] = [self.counts_table(), Table(["", "Estimate", "95% CI"], rows)]
        if self.event is None:
            shown_rates = ["sensitivity", "specificity", "ppv", "npv", "f1"]
            rates = pd.concat([self.by_class[["n", *shown_rates]].iloc[:50], self.averages[shown_rates]])
            rates.columns = ["n", "Sensitivity", "Specificity", "PPV", "NPV", "F1"]
            blank = {"n": lambda n: None if np.isnan(n) else count(n)}
            which = "Each class" if len(self.classes) <= 50 else f"The first 50 of {len(self.classes)} classes"
            parts.append(Table.of(rates, f"{which} against the rest, and the averages over all", blank))
        return parts

    def _report(self) -> Report:
        event = "" if self.event is None else f" The event is {self.event}."
        dropped = f" {counted(self.n_dropped, 'row')} dropped for missing values." if self.n_dropped else ""
        return Report("Confusion table", [f"{counted(self.counts.sum(), 'row')}.{event}{dropped}", *self.parts()])


def _whole(counts: Array) -> Array:
    rounded = counts.round()
    return rounded.astype(int) if (np.abs(counts - rounded) <= 1e-9 * counts).all() else counts


def confusion(actual: Any, predicted: Any, *, event: Any = None, freq: Any = None) -> Confusion:
    """Tabulate actual against predicted classes, with the usual metrics.

    Parameters
    ----------
    actual, predicted : array-like
        Class labels. Two Series are matched by label. Rows that lack either are dropped and counted.
    event : label, optional
        The positive class. By default the fit's, or else the second of two.
    freq : array-like, optional
        How many cases each row stands for. Fractions are taken as sampling weights.

    Examples
    --------
    >>> fit = sl.logit("chd ~ age + famhist", heart)
    >>> round(sl.confusion(heart.chd, fit.predict(heart)).sensitivity, 2)
    0.46
    """
    paired = pair(actual, {"predicted": predicted}, freq)
    inherited = event_of(predicted, None)
    factors = [paired.actual, as_classes(paired.others[0], "predicted")]
    if factors[0].is_logical and not isinstance(inherited, bool):  # recoded, as in y == "yes"
        inherited = None
    if factors[1].is_logical and inherited is not None and not predicted.attrs.get("holds_classes"):
        factors[1] = _event_or_not(factors[1], inherited, factors[0])
    classes = _classes(*factors)
    if event is None and inherited is not None and len(classes) == 1 and inherited not in classes:
        classes = (*classes, inherited)
    if event is None and (inherited is not None or len(classes) == 2):
        event = inherited if inherited in classes else classes[-1] if len(classes) == 2 else None
    elif event is not None:
        event = classes[find_level(event, classes, "actual")]
    rows, columns = (factor.recoded(classes) for factor in factors)
    weights = paired.weights
    sampling = None if weights is None else Sampling(weights, weights if paired.cases is None else paired.cases)
    return Confusion(Tally.of(rows, columns, len(classes), sampling), classes, event, paired.dropped)


def _event_or_not(predicted: Factor, event: Any, actual: Factor) -> Factor:
    """True and False as the event and the other class, as they are meant in ``fit.fitted > 0.3``."""
    if event == 0:
        raise StatlinError(
            f"predicted holds True and False from a fit whose event is {event!r}, so True could mean either class. "
            "Use the fit's predict(threshold=), which gives labels."
        )
    others = [level for level in actual.levels if level != event]
    if len(others) != 1 or event not in actual.levels:
        return predicted
    return Factor(predicted.codes, tuple(event if level else others[0] for level in predicted.levels))


def _classes(actual: Factor, predicted: Factor) -> tuple[Any, ...]:
    """The classes of both, in the order of the actual ones."""
    first, second = Levels.of(actual, None), Levels.of(predicted, None)
    other_kind = isinstance(first.values[0], str) != isinstance(second.values[0], str)
    if (other_kind or len(first.present().values) > 1) and set(first.values).isdisjoint(second.values):
        raise StatlinError(
            f"actual holds {listing(first.values, quote=True)} and predicted holds "
            f"{listing(second.values, quote=True)}, so none can match. Code them alike."
        )
    both = first if set(second.values) <= set(first.values) and len(first.values) == 2 else first + second
    if actual.is_text and predicted.is_text:
        both.check_typing("actual with predicted", numbers_are_labels=True)
    classes = both.values if len(both.values) == 2 else both.present().values
    if len(classes) == 1 and classes[0] in (0, 1):  # a batch without events is still a two-class table
        return (False, True) if actual.is_logical else (0, 1)
    return classes
