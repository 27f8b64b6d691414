"""Many fits on subsets of one design's columns, each started from a neighbour."""

from dataclasses import dataclass, field

import numpy as np

from statlin.numerics.block import Array
from statlin.numerics.coordinates import well_conditioned
from statlin.numerics.estimate import Estimate, estimate
from statlin.numerics.linalg import solve
from statlin.numerics.newton import minimise
from statlin.numerics.problem import Point, Problem


@dataclass(frozen=True, eq=False)
class Submodel:
    """The least loss on some columns."""

    columns: Array
    value: float
    rank: int  # coefficients that are not redundant, over all linear predictors
    coef: Array | None  # over all the centred columns; None if it is no use as a start
    separated: bool = False

    @classmethod
    def of(cls, found: Estimate, columns: Array) -> "Submodel":
        """A full estimate as a submodel."""
        regular = found.limit is None and found.coordinates.whitening is None
        return cls(columns, found.value, found.rank, found.coef.ravel() if regular else None, found.limit is not None)


@dataclass
class Submodels:
    """Solves a problem again and again, with the other columns' coefficients held at zero."""

    problem: Problem
    _first_hessian: Array | None = None
    _anchor: tuple[Submodel, Point] | None = field(default=None, repr=False)

    def fit(self, columns: Array, near: Submodel | None = None, tolerance: float = 1e-9) -> Submodel:
        """Fit some columns, given in ascending order. Twice the loss is right to about the ``tolerance``."""
        problem, width, q = self.problem, self.problem.blocks.width, self.problem.loss.predictors
        if near is not None and near.coef is not None and len(columns) and self._regular(columns):
            if self._anchor is None or self._anchor[0] is not near:
                self._anchor = near, problem.at(near.coef, hessian=True)
            anchor = self._anchor[1]
            assert anchor.hessian is not None
            # Start at the minimum of the neighbour's quadratic approximation.
            at = (width * np.arange(q)[:, None] + columns).ravel()
            start = np.zeros(q * width)
            inner = solve(anchor.hessian[np.ix_(at, at)], anchor.hessian[at] @ anchor.coef - anchor.gradient[at])
            if inner is not None:
                start[at] = inner
                free = np.eye(q * width)[:, at]
                found = minimise(
                    problem, problem.at(start), anchor.hessian, free, tolerance=tolerance, exact=False, steps=14
                )
                if found.converged:  # under separation it would have needed more steps
                    return Submodel(columns, found.value, len(at), found.coef)
        if not len(columns):
            return Submodel(columns, problem.at(np.zeros(q * width)).value, 0, np.zeros(q * width))
        return Submodel.of(estimate(problem, columns), columns)

    def _regular(self, columns: Array) -> bool:
        if self._first_hessian is None:
            self._first_hessian = self.problem.first_step()[0]
        return well_conditioned(self._first_hessian[np.ix_(columns, columns)], self.problem.blocks.centre[columns])
