"""Checks of a regression, as pictures."""

from typing import Any

import numpy as np

from statlin.errors import StatlinError, check_number
from statlin.evaluation.confusion import wilson
from statlin.evaluation.predictors import Classifier
from statlin.inference.calibration import Calibration
from statlin.inference.calibration import calibration as calibration_of
from statlin.models.regression import Regression
from statlin.plot.canvas import GUIDE, MOST_POINTS, Axes, canvas, colour, expect, literal
from statlin.plot.points import numeric_column, show_dates


def calibration(fit: Any, new: Any = None, *, groups: int = 10, ax: Axes | None = None) -> Axes:
    """Observed against predicted rates with their 95% intervals, for a fit or for ``fit.calibration()``.

    Examples
    --------
    >>> ax = sl.plot.calibration(sl.logit("chd ~ age + ldl", heart))
    """
    expect(fit, Calibration | Classifier, "a classifier, or the result of its calibration()")
    if isinstance(fit, Calibration) and (new is not None or groups != 10):
        raise StatlinError("A calibration table is finished. Pass the fit itself to use new= or groups=.")
    table = (fit if isinstance(fit, Calibration) else calibration_of(fit, new, groups)).table
    ax = canvas(ax, (4.8, 4.6), xlabel="Predicted probability", ylabel="Observed rate")
    lower, upper = wilson(table["observed"].to_numpy(), table["n"].to_numpy(), 1.96)
    ax.axline((0, 0), (1, 1), **GUIDE)
    ax.vlines(table["predicted_rate"], lower, upper, color=colour(0), linewidth=1)
    ax.plot(table["predicted_rate"], table["observed_rate"], "o", color=colour(0))
    top = min(1.02, 1.1 * max(upper.max(), table["predicted_rate"].max()))
    ax.set(xlim=(-0.02 * top, top), ylim=(-0.02 * top, top), aspect="equal")
    return ax


def binned_residuals(fit: Regression, x: str | None = None, *, bins: int | None = None, ax: Axes | None = None) -> Axes:
    """Mean residuals in bins of the fitted value, or of the column ``x``. RowData 95% should lie within the band.

    Examples
    --------
    >>> ax = sl.plot.binned_residuals(sl.logit("chd ~ age + ldl", heart), "age")
    """
    expect(fit, Regression, "a regression")
    fit.need_one_predictor("This plot")
    frame = fit.sample.source.in_memory("This plot")
    mean, residual = fit.fitted.to_numpy(), fit.residuals("response").to_numpy()
    weights = fit.sample.rows(frame).data.weights
    place = mean if x is None else numeric_column(frame, x)
    weights = np.ones(len(mean)) if weights is None else weights
    used = np.flatnonzero(np.isfinite(place + residual) & (weights > 0))
    bins = min(int(len(used) ** 0.5), 100) if bins is None else bins
    check_number("bins", bins, 1, 10_000, whole=True)
    group = np.searchsorted(np.quantile(place[used], np.arange(1, bins) / bins), place[used])
    sums = np.array(
        [np.bincount(group, (weights * each)[used]) for each in (1, place, residual, fit.family.variance(mean))]
    )
    size, centre, average, variance = sums[:, sums[0] > 0]
    band = 2 * np.sqrt(fit.dispersion * variance) / size
    ax = canvas(ax, xlabel=x or "Fitted value", ylabel="Mean residual")
    ax.fill_between(centre / size, -band, band, color="0.5", alpha=0.18, linewidth=0)
    ax.scatter(centre / size, average / size, 22, [colour(3 * out) for out in np.abs(average / size) > band])
    show_dates(ax, fit, x)
    ax.axhline(0, **GUIDE)
    return ax


def influence(fit: Regression, *, labelled: int = 3, ax: Axes | None = None) -> Axes:
    """Residuals against leverage, with areas by Cook's distance and the most influential rows labelled.

    Examples
    --------
    >>> ax = sl.plot.influence(sl.logit("chd ~ age + ldl", heart))
    """
    expect(fit, Regression, "a regression")
    fit.sample.source.in_memory("This plot")
    check_number("labelled", labelled, 0, 100, whole=True)
    table = fit.influence(dfbetas=False).dropna()
    if table.empty:
        raise StatlinError("The fit passes through every row, so it has no residuals to plot.")
    cut = f" (the {MOST_POINTS:,} most influential of {len(table):,} rows)" * (len(table) > MOST_POINTS)
    table = table.nlargest(MOST_POINTS, "cooks_distance")
    ax = canvas(ax, xlabel="Leverage" + cut, ylabel="Standardised deviance residual")
    areas = 4 + 250 * table["cooks_distance"] / table["cooks_distance"].max()
    ax.scatter(table["leverage"], table["std_residual"], areas, colour(0), alpha=0.45, linewidths=0)
    for name, row in table.head(int(labelled)).iterrows():
        ax.annotate(
            literal(name), (row["leverage"], row["std_residual"]), (8, 4), textcoords="offset points", fontsize="small"
        )
    ax.axhline(0, **GUIDE)
    return ax
