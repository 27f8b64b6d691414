"""Ordered classes, matched sets and overdispersed counts, each with its standard errors."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from glm_peers import rustystats_slopes
from harness import InPython, InR, Line, close, duration, measure, predictors, race
from statsmodels.miscmodels.ordinal_model import OrderedModel

import statlin as sl

FORMULA = 'x <- grep("^x", names(d), value = TRUE); f <- reformulate(x, "y")'
SLOPES = "c(coef(result)[x], sqrt(diag(vcov(result)))[x])"


def _slopes(coef: pd.Series, se: pd.Series) -> np.ndarray:
    names = [name for name in coef.index if name.startswith("x")]
    return np.concatenate([coef[names], se[names]])


def _ratings(rows: int, columns: int, classes: int) -> pd.DataFrame:
    data, signal, random = predictors(rows, columns)
    return data.round(4).assign(y=pd.qcut(signal + random.logistic(size=rows), classes, labels=False))


def _ordinal(rows: int, columns: int, goal: float, with_statsmodels: bool) -> list[Line]:
    data = _ratings(rows, columns, 5)

    def ours() -> np.ndarray:
        fit = sl.ordinal("y ~ .", data)
        return _slopes(fit.coef, fit.se)

    def in_statsmodels() -> np.ndarray:
        fit = OrderedModel(data["y"], data.drop(columns="y"), distr="logit").fit(method="lbfgs", disp=False)
        return _slopes(fit.params, fit.bse)

    peers: dict[str, Any] = {
        "clm": InR(data, "clm(f, data = d)", SLOPES, f"library(ordinal); {FORMULA}; d$y <- ordered(d$y)"),
        "orm": InR(data, "fit <- orm(f, data = d); vcov(fit); fit", SLOPES, f"library(rms); {FORMULA}"),
    }
    if with_statsmodels:
        peers["statsmodels"] = in_statsmodels
    return race(f"Ordinal, {rows:,} x {columns}, 5 classes", ours, peers, goal, close(2e-3))


def _conditional(sets: int, size: int, cases: int, columns: int, goal: float) -> list[Line]:
    data, signal, random = predictors(sets * size, columns)
    ranks = (signal + random.gumbel(size=sets * size)).reshape(sets, size).argsort(axis=1).argsort(axis=1)
    data = data.round(4).assign(y=(ranks >= size - cases).ravel().astype(int), set=np.arange(sets).repeat(size))

    def ours() -> np.ndarray:
        fit = sl.conditional_logit("y ~ . + strata(set)", data)
        return _slopes(fit.coef, fit.se)

    setup = f"library(survival); {FORMULA}; f <- update(f, . ~ . + strata(set))"
    peers = {"clogit": InR(data, "clogit(f, d)", SLOPES, setup)}
    if cases == 1:  # then Breslow's approximation is exact
        peers["clogit (breslow)"] = InR(data, 'clogit(f, d, method = "breslow")', SLOPES, setup)
    return race(f"Conditional logit, {sets:,} sets of {cases} in {size}, {columns} predictors", ours, peers, goal)


def _negative_binomial(rows: int, columns: int, goal_in_r: float, goal_in_python: float) -> list[Line]:
    data, signal, random = predictors(rows, columns)
    data = data.round(4).assign(y=random.poisson(np.exp(1 + signal / 2) * random.gamma(2, 1 / 2, rows)))

    def ours() -> np.ndarray:
        fit = sl.glm("y ~ .", data, family="negative_binomial")
        return _slopes(fit.coef, fit.se)

    def in_statsmodels() -> np.ndarray:
        fit = sm.NegativeBinomial(data["y"], sm.add_constant(data.drop(columns="y"))).fit(maxiter=200, disp=False)
        return _slopes(fit.params, fit.bse)

    peers = {
        "glm.nb": InR(data, "glm.nb(f, d)", SLOPES, f"library(MASS); {FORMULA}"),
        "fixest": InR(data, 'fenegbin(f, d, vcov = "iid")', SLOPES, f"library(fixest); {FORMULA}"),
        "statsmodels": in_statsmodels,
        "rustystats": InPython(rustystats_slopes, data, "negbinomial", list(data.columns[:-1]), []),
    }
    goals = {"glm.nb": goal_in_r, "fixest": goal_in_r, "statsmodels": goal_in_python, "rustystats": goal_in_python}
    # fixest and statsmodels use the observed information, and glm.nb and statlin the expected.
    return race(f"Negative binomial, {rows:,} x {columns}", ours, peers, goals, close(10 / rows + 1e-3))


def ordinal() -> Iterator[Line]:
    yield from _ordinal(100_000, 20, 10, with_statsmodels=True)
    data = _ratings(100_000, 20, 500)
    seconds = measure(lambda: sl.ordinal("y ~ .", data).se)[0]
    yield Line("Ordinal, 100,000 x 20, 500 classes", duration(seconds))


def conditional() -> Iterator[Line]:
    yield from _conditional(50_000, 4, 1, 10, 10)
    yield from _conditional(40, 200, 50, 10, 2)


def negative_binomial() -> Iterator[Line]:
    yield from _negative_binomial(500_000, 20, 10, 3)


def small_outcomes() -> Iterator[Line]:
    yield from _ordinal(400, 5, 1, with_statsmodels=False)
    yield from _conditional(100, 4, 1, 5, 1)
    yield from _negative_binomial(400, 5, 1, 1)
