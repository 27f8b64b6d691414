"""The profile likelihood of a weighted sum of a mixed model's coefficients."""

from dataclasses import dataclass, field

import numpy as np

from statlin.models.mixed.problem import Method, Problem, Solution
from statlin.numerics.blocks.block import Array
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.estimate import estimate
from statlin.numerics.linalg import complement
from statlin.numerics.mixed.profile import coefficient, profile_limits
from statlin.numerics.optimisation.objective import Objective
from statlin.numerics.optimisation.profile import open_limit


@dataclass
class CoefficientProfile:
    """It answers as `Profile` does. The weights in ``row`` are on the solver's coordinates."""

    problem: Problem
    solution: Solution
    method: Method
    row: Array
    limits: dict[float, tuple[float, float]] = field(default_factory=dict)

    def limit(self, centre: float, side: int, height: float) -> float:
        """Where, below (-1) or above (1) a finite estimate, the log-likelihood has fallen by ``height``."""
        if height not in self.limits:
            integral, optimum, _, axes, _ = self.solution
            self.limits[height] = profile_limits(integral, optimum, coefficient(self.row @ axes), height)
        return self.limits[height][side > 0]

    def _columns(self) -> tuple[Array, Array]:
        """A column whose coefficient is the sum, and the columns that leave the sum as it is."""
        coordinates = self.solution.plain.coordinates
        columns = coordinates.block(self.problem.block).full()[coordinates.kept]
        lengths = np.sqrt((columns**2).mean(axis=1))
        columns = columns / lengths[:, None]
        row = self.row[coordinates.kept] / lengths
        return row @ columns / (row @ row), complement(row[:, None]).T @ columns

    def rise(self, value: float) -> tuple[float, float]:
        """How far the log-likelihood lies below its maximum with the sum held at a value. The slope is not found."""
        along, others = self._columns()
        held = self.problem.block.with_columns(others)
        held.offset = value * along + (0.0 if held.offset is None else held.offset)
        plain = estimate(Objective(Blocks.of(held), self.problem.family))
        return max(self.problem.restricted(plain, self.method, held).value - self.solution.value, 0.0), np.nan

    def open_limit(self, side: int, height: float) -> float:
        """The limit on one side of an infinite estimate."""
        return open_limit(lambda value: self.rise(value)[0], self.error, side, height)

    @property
    def error(self) -> float:
        """A typical size for the sum."""
        return 1 / float(np.abs(self._columns()[0]).max())
