"""Weighted summaries of one variable in one group, and standardised differences between groups."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from statlin.numerics.blocks.block import Array


class NumberSummary(NamedTuple):
    """The centre and spread of a numeric variable."""

    mean: float = np.nan
    sd: float = np.nan
    median: float = np.nan
    q1: float = np.nan
    q3: float = np.nan

    @classmethod
    def of(cls, values: Array, weights: Array, n: float) -> NumberSummary:
        """Summarise values that stand for ``n`` observations.

        The variance is n / (n - 1) times the weighted mean of the squared deviations.
        """
        if not len(values):
            return cls()
        mean = values[0] + np.average(values - values[0], weights=weights)  # exact for a constant
        variance = np.average((values - mean) ** 2, weights=weights) * n / (n - 1) if n > 1 else np.nan
        return cls(mean, np.sqrt(variance), *quantiles(values, weights, [0.5, 0.25, 0.75]))


def quantiles(values: Array, weights: Array, probabilities: Sequence[float]) -> Array:
    """The inverse of the weighted distribution function, averaged where that is flat: R's type 2."""
    if weights.min() == weights.max():
        return np.quantile(values, probabilities, method="averaged_inverted_cdf")
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    targets = cumulative[-1] * np.asarray(probabilities)
    below = values[order[np.searchsorted(cumulative, targets * (1 - 1e-12))]]
    above = values[order[np.searchsorted(cumulative, targets * (1 + 1e-12))]]
    return (below + above) / 2


def skewness(values: Array, weights: Array) -> float:
    """The third central moment over the second to the power 3/2; zero for a constant."""
    if not len(values) or values.min() == values.max():
        return 0.0
    deviations = values - np.average(values, weights=weights)
    deviations /= np.abs(deviations).max()
    squares = deviations**2
    return np.average(squares * deviations, weights=weights) / np.average(squares, weights=weights) ** 1.5


def difference_of_means(groups: Sequence[NumberSummary]) -> float:
    """|m1 - m2| / sqrt((s1^2 + s2^2) / 2), averaged over the pairs of groups."""
    differences = []
    for a, b in combinations(groups, 2):
        with np.errstate(divide="ignore"):
            differences.append(0.0 if a.mean == b.mean else abs(a.mean - b.mean) / np.hypot(a.sd, b.sd) * np.sqrt(2))
    return float(np.mean(differences))


def difference_of_shares(groups: Sequence[Array]) -> float:
    """The Mahalanobis distance between two groups' shares of each level, averaged over the pairs of groups.

    The covariance is the mean of the two multinomial ones, diag(p) - pp'. With s = sum((p - q)^2 / (p + q)) / 2,
    the squared distance is 4s / (1 - s). For two levels that is (p - q)^2 / ((p(1 - p) + q(1 - q)) / 2).
    """
    differences = []
    for p, q in combinations(groups, 2):
        occurs = p + q != 0
        s = np.sum((p - q)[occurs] ** 2 / (p + q)[occurs]) / 2 if occurs.any() else np.nan
        differences.append(np.inf if s > 1 - 1e-12 else np.sqrt(4 * s / (1 - s)))
    return float(np.mean(differences))
