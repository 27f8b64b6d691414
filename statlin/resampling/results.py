"""What `tune` and `compare` share: the metric that ranks the fits, and the lines above their tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statlin.core.model import Model
from statlin.errors import StatlinError, check_choice, counted, listing
from statlin.evaluation.clipping import LEAST_PROBABILITY, clipped, is_too_unlikely
from statlin.evaluation.entries import Scored
from statlin.evaluation.scored import Evaluation
from statlin.numerics.blocks.block import Array
from statlin.reports import Reportable

METRICS = {
    "log_loss": "Log loss",
    "error_rate": "Error rate",
    "auc": "AUC",
    "brier": "Brier score",
    "cost": "Cost",
    "mse": "MSE",
    "mae": "MAE",
}
HEADINGS = METRICS | {
    "training_error": "Training error",
    "test_error": "Test error",
    "cv_error": "CV error",
    "clipped_log_loss": "Clipped",
    "se": "SE",
    "metric_se": "SE",
    "training_errors": "Count",
    "errors": "Count",
}


@dataclass(frozen=True, eq=False, repr=False)
class RankedFits(Reportable):
    """A row for each fit. ``metric`` names the column by which they are ranked."""

    _table: pd.DataFrame
    metric: str
    _notes: Sequence[str]

    @property
    def table(self) -> pd.DataFrame:
        return self._table.copy()


def choose_metric(models: Sequence[Model], metric: str | None, costs: Any) -> str:
    """The metric that was asked for, if every model has it; or the default."""
    check_choice("metric", metric, (None, *METRICS))
    classes = len(models[0].design.response.classes)
    offered = ["error_rate"] if classes else ["mse", "mae"]
    if classes and all(model.estimates.outcome.has_probabilities for model in models):
        offered = ["log_loss", "error_rate", "brier"]
    if classes == 2:
        offered.append("auc")
    if costs is not None:
        offered.insert(0, "cost")
    if metric is not None and metric not in offered:
        needs = {"cost": "costs=", "auc": "two classes", "error_rate": "classes", "mse": "a number", "mae": "a number"}
        raise StatlinError(
            f"metric={metric!r} needs {needs.get(metric, 'probabilities from every model')}. "
            f"Choose from {listing(offered, quote=True)}."
        )
    return metric or offered[0]


def error_name(evaluation: Evaluation) -> str:
    """The loss that the columns of errors hold."""
    return "error_rate" if evaluation.response.classes else "mse"


def by_entry(evaluation: Evaluation, metric: str) -> Array:
    """Each entry's part in a metric: its loss, or for the AUC its placement."""
    scored = evaluation.scored
    assert scored is not None
    if metric == "auc":
        return scored.ranking().placements()
    if metric == "cost":
        assert evaluation.rule is not None and evaluation.rule.costs is not None
        return evaluation.rule.costs[scored.actual, scored.predicted]
    if metric == "log_loss":
        return clipped(scored.losses[metric])
    return scored.losses[metric]


def value_of(evaluation: Evaluation, metric: str) -> float:
    """A metric, as fits are ranked by it."""
    if metric == "auc":
        return evaluation.roc.auc
    if metric == "log_loss" and evaluation.scored is not None:
        return float(np.average(by_entry(evaluation, metric), weights=evaluation.scored.weight))
    return getattr(evaluation, metric)


def standard_error(scored: Scored, values: Array, metric: str) -> float:
    """That of a metric or of a difference in it, from each entry's part. It allows for weights and groups."""
    variance = scored.ranking().variance(values) if metric == "auc" else scored.sampling.variance_of_mean(values)
    return float(np.sqrt(variance))


def best_of(values: Any, metric: str) -> Array:
    """The positions of the best values, which are equal but for rounding."""
    losses = np.round(np.asarray(values) * (-1 if metric == "auc" else 1) / (np.nanmedian(np.abs(values)) or 1), 10)
    return np.flatnonzero(losses == np.nanmin(losses))


def clipped_cases(evaluation: Evaluation, metric: str) -> float:
    """The cases whose own class had less than the least probability, if that bears on the metric."""
    scored = evaluation.scored
    if metric != "log_loss" or scored is None:
        return 0.0
    return float(scored.cases[is_too_unlikely(scored.losses[metric])].sum())


def notes_on(held: Sequence[Evaluation], metric: str, n_clipped: float) -> list[str]:
    """The lines above the table."""
    first = held[0]
    error = "error rate" if first.response.classes else "mean squared error"
    ranking = METRICS[metric] if METRICS[metric].isupper() or metric == "brier" else METRICS[metric].lower()
    notes = [f"{first.kind.capitalize()} {error} on {counted(first.nobs, 'case')}. Ranked by {ranking}."]
    if n_clipped:
        cases = counted(n_clipped, "case")
        notes.append(f"In ranking, up to {cases} had a probability raised to {LEAST_PROBABILITY:g}.")
    if dropped := min(each.n_dropped for each in held):  # rows that only some fits drop have a note of their own
        notes.append(f"{counted(dropped, 'row')} dropped for missing values.")
    if unscored := max(each.n_unscored for each in held):
        notes.append(f"{counted(unscored, 'case')} could not be scored by every model.")
    if limits := sum(each.n_limits for each in held):
        notes.append(f"{counted(limits, 'fit')} within the folds had separation, and used the limit.")
    return [*notes, *dict.fromkeys(note for each in held for note in [*each.notes, *each.failures[:1]])][:12]
