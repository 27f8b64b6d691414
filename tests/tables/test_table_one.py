"""The descriptive table, against pandas, closed forms and R."""

import numpy as np
import pandas as pd
import pytest
from fitters import message
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import statlin as sl

FORMULA = "chd ~ age + alcohol + famhist + cut(sbp, c(0, 120, 140, Inf))"


def test_numbers_and_shares(heart):
    heart = heart.assign(age=heart.age.mask(heart.index % 7 == 0))
    table = sl.table_one(FORMULA, heart).table
    groups = {"Overall": heart, "chd = 0": heart[heart.chd == 0], "chd = 1": heart[heart.chd == 1]}
    for name, rows in groups.items():
        age = rows.age.dropna()
        quartiles = np.quantile(age, [0.5, 0.25, 0.75], method="averaged_inverted_cdf")
        expected = [len(age), age.mean(), age.std(), *quartiles, len(rows) - len(age)]
        assert table[name].loc["age"].dropna().tolist() == approx(expected)
        present = rows.famhist == "Present"
        assert table[name].loc["famhist[Present]", ["n", "share"]].tolist() == approx([present.sum(), present.mean()])


def test_standardised_differences(heart):
    smd = sl.table_one(FORMULA, heart).table["smd"].dropna()
    age = heart.groupby("chd").age
    assert smd["age"] == approx(np.ptp(age.mean()) / np.sqrt(age.var().mean()))
    for name, levels in zip(smd.index[2:], [heart.famhist, pd.cut(heart.sbp, [0, 120, 140, np.inf])]):
        p, q = pd.crosstab(heart.chd, levels, normalize="index").to_numpy()[:, 1:]
        covariance = (np.diag(p + q) - np.outer(p, p) - np.outer(q, q)) / 2
        assert smd[name] == approx(np.sqrt((p - q) @ np.linalg.solve(covariance, p - q)))


def test_three_groups_average_their_pairs(heart):
    heart = heart.assign(g=heart.index % 3)
    pairs = [sl.table_one("g ~ age + famhist", heart, subset=f"g != {g}").table["smd"] for g in range(3)]
    pd.testing.assert_series_equal(sl.table_one("g ~ age + famhist", heart).table["smd"], sum(pairs) / 3)


@settings(derandomize=True, max_examples=8, deadline=None)
@given(st.integers(0, 1000))
def test_counts_equal_expanded_rows_in_any_order(seed):
    heart = sl.datasets.saheart().head(60)
    k = np.random.default_rng(seed).integers(0, 4, len(heart))
    counted = sl.table_one(FORMULA, heart, freq=k)
    expanded = sl.table_one(FORMULA, heart.loc[heart.index.repeat(k)].sample(frac=1, random_state=seed))
    pd.testing.assert_frame_equal(counted.table, expanded.table)


@pytest.mark.parametrize("scale", [1e-3, 1, 230])
def test_sampling_weights_follow_r_at_any_scale(heart, scale):
    """svymean, svyvar and svyquantile, for svydesign(~1, weights = ~typea)."""
    first = sl.table_one("~ ldl + famhist", heart, sampling_weights=heart.typea * scale)
    table = first.table["Overall"]
    assert table.loc["ldl", ["mean", "sd", "median", "q1", "q3"]].tolist() == approx(
        [4.7571521154, 2.0832027711, 4.37, 3.29, 5.8]
    )
    assert table.loc["famhist[Present]", ["n", "share"]].tolist() == approx([192, 0.41966250917])
    assert "Counts are unweighted" in str(first)


def test_the_report(heart):
    data = heart.assign(
        old=(heart.age > 50).astype(int).mask(heart.index < 3),
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(heart.age, "D"),
        dose=heart.ldl / 1000,
        chd=heart.chd.mask(heart.index == 9),
        empty=np.nan,
    )
    labels = {"chd[1]": "Cases", "old": "Over 50", "old[1]": "Yes"}
    report = sl.table_one("chd ~ age + alcohol + old + day + dose + empty", data, labels=labels).summary()
    for words in [
        "Overall chd = 0 Cases SMD n 461 302 159",
        "age, mean (SD) 42.8 (14.6)",
        "alcohol, median (Q1 to Q3)",
        "Over 50, n (%)",
        "Missing 3 1 2",
        "day, median (Q1 to Q3) 2020-02-15",
        "0.0043 (0.0033 to 0.0058)",
        "1 row dropped for missing values of chd.",
    ]:
        assert words in report
    assert "alcohol, mean" in sl.table_one("~ alcohol", data, median=False).summary()
    assert "age, median" in sl.table_one("~ age", data, median="age").summary()


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("age ~ sbp", {}, "groups"),
        ("chd ~ age * famhist", {}, "interaction(a, b)"),
        ("chd ~ ns(age, 3)", {}, "several columns"),
        ("chd ~ name", {}, "too many"),
        ("chd ~ age", {"median": ["agee"]}, "'age'"),
        ("chd ~ age", {"labels": {"agee": "x"}}, "agee"),
        ("chd ~ age", {"subset": "age > 200"}, "No row"),
        ("chd ~ log(alcohol)", {}, "infinite"),
    ],
)
def test_refusals(heart, formula, options, words):
    assert words in message(sl.table_one, formula, heart.assign(name=[f"n{i}" for i in heart.index]), **options)
