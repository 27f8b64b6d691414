"""Confusion tables, decision rules and evaluate, against scikit-learn, statsmodels and expanded rows."""

import numpy as np
import pandas as pd
import pytest
from fitters import CLASSIFIERS, FORMULA, message
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from sklearn import metrics
from statsmodels.stats.contingency_tables import Table2x2
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.proportion import proportion_confint

import statlin as sl
from statlin.core.model import model_of

FITTERS = CLASSIFIERS | {
    "cloglog": lambda *a, **k: sl.glm(*a, family="binomial", link="cloglog", **k),
    "lasso": lambda *a, **k: sl.lasso(*a, lam=0.01, **k),
    "logistic": lambda *a, **k: sl.margin_classifier(*a, lam=0.1, **k),
}
ACTUAL, PREDICTED, COUNTS = ["no", "no", "yes", "yes"], ["no", "yes", "no", "yes"], [250, 52, 86, 74]


def test_two_classes_with_intervals():
    found = sl.confusion(ACTUAL, PREDICTED, freq=COUNTS)
    table = found.confint(0.9)
    shares = {"accuracy": (324, 462), "base_rate": (302, 462), "sensitivity": (74, 160), "specificity": (250, 302)}
    shares |= {"ppv": (74, 126), "npv": (250, 336), "fpr": (52, 302), "fnr": (86, 160)}
    for name, (hits, n) in shares.items():
        assert getattr(found, name) == approx(hits / n)
        assert list(table.loc[name]) == approx([hits / n, *proportion_confint(hits, n, 0.1, "wilson")])
    for name, cells in {"lr_positive": [[74, 86], [52, 250]], "lr_negative": [[86, 74], [250, 52]]}.items():
        ratio = Table2x2(cells)
        assert list(table.loc[name]) == approx([ratio.riskratio, *ratio.riskratio_confint(0.1)])
    assert found.f1 == approx(148 / 286)
    assert str(found) == str(sl.confusion(np.repeat(ACTUAL, COUNTS), np.repeat(PREDICTED, COUNTS)))


def test_many_classes(train, test):
    predicted = sl.lda("y ~ .", train).predict(test[:400])
    actual = test.y[:400]
    found = sl.confusion(actual, predicted.sample(frac=1, random_state=0))
    assert_array_equal(found.table, metrics.confusion_matrix(actual, predicted))
    for average, ours in ((None, found.by_class), *found.averages.iterrows()):
        expected = metrics.precision_recall_fscore_support(actual, predicted, average=average)[:3]
        assert_allclose(ours[["ppv", "sensitivity", "f1"]].T, expected)
    kappa = cohens_kappa(found.table.to_numpy())
    assert list(found.confint().loc["kappa"]) == approx([kappa.kappa, kappa.kappa_low, kappa.kappa_upp])
    assert sl.confusion(actual, predicted, event=4).ppv == found.ppv[4]


def test_undefined_ratios_are_nan():
    found = sl.confusion([0, 0, 0], [0, 0, 0])
    assert (found.accuracy, found.specificity) == (1, 1)
    assert np.isnan([found.sensitivity, found.ppv, found.f1, found.kappa, found.lr_positive]).all()
    assert found.confint().loc["ppv"].isna().all() and "NaN" in str(found)


def test_sampling_weights_leave_each_class_its_own_number_of_cases():
    actual, predicted = np.repeat(ACTUAL, COUNTS), np.repeat(PREDICTED, COUNTS)
    weighted = sl.confusion(actual, predicted, freq=np.where(actual == "yes", 0.01, 70.5))
    names = ["sensitivity", "specificity", "lr_positive"]
    assert_allclose(weighted.confint().loc[names], sl.confusion(actual, predicted).confint().loc[names])


def test_the_event_comes_from_the_fit(heart):
    data = heart.assign(chd=heart.chd.map({0: "well", 1: "ill"}))
    fit = sl.logit(FORMULA, data, event="ill")
    expected = metrics.recall_score(data.chd, fit.predict(), pos_label="ill")
    assert fit.evaluate().confusion.sensitivity == approx(expected)
    for actual, predicted in [
        (data.chd, fit.predict()),
        (data.chd, fit.fitted > 0.5),
        (heart.chd == 1, fit.fitted > 0.5),
    ]:
        assert sl.confusion(actual, predicted).sensitivity == approx(expected)
    young = data[(data.age < 20) & (data.chd == "well")]
    assert sl.confusion(young.chd, fit.predict(young)).specificity == 1
    assert "either class" in message(sl.confusion, heart.chd, sl.logit(FORMULA, heart, event=0).fitted > 0.5)


def test_order_gaps_and_refusals(heart):
    actual = pd.Categorical(["low", "high", None, "low"], ["low", "high"])
    found = sl.confusion(actual, ["high", "high", "low", " low "])
    assert (found.classes, found.event, found.n_dropped, found.specificity) == (("low", "high"), "high", 1, 0.5)
    assert sl.confusion([0.5, 1.5, 2.5], [0.5, 1.5, 1.5]).accuracy == approx(2 / 3)
    assert "Code them alike" in message(sl.confusion, ACTUAL, [0, 1, 0, 1])
    assert "case alone" in message(sl.confusion, ACTUAL, ["no", "Yes", "no", "Yes"])
    assert "threshold" in message(sl.confusion, heart.chd, sl.logit(FORMULA, heart).fitted)
    assert "negative" in message(sl.confusion, ACTUAL, PREDICTED, freq=[1, 2, -3, 4])
    assert "no level 'maybe'" in message(sl.confusion, ACTUAL, PREDICTED, event="maybe")


