"""The loss of ordered classes: link P(Y ≤ k) = θₖ − xβ.

The design keeps its intercept and θ₀ is held at 0, so that centring and redundancy work as in any other model.
The other thresholds are the ancillary parameters. A row of class k has two linear predictors, the ends of its
interval on the latent scale: upper = θₖ − xβ and lower = θₖ₋₁ − xβ. Its probability is F(upper) − F(lower).
"""

from dataclasses import dataclass, field
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
lazy from scipy import special
lazy from scipy.sparse import csc_array

from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.losses.links import LINKS, bounded_exp
from statlin.numerics.losses.loss import FAR, Loss

CUMULATIVE_LINKS = ("logit", "probit", "cloglog")
OUTWARD = np.array([[1.0], [-1.0]])  # the way in which each end widens the interval
MOST_LOG_ODDS = 300  # beyond it, a product of two odds would overflow, and underflow would be slow
MOST_DENSE_CLASSES = 16  # with more, sums by threshold are faster through a sparse matrix


def log_interval(link: str, upper: Array, lower: Array) -> Array:
    """log(F(upper) − F(lower)), accurate in both tails."""
    if link == "cloglog":
        return np.log(-np.expm1(bounded_exp(lower) - bounded_exp(upper))) - bounded_exp(lower)
    log_cdf = special.log_expit if link == "logit" else special.log_ndtr
    # F is symmetric, so reflect each interval into the lower tail, where its logarithm keeps its digits.
    near, far = log_cdf(np.minimum(upper, -lower)), log_cdf(np.minimum(lower, -upper))
    return near + np.log(-np.expm1(far - near))


def _logistic_rowwise(ends: Array) -> tuple[Array, Array, Array]:
    """The logit's probability is F(upper) · F(-lower) · (1 − exp(lower − upper)), in which nothing cancels."""
    inward = ends * -OUTWARD
    odds = np.exp(inward.clip(-MOST_LOG_ODDS, MOST_LOG_ODDS))  # of lying beyond each end
    total = 1 + odds
    width = -np.expm1(np.maximum(ends[1] - ends[0], -MOST_LOG_ODDS))
    loss = np.log(total[0] * total[1] / width)
    if inward.max() > MOST_LOG_ODDS:  # there the loss goes on in a straight line
        loss += np.maximum(inward - MOST_LOG_ODDS, 0).sum(axis=0)
    beyond = odds / total
    pull = 1 / width - 1
    curvature = np.empty((3, len(width)))
    np.divide(beyond, total, out=curvature[:2])
    np.divide(pull, width, out=curvature[2])
    return loss[None], OUTWARD * (beyond + pull), curvature


