"""Choose lam by the deviance of held-out rows."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from statlin.data.frames import Frame
from statlin.design.response import OneClassError
from statlin.design.training import Training
from statlin.errors import StatlinError, check_number
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.penalties.elastic_net import LEAST_L1_RATIO
from statlin.numerics.penalties.working_set import rowwise_for_each
from statlin.penalised.estimates import CvCurve, PathEstimates
from statlin.penalised.families import family_of
from statlin.penalised.shrinkage import Shrinkage, saturated_loss
from statlin.progress import progress
from statlin.resampling.folds import assign_folds, splits

FOLDS = 10
EXTENSIONS = (25, 25, 50, 100)  # values of lam that are added at a time
LEVEL = 1e-6  # a curve that falls by less than this share of its height from one lam to the next has levelled off


class Folds:
    """The folds of `cross_validate`, except that the cases of a count are shared out, as expanded rows would be.

    Were a cell of a table held out whole, the other cells would always predict against it, and no term would enter.
    """

    def __init__(self, sample: Training, folds: Any, groups: Any, seed: int) -> None:
        self.sample, summary = sample, sample.summary
        labelled = groups is not None or isinstance(folds, str) or pd.api.types.is_list_like(folds)
        self.shared = summary.nobs > summary.rows and not labelled
        folds = max(min(FOLDS, int(summary.nobs)), 2) if folds is None else folds
        if self.shared:
            check_number("folds", folds, 2, min(summary.nobs, 1_000), whole=True)
            check_number("seed", seed, 0, whole=True)
            self.count, self.seed = int(folds), int(seed)
        else:
            self.assigned = assign_folds(sample, folds, groups, seed)
            self.count = int(self.assigned.max()) + 1

    def __iter__(self) -> Iterator[tuple[Frame, Frame, dict[str, Any]]]:
        """Each fold's training rows, its held-out rows, and the options that differ from the whole fit's."""
        if not self.shared:
            yield from ((training, held, {}) for training, held in splits(self.sample, self.assigned))
            return
        frame, name = self.sample.source.in_memory("Cross-validation"), str(self.sample.design.roles.freq)
        frame, random = frame.take(np.arange(len(frame))), np.random.default_rng(self.seed)
        left = counts = np.nan_to_num(np.asarray(self.sample.design.cases(frame).freq))
        for remaining in range(self.count, 0, -1):
            held = random.binomial(np.minimum(left, 2.0**62).astype(np.int64), 1 / remaining) * 1.0
            left = left - held
            yield frame.having({name: counts - held}, visible=True), frame.having({name: held}), {"freq": name}


def cross_validate_path(
    whole: Shrinkage, folds: Folds, prepare: Callable[..., Training]
) -> tuple[PathEstimates, CvCurve]:
    """The default path and its curve, extended while the curve still falls at an end of the grid."""
    path, sample = whole.solve(), folds.sample
    lam = path.lam

    def held_out(grid: Array) -> tuple[Array, Array]:
        found = []
        for number, (training, held, options) in enumerate(progress(folds, folds.count, "Choosing lam"), 1):
            try:
                fold = prepare(training, **options)
                found.append(
                    _score(fold, Shrinkage(fold.rows(training), fold.design.response, whole.penalty).solve(grid), held)
                )
            except OneClassError:
                continue
            except StatlinError as error:
                raise type(error)(f"In the training rows of fold {number}, while choosing lam: {error}") from None
        found = [(totals, weight) for totals, weight in found if weight > 0]
        if len(found) < 2:
            raise StatlinError(
                "Fewer than two folds could be scored, as the training rows of the others lack their classes or "
                "levels. Give lam as a number, or use other folds."
            )
        return np.array([totals for totals, _ in found]), np.array([weight for _, weight in found])

    totals, weights = held_out(lam)
    for extension in EXTENSIONS:
        curve, steps = totals.sum(axis=0), whole.ratio ** np.arange(1, extension + 1)
        # Squared error matters beside the noise, however small. A deviance near zero is as good as zero.
        best, fall = curve.argmin(), LEVEL * (curve.max() if sample.design.response.classes else curve.min())
        if best == len(lam) - 1 and curve[-2] - curve[-1] > fall:
            more = lam[-1] * steps
            lam, totals = np.r_[lam, more], np.c_[totals, held_out(more)[0]]
        elif (
            best == 0 and curve[1] - curve[0] > fall and whole.penalty.l1_ratio < LEAST_L1_RATIO
        ):  # a lasso is at zero already
            more = lam[0] / steps[::-1]
            lam, totals = np.r_[more, lam], np.c_[held_out(more)[0], totals]
        else:
            break
    unscored = sample.summary.total_weight - weights.sum()
    unscored = round(unscored, 9) if unscored > 1e-9 * weights.sum() else 0
    path = path if len(lam) == len(path.lam) else whole.solve(lam)
    mean = totals.sum(axis=0) / weights.sum()
    variance = weights @ (totals / weights[:, None] - mean) ** 2 / weights.sum()
    se = np.sqrt(variance / (len(weights) - 1))
    return path, CvCurve(lam, mean, se, path.n_nonzero(sample.design.layout.intercept), folds.count, unscored)


def _score(fold: Training, path: PathEstimates, held: Frame) -> tuple[Array, float]:
    """The deviance at each lam of the held-out rows whose levels and class the fold knows, and their weight."""
    design, loss = fold.design, family_of(fold.design.response).loss
    rows = design.labelled(held, design.cases(held, lenient=True), lenient=True)

    def sums(block: Block) -> tuple[Array, float]:
        weights = block.row_weights
        some = np.array_split(path.coef.swapaxes(0, 1), -(-len(path.lam) // 10), axis=1)
        losses = np.concatenate([rowwise_for_each(loss, block, coef)[0][0] @ weights for coef in some])
        return 2 * (losses - saturated_loss(loss, block)), float(weights.sum())

    return rows.reduce(sums) if len(rows) else (np.zeros(len(path.lam)), 0.0)
