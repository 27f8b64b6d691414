"""The evaluation that sums up a model's predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statlin.design.response import Response
from statlin.errors import StatlinError, counted, listing
from statlin.evaluation.calibration import calibration_of
from statlin.evaluation.confusion import Confusion
from statlin.evaluation.curves import Curves, Roc
from statlin.evaluation.decisions import Rule
from statlin.evaluation.entries import Scored, Totals
from statlin.evaluation.labels import by_class, marked
from statlin.formula.values import Factor, as_array
from statlin.reports import Part, Percent, Report, Reportable, Table, Text, count
from statlin.significance import ratio


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Reportable):
    """How well a model predicts its training rows, held-out rows or a test set.

    Attributes
    ----------
    kind : str
        "training", "test", "cross-validated" or "leave-one-out".
    nobs, n_dropped, n_unscored, n_outside : int
        Cases scored; rows dropped for missing values; cases that the model could not score; and cases that were
        scored, with a number beyond its range in the training rows.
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
    outside: Mapping[str, float] = field(default_factory=dict)  # the cases beyond each column's range
    n_outside: float = 0

    _internal = frozenset(
        {"title", "response", "totals", "scored", "index", "notes", "rule", "n_limits", "failures", "outside", "means"}
    )

    def __post_init__(self) -> None:
        if not self.totals.weight:
            raise StatlinError("No row could be scored: each lacks a value, or has a level that the fit lacks.")

    @property
    def nobs(self) -> float:
        return count(self.totals.cases)

    @property
    def means(self) -> pd.Series:
        """The mean of each loss."""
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
        if self.rule is None or self.rule.costs is None or self.totals.tally is None:
            raise StatlinError("cost needs costs=, as in evaluate(costs={(1, 0): 4}).")
        return float(np.vdot(self.rule.costs, self.totals.tally.counts) / self.totals.weight)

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
        if self.totals.tally is None:
            raise StatlinError("A confusion table needs a classifier.")
        response = self.response
        event = response.event if len(response.classes) == 2 else None
        return Confusion(self.totals.tally.renumbered(np.array(response.order)), response.classes, event)

    def _entries(self, job: str) -> tuple[Scored, pd.Index]:
        if self.scored is None or self.index is None:
            raise StatlinError(f"{job} would collect every row on one machine. Evaluate a computed sample.")
        return self.scored, self.index.view()

    @property
    def predicted(self) -> pd.Series:
        (scored, index), classes = self._entries("This"), self.response.coded_classes
        values = np.full(len(index), -1 if classes else np.nan)
        values[scored.row] = scored.predicted
        predicted = pd.Series(as_array(Factor(values, classes)) if classes else values, index, name=self.response.name)
        return marked(predicted, self.response, holds_classes=True)

    @property
    def scores(self) -> Any:
        scored, index = self._entries("This")
        values = np.full((len(scored.scores), len(index)), np.nan)
        values[:, scored.row] = scored.scores
        if scored.fold is not None and not np.diff(scored.row).all():  # a row's cases may lie in several folds
            sums = [np.bincount(scored.row, scored.weight * each, len(index)) for each in scored.scores]
            values = ratio(sums, np.bincount(scored.row, scored.weight, len(index)))
        if len(values) > 1:
            return by_class(values, index, self.response)
        return marked(pd.Series(values[0], index, name="score"), self.response)

    @property
    def roc(self) -> Any:
        return self._roc

    @property
    def _has_two_classes(self) -> bool:
        return self.totals.tally is not None and int(np.count_nonzero(self.totals.tally.counts.sum(axis=1))) > 1

    @cached_property
    def _roc(self) -> Any:
        classes = self.response.coded_classes
        scored = self.scored
        tally = self.totals.tally
        if tally is None or not self._has_two_classes:
            raise StatlinError("Curves, gains and calibration need a classifier, and rows of more than one class.")

        def curve(k: int) -> Roc:
            score = 0 if len(classes) == 2 else k
            if scored is not None and self.index is not None:
                return Roc(scored.ranking(k, score), classes[k], self.index[scored.row])
            ranking = self.totals.histograms[score].ranking()
            if tally.clusters:  # bins forget their clusters, so they can give no interval
                ranking = replace(ranking, clusters=np.zeros(len(ranking.scores), np.intp))
            return Roc(ranking, classes[k], None)

        if len(classes) == 2:
            return curve(1)
        return Curves({classes[k]: curve(k) for k in self.response.data_order if tally.counts[k].any()})

    def calibration(self, groups: int = 10) -> Any:
        """Compare the predicted probabilities with the observed rates; beyond two classes, for each class.

        Examples
        --------
        >>> round(sl.cross_validate(sl.logit("chd ~ age + ldl", heart)).calibration().slope, 1)
        1.0
        """
        if "log_loss" not in self.totals.losses:
            raise StatlinError("Calibration is not defined here: it needs a model with probabilities.")
        return calibration_of(self._roc, groups, f"Calibration: {self.title.split(': ', 1)[-1]}", self.kind)

    def gains(self, groups: int = 10) -> pd.DataFrame:
        """The gains table of a two-class model, from its highest scores. `Roc.gains` describes the columns.

        Examples
        --------
        >>> sl.logit("chd ~ age + ldl", heart).evaluate().gains(4)["lift"].round(1).tolist()
        [1.7, 1.3, 0.8, 0.2]
        """
        if len(self.response.classes) != 2:
            raise StatlinError("gains needs two classes. For one of several against the rest, use roc[label].gains().")
        return self._roc.gains(groups)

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
        if self.n_outside:
            causes = listing([f"{name} ({count(n):,})" for name, n in self.outside.items()], 10)
            parts.append(f"{counted(self.n_outside, 'case')} beyond the training range of {causes}.")
        if not self.totals.is_unweighted:
            parts.append("Each case counts as its weight.")
        if self.totals.tally is not None and self.totals.tally.clusters:
            parts.append(f"Intervals allow for {counted(self.totals.tally.clusters, 'group')} of rows.")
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
            if self._has_two_classes:
                parts += self.roc.words()
            if self._has_two_classes and self.totals.histograms:
                error = self.totals.histograms[0].auc_error
                parts.append(f"The AUC is from binned scores, and within {error:.1g} of the exact one.")
        return Report(self.title, [*parts, *confusion.parts()])


