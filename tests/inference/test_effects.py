"""Odds ratios, contrasts, marginal effects and intervals for predictions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from fitters import message
from numpy.testing import assert_allclose

import statlin as sl

HEART = sl.datasets.saheart().assign(a=lambda d: np.array(list("pqr"))[d.typea % 3], w=lambda d: 1 + d.index % 3)
TYPICAL = HEART.median(numeric_only=True).to_dict() | {"famhist": "Absent", "a": "p"}


def odds_ratio(fit, high, low):
    """By predicting two rows."""
    scores = fit.decision_function(pd.DataFrame([TYPICAL | high, TYPICAL | low]))
    return np.exp(scores[0] - scores[1])


def test_each_kind_of_variable_gets_its_odds_ratio():
    fit = sl.logit("chd ~ sbp + ns(ldl, 3) + cut(obesity, c(0, 25, 50)) + I(typea > 55) + age * famhist", HEART)
    low, high = HEART.ldl.quantile([0.25, 0.75])
    expected = {
        "sbp": odds_ratio(fit, {"sbp": 130}, {"sbp": 120}),
        f"ldl: {high:.4g} vs {low:.4g}": odds_ratio(fit, {"ldl": high}, {"ldl": low}),
        "cut(obesity, c(0, 25, 50))[(25,50]]": odds_ratio(fit, {"obesity": 30}, {"obesity": 20}),
        "I(typea > 55)[True]": odds_ratio(fit, {"typea": 60}, {"typea": 50}),
        "age at famhist = Absent": odds_ratio(fit, {"age": 41}, {"age": 40}),
        "age at famhist = Present": odds_ratio(fit, *({"age": age, "famhist": "Present"} for age in (41, 40))),
        "famhist[Present] at age = 45": odds_ratio(fit, {"famhist": "Present"}, {}),
    }
    assert fit.odds_ratios(per={"sbp": 10})["odds_ratio"].to_dict() == pytest.approx(expected)


def test_equal_quartiles_give_way_to_a_wider_pair():
    data = HEART.assign(dose=(HEART.tobacco - 7).clip(lower=0))
    (label,) = sl.logit("chd ~ sqrt(dose)", data).odds_ratios().index
    assert label == f"dose: {data.dose.quantile(0.9):.4g} vs 0"


def test_a_contrast_is_the_t_test_of_statsmodels():
    fit = sl.logit("chd ~ age * famhist + I(age^2)", HEART)
    peer = smf.logit("chd ~ age * famhist + I(age**2)", HEART).fit(disp=False)
    test = peer.t_test("20 * age + 2000 * I(age ** 2) + famhist[T.Present] + 60 * age:famhist[T.Present] = 0")
    found = fit.contrast({"age": 60, "famhist": "Present"}, {"age": 40})
    assert_allclose(found[["estimate", "se", "p"]], [test.effect[0], test.sd[0, 0], test.pvalue], rtol=1e-6)
    assert_allclose(found[["lower", "upper"]], np.exp(test.conf_int()[0]), rtol=1e-6)


def test_a_profile_limit_of_a_contrast_raises_the_deviance_by_the_quantile():
    fit = sl.logit("chd ~ age + ldl", HEART)
    for end in fit.contrast({"age": 60}, {"age": 40}, method="profile")[["lower", "upper"]]:
        held = sl.logit("chd ~ ldl + offset(slope * age)", HEART, env={"slope": np.log(end) / 20})
        assert held.deviance - fit.deviance == pytest.approx(3.841459, abs=1e-5)


def test_an_empty_cell_gives_nan_and_a_warning():
    fit = sl.logit("chd ~ a * famhist", HEART.query("a != 'r' or famhist == 'Absent'"))
    with pytest.warns(sl.StatlinWarning, match="cannot determine"):
        assert np.isnan(fit.contrast({"a": "r", "famhist": "Present"}, {})["estimate"])
    with pytest.warns(sl.StatlinWarning, match="cannot determine"):
        assert fit.odds_ratios()["odds_ratio"].isna().sum() == 2


@pytest.mark.parametrize(("link", "peer"), [("logit", smf.logit), ("probit", smf.probit)])
def test_marginal_effects_agree_with_statsmodels(link, peer):
    formula = "chd ~ famhist + age + ldl"
    found = sl.glm(formula, HEART, family="binomial", link=link).marginal_effects()
    theirs = peer(formula, HEART).fit(disp=False).get_margeff(dummy=True)
    assert_allclose(found["estimate"], theirs.margeff, rtol=1e-6)
    if link == "logit":  # for the probit, statsmodels takes the observed information and R the expected
        assert_allclose(found["se"], theirs.margeff_se, rtol=1e-5)


def test_multinomial_marginal_effects_agree_with_statsmodels():
    found = sl.multinomial("a ~ age + ldl", HEART).marginal_effects()
    theirs = sm.MNLogit(HEART.a, sm.add_constant(HEART[["age", "ldl"]])).fit(disp=False).get_margeff()
    assert_allclose(found[["estimate", "se"]].T, [theirs.margeff.T.ravel(), theirs.margeff_se.T.ravel()], rtol=1e-5)


def test_marginal_effects_go_through_transforms_interactions_and_weights():
    peer = smf.glm("sbp ~ np.log(ldl) * a + age + I(age**2)", HEART, var_weights=HEART.w, family=sm.families.Poisson())
    peer = peer.fit(tol=1e-12)
    fit = sl.glm("sbp ~ log(ldl) * a + age + I(age^2)", HEART, family="poisson", freq="w")
    changes = {
        "ldl": ({"ldl": HEART.ldl + 1e-5}, {"ldl": HEART.ldl - 1e-5}, 2e-5),
        "a[r]": ({"a": "r"}, {"a": "p"}, 1),
        "age": ({"age": HEART.age + 1e-3}, {"age": HEART.age - 1e-3}, 2e-3),
    }
    for name, (high, low, width) in changes.items():
        x = [peer.get_prediction(HEART.assign(**end)).linpred for end in (high, low)]
        rows = [np.asarray(peer._transform_predict_exog(HEART.assign(**end))[0]) for end in (high, low)]
        means = [np.exp(each.predicted_mean) * HEART.w.to_numpy() / HEART.w.sum() / width for each in x]
        gradient = means[0] @ rows[0] - means[1] @ rows[1]
        expected = [(means[0] - means[1]).sum(), np.sqrt(gradient @ peer.cov_params() @ gradient)]
        assert_allclose(fit.marginal_effects().loc[name, ["estimate", "se"]], expected, rtol=1e-5)


def test_augment_agrees_with_statsmodels_and_keeps_every_row():
    new = HEART.head(5).assign(age=[30, np.nan, 50, 60, 70], fitted=0)
    found = sl.logit("chd ~ age + famhist", HEART).augment(new, level=0.9)
    peer = smf.glm("chd ~ age + famhist", HEART, family=sm.families.Binomial()).fit(tol=1e-12)
    expected = peer.get_prediction(new.dropna()).summary_frame(alpha=0.1).drop(columns="mean_se")
    assert_allclose(found[["fitted", "lower", "upper"]].dropna(), expected, rtol=1e-6)
    assert found["fitted"].isna().tolist() == new.age.isna().tolist() and "fitted_data" in found


def test_two_class_multinomial_has_the_intervals_of_logit():
    two, many = sl.logit("chd ~ age + ldl", HEART), sl.multinomial("chd ~ age + ldl", HEART)
    assert_allclose(many.augment()[["fitted[1]", "lower[1]", "upper[1]"]], two.augment().iloc[:, -3:], rtol=1e-6)
    assert_allclose(many.confint(method="profile"), two.confint(method="profile"), rtol=1e-6)
    assert_allclose(many.update(cluster="typea").se.iloc[:, 0], two.update(cluster="typea").se, rtol=1e-6)


def test_sentences_carry_the_odds_ratio_and_its_direction():
    fit = sl.logit("chd ~ age + famhist", HEART, event=0)
    ratio = np.exp(10 * fit.coef["age"])
    assert f"10 units more of age, the odds of chd = 0 are {1 - ratio:.1%} lower" in fit.interpret(per={"age": 10})


def test_what_is_not_defined_says_so():
    fit, probit = sl.logit("chd ~ age + famhist", HEART), sl.glm("chd ~ age", HEART, family="binomial", link="probit")
    assert "marginal_effects" in message(probit.odds_ratios)
    assert "rate ratios" in message(sl.glm("sbp ~ age", HEART, family="poisson").odds_ratios)
    assert "'age'" in message(fit.odds_ratios, per={"agee": 10})
    assert "'Often'" in message(fit.contrast, {"famhist": "Often"}, {})
    assert "level" in message(fit.odds_ratios, level=95)


@pytest.mark.parametrize(
    ("term", "slope"),
    [
        ("I(age * (age > 40))", (HEART.age > 40).mean()),
        ("ifelse(age == 40, 0, log(age))", ((HEART.age != 40) / HEART.age).mean()),
        ("I(age %% 10)", 1),
        ("I(age %/% 2)", 0.5),
        ("floor(age / 2)", 0.5),
        ("log(round(age))", (1 / HEART.age).mean()),
    ],
)
def test_a_row_on_a_jump_has_the_slope_of_its_own_side(term, slope):
    fit = sl.ols(f"sbp ~ {term}", HEART)
    assert_allclose(fit.marginal_effects().estimate["age"], fit.coef.iloc[1] * slope, rtol=1e-6)


def test_a_factor_changes_together_with_its_recoding():
    fit = sl.logit("chd ~ a + age + age:I(a == 'q')", HEART)
    means = [fit.predict_proba(HEART.assign(a=level))[1].mean() for level in "pq"]
    assert_allclose(fit.marginal_effects().estimate["a[q]"], means[1] - means[0])
    assert_allclose(fit.odds_ratios().odds_ratio["a[q] at age = 45"], odds_ratio(fit, {"a": "q"}, {}))


def test_calibration_of_grouped_counts_is_that_of_the_single_cases():
    groups = pd.DataFrame({"x": np.arange(30), "s": np.arange(30) % 22 + 1}).assign(f=lambda d: 49 - d.s)
    cases = pd.concat([groups.loc[groups.index.repeat(groups[c])].assign(y=c == "s") for c in "sf"])
    assert_allclose(*(sl.logit(f, d).calibration().table for f, d in [("cbind(s, f) ~ x", groups), ("y ~ x", cases)]))


def test_an_outlier_does_not_blur_the_slopes_of_other_rows():
    data = pd.concat([HEART, HEART.head(1).assign(age=1e8)], ignore_index=True)
    fit = sl.logit("chd ~ age * ldl", data)
    slopes = fit.fitted * (1 - fit.fitted) * (fit.coef["age"] + fit.coef["age:ldl"] * data.ldl)
    assert_allclose(fit.marginal_effects().estimate["age"], slopes.mean(), rtol=1e-7)


def test_numbered_intervals_get_a_row_each_however_many():
    fit = sl.ols("sbp ~ cut(age, 24, labels = FALSE)", HEART)
    assert_allclose(fit.marginal_effects().estimate, fit.coef.iloc[1] * np.arange(1, 24))


@pytest.mark.parametrize(("link", "end", "value"), [("inverse", "upper", np.inf), ("sqrt", "lower", 0)])
def test_an_interval_stops_where_the_link_reaches_zero(link, end, value):
    fit = sl.glm("sbp ~ age", HEART, family="gamma" if link == "inverse" else "poisson", link=link)
    row = fit.augment({"age": [-0.99 * fit.coef.iloc[0] / fit.coef.iloc[1]]}).iloc[0]
    assert row.lower < row.fitted < row.upper and row[end] == value
