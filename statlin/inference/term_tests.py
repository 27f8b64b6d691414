"""Tests of terms: by refitting without them, or by Wald's statistic."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import check_choice
from statlin.formula.terms import droppable
from statlin.inference.likelihood import Likelihood
from statlin.inference.regression import RegressionModel
from statlin.inference.wald import wald_of_columns
from statlin.numerics.optimisation.submodels import Submodel
from statlin.reports import floor_p
from statlin.significance import TestResult


def likelihood_table(
    likelihood: Likelihood, labels: Any, fits: Sequence[Submodel], tests: Sequence[TestResult]
) -> pd.DataFrame:
    """A row for each of some restricted fits, with a test."""
    columns = {
        "df": [test.df for test in tests],
        "deviance": [likelihood.deviance_at(fit.value) for fit in fits],
        "aic": [likelihood.criterion_at(fit.value, fit.rank) for fit in fits],
        "statistic": [test.statistic for test in tests],
        "p": floor_p(np.array([test.p for test in tests])),
    }
    return pd.DataFrame(columns, pd.Index(labels))


def wald_table(labels: Any, tests: Sequence[TestResult]) -> pd.DataFrame:
    """A row for each of some Wald tests."""
    rows = [(test.df, test.statistic, floor_p(test.p)) for test in tests]
    return pd.DataFrame(rows, pd.Index(labels), ["df", "statistic", "p"])


def drop1(model: RegressionModel, test: str | None) -> pd.DataFrame:
    """Test each term that can be dropped without breaking marginality."""
    test = model.estimates.covariance.term_test if test is None else test
    check_choice("test", test, ("lr", "wald"))
    terms, layout = model.design.terms, model.design.layout
    allowed = set(droppable(terms.terms))
    chosen = [i for i, term in enumerate(terms.terms) if term in allowed]
    labels, everything = [terms.labels[i] for i in chosen], np.arange(len(layout.names))
    if test == "wald":
        return wald_table(labels, [wald_of_columns(model, layout.spans[i], "") for i in chosen])
    likelihood = model.trusted_likelihood("drop1", 'drop1(test="wald") or wald_test')
    smaller = likelihood.restricted([np.setdiff1d(everything, layout.spans[i]) for i in chosen])
    return likelihood_table(likelihood, labels, smaller, [likelihood.test_of(fit) for fit in smaller])


def anova(model: RegressionModel) -> pd.DataFrame:
    """Test each term given those before it."""
    likelihood = model.trusted_likelihood("anova", 'drop1(test="wald") or wald_test')
    terms, layout = model.design.terms, model.design.layout
    fits = likelihood.restricted([np.arange(span.start) for span in reversed(layout.spans)], chained=True)[::-1]
    fits.append(Submodel(np.arange(len(layout.names)), likelihood.value, likelihood.rank, None))
    tests = [likelihood.test_of(smaller, larger) for smaller, larger in zip(fits, fits[1:])]
    return likelihood_table(likelihood, terms.labels, fits[1:], tests)


def overall_test(model: RegressionModel) -> TestResult | None:
    """The test of all the terms at once, by whichever method holds for the fit; None if none does."""
    estimates, layout = model.estimates, model.design.layout
    if estimates.figures["df_null"] <= estimates.figures["df_resid"] or np.isnan(estimates.figures["dispersion"]):
        return None
    if estimates.covariance.trusts_likelihood and model.optional_likelihood is not None:
        test = model.likelihood.overall_test()
    else:
        test = wald_of_columns(model, range(layout.intercept, len(layout.names)), "Wald test")
    return None if np.isnan(test.statistic) else test  # as with fewer clusters than coefficients
