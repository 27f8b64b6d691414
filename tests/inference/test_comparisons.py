"""Adjusted risks, pairs of levels, trends and tables of nested fits, beside R's marginaleffects, emmeans and stats."""

import numpy as np
import pandas as pd
import pytest
from fitters import message
from numpy.testing import assert_allclose

import statlin as sl

HEART = sl.datasets.saheart()
HEART["band"] = pd.cut(HEART.age, [0, 30, 45, 55, 70], labels=["young", "adult", "middle", "old"])
FIT = sl.logit("chd ~ famhist * ldl + band", HEART)


def test_marginal_means():
    means = FIT.marginal_means("famhist")
    assert_allclose(means[["estimate", "se"]].T, [[0.26246055, 0.427331882], [0.0269043081, 0.0307716997]], rtol=1e-4)
    means = FIT.marginal_means("ldl", at={"ldl": [3, 6], "famhist": "Present"})
    assert_allclose(means[["estimate", "se"]].T, [[0.292608855, 0.513766032], [0.0460820052, 0.0399064125]], rtol=1e-4)
    assert_allclose(FIT.marginal_means(by="band")["estimate"], HEART.groupby("band", observed=True).chd.mean())


def test_marginal_effects_by_group_and_as_ratios():
    by_band = FIT.marginal_effects(by="band").loc["famhist[Present]"]
    assert_allclose(by_band["estimate"], [0.0401272209, 0.179324481, 0.221280936, 0.213242101], rtol=1e-7)
    assert_allclose(by_band["se"], [0.0222480267, 0.0456127614, 0.0496164608, 0.0514916228], rtol=1e-4)
    ratio = FIT.marginal_effects(scale="ratio").loc["famhist[Present]", ["estimate", "lower", "upper"]]
    assert_allclose(ratio, [1.62817567, 1.27168874, 2.08459502], rtol=1e-5)


def test_pairwise():
    pairs = FIT.pairwise("band").loc[["adult vs young", "middle vs adult", "old vs adult", "old vs middle"]]
    assert_allclose(pairs["estimate"], [1.485, 0.470, 0.876, 0.406], atol=5e-4)
    assert_allclose(pairs["p"], [0.0023, 0.2005, 0.0050, 0.2005], atol=5e-5)


@pytest.mark.parametrize("ref", ["young", "middle"])
def test_a_trend_is_the_linear_contrast_whatever_the_reference(ref):
    test = sl.logit("chd ~ ldl + band", HEART, ref={"band": ref}).trend_test("band")
    assert [test.statistic, test.p] == pytest.approx([6.03143304**2, 1.62512063e-09])


def test_text_levels_need_their_scores_for_a_trend():
    fit = sl.logit("chd ~ ldl + band", HEART.astype({"band": str}))
    assert "scores=" in message(fit.trend_test, "band")
    scores = {"young": 1, "adult": 2, "middle": 3, "old": 4}
    assert fit.trend_test("band", scores).p == pytest.approx(1.62512063e-09)


def test_add1():
    added = sl.logit("chd ~ age", HEART).add1(". ~ . + ldl * famhist")[["deviance", "aic", "statistic"]]
    assert_allclose(added.T, [[512.479101, 506.658154], [518.479101, 512.658154], [13.0832362, 18.9041832]], rtol=1e-8)
    added = sl.ols("sbp ~ age", HEART).add1("obesity + band")[["sum_sq", "statistic"]]
    assert_allclose(added.T, [[3288.18214, 1600.58415], [9.36819497, 1.49773586]], rtol=1e-8)


def test_add1_tests_every_term_on_the_same_rows():
    gaps = HEART.assign(ldl=HEART.ldl.mask(HEART.index < 40))
    with pytest.warns(sl.StatlinWarning, match="40 rows"):
        added = sl.logit("chd ~ age", gaps).add1("~ ldl + sbp")
    assert_allclose(added, sl.logit("chd ~ age", HEART[40:]).add1("~ ldl + sbp"))


def test_anova_of_several_fits():
    fits = [sl.ols(f"sbp ~ age {more}", HEART) for more in ("", "+ obesity", "+ obesity + band")]
    steps = sl.anova(*fits)[["sum_sq", "statistic", "p"]][1:]
    assert_allclose(steps.T, [[3288.18214, 2493.76279], [9.45329232, 2.38979752], [0.0022342368, 0.0681273915]], 1e-7)
    squares = fits[2].anova()[["sum_sq", "mean_sq"]]
    assert_allclose(squares.T, [[29271.1251, 3288.18214, 2493.76279], [29271.1251, 3288.18214, 831.254264]], 1e-8)
    assert "special case" in message(sl.anova, fits[1], sl.ols("sbp ~ band", HEART))


def test_studentised_residuals():
    residuals = sl.logit("chd ~ age", HEART).residuals("studentized")
    assert_allclose(residuals[:3], [1.25979215, 0.969250474, -0.946536541], rtol=1e-7)


def test_prediction_intervals_are_those_of_statsmodels():
    import statsmodels.formula.api as smf

    data = HEART.assign(w=1 + np.arange(462) % 3)
    peer = smf.wls("sbp ~ age", data, weights=data.w).fit().get_prediction(data[:4], weights=data.w[:4])
    ours = sl.ols("sbp ~ age", data, weights="w").augment(data[:4], interval="prediction")
    assert_allclose(ours[["lower", "upper"]], peer.conf_int(obs=True))
    assert "sl.ols" in message(FIT.augment, interval="prediction")


@pytest.mark.parametrize("right", ["band + sport + I(ldl * 1e9) + ldl", "sport + band + ldl + I(ldl * 1e9)"])
def test_wald_tests_of_terms_do_not_depend_on_which_redundant_column_came_last(right):
    """The old have a level of their own in sport. For least squares, Wald's F is that of the refit."""
    data = HEART.assign(sport=np.where(HEART.band == "old", "retired", np.where(HEART.index % 2, "yes", "no")))
    fit = sl.ols(f"sbp ~ {right}", data)
    wald = fit.drop1(test="wald")
    assert_allclose(wald[["df", "p"]], fit.drop1()[["df", "p"]], rtol=1e-6)
    assert (fit.wald_test("band").df, fit.wald_test("band").p) == (2, pytest.approx(wald["p"]["band"]))
