"""The optimism bootstrap and bootstrap intervals, beside R's rms and loops written by hand."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from fitters import CLASSIFIERS, FORMULA, message
from numpy.testing import assert_allclose
from pytest import approx

import statlin as sl

HEART = sl.datasets.saheart()
ROW, NUMBER = np.arange(462), np.arange(1, 13)[:, None]
DRAWS = (ROW**2 * (2 * NUMBER + 1) + 31 * NUMBER * ROW) % 10007 % 462
FULL = "chd ~ sbp + tobacco + ldl + famhist + obesity + alcohol + age"


@pytest.mark.parametrize(
    ("choose", "corrected"),
    [
        (lambda fit: fit, [0.76309443886, 0.18201531975, 0.91922517541]),
        (sl.step, [0.76385016434, 0.18281871758, 0.922888779]),
    ],
)
def test_corrected_values_are_those_of_r(choose, corrected):
    table = sl.validate(choose(sl.logit(FULL, HEART)), DRAWS).table
    assert_allclose(table.loc[["auc", "brier", "calibration_slope"], "corrected"], corrected, rtol=1e-5)


@pytest.mark.parametrize(
    ("fitter", "measure"),
    [
        (partial(sl.logit, "chd ~ ns(age, 3) + ldl"), "brier"),
        (partial(sl.qda, FORMULA), "log_loss"),
        (partial(sl.lasso, FORMULA, lam=0.02), "brier"),
        (partial(CLASSIFIERS["hinge"], FORMULA), "error_rate"),
        (partial(sl.multinomial, "factor(sbp %% 3) ~ age"), "brier"),
        (partial(sl.ols, "sbp ~ age + ldl", weights="obesity"), "mse"),
        (partial(sl.glm, "typea ~ age + ldl", family="poisson"), "mae"),
    ],
)
def test_the_optimism_is_that_of_a_loop(fitter, measure):
    refits = [fitter(HEART.iloc[rows]) for rows in DRAWS[:3]]
    gaps = [getattr(fit.evaluate(), measure) - getattr(fit.evaluate(HEART), measure) for fit in refits]
    validation = sl.validate(fitter(HEART), DRAWS[:3])
    assert validation.table["optimism"][measure] == approx(np.mean(gaps), rel=1e-5) and "Corrected" in str(validation)


def test_the_shrunk_model_predicts_the_right_mean_and_is_stored(tmp_path):
    for fit in (sl.logit(FULL, HEART), sl.multinomial("factor(age %/% 25) ~ sbp + ldl", HEART)):
        validation = sl.validate(fit, DRAWS)
        shrunk, slope = validation.shrunk, validation.table["corrected"]["calibration_slope"]
        assert_allclose(shrunk.coef[1:], slope * fit.coef[1:])
        assert_allclose(shrunk.predict_proba().mean(), fit.predict_proba().mean())
        shrunk.save(tmp_path / "shrunk.json")
        assert sl.load(tmp_path / "shrunk.json").predict_proba(HEART).equals(shrunk.predict_proba(HEART))
    assert "cannot be shrunk" in message(lambda: sl.validate(sl.qda(FORMULA, HEART), 3).shrunk)


def test_bootstrap_draws_are_the_refits():
    found = sl.bootstrap(sl.logit(FORMULA, HEART), DRAWS, level=0.5)
    expected = pd.DataFrame([sl.logit(FORMULA, HEART.iloc[rows]).coef for rows in DRAWS])
    assert_allclose(found.draws, expected, rtol=1e-6)
    assert_allclose(found.table["lower"], np.quantile(expected, 0.25, axis=0, method="weibull"), rtol=1e-6)


def test_selection_is_counted():
    found = sl.bootstrap(sl.step(sl.logit(FULL, HEART)), DRAWS)
    chosen = ["sbp" in sl.step(sl.logit(FULL, HEART.iloc[rows])).coef for rows in DRAWS]
    assert found.selected["sbp"] == approx(np.mean(chosen)) and list(found.draws["sbp"] != 0) == chosen


def test_counts_clusters_and_strata_give_the_matching_standard_errors():
    table = HEART.value_counts(["chd", "famhist"]).reset_index()
    copies = pd.concat([HEART.assign(id=ROW)] * 3, ignore_index=True)
    survey = HEART.assign(w=1 + ROW % 7, s=ROW % 20, c=ROW // 20 % 2)
    for fit in (
        sl.logit("chd ~ famhist", table, freq="count"),
        sl.logit("chd ~ famhist", copies, cluster="id"),
        sl.logit("chd ~ famhist", survey, sampling_weights="w", strata="s", cluster="c"),
    ):
        assert_allclose(sl.bootstrap(fit, 600).table["se"], fit.se, rtol=0.12)


def test_a_matched_set_that_is_drawn_twice_is_two_sets():
    sets = HEART.assign(set=ROW // 6)
    fit = sl.conditional_logit("chd ~ age + strata(set)", sets)
    assert sl.bootstrap(fit, 60).draws["age"].mean() == approx(fit.coef["age"], rel=0.08)


def test_resamples_that_separate_or_fail_are_counted():
    data = pd.DataFrame({"x": np.arange(12.0), "y": [0] * 5 + [1, 0] + [1] * 5})
    draws = np.array([np.arange(12), np.r_[0:5, 7:12, 0, 11], np.zeros(12, int), np.arange(12)])
    found = sl.bootstrap(sl.logit("y ~ x", data), draws)
    assert (found.n_separated, found.n_failed, found.table["upper"]["x"]) == (1, 1, np.inf)
    with pytest.warns(sl.StatlinWarning, match="1 resample failed"):
        assert "1 had separation" in str(sl.validate(sl.logit("y ~ x", data), draws))


def test_a_large_factor_is_shrunk_towards_its_mean():
    data = pd.concat([HEART] * 4, ignore_index=True).assign(ward=np.arange(1848) % 310)
    fit = sl.ols("sbp ~ age + factor(ward)", data)
    validation = sl.validate(fit, 3)
    slope, mean = validation.table["corrected"]["calibration_slope"], data.sbp.mean()
    assert_allclose(validation.shrunk.predict(), mean + slope * (fit.predict() - mean))


def test_an_ordinal_fit_is_shrunk_and_one_without_an_intercept_is_not():
    fit = sl.ordinal("cut(sbp, c(0, 125, 145, 300)) ~ age + ldl", HEART)
    validation = sl.validate(fit, DRAWS)
    assert_allclose(validation.shrunk.coef, validation.table["corrected"]["calibration_slope"] * fit.coef)
    assert_allclose(validation.shrunk.predict_proba().mean(), np.bincount(np.digitize(HEART.sbp, [126, 146])) / 462)
    at_zero = validation.shrunk.predict_proba({"age": [0], "ldl": [0]}).iloc[0].cumsum()[:2]
    assert all(f"{threshold:.3f}" in str(validation.shrunk) for threshold in np.log(at_zero / (1 - at_zero)))
    assert "has none" in message(lambda: sl.validate(sl.logit("chd ~ 0 + famhist", HEART), 3).shrunk)


@pytest.mark.parametrize(("origin", "unit"), [(1e10, 1), (0, 1e9), (0, 1e-9)])
def test_a_validation_does_not_depend_on_the_units(origin, unit):
    fits = (sl.ols("y ~ age + ldl", HEART.assign(y=y)) for y in (HEART.sbp, origin + unit * HEART.sbp))
    plain, moved = (sl.validate(fit, DRAWS) for fit in fits)
    assert_allclose(*(each.table["corrected"][["r2", "calibration_slope"]] for each in (moved, plain)), rtol=1e-5)
    assert_allclose((moved.shrunk.predict() - origin) / unit, plain.shrunk.predict(), rtol=1e-5)
    assert "e-1" not in str(plain)
