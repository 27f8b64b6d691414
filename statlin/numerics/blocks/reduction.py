"""The fold: map a function over blocks and merge the results, wherever the rows are."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from statlin.numerics.blocks.block import Array, Block

T = TypeVar("T")


def add(a: Any, b: Any) -> Any:
    """The usual merge: numbers and arrays add, lists join, tuples merge item by item, None is nothing."""
    if a is None or b is None:
        return b if a is None else a
    return tuple(map(add, a, b)) if type(a) is tuple else a + b


@dataclass(frozen=True)
class Blocks:
    """All the rows of a design. Solvers see nothing else of the data."""

    run: Callable[[Callable[[Block], Any], Callable[[Any, Any], Any]], Any]
    n: int
    centre: Array  # already subtracted from each column; zero without an intercept
    intercept: bool  # if so, it is column 0
    total_weight: float
    least_weight: float
    dense_width: int
    thin: Callable[[int], "Blocks | None"]  # about that many rows, spread evenly, in memory
    remote: bool = False  # a pass costs far more than the arithmetic in it

    @classmethod
    def of(cls, block: Block) -> "Blocks":
        """One dense block, whose first column is the intercept."""
        weights, width = block.row_weights, len(block.dense)
        totals = float(weights.sum()), float(weights.min())
        return cls(lambda work, _: work(block), len(block), np.zeros(width), True, *totals, width, lambda _: None)

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.centre)

    def reduce(self, work: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        """Merge ``work(block)`` over all blocks, in row order."""
        return self.run(work, merge)

    def only_intercept(self) -> "Blocks":
        """The same rows with the first column alone."""
        first = self.mapped(lambda block: block.with_columns(block.dense[:1]))
        return replace(first, centre=self.centre[:1], dense_width=1, thin=lambda _: None)

    def mapped(self, change: Callable[[Block], Block]) -> "Blocks":
        """The same rows, with each block changed on its way to the work."""

        def run(work: Callable[[Block], Any], merge: Callable[[Any, Any], Any]) -> Any:
            return self.run(lambda block: work(change(block)), merge)

        def thin(rows: int) -> Blocks | None:
            few = self.thin(rows)
            return few and few.mapped(change)

        return replace(self, run=run, thin=thin)
