"""From a formula, data and options to the training rows and their design. Whatever is ambiguous is refused."""

import contextlib
import contextvars
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from statlin.data.frames import Frame, PandasFrame, Source
from statlin.data.sources import as_source
from statlin.data.watch import Watch
from statlin.design.cases import Roles, counts_of, in_subset, positions, product, read_cases
from statlin.design.design import Design
from statlin.design.layout import Shape, lay_out
from statlin.design.levels import MOST_ELIMINATED, MOST_LEVELS, Levels
from statlin.design.ranges import Ranges
from statlin.design.reader import LARGEST, Reader
from statlin.design.response import ResponseKind, learn_class_counts, learn_response
from statlin.design.rows import spread_evenly
from statlin.design.summary import DataSummary
from statlin.design.survey import Survey
from statlin.design.training import Training, centred, no_rows
from statlin.design.weights import is_divided_by, settle_weights
from statlin.errors import StatlinError, check_choice, counted, listing, suggestion
from statlin.formula.functions import CONSTANTS
from statlin.formula.parser import formula_text, names_of, parse
from statlin.formula.syntax import Name, Node, clean_name, label, names_in, spell
from statlin.formula.terms import GroupingKind, Terms, expand
from statlin.numerics.blocks.block import Array
from statlin.numerics.blocks.reduction import add

MOST_COEFFICIENTS = 5_000
PILOT_ROWS, PILOT_CELLS = 100_000, 10_000_000

_shared: contextvars.ContextVar[Mapping[Node, Any] | None] = contextvars.ContextVar("shared", default=None)


@contextlib.contextmanager
def sharing(learned: Mapping[Node, Any]) -> Iterator[None]:
    """Fits that are made meanwhile take these knots and centres in place of their own."""
    token = _shared.set(learned)
    try:
        yield
    finally:
        _shared.reset(token)


class DataOptions(TypedDict, total=False):
    """The keywords that every fitter takes."""

    ref: Mapping[str, Any] | None
    freq: Any
    subset: Any
    missing: str
    env: Mapping[str, Any] | None


class WeightedOptions(DataOptions, total=False):
    """The keywords of every fitter that minimises a weighted loss."""

    weights: Any
    sampling_weights: Any


class RegressionOptions(WeightedOptions, total=False):
    """The keywords that every regression takes."""

    cluster: Any
    strata: Any


def prepare(formula: str, data: Any, kind: ResponseKind, **options: Any) -> Training:
    """Learn the design of a formula from data. Rows that were prepared in the same way are reused."""
    request = {"formula": formula, "kind": kind, **options}
    if isinstance(data, Training):
        data.check()
        same = request.keys() == data.request.keys() and all(v is data.request[k] for k, v in request.items())
        if same:
            return data
        data = data.source
    return _prepare(formula, data, kind, request, **options)


def _prepare(
    formula: str,
    data: Any,
    kind: ResponseKind,
    request: Mapping[str, Any],
    *,
    event: Any = None,
    base: Any = None,
    order: Any = None,
    ref: Mapping[str, Any] | None = None,
    freq: Any = None,
    weights: Any = None,
    sampling_weights: Any = None,
    cluster: Any = None,
    strata: Any = None,
    subset: Any = None,
    missing: str = "drop",
    env: Mapping[str, Any] | None = None,
    groupings: GroupingKind | None = None,
    force_intercept: bool = False,
    eliminate: bool = False,
    most_columns: int = MOST_COEFFICIENTS,
) -> Training:
    if parse(formula)[0] is None:
        raise StatlinError('The formula needs a response to the left of the ~, as in "y ~ x".')
    check_choice("missing", missing, ("drop", "raise"))
    ref = _mapping("ref", ref)
    source, terms, reader, roles, required = bind_to_data(
        formula,
        data,
        env,
        groupings,
        freq=freq,
        weights=weights,
        sampling_weights=sampling_weights,
        cluster=cluster,
        strata=strata,
        subset=subset,
    )
    assert terms.response is not None

    watch = None
    if isinstance(source, Frame):
        if not source.is_fold:  # a fold's columns are copies
            watch = Watch({name: source.column(name) for name in (*reader.columns, *roles.columns)})
            source.finite = watch.columns_below(LARGEST)
        cases = read_cases(source, terms, reader, roles, required)
        summary, pilot = DataSummary.of(source, terms, roles, cases, kind), source
    else:
        summary, pilot = _summarise_partitions(source, terms, reader, roles, required, kind)
    if summary.missing and missing == "raise":
        causes = listing([f"{name} ({counted(n, 'row')})" for name, n in summary.missing.items()])
        raise StatlinError(f'There are missing values of {causes}. Fill them in, or use missing="drop".')
    if summary.response is None:
        raise no_rows(summary, roles.subset)

    if kind == "ordered":
        summary = replace(summary, response=summary.response.in_order(order, label(terms.response)))
    assert summary.response is not None
    is_ratio = weights is not None and is_divided_by(terms.response, roles.weights)
    if kind == "class counts" and summary.response.form == "counts":
        response = learn_class_counts(terms.response, summary.response, base)
    else:
        response = learn_response(
            label(terms.response),
            summary.response,
            kind,
            weighted=weights is not None,
            is_ratio=is_ratio,
            event=event,
            base=base,
            is_fold=source.is_fold,
        )
    roles, summary = settle_weights(roles, response, summary, is_ratio, source.is_fold)
    if roles.is_survey and not source.is_fold:
        Survey.of(roles, summary).check(roles)
    saturated = bool(response.grouped) or summary.nobs > summary.rows or (not response.classes and summary.rows <= 100)
    most_levels = MOST_ELIMINATED if eliminate else MOST_LEVELS
    levels, shapes = _settle_levels(terms, reader, summary, ref, saturated, source.is_fold, most_levels)
    layout = lay_out(terms, shapes, terms.intercept or force_intercept, most_columns, eliminate)
    if not layout.names:
        raise StatlinError("The formula has no terms and no intercept, so there is nothing to estimate.")
    design = Design(
        terms=terms,
        reader=reader,
        roles=roles,
        required=required,
        response=response,
        levels=levels,
        shapes=shapes,
        clusters=None if summary.clusters is None else summary.clusters.values,
        dates=summary.dates,
        layout=layout,
        centre=np.zeros(len(layout.names)),
    )
    if source.remote or roles.weight_scale != 1:
        cases = design.cases(pilot)
    rows = design.labelled(pilot, cases)
    design = centred(design, rows)
    if source.remote:
        return Training(source, design, summary, request, pilot)
    return Training(source, design, summary, request, memo={"rows": replace(rows, centre=design.centre)}, watch=watch)


