"""The test of proportional odds: one term at a time gets an effect of its own at each threshold."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from statlin.core.recipe import in_sub_fit
from statlin.design.design import Design
from statlin.design.prepare import MOST_COEFFICIENTS
from statlin.errors import StatlinError, listing, warn
from statlin.inference.check import ALARM
from statlin.inference.likelihood import Finding, Likelihood
from statlin.inference.term_tests import wald_table
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.linalg import inverse
from statlin.numerics.losses.cumulative import Cumulative
from statlin.numerics.optimisation.minimum import Minimum, first_point
from statlin.numerics.optimisation.newton import minimise
from statlin.numerics.optimisation.objective import Objective
from statlin.numerics.optimisation.separation import has_collapsed
from statlin.numerics.threads import one_blas_thread
from statlin.reports import P, Text
from statlin.significance import TestResult, adjusted_p

MOST_CHECKED = 200  # coefficients that check() adds to test the terms, over all of them


@one_blas_thread
def proportional_odds_test(likelihood: Likelihood) -> pd.DataFrame:
    """A test for each term."""
    design = likelihood.training.design
    if len(design.response.classes) < 3:
        raise StatlinError("Two classes have only one threshold, so there are no odds to compare.")
    kept = likelihood.minimum.coordinates.kept
    tests = [_test(likelihood, np.intersect1d(_columns(design, term), kept)) for term in design.terms.terms]
    failed = [name for name, test in zip(design.terms.labels, tests) if test.df and np.isnan(test.statistic)]
    if failed and not in_sub_fit.get():
        warn(
            f"There is no test for {listing(failed, 12)}: with an effect for each threshold, some class has too few "
            "rows for the thresholds to stay finite and in order. Merge rare classes or rare levels."
        )
    return wald_table(design.terms.labels, tests)


def proportional_odds_findings(likelihood: Likelihood) -> list[Finding]:
    """For ``check()``: the term that fits worst, with Holm's adjustment for the number of terms."""
    if not 0 < likelihood.slopes * len(likelihood.minimum.ancillary) <= MOST_CHECKED:
        return []
    table = proportional_odds_test(likelihood).dropna()
    if table.empty:
        return []
    p = float(adjusted_p(table["p"].to_numpy(), "holm").min())
    words = Text("the strongest sign against them is in {}, with p {}.", table["p"].idxmin(), P(p, in_sentence=True))
    if p < ALARM:
        words = Text("{} See proportional_odds_test(), and try another link or sl.multinomial.", words)
    return [Finding("Equal effects at all thresholds", p < ALARM, words)]


def _columns(design: Design, term: tuple[int, ...]) -> Array:
    """A term's columns, with those of the terms that its factors' reference levels hide in."""
    numbers = {variable for variable in term if design.levels[variable] is None}
    spans = [span for other, span in zip(design.terms.terms, design.layout.spans) if numbers <= {*other} <= {*term}]
    return np.concatenate(spans)


def _test(likelihood: Likelihood, columns: Array) -> TestResult:
    df = len(columns) * len(likelihood.minimum.ancillary)
    if df > MOST_COEFFICIENTS:
        raise StatlinError(
            f"The test needs {df:,} more coefficients; the limit is {MOST_COEFFICIENTS:,}. Merge classes."
        )
    wider = _with_own_effects(likelihood, columns) if df else None
    if wider is None:
        return TestResult("", np.nan, df, np.nan)
    if likelihood.covariance.trusts_likelihood:
        return TestResult.chi_squared("", 2 * (likelihood.value - wider.value), df)
    covariance = type(likelihood)(likelihood.training, wider, likelihood.outcome, likelihood.errors).covariance
    return covariance.test("", np.eye(len(wider.parameters))[-df:], wider.parameters[-df:])


def _with_own_effects(likelihood: Likelihood, columns: Array) -> Minimum | None:
    """The fit in which the thresholds depend on some columns; None if there is no such fit."""
    minimum, blocks = likelihood.minimum, likelihood.blocks()
    assert isinstance(minimum.loss, Cumulative)
    whitening = minimum.coordinates.whitening
    nominal = (np.eye(blocks.width) if whitening is None else np.linalg.pinv(whitening).T)[columns]
    loss = replace(minimum.loss, nominal=nominal)
    added = np.zeros(loss.ancillary - minimum.loss.ancillary)
    start = minimum.parameters
    if minimum.limit is not None:  # its finite part may have the thresholds in any order
        start = first_point(Objective(likelihood.training.blocks(), minimum.loss)).point.coef
    objective = Objective(blocks, loss)
    free = minimum.coordinates.free(1, loss.ancillary)
    point = objective.at(np.concatenate([start, added]), hessian=True)
    assert point.hessian is not None
    metric = block_diag(minimum.metric, np.diag(point.hessian.diagonal()[len(start) :] + 1e-300))
    solution = minimise(objective, point, metric, free, tolerance=1e-10, steps=100)
    hessian = solution.point.hessian
    covariance = inverse(hessian, free) if solution.converged and hessian is not None else None
    if hessian is None or covariance is None:
        return None
    # Where a level lacks a middle class, the thresholds round it cross and run off, for a gain that is not real.
    if has_collapsed(covariance, metric) and not blocks.reduce(lambda b: _in_order(loss, b, solution.coef), min):
        return None
    coef, ancillary = loss.split(solution.coef)
    history = solution.history
    return Minimum(
        loss, minimum.coordinates, coef, solution.value, hessian, covariance, metric, free, history, None, ancillary
    )


def _in_order(loss: Cumulative, block: Block, parameters: Array) -> bool:
    """Whether every row's thresholds rise from class to class."""
    columns = np.broadcast_arrays(*loss.threshold_columns(block))
    steps = np.diff(loss.split(parameters)[1].reshape(len(columns), -1), prepend=0)
    return bool((steps.T @ np.array(columns) > 0).all())
