"""Map a function over blocks and merge the results, wherever the rows are."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statlin.numerics.blocks.block import Array, Block, LargeFactor
from statlin.numerics.linalg import triangle
from statlin.numerics.threads import map_reduce

KEPT_CELLS = 8_000_000  # a design this small may keep its blocks from one pass to the next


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
    thin: Callable[[int], Blocks | None]  # about that many rows, spread evenly, in memory
    remote: bool = False  # a pass costs far more than the arithmetic in it
    large_factor: LargeFactor | None = None  # a factor that solvers may eliminate

    @classmethod
    def of(cls, block: Block) -> Blocks:
        """One dense block, whose first column is the intercept."""
        weights, width = block.row_weights, len(block.dense)
        return cls(
            run=lambda work, _: work(block),
            n=len(block),
            centre=np.zeros(width),
            intercept=True,
            total_weight=float(weights.sum()),
            least_weight=float(weights.min()),
            dense_width=width,
            thin=lambda _: None,
        )

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.centre)

    def reduce[T](self, work: Callable[[Block], T], merge: Callable[..., Any] = add) -> T:
        """Merge ``work(block)`` over all blocks, in row order."""
        return self.run(work, merge)

    def qr_root(self, columns_of: Callable[[Block], Array], unit_weight: float = 1.0) -> Array:
        """The R of the QR factors of some weighted columns, merged block by block."""

        def of_block(block: Block) -> Array:
            return triangle((columns_of(block) * np.sqrt(block.row_weights / unit_weight)).T)

        return self.reduce(of_block, lambda a, b: triangle(np.vstack([a, b])))

    def only_intercept(self) -> Blocks:
        """The same rows with the first column alone."""
        first = self.mapped(lambda block: block.with_columns(block.dense[:1]))
        return replace(first, centre=self.centre[:1], dense_width=1, thin=lambda _: None, large_factor=None)

    def kept(self) -> Blocks:
        """The same blocks, made once and held in memory if they are small."""
        if self.remote or self.n * self.dense_width > KEPT_CELLS:
            return self
        blocks = self.reduce(lambda block: [block])

        def run(work: Callable[[Block], Any], merge: Callable[[Any, Any], Any]) -> Any:
            return map_reduce(work, blocks, merge)

        return replace(self, run=run)

    def mapped(self, change: Callable[[Block], Block]) -> Blocks:
        """The same rows, with each block changed on its way to the work."""

        def run(work: Callable[[Block], Any], merge: Callable[[Any, Any], Any]) -> Any:
            return self.run(lambda block: work(change(block)), merge)

        def thin(rows: int) -> Blocks | None:
            few = self.thin(rows)
            return None if few is None else few.mapped(change)

        return replace(self, run=run, thin=thin)