def bind_to_data(
    formula: str, data: Any, env: Any, groupings: GroupingKind | None = None, **by_row: Any
) -> tuple[Source, Terms, Reader, Roles, tuple[Node, ...]]:
    """Find a formula's columns and learn its transforms. The last result lists what else a row must not lack."""
    env = _mapping("env", env)
    source = as_source(data)
    if not source.names:
        raise no_rows(None)
    roles, vectors = _roles(**by_row)
    taken = roles.columns
    formula = formula_text(formula)
    source = source.spelled(names_of(formula).difference(env, CONSTANTS).union(taken))
    terms = expand(formula, tuple([name for name in source.names if name not in taken]), groupings=groupings)
    grouped_by = [node for each in terms.groupings for node in (*each.factors, *each.effects.variables)]
    required = tuple(dict.fromkeys([*source.required, *grouped_by]))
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


def _mapping(name: str, value: Any) -> Mapping[str, Any]:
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


def _summarise_partitions(
    source: Source, terms: Terms, reader: Reader, roles: Roles, required: tuple[Node, ...], kind: ResponseKind
) -> tuple[DataSummary, Frame]:
    """The summary, and some rows from every partition to start the fit from."""
    wanted = min(PILOT_ROWS, PILOT_CELLS // max(len(reader.columns), 1))
    share = wanted // source.data.npartitions + 1  # type: ignore[attr-defined]

    def look(frame: Frame) -> tuple[DataSummary, list[pd.DataFrame]]:
        cases = read_cases(frame, terms, reader, roles, required)
        usable = np.arange(len(frame)) if cases.counted is None else np.flatnonzero(cases.counted)
        few = frame.to_pandas().iloc[usable[spread_evenly(len(usable), share)]]
        ranges = Ranges.of(frame, reader.columns_in(*terms.variables, *terms.offsets), positions(cases.counted))
        return replace(DataSummary.of(frame, terms, roles, cases, kind), ranges=ranges), [few] if len(few) else []

    summary, parts = source.reduce(look, add) or (None, [])
    if summary is None or not parts:
        raise no_rows(summary, roles.subset)
    return summary, PandasFrame(pd.concat(parts))


def _settle_levels(
    terms: Terms,
    reader: Reader,
    summary: DataSummary,
    ref: Mapping[str, Any],
    saturated: bool,
    is_fold: bool,
    most: int,
) -> tuple[tuple[Any, ...], tuple[Shape | None, ...]]:
    """Each variable's levels and shape. ``ref`` may name a factor, or the column that it is made from."""
    levels: list[tuple[Any, ...] | None] = []
    shapes: list[Shape | None] = []
    unused = {clean_name(str(name)): level for name, level in ref.items()}
    wanted = dict(unused)
    for node, name, found in zip(terms.variables, terms.variable_labels, summary.variables or ()):
        if not isinstance(found, Levels):
            levels.append(None)
            shapes.append(Shape(tuple(map(str, range(1, found + 1)))) if found else None)
            continue
        key = next((key for key in [name, *reader.columns_in(node)] if key in wanted), name) if wanted else name
        unused.pop(key, None)
        settled = found.present().settled(name, wanted.get(key), summary.rows, saturated, is_fold, most)
        levels.append(settled)
        shapes.append(Shape(tuple(map(str, settled)), found.contrast))
    for name in unused:
        factors = [variable for variable, found in zip(terms.variable_labels, levels) if found]
        raise StatlinError(
            f"ref= names {name!r}, which is not a factor in the formula.{suggestion(name, factors)} "
            "For the response, use event= or base=."
        )
    return tuple(levels), tuple(shapes)
