"""The rows that a descriptive table is about. Unlike a fit's, they may have missing values."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from statlin.data.frames import Frame
from statlin.design.binding import bind_to_data
from statlin.design.cases import amounts, in_subset
from statlin.design.levels import Levels
from statlin.design.reader import Reader
from statlin.errors import StatlinError
from statlin.formula.syntax import Name, Node, label
from statlin.formula.values import Basis, Column, Dates, Factor, as_factor, as_numbers, is_missing
from statlin.numerics.blocks.block import Array

MOST_GROUPS = 20
MOST_LEVELS = 200


@dataclass(frozen=True)
class CohortVariable:
    """A variable of the formula, on the cohort's rows."""

    name: str
    values: Column
    is_date: bool = False
    column: str | None = None  # the one whose levels or ranges it shows, as in cut(age, 3); its labels serve too

    @cached_property
    def missing(self) -> Array:
        """Which rows have no value."""
        return is_missing(self.values)

    @property
    def names(self) -> list[str]:
        """What ``labels=`` may name: the variable and its levels."""
        levels = self.values.levels if isinstance(self.values, Factor) else ()
        return [self.name, *(f"{self.name}[{level}]" for level in levels)]

    def words(self, labels: Mapping[str, str]) -> str:
        """The name to print."""
        return labels.get(self.name, labels.get(self.column or self.name, self.name))

    def level_words(self, level: Any, labels: Mapping[str, str]) -> str | None:
        """The label of one of its levels, if it has one."""
        return labels.get(f"{self.name}[{level}]", labels.get(f"{self.column}[{level}]"))


@dataclass(frozen=True)
class Cohort:
    """The rows of the subset that have a group and a weight above zero."""

    variables: list[CohortVariable]
    by: CohortVariable | None
    counts: Array  # how many observations each row stands for
    weights: Array  # those times the sampling weights
    is_weighted: bool
    dropped: dict[str, float]  # observations, by the variable that they lack
    data_columns: tuple[str, ...]

    @classmethod
    def read(cls, formula: str, data: Any, **options: Any) -> Cohort:
        """Evaluate a formula's variables, each by itself."""
        source, terms, reader, roles, _ = bind_to_data(formula, data, **options)
        frame = source.in_memory("A descriptive table")
        if not terms.terms or terms.offsets or any(len(term) > 1 for term in terms.terms):
            raise StatlinError(
                'Join the variables to describe with +, as in "group ~ age + sex". '
                "For the combinations of two factors, write interaction(a, b)."
            )
        ones = np.ones(len(frame))
        counts = ones if roles.freq is None else amounts(frame, roles.freq, "freq")
        weights = counts if roles.weights is None else counts * amounts(frame, roles.weights, "sampling_weights")
        wanted = in_subset(frame, reader, roles)
        used = weights != 0 if wanted is None else wanted & (weights != 0)

        dropped = {}
        for node in [*map(Name, roles.columns), *([terms.response] if terms.response else [])]:
            lacking = used & is_missing(_values(frame, reader, node, used))
            if lacking.any():
                dropped[label(node)] = np.nan_to_num(counts[lacking], nan=1).sum()
                used &= ~lacking
        if not used.any():
            raise StatlinError("No row is left to describe. Check the data, subset=, the weights and the groups.")

        variables = [_variable(frame, reader, terms.variables[v], used) for (v,) in terms.terms]
        by = _groups(frame, reader, terms.response, used) if terms.response else None
        return cls(variables, by, counts[used], weights[used], roles.weights is not None, dropped, source.names)

    @cached_property
    def columns(self) -> list[Array]:
        """The positions of all rows, then of each group's."""
        everyone = np.arange(len(self.counts))
        if self.by is None:
            return [everyone]
        groups = as_factor(self.by.values)
        return [everyone, *(np.flatnonzero(groups.codes == k) for k in range(len(groups.levels)))]

    @property
    def has_comparison(self) -> bool:
        """Whether there are two groups or more."""
        return len(self.columns) > 2

    def share(self, rows: Array) -> float:
        """The share of the total weight that some rows have."""
        return self.weights[rows].sum() / self.weights.sum()

    @property
    def keys(self) -> list[str]:
        """The name of each column in the frame."""
        if self.by is None:
            return ["Overall"]
        return ["Overall", *(f"{self.by.name} = {level}" for level in as_factor(self.by.values).levels)]

    def headings(self, labels: Mapping[str, str]) -> list[str]:
        """The words over each column. A number or a truth value needs its variable's name."""
        if self.by is None:
            return ["Overall"]
        headings = ["Overall"]
        for level in as_factor(self.by.values).levels:
            plain = level if isinstance(level, str) else f"{self.by.words(labels)} = {level}"
            headings.append(self.by.level_words(level, labels) or plain)
        return headings


def _values(frame: Frame, reader: Reader, node: Node, used: Array) -> Column:
    (values,), _ = reader.read(frame, (node,), idle=~used)
    if isinstance(values, Basis):
        raise StatlinError(f"{label(node)} makes several columns. Describe the variables that it is made from.")
    return values


def _variable(frame: Frame, reader: Reader, node: Node, used: Array) -> CohortVariable:
    name, values = label(node), _values(frame, reader, node, used)[used]
    if not isinstance(values, Factor):
        numbers, is_date = as_numbers(values), isinstance(values, Dates)
        if is_date or not _is_indicator(numbers):
            return CohortVariable(name, numbers, is_date)
    factor = _present_levels(as_factor(values), name)
    if len(factor.levels) > min(MOST_LEVELS, max(0.9 * len(factor), 20)):
        raise StatlinError(
            f"{name!r} has {len(factor.levels):,} levels, too many to describe. "
            f"Take it out with `- {name}`, or group its levels."
        )
    return _factor_variable(reader, node, factor)


def _groups(frame: Frame, reader: Reader, node: Node, used: Array) -> CohortVariable:
    name = label(node)
    factor = _present_levels(as_factor(_values(frame, reader, node, used)[used]), name)
    if len(factor.levels) > MOST_GROUPS:
        raise StatlinError(
            f"The left side gives the groups, at most {MOST_GROUPS}, and {name!r} has {len(factor.levels):,} values. "
            "Group them, as with cut, or leave the left side empty."
        )
    return _factor_variable(reader, node, factor)


def _factor_variable(reader: Reader, node: Node, factor: Factor) -> CohortVariable:
    columns = reader.columns_in(node)
    return CohortVariable(
        label(node), factor, column=columns[0] if len(columns) == 1 and not factor.is_logical else None
    )


def _is_indicator(numbers: Array) -> bool:
    """Whether the values are two that lie one apart, such as 0 and 1, or are all 0 or all 1."""
    known = numbers[~np.isnan(numbers)]
    if not len(known):
        return False
    low, high = known.min(), known.max()
    if low == high:
        return low in (0, 1)
    return high - low == 1 and bool(np.all((known == low) | (known == high)))


def _present_levels(factor: Factor, name: str) -> Factor:
    """The factor without the levels that no row has."""
    levels = Levels.of(factor, np.flatnonzero(factor.codes >= 0)).present()
    levels.check_typing(name)
    return Factor(factor.recoded(levels.values).astype(np.intp), levels.values)
