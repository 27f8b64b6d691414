"""A regression's model: estimates with their covariance, and while it has its training rows, their likelihood."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from statlin.core.estimates import Deferred, LinearEstimates
from statlin.core.model import Model, model_of
from statlin.core.recipe import in_sub_fit
from statlin.data.frames import Frame
from statlin.design.design import Design
from statlin.design.rows import Rows
from statlin.errors import StatlinError, warn
from statlin.inference.covariance import EVERYWHERE, Covariance, at_place
from statlin.inference.likelihood import Likelihood, Remarks
from statlin.numerics.blocks.block import Array, Block
from statlin.records import record
from statlin.reports import Part

MANY_DROPPED = 0.05  # of the rows
NO_RESIDUALS = (
    "Some robust standard errors are NaN: they rest on rows or clusters that the model fits exactly, which leave no "
    'residual to measure. Merge rare levels, use more clusters, or refit with cov="classical" and no cluster.'
)


@record("regression_estimates")
@dataclass(frozen=True, eq=False)
class RegressionEstimates(LinearEstimates):
    """Parameters, with their covariance and the figures of the fit."""

    figures: Mapping[str, Any] = field(default_factory=dict)

    @property
    def covariance(self) -> Covariance:
        """The covariance of all the parameters."""
        return self.figures["covariance"]

    def standard_errors(self, values: Array, rows: Array, place: slice = EVERYWHERE) -> Array:
        """The standard errors of some weighted sums of the parameters. A sum whose value is not finite has none."""
        return _standard_errors(values, self.covariance.variances(rows, place), self.covariance)

    @cached_property
    def _coefficient_variances(self) -> Array:
        places = map(self.place_of, range(len(self.coef)))
        return np.array([self.covariance.coefficient_variances(self.coordinates, place) for place in places])

    def coefficient_errors(self) -> Array:
        """The standard errors of `coefficients`."""
        variances, of_interest = self._coefficient_variances, self.coordinates.not_eliminated
        return _standard_errors(self.coefficients, variances, self.covariance, of_interest)

    def ancillary_as_in(self, other: Self, ancillary: Array) -> Array:
        """Ancillary parameters of this fit, on the scale that they have in a fit of the same model to other data."""
        return ancillary

    def with_means_of(self, members: Sequence[Self]) -> Self:
        """For pooled estimates: with whatever is no parameter, such as each group's effects, averaged too."""
        return self

    def other_parameters(self, design: Design) -> dict[str, tuple[float, float]]:
        """The parameters that a table of models shows under the coefficients, each with a standard error or NaN."""
        theta = self.figures.get("theta")
        return {} if theta is None else {"theta": (theta, np.nan)}

    def rows_to_average(self, design: Design, frame: Frame, rows: Rows) -> Rows:
        """`scorable_rows`, for marginal means and effects."""
        return self.scorable_rows(design, frame, rows)

    def unseen_variance(self, block: Block) -> Array:
        """For each row, the variance of the random effects that its scores average over."""
        return np.zeros(len(block))

    @property
    def has_plain_mean(self) -> bool:
        """Whether the mean is a function of x'b for every x, with b as it is held here. Averages are then quick."""
        is_plain = (
            not len(self.ancillary) and not len(self.coordinates.aliased) and self.coordinates.are_centred_columns
        )
        return is_plain and self.outcome.has_slope and not self.outcome.is_bounded and not self.is_limit

    def mean_and_gradient(self, block: Block) -> tuple[Array, Array]:
        """Each mean's weighted sum over a block, and a row for each with the gradient of that sum."""
        scores, equations = self.scores(block), len(self.coef)
        mean = self.outcome.mean(scores)
        jacobian = block.weighted(self.outcome.jacobian(scores))
        by_coefficient = block.sums(jacobian[:, :equations].reshape(len(mean) * equations, len(block)))
        by_coefficient = by_coefficient.reshape(len(mean), self.coef.size)
        return block.weighted(mean).sum(axis=1), np.hstack([by_coefficient, jacobian[:, equations:].sum(axis=2)])

    def mean_with_interval(self, block: Block, level_multiple: float) -> Array:
        """The means, their lower limits and their upper limits: an array of shape (3, means, rows)."""
        with np.errstate(all="ignore"):
            scores = self.scores(block)
            ends = self.outcome.interval(scores, lambda slopes: self._variances(block, slopes), level_multiple)
            return np.array([self.outcome.mean(scores), *ends])

    def _variances(self, block: Block, jacobian: Array) -> Array:
        """By the delta method, for each row, the variances of quantities with these derivatives by the predictors."""
        equations, size = len(self.coef), self.coef.size
        places = [self.place_of(k) for k in range(equations)]
        by_ancillary = jacobian[:, equations:]

        def under(matrix: Array) -> Array:
            between = np.array(
                [[block.quadratic(at_place(matrix, a) if a == b else matrix[a, b]) for b in places] for a in places]
            )
            total = np.einsum("kam,abm,kbm->km", jacobian[:, :equations], between, jacobian[:, :equations])
            if by_ancillary.shape[1]:
                covariances = matrix[size:, size:] @ by_ancillary
                for k, place in enumerate(places):
                    covariances += 2 * jacobian[:, k, None] * block.times(matrix[size:, place])
                total += (covariances * by_ancillary).sum(axis=1)
            return total

        return self.covariance.checked(under)


