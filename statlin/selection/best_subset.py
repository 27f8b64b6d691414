"""The best subset of a formula's terms, found exactly."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

from statlin.core.recipe import Recipe, sub_fits
from statlin.design.layout import MOST_COLUMNS
from statlin.design.prepare import WeightedOptions, prepare
from statlin.design.response import ResponseKind
from statlin.design.training import check_varies
from statlin.errors import StatlinError, check_choice, check_number
from statlin.formula.marginality import droppable
from statlin.formula.terms import Term
from statlin.inference.regression import regression_of
from statlin.models.binomial import logit
from statlin.models.least_squares import ols
from statlin.numerics.subsets.search import Search, Subset
from statlin.numerics.threads import one_blas_thread
from statlin.progress import progress
from statlin.selection.candidates import Candidates
from statlin.selection.criteria import Criteria
from statlin.selection.limits import check_reach
from statlin.selection.subsets import Subsets, Winners

_RESPONSE_KINDS: dict[str | None, ResponseKind] = {None: "any", "gaussian": "numbers", "binomial": "binary"}


def best_subset(
    formula: str,
    data: Any,
    *,
    family: str | None = None,
    max_size: int | None = None,
    event: Any = None,
    **options: Unpack[WeightedOptions],
) -> Subsets:
    """Find the best model of each size by branch and bound, with the answer that trying them all would give.

    A factor or a spline is one term, and an interaction comes only with its margins. All models are fitted
    to the same rows. A search of more than 60 terms (35 for the binomial) needs a small ``max_size``.

    Parameters
    ----------
    formula, data, event, **options
        As in `logit`.
    family : {"gaussian", "binomial"}, optional
        By default binomial for a response of two values, and gaussian for other numbers.
    max_size : int, optional
        The most terms that a model may have.

    Examples
    --------
    >>> sl.best_subset("chd ~ .", heart).best("bic").formula
    'chd ~ tobacco + ldl + famhist + typea + age'
    """
    check_choice("family", family, _RESPONSE_KINDS)
    if max_size is not None:
        check_number("max_size", max_size, 0, whole=True)
    given = {**options} if event is None else {**options, "event": event}
    given = dict(Recipe(best_subset, formula, {}).changed(**given).options)
    with one_blas_thread:
        models = _candidates(formula, data, family, given)
        terms = len(models.terms.terms)
        winners = _search(models, terms if max_size is None else min(int(max_size), terms))
    return Subsets(formula, winners, best_subset)


def _candidates(formula: str, data: Any, family: str | None, options: Mapping[str, Any]) -> Candidates:
    scope = prepare(formula, data, _RESPONSE_KINDS[family], most_columns=MOST_COLUMNS, **options)
    terms, response = scope.design.terms, scope.design.response
    check_varies(scope, family)
    if response.kind == "classes":
        raise StatlinError(
            f"{response.name!r} has {len(response.classes)} classes, and best_subset takes two, or numbers. "
            "Use sl.step on sl.multinomial, or sl.lasso."
        )
    if response.kind == "numbers" and "event" in options:
        raise StatlinError('event= needs family="binomial".')
    source = scope.source.requiring(terms.variables)
    source.in_memory("best_subset")
    recipe = Recipe(logit if response.kind == "binary" else ols, formula, options)
    with sub_fits():
        null = recipe.with_formula(replace(terms, variables=(), terms=(), intercept=True)).fit(source)
    return Candidates(scope, regression_of(null, "best_subset").likelihood, recipe)


def _search(models: Candidates, max_size: int) -> Winners:
    terms, blocks = models.terms.terms, models.submodels.objective.blocks
    is_least_squares = not models.scope.design.response.classes
    extent = ("gaussian" if is_least_squares else "binomial", len(terms), blocks.width, blocks.n, max_size)
    check_reach(*extent)
    margins = _margins(terms)
    # A factor's coding lies between what it is beside its margins alone and what it is in the whole formula.
    smallest = ([terms[m] for m in sorted({*of_term, t})] for t, of_term in enumerate(margins))
    shares_design = all(map(models.shares_design, smallest))
    check_reach(*extent, recoded=not shares_design)

    criteria = Criteria(models, is_least_squares)
    search = Search(list(models.spans.values()), margins, max_size)
    if is_least_squares and shares_design:
        counts = search.by_least_squares(blocks, *criteria.as_lines(blocks.width + 3), models.perfect_value)
    else:
        counts = search.by_fitting(
            lambda chosen, near: models.fit([terms[t] for t in sorted(chosen)], near),
            criteria.scores,
            models.submodels if shares_design and blocks.width < blocks.n else None,
        )
    tried = 1
    with progress(None, None, "Searching") as bar:
        bar.unit = " models"
        bar.unit_scale = True
        for count in counts:
            bar.update(count)
            tried += count
    by_criterion = {name: _pruned(subset, models) for name, subset in zip(criteria.names, search.by_criterion)}
    return Winners(models, criteria, search.by_size, by_criterion, tried)


def _margins(terms: tuple[Term, ...]) -> list[frozenset[int]]:
    """For each term, the positions of the terms that it contains."""
    return [
        frozenset(m for m in range(t) if set(term).issuperset(terms[m])) if len(term) > 1 else frozenset()
        for t, term in enumerate(terms)
    ]


def _pruned(subset: Subset, models: Candidates) -> Subset:
    """A subset without the terms that add nothing to it, and so cost it nothing."""
    model = [models.terms.terms[t] for t in subset.terms]
    columns = models.columns(model)
    if columns is not None and len(columns) == subset.rank:
        return subset
    for term in reversed(droppable(model)):
        smaller = models.fit([other for other in model if other != term])
        if smaller.rank == subset.rank and math.isclose(smaller.value, subset.value, abs_tol=2 * models.perfect_value):
            kept = tuple(t for t in subset.terms if models.terms.terms[t] != term)
            return _pruned(subset._replace(terms=kept), models)
    return subset
