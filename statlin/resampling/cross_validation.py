"""Cross-validation. It replays a fit's recipe, so nothing held out reaches a fold's fit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from statlin.core.model import in_sub_fit, sub_fits
from statlin.data.frames import Frame
from statlin.design.training import Training
from statlin.errors import ConvergenceError, SeparationWarning, StatlinError, counted, warn
from statlin.evaluation.decisions import Rule
from statlin.evaluation.predictors import Predictor
from statlin.evaluation.scored import Evaluation, Scored
from statlin.numerics.blocks.block import Array
from statlin.progress import progress
from statlin.reports import count
from statlin.resampling.folds import assign_folds, held_rows
from statlin.resampling.shared_design import SharedDesign

MOST_KEPT = 50_000_000  # cells in the training rows of all the folds


def cross_validate(
    fit: Predictor,
    folds: Any = 10,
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
    folds : int, str or array-like
        The number of folds, stratified by class; or a label for each row, or the column that holds them.
    groups : str or array-like, optional
        Rows of one group stay in one fold.
    seed : int
        Fixes the assignment to folds.
    threshold, costs : optional
        As in ``predict``.

    Examples
    --------
    >>> round(sl.cross_validate(sl.logit("chd ~ age + ldl + famhist", heart)).error_rate, 1)
    0.3
    """
    assigned = assign_folds(check_model(fit).sample, folds, groups, seed)
    (found,) = held_out([fit], assigned, threshold, costs)
    warn_of_folds([found])
    note = "Groups stay whole. The intervals treat rows as independent, so they may be too narrow."
    return found if groups is None else replace(found, notes=[*found.notes, note])


def check_model(fit: Any, refitted: bool = True) -> Predictor:
    """Refuse anything but a model, and one without training rows if it is to be refitted."""
    if not isinstance(fit, Predictor):
        raise StatlinError(f"This needs a fitted model, such as sl.logit(...) returns; got a {type(fit).__name__}.")
    if refitted and not fit.is_trained:
        raise StatlinError(f"A {fit.name} has known parameters, so it cannot be refitted. Evaluate it on a test set.")
    return fit


def held_out(
    fits: Sequence[Predictor], assigned: Array, threshold: Any = None, costs: Any = None, unused: Array | None = None
) -> Iterator[Evaluation]:
    """Cross-validate fits to one frame, one after another. No fold trains on the ``unused`` positions."""
    frame, held = fits[0].sample.source.in_memory("Cross-validation"), held_rows(assigned)
    shared = SharedDesign(fits[0].sample, frame, held)
    trained: dict[int, Training] = {}  # each fold's sample, which the next fit can use if only its options differ
    with progress(None, len(held) * len(fits), "Cross-validating") as bar:
        for fit in fits:
            if fit.sample is not shared.sample:
                shared = SharedDesign(fit.sample, fit.sample.source.in_memory("Cross-validation"), held)
            rule, limits, failures = fit._rule(threshold, costs), 0, []
            parts = shared.scores(fit, rule)
            bar.update(sum(part is not None for part in parts))
            for k in [k for k, part in enumerate(parts) if part is None]:
                out = held[k] if unused is None else np.r_[held[k], unused]
                model = _fold_fit(fit, trained.get(k) or frame.take(np.delete(np.arange(len(frame)), out)), k + 1)
                if isinstance(model, str):
                    failures.append(model)
                else:
                    parts[k] = _score_fold(model, fit, frame.take(held[k]), held[k], rule)
                    limits += model.is_limit
                    if len(fits) > 1 and len(held) * len(frame) * len(model.sample.design.centre) <= MOST_KEPT:
                        trained[k] = model.sample
                bar.update()
            if len(failures) == len(held):
                raise StatlinError(f"No fold could be fitted. {failures[0]}")
            found = _pooled(fit, [part for part in parts if part is not None], shared)
            yield replace(found, rule=rule, n_limits=limits, failures=failures)


def warn_of_folds(found: Sequence[Evaluation]) -> None:
    """A warning if any fold of some cross-validations has no fit, and one if any was separated."""
    if (failures := [why for each in found for why in each.failures]) and not in_sub_fit.get():
        warn(f"{counted(len(failures), 'fit')} within the folds failed, so some rows are not scored. {failures[0]}")
    if (most := max(each.n_limits for each in found)) and not in_sub_fit.get():
        warn(
            f"The classes are separated in {counted(most, 'fold')}, where the likelihood's limit was used: "
            "its probabilities of 0 and 1 can make the log loss infinite. Consider sl.ridge.",
            SeparationWarning,
        )


def _pooled(fit: Predictor, parts: list[Scored], folds: SharedDesign) -> Evaluation:
    """The folds' predictions as one evaluation, in the order of the rows."""
    scored, response = Scored.joined(parts), fit.sample.design.response
    scored = scored[np.argsort(scored.row, kind="stable")]
    left = np.zeros(len(folds.frame), dtype=bool)
    left[np.concatenate(folds.held)], left[scored.row] = True, False
    unscored = count(fit.cases_in(replace(folds.whole, used=np.flatnonzero(left))).sum()) if left.any() else 0
    notes = [f"{counted(len(folds.held), 'fold')}, pooled."]
    about = (scored, folds.frame.index, fit.n_dropped, unscored, notes)
    return Evaluation(fit._title(fit.name), "cross-validated", response, scored.totals(len(response.classes)), *about)


def _fold_fit(fit: Predictor, data: Frame | Training, number: int) -> Predictor | str:
    """The fit's recipe on a fold's training rows, or why those cannot bear it, such as a class that is too small."""
    try:
        with sub_fits():
            return fit.recipe.replay(data)
    except ConvergenceError as error:
        raise ConvergenceError(f"In the training rows of fold {number}: {error}") from None
    except StatlinError as error:
        return f"In the training rows of fold {number}: {error}"


def _score_fold(model: Predictor, fit: Predictor, held: Frame, positions: Array, rule: Rule | None) -> Scored:
    """Held-out rows as scored by a fold's model, with the classes numbered as in the whole fit."""
    every, own = (each.sample.design.response.coded_classes for each in (fit, model))
    if own == every:
        scored = model.score_rows(held, "cross-validated", rule)[0]
        return replace(scored, row=positions[scored.row])
    number = np.array([every.index(name) for name in own])

    def spread(values: Array, fill: float) -> Array:
        full = np.full((len(every), values.shape[1]), fill)
        full[number] = values
        return full

    scored = model.score_rows(held, "cross-validated")[0]
    scores, chance = scored.scores, "log_loss" in scored.losses
    scores = spread(scores if len(own) > 2 else np.r_[chance - scores, scores], 0.0 if chance else -np.inf)
    actual, predicted = number[scored.actual], number[scored.predicted] if rule is None else rule(scores)
    losses = scored.losses | {"error_rate": (actual != predicted) * 1.0}
    if chance and len(own) == 2:
        losses["brier"] = 2 * losses["brier"]
    return replace(scored, row=positions[scored.row], actual=actual, predicted=predicted, scores=scores, losses=losses)
