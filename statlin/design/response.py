"""The left-hand side: classes, successes out of trials, or numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from statlin.data.frames import Frame
from statlin.design.levels import Levels, codes_among
from statlin.errors import StatlinError, counted, listing
from statlin.formula.syntax import Call, Node, label
from statlin.formula.values import Basis, Factor, Value, as_factor, as_level, as_numbers, find_level
from statlin.numerics.blocks.block import Array
from statlin.records import record

MOST_CLASSES = 500
# "fraction" is "binary" or a proportion without totals; "class counts" is "classes" or a column of counts for each.
ResponseKind = Literal["binary", "fraction", "classes", "class counts", "ordered", "numbers", "counts", "any"]


class OneClassError(StatlinError):
    """The rows hold only one class. A fold that meets this counts its rows as unscored."""


@dataclass(frozen=True)
class ResponseSummary:
    """What some rows' responses look like. That of two sets of rows is their sum."""

    form: Literal["factor", "numbers", "counts"]
    levels: Levels | None  # None where there are too many to be classes
    low: float = 0.0
    high: float = 1.0
    fractional: bool = False
    has_order: bool = True  # False for text and plain categoricals
    width: int = 1  # the columns of counts

    @classmethod
    def of(cls, value: Value, rows: Array | None, weights: Array | None, wanted: ResponseKind) -> ResponseSummary:
        """Look at some rows (None for all)."""
        if isinstance(value, Basis):
            return cls("counts", None, width=len(value.columns))
        if isinstance(value, Factor):
            return cls("factor", Levels.of(value, rows, weights), has_order=value.ordered or value.is_logical)
        if rows is not None:
            value, weights = value[rows], None if weights is None else weights[rows]
        low, high = float(value.min()), float(value.max())
        fractional = value.dtype.kind == "f" and bool((value != np.rint(value)).any())
        must_list = wanted != "any" and len(value) <= 5000
        few = wanted not in ("numbers", "counts") and (must_list or len(np.unique(value[:5000])) <= MOST_CLASSES)
        factor = (
            as_factor(value if fractional or max(-low, high) > 1e15 else value.astype(int, copy=False)) if few else None
        )
        return cls("numbers", None if factor is None else Levels.of(factor, None, weights), low, high, fractional)

    def __add__(self, other: ResponseSummary) -> ResponseSummary:
        if self.form != other.form:
            raise StatlinError("The response holds numbers in some partitions and text in others.")
        levels = None if self.levels is None or other.levels is None else self.levels + other.levels
        if levels and self.form == "numbers" and len(levels.values) > 10 * MOST_CLASSES:
            levels = None  # a measurement, whose values must not pile up from partition to partition
        ends = min(self.low, other.low), max(self.high, other.high)
        fractional = self.fractional or other.fractional
        return ResponseSummary(self.form, levels, *ends, fractional, self.has_order and other.has_order, self.width)

    def in_order(self, order: Any, name: str) -> ResponseSummary:
        """With the classes from lowest to highest: as ``order`` lists them, or in an order of their own."""
        if self.levels is None:
            return self
        levels = replace(self.levels.present(), reference=None)
        if order is None and not self.has_order:
            raise StatlinError(
                f"{name!r} has the classes {listing(levels.values, 12, quote=True)}, and nothing says their order. "
                "List them from lowest to highest with order=[...], or make the column an ordered categorical."
            )
        if order is None:
            return replace(self, levels=levels)
        if not pd.api.types.is_list_like(order, allow_sets=False) or isinstance(order, Mapping):
            raise StatlinError(f"order= takes a list of the classes, from lowest to highest; got {order!r}.")
        listed = [as_level(each, levels.values) for each in order]
        if unplaced := [value for value in levels.values if listed.count(value) != 1]:
            raise StatlinError(
                f"order= must name each class of {name!r} once, and does not for {listing(unplaced, 12, quote=True)}."
            )
        places = np.argsort([listed.index(value) for value in levels.values])
        values = tuple(levels.values[k] for k in places)
        return replace(self, levels=replace(levels, values=values, weights=levels.weights[places], is_text=False))


