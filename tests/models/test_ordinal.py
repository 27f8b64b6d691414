"""Ordinal regression, against closed forms and other models. tests/r has R's values."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from fitters import message
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx
from scipy import special

import statlin as sl

NAMES = ["none", "mild", "severe", "fatal"]
FORMULA = "y ~ x + g"
LINKS = ["logit", "probit", "cloglog"]


def ratings(n=300, seed=0):
    random = np.random.default_rng(seed)
    data = pd.DataFrame({"x": random.normal(size=n), "g": random.choice(list("abc"), n)})
    latent = data.x + (data.g == "b") + random.logistic(size=n)
    return data.assign(y=np.digitize(latent, [-1, 0.3, 1.5]), n=random.integers(0, 4, n))


DATA = ratings()


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_two_classes_are_a_binomial_regression(heart, link):
    fit = sl.ordinal("chd ~ age + famhist", heart, link=link)
    binomial = sl.glm("chd ~ age + famhist", heart, family="binomial", link=link)
    assert_allclose([-fit.thresholds.iloc[0], *fit.coef], binomial.coef)
    assert_allclose(fit.predict_proba(), binomial.predict_proba())
    assert "only one threshold" in message(fit.proportional_odds_test)


def test_without_predictors_the_thresholds_are_the_cumulative_shares():
    fit, below = sl.ordinal("y ~ 1", DATA), DATA.y.value_counts(normalize=True).sort_index().cumsum()[:-1]
    assert_allclose(fit.thresholds, special.logit(below))
    assert_allclose(fit.thresholds_se, 1 / np.sqrt(len(DATA) * below * (1 - below)))
    assert fit.coef.empty and list(fit.thresholds.index) == ["0|1", "1|2", "2|3"] and "Threshold" in str(fit)
    assert_allclose(sl.ordinal("y ~ 0 + x + g", DATA).coef, sl.ordinal(FORMULA, DATA).coef)


def test_the_order_comes_from_numbers_a_categorical_or_the_keyword():
    fit, text = sl.ordinal(FORMULA, DATA), DATA.assign(y=np.take(NAMES, DATA.y))
    listed = sl.ordinal(FORMULA, text, order=["unseen", *NAMES])
    declared = sl.ordinal(FORMULA, text.astype({"y": pd.CategoricalDtype(NAMES, ordered=True)}))
    for other in (listed, declared):
        assert list(other.classes) == list(other.predict_proba()) == NAMES
        assert_allclose(other.predict_proba(), fit.predict_proba())
        assert other.evaluate(text).errors == fit.evaluate().errors
    assert_allclose(sl.ordinal(FORMULA, DATA, order=[3, 2, 1, 0]).coef, -fit.coef)
    for unordered in (text, text.astype({"y": pd.CategoricalDtype(NAMES)})):
        assert "order=" in message(sl.ordinal, FORMULA, unordered)
    assert "'fatal'" in message(sl.ordinal, FORMULA, text, order=NAMES[:3])
    assert "'mild'" in message(sl.ordinal, FORMULA, text, order=[*NAMES, "mild"])
    assert "takes a list" in message(sl.ordinal, FORMULA, text, order=set(NAMES))


@settings(max_examples=6)
@given(seed=st.integers(0, 2**31), power=st.integers(-9, 9), link=st.sampled_from(LINKS))
def test_row_order_units_reference_and_counts(seed, power, link):
    data = ratings(seed=seed)
    fit = sl.ordinal(FORMULA, data, link=link, freq="n")
    expanded = data.loc[data.index.repeat(data.n)].sample(frac=1, random_state=0)
    other = sl.ordinal("y ~ I((x + 1000) * k) + g", expanded, link=link, ref={"g": "c"}, env={"k": 10.0**power})
    assert_allclose(other.predict_proba(data), fit.predict_proba(data), atol=1e-8)
    assert_allclose(other.proportional_odds_test(), fit.proportional_odds_test(), rtol=1e-5, atol=1e-7)
    assert (other.bic, other.z.iloc[0]) == approx((fit.bic, fit.z["x"]))


@pytest.mark.parametrize("link", LINKS)
def test_probabilities_keep_their_digits_far_from_the_data(link):
    fit = sl.ordinal("y ~ x", DATA, link=link)
    new = {"x": [-6.0, 0.0, 25.0]}
    p = fit.predict_proba(new).to_numpy()
    assert (p > 0).all() or link == "cloglog"
    assert_allclose(p.sum(axis=1), 1)
    assert_allclose(np.exp(fit.decision_function(new)), p, rtol=1e-9)
    assert fit.predict(new).tolist() == p.argmax(axis=1).tolist()


def test_marginal_means_by_a_numerical_delta_method():
    from statsmodels.miscmodels.ordinal_model import OrderedModel
    from statsmodels.tools.numdiff import approx_fprime

    x = DATA[["x"]].assign(b=1.0 * (DATA.g == "b"), c=1.0 * (DATA.g == "c"))
    theirs = OrderedModel(DATA.y, x, distr="logit").fit(method="newton", disp=False)

    def means(parameters):
        return theirs.model.predict(parameters, x.assign(b=1.0, c=0.0).to_numpy()).mean(axis=0)

    gradient = approx_fprime(theirs.params.to_numpy(), means, centered=True)
    ours = sl.ordinal(FORMULA, DATA).marginal_means("g").xs("b", level=1)
    assert_allclose(ours["estimate"], means(theirs.params.to_numpy()), rtol=1e-6)
    assert_allclose(ours["se"], np.sqrt(np.diag(gradient @ theirs.cov_params().to_numpy() @ gradient.T)), rtol=1e-4)


def test_a_level_that_is_all_in_the_lowest_class():
    data = DATA.copy()
    data.loc[data.index[data.y == 0][:6], "g"] = "d"
    with pytest.warns(sl.SeparationWarning, match=r"separation: g\[d\] has no finite"):
        fit = sl.ordinal(FORMULA, data)
    rest = sl.ordinal(FORMULA, data[data.g != "d"])
    assert fit.coef["g[d]"] == -np.inf
    assert_allclose([*fit.coef[:3], *fit.thresholds, *fit.se[:3]], [*rest.coef, *rest.thresholds, *rest.se], rtol=1e-6)
    assert fit.predict_proba({"x": [9], "g": ["d"]}).to_numpy().tolist() == [[1, 0, 0, 0]]
    with pytest.raises(sl.SeparationError, match="x predicts"):
        sl.ordinal(FORMULA, DATA.assign(x=DATA.y + DATA.n / 9))


def test_the_test_of_proportional_odds():
    # With one factor, effects at each threshold make the saturated model, which is the multinomial.
    fit = sl.ordinal("y ~ g", DATA)
    assert fit.proportional_odds_test().loc["g", "statistic"] == approx(
        fit.deviance - sl.multinomial("y ~ g", DATA).deviance
    )
    random = np.random.default_rng(1)
    spread = DATA.assign(y=np.digitize(random.logistic(size=len(DATA)) * (1 + 5 * (DATA.g == "a")), [-1.5, 0, 1.5]))
    for options in ({}, {"cov": "HC0"}):
        assert sl.ordinal(FORMULA, spread, **options).proportional_odds_test()["p"].lt(0.001).tolist() == [False, True]
    assert sl.ordinal(FORMULA, spread).check().table.loc["Equal effects at all thresholds", "attention"]
    with pytest.warns(sl.StatlinWarning, match="no test for g"):
        gap = sl.ordinal(FORMULA, DATA[(DATA.g != "a") | (DATA.y != 1)]).proportional_odds_test()
    assert gap["p"].isna().tolist() == [False, True]


def test_hundreds_of_classes():
    data = ratings(1500).assign(y=lambda t: (t.x + np.sin(t.index)).rank(method="first") // 4)
    fit = sl.ordinal(FORMULA, data)
    assert len(fit.thresholds) == 375 and fit.thresholds.is_monotonic_increasing and "first 20 of 375" in str(fit)
    assert fit.marginal_effects()["estimate"].groupby(level=1).sum().tolist() == approx([0, 0, 0], abs=1e-9)


def test_dask_a_model_file_and_a_search(tmp_path):
    fit = sl.ordinal(FORMULA, DATA, cluster="n")
    remote = sl.ordinal(FORMULA, dd.from_pandas(DATA.sort_values("y"), npartitions=3), cluster="n")
    fit.save(tmp_path / "fit.json")
    loaded = sl.load(tmp_path / "fit.json")
    for other in (remote, loaded):
        assert_allclose([*other.se, *other.thresholds_se], [*fit.se, *fit.thresholds_se], rtol=1e-7)
        assert_allclose(other.augment(DATA).iloc[:, 4:16], fit.augment().iloc[:, 4:], rtol=1e-7)
    assert str(loaded) == str(fit)
    assert sl.step(sl.ordinal("y ~ x + g + n", DATA)).aic == approx(sl.ordinal(FORMULA, DATA).aic)


def test_sentences_speak_of_higher_classes():
    assert "the odds of a higher class of y are" in sl.ordinal(FORMULA, DATA).interpret()
    assert "the latent score of y is" in sl.ordinal(FORMULA, DATA, link="probit").interpret()
