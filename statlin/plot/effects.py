"""What a model says of its predictors."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from statlin.data.columns import date_words
from statlin.errors import StatlinError, check_level, suggestion
from statlin.evaluation.predictors import Classifier, Predictor, event_score
from statlin.formula.distribution import Distribution
from statlin.inference.contrasts import effects_of
from statlin.inference.intervals import infer, profile_of
from statlin.inference.marginal_effects import mean_with_interval
from statlin.inference.scenarios import Scenarios
from statlin.models.regression import Regression
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.losses.families import LINKS
from statlin.plot.canvas import GUIDE, Axes, canvas, colour, expect, legend, literal, marker, name_ticks
from statlin.plot.points import show_dates, undetermined
from statlin.reports import Interval, Text, format_cell
from statlin.significance import critical_value

MOST_ROWS = 200
MOST_GROUPS = 40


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
    from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

    what = f"{str(fit.ratio_name).capitalize()} with {100 * level:g}% interval"
    ax = canvas(ax, (6.8, 0.9 + 0.3 * len(table)), xlabel=what)
    ratios, lower, upper = table.iloc[:, :3].to_numpy().T
    finite = np.r_[1, [v for v in (*ratios, *lower, *upper) if 1e-30 < v < 1e30]]
    reach = (finite.max() / finite.min()) ** 0.06 * 1.02
    low, high, rows = finite.min() / reach, finite.max() * reach, np.arange(len(table))
    ax.hlines(rows, lower.clip(low, high), upper.clip(low, high), color=colour(0))
    for shown, shape in ((ratios <= low, "<"), (ratios >= high, ">"), ((low < ratios) & (ratios < high), "s")):
        ax.plot(ratios[shown].clip(low, high), rows[shown], shape, color=colour(0), clip_on=not shown.any())
    ax.axvline(1, **GUIDE)
    ax.set(xscale="log", xlim=(low, high), ylim=(len(table) - 0.5, -0.5))
    steps = (1,) if high / low > 300 else (1, 2, 5) if high / low > 8 else (1, 1.5, 2, 3, 5, 7)
    ax.xaxis.set_major_locator(LogLocator(subs=steps) if high / low > 2.5 else MaxNLocator(5))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set_yticks(rows, _ratio_names(fit, per))
    figures = ax.secondary_yaxis("right")
    figures.set_yticks(rows, [_ratio_words(*row) for row in zip(ratios, lower, upper)], fontsize="small", color="0.3")
    for each, side in ((ax, "left"), (figures, "right")):
        each.spines[side].set_visible(False)
        each.tick_params(axis="y", length=0, pad=8)
    return ax


def _ratio_names(fit: Regression, per: Mapping[str, Any] | None) -> list[str]:
    dates, classes = fit.sample.design.dates, [f"{k}: " for k in fit.outcomes] if fit.is_multinomial else [""]
    names = [
        effect.label(dates) + ("" if effect.units in (None, 1) else f" (per {effect.units:g})")
        for effect in effects_of(Scenarios(fit.sample), per)
    ]
    return [literal(k + name) for k in classes for name in names]


def _ratio_words(ratio: float, lower: float, upper: float) -> str:
    if np.isnan([lower, upper]).all():
        return "not determined" if np.isnan(ratio) else f"{ratio:g} (separated)"
    return format_cell(Text("{} ({})", ratio, Interval(lower, upper)), 2)


def _along(fit: Predictor, scenarios: Scenarios, x: str) -> list[Any] | Array:
    """Values that span a predictor: a list of its levels, or an array over its range."""
    expect(x, str, "the name of a predictor")
    scenarios.checked({x: 0})
    seen = scenarios.describe([x])[x]
    if not isinstance(seen, Distribution):
        return list(seen.present().values)
    distinct = np.unique(seen.values)
    as_levels = any(
        levels and x in reads and set(levels) <= set(distinct) and not isinstance(levels[0], bool)
        for levels, reads in zip(fit.sample.design.levels, scenarios.reads)
    )
    return distinct.tolist() if as_levels or len(distinct) < 3 else np.linspace(distinct[0], distinct[-1], 200)


def _value_words(fit: Predictor, name: str, value: Any) -> str:
    if isinstance(value, float) and name in fit.sample.design.dates:
        return date_words(value)
    return f"{value:.{10 if abs(value) >= 1e3 else 4}g}" if isinstance(value, float) else str(value)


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
    check_level(level)
    scenarios, response = Scenarios(fit.sample), fit.sample.design.response
    grid, groups = _along(fit, scenarios, x), [None] if by is None else _along(fit, scenarios, by)
    if x == by:
        raise StatlinError(f"x and by must be two predictors, and both are {x!r}.")
    if by is not None and not isinstance(groups, list):
        groups = np.unique(scenarios.describe([by])[by].quantile([0.25, 0.5, 0.75]))  # type: ignore[union-attr]
    if len(groups) > MOST_GROUPS:
        raise StatlinError(f"by= takes at most {MOST_GROUPS} levels, and {by!r} has {len(groups):,}. Put it on x.")
    drawn = []
    for group in groups:
        setting: dict[Any, Any] = {x: grid} | ({} if by is None else {by: [group] * len(grid)})
        curves = scenarios.rows(setting, lenient=True).each(lambda block: _curves(fit, block, level))
        for k, curve in enumerate(curves.transpose(1, 0, 2)):
            words = [str(response.classes[k])] if curves.shape[1] > 1 else []
            drawn.append((", ".join(words + ([] if by is None else [_value_words(fit, by, group)])), curve))
    if np.isnan([curve for _, curve in drawn]).all():
        raise undetermined(fit, x)
    chances = isinstance(fit, Classifier) and fit.has_probabilities
    what = "Probability" if chances else "Score" if response.classes else f"Mean of {response.name}"
    if len(response.classes) == 2:
        what += (
            f" of {'success' if response.event else 'failure'}"
            if response.grouped
            else f" of {response.name} = {response.event}"
        )
    ax, entries = canvas(ax, xlabel=x, ylabel=what), []
    for k, (name, (mean, lower, upper)) in enumerate(drawn):
        if isinstance(grid, list):
            places = np.arange(len(grid)) + (k - (len(drawn) - 1) / 2) * min(0.1, 0.7 / len(drawn))
            ax.vlines(places, lower, upper, color=colour(k))
            entries.append((ax.plot(places, mean, marker(k), color=colour(k))[0], name))
        else:
            ax.fill_between(grid, lower, upper, color=colour(k), alpha=0.15, linewidth=0)
            entries.append((ax.plot(grid, mean, color=colour(k))[0], name))
    if isinstance(grid, list):
        ax.set_xlim(-0.5, len(grid) - 0.5)
        name_ticks(ax, [_value_words(fit, x, value) for value in grid])
    else:
        show_dates(ax, fit, x)
    if len(entries) > 1:
        legend(ax, entries, ", ".join(filter(None, [response.name * (len(drawn) > len(groups)), by])))
    if chances:
        top = min(1.3 * ax.dataLim.y1, 1) if ax.dataLim.y1 > 0 else 1
        ax.set_ylim(-0.02 * top, 1.02 * top)
    return ax


def _curves(fit: Any, centred: Block, level: float) -> Array:
    """The values to draw and the ends of their bands, each with a row for every curve."""
    block, order = fit.coordinates.block(centred), np.argsort(fit.sample.design.response.order)
    if isinstance(fit, Regression):
        curves = mean_with_interval(fit, block, critical_value(level, fit.reference_df)).reshape(3, -1, len(block))
    else:
        values = fit._scores(block)
        if isinstance(fit, Classifier) and fit.has_probabilities:
            values = fit._probabilities(values)
        elif len(values) == 2:
            values = event_score(values)[None]
        curves = np.array([values, values, values])
    curves = curves[:, -1:] if curves.shape[1] <= 2 else curves[:, order]
    return np.where(fit.coordinates.undetermined(centred).any(axis=0), np.nan, curves)


def profile(fit: Regression, name: str, *, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """The rise in deviance as one coefficient moves, beside the parabola that Wald's interval assumes.

    Examples
    --------
    >>> ax = sl.plot.profile(sl.logit("chd ~ age + famhist", heart), "famhist[Present]")
    """
    expect(fit, Regression, "a regression")
    fit.need_one_predictor("This plot")
    expect(name, str, "the name of a coefficient")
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
    height = critical_value(level) ** 2
    ax = canvas(ax, xlabel=f"Coefficient of {name}", ylabel="Rise in scaled deviance")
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
