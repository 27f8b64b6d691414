"""The ``scope=`` of a stepwise search: which terms must stay, and which are on offer."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from statlin.core.model import Model
from statlin.data.frames import Frame
from statlin.design.levels import Levels
from statlin.design.reader import LARGEST, Reader
from statlin.errors import StatlinError, listing
from statlin.formula.syntax import Name, Node, spell
from statlin.formula.terms import Term, Terms, revise
from statlin.formula.values import Factor, is_missing
from statlin.numerics.blocks.block import Array


class Offer(NamedTuple):
    """The terms that a search starts with, those that it keeps, and all that it may use."""

    start: Terms
    lower: Terms
    upper: Terms
    unusable: dict[str, str]  # columns that cannot be predictors, and why
    scope: Mapping[str, str]  # what gives this offer again, without a look at the other columns

    @staticmethod
    def within(whole: Terms, part: Terms) -> tuple[Term, ...]:
        """The terms of one formula, as another that has them all numbers its variables."""
        position = {node: v for v, node in enumerate(whole.variables)}
        return tuple(tuple(sorted(position[part.variables[v]] for v in term)) for term in part.terms)


def read_scope(model: Model, scope: Any, direction: str) -> Offer:
    """Work out ``scope=`` for a fit. The fit's own terms are always within it."""
    ends = {} if scope is None else scope if isinstance(scope, Mapping) else {"upper": scope}
    if not set(ends) <= {"lower", "upper"} or not all(isinstance(end, str) for end in ends.values()):
        raise StatlinError(f'scope= takes a formula, or {{"lower": "~ a", "upper": "~ a * b"}}; got {scope!r}.')
    start = model.design.terms
    lower = _end(model, ends.get("lower", "~ 1"))
    upper = _end(model, ends.get("upper", "~ 1"))
    present = set(_products(start))
    if absent := [name for name, product in zip(lower.labels, _products(lower)) if product not in present]:
        raise StatlinError(f"The lower scope has {listing(absent)}, which the model lacks. Add it with update().")
    offered = _spelled(upper)
    unusable: dict[str, str] = {}
    if direction == "forward" and "upper" not in ends:
        names, unusable = _other_columns(model)
        offered = [spell(Name(name)) for name in names]
        ends = {**ends, "upper": " + ".join(["~ .", *_spelled(start), *offered])}
    whole = start if direction == "backward" else revise(start, " + ".join(["~ .", *offered]))
    return Offer(start, lower, whole, unusable, dict(ends))


def _spelled(terms: Terms) -> list[str]:
    return list(map(terms.spelled, terms.terms))


def _products(terms: Terms) -> list[frozenset[Node]]:
    return list(map(terms.variables_of, terms.terms))


def _end(model: Model, formula: str) -> Terms:
    start = model.design.terms
    terms = revise(replace(start, offsets=(), groupings=()), formula)
    if terms.response != start.response or not {*terms.offsets, *terms.groupings} <= {*start.offsets, *start.groupings}:
        raise StatlinError(f"A scope cannot change the response, offsets or groups, as {formula!r} does. Use update().")
    # A misspelt name is an error even where it would have no effect.
    Reader.of((*terms.variables, *terms.removed), model.training.source, model.recipe.options.get("env") or {})
    return terms


def _other_columns(model: Model) -> tuple[list[str], dict[str, str]]:
    """The columns that play no part in a fit and could be predictors, and what is wrong with the rest."""
    design, frame = model.design, model.training.source.in_memory("step")
    terms = design.terms
    if frame.pickled:
        raise StatlinError(
            "A pickled fit keeps only the columns that it uses, so a forward search has no others to offer. "
            "Give it the data again, with update(data=...)."
        )
    other_parts = design.reader.columns_in(*terms.nodes[len(terms.variables) :], *terms.group_variables)
    taken = {*design.roles.columns, *terms.labels, *other_parts}
    names = [name for name in dict.fromkeys(frame.names) if name not in taken]
    unusable: dict[str, str] = {}
    rows = model.training.rows(frame).positions
    saturated = bool(design.response.grouped or design.roles.freq)
    for _ in range(2):  # on the fit's rows, and again on those that the other columns leave
        unusable |= {name: fault for name in names if len(rows) and (fault := _fault(frame, name, rows, saturated))}
        names = [name for name in names if name not in unusable]
        for name in names:
            rows = rows[~is_missing(frame.column(name))[rows]]
    return names, unusable


def _fault(frame: Frame, name: str, rows: Array, saturated: bool) -> str:
    """Why a column cannot be a predictor on some rows; nothing if it can."""
    try:
        column = frame.column(name)
    except StatlinError:
        return "unreadable, or its name is repeated"
    rows = rows[~is_missing(column)[rows]]
    if not len(rows):
        return "empty"
    if not isinstance(column, Factor):
        low, high = float(column[rows].min()), float(column[rows].max())
        return "infinite values" if max(-low, high) > LARGEST else "constant" if low == high else ""
    levels = Levels.of(column, rows).present()
    fault = "numbers as text, or levels that differ in case alone"
    try:
        levels.check_typing(name)
        fault = "one level" if len(levels.values) == 1 else "an identifier"
        levels.settled(name, None, len(rows), saturated, is_fold=False)
    except StatlinError:
        return fault
    return ""
