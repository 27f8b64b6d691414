"""The population stability index: how far a score or a predictor has moved from where it was."""

from typing import Any, Self

import numpy as np
import pandas as pd

from statlin.data.columns import read_vector
from statlin.errors import StatlinError, check_number, counted, listing
from statlin.formula.values import Column, Dates, Factor, as_array, date_words, is_missing
from statlin.numerics.blocks.block import Array
from statlin.reports import Part, Report, Reportable, Table, Text

MOST_LEVELS = 1000
MISSING = "(missing)"


class Stability(Reportable, float):
    """The population stability index: a number, with a report.

    Attributes
    ----------
    table : DataFrame
        For each group the counts ``n_expected`` and ``n_actual``, the shares ``expected`` and ``actual``, and its
        part of the ``psi``.

    Examples
    --------
    >>> sl.psi(heart.famhist[heart.chd == 0], heart.famhist[heart.chd == 1]).table.round(2)
             n_expected  n_actual  expected  actual   psi
    group
    Absent          206        64      0.68     0.4  0.15
    Present          96        96      0.32     0.6  0.18
    """

    _table: pd.DataFrame

    def __new__(cls, table: pd.DataFrame) -> Self:
        index = float.__new__(cls, table["psi"].sum())
        index._table = table
        return index

    def __reduce__(self) -> tuple[Any, ...]:
        return Stability, (self._table,)

    @property
    def table(self) -> pd.DataFrame:
        return self._table.copy()

    def _report(self) -> Report:
        table = self.table.set_axis(["Expected n", "Actual n", "Expected share", "Actual share", "PSI"], axis=1)
        verdict = "little change" if self < 0.1 else "a moderate shift" if self < 0.25 else "a large shift"
        sizes = table[["Expected n", "Actual n"]].sum()
        parts: list[Part] = [Text("PSI {}: {}. The usual limits are 0.1 and 0.25.", float(self), verdict)]
        by_chance = (len(table) - 1) * (1 / sizes).sum()
        parts.append(Text("Samples of these sizes from one population give about {}.", by_chance))
        if empty := (table[["Expected n", "Actual n"]] == 0).any(axis=1).sum():
            parts.append(f"In {counted(empty, 'group')} one sample has no rows, and is given half a row.")
        return Report("Population stability", [*parts, Table.of(table.round({"PSI": 3}), most=(50, 5))])


def psi(expected: Any, actual: Any, *, groups: int = 10) -> Any:
    """The population stability index: the sum over groups of (a - e) log(a / e), for the shares a and e.

    Parameters
    ----------
    expected, actual : array-like or DataFrame
        Values from the time when a model was made, and from now. Missing values are a group of their own.
    groups : int
        Numbers are cut at the quantiles of ``expected``. Each level of a factor is a group.

    Returns
    -------
    Stability, which is a float with a report. For two frames, a Series with the index of each column of ``expected``.

    Examples
    --------
    >>> round(sl.psi(heart.ldl[:231], heart.ldl[231:]), 2)
    0.11
    """
    check_number("groups", groups, 2, MOST_LEVELS, whole=True)
    if isinstance(expected, pd.DataFrame) and isinstance(actual, pd.DataFrame):
        if absent := [name for name in expected if name not in actual]:
            raise StatlinError(f"actual lacks {listing(absent, quote=True)}. Give both frames the same columns.")
        indices = {name: float(psi(expected[name], actual[name], groups=groups)) for name in expected}
        return pd.Series(indices, name="psi", dtype=float)
    before = read_vector(expected, "expected")
    after = read_vector(actual, "actual")
    if not len(before) or not len(after):
        raise StatlinError("psi needs values in both expected and actual, and one of them is empty.")
    counts = _counts(before, after, int(groups))
    counts = counts[counts.any(axis=1)]
    shares = counts / counts.sum()
    nonzero = counts.clip(lower=0.5) / counts.sum()
    parts = (nonzero["actual"] - nonzero["expected"]) * np.log(nonzero["actual"] / nonzero["expected"])
    return Stability(counts.add_prefix("n_").join(shares).assign(psi=parts).rename_axis("group"))


def _counts(before: Column, after: Column, groups: int) -> pd.DataFrame:
    """How many values of each sample fall in each group."""
    samples = {"expected": before, "actual": after}
    present = {name: column[~is_missing(column)] for name, column in samples.items()}
    kinds = {isinstance(column, Factor) for column in present.values() if len(column)}
    if len(kinds) > 1:
        raise StatlinError("One of expected and actual holds numbers, and the other labels. Code them alike.")
    if True in kinds:
        counts = pd.DataFrame({name: pd.Series(as_array(c)).value_counts() for name, c in present.items()})
        if len(counts) > MOST_LEVELS:
            raise StatlinError(f"The samples hold {len(counts):,} different labels; the limit is {MOST_LEVELS:,}.")
        counts = counts.fillna(0).astype(int).sort_index(key=lambda labels: labels.map(str))
    else:
        numbers = {name: np.asarray(as_array(column), dtype=float) for name, column in present.items()}
        edges = _edges(numbers["expected"], numbers["actual"], groups)
        by_group = {name: np.bincount(edges.searchsorted(x), minlength=len(edges) + 1) for name, x in numbers.items()}
        ends = ["-inf", *_edge_words(edges, isinstance(before, Dates)), "inf"]
        counts = pd.DataFrame(by_group, [f"({low}, {high}]" for low, high in zip(ends, ends[1:])])
    missing = {name: len(samples[name]) - len(present[name]) for name in samples}
    return pd.concat([counts, pd.DataFrame(missing, [MISSING])])


def _edge_words(edges: Array, are_dates: bool) -> list[str]:
    """The ends of the groups, in the fewest digits that tell them apart."""
    if are_dates and len(set(days := [date_words(day) for day in np.floor(edges)])) == len(edges):
        return days
    digits = next(digits for digits in range(6, 18) if len({f"{edge:.{digits}g}" for edge in edges}) == len(edges))
    return [f"{edge:.{digits}g}" for edge in edges]


def _edges(before: Array, after: Array, groups: int) -> Array:
    """The upper ends of all groups but the last. Few distinct values are a group each."""
    distinct = np.unique(np.concatenate([before, after]))
    if len(distinct) <= groups:
        return distinct[:-1]
    finite = before[np.isfinite(before)]
    if not len(finite):
        return finite
    edges = np.unique(np.quantile(finite, np.arange(1, groups) / groups))
    if edges[-1] == finite.max():  # a value tied at the top would share its group with all the values below it
        edges = np.unique(np.r_[edges, np.nextafter(edges[-1], -np.inf)])
    return edges
