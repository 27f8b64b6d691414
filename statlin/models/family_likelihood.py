"""The likelihood of a generalised linear model."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from statlin.core.recipe import in_sub_fit
from statlin.errors import counted, warn
from statlin.inference.covariance import Covariance
from statlin.inference.large_factor import bias_note
from statlin.inference.likelihood import Finding, Likelihood
from statlin.inference.standard_errors import Classical
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.linalg import inverse
from statlin.numerics.losses.families import Family

ON_A_BOUND = 1e-8
HELD_FIXED = 1e-7  # as a share of the variance that the same sum would have away from the boundary


class FamilyLikelihood(Likelihood):
    """A response from an exponential family, perhaps with a dispersion."""

    @property
    def family(self) -> Family:
        """The distribution and its link."""
        assert isinstance(self.minimum.loss, Family)
        return self.minimum.loss

    @cached_property
    def dispersion(self) -> float:
        if not self.has_dispersion:
            return 1.0
        if self.df_resid <= 0:
            return np.nan
        return (2 * self.value if self.family.quadratic else self.pearson) / self.df_resid

    @cached_property
    def rows_on_the_boundary(self) -> int:
        """The rows whose mean is at the end of its range, where a link such as the identity lets it get."""
        if not self.family.bounded:
            return 0

        def count(block: Block) -> int:
            side, level = self.family.bounds(block.y)
            return int(block.copies @ ((side != 0) & (np.abs(self.estimates.scores(block)[0] - level) < ON_A_BOUND)))

        return self.blocks().reduce(count)

    @cached_property
    def covariance(self) -> Covariance:
        covariance = self.errors.covariance(self)
        if not self.rows_on_the_boundary:
            return covariance
        ordinary = inverse(self.minimum.metric, self.minimum.free)
        return covariance if ordinary is None else replace(covariance, least=HELD_FIXED * self.dispersion * ordinary)

    def boundary_note(self) -> str:
        """What the fit says of a maximum on the boundary, if it is there."""
        if not self.rows_on_the_boundary:
            return ""
        edge = "a probability of 0 or 1" if self.outcome.has_probabilities else "a mean of 0"
        if self.outcome.has_probabilities and self.family.link == "log":
            edge = "a probability of 1"
        remedy = "sl.logit and marginal_effects()" if self.outcome.has_probabilities else "the log link"
        if self.errors == Classical():
            remedy = f'confint(method="profile"), or {remedy}'
        return (
            f"The maximum lies on the boundary: it gives {counted(self.rows_on_the_boundary, 'row')} {edge}. "
            f"Standard errors do not hold there. Use {remedy}."
        )

    def announce(self) -> None:
        super().announce()
        if not in_sub_fit.get() and (note := self.boundary_note()):
            warn(note)

    def notes(self) -> list[str]:
        return [*super().notes(), self.boundary_note(), self.bias_note()]

    def bias_note(self) -> str:
        """What the fit says of a factor with too few cases in each level for a model of two classes."""
        if not self.training.design.response.classes or not self.can_separate:
            return ""
        return bias_note(self.training, float(self.class_cases.sum()))

    def findings(self) -> list[Finding]:
        if not self.family.bounded:
            return [Finding("Cases per level", True, note)] if (note := self.bias_note()) else []
        note = self.boundary_note()
        return [Finding("Boundary", bool(note), note or "every fitted mean lies inside its range.")]

    def variance(self, mean: Array) -> Array:
        return self.family.variance(mean)

    def row_deviances(self, block: Block) -> Array:
        eta = self.estimates.scores(block)
        with np.errstate(all="ignore"):
            loss = self.family.without(eta, block.y, np.isinf(eta))[0][0]
        return 2 * (loss - self.family.saturated(block.y))

    def tails(self, block: Block) -> Array:
        mean = self.outcome.mean(self.estimates.scores(block))[0]
        response = self.training.design.response
        if response.classes or response.is_count:
            trials = np.ones(len(block)) if block.trials is None else block.trials
            events = np.round(block.y * trials)
            law = self.family.distribution(mean, trials, 1.0)
            return np.array([law.cdf(events - 1), law.sf(events)])
        is_precision = self.training.design.roles.weight_kind == "precision"
        precision = block.weight_of_one if is_precision else np.ones(len(block))
        law = self.family.distribution(mean, precision, self.dispersion)
        return np.array([law.cdf(block.y), law.sf(block.y)])

    @cached_property
    def _constants(self) -> tuple[float, float]:
        """The value of a perfect fit, and the part of the log-likelihood that no parameter changes."""
        response, family = self.training.design.response, self.family
        if response.classes and not response.grouped:
            return 0.0, 0.0

        def sums(block: Block) -> tuple[float, float]:
            return block.weighted(family.saturated(block.y)).sum(), family.loglik_constant(block).sum()

        return self.training.blocks().reduce(sums)

    def deviance_at(self, value: float) -> float:
        saturated, _ = self._constants
        return super().deviance_at(value - saturated)

    def loglik_at(self, value: float) -> float:
        summary = self.training.summary
        _, constant = self._constants
        return float(constant + self.family.loglik(value, summary.nobs, summary.total_weight))

    @property
    def perfect_value(self) -> float:
        observed = self.training.summary.response
        if not self.family.has_dispersion or observed is None:
            return 0.0
        size = max(abs(observed.low), abs(observed.high)) ** (1 - self.family.power / 2)
        return self.training.summary.total_weight * (1e-14 * size) ** 2

    @property
    def measures(self) -> dict[str, float]:
        return super().measures if self.training.design.response.classes else {}
