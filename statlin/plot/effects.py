"""What a model says of its predictors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import StatlinError, suggestion
from statlin.evaluation.predictors import Classifier, Predictor
from statlin.formula.distribution import Distribution
from statlin.inference.intervals import infer, profile_of
from statlin.inference.margins import mean_with_interval
from statlin.inference.scenarios import Scenarios
from statlin.models.regression import Regression
from statlin.numerics.block import Array
from statlin.numerics.families import LINKS
from statlin.plot.canvas import GUIDE, Axes, canvas, colour, expect, legend, literal
from statlin.significance import critical_value

MOST_ROWS = 200


def odds_ratios(
    fit: Regression,
    *,
    per: Mapping[str, Any] | None = None,
    level: float = 0.95,
    method: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A forest plot of ``fit.odds_ratios(per, level, method)``, or of whichever ratios the link gives.

    Examples
    --------
    >>> ax = sl.plot.odds_ratios(sl.logit("chd ~ age + famhist", heart), per={"age": 10})
    """
    expect(fit, Regression, "a regression")
    table = fit.ratios(per, level, method)
    if not 0 < len(table) <= MOST_ROWS:
        raise StatlinError(f"A forest plot takes 1 to {MOST_ROWS} ratios, and this fit has {len(table):,}.")
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    ax = canvas(
        ax, (6.4, 1.2 + 0.3 * len(table)), xlabel=f"{str(fit.ratio_name).capitalize()} with {100 * level:g}% interval"
    )
    ratios, lower, upper = table.iloc[:, :3].to_numpy().T
    finite = np.r_[1, [v for v in (*ratios, *lower, *upper) if 1e-30 < v < 1e30]]
    reach = (finite.max() / finite.min()) ** 0.06 * 1.02
    low, high, rows = finite.min() / reach, finite.max() * reach, np.arange(len(table))
    ax.hlines(rows, lower.clip(low, high), upper.clip(low, high), color=colour(0))
    for shown, shape in ((ratios <= low, "<"), (ratios >= high, ">"), ((low < ratios) & (ratios < high), "s")):
        ax.plot(ratios[shown].clip(low, high), rows[shown], shape, color=colour(0), clip_on=not shown.any())
    ax.axvline(1, **GUIDE)
    ax.set(xscale="log", xlim=(low, high), ylim=(len(table) - 0.5, -0.5))
    ax.xaxis.set_major_locator(
        LogLocator(subs=(1,) if high / low > 300 else (1, 2, 5) if high / low > 8 else (1, 1.5, 2, 3, 5, 7))
    )
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    units = {name: f" (per {size:g})" for name, size in (per or {}).items() if not np.ndim(size)}
    names = [name + units.get(name, "") for name in table.index.get_level_values(-1)]
    classes = [f"{k}: " for k in table.index.get_level_values(0)] if fit.is_multinomial else [""] * len(names)
    ax.set_yticks(rows, [literal(k + name) for k, name in zip(classes, names)])
    return ax


def along(fit: Any, scenarios: Scenarios, x: str, points: int = 200) -> Any:
    """Values that span a predictor: its levels, or a grid over its range."""
    scenarios.checked({x: 0})
    seen = scenarios.describe([x])[x]
    if not isinstance(seen, Distribution):
        return list(seen.present().values)
    distinct = np.unique(seen.values)
    as_levels = any(
        levels and x in reads and set(levels) <= set(distinct) and not isinstance(levels[0], bool)
        for levels, reads in zip(fit.sample.design.levels, scenarios.reads)
    )
    return distinct if as_levels or len(distinct) < 3 else np.linspace(distinct[0], distinct[-1], points)


