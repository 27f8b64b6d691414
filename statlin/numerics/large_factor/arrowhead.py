"""XᵀWX where the first columns of X are the indicators of a factor, so that their block is diagonal."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from statlin.numerics.blocks.block import Array
from statlin.numerics.linalg import StructuredMatrix, restricted, solve


@dataclass(frozen=True)
class Arrowhead(StructuredMatrix):
    """The symmetric matrix [[D, C], [Cᵀ, G]] with D diagonal. A level whose entry of D is zero takes no part."""

    weights: Array  # the diagonal of D: each level's total weight
    cross: Array  # C: each level's weighted totals of the other columns
    corner: Array  # G: the Gram matrix of the other columns
    free: Array | None = None  # ``solve`` keeps the slopes in the span of these columns ...
    held: Array | None = None  # ... and this combination of the parameters at zero

    @cached_property
    def reciprocals(self) -> Array:
        """The diagonal of D⁻¹."""
        return np.divide(1.0, self.weights, out=np.zeros(len(self.weights)), where=self.weights > 1e-300)

    @cached_property
    def means(self) -> Array:
        """D⁻¹C: each level's weighted means of the other columns."""
        return self.cross * self.reciprocals[:, None]

    @cached_property
    def within(self) -> Array:
        """The Schur complement G − CᵀD⁻¹C: the Gram matrix of the other columns less their levels' means."""
        rooted = self.cross * np.sqrt(self.reciprocals)[:, None]
        return self.corner - rooted.T @ rooted

    def diagonal(self) -> Array:
        return np.concatenate([self.weights, self.corner.diagonal()])

    def solve(self, right: Array) -> Array | None:
        solution = self._solve(right)
        if self.held is None or solution is None:
            return solution
        along = self._solve(self.held)
        return None if along is None else solution - along * (self.held @ solution / (self.held @ along))

    def _solve(self, right: Array) -> Array | None:
        of_levels, of_slopes = np.split(right, [len(self.weights)])
        if of_levels[self.reciprocals == 0].any():
            return None
        with np.errstate(all="ignore"):  # a nearly flat level can ask for an infinite step, which is then damped
            within = of_slopes - of_levels @ self.means
            slopes = solve(restricted(self.within, self.free), within if self.free is None else within @ self.free)
            if slopes is None:
                return None
            slopes = slopes if self.free is None else self.free @ slopes
            return np.concatenate([of_levels * self.reciprocals - self.means @ slopes, slopes])

    def __add__(self, other: Arrowhead) -> Arrowhead:
        weights = self.weights + other.weights
        return replace(self, weights=weights, cross=self.cross + other.cross, corner=self.corner + other.corner)

    def __mul__(self, factor: float) -> Arrowhead:
        return replace(self, weights=factor * self.weights, cross=factor * self.cross, corner=factor * self.corner)

    __rmul__ = __mul__

    def __rmatmul__(self, vector: Array) -> Array:
        effects, slopes = np.split(vector, [len(self.weights)])
        of_levels = self.weights * effects + self.cross @ slopes
        return np.concatenate([of_levels, effects @ self.cross + self.corner @ slopes])
