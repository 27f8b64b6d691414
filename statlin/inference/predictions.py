"""Predictions beside the data, with their intervals where the model has any."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from statlin.core.model import Model
from statlin.core.outcomes import event_score
from statlin.data.frames import Frame
from statlin.data.sources import as_source
from statlin.design.ranges import Ranges
from statlin.errors import check_choice
from statlin.formula.values import as_numbers, is_missing
from statlin.inference.regression import RegressionModel
from statlin.numerics.blocks.block import Array, Block
from statlin.significance import critical_value, ratio


def mean_with_interval(model: RegressionModel, block: Block, level: float) -> Array:
    """The means and their confidence limits in the shape (3, means, rows), with classes in the data's order."""
    estimates = model.estimates
    values = estimates.mean_with_interval(block, critical_value(level, estimates.covariance.df))
    return values[:, model.design.response.data_order] if estimates.outcome.by_class else values


def augment(model: RegressionModel, new: Any, level: float, interval: str, unseen: str) -> pd.DataFrame:
    """The data, with the fitted mean and the ends of an interval."""
    check_choice("interval", interval, ("confidence", "prediction"))
    estimates = model.estimates
    multiple = critical_value(level, estimates.covariance.df)
    variance = estimates.outcome.residual_variance(estimates.figures["dispersion"]) if interval == "prediction" else 0
    weights = model.design.roles.weights if variance and model.design.roles.weight_kind == "precision" else None
    suffixes = [f"[{name}]" for name in model.design.response.classes] if estimates.outcome.by_class else [""]
    names = [part + suffix for part in ("fitted", "lower", "upper") for suffix in suffixes]

    def columns(values: Array, frame: Frame) -> dict[str, Array]:
        if variance:  # a new response also varies about its mean, by less the more it weighs
            of_row = variance if weights is None else ratio(variance, as_numbers(frame.column(weights)))
            half_width = np.hypot(values[2] - values[0], multiple * np.sqrt(of_row + values[3]))
            values = np.array([values[0], values[0] - half_width, values[0] + half_width])
        return dict(zip(names, values))

    def work(block: Block) -> Array:
        values = mean_with_interval(model, block, level).reshape(len(names), len(block))
        return np.vstack([values, estimates.unseen_variance(block)]) if variance else values

    return _beside_data(model, new, work, columns, unseen)


def augment_without_interval(model: Model, new: Any, unseen: str) -> pd.DataFrame:
    """The data, with the mean, the event's probability or its score. Beyond two classes, with that of each."""
    estimates, response = model.estimates, model.design.response
    outcome, classes = estimates.outcome, response.classes
    noun = "score" if classes and not outcome.has_probabilities else "fitted"
    names = [f"{noun}[{label}]" for label in classes] if len(classes) > 2 else [noun]

    def work(block: Block) -> Array:
        scores = estimates.scores(block)
        values = outcome.decision(scores) if noun == "score" else outcome.mean(scores)
        if len(classes) > 2:
            return values[response.data_order]
        return event_score(values)[None] if noun == "score" else values[-1:]

    return _beside_data(model, new, work, lambda values, frame: dict(zip(names, values)), unseen)


def _beside_data(
    model: Model,
    new: Any,
    work: Callable[[Block], Array],
    columns: Callable[[Array, Frame], dict[str, Array]],
    unseen: str,
) -> pd.DataFrame:
    """The data with some columns made from ``work`` on each block, and for new rows with ``outside``."""
    source = model.training.source if new is None else as_source(new)
    ranges = None if new is None else model.ranges

    def label(values: Array, frame: Frame) -> pd.DataFrame:
        added = columns(values, frame)
        if ranges is not None:
            added["outside"] = _outside(model, ranges, frame, np.isnan(values[0]))
        return frame.to_pandas().rename(columns={name: f"{name}_data" for name in added}).assign(**added)

    return model.on_rows(source.reading(source.names), new is None, work, label, unseen=unseen)


def _outside(model: Model, ranges: Ranges, frame: Frame, unpredicted: Array) -> Array:
    """The rows beyond a training range, and those that have no prediction though they lack no value."""
    outside = unpredicted
    if outside.any():
        for name in filter(frame.has, [*model.design.predictor_columns, *model.design.grouping_columns]):
            outside = outside & ~is_missing(frame.column(name))
    return np.any([outside, *ranges.beyond(frame).values()], axis=0)
