"""Predictions beside outcomes, and the evaluation that sums them up."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statlin.design.response import Response
from statlin.errors import StatlinError, counted
from statlin.evaluation.confusion import Confusion, tabulate
from statlin.evaluation.curves import Curves, Roc
from statlin.evaluation.decisions import Rule
from statlin.evaluation.labels import by_class, marked
from statlin.evaluation.ranking import Ranking
from statlin.formula.values import Factor, as_array
from statlin.numerics.blocks.block import Array
from statlin.numerics.blocks.reduction import add
from statlin.reports import Part, Percent, Report, Reportable, Text, count


@dataclass(frozen=True)
class Totals:
    """Weighted sums over some entries. Those of two sets add up to those of both."""

    weight: float
    cases: float
    losses: pd.Series
    counts: Array | None  # the confusion table
    squares: Array | None  # the same, of each case's squared weight

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*map(add, vars(self).values(), vars(other).values()))


@dataclass(frozen=True)
class Scored:
    """One entry for each row, or for each outcome of a grouped row. Classes are in the solver's order."""

    row: Array  # the position in the frame
    weight: Array
    cases: Array  # how many independent cases: the weight itself, unless there are sampling weights
    actual: Array
    predicted: Array
    scores: Array  # a row for each class; for two classes, or a number, one row
    losses: dict[str, Array]  # the first is what models are ranked by

    def _arrays(self) -> dict[str, Array]:
        return {name: values for name, values in vars(self).items() if name != "losses"}

    @classmethod
    def joined(cls, parts: Sequence["Scored"]) -> "Scored":
        """Several sets of entries as one."""
        if len(parts) == 1:
            return parts[0]
        arrays = {name: np.concatenate([vars(part)[name] for part in parts], axis=-1) for name in parts[0]._arrays()}
        losses = {name: np.concatenate([part.losses[name] for part in parts]) for name in parts[0].losses}
        return cls(**arrays, losses=losses)

    def __getitem__(self, entries: Array) -> "Scored":
        at = np.flatnonzero(entries) if entries.dtype == bool else entries
        arrays = {name: values.take(at, axis=-1) for name, values in self._arrays().items()}
        return Scored(**arrays, losses={name: loss.take(at) for name, loss in self.losses.items()})

    def totals(self, classes: int) -> Totals:
        """The sums, given the number of classes."""
        losses = pd.Series([np.sum(self.weight * loss) for loss in self.losses.values()], list(self.losses), float)
        counts = squares = tabulate(self.actual, self.predicted, self.weight, classes) if classes else None
        if classes and not np.array_equal(self.weight, self.cases):
            squares = tabulate(self.actual, self.predicted, self.weight**2 / self.cases, classes)
        return Totals(float(self.weight.sum()), float(self.cases.sum()), losses, counts, squares)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Reportable):
    """How well a model predicts its training rows, held-out rows or a test set.

    Attributes
    ----------
    kind : str
        "training", "test", "cross-validated" or "leave-one-out".
    nobs, n_dropped, n_unscored : int
        Cases scored; rows dropped for missing values; cases that the model could not score.
    errors, error_rate : int, float
        For classifiers.
    confusion : Confusion
    log_loss, brier : float
        Means per case, for models with probabilities. Beyond two classes Brier's score sums over classes.
    cost : float
        The mean cost per case, if costs were given.
    roc : Roc or Curves
    predicted : Series
        The prediction for each row given; NaN where a row was not scored.
    scores : Series or DataFrame
        Likewise the probability of the event, or of each class; a model without probabilities has its scores.
    mse, rmse, mae : float
        For models of a number.

    Examples
    --------
    >>> sl.lda("y ~ .", train).evaluate(test).errors
    257
    """

    title: str
    kind: str
    response: Response
    totals: Totals
    scored: Scored | None = None  # None if the rows are in a Dask frame
    index: pd.Index | None = None
    n_dropped: float = 0
    n_unscored: float = 0
    notes: Sequence[str] = ()
    rule: Rule | None = None
    n_limits: int = 0  # folds whose fit was separated
    failures: Sequence[str] = ()  # why some folds have no fit

    def __post_init__(self) -> None:
        if not self.totals.weight:
            raise StatlinError("No row could be scored: each lacks a value, or has a level that the fit lacks.")

    @property
    def nobs(self) -> float:
        return count(self.totals.cases)

    @property
    def means(self) -> pd.Series:
        """The mean of each loss. The first is the one that `tune` and `compare` rank by."""
        return self.totals.losses.copy() / self.totals.weight

    def _mean(self, name: str, needs: str) -> float:
        if name not in self.totals.losses:
            raise StatlinError(f"{name} needs {needs}. This evaluation has {', '.join(self.means.index)}.")
        return float(self.means[name])

    @property
    def error_rate(self) -> float:
        return self._mean("error_rate", "a classifier")

    @property
    def errors(self) -> float:
        return count(self.error_rate * self.totals.weight)

    @property
    def cost(self) -> float:
        if self.rule is None or self.rule.costs is None or self.totals.counts is None:
            raise StatlinError("cost needs costs=, as in evaluate(costs={(1, 0): 4}).")
        return float(np.vdot(self.rule.costs, self.totals.counts) / self.totals.weight)

    @property
    def log_loss(self) -> float:
        return self._mean("log_loss", "a model with probabilities")

    @property
    def brier(self) -> float:
        return self._mean("brier", "a model with probabilities")

    @property
    def mse(self) -> float:
        return self._mean("mse", "a model of a number")

    @property
    def rmse(self) -> float:
        return self.mse**0.5

    @property
    def mae(self) -> float:
        return self._mean("mae", "a model of a number")

    @property
    def confusion(self) -> Confusion:
        counts, squares = self.totals.counts, self.totals.squares
        if counts is None or squares is None:
            raise StatlinError("A confusion table needs a classifier.")
        response, order = self.response, np.argsort(self.response.order)
        event, cells = response.event if len(order) == 2 else None, np.ix_(order, order)
        return Confusion(counts[cells], response.classes, event, squares=squares[cells])

    def _entries(self, job: str) -> tuple[Scored, pd.Index]:
        if self.scored is None or self.index is None:
            raise StatlinError(f"{job} would collect every row on one machine. Evaluate a computed sample.")
        return self.scored, self.index.view()

    @property
    def predicted(self) -> pd.Series:
        (scored, index), classes = self._entries("This"), self.response.coded_classes
        values = np.full(len(index), -1 if classes else np.nan)
        values[scored.row] = scored.predicted
        found = pd.Series(as_array(Factor(values, classes)) if classes else values, index, name=self.response.name)
        return marked(found, self.response, holds_classes=True)

    @property
    def scores(self) -> Any:
        scored, index = self._entries("This")
        values = np.full((len(scored.scores), len(index)), np.nan)
        values[:, scored.row] = scored.scores
        if len(values) > 1:
            return by_class(values, index, self.response)
        return marked(pd.Series(values[0], index, name="score"), self.response)

    @property
    def roc(self) -> Any:
        return Curves(self._roc) if isinstance(self._roc, Curves) else self._roc

    @cached_property
    def _roc(self) -> Any:
        (scored, index), classes = self._entries("A ROC curve"), self.response.coded_classes
        if not classes or np.ptp(scored.actual) == 0:
            raise StatlinError("A ROC curve needs a classifier, and rows of more than one class.")
        amounts = () if (scored.weight == 1).all() and (scored.cases == 1).all() else (scored.weight, scored.cases)
        index, present = index[scored.row], np.bincount(scored.actual, minlength=len(classes))

        def curve(k: int) -> Roc:
            ranking = Ranking(scored.actual == k, scored.scores[min(k, len(scored.scores) - 1)], *amounts)
            return Roc(ranking, classes[k], index)

        if len(classes) == 2:
            return curve(1)
        return Curves({classes[k]: curve(k) for k in np.argsort(self.response.order) if present[k]})

    def _report(self) -> Report:
        parts: list[Part] = [f"{self.kind.capitalize()} performance on {counted(self.nobs, 'case')}."]
        if self.kind == "training":
            parts.append("Training figures flatter a model: use sl.cross_validate or new data for honest ones.")
        if self.n_dropped:
            parts.append(f"{counted(self.n_dropped, 'row')} dropped for missing values.")
        if self.n_unscored:
            parts.append(
                f"{counted(self.n_unscored, 'case')} could not be scored: the training rows lack their level, "
                "class or combination."
            )
        if self.n_limits:
            parts.append(f"{counted(self.n_limits, 'fold')} had separation, and used the limit.")
        parts += self.failures[:3]
        if self.totals.weight != self.totals.cases:
            parts.append(f"Each case counts as its weight, and the weights add up to {self.totals.weight:,.6g}.")
        parts += [*self.notes, *([self.rule.words] if self.rule else []), ""]
        if not self.response.classes:
            return Report(self.title, [*parts, Text("MSE {}   RMSE {}   MAE {}", self.mse, self.rmse, self.mae)])
        confusion = self.confusion
        line = "Errors: {} ({}). Always guessing the largest class gives {}."
        parts.append(Text(line, self.errors, Percent(self.error_rate), Percent(1 - confusion.base_rate)))
        if "log_loss" in self.means:
            parts.append(Text("Log loss {}   Brier score {}", self.log_loss, self.brier))
        if self.rule is not None and self.rule.costs is not None:
            parts.append(Text("Mean cost {}", self.cost))
        if confusion.event is not None:
            parts.append(f"The event is {self.response.name} = {confusion.event}.")
            if self.scored is not None and np.ptp(self.scored.actual):
                parts += self.roc.words()
        return Report(self.title, [*parts, *confusion.parts()])
