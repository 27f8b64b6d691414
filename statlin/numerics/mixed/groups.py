"""Items in numbered groups: sums within each group, and the way back."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from statlin.numerics.blocks.block import Array


class Groups:
    """The group of each item, from 0 to ``size`` − 1. Items and groups lie along the last axis of an array."""

    def __init__(self, codes: Array, size: int) -> None:
        self.codes = np.asarray(codes, dtype=np.intp)
        self.size = size

    @classmethod
    def of(cls, keys: Array, bound: int) -> tuple[Groups, Array]:
        """A group for each distinct key, and those keys in ascending order. Keys are whole numbers below a bound."""
        if bound > 16 * len(keys):
            distinct, codes = np.unique(keys, return_inverse=True)
            return cls(codes, len(distinct)), distinct
        present = np.zeros(bound, dtype=bool)
        present[keys] = True
        distinct = np.flatnonzero(present)
        positions = np.empty(bound, dtype=np.intp)
        positions[distinct] = np.arange(len(distinct))
        return cls(positions[keys], len(distinct)), distinct

    @classmethod
    def crossing(cls, several: Sequence[Groups]) -> Groups:
        """A group for each combination that occurs."""
        cells = several[0]
        for groups in several[1:]:
            cells = cls.of(cells.codes * groups.size + groups.codes, cells.size * groups.size)[0]
        return cells

    @cached_property
    def starts(self) -> Array | None:
        """Where each group begins, if the items are in the order of their groups and no group is empty."""
        steps = self.codes[1:] - self.codes[:-1]
        if steps.min(initial=0) < 0 or np.count_nonzero(steps) != self.size - 1:
            return None
        return np.concatenate([[0], np.flatnonzero(steps) + 1])

    @cached_property
    def members(self) -> Array:
        """One item of each group."""
        members = np.zeros(self.size, dtype=np.intp)
        members[self.codes] = np.arange(len(self.codes))
        return members

    def sums(self, values: Array) -> Array:
        """The sum of the items' values in each group."""
        if self.starts is not None:
            return np.add.reduceat(values, self.starts, axis=-1)
        if values.ndim == 1:
            return np.bincount(self.codes, values, self.size)
        sums = np.empty((*values.shape[:-1], self.size))
        for index in np.ndindex(values.shape[:-1]):
            sums[index] = np.bincount(self.codes, values[index], self.size)
        return sums

    def weighted_sums(self, values: Array, weights: Array) -> Array:
        """``sums(values * weights)``. The rows of a large matrix are taken singly, so that each stays in the cache."""
        if values.ndim == 1 or values.size < 100_000:
            return self.sums(values * weights)
        return np.array([self.sums(row * weights) for row in values])

    def spread(self, values: Array) -> Array:
        """For each item, the value of its group."""
        return values.take(self.codes, axis=-1, mode="clip")  # the quickest mode; no code is out of range

    def order(self) -> Array:
        """The items, sorted by group. NumPy sorts 16-bit numbers in linear time."""
        order = np.argsort(self.codes.astype(np.uint16), kind="stable")
        if self.size > 2**16:
            order = order[np.argsort((self.codes[order] >> 16).astype(np.uint16), kind="stable")]
        return order

    def within(self, coarser: Groups) -> Groups | None:
        """The coarser group that holds each of these groups; None if they are not nested."""
        parents = coarser.codes[self.members]
        return Groups(parents, coarser.size) if np.array_equal(self.spread(parents), coarser.codes) else None
