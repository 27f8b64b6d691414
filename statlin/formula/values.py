"""What a formula computes with: arrays of numbers, factors, and bases of several columns."""

import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import StatlinError, listing
from statlin.formula.rounding import as_typed
from statlin.formula.syntax import clean_name
from statlin.numerics.blocks.block import Array, any_of
from statlin.records import record

LOGICAL = (False, True)
LONGEST_EXACT = 2**53  # floats hold every whole number below this
# Dask, and a CSV file with gaps, turn True and False into text.
_TRUTH = {"True": True, "TRUE": True, "true": True, "False": False, "FALSE": False, "false": False}


@record("contrast")
@dataclass(frozen=True)
class Contrast:
    """A contrast with options, under formulaic's names. One without options is just its name."""

    name: str
    options: tuple[tuple[str, Any], ...] = ()


@dataclass(frozen=True)
class Factor:
    """A position in ``levels`` for each row, or −1 where the value is missing."""

    codes: Array
    levels: tuple[Any, ...]
    is_text: bool = False  # typed as text, not declared a factor, so its levels may be mistakes
    ordered: bool = False
    reference: Any = None
    contrast: str | Contrast = "treatment"
    is_categorical: bool = False  # from a categorical dtype, which may hold a number with value labels

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Factor:
        return replace(self, codes=self.codes[rows])

    @property
    def is_logical(self) -> bool:
        """Whether the levels are False and True."""
        return bool(self.levels) and all(isinstance(level, bool) for level in self.levels)

    def mapped(self, by_level: Sequence[Any], missing: Any) -> Array:
        """For each row, the entry that belongs to its level."""
        return np.array([*by_level, missing]).take(self.codes)

    def recoded(self, levels: Sequence[Any], unseen: int = -1) -> Array:
        """Positions among other levels: −1 where missing, and ``unseen`` for a level that they lack."""
        if self.levels == levels:
            return self.codes
        position = {level: i for i, level in enumerate(levels)}
        if 0 < len(levels) <= 2 and all(map(_is_truth, (*levels, *self.levels))):
            by_truth = {_TRUTH.get(level, level): i for level, i in position.items()}
            position = {level: by_truth.get(_TRUTH.get(level, level), unseen) for level in self.levels} | position
        table = np.array([*(position.get(level, unseen) for level in self.levels), -1], dtype=np.int32)
        return table.take(self.codes)


def _is_truth(level: Any) -> bool:
    return isinstance(level, bool) or level in _TRUTH


class _Marked(np.ndarray):
    """Numbers with a meaning of their own as levels. What is computed from them is plain numbers."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)


class Days(_Marked):
    """Durations, in days."""


class Dates(Days):
    """Dates, in days since 1970, as in R."""


class LongIntegers(_Marked):
    """Whole numbers as floats, which are too short for them. As levels they keep every digit."""

    exact: Factor | None = None

    @classmethod
    def of(cls, exact: Factor) -> LongIntegers:
        """The numbers that are a factor's levels."""
        values = exact.mapped([float(level) for level in exact.levels], np.nan).view(cls)
        values.exact = exact
        return values

    def __getitem__(self, rows: Any) -> Any:
        values = super().__getitem__(rows)
        if isinstance(values, LongIntegers) and values.ndim == 1 and self.exact is not None:
            values.exact = self.exact[rows]
        return values

    def __reduce_ex__(self, protocol: Any) -> Any:
        return (np.array, (np.asarray(self),)) if self.exact is None else (LongIntegers.of, (self.exact,))


def date_words(days: float) -> str:
    """A number of days since 1970 as the date that it was."""
    return str(np.datetime64(round(days * 86_400), "s")).replace("T", " ").removesuffix(" 00:00:00")


@dataclass(frozen=True)
class Basis:
    """Several columns from one call, one in each row of ``columns``."""

    columns: Array


Column = Array | Factor
Value = Array | Factor | Basis


def plain(level: Any) -> Any:
    """A level as a Python value. Whole numbers become integers, which a missing value had made floats."""
    level = level.item() if isinstance(level, np.generic) else level
    if isinstance(level, float):
        return int(level) if level.is_integer() and abs(level) < 1e15 else level
    return clean_name(level) if isinstance(level, str) else level


def printed(level: Any) -> Any:
    """A level as R prints it: a fraction keeps 15 significant digits."""
    level = plain(level)
    return plain(float(f"{level:.15g}")) if isinstance(level, float) and not level.is_integer() else level


class CrossedLevel(str):
    """A level of ``interaction``. It sorts by its parts, so that those of several partitions merge in order."""

    place: tuple[Any, ...]


def sort_key(level: Any) -> tuple[Any, ...]:
    """Numbers by value, then text without regard to case."""
    if isinstance(level, CrossedLevel):
        return (2, level.place)
    return (0, level) if isinstance(level, numbers.Real) else (1, str(level).casefold(), str(level))


