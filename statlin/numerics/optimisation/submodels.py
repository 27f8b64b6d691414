"""Many fits on subsets of one design's columns, each started from a neighbour."""

from dataclasses import dataclass, field, replace

import numpy as np

from statlin.numerics.blocks.block import Array, Block, CodedBlock
from statlin.numerics.blocks.coordinates import well_conditioned
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.estimate import estimate
from statlin.numerics.linalg import solve
from statlin.numerics.optimisation.minimum import Minimum
from statlin.numerics.optimisation.newton import minimise
from statlin.numerics.optimisation.objective import Objective


@dataclass(eq=False)
class Submodel:
    """The least loss on some columns."""

    columns: Array
    value: float
    rank: int  # parameters that are not redundant
    coef: Array | None  # of those columns, centred, with a row per linear predictor; None if no use as a start
    separated: bool = False
    hessian: Array | None = None  # found when it is first needed
    ancillary: Array = field(default_factory=lambda: np.empty(0))

    @property
    def parameters(self) -> Array:
        """The coefficients and then the ancillary parameters, of a submodel that has coefficients."""
        return np.concatenate([np.ravel(np.asarray(self.coef)), self.ancillary])

    @classmethod
    def of(cls, minimum: Minimum, columns: Array) -> Submodel:
        """An estimate on those columns as a submodel."""
        if minimum.limit is None and minimum.coordinates.are_centred_columns:
            return cls(
                columns, minimum.value, minimum.rank, minimum.coef, hessian=minimum.hessian, ancillary=minimum.ancillary
            )
        return cls(columns, minimum.value, minimum.rank, None, minimum.limit is not None)


@dataclass(kw_only=True)
class _View(Block):
    """Some columns of a block, without a copy: the others get a coefficient of zero."""

    whole: Block
    columns: Array
    width: int

    def times(self, coef: Array, keep_ties: bool = False) -> Array:
        padded = np.zeros((len(coef), self.width))
        padded[:, self.columns] = coef
        return self.whole.times(padded, keep_ties)

    def sums(self, values: Array) -> Array:
        return self.whole.sums(values)[:, self.columns]

    def gram(self, weights: Array | None) -> Array:
        return self.whole.gram(weights)[self.columns[:, None], self.columns]

    def squares(self) -> Array:
        return self.whole.squares()[self.columns]

    def quadratic(self, matrix: Array) -> Array:
        padded = np.zeros((self.width, self.width))
        padded[self.columns[:, None], self.columns] = matrix
        return self.whole.quadratic(padded)

    def full(self) -> Array:
        return self.whole.full()[self.columns]


@dataclass(frozen=True)
class Submodels:
    """Solves an objective again and again, with the other columns' coefficients held at zero."""

    objective: Objective

    def fit(self, columns: Array, near: Submodel | None = None, tolerance: float = 1e-9) -> Submodel:
        """Fit some columns, given in ascending order. Twice the loss is right to about the ``tolerance``."""
        objective = self._on(columns)
        q = self.objective.loss.predictors
        k = len(columns)
        if not k:
            return Submodel(columns, self.objective.at(np.zeros(self.objective.size)).value, 0, None)
        if self.objective.blocks.large_factor is not None:
            minimum = estimate(self.objective, columns)
            return Submodel(columns, minimum.value, minimum.rank, None, minimum.limit is not None)
        if near is not None and near.coef is not None:
            at = np.minimum(near.columns.searchsorted(columns), len(near.columns) - 1)
            shared = near.columns[at] == columns
            if shared.all():  # start at the minimum of the neighbour's quadratic approximation
                at = (len(near.columns) * np.arange(q)[:, None] + at).ravel()
                at = np.concatenate([at, near.coef.size + np.arange(len(near.ancillary))])
                rows = self.hessian(near)[at]
                curvature = rows[:, at]
                start = solve(curvature, rows @ near.parameters)
                point = None if start is None else objective.at(start)
            else:
                point = objective.at(np.append(near.coef[:, at] * shared, near.ancillary), hessian=True)
                curvature = np.asarray(point.hessian)
            if point is not None and well_conditioned(curvature[:k, :k], objective.blocks.centre):
                solution = minimise(objective, point, curvature, tolerance=tolerance, exact=False, steps=14)
                if solution.converged:  # under separation it would have needed more steps
                    coef, ancillary = objective.loss.split(solution.coef)
                    return Submodel(
                        columns, solution.value, objective.size, coef, False, solution.point.hessian, ancillary
                    )
        return Submodel.of(estimate(objective), columns)

    def hessian(self, model: Submodel) -> Array:
        """The Hessian at a submodel that has coefficients."""
        if model.hessian is None and model.coef is not None:
            model.hessian = self._on(model.columns).at(model.parameters, hessian=True).hessian
        return np.asarray(model.hessian)

    def _on(self, columns: Array) -> Objective:
        return replace(self.objective, blocks=_narrowed(self.objective.blocks, columns))


def _narrowed(blocks: Blocks, columns: Array) -> Blocks:
    """The same rows with some of the columns. A few are worth copying out, and many are not."""

    def narrow(block: Block) -> Block:
        if 2 * len(columns) < blocks.width and not isinstance(block, CodedBlock):
            return block.with_columns(block.dense[columns])
        return _View(**vars(block.with_columns(block.dense)), whole=block, columns=columns, width=blocks.width)

    def thin(rows: int) -> Blocks | None:
        few = blocks.thin(rows)
        return None if few is None else _narrowed(few, columns)

    dense_width = min(len(columns), blocks.dense_width)
    return replace(blocks.mapped(narrow), centre=blocks.centre[columns], dense_width=dense_width, thin=thin)
