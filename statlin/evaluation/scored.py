"""Predictions beside outcomes, and the evaluation that sums them up."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statlin.data.response import Response
from statlin.errors import StatlinError, counted
from statlin.evaluation.confusion import Confusion, tabulate
from statlin.evaluation.curves import Curves, Roc
from statlin.evaluation.ranking import Ranking
from statlin.numerics.block import Array
from statlin.report import Part, Percent, Report, Reportable, Text, count


@dataclass(frozen=True)
class Scored:
    """One entry for each row, or for each outcome of a grouped row. Classes are in the solver's order."""

    row: Array  # the position in the frame
    weight: Array
    actual: Array
    predicted: Array
    scores: Array  # a row for each class; for two classes, or a number, one row
    losses: dict[str, Array]  # the first is what models are ranked by

    @classmethod
    def joined(cls, parts: Sequence["Scored"]) -> "Scored":
        """Several sets of entries as one."""
        if len(parts) == 1:
            return parts[0]
        arrays = zip(*((part.row, part.weight, part.actual, part.predicted, part.scores) for part in parts))
        losses = {name: np.concatenate([part.losses[name] for part in parts]) for name in parts[0].losses}
        return cls(*(np.concatenate(each, axis=-1) for each in arrays), losses)  # type: ignore[call-arg,arg-type]

    def __getitem__(self, entries: Array) -> "Scored":
        arrays = (each[..., entries] for each in (self.row, self.weight, self.actual, self.predicted, self.scores))
        return Scored(*arrays, {name: loss[entries] for name, loss in self.losses.items()})  # type: ignore[call-arg,arg-type]

    def totals(self, classes: int) -> tuple[float, pd.Series, Array | None]:
        """The total weight, the weighted sum of each loss, and the confusion counts. These add up."""
        sums = pd.Series({name: self.weight @ loss for name, loss in self.losses.items()}, dtype=float)
        counts = tabulate(self.actual, self.predicted, self.weight, classes) if classes else None
        return float(self.weight.sum()), sums, counts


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
    roc : Roc or Curves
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
    totals: tuple[float, pd.Series, Array | None]
    scored: Scored | None = None  # None if the rows are in a Dask frame
    index: pd.Index | None = None
    n_dropped: float = 0
    n_unscored: float = 0
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not self.totals[0]:
            raise StatlinError("No row could be scored: each lacks a value, or has a level that the fit lacks.")

    @property
    def nobs(self) -> float:
        return count(self.totals[0])

    @property
    def means(self) -> pd.Series:
        """The mean of each loss. The first is the one that `tune` and `compare` rank by."""
        return self.totals[1] / self.totals[0]

    def _mean(self, name: str, needs: str) -> float:
        if name not in self.means:
            raise StatlinError(f"{name} needs {needs}. This evaluation has {', '.join(self.means.index)}.")
        return float(self.means[name])

    @property
    def error_rate(self) -> float:
        return self._mean("error_rate", "a classifier")

    @property
    def errors(self) -> float:
        return count(self.error_rate * self.totals[0])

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
        if self.totals[2] is None:
            raise StatlinError("A confusion table needs a classifier.")
        response, order = self.response, np.argsort(self.response.order)
        event = response.event if len(order) == 2 else None
        return Confusion(self.totals[2][np.ix_(order, order)], response.classes, event)

    @cached_property
    def roc(self) -> Any:
        scored, classes = self.scored, self.response.coded_classes
        if scored is None or self.index is None:
            raise StatlinError("A ROC curve would collect every score on one machine. Evaluate a computed sample.")
        if not classes or np.ptp(scored.actual) == 0:
            raise StatlinError("A ROC curve needs a classifier, and rows of more than one class.")
        weights = None if (scored.weight == 1).all() else scored.weight

        def curve(k: int) -> Roc:
            ranking = Ranking(scored.actual == k, scored.scores[min(k, len(scored.scores) - 1)], weights)
            return Roc(ranking, classes[k], self.index[scored.row])  # type: ignore[index]

        if len(classes) == 2:
            return curve(1)
        return Curves({classes[k]: curve(k) for k in np.argsort(self.response.order) if (scored.actual == k).any()})

    def _report(self) -> Report:
        parts: list[Part] = [f"{self.kind.capitalize()} performance on {counted(self.nobs, 'case')}."]
        if self.kind == "training":
            parts.append("Training figures flatter a model: use sl.cross_validate or new data for honest ones.")
        if self.n_dropped:
            parts.append(f"{counted(self.n_dropped, 'row')} dropped for missing values.")
        if self.n_unscored:
            parts.append(
                f"{counted(self.n_unscored, 'row')} could not be scored: the training rows lack their level, "
                "class or combination."
            )
        parts += [*self.notes, ""]
        if not self.response.classes:
            return Report(self.title, [*parts, Text("MSE {}   RMSE {}   MAE {}", self.mse, self.rmse, self.mae)])
        confusion = self.confusion
        line = "Errors: {} ({}). Always guessing the largest class gives {}."
        parts.append(Text(line, self.errors, Percent(self.error_rate), Percent(1 - confusion.base_rate)))
        if "log_loss" in self.means:
            parts.append(Text("Log loss {}   Brier score {}", self.log_loss, self.brier))
        if confusion.event is not None:
            parts.append(f"The event is {self.response.name} = {confusion.event}.")
            if self.scored is not None and np.ptp(self.scored.actual):
                parts += self.roc.words()
        return Report(self.title, [*parts, *confusion.parts()])
