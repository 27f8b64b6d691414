"""Marginal means and marginal effects: predictions averaged over the training rows, with delta-method errors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from statlin.data.frames import Frame
from statlin.design.rows import Rows
from statlin.errors import StatlinError, check_choice, check_level, listing, warn
from statlin.formula.syntax import Call, Chain, walk
from statlin.formula.values import as_numbers
from statlin.inference.averaging import Average, Population
from statlin.inference.contrasts import exponentiated
from statlin.inference.intervals import Inference, wald
from statlin.inference.regression import RegressionModel, table_by_class
from statlin.inference.scenarios import Predictor
from statlin.numerics.blocks.block import Array, Block
from statlin.significance import ratio

STEP = 1e-5  # of a central difference, as a share of the variable's spread
LEVELS_AT_ONCE = 8


def marginal_means(model: RegressionModel, name: Any, by: Any, at: Any, level: float) -> pd.DataFrame:
    """The mean prediction with every row set to each level of a predictor, or with no name as the rows are."""
    check_level(level)
    populations = _populations(model, by, at if not isinstance(at, dict) else _single_values(at, name))
    labels, averages = zip(*(_means(population, name, at) for population in populations))
    possible = [each._replace(value=model.estimates.outcome.within_range(each.value)) for each in averages]
    inferred = _inferred(model, possible, level)
    index = pd.Index(labels[0], name=name)
    return _table(populations[0], {key: inferred[key] for key in ("estimate", "se", "lower", "upper")}, index, "mean")


def _populations(model: RegressionModel, by: Any, at: Any = None) -> list[Population]:
    """The training rows; for a pooled fit, those of each imputation."""
    populations = [Population.of(member, by, at) for member in model.members]
    if len({population.groups.values for population in populations}) > 1:
        raise StatlinError(
            f"Some groups of {by!r} have rows in some imputations and none in others. Merge rare groups."
        )
    return populations


def _means(population: Population, name: Any, at: Any) -> tuple[list[Any], Average]:
    if name is None:
        return ["overall"], population.average(lambda frame, rows: population.totals(frame, rows)[None])
    predictor = population.scenarios.named(name)
    chosen = at.get(name) if isinstance(at, dict) else None
    if chosen is not None:
        values = np.ravel(np.array(chosen, dtype=object)).tolist()
        return values, _at_values(population, name, values)
    if predictor.levels is None:
        raise StatlinError(f"{name!r} is a number, so say where, as in at={{{name!r}: [40, 60]}}.")
    if population.scenarios.is_large(predictor):
        raise StatlinError(
            f"{name!r} has {len(predictor.levels):,} levels, so say which, "
            f"as in at={{{name!r}: {list(predictor.levels[:2])}}}."
        )
    return list(predictor.levels), _at_levels(population, predictor)


def _single_values(at: dict[str, Any], name: Any) -> dict[str, Any]:
    return {key: value for key, value in at.items() if key != name}


def marginal_effects(model: RegressionModel, level: float, by: Any, scale: str) -> pd.DataFrame:
    """The average change in the mean, by predictor: a slope, or each level against the reference."""
    check_level(level)
    check_choice("scale", scale, ("difference", "ratio"))
    populations = _populations(model, by)
    labels, effects = zip(*(_effects(population, scale) for population in populations))
    inferred = _inferred(model, effects, level)
    if scale == "ratio":
        inferred |= {name: exponentiated(inferred[name]) for name in ("estimate", "lower", "upper")}
        inferred["se"] = inferred["se"] * inferred["estimate"]
    return _table(populations[0], inferred, pd.Index(labels[0]), "effect")


def _effects(population: Population, scale: str) -> tuple[list[str], Average]:
    labels: list[str] = []
    effects: list[Average] = []
    linear_slopes = _linear_slopes(population) if scale == "difference" else {}
    for predictor in population.scenarios.listed_predictors:
        if predictor.levels is not None:
            labels += map(predictor.label, predictor.levels[1:])
            averages = _at_levels(population, predictor)
        else:
            labels.append(predictor.name)
            if scale == "difference":
                effects.append(linear_slopes.get(predictor.name) or _slope(population, predictor))
                continue
            averages = _one_unit_apart(population, predictor)
        averages = averages.logged() if scale == "ratio" else averages
        effects.append(averages.at(slice(1, None)) - averages.at(slice(1)))
    if not effects:
        effects = [population.average(lambda frame, rows: population.totals(frame, rows)[None]).at(slice(0))]
    return labels, Average(*map(np.concatenate, zip(*effects)))


def _inferred(model: RegressionModel, averages: Sequence[Average], level: float) -> Inference:
    """Wald's statistics in the shape (labels, groups, means), from the averages of each of a model's members."""
    each = [_with_errors(member, average) for member, average in zip(model.members, averages)]
    values, se, df = each[0]
    if len(each) > 1:
        estimates, errors, _ = zip(*each)
        values, se, df = model.estimates.covariance.combined(np.array(estimates), np.array(errors))
    return {name: column.reshape(averages[0].value.shape) for name, column in wald(values, se, df, level).items()}


def _with_errors(model: RegressionModel, averages: Average) -> tuple[Array, Array, Any]:
    """Averages as a vector, their standard errors and their df. Rows at the limit leave no standard error."""
    values, estimates = averages.value.ravel(), model.estimates
    rows = np.nan_to_num(averages.gradient, posinf=0, neginf=0).reshape(values.size, len(estimates.parameters))
    is_regular = (averages.at_limit == 0) & np.isfinite(averages.gradient).all(axis=-1)
    regular = np.where(is_regular.ravel(), values, np.nan)
    return values, estimates.standard_errors(regular, rows), estimates.covariance.df_of(rows)


def _table(population: Population, columns: Inference, labels: pd.Index, noun: str) -> pd.DataFrame:
    """Rows by class if each has a mean, then by label, then by group."""
    model = population.model
    if lost := [str(label) for label, values in zip(labels, columns["estimate"]) if np.isnan(values).any()]:
        warn(
            f"The data cannot determine the marginal {noun} for {listing(lost)}, so NaN stands there: it needs "
            "predictions that redundant columns, an empty cell, separation, a transform or the link leave undefined."
        )
    if population.by is not None:
        groups = pd.Index(population.groups.values, name=population.by)
        labels = pd.MultiIndex.from_tuples([(a, b) for a in labels for b in groups], names=[labels.name, groups.name])
    response = model.design.response
    by_class = model.estimates.outcome.by_class
    order = response.data_order if by_class else [0]
    ordered = {name: np.moveaxis(values, 2, 0)[order] for name, values in columns.items()}
    return table_by_class(ordered, labels, pd.Index(response.classes, name="class") if by_class else None)


def _at_levels(population: Population, predictor: Predictor) -> Average:
    """The average with every row at each level of a predictor."""
    scenarios, levels = population.scenarios, predictor.levels or ()
    columns = scenarios.effect_columns(predictor)
    if columns is not None and len(columns) > 2 and population.model.estimates.has_plain_mean:
        return _by_shifts(population, predictor, columns)

    def totals(frame: Frame, rows: Rows) -> Array:
        return np.array([population.totals(frame, scenarios.changed(frame, rows, predictor, each)) for each in levels])

    return population.average(totals)


def _at_values(population: Population, name: str, values: list[Any]) -> Average:
    """The average with a column at each of some values."""
    populations = [Population.of(population.model, population.by, {**population.fixed, name: each}) for each in values]
    averages = [each.average(each.totals) for each in populations]
    return Average(*map(np.array, zip(*averages)))


def _by_shifts(population: Population, predictor: Predictor, columns: range) -> Average:
    """`_at_levels` for a factor that enters alone: a level only shifts the linear predictor by its coefficient."""
    estimates, levels = population.model.estimates, predictor.levels or ()
    shifts = np.r_[0.0, estimates.coef[0, columns]]

    def sums(block: Block) -> Array:
        eta, totals = estimates.scores(block), []
        for start in range(0, len(shifts), LEVELS_AT_ONCE):
            shifted = eta + shifts[start : start + LEVELS_AT_ONCE, None]
            mean = block.weighted(estimates.outcome.mean(shifted))
            slope = block.weighted(estimates.outcome.slope(shifted))
            totals.append(np.column_stack([mean.sum(axis=1), slope.sum(axis=1), block.sums(slope)]))
        table = np.concatenate(totals)
        table[np.arange(1, len(shifts)), 2 + np.array(columns)] += table[1:, 1]
        table[:, 1] = 0  # no row is at the limit
        return table[:, None]

    scenarios = population.scenarios
    return population.average(lambda frame, rows: scenarios.changed(frame, rows, predictor, levels[0]).reduce(sums))


def _one_unit_apart(population: Population, predictor: Predictor) -> Average:
    """The average with a number as it is, and one unit higher in every row."""

    def totals(frame: Frame, rows: Rows) -> Array:
        higher = as_numbers(frame.column(predictor.name)) + 1
        changed = population.scenarios.changed(frame, rows, predictor, higher)
        return np.array([population.totals(frame, rows), population.totals(frame, changed)])

    return population.average(totals)


def _slope(population: Population, predictor: Predictor) -> Average:
    """The average slope in a number, by a central difference in each row."""
    scenarios = population.scenarios
    coordinates = population.model.estimates.coordinates
    description = scenarios.description(predictor.name)
    middle = description.quantile(0.5)  # quartiles, so that an outlier does not widen the other rows' steps
    spread = description.quantile(0.75) - description.quantile(0.25) or description.sd or 1.0
    stays_positive = _is_steep_at_zero(population, predictor) and description.quantile(0) > 0
    redundancy = coordinates.null @ np.cos(np.arange(1.0, len(coordinates.aliased) + 1))

    def totals(frame: Frame, rows: Rows) -> Array:
        x = as_numbers(frame.column(predictor.name))
        size = np.maximum(spread, np.abs(x - middle))
        step = np.maximum(STEP * (np.minimum(size, np.abs(x)) if stays_positive else size), np.spacing(np.abs(x)))
        scale = ratio(1, (x + step) - (x - step))
        above, below = (scenarios.changed(frame, rows, predictor, end) for end in (x + step, x - step))
        difference = population.totals(frame, above, scale) - population.totals(frame, below, scale)
        if redundancy.any():  # does the change break a relation that held among the columns?
            ends = [each.each(lambda block: block.times(redundancy[None])[0], 0.0) for each in (above, below)]
            if (np.abs(ends[0] - ends[1]) * scale * max(spread, 1e-6 * abs(middle)) > 1e-5).any():
                difference[:, 0] = np.nan
        return difference[None]

    return population.average(totals)


def _is_steep_at_zero(population: Population, predictor: Predictor) -> bool:
    """Whether a number enters a logarithm, a root or a quotient, which need a step smaller than itself."""
    design = population.model.design
    trees = [design.terms.variables[v] for v in predictor.variables]
    trees += [offset for offset in design.terms.offsets if predictor.name in design.reader.columns_in(offset)]
    for node in (node for tree in trees for node in walk(tree)):
        if isinstance(node, Call) and node.function.removeprefix("np.").startswith(("log", "sqrt")):
            return True
        if isinstance(node, Chain) and {"/", "^"} & set(node.operators):
            return True
    return False


def _linear_slopes(population: Population) -> dict[str, Average]:
    """A column that enters as itself has its coefficient times the mean slope, so one pass serves them all."""
    estimates = population.model.estimates
    scenarios = population.scenarios
    numbers = [each for each in scenarios.predictors if each.is_linear and each.levels is None]
    columns = {each.name: span[0] for each in numbers if (span := scenarios.effect_columns(each))}
    if not columns or not estimates.has_plain_mean or population.model.design.terms.offsets:
        return {}

    def sums(block: Block) -> Array:
        eta = estimates.scores(block)
        slope = block.weighted(estimates.outcome.slope(eta))
        curvature = block.weighted(estimates.outcome.second_derivative(eta))
        return np.r_[slope.sum(), 0, block.sums(curvature)[0]][None]

    slope = population.average(lambda _, rows: rows.reduce(sums)[None])

    def times_coefficient(column: int) -> Average:
        coef = estimates.coef[0, column]
        gradient = coef * slope.gradient
        gradient[..., column] += slope.value
        return Average(coef * slope.value, slope.at_limit, gradient)

    return {name: times_coefficient(column) for name, column in columns.items()}
