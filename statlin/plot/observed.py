"""The training rows under an effect plot: a rug, or points."""

from typing import NamedTuple

import numpy as np

from statlin.design.descriptions import Description
from statlin.design.rows import spread_evenly
from statlin.formula.distribution import Distribution
from statlin.formula.values import as_factor, as_numbers
from statlin.numerics.blocks.block import Array
from statlin.plot.canvas import MOST_POINTS, Axes, colour
from statlin.plot.sweeps import Sweep, without_outliers

BINS = 10
RUG_HEIGHT = 0.02  # as a share of the axes


class Observations(NamedTuple):
    """The rows that lie within a plot."""

    places: Array  # along the x axis
    y: Array
    weights: Array
    groups: Array  # a position among the plot's groups; -1 if the rows do not fall into them


def observations(sweep: Sweep) -> Observations:
    """The training rows within the range of a sweep. For a pooled fit, those of the first imputation."""
    training = sweep.scenarios.model.members[0].training
    frame = training.source.in_memory("Showing the rows")
    rows = training.rows(frame)
    column = frame.column(sweep.x)[rows.selector]
    if sweep.is_factor:
        places = as_factor(column).recoded(tuple(sweep.grid))
        inside = places >= 0
    else:
        places = as_numbers(column)
        inside = (sweep.grid[0] <= places) & (places <= sweep.grid[-1])
    groups = np.zeros(len(rows), dtype=int)
    if sweep.by is not None and sweep.scenarios.description(sweep.by).levels:
        groups = as_factor(frame.column(sweep.by)[rows.selector]).recoded(tuple(sweep.groups))
        inside &= groups >= 0
    elif sweep.by is not None:
        groups -= 1
    return Observations(*(values[inside] for values in (places, rows.data.y[rows.selector], rows.row_weights, groups)))


def draw_rug(ax: Axes, sweep: Sweep, observations: Observations) -> None:
    """A tick for each value of a number. With two classes, the events are at the top and the others at the bottom."""
    if sweep.is_factor:
        return
    few = spread_evenly(len(observations.y), MOST_POINTS, run=1)
    places, y = observations.places[few], observations.y[few]
    response, rugs = sweep.scenarios.design.response, [(places, 0.0)]
    if len(response.classes) == 2:
        others, events = response.shares(y) > 0
        rugs = [(places[others], 0.0), (places[events], 1 - RUG_HEIGHT)]
    limits = ax.dataLim.frozen()
    for ticks, foot in rugs:
        ax.vlines(ticks, foot, foot + RUG_HEIGHT, "0.2", transform=ax.get_xaxis_transform(), linewidth=0.5, alpha=0.4)
    ax.dataLim.set(limits)


def draw_points(ax: Axes, sweep: Sweep, observations: Observations) -> None:
    """The rows themselves for a number, and for classes their shares."""
    if not len(observations.y):
        return
    if sweep.scenarios.design.response.classes:
        _draw_shares(ax, sweep, observations)
        return
    few = spread_evenly(len(observations.y), MOST_POINTS, run=1)
    places = observations.places[few].astype(float)
    y = observations.y[few]
    groups = observations.groups[few]
    if sweep.is_factor:
        jitter = np.random.default_rng(0).uniform(-0.04, 0.04, len(few))
        places += sweep.shift(groups.clip(0), len(sweep.groups)) + jitter
    low, high = without_outliers(Description.of(Distribution.of(y, None)))
    low, high = min(low, ax.dataLim.y0), max(high, ax.dataLim.y1)
    shades = np.array(["#808080" if group < 0 or sweep.by is None else colour(group) for group in groups])
    for shown, shape in (((low <= y) & (y <= high), "o"), (y < low, "v"), (y > high, "^")):
        if shown.any():  # a far outlier is a triangle at the edge
            size = 10 if shape == "o" else 30
            ax.scatter(
                places[shown], y[shown].clip(low, high), size, shades[shown], marker=shape, alpha=0.4, lw=0, zorder=1
            )


def _draw_shares(ax: Axes, sweep: Sweep, observations: Observations) -> None:
    response = sweep.scenarios.design.response
    outcomes = response.shares(observations.y)[[1] if len(response.classes) == 2 else response.data_order]
    for group in np.unique(observations.groups):
        in_group = observations.groups == group
        places = observations.places[in_group]
        weights = observations.weights[in_group]
        bins = places
        if not sweep.is_factor:
            bins = np.searchsorted(np.quantile(places, np.arange(1, BINS) / BINS), places)
        bins = np.unique(bins, return_inverse=True)[1]
        totals = np.bincount(bins, weights)
        centres = np.bincount(bins, weights * places) / totals
        for k, outcome in enumerate(outcomes):
            curve = max(group, 0) * len(outcomes) + k
            shift = sweep.shift(curve, len(sweep.groups) * len(outcomes)) if sweep.is_factor else 0
            shares = np.bincount(bins, weights * outcome[in_group]) / totals
            ax.scatter(centres + shift, shares, 24, "none", edgecolors="0.5" if group < 0 else colour(curve))
