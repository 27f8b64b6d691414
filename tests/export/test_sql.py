"""A model's SQL, run in DuckDB and SQLite, gives the predictions of the fit."""

import contextlib
import sqlite3
from functools import partial

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot
from fitters import CLASSIFIERS, message
from numpy.testing import assert_allclose

import statlin as sl

HEART = sl.datasets.saheart().astype({"famhist": object}).head(240)
HEART = HEART.assign(
    g=np.array(list("pqrs"), dtype=object)[HEART.typea % 4],
    k=HEART.typea % 3,
    flag=HEART.obesity > 25,
    gap=HEART.adiposity.where(HEART.age > 20),
    word=HEART.famhist.where(HEART.age > 20),
    size=pd.cut(HEART.obesity, [0, 23, 27, 99], labels=["small", "mid", "large"]),
    numeral=(HEART.typea % 5).astype(str),
    other=np.array(list("pq"), dtype=object)[HEART.age % 2],
    site=HEART.sbp // 12,
)
NEW = HEART.head(40).copy()
NEW.loc[0, "age"], NEW.loc[1, "age"], NEW.loc[2, "ldl"] = 3, 95, np.nan
NEW.loc[3, "famhist"], NEW.loc[4, "famhist"], NEW.loc[5, "famhist"] = None, "Unknown", " Present "
NEW.loc[6, "g"], NEW.loc[7, "g"], NEW.loc[8, "k"], NEW.loc[9, "ldl"] = "z", "", 7, -1.0
DUCKDB = duckdb.connect(config={"threads": 1})


def run(fit, rows, dialect, **options):
    """A column for each of a fit's expressions."""
    sql = fit.to_sql(dialect, **options)
    query = f"SELECT {', '.join(sql.values()) if isinstance(sql, dict) else sql} FROM new_rows"
    if dialect == "duckdb":
        DUCKDB.register("new_rows", rows)
        return np.array(DUCKDB.execute(query).fetchall(), dtype=float)
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("new_rows", database)
        return np.array(database.execute(query).fetchall(), dtype=float)


def predictions(fit, rows, **options):
    if not isinstance(fit, sl.results.Classifier):
        return fit.predict(rows, unseen="nan", **options).to_frame()
    try:
        table = fit.predict_proba(rows, unseen="nan", **options)
    except sl.StatlinError:
        return pd.DataFrame(fit.decision_function(rows, unseen="nan"))
    return table if fit.event is None else table[[fit.event]]


def assert_agrees(fit, rows=NEW, atol=1e-11, **options):
    wanted = predictions(fit, rows, **options)
    assert wanted.notna().any(axis=None)
    for dialect in ("duckdb", "sqlite"):
        assert_allclose(run(fit, rows, dialect, **options), wanted, rtol=1e-9, atol=atol, err_msg=dialect)


@pytest.mark.parametrize("fitter", CLASSIFIERS.values(), ids=CLASSIFIERS)
def test_every_classifier_once_it_is_stored(fitter, tmp_path):
    fitter("chd ~ ldl + famhist + age", HEART).save(tmp_path / "model.json")
    assert_agrees(sl.load(tmp_path / "model.json"))


@pytest.mark.parametrize(
    "fitter",
    [
        partial(sl.multinomial, base="mid"),
        *(partial(sl.ordinal, link=link) for link in ("logit", "probit", "cloglog")),
        *(CLASSIFIERS[name] for name in ("lda", "qda", "naive_bayes", "indicator", "lasso", "one_vs_rest")),
    ],
)
def test_an_expression_for_each_class(fitter):
    fit = fitter("size ~ ldl + famhist + age", HEART)
    assert list(fit.to_sql()) == list(fit.classes)
    assert_agrees(fit)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("chd ~ age", {"family": "binomial", "link": "cloglog"}),
        ("chd ~ age", {"family": "binomial", "link": "log"}),
        ("famhist ~ age", {"family": "binomial", "event": "Absent"}),
        ("typea ~ age + offset(log(sbp))", {"family": "poisson"}),
        ("typea ~ age", {"family": "poisson", "link": "sqrt"}),
        ("sbp ~ age", {"family": "negative_binomial"}),
        ("ldl ~ age", {"family": "gamma"}),
        ("sbp ~ 1", {"family": "gaussian"}),
    ],
)
@pytest.mark.filterwarnings("ignore::statlin.StatlinWarning")
def test_families_and_links_far_from_the_data(formula, options):
    far = NEW.assign(age=np.r_[-900, 900, -200, 200, NEW.age[4:]])
    assert_agrees(sl.glm(formula, HEART, **options), far, atol=1e-300)


