"""The rows along which an effect plot is drawn: one predictor varies, and the others are held."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from statlin.core.model import Model
from statlin.design.descriptions import Description
from statlin.design.rows import Rows
from statlin.errors import StatlinError, check_number
from statlin.formula.values import Factor, date_words
from statlin.inference.scenarios import Scenarios, as_column
from statlin.inference.wording import Wording
from statlin.plot.canvas import expect

MOST_GROUPS = 40
GRID = 200


@dataclass(frozen=True, eq=False)
class Sweep:
    """A grid of values of ``x``, for each value of ``by``."""

    wording: Wording
    x: str
    grid: Any  # a list of levels, or an array over a range
    by: str | None
    groups: list[Any]
    held: dict[Any, Any]
    omits_outliers: bool

    @classmethod
    def of(cls, model: Model, x: str, by: str | None, at: Mapping[str, Any] | None, labels: Any) -> Sweep:
        """Check the options of an effect plot."""
        scenarios = Scenarios(model)
        for name in (x,) if by is None else (x, by):
            expect(name, str, "the name of a predictor")
            scenarios.checked({name: 0})
        if x == by:
            raise StatlinError(f"x and by must be two predictors, and both are {x!r}.")
        at = {} if at is None else at
        expect(at, Mapping, 'a mapping as at=, such as {"age": 60}')
        held = scenarios.checked({name: value for name, value in at.items() if name not in (x, by)})

        grid: Any = _levels(scenarios, x)
        omits_outliers = False
        if grid is None:
            description = scenarios.description(x)
            ends = _range(at[x], x) if x in at else without_outliers(description)
            omits_outliers = x not in at and ends != (description.quantile(0), description.quantile(1))
            grid = np.linspace(*ends, GRID)
        elif x in at:
            grid = _listed(at[x])
        groups = [None] if by is None else _groups(scenarios, by, at)
        return cls(Wording.of(scenarios, labels), x, grid, by, groups, held, omits_outliers)

    @property
    def scenarios(self) -> Scenarios:
        """Those of the model."""
        return self.wording.scenarios

    @property
    def is_factor(self) -> bool:
        """Whether the grid is a list of levels."""
        return isinstance(self.grid, list)

    @property
    def axis_label(self) -> str:
        """The words under the x axis."""
        words = self.wording.column(self.x)
        return f"{words} (far outliers not shown)" if self.omits_outliers else words

    def rows(self, group: Any, grid: Any = None) -> Rows:
        """The rows of the design along this grid or another, for one group."""
        grid = self.grid if grid is None else grid
        held = self.held | ({} if self.by is None else {self.by: [group]})
        setting = {name: value * len(grid) for name, value in held.items()}
        return self.scenarios.rows({self.x: grid} | setting, lenient=True)

    def as_number(self, value: Any) -> Any:
        """A value of ``x`` as the design holds it, where a date is a count of days."""
        return _as_number(value, self.x)

    def value_words(self, name: str, value: Any) -> str:
        """The words for a value of a column."""
        if f"{name}[{value}]" in self.wording.labels:
            return self.wording.labels[f"{name}[{value}]"]
        if not isinstance(value, float):
            return str(value)
        if name in self.scenarios.model.calendar_dates:
            return date_words(value)
        return f"{value:.10g}" if abs(value) >= 1e3 else f"{value:.4g}"

    @staticmethod
    def shift(k: Any, count: int) -> Any:
        """How far the k-th of several points at one level is moved aside."""
        return (k - (count - 1) / 2) * min(0.1, 0.7 / count)


def without_outliers(description: Description) -> tuple[float, float]:
    """A number's range. An end that lies far beyond the middle 80% of the values is drawn in to the last percentile."""
    least, low, first, last, high, most = map(description.quantile, (0, 0.01, 0.1, 0.9, 0.99, 1))
    if first == last:
        return least, most
    lower_fence = first - 2 * (last - first)
    upper_fence = last + 2 * (last - first)
    return (
        least if least >= lower_fence else max(low, lower_fence),
        most if most <= upper_fence else min(high, upper_fence),
    )


def _levels(scenarios: Scenarios, name: str) -> list[Any] | None:
    """The values of a column that the model sees as levels; None for a number."""
    description = scenarios.description(name)
    if description.levels:
        return list(description.levels)
    for levels, reads in zip(scenarios.design.levels, scenarios.reads):  # as in factor(x)
        is_numeric = levels and reads == [name] and all(type(level) in (int, float) for level in levels)
        if levels and is_numeric and (min(levels), max(levels)) == (description.quantile(0), description.quantile(1)):
            return sorted(levels)
    return None


def _groups(scenarios: Scenarios, by: str, at: Mapping[str, Any]) -> list[Any]:
    groups = _listed(at[by]) if by in at else _levels(scenarios, by)
    if groups is None:
        groups = sorted({scenarios.description(by).quantile(share) for share in (0.25, 0.5, 0.75)})
    if len(groups) > MOST_GROUPS:
        raise StatlinError(f"by= takes at most {MOST_GROUPS} levels, and {by!r} has {len(groups):,}. Put it on x.")
    return groups


def _listed(values: Any) -> list[Any]:
    listed = list(values) if np.ndim(values) else [values]
    if not listed:
        raise StatlinError("at= has an empty list of values.")
    return listed


def _as_number(value: Any, name: str) -> Any:
    column = as_column([value], name)
    return value if isinstance(column, Factor) else float(column[0])


def _range(values: Any, name: str) -> tuple[float, float]:
    numbers = [_as_number(value, name) for value in _listed(values)]
    for number in numbers:
        check_number(f"Each end of at[{name!r}]", number)
    if min(numbers) == max(numbers):
        raise StatlinError(f"For the variable on the x axis, at= takes a range, as in {{{name!r}: (20, 60)}}.")
    return min(numbers), max(numbers)
