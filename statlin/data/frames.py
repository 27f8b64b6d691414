"""Rows in memory, behind one interface: named columns that are read when they are first needed."""

import copy
import functools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Self

import pandas as pd

from statlin.data.columns import read_column, read_vector
from statlin.errors import StatlinError, counted, listing, suggestion
from statlin.formula.syntax import Node, clean_name
from statlin.formula.values import Column, Days, as_array
from statlin.numerics.blocks.block import Array
from statlin.numerics.blocks.reduction import add


class Source:
    """Data that a model can be fitted to: one frame, or many partitions of one."""

    names: tuple[str, ...]
    remote = False
    pickled = False
    is_fold = False  # a fold's rows may lack a level or a class that the options name
    required: tuple[Node, ...] = ()  # variables outside the formula whose missing rows are dropped too

    def reduce[T](self, work: Callable[[Frame], T], merge: Callable[[T, T], T] = add) -> T:
        """Merge ``work(frame)`` over the frames, in row order."""
        raise NotImplementedError

    def per_row(self, work: Callable[[Frame], Any]) -> Any:
        """The pandas object that ``work`` makes of each frame, joined up."""
        raise NotImplementedError

    def reading(self, names: Collection[str]) -> Self:
        """The same data, told which columns will be read."""
        return self

    def only(self, names: Collection[str], mentioned: Collection[str]) -> Source:
        """The same data without the other columns, for a pickle. Of the ``mentioned`` it keeps the names."""
        raise NotImplementedError

    def in_memory(self, job: str) -> Frame:
        """The rows themselves, for a job that needs them all at once."""
        raise NotImplementedError

    def requiring(self, nodes: Iterable[Node]) -> Self:
        """The same data, fixed to the rows on which some variables are present."""
        other = copy.copy(self)
        other.required = tuple(dict.fromkeys([*self.required, *nodes]))
        return other

    @functools.cached_property
    def _positions(self) -> dict[str, int]:
        """The position of each name; −1 for one that is repeated."""
        positions: dict[str, int] = {}
        for i, name in enumerate(self.names):
            positions[name] = -1 if name in positions else i
        return positions

    def _other_case(self, name: str) -> str | None:
        """The one column that matches a name apart from letter case."""
        folded = name.casefold()
        matches = [column for column in self._positions if column.casefold() == folded]
        return matches[0] if len(matches) == 1 else None

    def has(self, name: str) -> bool:
        """Whether a name finds a column, as it is written or apart from letter case."""
        return name in self._positions or self._other_case(name) is not None

    def spelled(self, names: Collection[str]) -> Self:
        """The same data, with each column that one of ``names`` finds apart from letter case called by that name."""
        renamed = {self._other_case(name): name for name in names if name not in self._positions}
        renamed = {old: new for old, new in renamed.items() if old is not None and old not in names}
        if not renamed:
            return self
        other = copy.copy(self)
        other.names = tuple(renamed.get(name, name) for name in self.names)
        other.__dict__.pop("_positions", None)
        if isinstance(other, Frame):
            other.columns = {renamed.get(name, name): column for name, column in other.columns.items()}
            other.dates = other.dates | {renamed[name] for name in other.dates if name in renamed}
        return other

    def position(self, name: str, any_case: bool = True) -> int:
        """Where a column is, or an error that says why it cannot be found."""
        position = self._positions.get(name)
        if position is None and any_case and (other := self._other_case(name)) is not None:
            return self.position(other)
        if position is None:
            raise self._absent(name)
        if position < 0:
            raise StatlinError(
                f"The data have {self.names.count(name)} columns named {name!r}. Rename or drop all but one."
            )
        return position

    def _absent(self, name: str) -> StatlinError:
        return StatlinError(f"The data have no column {name!r}.{self._why_absent(name)}")

    def _why_absent(self, name: str) -> str:
        if self.pickled:
            return " A pickled fit keeps only the columns that it uses. Pass data= again."
        for separator in ";\t,|":
            if any(name in [part.strip(" \"'") for part in column.split(separator)] for column in self.names) or (
                len(self.names) == 1 and separator in self.names[0]
            ):
                return f" The column names contain the separator {separator!r}: read the file with sep={separator!r}."
        if sum(column.startswith("Unnamed") for column in self.names) >= max(len(self.names) / 2, 1):
            return (
                ' Most columns are "Unnamed", so the header may lie under a title row: '
                "read the file with skiprows= or header=."
            )
        return suggestion(name, self.names) or f" Its columns are {listing(self.names, 12, quote=True) or 'none'}."


