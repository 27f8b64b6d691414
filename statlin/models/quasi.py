"""Quasi-likelihood: the mean and variance of the binomial or the Poisson, with a dispersion to estimate."""

import numpy as np

from statlin.errors import StatlinError
from statlin.models.counts import CountLikelihood
from statlin.models.family_likelihood import FamilyLikelihood
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.optimisation.submodels import Submodel
from statlin.significance import TestResult, as_f_test


class QuasiLikelihood(FamilyLikelihood):
    """The dispersion is Pearson's chi-squared over its degrees of freedom, and tests are t and F tests."""

    why_not_comparable = "A quasi family has no likelihood, and so no AIC. Test terms with drop1."

    @property
    def has_dispersion(self) -> bool:
        return True

    def loglik_at(self, value: float) -> float:
        return np.nan

    @property
    def measures(self) -> dict[str, float]:
        return {"dispersion": self.dispersion}

    def tails(self, block: Block) -> Array:
        raise StatlinError('A quasi family has no distribution, and so no quantile residuals. Use kind="pearson".')

    def test_of(self, smaller: Submodel, larger: Submodel | None = None, name: str = "") -> TestResult:
        return as_f_test("Overall" if name else "", super().test_of(smaller, larger), self.df_resid)


class QuasiCountLikelihood(QuasiLikelihood, CountLikelihood):
    """The quasi-Poisson."""

    why_not_comparable = f'{QuasiLikelihood.why_not_comparable} For counts, family="negative_binomial" has an AIC.'
