"""Refits in which the effect of a treatment differs between subgroups, and the test that it does."""

from typing import Any

import numpy as np

from statlin.core.model import model_of
from statlin.core.recipe import sub_fits
from statlin.errors import StatlinError, listing
from statlin.formula.parser import parse_expression
from statlin.formula.syntax import Call, Name, Node, clean_name, spell
from statlin.formula.terms import revise
from statlin.inference.regression import RegressionModel
from statlin.inference.scenarios import Predictor, Scenarios
from statlin.inference.wald import wald_of_columns
from statlin.reports import floor_p

MOST_SUBGROUPS = 50  # of one variable


def _as_variable(model: RegressionModel, name: str) -> Node:
    """One of ``by`` as a variable of a formula."""
    if model.training_data.has(clean_name(name)):
        column, design = clean_name(name), model.design
        users = [v for v, node in enumerate(design.terms.variables) if design.reader.columns_in(node) == [column]]
        is_factor_in_model = len(users) == 1 and design.levels[users[0]]  # as in factor(race)
        return design.terms.variables[users[0]] if is_factor_in_model else Name(column)
    node = parse_expression(name)
    return node if isinstance(node, Name | Call) else parse_expression(f"I({name})")


def with_interaction(model: RegressionModel, treatment: Predictor, name: str) -> tuple[RegressionModel, Predictor]:
    """The model in which the treatment's effect differs between the levels of a factor, and that factor."""
    terms, node = model.design.terms, _as_variable(model, name)
    of_treatment = [terms.variables[v] for v in treatment.variables]
    if set(model.design.reader.columns_in(*of_treatment)) & {name, *model.design.reader.columns_in(node)}:
        raise StatlinError(f"by= names {name!r}, which is the treatment itself or is made from it.")
    partners = [each.name for each in Scenarios(model).partners(treatment)]
    interacting = {terms.variables[v] for term in terms.terms if set(term) & set(treatment.variables) for v in term}
    if interacting - {*of_treatment, node}:
        raise StatlinError(
            f"{treatment.name} already interacts with {listing(partners)}, so it has no one effect in a subgroup "
            f"of {name}. Take that interaction out of the model."
        )
    formula = revise(terms, f". ~ . + ({' + '.join(map(spell, of_treatment))}) * {spell(node)}")
    with sub_fits():
        larger: Any = model_of(model.recipe.with_formula(formula).fit(model.training_data.requiring(terms.variables)))
    v = larger.design.terms.variables.index(node)
    if larger.design.levels[v]:
        factor = Predictor(v, name, (v,), larger.design.levels[v])
    else:  # a number serves only if it is a column of 0 and 1, or moves in a few steps
        factor = next(each for each in Scenarios(larger).predictors if v in each.variables)
    is_the_factor = factor.key == v or Name(factor.name) == node
    if not is_the_factor or factor.levels is None or len(factor.levels) > MOST_SUBGROUPS:
        raise StatlinError(
            f"by= takes factors of up to {MOST_SUBGROUPS} levels, and {name!r} is not one. Make groups of a number, "
            f'as in "{name} > 50" or "cut({name}, 3)", or write "factor({name})" if it holds codes.'
        )
    return larger, factor


def uses_likelihood(model: RegressionModel) -> bool:
    """Whether the test is of the likelihood ratio, rather than Wald's."""
    return model.estimates.covariance.trusts_likelihood and model.optional_likelihood is not None


def interaction_p(model: RegressionModel, treatment: Predictor, factor: Predictor) -> float:
    """The p-value of all the terms that cross the treatment with the factor."""
    layout = model.design.layout
    crossed = [
        span
        for term, span in zip(model.design.terms.terms, layout.spans)
        if set(term) & set(treatment.variables) and set(term) & set(factor.variables)
    ]
    columns: Any = np.concatenate(crossed)
    if not uses_likelihood(model):
        return floor_p(wald_of_columns(model, columns, "").p)
    (smaller,) = model.likelihood.restricted([np.setdiff1d(np.arange(len(layout.names)), columns)])
    return floor_p(model.likelihood.test_of(smaller).p)
