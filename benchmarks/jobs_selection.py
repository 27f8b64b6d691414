"""Stepwise search beside R's `step`, best subset beside `leaps`, and how far an exact search reaches."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from harness import InR, Line, close, duration, first_calls, measure, predictors, race

import statlin as sl


def _sample(rows: int, columns: int, real: int, family: str = "gaussian", seed: int = 0) -> pd.DataFrame:
    """Correlated columns, of which some, at random places, have effects of 0.2 to 0.6 per standard deviation."""
    data, _, random = predictors(rows, columns, seed)
    x = ((data - data.mean()) / data.std()).to_numpy()[:, random.permutation(columns)[:real]]
    signal = x @ (random.uniform(0.2, 0.6, real) * random.choice([-1, 1], real))
    if family == "gaussian":
        return data.assign(y=signal + random.normal(size=rows))
    return data.assign(y=(random.logistic(size=rows) < signal).astype(int))


def _step(data: pd.DataFrame, direction: str, goal: float) -> list[Line]:
    """Both sides make the first fit, search, and end on the same deviance and number of coefficients."""
    start = "y ~ 1" if direction == "forward" else "y ~ ."
    scope = 'reformulate(setdiff(names(d), "y"))'
    call = f'step(glm({start}, binomial, d), list(upper = {scope}), direction = "{direction}", trace = 0)'

    def ours() -> list[float]:
        fit = sl.step(sl.logit(start, data), direction=direction)
        return [fit.deviance, fit.aic]

    job = f"{direction.capitalize()} step, logistic, {len(data):,} x {data.shape[1] - 1}"
    return race(job, ours, {"R's step": InR(data, call, "c(deviance(result), AIC(result))")}, goal, close(1e-8))


def _leaps(data: pd.DataFrame) -> InR:
    call = 'regsubsets(as.matrix(d[names(d) != "y"]), d$y, nvmax = ncol(d) - 1, really.big = TRUE)'
    return InR(data, call, "result$ress", "library(leaps)")


def _deviances(data: pd.DataFrame) -> np.ndarray:
    return sl.best_subset("y ~ .", data).table["deviance"].to_numpy()


def backward_step() -> Iterator[Line]:
    yield from _step(_sample(10_000, 30, 10, "binomial"), "backward", 20)


def other_steps() -> Iterator[Line]:
    yield from _step(_sample(10_000, 30, 10, "binomial"), "forward", 2)
    yield from _step(_sample(500, 10, 4, "binomial"), "backward", 2)


def subsets_of_40() -> Iterator[Line]:
    for real in (10, 0):
        data = _sample(1_000, 40, real)
        job = f"Best subset, least squares, 1,000 x 40, {real} real effects"
        yield from race(job, lambda d=data: _deviances(d), {"leaps": _leaps(data)}, 20, close(1e-9))


def subsets_of_60() -> Iterator[Line]:
    """`leaps` cannot follow, so its time is that for 40. The best ten terms must beat the ten with the largest t."""
    data = _sample(1_000, 60, 10)
    strongest = sl.ols("y ~ .", data).t.iloc[1:].abs().nlargest(10).index
    bound = sl.ols(f"y ~ {' + '.join(strongest)}", data).deviance * (1 + 1e-12)
    job = "Best subset, least squares, 1,000 x 60, 10 real effects"
    peers = {"leaps on 40": _leaps(_sample(1_000, 40, 10))}
    yield from race(job, lambda: _deviances(data), peers, 1 / 20, lambda ours, _: ours[10] <= bound)


def reach_of_subsets() -> Iterator[Line]:
    """At the limits, with no peer. Noise alone is harder than a few real effects."""
    for family, columns in (("gaussian", 60), ("binomial", 35)):
        for real in (10, 0):
            data = _sample(1_000, columns, real, family)
            seconds = measure(lambda d=data: _deviances(d))[0]
            yield Line(f"Best subset, {family}, 1,000 x {columns}, {real} real effects", duration(seconds))


def first_subsets() -> Iterator[Line]:
    yield from first_calls("best subset", "sl.best_subset('sbp ~ .', heart)")
