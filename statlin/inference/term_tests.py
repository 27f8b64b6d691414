"""Tests of terms, by refitting without them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import ConvergenceError, check_choice
from statlin.formula.terms import droppable
from statlin.inference.likelihood import Likelihood
from statlin.inference.wald import wald_of_columns
from statlin.numerics.blocks.block import Array
from statlin.numerics.linalg import complement
from statlin.numerics.optimisation.newton import minimise
from statlin.numerics.optimisation.objective import Objective
from statlin.numerics.optimisation.submodels import Submodel, Submodels
from statlin.numerics.threads import one_blas_thread
from statlin.significance import TestResult, ratio


def likelihood_ratio(fit: Likelihood, name: str, rise: float, df: float) -> TestResult:
    """The test of a rise in the loss: F for least squares, and otherwise χ² on the scaled deviance."""
    scaled = ratio(2 * rise, fit.dispersion)
    if fit.family.quadratic:
        return TestResult.f(name, ratio(scaled, df), df, fit.df_resid)
    return TestResult.chi_squared(name, scaled, df)


@one_blas_thread
def restricted_fits(fit: Likelihood, subsets: Sequence[Array], chained: bool = False) -> list[Submodel]:
    """Fit subsets of the columns, each from the whole fit or, if ``chained``, from the one before."""
    if fit.firth:
        return [firth_restricted(fit, columns) for columns in subsets]
    submodels = Submodels(Objective(fit.sample.blocks(), fit.family))
    near, found = Submodel.of(fit.estimate, np.arange(fit.coef_array.shape[1])), []
    for columns in subsets:
        found.append(submodels.fit(columns, near))
        near = found[-1] if chained else near
    return found


def firth_restricted(fit: Likelihood, columns: Array) -> Submodel:
    """As in logistf, the penalty stays that of the whole model."""
    found, kept = fit.estimate, fit.coordinates.kept
    rows = fit.coordinates.coefficient_rows[np.ix_(np.setdiff1d(kept, columns), kept)]
    free = np.eye(len(found.hessian))[:, kept] @ complement(rows.T)
    start = free @ np.linalg.solve(free.T @ found.hessian @ free, free.T @ found.hessian @ found.coef[0])
    problem = fit.objective()
    solution = minimise(problem, problem.at(start, True), found.metric, free, tolerance=1e-10, steps=500)
    if not solution.converged:
        raise ConvergenceError("A penalised likelihood-ratio test did not converge. Use wald_test.")
    return Submodel(columns, solution.value, free.shape[1], None)


def _term_table(fit: Likelihood, labels: Any, shown: Sequence[Submodel], tests: Sequence[TestResult]) -> pd.DataFrame:
    penalty = fit.value - fit.estimate.value  # Firth's, which is held at its value in the whole fit
    rows = [
        (
            test.df,
            fit.deviance_at(sub.value + penalty),
            fit.criterion_at(sub.value + penalty, sub.rank),
            test.statistic,
            test.p,
        )
        for sub, test in zip(shown, tests)
    ]
    return pd.DataFrame(rows, pd.Index(labels), ["df", "deviance", "aic", "statistic", "p"])


def drop1(fit: Likelihood, test: str = "lr") -> pd.DataFrame:
    """Test each term that can be dropped without breaking marginality.

    Parameters
    ----------
    test : {"lr", "wald"}
        The likelihood ratio (F, for least squares), or Wald's test, which holds with robust errors too.

    Returns
    -------
    DataFrame
        ``df``, the ``deviance`` and ``aic`` without the term, ``statistic`` and ``p``. Wald's has no refits.

    Examples
    --------
    >>> sl.logit("chd ~ ldl + age * famhist", heart).drop1().index.tolist()
    ['ldl', 'age:famhist']
    """
    check_choice("test", test, ("lr", "wald"))
    terms, layout = fit.sample.design.terms, fit.sample.design.layout
    allowed = set(droppable(terms.terms))
    chosen = [i for i, term in enumerate(terms.terms) if term in allowed]
    labels, everything = [terms.labels[i] for i in chosen], np.arange(len(layout.names))
    if test == "wald":
        tests = [wald_of_columns(fit, layout.spans[i], "") for i in chosen]
        return pd.DataFrame([(t.df, t.statistic, t.p) for t in tests], pd.Index(labels), ["df", "statistic", "p"])
    fit.need_likelihood("drop1", 'drop1(test="wald") or wald_test')
    smaller = restricted_fits(fit, [np.setdiff1d(everything, layout.spans[i]) for i in chosen])
    tests = [likelihood_ratio(fit, "", s.value - fit.estimate.value, fit.estimate.rank - s.rank) for s in smaller]
    return _term_table(fit, labels, smaller, tests)


def anova(fit: Likelihood) -> pd.DataFrame:
    """Test each term given those before it, as R's ``anova`` does.

    Returns
    -------
    DataFrame
        ``df``, the ``deviance`` and ``aic`` once the term is in, ``statistic`` and ``p``.

    Examples
    --------
    >>> sl.logit("chd ~ age + ldl", heart).anova()["statistic"].round(1).tolist()
    [70.5, 13.1]
    """
    fit.need_likelihood("anova", 'drop1(test="wald") or wald_test')
    terms, layout = fit.sample.design.terms, fit.sample.design.layout
    fits = restricted_fits(fit, [np.arange(span.start) for span in reversed(layout.spans)], chained=True)[::-1]
    fits.append(Submodel.of(fit.estimate, np.arange(len(layout.names))))
    tests = [likelihood_ratio(fit, "", a.value - b.value, b.rank - a.rank) for a, b in zip(fits, fits[1:])]
    return _term_table(fit, terms.labels, fits[1:], tests)


def overall_test(fit: Likelihood) -> TestResult | None:
    """The test of all the terms at once, by whichever method holds for the fit."""
    first, df = int(fit.sample.design.layout.intercept), fit.df_null - fit.df_resid
    if df <= 0 or (fit.is_robust and fit.is_limit) or np.isnan(fit.dispersion):
        return None
    if fit.is_robust:
        test = wald_of_columns(fit, range(first, fit.coef_array.shape[1]), "Wald test")
        return None if np.isnan(test.statistic) else test  # there are fewer clusters than coefficients
    null = restricted_fits(fit, [np.arange(first)])[0].value if fit.firth else fit.null_value
    name = "Penalised LR test" if fit.firth else "Overall" if fit.family.quadratic else "LR test"
    return likelihood_ratio(fit, name, null - fit.estimate.value, df)
