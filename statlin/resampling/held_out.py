"""The held-out deviance along a sequence of ever more flexible models, by which lam or a subset's size is chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statlin.design.response import OneClassError
from statlin.errors import StatlinError, counted
from statlin.evaluation.clipping import LEAST_PROBABILITY, MOST_LOG_ODDS, clipped, is_too_unlikely
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.losses.families import Family
from statlin.numerics.losses.loss import Loss
from statlin.records import record
from statlin.reports import Part, Text
from statlin.resampling.driver import Failure

RULES = ("cv", "cv_1se")


class HeldOut(NamedTuple):
    """What some held-out rows say of each model."""

    deviance: Array
    clipped: Array  # the cases whose own class had less than the least probability
    weight: float

    def times(self, factor: float) -> HeldOut:
        """With every weight multiplied. A fold gives its own sampling weights a mean of 1, which this can undo."""
        return HeldOut(self.deviance * factor, self.clipped * factor, self.weight * factor)


def held_out(loss: Loss, eta: Array, block: Block, has_classes: bool) -> HeldOut:
    """Score a block. ``eta`` is by linear predictor, model and row."""
    weights, models = block.row_weights, eta.shape[1]
    if not has_classes:
        with np.errstate(over="ignore", invalid="ignore"):  # far from the data a rate may overflow
            losses = loss.rowwise(eta, block.y)[0][0]
        return HeldOut(2 * np.nan_to_num(losses, nan=np.inf, posinf=np.inf) @ weights, np.zeros(models), weights.sum())
    if isinstance(loss, Family):  # two classes, and y is the share of the event
        too_high, too_low = eta[0] > MOST_LOG_ODDS, eta[0] < -MOST_LOG_ODDS
        unlikely = too_high @ (weights * (1 - block.y)) + too_low @ (weights * block.y)
        losses = loss.rowwise(eta.clip(-MOST_LOG_ODDS, MOST_LOG_ODDS), block.y)[0][0] - loss.saturated(block.y)
        return HeldOut(2 * losses @ weights, unlikely, weights.sum())
    losses = loss.rowwise(eta.reshape(len(eta), -1), np.tile(block.y, models))[0].reshape(models, -1)
    return HeldOut(2 * clipped(losses) @ weights, is_too_unlikely(losses) @ weights, weights.sum())


def scored_folds(results: Sequence[HeldOut | Failure | None], remedy: str) -> list[HeldOut]:
    """The folds that scored some rows. One that failed for any reason but the lack of a class is an error."""
    for result in results:
        if isinstance(result, Failure) and not isinstance(result.error, OneClassError):
            raise type(result.error)(result.reason)
    scored = [result for result in results if isinstance(result, HeldOut) and result.weight > 0]
    if len(scored) < 2:
        raise StatlinError(
            "Fewer than two folds could be scored, as the training rows of the others lack their classes or "
            f"levels. {remedy}, or use other folds."
        )
    return scored


@record("cv_curve")
@dataclass(frozen=True, eq=False)
class CvCurve:
    """The held-out deviance per case along a grid, which starts from the simplest model."""

    grid: Array
    mean: Array
    se: Array  # from the spread of the folds' means
    clipped: Array
    folds: int
    unscored: float  # cases whose level or class their fold lacked

    @classmethod
    def of(cls, grid: Array, scored: Sequence[HeldOut], folds: int, total_weight: float) -> CvCurve:
        """From the folds that were scored, of so many in all."""
        totals, weights = np.array([fold.deviance for fold in scored]), np.array([fold.weight for fold in scored])
        mean = totals.sum(axis=0) / weights.sum()
        with np.errstate(over="ignore", invalid="ignore"):
            variance = weights @ (totals / weights[:, None] - mean) ** 2 / weights.sum()
        unscored = float(total_weight - weights.sum())
        unscored = round(unscored, 9) if unscored > 1e-9 * weights.sum() else 0.0
        n_clipped = np.sum([fold.clipped for fold in scored], axis=0)
        return cls(grid, mean, np.sqrt(variance / (len(scored) - 1)), n_clipped, folds, unscored)

    def position(self, rule: str) -> int:
        """That of the minimum ("cv"), or of the simplest model within a standard error of it ("cv_1se")."""
        best = int(self.mean.argmin())
        return best if rule == "cv" else int(np.argmax(self.mean <= self.mean[best] + self.se[best]))

    def story(self, rule: str, subject: str, simplest: str, measure: str) -> list[Part]:
        """What a report says of the choice. ``simplest`` is "largest" or "smallest", as suits the grid."""
        at = self.position(rule)
        how = "has the least" if rule == "cv" else f"is the {simplest} within one standard error of the least"
        line = f"{subject} {how} mean {measure} in {self.folds}-fold cross-validation: {{}} (SE {{}})."
        parts: list[Part] = [Text(line, self.mean[at], self.se[at])]
        if self.unscored:
            rows = counted(self.unscored, "held-out row")
            parts.append(f"{rows} could not be scored: the training rows lack their level or class.")
        if self.clipped[at]:
            rows = counted(np.ceil(self.clipped[at]), "held-out row")
            parts.append(f"{rows} had a probability below {LEAST_PROBABILITY:g}, and counted as if at that.")
        return parts
