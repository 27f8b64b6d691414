"""Which columns each term makes, and how a block of them is built from the variables' values."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import as_strided

from statlin.errors import StatlinError
from statlin.formula.contrasts import contrast_matrix
from statlin.formula.marginality import full_codings
from statlin.formula.terms import Terms
from statlin.formula.values import Contrast
from statlin.numerics.blocks.block import Array, Block, CodedBlock, LargeFactor

MOST_COLUMNS = 100_000
LARGE_FROM = 300  # a factor with more levels than this is eliminated, where the model allows it
MOST_LEVEL_CELLS = 25_000_000  # the large factor's levels times the other columns
CODED_FROM = 16  # the indicator columns that codes must save before they pay


class Shape(NamedTuple):
    """What the layout needs to know of a variable. One column of numbers has the shape None."""

    labels: tuple[str, ...]  # the levels of a factor, or the columns of a basis
    contrast: str | Contrast | None = None  # None for a basis


class Part(NamedTuple):
    """One variable's share of a term."""

    variable: int
    suffixes: tuple[str, ...]
    first_level: int | None = None  # for indicator columns
    matrix: Array | None = None  # for other contrasts: a row per column

    def columns(self, values: Array) -> Array:
        if self.first_level is not None:
            return values == np.arange(self.first_level, self.first_level + len(self.suffixes))[:, None]
        return np.atleast_2d(values) if self.matrix is None else self.matrix[:, values]


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns of the design, in R's order."""

    names: tuple[str, ...]
    spans: tuple[range, ...]  # the columns of each term
    parts: tuple[tuple[Part, ...], ...]
    intercept: bool
    dense_terms: tuple[int | tuple[Part, ...], ...]  # a bare number is a variable that enters as it is
    coded_terms: tuple[tuple[int, tuple[Part, ...]], ...]  # each with its first column
    dense_at: Array
    large_term: int | None = None  # a factor that solvers eliminate, and whose levels reports leave out

    @cached_property
    def large_factor(self) -> LargeFactor | None:
        """Where the blocks hold the large term."""
        if self.large_term is None:
            return None
        span = self.spans[self.large_term]
        slot = [start for start, _ in self.coded_terms].index(span.start)
        return LargeFactor(span.start, span.stop, slot, len(self.names), self.intercept)

    @cached_property
    def listed_columns(self) -> Array:
        """The columns that reports list: all but those of a large factor."""
        return np.arange(len(self.names)) if self.large_factor is None else self.large_factor.other_columns

    @cached_property
    def index(self) -> pd.Index:
        """The names, for labelling results."""
        return pd.Index(self.names)

    def dense(self, values: Sequence[Array], rows: Any, terms: Sequence[Any] | None = None) -> list[Array]:
        """Some rows of the dense columns but the intercept, in pieces. ``terms`` may be from `side_by_side`."""
        pieces, is_run = [], isinstance(rows, slice)
        for term in self.dense_terms if terms is None else terms:
            if isinstance(term, int):
                pieces.append(values[term][None, rows] if is_run else _rows_of(values[term], rows)[None])
            elif isinstance(term, np.ndarray):
                pieces.append(_rows_of(term, rows))
            else:
                columns = [part.columns(values[part.variable][..., rows]) for part in term]
                pieces.append(functools.reduce(_crossed, columns))
        return pieces

    def side_by_side(self, values: Sequence[Array]) -> list[Any]:
        """The dense terms, with each run of columns that lie evenly in one array as a view of that array.

        A run is copied in one call. Column by column, the threads would mostly be waiting for Python's lock.
        """
        runs: list[Any] = []
        for _, group in groupby(self.dense_terms, lambda t: _home(values[t]) if isinstance(t, int) else object()):
            terms: list[Any] = list(group)
            if len(terms) == 1:
                runs += terms
                continue
            gaps = np.diff([values[term].ctypes.data for term in terms])
            start = 0
            while start < len(terms):
                others = np.flatnonzero(gaps[start:] != gaps[start : start + 1])
                size = 1 + (others[0] if len(others) else len(gaps) - start)
                if size == 1:
                    runs.append(terms[start])
                else:
                    first = values[terms[start]]
                    runs.append(as_strided(first, (size, len(first)), (gaps[start], *first.strides), writeable=False))
                start += size
        return runs

    def block(self, dense: Array, values: Sequence[Array], rows: Any, *row_data: Array | None) -> Block:
        """A block of some rows, given its dense columns."""
        if not self.coded_terms:
            return Block(dense, *row_data)
        slots = np.empty((len(self.coded_terms), dense.shape[1]), dtype=np.int32)
        entries = np.ones(slots.shape)
        for slot, entry, (start, parts) in zip(slots, entries, self.coded_terms):
            slot[:], stride = start, 1
            for part in parts:
                value = values[part.variable][rows]
                if part.first_level is None:
                    entry *= value
                    continue
                if part.first_level:  # the reference level has no column: its rows put a zero in the first
                    entry *= value > 0
                    value = np.maximum(value, 1) - 1
                slot += value.astype(np.int32, copy=False) * stride
                stride *= len(part.suffixes)
        return CodedBlock(dense, *row_data, dense_at=self.dense_at, slots=slots, values=entries, width=len(self.names))


