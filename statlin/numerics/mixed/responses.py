"""The distribution of the response given the effects, with the higher derivatives that Laplace's method needs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
lazy from scipy import special

from statlin.numerics.blocks.block import Array
from statlin.numerics.losses.families import Family, NegativeBinomial


class RowTerms(NamedTuple):
    """Each row's weighted loss, minus its first derivative by η, and its second."""

    loss: Array
    score: Array
    curvature: Array


@dataclass(frozen=True)
class ResponseFamily:
    """A binomial or Poisson response."""

    family: Family
    y: Array
    weights: Array | None
    ancillary = 0  # how many parameters it has, such as an overdispersion

    def rows(self, rows: Array) -> ResponseFamily:
        """The response on some of the rows."""
        return replace(self, y=self.y[rows], weights=None if self.weights is None else self.weights[rows])

    def _weighted(self, *terms: Array) -> RowTerms:
        return RowTerms(*(terms if self.weights is None else [term * self.weights for term in terms]))

    def rowwise(self, eta: Array, ancillary: Array) -> RowTerms:
        """The loss and its derivatives at η, for these ancillary parameters."""
        return self._weighted(*self.family.rowwise(eta, self.y))

    def curvature_slope(self, eta: Array, ancillary: Array, terms: RowTerms) -> Array:
        """The third derivative of each row's loss."""
        if self.family.link == "log":
            return terms.curvature
        weights = 1.0 if self.weights is None else self.weights
        if self.family.link == "logit":
            mean = self.y - terms.score / weights
            return terms.curvature * (1 - 2 * mean)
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

    def ancillary_derivatives(self, eta: Array, ancillary: Array) -> RowTerms:
        """The derivatives of ``rowwise`` by the ancillary parameter."""
        raise NotImplementedError

    def ancillary_loss(self, ancillary: Array) -> tuple[float, Array]:
        """The part of the total loss in which η has no share, and its gradient."""
        return 0.0, np.zeros(0)

    def ancillary_start(self, terms: RowTerms) -> Array:
        """Rough estimates of the ancillary parameters, from a fit without them."""
        return np.zeros(0)


class OverdispersedCounts(ResponseFamily):
    """Negative binomial counts of variance μ + κ²μ², whose ``family`` is the Poisson.

    The usual θ is 1/κ². In κ, the Poisson limit is an ordinary point, as a variance of zero is in Λ.
    """

    ancillary = 1

    def rowwise(self, eta: Array, ancillary: Array) -> RowTerms:
        return self._weighted(*NegativeBinomial("log", 1 / _dispersion(ancillary)).rowwise(eta, self.y))

    def curvature_slope(self, eta: Array, ancillary: Array, terms: RowTerms) -> Array:
        return terms.curvature * (2 / (1 + _dispersion(ancillary) * np.exp(eta)) - 1)

    def ancillary_derivatives(self, eta: Array, ancillary: Array) -> RowTerms:
        dispersion, mean = _dispersion(ancillary), np.exp(eta)
        inflation = 1 + dispersion * mean
        residual = (self.y - mean) / inflation
        loss = -(residual**2) * _log_gap(dispersion * residual)
        score = -residual * mean / inflation
        curvature = mean * (residual * (2 - inflation) - mean) / inflation**2
        return self._weighted(*(2 * ancillary[0] * term for term in (loss, score, curvature)))

    @cached_property
    def _tally(self) -> tuple[Array, Array]:
        """The distinct counts, and the weight of each."""
        counts, codes = np.unique(self.y, return_inverse=True)
        return counts, np.bincount(codes, self.weights)

    def ancillary_loss(self, ancillary: Array) -> tuple[float, Array]:
        # The loss of a perfect fit, less the Poisson's. Stirling's formula takes out the terms that would cancel.
        dispersion, (counts, weights) = _dispersion(ancillary), self._tally
        errors, slopes = _stirling_error(1 / dispersion + np.append(counts, 0.0))
        value = np.log1p(dispersion * counts) / 2 - (errors[:-1] - errors[-1])
        slope = counts / (1 + dispersion * counts) / 2 + (slopes[:-1] - slopes[-1]) / dispersion**2
        return float(weights @ value), np.array([2 * ancillary[0] * (weights @ slope)])

    def ancillary_start(self, terms: RowTerms) -> Array:
        weights = 1.0 if self.weights is None else self.weights
        excess = (terms.score**2 / weights - terms.curvature).sum() / (terms.curvature**2 / weights).sum()
        return np.array([np.sqrt(np.log1p(max(excess, 0.02)) / 2)])


def _dispersion(ancillary: Array) -> float:
    """κ², which is 1/θ."""
    return max(float(ancillary[0]) ** 2, 1e-30)


def _log_gap(x: Array) -> Array:
    """(x − log(1 + x)) / x², which tends to 1/2."""
    series = 0.5 - x * (1 / 3 - x * (1 / 4 - x / 5))
    return np.where(np.abs(x) < 1e-3, series, (x - np.log1p(x)) / np.maximum(x * x, 1e-6))


def _stirling_error(x: Array) -> tuple[Array, Array]:
    """log Γ(x) less Stirling's (x − 1/2)·log x − x + log(2π)/2, and its derivative."""
    small, inverse = np.minimum(x, 30.0), 1 / x**2
    error = special.gammaln(small) - (small - 0.5) * np.log(small) + small - np.log(2 * np.pi) / 2
    slope = special.digamma(small) - np.log(small) + 0.5 / small
    series = (1 / 12 - inverse * (1 / 360 - inverse * (1 / 1260 - inverse / 1680))) / x
    series_slope = -inverse * (1 / 12 - inverse * (1 / 120 - inverse * (1 / 252 - inverse / 240)))
    return np.where(x < 30, error, series), np.where(x < 30, slope, series_slope)
