"""Likelihood-ratio tests of variances, whose null value of zero lies on the boundary."""

from dataclasses import replace

import numpy as np
lazy from scipy import special

from statlin.core.outcomes import Outcome
from statlin.errors import StatlinError
from statlin.inference.likelihood import Likelihood
from statlin.models.mixed.problem import Problem
from statlin.numerics.blocks.block import Array
from statlin.numerics.mixed.groups import Groups
from statlin.significance import TestResult


def boundary_test(name: str, statistic: float, df: int, at_boundary: int) -> TestResult:
    """A test of ``df`` parameters, of which some are variances.

    Under the null, each variance is estimated at zero half the time, and then adds no degree of freedom.
    For one variance this is the mixture of Stram and Lee.
    """
    test = TestResult.chi_squared(name, 0.0 if statistic < 1e-7 else statistic, df)  # any less is rounding
    if not at_boundary:
        return test
    at_zero = np.arange(min(at_boundary, df - 1) + 1)
    p = special.comb(at_boundary, at_zero) @ special.chdtrc(df - at_zero, test.statistic) / 2**at_boundary
    note = "The p-value allows for the boundary: a variance cannot be below zero."
    return replace(test, p=float(p) if test.statistic else 1.0, notes=(note,))


def variances_added(smaller: Likelihood, its_problem: Problem | None, problem: Problem, outcome: Outcome) -> int:
    """How many variances a problem adds to a smaller fit; an error if it does not contain that fit."""
    if its_problem is None:
        has_dispersion = smaller.n_parameters > len(smaller.minimum.coordinates.kept)
    else:
        has_dispersion = its_problem.is_overdispersed or its_problem.family.quadratic
    needs_dispersion = problem.is_overdispersed or problem.family.quadratic
    is_likelihood = not smaller.why_not_comparable and np.isfinite(smaller.loglik)
    if smaller.outcome != outcome or has_dispersion > needs_dispersion or not is_likelihood:
        raise StatlinError("The two fits must have the same family, link and method.")
    if smaller.training.summary.rows != problem.training.summary.rows:
        return 0  # the check of the rows refuses these
    if its_problem is not None and not _lies_within(its_problem, problem):
        raise StatlinError("Neither random part is a special case of the other. Compare them by aic or sl.compare.")
    widths = [0 if each is None else len(each.random.columns) for each in (its_problem, problem)]
    return max(widths[1] - widths[0], 0) + (needs_dispersion and not has_dispersion)


def _runs(problem: Problem) -> list[tuple[Groups, Array]]:
    """Each run of correlated effects with its groups, on the rows in the order of their labels."""
    frame = problem.training.source.in_memory("A mixed model")
    labels = frame.index[problem.training.rows(frame).selector]
    order = np.argsort(labels.factorize(sort=True)[0], kind="stable")
    runs = []
    for factor, groups, columns in zip(problem.factors, problem.groups, problem.membership.columns):
        sorted_groups = Groups(groups.codes[order], groups.size)
        runs += [(sorted_groups, run) for run in np.split(columns[:, order], np.cumsum(factor.blocks)[:-1])]
    return runs


def _lies_within(small: Problem, big: Problem) -> bool:
    """Whether each run of the smaller model lies in the span of one of the larger. Runs are orthonormal."""

    def is_spanned(groups: Groups, columns: Array, their_groups: Groups, their_columns: Array) -> bool:
        if groups.size != their_groups.size or groups.within(their_groups) is None:
            return False
        return bool(((columns @ their_columns.T / columns.shape[1]) ** 2).sum() > len(columns) - 1e-8)

    larger_runs = _runs(big)
    return all(any(is_spanned(*run, *other) for other in larger_runs) for run in _runs(small))