def probability(fit: Predictor, x: str, *, by: str | None = None, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """The fitted probability, or mean, against one variable, with the others at their median or reference level.

    Parameters
    ----------
    fit : model
        A regression by likelihood gets a confidence band. Several classes get a curve each.
    x, by : str
        A predictor, and perhaps another that gets a curve for each level (or for each quartile).

    Examples
    --------
    >>> ax = sl.plot.probability(sl.logit("chd ~ ns(age, 3) + famhist", heart), "age", by="famhist")
    """
    expect(fit, Predictor, "a fitted model")
    scenarios, response = Scenarios(fit.sample), fit.sample.design.response
    grid, groups = along(fit, scenarios, x), [None] if by is None else along(fit, scenarios, by)
    if by is not None and len(groups) > 12 and not isinstance(groups, list):
        groups = np.unique(scenarios.describe([by])[by].quantile([0.25, 0.5, 0.75]))  # type: ignore[union-attr]
    chances = isinstance(fit, Classifier) and fit.has_probabilities
    title = f"Probability of {response.name} = {response.event}" if len(response.classes) == 2 else "Probability"
    ax = canvas(ax, xlabel=x, ylabel=title if chances else "Score" if response.classes else f"Mean of {response.name}")
    discrete, entries = len(grid) < 200 or isinstance(grid, list), []
    places = (
        pd.to_datetime(grid, unit="D")
        if x in fit.sample.design.dates and not discrete
        else np.arange(len(grid))
        if discrete
        else grid
    )
    for group in groups:
        setting = {x: grid} | ({} if by is None else {by: [group] * len(grid)})
        block = scenarios.rows(setting).block()
        curves = np.where(
            fit.coordinates.undetermined(block).any(axis=0), np.nan, _curves(fit, fit.coordinates.block(block), level)
        )
        for k, (mean, lower, upper) in enumerate(curves.transpose(1, 0, 2)):
            shade, shifted = colour(len(entries)), places + 0.06 * len(entries) if discrete else places
            (line,) = ax.plot(shifted, mean, "o" if discrete else "-", color=shade)
            if discrete:
                ax.vlines(shifted, lower, upper, color=shade)
            else:
                ax.fill_between(places, lower, upper, color=shade, alpha=0.15, linewidth=0)
            words = [str(response.classes[k])] * (curves.shape[1] > 1) + [
                f"{group:g}" if isinstance(group, float) else str(group)
            ] * (by is not None)
            entries.append((line, ", ".join(words)))
    if discrete:
        ax.set_xlim(-0.5, len(grid) - 0.5)
        ax.set_xticks(places, [literal(f"{value:g}" if isinstance(value, float) else value) for value in grid])
    if len(entries) > 1:
        legend(ax, entries, by or response.name)
    if chances:
        ax.set_ylim(-0.02, 1.02)
    return ax


def _curves(fit: Any, block: Any, level: float) -> Array:
    """The values to draw and the ends of their bands, each with a row for every curve."""
    order = np.argsort(fit.sample.design.response.order)
    if isinstance(fit, Regression):
        curves = mean_with_interval(fit, block, critical_value(level, fit.reference_df)).reshape(3, -1, len(block))
        return curves[:, order[1:] if curves.shape[1] == 2 else slice(None)]
    values = fit._scores(block)
    values = fit._probabilities(values) if getattr(fit, "has_probabilities", False) else values
    values = values[-1:] if len(values) <= 2 else values[order]
    return np.array([values, values, values])


def profile(fit: Regression, name: str, *, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """The rise in deviance as one coefficient moves, beside the parabola that Wald's interval assumes.

    Examples
    --------
    >>> ax = sl.plot.profile(sl.logit("chd ~ age + famhist", heart), "famhist[Present]")
    """
    expect(fit, Regression, "a regression")
    fit.need_one_predictor("This plot")
    fit.need_likelihood("A profile", "confint()")
    names = fit.sample.design.layout.index[fit.coordinates.kept]
    if name not in names:
        raise StatlinError(f"The fit has no coefficient {name!r}.{suggestion(name, names)}")
    j = fit.sample.design.layout.names.index(name)
    row, centre, se = fit.coordinates.coefficient_rows[j : j + 1], fit.coef_array[0, j], fit.se_array[0, j]
    found = infer(fit, row, fit.coef_array[:, j : j + 1], level, "profile", with_p=False)
    ends, curve = np.array([found["lower"].item(), found["upper"].item()]), profile_of(fit, row[0], 0, centre)
    known = ends[np.isfinite(ends)] if np.isfinite(ends).any() else np.zeros(1)
    reach = 0.25 * np.ptp(known) or 3 * curve.error
    grid = np.linspace(known[0] - reach * (1 + np.isinf(ends[0])), known[-1] + reach * (1 + np.isinf(ends[1])), 41)
    height, ax = (
        critical_value(level) ** 2,
        canvas(ax, xlabel=f"Coefficient of {name}", ylabel="Rise in scaled deviance"),
    )
    rises = [2 * curve.rise(value)[0] / fit.dispersion for value in grid]
    entries = [(ax.plot(grid, rises, color=colour(0))[0], "Profile")]
    if np.isfinite(se):
        entries.append((ax.plot(grid, ((grid - centre) / se) ** 2, ":", color=colour(1))[0], "Wald"))
    entries.append((ax.axhline(height, **GUIDE), f"{100 * level:g}% limit"))
    ax.vlines(ends[np.isfinite(ends)], 0, height, **GUIDE)
    ax.set_ylim(0, 2.5 * height)
    legend(ax, entries)
    return ax


def links(*, ax: Axes | None = None) -> Axes:
    """The sigmoid beside the other two links of the binomial.

    Examples
    --------
    >>> ax = sl.plot.links()
    """
    ax, eta = canvas(ax, xlabel="Linear predictor", ylabel="Probability"), np.linspace(-6, 6, 301)
    names = ("logit", "probit", "cloglog")
    legend(ax, [(ax.plot(eta, LINKS[name][1](eta), color=colour(k))[0], name) for k, name in enumerate(names)])
    ax.axhline(0.5, **GUIDE)
    return ax
