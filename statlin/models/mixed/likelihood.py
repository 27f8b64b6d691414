"""A mixed model's likelihood at its maximum: its estimates, their covariance, and the figures of the fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from statlin.core.estimates import Deferred, Separation
from statlin.core.outcomes import Mean
from statlin.design.training import Training, blocks_of
from statlin.errors import StatlinError
from statlin.inference.covariance import Covariance
from statlin.inference.likelihood import Finding, Likelihood
from statlin.models.family_likelihood import FamilyLikelihood
from statlin.models.mixed import remarks
from statlin.models.mixed.estimates import MixedEstimates
from statlin.models.mixed.measures import measures
from statlin.models.mixed.nesting import boundary_test, variances_added
from statlin.models.mixed.parameters import Parameters
from statlin.models.mixed.problem import Method, Problem, Solution
from statlin.models.mixed.profiles import CoefficientProfile
from statlin.numerics.blocks.block import Array
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.losses.families import Family, NegativeBinomial
from statlin.numerics.mixed.estimation import off_boundary
from statlin.numerics.optimisation.submodels import Submodel
from statlin.numerics.threads import one_blas_thread
from statlin.significance import TestResult


class MixedSubmodels(NamedTuple):
    """The fits of one random part to subsets of the fixed columns."""

    problem: Problem
    method: Method

    def fit(self, columns: Array, near: Submodel | None = None, tolerance: float = 0.0) -> Submodel:
        """Fit some columns."""
        solution = self.problem.restricted(self.problem.plain_fit(columns), self.method)
        return Submodel(columns, solution.value, solution.rank, None, solution.plain.limit is not None)


@dataclass(eq=False)
class WithFewerVariances(Submodel):
    """A submodel that also holds some variances at zero."""

    zero_variances: int = 0


@dataclass(eq=False, kw_only=True)
class MixedLikelihood(FamilyLikelihood):
    """``minimum`` is the fit without random effects. A ``value`` is minus the whole log-likelihood."""

    outcome: Mean
    problem: Problem
    method: Method
    solution: Solution
    remedies: str = "fewer terms"
    refits: dict[Method, MixedLikelihood] = field(default_factory=dict)

    figures = (*Likelihood.figures, "uncertainty", "nodes", "reml", "theta", "dispersion_error", "icc_shares")
    is_sum_over_rows = False

    @classmethod
    def at(cls, problem: Problem, solution: Solution, method: Method, outcome: Mean) -> MixedLikelihood:
        """The likelihood at a maximum."""
        return cls(problem.training, solution.plain, outcome=outcome, problem=problem, method=method, solution=solution)

    @one_blas_thread
    def by(self, method: Method) -> MixedLikelihood:
        """The same model by another likelihood."""
        if method == self.method:
            return self
        if method not in self.refits:
            start = off_boundary(self.solution.integral, self.solution.optimum.point.parameters)
            solution = self.problem.maximum(self.problem.setup(self.minimum, method.reml), method, start)
            self.refits[method] = self.at(self.problem, solution, method, self.outcome)
        return self.refits[method]

    @cached_property
    def parameters(self) -> Parameters:
        """The maximum, in the terms of the model."""
        return Parameters(self.problem, self.solution)

    @cached_property
    def estimates(self) -> MixedEstimates:
        parameters = self.parameters
        separation = Separation.of(self.minimum, self.training.blocks()) if self.minimum.limit else None
        if separation is not None:  # no variance runs off with the coefficients
            extra = (0, len(parameters.ancillary))
            separation = replace(
                separation,
                direction=np.pad(separation.direction, extra),
                null_space=np.pad(separation.null_space, (extra, (0, 0))),
                spread=np.pad(separation.spread, extra),
            )
        return MixedEstimates(
            outcome=self.outcome,
            coordinates=self.minimum.coordinates,
            coef=parameters.coef[None],
            ancillary=parameters.ancillary,
            separation=separation,
            figures=Deferred(self, self.figures),
            factors=self.problem.factors,
            modes=parameters.modes,
        )

    def blocks(self) -> Blocks:
        frame = self.training.source.in_memory("A mixed model")
        rows = self.estimates.scorable_rows(self.training.design, frame, self.training.rows(frame))
        return self.minimum.coordinates.blocks(blocks_of(rows))

    # What the fit says of itself.

    @property
    def nodes(self) -> int | None:
        """The points of quadrature: 1 for Laplace's approximation, None if the likelihood is exact."""
        return None if self.problem.family.quadratic else getattr(self.solution.integral, "nodes", 1)

    @property
    def reml(self) -> bool:
        """Whether this is the restricted likelihood."""
        return self.method.reml

    @property
    def theta(self) -> float | None:
        """The negative binomial's θ."""
        return self.parameters.theta

    @property
    def dispersion_error(self) -> float:
        """The standard error of log σ, or of log θ."""
        return self.parameters.dispersion_error

    @property
    def uncertainty(self) -> Any:
        """How well the data tell each factor's effects."""
        return self.parameters.uncertainty

    @cached_property
    def _measures(self) -> tuple[dict[str, float], Array]:
        return measures(self.problem, self.estimates, self.dispersion, self.theta)

    @property
    def measures(self) -> dict[str, float]:
        return self._measures[0]

    @property
    def icc_shares(self) -> Array:
        """Each factor's part of the intraclass correlation."""
        return self._measures[1]

    def notes(self) -> list[str]:
        return [
            remarks.within_groups(self.outcome),
            remarks.method(self.problem, self.solution.integral, self.reml),
            remarks.few_groups(self.problem),
            self.separation_note(),
        ]

    def findings(self) -> list[Finding]:
        few = remarks.few_groups(self.problem)
        response = self.training.design.response
        findings = [Finding("Groups", bool(few), few or f"every factor has {remarks.FEW_GROUPS} or more.")]
        has_fixed_variance = response.grouped or (response.is_count and not self.problem.is_overdispersed)
        if has_fixed_variance and self.df_resid > 0:
            findings.append(remarks.dispersion(self.pearson, self.df_resid, response.is_count))
        return findings

    # Degrees of freedom, and the covariance.

    @property
    def rank(self) -> int:
        return self.solution.rank

    @property
    def null_rank(self) -> int:
        return self.rank - len(self.minimum.coordinates.kept) + self.training.design.layout.intercept

    @cached_property
    def dispersion(self) -> float:
        return self.parameters.residual_variance

    @property
    def df_resid(self) -> float:
        return self.training.summary.nobs - self.n_parameters

    @property
    def df_null(self) -> float:
        return self.df_resid + self.slopes

    @cached_property
    def bread(self) -> Array:
        coefficients = self.estimates.place_of(0)
        return self.covariance.matrix[coefficients, coefficients] / self.dispersion

    @one_blas_thread
    def model_covariance(self) -> Covariance:
        return self.parameters.covariance()

    # Single rows, given their groups' effects.

    @property
    def family(self) -> Family:
        return self.problem.family if self.theta in (None, np.inf) else NegativeBinomial("log", self.theta)

    @property
    def has_one_predictor(self) -> bool:
        return True

    @property
    def has_leverage(self) -> bool:
        return False

    # The likelihood, here and for other parameters.

    @property
    def value(self) -> float:
        return self.solution.value

    @property
    def value_scale(self) -> float:
        return 1.0

    @cached_property
    def null_value(self) -> float:
        """The value with the random effects, but only the intercept among the fixed ones."""
        if self.reml:  # restricted likelihoods of different fixed terms cannot be compared
            return np.nan
        try:
            return self.restricted([np.arange(int(self.training.design.layout.intercept))])[0].value
        except StatlinError:
            return np.nan

    def deviance_at(self, value: float) -> float:
        return 2 * float(value)

    def loglik_at(self, value: float) -> float:
        return -float(value)

    @property
    def perfect_value(self) -> float:
        return -np.inf

    @property
    def history(self) -> Array:
        return 2 * (np.array(self.solution.optimum.history) + self.solution.constant)

    def notes_on_submodels(self) -> list[str]:
        return ["The steps use maximum likelihood, as REML cannot compare fixed terms."] if self.reml else []

    def submodels(self, training: Training | None = None) -> Any:
        problem = self.problem
        if training is not None and training is not self.training:
            problem = Problem.of(training, problem.family, problem.is_overdispersed)
        return MixedSubmodels(problem, self.method._replace(reml=False))

    @one_blas_thread
    def restricted(self, subsets: Sequence[Array], chained: bool = False) -> list[Submodel]:
        submodels = self.submodels()
        return [submodels.fit(columns) for columns in subsets]

    def profile(self, row: Array, is_finite: bool) -> Any:
        return CoefficientProfile(self.problem, self.solution, self.method, row[: self.minimum.coef.size])

    def test_of(self, smaller: Submodel, larger: Submodel | None = None, name: str = "") -> TestResult:
        larger = larger or self.submodel_from(self)
        at_boundary = getattr(smaller, "zero_variances", 0) - getattr(larger, "zero_variances", 0)
        return boundary_test(name, 2 * (smaller.value - larger.value), larger.rank - smaller.rank, at_boundary)

    def as_submodel_of(self, larger: Likelihood) -> Submodel:
        if not isinstance(larger, MixedLikelihood):
            raise StatlinError("Neither model is a special case of the other. Compare them by aic or sl.compare.")
        return larger.submodel_from(self)

    def submodel_from(self, smaller: Likelihood) -> Submodel:
        """Any fit of the same family with fewer random effects, or none, by this fit's full likelihood."""
        its_problem = smaller.problem if isinstance(smaller, MixedLikelihood) else None
        zero_variances = 0 if smaller is self else variances_added(smaller, its_problem, self.problem, self.outcome)
        if isinstance(smaller, MixedLikelihood):
            smaller = smaller.by(self.method._replace(reml=False))
        rank = self.rank - (self.n_parameters - smaller.n_parameters)
        return WithFewerVariances(np.arange(0), -smaller.loglik, rank, None, zero_variances=zero_variances)
