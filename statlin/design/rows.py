"""The usable rows of one frame, cut into blocks on demand. The whole design is never built."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from statlin.design.layout import Layout
from statlin.errors import StatlinError
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.reduction import add
from statlin.numerics.threads import map_reduce

BLOCK_CELLS = 400_000
MOST_SUBSETS = 10
MOST_WRITTEN_CELLS = 250_000_000  # in a model matrix whose indicators the blocks hold as codes
CACHED_CELLS = 8_000_000  # a design this small keeps its blocks from one pass to the next


class RowData(NamedTuple):
    """What a block holds beside its columns, in the order of its fields."""

    y: Any = None
    weights: Array | None = None
    offset: Array | None = None
    freq: Array | None = None
    trials: Array | None = None
    cluster: Any = None
    groups: Any = None


@dataclass
class Rows:
    """Each variable's values on the whole frame, and the positions of the rows to use (None for all)."""

    layout: Layout
    centre: Array
    values: Sequence[Array]
    size: int
    used: Array | None = None
    data: RowData = RowData()
    lenient: bool = False  # whether a level that the fit has not seen counts as missing, rather than as an error
    replaced: Mapping[str, Any] | None = None  # columns of the frame that had other values when these were computed
    _subsets: dict[bytes, Rows] | None = field(default=None, init=False)  # see `keeping_subsets`
    _blocks: dict[int, Block] | None = field(default=None, init=False)

    def __len__(self) -> int:
        return self.size if self.used is None else len(self.used)

    @cached_property
    def _terms(self) -> list[Any] | None:
        return self.layout.side_by_side(self.values) if self.size > 5_000 else None

    @property
    def keeps_blocks(self) -> bool:
        """Whether the blocks are built only once."""
        return self._blocks is not None

    @property
    def _cells_in_a_row(self) -> int:
        return len(self.layout.dense_at) + 2 * len(self.layout.coded_terms) + 1

    def block(self, start: int = 0, stop: int | None = None) -> Block:
        """The used rows from ``start`` to ``stop``."""
        stop = len(self) if stop is None else min(stop, len(self))
        rows = slice(start, stop) if self.used is None else self.used[start:stop]
        dense = np.empty((len(self.layout.dense_at), stop - start))
        at = int(self.layout.intercept)
        dense[:at], centre = 1.0, self.centre[self.layout.dense_at, None]
        pieces = self.layout.dense(self.values, rows, self._terms)
        if pieces:
            np.subtract(
                pieces[0] if len(pieces) == 1 else np.concatenate(pieces, out=dense[at:]), centre[at:], out=dense[at:]
            )
        row_data = [None if each is None else each[rows] for each in self.data]
        return self.layout.block(dense, self.values, rows, *row_data)

    def reduce[T](
        self, work: Callable[[Block], T], merge: Callable[[T, T], T] = add, cache: dict[int, Block] | None = None
    ) -> T:
        """Merge ``work(block)`` over the blocks."""
        n = len(self)
        width = len(self.centre)
        held = self._cells_in_a_row
        # A block should fit the processor's cache, but be long enough to pay for a Gram matrix.
        result = width**2 if self.layout.large_term is None else 4 * width * len(self.layout.listed_columns)
        longest = max(min(BLOCK_CELLS // held, 32_768), min(result // held, BLOCK_CELLS), 256)
        pieces = math.ceil(n / longest)
        if pieces > 1 and pieces % 2:  # an even number shares out better among threads
            pieces += 1
        step = math.ceil(n / pieces) if n else 1
        if n * held > CACHED_CELLS:
            cache = None
        elif cache is None:
            cache = self._blocks

        def on_block(start: int) -> T:
            if cache is None:
                return work(self.block(start, start + step))
            if start not in cache:
                cache[start] = self.block(start, start + step)
            return work(cache[start])

        return map_reduce(on_block, range(0, max(n, 1), step), merge)

    def each(self, work: Callable[[Block], Array], missing: Any = np.nan) -> Array:
        """What ``work`` gives for each row along its last axis, with a place for the rows that are not used."""
        return self.placed(np.concatenate(self.reduce(lambda block: [work(block)]), axis=-1), missing)

    def matrix(self) -> Array:
        """The design's columns as they are, not centred, with a row for each column."""
        width = len(self.centre)
        if self.layout.coded_terms and self.size * width > MOST_WRITTEN_CELLS:
            raise StatlinError(
                f"With a column for each level, the matrix of {self.size:,} rows and {width:,} columns would take "
                f"{8e-9 * self.size * width:,.1f} GB. Give fewer rows, as in model_matrix(data.head())."
            )
        return replace(self, centre=np.zeros(width)).each(lambda block: block.full())

    def placed(self, values: Array, missing: Any = np.nan) -> Array:
        """Values for the used rows, along the last axis, at their places among all the rows."""
        if self.used is None:
            return values
        placed = np.full((*values.shape[:-1], self.size), missing, dtype=values.dtype)
        placed[..., self.used] = values
        return placed

    @property
    def selector(self) -> Array | slice:
        """What picks the used rows out of a column."""
        return slice(None) if self.used is None else self.used

    @property
    def positions(self) -> Array:
        """Where the used rows are in the frame."""
        return np.arange(self.size) if self.used is None else self.used

    @property
    def mask(self) -> Array:
        """Whether each row of the frame is used."""
        return np.ones(self.size, dtype=bool) if self.used is None else np.bincount(self.used, minlength=self.size) > 0

    @property
    def row_weights(self) -> Array:
        """The weight of each used row."""
        return np.ones(len(self)) if self.data.weights is None else self.data.weights[self.selector]

    def first(self, count: int) -> Array | slice:
        """What picks the first few used rows out of a column."""
        return slice(count) if self.used is None else self.used[:count]

    def chosen(self, positions: Array) -> Rows:
        """The used rows at some positions among them."""
        rows = replace(self, used=positions if self.used is None else self.used[positions])
        if self._subsets is None:
            return rows
        key = positions.astype(np.intp, copy=False).tobytes()
        if key not in self._subsets and len(self._subsets) < MOST_SUBSETS and 2 * len(rows) <= len(self):
            rows._blocks, self._subsets[key] = {}, rows
        return self._subsets.get(key, rows)

    def keeping_subsets(self) -> Rows:
        """The same rows. If they are few enough, the first folds that are `chosen` keep their blocks."""
        rows = replace(self)
        rows._subsets = {} if len(self) * self._cells_in_a_row <= CACHED_CELLS else None
        return rows


def spread_evenly(n: int, wanted: int, run: int | None = None) -> Array:
    """About ``wanted`` positions below n. They come in short runs, which are much faster to read."""
    if wanted >= n:
        return np.arange(n)
    run = run or min(max(wanted // 1000, 8), 64)
    runs = max(wanted // run, 1)
    stride = n / runs
    jitter = np.arange(runs) * 0.618034 % 1  # so that rows in a repeating pattern are all met
    starts = (np.arange(runs) * stride + jitter * max(stride - run, 0)).astype(int)
    return np.minimum(starts[:, None] + np.arange(run), n - 1).ravel()
