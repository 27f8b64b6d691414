"""The design: learned once from the training rows, and replayed on any others."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from statlin.data.frames import Frame
from statlin.design.layout import Layout
from statlin.design.levels import codes_among
from statlin.design.reader import Reader
from statlin.design.response import Response, check_amounts
from statlin.design.rows import RowData, Rows
from statlin.errors import StatlinError, listing
from statlin.formula.syntax import Name, Node, label
from statlin.formula.terms import Terms
from statlin.formula.values import Basis, Factor, Value, as_factor, as_numbers, is_missing
from statlin.numerics.blocks.block import Array


class Roles(NamedTuple):
    """The columns that play a part outside the formula."""

    freq: str | None = None
    weights: str | None = None
    cluster: str | None = None


class Cases(NamedTuple):
    """A frame's variables, response and weights, before levels are known."""

    values: list[Value]  # in the order of ``Terms.nodes``
    freq: Array | None
    prior: Array | None
    weights: Array | None  # counts times prior weights times trials
    cluster: Factor | None
    missing: dict[str, Array]
    complete: Array | None  # a mask; None for all rows
    counted: Array | None  # complete, and with a weight above zero


def read_cases(
    frame: Frame, terms: Terms, reader: Reader, roles: Roles, required: Sequence[Node], lenient: bool = False
) -> Cases:
    """Read everything that a fit needs of a frame."""
    freq, prior = (name and _amounts(frame, name, role) for name, role in zip(roles, ("freq", "weights")))
    weights = _product(freq, prior)
    named = [Name(name) for name in roles if name is not None]
    idle = None if weights is None else weights == 0
    values, missing = reader.read(frame, (*terms.nodes, *named, *required), lenient, idle)
    values = values[: len(terms.nodes)]
    if isinstance(values[-1], Basis):
        assert terms.response is not None
        if len(values[-1].columns) != 2:
            raise StatlinError(f"{label(terms.response)} must be one column, or cbind(successes, failures).")
        for counts in values[-1].columns:
            check_amounts(counts, label(terms.response), frame, whole=True)
        weights = _product(weights, values[-1].columns.sum(axis=0))
    complete = ~functools.reduce(np.logical_or, missing.values()) if missing else None
    counted = complete if weights is None else _product(complete, weights > 0)
    cluster = None if roles.cluster is None else as_factor(frame.column(roles.cluster))
    return Cases(values, freq, prior, weights, cluster, missing, complete, counted)  # type: ignore[arg-type]


def _amounts(frame: Frame, name: str, role: str) -> Array:
    column = frame.column(name)
    if isinstance(column, Factor) and not column.is_logical:
        raise StatlinError(f"{role}= needs numbers, and {name!r} holds {listing(column.levels, quote=True)}.")
    amounts = as_numbers(column)
    check_amounts(amounts, role if name == f"({role})" else f"{role}={name!r}", frame, whole=role == "freq")
    return amounts


def _product(a: Any, b: Any) -> Any:
    return b if a is None else a if b is None else a * b


def positions(mask: Array | None) -> Array | None:
    """The rows of a mask; None if that is all of them."""
    return None if mask is None or mask.all() else np.flatnonzero(mask)


@dataclass(frozen=True)
class Design:
    """Everything that turns a frame into blocks. It holds no data."""

    terms: Terms
    reader: Reader
    roles: Roles
    required: tuple[Node, ...]
    response: Response
    levels: tuple[tuple[Any, ...] | None, ...]  # of each variable, the reference first; None for numbers
    clusters: tuple[Any, ...] | None
    dates: frozenset[str]
    layout: Layout
    centre: Array

    @functools.cached_property
    def predictor_columns(self) -> list[str]:
        """The columns of the data that a prediction needs."""
        return self.reader.columns_in(*self.terms.variables, *self.terms.offsets)

    def rows(self, frame: Frame, lenient: bool = False) -> Rows:
        """The rows of a frame that can be predicted. If ``lenient``, an unseen level counts as missing."""
        values, missing = self.reader.read(frame, self.terms.nodes[:-1], lenient)
        for name in self.dates.symmetric_difference(frame.dates).intersection(self.predictor_columns):
            if name in frame.names and not is_missing(frame.column(name)).all():
                then, now = ("dates", "numbers") if name in self.dates else ("numbers", "dates")
                raise StatlinError(f"{name!r} held {then} in the fit, and holds {now} now. Convert it.")
        usable = ~functools.reduce(np.logical_or, missing.values()) if missing else None
        arrays, offset, usable = self._arrays(values, None, usable, lenient)
        return Rows(self.layout, self.centre, arrays, len(frame), positions(usable), RowData(offset=offset))

    def cases(self, frame: Frame, roles: Roles | None = None, lenient: bool = False) -> Cases:
        """A frame's cases, as the fit read them or with other ``roles``."""
        required = self.required if roles is None else ()
        return read_cases(frame, self.terms, self.reader, self.roles if roles is None else roles, required, lenient)

    def labelled(self, frame: Frame, cases: Cases, lenient: bool = False, idle: bool = False) -> Rows:
        """Rows with their responses and weights: those that count, or with ``idle`` all that are complete."""
        usable = cases.complete if idle else cases.counted
        arrays, offset, usable = self._arrays(cases.values[:-1], cases.counted, usable, lenient)
        y, trials = self.response.encode(cases.values[-1], cases.prior, frame, cases.counted, lenient)
        if self.response.classes and not self.response.grouped and (lenient or idle):
            usable = _product(usable, y >= 0)
        if self.response.kind == "binary":
            y = y.astype(float, copy=False)
        cluster = cases.cluster.recoded(self.clusters) if cases.cluster and self.clusters else None
        about = RowData(y, cases.weights, offset, cases.freq, trials, cluster)
        return Rows(self.layout, self.centre, arrays, len(frame), positions(usable), about)

    def _arrays(
        self, values: list[Value], checked: Array | None, usable: Array | None, lenient: bool
    ) -> tuple[list[Array], Array | None, Array | None]:
        """Variables as bare arrays, the sum of the offsets, and the usable rows less those of unseen levels."""
        arrays = [self.array_of(v, value, lenient, checked) for v, value in enumerate(values[: len(self.levels)])]
        for codes, levels in zip(arrays, self.levels) if lenient or checked is not usable else ():
            if levels is not None and codes.min(initial=0) < 0:
                usable = _product(usable, codes >= 0)
        offsets = [as_numbers(value) for value in values[len(arrays) :]]
        return arrays, functools.reduce(np.add, offsets) if offsets else None, usable

    def array_of(self, variable: int, value: Value, lenient: bool = False, checked: Array | None = None) -> Array:
        """A variable's value as numbers, or as codes among the levels of the fit."""
        levels, name = self.levels[variable], self.terms.variable_labels[variable]
        if levels is not None:
            return codes_among(value, levels, name, lenient, checked)
        if not isinstance(value, Factor):
            return value.columns if isinstance(value, Basis) else value
        if (value.codes >= 0).any():
            raise StatlinError(
                f"{name!r} held numbers in the fit, and now holds {listing(value.levels, quote=True)}. "
                "Convert it to numbers."
            )
        return as_numbers(value)
