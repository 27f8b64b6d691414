"""Cross-validation. It replays a fit's recipe, so nothing held out reaches a fold's fit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from statlin.data.frames import Frame
from statlin.data.response import OneClassError
from statlin.data.sample import Sample
from statlin.errors import SeparationWarning, StatlinError, counted, warn
from statlin.evaluation.folds import assign_folds, progress, splits
from statlin.evaluation.predictors import Predictor
from statlin.evaluation.scored import Evaluation, Scored
from statlin.model import in_sub_fit, sub_fits
from statlin.numerics.block import Array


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
    return found


def check_model(fit: Any) -> Predictor:
    """Refuse anything but a fitted model."""
    if not isinstance(fit, Predictor):
        raise StatlinError(f"This needs a fitted model, such as sl.logit(...) returns; got a {type(fit).__name__}.")
    return fit


def held_out(fits: Sequence[Predictor], assigned: Array, threshold: Any = None, costs: Any = None) -> list[Evaluation]:
    """Cross-validate fits to one frame. Within a fold they share what they can of the sample."""
    rules = [fit._rule(threshold, costs) for fit in fits]
    frame, total = (fits[0].sample.source.in_memory("Cross-validation"), len(np.unique(assigned[assigned >= 0])))
    parts: list[list[Scored]] = [[] for _ in fits]
    limits = np.zeros(len(fits), dtype=int)
    with progress(None, total * len(fits), "Cross-validating") as bar:
        for number, (training, held, positions) in enumerate(splits(fits[0].sample, assigned), 1):
            data: Frame | Sample = training
            for i, fit in enumerate(fits):
                model = _fold_fit(fit, data, number)
                if model is not None:
                    data, limits[i] = model.sample, limits[i] + model.is_limit
                    parts[i].append(_score_fold(model, fit, held, positions, rules[i]))
                bar.update()
    if limits.any() and not in_sub_fit.get():
        warn(
            f"The classes are separated in {counted(limits.max(), 'fold')} of {total}, where the likelihood's "
            "limit was used: its probabilities of 0 and 1 can make the log loss infinite. Consider sl.ridge.",
            SeparationWarning,
        )
    found = []
    for fit, scores, separated in zip(fits, parts, limits):
        if not scores:
            raise StatlinError("No fold has rows of two classes to train on.")
        scored, response = Scored.joined(scores), fit.sample.design.response
        scored = scored[np.argsort(scored.row, kind="stable")]
        weights = fit.sample.rows(fit.sample.source).about[1]  # type: ignore[arg-type]
        left = assigned >= 0
        left[scored.row] = False
        notes = [f"{counted(total, 'fold')}, pooled."]
        notes += [f"{counted(separated, 'fold')} had separation, and used the limit."] * bool(separated)
        totals, unscored = (
            scored.totals(len(response.classes)),
            left.sum() if weights is None else weights[left].sum(),
        )
        about = (scored, frame.index, fit.n_dropped, round(float(unscored), 9), notes)
        found.append(Evaluation(fit._title(fit.name), "cross-validated", response, totals, *about))
    return found


def _fold_fit(fit: Predictor, data: Frame | Sample, number: int) -> Predictor | None:
    """The fit's recipe on a fold's training rows; None if those hold only one class."""
    try:
        with sub_fits():
            return fit.recipe.replay(data)
    except OneClassError:
        return None
    except StatlinError as error:
        raise type(error)(f"In the training rows of fold {number}: {error}") from None


def _score_fold(model: Predictor, fit: Predictor, held: Frame, positions: Array, rule: Any) -> Scored:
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
    if chance and len(own) == 2 < len(every):
        losses["brier"] = 2 * losses["brier"]
    return Scored(positions[scored.row], scored.weight, actual, predicted, scores[len(every) == 2 :], losses)
