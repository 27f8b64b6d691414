"""Tests of hypotheses, and diagnostics. The comparisons with R are in r/."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from fitters import message
from numpy.testing import assert_allclose
from scipy import special, stats

import statlin as sl

HEART = sl.datasets.saheart().assign(a=lambda d: np.array(list("pqr"))[d.typea % 3])
FIT = sl.logit("chd ~ tobacco + ldl + a + age", HEART)
PEER = smf.logit("chd ~ tobacco + ldl + a + age", HEART).fit(disp=False)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("tobacco = ldl", "tobacco = ldl"),
        ("a", "a[T.q] = 0, a[T.r] = 0"),
        (["2*age - ldl/2 = 0.1", "a[q] == a[r]"], "2*age - 0.5*ldl = 0.1, a[T.q] = a[T.r]"),
        ("tobacco = ldl = age, tobacco = age", "tobacco = ldl, ldl = age"),
    ],
)
def test_wald_tests(ours, theirs):
    found, expected = FIT.wald_test(ours), PEER.wald_test(theirs, scalar=True)
    assert_allclose(
        [found.statistic, found.df, found.p], [expected.statistic, expected.df_denom, expected.pvalue], 1e-6
    )


@pytest.mark.parametrize("hypothesis", ["", "tobaco = 0", "age * ldl = 0", "age = 1, age = 2", "1 = 1", "age / 0", 3])
def test_bad_hypotheses(hypothesis):
    assert message(FIT.wald_test, hypothesis)


def test_a_likelihood_ratio_test_knows_nesting_by_span():
    line, spline = sl.logit("chd ~ age", HEART), sl.logit("chd ~ ns(age, 3)", HEART.sample(frac=1, random_state=0))
    assert sl.lr_test(line, spline).p == pytest.approx(stats.chi2.sf(line.deviance - spline.deviance, 2))
    assert "special case" in message(sl.lr_test, sl.logit("chd ~ ldl", HEART), spline)


def test_a_likelihood_ratio_test_refuses_other_rows_of_the_same_number():
    data = HEART.assign(age=HEART.age.mask(HEART.index == 1), ldl=HEART.ldl.mask(HEART.index == 3))
    small, big = sl.logit("chd ~ sbp", data.drop(3)), sl.logit("chd ~ sbp + age", data)
    assert "different rows" in message(sl.lr_test, small, big)
    assert "family" in message(sl.lr_test, sl.glm("chd ~ age", HEART, family="binomial", link="probit"), FIT)


def test_term_tests_keep_the_rows_of_the_whole_fit():
    data = HEART.assign(ldl=HEART.ldl.mask(HEART.index % 7 == 0))
    without = smf.logit("chd ~ age", data.dropna()).fit(disp=False)
    assert sl.logit("chd ~ age + ldl", data).drop1().loc["ldl", "deviance"] == pytest.approx(-2 * without.llf)


def test_robust_errors_refuse_the_likelihood_and_point_to_wald():
    robust = FIT.update(cov="HC0")
    for call in (robust.drop1, robust.anova, lambda: robust.confint(method="profile"), lambda: sl.lr_test(FIT, robust)):
        assert "Wald" in message(call)
    peer = PEER.model.fit(disp=False, cov_type="HC0").wald_test_terms(scalar=True).table
    assert_allclose(
        robust.drop1(test="wald")["statistic"], peer["statistic"][["tobacco", "ldl", "a", "age"]], rtol=1e-6
    )


def test_least_squares_is_accurate_on_a_badly_conditioned_design():
    x = np.arange(21.0)
    data = pd.DataFrame({"x": x, "y": sum(x**power for power in range(6)) + 50 * np.cos(np.pi * x)})
    exact = np.polynomial.Polynomial.fit(x, data.y, 5).convert().coef  # fitted on a well-conditioned basis
    assert_allclose(sl.ols("y ~ poly(x, 5, raw = TRUE)", data).coef, exact, rtol=1e-7)
    years = HEART.assign(year=HEART.age + 1950)
    raw, orthogonal = (sl.ols(f"sbp ~ poly(year, 3, raw = {raw})", years) for raw in ("TRUE", "FALSE"))
    assert_allclose([raw.t.iloc[-1], raw.sigma], [orthogonal.t.iloc[-1], orthogonal.sigma], rtol=1e-7)


@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma", "gaussian"])
def test_quantile_residuals_of_a_true_model_are_normal(family):
    random = np.random.default_rng(1)
    x = random.normal(size=4000)
    mean = np.exp(x / 2)
    draws = {
        "binomial": random.binomial(1, special.expit(x)),
        "poisson": random.poisson(mean),
        "gamma": random.gamma(3, mean / 3),
        "gaussian": random.normal(mean, 0.3),
    }
    fit = sl.glm("y ~ x", {"x": x, "y": draws[family]}, family=family, link=None if family == "binomial" else "log")
    assert stats.kstest(fit.residuals("quantile"), "norm").pvalue > 0.05


def test_calibration_by_quantile_groups():
    groups = HEART.assign(p=PEER.predict()).groupby(pd.qcut(PEER.predict(), 10), observed=True)
    n, observed, expected = groups.size(), groups.chd.sum(), groups.p.sum()
    found = FIT.calibration()
    assert_allclose(found.table[["n", "observed", "expected"]].T, [n, observed, expected], rtol=1e-6)
    statistic = ((observed - expected) ** 2 / (expected * (1 - expected / n))).sum()
    assert found.hosmer_lemeshow.p == pytest.approx(stats.chi2.sf(statistic, 8)) and found.slope is None


def test_calibration_on_new_rows():
    fit, new = FIT.update(data=HEART[::2]), HEART[1::2]
    score, binomial = fit.decision_function(new), sm.families.Binomial()
    slope = sm.GLM(new.chd, sm.add_constant(score), binomial).fit().params.iloc[1]
    intercept = sm.GLM(new.chd, np.ones(len(new)), binomial, offset=score).fit().params.iloc[0]
    assert_allclose([fit.calibration(new).slope, fit.calibration(new).intercept], [slope, intercept], rtol=1e-6)


def test_pseudo_r2():
    p, n = PEER.predict(), len(HEART)
    cox_snell = 1 - np.exp(2 * (PEER.llnull - PEER.llf) / n)
    tjur = p[HEART.chd == 1].mean() - p[HEART.chd == 0].mean()
    assert_allclose(
        FIT.pseudo_r2, [PEER.prsquared, cox_snell, cox_snell / (1 - np.exp(2 * PEER.llnull / n)), tjur], 1e-6
    )


def test_what_a_multinomial_lacks_says_so():
    fit = sl.multinomial("a ~ age", HEART)
    for call in (
        fit.influence,
        fit.vif,
        lambda: fit.residuals("quantile"),
        lambda: fit.update(cov="HC3"),
    ):
        assert "not defined" in message(call)
    assert (fit.residuals() ** 2).sum() == pytest.approx(fit.deviance)
    assert not fit.check().table["attention"].any()