@pytest.mark.parametrize(
    "right",
    [
        "ns(age, 4) * famhist + bs(ldl, 5) + rcs(tobacco, 4)",
        "cc(age, df = 4, constraints = 'center') + bs(ldl, 3, degree = 1) + ns(log(typea), 1)",
        "poly(age, 5) + poly(ldl, 2, raw = TRUE) + scale(typea) + center(alcohol) + cbind(k, adiposity)",
        "0 + g:famhist + ns(age, 2):ns(ldl, 2)",
        "C(g, sum) * C(k, poly) + relevel(famhist, 'Present'):age",
        "I(age / typea) + I(age %/% 7) + I(-age %% 7) + I(typea^7 / 1e10) + I(2^-k) + I(age - (typea - k) * 2)",
        "log(ldl) + sqrt(ldl) + I(ldl^0.3) + log1p(ldl) + floor(log10(age * 25)) + log(age, base = 3) + I(1 / k^0)",
        "round(age / 2) + round(ldl, 1) + signif(age * 25, 2) + trunc(ldl - 4) + ceiling(ldl) + sign(ldl - 4)",
        "pmin(ldl, 5, age) + pmax(ldl, 3) + exp(-ldl) + expm1(k) + abs(age - mean(age)) + np.clip(age, 20, 50)",
        "plogis(ldl) + qlogis(age / 100) + pnorm(ldl - 4) + sin(age) + atan(age) + acos(ldl / 20) + tanh(ldl - 3)",
        "sinh(k) + cosh(ldl / 5) + asinh(ldl - 4) + acosh(age) + atanh(age / 100)",
        "cut(age, c(10, 30, 52, 70)) + cut(ldl, quantile(ldl), include.lowest = TRUE, right = FALSE)",
        "cut(age, 4, labels = FALSE) + I(cut(ldl, c(0, 4, Inf), labels = c('a', 'b')) == 'a')",
        "I(age > 40 & !(ldl <= 4) | k == 1) + flag + I(flag * age) + I(famhist != 'Absent')",
        "is.na(gap) + ifelse(is.na(gap), 0, gap) + I(g %in% c('p', 'q')) + I(k %in% 1)",
        "addNA(word) + addNA(cut(typea, c(45, 50, 60))) + ifelse(ldl > 4, g, 'low')",
        "factor(k, labels = c('a', 'b', 'a')) + factor(g, levels = c('s', 'r', 'q', 'p'), labels = 'L')",
        "interaction(famhist, k / 2) + I(size > 'small') + as.numeric(numeral)",
        "factor(k * 0.1 + 0.2) + age + I(2 * age) + I(g == other)",
    ],
)
def test_every_function_of_formulas(right):
    assert_agrees(sl.ols(f"sbp ~ {right}", HEART), atol=1e-8)


@pytest.mark.parametrize("fitter", [sl.logit, CLASSIFIERS["probit"], sl.lda, sl.multinomial])
def test_large_linear_predictors(fitter):
    fit = fitter("size ~ age" if fitter is sl.multinomial else "chd ~ age", HEART)
    assert_agrees(fit, pd.DataFrame({"age": [-(10**9), -(10**5), -500, 500, 10**5, 10**9]}), atol=1e-300)


@pytest.mark.parametrize("random", ["known", "average", "zero"])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("chd ~ ldl + (1 | site)", {}),
        ("sbp ~ ldl + (ldl | k) + (1 | g:k)", {}),
        ("typea ~ ldl + (1 | g)", {"family": "poisson"}),
    ],
)
def test_mixed_models(formula, options, random):
    assert_agrees(sl.mixed(formula, HEART, **options), HEART.head(30), random=random)


