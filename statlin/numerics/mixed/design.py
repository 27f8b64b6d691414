"""The random part of the linear predictor: ZΛu, where u is standard normal and θ fills the triangular matrix Λ."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np
from scipy.linalg import block_diag

from statlin.numerics.blocks.block import Array
from statlin.numerics.mixed.elimination import Pattern
from statlin.numerics.mixed.groups import Groups


@dataclass(frozen=True)
class RandomFactor:
    """A grouping factor, with a row of ``columns`` for each effect that varies between its groups."""

    groups: Groups
    columns: Array
    blocks: tuple[int, ...]  # the sizes of the runs of effects that are correlated

    @property
    def width(self) -> int:
        """The number of effects of one group."""
        return len(self.columns)

    @property
    def size(self) -> int:
        """The number of effects of all groups."""
        return self.width * self.groups.size

    def rows(self, rows: Array) -> RandomFactor:
        """The same factor on some of the rows."""
        return replace(self, groups=Groups(self.groups.codes[rows], self.groups.size), columns=self.columns[:, rows])


def longest_nesting(factors: Sequence[RandomFactor]) -> list[int]:
    """The positions of the factors, each within the next, that have the most effects together."""
    finest_first = sorted(range(len(factors)), key=lambda f: -factors[f].groups.size)
    chains: dict[int, list[int]] = {}

    def size(chain: list[int]) -> int:
        return sum(factors[f].size for f in chain)

    for f in reversed(finest_first):
        above = [chain for g, chain in chains.items() if factors[f].groups.within(factors[g].groups)]
        chains[f] = [f, *max(above, key=size, default=[])]
    return max(chains.values(), key=size)


class RandomDesign:
    """Z as one row of ``columns`` for each effect, factor by factor.

    The first ``nested`` factors lie each within the next; the others are crossed with them.
    The vector u has a run of values, one for each group, for each effect in turn.
    """

    def __init__(self, factors: Sequence[RandomFactor], nested: int) -> None:
        self.factors = tuple(factors)
        self.nested = nested
        self.columns = np.concatenate([factor.columns for factor in factors])
        self.groups = [factor.groups for factor in factors for _ in range(factor.width)]
        ends = list(accumulate(groups.size for groups in self.groups))
        self.runs = [slice(end - groups.size, end) for end, groups in zip(ends, self.groups)]
        self.size = ends[-1]
        triangles = [np.tri(size) for factor in factors for size in factor.blocks]
        self.entries = np.nonzero(block_diag(*triangles) if len(triangles) > 1 else triangles[0])  # of θ, within Λ

    def rows(self, rows: Array) -> RandomDesign:
        """The same design on some of the rows, which must leave no group empty."""
        return RandomDesign([factor.rows(rows) for factor in self.factors], self.nested)

    def with_columns(self, columns: Array) -> RandomDesign:
        """The same groups with other values of Z."""
        factors = [replace(factor, columns=columns[span]) for factor, span in zip(self.factors, self.spans)]
        return RandomDesign(factors, self.nested)

    @cached_property
    def spans(self) -> list[slice]:
        """The effects of each factor."""
        ends = accumulate(factor.width for factor in self.factors)
        return [slice(end - factor.width, end) for end, factor in zip(ends, self.factors)]

    @cached_property
    def pattern(self) -> Pattern:
        """Where ZᵀWZ is not zero."""
        widths = [(factor.groups, factor.width) for factor in self.factors]
        return Pattern(widths[: self.nested], widths[self.nested :])

    def root(self, theta: Array) -> Array:
        """Λ. The covariance of a row's effects is ΛΛᵀ."""
        root = np.zeros((len(self.columns), len(self.columns)))
        root[self.entries] = theta
        return root

    def scaled(self, root: Array) -> Array:
        """The columns of ZΛ."""
        return root * self.columns if len(root) == 1 else root.T @ self.columns

    def times(self, columns: Array, effects: Array) -> Array:
        """Zu, for Z with these columns."""
        total = columns[0] * self.groups[0].spread(effects[..., self.runs[0]])
        for column, groups, run in zip(columns[1:], self.groups[1:], self.runs[1:]):
            total += column * groups.spread(effects[..., run])
        return total

    def sums(self, columns: Array, values: Array) -> Array:
        """Zᵀv, for Z with these columns."""
        return np.concatenate(
            [groups.weighted_sums(values, column) for column, groups in zip(columns, self.groups)], axis=-1
        )

    def products(self, sums: Array, effects: Array) -> Array:
        """vᵀZ(∂Λ/∂θ)u for each θ, given Zᵀv."""
        pairs = zip(*self.entries)
        return np.array([sums[..., self.runs[a]] @ effects[..., self.runs[b]].T for a, b in pairs])
