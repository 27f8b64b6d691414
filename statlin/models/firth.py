"""Firth's penalised likelihood for a logistic regression. Its intervals and tests follow R's logistf."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from statlin.errors import ConvergenceError, StatlinError
from statlin.inference.covariance import Covariance
from statlin.inference.intervals import STORED_LEVEL, Inference, profile_each
from statlin.inference.likelihood import Likelihood
from statlin.models.family_likelihood import FamilyLikelihood
from statlin.numerics.blocks.block import Array
from statlin.numerics.linalg import complement
from statlin.numerics.optimisation.firth import FirthObjective
from statlin.numerics.optimisation.newton import minimise
from statlin.numerics.optimisation.objective import Objective
from statlin.numerics.optimisation.submodels import Submodel
from statlin.numerics.threads import one_blas_thread
from statlin.significance import TestResult


class FirthLikelihood(FamilyLikelihood):
    """The likelihood times Jeffreys' prior. Deviances leave the penalty out, and tests keep the whole model's."""

    figures = (*Likelihood.figures, "profiles")
    interval_method = "profile"
    is_sum_over_rows = False
    why_not_comparable = (
        "Firth's penalty changes with the terms, so such fits cannot be compared by their AIC. "
        'Search with method="mle", and then use update(method="firth").'
    )

    @property
    def can_separate(self) -> bool:
        return False

    def objective(self) -> Objective:
        plain = super().objective()
        return FirthObjective(plain.blocks, plain.loss, kept=self.minimum.free)

    @cached_property
    def bread(self) -> Array:
        return self.inverse_expected_information()

    def model_covariance(self) -> Covariance:
        note = "Firth's method: intervals and p-values are from the penalised profile likelihood."
        return Covariance(self.minimum.covariance, name="Firth", note=note)

    @cached_property
    def value(self) -> float:
        return super().objective().at(self.minimum.parameters).value

    @cached_property
    @one_blas_thread
    def profiles(self) -> Inference:
        """The coefficients' limits and p-values, for a model file."""
        values = self.estimates.coefficients
        columns = {name: np.full(values.shape, np.nan) for name in ("lower", "upper", "p")}
        rows = self.minimum.coordinates.coefficient_rows
        profile_each(self, rows, np.isfinite(values), {"estimate": values, **columns}, STORED_LEVEL, with_p=True)
        return columns

    @one_blas_thread
    def restricted(self, subsets: Sequence[Array], chained: bool = False) -> list[Submodel]:
        return [self._restricted_to(columns) for columns in subsets]

    def _restricted_to(self, columns: Array) -> Submodel:
        """Hold the other coefficients at zero. The value rises from the whole fit's as the penalised loss does."""
        minimum, kept = self.minimum, self.minimum.coordinates.kept
        held = minimum.coordinates.coefficient_rows[np.ix_(np.setdiff1d(kept, columns), kept)]
        free = np.eye(len(minimum.hessian))[:, kept] @ complement(held.T)
        start = free @ np.linalg.solve(free.T @ minimum.hessian @ free, free.T @ minimum.hessian @ minimum.coef[0])
        objective = self.objective()
        solution = minimise(objective, objective.at(start, True), minimum.metric, free, tolerance=1e-10, steps=500)
        if not solution.converged:
            raise ConvergenceError("A penalised likelihood-ratio test did not converge. Use wald_test.")
        return Submodel(columns, self.value + solution.value - minimum.value, free.shape[1], None)

    def overall_test(self) -> TestResult:
        (null,) = self.restricted([np.arange(self.null_rank)])
        return replace(self.test_of(null), name="Penalised LR test")

    def as_submodel_of(self, larger: Likelihood) -> Submodel:
        super().as_submodel_of(larger)
        columns = larger.training.design.layout.index.get_indexer(self.training.design.layout.index)
        if (columns < 0).any():
            raise StatlinError("For Firth fits, the larger model must have all the columns of the smaller.")
        return larger.restricted([columns])[0]
