"""ROC and precision-recall curves and net benefit, against scikit-learn, pROC and brute force."""

import numpy as np
import pandas as pd
import pytest
from fitters import FORMULA, message
from numpy.testing import assert_allclose
from pytest import approx
from sklearn import metrics

import statlin as sl


def tied(seed, n=300):
    random = np.random.default_rng(seed)
    y = (random.random(n) < 0.2 + 0.15 * seed % 0.7) * 1
    return y, np.round(random.normal(size=n) + y, 1), random.integers(0, 4, n)


def wins(y, score):
    events, others = score[y == 1][:, None], score[y == 0]
    return (events > others) + (events == others) / 2


@pytest.mark.parametrize(("seed", "n"), [(0, 30), (1, 300), (4, 300), (2, 200_000)])
@pytest.mark.parametrize("counted", [False, True])
def test_curves_match_scikit_learn_under_ties(seed, n, counted):
    y, score, freq = tied(seed, n)
    freq = freq if counted else None
    curve = sl.roc(y, score, freq=freq)
    fpr, tpr, thresholds = metrics.roc_curve(y, score, sample_weight=freq, drop_intermediate=False)
    assert_allclose(curve.curve, np.c_[thresholds, fpr, tpr], atol=1e-12)
    assert curve.auc == approx(metrics.roc_auc_score(y, score, sample_weight=freq), abs=1e-12)
    found = sl.precision_recall(y, score, freq=freq)
    assert found.average_precision == approx(metrics.average_precision_score(y, score, sample_weight=freq), abs=1e-12)
    precision, recall, _ = metrics.precision_recall_curve(y, score, sample_weight=freq)
    assert_allclose(found.curve[["recall", "precision"]], np.c_[recall, precision][-2::-1], atol=1e-12)
    assert found.to_roc().auc == curve.auc


def test_delong_matches_proc(heart):
    age, sbp = sl.roc(heart.chd, heart.age), sl.roc(heart.chd, heart.sbp)
    assert list(age.auc_confint()) == approx([0.6762580359914, 0.7687543812271], abs=1e-10)
    assert list(sbp.auc_confint(0.9)) == approx([0.5580578290632, 0.6510274358374], abs=1e-10)
    shuffled = heart.sample(frac=1, random_state=0)
    for other in (sbp, sl.roc(shuffled.chd, shuffled.sbp)):
        test = sl.delong_test(age, other)
        assert (test.statistic, test.p) == approx((3.8467017394822727, 0.0001197185603061), rel=1e-9)
    assert "same rows" in message(sl.delong_test, age, sl.roc(heart.chd[1:], heart.sbp[1:]))
    assert "same rows" in message(sl.delong_test, age, sl.roc(heart.chd, heart.sbp, event=0))


def test_counts_equal_expanded_rows():
    y, score, freq = tied(1)
    other = np.cos(np.arange(len(y))) + y
    counted = [sl.roc(y, each, freq=freq) for each in (score, other)]
    expanded = [sl.roc(y.repeat(freq), each.repeat(freq)) for each in (score, other)]
    assert_allclose(counted[0].auc_confint(), expanded[0].auc_confint())
    assert sl.delong_test(*counted).statistic == approx(sl.delong_test(*expanded).statistic)
    score[:9] = np.nan
    assert str(sl.roc(y, score, freq=freq)) == str(sl.roc(y.repeat(freq), score.repeat(freq)))


def test_sampling_weights_do_not_change_the_number_of_cases():
    y, score, _ = tied(2)
    weights = np.where(y, 0.001, 250.5)  # constant within each class, so the curve is the same
    assert_allclose(sl.roc(y, score, freq=weights).auc_confint(), sl.roc(y, score).auc_confint())


def test_infinite_scores_rank_at_the_ends():
    y, score = np.array([0, 0, 1, 0, 1, 0]), np.array([np.inf, np.inf, np.inf, 1, -np.inf, -np.inf])
    curve = sl.roc(y, score)
    assert curve.auc == approx(wins(y, score).mean())
    assert sl.precision_recall(y, score).average_precision == approx(1 / 3)
    assert curve.best_threshold(cost_fp=1, cost_fn=3.5) == -np.inf
    # Predicting no event would cost 3, but no threshold does that. At inf the cost is 3.5, and at -inf 4.
    assert curve.best_threshold(cost_fn=1.5) == np.inf


@pytest.mark.parametrize("cost_fn", [0.01, 0.5, 1, 4, 100])
def test_best_threshold_costs_least(cost_fn):
    y, score, _ = tied(3)

    def cost(threshold):
        return np.sum((score >= threshold) & (y == 0)) + cost_fn * np.sum((score < threshold) & (y == 1))

    assert cost(sl.roc(y, score).best_threshold(cost_fn=cost_fn)) == approx(min(map(cost, [*score, np.inf])))


@pytest.mark.parametrize("seed", range(4))
def test_cost_ranges_name_the_cheaper_curve(seed):
    y, score, _ = tied(seed, 80)
    curves = sl.roc(y, score), sl.roc(y, np.random.default_rng(9).normal(size=80) * (1 + y) + y)
    ranges = curves[0].cost_ranges(curves[1], prevalence=0.1)
    assert (ranges.lower.iloc[0], ranges.upper.iloc[-1]) == (0, np.inf)
    for ratio in np.geomspace(0.013, 1300, 60):
        first, second = ((0.9 * c.curve.fpr + 0.1 * ratio * (1 - c.curve.tpr)).min() for c in curves)
        expected = "tie" if abs(first - second) < 1e-12 else "first" if first < second else "second"
        assert ranges.winner[(ranges.lower <= ratio) & (ratio < ranges.upper)].item() == expected


