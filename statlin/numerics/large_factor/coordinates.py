"""The coordinates in which a large factor is eliminated: an effect for each level, then the slopes of the others.

The linear predictor of a row x in level l is effect[l] + x·slopes. The design writes the same model with an
intercept, a difference from the reference level for each other level, and the slopes.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy import sparse

from statlin.numerics.blocks.block import Array, LargeFactor
from statlin.numerics.blocks.coordinates import Coordinates, column_sizes, find_coordinates
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.large_factor.arrowhead import Arrowhead
from statlin.numerics.large_factor.blocks import Demeaned, LevelBlock, without_factor
from statlin.records import record


@record("large_factor_coordinates")
@dataclass(frozen=True, kw_only=True)
class FactorCoordinates(Coordinates):
    """If the other columns are nearly collinear within levels, they lose their ``means`` and take the ``whitening``."""

    factor: LargeFactor
    means: Array | None = None

    @classmethod
    def of(cls, blocks: Blocks) -> FactorCoordinates:
        """The coordinates of some centred blocks that have a large factor, before any column is found redundant."""
        assert blocks.large_factor is not None
        return cls(**vars(Coordinates.plain(blocks.centre)), factor=blocks.large_factor)

    @cached_property
    def others(self) -> Array:
        """The design's columns that are neither the factor's nor the intercept."""
        return self.factor.other_columns[int(self.factor.intercept) :]

    @cached_property
    def level_columns(self) -> Array:
        """The design's column for each level. The intercept stands for the reference level."""
        return np.r_[: int(self.factor.intercept), self.factor.start : self.factor.stop]

    @property
    def positions(self) -> Array:
        return np.argsort(np.r_[self.level_columns, self.others])

    @property
    def not_eliminated(self) -> Array:
        return self.others

    @property
    def are_centred_columns(self) -> bool:
        return False

    def block(self, block: Any) -> LevelBlock:
        factor = self.factor
        level = (block.slots[factor.slot] - factor.start).astype(np.intp)
        if factor.intercept:  # a row of the reference level has a zero in the factor's first column
            level += block.values[factor.slot] > 0
        others = without_factor(block, factor, self.others)
        rows = LevelBlock(**vars(block.with_columns(others.dense)), level=level, levels=factor.levels, others=others)
        if self.means is None or self.whitening is None:
            return rows
        whitened = self.whitening.T @ Demeaned.of(rows, self.means).full()
        return replace(rows, dense=whitened, others=block.with_columns(whitened))

    def blocks(self, blocks: Blocks) -> Blocks:
        centre = np.concatenate([np.zeros(self.factor.levels), self.centre[self.others]])
        width = blocks.dense_width if self.whitening is None else len(self.others)
        return replace(blocks.mapped(self.block), centre=centre, dense_width=width, intercept=False, large_factor=None)

    def rows(self, rows: Any) -> Any:
        """Centred rows of the design in these coordinates; sparse if they were."""
        converted = rows @ self._to_design
        if not isinstance(converted, np.ndarray):
            converted.eliminate_zeros()
        return converted

    @cached_property
    def _to_design(self) -> Any:
        """The sparse matrix that takes effects and slopes to the coefficients of the design's centred columns."""
        levels, width = self.factor.levels, self.factor.width
        matrix = sparse.eye_array(width, format="csr")[self.positions]
        if self.factor.intercept:
            differences = (self.level_columns[1:], np.zeros(levels - 1, dtype=int))
            matrix = matrix - sparse.csr_array((np.ones(levels - 1), differences), shape=(width, width))
        if self.means is None or self.whitening is None:
            return matrix
        parts = [[sparse.eye_array(levels), sparse.csr_array(-self.means @ self.whitening)]]
        return matrix @ sparse.block_array([*parts, [None, sparse.csr_array(self.whitening)]], format="csr")

    @cached_property
    def coefficient_rows(self) -> Any:
        """The sparse matrix that takes effects and slopes to the coefficients of the raw columns."""
        width, centred = self.factor.width, np.flatnonzero(self.centre)
        uncentring = sparse.csr_array((self.centre[centred], (np.zeros_like(centred), centred)), shape=(width, width))
        return self.rows(sparse.eye_array(width, format="csr") - uncentring)

    @property
    def constant(self) -> Array:
        return np.r_[np.ones(self.factor.levels), np.zeros(len(self.others))]

    def raw(self, coef: Array) -> Array:
        raw = (self.coefficient_rows @ coef.T).T
        raw[:, self.aliased] = np.nan
        return raw

    def free(self, predictors: int = 1, ancillary: int = 0) -> Array | None:
        """The axes of the kept columns among the slopes; None if that is all of them."""
        if len(self.kept) == len(self.centre):
            return None
        return np.eye(len(self.others))[:, np.isin(self.others, self.kept)]

    def less_redundant(self, blocks: Blocks, gram: Arrowhead, columns: Array, tolerance: float) -> FactorCoordinates:
        """Coordinates for the factor and those of some columns that neither it nor earlier ones explain.

        ``blocks`` and their ``gram`` are in the present coordinates.
        """
        centre = self.centre[self.others]
        demeaned = replace(blocks.mapped(lambda block: Demeaned.of(block, gram.means)), centre=centre)
        sizes = column_sizes(gram.corner.diagonal(), gram.weights.sum(), centre)
        wanted = np.flatnonzero(np.isin(self.others, columns))
        within = find_coordinates(demeaned, gram.within, wanted, tolerance, sizes)
        null = np.vstack([-gram.means @ within.null, within.null])
        return FactorCoordinates(
            centre=self.centre,
            kept=np.sort(np.concatenate([self.level_columns, self.others[within.kept]])),
            aliased=self.others[within.aliased],
            null=self._to_design @ null if null.size else null,
            whitening=within.whitening,
            factor=self.factor,
            means=None if within.whitening is None else gram.means,
        )
