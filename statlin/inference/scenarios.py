"""What can be varied in a model, and the rows of the design at chosen or typical values."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statlin.core.model import Model
from statlin.data.columns import read_vector
from statlin.data.frames import Frame
from statlin.design.descriptions import Description, Key
from statlin.design.design import Design
from statlin.design.rows import RowData, Rows
from statlin.errors import StatlinError, suggestion
from statlin.formula.evaluate import is_step
from statlin.formula.syntax import Name, Node, children
from statlin.formula.values import Column, Factor, as_factor
from statlin.numerics.blocks.block import Array

MOST_STEPS = 20  # a numeric variable that moves in no more jumps than this is treated as a factor
Setting = Mapping[Key, Any]  # a sequence of values for each


class Predictor(NamedTuple):
    """An explanatory variable as effects see it: a column of the data, or a factor that the formula makes."""

    key: Key
    name: str
    variables: tuple[int, ...]  # those of the formula that change with it
    levels: tuple[Any, ...] | None  # the reference first; None for a number
    is_linear: bool = False  # a numeric column that enters only as itself
    is_indicator: bool = False  # a numeric column whose two values are its levels

    def label(self, level: Any) -> str:
        """The row of one of its levels in a table. An indicator keeps the name of its coefficient."""
        return self.name if self.is_indicator else f"{self.name}[{level}]"

    def as_number(self) -> Predictor:
        """An indicator as the number that it is stored as."""
        return self._replace(levels=None, is_indicator=False)


@dataclass(frozen=True, eq=False)
class Scenarios:
    """Rows in which some things are set, and the rest are at their median or reference level."""

    model: Model

    @property
    def design(self) -> Design:
        """The model's design."""
        return self.model.design

    @cached_property
    def reads(self) -> list[list[str]]:
        """The columns that each variable is made from."""
        return [self.design.reader.columns_in(node) for node in self.design.terms.variables]

    @cached_property
    def _stepped(self) -> list[int]:
        """The numeric variables that move only in jumps, such as round(x)."""
        variables = enumerate(self.design.terms.variables)
        return [v for v, node in variables if self.design.levels[v] is None and not _is_smooth(node, self.reads[v])]

    def all_descriptions(self) -> dict[Key, Description]:
        """Everything that effects and plots can ask about the training rows."""
        return self.model.describe([*self.design.predictor_columns, *self._stepped])

    @cached_property
    def _levels(self) -> list[tuple[Any, ...] | None]:
        """Each variable's levels, with those of the numbers that take a few steps."""
        levels = list(self.design.levels)
        for v, description in zip(self._stepped, self.model.describe(self._stepped).values()):
            is_cut = getattr(self.design.terms.variables[v], "function", "") == "cut"
            if len(description.levels) > 1 and (len(description.levels) <= MOST_STEPS or is_cut):
                levels[v] = description.levels
        return levels

    @cached_property
    def predictors(self) -> list[Predictor]:
        """Each factor, and each column that enters as a number, in the formula's order."""
        terms, levels = self.design.terms, self._levels
        users = defaultdict(list)  # the variables that read each column
        for v, columns in enumerate(self.reads):
            for column in columns:
                users[column].append(v)
        numeric = [c for c, readers in users.items() if any(levels[v] is None for v in readers)]
        transformed = {c for c in numeric if any(levels[v] is None and terms.variables[v] != Name(c) for v in users[c])}
        # A factor that also enters recoded, as in g + x:I(g == "a"), cannot change in one place alone.
        recoded = [
            c
            for c, readers in users.items()
            if len(readers) > 1
            and all(self.reads[v] == [c] for v in readers)
            and Name(c) in [terms.variables[v] for v in readers]
        ]
        factors = {c for c, each in self.model.describe([*transformed, *recoded]).items() if each.is_factor}
        indicators = self.model.indicators(numeric)
        predictors: dict[Key, Predictor] = {}
        for v, columns in enumerate(self.reads):
            if levels[v] is not None and not factors.intersection(columns):
                predictors[v] = Predictor(v, terms.variable_labels[v], (v,), levels[v])
                continue
            for c in columns:
                if c in factors:
                    predictors[c] = Predictor(c, c, tuple(users[c]), self.column_levels(c))
                elif levels[v] is None:
                    is_linear = len(users[c]) == 1 and c not in transformed
                    predictors[c] = Predictor(c, c, tuple(users[c]), indicators.get(c), is_linear, c in indicators)
        return list(predictors.values())

    def is_large(self, predictor: Predictor) -> bool:
        """Whether a predictor is the large factor, whose levels are too many to list."""
        large_term = self.design.layout.large_term
        return (
            large_term is not None
            and self.design.terms.terms[large_term][0] in predictor.variables
            and bool(predictor.levels)
        )

    @property
    def listed_predictors(self) -> list[Predictor]:
        """Those whose effects are reported: all but a large factor."""
        return [each for each in self.predictors if not self.is_large(each)]

    def named(self, name: Any) -> Predictor:
        """The predictor that the user means: by its own name, or by that of the one column it is made from."""
        matches = [each for each in self.predictors if each.name == name]
        matches = matches or [each for each in self.predictors if self.reads[each.variables[0]] == [name]]
        if len(matches) != 1:
            names = [each.name for each in self.predictors]
            raise StatlinError(f"{name!r} is not a predictor in the model.{suggestion(name, names)}")
        return matches[0]

    def description(self, column: str) -> Description:
        """One column's range and typical value."""
        return self.model.describe([column])[column]

    def column_levels(self, column: str) -> tuple[Any, ...]:
        """The levels of a column that is a factor, with the reference first."""
        levels = dict(zip(self.design.terms.variables, self.design.levels)).get(Name(column))
        return levels or self.description(column).levels

    def typical(self, column: str) -> Any:
        """A column's median, or its reference level."""
        description = self.description(column)
        if description.is_factor:
            return self.column_levels(column)[0]
        return float(description.levels[0]) if description.is_indicator else description.quantile(0.5)

    @cached_property
    def _terms_of(self) -> dict[int, list[int]]:
        terms = defaultdict(list)
        for t, term in enumerate(self.design.terms.terms):
            for v in term:
                terms[v].append(t)
        return terms

    def terms_with(self, variables: Iterable[int]) -> list[int]:
        """The terms that some variables enter."""
        return sorted({t for v in variables for t in self._terms_of[v]})

    def partners(self, predictor: Predictor) -> list[Predictor]:
        """The other predictors on which its effect depends."""
        terms = [self.design.terms.terms[t] for t in self.terms_with(predictor.variables)]
        if all(len(term) == 1 and len(self.reads[term[0]]) == 1 for term in terms):
            return []
        linked = {v for term in terms for v in term}
        return [
            other
            for other in self.predictors
            if other.key != predictor.key
            and linked.intersection(other.variables)
            and other.key not in predictor.variables
            and predictor.key not in other.variables
        ]

    def effect_columns(self, predictor: Predictor) -> range | None:
        """The columns whose coefficients are its effects as they stand, if there are such."""
        layout = self.design.layout
        terms = self.terms_with(predictor.variables)
        if len(terms) > 1 or len(layout.parts[terms[0]]) > 1:
            return None
        (part,) = layout.parts[terms[0]]
        is_zero_or_one = predictor.levels == (0, 1) and part.suffixes == ("",)
        is_coded = isinstance(predictor.key, int) and (part.first_level == 1 or is_zero_or_one)
        return layout.spans[terms[0]] if predictor.is_linear or is_coded else None

    def checked(self, setting: Any) -> dict[Key, Any]:
        """A user's mapping from columns to values, with the names checked."""
        known = self.design.predictor_columns
        if not isinstance(setting, Mapping | pd.Series) or any(np.ndim(value) for _, value in setting.items()):
            raise StatlinError('Give a mapping from variables to single values, as in {"age": 60}.')
        for name, _ in setting.items():
            if name not in known:
                raise StatlinError(f"{name!r} is not a predictor in the model.{suggestion(name, known)}")
        return {name: [value] for name, value in setting.items()}

    def rows(self, setting: Setting, varied: Iterable[Key] | None = None, lenient: bool = False) -> Rows:
        """A row for each entry of the setting's sequences.

        If only differences in some things are wanted, naming them as ``varied`` saves describing the rest.
        If ``lenient``, rows at which a transform fails are left unused.
        """
        design, size = self.design, max(map(len, setting.values()), default=1)
        needed, offsets = set(range(len(self.reads))), design.terms.offsets
        if varied is not None:
            keys = set(varied)
            touched = [v for v, columns in enumerate(self.reads) if v in keys or keys.intersection(columns)]
            needed = {v for t in self.terms_with(touched) for v in design.terms.terms[t]}
            offsets = tuple(node for node in offsets if keys.intersection(design.reader.columns_in(node)))
        # A factor that the setting does not touch stays at its reference level.
        computed = [v for v in needed if design.levels[v] is None or setting.keys() & self.reads[v]]
        nodes = [design.terms.variables[v] for v in computed]
        names = design.reader.columns_in(*nodes, *offsets)
        self.model.describe(name for name in names if name not in setting)
        columns = {
            name: as_column(setting[name], name) if name in setting else self._typical_column(name, size)
            for name in names
        }
        evaluated, missing = design.reader.read(Frame(columns, pd.RangeIndex(size)), (*nodes, *offsets), lenient)
        if missing and not lenient:
            raise StatlinError(f"{next(iter(missing))} is missing at the chosen values.")
        values: list[Array] = [np.zeros(shape, dtype=int) for shape in self._shapes(size)]
        for v, value in zip(computed, evaluated):
            values[v] = design.array_of(v, value)
        for key in setting:
            if isinstance(key, int):
                values[key] = np.array([self.coded(key, level) for level in setting[key]])
        offset = total_offset(evaluated[len(computed) :])
        used = np.flatnonzero(~np.any([*missing.values()], axis=0)) if missing else None
        return Rows(design.layout, design.centre, values, size, used, RowData(offset=offset))

    def _typical_column(self, name: str, size: int) -> Column:
        value = self.typical(name)
        return Factor(np.zeros(size, dtype=int), (value,)) if self.description(name).is_factor else np.full(size, value)

    def _shapes(self, size: int) -> list[tuple[int, ...]]:
        """The shape of each variable's array: a basis has a row for each of its columns."""
        return [(len(each.labels), size) if each and each.contrast is None else (size,) for each in self.design.shapes]

    def coded(self, variable: int, level: Any) -> Any:
        """A variable's value as its array holds it."""
        levels = self.design.levels[variable]
        return level if levels is None else levels.index(level)

    def codes(self, frame: Frame, rows: Rows, predictor: Predictor) -> Array:
        """Each row's position among the levels of a predictor."""
        if isinstance(predictor.key, int) and self.design.levels[predictor.key]:
            return rows.values[predictor.key]
        column = frame.column(predictor.key) if isinstance(predictor.key, str) else rows.values[predictor.key]
        return as_factor(column).recoded(predictor.levels or ())

    def changed(self, frame: Frame, rows: Rows, predictor: Predictor, value: Any) -> Rows:
        """Training rows in which a predictor is at one value. An array of values, close to their own, is for slopes."""
        design, values = self.design, list(rows.values)
        if isinstance(predictor.key, int):
            values[predictor.key] = np.full(rows.size, self.coded(predictor.key, value))
            return replace(rows, values=values)
        is_slope = isinstance(value, np.ndarray)
        column: Column = value if is_slope else constant_column(value, predictor.name, rows.size)
        namespace = design.reader.namespace(frame.having({predictor.key: column}))
        variables = set(predictor.variables)
        if is_slope:  # a slope crosses no jump, and a variable that only jumps has an effect of its own
            namespace = replace(namespace, anchor=design.reader.namespace(frame))
            variables -= {each.key for each in self.predictors if isinstance(each.key, int)}
        for v in variables:
            values[v] = design.array_of(v, namespace.evaluate(design.terms.variables[v]), checked=rows.mask)
        offset = total_offset([namespace.evaluate(node) for node in design.terms.offsets])
        return replace(rows, values=values, data=rows.data._replace(offset=offset), replaced={predictor.key: column})


def total_offset(offsets: Sequence[Any]) -> Array | None:
    """The sum of a formula's offsets; None if it has none."""
    return np.sum(offsets, axis=0) if offsets else None


def as_column(values: Any, name: str) -> Column:
    """Values that the user chose, as a column."""
    column = read_vector(values, name)
    return column if isinstance(column, Factor) else np.asarray(column)


def constant_column(value: Any, name: str, size: int) -> Column:
    """One value in every row."""
    return as_column([value], name)[np.zeros(size, dtype=np.intp)]


def _is_smooth(node: Node, columns: list[str]) -> bool:
    """Whether some column reaches a variable other than through a comparison or a rounding."""
    if is_step(node):
        return False
    if isinstance(node, Name):
        return node.name in columns
    return any(_is_smooth(child, columns) for child in children(node))
