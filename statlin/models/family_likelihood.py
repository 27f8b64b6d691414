"""The likelihood of a generalised linear model."""

from functools import cached_property

import numpy as np

from statlin.inference.likelihood import Likelihood
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.losses.families import Family


class FamilyLikelihood(Likelihood):
    """A response from an exponential family, perhaps with a dispersion."""

    @property
    def family(self) -> Family:
        """The distribution and its link."""
        assert isinstance(self.minimum.loss, Family)
        return self.minimum.loss

    @cached_property
    def dispersion(self) -> float:
        if not self.family.has_dispersion:
            return 1.0
        if self.df_resid <= 0:
            return np.nan
        return (2 * self.value if self.family.quadratic else self.pearson) / self.df_resid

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
            events, law = np.round(block.y * trials), self.family.distribution(mean, trials, 1.0)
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
        seen = self.training.summary.response
        if not self.family.has_dispersion or seen is None:
            return 0.0
        size = max(abs(seen.low), abs(seen.high)) ** (1 - self.family.power / 2)
        return self.training.summary.total_weight * (1e-14 * size) ** 2

    @property
    def measures(self) -> dict[str, float]:
        return super().measures if self.training.design.response.classes else {}
