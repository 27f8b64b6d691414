"""Each variable's range and typical value: what effects and plots need to know of the training rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from statlin.data.frames import Frame
from statlin.design.levels import Levels
from statlin.design.rows import Rows
from statlin.design.training import Training
from statlin.formula.distribution import Distribution
from statlin.formula.values import Factor, as_factor
from statlin.records import record

SHARES = (0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 1)
MOST_STEPS = 1_000  # distinct values that are listed for a variable that moves in jumps

Key = str | int  # a column of the data by its name, or a variable of the formula by its position


@record("description")
@dataclass(frozen=True)
class Description:
    """A factor's levels, or a number's quantiles and spread."""

    levels: tuple[Any, ...] = ()  # a number has them if it takes only two values, or moves in jumps
    quantiles: tuple[float, ...] = ()  # at `SHARES`
    sd: float = 0.0

    @classmethod
    def of(cls, distribution: Distribution, most_levels: int = 2) -> Description:
        """Describe a number."""
        values = distribution.values
        if not len(values):
            return cls((), (np.nan,) * len(SHARES))
        levels: tuple[Any, ...] = ()
        if len(np.unique(values[:100])) <= most_levels and len(distinct := np.unique(values)) <= most_levels:
            levels = as_factor(distinct).levels
        sd = distribution.variance() ** 0.5 if distribution.weights.sum() > 1 else 0.0
        return cls(levels, tuple(distribution.quantile(SHARES).tolist()), sd)

    @property
    def is_factor(self) -> bool:
        """Whether the values are labels."""
        return not self.quantiles

    @property
    def is_indicator(self) -> bool:
        """Whether this is a number with two values one apart, such as 0 and 1."""
        return not self.is_factor and len(self.levels) == 2 and abs(self.levels[1] - self.levels[0] - 1) < 1e-12

    def quantile(self, share: float) -> float:
        """The quantile at one of `SHARES`."""
        return self.quantiles[SHARES.index(share)]


def describe(training: Training, keys: Iterable[Key]) -> dict[Key, Description]:
    """Describe some columns or variables over the rows that the fit uses, in one pass."""
    keys, remote = list(keys), training.source.remote

    def look(frame: Frame, rows: Rows) -> tuple[Distribution | Levels | Description, ...]:
        used = rows.selector
        counts = None if rows.data.freq is None else rows.data.freq[used]
        tallies: list[Distribution | Levels | Description] = []
        for key in keys:
            column = frame.column(key) if isinstance(key, str) else np.atleast_2d(rows.values[key])[0]
            if isinstance(column, Factor):
                tallies.append(Levels.of(column[used], np.flatnonzero(column.codes[used] >= 0)))
            elif remote:
                tallies.append(Distribution.of(column[used], counts).compressed())
            else:  # described at once, so that only one column is ever copied
                tallies.append(_described(key, Distribution.of(column[used], counts)))
        return tuple(tallies)

    return {key: _described(key, tallies) for key, tallies in zip(keys, training.reduce(look))}


def _described(key: Key, tally: Distribution | Levels | Description) -> Description:
    if isinstance(tally, Distribution):
        return Description.of(tally, 2 if isinstance(key, str) else MOST_STEPS)
    return Description(tally.present().values) if isinstance(tally, Levels) else tally


def may_be_indicators(training: Training, columns: Iterable[str]) -> list[str]:
    """The numeric columns that a few rows do not rule out as indicators. It takes no pass over the data."""
    frame = training.pilot if training.source.remote else training.source
    if not isinstance(frame, Frame):
        return list(columns)
    few = training.rows(frame).first(30)
    candidates = []
    for name in columns:
        column = frame.column(name)
        if not isinstance(column, Factor) and len(set(column[few].tolist())) <= 2:
            candidates.append(name)
    return candidates
