"""How good a risk score is: calibration, gains and lift."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from statlin.errors import StatlinError
from statlin.evaluation.calibration import Calibration, Calibrations, predictions_of, rate_intervals
from statlin.evaluation.scored import Evaluation
from statlin.fits.predictors import Classifier
from statlin.plot.canvas import GUIDE, Axes, by_name, canvas, colour, expect, legend
from statlin.plot.performance import comparable, curves_by_name

HISTOGRAM_HEIGHT = 0.14  # as a share of the range of the probabilities


def calibration(fit: Any, new: Any = None, *, groups: int = 10, ax: Axes | None = None) -> Axes:
    """Observed against predicted rates: by group, as a smooth curve with its band, and over their histogram.

    Parameters
    ----------
    fit : classifier, evaluation or calibration, or a mapping from names to those
        Several models, or more than two classes, get their curves alone.
    new : frame, optional
        For a classifier, the rows to judge it on.
    groups : int

    Examples
    --------
    >>> ax = sl.plot.calibration(sl.cross_validate(sl.logit("chd ~ age + ldl", heart)))
    """
    results = _calibrations({"": fit} if isinstance(fit, Calibrations) else by_name(fit), new, groups)
    ax = canvas(ax, (4.8, 5.2), xlabel="Predicted probability", ylabel="Observed rate")
    ax.axline((0, 0), (1, 1), **GUIDE)
    if len(results) > 1:
        entries = [
            (ax.plot(each.curve["predicted"], each.curve["observed"], color=colour(k))[0], name)
            for k, (name, each) in enumerate(results.items())
        ]
        legend(ax, entries, outside=True)
        ax.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
        return ax
    (result,) = results.values()
    table = result.table
    curve = result.curve
    rows = predictions_of(result)
    lower, upper = rate_intervals(result)
    ax.vlines(table["predicted_rate"], lower, upper, color=colour(0), linewidth=1)
    ax.plot(table["predicted_rate"], table["observed_rate"], "o", color=colour(0))
    ax.fill_between(curve["predicted"], curve["lower"], curve["upper"], color=colour(0), alpha=0.15, linewidth=0)
    ax.plot(curve["predicted"], curve["observed"], color=colour(0), linewidth=1.2)
    top = min(1.0, 1.1 * np.nanmax([*upper, *table["predicted_rate"], *curve["predicted"]]))
    sizes, edges = np.histogram(rows.scores, 50, (0, top), weights=rows.sampling.weights)
    floor = -(HISTOGRAM_HEIGHT + 0.02) * top
    ax.stairs(floor + HISTOGRAM_HEIGHT * top * sizes / sizes.max(), edges, baseline=floor, fill=True, color="0.7")
    ax.set(xlim=(-0.02 * top, 1.02 * top), ylim=(floor, 1.02 * top), aspect="equal")
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick <= top])
    return ax


def _calibrations(results: Mapping[Any, Any], new: Any, groups: int) -> dict[str, Calibration]:
    """One for each result, or for each of its classes."""
    evaluated = {}
    for name, result in results.items():
        expect(
            result, Calibration | Calibrations | Classifier | Evaluation, "a classifier, an evaluation or a calibration"
        )
        is_finished = isinstance(result, Calibration | Calibrations)
        if (new is not None and not isinstance(result, Classifier)) or (is_finished and groups != 10):
            raise StatlinError("This result is finished. Pass the fit itself to use new= or groups=.")
        evaluated[name] = result.evaluate(new) if isinstance(result, Classifier) else result
    calibrations = {}
    for name, result in comparable(evaluated).items():
        for label, each in by_name(result.calibration(groups) if isinstance(result, Evaluation) else result).items():
            calibrations[f"{name} {label}".strip()] = each
    return calibrations


def gains(results: Any, *, ax: Axes | None = None) -> Axes:
    """The share of the events among the highest scores, against their share of the cases. It takes what `roc` takes.

    Examples
    --------
    >>> ax = sl.plot.gains(sl.logit("chd ~ age + ldl", heart))
    """
    ax = _by_depth(results, "gain", "Share of the events", 100, ax)
    ax.plot([0, 1], [0, 1], **GUIDE)
    return ax


def lift(results: Any, *, ax: Axes | None = None) -> Axes:
    """The rate of events among the highest scores, over the overall rate. It takes what `roc` takes.

    Examples
    --------
    >>> ax = sl.plot.lift(sl.logit("chd ~ age + ldl", heart))
    """
    ax = _by_depth(results, "cumulative_lift", "Lift", 20, ax)
    ax.axhline(1, **GUIDE)
    return ax


def _by_depth(results: Any, column: str, name: str, groups: int, ax: Axes | None) -> Axes:
    curves = curves_by_name(results)
    ax = canvas(ax, xlabel="Share of the cases, from the highest score", ylabel=name)
    entries = []
    for k, (label, curve) in enumerate(curves.items()):
        points = curve.to_roc().gains(groups)[["depth", column]].to_numpy()
        points = np.vstack([[0, 0], points]) if column == "gain" else points
        entries.append((ax.plot(*points.T, color=colour(k))[0], label))
    if any(curves):
        legend(ax, entries)
    ax.set_xlim(0, 1.02)
    return ax
