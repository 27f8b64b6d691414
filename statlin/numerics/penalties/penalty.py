"""The penalty on groups of coefficients. The lasso and ridge have groups of one."""

from typing import NamedTuple

import numpy as np

from statlin.numerics.blocks.block import Array


class Penalty(NamedTuple):
    """Σ (l1·‖β‖ + l2·‖β‖²/2) over groups of neighbouring coefficients, where ‖β‖ is a group's Euclidean length.

    A group whose l1 and l2 are both zero is unpenalised.
    """

    starts: Array  # each group's first coefficient, and last the number of coefficients
    l1: Array
    l2: Array

    @classmethod
    def of(cls, sizes: Array, l1: Array, l2: Array) -> Penalty:
        """From the number of coefficients in each group."""
        return cls(np.concatenate([[0], np.cumsum(sizes)]), l1, l2)

    @property
    def sizes(self) -> Array:
        """The number of coefficients in each group."""
        return self.starts[1:] - self.starts[:-1]

    @property
    def is_grouped(self) -> bool:
        """Whether any group has several coefficients."""
        return bool(self.starts[-1] > len(self.l1))

    def totals(self, values: Array) -> Array:
        """The sum over each group, along the last axis."""
        return np.add.reduceat(values, self.starts[:-1], axis=-1) if self.is_grouped else values

    def norms(self, values: Array) -> Array:
        """The length of each group, along the last axis."""
        return np.sqrt(self.totals(np.square(values, dtype=float))) if self.is_grouped else np.abs(values)

    def restricted(self, groups: Array) -> tuple[Penalty, Array]:
        """The penalty on some of the groups, and the positions of their coefficients."""
        sizes = self.starts[groups + 1] - self.starts[groups]
        part = Penalty.of(sizes, self.l1[groups], self.l2[groups])
        return part, np.arange(part.starts[-1]) + np.repeat(self.starts[groups] - part.starts[:-1], sizes)
