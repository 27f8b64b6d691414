"""What a penalised fit learns: the solution at one lam, or those along a grid."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statlin.core.estimates import Estimates, LinearEstimates
from statlin.numerics.blocks.block import Array
from statlin.records import record
from statlin.resampling.held_out import CvCurve


@record("penalty")
class PenaltyForm(NamedTuple):
    """Everything about a penalty but its size."""

    l1_ratio: float
    by_term: bool = False  # the group lasso
    keep: tuple[int, ...] = ()  # the numbers of the terms that take no penalty

    @property
    def name(self) -> str:
        """As a report's title has it."""
        name = {1.0: "lasso", 0.0: "ridge"}.get(self.l1_ratio, "elastic net")
        return f"group {name}" if self.by_term else name


@record("penalised_estimates")
@dataclass(frozen=True, eq=False, kw_only=True)
class PenalisedEstimates(LinearEstimates):
    """The solution at one lam."""

    penalty: PenaltyForm
    lam: float
    spread: Array  # each column's standard deviation
    deviance: float
    null_deviance: float
    curve: CvCurve | None = None  # if lam was cross-validated
    n_nonzero_on_curve: Array | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class PathEstimates(Estimates):
    """The solutions along a decreasing grid."""

    penalty: PenaltyForm
    lam: Array
    coef: Array  # by lam, linear predictor and centred column
    spread: Array
    deviance: Array
    null_deviance: float

    @property
    def coefficients(self) -> Array:
        """``coef`` for the design's own columns."""
        coef = self.coef.copy()
        coef[..., 0] -= np.einsum("lkj,j->lk", coef, self.coordinates.centre)  # BLAS would wake its threads for each
        return coef

    def n_nonzero(self, intercept: bool) -> Array:
        """At each lam, the columns in use, apart from the intercept."""
        return self.coef[..., int(intercept) :].any(axis=1).sum(axis=1)

    def first(self) -> PenalisedEstimates:
        """The solution at the first lam."""
        return PenalisedEstimates(
            outcome=self.outcome,
            coordinates=self.coordinates,
            coef=self.coef[0],
            penalty=self.penalty,
            lam=float(self.lam[0]),
            spread=self.spread,
            deviance=float(self.deviance[0]),
            null_deviance=self.null_deviance,
        )
