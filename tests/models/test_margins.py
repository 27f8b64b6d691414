"""The margin losses and one against the rest, against scikit-learn and the conditions for a minimum."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from fitters import CLASSIFIERS, FORMULA, message
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy.special import expit
from sklearn.svm import SVC

import statlin as sl

# Each smooth loss, and minus its slope.
SMOOTH = {
    "squared": (lambda m: (1 - m) ** 2, lambda m: 2 * (1 - m)),
    "squared_hinge": (lambda m: np.maximum(1 - m, 0) ** 2, lambda m: 2 * np.maximum(1 - m, 0)),
    "exponential": (lambda m: np.exp(-m), lambda m: np.exp(-m)),
    "logistic": (lambda m: np.logaddexp(0, -m), lambda m: expit(-m)),
}
LOSSES = [*SMOOTH, "hinge"]


def simulated(n, p, intercept=0.0, slope=1.5):
    random = np.random.default_rng(n + p)
    x = random.normal(size=(n, p))
    y = random.logistic(size=n) < intercept + slope * x[:, 0]
    x = x * random.uniform(0.01, 100, p) + 3
    return pd.DataFrame(x).add_prefix("x").assign(y=y), x, 2 * y - 1


def check_stationary(fit, x, sign, offset=0.0):
    loss, pull = SMOOTH[fit.loss]
    slopes = fit.coef.to_numpy()[1:]
    margin, standard = sign * (fit.coef.iloc[0] + x @ slopes + offset), slopes * x.std(axis=0)
    assert_allclose(fit.margins(), margin, atol=1e-9)
    assert fit.objective == approx(loss(margin).mean() + fit.lam / 2 * standard @ standard, rel=1e-8, abs=0)
    columns = np.c_[np.ones(len(x)), (x - x.mean(axis=0)) / x.std(axis=0)]
    assert_allclose(sign * pull(margin) @ columns / len(x), np.r_[0, fit.lam * standard], atol=1e-10)


@pytest.mark.parametrize("loss", SMOOTH)
@pytest.mark.parametrize("lam", [0, 1e-9, 0.05, 1e9])
@pytest.mark.parametrize("intercept", [0, -4])
def test_smooth_losses_reach_their_minimum(loss, lam, intercept):
    data, x, sign = simulated(600, 3, intercept)
    offset = np.sin(np.arange(600))
    fit = sl.margin_classifier("y ~ x0 + x1 + x2 + offset(o)", data.assign(o=offset), loss=loss, lam=lam)
    check_stationary(fit, x, sign, offset)


@pytest.mark.parametrize("loss", ["squared_hinge", "exponential", "logistic"])
@pytest.mark.parametrize(("columns", "lam"), [(40, 1e-8), (45, 1e-12), (70, 1e-12), (200, 0.1)])
def test_more_columns_than_rows(loss, columns, lam):
    data, x, sign = simulated(30, columns)
    offset = np.sin(np.arange(30))
    fit = sl.margin_classifier("y ~ . - o + offset(o)", data.assign(o=offset), loss=loss, lam=lam)
    check_stationary(fit, x, sign, offset)


@pytest.mark.parametrize(
    ("n", "p", "intercept", "slope", "lam"),
    [(200, 3, 0, 1.5, 0.01), (30, 90, 0, 1, 0.1), (100, 2, 0, 1e6, 1e-4), (3500, 4, -4, 3, 0.001), (3500, 2, 0, 2, 50)],
)
def test_the_hinge_matches_libsvm(n, p, intercept, slope, lam):
    data, x, sign = simulated(n, p, intercept, slope)
    fit, z = sl.margin_classifier("y ~ .", data, loss="hinge", lam=lam), (x - x.mean(axis=0)) / x.std(axis=0)
    svm, standard = SVC(kernel="linear", C=1 / (lam * n), tol=1e-6).fit(z, sign), fit.coef[1:] * x.std(axis=0)
    assert fit.objective == approx(np.maximum(1 - fit.margins(), 0).mean() + lam / 2 * standard @ standard)
    upper = np.maximum(1 - sign * svm.decision_function(z), 0).mean() + lam / 2 * np.sum(svm.coef_**2)
    lower = lam * (np.abs(svm.dual_coef_).sum() - np.sum(svm.coef_**2) / 2)
    assert lower - 1e-12 <= fit.objective <= upper + fit.duality_gap + 1e-12
    assert fit.objective == approx(lower, rel=1e-5) and fit.duality_gap < 1e-8


def test_the_hinge_on_many_equal_rows():
    data = pd.DataFrame({"x": np.repeat([-1, -1, 1, 1], [4000, 1000, 1000, 4000])})
    data["y"] = np.repeat([0, 1, 0, 1], [4000, 1000, 1000, 4000])
    # Up to a slope of 1 the objective is 1 − 0.6·β + lam/2·β².
    for lam, slope in ((0.1, 1), (2, 0.3)):
        fit = sl.margin_classifier("y ~ x", data, loss="hinge", lam=lam)
        assert (fit.coef["x"], fit.objective) == approx((slope, 1 - 0.6 * slope + lam / 2 * slope**2))


def test_the_hinge_with_an_offset(heart):
    plain = sl.margin_classifier(FORMULA, heart, loss="hinge", lam=0.01)
    shifted = plain.update(". ~ . + offset(0 * age + 2)")
    assert_allclose(plain.coef - shifted.coef, [2, 0, 0, 0], atol=1e-6)


def test_the_losses_that_are_other_models(heart):
    assert_allclose(sl.margin_classifier(FORMULA, heart).predict_proba(), sl.logit(FORMULA, heart).predict_proba())
    assert_allclose(sl.margin_classifier(FORMULA, heart, lam=0.1).coef, sl.ridge(FORMULA, heart, lam=0.1).coef, 1e-6)
    line = sl.ols("I(2 * chd - 1) ~ ldl + famhist + age", heart)
    assert_allclose(sl.margin_classifier(FORMULA, heart, loss="squared").coef, line.coef)


@pytest.mark.parametrize("loss", LOSSES)
def test_counts_events_and_redundant_columns(heart, loss):
    heart = heart.assign(n=heart.sbp % 3, copy=2 * heart.age, flat=7.1)
    fit = sl.margin_classifier(FORMULA, heart, loss=loss, lam=0.02, freq="n")
    expanded = fit.update(data=heart.loc[heart.index.repeat(heart.n)], freq=None)
    assert_allclose(fit.coef, expanded.coef, atol=1e-6)
    assert_allclose(fit.update(event=0).coef, -fit.coef, atol=1e-6)
    wide = fit.update(". ~ . + copy + flat").coef
    assert (wide["age"], wide["flat"]) == approx((2 * wide["copy"], 0), abs=1e-8)
    if loss != "hinge":
        assert list(fit.update(". ~ . + copy + flat", lam=0).aliased) == ["copy", "flat"]


def test_separable_rows_and_refusals(heart):
    data = simulated(50, 2, slope=1e6)[0]
    for loss in ("logistic", "exponential", "squared_hinge"):
        with pytest.raises(sl.SeparationError, match="lam"):
            sl.margin_classifier("y ~ .", data, loss=loss)
        assert sl.margin_classifier("y ~ .", data, loss=loss, lam=1e-7).evaluate().errors == 0
    assert np.isfinite(sl.margin_classifier("y ~ .", data, loss="squared").coef).all()
    fit = partial(message, sl.margin_classifier, FORMULA, heart)
    assert "lam above 0" in fit(loss="hinge") and "at least 0" in fit(lam=-1) and "not known" in fit(loss="huber")


MEMBERS = {name: fitter for name, fitter in CLASSIFIERS.items() if name != "one_vs_rest"} | {
    "lasso": partial(sl.lasso, lam=0.01),
    "counted": partial(sl.logit, freq="n"),
    "step": lambda formula, data: sl.step(sl.logit(formula, data)),
}


@pytest.mark.parametrize("name", MEMBERS)
def test_one_against_the_rest_with_each_fitter(heart, name):
    heart = heart.assign(y=pd.cut(heart.adiposity, [0, 20, 30, 99], labels=['it\'s "low"', "mid", "a\\b"]), n=2)
    fit, new = sl.one_vs_rest(MEMBERS[name], "y ~ ldl + famhist + age + typea", heart), heart[::3]
    expected = pd.DataFrame({
        label: MEMBERS[name]("y ~ ldl + famhist + age + typea", heart.assign(y=heart.y == label)).decision_function(new)
        for label in fit.classes
    })  # fmt: skip
    assert_allclose(fit.decision_function(new), expected, atol=1e-9)
    assert_array_equal(fit.predict(new), expected.idxmax(axis=1))
    assert "3 classes" in str(fit) and fit.nobs == fit.fits["mid"].nobs


def test_one_against_the_rest_can_be_tuned_and_says_what_it_cannot_do(train, test):
    fit = sl.one_vs_rest(sl.margin_classifier, "y ~ .", train, loss="squared", lam=1)
    assert sl.tune(fit, test, lam=[0, 1]).table.test_error[0] == approx(308 / 462)
    assert "two classes" in message(sl.one_vs_rest, sl.ols, "y ~ .", train)
    assert "added columns" in message(sl.one_vs_rest, lambda f, d: sl.logit(f + " + x2", d), "y ~ x1", train)
    assert "no probabilities" in message(fit.predict_proba)


def test_one_against_the_rest_takes_priors_and_the_event_by_class_label(heart):
    options = {"priors": {0: 0.1, 1: 0.9}, "event": 0}
    fit, plain = sl.one_vs_rest(sl.lda, "chd ~ age", heart, **options), sl.lda("chd ~ age", heart, **options)
    assert_allclose(fit.decision_function(), 2 * plain.decision_function())
    assert_array_equal(sl.cross_validate(fit).predicted, sl.cross_validate(plain).predicted)
    three = sl.one_vs_rest(sl.qda, "I(age %% 3) ~ ldl", heart, priors={0: 0.2, 1: 0.3, 2: 0.5})
    assert [each.priors[True] for each in three.fits.values()] == approx([0.2, 0.3, 0.5])


@pytest.mark.parametrize("fitter", [partial(sl.margin_classifier, loss="exponential"), CLASSIFIERS["one_vs_rest"]])
def test_what_separation_leaves_open_is_nan(heart, fitter, tmp_path):
    data = heart.assign(a="n", b="n")
    data.loc[heart.index[heart.chd == 1][:4], "a"] = "y"
    data.loc[heart.index[heart.chd == 0][:3], "b"] = "y"
    with pytest.warns(sl.SeparationWarning):
        fit = fitter("chd ~ age + a + b", data)
    fit.save(tmp_path / "fit.json")
    for model in (fit, sl.load(tmp_path / "fit.json")):
        with pytest.warns(sl.StatlinWarning, match="1 new row"):
            scores = model.decision_function({"age": [40] * 3, "a": list("yyn"), "b": list("yny")})
        assert_array_equal(scores, [np.nan, np.inf, -np.inf])
        assert str(model) == str(fit) and model.tidy().equals(fit.tidy())


def test_a_coefficient_whose_sign_is_open_is_nan(heart):
    # The separated rows can be fitted with a slope of either sign within their level.
    rare = heart.index.isin(heart.index[heart.chd == 1][:4])
    with pytest.warns(sl.SeparationWarning):
        fit = sl.margin_classifier("chd ~ ldl + rare + rare:age", heart.assign(rare=1 * rare))
    assert np.isnan(fit.coef["rare:age"]) and list(fit.separated) == ["rare", "rare:age"]


@pytest.mark.parametrize("fitter", [CLASSIFIERS["hinge"], partial(sl.one_vs_rest, CLASSIFIERS["exponential"])])
def test_sampling_weights_and_a_subset(heart, fitter):
    counts = 1 + heart.sbp % 3
    fit = fitter(FORMULA, heart, sampling_weights=counts * 7.7, subset="age > 30")
    assert_allclose(fit.coef, fitter(FORMULA, heart[heart.age > 30], freq=counts[heart.age > 30]).coef, atol=1e-6)
