"""Multiple imputation and the pooled fit, beside R's mice."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from harness import InR, Line, binary, race

import statlin as sl


def _with_gaps(rows: int) -> pd.DataFrame:
    """Nine numbers, factors of two and four levels, and the response. A tenth of each predictor is missing."""
    data = binary(rows, 11)
    data["x9"] = pd.qcut(data["x9"], 2, labels=list("ab"))
    data["x10"] = pd.qcut(data["x10"], 4, labels=list("abcd"))
    is_missing = np.random.default_rng(1).random(data.shape) < 0.1
    is_missing[:, -1] = False
    return data.mask(is_missing).astype({"x9": str, "x10": str}).replace("nan", None)


def _within_a_standard_error(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """The draws differ, so the estimates agree only as two runs of one program would."""
    (coef, se), (their_coef, their_se) = ours, theirs.reshape(2, -1)
    return bool((np.abs(coef - their_coef) < se).all() and np.allclose(se, their_se, rtol=0.2))


def _imputation(rows: int, goal: float) -> list[Line]:
    data = _with_gaps(rows)

    def ours() -> np.ndarray:
        fit = sl.logit("y ~ .", sl.impute(data, m=20, iterations=5))
        return np.array([fit.coef, fit.se])

    mice = InR(
        data,
        setup="""for (name in c("x9", "x10")) d[[name]] <- factor(d[[name]], exclude = ""); library(mice)""",
        timed="""completed <- complete(mice(d, m = 20, maxit = 5, printFlag = FALSE, seed = 1), "all")
            summary(pool(lapply(completed, function(frame) glm(y ~ ., binomial, frame))))""",
        answer="c(result$estimate, result$std.error)",
    )
    job = f"20 imputations of {rows:,} x 12 in 5 iterations, and the pooled logistic fit"
    return race(job, ours, {"mice": mice}, goal, _within_a_standard_error)


def imputation() -> Iterator[Line]:
    yield from _imputation(10_000, 5)
    yield from _imputation(400, 1)
