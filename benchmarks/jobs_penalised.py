"""Lasso paths and their cross-validation beside glmnet's, on one grid of 100 values of lam.

glmnet starts from a matrix and runs at its default accuracy; statlin starts from the frame and a formula.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from harness import InR, Line, binary, first_calls, predictors, race
from scipy.special import logsumexp

import statlin as sl

MATRIX = 'library(glmnet); x <- as.matrix(d[names(d) != "y"])'


def _sample(family: str, rows: int, columns: int, correlation: float = 0.0) -> pd.DataFrame:
    """Twenty real effects. ``correlation`` is that of neighbouring columns, beyond what all of them share."""
    data, _, random = predictors(rows, columns)
    x = ((data - data.mean()) / data.std()).to_numpy(copy=True)
    for j in range(1, columns if correlation else 0):
        x[:, j] = correlation * x[:, j - 1] + np.sqrt(1 - correlation**2) * x[:, j]
    data, real = pd.DataFrame(x, columns=data.columns) if correlation else data, x[:, :20]
    if family == "multinomial":
        scores = real @ random.normal(size=(real.shape[1], 5)) / 3 + random.gumbel(size=(rows, 5))
        return data.assign(y=scores.argmax(axis=1))
    signal = real @ random.normal(size=real.shape[1]) / 2 + random.logistic(size=rows)
    return data.assign(y=signal if family == "gaussian" else (signal > 0).astype(int))


def _path(family: str, data: pd.DataFrame, goal: float, note: str = "") -> list[Line]:
    """The paths agree if ours has the lower objective at every lam, and glmnet's is near it."""
    x, y = data.drop(columns="y").to_numpy(), data["y"].to_numpy()
    top, lowest = float(sl.penalty_path("y ~ .", data, family=family).lam[0]), 1e-2 if len(x) < x.shape[1] else 1e-4
    lam = top * lowest ** np.linspace(0, 1, 100)

    def objective(coef: np.ndarray, lam: float) -> float:
        eta = coef[:, :1] + coef[:, 1:] @ x.T
        if family == "multinomial":
            loss = logsumexp(eta, axis=0) - eta[y, np.arange(len(y))]
        else:
            loss = (y - eta) ** 2 / 2 if family == "gaussian" else np.logaddexp(0, eta) - y * eta
        return loss.mean() + lam * (np.abs(coef[:, 1:]) @ spread).sum()

    def as_good(*paths: np.ndarray) -> bool:
        ours, theirs = (np.array([*map(objective, np.reshape(p, (100, -1, x.shape[1] + 1)), lam)]) for p in paths)
        return bool((theirs - ours).min() > -1e-12 and (theirs - ours).max() < 1e-2 * ours[0])

    spread = x.std(axis=0)
    glmnet = InR(
        data,
        f'glmnet(x, d$y, family = "{family}", lambda = lam)',
        "as.matrix(do.call(rbind, c(coef(result))))",
        f"{MATRIX}; lam <- {top!r} * {lowest}^seq(0, 1, length.out = 100)",
    )
    return race(
        f"{family.capitalize()} lasso path, {len(x):,} x {x.shape[1]:,}{note}",
        lambda: sl.penalty_path("y ~ .", data, family=family, lam=lam).coef.to_numpy(),
        {"glmnet": glmnet},
        goal,
        as_good,
    )


def _cross_validated(family: str, data: pd.DataFrame) -> list[Line]:
    """On the same ten folds, the least cross-validated deviance must agree to 1%."""
    folds = np.arange(len(data)) % 10
    call = f'cv.glmnet(x, d$y, family = "{family}", foldid = (seq_len(nrow(x)) - 1) %% 10 + 1)'
    return race(
        f'{family.capitalize()} lasso with lam="cv", {len(data):,} x {data.shape[1] - 1:,}',
        lambda: sl.lasso("y ~ .", data, family=family, folds=folds).cv_curve["cv_deviance"].min(),
        {"cv.glmnet": InR(data, call, "min(result$cvm)", MATRIX)},
        1,
        lambda ours, theirs: abs(theirs[0] / ours - 1) < 0.01,
    )


def binomial_paths() -> Iterator[Line]:
    yield from _path("binomial", binary(100_000, 100), 2.5)
    yield from _path("binomial", _sample("binomial", 500, 10_000), 1)


def other_binomial_paths() -> Iterator[Line]:
    yield from _path("binomial", _sample("binomial", 5_000, 200, 0.95), 1, ", correlated")
    yield from _path("binomial", _sample("binomial", 200, 2_000, 0.95), 1, ", correlated")
    yield from _path("binomial", _sample("binomial", 500, 10), 1)


def gaussian_paths() -> Iterator[Line]:
    yield from _path("gaussian", _sample("gaussian", 100_000, 100), 1)
    yield from _path("gaussian", _sample("gaussian", 500, 10_000), 1)


def multinomial_paths() -> Iterator[Line]:
    yield from _path("multinomial", _sample("multinomial", 10_000, 50), 1)
    yield from _path("multinomial", _sample("multinomial", 200, 2_000), 1)


def cross_validated_lasso() -> Iterator[Line]:
    yield from _cross_validated("binomial", _sample("binomial", 10_000, 50))
    yield from _cross_validated("binomial", _sample("binomial", 500, 10))
    yield from _cross_validated("binomial", _sample("binomial", 200, 2_000))
    yield from _cross_validated("gaussian", _sample("gaussian", 10_000, 50))


def first_lasso() -> Iterator[Line]:
    yield from first_calls("lasso path", "sl.penalty_path('chd ~ .', heart)")
