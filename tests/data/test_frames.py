"""polars frames and Arrow tables give the answers of the pandas frame that holds the same values."""

import datetime
import decimal
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from fitters import CLASSIFIERS, FORMULA, message, scores

import statlin as sl

KINDS = {
    "polars": pl.from_pandas,
    "lazy": lambda data: pl.from_pandas(data).lazy(),
    "arrow": pa.Table.from_pandas,
}
kinds = pytest.mark.parametrize("convert", KINDS.values(), ids=KINDS)

N = 1200
random = np.random.default_rng(0)
Y = random.integers(0, 2, N)
WHOLE = random.integers(0, 100, N).tolist()
WORDS = [*random.choice(["low", "Mid", " high", "high", ""], N - 6).tolist(), *["rare"] * 6]
GRADES = random.choice(["low", "mid", "high"], N).tolist()
ORDER = ["mid", "unused", "low", "high"]
DATES = [datetime.date(2020, 1, 1) + datetime.timedelta(days) for days in WHOLE]
TIMES = [datetime.datetime(2020, 3, 1, tzinfo=datetime.UTC) + datetime.timedelta(hours=9 * k) for k in WHOLE]
SPANS = [datetime.timedelta(hours=k) for k in WHOLE]
MONEY = [decimal.Decimal(k) / 100 for k in WHOLE]
FLAGS = [k > 50 for k in WHOLE]
# The values, and their dtype in pandas, polars and Arrow.
DTYPES = {
    "int8": (WHOLE, float, pl.Int8, pa.int8()),
    "uint64": (WHOLE, float, pl.UInt64, pa.uint64()),
    "int128": (WHOLE, float, pl.Int128, pa.decimal256(40, 0)),
    "float32": ([k / 8 for k in WHOLE], float, pl.Float32, pa.float32()),
    "boolean": (FLAGS, "boolean", pl.Boolean, pa.bool_()),
    "decimal": (MONEY, float, pl.Decimal(9, 2), pa.decimal128(9, 2)),
    "text": (WORDS, object, pl.String, pa.string()),
    "views": (WORDS, object, pl.String, pa.string_view()),
    "bytes": ([word.encode() for word in GRADES], object, pl.Binary, pa.binary()),
    "categorical": (GRADES, "category", pl.Categorical, pa.large_string()),
    "date": (DATES, "datetime64[s]", pl.Date, pa.date32()),
    "zoned": (TIMES, "datetime64[us, UTC]", pl.Datetime("ms", "Asia/Tokyo"), pa.timestamp("ms", "Asia/Tokyo")),
    "duration": (SPANS, "timedelta64[us]", pl.Duration("us"), pa.duration("us")),
}


def assert_same_fit(found, expected):
    pd.testing.assert_series_equal(found.coef, expected.coef, rtol=1e-10)
    assert (found.nobs, found.n_dropped) == (expected.nobs, expected.n_dropped)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("name", DTYPES)
def test_dtypes_in_chunks(name, gaps):
    values, in_pandas, in_polars, in_arrow = DTYPES[name]
    values = [None if gaps and i % 50 == 0 else value for i, value in enumerate(values)]
    plain = pd.DataFrame({"y": Y, "x": pd.Series(values, dtype=object).astype(in_pandas)})
    expected, pieces = sl.logit("y ~ x", plain), [values[:500], [], values[500:]]
    polars = pl.DataFrame({"y": Y, "x": pl.concat([pl.Series(each, dtype=in_polars) for each in pieces])})
    arrow = pa.table({"y": Y, "x": pa.chunked_array(pieces, in_arrow)})
    for data in (polars, polars.lazy(), arrow):
        fit = sl.logit("y ~ x", data)
        assert_same_fit(fit, expected)
        for predicted in (fit.predict_proba(plain), expected.predict_proba(data)):
            np.testing.assert_allclose(predicted, expected.predict_proba(), rtol=1e-9)
        np.testing.assert_allclose(fit.augment()["fitted"], expected.fitted, rtol=1e-9)
        assert expected.predict(data[:0] if data is arrow else data.head(0)).empty
    np.testing.assert_allclose(expected.predict_proba(polars[:9]), expected.predict_proba()[:9], rtol=1e-9)


def test_declared_orders_are_kept():
    grades = [None, *GRADES[1:]]
    plain = pd.DataFrame({"y": Y, "x": pd.Categorical(grades, ORDER, ordered=True)})
    for data in (pl.DataFrame({"y": Y, "x": pl.Series(grades, dtype=pl.Enum(ORDER))}), pa.Table.from_pandas(plain)):
        for formula in ("y ~ x", "y ~ I(x > 'low')"):
            assert_same_fit(sl.logit(formula, data), sl.logit(formula, plain))
        assert sl.logit("y ~ x", data).augment()["x"].dtype == plain["x"].dtype


def test_chunks_with_their_own_dictionaries():
    grades = ["mid", "low", None, *sorted(GRADES[3:], reverse=True)]
    chunks = [pa.array(part).dictionary_encode() for part in (grades[:300], grades[300:])]
    expected = sl.logit("y ~ x", {"y": Y, "x": pd.Categorical(grades, ORDER)})
    assert_same_fit(sl.logit("y ~ x", pa.table({"y": Y, "x": pa.chunked_array(chunks)})), expected)


