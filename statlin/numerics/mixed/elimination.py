"""H = ZᵀWZ + I as LDLᵀ, in time and memory that grow as the groups of the nested factors do.

An effect of a nested factor has a diagonal block, so it is eliminated in all its groups at once. That changes only
the entries of the groups above it (the *front*), and those that join them to crossed effects (the *border*).
What is left of the crossed effects (the *corner*) is one dense matrix. The entries of H⁻¹ at the places where H
has any follow from the same steps in reverse (Takahashi's recursion).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack
lazy from scipy.sparse import csr_array

from statlin.numerics.blocks.block import Array
from statlin.numerics.mixed.groups import Groups

DENSE_SHARE = 0.04  # with more of the border's cells filled, dense products are quicker than sparse ones
BATCH = 500_000  # the most numbers in a dense piece of a sparse border


@dataclass(frozen=True)
class Cells:
    """The pairs of a nested group and a crossed effect that share a row of the data, sorted by group."""

    group: Groups
    effect: Groups

    @classmethod
    def of(cls, groups: Groups, effects: Array, width: int) -> tuple[Cells, Groups]:
        """The distinct pairs, and which of them each given pair is."""
        pairs, keys = Groups.of((groups.codes * width + effects).ravel(), groups.size * width)
        return cls(Groups(keys // width, groups.size), Groups(keys % width, width)), pairs

    @cached_property
    def _places(self) -> Array:
        return self.group.codes * self.effect.size + self.effect.codes

    @cached_property
    def _bounds(self) -> Array:
        return np.searchsorted(self.group.codes, np.arange(self.group.size + 1))

    def matrix(self, values: Array) -> Any:
        """Values of the cells as a matrix of groups by crossed effects."""
        shape = (self.group.size, self.effect.size)
        if len(values) < DENSE_SHARE * shape[0] * shape[1]:
            return csr_array((values, self.effect.codes, self._bounds), shape=shape)
        matrix = np.zeros(shape)
        matrix.ravel()[self._places] = values
        return matrix

    def gram(self, values: Array) -> Array:
        """EᵀE, where E holds these values."""
        matrix = self.matrix(values)
        gram = matrix.T @ matrix
        return gram if isinstance(gram, np.ndarray) else gram.toarray()

    def times(self, values: Array, square: Array) -> Array:
        """The cells of ES, where E holds these values."""
        matrix, product = self.matrix(values), np.empty(len(values))
        batch = max(BATCH // len(square), 1)
        for first in range(0, self.group.size, batch):
            last = min(first + batch, self.group.size)
            cells = slice(self._bounds[first], self._bounds[last])
            product[cells] = (matrix[first:last] @ square).take(self._places[cells] - first * len(square))
        return product


class Step(NamedTuple):
    """The elimination of one effect. After a factor's last, its groups and cells merge into those above."""

    cells: Cells | None
    parents: Groups | None = None
    parent_cells: Groups | None = None


class Pattern:
    """The order of elimination, for factors given as their groups and their number of effects."""

    def __init__(self, nested: Sequence[tuple[Groups, int]], crossed: Sequence[tuple[Groups, int]]) -> None:
        self.finest = nested[0][0]
        self.corner_size = 0
        self.corner_places = []  # for each crossed effect, the place of each row's group in the corner
        for groups, width in crossed:
            for _ in range(width):
                self.corner_places.append(self.corner_size + groups.codes)
                self.corner_size += groups.size
        cells = None
        if crossed:
            cells, self.row_cells = Cells.of(self.finest, np.array(self.corner_places), self.corner_size)
        self.steps: list[Step] = []
        for level, (groups, width) in enumerate(nested):
            self.steps += [Step(cells)] * width
            if level + 1 < len(nested):
                parents = groups.within(nested[level + 1][0])
                assert parents is not None
                above = parent_cells = None
                if cells is not None:
                    owners = Groups(cells.group.spread(parents.codes), parents.size)
                    above, parent_cells = Cells.of(owners, cells.effect.codes, self.corner_size)
                self.steps[-1] = Step(cells, parents, parent_cells)
                cells = above

    def front(self, columns: Array, weighted: Array) -> Array:
        """ZᵀWZ among the nested effects, within each of the finest groups."""
        width = len(self.steps)
        front = np.empty((width, width, self.finest.size))
        for a in range(width):
            front[a, a:] = front[a:, a] = self.finest.sums(weighted[a] * columns[a:width])
        return front

    def border(self, columns: Array, weighted: Array) -> Array:
        """ZᵀWZ between each nested effect and the crossed ones, by cell."""
        width = len(self.steps)
        return self.row_cells.sums((weighted[:width, None] * columns[width:]).reshape(width, -1))

    def corner(self, columns: Array, weighted: Array) -> Array:
        """H among the crossed effects; only its upper triangle is filled."""
        width, corner = len(self.steps), np.eye(self.corner_size)
        for a, b in combinations_with_replacement(range(len(self.corner_places)), 2):
            places = self.corner_places[a] * self.corner_size + self.corner_places[b]
            np.add.at(corner.ravel(), places, weighted[width + a] * columns[width + b])
        return corner


class Pivot(NamedTuple):
    """One effect's part of D and L, for each group."""

    diagonal: Array
    above: Array  # L, in the rows of the nested effects that are still to be eliminated
    beside: Array  # L, in the rows of the crossed effects, by cell


