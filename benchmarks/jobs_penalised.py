"""The binomial lasso path beside glmnet's, on one grid of 100 values of lam."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator

import numpy as np
import pandas as pd
from harness import InR, Line, binary, duration, predictors, race

import statlin as sl


def _against_glmnet(data: pd.DataFrame, lowest: float, goal: float) -> list[Line]:
    """glmnet starts from a matrix and runs at its default accuracy; statlin starts from the frame and a formula."""
    top = float(sl.penalty_path("y ~ .", data).lam[0])
    lam = top * lowest ** np.linspace(0, 1, 100)
    x, y = data.drop(columns="y").to_numpy(), data["y"].to_numpy()

    def objective(coef: np.ndarray) -> np.ndarray:
        coef = np.reshape(coef, (len(lam), -1))
        eta = coef[:, :1] + coef[:, 1:] @ x.T
        return (np.logaddexp(0, eta) - y * eta).mean(axis=1) + lam * (np.abs(coef[:, 1:]) @ x.std(axis=0))

    def as_good(ours: np.ndarray, theirs: np.ndarray) -> bool:
        excess = objective(theirs) - objective(ours)
        return bool(excess.min() > -1e-12 and excess.max() < 1e-3)

    glmnet = InR(
        data,
        'glmnet(x, d$y, family = "binomial", lambda = lam)',
        "as.matrix(coef(result))",
        f'library(glmnet); x <- as.matrix(d[names(d) != "y"]); lam <- {top!r} * {lowest}^seq(0, 1, length.out = 100)',
    )
    job = f"Binomial lasso path, {len(x):,} x {x.shape[1]:,}"
    return race(job, lambda: sl.penalty_path("y ~ .", data, lam=lam).coef.to_numpy(), {"glmnet": glmnet}, goal, as_good)


def tall_lasso_path() -> Iterator[Line]:
    yield from _against_glmnet(binary(100_000, 100), 1e-4, 2.5)


def wide_lasso_path() -> Iterator[Line]:
    data, _, random = predictors(500, 10_000)
    real = data.iloc[:, :20]
    signal = (real - real.mean()) / real.std() @ random.normal(size=20) / 2
    yield from _against_glmnet(data.assign(y=(random.logistic(size=500) < signal).astype(int)), 1e-2, 1)


def first_lasso() -> Iterator[Line]:
    """The first call in a process loads Numba, and the first of all compiles."""
    script = (
        "import time, statlin as sl; heart = sl.datasets.saheart(); start = time.perf_counter(); "
        "sl.penalty_path('chd ~ .', heart); print(time.perf_counter() - start)"
    )
    with tempfile.TemporaryDirectory() as cache:
        for job in ("First lasso path after installing", "First lasso path in a later process"):
            seconds = subprocess.check_output(
                [sys.executable, "-c", script], env=os.environ | {"NUMBA_CACHE_DIR": cache}
            )
            yield Line(job, duration(float(seconds)), "", "", "", "", True)