def in_order(levels: Iterable[Any]) -> tuple[Any, ...]:
    """Levels in their natural order."""
    return tuple(sorted(levels, key=sort_key))


def merged_levels(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    """The levels of two sets of rows: in their natural order, unless either has an order of its own."""
    both = dict.fromkeys([*first, *second])
    return in_order(both) if first == in_order(first) and second == in_order(second) else tuple(both)


@dataclass(frozen=True)
class Place:
    """A level that is named by its position, from 1; the last is -1."""

    number: int


def as_level(value: Any, levels: Sequence[Any]) -> Any:
    """The level that a value names, by equality or else as it prints; the value itself if there is none."""
    value = plain(value)
    if pd.api.types.is_list_like(value) or value is pd.NA or value in levels:
        return value
    text = {"TRUE": "True", "FALSE": "False"}.get(str(value), str(printed(value)))
    return next((level for level in levels if str(level) == text), value)


def find_level(level: Any, levels: Sequence[Any], what: str) -> int:
    """The position of a level that the user named."""
    if isinstance(level, Place):
        if level.number > len(levels):
            raise StatlinError(
                f'{what} has {len(levels)} levels. To name a level by its value, write "{level.number}".'
            )
        return len(levels) - 1 if level.number == -1 else level.number - 1
    level = as_level(level, levels)
    if isinstance(level, str | numbers.Real) and level in levels:
        return levels.index(level)
    raise StatlinError(f"{what} has no level {level!r}. Its levels are {listing(levels, 12, quote=True)}.")


def as_factor(value: Any) -> Factor:
    """A factor with one level for each distinct value."""
    if isinstance(value, Factor):
        return value
    if not isinstance(value, np.ndarray):
        raise StatlinError("it needs a single column")
    if isinstance(value, LongIntegers) and value.exact is not None:
        return value.exact
    if value.dtype.kind == "i" and len(value):
        low, high = int(value.min()), int(value.max())
        if high - low < 2 or (high - low < 100 and np.bincount(value.astype(int, copy=False) - low).all()):
            return Factor(value.astype(int, copy=False) - low if low else value, tuple(range(low, high + 1)))
    codes, distinct = pd.factorize(np.asarray(value), sort=True)
    if value.dtype.kind in "iu":
        return Factor(codes, tuple(distinct.tolist()))
    if isinstance(value, Dates):
        days = tuple(map(date_words, distinct.tolist()))
        levels = tuple(dict.fromkeys(days))
        return Factor(Factor(codes, days).recoded(levels), levels)
    if value.dtype == np.float32:
        distinct = as_typed(distinct)
    elif len(distinct) > 1 and distinct[-1] >= LONGEST_EXACT:
        _refuse_rounded_identifiers(distinct[(distinct >= LONGEST_EXACT) & np.isfinite(distinct)])
    return Factor(codes, tuple(map(plain, distinct.tolist())))


def _refuse_rounded_identifiers(long: Array) -> None:
    """Identifiers that are neighbouring floats have been rounded, so some of them have probably merged."""
    is_crowded = np.diff(long) <= np.spacing(long[:-1])
    if is_crowded.any():
        raise StatlinError(
            f"Identifiers such as {long[is_crowded.argmax()]:.0f} are too long for the floats that hold them, and have "
            'lost their last digits. Read the column again, with dtype="Int64" or as text.'
        )


def as_numbers(value: Any) -> Any:
    """A value as floats, so that integers cannot overflow. True counts as 1."""
    if isinstance(value, Factor):
        if all(map(_is_truth, value.levels)) or not (value.codes >= 0).any():
            return value.mapped([float(_TRUTH.get(level, level) is True) for level in value.levels], np.nan)
        raise StatlinError(f"it needs numbers, but got the levels {listing(value.levels, quote=True)}")
    if isinstance(value, Basis | str) or value is None:
        raise StatlinError("it needs a number or a single column of numbers")
    return np.asarray(value, dtype=float)[()]


def logical(truth: Any, missing: Any) -> Any:
    """A False/True factor that is missing where its inputs were."""
    if np.ndim(truth) == 0:
        return np.nan if missing else bool(truth)
    return Factor(np.where(missing, np.int8(-1), truth), LOGICAL)


def is_missing(value: Value) -> Array:
    """Which rows have no value."""
    if isinstance(value, Factor):
        return value.codes < 0
    return any_of(np.isnan(value.columns)) if isinstance(value, Basis) else np.isnan(value)


def as_array(column: Column) -> Any:
    """A column as plain values, with NaN where one is missing."""
    if not isinstance(column, Factor):
        return np.asarray(column) if isinstance(column, _Marked) else column
    levels = pd.Index(column.levels, tupleize_cols=False).array
    return levels.take(column.codes, allow_fill=bool((column.codes < 0).any()))
