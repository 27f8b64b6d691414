"""A fit keeps its answer when the data under it change, or says that they did."""

import copy
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from fitters import message
from numpy.testing import assert_allclose

import statlin as sl


def some_columns(n):
    random = np.random.default_rng(0)
    x, z = random.normal(size=(2, n))
    return {"y": (random.logistic(size=n) < x) * 1.0, "x": x, "z": z.round()}


def swap_two(values):
    values[[3, -1]] = values[[-1, 3]]


EDITS = [lambda values: values.put(7, 9.0), lambda values: np.negative(values, out=values), swap_two]


@pytest.mark.parametrize("edit", EDITS, ids=["one value", "signs", "order"])
@pytest.mark.parametrize("wrap", [lambda columns: pd.DataFrame(columns, copy=False), pa.table], ids=["NumPy", "Arrow"])
@pytest.mark.parametrize("n", [300, 70_000])
def test_an_edited_buffer_is_noticed(n, wrap, edit):
    columns = some_columns(n)
    fit = sl.logit("y ~ x + z", wrap(columns))
    before, errors = fit.predict_proba({"x": 1, "z": 0}), fit.evaluate().errors
    original = columns["x"].copy()
    edit(columns["x"])
    for call in (fit.evaluate, fit.residuals, fit.drop1, fit.update, fit.marginal_effects, lambda: pickle.dumps(fit)):
        assert "'x' has changed" in message(call)
    assert fit.predict_proba({"x": 1, "z": 0}).equals(before)
    columns["x"][:] = original
    assert fit.evaluate().errors == errors


@pytest.mark.parametrize("first", [0.0, np.nan, 1e30], ids=["plain", "a gap", "a huge value"])
def test_a_small_edit_is_noticed_whatever_else_the_column_holds(first):
    columns = some_columns(5_000)
    columns["x"][0] = first
    fit = sl.ols("z ~ x", pd.DataFrame(columns, copy=False))
    columns["x"][11] += 1e-6
    assert "'x' has changed" in message(fit.residuals)


def test_a_vector_in_env_is_copied(heart):
    env = {"v": heart.ldl.to_numpy(copy=True), "knots": [30, 50]}
    fit = sl.logit("chd ~ v + ns(age, knots = knots)", heart, env=env)
    env["v"][:200], env["knots"][0] = 15, 20
    expected = sl.logit("chd ~ ldl + ns(age, knots = c(30, 50))", heart)
    assert_allclose(fit.fitted, expected.fitted)
    assert_allclose(fit.update(cov="HC0").coef, expected.coef)


def test_a_deep_copy_keeps_the_other_columns(heart):
    assert "ldl" in copy.deepcopy({"fit": sl.logit("chd ~ age", heart)})["fit"].update(". ~ . + ldl").coef


def test_rewritten_files_are_noticed(heart, tmp_path):
    heart.to_parquet(tmp_path / "heart.parquet")
    fit = sl.logit("chd ~ ldl + famhist", dd.read_parquet(tmp_path / "heart.parquet"))
    loaded = pickle.loads(pickle.dumps(fit))
    heart.assign(ldl=heart.ldl.to_numpy()[::-1]).to_parquet(tmp_path / "heart.parquet")
    for call in (fit.evaluate, fit.residuals, fit.update, loaded.drop1):
        assert "has changed" in message(call)
    assert not fit.augment(heart)["outside"].any()


def test_a_query_that_differs_between_passes_is_refused(heart):
    unstable = dd.from_pandas(heart, npartitions=2).map_partitions(lambda part: part.sample(frac=0.8), meta=heart[:0])
    assert "persist" in message(sl.logit, "chd ~ ldl", unstable)


def test_the_pickle_of_a_dask_fit_holds_only_its_columns(heart):
    fit = sl.logit("chd ~ age", dd.from_pandas(heart.assign(name="confidential"), npartitions=3))
    stored = pickle.dumps(fit)
    assert b"confidential" not in stored
    assert pickle.loads(stored).evaluate().errors == fit.evaluate().errors


def test_quantile_residuals_do_not_depend_on_the_partitions(heart):
    expected = sl.logit("chd ~ age", heart).residuals("quantile")
    lazy = sl.logit("chd ~ age", dd.from_pandas(heart, npartitions=4)).residuals("quantile")
    last = lazy.partitions[3].compute()
    assert_allclose(last, expected[last.index], atol=1e-8)
