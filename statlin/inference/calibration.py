"""Whether fitted probabilities agree with observed rates."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from statlin.core.model import Model
from statlin.data.sources import as_source
from statlin.errors import StatlinError, check_number, counted
from statlin.evaluation.scoring import evaluate
from statlin.formula.distribution import Distribution
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.losses.loss import Logistic
from statlin.numerics.optimisation.minimum import estimate
from statlin.numerics.optimisation.objective import Objective
from statlin.reports import Part, Report, Reportable, Table, Text, count
from statlin.significance import TestResult, ratio


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Reportable):
    """Observed against expected events, in groups of fitted probability.

    Attributes
    ----------
    table : DataFrame
        ``n``, ``observed``, ``expected``, ``observed_rate`` and ``predicted_rate`` for each group.
    hosmer_lemeshow : TestResult
        On groups − 2 df for the training rows, and on as many df as groups for new ones.
    slope, intercept : float or None
        For new rows: the slope of the outcome on the fitted log-odds, and the intercept when that slope is
        held at 1. In training they are 1 and 0 by construction, so they are None.

    Examples
    --------
    >>> sl.logit("chd ~ age + ldl", heart).calibration().hosmer_lemeshow.df
    8
    """

    title: str
    groups: pd.DataFrame
    hosmer_lemeshow: TestResult
    slope: float | None = None
    intercept: float | None = None

    @property
    def table(self) -> pd.DataFrame:
        return self.groups.copy()

    def _report(self) -> Report:
        names = ["n", "Observed", "Expected", "Observed rate", "Predicted rate"]
        parts: list[Part] = [
            f"{counted(self.groups['n'].sum(), 'case')}: the {'training' if self.slope is None else 'new'} rows.",
            Table.of(self.groups.set_axis(names, axis=1), kinds={"n": count, "Observed": count}),
            Text("Hosmer-Lemeshow test {}", self.hosmer_lemeshow.words()),
        ]
        if self.slope is not None:
            parts.append(Text("Calibration slope {} (ideally 1), intercept {} (ideally 0)", self.slope, self.intercept))
        return Report(self.title, parts)


def calibration(model: Model, new: Any = None, groups: int = 10) -> Calibration:
    """Compare fitted probabilities with observed rates, in groups cut at their quantiles."""
    if len(model.design.response.classes) != 2 or not model.estimates.outcome.has_probabilities:
        raise StatlinError("Calibration is not defined here: it needs the probabilities of a two-class model.")
    check_number("groups", groups, 2, 1000, whole=True)
    frame = (model.training.source if new is None else as_source(new)).in_memory("Calibration")
    scored = evaluate(model, None if new is None else frame).scored
    assert scored is not None
    p, y, weight = scored.scores[0], scored.actual, scored.weight
    weight = weight.round() if (whole := np.allclose(weight, weight.round(), rtol=1e-12, atol=0)) else weight
    counts = None if (weight == 1).all() else weight * (1 if whole else len(weight) / weight.sum())
    edges = np.unique(Distribution(p, counts).quantile(np.linspace(0, 1, int(groups) + 1)))
    group = np.searchsorted(edges[1:-1], p)
    if len(edges) <= groups and len(distinct := np.unique(p)) <= groups:  # few patterns: each is a group
        group = np.searchsorted(distinct, p)
    n, observed, expected = (np.bincount(group, weight * each)[np.unique(group)] for each in (1, y, p))
    table = {
        "n": n,
        "observed": observed,
        "expected": expected,
        "observed_rate": observed / n,
        "predicted_rate": expected / n,
    }
    gaps = np.where(observed == expected, 0, ratio((observed - expected) ** 2, expected * (1 - expected / n)))
    test = TestResult.chi_squared("Hosmer-Lemeshow test", gaps.sum(), max(len(n) - 2 * (new is None), 0))
    grouped = pd.DataFrame(table, pd.RangeIndex(1, len(n) + 1, name="group"))
    line = () if new is None else _recalibration(special.logit(p), y.astype(float), weight)
    return Calibration(model.title("Calibration"), grouped, test, *line)


def _recalibration(log_odds: Array, y: Array, weight: Array) -> tuple[float, float]:
    """The slope, and the intercept at slope 1, on the rows whose probability is not exactly 0 or 1."""
    log_odds, y, weight = (each[np.isfinite(log_odds)] for each in (log_odds, y, weight))
    if len(np.unique(y)) < 2:
        return np.nan, np.nan
    ones = np.ones((1, len(y)))
    blocks = [Block(np.vstack([ones, log_odds]), y, weight), Block(ones, y, weight, log_odds)]
    slope, intercept = (estimate(Objective(Blocks.of(block), Logistic())).coefficients()[0, -1] for block in blocks)
    return float(slope), float(intercept)
