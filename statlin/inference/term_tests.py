"""Tests of terms: by refitting without them, or by Wald's statistic."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from statlin.core.recipe import sub_fits
from statlin.data.frames import Source
from statlin.errors import StatlinError, check_choice, counted, warn
from statlin.formula.marginality import addable, droppable
from statlin.formula.parser import formula_text
from statlin.formula.terms import Term, Terms, revise
from statlin.inference.likelihood import Likelihood
from statlin.inference.regression import RegressionModel, regression_of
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
        **likelihood.columns_for(tests),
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


def _test_to_use(model: RegressionModel, test: str | None) -> str:
    test = model.estimates.covariance.term_test if test is None else test
    check_choice("test", test, ("lr", "wald"))
    return test


def drop1(model: RegressionModel, test: str | None) -> pd.DataFrame:
    """Test each term that can be dropped without breaking marginality."""
    test = _test_to_use(model, test)
    terms, layout = model.design.terms, model.design.layout
    allowed = set(droppable(terms.terms))
    chosen = [i for i, term in enumerate(terms.terms) if term in allowed]
    labels = [terms.labels[i] for i in chosen]
    everything = np.arange(len(layout.names))
    if test == "wald":
        return wald_table(labels, [wald_of_columns(model, layout.spans[i], "") for i in chosen])
    likelihood = model.trusted_likelihood("drop1", 'drop1(test="wald") or wald_test')
    smaller = likelihood.restricted([np.setdiff1d(everything, layout.spans[i]) for i in chosen])
    return likelihood_table(likelihood, labels, smaller, [likelihood.test_of(fit) for fit in smaller])


def add1(model: RegressionModel, scope: str, test: str | None) -> pd.DataFrame:
    """Test each term of a scope that can be added without breaking marginality, on the rows complete for them all."""
    test = _test_to_use(model, test)
    if test == "lr":
        model.trusted_likelihood("add1", 'add1(scope, test="wald")')
    scope = formula_text(scope, 'add1 takes a formula with the terms to try, such as ". ~ . + age"')
    fitted = model.design.terms
    whole = revise(fitted, f". ~ . + ({scope.split('~', 1)[-1]})")
    if whole.groupings != fitted.groupings:
        raise StatlinError("add1 tries fixed terms only. Add the other term with update, and compare by sl.lr_test.")
    fitted_variables = set(map(fitted.variables_of, fitted.terms))
    present = [term for term in whole.terms if whole.variables_of(term) in fitted_variables]
    offered = addable(present, whole.terms)
    if not offered:
        raise StatlinError(f"The scope {scope!r} has no term that the model lacks.")
    source = model.training.source.requiring(whole.variables)
    smaller = _refitted(model, whole, present, source)
    if lost := model.summary.nobs - smaller.summary.nobs:
        warn(f"The tests leave out {counted(lost, 'row')} of the fit, in which a term of the scope is missing.")
    tables = []
    for term in offered:
        label = whole.labels[whole.terms.index(term)]
        larger = _refitted(model, whole, [*present, term], source)
        if test == "wald":
            tables.append(wald_table([label], [_wald_of_term(larger, whole, term)]))
        else:
            likelihood = larger.likelihood
            result = likelihood.test_of(smaller.likelihood.as_submodel_of(likelihood))
            tables.append(likelihood_table(likelihood, [label], [likelihood.as_submodel_of(likelihood)], [result]))
    return pd.concat(tables)


def _refitted(model: RegressionModel, terms: Terms, chosen: Sequence[Term], source: Source) -> RegressionModel:
    """The same model with some of the ``terms``."""
    with sub_fits():
        return regression_of(model.recipe.with_formula(revise(terms, terms.text(chosen))).fit(source), "A test")


def _wald_of_term(model: RegressionModel, terms: Terms, term: Term) -> TestResult:
    """Wald's test of one of the ``terms``, in a model that may list its variables in another order."""
    fitted = model.design.terms
    position = list(map(fitted.variables_of, fitted.terms)).index(terms.variables_of(term))
    return wald_of_columns(model, model.design.layout.spans[position], "")


def anova(model: RegressionModel) -> pd.DataFrame:
    """Test each term given those before it."""
    terms, layout = model.design.terms, model.design.layout
    if model.estimates.covariance.term_test == "wald":
        source = model.training.source.requiring(terms.variables)
        refits = [_refitted(model, terms, terms.terms[: i + 1], source) for i in range(len(terms.terms))]
        return wald_table(terms.labels, [_wald_of_term(refit, terms, term) for refit, term in zip(refits, terms.terms)])
    likelihood = model.trusted_likelihood("anova", 'drop1(test="wald") or wald_test')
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
        name = "Wald test" if layout.large_term is None else "Wald test of the terms listed"
        test = wald_of_columns(model, layout.listed_columns[layout.intercept :], name)
    return None if np.isnan(test.statistic) else test  # as with fewer clusters than coefficients
