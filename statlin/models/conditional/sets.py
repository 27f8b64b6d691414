"""Matched sets: the rows of each ``strata()`` cell, brought together as blocks of whole sets."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statlin.data.frames import Frame
from statlin.design.design import Design
from statlin.design.rows import BLOCK_CELLS, Rows
from statlin.design.training import Training
from statlin.errors import StatlinError
from statlin.formula.syntax import Node
from statlin.formula.values import Factor, as_factor
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.losses.matched import Sets
from statlin.numerics.threads import map_reduce


def set_nodes(design: Design) -> list[Node]:
    """The variables within ``strata()``."""
    return [node for grouping in design.terms.groupings for node in grouping.factors]


def set_factors(design: Design, frame: Frame) -> list[Factor]:
    """Their values."""
    return [as_factor(value) for value in design.reader.read(frame, set_nodes(design))[0]]


def set_codes(design: Design, frame: Frame) -> Array:
    """A number for each row's set, or -1 where that is missing."""
    codes, *others = (factor.codes.astype(np.int64) for factor in set_factors(design, frame))
    for other in others:
        cells = pd.factorize(codes * (other.max(initial=0) + 1) + other, sort=True)[0]
        codes = np.where((codes < 0) | (other < 0), -1, cells)
    return codes


def in_sets(design: Design, frame: Frame, rows: Rows) -> tuple[Rows, Sets]:
    """The rows that have a set, one set after another. Without a response, none is marked as a case."""
    codes = set_codes(design, frame)[rows.selector]
    if (np.diff(codes, prepend=0) < 0).any():
        order = np.argsort(codes, kind="stable")[np.count_nonzero(codes < 0) :]
        rows, codes = rows.chosen(order), codes[order]
    sizes = np.bincount(codes)
    is_case = np.zeros(len(rows)) if rows.data.y is None else rows.data.y[rows.selector]
    copies = None if rows.data.freq is None else rows.data.freq[rows.selector]
    return rows, Sets(sizes[sizes > 0], is_case, copies)


def some_sets(rows: Rows, sets: Sets, wanted: Array) -> tuple[Rows, Sets]:
    """The rows of the wanted sets."""
    if wanted.all():
        return rows, sets
    kept = np.flatnonzero(sets.each(wanted))
    copies = None if sets.copies is None else sets.copies[kept]
    return rows.chosen(kept), Sets(sets.sizes[wanted], sets.is_case[kept], copies)


def is_informative(sets: Sets) -> Array:
    """Which sets have both a case and a control."""
    return (sets.cases > 0) & (sets.cases < sets.members)


def within_sets(block: Block, sets: Sets) -> Block:
    """Each row less the first of its set. Only such differences count, and a constant column's are exactly 0."""
    columns = block.full()
    return block.with_columns(columns - sets.each(columns.take(sets.starts, axis=1)))


@dataclass(frozen=True, eq=False)
class MatchedTraining(Training):
    """Training rows whose blocks hold whole sets: those with both cases and controls."""

    @classmethod
    def of(cls, training: Training) -> MatchedTraining:
        """The same rows, in sets."""
        return cls(training.source, training.design, training.summary, training.request, memo=training.memo)

    @property
    def frame(self) -> Frame:
        """The data, which are in memory."""
        assert isinstance(self.source, Frame)
        return self.source

    def sets(self) -> tuple[Rows, Sets]:
        """All the rows in use, one set after another."""
        if "sets" not in self.memo:
            self.memo["sets"] = in_sets(self.design, self.frame, self.rows(self.frame))
        return self.memo["sets"]

    def informative_sets(self) -> tuple[Rows, Sets]:
        """Those of the sets with both cases and controls."""
        rows, sets = self.sets()
        return some_sets(rows, sets, is_informative(sets))

    def blocks(self) -> Blocks:
        if "blocks of sets" not in self.memo:
            self.memo["blocks of sets"] = self._blocks(*self.informative_sets())
        return self.memo["blocks of sets"]

    def _blocks(self, rows: Rows, sets: Sets) -> Blocks:
        if not len(rows):
            raise StatlinError(
                "No set has both a case and a control, so there is nothing to compare. "
                "strata() must name the sets, and not the single rows."
            )
        width = len(self.design.centre)
        longest = max(min(BLOCK_CELLS // width, 32_768), 256)
        # Sets with one case have a quicker formula, so they get blocks of their own.
        kinds = [some_sets(rows, sets, wanted) for wanted in (sets.cases == 1, sets.cases > 1) if wanted.any()]
        pieces = [piece for kind in kinds for piece in self._pieces(*kind, longest)]

        def run(work: Callable[[Block], Any], merge: Callable[[Any, Any], Any]) -> Any:
            return map_reduce(lambda i: work(pieces[i]), range(len(pieces)), merge)

        total_weight = float(rows.row_weights.sum())
        least_weight = min(float(piece.row_weights.min()) for piece in pieces)
        return Blocks(run, len(rows), self.design.centre, False, total_weight, least_weight, width, lambda _: None)

    def _pieces(self, rows: Rows, sets: Sets, longest: int) -> Iterator[Block]:
        """Blocks of whole sets, each of about ``longest`` rows."""
        first_sets = np.flatnonzero(np.diff(sets.starts // longest, prepend=-1))
        for start, sizes in zip(sets.starts[first_sets], np.split(sets.sizes, first_sets[1:])):
            block = rows.block(start, start + sizes.sum())
            of_block = Sets(sizes, block.y, block.freq)
            yield replace(within_sets(block, of_block), y=of_block, weights=self._set_weights(block, of_block))

    def _set_weights(self, block: Block, sets: Sets) -> Array | None:
        if self.design.roles.weights is None:
            return None
        weights = block.weight_of_one
        if not np.allclose(weights, sets.each(weights[sets.starts]), rtol=1e-9, atol=0):
            raise StatlinError(
                "The weights differ within a set. A set makes one term of the likelihood, so its rows must share one "
                "weight. If a row stands for several members of its set, use freq=."
            )
        return weights
