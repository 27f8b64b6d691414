"""Evaluate a formula's variables on a frame, and find the rows that are missing or impossible."""

import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, NoReturn

import numpy as np

from statlin.data.columns import refuse_dask_column
from statlin.data.frames import Frame, Source
from statlin.design.user_functions import UserFunction, as_constant
from statlin.errors import StatlinError, counted, listing
from statlin.formula.distribution import Distribution
from statlin.formula.evaluate import Namespace, learning_rounds
from statlin.formula.functions import CONSTANTS
from statlin.formula.syntax import Call, Name, Node, label, names_in, walk
from statlin.formula.values import Basis, Column, Factor, Value, as_array, is_missing
from statlin.numerics.blocks.block import Array, any_of
from statlin.numerics.threads import map_reduce

LARGEST = 1e100  # squares and their sums must not overflow


@dataclass(frozen=True)
class Reader:
    """What the names in a formula mean, and what its calls learned from the training data."""

    columns: tuple[str, ...]
    env: Mapping[str, Any]
    constants: frozenset[str]
    functions: Mapping[str, Callable[..., Any]]
    learned: Mapping[Node, Any]

    @classmethod
    def of(cls, nodes: tuple[Node, ...], source: Source, env: Mapping[str, Any], attached: Any = ()) -> Reader:
        """Look each name up in the data, in ``env``, among R's constants, and last in the data in any letter case."""
        names, bare, calls = _mentions(nodes)
        present = {*source.names, *attached}
        given = {
            name: as_constant(refuse_dask_column(env[name], name))
            for name in names
            if name not in present and name in env
        }
        constants = frozenset(CONSTANTS.keys() - present - given.keys() - bare)
        columns = tuple([name for name in names if name not in given and name not in constants])
        functions = {name: UserFunction(name, env[name]) for name in calls if callable(env.get(name))}
        reader = cls(columns, given, constants, functions, {})
        for name in columns:
            if name not in attached:
                source.position(name, any_case=name not in reader.case_matters)
        return reader

    @functools.cached_property
    def case_matters(self) -> frozenset[str]:
        """The columns that only letter case tells from another of the formula's, so that neither can stand in."""
        if len(set(map(str.casefold, self.columns))) == len(self.columns):
            return frozenset()
        spellings = Counter(map(str.casefold, self.columns))
        return frozenset(name for name in self.columns if spellings[name.casefold()] > 1)

    def namespace(self, frame: Frame) -> Namespace:
        """Where names lead on a frame."""

        def exact_column(name: str) -> Column:
            if name in self.case_matters and name not in frame.columns:
                frame.position(name, any_case=False)
            return frame.column(name)

        column = exact_column if self.case_matters else frame.column
        return Namespace(column, self.env, self.constants, self.functions, self.learned)

    def columns_in(self, *nodes: Node) -> list[str]:
        """The columns that some variables read."""
        return [name for name in _mentions(nodes).names if name not in self.env and name not in self.constants]

    def learn(self, nodes: tuple[Node, ...], source: Source, counts_of: Callable[[Frame], Array | None]) -> Reader:
        """Learn knots, centres and breaks, each from its variable's own values, in one pass per nesting.

        ``counts_of`` says how many rows each row of a frame stands for; None is one each.
        """
        if not _mentions(nodes).functions:
            return self
        reader = self
        for calls in learning_rounds(nodes, self.functions):
            reader = reader._learn_round(calls, source, counts_of)
        return reader

    def _learn_round(self, calls: list[Call], source: Source, counts_of: Callable[[Frame], Array | None]) -> Reader:
        remote = source.remote

        def look(frame: Frame) -> tuple[Any, ...]:
            counts = counts_of(frame)
            distributions = (self.namespace(frame).distribution(call, counts) for call in calls)
            return tuple(each.compressed() if remote else each for each in distributions)

        without_columns = Namespace(_no_column, self.env, self.constants, self.functions, self.learned)
        learned = dict(self.learned)
        for call, distribution in zip(calls, source.reduce(look) or [Distribution(np.empty(0))] * len(calls)):
            if not self.columns_in(*call.arguments[:1]):  # constants are met in every partition, and count once
                distribution = without_columns.distribution(call, None)
            learned[call] = without_columns.learn(call, distribution)
        return replace(self, learned=learned)

    def read(
        self, frame: Frame, nodes: Sequence[Node], lenient: bool = False, idle: Array | None = None
    ) -> tuple[list[Value], dict[str, Array]]:
        """Each variable's values, and the rows that each column leaves missing.

        A value that is infinite, or that a transform failed to make, is an error, unless its row is dropped
        for another reason or is ``idle``. If ``lenient`` it is missing.
        """
        namespace, size = self.namespace(frame), len(frame)
        values = [namespace.evaluate(node) for node in nodes]
        for node, value in zip(nodes, values):
            array = value.codes if isinstance(value, Factor) else value
            if (value.columns.shape[1:] if isinstance(value, Basis) else getattr(array, "shape", None)) != (size,):
                raise StatlinError(f"{label(node)} does not have one value for each row, so it cannot be a term.")
        missing: dict[str, Array] = {}
        failed = {}
        for i in _suspects(values, size, frame.finite):
            node = nodes[i]
            value = values[i]
            absent = is_missing(values[i])
            broken = np.zeros(size, dtype=bool) if isinstance(value, Factor) else _impossible(value)
            causes = {name: absent & is_missing(frame.column(name)) for name in self.columns_in(node)}
            made = absent & ~np.any([*causes.values()], axis=0)  # by the term itself, from values that are there
            if {"NA", "NaN", "np.nan"}.isdisjoint(names_in(node)):
                broken |= made
            failed[node] = broken
            for name, rows in [*causes.items(), (label(node), made | broken if lenient else made & ~broken)]:
                if rows.any():
                    missing[name] = missing.get(name, False) | rows
        if failed and not lenient:
            excused = functools.reduce(np.logical_or, missing.values(), np.zeros(size, bool) if idle is None else idle)
            for node, broken in failed.items():
                if (broken & ~excused).any():
                    raise self._failure(frame, node, np.flatnonzero(broken & ~excused))
        return values, missing

    def _failure(self, frame: Frame, node: Node, rows: Array) -> StatlinError:
        first = rows[:3]
        inputs = (f"{n} = {listing(as_array(frame.column(n)[first]).tolist())}" for n in self.columns_in(node))
        remedy = "Correct those values, or change the term."
        if any(isinstance(each, Call) and each.function == "cut" for each in walk(node)):
            remedy = "Widen the breaks (-Inf and Inf are allowed), or add include.lowest = TRUE."
        elif any(isinstance(each, Call) and each.function in ("factor", "ordered") for each in walk(node)):
            remedy = "List every value among the levels, or drop those rows."
        return StatlinError(
            f"{label(node)} is infinite, undefined or beyond {LARGEST:g} in {counted(len(rows), 'row')}, "
            f"first at {listing(frame.index[first].tolist(), quote=True)}, where {'; '.join(inputs)}. {remedy}"
        )


