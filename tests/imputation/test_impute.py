import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import statlin as sl
from statlin.imputation.matching import draw_regression, match


def with_gaps(data, share=0.2, seed=0):
    random = np.random.default_rng(seed)
    return data.apply(lambda column: column.where(random.random(len(data)) > share))


def test_observed_values_and_dtypes_are_unchanged(heart):
    age = heart["age"]
    data = with_gaps(
        pd.DataFrame(
            {
                "small": heart["ldl"].astype("float32"),
                "whole": age.astype("Int16"),
                "huge": (age + 2**60).astype("Int64"),
                "flag": (heart["chd"] > 0).astype("boolean"),
                "text": heart["famhist"].astype(object),
                "grade": pd.cut(heart["sbp"], [0, 120, 140, 300, 400]),
                "day": pd.Timestamp("2020-01-01", tz="Europe/Oslo") + pd.to_timedelta(heart["typea"], "D"),
                "date": [datetime.date(2020, 1, 1) + datetime.timedelta(int(days)) for days in age],
                " arrow ": heart["obesity"].astype("float64[pyarrow]"),
                7: "same",
            }
        )
    ).set_axis(np.arange(len(heart)) // 2)
    before = data.copy()
    completed = sl.impute(data, m=2, iterations=2)
    pd.testing.assert_frame_equal(data, before)
    for frame in completed:
        assert frame.notna().all(axis=None) and frame.dtypes.equals(data.dtypes) and frame.index.equals(data.index)
        for name, column in data.items():
            assert frame[name][column.notna().to_numpy()].equals(column.dropna())
            assert set(frame[name]) == set(column.dropna())
    assert completed.imputed.to_numpy().tolist() == data.isna().to_numpy().tolist()
    assert "2020-02-" in completed.summary()


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_other_frames_come_back_as_they_came(heart, convert):
    data = with_gaps(heart[["age", "ldl", "famhist"]].astype({"age": "Int32", "famhist": object}))
    frame = sl.impute(convert(data), m=1)[0]
    assert frame.schema == convert(data).schema
    assert frame.to_pandas().to_numpy().tolist() == sl.impute(data, m=1)[0].to_numpy().tolist()


def test_a_seed_repeats_the_result_and_more_imputations_extend_it(heart):
    data = with_gaps(heart)
    few, more, other = (sl.impute(data, m=m, iterations=2, seed=seed) for m, seed in [(2, 1), (3, 1), (2, 2)])
    assert few[1].equals(more[1]) and few[1].equals(pickle.loads(pickle.dumps(few))[-1])
    assert not few[0].equals(few[1]) and not few[0].equals(other[0])


def test_threads_change_nothing(heart, monkeypatch):
    data = with_gaps(heart)
    alone = sl.impute(data, m=3, iterations=2).chains
    monkeypatch.setattr("statlin.imputation.impute.THREADED_ROWS", 0)
    assert sl.impute(data, m=3, iterations=2).chains.equals(alone)


def test_frames_share_complete_columns_but_no_edit(heart):
    data = heart.assign(ldl=with_gaps(heart)["ldl"])
    completed = sl.impute(data, m=2, iterations=1)
    first, second = completed
    if int(pd.__version__.split(".")[0]) >= 3:
        assert np.shares_memory(first["sbp"].to_numpy(), second["sbp"].to_numpy())
    first.loc[0, "sbp"] = data.loc[0, "sbp"] = -1
    assert second.loc[0, "sbp"] == completed[0].loc[0, "sbp"] == heart.loc[0, "sbp"]


@given(st.sampled_from([2.0**-600, 2.0**-3, 2.0**600]))
def test_units_change_no_donor(unit):
    data = with_gaps(sl.datasets.saheart()[["ldl", "age", "chd"]])
    plain, scaled = (sl.impute(data.assign(ldl=data["ldl"] * u), m=2, iterations=4) for u in (1, unit))
    assert (scaled[0] / [unit, 1, 1]).equals(plain[0])
    assert scaled.table["r_hat"].tolist() == approx(plain.table["r_hat"].tolist())


def test_regression_draws_have_the_variance_of_the_posterior(heart):
    columns = np.array([np.ones(len(heart)), heart["age"], heart["ldl"], heart["sbp"]])
    random = np.random.default_rng(0)
    draws = np.array([draw_regression(columns @ columns.T, len(heart), random) for _ in range(2000)])
    fit = sl.ols("sbp ~ age + ldl", heart)
    assert draws[0, 0] == approx(fit.coef.to_numpy(), rel=1e-3)
    assert draws[:, 1].std(axis=0) == approx(fit.se.to_numpy(), rel=0.05)


def test_donors_are_the_five_nearest_and_ties_are_fair():
    random = np.random.default_rng(0)
    observed = random.normal(size=50)
    for target in (-9.0, 0.1, 0.8, 9.0):
        assert set(match(observed, np.full(200, target), random)) == set(np.argsort(abs(observed - target))[:5])
    assert set(match(np.repeat([0.0, 1.0], 30), np.full(2000, 0.9), random)) == set(range(30, 60))


@pytest.mark.parametrize("levels", [2, 4, 60])
def test_imputed_levels_follow_the_predictors(levels):
    random = np.random.default_rng(0)
    code = random.integers(levels, size=3000)
    centres = random.normal(size=(levels, 12)) / 2
    x = centres[code] + random.normal(size=(3000, 12))
    data = pd.DataFrame(x).assign(group=pd.Categorical(np.where(np.arange(3000) < 1000, np.nan, code)))
    right = np.mean([frame["group"][:1000].astype(int) == code[:1000] for frame in sl.impute(data, m=3, iterations=1)])
    truth = np.exp(x @ centres.T - (centres**2).sum(axis=1) / 2)[:1000]
    assert right == approx(np.mean(truth[np.arange(1000), code[:1000]] / truth.sum(axis=1)), abs=0.03)


def test_separation_redundancy_and_rare_levels(heart):
    old = (heart["age"] > 45).astype(float)
    kind = pd.Series(np.where(heart.index == 1, "rare", heart["famhist"]))
    gap = heart.index % 3 == 0
    data = heart.assign(
        old=old.mask(gap),
        kind=kind.mask(heart.index % 4 == 0),
        twice=2 * heart["age"],
        site=np.where(heart.index == 0, "only in a gap", "main"),
    )
    frames = list(sl.impute(data, m=10, iterations=3))
    assert np.mean([frame["old"][gap] == old[gap] for frame in frames]) > 0.95
    assert np.mean([(frame["kind"] == "rare").sum() for frame in frames]) < 2


def test_copies_that_are_missing_together_keep_their_links(heart):
    weight = heart["adiposity"].mask(heart.index % 2 == 0)
    data = pd.DataFrame({"kg": weight, "lb": 2.2 * weight, "bmi": heart["obesity"].mask(heart.index % 5 > 1)})
    filled = pd.concat(frame[::2] for frame in sl.impute(data, m=5)).corr()
    assert filled.loc["kg", "lb"] > 0.99
    assert filled.loc["kg", "bmi"] == approx(heart["adiposity"].corr(heart["obesity"]), abs=0.1)


def test_more_columns_than_rows():
    data = with_gaps(pd.DataFrame(np.random.default_rng(0).normal(size=(15, 40))))
    assert sl.impute(data, m=2, iterations=2)[0].notna().all(axis=None)


def test_columns_that_cannot_take_part_are_named(heart):
    data = heart.assign(ldl=with_gaps(heart)["ldl"])
    extra = data.assign(row=heart.index, name=[f"p{i}" for i in heart.index], one=1, tags=[[1]] * len(heart))
    completed = sl.impute(extra, m=2, iterations=1)
    assert list(completed.left_out.index) == ["row", "name", "one", "tags"]
    assert "name (an identifier)" in completed.summary()
    assert completed[0]["ldl"].equals(sl.impute(data, m=2, iterations=1)[0]["ldl"])
    with pytest.warns(sl.StatlinWarning, match=r"empty \(no values\) is not imputed"):
        sl.impute(data.assign(empty=np.nan), m=1, iterations=1)


def test_columns_limits_what_is_filled_and_what_predicts(heart):
    data = with_gaps(heart)
    frame = sl.impute(data, m=1, columns=["age", "ldl"])[0]
    assert frame[["ldl", "age"]].equals(sl.impute(data[["ldl", "age"]], m=1)[0])
    assert frame["sbp"].equals(data["sbp"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"m": 0}, "m must be"),
        ({"iterations": 1.5}, "iterations must be"),
        ({"seed": -1}, "seed must be"),
        ({"columns": ["ldl", "agee"]}, "Did you mean 'age'"),
        ({"columns": "ldl"}, "two names or more"),
    ],
)
def test_bad_options(heart, options, words):
    with pytest.raises(sl.StatlinError, match=words):
        sl.impute(heart, **options)