@record("response")
@dataclass(frozen=True)
class Response:
    """How the response is coded. Solvers see the class ``order[i]`` as i, so the base comes first."""

    name: str
    kind: Literal["binary", "classes", "numbers"]
    classes: tuple[Any, ...] = ()
    order: tuple[int, ...] = ()
    grouped: Literal["counts", "proportion", "fraction"] | None = None  # a fraction is a proportion without totals
    is_count: bool = False  # a number of events, or their rate

    @property
    def has_class_counts(self) -> bool:
        """Whether there is a column of counts for each class. y then has each row's shares, side by side."""
        return self.grouped is not None and self.kind == "classes"

    @cached_property
    def class_index(self) -> pd.Index:
        """The classes, for labelling results."""
        return pd.Index(self.classes)

    @property
    def coded_classes(self) -> tuple[Any, ...]:
        """The classes as solvers number them."""
        return tuple(self.classes[k] for k in self.order)

    @property
    def data_order(self) -> Array:
        """The solver's number for each of ``classes``. It puts the rows of an array by class in the data's order."""
        return np.argsort(self.order)

    @property
    def event(self) -> Any:
        """The class whose odds a two-class model gives."""
        return self.classes[self.order[-1]]

    @property
    def event_words(self) -> str:
        """The event as a report names it."""
        if self.grouped and not self.has_class_counts:
            return f"{'success' if self.event else 'failure'} in {self.name}"
        return f"{self.name} = {self.event}"

    def shares(self, y: Array) -> Array:
        """For each class, in the solver's order, its share of each row's cases."""
        if self.has_class_counts:
            return y.T
        return np.array([1 - y, y]) if self.grouped else np.arange(len(self.classes))[:, None] == y

    def encode(
        self, value: Value, weights: Array | None, frame: Frame, rows: Array | None, lenient: bool
    ) -> tuple[Array, Array | None]:
        """y and the number of trials, on the whole frame. An unseen class is −1, if ``lenient``."""
        if self.grouped == "counts":
            assert isinstance(value, Basis)
            trials = value.columns.sum(axis=0)
            counts = value.columns[list(self.order)] if self.has_class_counts else value.columns[self.order[0]]
            return (counts / np.where(trials > 0, trials, 1)).T, trials
        if self.grouped:
            y, has_totals = as_numbers(value), self.grouped == "proportion"
            if has_totals and weights is None and np.isin(y if rows is None else y[rows], (0, 1), invert=True).any():
                raise StatlinError(f"{self.name!r} is a proportion, so these rows need their totals as weights.")
            check_amounts(np.minimum(y, 1 - y), f"the proportion {self.name!r} or 1 minus it", frame, whole=False)
            return y if self.order[0] == 0 else 1 - y, weights if has_totals else None
        if self.kind == "numbers":
            if isinstance(value, Factor) and not value.is_logical:
                raise _not_numbers(self.name, value.levels)
            return as_numbers(value), None
        return codes_among(value, self.coded_classes, self.name, lenient, rows), None


