"""Time whichever statlin is on the path: python benchmarks/checkout_cases.py [word ...] [--cpu]

Prints JSON: for each case whose name contains a word, its best time and a few numbers of its answer. The cases use
only what release 0.1.0 had.
"""

import argparse
import json
import time
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from harness import binary, in_new_process, predictors

import statlin as sl

BUDGET = 0.4  # seconds of repeats for each case
heart, vowel = sl.datasets.saheart(), sl.datasets.vowel("train")
two_classes = cache(binary)


@cache
def classes(rows: int, columns: int, count: int) -> pd.DataFrame:
    data, _, random = predictors(rows, columns)
    y = random.integers(count, size=rows)
    return data.assign(x0=data["x0"] + y / 2, y=y)


@cache
def with_factors() -> pd.DataFrame:
    random = np.random.default_rng(1)
    factors = {f"g{levels}": pd.Categorical(random.integers(levels, size=500_000)) for levels in (5, 50, 200)}
    return two_classes(500_000, 10).assign(**factors)


@cache
def fitted(rows: int, columns: int) -> Any:
    return sl.logit("y ~ .", two_classes(rows, columns))


@cache
def one_row() -> pd.DataFrame:
    return two_classes(5_000, 20).head(1).copy()


def fit_and_predict(fitter: Callable, data: pd.DataFrame) -> float:
    return np.mean(np.asarray(fitter("y ~ .", data).predict(data)) == np.asarray(data["y"]))


CASES: dict[str, Callable[[], Any]] = {
    "Logit, heart data": lambda: sl.logit("chd ~ .", heart).se,
    "LDA, fit and predict, vowel data": lambda: fit_and_predict(sl.lda, vowel),
    "QDA, fit and predict, vowel data": lambda: fit_and_predict(sl.qda, vowel),
    "Multinomial, vowel data": lambda: sl.multinomial("y ~ .", vowel).se,
    "Backward step, 500 x 10": lambda: sl.step(sl.logit("y ~ .", two_classes(500, 10))).coef,
    "Probabilities of one row x 20": lambda: fitted(5_000, 20).predict_proba(one_row()),
    "Probabilities of 1,000,000 rows x 20": lambda: fitted(5_000, 20).predict_proba(two_classes(10**6, 20))[:5],
    "Logit, 50,000 x 20": lambda: sl.logit("y ~ .", two_classes(50_000, 20)).se,
    "Logit, 1,000,000 x 50": lambda: sl.logit("y ~ .", two_classes(10**6, 50)).se,
    "OLS, 1,000,000 x 50": lambda: sl.ols("y ~ .", two_classes(10**6, 50)).se,
    "Logit, 500,000 rows with three factors": lambda: sl.logit("y ~ .", with_factors()).se,
    "Logit, 500,000 rows with splines": lambda: sl.logit("y ~ bs(x0, df=5) * g5 + x2 * x3", with_factors()).se,
    "LDA, fit and predict, 500,000 x 30": lambda: fit_and_predict(sl.lda, classes(500_000, 30, 10)),
    "QDA, fit and predict, 500,000 x 30": lambda: fit_and_predict(sl.qda, classes(500_000, 30, 10)),
    "Multinomial, 100,000 x 20": lambda: sl.multinomial("y ~ .", classes(100_000, 20, 5)).se,
    "Profile intervals, 50,000 x 15": lambda: fitted(50_000, 15).confint(method="profile"),
    "drop1, 50,000 x 15": lambda: fitted(50_000, 15).drop1()["statistic"],
    "check(), 1,000,000 x 20": lambda: bool(str(fitted(10**6, 20).check())),
    "Ten-fold logit, 100,000 x 30": lambda: ten_fold(sl.logit, two_classes(100_000, 30)),
    "Ten-fold LDA, 100,000 x 30": lambda: ten_fold(sl.lda, two_classes(100_000, 30)),
    "Ten-fold logit, 500 x 10": lambda: ten_fold(sl.logit, two_classes(500, 10)),
    "Poisson, 1,000,000 x 50": lambda: sl.glm("y ~ .", two_classes(10**6, 50), family="poisson").se,
    "AUC of 1,000,000 scores": lambda: sl.roc(two_classes(10**6, 20)["y"], two_classes(10**6, 20)["x0"]).auc,
    "Forward step, 5,000 x 20": lambda: sl.step(sl.logit("y ~ 1", two_classes(5_000, 20)), direction="forward").aic,
    "Best subset, least squares, 1,000 x 36": lambda: best_deviances("x0 ~ .", two_classes(1_000, 36)),
    "Best subset, logistic, 1,000 x 18": lambda: best_deviances("y ~ .", two_classes(1_000, 18)),
    "Lasso path, 50,000 x 20": lambda: sl.penalty_path("y ~ .", two_classes(50_000, 20)).deviance,
    "Hinge, 100,000 x 30": lambda: (
        sl.margin_classifier("y ~ .", two_classes(100_000, 30), loss="hinge", lam=1e-3).objective
    ),
}


def best_deviances(formula: str, data: pd.DataFrame) -> pd.Series:
    return sl.best_subset(formula, data).table["deviance"]


def ten_fold(fitter: Callable, data: pd.DataFrame) -> float:
    return sl.cross_validate(fitter("y ~ .", data), np.arange(len(data)) % 10).log_loss


def best(case: Callable[[], Any], clock: Callable[[], float]) -> tuple[float, list[float]]:
    """The first call makes the data, and is not timed."""
    answer = np.ravel(np.asarray(case(), dtype=float))[:20].tolist()
    times: list[float] = []
    while len(times) < 2 or sum(times) < BUDGET:
        start = clock()
        case()
        times.append(clock() - start)
    return min(times), answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--cpu", action="store_true", help="count processor time, which a busy machine disturbs less")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu else time.perf_counter
    chosen = [name for name in [*CASES, "import statlin"] if any(word in name for word in arguments.words)]
    results = {name: best(CASES[name], clock) for name in chosen if name in CASES}
    if "import statlin" in chosen:
        results["import statlin"] = in_new_process("import statlin", repeats=3), [1.0]
    print(json.dumps(results))


if __name__ == "__main__":
    main()
