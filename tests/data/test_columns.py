"""Columns in unusual dtypes and spellings give the fit of plain ones."""

import datetime
import decimal
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from fitters import message
from numpy.testing import assert_allclose

import statlin as sl

HEART = sl.datasets.saheart().head(120).astype({"famhist": str})
ROW = np.arange(len(HEART))
LIBRARIES = {
    "pandas": lambda data: data,
    "polars": pl.from_pandas,
    "lazy": lambda data: pl.from_pandas(data).lazy(),
    "arrow": pa.table,
    "dask": lambda data: dd.from_pandas(data, npartitions=2),
}
every_library = pytest.mark.parametrize("library", LIBRARIES.values(), ids=LIBRARIES)


@every_library
@pytest.mark.parametrize(("dtype", "first"), [("Int64", 10**17), ("Int64", -(10**17)), ("UInt64", 2**63 + 1)])
def test_long_identifiers_keep_every_digit(library, dtype, first):
    data = HEART.assign(site=pd.array([None, *(first + row % 4 for row in range(1, len(ROW)))], dtype=dtype))
    fit = sl.ols("sbp ~ factor(site)", library(data))
    assert_allclose(fit.coef, sl.ols("sbp ~ factor(site)", HEART.assign(site=ROW % 4)[1:]).coef)
    assert fit.coef.index[1] == f"factor(site)[{first + 1}]"


@pytest.mark.parametrize("kind", [int, decimal.Decimal])
def test_long_identifiers_as_objects_make_clusters(kind):
    sites = pd.Series([kind(10**20 + row // 3) for row in range(len(ROW))], dtype=object)
    wanted = sl.logit("chd ~ age", HEART, cluster=ROW // 3).se
    assert_allclose(sl.logit("chd ~ age", HEART.assign(site=sites), cluster="site").se, wanted)


def test_identifiers_that_floats_have_merged_are_refused():
    data = HEART.assign(site=(10**17 + ROW).astype(float))
    assert "lost their last digits" in message(sl.logit, "chd ~ age", data, cluster="site")


def test_big_endian_columns():
    data = HEART.astype({"chd": ">i4", "ldl": ">f8"})
    assert_allclose(sl.logit("chd ~ ldl", data).coef, sl.logit("chd ~ ldl", HEART).coef)


def test_a_null_in_an_arrow_dictionary_is_missing():
    words = pa.DictionaryArray.from_arrays(pa.array(ROW % 3), pa.array(["a", None, "b"]))
    table = pa.table({"y": HEART.sbp, "g": words})
    for data in (table, table.to_pandas(types_mapper=pd.ArrowDtype)):
        fit = sl.ols("y ~ g", data)
        assert (fit.n_dropped, list(fit.coef.index)) == (40, ["(Intercept)", "g[b]"])


@every_library
@pytest.mark.parametrize("term", ["I(dose <= 0.1)", "cut(dose, c(0, 0.1, 1))", "factor(dose)", "I(dose * 10 == 1)"])
def test_single_precision_is_read_as_it_was_typed(library, term):
    data = HEART.assign(dose=np.array([0.05, 0.1, 0.3])[ROW % 3])
    fit = sl.ols(f"sbp ~ {term}", library(data.astype({"dose": "float32"})))
    pd.testing.assert_series_equal(fit.coef, sl.ols(f"sbp ~ {term}", data).coef)


def test_a_number_with_a_value_label_is_refused_unless_levels_are_meant():
    data = HEART.assign(age=pd.Categorical(HEART.age.astype(object).mask(ROW < 5, "Refused")))
    assert "'Refused'" in message(sl.ols, "sbp ~ age", data)
    assert len(sl.ols("sbp ~ factor(age)", data).coef) == data.age.nunique()
    remedied = data.assign(age=pd.to_numeric(data.age, errors="coerce"))
    assert_allclose(sl.ols("sbp ~ age", remedied).coef, sl.ols("sbp ~ age", HEART[5:]).coef)
    children = pd.Categorical(np.array(["0", "1", "2", "3 or more"])[ROW % 4])
    assert len(sl.ols("sbp ~ children", HEART.assign(children=children)).coef) == 4


def test_dates():
    days = [datetime.date(2020, 1, 1 + row % 3) for row in range(len(ROW))]
    text = HEART.assign(day=[day.isoformat() for day in days])
    assert "pd.to_datetime" in message(sl.ols, "sbp ~ day", text)
    assert "to_datetime" in message(sl.ols, "sbp ~ day", dd.from_pandas(HEART.assign(day=days), npartitions=2))
    wanted = sl.ols("sbp ~ factor(day)", text).coef
    assert wanted.index[1] == "factor(day)[2020-01-02]"
    pd.testing.assert_series_equal(sl.ols("sbp ~ factor(day)", HEART.assign(day=days)).coef, wanted)
    later = sl.ols("sbp ~ I(day > '2020-01-02')", HEART.assign(day=days))
    assert_allclose(later.coef, sl.ols("sbp ~ x", HEART.assign(x=ROW % 3 == 2)).coef)


@pytest.mark.parametrize(
    "formula", ["flag ~ age", "sbp ~ flag", "sbp ~ I(flag * age) + I(!flag)", "sbp ~ I(flag == TRUE)"]
)
def test_booleans_that_dask_makes_text_stay_booleans(formula):
    data = HEART.assign(flag=(HEART.chd == 1).astype(object).mask(ROW == 3))
    fitter = sl.logit if formula.startswith("flag") else sl.ols
    fit, wanted = fitter(formula, dd.from_pandas(data, npartitions=2)), fitter(formula, data)
    pd.testing.assert_series_equal(fit.coef, wanted.coef)
    assert fit.predict(data).astype(str).equals(wanted.predict(data).astype(str)) or np.allclose(
        fit.predict(data), wanted.predict(data), equal_nan=True
    )


@pytest.mark.parametrize("mark", ["\x00", "\x1a", "\x7f", "\u200e"])
def test_a_control_character_makes_no_level(mark):
    data = HEART.assign(famhist=HEART.famhist.where(ROW % 5 > 0, HEART.famhist + mark))
    pd.testing.assert_series_equal(sl.ols("sbp ~ famhist", data).coef, sl.ols("sbp ~ famhist", HEART).coef)


@every_library
def test_a_name_finds_its_column_in_another_case(library):
    data = HEART[["chd", "age", "ldl", "sbp"]].assign(n=1 + ROW % 2)
    upper = library(data.rename(columns=str.upper))
    fit, wanted = (sl.logit("chd ~ age + . - sbp", each, freq="n") for each in (upper, data))
    assert list(fit.coef.index) == ["(Intercept)", "age", "LDL"]
    assert_allclose(fit.coef, wanted.coef)
    assert_allclose(np.asarray(wanted.predict_proba(upper)), wanted.predict_proba(data))
    assert wanted.evaluate(upper).errors == wanted.evaluate(data).errors


def test_a_fit_keeps_the_spelling_of_its_formula():
    fit = sl.logit("CHD ~ Age", HEART[["chd", "age", "ldl"]])
    assert list(fit.update(". ~ . + LDL").coef.index) == ["(Intercept)", "Age", "LDL"]
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict_proba(), fit.predict_proba())
    assert "Did you mean 'Age'" in message(fit.update, ". ~ . - AGE")


def test_names_that_only_case_tells_apart_do_not_stand_in_for_each_other():
    fit = sl.ols("sbp ~ x + X", HEART.assign(x=HEART.age, X=HEART.ldl))
    assert "no column 'X'" in message(fit.predict, {"x": [1.0]})
