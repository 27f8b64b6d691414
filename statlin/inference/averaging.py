"""The mean prediction over the training rows, with some predictors changed, and its gradient."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from statlin.data.frames import Frame
from statlin.design.levels import Levels
from statlin.design.rows import Rows
from statlin.design.training import Training
from statlin.errors import StatlinError
from statlin.formula.syntax import clean_name
from statlin.formula.values import as_factor
from statlin.inference.regression import RegressionModel
from statlin.inference.scenarios import Scenarios, constant_column, total_offset
from statlin.numerics.blocks.block import Array, Block

MOST_GROUPS = 200


class Average(NamedTuple):
    """Averages in the shape (..., groups, means), with their gradients along one more axis."""

    value: Array  # NaN if some row's prediction is undetermined
    at_limit: Array  # the share of the rows' scores that separation makes infinite
    gradient: Array

    @np.errstate(invalid="ignore")  # two infinite averages have no difference
    def __sub__(self, other: Average) -> Average:
        return Average(self.value - other.value, self.at_limit - other.at_limit, self.gradient - other.gradient)

    def at(self, position: Any) -> Average:
        """A part of the first axis."""
        return Average(self.value[position], self.at_limit[position], self.gradient[position])

    def logged(self) -> Average:
        """The logarithm of each average; NaN for one that is not positive."""
        positive = np.where(self.value > 0, self.value, np.nan)
        return Average(np.log(positive), self.at_limit, self.gradient / positive[..., None])


@dataclass(frozen=True, eq=False)
class Population:
    """The training rows in the groups of a column ``by``, with the columns in ``fixed`` at one value each."""

    model: RegressionModel
    scenarios: Scenarios
    by: str | None
    fixed: Mapping[str, Any]

    @classmethod
    def of(cls, model: RegressionModel, by: Any = None, at: Any = None) -> Population:
        """Check what the user gave."""
        if by is not None and not isinstance(by, str):
            raise StatlinError(f"by= takes the name of one column; got {by!r}.")
        scenarios = Scenarios(model)
        fixed = {str(name): value for name, (value,) in scenarios.checked({} if at is None else at).items()}
        return cls(model, scenarios, by if by is None else clean_name(by), fixed)

    @cached_property
    def training(self) -> Training:
        """The training rows, with the column ``by`` to hand."""
        training = self.model.training
        if self.by is None:
            return training
        training.source.position(self.by)
        columns = [*self.model.design.reader.columns, *self.model.design.roles.columns, self.by]
        return replace(training, source=training.source.reading(columns))

    @cached_property
    def groups(self) -> Levels:
        """The groups, with their weights. Rows that lack a value of ``by`` are in none."""
        if self.by is None:
            return Levels((None,), np.array([self.model.summary.total_weight]))
        by = self.by

        def tally(frame: Frame, rows: Rows) -> Levels:
            factor = as_factor(frame.column(by))[rows.selector]
            return Levels.of(factor, np.flatnonzero(factor.codes >= 0), rows.row_weights)

        groups = self.training.reduce(tally).present()
        groups.check_typing(by)
        if not 0 < len(groups.values) <= MOST_GROUPS:
            raise StatlinError(
                f"by= takes a column of 1 to {MOST_GROUPS} values, and {by!r} has {len(groups.values):,}. "
                "Add a column of groups to the data, as with pd.cut."
            )
        return groups

    def average(self, totals_of: Callable[[Frame, Rows], Array]) -> Average:
        """Divide by each group's weight what ``totals_of`` sums over its rows, in the layout of `totals`."""
        groups = self.groups
        by = self.by
        training = self.training

        def on_frame(frame: Frame, rows: Rows) -> Array:
            codes = None if by is None else as_factor(frame.column(by)).recoded(groups.values)[rows.selector]
            frame, rows = self._at_fixed(frame, rows)
            if codes is None:
                return totals_of(frame, rows)[..., None, :, :]
            members = (rows.chosen(np.flatnonzero(codes == k)) for k in range(len(groups.values)))
            return np.stack([totals_of(frame, each) for each in members], axis=-3)

        means = training.reduce(on_frame) / groups.weights[:, None, None]
        return Average(means[..., 0], means[..., 1], means[..., 2:])

    def _at_fixed(self, frame: Frame, rows: Rows) -> tuple[Frame, Rows]:
        if not self.fixed:
            return frame, rows
        design = self.model.design
        frame = frame.having({name: constant_column(value, name, len(frame)) for name, value in self.fixed.items()})
        values, missing = design.reader.read(frame, design.terms.nodes[:-1], idle=~rows.mask)
        if any(absent[rows.selector].any() for absent in missing.values()):
            raise StatlinError("at= has a missing value.")
        arrays = [design.array_of(v, values[v], checked=rows.mask) for v in range(len(design.levels))]
        offset = total_offset(values[len(arrays) :])
        return frame, replace(rows, values=arrays, data=rows.data._replace(offset=offset))

    def totals(self, frame: Frame, rows: Rows, scale: Any = None) -> Array:
        """A row for each mean: its weighted sum, the weight at the limit, and the gradient of the sum.

        ``scale`` multiplies each row's weight in the sum and its gradient. A scaled sum is for slopes, whose rows
        are too close to the training rows to be tested for being undetermined.
        """
        model, estimates = self.model, self.model.estimates
        gaps = [gap for gap in estimates.indeterminacies(model.design) if gap.in_averages]
        rows = estimates.rows_to_average(model.design, frame, rows)
        if scale is not None:
            weights = scale if rows.data.weights is None else scale * rows.data.weights
            rows = replace(rows, data=rows.data._replace(weights=weights))

        def sums(centred: Block) -> Array:
            block = estimates.coordinates.block(centred)
            with np.errstate(all="ignore"):
                total, gradient = estimates.mean_and_gradient(block)
                at_limit = np.isinf(estimates.scores(block)).sum() if estimates.is_limit else 0
                if scale is None and any(gap.rows(centred).any() for gap in gaps):
                    total = total * np.nan
            return np.column_stack([total, np.full(len(total), at_limit), gradient])

        return rows.reduce(sums)
