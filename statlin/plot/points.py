"""Rows as points, marked by class."""

from typing import Any

import numpy as np
lazy from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from statlin.core.model import Model
from statlin.data.frames import Frame
from statlin.design.design import Roles
from statlin.design.rows import Rows, spread_evenly
from statlin.errors import StatlinError, listing
from statlin.formula.values import Factor, as_numbers
from statlin.numerics.blocks.block import Array
from statlin.plot.canvas import MOST_POINTS, Axes, colour, expect, legend, marker


def numeric_column(frame: Frame, name: str) -> Array:
    """A column for an axis."""
    expect(name, str, "the name of a column")
    column = frame.column(name)
    if isinstance(column, Factor):
        raise StatlinError(f"This plot needs numbers on its axes, and {name!r} is a factor. See sl.plot.probability.")
    return as_numbers(column)


def show_dates(ax: Axes, model: Model, *names: Any) -> None:
    """Label the x and then the y axis with dates, where those predictors are dates: they are held as days."""
    for axis, name in zip((ax.xaxis, ax.yaxis), names):
        if name in model.calendar_dates:
            axis.set_major_locator(AutoDateLocator())
            axis.set_major_formatter(ConciseDateFormatter(axis.get_major_locator()))


def undetermined(model: Model, varied: str) -> StatlinError:
    """The error for a plot that would be empty."""
    remedy = f" Remove the redundant {listing(model.aliased)} from the formula." if len(model.aliased) else ""
    return StatlinError(f"The model gives no prediction over {varied}, with the rest held fixed.{remedy}")


def some_rows(model: Model, data: Any = None, most: int = MOST_POINTS) -> tuple[Frame, Rows, Array]:
    """The training data or other data, an even sample of the usable rows, and their positions in ``fit.classes``."""
    design = model.design
    frame = model.source(data, *design.reader.columns).in_memory("This plot")
    rows = model.training.rows(frame) if data is None else design.labelled(frame, design.cases(frame, Roles()))
    if not len(rows):
        raise StatlinError("The data have no complete row to plot.")
    rows = rows.chosen(spread_evenly(len(rows), most, run=1))
    return frame, rows, np.array(design.response.order)[rows.data.y[rows.used].round().astype(int)]


def scatter_classes(ax: Axes, model: Model, points: Array, classes: Array, centres: Array | None = None) -> None:
    """Points by class, with a legend, and perhaps a large marker at each class's centre."""
    entries = []
    for k, name in enumerate(model.design.response.classes):
        style: dict[str, Any] = {"color": colour(k), "marker": marker(k)}
        u, v = points[:, classes == k]
        entries.append((ax.scatter(u, v, 15, alpha=0.75, linewidths=0, zorder=2, **style), name))
        if centres is not None:
            ax.scatter(centres[k, 0], centres[k, 1], 130, edgecolors="black", linewidths=1.2, zorder=4, **style)
    legend(ax, entries, model.design.response.name, outside=True)
