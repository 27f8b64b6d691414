"""From a formula, data and options to a training, refusing whatever is ambiguous on the way."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from statlin.data.frames import Frame, PandasFrame, Source
from statlin.data.sources import as_source
from statlin.design.design import Design, Roles, read_cases
from statlin.design.layout import Shape, lay_out
from statlin.design.levels import Levels
from statlin.design.reader import Reader
from statlin.design.response import ResponseKind, learn_response
from statlin.design.rows import spread_evenly
from statlin.design.summary import DataSummary
from statlin.design.training import Training, centred, no_rows
from statlin.errors import StatlinError, check_choice, counted, listing, suggestion
from statlin.formula.parser import parse
from statlin.formula.syntax import clean_name, label, names_in
from statlin.formula.terms import Terms, expand
from statlin.formula.values import as_numbers
from statlin.numerics.blocks.reduction import add

MOST_COEFFICIENTS = 5_000
PILOT_ROWS, PILOT_CELLS = 100_000, 10_000_000


class DataOptions(TypedDict, total=False):
    """The keywords that every fitter takes."""

    ref: Mapping[str, Any] | None
    freq: Any
    missing: str
    env: Mapping[str, Any] | None


class WeightedOptions(DataOptions, total=False):
    """The keywords that every regression takes."""

    weights: Any


def prepare(formula: str, data: Any, kind: ResponseKind, **options: Any) -> Training:
    """Learn the design of a formula from data. A sample that was prepared in the same way is reused."""
    request = {"formula": formula, "kind": kind, **options}
    if isinstance(data, Training):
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
    ref: Mapping[str, Any] | None = None,
    freq: Any = None,
    weights: Any = None,
    cluster: Any = None,
    missing: str = "drop",
    env: Mapping[str, Any] | None = None,
    force_intercept: bool = False,
    most_columns: int = MOST_COEFFICIENTS,
) -> Training:
    if parse(formula)[0] is None:
        raise StatlinError('The formula needs a response to the left of the ~, as in "y ~ x".')
    check_choice("missing", missing, ("drop", "raise"))
    ref, env = _mapping("ref", ref), _mapping("env", env)
    source = as_source(data)
    if not source.names:
        raise no_rows(None)
    given = {"freq": freq, "weights": weights, "cluster": cluster}
    roles = Roles(*(v if v is None else clean_name(v) if isinstance(v, str) else f"({k})" for k, v in given.items()))
    terms = expand(formula, tuple([name for name in source.names if name not in roles]))
    nodes = terms.nodes + source.required
    vectors = {f"({k})": v for k, v in given.items() if v is not None and not isinstance(v, str)}
    vectors |= _row_vectors(env, terms, source)
    reader = Reader.of(nodes, source, env, vectors)
    Reader.of(terms.removed, source, env)
    named = [name for name in roles if name is not None and name not in vectors]
    for name in named:
        source.position(name)
    source = source.reading([*reader.columns, *named])
    if vectors:
        frame = source.in_memory("Giving weights, counts or clusters as an array rather than a column's name")
        source = frame.having({name: frame.align(v, name.strip("()")) for name, v in vectors.items()})

    def counts_of(frame: Frame) -> Any:
        return None if roles.freq is None else np.nan_to_num(as_numbers(frame.column(roles.freq)))

    reader, required = reader.learn(nodes, source, counts_of), source.required

    if isinstance(source, Frame):
        cases = read_cases(source, terms, reader, roles, required)
        summary, pilot = DataSummary.of(source, terms, cases, kind), source
    else:
        summary, pilot = _summarise_partitions(source, terms, reader, roles, kind)
    if summary.missing and missing == "raise":
        causes = listing([f"{name} ({counted(n, 'row')})" for name, n in summary.missing.most_common()])
        raise StatlinError(f'There are missing values of {causes}. Fill them in, or use missing="drop".')
    if summary.response is None or terms.response is None:
        raise no_rows(summary)

    response = learn_response(
        label(terms.response), summary.response, kind, weights is not None, event, base, source.is_fold
    )
    saturated = bool(response.grouped) or summary.nobs > summary.rows or (not response.classes and summary.rows <= 100)
    levels, shapes = _settle_levels(terms, reader, summary, ref, saturated, source.is_fold)
    layout = lay_out(terms, shapes, terms.intercept or force_intercept, most_columns)
    if not layout.names:
        raise StatlinError("The formula has no terms and no intercept, so there is nothing to estimate.")
    clusters = None if summary.clusters is None else summary.clusters.values
    centre = np.zeros(len(layout.names))
    design = Design(terms, reader, roles, required, response, levels, clusters, summary.dates, layout, centre)
    rows = design.labelled(pilot, design.cases(pilot) if source.remote else cases)
    design = centred(design, rows)
    if source.remote:
        return Training(source, design, summary, request, pilot)
    return Training(source, design, summary, request, memo={"rows": replace(rows, centre=design.centre)})


def _mapping(name: str, value: Any) -> Mapping[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise StatlinError(f"{name}= takes a mapping from names, as in {name}={{'x': ...}}; got {value!r}.")
    return value or {}


def _row_vectors(env: Mapping[str, Any], terms: Terms, source: Source) -> dict[str, Any]:
    """The entries of ``env`` that have a value for each row, and so act as columns."""
    if not env or not isinstance(source, Frame):
        return {}
    whole = getattr(source, "whole", source)
    used = {name for node in terms.nodes for name in names_in(node)}.difference(source.names).intersection(env)
    vectors = {name: env[name] for name in used if pd.api.types.is_list_like(env[name])}
    return {name: values for name, values in vectors.items() if len(values) == len(whole)}


def _summarise_partitions(
    source: Source, terms: Terms, reader: Reader, roles: Roles, kind: ResponseKind
) -> tuple[DataSummary, Frame]:
    """The summary, and some rows from every partition to start the fit from."""
    required, wanted = source.required, min(PILOT_ROWS, PILOT_CELLS // max(len(reader.columns), 1))
    share = wanted // source.data.npartitions + 1  # type: ignore[attr-defined]

    def look(frame: Frame) -> tuple[DataSummary, list[pd.DataFrame]]:
        cases = read_cases(frame, terms, reader, roles, required)
        usable = np.arange(len(frame)) if cases.counted is None else np.flatnonzero(cases.counted)
        few = frame.to_pandas().iloc[usable[spread_evenly(len(usable), share)]]
        return DataSummary.of(frame, terms, cases, kind), [few] * (len(few) > 0)

    summary, parts = source.reduce(look, add) or (None, [])
    if summary is None or not parts:
        raise no_rows(summary)
    return summary, PandasFrame(pd.concat(parts))


def _settle_levels(
    terms: Terms, reader: Reader, summary: DataSummary, ref: Mapping[str, Any], saturated: bool, is_fold: bool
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
        settled = found.present().settled(name, wanted.get(key), summary.rows, saturated, is_fold)
        levels.append(settled)
        shapes.append(Shape(tuple(map(str, settled)), found.contrast))
    for name in unused:
        factors = [variable for variable, found in zip(terms.variable_labels, levels) if found]
        raise StatlinError(
            f"ref= names {name!r}, which is not a factor in the formula.{suggestion(name, factors)} "
            "For the response, use event= or base=."
        )
    return tuple(levels), tuple(shapes)
