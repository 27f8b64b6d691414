"""From the arguments of a penalised fit to its training rows, its penalty and its values of lam."""

from dataclasses import replace
from typing import Any

import numpy as np

from statlin.core.recipe import in_sub_fit
from statlin.data.sources import as_source
from statlin.design.layout import MOST_COLUMNS
from statlin.design.prepare import prepare
from statlin.design.response import OneClassError
from statlin.design.training import Training, check_varies
from statlin.errors import SeparationError, StatlinError, check_choice, check_number, listing, suggestion
from statlin.formula.parser import parse
from statlin.formula.terms import Terms, revise
from statlin.models.multinomial import refuse_offset
from statlin.numerics.blocks.block import Array
from statlin.numerics.losses.loss import Softmax
from statlin.numerics.optimisation.objective import Objective
from statlin.numerics.optimisation.submodels import Submodels
from statlin.penalised.estimates import PenaltyForm
from statlin.penalised.families import RESPONSE_KINDS, family_of
from statlin.penalised.shrinkage import columns_of


def prepare_training(formula: str, data: Any, family: str | None = None, **options: Any) -> Training:
    """The training rows, with a response that the family can take."""
    check_choice("family", family, RESPONSE_KINDS)
    parse(formula)  # a formula and data that are swapped get that message, and not one about the data
    frame = (data.source if isinstance(data, Training) else as_source(data)).in_memory("A penalised fit")
    if family is None and hasattr(frame, "whole"):  # a fold may lack the very values that decide the family
        family = family_of(prepare_training(formula, frame.whole, **options).design.response).name
    data = data if isinstance(data, Training) else frame
    training = prepare(formula, data, RESPONSE_KINDS[family], most_columns=MOST_COLUMNS, **options)
    response = training.design.response
    observed = training.summary.response
    assert observed is not None
    check_varies(training, family)
    if response.kind == "numbers" and options.get("event") is not None:
        raise StatlinError(f"event= needs two classes, and {response.name!r} is modelled as a number.")
    if response.kind == "classes":
        refuse_offset(training.design)
    if response.is_count and observed.low < 0:
        raise StatlinError(
            f"The Poisson family needs counts or rates, and {response.name!r} goes down to {observed.low:g}."
        )
    if response.is_count and observed.high == 0:
        raise OneClassError(f"{response.name!r} is zero in every row that is used, so it has no rate to estimate.")
    return training


def penalty_for(training: Training, l1_ratio: float, by_term: bool, keep: Any) -> PenaltyForm:
    """The penalty that was asked for, checked."""
    check_number("l1_ratio", l1_ratio, 0, 1)
    if not isinstance(by_term, bool | np.bool_):
        raise StatlinError(f"by_term must be True or False; got {by_term!r}.")
    kept = _kept_terms(training.design.terms, keep)
    if kept and not in_sub_fit.get():
        _refuse_separation(training, kept)
    return PenaltyForm(float(l1_ratio), bool(by_term), kept)


def checked_grid(lam: Any) -> Array:
    """Values of lam, in decreasing order."""
    if isinstance(lam, np.ndarray) and lam.dtype == float and lam.size and 0 < lam.min() <= lam.max() < np.inf:
        return np.unique(lam)[::-1]
    values = list(lam) if np.iterable(lam) and not isinstance(lam, str) else [lam]
    if not values:
        raise StatlinError("lam needs at least one value.")
    for value in values:
        if np.isscalar(value) and value == 0:
            raise StatlinError("lam must be above 0. For no penalty, use sl.ols, sl.logit, sl.glm or sl.multinomial.")
        check_number("lam", value, 0, strict=True)
    return np.unique(np.array(values, dtype=float))[::-1]


def _kept_terms(terms: Terms, keep: Any) -> tuple[int, ...]:
    """The numbers of the terms that ``keep=`` names, by their labels or as a formula writes them."""
    if keep is None:
        return ()
    names = list(keep) if np.iterable(keep) and not isinstance(keep, str) else [keep]
    if not all(isinstance(name, str) and name.strip() for name in names):
        raise StatlinError(f'keep= takes a list of terms, as in keep=["age", "ns(ldl, 3)"]; got {keep!r}.')
    by_label = {label: number for number, label in enumerate(terms.labels)}
    by_product = {product: number for number, product in enumerate(_products_of(terms))}
    kept: set[int] = set()
    for name in names:
        numbers = [by_label[name]] if name in by_label else [by_product.get(each) for each in _products(terms, name)]
        if not numbers or None in numbers:
            within = [label for label in terms.labels if f"({name}" in label or name.startswith(f"{label}[")]
            hint = f" Did you mean {within[0]!r}?" if within else suggestion(name, terms.labels)
            hint = hint or f" Its terms are {listing(terms.labels, 12, quote=True) or 'none'}."
            raise StatlinError(f"keep= names {name!r}, which is not a term of the formula.{hint}")
        kept.update(number for number in numbers if number is not None)
    return tuple(sorted(kept))


def _products_of(terms: Terms) -> list[Any]:
    return [frozenset(terms.variables[v] for v in term) for term in terms.terms]


def _products(terms: Terms, text: str) -> list[Any]:
    try:
        return _products_of(revise(replace(terms, offsets=()), f"~ {text.lstrip('~')}"))
    except StatlinError:
        return []


def _refuse_separation(training: Training, kept: tuple[int, ...]) -> None:
    """No penalty holds back the kept terms, so they must have a finite fit of their own."""
    design = training.design
    loss = family_of(design.response).loss
    if not loss.separable:
        return
    if isinstance(loss, Softmax):  # against a base class, so that the coefficients are unique
        loss = replace(loss, symmetric=False)
    if Submodels(Objective(training.blocks(), loss)).fit(columns_of(design.layout, kept)).separated:
        raise SeparationError(
            f"Separation: the kept terms ({listing([design.terms.labels[t] for t in kept])}) predict "
            f"{design.response.name} perfectly in some rows, so without a penalty they have no finite estimate. "
            "Merge rare levels, or take the term out of keep=."
        )
