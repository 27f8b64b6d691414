"""The recipe of docs/architecture.md: a new model needs no edit to the package."""

from dataclasses import dataclass

import dask.dataframe as dd
import numpy as np
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import statlin as sl
from statlin.core.outcomes import Probability
from statlin.core.recipe import fitter
from statlin.design.prepare import prepare
from statlin.inference.likelihood import Likelihood
from statlin.inference.regression import RegressionModel
from statlin.inference.standard_errors import errors_for
from statlin.numerics.estimate import estimate
from statlin.numerics.losses.loss import Loss
from statlin.numerics.optimisation.objective import Objective


@dataclass(frozen=True)
class CauchyProbability(Probability):
    """The event's probability is the Cauchy distribution function of the linear predictor."""

    link: str = "cauchit"

    def mean(self, scores):
        return 0.5 + np.arctan(scores) / np.pi

    def slope(self, scores):
        return 1 / (np.pi * (1 + scores**2))

    def second_derivative(self, scores):
        return -2 * np.pi * scores * self.slope(scores) ** 2


@dataclass(frozen=True)
class CauchitLoss(Loss):
    def rowwise(self, eta, y):
        p, slope = CauchyProbability().mean(eta), CauchyProbability().slope(eta)
        loss = -np.log(np.where(y == 1, p, 1 - p))
        return loss, (y - p) * slope / (p * (1 - p)), slope**2 / (p * (1 - p))


@fitter
def cauchit(formula, data, *, cov=None, **options):
    training = prepare(formula, data, "binary", **options)
    minimum = estimate(Objective(training.blocks(), CauchitLoss()))
    likelihood = Likelihood(training, minimum, CauchyProbability(), errors_for(training, cov))
    return sl.results.BinomialFit(RegressionModel.of("Cauchit regression", likelihood))


FORMULA, HEART = "chd ~ famhist + ldl + age", sl.datasets.saheart()


def peer(formula=FORMULA, data=HEART):
    return smf.glm(formula, data, family=sm.families.Binomial(sm.families.links.Cauchy())).fit(tol=1e-14)


def test_it_has_estimates_errors_predictions_and_tests():
    fit, want = cauchit(FORMULA, HEART), peer()
    assert_allclose([fit.coef, fit.se], [want.params, want.bse], rtol=1e-6)
    assert_allclose(fit.predict_proba(HEART)[1], want.predict(HEART), rtol=1e-6)
    assert_allclose(fit.drop1()["statistic"]["ldl"], peer("chd ~ famhist + age").deviance - want.deviance, rtol=1e-6)
    assert "Cauchit regression" in str(fit) and "Curvature" in str(fit.check()) and "ldl" in fit.interpret()


def test_it_has_effects():
    want = peer()
    risks = [want.predict(HEART.assign(famhist=level)).mean() for level in ("Absent", "Present")]
    slope = (want.predict(HEART.assign(age=HEART.age + 1e-5)) - want.predict(HEART)).mean() / 1e-5
    effects = cauchit(FORMULA, HEART).marginal_effects()["estimate"]
    assert_allclose(effects[["famhist[Present]", "age"]], [risks[1] - risks[0], slope], rtol=1e-5)


def test_it_cross_validates():
    folds = HEART.index % 3
    held_out = [peer(data=HEART[folds != k]).predict(HEART[folds == k]) for k in range(3)]
    errors = sum(((p >= 0.5) != HEART.chd[p.index]).sum() for p in held_out)
    assert sl.cross_validate(cauchit(FORMULA, HEART), folds=folds).errors == errors


def test_it_runs_on_dask():
    assert_allclose(cauchit(FORMULA, dd.from_pandas(HEART, 3)).se, peer().bse, rtol=1e-6)
