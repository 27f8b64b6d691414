"""Overdispersion, risk ratios, boundaries and counts of classes. tests/r has R's values."""

from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from fitters import message
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx
from scipy import optimize, stats

import statlin as sl

negative_binomial = partial(sl.glm, family="negative_binomial")
FORMULA = "k ~ x + g"


def counts(n=200, seed=0):
    random = np.random.default_rng(seed)
    data = pd.DataFrame({"x": random.normal(size=n), "g": random.choice(list("abc"), n), "n": random.integers(0, 4, n)})
    k = random.poisson(np.exp(1 + data.x / 2 + (data.g == "b")) * random.gamma(2, 1 / 2, n))
    return data.assign(k=k, j=random.poisson(2, n), m=random.poisson(1, n), y=1 * (k > 5))


DATA = counts()


@settings(max_examples=8)
@given(
    seed=st.integers(0, 2**31),
    power=st.integers(-9, 9),
    family=st.sampled_from(["negative_binomial", "quasipoisson"]),
)
def test_row_order_units_reference_and_counts(seed, power, family):
    data = counts(seed=seed)
    fit = sl.glm(FORMULA, data, family=family, freq="n")
    expanded = data.loc[data.index.repeat(data.n)].sample(frac=1, random_state=0)
    other = sl.glm(FORMULA, expanded.assign(x=(expanded.x + 1000) * 10.0**power), family=family, ref={"g": "c"})
    assert_allclose(other.drop1(), fit.drop1(), rtol=1e-5)
    assert (other.deviance, other.z["x"]) == approx((fit.deviance, fit.z["x"]))


def test_the_negative_binomial_likelihood_and_its_tests():
    fit = negative_binomial(FORMULA, DATA)
    law = stats.nbinom(fit.theta, fit.theta / (fit.theta + fit.fitted))
    assert (fit.loglik, fit.n_parameters) == approx((law.logpmf(DATA.k).sum(), 5))
    for term in ("x", "g"):
        smaller = fit.update(f". ~ . - {term}")
        wanted = 2 * (fit.loglik - smaller.loglik)
        assert fit.drop1().loc[term, ["aic", "statistic"]].tolist() == approx([smaller.aic, wanted])
        assert sl.lr_test(smaller, fit).statistic == approx(wanted)
    assert sl.step(fit.update(". ~ . + n")).aic == approx(fit.aic)
    assert stats.kstest(fit.residuals("quantile"), "norm").pvalue > 0.05


def test_theta_and_its_error_match_statsmodels():
    import statsmodels.formula.api as smf

    fit, theirs = negative_binomial(FORMULA, DATA), smf.negativebinomial(FORMULA, DATA).fit(method="newton", disp=False)
    alpha = theirs.params["alpha"]
    assert (fit.theta, fit.theta_se) == approx((1 / alpha, theirs.bse["alpha"] / alpha**2))


def test_without_overdispersion_the_negative_binomial_is_the_poisson():
    data = DATA.assign(k=np.random.default_rng(0).binomial(6, 0.4 + 0.2 * (DATA.g == "b")))
    fit, poisson = negative_binomial(FORMULA, data), sl.glm(FORMULA, data, family="poisson")
    assert fit.theta == np.inf and "this is the Poisson fit" in " ".join(str(fit).split())
    assert_allclose([*fit.coef, *fit.se, fit.aic], [*poisson.coef, *poisson.se, poisson.aic + 2])
    # Without a strong term there is overdispersion again, which the test must find from the Poisson limit.
    data = DATA.assign(k=np.round(np.exp(1 + DATA.x)))
    fit = negative_binomial("k ~ x", data)
    assert fit.theta == np.inf and fit.drop1().loc["x", "aic"] == approx(fit.update(". ~ 1").aic)


def test_a_level_of_zeros_in_the_negative_binomial():
    data = DATA.assign(g=DATA.g.mask((DATA.k == 0) & (DATA.n > 1), "d"))
    with pytest.warns(sl.SeparationWarning):
        fit = negative_binomial(FORMULA, data)
    rest = negative_binomial(FORMULA, data[data.g != "d"])
    assert fit.coef["g[d]"] == -np.inf
    assert_allclose([*fit.se[:4], fit.theta, fit.loglik], [*rest.se, rest.theta, rest.loglik], rtol=1e-6)


