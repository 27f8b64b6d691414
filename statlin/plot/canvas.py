"""What all plots share: the axes, colours and markers, and text that stays text."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

lazy import matplotlib.axes
lazy import matplotlib.pyplot as plt
lazy from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from statlin.errors import StatlinError
from statlin.reports import format_cell

type Axes = matplotlib.axes.Axes

# Paul Tol's vibrant and muted schemes, which most colour-blind readers can tell apart.
COLOURS = "#0077BB #EE7733 #009988 #CC3311 #AA4499 #999933 #33BBEE #882255 #117733 #332288 #555555 #EE3377".split()
MARKERS = "os^DvPX<>*h"
LONGEST_NAME = 60
MOST_ENTRIES = 40  # of a legend
MOST_POINTS = 3000  # a scatter plot shows no more rows than this
GUIDE: dict[str, Any] = {"color": "0.55", "linewidth": 0.9, "linestyle": "--", "zorder": 1}


def canvas(ax: Axes | None, size: tuple[float, float] = (6.4, 4.2), **labels: Any) -> Axes:
    """The axes that were given, or new ones, with ``xlabel``, ``ylabel`` and ``title`` set."""
    if ax is None:
        ax = plt.subplots(figsize=size, layout="constrained")[1]
    expect(ax, matplotlib.axes.Axes, "one Matplotlib Axes as ax=")
    ax.spines[["top", "right"]].set_visible(False)
    ax.set(**{name: literal(words, 80) for name, words in labels.items()})
    return ax


def literal(words: Any, longest: int = LONGEST_NAME) -> str:
    """Text that Matplotlib shows as it is, rather than as mathematics. A long text loses its middle."""
    line = format_cell(str(words))
    if len(line) > longest:
        line = f"{line[: longest // 2]}…{line[1 - longest // 2 :]}"
    return line.replace("$", r"\$")


def by_name(results: Any) -> dict[Any, Any]:
    """One result, a list or a mapping, as a mapping that is not empty."""
    if isinstance(results, list | tuple):
        results = {f"Model {i + 1}": each for i, each in enumerate(results)}
    if isinstance(results, Mapping) and not results:
        raise StatlinError("There is nothing to plot. Give a result, or a mapping from names to results.")
    return dict(results) if isinstance(results, Mapping) else {"": results}


def colour(k: int) -> str:
    """The colour of the k-th class or model."""
    return COLOURS[k % len(COLOURS)]


def marker(k: int) -> str:
    """The marker of the k-th class. With the colour it tells over a hundred apart."""
    return MARKERS[k % len(MARKERS)]


def legend(
    ax: Axes, entries: list[tuple[Any, Any]], title: Any = None, outside: bool = False, below: bool = False
) -> None:
    """A legend of (artist, label) pairs. Unlike Matplotlib's own, it keeps labels that begin with _."""
    if len(entries) > MOST_ENTRIES:
        title = f"{title or ''} (first {MOST_ENTRIES} of {len(entries):,})".strip()
        entries = entries[:MOST_ENTRIES]
    place: dict[str, Any] = {}
    if below:  # under the axis label
        columns = max(60 // max(len(str(words)) + 7 for _, words in entries), 1)
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 4.2, "ncols": columns}
    elif outside or len(entries) > 7:
        place = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "ncols": 2 if len(entries) > MOST_ENTRIES / 2 else 1}
    key = ax.legend([artist for artist, _ in entries], [" "] * len(entries), frameon=False, fontsize="small", **place)
    for text, (_, words) in zip(key.get_texts(), entries):
        text.set_text(literal(words))
    if title is not None:
        key.set_title(literal(title))


def name_ticks(ax: Axes, names: Sequence[Any], both: bool = False) -> None:
    """Name the places 0, 1, ... on the x axis, or on both axes. Of many names, every few are shown."""
    ticks = range(0, len(names), math.ceil(len(names) / 40))
    shown = [literal(names[k], 24) for k in ticks]
    ax.set_xticks(ticks, shown, rotation=90 if max(map(len, shown)) * len(shown) > 40 else 0)
    if both:
        ax.set_yticks(ticks, shown)


def expect(result: Any, kind: Any, what: str) -> None:
    """Refuse a result that a plot cannot draw."""
    if not isinstance(result, kind):
        raise StatlinError(f"This plot needs {what}; got a {type(result).__name__}.")


def ratio_axis(ax: Axes, which: str, low: float, high: float) -> None:
    """Put the "x" or "y" axis on the log scale between two ratios, with ticks that read as plain numbers."""
    ax.set(**{f"{which}scale": "log", f"{which}lim": (low, high)})
    axis, span = ax.xaxis if which == "x" else ax.yaxis, high / low
    if span <= 2.5:
        axis.set_major_locator(MaxNLocator(4))
    elif span <= 8:
        axis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7)))
    else:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if span <= 150 else (1,), numticks=7))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.10g}"))
    axis.set_minor_locator(NullLocator())