def _rows_of(columns: Array, rows: Array | slice) -> Array:
    """``take`` is quicker than indexing, but would first copy an array that is not contiguous."""
    if isinstance(rows, slice) or rows.dtype.kind == "b" or not columns.flags.c_contiguous:
        return columns[..., rows]
    return columns.take(rows, axis=-1)


def _home(column: Array) -> tuple[Any, ...]:
    return id(column if column.base is None else column.base), column.dtype, column.strides


def _crossed(first: Array, second: Array) -> Array:
    """Every product of a column of each, with the first varying fastest."""
    return np.multiply(second[:, None], first, dtype=float).reshape(len(first) * len(second), first.shape[1])


@functools.lru_cache(maxsize=128)
def lay_out(
    terms: Terms, shapes: tuple[Shape | None, ...], intercept: bool, most: int, eliminate: bool = False
) -> Layout:
    """The layout of some terms, given what their variables turned out to be."""
    is_factor = [shape is not None and shape.contrast is not None for shape in shapes]
    parts = [
        tuple(_part(v, shapes[v], full) for v, full in zip(term, coding))
        for term, coding in zip(terms.terms, full_codings(terms.terms, is_factor, intercept))
    ]
    widths = [math.prod(len(part.suffixes) for part in term) for term in parts]
    large_term = _large_term(terms, parts, widths, intercept) if eliminate else None
    _check_widths(terms, widths, most, large_term)
    names = ["(Intercept)"] if intercept else []
    dense_at = [0] if intercept else []
    spans = []
    dense: list[int | tuple[Part, ...]] = []
    coded = []
    # A term's codes cost as much as three columns.
    savings = [
        max(width - 3, 0) if all(p.first_level is not None or shapes[p.variable] is None for p in term) else 0
        for term, width in zip(parts, widths)
    ]
    codes_pay = sum(savings) >= CODED_FROM
    for term, width, saving in zip(parts, widths, savings):
        span = range(len(names), len(names) + width)
        spans.append(span)
        if len(term) == 1 and shapes[term[0].variable] is None:
            names.append(terms.variable_labels[term[0].variable])
            dense.append(term[0].variable)
            dense_at.append(span.start)
            continue
        labels = [[terms.variable_labels[part.variable] + suffix for suffix in part.suffixes] for part in term]
        names += [":".join(reversed(cell)) for cell in product(*reversed(labels))]
        if saving and codes_pay:
            coded.append((span.start, term))
        else:
            dense.append(term)
            dense_at += span
    if len(set(names)) < len(names):
        repeated = pd.Index(names)[pd.Index(names).duplicated()][0]
        raise StatlinError(f"Two columns of the model would both be called {repeated!r}. Rename a variable.")
    return Layout(
        tuple(names),
        tuple(spans),
        tuple(parts),
        intercept,
        tuple(dense),
        tuple(coded),
        np.array(dense_at, int),
        large_term,
    )


def _large_term(terms: Terms, parts: list[tuple[Part, ...]], widths: list[int], intercept: bool) -> int | None:
    """The widest factor that has very many levels and enters only as its own indicators."""
    candidates = [
        t
        for t, (part, *partners) in enumerate(parts)
        if not partners
        and part.first_level == int(intercept)
        and widths[t] + intercept > LARGE_FROM
        and sum(part.variable in term for term in terms.terms) == 1
    ]
    return max(candidates, key=widths.__getitem__, default=None)


def _check_widths(terms: Terms, widths: list[int], most: int, large_term: int | None) -> None:
    beside = ""
    if large_term is not None:
        most = min(most, MOST_LEVEL_CELLS // widths[large_term])
        beside = f" beside the {widths[large_term]:,} of {terms.labels[large_term]}"
        widths = [0 if t == large_term else width for t, width in enumerate(widths)]
    if sum(widths) > most:
        widest = int(np.argmax([min(width, 1e300) for width in widths]))
        raise StatlinError(
            f"The formula makes {sum(widths):,} columns{beside}, and this model takes up to {most:,}. "
            f"Its widest term is {terms.labels[widest]}, with {widths[widest]:,}. "
            "Use fewer terms or levels, or sl.lasso for very many predictors."
        )


def _part(variable: int, shape: Shape | None, full: bool) -> Part:
    if shape is None:
        return Part(variable, ("",))
    suffixes = tuple(f"[{label}]" for label in shape.labels)
    if shape.contrast is None:
        return Part(variable, suffixes)
    if full or shape.contrast == "treatment":
        first_level = 0 if full else 1
        return Part(variable, suffixes[first_level:], first_level=first_level)
    names, matrix = contrast_matrix(shape.contrast, shape.labels)
    return Part(variable, tuple(f"[{name}]" for name in names), matrix=matrix)
