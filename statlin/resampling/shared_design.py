"""Quick refits to many resamples at once, where they share the whole fit's design.

Each refit is the one that its resample alone would give. The whole fit lends only its columns and a place to start.
A resample that lacks a level or a class, or is near separation, gets None here and is fitted from scratch.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from statlin.core.model import Model, model_of
from statlin.design.training import Training
from statlin.inference.refits import refitted
from statlin.inference.regression import RegressionModel
from statlin.numerics.blocks.block import Array
from statlin.numerics.blocks.coordinates import well_conditioned
from statlin.numerics.blocks.reduction import add
from statlin.numerics.gaussian.moments import Detail, Moments
from statlin.resampling.driver import Failure, Resampler, attempt
from statlin.resampling.resamples import Fold

MOST_NUMBERS = 8_000_000  # in the multiples or the matrices of the resamples that are refitted together


def batch_size(resampler: Resampler) -> int:
    """How many resamples to refit together."""
    parameters = len(resampler.design.centre) * max(len(resampler.design.response.classes) - 1, 1)
    return int(np.clip(MOST_NUMBERS // max(len(resampler.entries), parameters**2), 1, 200))


def quick_refits(model: Model, resampler: Resampler, counts: Sequence[Array]) -> list[Model | None]:
    """For each resample, a model with its estimates that is good for scoring the fit's own rows; or None."""
    if not _can_share(model, resampler) or not isinstance(model, RegressionModel):
        return [None] * len(counts)
    estimates: list[Any] = refitted(model.likelihood, resampler.rows, np.array([*map(resampler.multiples, counts)]))
    return [None if each is None else replace(model, estimates=each) for each in estimates]


def quick_folds(model: Model, resampler: Resampler, folds: Sequence[Fold]) -> list[Model | None]:
    """`quick_refits` for folds. A model that was made from class moments adds up those of the other folds."""
    if not _can_share(model, resampler):
        return [None] * len(folds)
    if isinstance(model, RegressionModel):
        return quick_refits(model, resampler, [fold.training_counts(resampler.entries) for fold in folds])
    models: list[Model | None] = [None] * len(folds)
    for k, training in _trainings_from_moments(model.training, resampler, folds).items():
        fit = attempt(partial(model.recipe.fit, training), "")
        if not isinstance(fit, Failure) and model_of(fit).optional_training is training:
            models[k] = model_of(fit)
    return models


def _can_share(model: Model, resampler: Resampler) -> bool:
    has_own_rows = model.training is resampler.training
    return has_own_rows and resampler.shares_design and model.recipe.selection is None and not model.estimates.is_limit


def _trainings_from_moments(whole: Training, resampler: Resampler, folds: Sequence[Fold]) -> dict[int, Training]:
    """Each fold's training rows with their class moments known already, so that no row is read again."""
    known: dict[Any, Any] = {
        key: each for key, each in whole.memo.items() if type(each) is tuple and isinstance(each[-1], Moments)
    }
    if len(known) != 1 or any(fold.counts is not fold.removed for fold in folds):
        return {}
    ((key, (coordinates, moments)),) = known.items()
    is_plain = coordinates.whitening is None and not len(coordinates.aliased)
    is_partition = sum(fold.counts.sum() for fold in folds) == resampler.entries.counts.sum()
    if not is_plain or not is_partition or 3 * len(folds) * moments.scatter.size > MOST_NUMBERS:
        return {}
    classes = len(moments.counts)
    detail: Detail = "each" if len(moments.scatter) > 1 else "pooled"
    by_fold = resampler.each_held(folds, lambda rows: rows.reduce(lambda block: Moments.of(block, classes, detail)))
    before, after = ([None, *itertools.accumulate(each[:-1])] for each in (by_fold, by_fold[::-1]))
    trainings = {}
    for k, others in enumerate(map(add, before, after[::-1])):
        if others.counts.all() and well_conditioned(others.gram(), whole.design.centre):
            counts = folds[k].training_counts(resampler.entries)
            rows = int(np.count_nonzero(counts))
            total = round(others.counts.sum())
            summary = replace(whole.summary, size=rows, rows=rows, nobs=total, total_weight=total)
            source = resampler.frame_of(counts)
            memo = {key: (coordinates, others)}
            trainings[k] = replace(whole, source=source, summary=summary, memo=memo, watch=None)
    return trainings
