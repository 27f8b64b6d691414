"""Scores sorted within events and within the other rows: all that exact curves and the AUC need."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from statlin.numerics.blocks.block import Array
from statlin.numerics.threads import map_reduce

CHUNK = 1 << 16


@dataclass(frozen=True)
class Sorted:
    """One class's scores, ascending, and the weight below each position (None if every weight is 1)."""

    scores: Array
    below: Array | None

    @classmethod
    def of(cls, scores: Array, weights: Array | None, rows: Array) -> "Sorted":
        """Sort the scores of some rows."""
        scores = np.compress(rows, scores)
        if weights is None:
            scores.sort()
            return cls(scores, None)
        order = np.argsort(scores)
        return cls(scores[order], np.r_[0.0, np.cumsum(weights[rows][order])])

    @property
    def total(self) -> float:
        """The weight of the class."""
        return len(self.scores) if self.below is None else float(self.below[-1])

    def under(self, values: Array) -> Array:
        """The weight of the scores strictly below each value."""
        return self._weight(self.scores.searchsorted(values))

    def midway(self, values: Array) -> Array:
        """The weight below each of some ascending values, with ties counted as half."""

        def chunk(start: int) -> list[Array]:
            part = values[start : start + CHUNK]
            # Searching only the stretch that the chunk can reach keeps the search in the cache.
            first = self.scores.searchsorted(part[0])
            stretch = self.scores[first : self.scores.searchsorted(part[-1], side="right") + 1]
            left = stretch.searchsorted(part)
            tied = np.flatnonzero(stretch.take(left, mode="clip") == part) if len(stretch) else left[:0]
            weight = self._weight(first + left).astype(float)
            weight[tied] = (weight[tied] + self._weight(first + stretch.searchsorted(part[tied], side="right"))) / 2
            return [weight]

        return np.concatenate(map_reduce(chunk, range(0, len(values), CHUNK), list.__add__))

    def _weight(self, positions: Array) -> Array:
        return positions if self.below is None else self.below[positions]


@dataclass(frozen=True, eq=False)
class Ranking:
    """Which rows are events, their scores and their weights."""

    is_event: Array
    scores: Array
    weights: Array | None = None
    cases: Array | None = None  # how many independent cases each row is, if the weights are not those counts

    @cached_property
    def classes(self) -> list[Sorted]:
        """The events, and the others."""
        masks = [self.is_event, ~self.is_event]
        if len(self.scores) < CHUNK:
            return [Sorted.of(self.scores, self.weights, rows) for rows in masks]
        return map_reduce(lambda rows: [Sorted.of(self.scores, self.weights, rows)], masks, list.__add__)

    @cached_property
    def auc(self) -> float:
        """The chance that an event outscores another row, with ties counted as half."""
        few, many = sorted(self.classes, key=lambda each: len(each.scores))
        weights = None if few.below is None else np.diff(few.below)
        wins = float(np.average(many.midway(few.scores), weights=weights)) / many.total
        return wins if few is self.classes[0] else 1 - wins

    @cached_property
    def counts(self) -> tuple[Array, Array, Array]:
        """Each distinct score, descending after infinity, with the true and false positives at or above it."""
        thresholds = np.unique(self.scores)
        found = (np.r_[0, (each.total - each.under(thresholds))[::-1]] for each in self.classes)
        return np.r_[np.inf, thresholds[::-1]], next(found), next(found)

    def placements(self) -> Array:
        """DeLong's component for each row: its share of wins against the other class."""
        shares = np.empty(len(self.scores))
        for rows, others in ((self.is_event, self.classes[1]), (~self.is_event, self.classes[0])):
            order = np.flatnonzero(rows)[np.argsort(self.scores[rows])]
            shares[order] = others.midway(self.scores[order]) / others.total
        return np.where(self.is_event, shares, 1 - shares)

    @cached_property
    def auc_variance(self) -> float:
        """DeLong's variance of the AUC."""
        if self.weights is not None:
            return self.variance(self.placements())
        events, others = self.classes  # the order of the rows plays no part, which saves sorting them again
        sides = ((events, others), (others, events))
        return sum(variance_of_mean(rest.midway(own.scores) / rest.total) for own, rest in sides)

    def variance(self, placements: Array) -> float:
        """DeLong's variance of the mean of some placements, or of their differences."""
        columns = [each for each in (placements, self.weights, self.cases) if each is not None]
        return sum(variance_of_mean(*(each[rows] for each in columns)) for rows in (self.is_event, ~self.is_event))


def variance_of_mean(values: Array, weights: Array | None = None, cases: Array | None = None) -> float:
    """That of a weighted mean. Each value stands for some independent cases: by default as many as its weight."""
    if weights is None:
        return float(values.var() / (len(values) - 1)) if len(values) > 1 else np.nan
    total, cases = weights.sum(), weights if cases is None else cases
    pulls, n = weights * (values - weights @ values / total) / total, cases.sum()
    return float(pulls @ (pulls / cases) * n / (n - 1)) if n > 1 else np.nan
