"""Different models on the same held-out rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statlin.core.model import Model, model_of
from statlin.data.sources import as_source
from statlin.errors import StatlinError, counted, listing
from statlin.evaluation.groups import group_numbers
from statlin.evaluation.pairing import on_shared_rows
from statlin.evaluation.scored import Evaluation
from statlin.evaluation.scoring import evaluate, rule_for
from statlin.numerics.blocks.block import Array
from statlin.reports import Estimate, Limits, P, Report, Table, count, floor_p
from statlin.resampling.cross_validation import held_out, warn_of_folds
from statlin.resampling.driver import Resampler
from statlin.resampling.results import (
    HEADINGS,
    RankedFits,
    best_of,
    by_entry,
    choose_metric,
    clipped_cases,
    error_name,
    notes_on,
    standard_error,
    value_of,
)
from statlin.significance import critical_value, ratio, two_sided_p


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(RankedFits):
    """Models side by side.

    Attributes
    ----------
    table : DataFrame
        A row for each model: ``training_error``, ``test_error`` or ``cv_error``, for classifiers the counts of
        errors, ``log_loss`` and ``auc``; a column for the metric, which for the log loss is ``clipped_log_loss``; and
        the paired ``difference`` in it from the best, with ``lower``, ``upper`` and ``p``.
    metric : str
        What the models are ranked by.
    best : str
        The name of the best model; of equals, the first.

    Examples
    --------
    >>> sl.compare({"LDA": sl.lda("y ~ .", train), "QDA": sl.qda("y ~ .", train)}, test, metric="error_rate").best
    'QDA'
    """

    @property
    def best(self) -> Any:
        return self._tied[0]

    @property
    def _tied(self) -> pd.Index:
        return self._table.index[best_of(self._table[_column_of(self.metric)], self.metric)]

    def _report(self) -> Report:
        table = self._table.dropna(axis=1, how="all")
        errors = ["training_error", "training_errors", "test_error", "cv_error", "errors", "log_loss", "auc"]
        metric = [] if self.metric in ("error_rate", "mse") else [_column_of(self.metric)]
        if self.metric == "log_loss" and np.allclose(table["log_loss"], table["clipped_log_loss"], rtol=1e-3):
            metric = []
        shown = [column for column in dict.fromkeys(errors + metric) if column in table]
        rows = []
        for name, row in self._table.iterrows():
            cells = [None if np.isnan(row[c]) else count(row[c]) if c.endswith("errors") else row[c] for c in shown]
            difference = row[["difference", "lower", "upper"]].tolist()
            paired = [Estimate(*difference), Limits(*difference), P(row["p"])]
            rows.append([str(name), *cells, *(["best", None, None] if name == self.best else paired)])
        header = ["", *(HEADINGS[column] for column in shown), "Difference", "95% CI", "p-value"]
        tied = self._tied
        tie = f"{listing(tied, quote=True)} tie, and the first counts as the best." if len(tied) > 1 else ""
        return Report("Comparison of models", [*self._notes, Table(header, rows), tie])


def compare(
    fits: Mapping[Any, Any],
    test: Any = None,
    *,
    metric: str | None = None,
    folds: Any = None,
    groups: Any = None,
    seed: int = 0,
    threshold: float | None = None,
    costs: Any = None,
) -> Comparison:
    """Set models side by side on the rows that all of them can score.

    Parameters
    ----------
    fits : mapping
        From a name to a fit. All must model the same response.
    test : frame, optional
        Without it, the models are cross-validated on the same folds, and must have been fitted to one frame.
    metric : {"log_loss", "error_rate", "auc", "brier", "cost", "mse", "mae"}, optional
        By default the cost if costs are given, the log loss if every model has probabilities, and else the error
        rate or the MSE. In the log loss, probabilities are held within 1e-5 of 0 and 1.
    folds, groups, seed, threshold, costs
        As in `cross_validate`. With groups, the uncertainty treats each group as one unit.

    Examples
    --------
    >>> sl.compare({"LDA": sl.lda("y ~ .", train), "QDA": sl.qda("y ~ .", train)}, test).table["errors"].tolist()
    [257, 244]
    """
    if not isinstance(fits, Mapping) or not fits:
        raise StatlinError('compare takes a mapping from names to fits, as in {"LDA": a, "QDA": b}.')
    models = [model_of(fit) for fit in fits.values()]
    responses = [model.design.response for model in models]
    if len({(response.name, frozenset(response.classes)) for response in responses}) > 1:
        raise StatlinError("The fits must model the same response, with the same classes.")
    metric = choose_metric(models, metric, costs)
    rules = [rule_for(model, threshold, costs) for model in models]
    if test is None:
        held = _on_shared_folds(models, rules, folds, groups, seed)
    else:
        test = as_source(test).in_memory("A paired comparison")
        held = [with_groups(evaluate(model, test, rule), test, groups) for model, rule in zip(models, rules)]
    held = on_shared_rows(held)
    training = [evaluate(model, None, rule) if model.optional_training else None for model, rule in zip(models, rules)]

    error = error_name(held[0])
    columns: dict[str, Any] = {
        "training_error": [each.means[error] if each else np.nan for each in training],
        "cv_error" if test is None else "test_error": [each.means[error] for each in held],
    }
    if responses[0].classes:
        columns["training_errors"] = [each.errors if each else np.nan for each in training]
        columns["errors"] = [each.errors for each in held]
        columns["log_loss"] = [each.means.get("log_loss", np.nan) for each in held]
    if len(responses[0].classes) == 2 and held[0].confusion.counts.sum(axis=1).all():
        columns["auc"] = [each.roc.auc for each in held]
    values = np.array([value_of(each, metric) for each in held])
    columns |= {_column_of(metric): values, **_differences(held, values, metric)}
    notes = notes_on(held, metric, max(clipped_cases(each, metric) for each in held))
    return Comparison(pd.DataFrame(columns, pd.Index(list(fits))), metric, notes)


def _column_of(metric: str) -> str:
    """The column by which the models are ranked."""
    return "clipped_log_loss" if metric == "log_loss" else metric


def with_groups(evaluation: Evaluation, test: Any, groups: Any) -> Evaluation:
    """An evaluation of a test set, with the ``groups`` that were given in place of the fit's own."""
    if groups is None:
        return evaluation
    frame, scored = test.in_memory("groups="), evaluation.scored
    assert scored is not None
    clusters = None if groups is False else group_numbers(frame, groups, "groups", scored.row)
    return replace(evaluation, scored=replace(scored, cluster=clusters))