class Elimination:
    """H, factorised, for Z with these columns. If rounding leaves it indefinite, ``log_determinant`` is NaN."""

    def __init__(self, pattern: Pattern, columns: Array, weights: Array | None) -> None:
        self.pattern = pattern
        self.pivots: list[Pivot] = []
        weighted = columns if weights is None else columns * weights
        front = pattern.front(columns, weighted)
        border = corner = beside = np.empty(0)
        if pattern.corner_size:
            border = pattern.border(columns, weighted)
            corner = pattern.corner(columns, weighted)
        for cells, parents, parent_cells in pattern.steps:
            diagonal = front[0, 0] + 1.0
            above = front[1:, 0] / diagonal
            front = front[1:, 1:] - above[:, None] * front[0, 1:]
            if cells is not None:
                scale = cells.group.spread(diagonal**-0.5)
                rooted = border[0] * scale
                beside = rooted * scale
                corner -= cells.gram(rooted)
                border = border[1:] - cells.group.spread(above) * border[0]
            self.pivots.append(Pivot(diagonal, above, beside))
            if parents is not None:
                front = parents.sums(front)
            if parent_cells is not None:
                border = parent_cells.sums(border)
        self.corner_root = corner
        if pattern.corner_size:
            root, failed = lapack.dpotrf(corner.T, lower=True, overwrite_a=True)
            self.corner_root = root * np.nan if failed else root

    @cached_property
    def log_determinant(self) -> float:
        """log det H."""
        total = sum(float(np.log(pivot.diagonal).sum()) for pivot in self.pivots)
        return total + 2 * float(np.log(self.corner_root.diagonal()).sum()) if self.pattern.corner_size else total

    def solve(self, right: Array) -> Array:
        """H⁻¹r, for one vector r or for each row of a matrix."""
        steps, leading = self.pattern.steps, right.shape[:-1]
        if len(steps) == 1 and not self.pattern.corner_size:
            return right / self.pivots[0].diagonal
        crossed = right[..., right.shape[-1] - self.pattern.corner_size :]
        carried = np.zeros((*leading, len(steps), self.pattern.finest.size))
        forward, start = [], 0
        for (cells, parents, _), pivot in zip(steps, self.pivots):
            part = right[..., start : start + len(pivot.diagonal)] + carried[..., 0, :]
            start += len(pivot.diagonal)
            forward.append(part / pivot.diagonal)
            carried = carried[..., 1:, :] - pivot.above * part[..., None, :]
            if cells is not None:
                crossed = crossed - cells.effect.sums(pivot.beside * cells.group.spread(part))
            if parents is not None:
                carried = parents.sums(carried)
        if self.pattern.corner_size:
            crossed = lapack.dpotrs(self.corner_root, crossed.T, lower=True)[0].T
        solution, known = [crossed], carried
        for (cells, parents, _), pivot, part in zip(steps[::-1], self.pivots[::-1], forward[::-1]):
            if parents is not None:
                known = parents.spread(known)
            part = part - (pivot.above * known).sum(axis=-2)
            if cells is not None:
                part -= cells.group.sums(pivot.beside * cells.effect.spread(crossed))
            solution.append(part)
            known = np.concatenate([part[..., None, :], known], axis=-2)
        return np.concatenate(solution[::-1], axis=-1)

    @cached_property
    def _inverse(self) -> tuple[Array, Array, Array]:
        """The front, the border and the corner of H⁻¹."""
        front = np.empty((0, 0, len(self.pivots[-1].diagonal)))
        border = np.empty((0, len(self.pivots[-1].beside)))
        corner = np.empty(0)
        if self.pattern.corner_size:
            lower = lapack.dpotri(self.corner_root, lower=True)[0]
            corner = np.add(lower, lower.T, order="C")
            np.fill_diagonal(corner, lower.diagonal())
        for (cells, parents, parent_cells), pivot in zip(self.pattern.steps[::-1], self.pivots[::-1]):
            if parents is not None:
                front = parents.spread(front)
            if parent_cells is not None:
                border = parent_cells.spread(border)
            above = -(front * pivot.above).sum(axis=1)
            diagonal = 1 / pivot.diagonal
            if cells is not None:
                above -= cells.group.sums(border * pivot.beside)
                beside = -cells.times(pivot.beside, corner) - (border * cells.group.spread(pivot.above)).sum(axis=0)
                diagonal -= cells.group.sums(beside * pivot.beside)
                border = np.concatenate([beside[None], border])
            grown = np.empty((len(front) + 1, len(front) + 1, len(diagonal)))
            grown[0, 0] = diagonal - (above * pivot.above).sum(axis=0)
            grown[0, 1:] = grown[1:, 0] = above
            grown[1:, 1:] = front
            front = grown
        return front, border, corner

    def inverse_times(self, columns: Array) -> Array:
        """H⁻¹z for each row z of the matrix with these columns, at that row's own effects."""
        pattern, width = self.pattern, len(self.pivots)
        front, border, corner = self._inverse
        product = np.zeros(columns.shape)
        for a in range(width):
            product[:width] += pattern.finest.spread(front[a]) * columns[a]
        if pattern.corner_size:
            for a in range(width):
                between = pattern.row_cells.spread(border[a]).reshape(-1, columns.shape[1])
                product[a] += (between * columns[width:]).sum(axis=0)
                product[width:] += between * columns[a]
            for a, places in enumerate(pattern.corner_places, width):
                for b, others in enumerate(pattern.corner_places, width):
                    product[a] += corner.take(places * len(corner) + others) * columns[b]
        return product
