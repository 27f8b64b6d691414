"""The tables for a paper, against statsmodels and counts made by pandas."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from fitters import message
from numpy.testing import assert_allclose

import statlin as sl

CRUDE, ADJUSTED = ["crude", "crude_lower", "crude_upper", "crude_p"], ["adjusted", "lower", "upper", "p"]


@pytest.fixture
def gappy(heart):
    data = heart.assign(band=pd.cut(heart.sbp, [0, 125, 140, 300], labels=["low", "mid", "top"]), w=heart.index % 3 + 1)
    data.loc[::5, "ldl"], data.loc[::7, "famhist"] = np.nan, np.nan
    return data


def ratios(formula, data, units=1, alpha=0.05, family=None, **options):
    """From statsmodels: each slope's ratio, its interval and its p-value."""
    weights = options.pop("freq_weights", None)
    fit = smf.glm(formula, data, family=family or sm.families.Binomial(), freq_weights=weights).fit(
        tol=1e-13, **options
    )
    return np.c_[np.exp(units * np.c_[fit.params, fit.conf_int(alpha)]), fit.pvalues][1:]


def test_crude_and_adjusted_ratios_are_on_the_rows_of_the_fit(gappy):
    table = sl.odds_table(sl.logit("chd ~ band + famhist + age + ldl", gappy), per={"age": 10}, level=0.9).table
    rows = gappy.dropna()
    for formula, labels, units in [("band", ["band[mid]", "band[top]"], 1), ("age", ["age"], 10), ("ldl", ["ldl"], 1)]:
        assert_allclose(table.loc[labels, CRUDE], ratios(f"chd ~ {formula}", rows, units, 0.1), rtol=1e-6)
    whole = ratios("chd ~ band + famhist + age + ldl", rows, np.c_[[1, 1, 1, 1, 10, 1]], 0.1)
    assert_allclose(table.dropna()[ADJUSTED], whole, rtol=1e-6)
    counts = rows.groupby("band", observed=True).chd.agg(["size", "sum"])
    assert_allclose(table.loc[["band[low]", "band[mid]", "band[top]"], ["n", "events"]], counts)


def test_counts_and_a_reference_level_reach_the_crude_fits(gappy):
    fit = sl.logit("chd ~ band + ldl", gappy, freq="w", ref={"band": "top"})
    table, rows = sl.odds_table(fit).table, gappy.dropna(subset="ldl")
    expected = ratios("chd ~ C(band, Treatment('top'))", rows, freq_weights=rows.w)
    assert_allclose(table.loc[["band[low]", "band[mid]"], CRUDE], expected, rtol=1e-6)
    assert table.loc["ldl", ["n", "events"]].tolist() == [rows.w.sum(), rows.w @ rows.chd]


def test_robust_errors_and_an_offset_reach_the_crude_fits(gappy):
    fit = sl.glm("w ~ age + ldl + offset(log(sbp))", gappy, family="poisson", cov="HC0")
    rows = gappy.dropna(subset="ldl")
    crude = smf.glm("w ~ age", rows, family=sm.families.Poisson(), offset=np.log(rows.sbp)).fit(cov_type="HC0")
    expected = np.exp([crude.params["age"], *crude.conf_int().loc["age"]])
    assert_allclose(sl.odds_table(fit).table.loc["age", CRUDE[:3]], expected, rtol=1e-6)


def test_a_multinomial_has_a_table_for_each_class(gappy):
    table, rows = sl.odds_table(sl.multinomial("band ~ age + ldl", gappy)).table, gappy.dropna(subset="ldl")
    crude = sm.MNLogit(rows.band.cat.codes, sm.add_constant(rows.age)).fit(disp=0)
    assert_allclose(table.xs("age", level=-1)["crude"], np.exp(crude.params.loc["age"]), rtol=1e-6)
    assert table.xs("age", level=-1)["events"].tolist() == rows.band.value_counts()[["mid", "top"]].tolist()


def test_an_interaction_has_a_line_for_each_level_of_the_partner(heart):
    labels = {"chd": "heart disease", "famhist": "History", "famhist[Present]": "yes"}
    paper = sl.odds_table(sl.logit("chd ~ age * famhist", heart), labels=labels)
    within = ratios("chd ~ age", heart[heart.famhist == "Present"])
    assert_allclose(paper.table.loc[["age at famhist = Present"], ADJUSTED], within, rtol=1e-6)
    assert "Odds ratios for heart disease" in str(paper) and f"at History = yes {within[0, 0]:.3f}" in paper.summary()


