"""Checks of a regression, as pictures."""

import math
from typing import Any

import numpy as np
import pandas as pd
lazy import matplotlib.pyplot as plt
lazy from scipy import special

from statlin.errors import StatlinError, check_number
from statlin.inference import diagnostics as by_row
from statlin.inference.regression import RegressionModel, regression_of
from statlin.numerics.blocks.block import Array, Block
from statlin.plot.canvas import GUIDE, MOST_POINTS, Axes, canvas, colour, expect, literal
from statlin.plot.points import numeric_column, show_dates

SPAN = 2 / 3  # the share of the rows to which each point of a smooth curve is fitted


def binned_residuals(fit: Any, x: str | None = None, *, bins: int | None = None, ax: Axes | None = None) -> Axes:
    """Mean residuals in bins of the fitted value, or of the column ``x``. About 95% should lie within the band.

    Examples
    --------
    >>> ax = sl.plot.binned_residuals(sl.logit("chd ~ age + ldl", heart), "age")
    """
    model = regression_of(fit, "This plot")
    likelihood = model.likelihood_by_row("This plot", leverage=False)
    estimates = model.estimates
    if estimates.outcome.by_class:
        raise StatlinError("This plot needs one fitted value for each row. Use sl.plot.calibration for many classes.")
    frame = model.training.source.in_memory("This plot")

    def work(block: Block) -> Array:
        mean = estimates.outcome.mean(estimates.scores(block))
        return np.concatenate([mean, likelihood.residuals(block, "response"), likelihood.variance(mean)])

    mean, residual, variance = model.per_row(None, work, lambda values, _: values)
    data = model.training.rows(frame).data
    weights = np.ones(len(mean)) if data.weights is None else data.weights
    if model.design.roles.is_survey:  # a sampling weight makes a row count for more, and does not make it more precise
        variance = variance * weights / (1 if data.freq is None else data.freq.clip(1))
    place = mean if x is None else numeric_column(frame, x)
    used = np.flatnonzero(np.isfinite(place + residual) & (weights > 0))
    bins = min(int(len(used) ** 0.5), 100) if bins is None else bins
    check_number("bins", bins, 1, 10_000, whole=True)
    group = np.searchsorted(np.quantile(place[used], np.arange(1, bins) / bins), place[used])
    sums = np.array([np.bincount(group, (weights * each)[used]) for each in (1, place, residual, variance)])
    size, centre, average, variance = sums[:, sums[0] > 0]
    band = 2 * np.sqrt(likelihood.dispersion * variance) / size
    ax = canvas(ax, xlabel=x or "Fitted value", ylabel="Mean residual")
    ax.fill_between(centre / size, -band, band, color="0.5", alpha=0.18, linewidth=0)
    is_outside = np.abs(average / size) > band
    ax.scatter(centre / size, average / size, 22, [colour(3 if outside else 0) for outside in is_outside])
    show_dates(ax, model, x)
    ax.axhline(0, **GUIDE)
    return ax


def influence(fit: Any, *, labelled: int = 3, ax: Axes | None = None) -> Axes:
    """Residuals against leverage, with areas by Cook's distance and the most influential rows labelled.

    Examples
    --------
    >>> ax = sl.plot.influence(sl.logit("chd ~ age + ldl", heart))
    """
    model = regression_of(fit, "This plot")
    check_number("labelled", labelled, 0, 100, whole=True)
    model.likelihood_by_row("This plot")
    return _leverage_plot(_row_table(model), int(labelled), ax)


def diagnostics(fit: Any, *, labelled: int = 3, ax: Any = None) -> Any:
    """The four usual plots: residuals against the fit, normal quantiles, scale against location, and leverage.

    For classes and counts the first three show randomised quantile residuals, which are normal if the model is right.

    Parameters
    ----------
    fit : model
        A regression with one linear predictor. A mixed model has no leverages, and so no fourth plot.
    labelled : int
        How many extreme rows to name in each plot.
    ax : four Axes, optional

    Returns
    -------
    array of Axes, two by two unless they were given in another shape

    Examples
    --------
    >>> sl.plot.diagnostics(sl.ols("sbp ~ age + obesity", heart)).shape
    (2, 2)
    """
    model = regression_of(fit, "This plot")
    check_number("labelled", labelled, 0, 100, whole=True)
    table, labelled = _row_table(model), int(labelled)
    if "quantile" in table:
        raw = standardised = table["quantile"]
        names = ("Quantile residual", "quantile residual")
    else:
        raw, standardised = table["residual"], table["std_residual"]
        names = ("Residual", "standardised residual")
    axes = plt.subplots(2, 2, figsize=(8.4, 6.6), layout="constrained")[1] if ax is None else ax
    panels = list(axes.flat) if isinstance(axes, np.ndarray) else axes
    expect(panels if isinstance(panels, list | tuple) and len(panels) == 4 else None, list | tuple, "four Axes as ax=")

    first = canvas(panels[0], xlabel="Fitted value", ylabel=names[0], title="Residuals against fitted values")
    _scatter(first, table["fitted"], raw, raw.abs(), labelled, smoothed=True)
    first.axhline(0, **GUIDE)

    second = canvas(panels[1], xlabel="Normal quantile", ylabel=names[1].capitalize(), title="Normal Q-Q")
    shift = 3 / 8 if len(table) <= 10 else 1 / 2
    expected = special.ndtri((standardised.rank(method="first") - shift) / (len(table) + 1 - 2 * shift))
    _scatter(second, expected, standardised, standardised.abs(), labelled, smoothed=False)
    second.axline(*zip(special.ndtri([0.25, 0.75]), standardised.quantile([0.25, 0.75])), **GUIDE)

    third = canvas(panels[2], xlabel="Fitted value", ylabel=f"Root of |{names[1]}|", title="Scale and location")
    _scatter(third, table["fitted"], np.sqrt(standardised.abs()), standardised.abs(), labelled, smoothed=True)

    if "leverage" in table:
        _leverage_plot(table, labelled, canvas(panels[3], title="Residuals against leverage"))
    else:
        canvas(panels[3]).set_axis_off()
    return axes


