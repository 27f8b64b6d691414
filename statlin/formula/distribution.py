"""The distribution of a variable: all that knots, centres and typical values are learned from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from statlin.errors import StatlinError
from statlin.numerics.blocks.block import Array

MOST_POINTS = 40_000


@dataclass(frozen=True)
class Distribution:
    """Finite values, each standing for a number of rows."""

    values: Array
    counts: Array | None = None
    is_exact: bool = True  # False once ``compressed`` has replaced runs of values

    @classmethod
    def of(cls, values: Array, counts: Array | None = None) -> Distribution:
        """The values that are finite and counted."""
        usable = np.isfinite(values) if counts is None else np.isfinite(values) & (counts > 0)
        return cls(values[usable].astype(float, copy=False), None if counts is None else counts[usable])

    @property
    def weights(self) -> Array:
        """The counts, spelled out."""
        return np.ones(len(self.values)) if self.counts is None else self.counts

    def mean(self) -> float:
        """The mean."""
        return float(np.average(self.values, weights=self.counts))

    def variance(self) -> float:
        """The variance, with divisor n − 1."""
        return float(self.weights @ (self.values - self.mean()) ** 2 / (self.weights.sum() - 1))

    def within(self, low: float, high: float) -> Distribution:
        """The part from ``low`` to ``high``."""
        return self.of(np.where((low <= self.values) & (self.values <= high), self.values, np.nan), self.counts)

    def tabulated(self) -> tuple[Array, Array]:
        """The distinct values in order, and the number of rows that have each."""
        values, position = np.unique(self.values, return_inverse=True)
        return values, np.bincount(position, self.weights)

    def distinct(self) -> Array:
        """The distinct values. Where they are too many to have been kept, points that are spread as they are."""
        return np.unique(self.values if self.is_exact else self.quantile(np.linspace(0, 1, MOST_POINTS)))

    def ranked(self, ranks: Any) -> Array:
        """The values at some ranks among the expanded rows, with 1 for the least."""
        positions = np.asarray(ranks).astype(int) - 1
        if self.counts is None:
            return np.partition(self.values, np.unique(positions))[positions]
        order = np.argsort(self.values)
        ends = np.cumsum(self.counts[order])
        return self.values[order[np.minimum(np.searchsorted(ends, positions, side="right"), len(ends) - 1)]]

    def quantile(self, probabilities: Any) -> Array:
        """R's default quantiles (type 7) of the expanded rows, rounded as R rounds them."""
        probabilities = np.asarray(probabilities, dtype=float)
        if not ((probabilities >= 0) & (probabilities <= 1)).all():
            raise StatlinError("its probabilities must lie between 0 and 1")
        size = len(self.values) if self.counts is None else np.rint(self.counts.sum())
        rank = 1 + (size - 1) * probabilities
        below, above = self.ranked([np.floor(rank), np.ceil(rank)])
        share = rank % 1
        return np.where(below == above, below, (1 - share) * below + share * above)

    def __add__(self, other: Distribution) -> Distribution:
        values = np.r_[self.values, other.values]
        counts = np.r_[self.weights, other.weights]
        return Distribution(values, counts, self.is_exact and other.is_exact).compressed()

    def compressed(self) -> Distribution:
        """A bounded size, for sending between machines.

        It is exact up to ``MOST_POINTS`` distinct values. Beyond, the tails stay exact and each run of values
        between them becomes two points with the run's mean and variance, so only quantiles move, and little.
        """
        values, counts = self.tabulated()
        if len(values) <= MOST_POINTS:
            return Distribution(values, counts, self.is_exact)
        tail = MOST_POINTS // 8
        inner, weights = values[tail:-tail], counts[tail:-tail]
        ends = (np.cumsum(weights) * (MOST_POINTS / 8 / weights.sum())).astype(int)
        # A value that straddles the end of a run stands alone, so a much-tied one stays exactly where it is.
        alone = np.diff(ends, prepend=0) > 0
        run = np.cumsum(alone | np.r_[True, alone[:-1]]) - 1
        size = np.bincount(run, weights)
        first = inner[np.flatnonzero(np.diff(run, prepend=-1))]
        mean = first + np.bincount(run, weights * (inner - first[run])) / size
        spread = np.sqrt(np.bincount(run, weights * (inner - mean[run]) ** 2) / size)
        return Distribution(
            np.r_[values[:tail], mean - spread, mean + spread, values[-tail:]].clip(values[0], values[-1]),
            np.r_[counts[:tail], size / 2, size / 2, counts[-tail:]],
            is_exact=False,
        )