def test_bad_data(heart):
    with pytest.raises(sl.StatlinError, match="'ldl' has infinite"):
        sl.impute(heart.assign(ldl=np.inf))
    with pytest.raises(sl.StatlinError, match="no rows"):
        sl.impute(heart[:0])
    assert sl.impute(heart, m=2)[1].equals(heart) and "for 0 rows" in sl.impute(heart).summary()


def test_the_plot_draws_each_chain(heart):
    completed = sl.impute(with_gaps(heart[["ldl", "famhist"]]), m=3, iterations=4)
    assert {ax.get_title() for ax in sl.plot.chains(completed)} == {"ldl", "famhist = Present"}
    line = sl.plot.chains(completed, "ldl").lines[2]
    assert line.get_ydata()[-1] == approx(completed[2]["ldl"][completed.imputed["ldl"]].mean())


def test_dates_stored_as_text_are_matched_as_dates():
    random = np.random.default_rng(0)
    days = random.permutation(300)
    text = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")).dt.strftime("%Y-%m-%d")
    data = pd.DataFrame({"visit": text.mask(days % 5 == 0), "age": 40 + days / 365 + random.normal(0, 0.01, 300)})
    completed = sl.impute(data, m=2, iterations=2)
    assert completed[0]["visit"].dtype == data["visit"].dtype
    assert (pd.to_datetime(completed[0]["visit"]) - pd.to_datetime(text)).abs().max() < pd.Timedelta(days=30)
    assert sl.plot.chains(completed).yaxis.get_major_formatter()(18_262, 0) == "2020-01-01"


def test_a_factor_of_many_levels_keeps_its_associations():
    random = np.random.default_rng(0)
    job, effect = random.integers(30, size=4_000), random.normal(size=30)
    fathers_job = np.where(random.random(4_000) < 0.5, job, random.integers(30, size=4_000))
    income = effect[job] + random.normal(size=4_000)
    is_missing = np.arange(4_000) % 2 == 0
    data = pd.DataFrame({"job": job, "fathers_job": fathers_job}).astype("category").assign(income=income)
    for frame in sl.impute(data.assign(job=data["job"].mask(is_missing)), m=2, iterations=2):
        drawn = frame["job"][is_missing].astype(int)
        assert np.mean(drawn == fathers_job[is_missing]) == pytest.approx(0.5 + 0.5 / 30, abs=0.07)
        assert np.polyfit(effect[drawn], income[is_missing], 1)[0] == pytest.approx(1, abs=0.1)
