"""Discriminant analysis against its definitions, written out plainly. The comparisons with MASS are in r/."""

import numpy as np
import pandas as pd
import pytest
from fitters import message
from numpy.testing import assert_allclose
from scipy import special, stats

import statlin as sl

TRAIN, TEST = sl.datasets.vowel("train"), sl.datasets.vowel("test")


def posteriors(data, new, alpha, gamma):
    classes = [rows.drop(columns="y").to_numpy() for _, rows in data.groupby("y", observed=True)]
    own = [np.cov(rows.T) for rows in classes]
    pooled = sum((len(rows) - 1) * each for rows, each in zip(classes, own)) / (len(data) - len(classes))
    shared = gamma * pooled + (1 - gamma) * pooled.trace() / len(pooled) * np.eye(len(pooled))
    laws = [stats.multivariate_normal(r.mean(axis=0), alpha * c + (1 - alpha) * shared) for r, c in zip(classes, own)]
    logs = [np.log(len(rows)) + law.logpdf(new.drop(columns="y")) for rows, law in zip(classes, laws)]
    return special.softmax(np.transpose(logs), axis=1)


@pytest.mark.parametrize(("alpha", "gamma"), [(0, 1), (1, 1), (0.3, 1), (0, 0), (0.6, 0.4)])
def test_posteriors(alpha, gamma):
    found = sl.rda("y ~ .", TRAIN[5:], alpha=alpha, gamma=gamma).predict_proba(TEST)
    assert_allclose(found, posteriors(TRAIN[5:], TEST, alpha, gamma), atol=1e-9)


@pytest.mark.parametrize("alpha", [0, 0.5])
def test_more_columns_than_rows(alpha):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(5, 1, (40, 70))).add_prefix("x").assign(y=np.arange(40) % 3)
    fit = sl.rda("y ~ .", data[:30], alpha=alpha, gamma=0.5)
    assert_allclose(fit.predict_proba(data[30:]), posteriors(data[:30], data[30:], alpha, 0.5), atol=1e-9)
    assert_allclose(fit.means, data[:30].groupby("y").mean())
    assert "Training errors" in fit.summary()
    assert all("rda(gamma=0.5" in message(fitter, "y ~ .", data) for fitter in (sl.lda, sl.qda, sl.rda))


@pytest.mark.parametrize("fitter", [sl.lda, sl.qda])
def test_large_means_and_small_units(fitter):
    moved = TRAIN.assign(x1=TRAIN.x1 + 1e7, x2=TRAIN.x2 * 1e-12)
    assert_allclose(fitter("y ~ .", moved).predict_proba(), fitter("y ~ .", TRAIN).predict_proba(), atol=1e-6)


@pytest.mark.parametrize("fitter", [sl.lda, sl.qda])
def test_leave_one_out_equals_refitting(fitter):
    data = TRAIN.query("y in [1, 2, 3]")[["y", "x1", "x2"]][:36]
    left_out = [fitter("y ~ .", data.drop(i), priors="equal").evaluate(data.loc[[i]]).log_loss for i in data.index]
    assert fitter("y ~ .", data).leave_one_out().log_loss == pytest.approx(np.mean(left_out))


def test_the_linear_functions_and_the_canonical_coordinates():
    fit, x = sl.lda("y ~ .", TRAIN), TRAIN.drop(columns="y")
    slopes = np.linalg.solve(fit.covariance, fit.means.T)
    assert_allclose(fit.coef, np.vstack([np.log(fit.priors) - (fit.means.T * slopes).sum() / 2, slopes]))
    assert_allclose(fit.log_odds(3, 7), fit.coef[3] - fit.coef[7])
    scores = fit.transform()
    within, x_within = (each - each.groupby(TRAIN.y, observed=True).transform("mean") for each in (scores, x))
    assert_allclose(within.T @ within / (528 - 11), np.eye(10), atol=1e-10)
    assert_allclose(fit.structure, np.corrcoef(x_within.T, within.T)[:10, 10:], atol=1e-10)
    assert_allclose(fit.centroids, scores.groupby(TRAIN.y, observed=True).mean(), atol=1e-10)
    assert_allclose(fit.canonical["eigenvalue"], scores.var(ddof=0) / within.var(ddof=0) - 1, atol=1e-10)


