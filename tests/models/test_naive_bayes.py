"""Naive Bayes against e1071 and against its definition."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from fitters import message
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import statlin as sl


def by_definition(data, numbers, factors, laplace):
    logs = []
    for _, own in data.groupby("y"):
        log = np.log(len(own)) + stats.norm.logpdf(data[numbers], own[numbers].mean(), own[numbers].std()).sum(axis=1)
        for name in factors:
            cells = own[name].value_counts().reindex(data[name].unique(), fill_value=0) + laplace
            log += np.log(data[name].map(cells / cells.sum()).replace(0, 0.001).to_numpy())
        logs.append(log)
    return special.softmax(np.transpose(logs), axis=1)


def some_rows(seed, n=240):
    random = np.random.default_rng(seed)
    y = np.arange(n) % 3
    few, many = np.minimum(random.integers(3, size=n) + (y == 0), 2), random.integers(25, size=n) + y
    return pd.DataFrame({"y": y, "x": random.normal(y, 1 + y), "z": random.normal(size=n)}).assign(
        few=[f"f{k}" for k in few], many=[f"m{k}" for k in many]
    )


def test_the_values_of_e1071(heart):
    fit = sl.naive_bayes("famhist ~ age + ldl + tobacco", heart)
    assert_allclose(
        fit.predict_proba(heart.iloc[[55, 70, 133]])["Absent"], [0.32437301548, 0.91674878301, 0.39549703027]
    )


@pytest.mark.parametrize("laplace", [0, 0.5, 1])
@pytest.mark.parametrize("terms", ["x + z + few + many", "0 + ordered(few) + z + C(many, contr.sum) + x"])
def test_the_definition(terms, laplace):
    data = some_rows(0)
    found = sl.naive_bayes(f"y ~ {terms}", data, laplace=laplace).predict_proba()
    assert_allclose(found, by_definition(data, ["x", "z"], ["few", "many"], laplace), atol=1e-10)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([1e-9, 1.0, 1e9]), st.sampled_from([0, 1e6]))
def test_units_order_reference_and_counts_change_nothing(seed, unit, shift):
    data = some_rows(seed, 90).assign(n=lambda rows: rows.index % 4 + 1)
    expected = sl.naive_bayes("y ~ x + few", data.loc[data.index.repeat(data.n)]).predict_proba(data)
    moved = data.assign(x=(data.x + shift) * unit)
    fit = sl.naive_bayes("y ~ x + few", moved[::-1], freq="n", ref={"few": "f2"})
    assert_allclose(fit.predict_proba(moved), expected, atol=1e-7)


def test_a_narrow_class_far_from_the_others():
    data = some_rows(1)
    data["x"] = np.where(data.y == 0, 1e6 + data.x * 1e-3, data.x)
    assert_allclose(sl.naive_bayes("y ~ x", data).deviations["x"], data.groupby("y").x.std(), rtol=1e-6)


def test_dask_gives_the_same():
    data = some_rows(2).sort_values("y", ignore_index=True)
    fit = sl.naive_bayes("y ~ .", dd.from_pandas(data, npartitions=4))
    assert_allclose(fit.predict_proba(data), by_definition(data, ["x", "z"], ["few", "many"], 1), atol=1e-10)


def test_what_has_no_density():
    data = some_rows(3).assign(one=0.1, flat=lambda rows: rows.x.where(rows.y != 1, 0.3))
    assert_allclose(*(sl.naive_bayes(formula, data).predict_proba() for formula in ("y ~ x + one", "y ~ x")))
    assert "'flat' is constant within the class 1" in message(sl.naive_bayes, "y ~ flat", data)
    assert "one row in the class 2" in message(sl.naive_bayes, "y ~ x", data[:5])
    assert "no interactions: x:few" in message(sl.naive_bayes, "y ~ x * few", data)