class Frame(Source):
    """Columns that have been read already, or a subclass's way of reading them."""

    finite: Sequence[Array] = ()  # columns that are known to hold no missing or huge value

    def __init__(self, columns: Mapping[str, Column], index: pd.Index, names: tuple[str, ...] | None = None) -> None:
        self.columns, self.index = dict(columns), index
        self.names = tuple(columns) if names is None else names
        self.dates: set[str] = set()

    def __len__(self) -> int:
        return len(self.index)

    def column(self, name: str) -> Column:
        """A column as numbers or as a factor."""
        column = self.columns.get(name)
        if column is None:
            column = self.columns[name] = self._read(name)
            if isinstance(column, Days):
                self.dates.add(name)
        return column

    def _read(self, name: str) -> Column:
        column = self.columns.get(self.names[self.position(name)])
        if column is None:
            raise self._absent(name)
        return column

    def reduce[T](self, work: Callable[[Frame], T], merge: Callable[[T, T], T] = add) -> T:
        return work(self)

    def per_row(self, work: Callable[[Frame], Any]) -> Any:
        return work(self)

    def in_memory(self, job: str) -> Frame:
        return self

    def only(self, names: Collection[str], mentioned: Collection[str]) -> Frame:
        known = tuple(name for name in self.names if name in names or name in mentioned)
        kept = Frame({name: self.column(name) for name in names}, self.index, known)
        kept.dates, kept.required, kept.pickled = self.dates.intersection(names), self.required, True
        return kept

    def having(self, columns: Mapping[str, Column], visible: bool = False) -> Self:
        """The same rows with other or further columns, which a formula sees only if they are ``visible``."""
        other = copy.copy(self)
        if visible:
            other.names += tuple(name for name in columns if name not in self.names)
            other.__dict__.pop("_positions", None)
        other.columns = {**self.columns, **columns}
        return other

    def take(self, rows: Array) -> Frame:
        """The rows at some positions."""
        return _Subset(self, rows)

    def align(self, values: Any, name: str) -> Column:
        """A value for each row, from a Series (matched by label) or an array (matched by position)."""
        column = read_vector(matched(values, self.index, name), name)
        if len(column) != len(self):
            raise StatlinError(f"{name} has {counted(len(column), 'value')} for {counted(len(self), 'row')}.")
        return column

    def to_pandas(self) -> pd.DataFrame:
        """All the columns as they were given."""
        return pd.DataFrame({n: as_array(self.columns[n]) for n in self.names if n in self.columns}, self.index)


class PandasFrame(Frame):
    """A pandas frame as it was when it was given."""

    def __init__(self, data: pd.DataFrame) -> None:
        self.data = data.copy(deep=False)
        super().__init__({}, self.data.index, clean_names(data.columns))

    def _read(self, name: str) -> Column:
        # The public route builds a Series for each column, which is a fifth of a small fit's time.
        return read_column(self.data._get_column_array(self.position(name)), name)

    def _why_absent(self, name: str) -> str:
        return " It is in the index: call reset_index()." if name in self.index.names else super()._why_absent(name)

    def to_pandas(self) -> pd.DataFrame:
        return self.data.copy(deep=False)


class _Subset(Frame):
    is_fold = True

    def __init__(self, whole: Frame, rows: Array) -> None:
        self.columns = {}
        self.names = whole.names
        self.whole = whole
        self.rows = rows
        self.dates = whole.dates
        self.required = whole.required

    def __len__(self) -> int:
        return len(self.rows)

    @functools.cached_property
    def index(self) -> pd.Index:  # type: ignore[override]
        return self.whole.index[self.rows]

    def _read(self, name: str) -> Column:
        return self.whole.column(name)[self.rows]

    def align(self, values: Any, name: str) -> Column:
        return self.whole.align(values, name)[self.rows]


def matched(values: Any, index: pd.Index, name: str) -> Any:
    """A Series in the order of an index. Anything else is left as it is."""
    if not isinstance(values, pd.Series) or values.index.equals(index):
        return values
    if not values.index.is_unique:
        raise StatlinError(f"{name} repeats labels, so it cannot be matched to the rows. Pass an array instead.")
    positions = values.index.get_indexer(index)
    if (positions < 0).any():
        raise StatlinError(
            f"{name} is matched by label, and lacks the rows {listing(index[positions < 0], quote=True)}. "
            "Pass an array to match by position."
        )
    return values.iloc[positions]


def clean_names(columns: Any) -> tuple[str, ...]:
    """Column names as tidy text."""
    if isinstance(columns, pd.MultiIndex):
        raise StatlinError("The data have several rows of column names. Flatten them into one.")
    if isinstance(columns, pd.Index):
        is_arrow = isinstance(columns.array, pd.arrays.ArrowStringArray) and not columns.hasnans
        columns = columns.array.__arrow_array__().to_pylist() if is_arrow else columns.tolist()  # five times as quick
    return tuple([clean_name(str(name)) for name in columns])