def test_box_m_on_one_column_is_close_to_bartletts_test():
    """They are one statistic, which Box multiplies by 1 − c and Bartlett divides by 1 + c."""
    groups, c = [rows for _, rows in TRAIN.x1.groupby(TRAIN.y, observed=True)], (11 / 47 - 1 / 517) / 30
    assert sl.lda("y ~ x1", TRAIN).box_m().statistic == pytest.approx(stats.bartlett(*groups).statistic * (1 - c**2))


def test_fishers_direction_and_the_indicator_matrix(heart):
    absent, present = (rows[["age", "ldl", "sbp"]] for _, rows in heart.groupby("chd"))
    direction = np.linalg.solve(absent.cov() + present.cov(), present.mean() - absent.mean())
    assert_allclose(
        sl.fisher_discriminant("chd ~ age + ldl + sbp", heart).direction, direction / np.hypot.reduce(direction)
    )
    x = np.c_[np.ones(528), TRAIN.drop(columns="y")]
    assert_allclose(sl.indicator_regression("y ~ .", TRAIN).coef, np.linalg.lstsq(x, pd.get_dummies(TRAIN.y))[0])


def test_the_middle_class_is_masked():
    data = sl.gaussian_bayes({"a": [-6, -6], "b": [0, 0], "c": [6, 6]}, 1).simulate(900, seed=3)
    assert sl.indicator_regression("y ~ .", data).masked.tolist() == ["b"]
    assert sl.lda("y ~ .", data).evaluate().errors == 0


def test_the_bayes_error_is_that_of_its_own_draws():
    bayes = sl.gaussian_bayes([[0, 0], [1, 2], [2, 0]], [np.eye(2), [[2, 1], [1, 1]], np.eye(2) / 2], [0.5, 0.2, 0.3])
    assert bayes.evaluate(bayes.simulate(200_000)).error_rate == pytest.approx(bayes.bayes_error(), abs=0.003)
    assert sl.gaussian_bayes([[0], [3]], 4).bayes_error() == pytest.approx(stats.norm.cdf(-0.75))


def test_singular_covariances_name_the_column_and_the_class():
    data = TRAIN.assign(code=TRAIN.y.astype(int) * 0.1, flat=TRAIN.x1.where(TRAIN.y != 4, 0.3))
    assert "'code' is constant within each class" in message(sl.lda, "y ~ x2 + code", data)
    assert "'flat' is constant within the class 4" in message(sl.qda, "y ~ x2 + flat", data)
    assert "class 9 of y has 3 rows" in message(sl.qda, "y ~ .", TRAIN[(TRAIN.y != 9) | (TRAIN.index < 33)])
    assert sl.rda("y ~ x2 + code + flat", data, gamma=0.5).evaluate().error_rate < 0.5
    assert "Box" not in sl.lda("y ~ x2 + flat", data).summary()


def test_the_summary_of_a_hundred_predictors_stays_short():
    data = (
        pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 100))).add_prefix("x").assign(y=np.arange(2000) % 11)
    )
    lines = str(sl.lda("y ~ .", data)).splitlines()
    assert len(lines) < 170 and max(map(len, lines)) <= 120


def test_a_labelled_covariance_is_matched_to_the_means_by_name():
    fit = sl.qda("y ~ x1 + x2 + x3", TRAIN)
    turned = {name: each.iloc[::-1, [1, 2, 0]] for name, each in fit.covariances.items()}
    assert_allclose(sl.gaussian_bayes(fit.means, turned, fit.priors).predict_proba(TEST), fit.predict_proba(TEST))
    pooled = sl.gaussian_bayes(fit.means, fit.covariance.iloc[::-1, ::-1], fit.priors)
    assert_allclose(pooled.predict_proba(TEST), sl.lda(fit.formula, TRAIN).predict_proba(TEST))
    assert "those columns" in message(sl.gaussian_bayes, fit.means, TRAIN[["x4", "x5", "x6"]].cov())