@pytest.mark.parametrize("right", ["age + famhist", "0 + age", "age + I(age + ldl / 1e5)", "age + I(2 * age)"])
def test_a_large_factor(right):
    data = pd.concat([HEART] * 4, ignore_index=True).assign(ward=np.arange(960) % 317)
    assert_agrees(sl.glm(f"typea ~ factor(ward) + {right}", data, family="poisson"), data.head(30), atol=1e-7)


def test_a_new_group_gets_null():
    fit = sl.mixed("sbp ~ age + (1 | g)", HEART)
    assert np.flatnonzero(np.isnan(run(fit, NEW, "duckdb"))).tolist() == [6, 7]


def test_a_row_that_rests_on_a_redundant_column_gets_null():
    fit = sl.ols("sbp ~ age + months", HEART.assign(months=12 * HEART.age))
    with pytest.warns(sl.StatlinWarning):
        assert_agrees(fit, pd.DataFrame({"age": [40, 40], "months": [480, 481]}))


def test_names_and_levels_stay_text():
    name, levels = 'a "b" `c`; --', ["it's", "back\\slash", "'); DROP TABLE new_rows; --", "größe %s ?"]
    data = pd.DataFrame({"y": HEART.sbp, name: np.array(levels)[HEART.typea % 4], "eta": HEART.age, "select": HEART.k})
    fit = sl.ols("y ~ .", data)
    assert_agrees(fit, data.head(30))
    for dialect in ("postgres", "mysql", "snowflake", "spark", "tsql"):
        tree = sqlglot.parse_one(f"SELECT {fit.to_sql(dialect)}", dialect=dialect)
        assert {column.name for column in tree.find_all(sqlglot.exp.Column)} == set(data.columns[1:])
        assert {each.this for each in tree.find_all(sqlglot.exp.Literal) if each.is_string} == {"", *levels}


def test_long_identifiers_and_many_terms():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(60, 1100))).add_prefix("x").assign(id=10**17 + np.arange(60) % 3)
    data["y"] = data.x0 + data.id % 3
    assert_agrees(sl.ridge("y ~ . - id + factor(id)", data, lam=1.0), data.head(3))


def test_nan_and_blank_numbers_get_null_and_an_absent_column_is_an_error():
    fit = sl.logit("chd ~ age + I(ldl > 4)", HEART)
    rows = "(VALUES ('nan'::DOUBLE, 5::DOUBLE), (40, 'nan'::DOUBLE)) AS t(age, ldl)"
    assert DUCKDB.execute(f"SELECT {fit.to_sql()} FROM {rows}").fetchall() == [(None,), (None,)]
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        assert database.execute(f"SELECT {fit.to_sql('sqlite')} FROM (SELECT '' AS age, 5 AS ldl)").fetchone() == (
            None,
        )
        with pytest.raises(sqlite3.OperationalError, match="ldl"):
            database.execute(f"SELECT {fit.to_sql('sqlite')} FROM (SELECT 40 AS age)")


def test_what_cannot_be_written_is_refused_by_name():
    assert "lgamma" in message(sl.ols("sbp ~ lgamma(age)", HEART).to_sql)
    assert "log is a function of your own" in message(sl.ols("sbp ~ log(age)", HEART, env={"log": np.log2}).to_sql)
    assert "'day'" in message(sl.ols("sbp ~ day", HEART.assign(day=pd.to_datetime(HEART.age, unit="D"))).to_sql)
    assert "dialect='duck'" in message(sl.ols("sbp ~ age", HEART).to_sql, "duck")
    assert "baseline" in message(sl.conditional_logit("chd ~ age + strata(g)", HEART).to_sql)
    with pytest.warns(sl.SeparationWarning):
        separated = sl.logit("chd ~ age + I(chd == 1 & k == 0)", HEART)
    assert "Separation" in message(separated.to_sql)