@pytest.mark.parametrize("name", FITTERS)
def test_evaluate_thresholds_and_costs(heart, name):
    fit, new = FITTERS[name](FORMULA, heart[:300]), heart[300:]
    found = fit.evaluate(new)
    assert (found.kind, fit.evaluate().kind) == ("test", "training")
    assert_array_equal(found.confusion.table, metrics.confusion_matrix(new.chd, fit.predict(new)))
    assert found.predicted.equals(fit.predict(new))
    assert found.roc.auc == approx(metrics.roc_auc_score(new.chd, fit.decision_function(new)))
    if not model_of(fit).estimates.outcome.has_probabilities:
        assert "need probabilities" in message(fit.predict, threshold=0.3)
        assert "probabilities" in message(getattr, found, "log_loss")
        return
    p = fit.predict_proba(new)[1]
    assert (found.log_loss, found.brier) == approx((metrics.log_loss(new.chd, p), metrics.brier_score_loss(new.chd, p)))
    assert_array_equal(fit.predict(new), p >= 0.5)
    assert_array_equal(fit.predict(new, threshold=p.iloc[3]), p >= p.iloc[3])
    assert_array_equal(fit.predict(new, costs={(1, 0): 4}), p >= 0.2)
    cost = np.mean(np.where(new.chd, 4 * (p < 0.2), p >= 0.2))
    assert fit.evaluate(new, costs={(1, 0): 4}).cost == approx(cost)
    if name not in ("multinomial", "ordinal", "cloglog"):
        assert_array_equal(fit.update(event=0).predict(new, costs={(1, 0): 4}), p >= 0.2)
        assert_array_equal(fit.update(event=0).predict(new, threshold=0.8), p > 0.2)


def test_costs_among_many_classes(train, test):
    fit = sl.multinomial("y ~ x1 + x2", train, base=5)
    matrix = np.random.default_rng(0).uniform(-1, 5, (11, 11))
    costs = {(i + 1, j + 1): cost for (i, j), cost in np.ndenumerate(matrix)}
    proba = fit.predict_proba(test)
    expected = (proba.to_numpy() @ matrix).argmin(axis=1)
    assert_array_equal(fit.predict(test, costs=costs), expected + 1)
    found = fit.evaluate(test, costs=costs)
    assert found.cost == approx(matrix[test.y.cat.codes, expected].mean())
    assert found.log_loss == approx(metrics.log_loss(test.y, proba))
    assert found.brier == approx(((proba - pd.get_dummies(test.y).to_numpy()) ** 2).sum(axis=1).mean())
    assert_allclose(found.scores, proba)
    assert "two classes" in message(fit.predict, threshold=0.5)
    assert "no level 12" in message(fit.predict, costs={(12, 1): 2})
    assert "mapping" in message(fit.predict, costs=[1, 2])


def test_log_loss_survives_underflow(heart):
    fit, far = sl.logit("chd ~ age", heart), {"age": [1e6], "chd": [0]}
    assert fit.evaluate(far).log_loss == approx(fit.decision_function(far).item())


@pytest.mark.parametrize("form", ["freq", "counts", "proportion"])
def test_grouped_rows_equal_expanded_rows(heart, form):
    heart["band"] = heart.age // 8
    cells = heart.groupby(["band", "famhist"], observed=True).chd.agg(n="size", s="sum", chd="mean").reset_index()
    rows = heart.groupby(["band", "famhist", "chd"], observed=True).size().reset_index(name="n")
    response, data, options = {
        "freq": ("chd", rows, {"freq": "n"}),
        "counts": ("cbind(s, n - s)", cells, {}),
        "proportion": ("chd", cells, {"weights": "n"}),
    }[form]
    fit, plain = sl.logit(f"{response} ~ band + famhist", data, **options), sl.logit("chd ~ band + famhist", heart)
    expected = plain.evaluate(threshold=0.3)
    for found in (fit.evaluate(threshold=0.3), fit.evaluate(data, threshold=0.3)):
        assert (found.nobs, found.errors) == (462, expected.errors)
        assert_allclose(found.means, expected.means)
        assert_allclose(found.confusion.confint(), expected.confusion.confint())
        assert_allclose(found.roc.auc_confint(), expected.roc.auc_confint())


def test_the_scale_of_sampling_weights_plays_no_part(heart):
    weights = np.random.default_rng(0).uniform(0.2, 3, len(heart))
    small, large = (sl.logit(FORMULA, heart, weights=weights * scale) for scale in (1e-3, 1e3))
    assert small.evaluate().roc.auc == approx(metrics.roc_auc_score(heart.chd, small.fitted, sample_weight=weights))
    assert_allclose(small.evaluate().roc.auc_confint(), large.evaluate().roc.auc_confint())
    assert_allclose(small.evaluate().confusion.confint(), large.evaluate().confusion.confint())
    assert small.evaluate().nobs == 462 and "not weighted" in str(small.evaluate(heart))


def test_rows_that_cannot_be_scored_are_counted(heart):
    heart = heart.assign(n=2, twice=2 * heart.age)
    fit = sl.logit("chd ~ age + twice + ldl", heart, freq="n")
    new = heart.assign(ldl=heart.ldl.mask(heart.index < 5), twice=heart.twice + (heart.index > 458))
    with pytest.warns(sl.StatlinWarning, match="cannot determine"):
        found = fit.evaluate(new)
    assert (found.n_dropped, found.n_unscored, found.nobs) == (10, 6, 2 * 454)
    assert found.scores.isna().sum() == found.predicted.isna().sum() == 8
    assert "No row" in message(fit.evaluate, heart[:0])