def test_the_bayes_rule_stands_beside_fitted_models():
    rule = sl.gaussian_bayes({"a": [0, 0], "b": [1, 2]}, 1)
    new = rule.simulate(300, seed=1)
    found = sl.compare({"Bayes": rule, "LDA": sl.lda("y ~ .", rule.simulate(50))}, new)
    assert found.table.errors["Bayes"] == ((new.x1 + 2 * new.x2 > 2.5) != (new.y == "b")).sum()
    assert found.table.training_error.isna().tolist() == [True, False] and "nan" not in str(found).lower()
    assert "known parameters" in message(sl.cross_validate, rule) and "seed" in message(rule.simulate, 5, seed=-1)
    assert message(rule.predict, [[1, 2], [3]])
    assert "3 priors" in message(sl.gaussian_bayes, [0, 2], 1, [0.5, 0.3, 0.2])


@pytest.mark.parametrize("labels", [(0.0, 1.0), (False, True), ("0", "1")])
def test_folds_read_the_labels_of_priors_as_the_fit_does(heart, labels):
    fits = [sl.lda("chd ~ age", heart, priors=dict(zip(each, (0.2, 0.8)))) for each in (labels, (0, 1))]
    assert_allclose(*(sl.cross_validate(fit).scores for fit in fits))


def test_indicator_regression_refuses_more_columns_than_rows():
    assert "sl.rda(gamma=0.5)" in message(sl.indicator_regression, "y ~ .", TRAIN[:8])


@pytest.mark.parametrize("fitter", [sl.lda, sl.qda])
def test_moments_of_nearly_collinear_and_redundant_columns(fitter):
    data = TRAIN[["y", "x1", "x2"]].assign(close=TRAIN.x1 + 1e-5 * TRAIN.x3, total=TRAIN.x1 + TRAIN.x2, x4=TRAIN.x4)
    fit, classes = fitter("y ~ .", data), data.groupby("y", observed=True)
    assert fit.aliased.tolist() == ["total"]
    assert_allclose(fit.means, classes.mean(), atol=1e-8)
    assert_allclose(fit.covariance, (data.drop(columns="y") - classes.transform("mean")).cov() * 527 / 517, atol=1e-8)


@pytest.mark.parametrize(
    ("fitter", "names"),
    [
        (sl.lda, ["coef", "scaling", "structure", "canonical", "centroids", "covariance"]),
        (sl.qda, ["means", "priors", "covariance"]),
        (sl.rda, ["means", "counts"]),
        (sl.fisher_discriminant, ["direction", "ratio"]),
        (sl.indicator_regression, ["coef"]),
        (sl.naive_bayes, ["means", "deviations", "priors"]),
    ],
)
def test_a_loaded_model_and_a_subset(fitter, names, heart, tmp_path):
    formula = "chd ~ ldl + famhist + ns(age, 2)"
    fitter(formula, heart, subset="sbp > 120").save(tmp_path / "model.json")
    loaded, expected = sl.load(tmp_path / "model.json"), fitter(formula, heart[heart.sbp > 120])
    for name in names:
        assert_allclose(getattr(loaded, name), getattr(expected, name))
    assert_allclose(loaded.decision_function(heart), expected.decision_function(heart))


def test_a_loaded_bayes_rule(tmp_path):
    rule = sl.gaussian_bayes({"b": [0, 0], "a": [1, 2]}, [np.eye(2), [[2, 1], [1, 1]]], [0.3, 0.7])
    rule.save(tmp_path / "rule.json")
    loaded = sl.load(tmp_path / "rule.json")
    assert loaded.simulate(9).equals(rule.simulate(9)) and loaded.nobs == 0
    assert_allclose(loaded.predict_proba([[1, 1]]), rule.predict_proba([[1, 1]]))
    assert "known parameters" in message(loaded.predict)


def test_tidy_has_the_coefficients():
    fit = sl.lda("y ~ x1 + x2", TRAIN)
    tidy = fit.tidy()
    assert_allclose(tidy.pivot(index="term", columns="class", values="estimate"), fit.coef)
