"""What the tables of `tune` and `compare` share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import counted
from statlin.evaluation.predictors import Predictor
from statlin.evaluation.ranking import variance_of_mean
from statlin.evaluation.scored import Evaluation, Scored
from statlin.numerics.blocks.block import Array
from statlin.reports import Reportable
from statlin.resampling.folds import row_labels

HEADINGS = {"training_error": "Training error", "test_error": "Test error", "cv_error": "CV error", "se": "SE"}
HEADINGS |= {"training_errors": "Count", "errors": "Count", "log_loss": "Log loss", "auc": "AUC"}


@dataclass(frozen=True, eq=False, repr=False)
class Results(Reportable):
    """A row of errors for each fit. ``criterion`` names the column of held-out errors."""

    _table: pd.DataFrame
    criterion: str
    notes: Sequence[str]

    @property
    def table(self) -> pd.DataFrame:
        return self._table.copy()


def main_loss(scored: Scored) -> Array:
    """Each entry's value of the loss that fits are ranked by."""
    return next(iter(scored.losses.values()))


def units_of(fit: Predictor, test: Any, groups: Any, scored: Scored) -> Array | None:
    """The group of each entry, if there are groups."""
    frame = (fit.sample.source if test is None else test).in_memory("groups=")
    return None if groups is None else row_labels(frame, fit.sample, groups, "groups", scored.row)


def standard_error(scored: Scored, values: Array, units: Array | None) -> float:
    """Of a weighted mean over cases, or over independent groups of them."""
    if units is None:
        return variance_of_mean(values, scored.weight, scored.cases) ** 0.5
    weights = np.bincount(units, scored.weight)
    return variance_of_mean(np.bincount(units, scored.weight * values) / weights, weights, np.ones(len(weights))) ** 0.5


def notes_on(held: Sequence[Evaluation]) -> list[str]:
    """The lines above the table."""
    what = "error rate" if held[0].response.classes else "mean squared error"
    notes = [f"{held[0].kind.capitalize()} {what} on {counted(held[0].nobs, 'case')}."]
    if dropped := min(each.n_dropped for each in held):  # rows that only some fits drop have a note of their own
        notes.append(f"{counted(dropped, 'row')} dropped for missing values.")
    if unscored := max(each.n_unscored for each in held):
        notes.append(f"{counted(unscored, 'case')} could not be scored by every model.")
    if limits := sum(each.n_limits for each in held):
        notes.append(f"{counted(limits, 'fit')} within the folds had separation, and used the limit.")
    return [*notes, *dict.fromkeys(note for each in held for note in [*each.notes, *each.failures[:1]])][:12]
