"""The distribution of the response given the effects, with the higher derivatives that Laplace's method needs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from statlin.numerics.blocks.block import Array
from statlin.numerics.losses.families import Family

TABLED_COUNTS = 200


class RowTerms(NamedTuple):
    """Each row's weighted loss, minus its first derivative by η, and its second."""

    loss: Array
    score: Array
    curvature: Array


@dataclass(frozen=True)
class Response:
    """A binomial or Poisson response."""

    family: Family
    y: Array
    weights: Array | None
    ancillary = 0  # the number of parameters of its own

    def rows(self, rows: Array) -> "Response":
        """The response on some of the rows."""
        return replace(self, y=self.y[rows], weights=None if self.weights is None else self.weights[rows])

    def _weighted(self, *terms: Array) -> RowTerms:
        return RowTerms(*(terms if self.weights is None else [term * self.weights for term in terms]))

    def rowwise(self, eta: Array, own: Array) -> RowTerms:
        """The loss and its derivatives at η, for these parameters of its own."""
        return self._weighted(*self.family.rowwise(eta, self.y))

    def curvature_slope(self, eta: Array, own: Array, terms: RowTerms) -> Array:
        """The third derivative of each row's loss."""
        if self.family.link == "log":
            return terms.curvature
        if self.family.link == "logit":
            return terms.curvature * np.tanh(eta * -0.5)
        weights = 1.0 if self.weights is None else self.weights
        if self._is_binary:
            return weights * self._binary_slope(eta, terms.score / weights, terms.curvature / weights)
        failure, success = (self._binary_slope(eta, *self.family.rowwise(eta, y)[1:]) for y in np.arange(2.0))
        return weights * (failure + self.y * (success - failure))

    @cached_property
    def _is_binary(self) -> bool:
        return bool(((self.y == 0) | (self.y == 1)).all())

    def _binary_slope(self, eta: Array, score: Array, curvature: Array) -> Array:
        # For one trial the curvature is s(s + η) under the probit link, and s(s + exp(η) − 1) under the cloglog.
        if self.family.link == "probit":
            return score - curvature * (2 * score + eta)
        rate = np.exp(np.minimum(eta, 300))
        return np.where(score < 0, curvature, score * rate - curvature * (2 * score + rate - 1))

    def own_derivatives(self, eta: Array, own: Array) -> RowTerms:
        """The derivatives of ``rowwise`` by the response's own parameter."""
        raise NotImplementedError

    def own_loss(self, own: Array) -> tuple[float, Array]:
        """The part of the total loss in which η has no share, and its gradient."""
        return 0.0, np.zeros(0)

    def own_start(self, terms: RowTerms) -> Array:
        """Rough estimates of its own parameters, from a fit without them."""
        return np.zeros(0)


class OverdispersedCounts(Response):
    """Negative binomial counts of variance μ + κ²μ², whose ``family`` is the Poisson.

    The usual θ is 1/κ². In κ, the Poisson limit is an ordinary point, as a variance of zero is in Λ.
    """

    ancillary = 1

    @staticmethod
    def _dispersion(own: Array) -> float:
        return max(float(own[0]) ** 2, 1e-30)

    def rowwise(self, eta: Array, own: Array) -> RowTerms:
        dispersion, mean = self._dispersion(own), np.exp(eta)
        excess = dispersion * mean
        loss = (self.y + 1 / dispersion) * np.log1p(excess) + self._saturated - self.y * eta
        shrinkage = 1 / (1 + excess)
        return self._weighted(loss, (self.y - mean) * shrinkage, mean * (1 + dispersion * self.y) * shrinkage**2)

    @cached_property
    def _saturated(self) -> Array:
        """What makes the loss tend to the Poisson's, which is half its deviance."""
        return self.y * (np.log(np.maximum(self.y, 1e-300)) - 1)

    def curvature_slope(self, eta: Array, own: Array, terms: RowTerms) -> Array:
        return terms.curvature * (2 / (1 + self._dispersion(own) * np.exp(eta)) - 1)

    def own_derivatives(self, eta: Array, own: Array) -> RowTerms:
        dispersion, mean, y = self._dispersion(own), np.exp(eta), self.y
        excess = dispersion * mean
        damped = mean / (1 + excess)
        loss = y * damped - mean**2 * _log_gap(excess)
        score = (mean - y) * damped / (1 + excess)
        curvature = damped * (y - 2 * damped * (1 + dispersion * y)) / (1 + excess)
        return self._weighted(*(2 * own[0] * term for term in (loss, score, curvature)))

    @cached_property
    def _tally(self) -> tuple[Array, Array, Array]:
        """The weight of the counts above 0, 1, 2 ... up to a limit; and the counts beyond it, with their weights."""
        weights = np.ones(len(self.y)) if self.weights is None else self.weights
        totals = np.bincount(np.minimum(self.y, TABLED_COUNTS).astype(np.intp), weights)
        large = self.y > TABLED_COUNTS
        return np.cumsum(totals[::-1])[::-1][1:], self.y[large], weights[large]

    def own_loss(self, own: Array) -> tuple[float, Array]:
        # Γ(y + θ) / (Γ(θ)·θ^y) is the product of 1 + j/θ for j below y. Stirling's series sums the long ones.
        dispersion, (above, large, weights) = self._dispersion(own), self._tally
        steps = np.arange(len(above))
        value = above @ np.log1p(dispersion * steps)
        slope = above @ (steps / (1 + dispersion * steps))
        for sign, ends in ((1, large), (-1, np.full(len(large), float(TABLED_COUNTS)))):
            excess = dispersion * ends
            inverse = dispersion / (1 + excess)
            series = (1 / dispersion + ends - 0.5) * np.log1p(excess) - ends + inverse / 12 - inverse**3 / 360
            series_slope = (ends - 0.5) * ends / (1 + excess) - ends**2 * _log_gap(excess)
            series_slope += (1 / 12 - inverse**2 / 120) / (1 + excess) ** 2
            value += sign * (weights @ series)
            slope += sign * (weights @ series_slope)
        return -float(value), np.array([-2 * own[0] * slope])

    def own_start(self, terms: RowTerms) -> Array:
        weights = 1.0 if self.weights is None else self.weights
        excess = (terms.score**2 / weights - terms.curvature).sum() / (terms.curvature**2 / weights).sum()
        return np.array([np.sqrt(np.log1p(max(excess, 0.02)) / 2)])


def _log_gap(x: Array) -> Array:
    """(log(1 + x) − x / (1 + x)) / x², which tends to 1/2."""
    series = 0.5 - x * (2 / 3 - x * (3 / 4 - x * 4 / 5))
    return np.where(x < 1e-3, series, (np.log1p(x) - x / (1 + x)) / np.maximum(x, 1e-3) ** 2)
