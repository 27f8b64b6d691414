"""Regressions from a frame to coefficients and standard errors.

scikit-learn has no standard errors, so it is timed without them.
"""

import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from formulaic import model_matrix
from glm_peers import glum_deviance, glum_slopes, rustystats_slopes
from harness import HEART, InPython, InR, Line, binary, close, duration, in_new_process, measure, predictors, race
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import statlin as sl

SKLEARN = {
    "binomial": lambda: LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-8),
    "poisson": lambda: PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-8),
    "gaussian": LinearRegression,
}


def _ours(formula: str, data: pd.DataFrame, family: str = "binomial", kept: Any = slice(None)) -> Callable[[], Any]:
    def job() -> Any:
        fit = sl.logit(formula, data) if family == "binomial" else sl.glm(formula, data, family=family)
        return fit.coef.to_numpy()[kept], fit.se.to_numpy()[kept]

    return job


def _same_slopes(ours: Any, theirs: Any) -> bool:
    """Whatever a peer gives of the first coefficients and their standard errors is ours, to four figures."""
    return all(close(1e-4)(a, np.asarray(b)[: len(a)]) for a, b in zip(ours, theirs))


def _peers(data: pd.DataFrame, family: str = "binomial", statsmodels: bool = True) -> dict[str, Any]:
    """Each gives the coefficients of the numbers, which come first in the frame, and their standard errors."""
    numbers = [name for name in data.select_dtypes("number") if name != "y"]
    factors = [name for name in data if name not in [*numbers, "y"]]

    def sklearn() -> Any:
        model = SKLEARN[family]()
        if factors:
            coded = [("numbers", "passthrough", numbers), ("factors", OneHotEncoder(drop="first"), factors)]
            return [make_pipeline(ColumnTransformer(coded), model).fit(data, data["y"])[-1].coef_.ravel()]
        return [model.fit(data[numbers], data["y"]).coef_.ravel()]

    def with_statsmodels() -> Any:
        model = {"binomial": sm.Logit, "poisson": sm.Poisson, "gaussian": sm.OLS}[family]
        x = pd.get_dummies(data[numbers + factors], drop_first=True, dtype=float).assign(constant=1.0)
        fit = model(data["y"], x).fit(**({} if family == "gaussian" else {"disp": False}))
        return fit.params, fit.bse

    peers = {
        "scikit-learn": sklearn,
        "glum": InPython(glum_slopes, data, family, numbers, factors),
        "rustystats": InPython(rustystats_slopes, data, family, numbers, factors),
    }
    return peers | ({"statsmodels": with_statsmodels} if statsmodels else {})


def _against_all(job: str, data: pd.DataFrame, goal: float, family: str = "binomial", **options: Any) -> list[Line]:
    slopes = slice(1, data.select_dtypes("number").shape[1])
    return race(job, _ours("y ~ .", data, family, slopes), _peers(data, family, **options), goal, _same_slopes)


def _with_factors(rows: int, kind: Any) -> pd.DataFrame:
    data, signal, random = predictors(rows, 10)
    for levels in (5, 50, 200):
        codes = random.integers(levels, size=rows)
        signal += random.normal(0, 0.4, levels)[codes]
        data[f"g{levels}"] = pd.Series(
            pd.Categorical.from_codes(codes, [f"L{i:03}" for i in range(levels)]), dtype=kind
        )
    return data.assign(y=(random.logistic(size=rows) < signal).astype(int))


def small_logit() -> Iterator[Line]:
    heart = sl.datasets.saheart().rename(columns={"chd": "y"}).drop(columns=["adiposity", "typea"])
    heart["famhist"] = (heart["famhist"] == "Present").astype(float)
    formula = "y ~ " + " + ".join(heart.columns[:-1])

    def with_formula() -> Any:
        fit = smf.logit(formula, heart).fit(disp=False)
        return fit.params[1:], fit.bse[1:]

    peers = _peers(heart) | {"statsmodels": with_formula}
    goals = {"scikit-learn": 2, "statsmodels": 15, "rustystats": 1}
    yield from race(
        "Logit, heart data (462 x 7)", _ours(formula, heart, kept=slice(1, None)), peers, goals, _same_slopes
    )
    seconds = in_new_process("sl.logit('chd ~ .', heart).se", HEART)
    yield Line("Logit, heart data, first call in a process", duration(seconds))


def medium_logit() -> Iterator[Line]:
    yield from _against_all("Logit, 50,000 x 20", binary(50_000, 20), 2)


def tall_logit() -> Iterator[Line]:
    yield from _against_all("Logit, 1,000,000 x 50", binary(1_000_000, 50), 5)