def _row_table(model: RegressionModel) -> pd.DataFrame:
    """The fitted value, the residuals and any influence of each row that has a residual."""
    likelihood = model.likelihood_by_row("This plot", leverage=False)
    frame = model.training.source.in_memory("This plot")
    estimates = model.estimates

    def fitted(block: Block) -> Array:
        """The mean. That of ordered classes is of their numbers, from 0."""
        means = estimates.outcome.mean(estimates.scores(block))
        return np.arange(len(means)) @ means if estimates.outcome.by_class else means[0]

    table = by_row.influence(model, dfbetas=False) if likelihood.has_leverage else pd.DataFrame(index=frame.index)
    table["fitted"] = model.per_row(None, fitted, lambda means, _: means)
    is_discrete = bool(model.design.response.classes) or model.design.response.is_count
    if is_discrete and not likelihood.has_dispersion:
        table["quantile"] = by_row.residuals(model, "quantile", 0).to_numpy().clip(-8.0, 8.0)
    else:
        table["residual"] = by_row.residuals(model, "pearson", 0).to_numpy()
        if not likelihood.has_leverage:
            table["std_residual"] = table["residual"] / np.sqrt(likelihood.dispersion)
    table = table[model.training.rows(frame).mask].dropna()
    if table.empty:
        raise StatlinError("The fit passes through every row, so it has no residuals to plot.")
    return table


def _leverage_plot(table: pd.DataFrame, labelled: int, ax: Axes | None) -> Axes:
    cut = f" (the {MOST_POINTS:,} most influential of {len(table):,} rows)" if len(table) > MOST_POINTS else ""
    table = table.nlargest(MOST_POINTS, "cooks_distance")
    ax = canvas(ax, xlabel="Leverage" + cut, ylabel="Standardised deviance residual")
    areas = 4 + 250 * table["cooks_distance"] / table["cooks_distance"].max()
    ax.scatter(table["leverage"], table["std_residual"], areas, colour(0), alpha=0.45, linewidths=0)
    _name_rows(ax, table["leverage"].head(labelled), table["std_residual"].head(labelled))
    ax.axhline(0, **GUIDE)
    return ax


def _scatter(ax: Axes, x: pd.Series, y: pd.Series, extremity: pd.Series, labelled: int, smoothed: bool) -> None:
    """Points, with the most extreme named. Of many rows, it shows those and an even sample of the others."""
    order = np.argsort(-extremity.to_numpy(), kind="stable")
    step = math.ceil(len(x) / MOST_POINTS)
    sample = np.arange(0, len(x), step)
    shown = np.union1d(sample, order[:100])
    ax.scatter(x.iloc[shown], y.iloc[shown], 12, colour(0), alpha=0.45, linewidths=0)
    _name_rows(ax, x.iloc[order[:labelled]], y.iloc[order[:labelled]])
    if smoothed:
        ax.plot(*_smooth(x.to_numpy()[sample], y.to_numpy()[sample]), color=colour(3), linewidth=1.3)


def _name_rows(ax: Axes, x: pd.Series, y: pd.Series) -> None:
    """Names go to the right and the left in turn, since extreme rows often lie together."""
    for k, (name, u, v) in enumerate(zip(x.index, x, y)):
        offset, side = ((-6, 0), "right") if k % 2 else ((6, 0), "left")
        ax.annotate(literal(name), (u, v), offset, textcoords="offset points", fontsize="small", ha=side, va="center")


def _smooth(x: Array, y: Array) -> tuple[Array, Array]:
    """Local linear regression with tricube weights, at some quantiles of x."""
    grid = np.unique(np.quantile(x, np.linspace(0, 1, 50), method="nearest"))
    gaps = x - grid[:, None]
    reach = np.quantile(np.abs(gaps), SPAN, axis=1, keepdims=True)
    weights = (1 - (np.abs(gaps) / np.maximum(reach, 1e-150)).clip(0, 1) ** 3) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    centre = (weights * gaps).sum(axis=1)
    spread = (weights * gaps**2).sum(axis=1) - centre**2
    covariance = (weights * (gaps - centre[:, None])) @ y
    slope = np.divide(covariance, spread, out=np.zeros_like(spread), where=spread > 1e-12 * x.var())
    return grid, weights @ y - slope * centre
