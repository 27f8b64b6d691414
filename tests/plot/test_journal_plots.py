"""The options of forest, effect and diagnostic plots, against statsmodels and pandas."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from fitters import message
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.nonparametric.smoothers_lowess import lowess

import statlin as sl
from statlin import plot


def names(ax):
    return [label.get_text().strip() for label in ax.get_yticklabels()]


def test_a_forest_plot_takes_terms_and_labels(heart):
    fit = sl.logit("chd ~ age + ldl + famhist", heart)
    ax = plot.odds_ratios(fit, terms=["famhist", "age"], labels={"famhist": "History", "famhist[Absent]": "No"})
    assert names(ax) == ["History", "No", "Present", "age"]
    assert_allclose(ax.lines[2].get_xdata(), np.exp(fit.coef[["famhist[Present]", "age"]]))
    assert "1 (reference)" in [text.get_text() for text in ax.texts]
    assert "Did you mean 'ldl'" in message(plot.odds_ratios, fit, terms="ldll")


def test_a_forest_plot_of_subgroups(heart):
    result = sl.subgroups(sl.logit("chd ~ famhist", heart), "famhist", by="age > 50")
    ax = plot.subgroups(result)
    assert names(ax) == ["Overall", "age", "<= 50", "> 50"]
    assert_allclose(ax.lines[2].get_xdata(), [96 / 96 / (64 / 206), *result.table["odds_ratio"]])


def test_held_values_ranges_and_groups(heart):
    fit = sl.logit("chd ~ age * ldl + famhist", heart)
    ax = plot.probability(fit, "age", by="ldl", at={"age": (30, 50), "ldl": [2, 8], "famhist": "Present"})
    for line, ldl in zip(ax.lines, [2, 8], strict=True):
        age, drawn = line.get_data()
        assert (age[0], age[-1]) == (30, 50)
        assert_allclose(drawn, fit.predict_proba(pd.DataFrame({"age": age, "ldl": ldl, "famhist": "Present"}))[1])
    assert "range" in message(plot.probability, fit, "age", at={"age": 30})
    assert "Did you mean 'ldl'" in message(plot.probability, fit, "age", at={"ldll": 3})


def test_the_rows_as_a_rug_as_shares_and_as_points(heart):
    fit = sl.logit("chd ~ age", heart)
    for rug, event in zip(plot.probability(fit, "age").collections[1:], [0, 1], strict=True):
        assert [segment[0, 0] for segment in rug.get_segments()] == heart.age[heart.chd == event].tolist()
    shares = heart.groupby(pd.qcut(heart.age, 10), observed=True)[["age", "chd"]].mean()
    assert_allclose(plot.probability(fit, "age", show="points").collections[1].get_offsets(), shares)
    points = plot.probability(sl.ols("adiposity ~ age", heart), "age").collections[1].get_offsets()
    assert_allclose(points, heart[["age", "adiposity"]])


def test_an_outlier_does_not_rule_the_axes(heart):
    heart.loc[0, "age"], heart.loc[1, "adiposity"] = 999, 9999
    ax = plot.probability(sl.ols("adiposity ~ age", heart), "age")
    assert ax.get_xlim()[1] < 70 and ax.get_ylim()[1] < 200 and "outliers not shown" in ax.get_xlabel()


def test_ratios_against_a_reference(heart):
    ax = plot.ratio_curve(sl.logit("chd ~ age + I(age^2) + ldl", heart), "age", reference=40)
    age, drawn = ax.lines[0].get_data()
    other = smf.logit("chd ~ age + I(age**2) + ldl", heart).fit(disp=0)
    test = other.t_test(np.c_[0 * age, age - 40, age**2 - 1600, 0 * age])
    assert_allclose(drawn, np.exp(test.effect), rtol=1e-6)
    band = pd.DataFrame(ax.collections[0].get_paths()[0].vertices).groupby(0)[1].agg(["min", "max"])
    assert_allclose(band, np.exp(test.conf_int()), rtol=1e-6)


@pytest.mark.parametrize("fitter", [sl.multinomial, sl.ordinal])
def test_each_class_gets_its_curve(heart, fitter):
    fit = fitter("band ~ age", heart.assign(band=pd.qcut(heart.sbp, 3, labels=["low", "mid", "high"])))
    lines = plot.probability(fit, "age").lines
    assert_allclose(
        np.transpose([line.get_ydata() for line in lines]), fit.predict_proba({"age": lines[0].get_xdata()})
    )


def test_a_loaded_model_is_plotted_without_its_rows(heart, tmp_path):
    fit = sl.logit("chd ~ ns(age, 3) + famhist", heart)
    fit.save(tmp_path / "fit.json")
    loaded = sl.load(tmp_path / "fit.json")
    for draw, arguments in [(plot.probability, ["age"]), (plot.ratio_curve, ["age"]), (plot.odds_ratios, [])]:
        for a, b in zip(draw(fit, *arguments).lines, draw(loaded, *arguments).lines, strict=True):
            assert_allclose(a.get_xydata(), b.get_xydata())
    assert "training rows" in message(plot.probability, loaded, "age", show="rug")


def test_the_four_diagnostic_plots(heart):
    other = smf.ols("sbp ~ age + obesity", heart).fit()
    standardised = other.get_influence().resid_studentized_internal
    first, second, third, fourth = plot.diagnostics(sl.ols("sbp ~ age + obesity", heart)).flat
    assert_allclose(first.collections[0].get_offsets(), np.c_[other.fittedvalues, other.resid])
    expected = stats.norm.ppf((stats.rankdata(standardised) - 0.5) / 462)
    assert_allclose(second.collections[0].get_offsets(), np.c_[expected, standardised], atol=1e-9)
    assert_allclose(third.collections[0].get_offsets()[:, 1], np.sqrt(np.abs(standardised)))
    assert fourth.texts[0].get_text() == str(other.get_influence().cooks_distance[0].argmax())
    grid, smooth = first.lines[0].get_data()
    assert_allclose(smooth, lowess(other.resid, other.fittedvalues, it=0, xvals=grid), atol=0.02)


def test_diagnostics_of_classes_use_quantile_residuals_on_the_given_axes(heart):
    fit, axes = sl.logit("chd ~ age", heart), plt.subplots(1, 4)[1]
    assert plot.diagnostics(fit, ax=axes) is axes
    assert_allclose(axes[0].collections[0].get_offsets()[:, 1], fit.residuals("quantile"))
    assert "four Axes" in message(plot.diagnostics, fit, ax=axes[0])


def test_diagnostics_without_leverages_or_a_distribution(heart):
    mixed = sl.mixed("sbp ~ ldl + (1 | age)", heart)
    axes = plot.diagnostics(mixed)
    assert_allclose(axes[0, 0].collections[0].get_offsets(), np.c_[mixed.fitted, heart.sbp - mixed.fitted])
    assert not axes[1, 1].has_data()
    quasi = sl.glm("sbp ~ ldl", heart, family="quasipoisson")
    assert_allclose(plot.diagnostics(quasi)[0, 0].collections[0].get_offsets()[:, 1], quasi.residuals("pearson"))


def test_a_ratio_curve_includes_an_offset_in_its_variable(heart):
    fit = sl.logit("chd ~ age + offset(log(age))", heart)
    age, drawn = plot.ratio_curve(fit, "age", reference=40).lines[0].get_data()
    assert_allclose(drawn, np.exp(fit.coef["age"] * (age - 40)) * age / 40)
