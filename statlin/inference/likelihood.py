"""The numbers of a fit by likelihood: coefficients, their covariance, and the likelihood figures."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statlin.core.model import Model
from statlin.errors import StatlinError
from statlin.inference.covariance import expected_covariance, pearson_dispersion, sandwich
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.losses.families import Family
from statlin.numerics.optimisation.firth import FirthObjective
from statlin.numerics.optimisation.minimum import Minimum, estimate
from statlin.numerics.optimisation.objective import Objective
from statlin.numerics.optimisation.separation import separating_cone
from statlin.significance import ratio


@dataclass(frozen=True, eq=False, repr=False)
class Likelihood(Model):
    """An estimate with its data. Arrays of estimates have a row for each linear predictor."""

    estimate: Minimum
    cov: str = "classical"
    firth: bool = False

    @property
    def family(self) -> Any:
        """The loss: a family with its link, or the softmax."""
        return self.estimate.loss

    @property
    def is_multinomial(self) -> bool:
        return not isinstance(self.family, Family)

    @property
    def is_limit(self) -> bool:
        return self.estimate.limit is not None

    @property
    def is_robust(self) -> bool:
        return self.cov != "classical"

    def objective(self) -> Objective:
        """What the estimate minimises."""
        problem = self.estimate.objective(self.sample.blocks())
        return FirthObjective(problem.blocks, problem.loss, kept=self.estimate.free) if self.firth else problem

    @cached_property
    def bread(self) -> Array:
        """The inverse of the expected information, apart from the dispersion."""
        if self.family.observed_is_expected and not self.firth:
            return self.estimate.covariance
        return expected_covariance(self.estimate, self.sample)

    @cached_property
    def dispersion(self) -> float:
        if not self.family.has_dispersion:
            return 1.0
        return pearson_dispersion(self.estimate, self.sample) / self.df_resid if self.df_resid > 0 else np.nan

    @cached_property
    def covariance(self) -> Array:
        """Of the coefficients in the solver's coordinates."""
        if self.is_robust:
            return sandwich(self.estimate, self.sample, self.bread, self.cov)
        return self.estimate.covariance if self.firth else self.bread * self.dispersion

    @property
    def reference_df(self) -> float | None:
        """The degrees of freedom of t, where the dispersion is estimated."""
        return self.df_resid if self.family.has_dispersion else None

    def standard_errors(self, rows: Array | None, values: Array) -> Array:
        """Of each linear predictor's coefficients, or of some combinations of them. One that is not finite has none."""
        q, width = self.estimate.coef.shape
        own = self.covariance.reshape(q, width, q, width).diagonal(axis1=0, axis2=2).transpose(2, 0, 1)
        if rows is None:  # centring changes only the intercept
            centre, variances = self.coordinates.centre, own.diagonal(axis1=1, axis2=2).copy()
            variances[:, 0] += np.einsum("kij,i,j->k", own, centre, centre) - 2 * own[:, 0] @ centre
        else:
            variances = ((rows @ own) * rows).sum(axis=2)
        return np.sqrt(np.where(np.isfinite(values), np.maximum(variances, 0), np.nan))

    @cached_property
    def cone(self) -> Array | None:
        """The other directions that separate the same rows."""
        return separating_cone(self.objective()) if self.is_limit else None

    @cached_property
    def coef_array(self) -> Array:
        return self.estimate.coefficients(self.cone)

    @cached_property
    def se_array(self) -> Array:
        rows = None if self.coordinates.whitening is None else self.coordinates.coefficient_rows
        return self.standard_errors(rows, self.coef_array)

    @property
    def outcomes(self) -> pd.Index:
        """The classes that a multinomial fit sets against its base."""
        return pd.Index(self.sample.design.response.coded_classes[1:], name="class")

    def by_coefficient(self, values: Array) -> Any:
        """A Series, or for the multinomial a frame with a column for each class but the base."""
        index = self.sample.design.layout.index.view()
        if self.is_multinomial:
            return pd.DataFrame(values.T, index, self.outcomes.rename(None), copy=True)
        return pd.Series(values[0].copy(), index, copy=False)

    def table(self, columns: Mapping[str, Array], labels: Any, classes: pd.Index | None = None) -> pd.DataFrame:
        """Arrays as columns. For the multinomial, the rows are labelled by class and then by name."""
        index = pd.Index(labels)
        if self.is_multinomial:
            index = pd.MultiIndex.from_product([self.outcomes if classes is None else classes, index])
        return pd.DataFrame({name: np.ravel(values) for name, values in columns.items()}, index.view())

    @property
    def coef(self) -> Any:
        return self.by_coefficient(self.coef_array)

    @property
    def se(self) -> Any:
        return self.by_coefficient(self.se_array)

    @property
    def z(self) -> Any:
        return self.by_coefficient(ratio(self.coef_array, self.se_array))

    @property
    def vcov(self) -> pd.DataFrame:
        rows = np.kron(np.eye(len(self.coef_array)), self.coordinates.coefficient_rows)
        known = np.where(np.isfinite(self.coef_array.ravel()), 1.0, np.nan)
        index = self.table({}, self.sample.design.layout.index).index
        return pd.DataFrame(rows @ self.covariance @ rows.T * np.outer(known, known), index, index)

    @property
    def separated(self) -> pd.Index:
        return self.sample.design.layout.index[self.estimate.separated()]

    @property
    def n_parameters(self) -> int:
        return self.estimate.rank + self.family.has_dispersion

    @property
    def df_resid(self) -> float:
        return self.nobs - self.estimate.rank

    @property
    def df_null(self) -> float:
        return self.nobs - self.family.predictors * self.sample.design.layout.intercept

    @cached_property
    def _constants(self) -> tuple[float, float]:
        """The loss of a perfect fit, and the part of the log-likelihood that no parameter changes."""
        response, family = self.sample.design.response, self.family
        if response.classes and not response.grouped:
            return 0.0, 0.0

        def sums(block: Block) -> tuple[float, float]:
            return block.weighted(family.saturated(block.y)).sum(), family.loglik_constant(block).sum()

        return self.sample.blocks().reduce(sums)

    def deviance_at(self, value: float) -> float:
        """The deviance of a fit to the same rows that has this total loss."""
        return max(2 * float(value - self._constants[0]), 0.0)

    def loglik_at(self, value: float) -> float:
        """The log-likelihood of a fit to the same rows that has this total loss."""
        if self.is_multinomial:
            return -value
        return float(self._constants[1] + self.family.loglik(value, self.nobs, self.sample.summary.total_weight))

    def criterion_at(self, value: float, rank: int, criterion: str = "aic") -> float:
        """The AIC or BIC of a fit to the same rows that has this total loss and rank."""
        price = 2.0 if criterion == "aic" else float(np.log(self.nobs))
        return price * (rank + self.family.has_dispersion) - 2 * self.loglik_at(value)

    @cached_property
    def value(self) -> float:
        """The total loss, without Firth's penalty."""
        if not self.firth:
            return self.estimate.value
        return self.estimate.objective(self.sample.blocks()).at(self.estimate.coef.ravel()).value

    @cached_property
    def null_value(self) -> float:
        """The total loss with only the intercept, if there is one, and the offsets."""
        design, seen = self.sample.design, self.sample.summary.response
        if (
            design.layout.intercept
            and design.response.classes
            and not (design.terms.offsets or design.response.grouped)
        ):
            weights = seen.levels.present().weights  # type: ignore[union-attr]
            return float(weights @ np.log(weights.sum() / weights))
        problem = Objective(self.sample.blocks(), self.family)
        if not design.layout.intercept:
            return problem.at(np.zeros(self.estimate.coef.size)).value
        return estimate(Objective(problem.blocks.only_intercept(), self.family)).value

    @property
    def deviance(self) -> float:
        return self.deviance_at(self.value)

    @property
    def null_deviance(self) -> float:
        return self.deviance_at(self.null_value)

    @property
    def loglik(self) -> float:
        return self.loglik_at(self.value)

    @property
    def aic(self) -> float:
        return self.criterion_at(self.value, self.estimate.rank)

    @property
    def bic(self) -> float:
        return self.criterion_at(self.value, self.estimate.rank, "bic")

    @property
    def history(self) -> pd.Series:
        deviances = 2 * (np.array(self.estimate.history) - self._constants[0])
        return pd.Series(deviances, name="deviance").rename_axis("iteration")

    @property
    def ratio_name(self) -> str | None:
        """What an exponentiated coefficient is, if it is anything."""
        if self.is_multinomial or self.family.link == "logit":
            return "odds ratio"
        if self.family.link == "log":
            return "rate ratio" if self.family.name == "poisson" else "mean ratio"
        return "hazard ratio" if self.family.link == "cloglog" else None

    def need_likelihood(self, what: str, instead: str) -> None:
        """Refuse what rests on the likelihood, if the standard errors say not to trust it."""
        if self.is_robust:
            raise StatlinError(
                f"{what} rests on the likelihood, which robust or clustered standard errors do not trust. "
                f'Use the Wald version, {instead}, or refit with cov="classical" and no cluster.'
            )

    def need_one_predictor(self, what: str) -> None:
        """Refuse what the multinomial does not define."""
        if self.is_multinomial:
            raise StatlinError(f"{what} is not defined for a multinomial model. Fit sl.logit to pairs of classes.")