def test_separated_and_redundant_variables_are_called_so(heart):
    data = heart.assign(sure=(heart.chd == 1) & (heart.age > 58), twice=2 * heart.age)
    with pytest.warns(sl.SeparationWarning):
        fit = sl.logit("chd ~ age + twice + sure", data)
    with pytest.warns(sl.StatlinWarning, match="cannot determine age and twice"):
        lines = {line.split()[0]: line for line in str(sl.odds_table(fit)).splitlines() if line}
    assert lines["twice"].endswith("not determined") and lines["True"].count("inf (separated)") == 2


def test_coef_table_sets_models_side_by_side(gappy):
    fits = {"Small": sl.logit("chd ~ age", gappy), "Big": sl.logit("chd ~ age + famhist", gappy)}
    paper = sl.coef_table(fits, labels={"age": "Age"})
    small, big = (smf.logit(fit.formula, gappy).fit(disp=0) for fit in fits.values())
    assert_allclose(
        paper.table["Big"].loc[["(Intercept)", "famhist[Present]", "age"]], np.c_[big.params, big.bse], 1e-6
    )
    report = paper.summary()
    assert "Age " + " ".join(f"{f.params['age']:.3f} ({f.bse['age']:.3f})" for f in (small, big)) in report
    assert f"AIC {small.aic:.2f} {big.aic:.2f}" in report and "Rows 462 396" in report
    assert "Big: Reference level: famhist = Absent." in report and "different rows" in report


def test_coef_table_takes_fits_without_standard_errors(heart):
    fit = sl.margin_classifier("chd ~ age", heart, loss="squared")
    report = sl.coef_table({"Squared": fit}).summary()
    assert f"age {np.polyfit(heart.age, 2 * heart.chd - 1, 1)[0]:.3f} Model" in report and "parentheses" not in report


def test_bad_arguments(heart):
    fit = sl.logit("chd ~ age", heart)
    assert "Did you mean 'age'" in message(sl.odds_table, fit, labels={"agee": "Age"})
    assert "Did you mean 'age'" in message(sl.coef_table, {"a": fit}, labels={"agee": "Age"})
    assert "mapping" in message(sl.odds_table, fit, labels=["Age"])
    assert "mapping" in message(sl.coef_table, [fit])
    assert "headed '1'" in message(sl.coef_table, {1: fit, "1": fit})
    assert "coef_table" in message(sl.odds_table, sl.ols("sbp ~ age", heart))
    assert "no predictors" in message(sl.odds_table, sl.logit("chd ~ 1", heart))


def test_a_column_of_0_and_1_has_two_levels_and_counts_the_exposed(heart):
    data = heart.assign(history=(heart.famhist == "Present") * 1)
    number, factor = (sl.odds_table(sl.logit(f"chd ~ {x} * age", data)).table for x in ("history", "famhist"))
    assert_allclose(number, factor)
    assert number.loc["history", ["n", "events"]].tolist() == [192, 96]


@pytest.mark.parametrize("scale", [1e-3, 230])
def test_counts_are_unweighted_at_any_scale_of_the_sampling_weights(heart, scale):
    paper = sl.odds_table(sl.logit("chd ~ famhist + age", heart, sampling_weights=heart.typea * scale))
    present = heart[heart.famhist == "Present"]
    expected = [192, 96, np.average(present.chd, weights=present.typea)]
    assert_allclose(paper.table.loc["famhist[Present]", ["n", "events", "weighted_share"]], expected)
    assert "Counts are unweighted" in paper.summary()


def test_grouped_trials_count_their_cases(heart):
    counts = heart.groupby("famhist", observed=True).chd.agg(k="sum", n="size").reset_index()
    expected = sl.odds_table(sl.logit("chd ~ famhist", heart)).table
    assert_allclose(sl.odds_table(sl.logit("cbind(k, n - k) ~ famhist", counts)).table, expected, atol=1e-12)
    assert_allclose(sl.odds_table(sl.logit("I(k / n) ~ famhist", counts, weights="n")).table, expected, atol=1e-12)


def test_a_table_of_rates_shows_the_exposure(gappy):
    totals = gappy.groupby("band", observed=True).agg(n=("w", "size"), events=("w", "sum"), exposure=("age", "sum"))
    offset = sl.glm("w ~ band + offset(log(age))", gappy, family="poisson")
    for fit in (offset, sl.glm("I(w / age) ~ band", gappy, family="poisson", weights="age")):
        assert_allclose(sl.odds_table(fit).table[totals.columns], totals)
    assert "Exposure" in sl.odds_table(offset).summary()


