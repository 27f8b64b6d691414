"""Cross-validation. It replays a fit's recipe, so nothing held out reaches a fold's fit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from statlin.data.frames import Frame
from statlin.data.response import OneClassError
from statlin.data.sample import Sample
from statlin.errors import SeparationWarning, StatlinError, counted, warn
from statlin.evaluation.decisions import Rule
from statlin.evaluation.folds import assign_folds, held_rows, progress
from statlin.evaluation.predictors import Predictor
from statlin.evaluation.scored import Evaluation, Scored
from statlin.evaluation.shared_design import SharedDesign
from statlin.model import in_sub_fit, sub_fits
from statlin.numerics.block import Array
from statlin.report import count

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
    warn_of_limits([found])
    return found


def check_model(fit: Any) -> Predictor:
    """Refuse anything but a fitted model."""
    if not isinstance(fit, Predictor):
        raise StatlinError(f"This needs a fitted model, such as sl.logit(...) returns; got a {type(fit).__name__}.")
    return fit


def held_out(
    fits: Sequence[Predictor], assigned: Array, threshold: Any = None, costs: Any = None, unused: Array | None = None
) -> Iterator[Evaluation]:
    """Cross-validate fits to one frame, one after another. No fold trains on the ``unused`` positions."""
    frame, held = fits[0].sample.source.in_memory("Cross-validation"), held_rows(assigned)
    shared = SharedDesign(fits[0].sample, frame, held)
    trained: dict[int, Sample] = {}  # each fold's sample, which the next fit can use if only its options differ
    with progress(None, len(held) * len(fits), "Cross-validating") as bar:
        for fit in fits:
            rule, parts, limits = fit._rule(threshold, costs), [], 0
            if fit.sample is not shared.sample:
                shared = SharedDesign(fit.sample, fit.sample.source.in_memory("Cross-validation"), held)
            for k, scored in enumerate(shared.scores(fit, rule)):
                if scored is None:
                    out = held[k] if unused is None else np.r_[held[k], unused]
                    data = trained.get(k) or frame.take(np.delete(np.arange(len(frame)), out))
                    if (model := _fold_fit(fit, data, k + 1)) is not None:
                        scored, limits = (
                            _score_fold(model, fit, frame.take(held[k]), held[k], rule),
                            limits + model.is_limit,
                        )
                        if len(fits) > 1 and len(held) * len(frame) * len(model.sample.design.centre) <= MOST_KEPT:
                            trained[k] = model.sample
                parts += [] if scored is None else [scored]
                bar.update()
            yield _pooled(fit, parts, shared, limits, rule)


def warn_of_limits(found: Sequence[Evaluation]) -> None:
    """One warning, if any fold of some cross-validations was separated."""
    if (most := max(each.n_limits for each in found)) and not in_sub_fit.get():
        warn(
            f"The classes are separated in {counted(most, 'fold')}, where the likelihood's limit was used: "
            "its probabilities of 0 and 1 can make the log loss infinite. Consider sl.ridge.",
            SeparationWarning,
        )


def _pooled(fit: Predictor, parts: list[Scored], folds: SharedDesign, limits: int, rule: Rule | None) -> Evaluation:
    """The folds' predictions as one evaluation, in the order of the rows."""
    if not parts:
        raise StatlinError("No fold has rows of two classes to train on.")
    scored, response = Scored.joined(parts), fit.sample.design.response
    scored = scored[np.argsort(scored.row, kind="stable")]
    left = np.zeros(len(folds.frame), dtype=bool)
    left[np.concatenate(folds.held)], left[scored.row] = True, False
    unscored = count(fit.cases_in(replace(folds.whole, used=np.flatnonzero(left))).sum()) if left.any() else 0
    notes = [f"{counted(len(folds.held), 'fold')}, pooled."]
    about = (scored, folds.frame.index, fit.n_dropped, unscored, notes, rule, limits)
    return Evaluation(fit._title(fit.name), "cross-validated", response, scored.totals(len(response.classes)), *about)


def _fold_fit(fit: Predictor, data: Frame | Sample, number: int) -> Predictor | None:
    """The fit's recipe on a fold's training rows; None if those hold only one class."""
    try:
        with sub_fits():
            return fit.recipe.replay(data)
    except OneClassError:
        return None
    except StatlinError as error:
        raise type(error)(f"In the training rows of fold {number}: {error}") from None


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
