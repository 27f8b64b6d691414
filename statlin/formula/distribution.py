"""The distribution of a variable: all that knots, centres and typical values are learned from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from statlin.numerics.blocks.block import Array

MOST_POINTS = 40_000


@dataclass(frozen=True)
class Distribution:
    """Finite values, each standing for a number of rows."""

    values: Array
    counts: Array | None = None

    @classmethod
    def of(cls, values: Array, counts: Array | None = None) -> "Distribution":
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

    def within(self, low: float, high: float) -> "Distribution":
        """The part from ``low`` to ``high``."""
        return self.of(np.where((low <= self.values) & (self.values <= high), self.values, np.nan), self.counts)

    def quantile(self, probabilities: Any) -> Array:
        """R's default quantiles (type 7) of the expanded rows."""
        if self.counts is None:
            return np.quantile(self.values, probabilities)
        order = np.argsort(self.values)
        ends = np.cumsum(self.counts[order])
        position = (ends[-1] - 1) * np.asarray(probabilities)
        below, above = (
            self.values[order[np.minimum(np.searchsorted(ends, rank, side="right"), len(ends) - 1)]]
            for rank in (np.floor(position), np.ceil(position))
        )
        return below + (above - below) * (position % 1)

    def __add__(self, other: "Distribution") -> "Distribution":
        return Distribution(np.r_[self.values, other.values], np.r_[self.weights, other.weights]).compressed()

    def compressed(self) -> "Distribution":
        """A bounded size, for sending between machines.

        It is exact up to ``MOST_POINTS`` distinct values. Beyond, the tails stay exact and each run of values
        between them becomes two points with the run's mean and variance, so only quantiles move, and little.
        """
        values, position = np.unique(self.values, return_inverse=True)
        counts = np.bincount(position, self.weights)
        if len(values) <= MOST_POINTS:
            return Distribution(values, counts)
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
        )