def test_small_effects_keep_their_digits(heart):
    fit = sl.logit("chd ~ income", heart.assign(income=1500 * heart.age))
    assert "1.000043 (1.000032 to 1.000054)" in sl.odds_table(fit).summary(digits=2)
    assert "4.27e-05 (5.7e-06)" in sl.coef_table({"a": fit}).summary()


def test_one_mapping_of_labels_serves_every_table_and_sentence(heart):
    labels = {"chd": "disease", "famhist": "History", "famhist[Present]": "yes", "sbp": "Pressure"}
    fit = sl.logit("chd ~ famhist", heart)
    assert "For History = yes against Absent, the odds of disease are" in fit.interpret(labels=labels)
    assert "History: yes" in sl.coef_table({"a": fit}, labels=labels).summary()
    assert "History, n (%)" in sl.table_one("chd ~ famhist", heart, labels=labels).summary()
    coded, labels = heart.assign(g=heart.index % 3), labels | {"g": "Group", "g[2]": "last"}
    assert "Group: last" in sl.coef_table({"a": sl.logit("chd ~ factor(g)", coded)}, labels=labels).summary()
    assert "Group, n (%) 0 154" in sl.table_one("~ factor(g)", coded, labels=labels).summary()
    assert "Group" not in sl.odds_table(sl.logit("chd ~ I(g > 1)", coded), labels=labels).summary()
    labels = {"famhist": "History"}
    assert "famhist[Present]" in message(sl.odds_table, fit, labels=labels | {"famhist[present]": "yes"})


def test_a_loaded_model_goes_side_by_side_but_has_no_counts(heart, tmp_path):
    fit = sl.logit("chd ~ age + famhist", heart)
    fit.save(tmp_path / "fit.json")
    loaded = sl.load(tmp_path / "fit.json")
    assert str(sl.coef_table({"a": loaded})) == str(sl.coef_table({"a": fit}))
    assert "training rows" in message(sl.odds_table, loaded)


def test_a_path_is_not_one_model(heart):
    assert "fits with coefficients" in message(sl.coef_table, {"path": sl.penalty_path("chd ~ age + ldl", heart)})


def test_crude_ratios_keep_the_groups_the_sets_and_the_imputations(gappy):
    data = gappy.assign(g=gappy.age // 5)
    completed = sl.impute(gappy[["chd", "ldl", "famhist"]], m=2, iterations=1)
    for fit in (
        sl.mixed("chd ~ famhist + ldl + (1 | g)", data.dropna()),
        sl.conditional_logit("chd ~ famhist + ldl + strata(g)", data.dropna()),
        sl.ordinal("band ~ famhist + ldl", data.dropna()),
        sl.logit("chd ~ famhist + ldl", completed),
    ):
        table = sl.odds_table(fit).table
        assert_allclose(table.loc[["ldl"], CRUDE], fit.update(". ~ . - famhist").odds_ratios(), rtol=1e-6)
        assert_allclose(table.dropna(subset="p")[ADJUSTED], fit.odds_ratios())
    assert table.loc["famhist[Present]", "n"] == round(
        np.mean([(each.famhist == "Present").sum() for each in completed])
    )


def test_coef_table_shows_the_other_parameters(gappy):
    ordinal, mixed = sl.ordinal("band ~ age", gappy), sl.mixed("chd ~ tobacco + (1 | age)", gappy)
    counts = sl.glm("round(tobacco) ~ age", gappy, family="negative_binomial")
    report = sl.coef_table({"a": ordinal, "b": mixed, "c": counts}).summary()
    assert f"Threshold low|mid {ordinal.thresholds.iloc[0]:.3f} ({ordinal.thresholds_se.iloc[0]:.3f})" in report
    assert f"SD of (Intercept) by age {mixed.random_cov['age'].iloc[0, 0] ** 0.5:.3f}" in report
    assert f"theta {counts.theta:.3f}" in report


def test_a_duration_is_shown_in_days_and_a_date_as_a_date(heart, tmp_path):
    stay = pd.to_timedelta(heart.age, "D")
    data = heart.assign(stay=stay, day=pd.Timestamp("2020-01-01") + stay)
    assert (
        "stay, mean (SD) 42.8 (14.6) day, median (Q1 to Q3) 2020-02-15" in sl.table_one("~ stay + day", data).summary()
    )
    assert "day (2020-02-25 vs 2020-02-01)" in sl.odds_table(sl.logit("chd ~ ns(day, 2)", data)).summary()
    sl.logit("chd ~ ns(stay, 2)", data).save(tmp_path / "fit.json")
    assert list(sl.load(tmp_path / "fit.json").odds_ratios().index) == ["stay: 55 vs 31"]
