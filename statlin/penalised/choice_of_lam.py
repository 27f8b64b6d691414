"""Choose lam by the deviance of held-out rows."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from statlin.data.frames import Frame
from statlin.design.response import Response
from statlin.design.rows import Rows
from statlin.design.training import Training
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.reduction import add
from statlin.numerics.penalties.elastic_net import LEAST_L1_RATIO
from statlin.penalised.estimates import PathEstimates, PenaltyForm
from statlin.penalised.shrinkage import Shrinkage
from statlin.progress import progress
from statlin.resampling.driver import Failure, Resampler, attempt
from statlin.resampling.held_out import CvCurve, HeldOut, held_out, scored_folds
from statlin.resampling.resamples import Fold

EXTENSIONS = (25, 25, 50, 100)  # values of lam that are added at a time
LEVEL = 1e-6  # a curve that falls by less than this share of its height from one lam to the next has levelled off
SCORED_CELLS = 50_000  # linear predictors that are held at a time


def cross_validate_path(
    whole: Shrinkage, resampler: Resampler, folds: list[Fold], prepare: Callable[[Frame], Training]
) -> tuple[PathEstimates, CvCurve]:
    """The default path and its curve, extended while the curve still falls at an end of the grid."""

    def over_folds(grid: Array) -> list[HeldOut]:
        score = partial(_score_fold, resampler, prepare, whole.penalty, grid)
        results = [score(fold, k) for k, fold in enumerate(progress(folds, len(folds), "Choosing lam"))]
        return scored_folds(results, "Give lam as a number")

    path = whole.solve()
    lam, scored = path.lam, over_folds(path.lam)
    for extension in EXTENSIONS:
        curve = np.sum([fold.deviance for fold in scored], axis=0)
        steps = whole.ratio ** np.arange(1, extension + 1)
        # Squared error matters beside the noise, however small. A deviance of classes near zero is as good as zero.
        fall = LEVEL * (curve.max() if resampler.design.response.classes else curve.min())
        is_ridge = whole.penalty.l1_ratio < LEAST_L1_RATIO  # a lasso is at zero already where its grid starts
        if curve.argmin() == len(lam) - 1 and curve[-2] - curve[-1] > fall:
            more = lam[-1] * steps
            lam = np.concatenate([lam, more])
            scored = list(map(_joined, scored, over_folds(more)))
        elif curve.argmin() == 0 and curve[1] - curve[0] > fall and is_ridge:
            more = lam[0] / steps[::-1]
            lam = np.concatenate([more, lam])
            scored = list(map(_joined, over_folds(more), scored))
        else:
            break
    path = path if len(lam) == len(path.lam) else whole.solve(lam)
    return path, CvCurve.of(lam, scored, len(folds), whole.total_weight)


def _joined(first: HeldOut, second: HeldOut) -> HeldOut:
    """One fold's results on two parts of a grid."""
    return HeldOut(np.r_[first.deviance, second.deviance], np.r_[first.clipped, second.clipped], first.weight)


def _score_fold(
    resampler: Resampler, prepare: Callable[[Frame], Training], penalty: PenaltyForm, grid: Array, fold: Fold, k: int
) -> HeldOut | Failure | None:
    """Fit a fold's training rows and score the rest: on the whole fit's design, if the fold's own would be the same."""
    response = resampler.design.response
    if resampler.shares_design:
        counts = fold.training_counts(resampler.entries)
        rows = resampler.rows_with(np.flatnonzero(counts), counts[counts > 0])
        if _has_every_level(rows, resampler):
            held = resampler.rows_with(fold.entries, fold.counts)
            return attempt(lambda: _score(rows, held, response, penalty, grid), f"the training rows of fold {k + 1}")

    def from_scratch(train: Frame, held: Frame) -> HeldOut | None:
        training = prepare(train)
        design = training.design
        known = design.labelled(held, design.cases(held, lenient=True), lenient=True)
        if not len(known):
            return None
        scored = _score(training.rows(training.source.in_memory("A fold")), known, design.response, penalty, grid)
        return scored.times(resampler.design.roles.weight_scale / design.roles.weight_scale)

    return resampler.on_fold(fold, k, from_scratch)


def _has_every_level(rows: Rows, resampler: Resampler) -> bool:
    """Whether some rows have every level of every factor, and every class or some count above zero."""
    response, y = resampler.design.response, rows.data.y[rows.selector]
    if response.grouped or (response.is_count and not y.any()):
        return False
    factors = [(codes[rows.selector], levels) for codes, levels in zip(rows.values, resampler.design.levels) if levels]
    if response.classes:
        factors.append((y.astype(np.intp), response.classes))
    return all(np.bincount(codes, minlength=len(levels)).all() for codes, levels in factors)


def _score(train: Rows, held: Rows, response: Response, penalty: PenaltyForm, grid: Array) -> HeldOut:
    problem = Shrinkage(train, response, penalty)
    coef = problem.solve(grid).coef.swapaxes(0, 1)
    in_use = np.flatnonzero(coef.any(axis=(0, 1)))
    coef = coef[..., in_use]

    def score(block: Block) -> HeldOut:
        columns, pieces = block.full()[in_use], []
        for some in np.array_split(
            coef, min(1 + len(block) * len(coef) * len(grid) // SCORED_CELLS, len(grid)), axis=1
        ):
            eta = some @ columns if block.offset is None else some @ columns + block.offset
            pieces.append(held_out(problem.family.loss, eta, block, bool(response.classes)))
        return reduce(_joined, pieces)

    return held.reduce(score, lambda a, b: HeldOut(*add(tuple(a), tuple(b))))
