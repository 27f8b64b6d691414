"""Separation beside a large factor.

A level whose outcomes are all alike runs off on its own. Any other separation needs the slopes, and once their
direction is known, each level's effect follows from the extremes of its own rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statlin.numerics.blocks.block import Array
from statlin.numerics.large_factor.arrowhead import Arrowhead
from statlin.numerics.large_factor.blocks import LevelBlock
from statlin.numerics.optimisation.objective import Limit, Objective
from statlin.numerics.optimisation.separation import (
    MOST_DOUBTFUL,
    NOISE,
    distinct_directions,
    doubtful_margins,
    widest_direction,
)


@dataclass(frozen=True, kw_only=True)
class FactorLimit(Limit):
    """A limit in effects and slopes. Its ``null_space`` leaves out the axes of the ``free_levels``."""

    free_levels: Array  # for each level, whether the limit takes all its rows
    alike: Array  # for each level, the sign with which it runs off if its outcomes are all alike, or else zero
    slack: Array  # two rows: by how much each effect of the direction could fall, and rise, and still separate
    cone: Array  # A such that ``null_space @ z`` separates if Az ≥ 0; with no rows, if that is not known


def _sides(objective: Objective, block: Any) -> Array:
    """For each row, the sign of the η at which its loss vanishes; zero if there is none."""
    return objective.loss.margins(np.ones((1, len(block))), block.y)[0]


def alike_levels(objective: Objective) -> Array:
    """For each level, 1 or −1 if all its rows are fitted best at that infinity, and otherwise 0."""

    def count(block: Any) -> tuple[Array, Array]:
        return block.totals(_sides(objective, block)), block.totals(None)

    balance, rows = objective.blocks.reduce(count)
    return np.sign(balance) * (np.abs(balance) == rows)


@dataclass(frozen=True)
class LimitSearch:
    """Finds limits of an objective in effects and slopes."""

    objective: Objective
    axes: Array  # of the slopes: uncorrelated within levels, and each moves a typical row by 1
    metric: Arrowhead
    alike: Array

    def of_alike_levels(self) -> FactorLimit | None:
        """The limit in which only the levels whose outcomes are all alike run off."""
        if not self.alike.any():
            return None
        least = np.where(self.alike < 0, -np.inf, 0.0)
        most = np.where(self.alike > 0, np.inf, 0.0)
        return self._limit(np.zeros(len(self.axes)), least, most)

    def wider(self, limit: FactorLimit | None, coef: Array) -> FactorLimit | None:
        """A limit that takes more rows than the given one, for a loss that has stopped falling at ``coef``."""
        levels = len(self.alike)
        objective = replace(self.objective, limit=limit)

        def doubtful(block: LevelBlock) -> Array:
            return doubtful_margins(objective, block, coef)[0]

        null, free_levels = self._left_free(doubtful)
        if not null.shape[1]:
            return None
        # The iterate has been travelling along the direction, so try its part in the null space first.
        for propose in (self._travelled, self._widest):
            weights = propose(null, coef, doubtful, free_levels)
            if weights.any():
                slopes = null[levels:] @ weights / np.linalg.norm(weights)
                least, most = self._range_of_effects(slopes)
                wider = None if (least > most + NOISE).any() else self._limit(slopes, least, most)
                if wider is not None and wider.size > (0 if limit is None else limit.size):
                    return wider
        return None

    def with_cone(self, limit: FactorLimit) -> FactorLimit:
        """The limit, with the other directions of the slopes that separate the same rows."""
        levels = len(self.alike)
        slopes = limit.direction[0, levels:]
        if not slopes.any():
            return limit
        if limit.null_space.shape[1] == 1:
            side = self.along_axes(slopes) @ self.along_axes(limit.null_space[levels:])
            return replace(limit, cone=np.sign(side)[None])
        objective = replace(self.objective, limit=limit)
        cone = self._constraints(limit.null_space, lambda block: objective.apart(block)[0], limit.free_levels)
        return limit if cone is None else replace(limit, cone=cone)

    def along_axes(self, slopes: Array) -> Array:
        """The coordinates of some slopes on the axes."""
        return self.axes.T @ self.metric.within @ slopes / self.metric.weights.sum()

    def _travelled(self, null: Array, coef: Array, *_: Any) -> Array:
        levels = len(self.alike)
        return self.along_axes(null[levels:]).T @ self.along_axes(coef[levels:])

    def _widest(self, null: Array, _: Array, doubtful: Callable[[Any], Array], free_levels: Array) -> Array:
        constraints = self._constraints(null, doubtful, free_levels)
        return np.zeros(null.shape[1]) if constraints is None else widest_direction(constraints)

    def _left_free(self, apart: Callable[[Any], Array]) -> tuple[Array, Array]:
        """The directions with slopes that move no row but those apart, and the levels that have no other rows."""
        rest: Any = self.objective.blocks.reduce(lambda block: block.gram(1.0 - apart(block)))
        sizes, vectors = np.linalg.eigh(self.axes.T @ rest.within @ self.axes)
        slopes = self.axes @ vectors[:, sizes <= 1e-10 * self.objective.blocks.n]
        return np.vstack([-rest.means @ slopes, slopes]), rest.weights == 0

    def _range_of_effects(self, slopes: Array) -> Array:
        """The least and the greatest effect of each level that, with these slopes, make none of its rows worse."""

        def bounds(block: Any) -> Array:
            sides = _sides(self.objective, block)
            cancelling = -block.others.times(slopes[None])[0]
            extremes = np.full((2, block.levels), -np.inf)
            np.maximum.at(extremes[0], block.level[sides >= 0], cancelling[sides >= 0])
            np.maximum.at(extremes[1], block.level[sides <= 0], -cancelling[sides <= 0])
            return extremes

        return self.objective.blocks.reduce(bounds, np.maximum) * [[1], [-1]]

    def _limit(self, slopes: Array, least: Array, most: Array) -> FactorLimit:
        """The limit along some slopes, with each effect inside its range."""
        effects = np.where(self.alike > 0, np.maximum(least, 0) + 1, np.minimum(most, 0) - 1)
        mixed = self.alike == 0
        effects[mixed] = (least[mixed] + most[mixed]) / 2
        direction = np.concatenate([effects, slopes])

        def apart(block: Any) -> Array:
            return self.objective.loss.margins(block.times(direction[None]), block.y)[0] > NOISE

        null, free_levels = self._left_free(apart)
        size = self.objective.blocks.reduce(lambda block: int(apart(block).sum()))
        return FactorLimit(
            direction=direction[None],
            tolerance=NOISE,
            null_space=null,
            complete=size == self.objective.blocks.n,
            rows_apart=np.array([size]),
            size=size,
            free_levels=free_levels,
            alike=self.alike,
            slack=np.where(free_levels, [effects - least, most - effects], 0.0),
            cone=np.empty((0, null.shape[1])),
            spread=np.concatenate([np.ones(len(effects)), 1 / np.linalg.norm(self.axes, axis=1).clip(1e-300)]),
        )

    def _constraints(self, null: Array, chosen: Callable[[Any], Array], free_levels: Array) -> Array | None:
        """A such that ``null @ z`` makes none of the chosen rows worse if Az ≥ 0; None if it would be too large.

        A free level can take any effect, so it asks only that each of its events rank above each of its other rows.
        """

        def gather(block: Any) -> list[Array]:
            wanted = chosen(block) & (self.alike[block.level] == 0)
            sides = _sides(self.objective, block)
            return [np.vstack([block.level, sides, sides * block.times(null.T)])[:, wanted].T]

        rows = np.vstack(self.objective.blocks.reduce(gather))
        level = rows[:, 0].astype(np.intp)
        sides = rows[:, 1]
        margins = rows[:, 2:]
        free = free_levels[level]
        events, others = (np.flatnonzero(free & (sides == side)) for side in (1, -1))
        pairs = np.bincount(level[others], minlength=len(free_levels))[level[events]].sum()
        if (pairs + len(rows)) * null.shape[1] > MOST_DOUBTFUL / 10:
            return None
        matched = pd.merge(
            pd.DataFrame({"level": level[events], "event": events}),
            pd.DataFrame({"level": level[others], "other": others}),
        )
        return distinct_directions(np.vstack([margins[~free], margins[matched["event"]] + margins[matched["other"]]]))
