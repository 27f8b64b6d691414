"""Cross-validation. It replays a fit's recipe, so nothing held out reaches a fold's fit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from statlin.core.model import Model, model_of
from statlin.core.recipe import in_sub_fit
from statlin.data.frames import Frame
from statlin.data.sources import as_source
from statlin.design.rows import Rows
from statlin.errors import ConvergenceError, SeparationWarning, StatlinError, counted, warn
from statlin.evaluation.decisions import Rule
from statlin.evaluation.entries import Scored
from statlin.evaluation.groups import group_factor
from statlin.evaluation.scored import Evaluation
from statlin.evaluation.scoring import cases_in, evaluation_of, rule_for, score_blocks, score_held_out, totals_of
from statlin.formula.syntax import clean_name
from statlin.progress import progress
from statlin.reports import count
from statlin.resampling.driver import Failure, Resampler, attempt
from statlin.resampling.resamples import Fold
from statlin.resampling.shared_design import batch_size, quick_folds

MOST_DASK_FOLDS = 100


def cross_validate(
    fit: Any,
    folds: Any = None,
    *,
    groups: Any = None,
    seed: int = 0,
    threshold: float | None = None,
    costs: Any = None,
) -> Evaluation:
    """Evaluate the pooled predictions of held-out rows. Knots, scaling and selection are redone in each fold.

    Parameters
    ----------
    fit : model
    folds : int, "loo", str or array-like, optional
        The number of folds, by default ten, stratified by class. Or "loo", to leave out one case or group at a time.
        Or a label for each row, or the column that holds them, which is the only way for a Dask frame.
    groups : str, array-like or False, optional
        Rows of one group stay in one fold. By default the fit's clusters, random effects or matched sets.
    seed : int
        Fixes the assignment to folds.
    threshold, costs : optional
        As in ``predict``.

    Examples
    --------
    >>> round(sl.cross_validate(sl.logit("chd ~ age + ldl + famhist", heart)).error_rate, 1)
    0.3
    """
    model = model_of(fit)
    rule = rule_for(model, threshold, costs)
    if model.training.source.remote:
        evaluation = _on_dask(model, folds, groups, rule)
    else:
        resampler = Resampler(model.training, groups)
        evaluation = held_out(model, resampler, resampler.folds(folds, seed), rule)
    warn_of_folds([evaluation])
    return evaluation


def held_out(model: Model, resampler: Resampler, folds: Sequence[Fold], rule: Rule | None) -> Evaluation:
    """The pooled evaluation of some folds."""
    entries, limits = resampler.entries, 0

    def from_scratch(train: Frame, held: Frame) -> Scored:
        nonlocal limits
        refit = model_of(model.recipe.replay(train))
        limits += refit.estimates.is_limit
        return score_held_out(refit, model, held, rule)

    def quickly(refit: Model | None, rows: Rows) -> Scored | None:
        return None if refit is None else score_blocks(refit, refit.determined(rows, in_fold=True), rule)

    results: list[Scored | Failure] = []
    size = len(folds) if len(folds) <= 20 else batch_size(resampler)
    with progress(None, len(folds), "Cross-validating") as bar:
        for start in range(0, len(folds), size):
            batch = folds[start : start + size]
            refits = quick_folds(model, resampler, batch)
            scores = resampler.each_held(batch, quickly, refits) if any(refits) else [None] * len(batch)
            for k, (fold, scored) in enumerate(zip(batch, scores), start):
                result = resampler.on_fold(fold, k, from_scratch) if scored is None else scored
                if scored is None and isinstance(result, Scored):
                    result = replace(result, row=resampler.positions_of(fold.held_counts(entries))[result.row])
                results.append(result)
                bar.update()

    failures = _failures(results)
    parts = [replace(each, fold=np.full(len(each), k)) for k, each in enumerate(results) if isinstance(each, Scored)]
    scored = Scored.joined(parts)
    scored = scored[np.argsort(scored.row, kind="stable")]
    notes = [f"{counted(len(folds), 'fold')}, pooled."]
    if len(model.design.response.classes) == 2 and all(len(fold.entries) == 1 for fold in folds):
        notes.append(
            "Leaving a case out moves its score away from its class, so the AUC is too low. Use folds=10 for it."
        )
    if entries.clusters is not None:
        scored = replace(scored, cluster=entries.clusters[entries.row.searchsorted(scored.row)])
        if model.design.terms.groupings:
            notes.append("Whole groups are held out, so the figures are for new groups.")
    elif model.design.roles.cluster and resampler.groups is None:
        notes.append("The clusters are also a predictor, so the folds split them.")
    unscored = count(max(round(cases_in(model, resampler.rows).sum() - scored.cases.sum(), 6), 0))
    return Evaluation(
        title=model.title(),
        kind="cross-validated",
        response=model.design.response,
        totals=totals_of(model, scored),
        scored=scored,
        index=resampler.frame.index,
        n_dropped=model.summary.dropped,
        n_unscored=unscored,
        notes=notes,
        rule=rule,
        n_limits=limits,
        failures=failures,
    )


def _failures(results: Sequence[Any]) -> list[str]:
    """Why some folds have no fit. It is an error if none has, or if a solver failed."""
    failures = [each for each in results if isinstance(each, Failure)]
    for failure in failures:
        if isinstance(failure.error, ConvergenceError):
            raise ConvergenceError(failure.reason)
    if len(failures) == len(results):
        raise StatlinError(f"No fold could be fitted. {failures[0].reason}")
    return [failure.reason for failure in failures]


def _on_dask(model: Model, folds: Any, groups: Any, rule: Rule | None) -> Evaluation:
    """Refit without each label of a column in turn, and merge the sums over its rows."""
    source: Any = model.training.source
    if not isinstance(folds, str) or groups not in (None, False):
        raise StatlinError(
            'On a Dask frame the folds come from a column, as in folds="fold". '
            'Make one from an identifier, as in data.assign(fold=data["id"] % 10).'
        )
    name = clean_name(folds)
    data = source.whole
    column = source.whole[source.whole.columns[source.position(name)]]
    if source.reading([name]).reduce(lambda frame: int((group_factor(frame, name, "folds").codes < 0).sum())):
        raise StatlinError(f"folds= is missing in some rows. Give every row a value of {name!r}.")
    labels = sorted(column.unique().head(MOST_DASK_FOLDS + 1, npartitions=-1).tolist(), key=str)
    if not 2 <= len(labels) <= MOST_DASK_FOLDS or name in model.design.predictor_columns:
        raise StatlinError(f"folds= needs a column of 2 to {MOST_DASK_FOLDS} labels that is not a predictor.")

    def on_fold(label: Any) -> Evaluation:
        train = as_source(data[column != label])
        train.is_fold = True
        refit = model_of(model.recipe.replay(train))
        evaluation = evaluation_of(model, data[column == label], "cross-validated", rule, refit=refit)
        return replace(evaluation, n_limits=int(refit.estimates.is_limit))

    results = [
        attempt(partial(on_fold, label), f"the training rows of fold {label!r}")
        for label in progress(labels, len(labels), "Cross-validating")
    ]
    failures = _failures(results)
    parts = [each for each in results if isinstance(each, Evaluation)]
    totals = sum((part.totals for part in parts[1:]), parts[0].totals)
    whole = model.training.reduce(lambda _, rows: cases_in(model, rows).sum())
    return replace(
        parts[0],
        totals=totals,
        n_dropped=model.summary.dropped,
        n_unscored=count(max(round(whole - totals.cases, 6), 0)),
        notes=[f"{counted(len(labels), 'fold')}, pooled."],
        n_limits=sum(part.n_limits for part in parts),
        failures=failures,
    )


def warn_of_folds(evaluations: Sequence[Evaluation]) -> None:
    """A warning if any fold of some cross-validations has no fit, and one if any was separated."""
    if in_sub_fit.get():
        return
    if failures := [why for each in evaluations for why in each.failures]:
        warn(f"{counted(len(failures), 'fit')} within the folds failed, so some rows are not scored. {failures[0]}")
    if most := max(each.n_limits for each in evaluations):
        warn(
            f"The classes are separated in {counted(most, 'fold')}, where the likelihood's limit was used: "
            "its probabilities of 0 and 1 can make the log loss infinite. Consider sl.ridge.",
            SeparationWarning,
        )
