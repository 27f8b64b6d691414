"""Sampling weights, strata, clusters and subsets, beside R's survey package."""

import numpy as np
import pandas as pd
import pytest
from fitters import message
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import statlin as sl

ROW = np.arange(462)
HEART = sl.datasets.saheart().assign(w=100 * (1 + ROW % 7), s=ROW % 9, c=ROW // 9 % 4)
HEART["band"] = pd.cut(HEART.age, [0, 30, 45, 55, 70], labels=list("abcd"))
FULL = {"sampling_weights": "w", "strata": "s", "cluster": "c"}
FITTERS = [
    lambda data, **options: sl.logit("chd ~ ldl + famhist", data, **options),
    lambda data, **options: sl.ols("sbp ~ ldl + famhist", data, **options),
    lambda data, **options: sl.glm("typea ~ ldl + famhist", data, family="poisson", **options),
]
# For each design and each of those fits, svyglm's three standard errors and the p-value of famhist.
SVYGLM = [
    (
        {"sampling_weights": "w"},
        [0.323548174, 0.0544359822, 0.233705611, 1.17405591e-05],
        [2.62402558, 0.510256598, 2.04288095, 0.143499521],
        [0.0245763404, 0.00460283212, 0.0191110494, 0.202559765],
    ),
    (
        {"sampling_weights": "w", "strata": "s"},
        [0.322479166, 0.0544882488, 0.234132585, 1.2216755e-05],
        [2.61612977, 0.509819266, 2.05214429, 0.145323379],
        [0.0245334662, 0.00460481271, 0.0190595454, 0.201356141],
    ),
    (
        {"sampling_weights": "w", "cluster": "s"},
        [0.380380011, 0.0514934795, 0.208065128, 0.0025089873],
        [3.03058089, 0.53383898, 1.42228643, 0.0799464558],
        [0.0268358929, 0.004484603, 0.0217748836, 0.305532465],
    ),
    (
        FULL,
        [0.257910607, 0.0465501526, 0.223910053, 9.85170874e-05],
        [2.49399438, 0.402279461, 2.09221148, 0.164858689],
        [0.0302388405, 0.00561891724, 0.0201241296, 0.236890322],
    ),
    (
        FULL | {"subset": "age > 40 & !(s == 2 & c == 1)"},
        [0.398314645, 0.0675389556, 0.237984821, 0.00186747331],
        [4.46330527, 0.550551003, 3.08534199, 0.272461554],
        [0.0443169615, 0.00753490786, 0.0298047479, 0.147191908],
    ),
    (
        {"sampling_weights": "w", "subset": HEART.age > 40},
        [0.419792249, 0.0674344911, 0.282985227, 0.00971066409],
        [4.30827854, 0.652820479, 2.82484092, 0.321684713],
        [0.0362073912, 0.00583025848, 0.0259454077, 0.0995587149],
    ),
]


@pytest.mark.parametrize("case", SVYGLM, ids=lambda case: "-".join(case[0]))
def test_errors_are_those_of_svyglm(case):
    options, *wanted = case
    for fitter, want in zip(FITTERS, wanted):
        fit = fitter(HEART, **options)
        assert_allclose([*fit.se, fit.p.iloc[2]], want, rtol=2e-6)


def test_term_tests_and_adjusted_risks_follow_the_design():
    fit = sl.logit("chd ~ ldl + band", HEART, **FULL)
    assert_allclose(fit.drop1().loc["band"], [3, 9.70526122, 0.000250046521], rtol=1e-6)
    assert_allclose(fit.anova().loc["band"], fit.drop1().loc["band"])
    smaller = fit.update(". ~ . - band")
    assert_allclose(smaller.add1("~ band").loc["band"], fit.drop1().loc["band"])
    assert sl.anova(smaller, fit)["p"].iloc[1] == pytest.approx(0.000250046521)
    means = fit.marginal_means("band")
    assert_allclose(means["estimate"], [0.074991472, 0.322379277, 0.43773125, 0.513650013], rtol=1e-7)
    assert_allclose(means["se"], [0.0323067554, 0.0310743551, 0.0345085401, 0.0519908851], rtol=1e-4)
    assert "Wald" in message(sl.lr_test, smaller, fit)


@given(st.floats(1e-6, 1e6), st.integers(0, 9), st.sampled_from(FITTERS))
def test_neither_the_scale_of_the_weights_nor_the_order_of_the_rows_matters(scale, seed, fitter):
    fit = fitter(HEART, **FULL)
    other = fitter(HEART.assign(w=HEART.w * scale).sample(frac=1, random_state=seed), **FULL)
    assert_allclose(other.se, fit.se, rtol=1e-8)
    assert_allclose(other.influence()["cooks_distance"].sort_index(), fit.influence()["cooks_distance"], rtol=1e-6)
    assert str(other) == str(fit)


def test_counts_in_a_survey_are_its_expanded_rows():
    counted = HEART.assign(n=1 + ROW % 3)
    expanded = counted.loc[counted.index.repeat(counted.n)]
    for options in ({"sampling_weights": "w", "strata": "s"}, FULL):
        assert_allclose(FITTERS[0](counted, freq="n", **options).p, FITTERS[0](expanded, **options).p, rtol=1e-8)


def test_a_survey_on_dask_is_the_same():
    import dask.dataframe as dd

    options = FULL | {"subset": "age > 30"}
    assert_allclose(FITTERS[0](dd.from_pandas(HEART, 3), **options).p, FITTERS[0](HEART, **options).p, rtol=1e-7)


def test_a_stratum_of_one_cluster_is_named():
    lonely = HEART.assign(s=HEART.s.astype(str).mask(ROW == 0, "island"))
    assert "'island'" in message(FITTERS[0], lonely, **FULL)


def test_whole_weights_are_ambiguous_and_each_remedy_works():
    for fitter in FITTERS[0], FITTERS[2]:
        assert "freq='w'" in message(fitter, HEART, weights="w")
        assert fitter(HEART, freq="w").nobs == HEART.w.sum()
        fractions = fitter(HEART.assign(w=HEART.w / 7), weights="w")
        assert_allclose(fractions.se, fitter(HEART, sampling_weights="w").se)


def test_a_report_counts_the_events_that_were_seen():
    assert "160 events in 462 rows (34.9% when weighted)" in FITTERS[0](HEART, **FULL).summary()


@pytest.mark.parametrize("fitter", [sl.logit, sl.lda, sl.multinomial])
def test_a_subset_is_the_filtered_frame(fitter):
    formula, kept = "chd ~ ns(ldl, 3) + band", HEART[HEART.age > 32]
    for subset in ("age > 32", HEART.age > 32, (HEART.age > 32).to_numpy()):
        fit = fitter(formula, HEART, subset=subset)
        assert (fit.nobs, fit.n_dropped) == (len(kept), 0)
        assert_allclose(fit.predict_proba(kept), fitter(formula, kept).predict_proba(kept))


@pytest.mark.parametrize(
    ("subset", "cause"),
    [("age", "True or False"), ("age > 99", "No row"), ("agee > 3", "'age'"), (ROW, "True or False")],
)
def test_a_bad_subset_is_named(subset, cause):
    assert cause in message(sl.logit, "chd ~ ldl", HEART, subset=subset)
