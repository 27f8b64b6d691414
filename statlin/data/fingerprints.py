"""Hashes of rows, which do not depend on the rows' order or on how they are cut into partitions."""

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from statlin.data.frames import Frame
from statlin.errors import StatlinError
from statlin.formula.values import Column, Factor
from statlin.numerics.blocks.block import Array

MODULUS = 2**64
MISSING = np.float64(np.nan).view(np.uint64)


def bits(column: Column) -> Array:
    """A 64-bit integer for each row, which is equal for equal values. Floats are not copied."""
    if not isinstance(column, Factor):
        return column.astype(float, copy=False).view(np.uint64)
    words = np.array([str(level) for level in column.levels], dtype=object)
    return np.append(pd.util.hash_array(words, categorize=False), MISSING).take(column.codes)


def scrambled(integers: Array) -> Array:
    """The SplitMix64 hash: each bit of the result depends on every bit of the integer."""
    integers = (integers ^ (integers >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    integers = (integers ^ (integers >> 27)) * np.uint64(0x94D049BB133111EB)
    return integers ^ (integers >> 31)


@dataclass(frozen=True)
class Fingerprint:
    """Checksums of a frame. Those of two sets of rows add up to that of both.

    Each column has the sum and the maximum of its `bits`. All the columns together have the same of a hash of each
    row, which tells if values have moved between rows.
    """

    rows: int
    checksums: Mapping[tuple[str, ...], tuple[int, int]]

    @classmethod
    def of(cls, frame: Frame) -> Fingerprint:
        """Read every column of a frame that has rows."""
        checksums = {}
        whole_rows = np.zeros(len(frame), dtype=np.uint64)
        for name in frame.names:
            with contextlib.suppress(StatlinError):  # no fit depends on a column that cannot be read
                values = bits(frame.column(name))
                checksums[(name,)] = _checksum(values)
                whole_rows += values
        whole_rows ^= whole_rows >> 32
        whole_rows *= whole_rows
        return cls(len(frame), {frame.names: _checksum(whole_rows)} | checksums)

    def __add__(self, other: Fingerprint) -> Fingerprint:
        checksums = dict(self.checksums)
        for names, (total, largest) in other.checksums.items():
            total_before, largest_before = checksums.get(names, (0, 0))
            checksums[names] = ((total + total_before) % MODULUS, max(largest, largest_before))
        return Fingerprint(self.rows + other.rows, checksums)

    def agrees_with(self, other: Fingerprint) -> bool:
        """Whether the number of rows is the same, and so are the columns that both have read."""
        shared = self.checksums.keys() & other.checksums.keys()
        return self.rows == other.rows and all(self.checksums[names] == other.checksums[names] for names in shared)


def _checksum(integers: Array) -> tuple[int, int]:
    return int(integers.sum()), int(integers.max())


def uniform_by_row(frame: Frame, names: Iterable[str], seed: int | None) -> Array:
    """A uniform random number for each row, fixed by the seed, the row's label and its values in some columns.

    So a row gets the same number in whatever partition it is met. Exact repeats in a frame get numbers of their own.
    """
    keys = pd.util.hash_pandas_object(frame.index).to_numpy() + np.random.PCG64(seed).random_raw(1)
    for name in names:
        keys = scrambled(keys) + bits(frame.column(name))
    keys = scrambled(keys)
    if not frame.index.is_unique:
        keys = keys + pd.Series(keys).groupby(keys).cumcount().to_numpy(dtype=np.uint64)
    return ((scrambled(keys) >> 12) + 0.5) / 2**52
