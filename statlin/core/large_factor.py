"""Separation in a fit with a large factor, where a level whose rows are all apart can run off on its own."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from statlin.core.estimates import LinearEstimates, Separation
from statlin.numerics.blocks.block import Array
from statlin.numerics.large_factor.blocks import split_rows
from statlin.numerics.large_factor.minimum import FactorMinimum
from statlin.numerics.large_factor.separation import FactorLimit
from statlin.numerics.optimisation.minimum import Minimum
from statlin.records import record


@record("large_factor_separation")
@dataclass(frozen=True, eq=False)
class FactorSeparation(Separation):
    """The null space and the cone are those of the slopes. Each level's own freedom is its ``slack``."""

    slack: Array  # two rows: by how much each effect of the direction could fall, and rise, and still separate

    @classmethod
    def of(cls, minimum: Minimum, blocks: Any) -> FactorSeparation:
        limit = minimum.limit
        assert isinstance(minimum, FactorMinimum) and isinstance(limit, FactorLimit)
        return cls(limit.whole_direction, limit.tolerance, limit.null_space, limit.cone, limit.spread, limit.slack)

    @property
    def can_leave_rows_open(self) -> bool:
        return self.null_space.shape[1] > 0

    def resolve(self, values: Array, rows: Any, place: slice) -> Array:
        on_effects, _ = split_rows(rows, self.slack.shape[1])
        positive, negative = on_effects.maximum(0), (-on_effects).maximum(0)
        fall = positive @ self.slack[0] + negative @ self.slack[1]
        rise = positive @ self.slack[1] + negative @ self.slack[0]
        noise = 10 * self.tolerance * (abs(rows) @ (1 / self.spread))
        return self._limits(values, rows @ self.direction, rows @ self.null_space, fall, rise, noise)

    def open_rows(self, estimates: LinearEstimates, block: Any) -> Array:
        drift = block.times(self.direction[None])[0]
        slopes = block.times(self.null_space.T).T
        fall, rise = self.slack[:, block.level]
        noise = np.full(len(block), 10 * self.tolerance)
        return np.isnan(self._limits(np.zeros(len(block)), drift, slopes, fall, rise, noise))

    def _limits(self, values: Array, drift: Array, slopes: Array, fall: Array, rise: Array, noise: Array) -> Array:
        """The limits of quantities that move by ``drift``, which the levels' slack could lower or raise."""
        drift = np.where(np.abs(drift) > noise, drift, 0.0)
        slopes = np.where(np.abs(slopes) > noise[:, None], slopes, 0.0)
        has_slack = fall + rise > 0
        is_open = (drift - fall < -noise) & (drift + rise > noise)
        is_open[~has_slack] = self.left_open(drift[~has_slack], slopes[~has_slack])
        return np.where(is_open, np.nan, np.where(drift != 0, np.copysign(np.inf, drift), values))
