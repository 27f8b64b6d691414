"""Mixed models on the boundary, and data that cannot determine them."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from fitters import message
from pytest import approx
from scipy import special, stats

import statlin as sl


def test_a_variance_of_zero_gives_the_plain_fit(grouped):
    twins = pd.concat([grouped.head(60).assign(g=g) for g in range(3)], ignore_index=True)
    fit, plain = sl.mixed("y ~ x + (1 | g)", twins), sl.logit("y ~ x", twins)
    assert fit.random_cov["g"].iloc[0, 0] == 0 and "variance of zero" in str(fit)
    assert [fit.loglik, *fit.coef, *fit.se] == approx([plain.loglik, *plain.coef, *plain.se], rel=1e-5)
    assert sl.lr_test(plain, fit).p == 1
    lower, upper = fit.variance_components(method="profile").iloc[0, 1:]
    assert lower == 0 < upper < 1


def test_a_correlation_of_one(grouped):
    noise = grouped["size"].to_numpy()[:12]
    data = pd.DataFrame(
        [(g, x, g * (2 + x) + e) for g in range(8) for x, e in enumerate(noise)], columns=["g", "x", "y"]
    )
    fit = sl.mixed("y ~ x + (x | g)", data)
    assert fit.variance_components().loc[("g", "cor[(Intercept), x]"), "estimate"] == 1
    assert "correlation of 1" in str(fit) and np.isfinite(fit.se).all()


def test_counts_without_overdispersion(grouped):
    even = grouped.assign(count=grouped["g"] // 3 + grouped["y"])
    fit, poisson = (sl.mixed("count ~ x + (1 | g)", even, family=name) for name in ("negative_binomial", "poisson"))
    assert fit.theta == np.inf and "Poisson limit" in str(fit)
    assert [fit.loglik, *fit.se] == approx([poisson.loglik, *poisson.se], rel=1e-5)
    assert sl.lr_test(poisson, fit).p == 1


def test_a_redundant_column(grouped):
    fit, clean = (sl.mixed(f"size ~ {fixed} + (1 | g)", grouped) for fixed in ("x + I(2 * x) + f", "x + f"))
    assert list(fit.aliased) == ["I(2 * x)"]
    assert [fit.loglik, *fit.se.dropna()] == approx([clean.loglik, *clean.se])


def test_separation_in_the_fixed_part(grouped):
    data = grouped.assign(y=grouped["y"] * (grouped["f"] != "c"))
    with pytest.warns(sl.SeparationWarning, match=r"f\[c\]"):
        fit = sl.mixed("y ~ x + f + (1 | g)", data)
    rest = sl.mixed("y ~ x + f + (1 | g)", data, subset="f != 'c'")
    assert fit.coef["f[c]"] == -np.inf and (fit.fitted[data["f"] == "c"] == 0).all()
    assert [fit.loglik, *fit.coef[:3], *fit.se[:3]] == approx([rest.loglik, *rest.coef, *rest.se], rel=1e-4)
    lower, upper = fit.confint(method="profile").loc["f[c]"]
    held = sl.mixed(f"y ~ x + I(f == 'b') + offset({upper} * (f == 'c')) + (1 | g)", data)
    assert lower == -np.inf and 2 * (fit.loglik - held.loglik) == approx(3.8415, abs=1e-3)
    with pytest.raises(sl.SeparationError, match="x predicts"):
        sl.mixed("I(x > 0) ~ x + f + (1 | g)", grouped)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x + (1 | one)", {}, "'one' has only one level"),
        ("y ~ x + (1 | row)", {}, "only one row"),
        ("size ~ x + (1 | row)", {}, "apart from the residual variance"),
        ("y ~ x + (1 | g) + (1 | region:g)", {}, "cannot identify the variance"),
        ("y ~ x + (1 | g) + (x | g)", {}, "twice"),
        ("y ~ x + (region | g)", {}, "cannot identify"),
        ("y ~ x + (one | g)", {}, "effect of one by g"),
        ("y ~ region + (1 | region)", {}, "not both"),
        ("I(g > 9) ~ x + (1 | g)", {}, "never varies within a group of g"),
        ("g ~ x + (1 | g)", {}, "no residual variance"),
        ("I(2 * x) ~ x + (1 | g)", {}, "perfectly"),
        ("y ~ x", {}, "no random effects"),
        ("f ~ x + (1 | g)", {}, "3 classes"),
        ("size ~ x + (1 | g)", {"family": "poisson"}, "whole counts"),
        ("y ~ x + (1 | g)", {"family": "gamma"}, "Choose from"),
        ("y ~ x + (1 | g)", {"link": "log"}, "'cloglog'"),
        ("y ~ x + (x | g)", {"quadrature": 9}, "one grouping factor with one effect"),
        ("y ~ x + (1 | g)", {"quadrature": 0}, "whole number"),
        ("y ~ x + (1 | g)", {"sampling_weights": "one"}, "cannot take sampling weights"),
        ("y ~ x + (f * factor(h) | g) + (x + size | h)", {}, "the limit is 20"),
    ],
)
def test_refusals(grouped, formula, options, words):
    assert words in message(sl.mixed, formula, grouped.assign(one=1, row=grouped.index), **options)


def test_counts_may_have_an_effect_for_each_row(grouped):
    fit = sl.mixed("count ~ x + (1 | row)", grouped.assign(row=[f"r{k}" for k in range(240)]), family="poisson")
    assert fit.variance_tests()["p"].iloc[0] < 1e-6


def test_one_group_typed_in_two_ways(grouped):
    data = grouped.assign(region=grouped["region"].mask(grouped.index == 0, "V"))
    assert "differ in case" in message(sl.mixed, "y ~ x + (1 | region)", data)


def test_a_rate_with_its_exposure_is_a_count_with_an_offset(grouped):
    data = grouped.assign(time=1 + grouped["h"] / 3)
    count = sl.mixed("count ~ x + offset(log(time)) + (1 | g)", data, family="poisson")
    rate = sl.mixed("I(count / time) ~ x + (1 | g)", data, family="poisson", weights="time")
    assert [rate.loglik, rate.icc, *rate.se] == approx([count.loglik, count.icc, *count.se], rel=1e-5)


def test_fewer_groups_than_fixed_columns(grouped):
    assert sl.mixed("size ~ poly(x, 5) + f + (1 | region)", grouped).n_groups == {"region": 5}


def test_too_many_crossed_groups():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.integers(6000, size=(20_000, 3)), columns=["y", "a", "b"])
    assert "the limit is 5,000" in message(sl.mixed, "y ~ (1 | a) + (1 | b)", data)


def test_dask_is_refused_for_fitting_and_taken_for_prediction(grouped):
    parts = dd.from_pandas(grouped, npartitions=2)
    assert "all the rows of a group" in message(sl.mixed, "y ~ x + (1 | g)", parts)
    fit = sl.mixed("size ~ x + (1 | g)", grouped)
    assert fit.predict(parts).compute().to_numpy() == approx(fit.fitted.to_numpy())


def test_other_fitters_point_here(grouped):
    assert "sl.mixed" in message(sl.logit, "y ~ x + (1 | g)", grouped)


def test_groups_that_almost_decide_the_outcome():
    random = np.random.default_rng(0)
    g = np.arange(400) % 100
    data = pd.DataFrame({"g": g, "y": 20 * random.normal(size=100)[g] + random.logistic(size=400) > 0})
    fit = sl.mixed("y ~ (1 | g)", data)
    u, sd = np.linspace(-8, 8, 4001), fit.random_cov["g"].iloc[0, 0] ** 0.5
    chances, events = special.expit(fit.coef.iloc[0] + sd * u), data.groupby("g")["y"].sum().to_numpy()[:, None]
    integrals = (chances**events * (1 - chances) ** (4 - events)) @ stats.norm.pdf(u) * (u[1] - u[0])
    assert sd > 10 and fit.loglik == approx(np.log(integrals).sum(), abs=2e-4)


@pytest.mark.parametrize("spread", [1e2, 1e5, 1e6])
def test_groups_that_dwarf_the_residuals(grouped, spread):
    """In a balanced design, the mean's test is that of the groups' means."""
    data = grouped.assign(size=grouped["size"] + spread * np.sin(grouped["g"]))
    fit, groups = sl.mixed("size ~ (1 | g)", data), data.groupby("g")["size"]
    expected = [groups.var().mean() ** 0.5, groups.mean().sem(), 19]
    assert [fit.sigma, fit.se.iloc[0], fit.tidy()["df"].iloc[0]] == approx(expected, rel=1e-4)


def test_large_effects_that_move_together():
    """With the same x in every group, the coefficients' tests are those of the groups' own lines."""
    random = np.random.default_rng(0)
    g, x = np.divmod(np.arange(200), 10)
    effects = random.normal(size=(20, 2)) + 1000 * random.normal(size=(20, 1))
    data = pd.DataFrame({"g": g, "x": x, "y": effects[g, 0] + effects[g, 1] * x + random.normal(size=200)})
    fit, lines = sl.mixed("y ~ x + (x | g)", data), np.polyfit(x[:10], data["y"].to_numpy().reshape(20, 10).T, 1)
    assert [*fit.se, *fit.tidy()["df"]] == approx([*stats.sem(lines, axis=1)[::-1], 19, 19], rel=2e-3)
    assert "no residual variance" in message(sl.mixed, "I(y + 1e6 * g) ~ x + (x | g)", data)


def test_a_far_value_of_a_slopes_variable_is_not_separation(grouped):
    far = grouped.assign(x=grouped["x"].mask(grouped.index == 0, 1e4), y=grouped["y"].mask(grouped.index == 0, 1))
    fit, nearer = (sl.mixed("y ~ x + (x | g)", data) for data in (far, far.replace({"x": {1e4: 1e3}})))
    assert fit.random_cov["g"].to_numpy() == approx(nearer.random_cov["g"].to_numpy(), rel=0.05)


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_new_groups_that_are_named_by_text(grouped, dtype):
    data = grouped.assign(g=("site " + grouped["g"].astype(str)).astype(dtype))
    fit, new = sl.mixed("size ~ x + (1 | g)", data[grouped["g"] > 4]), data[grouped["g"] <= 4]
    assert fit.predict(new).equals(fit.predict(new, random="average"))
    by_text, by_number = (sl.cross_validate(sl.mixed("size ~ x + (1 | g)", each), 20) for each in (data, grouped))
    assert by_text.mse == approx(by_number.mse)


def test_padded_labels_that_are_read_as_numbers(grouped):
    fit = sl.mixed("size ~ x + (1 | g)", grouped.assign(g=grouped["g"].map("{:03}".format)))
    assert "held text in the fit" in message(fit.predict, grouped)


def test_a_code_for_missing_in_a_slope_is_named_and_the_remedy_works(grouped):
    formula = "count ~ x + (x | g)"
    coded = grouped.assign(x=grouped["x"].mask(grouped.index == 0, 99999))
    with pytest.raises(sl.StatlinError, match="x has the value 99999"):
        sl.mixed(formula, coded, family="poisson")
    mended = sl.mixed(formula, coded.replace({"x": {99999: np.nan}}), family="poisson")
    assert mended.loglik == approx(sl.mixed(formula, grouped.iloc[1:], family="poisson").loglik)
