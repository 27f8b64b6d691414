"""Bind a formula and its options to the data: find their columns, and learn knots, centres and breaks."""

import contextlib
import contextvars
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statlin.data.frames import Frame, Source
from statlin.data.sources import as_source
from statlin.design.cases import Roles, counts_of, in_subset, product
from statlin.design.reader import Reader
from statlin.design.training import no_rows
from statlin.errors import StatlinError, listing
from statlin.formula.functions import CONSTANTS
from statlin.formula.parser import formula_text, names_of
from statlin.formula.syntax import Name, Node, clean_name, label, names_in, spell
from statlin.formula.terms import GroupingKind, Terms, expand
from statlin.numerics.blocks.block import Array

_shared: contextvars.ContextVar[Mapping[Node, Any] | None] = contextvars.ContextVar("shared", default=None)


@contextlib.contextmanager
def sharing(learned: Mapping[Node, Any]) -> Iterator[None]:
    """Fits that are made meanwhile take these knots and centres in place of their own."""
    token = _shared.set(learned)
    try:
        yield
    finally:
        _shared.reset(token)


def bind_to_data(
    formula: str, data: Any, env: Any, groupings: GroupingKind | None = None, **by_row: Any
) -> tuple[Source, Terms, Reader, Roles, tuple[Node, ...]]:
    """Find a formula's columns and learn its transforms. The last result lists what else a row must not lack."""
    env = as_mapping("env", env)
    source = as_source(data)
    if not source.names:
        raise no_rows(None)
    roles, vectors = _roles(**by_row)
    taken = roles.columns
    formula = formula_text(formula)
    source = source.spelled(names_of(formula).difference(env, CONSTANTS).union(taken))
    terms = expand(formula, tuple([name for name in source.names if name not in taken]), groupings=groupings)
    required = tuple(dict.fromkeys([*source.required, *terms.group_variables, *terms.varying_variables]))
    nodes = terms.nodes + required
    conditions = () if roles.condition is None else (roles.condition,)
    vectors |= _row_vectors(env, nodes + conditions, source)
    reader = Reader.of(nodes + conditions, source, env, vectors)
    if terms.removed:
        Reader.of(terms.removed, source, env)
    named = [name for name in roles.columns if name not in vectors]
    for name in named:
        source.position(name)
    source = source.reading([*reader.columns, *named])
    if vectors:
        frame = source.in_memory("Giving weights, counts, clusters or a mask as an array rather than a column's name")
        source = frame.having({name: frame.align(v, name.strip("()")) for name, v in vectors.items()})
    return source, terms, _learn(reader, nodes, source, roles), roles, required


def _roles(
    freq: Any = None,
    weights: Any = None,
    sampling_weights: Any = None,
    cluster: Any = None,
    strata: Any = None,
    subset: Any = None,
) -> tuple[Roles, dict[str, Any]]:
    """The roles, and under names of their own the values that were given instead of columns' names."""
    if weights is not None and sampling_weights is not None:
        raise StatlinError(
            "Give weights= or sampling_weights=, not both. Totals can go in the formula instead, "
            "as cbind(successes, failures) or offset(log(exposure))."
        )
    vectors: dict[str, Any] = {}

    def column(role: str, given: Any) -> str | None:
        if given is None or isinstance(given, str):
            return given if given is None else clean_name(given)
        vectors[f"({role})"] = given
        return f"({role})"

    if subset is not None and not isinstance(subset, str):
        subset = spell(Name(str(column("subset", subset))))
    roles = Roles(
        freq=column("freq", freq),
        weights=column("weights", weights) or column("sampling_weights", sampling_weights),
        cluster=column("cluster", cluster),
        strata=column("strata", strata),
        subset=subset,
        weight_kind=None if sampling_weights is None else "sampling",
    )
    return roles, vectors


def _learn(reader: Reader, nodes: tuple[Node, ...], source: Source, roles: Roles) -> Reader:
    """Learn knots and centres from the rows of the subset, and what the subset itself needs from all rows."""

    def counts(frame: Frame) -> Array | None:
        return None if roles.freq is None else np.nan_to_num(np.asarray(counts_of(frame, roles)))

    def with_shared(transforms: Mapping[Node, Any]) -> Reader:
        shared = _shared.get() or {}
        return replace(reader, learned={call: shared.get(call, learned) for call, learned in transforms.items()})

    if roles.condition is None:
        taught = reader.learn(nodes, source, counts)
        return taught if _shared.get() is None else with_shared(taught.learned)
    for_subset = reader.learn((roles.condition,), source, counts)
    for_terms = reader.learn(
        nodes, source, lambda frame: product(counts(frame), in_subset(frame, for_subset, roles)).astype(float)
    )
    if for_subset.learned.keys() & for_terms.learned.keys():
        shared = listing(map(label, for_subset.learned.keys() & for_terms.learned.keys()))
        raise StatlinError(f"{shared} would mean one thing in subset= and another in the formula. Pass a mask instead.")
    return with_shared({**for_subset.learned, **for_terms.learned})


def as_mapping(name: str, value: Any) -> Mapping[str, Any]:
    """An option that is a mapping or None, checked."""
    if value is not None and not isinstance(value, Mapping):
        raise StatlinError(f"{name}= takes a mapping from names, as in {name}={{'x': ...}}; got {value!r}.")
    return value or {}


def _row_vectors(env: Mapping[str, Any], nodes: tuple[Node, ...], source: Source) -> dict[str, Any]:
    """The entries of ``env`` that have a value for each row, and so act as columns."""
    if not env or not isinstance(source, Frame):
        return {}
    whole = getattr(source, "whole", source)
    used = {name for node in nodes for name in names_in(node)}.difference(source.names).intersection(env)
    vectors = {name: env[name] for name in used if pd.api.types.is_list_like(env[name])}
    return {name: values for name, values in vectors.items() if len(values) == len(whole)}