@pytest.mark.parametrize(
    ("fitter", "formula"),
    [
        (negative_binomial, FORMULA),
        (partial(sl.glm, family="quasipoisson"), FORMULA),
        (partial(sl.glm, family="quasibinomial"), "cbind(k, j) ~ x + g"),
        (partial(sl.glm, family="binomial", link="log"), "y ~ g"),
        (sl.multinomial, "cbind(k, j, m) ~ x + g"),
    ],
)
def test_dask_and_a_model_file(fitter, formula, tmp_path):
    fit = fitter(formula, DATA)
    fit.save(tmp_path / "fit.json")
    for other in (sl.load(tmp_path / "fit.json"), fitter(formula, dd.from_pandas(DATA, npartitions=2))):
        assert str(other) == str(fit)
        assert_allclose(other.se, fit.se, rtol=1e-7)


def test_each_remedy_for_overdispersion_works():
    for formula, family, remedies in [
        (FORMULA, "poisson", ["negative_binomial", "quasipoisson"]),
        ("cbind(k, j) ~ x + g", "binomial", ["quasibinomial"]),
    ]:
        fit = sl.glm(formula, DATA.assign(j=DATA.j**2), family=family)
        attention, finding = fit.check().table.loc["Dispersion"]
        assert attention and all(f'"{remedy}"' in finding for remedy in remedies)
        for remedy in remedies:
            assert "Dispersion" not in fit.update(family=remedy).check().table.query("attention").index


def test_what_has_no_likelihood_or_needs_counts_is_refused():
    fit = sl.glm(FORMULA, DATA, family="quasipoisson")
    assert np.isnan([fit.loglik, fit.aic]).all() and "AIC" not in str(fit)
    assert "no AIC" in message(sl.step, fit) and "no distribution" in message(fit.residuals, "quantile")
    assert "offset(log(" in message(negative_binomial, "I(k / w) ~ x", DATA.assign(w=DATA.n + 1), weights="w")
    assert "'log'" in message(negative_binomial, FORMULA, DATA, link="sqrt")
    assert "quasibinomial" in message(sl.logit, "I(n / 4) ~ x", DATA)


def test_risk_ratios_and_differences_of_a_table():
    risks = DATA.groupby("g").y.mean()
    log, identity = (sl.glm("y ~ g", DATA, family="binomial", link=link) for link in ("log", "identity"))
    assert_allclose(log.ratios()["risk_ratio"], risks[1:] / risks["a"])
    assert_allclose(identity.coef[1:], risks[1:] - risks["a"])
    poisson = sl.glm("y ~ g", DATA, family="poisson")
    assert 'update(cov="HC0")' in str(poisson) and "HC0" not in str(poisson.update(". ~ . + offset(n / 9)"))
    assert_allclose(poisson.update(cov="HC0").ratios(), log.ratios(), rtol=1e-6)
    assert list(poisson.ratios())[0] == "risk_ratio" and list(poisson.update("k ~ .").ratios())[0] == "rate_ratio"


@pytest.mark.parametrize(("family", "link"), [("binomial", "log"), ("binomial", "identity"), ("poisson", "identity")])
def test_a_maximum_on_the_boundary(family, link):
    x, y = np.c_[np.ones(len(DATA)), DATA.x], 1 * (DATA.x + DATA.n / 2 > 1.2).to_numpy()
    with pytest.warns(sl.StatlinWarning, match="boundary"):
        fit = sl.glm("y ~ x", DATA.assign(y=y), family=family, link=link)

    def loss(coef):
        mean = np.exp(x @ coef) if link == "log" else x @ coef
        rest = mean.sum() if family == "poisson" else -np.log(np.maximum(1 - mean[y == 0], 1e-12)).sum()
        return rest - np.log(np.maximum(mean[y == 1], 1e-12)).sum()

    ends = {"log": (-np.inf, 0), "identity": (0, 1 if family == "binomial" else np.inf)}[link]
    bounds = optimize.LinearConstraint(x[[DATA.x.argmin(), DATA.x.argmax()]], *ends)
    best = optimize.minimize(loss, [-1.5 if link == "log" else 0.3, 0], method="SLSQP", constraints=bounds, tol=1e-12)
    assert_allclose(fit.coef, best.x, atol=1e-4)
    assert "boundary" in str(fit) and fit.check().table.loc["Boundary", "attention"]


def test_what_the_boundary_holds_fixed_has_no_standard_error():
    data = DATA.assign(y=DATA.y * (DATA.g != "a"))
    with pytest.warns(sl.StatlinWarning, match="boundary"):
        fit = sl.glm("y ~ g", data, family="binomial", link="identity")
    assert fit.se.isna().tolist() == [True, False, False]
    # With no event in n rows, the profile interval ends where -2n log(1 - p) reaches the chi-squared quantile.
    upper = -np.expm1(-stats.chi2.ppf(0.95, 1) / (2 * (data.g == "a").sum()))
    assert fit.confint(method="profile").iloc[0].tolist() == approx([0, upper], abs=1e-6)


