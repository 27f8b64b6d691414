"""What each row weighs, and which rows are independent: all that an interval needs to know of the sampling."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from statlin.numerics.blocks.block import Array


@dataclass(frozen=True, eq=False)
class Sampling:
    """The weight of each row, the number of cases that it stands for, and its cluster.

    Counts make the weight and the number of cases equal. A sampling weight changes the weight alone.
    """

    weights: Array
    cases: Array
    clusters: Array | None = None  # whole numbers from 0, of which some may be unused

    def __getitem__(self, rows: Array) -> Sampling:
        clusters = None if self.clusters is None else self.clusters[rows]
        return Sampling(self.weights[rows], self.cases[rows], clusters)

    @cached_property
    def is_simple(self) -> bool:
        """Whether the cases are independent and weigh the same."""
        return self.clusters is None and np.allclose(self.scaled_weights, self.cases, rtol=1e-12, atol=0)

    @cached_property
    def scaled_weights(self) -> Array:
        """The weights, scaled to add up to the number of cases."""
        return self.weights * (self.cases.sum() / self.weights.sum())

    @cached_property
    def units(self) -> float:
        """The number of independent units: clusters, or else cases."""
        if self.clusters is None:
            return float(self.cases.sum())
        return float(np.count_nonzero(np.bincount(self.clusters)))

    @property
    def df(self) -> float | None:
        """The degrees of freedom of Student's t for clusters. None means the normal distribution."""
        return None if self.clusters is None else self.units - 1

    def covariance(self, contributions: Array) -> Array:
        """The covariance of some totals, given a row of contributions to each, which add up to zero.

        It is m / (m - 1) times the sum of uu' over the m independent units, where u is a unit's contribution.
        """
        if self.units < 2:
            return np.full((len(contributions), len(contributions)), np.nan)
        if self.clusters is None:
            by_unit = contributions / np.sqrt(self.cases)
        else:
            by_unit = np.array([np.bincount(self.clusters, row) for row in contributions])
        return by_unit @ by_unit.T * (self.units / (self.units - 1))

    def contributions(self, values: Array) -> Array:
        """Each row's contribution to the error of the weighted mean of some values."""
        shares = self.weights / self.weights.sum()
        return shares * (values - shares @ values)

    def variance_of_mean(self, values: Array) -> float:
        """The variance of the weighted mean of some values."""
        return self.covariance(self.contributions(values)[None]).item()
