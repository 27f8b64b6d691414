"""Conditional logistic regression, against closed forms and other models. tests/r has R's values."""

from itertools import combinations

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from fitters import message
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx
from scipy import special, stats

import statlin as sl

FORMULA = "y ~ x + g + strata(set)"


def matched(sets=60, size=4, cases=1, seed=0):
    random, n = np.random.default_rng(seed), sets * size
    data = pd.DataFrame({"x": random.normal(size=n), "g": random.choice(list("abc"), n), "set": np.arange(n) // size})
    utility = data.x + (data.g == "b") + random.gumbel(size=n)
    return data.assign(y=1 * (utility.groupby(data.set).rank(ascending=False) <= cases))


CHOICES, TWO_CASES, PAIRS = matched(), matched(cases=2), matched(120, 2)


def differences(pairs):
    """Each pair's case less its control, with half of them turned round so that both classes occur."""
    sign = np.where(pairs.set % 2, 1, -1)
    columns = pd.DataFrame({"x": pairs.x, "b": 1 * (pairs.g == "b"), "c": 1 * (pairs.g == "c")})
    turned = columns.mul((2 * pairs.y - 1) * sign, axis=0).groupby(pairs.set).sum()
    return turned.assign(y=turned.index % 2, set=turned.index)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cluster": "site"},
        {"sampling_weights": "w"},
        {"sampling_weights": "w", "strata": "part", "cluster": "site"},
    ],
)
def test_pairs_are_a_logistic_regression_on_differences(options):
    design = {"site": lambda t: t.set // 3, "w": lambda t: 1.5 + t.set % 4, "part": lambda t: t.site % 2}
    fit = sl.conditional_logit(FORMULA, PAIRS.assign(**design), **options)
    plain = sl.logit("y ~ 0 + x + b + c", differences(PAIRS).assign(**design), **options)
    assert_allclose(fit.tidy().iloc[:, 1:], plain.tidy().iloc[:, 1:], rtol=1e-6)


def test_robust_errors_profiles_and_tests_of_pairs():
    fit, plain = sl.conditional_logit(FORMULA, PAIRS), sl.logit("y ~ 0 + x + b + c", differences(PAIRS))
    assert_allclose(fit.update(cov="HC0").se, plain.update(cluster="set").se)
    assert_allclose(fit.update(". ~ x + g + strata(set %/% 9, set %% 9)", cov="HC0").se, fit.update(cov="HC0").se)
    assert_allclose(fit.confint(method="profile"), plain.confint(method="profile"), rtol=1e-5)
    assert_allclose(fit.drop1().loc["x"], plain.drop1().loc["x"])
    assert sl.lr_test(fit.update(". ~ . - g"), fit).p == approx(fit.anova().loc["g", "p"])
    assert "same sets" in message(sl.lr_test, sl.conditional_logit("y ~ x + strata(set %/% 2)", PAIRS), fit)
    assert (fit.df_resid, fit.null_deviance) == approx((plain.df_resid, plain.null_deviance))
    cases = fit.augment()[PAIRS.y == 1].iloc[1::2]
    assert_allclose(cases[["fitted", "lower", "upper"]], plain.augment().iloc[1::2, -3:], rtol=1e-6)


def test_one_large_table_gives_fishers_conditional_odds_ratio():
    table = pd.DataFrame({"y": [1, 1, 0, 0], "x": [1, 0, 1, 0], "n": [310, 190, 240, 460], "set": 0})
    wanted = stats.contingency.odds_ratio([[310, 190], [240, 460]]).statistic
    for data, freq in ((table, "n"), (table.loc[table.index.repeat(table.n)], None)):
        assert np.exp(sl.conditional_logit("y ~ x + strata(set)", data, freq=freq).coef["x"]) == approx(wanted)


@settings(max_examples=6)
@given(seed=st.integers(0, 2**31), power=st.integers(-9, 9), cases=st.integers(1, 3))
def test_row_order_units_reference_and_counts(seed, power, cases):
    data = matched(cases=cases, seed=seed).assign(n=np.random.default_rng(seed).integers(0, 4, 240))
    fit = sl.conditional_logit(FORMULA, data, freq="n")
    expanded = data.loc[data.index.repeat(data.n)].sample(frac=1, random_state=0)
    moved = expanded.assign(x=(expanded.x + 100 * expanded.set) * 10.0**power, set="s" + expanded.set.astype(str))
    other = sl.conditional_logit(FORMULA, moved, ref={"g": "c"})
    assert (other.bic, other.z["x"], other.n_uninformative_sets) == approx(
        (fit.bic, fit.z["x"], fit.n_uninformative_sets)
    )
    assert_allclose(other.fitted, fit.fitted[other.fitted.index], atol=1e-7)


def test_choices_are_a_softmax_within_each_set():
    fit = sl.conditional_logit(FORMULA, CHOICES)
    new = pd.DataFrame({"x": [0, 1, 0.5, 2, 3, 1, np.nan], "g": "a", "set": ["p", "q", "p", "q", "q", None, "q"]})
    chances = fit.predict_proba(new)[1]
    for rows in ([0, 2], [1, 3, 4]):
        assert_allclose(chances[rows], special.softmax(new.x[rows] * fit.coef["x"]))
    assert chances[5:].isna().all() and fit.predict(new)[:5].tolist() == [0, 0, 1, 0, 1]
    assert_allclose(fit.predict_proba(CHOICES.drop(columns="y")), fit.predict_proba())
    assert "baseline" in message(fit.marginal_effects)


def test_with_several_cases_the_chances_are_given_their_number():
    fit, first = sl.conditional_logit(FORMULA, TWO_CASES), TWO_CASES[:4]
    odds = np.exp(fit.model_matrix(first).to_numpy()[:, 1:] @ fit.coef.to_numpy())
    weights = {pair: odds[list(pair)].prod() for pair in combinations(range(4), 2)}
    wanted = [sum(weight for pair, weight in weights.items() if i in pair) / sum(weights.values()) for i in range(4)]
    assert_allclose(fit.predict_proba(first)[1], wanted)
    assert fit.predict().groupby(TWO_CASES.set).sum().eq(2).all()
    assert "need 'y'" in message(fit.predict, first.drop(columns="y"))


def test_sets_and_columns_without_information_are_named():
    data = CHOICES.assign(y=CHOICES.y.where(CHOICES.set > 1, CHOICES.set), age=CHOICES.set * 1.1)
    fit, rest = sl.conditional_logit("y ~ x + g + age + strata(set)", data), sl.conditional_logit(FORMULA, data[8:])
    assert_allclose([*fit.coef[:3], fit.loglik], [*rest.coef, rest.loglik])
    assert (fit.n_sets, fit.n_uninformative_sets, list(fit.aliased)) == (60, 2, ["age"])
    report = " ".join(str(fit).split())
    assert "2 sets of only cases or only controls: 0 and 1" in report and "age is constant within every set" in report
    assert fit.fitted.isna().sum() == 8 and fit.evaluate().errors == rest.evaluate().errors
    with pytest.warns(sl.StatlinWarning, match="4 new rows"):
        assert (
            fit.predict_proba(data[8:16].assign(age=[1, 1, 1, 2, 3, 3, 3, 3]))[1].isna().tolist()
            == [True] * 4 + [False] * 4
        )


@pytest.mark.parametrize("data", [CHOICES, TWO_CASES])
def test_a_level_that_only_controls_have(data):
    data = data.assign(g=data.g.mask((data.y == 0) & (data.index % 23 == 0), "d"))
    with pytest.warns(sl.SeparationWarning, match=r"separation: g\[d\] has no finite"):
        fit = sl.conditional_logit(FORMULA, data)
    rest = sl.conditional_logit(FORMULA, data[data.g != "d"])
    assert fit.coef["g[d]"] == -np.inf
    assert_allclose([*fit.coef[:3], *fit.se[:3], fit.loglik], [*rest.coef, *rest.se, rest.loglik], rtol=1e-6)
    assert_allclose(fit.fitted, rest.fitted.reindex(data.index, fill_value=0), atol=1e-8)
    with pytest.raises(sl.SeparationError):
        sl.conditional_logit(FORMULA, data.assign(x=data.y + data.set))


def test_a_model_file_a_search_and_folds(tmp_path):
    fit = sl.conditional_logit(FORMULA, CHOICES)
    fit.save(tmp_path / "fit.json")
    loaded = sl.load(tmp_path / "fit.json")
    assert str(loaded) == str(fit)
    pd.testing.assert_frame_equal(loaded.augment(CHOICES).drop(columns="outside"), fit.augment())
    wider = sl.conditional_logit("y ~ x + g + noise + strata(set)", CHOICES.assign(noise=np.sin(np.arange(240))))
    assert sl.step(wider).aic == approx(fit.aic)
    assert sl.cross_validate(fit).predicted.groupby(CHOICES.set).sum().eq(1).all()
    assert sl.conditional_logit("y ~ strata(set)", CHOICES).loglik == approx(-60 * np.log(4))


def test_refusals():
    data = CHOICES.assign(row=np.arange(240), w=np.linspace(1, 2, 240))
    assert "strata(set)" in message(sl.conditional_logit, "y ~ x", data)
    assert "nothing to compare" in message(sl.conditional_logit, "y ~ x + strata(row)", data)
    assert "freq=" in message(sl.conditional_logit, "cbind(y, 1 - y) ~ x + strata(set)", data)
    assert "differ within a set" in message(sl.conditional_logit, FORMULA, data, sampling_weights="w")
    assert "whole sets" in message(sl.conditional_logit, FORMULA, data, cluster="g")
    remote = dd.from_pandas(data, npartitions=7)
    assert "compute" in message(sl.conditional_logit, FORMULA, remote)
    assert "compute" in message(sl.conditional_logit(FORMULA, data).predict, remote)


def test_the_order_of_the_rows_does_not_break_ties():
    """Cases are usually listed first, so a rule that took the earlier row would read the outcome."""
    exposed = [1, 0] * 6 + [0, 1] * 2 + [1, 1] * 5
    pairs = pd.DataFrame({"pair": np.arange(13).repeat(2), "case": [1, 0] * 13, "exposed": exposed})
    fit = sl.conditional_logit("case ~ exposed + strata(pair)", pairs)
    assert fit.predict().tolist() == exposed[:16] + [0] * 10
    assert fit.predict(pairs[::-1]).sort_index().tolist() == fit.predict().tolist()
