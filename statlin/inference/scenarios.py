"""What can be varied in a model, and the rows of the design at chosen or typical values."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statlin.data.columns import read_vector
from statlin.data.frames import Frame
from statlin.design.levels import Levels
from statlin.design.rows import RowData, Rows
from statlin.design.training import Training
from statlin.errors import StatlinError, suggestion
from statlin.formula.distribution import Distribution
from statlin.formula.evaluate import is_step
from statlin.formula.syntax import Name, Node, children
from statlin.formula.values import Column, Factor, as_factor
from statlin.numerics.blocks.block import Array

MOST_STEPS = 20
Key = str | int  # a column of the data, or a variable of the formula by its position
Setting = Mapping[Key, Any]  # a sequence of values for each


class Focus(NamedTuple):
    """Something that an effect is the effect of."""

    key: Key
    name: str
    variables: tuple[int, ...]  # those of the formula that change with it
    levels: tuple[Any, ...] | None  # the reference first; None for a number
    linear: bool = False  # a number that enters only as itself


@dataclass(frozen=True, eq=False)
class Scenarios:
    """Rows in which some things are set, and the rest are at their median or reference level."""

    sample: Training

    @cached_property
    def reads(self) -> list[list[str]]:
        """The columns that each variable is made from."""
        return [self.sample.design.reader.columns_in(node) for node in self.sample.design.terms.variables]

    @cached_property
    def foci(self) -> list[Focus]:
        """Each factor, and each column that enters as a number, in the formula's order."""
        design, found = self.sample.design, {}
        terms, users = design.terms, defaultdict(list)
        steps = [
            v
            for v, node in enumerate(terms.variables)
            if design.levels[v] is None and not _is_smooth(node, self.reads[v])
        ]
        levels = dict(enumerate(design.levels))
        for v, seen in self.describe(steps).items():
            values = np.unique(seen.values) if isinstance(seen, Distribution) else ()
            few = len(values) <= MOST_STEPS or getattr(terms.variables[v], "function", "") == "cut"  # type: ignore[index]
            levels[v] = tuple(as_factor(values).levels) if len(values) > 1 and few else None  # type: ignore[index,arg-type]
        for v, columns in enumerate(self.reads):
            for column in columns:
                users[column].append(v)
        inside = [c for c, vs in users.items() if any(levels[v] is None and terms.variables[v] != Name(c) for v in vs)]
        # A factor that also enters recoded, as in g + x:I(g == "a"), cannot change in one place alone.
        recoded = [
            c
            for c, vs in users.items()
            if len(vs) > 1 and all(self.reads[v] == [c] for v in vs) and any(terms.variables[v] == Name(c) for v in vs)
        ]
        kinds = {c: seen for c, seen in self.describe(inside + recoded).items() if isinstance(seen, Levels)}
        for v, columns in enumerate(self.reads):
            if levels[v] is not None and not kinds.keys() & columns:
                found[v] = Focus(v, terms.variable_labels[v], (v,), levels[v])
                continue
            for c in columns:
                if c in kinds:
                    found[c] = Focus(c, c, tuple(users[c]), self._column_levels(c, kinds[c]))  # type: ignore[index]
                elif levels[v] is None:
                    found[c] = Focus(c, c, tuple(users[c]), None, len(users[c]) == 1 and c not in inside)  # type: ignore[index]
        return list(found.values())

    def _column_levels(self, column: str, seen: Levels) -> tuple[Any, ...]:
        design = self.sample.design
        own = dict(zip(design.terms.variables, design.levels)).get(Name(column))
        return own or seen.present().values

    @cached_property
    def _terms_of(self) -> dict[int, list[int]]:
        found = defaultdict(list)
        for t, term in enumerate(self.sample.design.terms.terms):
            for v in term:
                found[v].append(t)
        return found

    def terms_with(self, variables: Iterable[int]) -> list[int]:
        """The terms that some variables enter."""
        return sorted({t for v in variables for t in self._terms_of[v]})

    def partners(self, focus: Focus) -> list[Focus]:
        """The other things on which its effect depends."""
        terms = [self.sample.design.terms.terms[t] for t in self.terms_with(focus.variables)]
        if all(len(term) == 1 and len(self.reads[term[0]]) == 1 for term in terms):
            return []
        linked = {v for term in terms for v in term}
        return [
            f
            for f in self.foci
            if f.key != focus.key
            and linked.intersection(f.variables)
            and not (isinstance(f.key, int) and f.key in focus.variables)
            and not (isinstance(focus.key, int) and focus.key in f.variables)
        ]

    def own_columns(self, focus: Focus) -> range | None:
        """The columns whose coefficients are its effects as they stand, if there are such."""
        layout, terms = self.sample.design.layout, self.terms_with(focus.variables)
        if len(terms) > 1 or len(layout.parts[terms[0]]) > 1:
            return None
        if (
            focus.linear
            or focus.levels == (0, 1)
            and isinstance(focus.key, int)
            and layout.parts[terms[0]][0].suffixes == ("",)
        ):
            return layout.spans[terms[0]]
        alone = isinstance(focus.key, int) and layout.parts[terms[0]][0].first_level == 1
        return layout.spans[terms[0]] if alone else None

    def describe(self, keys: Iterable[Key]) -> dict[Key, Distribution | Levels]:
        """The distribution of some columns or numeric variables over the rows that the fit uses."""
        known, remote = self.sample.memo.setdefault("described", {}), self.sample.source.remote
        keys = list(keys)
        wanted = [key for key in dict.fromkeys(keys) if key not in known]

        def look(frame: Frame, rows: Rows) -> tuple[Distribution | Levels, ...]:
            used, found = rows.selector, []
            counts = None if rows.data.freq is None else rows.data.freq[used]
            for key in wanted:
                column = frame.column(key) if isinstance(key, str) else np.atleast_2d(rows.values[key])[0]
                if isinstance(column, Factor):
                    found.append(Levels.of(column[used], np.flatnonzero(column.codes[used] >= 0)))
                else:
                    seen = Distribution.of(column[used], counts)
                    found.append(seen.compressed() if remote else seen)  # type: ignore[arg-type]
            return tuple(found)

        if wanted:
            known.update(zip(wanted, self.sample.reduce(look)))
        return {key: known[key] for key in keys}

    def typical(self, column: str) -> Any:
        """A column's median, or its reference level."""
        seen = self.describe([column])[column]
        return self._column_levels(column, seen)[0] if isinstance(seen, Levels) else float(seen.quantile(0.5))

    def checked(self, setting: Any) -> dict[Key, Any]:
        """A user's mapping from columns to values, with the names checked."""
        known = self.sample.design.predictor_columns
        if not isinstance(setting, Mapping | pd.Series) or any(np.ndim(value) for _, value in setting.items()):
            raise StatlinError('Give a mapping from variables to single values, as in {"age": 60}.')
        for name in (name for name, _ in setting.items() if name not in known):
            raise StatlinError(f"{name!r} is not a predictor in the model.{suggestion(name, known)}")
        return {name: [value] for name, value in setting.items()}

    def rows(self, setting: Setting, varied: Iterable[Key] | None = None, lenient: bool = False) -> Rows:
        """A row for each entry of the setting's sequences.

        If only differences in some things are wanted, naming them as ``varied`` saves describing the rest.
        If ``lenient``, rows at which a transform fails are left unused.
        """
        design, size = self.sample.design, max(map(len, setting.values()), default=1)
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
        self.describe(name for name in names if name not in setting)
        columns = {
            name: read_vector(setting[name], name) if name in setting else self._typical_column(name, size)
            for name in names
        }
        frame = Frame(
            {n: c if isinstance(c, Factor) else np.asarray(c) for n, c in columns.items()}, pd.RangeIndex(size)
        )
        evaluated, missing = design.reader.read(frame, (*nodes, *offsets), lenient)
        if missing and not lenient:
            raise StatlinError(f"{next(iter(missing))} is missing at the chosen values.")
        values: list[Array] = [np.zeros(shape, dtype=int) for shape in self._shapes(size)]
        for v, value in zip(computed, evaluated):
            values[v] = design.array_of(v, value)
        for v in (key for key in setting if isinstance(key, int)):
            values[v] = np.array([self.coded(v, level) for level in setting[v]])
        offset = np.sum(evaluated[len(computed) :], axis=0) if offsets else None  # type: ignore[arg-type]
        used = np.flatnonzero(~np.any([*missing.values()], axis=0)) if missing else None
        return Rows(design.layout, design.centre, values, size, used, RowData(offset=offset))

    def _typical_column(self, name: str, size: int) -> Column:
        value = self.typical(name)
        return np.full(size, value) if isinstance(value, float) else Factor(np.zeros(size, dtype=int), (value,))

    def _shapes(self, size: int) -> list[tuple[int, ...]]:
        widths = self.sample.summary.variables or ()
        return [(width, size) if isinstance(width, int) else (size,) for width in widths]

    def coded(self, variable: int, level: Any) -> Any:
        """A variable's value as its array holds it."""
        levels = self.sample.design.levels[variable]
        return level if levels is None else levels.index(level)

    def codes(self, frame: Frame, rows: Rows, focus: Focus) -> Array:
        """Each row's position among the levels of a focus."""
        if isinstance(focus.key, int) and self.sample.design.levels[focus.key]:
            return rows.values[focus.key]
        column = frame.column(focus.key) if isinstance(focus.key, str) else rows.values[focus.key]
        return as_factor(column).recoded(focus.levels or ())

    def changed(self, frame: Frame, rows: Rows, focus: Focus, value: Any) -> Rows:
        """Training rows in which a focus has another value, or for a number another array of values."""
        design, values = self.sample.design, list(rows.values)
        if isinstance(focus.key, int):
            values[focus.key] = np.full(rows.size, self.coded(focus.key, value))
            return replace(rows, values=values)
        column = value if focus.levels is None else Factor(np.full(rows.size, focus.levels.index(value)), focus.levels)
        scope = design.reader.namespace(frame.having({focus.key: column}))
        if focus.levels is None:
            scope = replace(scope, anchor=design.reader.namespace(frame))
        stepped = {f.key for f in self.foci if isinstance(f.key, int)}  # their jumps are effects of their own
        for v in set(focus.variables) - stepped:
            values[v] = design.array_of(v, scope.evaluate(design.terms.variables[v]))
        offset = np.sum([*map(scope.evaluate, design.terms.offsets)], axis=0) if design.terms.offsets else None
        return replace(rows, values=values, data=rows.data._replace(offset=offset))


def _is_smooth(node: Node, columns: list[str]) -> bool:
    """Whether some column reaches a variable other than through a comparison or a rounding."""
    if is_step(node):
        return False
    return (
        node.name in columns if isinstance(node, Name) else any(_is_smooth(child, columns) for child in children(node))
    )