class Evaluations(Reportable, frozendict[Any, Evaluation]):
    """An evaluation for each group of rows, by its label.

    Attributes
    ----------
    table : DataFrame
        For each group ``nobs`` and the mean losses; for two classes also the ``event_rate`` and the ``auc``.

    Examples
    --------
    >>> sl.logit("chd ~ age + ldl", heart).evaluate(by="famhist").table["auc"].round(2).to_dict()
    {'Absent': 0.7, 'Present': 0.76}
    """

    @property
    def table(self) -> pd.DataFrame:
        rows = {}
        for label, each in self.items():
            rows[label] = {"nobs": each.nobs, **each.means}
            if each.rule is not None and each.rule.costs is not None:
                rows[label]["cost"] = each.cost
            if len(each.response.classes) == 2 and each.totals.tally is not None:
                rows[label]["event_rate"] = each.totals.tally.counts[1].sum() / each.totals.weight
                rows[label]["auc"] = each.roc.auc if each._has_two_classes else np.nan
        return pd.DataFrame.from_dict(rows, "index")

    def _report(self) -> Report:
        first = next(iter(self.values()))
        names = {"nobs": "Cases", "mse": "MSE", "mae": "MAE", "auc": "AUC", "brier": "Brier score"}
        table = self.table.rename(columns=lambda name: names.get(name, name.replace("_", " ").capitalize()))
        lines = [f"{first.kind.capitalize()} performance by group.", *first.notes]
        return Report(first.title, [*lines, Table.of(table, kinds={"Cases": count}, most=(60, 10))])
