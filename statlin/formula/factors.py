"""The functions of a formula that make factors."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statlin.errors import StatlinError, check_number, counted, listing
from statlin.formula.values import (
    Basis,
    CrossedLevel,
    Factor,
    Place,
    as_factor,
    as_level,
    in_order,
    merged_levels,
    plain,
    printed,
    sort_key,
)
from statlin.records import record

MISSING_LEVEL = CrossedLevel("<NA>")
MISSING_LEVEL.place = ((3,),)  # after every other level


def combine(*values: Any) -> tuple[Any, ...]:
    """R's ``c``: constants and lists of them as one list."""
    if any(isinstance(value, np.ndarray | Factor | Basis) for value in values):
        raise StatlinError("it needs constants, not columns")
    return tuple(item for value in values for item in (value if isinstance(value, tuple) else [value]))


def factor(x: Any, levels: Any = None, labels: Any = None, ordered: bool = False, exclude: Any = np.nan) -> Factor:
    """A column as levels that are meant as such. As in R, numbers that agree to 15 digits are one level."""
    if exclude is None:
        return add_missing_level(factor(x, levels, labels, ordered))
    if not (isinstance(exclude, float) and np.isnan(exclude)):
        raise StatlinError("exclude takes only NULL, which makes missing values a level. To drop rows, use subset=")
    x = replace(as_factor(x), is_text=False, is_categorical=False)
    if float in map(type, x.levels):
        x = _merged(x, tuple(map(printed, x.levels)))
    if levels is None:
        return replace(x, ordered=True) if ordered and x.levels == in_order(x.levels) else x
    levels = tuple(map(printed, combine(levels)))
    labels = levels if labels is None else labels_for(levels, combine(labels))
    if not len(set(levels)) == len(levels) == len(labels):
        raise StatlinError(
            f"it needs different levels and one label for each, and has {counted(len(labels), 'label')} "
            f"for {listing(levels, 12, quote=True)}"
        )
    codes = x.recoded([as_level(level, x.levels) for level in levels])
    return _merged(Factor(codes, levels, ordered=ordered), labels)


def labels_for(levels: tuple[Any, ...], labels: tuple[Any, ...]) -> tuple[Any, ...]:
    """The label of each level. As in R, one label for several levels is a prefix for their numbers."""
    if len(labels) == 1 and len(levels) > 1:
        return tuple(f"{plain(labels[0])}{number}" for number in range(1, len(levels) + 1))
    return tuple(map(plain, labels))


def _merged(x: Factor, labels: tuple[Any, ...]) -> Factor:
    """A factor with a label in place of each level. Levels that get the same label merge."""
    distinct = tuple(dict.fromkeys(labels))
    return replace(x, codes=Factor(x.codes, labels).recoded(distinct), levels=distinct)


@dataclass(frozen=True)
class LevelsInUse:
    """The levels that some rows hold, for ``factor(x, labels = ...)``. Those of two sets of rows add up."""

    levels: tuple[Any, ...]
    values: frozenset[Any]  # those of the levels that a row has

    @classmethod
    def of(cls, x: Any) -> LevelsInUse:
        """Look at a column."""
        x = factor(x)
        return cls(x.levels, frozenset(x.levels[code] for code in np.unique(x.codes) if code >= 0))

    def __add__(self, other: LevelsInUse) -> LevelsInUse:
        return LevelsInUse(merged_levels(self.levels, other.levels), self.values | other.values)

    def compressed(self) -> LevelsInUse:
        """Itself, unless it is too large to send between machines."""
        if len(self.values) > 5_000:
            raise StatlinError(f"factor() with labels takes up to 5,000 levels, and got {len(self.values):,}.")
        return self


@record("labels")
@dataclass(frozen=True)
class Labels:
    """The label of each level of the training rows."""

    levels: tuple[Any, ...]
    labels: tuple[Any, ...]
    ordered: bool

    def __call__(self, value: Any) -> Factor:
        return factor(value, self.levels, self.labels, self.ordered)

    def describe(self) -> str:
        """The values that took the labels, for a report."""
        return f"labels for {listing(self.levels, 12)}"


def learn_labels(x: LevelsInUse, labels: Any, ordered: bool = False) -> Labels:
    """Pair labels with the levels in use, in their order."""
    levels = tuple(str(level) if isinstance(level, str) else level for level in x.levels if level in x.values)
    return Labels(levels, combine(labels), bool(ordered))


def add_missing_level(x: Any, ifany: bool = False) -> Factor:
    """R's ``addNA``: missing values become the last level. Like any other, it is dropped if no row has it."""
    x = as_factor(x)
    levels = (*(level for level in x.levels if level != MISSING_LEVEL), MISSING_LEVEL)
    codes = x.recoded(levels)
    return replace(x, codes=np.where(codes < 0, len(levels) - 1, codes), levels=levels, is_text=False)


def position(level: Any, what: str) -> Any:
    """As in R, a number names a level by its position, and text by its value."""
    if isinstance(level, int | float) and not isinstance(level, bool):
        check_number(f"{what}, which is a position unless it is in quotes,", level, 1, whole=True)
        return Place(int(level))
    return level


def relevel(x: Any, ref: Any) -> Factor:
    """A factor with another reference level."""
    return replace(factor(x), reference=position(ref, "ref"))


def interaction(*columns: Any) -> Factor:
    """A level for each combination of the columns' levels, with the first column varying fastest."""
    factors = [factor(column) for column in reversed(columns)]
    cells, codes = np.unique([each.codes for each in factors], axis=1, return_inverse=True)
    complete = (cells >= 0).all(axis=0)
    # A level's place must not depend on which others these rows hold.
    places = [f.levels if f.levels == in_order(f.levels) else range(len(f.levels)) for f in factors]
    levels = []
    for cell in cells.T[complete]:
        level = CrossedLevel(".".join(reversed([str(each.levels[i]) for each, i in zip(factors, cell)])))
        level.place = tuple(sort_key(place[i]) for place, i in zip(places, cell))
        levels.append(level)
    return Factor(np.where(complete, np.cumsum(complete) - 1, -1)[codes.ravel()], tuple(levels))
