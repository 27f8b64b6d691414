"""KS, Gini, gains and population stability, and the bins that stand in for the rows of a Dask frame."""

import pickle

import numpy as np
import pandas as pd
from fitters import message
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx
from scipy import special, stats

import statlin as sl
from statlin.evaluation.histogram import ScoreHistogram
from statlin.evaluation.ranking import Ranking
from statlin.evaluation.sampling import Sampling


def test_ks_and_gini_are_scipys(heart):
    curve = sl.roc(heart.chd, heart.age)
    assert curve.ks == approx(stats.ks_2samp(heart.age[heart.chd == 1], heart.age[heart.chd == 0]).statistic)
    assert curve.gini == approx(stats.somersd(heart.chd, heart.age).statistic)


def test_gains_by_hand(heart):
    gains = sl.roc(heart.chd, heart.age).gains(5)
    groups = heart.groupby(pd.qcut(heart.age, 5), observed=True).chd.agg(["size", "sum", "mean"])[::-1]
    assert_allclose(gains[["n", "events", "event_rate"]], groups)
    assert_allclose(gains.lift, groups["mean"] / heart.chd.mean())
    above = [heart.chd[heart.age >= cut] for cut in gains.min_score]
    assert_allclose(gains.gain, [each.sum() / 160 for each in above])
    assert_allclose(gains.cumulative_lift, [each.mean() / heart.chd.mean() for each in above])
    assert_allclose(gains.ks, [each.sum() / 160 - (1 - each).sum() / 302 for each in above], atol=1e-12)


def test_gains_of_few_tied_or_infinite_scores(heart):
    assert sl.roc(heart.chd, heart.age > 62).gains().n.tolist() == [(heart.age > 62).sum(), (heart.age <= 62).sum()]
    assert sl.roc(heart.chd, heart.ldl.mask(heart.ldl > 6, np.inf)).gains().n.sum() == 462


def test_psi_by_hand(heart):
    before, after = heart.ldl[heart.chd == 0], heart.ldl[heart.chd == 1].mask(heart.age == 45)
    edges = np.r_[-np.inf, before.quantile([0.25, 0.5, 0.75]), np.inf]
    expected = np.r_[pd.cut(before, edges).value_counts(sort=False), 0.5] / len(before)
    actual = np.r_[pd.cut(after, edges).value_counts(sort=False), after.isna().sum()] / len(after)
    index = sl.psi(before, after, groups=4)
    assert index == approx(stats.entropy(actual, expected) + stats.entropy(expected, actual), rel=0.01)
    assert index == approx(np.sum((actual - expected) * np.log(actual / expected)))
    assert "a large shift" in str(index) and "half a row" in str(index)
    assert str(pickle.loads(pickle.dumps(index))) == str(index)


def test_psi_of_frames_labels_and_ties(heart):
    assert (sl.psi(heart, heart[::-1]) == 0).all()
    assert sl.psi(["a", "b"] * 50, ["a", "b", "c", "c"] * 25).table.n_actual.to_dict() == {"a": 25, "b": 25, "c": 50}
    assert sl.psi(np.zeros(100), np.arange(100.0)) > 1 and sl.psi(np.zeros(100), -np.arange(100.0)) > 1
    assert sl.psi([0] * 99 + [1], [0] * 50 + [1] * 50) == approx(0.49 * np.log(99))
    assert "Code them alike" in message(sl.psi, heart.age, heart.famhist)
    assert "lacks 'age'" in message(sl.psi, heart, heart.drop(columns="age"))
    assert "empty" in message(sl.psi, [], [1.0])


@given(st.integers(0, 1000), st.sampled_from([1e-6, 1, 5]))
def test_bins_give_the_auc_within_their_bound_however_the_rows_are_split(seed, spread):
    random = np.random.default_rng(seed)
    log_odds = random.normal(size=3000)
    is_event, scores = random.logistic(size=3000) < log_odds, special.expit(spread * log_odds - 2)
    sampling = Sampling(random.uniform(1, 3, 3000), np.ones(3000))
    cut = random.integers(1, 3000)
    first, second, whole = (
        ScoreHistogram.of(is_event[rows], scores[rows], sampling[rows], True, most_bins=512)
        for rows in (slice(cut), slice(cut, None), slice(None))
    )
    assert_allclose((first + second).bins, whole.bins)
    exact = Ranking(is_event, scores, sampling.weights, sampling.cases)
    assert abs(whole.ranking().auc - exact.auc) <= whole.auc_error < 0.003
    assert whole.ranking().auc_variance == approx(exact.auc_variance, rel=0.01)


def test_the_clustered_variance_of_the_auc_is_obuchowskis(heart):
    is_event, scores = heart.chd.to_numpy() == 1, heart.ldl.to_numpy()
    clusters = np.arange(462) // 33
    wins = np.sign(scores[is_event, None] - scores[~is_event]) / 2 + 0.5
    events = np.bincount(clusters[is_event], wins.mean(axis=1) - wins.mean())
    others = np.bincount(clusters[~is_event], wins.mean(axis=0) - wins.mean())
    expected = (events @ events / 160**2 + others @ others / 302**2 + 2 * events @ others / (160 * 302)) * 14 / 13
    assert Ranking(is_event, scores, clusters=clusters).auc_variance == approx(expected)


def test_psi_of_numbers_that_differ_only_in_late_digits(heart):
    before, after = heart.age[:231], heart.age[231:]
    assert sl.psi(before + 1.7e9, after + 1.7e9) == approx(sl.psi(before, after))


def test_psi_names_its_groups_of_dates_by_their_dates():
    days = pd.Series(pd.date_range("2020-01-01", periods=21))
    table = sl.psi(days, days[5:], groups=2).table
    assert table["n_actual"].to_dict() == {"(-inf, 2020-01-11]": 6, "(2020-01-11, inf]": 10}