def _standard_errors(values: Array, variances: Array, covariance: Covariance, of_interest: Any = EVERYWHERE) -> Array:
    is_finite = np.isfinite(values)
    if covariance.model_based is not None and not in_sub_fit.get():
        is_lost = is_finite & np.isnan(variances)
        if is_lost[..., of_interest].any():
            warn(NO_RESIDUALS)
    return np.sqrt(np.where(is_finite, variances, np.nan))


@dataclass(eq=False)
class RegressionModel(Model[RegressionEstimates]):
    """Arrays of estimates have a row for each equation: each set of coefficients."""

    optional_likelihood: Likelihood | None = None

    @classmethod
    def of(
        cls, name: str, likelihood: Likelihood, kind: type[RegressionEstimates] = RegressionEstimates
    ) -> RegressionModel:
        """The model at a likelihood's maximum."""
        likelihood.announce()
        linear, training = likelihood.estimates, likelihood.training
        estimates = kind(
            outcome=linear.outcome,
            coordinates=linear.coordinates,
            coef=linear.coef,
            ancillary=linear.ancillary,
            separation=linear.separation,
            figures=Deferred(likelihood, likelihood.figures),
        )
        return cls(name, training.design, training.summary, estimates, training, optional_likelihood=likelihood)

    @property
    def likelihood(self) -> Likelihood:
        """The likelihood, or an error that says why there is none."""
        if self.optional_likelihood is None:
            raise StatlinError(self.why_no_training)
        return self.optional_likelihood

    @property
    def remarks(self) -> Remarks:
        """The report's opening sentence and its notes."""
        return self.estimates.figures["remarks"]

    def facts(self, opening: str) -> list[Part]:
        facts, summary = super().facts(opening), self.summary
        many_dropped = summary.dropped >= max(10, MANY_DROPPED * (summary.nobs + summary.dropped))
        in_memory = self.optional_training is not None and not self.training.source.remote
        if many_dropped and in_memory and not summary.missing.keys().isdisjoint(self.design.predictor_columns):
            facts.append("Dropping so many rows can bias the fit. To keep them, give sl.impute(data) as the data.")
        return facts

    def trusted_likelihood(self, what: str, instead: str) -> Likelihood:
        """The likelihood, unless the standard errors say not to trust it."""
        likelihood, covariance = self.likelihood, self.estimates.covariance
        if not covariance.trusts_likelihood:
            classical = "" if self.design.roles.is_survey else ', or refit with cov="classical" and no cluster'
            raise StatlinError(
                f"{what} rests on the likelihood, which robust, clustered and survey standard errors do not trust. "
                f"Use the Wald version, {instead}{classical}."
            )
        return likelihood

    def comparable_with(self, models: Sequence[RegressionModel], for_test: bool) -> tuple[RegressionModel, str]:
        """This model with a likelihood that can be set beside those of some others, and a note if that took a refit."""
        return self, ""

    def likelihood_by_row(self, what: str, leverage: bool = True) -> Likelihood:
        """The likelihood, if it gives each row one linear predictor, and a ``leverage`` if that is needed."""
        if not (self.likelihood.has_leverage if leverage else self.likelihood.has_one_predictor):
            raise StatlinError(
                f"{what} is not defined for this model ({self.name}): it needs independent rows with one linear "
                "predictor each, as in sl.logit."
            )
        return self.likelihood

    def table(self, columns: Mapping[str, Array], labels: Any) -> pd.DataFrame:
        """Arrays as columns. If there are several equations, the rows are labelled by class and then by name."""
        return table_by_class(columns, labels, self.equations)


def table_by_class(columns: Mapping[str, Array], labels: Any, classes: pd.Index | None) -> pd.DataFrame:
    """Arrays with a row for each class, or with one row, as the columns of a table."""
    index = labels if isinstance(labels, pd.Index) else pd.Index(labels)
    if classes is not None and isinstance(index, pd.MultiIndex):
        index = pd.MultiIndex.from_tuples(
            [(k, *each) for k in classes for each in index], names=["class", *index.names]
        )
    elif classes is not None:
        index = pd.MultiIndex.from_product([classes, index])
    return pd.DataFrame({name: np.ravel(values) for name, values in columns.items()}, index.view())


def regression_of(fit: Any, needs: str) -> RegressionModel:
    """The model behind a regression; for anything else, an error that says what ``needs`` one."""
    try:
        model = model_of(fit)
    except StatlinError:
        model = None
    if not isinstance(model, RegressionModel):
        raise StatlinError(
            f"{needs} takes a regression, such as a fit from sl.logit, sl.glm, sl.ols or sl.multinomial; "
            f"got a {type(fit).__name__}."
        )
    return model
