"""Scores sorted within events and within the other rows: all that exact curves and the AUC need."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from statlin.evaluation.sampling import Sampling
from statlin.formula.distribution import Distribution
from statlin.numerics.blocks.block import Array
from statlin.numerics.threads import map_reduce

CHUNK = 1 << 16


@dataclass(frozen=True)
class Sorted:
    """One class's scores, ascending, and the weight below each position (None if every weight is 1)."""

    scores: Array
    below: Array | None

    @classmethod
    def of(cls, scores: Array, weights: Array | None, rows: Array) -> Sorted:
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
    clusters: Array | None = None

    @cached_property
    def sampling(self) -> Sampling:
        """The weights, cases and clusters, spelled out."""
        weights = np.ones(len(self.scores)) if self.weights is None else self.weights
        return Sampling(weights, weights if self.cases is None else self.cases, self.clusters)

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
        true, false = (np.r_[0, (each.total - each.under(thresholds))[::-1]] for each in self.classes)
        return np.r_[np.inf, thresholds[::-1]], true, false

    def quantile_groups(self, groups: int) -> Array:
        """Each row's group, numbered from the lowest scores. Equal scores share a group, so fewer may result."""
        if len(pd.unique(self.scores[: 100 * groups])) <= groups and len(pd.unique(self.scores)) <= groups:
            return np.unique(self.scores, return_inverse=True)[1]
        counts = None if self.weights is None else self.sampling.scaled_weights
        largest = np.finfo(float).max / 4
        scores = np.clip(self.scores, -largest, largest)
        edges = np.unique(Distribution(scores, counts).quantile(np.linspace(0, 1, groups + 1)))
        group = np.searchsorted(edges[1:-1] if len(edges) > 2 else edges[:1], scores)
        return (np.cumsum(np.bincount(group) > 0) - 1)[group]

    def placements(self) -> Array:
        """DeLong's component for each row: its share of wins against the other class."""
        shares = np.empty(len(self.scores))
        for rows, others in ((self.is_event, self.classes[1]), (~self.is_event, self.classes[0])):
            order = np.flatnonzero(rows)[np.argsort(self.scores[rows])]
            shares[order] = others.midway(self.scores[order]) / others.total
        return np.where(self.is_event, shares, 1 - shares)

    @cached_property
    def auc_variance(self) -> float:
        """DeLong's variance of the AUC, or Obuchowski's if there are clusters."""
        if self.weights is not None or self.clusters is not None:
            return self.variance(self.placements())
        events, others = self.classes  # the order of the rows plays no part, which saves sorting them again
        if min(events.total, others.total) < 2:
            return np.nan
        sides = ((events, others), (others, events))
        return float(sum((rest.midway(side.scores) / rest.total).var() / (side.total - 1) for side, rest in sides))

    def variance(self, placements: Array) -> float:
        """The variance of the AUC that some placements give, or of a difference of AUCs from their differences."""
        classes = (self.is_event, ~self.is_event)
        if self.clusters is None:
            return sum(self.sampling[rows].variance_of_mean(placements[rows]) for rows in classes)
        contributions = np.empty(len(placements))
        for rows in classes:
            of_class = self.sampling[rows]
            if of_class.units < 2:
                return np.nan
            contributions[rows] = of_class.contributions(placements[rows])
        return self.sampling.covariance(contributions[None]).item()
