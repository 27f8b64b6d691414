"""Calibration against R's glm and svyglm, and against itself on the same cases in other forms."""

import numpy as np
import pandas as pd
import pytest
from fitters import message
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx
from scipy import special, stats

import statlin as sl

HEART = sl.datasets.saheart()
ROW = np.arange(len(HEART))
Y = HEART.chd
P = special.expit(-4 + HEART.age / 18 + HEART.ldl / 5)
WEIGHTS = 1 + ROW % 7 / np.pi


def test_slope_and_intercept_are_those_of_glm():
    expected = [[1.021802688284, 0.770878970832, 1.272726405736], [-0.119097641845, -0.328612834914, 0.090417551224]]
    assert_allclose(sl.calibration(Y, P).confint(), expected, rtol=1e-7)


def test_the_curve_is_that_of_glm_with_a_natural_spline():
    expected = [
        [0.032144679978, 0.0076625680758, 0.12499506328],
        [0.338418955626, 0.2737160726146, 0.40978699040],
        [0.695410671453, 0.4562345558939, 0.86135466906],
    ]
    assert_allclose(sl.calibration(Y, P).curve.loc[[0, 50, 100], ["observed", "lower", "upper"]], expected, rtol=1e-6)


def test_hosmer_lemeshow_by_hand():
    groups = pd.DataFrame({"y": Y, "p": P}).groupby(pd.qcut(P, 10), observed=True)
    n, (observed, expected) = groups.size(), groups.sum().to_numpy().T
    statistic = np.sum((observed - expected) ** 2 / (expected * (1 - expected / n)))
    test = sl.calibration(Y, P).hosmer_lemeshow
    assert (test.statistic, test.df, test.p) == approx((statistic, 10, stats.chi2.sf(statistic, 10)))


@given(st.floats(-6, 6))
def test_sampling_weights_give_svyglm_at_any_scale(power):
    result = sl.calibration(Y, P, freq=WEIGHTS * 10**power)
    ends = result.confint()
    errors = (ends.upper - ends.estimate) / stats.norm.ppf(0.975)
    assert_allclose(
        np.c_[ends.estimate, errors], [[1.01596224224, 0.13029291523], [-0.12468279666, 0.11272729635]], rtol=1e-6
    )
    assert str(result) == str(sl.calibration(Y, P, freq=WEIGHTS))
    assert result.table.cases.sum() == 462


@given(st.integers(0, 1000))
def test_counts_equal_expanded_rows_in_any_order(seed):
    random = np.random.default_rng(seed)
    counts = random.integers(4, size=len(Y))
    rows = random.permutation(np.repeat(ROW, counts))
    counted, expanded = sl.calibration(Y, P, freq=counts), sl.calibration(Y.to_numpy()[rows], P.to_numpy()[rows])
    assert str(counted) == str(expanded)
    assert_allclose(counted.curve, expanded.curve, rtol=1e-6)


def test_each_class_against_the_rest(train, test):
    probabilities = sl.lda("y ~ .", train).predict_proba(test)
    result = sl.calibration(test.y, probabilities)
    assert result.slope[3] == approx(sl.calibration(test.y == 3, probabilities[3].to_numpy()).slope)
    assert "Slope" in str(result)


def test_what_the_data_cannot_tell():
    constant = sl.calibration(Y, np.full(len(Y), 0.3))
    assert np.isnan(constant.slope) and constant.curve.empty
    assert constant.intercept == approx(special.logit(Y.mean()) - special.logit(0.3))
    separated = sl.calibration([0, 0, 1, 1], [0.1, 0.2, 0.7, 0.8])
    assert separated.slope == np.inf and np.isnan(separated.confint().lower["slope"]) and separated.curve.empty
    certain = sl.calibration(Y, P.mask(ROW < 3, 1.0))
    assert certain.slope == approx(sl.calibration(Y[3:], P[3:]).slope) and "3 cases with a probability" in str(certain)
    assert np.isnan(sl.calibration([0, 1], [0.0, 1.0]).slope)


@pytest.mark.parametrize(("arguments", "words"), [((Y, 100 * P), "from 0 to 1"), ((P, Y), "come first")])
def test_refusals(arguments, words):
    assert words in message(sl.calibration, *arguments)
