"""From a formula, data and options to the training rows and their design. Whatever is ambiguous is refused."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from statlin.data.frames import Frame, PandasFrame, Source
from statlin.data.watch import Watch
from statlin.design.binding import as_mapping, bind_to_data
from statlin.design.cases import Roles, positions, read_cases
from statlin.design.design import Design
from statlin.design.layout import Shape, lay_out
from statlin.design.levels import MOST_ELIMINATED, MOST_LEVELS, Levels
from statlin.design.ranges import Ranges
from statlin.design.reader import Reader
from statlin.design.response import ResponseKind, learn_class_counts, learn_response
from statlin.design.rows import spread_evenly
from statlin.design.summary import DataSummary
from statlin.design.survey import Survey
from statlin.design.training import Training, centred, no_rows
from statlin.design.weights import is_divided_by, settle_weights
from statlin.errors import StatlinError, check_choice, counted, listing, suggestion
from statlin.formula.parser import parse
from statlin.formula.syntax import Node, clean_name, label
from statlin.formula.terms import GroupingKind, Terms
from statlin.numerics.blocks.reduction import add

MOST_COEFFICIENTS = 5_000
PILOT_ROWS, PILOT_CELLS = 100_000, 10_000_000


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
    ref = as_mapping("ref", ref)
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
            source.finite = watch.finite
        cases = read_cases(source, terms, reader, roles, required)
        summary = DataSummary.of(source, terms, roles, cases, kind)
        pilot = source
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
    for node, name, observed in zip(terms.variables, terms.variable_labels, summary.variables or ()):
        if not isinstance(observed, Levels):
            levels.append(None)
            shapes.append(Shape(tuple(map(str, range(1, observed + 1)))) if observed else None)
            continue
        key = next((key for key in [name, *reader.columns_in(node)] if key in wanted), name) if wanted else name
        unused.pop(key, None)
        settled = observed.present().settled(name, wanted.get(key), summary.rows, saturated, is_fold, most)
        levels.append(settled)
        shapes.append(Shape(tuple(map(str, settled)), observed.contrast))
    if unused:
        name = next(iter(unused))
        factors = [variable for variable, its_levels in zip(terms.variable_labels, levels) if its_levels]
        raise StatlinError(
            f"ref= names {name!r}, which is not a factor in the formula.{suggestion(name, factors)} "
            "For the response, use event= or base=."
        )
    return tuple(levels), tuple(shapes)