def factor_logit() -> Iterator[Line]:
    job = "Logit, 500,000 rows, 10 numbers, {} of 5, 50 and 200 levels"
    yield from _against_all(job.format("factors"), _with_factors(500_000, "category"), 4)
    yield from _against_all(job.format("text columns"), _with_factors(500_000, str), 1, statsmodels=False)


def large_factor_logit() -> Iterator[Line]:
    """fixest is given every core, as statlin is, and leaves its small-sample factor for the coefficients out."""
    data, signal, random = predictors(300_000, 10)
    numbers = list(data)
    slopes = " + ".join(numbers)
    codes = random.integers(3_000, size=len(data))
    signal += random.normal(0, 0.7, 3_000)[codes]
    data["g"] = pd.Categorical.from_codes(codes, [f"L{i:04}" for i in range(3_000)])
    data["y"] = (random.logistic(size=len(data)) < signal).astype(int)

    def ours() -> Any:
        fit = sl.logit(f"y ~ {slopes} + g", data, cluster="g")
        return np.concatenate([fit.coef[numbers], fit.se[numbers]])

    call = f"feglm(y ~ {slopes} | g, d, binomial, cluster = ~g, ssc = ssc(adj = FALSE))"
    peer = InR(
        data,
        timed=f"fit <- {call}; c(coef(fit), se(fit))",
        setup="library(fixest); setFixest_nthreads(0)",
    )
    yield from race("Logit, 300,000 x 10, a factor of 3,000 levels, clustered", ours, {"fixest": peer}, 2)


def awkward_logit() -> Iterator[Line]:
    yield from _against_all("Logit, 300,000 x 30, sorted by the response", binary(300_000, 30).sort_values("y"), 1)
    yield from _against_all("Logit, 300,000 x 30, 1% events", binary(300_000, 30, intercept=-5.1), 1)


def spline_logit() -> Iterator[Line]:
    """The peers with formulas fit the same span of columns, so the deviances agree."""
    data = _with_factors(200_000, "category")
    formula = "y ~ bs(x0, df=5) * g5 + bs(x1, df=5) + x2 * x3"

    def ours() -> float:
        fit = sl.logit(formula, data)
        return fit.se is not None and fit.deviance

    def with_statsmodels() -> float:
        fit = smf.logit(formula, data).fit(disp=False)
        return fit.bse is not None and -2 * fit.llf

    def sklearn() -> float:
        y, x = model_matrix(formula, data, output="numpy")
        eta = SKLEARN["binomial"]().fit(x[:, 1:], y[:, 0]).decision_function(x[:, 1:])
        return 2 * (np.logaddexp(0, eta) - y[:, 0] * eta).sum()

    peers = {
        "glum": InPython(glum_deviance, data, formula),
        "statsmodels": with_statsmodels,
        "scikit-learn with formulaic": sklearn,
    }
    yield from race("Logit, 200,000 rows, splines with interactions", ours, peers, 1, close(1e-7))


def tall_ols_and_poisson() -> Iterator[Line]:
    data, signal, random = predictors(1_000_000, 50)
    normal = data.assign(y=signal + random.normal(size=len(data)))

    def ridge() -> Any:
        return [Ridge(alpha=0, solver="cholesky").fit(normal[data.columns], normal["y"]).coef_]

    ours = _ours("y ~ .", normal, "gaussian", slice(1, None))
    yield from race("OLS, 1,000,000 x 50", ours, _peers(normal, "gaussian"), 3, _same_slopes)
    yield from race("OLS, 1,000,000 x 50", ours, {"scikit-learn's Ridge(alpha=0)": ridge}, 3, _same_slopes)
    yield from _against_all("Poisson, 1,000,000 x 50", data.assign(y=random.poisson(np.exp(signal / 2))), 3, "poisson")


def scaling() -> Iterator[Line]:
    large = binary(4_000_000, 50)
    small = large.iloc[:400_000].copy()
    times = [measure(_ours("y ~ .", data))[0] for data in (small, large)]
    growth = times[1] / times[0]
    yield Line("Logit, 4,000,000 x 50 against 400,000", f"{growth:.1f} times as long", goal="about 10", met=growth < 12)
    tracemalloc.start()
    _ours("y ~ .", large)()
    share = tracemalloc.get_traced_memory()[1] / large.memory_usage().sum()
    tracemalloc.stop()
    yield Line("Logit, 4,000,000 x 50, peak memory", f"{share:.1%} of the frame", goal="under 25%", met=share < 0.25)


def importing() -> Iterator[Line]:
    ours, floor = (in_new_process(f"import {names}") for names in ("statlin", "pandas, scipy.linalg"))
    figures = duration(ours), "pandas and scipy.linalg", duration(floor), f"{ours / floor:.2f} times as long"
    yield Line("import statlin", *figures, "at most 1.5", ours <= 1.5 * floor)