@kinds
def test_every_model(heart, convert):
    heart.loc[3, "ldl"] = np.nan
    data = convert(heart)
    for fitter in [*CLASSIFIERS.values(), lambda *given: sl.lasso(*given, lam=0.01)]:
        np.testing.assert_allclose(scores(fitter(FORMULA, data)), scores(fitter(FORMULA, heart)), rtol=1e-9)


@kinds
def test_what_is_built_on_a_fit(heart, convert):
    def results(data):
        fit = sl.logit("chd ~ ns(age, 3) + famhist", data, freq="typea")
        return [
            fit,
            fit.update(". ~ . + ldl", cluster="sbp").marginal_effects(),
            fit.evaluate(data),
            sl.cross_validate(fit, folds=3, groups="sbp"),
            sl.step(fit, scope="~ . + tobacco"),
            pickle.loads(pickle.dumps(fit)).drop1(),
            fit.augment().astype({"famhist": str}),
        ]

    assert [*map(str, results(convert(heart)))] == [*map(str, results(heart))]


@kinds
def test_a_stored_index_is_no_predictor(heart, convert, tmp_path):
    some = heart.sample(300, random_state=0)
    some.to_parquet(tmp_path / "some.parquet")
    for data in (convert(some), pl.scan_parquet(tmp_path / "some.parquet")):
        assert_same_fit(sl.logit("chd ~ .", data), sl.logit("chd ~ .", some))


def test_unused_columns_are_left_alone(heart):
    lists = pl.from_pandas(heart.astype({"famhist": str})).with_columns(
        tags=pl.concat_list("age", "sbp"), pair=pl.struct("age")
    )
    failing = lists.lazy().with_columns(bad=pl.col("famhist").cast(pl.Int64))
    for data in (lists, lists.to_arrow(), failing):
        fit = sl.logit(FORMULA, data)
        assert_same_fit(fit, sl.logit(FORMULA, heart))
        assert len(fit.predict(data)) == 462
        for name in ("tags", "pair"):
            assert f"{name!r} holds lists" in message(sl.logit, f"chd ~ {name}", data)
    assert sl.logit(FORMULA, lists).augment()["tags"][0] == [52, 160]


def test_a_query_that_changes_its_order(heart):
    """As a join or a grouping may. Columns that are read later still meet their own rows."""
    runs = iter(range(99))
    shuffled = pl.from_pandas(heart).lazy().map_batches(lambda d: d.sample(len(d), shuffle=True, seed=next(runs)))
    fit, expected = sl.logit("chd ~ age + famhist", shuffled), sl.logit("chd ~ age + famhist", heart)
    assert_same_fit(fit.update(". ~ . + ldl"), expected.update(". ~ . + ldl"))
    pd.testing.assert_frame_equal(fit.marginal_effects(), expected.marginal_effects())
    augmented = fit.augment()
    np.testing.assert_allclose(augmented["fitted"], expected.predict_proba(augmented)[1])


def test_a_file_that_changed_since_the_fit(heart, tmp_path):
    heart.to_parquet(tmp_path / "heart.parquet")
    fit = sl.logit("chd ~ age", pl.scan_parquet(tmp_path / "heart.parquet"))
    heart.assign(age=heart.age + 1).to_parquet(tmp_path / "heart.parquet")
    assert "gives other rows" in message(fit.update, ". ~ . + ldl")
    pd.testing.assert_series_equal(fit.fitted, sl.logit("chd ~ age", heart).fitted)


def test_later_edits_do_not_reach_a_fit(heart):
    data = pl.from_pandas(heart)
    fit = sl.logit("chd ~ age", data)
    data[0, "ldl"] = data[0, "age"] = 99
    assert_same_fit(fit.update(". ~ . + ldl"), sl.logit("chd ~ age + ldl", heart))


def test_columns_as_arguments(heart):
    expected = sl.logit(FORMULA, heart, sampling_weights="typea")
    for data in (pl.from_pandas(heart), pa.Table.from_pandas(heart)):
        assert_same_fit(sl.logit(FORMULA, data, sampling_weights=data["typea"]), expected)
        assert sl.roc(data["famhist"], data["age"]).auc == sl.roc(heart["famhist"], heart["age"]).auc


def test_polars_without_pyarrow():
    script = """
import sys; sys.modules["pyarrow"] = None
import polars as pl, statlin as sl
heart = sl.datasets.saheart()
data = pl.DataFrame({name: heart[name].tolist() * 3 for name in heart}).with_columns(
    old=pl.col("age") > 50, day=pl.col("sbp").cast(pl.Date), c=pl.col("famhist").cast(pl.Categorical),
    e=pl.col("famhist").cast(pl.Enum(["Present", "Absent"])), money=pl.col("typea").cast(pl.Decimal(9, 2)),
)
for frame in (data, data.lazy()):
    fit = sl.logit("chd ~ famhist + c + e + old + day + money", frame)
    print(fit.deviance, fit.augment(frame).shape[1])
"""
    expected = sl.logit("chd ~ famhist + I(age > 50) + sbp + typea", sl.datasets.saheart())
    printed = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    np.testing.assert_allclose([*map(float, printed)], [3 * expected.deviance, 19] * 2)
