"""Different models on the same held-out rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statlin.data.sources import as_source
from statlin.errors import StatlinError, counted
from statlin.evaluation.predictors import Predictor
from statlin.evaluation.scored import Evaluation, Scored
from statlin.reports import Interval, P, Report, Table, count
from statlin.resampling.cross_validation import check_model, held_out, warn_of_folds
from statlin.resampling.folds import assign_folds
from statlin.resampling.results import HEADINGS, Results, main_loss, notes_on, standard_error, units_of
from statlin.significance import critical_value, ratio, two_sided_p


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Results):
    """Models side by side.

    Attributes
    ----------
    table : DataFrame
        A row for each model: ``training_error``, ``test_error`` or ``cv_error``, for classifiers the counts of
        errors, ``log_loss`` and ``auc``, and the paired ``difference`` from the best with ``lower``, ``upper``
        and ``p``.
    best : str
        The name of the model with the least held-out error.

    Examples
    --------
    >>> sl.compare({"LDA": sl.lda("y ~ .", train), "QDA": sl.qda("y ~ .", train)}, test).best
    'QDA'
    """

    @property
    def best(self) -> Any:
        return self._table[self.criterion].round(12).idxmin()

    def _report(self) -> Report:
        order = ("training_error", "training_errors", self.criterion, "errors", "log_loss", "auc")
        shown = [column for column in order if column in self._table and self._table[column].notna().any()]
        rows = []
        for name, row in self._table.iterrows():
            cells = [None if np.isnan(row[c]) else count(row[c]) if c.endswith("errors") else row[c] for c in shown]
            paired = [row["difference"], Interval(row["lower"], row["upper"]), P(row["p"])]
            rows.append([str(name), *cells, *(["best", None, None] if name == self.best else paired)])
        header = ["", *(HEADINGS[column] for column in shown), "Difference", "95% CI", "p-value"]
        return Report("Comparison of models", [*self.notes, Table(header, rows)])


def compare(
    fits: Mapping[Any, Predictor], test: Any = None, *, folds: Any = 10, groups: Any = None, seed: int = 0
) -> Comparison:
    """Set models side by side on the rows that all of them can score.

    Parameters
    ----------
    fits : mapping
        From a name to a fit. All must model the same response.
    test : frame, optional
        Without it, the models are cross-validated on the same folds, and must have been fitted to one frame.
    folds, groups, seed
        As in `cross_validate`. With ``groups``, the uncertainty treats each group as one unit.

    Examples
    --------
    >>> sl.compare({"LDA": sl.lda("y ~ .", train), "QDA": sl.qda("y ~ .", train)}, test).table["errors"].tolist()
    [257, 244]
    """
    if not isinstance(fits, Mapping) or not fits:
        raise StatlinError('compare takes a mapping from names to fits, as in {"LDA": a, "QDA": b}.')
    models = [check_model(fit, refitted=test is None) for fit in fits.values()]
    responses = [model.sample.design.response for model in models]
    if len({(response.name, frozenset(response.classes)) for response in responses}) > 1:
        raise StatlinError("The fits must model the same response, with the same classes.")
    if test is None:
        held, criterion = _on_shared_folds(models, folds, groups, seed), "cv_error"
    else:
        test = as_source(test).in_memory("A paired comparison")
        held, criterion = [model.evaluate(test) for model in models], "test_error"
    held, scores = _on_shared_rows(held)
    training = [model.evaluate() if model.is_trained else None for model in models]
    columns: dict[str, Any] = {"training_error": [each.means.iloc[0] if each else np.nan for each in training]}
    columns[criterion] = [each.means.iloc[0] for each in held]
    if responses[0].classes:
        columns["training_errors"] = [each.errors if each else np.nan for each in training]
        columns["errors"] = [each.errors for each in held]
        columns["log_loss"] = [each.means.get("log_loss", np.nan) for each in held]
    if len(responses[0].classes) == 2 and np.ptp(scores[0].actual):
        columns["auc"] = [each.roc.auc for each in held]
    best = int(np.argmin(np.round(columns[criterion], 12)))
    units = units_of(models[0], test, groups, scores[0])
    gap = np.array(columns[criterion]) - columns[criterion][best]
    error = np.array([standard_error(s, main_loss(s) - main_loss(scores[best]), units) for s in scores])
    df = None if units is None else units.max()
    half, p = critical_value(0.95, df) * error, np.where(gap == 0, 1.0, two_sided_p(ratio(gap, error), df))
    columns |= {"difference": gap, "lower": gap - half, "upper": gap + half, "p": p}
    return Comparison(pd.DataFrame(columns, pd.Index(list(fits))), criterion, notes_on(held))


def _on_shared_folds(models: Sequence[Predictor], folds: Any, groups: Any, seed: int) -> list[Evaluation]:
    """Cross-validate on the rows that every fit uses. The others train none: they may belong to a held-out group."""
    frames = [model.sample.source.in_memory("Cross-validation") for model in models]
    if not all(frame.index.equals(frames[0].index) for frame in frames):
        raise StatlinError("To share folds, the fits must come from one frame. Refit them, or give test=.")
    each = np.array([assign_folds(model.sample, folds, groups, seed) for model in models])
    assigned = np.where((each >= 0).all(axis=0), each[0], -1)
    if len(np.unique(assigned[assigned >= 0])) < 2:
        raise StatlinError("The fits have too few complete rows in common to cross-validate.")
    unused = np.flatnonzero((each >= 0).any(axis=0) & (assigned < 0))
    held = [found for model in models for found in held_out([model], assigned, unused=unused)]
    warn_of_folds(held)
    if not len(unused):
        return held
    note = f"The folds leave out {counted(len(unused), 'row')} that only some of the models can use"
    note += f", and {idle:,} that none can." if (idle := (each < 0).all(axis=0).sum()) else "."
    return [replace(found, notes=[*found.notes, note], n_dropped=0) for found in held]


def _on_shared_rows(held: Sequence[Evaluation]) -> tuple[list[Evaluation], list[Scored]]:
    """The evaluations cut down to the entries that all have, in one order."""
    classes, scores = held[0].response.classes, [each.scored for each in held if each.scored is not None]
    outcomes = [
        np.array([classes.index(name) for name in each.response.coded_classes])[s.actual] if classes else 0
        for each, s in zip(held, scores)
    ]
    keys = [scored.row * (len(classes) or 1) + outcome for scored, outcome in zip(scores, outcomes)]
    size = max(int(scored.row.max()) for scored in scores) + 1
    shared = np.all([np.bincount(scored.row, minlength=size) for scored in scores], axis=0)
    if not shared.any():
        raise StatlinError("There is no row that every model can score.")
    entries = [np.flatnonzero(shared[scored.row]) for scored in scores]
    entries = [at[np.argsort(key[at], kind="stable")] for at, key in zip(entries, keys)]
    cut = [scored[at] for scored, at in zip(scores, entries)]
    if not all(
        np.array_equal(key[at], keys[0][entries[0]])
        and np.allclose(s.weight, cut[0].weight, atol=0)
        and (classes or np.array_equal(s.actual, cut[0].actual))
        for s, key, at in zip(cut, keys, entries)
    ):
        raise StatlinError("The fits differ in their outcomes or weights on the same rows, so they cannot be paired.")
    most = max(each.totals.cases + each.n_unscored for each in held)
    return [
        replace(each, scored=s, totals=s.totals(len(classes)), n_unscored=round(most - s.cases.sum(), 6))
        for each, s in zip(held, cut)
    ], cut
