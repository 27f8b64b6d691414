"""Discriminant analysis and the multinomial, beside every solver that scikit-learn has for them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from harness import InR, Line, close, duration, measure, predictors, race
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB

import statlin as sl

SOLVERS = {
    "LDA": (sl.lda, LinearDiscriminantAnalysis, ("svd", "lsqr", "eigen")),
    "QDA": (sl.qda, QuadraticDiscriminantAnalysis, ("svd", "eigen")),
}


def _classes(rows: int, columns: int, classes: int) -> pd.DataFrame:
    data, _, random = predictors(rows, columns)
    y = random.integers(classes, size=len(data))
    means = random.normal(0, 0.3, (columns, classes))
    return pd.DataFrame({name: data[name] + mean[y] for name, mean in zip(data, means)} | {"y": y}, copy=False)


def _fit_and_predict(name: str, job: str, data: pd.DataFrame, goal: float) -> list[Line]:
    ours, theirs, solvers = SOLVERS[name]

    def peer(solver: str) -> Any:
        x = data.drop(columns="y")
        return theirs(solver=solver).fit(x, data["y"]).predict(x)

    def nearly_all_agree(a: Any, b: Any) -> bool:  # scikit-learn divides a covariance by other degrees of freedom
        return np.mean(np.asarray(a) == b) > 0.99

    peers = {f"scikit-learn ({solver})": partial(peer, solver) for solver in solvers}
    return race(
        f"{name}, fit and predict, {job}", lambda: ours("y ~ .", data).predict(data), peers, goal, nearly_all_agree
    )


def _multinomial(job: str, data: pd.DataFrame, goal: float) -> list[Line]:
    """Each contestant returns a way to get its log-likelihood, so that this is not timed."""

    def ours() -> Callable[[], float]:
        fit = sl.multinomial("y ~ .", data)
        return fit.se is not None and (lambda: fit.loglik)

    def sklearn(solver: str, tol: float) -> Callable[[], float]:
        x = data.drop(columns="y")
        model = LogisticRegression(alpha=0, solver=solver, tol=tol, max_iter=10_000).fit(x, data["y"])
        return lambda: -log_loss(data["y"], model.predict_proba(x), normalize=False)

    def statsmodels() -> Callable[[], float]:
        fit = sm.MNLogit(data["y"].astype(int), data.drop(columns="y").assign(constant=1.0)).fit(disp=False)
        return fit.bse is not None and (lambda: fit.llf)

    peers = {f"scikit-learn ({s})": partial(sklearn, s, 1e-6) for s in ("lbfgs", "newton-cg", "newton-cholesky")}
    peers["statsmodels"] = statsmodels
    return race(f"Multinomial, {job}", ours, peers, goal, lambda a, b: close(1e-6)(a(), b()))


def tall_discriminants() -> Iterator[Line]:
    data = _classes(1_000_000, 50, 10)
    yield from _fit_and_predict("LDA", "1,000,000 x 50, 10 classes", data, 5)
    yield from _fit_and_predict("QDA", "1,000,000 x 50, 10 classes", data, 3)
    for name, (fitter, *_) in SOLVERS.items():
        fitting, fit = measure(partial(fitter, "y ~ .", data))
        printing = measure(partial(str, fit))[0]
        figures = duration(printing), "its fit", duration(fitting), f"{printing / fitting:.1f} times as long"
        yield Line(f"Printing that {name}", *figures, "a few", printing < 5 * fitting)


def tall_multinomial() -> Iterator[Line]:
    yield from _multinomial("200,000 x 30, 8 classes", _classes(200_000, 30, 8), 3)


def vowels() -> Iterator[Line]:
    data = sl.datasets.vowel("train")
    for name in SOLVERS:
        yield from _fit_and_predict(name, "vowel data", data, 1)
    yield from _multinomial("vowel data", data, 1)


def wide_rda() -> Iterator[Line]:
    data = _classes(100, 4000, 4)
    seconds = measure(lambda: sl.rda("y ~ .", data, gamma=0.5).predict(data))[0]
    yield Line("RDA, fit and predict, 100 x 4,000", duration(seconds), goal="seconds", met=seconds < 10)


def _naive_bayes(rows: int, columns: int, goal: float, with_r: bool) -> list[Line]:
    data = _classes(rows, columns, 3)

    def in_scikit_learn() -> np.ndarray:
        x = data.drop(columns="y")
        return GaussianNB().fit(x, data["y"]).predict(x)

    def nearly_all_agree(ours: Any, theirs: Any) -> bool:  # scikit-learn divides a variance by n, not n - 1
        return np.mean(np.asarray(ours) == theirs) > 0.98

    peers: dict[str, Any] = {"scikit-learn": in_scikit_learn}
    if with_r:
        timed = "predict(naiveBayes(y ~ ., d), d)"
        peers["e1071"] = InR(data, timed, "as.integer(result) - 1", "library(e1071); d$y <- factor(d$y)")
    job = f"Naive Bayes, fit and predict, {rows:,} x {columns}"
    return race(job, lambda: sl.naive_bayes("y ~ .", data).predict(data), peers, goal, nearly_all_agree)


def naive_bayes() -> Iterator[Line]:
    yield from _naive_bayes(1_000_000, 50, 3, with_r=False)
    yield from _naive_bayes(400, 5, 1, with_r=True)
