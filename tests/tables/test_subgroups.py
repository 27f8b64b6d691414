"""Effects within subgroups, against statsmodels and counts made by pandas."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from fitters import message
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import statlin as sl

RATIO = ["odds_ratio", "lower", "upper"]


@pytest.fixture
def trial(heart):
    band = pd.cut(heart.sbp, [0, 125, 140, 300], labels=["low", "mid", "top"])
    return heart.assign(treat=(heart.famhist == "Present") * 1, band=band, old=(heart.age > 50) * 1)


def by_hand(formula, data, **options):
    """The fit with a slope for each subgroup, and its ratios."""
    fit = smf.logit(formula, data).fit(disp=0, tol=1e-12, **options)
    return fit, np.exp(np.c_[fit.params, fit.conf_int()][fit.params.index.str.endswith(":treat")])


def test_ratios_counts_and_the_likelihood_ratio(trial):
    table = sl.subgroups(sl.logit("chd ~ treat + ldl", trial), "treat", by=["band", "old", "age > 50"]).table
    assert len(table) == 7
    for name in ("band", "old"):
        crossed, ratios = by_hand(f"chd ~ C({name}) + C({name}):treat + ldl", trial)
        rise = 2 * (crossed.llf - smf.logit(f"chd ~ C({name}) + treat + ldl", trial).fit(disp=0).llf)
        assert_allclose(table.loc[name, RATIO], ratios, rtol=1e-6)
        assert_allclose(table.loc[name, "p_interaction"], stats.chi2.sf(rise, len(ratios) - 1), rtol=1e-6)
        for rows, suffix in (
            (trial, ""),
            (trial[trial.treat == 1], "_exposed"),
            (trial[trial.treat == 0], "_reference"),
        ):
            counts = rows.groupby(name, observed=True).chd.agg(["size", "sum"])
            assert_allclose(table.loc[name, [f"n{suffix}", f"events{suffix}"]], counts)
    assert_allclose(table.loc["age > 50"], table.loc["old"])


def test_robust_errors_take_walds_test(trial):
    result = sl.subgroups(sl.logit("chd ~ treat + ldl", trial, cov="HC0"), "treat", by="band")
    crossed, ratios = by_hand("chd ~ band + band:treat + ldl", trial, cov_type="HC0")
    test = crossed.wald_test("band[low]:treat = band[mid]:treat, band[mid]:treat = band[top]:treat", scalar=True)
    assert_allclose(result.table[RATIO], ratios, rtol=1e-6)
    assert_allclose(result.table["p_interaction"], test.pvalue, rtol=1e-6)
    assert "Wald" in result.summary()


def test_a_survey_keeps_its_design_and_its_counts_are_unweighted(trial):
    design = {"sampling_weights": trial.typea * 100, "cluster": trial.index % 40}
    table = sl.subgroups(sl.logit("chd ~ treat", trial, **design), "treat", by="band").table
    crossed = sl.logit("chd ~ treat * band", trial, **design)
    assert_allclose(table[RATIO], crossed.odds_ratios().iloc[:3, :3])
    assert_allclose(table["p_interaction"], crossed.drop1()["p"].item())
    assert table["n"].sum() == 462 and table["events"].sum() == 160


def test_a_number_gives_differences_per_some_units(trial):
    table = sl.subgroups(sl.ols("ldl ~ age", trial), "age", by="band", per=10).table
    slopes = [np.polyfit(rows.age, rows.ldl, 1)[0] for _, rows in trial.groupby("band", observed=True)]
    assert_allclose(table["estimate"], 10 * np.array(slopes))


def test_a_treatment_of_three_levels_and_an_interaction_that_is_already_there(trial):
    fit = sl.logit("chd ~ band * old", trial)
    table = sl.subgroups(fit, "band", by="old").table
    counts = pd.crosstab([trial.old, trial.band], trial.chd)
    odds = (counts[1] / counts[0]).unstack()
    assert_allclose(table["odds_ratio"], odds[["mid", "top"]].div(odds["low"], axis=0).stack())
    assert_allclose(table["p_interaction"], fit.drop1()["p"].item())


def test_missing_and_empty_subgroups_are_named(trial):
    data = trial.assign(g=trial.band.mask(trial.index < 12), treat=trial.treat.mask(trial.band == "low", 0))
    with pytest.warns(sl.StatlinWarning, match="cannot determine"):
        result = sl.subgroups(sl.logit("chd ~ treat", data), "treat", by="g")
    assert result.table["odds_ratio"].isna().tolist() == [True, False, False]
    assert "not determined" in result.summary() and "missing in 12" in result.summary()


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_counts_equal_expanded_rows_in_any_order(seed):
    heart = sl.datasets.saheart()
    k = np.random.default_rng(seed).integers(0, 3, len(heart))
    expanded = heart.loc[heart.index.repeat(k)].sample(frac=1, random_state=seed)
    fits = sl.logit("chd ~ famhist + ldl", heart, freq=k), sl.logit("chd ~ famhist + ldl", expanded)
    pd.testing.assert_frame_equal(*(sl.subgroups(fit, "famhist", by="age > 50").table for fit in fits))


def test_refusals(trial):
    fit = sl.logit("chd ~ treat + ldl", trial)
    assert "cut(age, 3)" in message(sl.subgroups, fit, "treat", by="age")
    assert "treatment itself" in message(sl.subgroups, fit, "treat", by="treat")
    assert "Did you mean 'treat'" in message(sl.subgroups, fit, "traet", by="old")
    assert "Did you mean 'band'" in message(sl.subgroups, fit, "treat", by="bands")
    assert "by=" in message(sl.subgroups, fit, "treat", by=[])
    assert "already interacts with ldl" in message(sl.subgroups, fit.update(". ~ treat * ldl"), "treat", by="old")


def test_a_pooled_fit_is_refitted_to_every_imputation(trial):
    gappy = trial[["chd", "treat", "band", "ldl"]].assign(ldl=trial.ldl.mask(trial.index % 4 == 0))
    completed = sl.impute(gappy, m=3, iterations=1)
    table = sl.subgroups(sl.logit("chd ~ treat + ldl", completed), "treat", by="band").table
    each = [by_hand("chd ~ band + band:treat + ldl", frame)[1][:, 0] for frame in completed]
    assert_allclose(table["odds_ratio"], stats.gmean(each), rtol=1e-6)
    assert_allclose(table["p_interaction"], sl.logit("chd ~ treat * band + ldl", completed).drop1()["p"].iloc[-1])


def test_a_column_of_codes_is_found_as_the_factor_that_the_model_makes_of_it(heart):
    fit = sl.logit("chd ~ famhist + factor(site)", heart.assign(site=heart.typea % 3))
    by_name, in_full = (sl.subgroups(fit, "famhist", by=by).table for by in ("site", "factor(site)"))
    assert by_name.to_numpy().tolist() == in_full.to_numpy().tolist()