def _differences(held: Sequence[Evaluation], values: Array, metric: str) -> dict[str, Array]:
    """Each model against the best, case by case. If any model has groups of rows, all the differences do."""
    best = best_of(values, metric)[0]
    scores = [each.scored for each in held if each.scored is not None]
    clusters = next((scored.cluster for scored in scores if scored.cluster is not None), None)
    paired, parts = replace(scores[best], cluster=clusters), by_entry(held[best], metric)
    errors = np.array([standard_error(paired, by_entry(each, metric) - parts, metric) for each in held])
    gaps, df = values - values[best], paired.sampling.df
    half = critical_value(0.95, df) * errors
    p = np.where(gaps == 0, 1.0, floor_p(two_sided_p(ratio(gaps, errors), df)))
    return {"difference": gaps, "lower": gaps - half, "upper": gaps + half, "p": p}


def _on_shared_folds(
    models: Sequence[Model], rules: Sequence[Any], folds: Any, groups: Any, seed: int
) -> list[Evaluation]:
    """Cross-validate on the rows that every fit uses. The others train none: they may belong to a held-out group."""
    frames = [model.training.source.in_memory("A paired comparison") for model in models]
    if not all(frame.index.equals(frames[0].index) for frame in frames):
        raise StatlinError("To share folds, the fits must come from one frame. Refit them, or give test=.")
    used = np.array([model.training.rows(frame).mask for model, frame in zip(models, frames)])
    shared = used.all(axis=0)
    if shared.sum() < 2:
        raise StatlinError("The fits have too few complete rows in common to cross-validate.")
    resamplers = [Resampler(model.training, groups, shared) for model in models]
    leader = next((each for each in resamplers if each.entries.clusters is not None), resamplers[0])
    assigned = leader.folds(folds, seed)
    held = [
        held_out(model, resampler, resampler.folds_like(leader, assigned), rule)
        for model, resampler, rule in zip(models, resamplers, rules)
    ]
    warn_of_folds(held)
    if not (partly := int(np.sum(used.any(axis=0) & ~shared))):
        return held
    note = f"The folds leave out {counted(partly, 'row')} that only some of the models can use"
    idle = np.count_nonzero(~used.any(axis=0))
    note += f", and {idle:,} that none can." if idle else "."
    return [replace(each, notes=[*each.notes, note], n_dropped=0) for each in held]
