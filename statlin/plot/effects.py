"""What a model says of one predictor, with the others held fixed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from statlin.core.model import Model, model_of
from statlin.core.outcomes import event_score
from statlin.errors import StatlinError, check_choice, check_level, check_number
from statlin.inference.contrasts import exponentiated, ratio_column
from statlin.inference.intervals import infer
from statlin.inference.predictions import mean_with_interval
from statlin.inference.regression import RegressionModel, regression_of
from statlin.numerics.blocks.block import Array, Block, any_of
from statlin.plot.canvas import GUIDE, Axes, canvas, colour, legend, marker, name_ticks, ratio_axis
from statlin.plot.observed import draw_points, draw_rug, observations
from statlin.plot.points import show_dates, undetermined
from statlin.plot.sweeps import Sweep

Bands = list[Array]  # for each group, an array of shape (3, curves, grid): the values, and the ends of their band


def probability(
    fit: Any,
    x: str,
    *,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    show: str | None = None,
    labels: Mapping[str, str] | None = None,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """The fitted probability, or mean, against one variable, with the others at their median or reference level.

    Parameters
    ----------
    fit : model
        A regression gets a confidence band. Several classes get a curve each.
    x, by : str
        A predictor, and perhaps another that gets a curve for each level (or for each quartile).
    at : mapping, optional
        Values to hold other predictors at. For ``x`` it takes a range, and for ``by`` a list of values.
        By default ``x`` runs over its range, short of far outliers.
    show : {"rug", "points", "none"}, optional
        How to show the training rows. For classes, the points are the observed shares in up to ten bins.
        By default a number that has no offset gets points, and anything else a rug.
    labels : mapping, optional
        Other words for variables and levels, as in ``sl.odds_table``.
    level : float

    Examples
    --------
    >>> fit = sl.logit("chd ~ ns(age, 3) + famhist + ldl", heart)
    >>> ax = sl.plot.probability(fit, "age", by="famhist", at={"ldl": 6})
    """
    model = model_of(fit)
    check_level(level)
    sweep = Sweep.of(model, x, by, at, labels)
    is_number = not model.design.response.classes and not model.design.terms.offsets
    show = _how_to_show(model, show, "points" if is_number else "rug")
    if show == "points" and model.design.response.classes and not model.estimates.outcome.has_probabilities:
        raise StatlinError('This model has no probabilities to set beside observed shares. Use show="rug".')
    curves = [sweep.rows(group).each(lambda block: _means(model, block, level)) for group in sweep.groups]
    names = model.design.response.classes if curves[0].shape[1] > 1 else ()
    ax = _draw(sweep, curves, names, _mean_words(sweep), ax, is_crowded=show == "points")
    if show != "none":
        (draw_rug if show == "rug" else draw_points)(ax, sweep, observations(sweep))
    if model.estimates.outcome.has_probabilities:
        top = min(1.3 * ax.dataLim.y1, 1) if ax.dataLim.y1 > 0 else 1
        ax.set_ylim(-0.04 * top, 1.04 * top)
    return ax


def ratio_curve(
    fit: Any,
    x: str,
    *,
    reference: float | None = None,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    show: str | None = None,
    labels: Mapping[str, str] | None = None,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """The odds ratio, or whichever ratio the link gives, of each value of a number against a reference value.

    Parameters
    ----------
    fit : model
    x : str
    reference : float, optional
        Where the ratio is 1. By default the median.
    by, at, labels, level
        As in `probability`. The band is Wald's.
    show : {"rug", "none"}, optional

    Examples
    --------
    >>> ax = sl.plot.ratio_curve(sl.logit("chd ~ ns(sbp, 3) + age", heart), "sbp", reference=120)
    """
    model = regression_of(fit, "This plot")
    ratio_column(model)
    check_level(level)
    sweep = Sweep.of(model, x, by, at, labels)
    if sweep.is_factor:
        raise StatlinError(f"This plot needs a number, and {x!r} has levels. See sl.plot.odds_ratios.")
    if show is not None:
        check_choice("show", show, ("rug", "none"))
    reference = sweep.scenarios.typical(x) if reference is None else sweep.as_number(reference)
    check_number("reference", reference)
    curves = [_ratios(model, sweep, group, reference, level) for group in sweep.groups]
    name = str(model.estimates.outcome.ratio_name).capitalize()
    names = () if model.equations is None else tuple(model.equations)
    ax = _draw(sweep, curves, names, f"{name} against {sweep.value_words(x, reference)}", ax)
    ax.axhline(1, **GUIDE)
    values = np.array(curves)
    finite = np.where((values > 0) & (values < np.inf), values, 1.0)
    low = max(finite.min(), finite[:, 0].min() / 5)
    high = min(finite.max(), finite[:, 0].max() * 5)
    margin = (high / low) ** 0.06 if high > low else 2.0
    ratio_axis(ax, "y", low / margin, high * margin)
    if _how_to_show(model, show, "rug") == "rug":
        draw_rug(ax, sweep, observations(sweep))
    return ax


def _how_to_show(model: Model, show: str | None, default: str) -> str:
    """By default the rows are shown only if they are at hand."""
    training = model.members[0].optional_training
    if show is None:
        return "none" if training is None or training.source.remote else default
    check_choice("show", show, ("rug", "points", "none"))
    if show != "none":
        model.members[0].training.source.in_memory("Showing the rows")
    return show


def _means(model: Model, centred: Block, level: float) -> Array:
    """The means or scores, and the ends of their bands. Two classes get one curve, that of the event."""
    estimates, response = model.estimates, model.design.response
    block = estimates.coordinates.block(centred)
    outcome = estimates.outcome
    if isinstance(model, RegressionModel):
        curves = mean_with_interval(model, block, level)
    else:
        scores = estimates.scores(block)
        values = outcome.probabilities(scores) if outcome.has_probabilities else outcome.mean(scores)
        if len(values) == 2 and not outcome.has_probabilities:
            values = event_score(values)[None]
        curves = np.array([values[response.data_order] if len(values) > 1 else values] * 3)
    if curves.shape[1] == 2:
        curves = curves[:, [response.order[-1]]]
    return np.where(model.undetermined(centred), np.nan, curves)


def _ratios(model: RegressionModel, sweep: Sweep, group: Any, reference: float, level: float) -> Array:
    """The ratio of each value on the grid against the reference, and the ends of its band."""
    coordinates = model.estimates.coordinates
    rows = sweep.rows(group, np.r_[sweep.grid, reference])
    columns = rows.each(lambda block: block.full())
    if np.isnan(columns[:, -1]).any():
        raise StatlinError(f"The model cannot be evaluated at reference={reference:g}.")
    differences = columns[:, :-1] - columns[:, -1:]
    known = ~np.isnan(differences).any(axis=0)
    differences = np.nan_to_num(differences)
    known &= ~any_of(coordinates.undetermined(Block(differences)))
    inferred = infer(model, coordinates.rows(differences.T), known, level, "wald")
    shift = 0 if rows.data.offset is None else rows.data.offset[:-1] - rows.data.offset[-1]
    return exponentiated([inferred[name] + shift for name in ("estimate", "lower", "upper")])


def _mean_words(sweep: Sweep) -> str:
    model, wording = sweep.scenarios.model, sweep.wording
    response = model.design.response
    if not response.classes:
        return f"Mean of {wording.response}"
    what = "Probability" if model.estimates.outcome.has_probabilities else "Score"
    if len(response.classes) > 2:
        return what
    if response.grouped:
        return f"{what} of {'success' if response.event else 'failure'}"
    return f"{what} of {wording.event}"


def _draw(
    sweep: Sweep, curves: Bands, classes: tuple[Any, ...], ylabel: str, ax: Axes | None, is_crowded: bool = False
) -> Axes:
    """A line with its band for each group and class, or for a factor a point with its interval at each level."""
    model, grid = sweep.scenarios.model, sweep.grid
    if np.isnan(curves).all():
        raise undetermined(model, sweep.x)
    ax = canvas(ax, xlabel=sweep.axis_label, ylabel=ylabel)
    entries: list[tuple[Any, str]] = []
    count = len(curves) * curves[0].shape[1]
    for group, of_group in zip(sweep.groups, curves):
        for k, (middle, lower, upper) in enumerate(of_group.transpose(1, 0, 2)):
            words = [sweep.value_words(model.design.response.name, classes[k])] if classes else []
            words += [] if sweep.by is None else [sweep.value_words(sweep.by, group)]
            shade = colour(len(entries))
            if sweep.is_factor:
                places = np.arange(len(grid)) + sweep.shift(len(entries), count)
                ax.vlines(places, lower, upper, color=shade)
                (line,) = ax.plot(places, middle, marker(len(entries)), color=shade)
            else:
                ax.fill_between(grid, lower, upper, color=shade, alpha=0.15, linewidth=0)
                (line,) = ax.plot(grid, middle, color=shade)
            entries.append((line, ", ".join(words)))
    if sweep.is_factor:
        ax.set_xlim(-0.5, len(grid) - 0.5)
        name_ticks(ax, [sweep.value_words(sweep.x, value) for value in grid])
    else:
        show_dates(ax, model, sweep.x)
    if len(entries) > 1:
        titles = [sweep.wording.response] if classes else []
        titles += [] if sweep.by is None else [sweep.wording.column(sweep.by)]
        legend(ax, entries, ", ".join(titles), outside=is_crowded)
    return ax
