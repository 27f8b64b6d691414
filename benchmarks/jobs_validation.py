"""The optimism bootstrap beside rms::validate. Both sides include the first fit, and draw their own resamples."""

from collections.abc import Iterator

import numpy as np
from harness import InR, Line, binary, race

import statlin as sl

SETUP = 'library(rms); set.seed(0); f <- reformulate(setdiff(names(d), "y"), "y")'
CORRECTED = 'c(result["Dxy", 5] / 2 + 0.5, result["B", 5], result["Slope", 5])'


def _agree(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """The corrected AUC, Brier score and slope agree to within the noise of 200 resamples."""
    return bool((np.abs(ours - theirs) < [0.003, 0.001, 0.015]).all())


def _validation(job: str, select: bool, goal: float) -> list[Line]:
    data = binary(5_000, 15)

    def ours() -> np.ndarray:
        fit = sl.logit("y ~ .", data)
        table = sl.validate(sl.step(fit) if select else fit, 200).table
        return table.loc[["auc", "brier", "calibration_slope"], "corrected"].to_numpy()

    search = ', bw = TRUE, type = "individual"' if select else ""
    call = f"validate(lrm(f, d, x = TRUE, y = TRUE), B = 200{search})"
    return race(job, ours, {"rms::validate": InR(data, call, CORRECTED, SETUP)}, goal, _agree)


def optimism() -> Iterator[Line]:
    yield from _validation("Validation, 200 resamples of 5,000 x 15", select=False, goal=10)


def optimism_with_selection() -> Iterator[Line]:
    """rms drops terms by Wald's approximation to the AIC, and statlin by the AIC itself."""
    yield from _validation("The same with backward selection in each", select=True, goal=5)
