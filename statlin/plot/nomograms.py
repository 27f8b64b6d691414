"""The nomogram of a points score."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statlin.errors import StatlinError
from statlin.export.points import WIDEST, Points, Scale, round_step, scales_of
from statlin.fits.fit import Fit
from statlin.numerics.blocks.block import Array
from statlin.plot.canvas import Axes, canvas, colour, expect, literal

MOST_RULERS = 50
CHARACTER = 1.15  # the width of one, in points of the score
PROBABILITIES = (0.5, 0.1, 0.9, 0.3, 0.7, 0.05, 0.95, 0.01, 0.99, 0.2, 0.8, 0.4, 0.6, 0.02, 0.001, 0.999)


class Ruler(NamedTuple):
    """One line of a nomogram. Its ticks come in order of importance, and their places are in points."""

    name: str
    ends: tuple[float, float]
    ticks: Sequence[tuple[float, str]]
    colour: str = "black"


def nomogram(score: Any, *, labels: Mapping[str, str] | None = None, ax: Axes | None = None) -> Axes:
    """Rulers from which to read each predictor's points, and the prediction for their total.

    Parameters
    ----------
    score : fit or Points
        A fit, or what its ``points`` returns.
    labels : mapping, optional
        For a fit, other words for its variables and levels.

    Examples
    --------
    >>> ax = sl.plot.nomogram(sl.logit("chd ~ ns(age, 3) + ldl + famhist", heart))
    >>> [name.get_text() for name in ax.get_yticklabels()]
    ['Points', 'age', 'ldl', 'famhist', 'Total points', 'P(chd = 1)']
    """
    if isinstance(score, Fit):
        score = score.points(labels=labels)
    elif labels is not None:
        raise StatlinError("The points have their words already. Give labels= to points().")
    expect(score, Points, "a fit, or its points()")
    scales, curves = scales_of(score)
    most = curves.index[-1]
    rulers = [
        Ruler("Points", (0, WIDEST), [(each, str(each)) for each in range(0, int(WIDEST) + 1, 10)]),
        *(ruler for scale in scales for ruler in _predictor_rulers(scale)),
        Ruler("Total points", (0, WIDEST), [(WIDEST * each / most, str(each)) for each in score.totals.index]),
        *(_prediction_ruler(str(name), curve) for name, curve in curves.items()),
    ]
    if len(rulers) > MOST_RULERS:
        raise StatlinError(f"This nomogram would have {len(rulers)} lines, and {MOST_RULERS} fit. Print points().")
    ax = canvas(ax, (9.0, 0.6 + 0.55 * len(rulers)))
    for row, ruler in enumerate(rulers):
        _draw(ax, row, ruler)
    last_predictor = len(rulers) - curves.shape[1] - 2
    ax.vlines(np.arange(0, WIDEST + 1, 10), 0, last_predictor + 0.3, color="0.9", linewidth=0.6, zorder=0)
    ax.set_yticks(range(len(rulers)), ["\n".join(map(literal, ruler.name.split("\n"))) for ruler in rulers])
    ax.set(xlim=(-7, WIDEST + 7), ylim=(len(rulers) - 0.4, -0.6), xticks=[])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


def _predictor_rulers(scale: Scale) -> Iterator[Ruler]:
    """A curve that turns back gets a ruler for each stretch over which it only rises or only falls."""
    name = f"{scale.name}\n({scale.given})" if scale.given else scale.name
    ticks = [tick for tick in zip(scale.points, scale.words, scale.values) if np.isfinite(tick[0])]
    if not ticks:
        return
    if scale.curve is None:
        places = [place for place, _, _ in ticks]
        yield Ruler(name, (min(places), max(places)), [(place, words) for place, words, _ in ticks], colour(0))
        return
    grid, points = (each[np.isfinite(scale.curve[1])] for each in scale.curve)
    for start, stop in itertools.pairwise(_turns(points)):
        low, high = grid[start], grid[stop]
        named = {value: (place, words) for place, words, value in ticks if low <= value <= high}
        ends = [named.pop(grid[k], (points[k], f"{grid[k]:.3g}")) for k in dict.fromkeys([start, stop])]
        yield Ruler(name if start == 0 else "", (points[start], points[stop]), [*ends, *named.values()], colour(0))
    if np.isnan(scale.values[-1]):
        yield Ruler("", (scale.points[-1], scale.points[-1]), [(scale.points[-1], scale.words[-1])], colour(0))


def _turns(points: Array) -> list[int]:
    """The two ends of a curve, and the positions at which it changes direction."""
    changes = np.diff(points)
    moving = np.flatnonzero(np.abs(changes) > 1e-9)
    turns = moving[1:][np.diff(np.sign(changes[moving])) != 0]
    return [0, *turns.tolist(), len(points) - 1]


def _prediction_ruler(name: str, curve: pd.Series) -> Ruler:
    curve = curve[np.isfinite(curve)].sort_values()
    places = WIDEST * curve.index.to_numpy() / curve.index.max()
    means = curve.to_numpy()
    if name.startswith("P("):
        marks: Any = PROBABILITIES
    else:  # at even places, each as round as the change about it allows
        even = np.quantile(means, np.linspace(0, 1, 12))
        steps = [round_step(gap, 1) if gap > 0 else 1.0 for gap in np.diff(even)]
        marks = dict.fromkeys(round(mean / step) * step for mean, step in zip(even[1:], steps))
    ticks = [(np.interp(mark, means, places), f"{mark:.6g}") for mark in marks if means[0] <= mark <= means[-1]]
    return Ruler(name, (places.min(), places.max()), ticks, colour(3))


def _draw(ax: Axes, row: int, ruler: Ruler) -> None:
    """A tick's words go above the line, or else below it, or else nowhere."""
    ax.plot(ruler.ends, [row, row], color=ruler.colour, linewidth=1.2, solid_capstyle="butt")
    taken: dict[int, list[tuple[float, float]]] = {-1: [], 1: []}
    for place, words in ruler.ticks:
        words = literal(words, 24)
        reach = CHARACTER * (len(words) + 0.6) / 2
        free = [
            side for side, on_side in taken.items() if all(abs(place - at) >= reach + other for at, other in on_side)
        ]
        side = free[0] if free else -1
        ax.plot([place, place], [row, row + 0.09 * side], color=ruler.colour, linewidth=0.9)
        if free:
            taken[side].append((place, reach))
            ax.text(place, row + 0.13 * side, words, ha="center", va="bottom" if side < 0 else "top", fontsize="small")