@dataclass(frozen=True)
class Cumulative(Loss):
    """The cumulative link loss, for y from 0 to K − 1.

    The curvature is (a, b, c) in a·d(upper)² + b·d(lower)² + c·d(upper − lower)².

    With ``nominal``, the thresholds vary too: θₖ + z·γₖ, where z is ``nominal`` times the row.
    """

    link: str
    counts: Array = field(compare=False)  # of each class, for the starting thresholds
    nominal: Array | None = field(default=None, compare=False)
    separable = True
    has_plain_predictor = False

    @property
    def classes(self) -> int:
        return len(self.counts)

    @property
    def ancillary(self) -> int:  # type: ignore[override]
        return (self.classes - 2) * (1 if self.nominal is None else 1 + len(self.nominal))

    def threshold_columns(self, block: Block) -> list[Any]:
        """What the thresholds are linear in: the constant 1, and any nominal columns."""
        return [1.0] if self.nominal is None else [1.0, *block.times(self.nominal)]

    def _ends(self, block: Block, parameters: Array, eta: Array) -> Array:
        """The upper and lower ends, with 0 for a threshold that does not exist."""
        columns = self.threshold_columns(block)
        thresholds = np.zeros((len(columns), self.classes + 1))
        thresholds[:, 2:-1] = self.split(parameters)[1].reshape(len(columns), self.classes - 2)
        by_row = np.stack([thresholds[:, 1:], thresholds[:, :-1]], axis=1).take(block.y, axis=2)
        ends = by_row[0] - eta
        for column, each in zip(columns[1:], by_row[1:]):
            ends += column * each
        return ends

    def _is_open(self, y: Array) -> Array:
        """Which ends are infinite: the upper of the last class, and the lower of the first."""
        return y == np.array([[self.classes - 1], [0]])

    def predictor(self, block: Block, parameters: Array) -> Array:
        ends = self._ends(block, parameters, block.predictor(self.split(parameters)[0]))
        return np.where(self._is_open(block.y), FAR * OUTWARD, ends)

    def movement(self, block: Block, direction: Array) -> Array:
        return self._ends(block, direction, block.times(self.split(direction)[0])) * ~self._is_open(block.y)

    def rowwise(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        if self.link == "logit":
            return _logistic_rowwise(eta)
        log_probability = log_interval(self.link, *eta)
        if self.link == "probit":
            log_density, log_density_slope = -(eta**2 + np.log(2 * np.pi)) / 2, -eta
        else:
            log_density, log_density_slope = eta - np.exp(eta), 1 - bounded_exp(eta)
        score = OUTWARD * np.exp(log_density - log_probability)
        curvature = score * (score[0] + score[1] - log_density_slope)
        return -log_probability[None], score, np.vstack([curvature, -score[0] * score[1]])

    def _by_class(self, y: Array, values: Array) -> Array:
        return np.bincount(y, values, self.classes)

    def _by_threshold(self, y: Array, values: Array) -> Array:
        """For each free threshold, the sum of some values at the ends that it makes."""
        return self._by_class(y, values[0])[1:-1] + self._by_class(y, values[1])[2:]

    def _spread(self, y: Array, values: Array) -> Array:
        """The terms of `_by_threshold`, with a column for each row."""
        spread = np.zeros((self.classes + 1, len(y)))
        lower = y.astype(np.intp) * len(y) + np.arange(len(y))
        spread.ravel()[lower + len(y)] = values[0]
        spread.ravel()[lower] = values[1]
        return spread[2:-1]

    def _columns_by_threshold(self, block: Block, values: Array) -> Array:
        """`_by_threshold` of the values times each column of the design."""
        if self.classes <= MOST_DENSE_CLASSES:
            return block.sums(self._spread(block.y, values))
        places = np.column_stack([block.y + 1, block.y]).ravel()
        spread = csc_array((values.T.ravel(), places, 2 * np.arange(len(block) + 1)), (self.classes + 1, len(block)))
        return (spread @ block.full().T)[2:-1]

    def sums(self, block: Block, score: Array) -> Array:
        thresholds = [self._by_threshold(block.y, score * column) for column in self.threshold_columns(block)]
        return np.concatenate([-block.sums(score[:1] + score[1:])[0], *thresholds])

    def row_sums(self, block: Block, score: Array) -> Array:
        thresholds = [self._spread(block.y, score * column) for column in self.threshold_columns(block)]
        return np.vstack([-(score[0] + score[1]) * block.full(), *thresholds])

    def gram(self, block: Block, curvature: Array) -> Array:
        curvature, columns = block.weighted(curvature), self.threshold_columns(block)
        ends, width = curvature[:2], curvature[2]
        slopes = block.gram(np.maximum(ends[0] + ends[1], 0.0))
        hessian = np.zeros((len(slopes) + self.ancillary,) * 2)
        hessian[: len(slopes), : len(slopes)] = slopes
        places = len(slopes) + np.arange(self.ancillary).reshape(len(columns), self.classes - 2)
        for place, column in zip(places, columns):
            hessian[place, : len(slopes)] = -self._columns_by_threshold(block, ends * column)
            hessian[: len(slopes), place] = hessian[place, : len(slopes)].T
        # Only neighbouring thresholds share rows, so their part is tridiagonal.
        for (first, z1), (second, z2) in combinations_with_replacement(zip(places, columns), 2):
            hessian[first, second] = hessian[second, first] = self._by_threshold(block.y, (ends + width) * (z1 * z2))
            beside = -self._by_class(block.y, width * (z1 * z2))[2:-1]
            for one, other in ((first, second), (second, first)):
                hessian[one[1:], other[:-1]] = hessian[other[:-1], one[1:]] = beside
        return hessian

    def null_parameters(self, mean: float) -> Array:
        thresholds = LINKS[self.link].eta(np.cumsum(self.counts)[:-1] / np.sum(self.counts))
        return np.concatenate([-thresholds[:1], thresholds[1:] - thresholds[0]])

    def first_equations(self, block: Block) -> tuple[Array, Array]:
        """The equations of a Newton step from the model without predictors or offset."""
        null = self.null_parameters(0.0)
        thresholds = np.concatenate([[-FAR, -null[0]], null[1:] - null[0], [FAR]])
        with np.errstate(over="ignore"):
            by_class = self.rowwise(np.stack([thresholds[1:], thresholds[:-1]]), np.arange(self.classes))
        score, curvature = (each.take(block.y, axis=1) for each in by_class[1:])
        if block.offset is not None:
            score += curvature[:2] * block.offset
        hessian = self.gram(block, curvature)
        places = np.r_[0, len(hessian) - self.ancillary : len(hessian)]
        return hessian, hessian[:, places] @ null + self.sums(block, block.weighted(score))

    def margins(self, eta: Array, y: Array) -> Array:
        return eta * OUTWARD

    def residual_sizes(self, eta: Array, y: Array) -> Array:
        return np.where(self._is_open(y), np.inf, np.abs(self.rowwise(eta.clip(-FAR, FAR), y)[1]))

    def without(self, eta: Array, y: Array, apart: Array) -> tuple[Array, Array, Array]:
        return self.rowwise(np.where(apart, FAR * OUTWARD, eta), y)

    def plain_curvature(self, y: Array, apart: Array) -> Array:
        return np.vstack([~(apart | self._is_open(y)), np.zeros(len(y))])

    def perfect_rows(self, y: Array, apart: Array) -> Array:
        return (apart | self._is_open(y)).all(axis=0).sum(keepdims=True)