@pytest.mark.filterwarnings("ignore::statlin.SeparationWarning")
@pytest.mark.parametrize("is_separated", [False, True])
def test_counts_of_classes_are_their_single_cases(is_separated):
    wide = DATA.assign(m=DATA.m * (DATA.g != "c")) if is_separated else DATA
    long = wide.melt(["x", "g"], ["k", "j", "m"], "class", "cases").astype({"class": pd.CategoricalDtype([*"kjm"])})
    fit = sl.multinomial("cbind(k, j, m) ~ x + g", wide, base="j")
    single = sl.multinomial("class ~ x + g", long, freq="cases", base="j")
    for name in ("coef", "se", "bic", "null_deviance", "df_resid", "pseudo_r2"):
        assert_allclose(getattr(fit, name), getattr(single, name), rtol=1e-6)
    assert_allclose(fit.drop1(), single.drop1(), rtol=1e-6)
    assert_allclose(fit.marginal_means("g"), single.marginal_means("g"), rtol=1e-6, atol=1e-9)
    assert_allclose(fit.evaluate(wide).means, single.evaluate().means)
    assert_allclose(fit.predict_proba(wide), single.predict_proba(wide), atol=1e-9)
    if not is_separated:
        assert_allclose(sl.odds_table(fit).table, sl.odds_table(single).table, rtol=1e-6)
        assert sl.cross_validate(fit).means["log_loss"] == approx(sl.cross_validate(single).means["log_loss"], rel=0.01)


def test_counts_of_classes_that_are_refused():
    assert "no cases" in message(sl.multinomial, "cbind(k, j, z) ~ x", DATA.assign(z=0))
    assert "different column" in message(sl.multinomial, "cbind(k, j, j) ~ x", DATA)
    assert "sl.multinomial" in message(sl.logit, "cbind(k, j, m) ~ x", DATA)


@pytest.fixture
def steep():
    """A risk so steep in x that some untreated row would pass 1 if it were treated."""
    random = np.random.default_rng(0)
    x, treated = random.uniform(0, 1, 600), random.integers(2, size=600)
    x[treated == 1] *= 0.5
    return pd.DataFrame({"x": x, "treated": treated, "y": random.random(600) < 0.1 + 0.8 * x + 0.35 * treated})


@pytest.mark.filterwarnings("ignore:The maximum lies on the boundary")
@pytest.mark.parametrize(("link", "scale", "back"), [("identity", "difference", float), ("log", "ratio", np.exp)])
def test_a_marginal_effect_on_the_links_own_scale_is_the_coefficient(steep, link, scale, back):
    fit = sl.glm("y ~ x + treated", steep, family="binomial", link=link)
    with pytest.warns(sl.StatlinWarning, match="outside 0 to 1"):
        fit.predict_proba(steep.assign(treated=1))
    assert fit.marginal_effects(scale=scale).loc["treated", "estimate"] == pytest.approx(back(fit.coef["treated"]))
    with pytest.warns(sl.StatlinWarning, match="the link"):
        assert fit.marginal_means("x", at={"x": [0.2, 5]})["estimate"].isna().tolist() == [False, True]


def test_advice_offers_only_what_the_fit_can_take(steep):
    def finding(fit, topic):
        return fit.check().table.loc[topic, "finding"]

    separated = steep.assign(y=steep["y"] | (steep["treated"] == 1))
    with pytest.warns(sl.SeparationWarning):
        assert "sl.logit(method=" in finding(sl.glm("y ~ treated", separated, family="binomial"), "Separation")
        assert "firth" not in finding(sl.logit("y ~ treated", separated, cov="HC0"), "Separation")
    with pytest.warns(sl.StatlinWarning, match="boundary"):
        robust = sl.glm("y ~ treated", separated, family="binomial", link="log", cov="HC0")
    assert "profile" not in finding(robust, "Boundary")

    counts = steep.assign(y=np.arange(600) ** 2 % 41, time=2.0)
    assert "negative_binomial" in finding(sl.glm("y ~ x", counts, family="poisson"), "Dispersion")
    assert "negative_binomial" not in finding(sl.glm("y ~ x", counts, family="poisson", link="sqrt"), "Dispersion")
    rates = sl.glm("I(y / time) ~ x", counts, family="poisson", weights="time")
    assert "negative_binomial" not in finding(rates, "Dispersion")
    few = sl.ordinal("I(y %% 3) ~ x + treated", counts.head(20))
    assert finding(few, "Events per parameter").endswith("Use fewer terms.")
