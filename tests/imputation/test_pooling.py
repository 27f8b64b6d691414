"""Rubin's rules against mice and against their formulas."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from fitters import message
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import statlin as sl

HEART = sl.datasets.saheart().assign(
    w=lambda rows: 1 + rows.index % 7 / 3, psu=lambda rows: rows.index % 40, k=lambda rows: rows.typea % 3
)
GAPS = HEART.assign(ldl=HEART.ldl.mask(HEART.index % 4 == 0), famhist=HEART.famhist.mask(HEART.index % 7 == 0))
COMPLETED = sl.impute(GAPS, m=4, iterations=3)
ROLLED = [HEART.assign(ldl=HEART.ldl.where(HEART.index % 4 != 0, np.roll(HEART.ldl, -7 * k))) for k in range(1, 6)]


def rubin(estimates, errors):
    estimates, errors = np.array(estimates), np.array(errors)
    added = (1 + 1 / len(estimates)) * estimates.var(axis=0, ddof=1)
    return estimates.mean(axis=0), np.sqrt((errors**2).mean(axis=0) + added)


def test_the_values_of_mice():
    fit = sl.pool(sl.logit("chd ~ ldl + famhist + age", frame) for frame in ROLLED)
    assert_allclose(fit.coef, [-4.364923849, 0.15026338633, 0.87753729967, 0.057505766758], rtol=1e-6)
    assert_allclose(fit.se, [0.50546726315, 0.056847879644, 0.22015289959, 0.008980484756], rtol=1e-5)
    assert_allclose(fit.tidy()["df"][:3], [447.84713397, 236.18787141, 447.75967035], rtol=1e-4)
    assert_allclose(fit.tidy()["fmi"][:3], [0.013369434643, 0.093330348943, 0.013434754688], rtol=1e-4)
    test = fit.wald_test(["ldl = 0", "age = 0"])  # mice::D1
    assert_allclose([test.statistic, test.df_denominator], [24.30125280, 307.137433], rtol=1e-5)
    assert_allclose(fit.drop1()["p"], fit.p[1:])


REGRESSIONS = {
    "logit": partial(sl.logit, "chd ~ ldl * famhist"),
    "firth": partial(sl.logit, "chd ~ ldl + famhist", method="firth"),
    "survey": partial(sl.logit, "chd ~ ldl + famhist", sampling_weights="w", cluster="psu", subset="age > 20"),
    "robust": partial(sl.ols, "ldl ~ 0 + famhist + age", cov="HC3"),
    "collinear": partial(sl.ols, "sbp ~ I(ldl + 900) + I((ldl + 900)^2) + famhist"),
    "poisson": partial(sl.glm, "typea ~ ldl + I(2 * ldl) + famhist + offset(log(ldl))", family="poisson"),
    "ordinal": partial(sl.ordinal, "k ~ ldl + famhist"),
    "mixed": partial(sl.mixed, "I(sbp + (psu - 20) * ldl / 4) ~ ldl + famhist + (ldl | psu)"),
    "multinomial": partial(sl.multinomial, "k ~ ldl + famhist"),
}


@pytest.mark.parametrize("name", REGRESSIONS)
def test_every_regression_is_pooled_and_stored(name, tmp_path):
    pooled, fits = REGRESSIONS[name](COMPLETED), [REGRESSIONS[name](frame) for frame in COMPLETED]
    coef, se = rubin([fit.coef for fit in fits], [fit.se for fit in fits])
    pooled.save(tmp_path / "model.json")
    loaded = sl.load(tmp_path / "model.json")
    for fit in (pooled, loaded):
        assert_allclose(fit.coef, coef, rtol=1e-6)
        assert_allclose(fit.se, se, rtol=1e-6)
    assert str(loaded) == str(pooled) and "Pooled over 4 imputations" in str(pooled)
    pd.testing.assert_frame_equal(loaded.tidy(), pooled.tidy())
    pd.testing.assert_frame_equal(loaded.augment(HEART[:3]), pooled.augment(HEART[:3]))
    means = [fit.marginal_means("famhist") for fit in fits]
    expected = rubin([each["estimate"] for each in means], [each["se"] for each in means])
    assert_allclose(pooled.marginal_means("famhist")[["estimate", "se"]].T, expected, rtol=1e-6)


def test_thresholds_and_random_effects_are_pooled_in_the_units_of_the_data():
    pooled, fits = REGRESSIONS["ordinal"](COMPLETED), [REGRESSIONS["ordinal"](frame) for frame in COMPLETED]
    expected = rubin([fit.thresholds for fit in fits], [fit.thresholds_se for fit in fits])
    assert_allclose([pooled.thresholds, pooled.thresholds_se], expected)
    pooled, fits = REGRESSIONS["mixed"](COMPLETED), [REGRESSIONS["mixed"](frame) for frame in COMPLETED]
    assert_allclose(pooled.random_cov["psu"], np.mean([fit.random_cov["psu"] for fit in fits], axis=0))
    effects = [fit.random_effects["psu"] for fit in fits]
    expected = rubin([each["ldl"] for each in effects], [each["se[ldl]"] for each in effects])
    assert_allclose(pooled.random_effects["psu"][["ldl", "se[ldl]"]].T, expected)
    assert_allclose(pooled.predict(HEART), np.mean([fit.predict(HEART) for fit in fits], axis=0))


def test_a_survey_keeps_its_degrees_of_freedom():
    assert 15 < REGRESSIONS["survey"](COMPLETED).tidy()["df"].max() < 40 - 1 - 2


def test_effects_predictions_and_refits():
    pooled, fits = sl.logit("chd ~ ldl + famhist", COMPLETED), [sl.logit("chd ~ ldl + famhist", f) for f in COMPLETED]
    effects = [fit.marginal_effects(by="k") for fit in fits]
    expected = rubin([each["estimate"] for each in effects], [each["se"] for each in effects])
    assert_allclose(pickle.loads(pickle.dumps(pooled)).coef, pooled.coef)
    assert_allclose(pooled.marginal_effects(by="k")[["estimate", "se"]].T, expected)
    assert_allclose(pooled.decision_function(HEART), np.mean([fit.decision_function(HEART) for fit in fits], axis=0))
    assert_allclose(pooled.decision_function(), np.mean([pooled.decision_function(f) for f in COMPLETED], axis=0))
    assert_allclose(pooled.update(". ~ . - ldl + age").se, sl.logit("chd ~ famhist + age", COMPLETED).se)
    crude = sl.odds_table(pooled).table["crude"]["ldl"]
    assert crude == pytest.approx(np.exp(sl.logit("chd ~ ldl", COMPLETED).coef["ldl"]))
    assert all("pooled fit" in message(call) for call in (pooled.residuals, pooled.anova, pooled.evaluate))


def test_knots_are_shared():
    knot, low, high = COMPLETED[0].ldl.median(), GAPS.ldl.min(), GAPS.ldl.max()
    written_out = f"chd ~ ns(ldl, knots = {knot}, Boundary.knots = c({low}, {high}))"
    expected = sl.pool([sl.logit(written_out, frame) for frame in COMPLETED])
    assert_allclose(sl.logit("chd ~ ns(ldl, 2)", COMPLETED).se, expected.se)


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (lambda frame: sl.logit("chd ~ ldl", frame), "formula"),
        (lambda frame: sl.logit("chd ~ scale(ldl) + famhist", frame), "knots or centre for scale(ldl)"),
        (lambda frame: sl.logit("chd ~ scale(ldl) + famhist", ROLLED[0], event=0), "event"),
        (lambda frame: sl.logit("chd ~ scale(ldl) + famhist", ROLLED[0], ref={"famhist": "Present"}), "reference"),
        (lambda frame: sl.logit("chd ~ scale(ldl) + famhist", ROLLED[0], cov="HC1"), "standard error"),
        (lambda frame: sl.logit("chd ~ scale(ldl) + famhist", frame[1:]), "number of rows"),
        (lambda frame: sl.ols("chd ~ scale(ldl) + famhist", frame), "kind of model"),
        (lambda frame: sl.lda("chd ~ scale(ldl) + famhist", frame), "takes a regression"),
    ],
)
def test_fits_that_differ_are_refused(second, words):
    assert words in message(sl.pool, [sl.logit("chd ~ scale(ldl) + famhist", ROLLED[0]), second(ROLLED[1])])


def test_what_cannot_be_pooled():
    pooled = sl.logit("chd ~ ldl", COMPLETED)
    assert "pooled already" in message(sl.pool, [pooled, pooled])
    assert "two imputations" in message(sl.logit, "chd ~ ldl", sl.impute(GAPS, m=1, iterations=1))
    assert "completed[0]" in message(pooled.predict, COMPLETED)


def test_separation_in_one_imputation():
    events, others = HEART.index[HEART.chd == 1], HEART.index[HEART.chd == 0]
    marked = [[events[0], others[0]], [events[0], events[1]], [events[2], others[1]]]
    with pytest.warns(sl.SeparationWarning):
        fits = [sl.logit("chd ~ ldl + rare", f.assign(rare=f.index.isin(rows))) for f, rows in zip(ROLLED, marked)]
    pooled = sl.pool(fits)
    assert pooled.coef["rare[True]"] == np.inf and "separation in 1 of the 3" in str(pooled)
    assert_allclose([pooled.coef[:2], pooled.se[:2]], rubin([f.coef[:2] for f in fits], [f.se[:2] for f in fits]))
    with pytest.warns(sl.SeparationWarning):
        opposite = sl.logit("chd ~ ldl + rare", ROLLED[3].assign(rare=HEART.index.isin(others[:2])))
    assert np.isnan(sl.pool([*fits, opposite]).coef["rare[True]"])


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.permutations(range(5)), st.sampled_from([1e-6, 1.0, 1e6]))
def test_the_order_of_the_fits_and_the_units_change_nothing(order, unit):
    expected = sl.pool([sl.logit("chd ~ ldl + age", frame) for frame in ROLLED])
    found = sl.pool([sl.logit("chd ~ ldl + age", ROLLED[k].assign(ldl=ROLLED[k].ldl * unit)) for k in order])
    assert_allclose(found.p, expected.p, rtol=1e-6)
    assert found.wald_test("ldl = 0, age = 0").p == pytest.approx(expected.wald_test("ldl = 0, age = 0").p, rel=1e-6)


def test_intervals_cover_where_those_of_complete_rows_do_not():
    """x is missing more often where y is high, which flattens the slope among the complete rows."""
    random, covered = np.random.default_rng(0), {"pooled": 0, "complete": 0}
    for seed in range(60):
        x = random.normal(size=400)
        y = x + random.normal(size=400)
        data = pd.DataFrame({"x": np.where(random.logistic(size=400) < 1.2 * y - 1, np.nan, x), "y": y})
        for name, rows in (("pooled", sl.impute(data, m=5, iterations=1, seed=seed)), ("complete", data)):
            lower, upper = sl.ols("y ~ x", rows).confint().loc["x"]
            covered[name] += lower < 1 < upper
    assert covered["pooled"] >= 52 and covered["complete"] <= 36


def test_a_report_that_dropped_many_rows_points_to_imputation():
    assert "sl.impute" in str(sl.logit("chd ~ ldl", GAPS))
    assert "sl.impute" not in str(sl.logit("chd ~ ldl", HEART.assign(ldl=HEART.ldl.mask(HEART.index < 3))))