def learn_response(
    name: str,
    observed: ResponseSummary,
    wanted: ResponseKind,
    *,
    weighted: bool,
    is_ratio: bool,
    event: Any,
    base: Any,
    is_fold: bool,
) -> Response:
    """Decide what the response is, or say why the model cannot take it."""
    proportion = (
        observed.form == "numbers" and (observed.fractional or is_ratio) and 0 <= observed.low <= observed.high <= 1
    )
    levels = None if observed.levels is None else observed.levels.present()
    if wanted == "any":
        two = observed.form == "counts" or levels is not None and len(levels.values) == 2
        wanted = "binary" if two else "classes" if observed.form == "factor" else "numbers"
    if observed.form == "counts" and observed.width != 2:
        raise StatlinError(
            f"{name} must be one column, or cbind(successes, failures). Only sl.multinomial takes more columns."
        )
    may_lack_totals = wanted == "fraction"
    wanted = "binary" if may_lack_totals else wanted
    if observed.form == "counts" or (proportion and wanted == "binary" and (weighted or may_lack_totals)):
        if wanted != "binary":
            raise StatlinError(f"{name} is a grouped response, which only the binomial and multinomial models take.")
        failure = 0 if event is None else 1 - find_level(event, (0, 1), name)
        grouped: Any = "counts"
        if proportion:
            grouped = "proportion" if weighted else "fraction"
        return Response(name, "binary", (0, 1), (failure, 1 - failure), grouped)
    if wanted in ("numbers", "counts"):
        if levels is not None and observed.form == "factor" and not all(type(v) is bool for v in levels.values):
            levels.check_typing(name)
            raise _not_numbers(name, levels.values)
        return Response(name, "numbers", is_count=wanted == "counts")
    if proportion and wanted == "binary":
        raise StatlinError(
            f"{name!r} looks like a proportion. Give the totals with weights=, or write cbind(successes, failures). "
            'Without totals, use sl.glm with family="quasibinomial".'
        )
    if levels is None or len(levels.values) > MOST_CLASSES or (observed.fractional and len(levels.values) > 20):
        raise StatlinError(
            f"{name!r} has too many distinct values to be classes; the limit is {MOST_CLASSES}, or 20 if they "
            f"are fractions. Use sl.ols or sl.glm for a number, or make classes, as in I({name} > 0)."
        )
    levels.check_typing(name, numbers_are_labels=True)
    classes = levels.values
    if len(classes) < 2:
        raise OneClassError(
            f"{name!r} has only one class, {classes[0]!r}, in the rows that are used. A classifier needs two."
        )
    if wanted == "binary" and len(classes) > 2:
        raise StatlinError(
            f"{name!r} has {len(classes)} classes ({listing(classes, 8, quote=True)}), and this model takes two. "
            f"Use sl.multinomial or sl.one_vs_rest, or pick one class, as in I({name} == {classes[-1]!r})."
        )
    first = levels.first(levels.reference if base is None else base, name, is_fold)
    if event is not None:
        if len(classes) > 2:
            raise StatlinError(f"event= needs two classes, and {name!r} has {len(classes)}.")
        first = 1 - find_level(event, classes, repr(name))
    return Response(name, "binary" if wanted == "binary" else "classes", classes, _with_first(first, len(classes)))


def learn_class_counts(response: Node, observed: ResponseSummary, base: Any) -> Response:
    """The response ``cbind(a, b, c)``, whose columns count the cases of the classes a, b and c."""
    name = label(response)
    columns = response.arguments if isinstance(response, Call) and response.function == "cbind" else ()
    classes = tuple(map(label, columns))
    if len(set(classes)) != observed.width or not 2 <= observed.width <= MOST_CLASSES:
        raise StatlinError(f"{name} must name a different column of counts for each class, as in cbind(a, b, c).")
    first = 0 if base is None else find_level(base, classes, name)
    return Response(name, "classes", classes, _with_first(first, len(classes)), "counts")


def _with_first(first: int, classes: int) -> tuple[int, ...]:
    return (first, *(k for k in range(classes) if k != first))


def check_amounts(values: Array, name: str, frame: Frame, whole: bool) -> None:
    """Refuse weights or counts that are negative, and counts that are not whole."""
    for bad, fault in ((values < 0, "negative"), (whole and np.abs(values - np.rint(values)) > 1e-8, "fractional")):
        if np.any(bad):
            rows = np.flatnonzero(bad)
            raise StatlinError(
                f"There are {fault} values of {name} in {counted(len(rows), 'row')}: {listing(values[rows[:3]])} "
                f"at {listing(frame.index[rows[:3]].tolist(), quote=True)}. "
                + ("Correct or drop those rows." if fault == "negative" else "Counts are whole; see sampling_weights=.")
            )


def _not_numbers(name: str, levels: tuple[Any, ...]) -> StatlinError:
    return StatlinError(
        f"This model needs numbers as its response, and {name!r} has the levels {listing(levels, quote=True)}. "
        "Convert it, or use sl.logit or sl.multinomial for classes."
    )