def test_dominance():
    y = [0, 0, 1, 1]
    perfect, early, late, flat = (sl.roc(y, s) for s in ([1, 2, 3, 4], [2, 3, 1, 4], [1, 4, 2, 3], [1, 1, 1, 1]))
    assert perfect.dominates(early) and perfect.dominates(flat)
    assert not (early.dominates(late) or late.dominates(early) or early.dominates(flat) or early.dominates(early))


def test_another_prevalence_is_a_reweighting():
    y, score, _ = tied(1)
    weights = np.where(y, 0.02 / y.mean(), 0.98 / (1 - y.mean()))
    expected = metrics.average_precision_score(y, score, sample_weight=weights)
    assert sl.roc(y, score).to_precision_recall(prevalence=0.02).average_precision == approx(expected)


@pytest.mark.parametrize("dtype", ["object", "category", "string", "bool", "boolean", "Int64", "float", "ordered"])
def test_any_kind_of_label(heart, dtype):
    words, score = heart.chd.map({0: "no", 1: "yes"}), heart.age
    if dtype == "ordered":
        actual, score = words, score.astype(pd.CategoricalDtype(ordered=True))
    else:
        actual = (words if dtype in ("object", "category", "string") else heart.chd).astype(dtype)
    assert sl.roc(actual, score).auc == approx(metrics.roc_auc_score(heart.chd, heart.age))


def test_series_are_matched_by_label_and_gaps_are_counted(heart):
    score = heart.ldl.mask(heart.index < 7).sample(frac=1, random_state=0)
    curve = sl.roc(heart.chd, score)
    assert (curve.auc, curve.n_dropped) == (approx(metrics.roc_auc_score(heart.chd[7:], heart.ldl[7:])), 7)
    twice = pd.concat([heart, heart])
    assert sl.roc(twice.chd, twice.ldl).auc == approx(metrics.roc_auc_score(heart.chd, heart.ldl))
    assert "repeats labels" in message(sl.roc, twice.chd, twice.ldl[::-1])
    assert "lacks the rows" in message(sl.roc, heart.chd, heart.ldl[5:])


@pytest.mark.parametrize(("labels", "event"), [((0, 1), 0), ((0, 1), 1), (("no", "yes"), "no"), ((False, True), False)])
def test_the_event_comes_from_the_fit(heart, labels, event):
    data = heart.assign(chd=heart.chd.map(dict(enumerate(labels))))
    fit = sl.logit(FORMULA, data, event=event)
    expected, proba = metrics.roc_auc_score(data.chd == event, fit.fitted), fit.predict_proba()
    for score in (fit.fitted, fit.decision_function(), proba, proba.iloc[:, 0], proba.iloc[:, 1]):
        assert sl.roc(data.chd, score).auc == approx(expected)
    if not isinstance(event, bool):
        assert sl.roc(data.chd == event, fit.fitted).auc == approx(expected)
    assert fit.evaluate().roc.auc == approx(expected)


def test_each_class_against_the_rest(train, test):
    fit = sl.lda("y ~ .", train)
    proba = fit.predict_proba(test)
    expected = metrics.roc_auc_score(test.y, proba, multi_class="ovr", average=None)
    assert_allclose(sl.roc(test.y, proba).auc, expected)
    assert_allclose(fit.evaluate(test).roc.auc, expected)
    assert sl.roc(test.y, proba[3]).auc == sl.roc(test.y, proba, event=3).auc == approx(expected[2])
    few = test[test.y.isin([1, 5, 7])]
    assert list(sl.precision_recall(few.y, fit.predict_proba(few))) == [1, 5, 7]


def test_net_benefit_by_its_definition(heart):
    p = sl.logit(FORMULA, heart).fitted.round(1)
    for threshold, row in sl.net_benefit(heart.chd, p, thresholds=[0, 0.1, 0.35, 0.5]).iterrows():
        gain = np.where(heart.chd, 1, -threshold / (1 - threshold))
        assert list(row) == approx([np.mean(gain * (p >= threshold)), gain.mean(), 0])


def test_reports_put_the_area_in_words(heart):
    assert "leakage" in str(sl.roc(heart.chd, heart.chd))
    assert "something is wrong" in str(sl.roc(heart.chd, -heart.age))
    assert "AUC 0.800: good" in str(sl.roc([1, 0, 0, 0, 0, 0], [5, 1, 2, 3, 4, 6]))


def test_refusals(heart, train):
    assert "come first" in message(sl.roc, heart.ldl, heart.chd)
    assert "11 classes" in message(sl.roc, train.y, train.x1)
    assert "all of these are 1" in message(sl.roc, [1, 1], [0.2, 0.3])
    assert "must hold numbers" in message(sl.roc, heart.chd, heart.famhist)
    assert "3 values" in message(sl.roc, [0, 1], [1, 2, 3])
    assert "No row" in message(sl.roc, [], [])
    assert "from 0 to 1" in message(sl.net_benefit, heart.chd, heart.age)
    assert "Give event=" in message(sl.roc, heart.famhist, sl.logit(FORMULA, heart).fitted)
    assert "Give event=" in message(sl.roc, heart.chd, sl.logit(FORMULA, heart).predict_proba()[0].rename("p"))
