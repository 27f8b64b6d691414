"""Mixed models from a frame to standard errors. Every peer must reach our log-likelihood.

GPBoost gets its exact method (Cholesky) wherever its default would be a stochastic one. It is many times quicker than
glmmTMB, and that than glmer, so those two run only where a goal names them or GPBoost cannot fit the model.
"""

from collections.abc import Callable, Iterator
from typing import Any

import gpboost
import numpy as np
import pandas as pd
from harness import InR, Line, predictors, race

import statlin as sl


def _grouped(rows: int, columns: int, groups: dict[str, int], *, nested: bool = False, slope: float = 0.0) -> Any:
    """Predictors and grouping factors, the linear predictor, and the generator. The slope of x0 varies by the first."""
    data, eta, random = predictors(rows, columns)
    codes = None
    for name, size in groups.items():
        codes = codes % size if nested and codes is not None else random.permutation(rows) % size
        data[name] = codes
        eta = eta + random.normal(0, 0.7, size)[codes]
    first, size = next(iter(groups.items()))
    return data, eta - 0.5 + random.normal(0, slope, size)[data[first]] * data["x0"], random


def _binary(rows: int, columns: int, groups: dict[str, int], **options: Any) -> pd.DataFrame:
    data, eta, random = _grouped(rows, columns, groups, **options)
    return data.assign(y=(random.logistic(size=rows) < eta).astype(int))


def _fixed(data: pd.DataFrame) -> list[str]:
    return [name for name in data if name.startswith("x")]


def _formula(data: pd.DataFrame, random: str) -> str:
    return f"y ~ {' + '.join(_fixed(data))} + {random}"


def _ours(data: pd.DataFrame, random: str, **options: Any) -> Callable[[], Any]:
    formula = _formula(data, random)

    def job() -> Any:
        fit = sl.mixed(formula, data, **options)
        return fit.loglik, fit.se.iloc[1]

    return job


def _gpboost(data: pd.DataFrame, groups: list[str], likelihood: str = "bernoulli_logit", slope: bool = False) -> Any:
    def job() -> Any:
        slopes = {"group_rand_coef_data": data[["x0"]], "ind_effect_group_rand_coef": [1]} if slope else {}
        model = gpboost.GPModel(
            group_data=data[groups], likelihood=likelihood, matrix_inversion_method="cholesky", **slopes
        )
        model.fit(y=data["y"], X=np.column_stack([np.ones(len(data)), data[_fixed(data)]]))
        return -model.get_current_neg_log_likelihood(), np.asarray(model.get_coef(std_err=True))[1, 1]

    return job


def _in_r(data: pd.DataFrame, package: str, call: str, random: str, options: str) -> InR:
    timed = f"m <- {call}({_formula(data, random)}, d, {options}); c(logLik(m), sqrt(diag({_COVARIANCE[package]}))[2])"
    return InR(data, timed, setup=f"suppressMessages(library({package}))")


_COVARIANCE = {"glmmTMB": "vcov(m)$cond", "lme4": "as.matrix(vcov(m))"}


def _glmmtmb(data: pd.DataFrame, random: str) -> InR:
    return _in_r(data, "glmmTMB", "glmmTMB", random, "family = binomial")


def _same_maximum(ours: Any, theirs: Any) -> bool:
    """A peer may stop a little short of our log-likelihood, but not pass it. Its standard error is within 2%."""
    return -1e-3 < ours[0] - theirs[0] < 3e-5 * abs(ours[0]) and abs(theirs[1] / ours[1] - 1) < 0.02


def random_intercepts(rows: int = 100_000) -> Iterator[Line]:
    data = _binary(rows, 10, {"g": rows // 50})
    job = f"Mixed logit, {rows:,} x 10, {rows // 50:,} groups"
    peers = {"GPBoost": _gpboost(data, ["g"]), "glmmTMB": _glmmtmb(data, "(1 | g)")}
    goals = {"GPBoost": 3, "glmmTMB": 100}
    yield from race(f"{job}, Laplace", _ours(data, "(1 | g)", quadrature=1), peers, goals, _same_maximum)
    nodes = sl.mixed(_formula(data, "(1 | g)"), data).quadrature
    glmer = _in_r(data, "lme4", "glmer", "(1 | g)", f"family = binomial, nAGQ = {nodes}")
    yield from race(f"{job}, quadrature", _ours(data, "(1 | g)"), {"glmer": glmer}, 50, _same_maximum)


def crossed_groups(rows: int = 60_000) -> Iterator[Line]:
    data = _binary(rows, 8, {"g": rows // 40, "h": 120})
    job = f"Mixed logit, {rows:,} x 8, {rows // 40:,} by 120 crossed groups"
    yield from race(job, _ours(data, "(1 | g) + (1 | h)"), {"GPBoost": _gpboost(data, ["g", "h"])}, 6, _same_maximum)


def random_slopes(rows: int = 50_000) -> Iterator[Line]:
    data = _binary(rows, 5, {"g": rows // 50}, slope=0.3)
    job = f"Mixed logit, {rows:,} x 5, {rows // 50:,} groups"
    peers = {"GPBoost": _gpboost(data, ["g"], slope=True)}  # it has no correlation between the effects
    yield from race(f"{job}, independent slopes", _ours(data, "(x0 || g)"), peers, 2, _same_maximum)
    peers = {"glmmTMB": _glmmtmb(data, "(x0 | g)")}
    yield from race(f"{job}, correlated slopes", _ours(data, "(x0 | g)"), peers, 2, _same_maximum)


def nested_levels(rows: int = 50_000) -> Iterator[Line]:
    data = _binary(rows, 5, {"c": rows // 10, "b": rows // 100, "a": rows // 1000}, nested=True)
    peers = {"GPBoost": _gpboost(data, ["c", "b", "a"])}
    job = f"Mixed logit, {rows:,} x 5, three nested levels"
    yield from race(job, _ours(data, "(1 | a/b/c)"), peers, 2, _same_maximum)


def tiny_groups(rows: int = 90_000) -> Iterator[Line]:
    data = _binary(rows, 5, {"g": rows // 3})
    peers = {"GPBoost": _gpboost(data, ["g"])}
    job = f"Mixed logit, {rows // 3:,} groups of three rows, Laplace"
    yield from race(job, _ours(data, "(1 | g)", quadrature=1), peers, 2, _same_maximum)


def linear_mixed_model(rows: int = 100_000) -> Iterator[Line]:
    data, eta, random = _grouped(rows, 10, {"g": rows // 50})
    data["y"] = eta + random.normal(size=rows)
    peers = {
        "GPBoost": _gpboost(data, ["g"], "gaussian"),
        "lmer": _in_r(data, "lme4", "lmer", "(1 | g)", "REML = FALSE"),
    }
    job = f"Linear mixed model, {rows:,} x 10, {rows // 50:,} groups"
    yield from race(job, _ours(data, "(1 | g)", reml=False), peers, 2, _same_maximum)


def small_mixed_model() -> Iterator[Line]:
    data = _binary(2_000, 4, {"g": 60})
    peers = {"GPBoost": _gpboost(data, ["g"])}
    job = "Mixed logit, 2,000 x 4, 60 groups, Laplace"
    yield from race(job, _ours(data, "(1 | g)", quadrature=1), peers, 2, _same_maximum)
