"""The negative binomial loss with an unknown θ.

The loss is smooth and even in s = 1/√θ, the coefficient of variation of the gamma that mixes the Poisson. So the
Poisson limit θ = ∞ is an ordinary minimum at s = 0, and needs no constraint. With overdispersion s = 0 is a saddle,
at which no search may start, so the ancillary parameter is s less `FIRST_S`. The formulas are written in α = s² = 1/θ,
in forms that do not cancel as α tends to 0.
"""

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval
lazy from scipy import special

from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.losses.families import TINY, NegativeBinomial, Poisson
from statlin.numerics.losses.loss import Loss

FIRST_S = 0.7
STIRLING = np.array([0, 1 / 12, 0, -1 / 360, 0, 1 / 1260, 0, -1 / 1680, 0, 1 / 1188])  # in powers of 1/z
_STIRLING_AND_SLOPES = np.array([np.pad(polyder(STIRLING, order), (0, order)) for order in range(3)]).T


class Overdispersed(Loss):
    """Minus the log-likelihood, less that of the saturated Poisson model. η is (log μ, s).

    The curvature has the second derivatives by log μ twice, by both, and by s twice.
    """

    ancillary = 1
    separable = True
    observed_is_expected = False

    def predictor(self, block: Block, parameters: Array) -> Array:
        return np.vstack([block.predictor(parameters[None, :-1]), np.full(len(block), FIRST_S + parameters[-1])])

    def movement(self, block: Block, direction: Array) -> Array:
        return np.vstack([block.times(direction[None, :-1]), np.zeros(len(block))])

    def rowwise(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        s = eta[1, 0]
        alpha, mean = s * s, np.exp(eta[0])
        shrinkage, inflation = 1 / (1 + alpha * mean), 1 + alpha * y
        residual = (y - mean) * shrinkage
        weight = mean * shrinkage
        # Half the deviance is y·log(y/μ) − (y + θ)·log(1 + x), where x = α·residual.
        x = alpha * residual
        remainder = _log_remainder(x)
        loss, slope, bend = _count_part(y, s)
        loss += y * (np.log(y + TINY) - eta[0]) - inflation * residual * (1 - x * remainder)
        square = residual * residual
        score = np.stack([residual, 2 * s * square * remainder - slope])
        bend += square * (6 * remainder - 4 / inflation)
        return loss[None], score, np.stack([weight * shrinkage * inflation, 2 * s * residual * weight, bend])

    def information(self, eta: Array, y: Array) -> Array:
        """The coefficients and θ are orthogonal. θ keeps its observed curvature, as its expectation is a series."""
        mean = np.exp(eta[0])
        return np.stack([mean / (1 + eta[1] ** 2 * mean), np.zeros(len(y)), self.rowwise(eta, y)[2][2]])

    def sums(self, block: Block, score: Array) -> Array:
        return np.append(block.sums(score[:1]), score[1].sum())

    def row_sums(self, block: Block, score: Array) -> Array:
        return np.vstack([score[0] * block.full(), score[1]])

    def gram(self, block: Block, curvature: Array) -> Array:
        curvature = block.weighted(curvature)
        last = self.sums(block, curvature[1:])
        hessian = np.empty((len(last), len(last)))
        hessian[:-1, :-1] = block.gram(curvature[0])
        hessian[-1] = hessian[:, -1] = last
        return hessian

    def first_equations(self, block: Block) -> tuple[Array, Array]:
        gram, right = NegativeBinomial("log", FIRST_S**-2).first_equations(block)
        hessian = np.zeros((len(gram) + 1,) * 2)
        hessian[:-1, :-1], hessian[-1, -1] = gram, block.row_weights.sum()
        return hessian, np.append(right, 0.0)

    def null_parameters(self, mean: float) -> Array:
        return np.array([np.log(mean), 0.0])

    def margins(self, eta: Array, y: Array) -> Array:
        return Poisson("log").margins(eta[:1], y)

    def residual_sizes(self, eta: Array, y: Array) -> Array:
        return Poisson("log").residual_sizes(eta[:1], y)

    def without(self, eta: Array, y: Array, apart: Array) -> tuple[Array, Array, Array]:
        return self.rowwise(np.vstack([np.where(apart, -800.0, eta[:1]), eta[1]]), y)  # exp(-800) is exactly 0

    def plain_curvature(self, y: Array, apart: Array) -> Array:
        return np.vstack([~apart, np.zeros(len(y)), np.ones(len(y))])


def _log_remainder(x: Array) -> Array:
    """(x − log(1 + x)) / x², which is ½ at 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        remainder = (x - np.log1p(x)) / (x * x)
    small = np.flatnonzero(np.abs(x) < 1e-3)
    x = x[small]
    remainder[small] = 1 / 2 - x * (1 / 3 - x * (1 / 4 - x / 5))
    return remainder


def _count_part(y: Array, s: float) -> Array:
    """The part of the loss that is free of μ, and its first two derivatives by s.

    It is ½·log(1 + αy) − δ(y + θ) + δ(θ), where δ is the error of Stirling's formula for log Γ.
    """
    largest = y.max()
    if largest < len(y) - 1 and ((counts := y.astype(np.intp)) == y).all():  # a table is shorter than the rows
        return _count_part(np.arange(largest + 1.0), s).take(counts, axis=1)
    alpha, y = s * s, np.append(y, 0.0)  # the last entry gives δ(θ)
    u = 1 / (1 + alpha * y)
    error, error_slope, error_bend = _stirling_error(alpha * u)
    value = np.log1p(alpha * y) / 2 - error
    slope = u * (y / 2 - u * error_slope)
    bend = u * u * (2 * y * u * error_slope - u * u * error_bend - y * y / 2)
    parts = np.stack([value, 2 * s * slope, 2 * slope + 4 * alpha * bend])
    return parts[:, :-1] - parts[:, -1:]


def _stirling_error(t: Array) -> Array:
    """δ(z) = log Γ(z) − (z − ½)·log z + z − ½·log 2π at z = 1/t, and its first two derivatives by t."""
    errors = polyval(t, _STIRLING_AND_SLOPES)
    small = np.flatnonzero(t > 1 / 20)
    z = 1 / t[small]
    first = special.digamma(z) - np.log(z) + 1 / (2 * z)
    second = special.zeta(2, z) - 1 / z - 1 / (2 * z * z)
    value = special.gammaln(z) - (z - 0.5) * np.log(z) + z - np.log(2 * np.pi) / 2
    errors[:, small] = value, -z * z * first, z**3 * (2 * first + z * second)
    return errors