@functools.lru_cache(maxsize=128)
def _cached_mentions(nodes: _ByIdentity) -> _Mentions:
    names = tuple(dict.fromkeys(name for node in nodes.nodes for name in names_in(node)))
    bare = frozenset(node.name for node in nodes.nodes if isinstance(node, Name))
    calls = frozenset(each.function for node in nodes.nodes for each in walk(node) if isinstance(each, Call))
    return _Mentions(names, bare, calls)


class _Mentions(NamedTuple):
    """What some variables refer to."""

    names: tuple[str, ...]  # all that they look up
    bare: frozenset[str]  # those that stand alone
    functions: frozenset[str]


class _ByIdentity:
    """A cache key for a tuple of trees by identity, since hashing them costs as much as walking them."""

    def __init__(self, nodes: tuple[Node, ...]) -> None:
        self.nodes, self.key = nodes, tuple(map(id, nodes))

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and self.key == other.key


def _mentions(nodes: tuple[Node, ...]) -> _Mentions:
    return _cached_mentions(_ByIdentity(nodes))


def _no_column(name: str) -> NoReturn:
    raise StatlinError(f"only its first argument can be a column, and {name!r} is another")


def _suspects(values: Sequence[Value], size: int, finite: Sequence[Array]) -> list[int]:
    """The variables that may have a missing or impossible value. A sum of squares clears a column at once."""
    suspects = []
    floats = {}
    cleared = set(map(id, finite))
    for i, value in enumerate(values):
        if isinstance(value, np.ndarray):
            if value.dtype.kind == "f" and id(value) not in cleared:
                floats[i] = value
        elif isinstance(value, Factor):
            if size and value.codes.min() < 0:
                suspects.append(i)
        elif not np.abs(value.columns).max(initial=0) < LARGEST:
            suspects.append(i)

    def check(start: int) -> list[int]:
        with np.errstate(all="ignore"):
            parts = (value[start : start + 65_536] for value in floats.values())
            return [i for i, part in zip(floats, parts) if not float(part.dot(part)) < LARGEST]

    return sorted({*suspects, *map_reduce(check, range(0, max(size, 1), 65_536), list.__add__)})


def _impossible(value: Array | Basis) -> Array:
    numbers = value.columns if isinstance(value, Basis) else value[None]
    return any_of(np.abs(numbers) > np.float64(LARGEST))
