"""The solver's maximum in the terms of the model: coefficients, covariances of effects, modes, and their errors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from statlin.inference.covariance import Covariance
from statlin.models.mixed.estimates import GroupUncertainty, JointUncertainty
from statlin.models.mixed.problem import Problem, Solution
from statlin.models.mixed.satterthwaite import Satterthwaite
from statlin.numerics.blocks.block import Array
from statlin.numerics.mixed.estimation import inverse_information
from statlin.numerics.mixed.gaussian import GaussianIntegral


@dataclass(frozen=True, eq=False)
class Parameters:
    """Factors are in the order of the formula."""

    problem: Problem
    solution: Solution

    @property
    def _values(self) -> Array:
        return self.solution.optimum.point.parameters

    @cached_property
    def spans(self) -> list[slice]:
        """Where each factor's effects lie among the solver's."""
        return [self.problem.random.spans[k] for k in np.argsort(self.problem.sequence)]

    @cached_property
    def _entries(self) -> tuple[Array, Array]:
        """The row and column of each ancillary parameter in the covariance of all the effects."""
        triangles = [np.array(np.tril_indices(span.stop - span.start)) + span.start for span in self.spans]
        first, second = np.concatenate(triangles, axis=1)
        return first, second

    @property
    def coef(self) -> Array:
        """The coefficients in the solver's coordinates."""
        return self.solution.axes @ self._values[: self.solution.integral.fixed]

    @cached_property
    def ancillary(self) -> Array:
        """The lower triangle of each factor's covariance."""
        return self.solution.integral.covariance(self._values)[self._entries]

    @property
    def residual_variance(self) -> float:
        """σ², for a row of weight 1; 1 if the family has none."""
        integral = self.solution.integral
        return integral.residual_sd(self._values) ** 2 * self.problem.mean_weight if integral.has_residual_sd else 1.0

    @property
    def theta(self) -> float | None:
        """The negative binomial's θ, which is infinite without overdispersion."""
        if not self.problem.is_overdispersed:
            return None
        return float(self._values[-1]) ** -2 if self._values[-1] else np.inf

    @property
    def dispersion_error(self) -> float:
        """The standard error of log σ, or of log θ."""
        error = float(np.linalg.norm(self._inverse[1][-1]))
        if self.problem.is_overdispersed:
            return 2 * error / abs(float(self._values[-1])) if self._values[-1] else np.nan
        return error if self.problem.family.quadratic else np.nan

    def _by_factor(self, effects: Array) -> list[Array]:
        """A vector like u, or each row of a matrix of them, cut into an array of effects by groups for each factor."""
        runs = self.problem.random.runs
        return [np.stack([effects[..., run] for run in runs[span]], axis=-2) for span in self.spans]

    def _scaled(self, modes: Array) -> list[Array]:
        """Λu for each factor."""
        root = self.solution.integral.root(self._values)
        return [root[span, span] @ each for span, each in zip(self.spans, self._by_factor(modes))]

    @cached_property
    def modes(self) -> tuple[Array, ...]:
        """The most likely effects of each factor's groups."""
        return tuple(self._scaled(self.solution.integral.modes(self.solution.optimum.point)[0]))

    @cached_property
    def uncertainty(self) -> tuple[GroupUncertainty, ...]:
        """How well the data tell those effects."""
        integral = self.solution.integral
        point = self.solution.optimum.point
        axes = self.solution.axes
        covariances = integral.conditional_covariances(point)
        drifts = self._scaled(np.linalg.pinv(axes).T @ integral.mode_slopes(point))
        factors = [integral.design.factors[k] for k in np.argsort(self.problem.sequence)]
        shared, uncertainty = self._shared_covariances(), []
        for f, (factor, span) in enumerate(zip(factors, self.spans)):
            of_factor = covariances[span][..., factor.groups.members]
            joint = []
            for g, coarser in enumerate(factors):
                is_coarser = (coarser.groups.size, g) < (factor.groups.size, f)
                if is_coarser and (parents := factor.groups.within(coarser.groups)):
                    joint.append(JointUncertainty(g, parents.codes, of_factor[:, self.spans[g]]))
            uncertainty.append(GroupUncertainty(of_factor[:, span], drifts[f], tuple(joint), shared[f]))
        return tuple(uncertainty)

    def _shared_covariances(self) -> list[Array]:
        """The covariance of the groups' effects with every factor's mean effects, which are made standard normal.

        Crossed effects are correlated because one factor's can all rise as another's all fall. This carries that
        correlation without a matrix of groups by groups, and is exact if every pair of groups has the same rows.
        """
        integral = self.solution.integral
        design = integral.design
        precision = integral.modes(self.solution.optimum.point)[1]
        if design.nested == len(design.factors):
            return self._by_factor(np.empty((0, design.size)))
        totals = block_diag(*(np.ones(groups.size) for groups in design.groups))
        covariances = precision.solve(totals)
        standardised = np.linalg.solve(np.linalg.cholesky(totals @ covariances.T), covariances)
        return self._scaled(standardised * integral.residual_sd(self._values))

    @cached_property
    def _inverse(self) -> tuple[Array, Array]:
        return inverse_information(self.solution.integral, self.solution.optimum)

    def covariance(self) -> Covariance:
        """The covariance of the coefficients and the ancillary parameters."""
        integral, axes, (given_others, root) = self.solution.integral, self.solution.axes, self._inverse
        fixed = integral.fixed
        by_others = integral.covariance_jacobian(self._values)[(slice(None), *self._entries)].T @ root[fixed:]
        if not isinstance(integral, GaussianIntegral):
            whole_root = np.concatenate([axes @ root[:fixed], by_others])
            matrix = whole_root @ whole_root.T
            matrix[: len(axes), : len(axes)] += axes @ given_others @ axes.T
            return Covariance(matrix)
        slopes = integral.covariance_slopes(self.solution.optimum.point, given_others)
        covariance = Satterthwaite(
            block_diag(axes @ given_others @ axes.T, by_others @ by_others.T),
            errors=axes @ np.tensordot(root[fixed:].T, slopes, 1) @ axes.T,
        )
        return covariance.with_typical_df(axes[:, 0]) if fixed else covariance
