"""Forest plots."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.font_manager import FontProperties
lazy from matplotlib.textpath import text_to_path

from statlin.errors import StatlinError
from statlin.inference.contrasts import ratio_column
from statlin.inference.effects import effects_of
from statlin.inference.regression import regression_of
from statlin.inference.scenarios import Scenarios
from statlin.inference.wording import Wording
from statlin.numerics.blocks.block import Array
from statlin.plot.canvas import GUIDE, Axes, canvas, colour, expect, literal, ratio_axis
from statlin.reports import format_cell
from statlin.tables.lines import INDENT, EffectEstimate, Line, comparison_name, lines_of, short_heading
from statlin.tables.subgroups import Subgroups

MOST_RATIOS = 200
GAP = 12  # between columns of text, in points


def odds_ratios(
    fit: Any,
    *,
    per: Mapping[str, Any] | None = None,
    terms: str | Collection[str] | None = None,
    labels: Mapping[str, str] | None = None,
    counts: bool = True,
    level: float = 0.95,
    method: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A forest plot of the odds ratios, or of whichever ratios the link gives, with reference rows and counts.

    Parameters
    ----------
    fit : model
    per, level, method
        As in ``fit.odds_ratios``.
    terms : list of str, optional
        The predictors to show, in order. By default all.
    labels : mapping, optional
        Other words for variables and levels, as in ``sl.odds_table``.
    counts : bool
        Whether to show the events and cases of each level. A loaded model has none.

    Examples
    --------
    >>> fit = sl.logit("chd ~ age + famhist + ldl", heart)
    >>> ax = sl.plot.odds_ratios(fit, per={"age": 10}, terms=["famhist", "age"], labels={"famhist": "Family history"})
    """
    model = regression_of(fit, "This plot")
    ratio_column(model)
    scenarios = Scenarios(model)
    effects = effects_of(scenarios, per)
    if terms is not None:
        chosen = dict.fromkeys(scenarios.named(name).key for name in _as_list(terms))
        effects = [effect for key in chosen for effect in effects if effect.predictor.key == key]
    size = len(effects) * len(model.estimates.coef)
    if not 0 < size <= MOST_RATIOS:
        raise StatlinError(f"A forest plot takes 1 to {MOST_RATIOS} ratios, not {size:,}. Choose some with terms=.")
    wording = Wording.of(scenarios, labels)
    by_equation = lines_of(
        model, wording, effects, level, method, counts and model.members[0].optional_training is not None
    )
    lines = by_equation[0]
    if model.equations is not None:
        lines = []
        for k, of_equation in enumerate(by_equation):
            lines += [Line(wording.subject(k)), *(replace(line, words=INDENT + line.words) for line in of_equation)]
    columns = _count_column(lines) | {
        short_heading(model, level, is_first=True): [_comparison_cell(line) for line in lines]
    }
    return _forest(lines, columns, comparison_name(model), ax)


def subgroups(result: Subgroups, *, ax: Axes | None = None) -> Axes:
    """A forest plot of the effect in each subgroup, with the counts and the tests of interaction.

    Examples
    --------
    >>> fit = sl.logit("chd ~ famhist + age", heart)
    >>> ax = sl.plot.subgroups(sl.subgroups(fit, "famhist", by=["age > 50", "sbp > 140"]))
    """
    expect(result, Subgroups, "the result of sl.subgroups")
    layout = result.layout
    return _forest(layout.lines, layout.columns, layout.axis_label, ax)


def _as_list(terms: Any) -> list[Any]:
    return list(terms) if pd.api.types.is_list_like(terms) else [terms]


def _comparison_cell(line: Line) -> Any:
    return None if line.comparison is None else line.comparison.cell


def _count_column(lines: Sequence[Line]) -> dict[str, list[Any]]:
    counted = next((line for line in lines if line.counts), None)
    return {} if counted is None else {counted.fraction_heading: [line.fraction for line in lines]}


def _forest(lines: Sequence[Line], columns: Mapping[str, Sequence[Any]], axis_label: str, ax: Axes | None) -> Axes:
    """Each line's words on the left, its estimate and interval in the middle, and columns of cells on the right."""
    names = [literal(line.words).replace(INDENT, 2 * INDENT) for line in lines]
    texts = [
        [literal(heading), *(literal(format_cell(cell, 2)) for cell in cells)] for heading, cells in columns.items()
    ]
    widths = [_width(each) + GAP for each in (names, *texts)]
    ax = canvas(ax, (3.0 + sum(widths) / 72, 0.95 + 0.24 * len(lines)), xlabel=axis_label)
    _draw_intervals(ax, {row: line.comparison for row, line in enumerate(lines) if line.comparison is not None})
    ax.set_ylim(len(lines) - 0.4, -0.6)
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0, pad=widths[0])
    ax.set_yticks(range(len(lines)), names, ha="left", fontsize="small")
    for tick, line in zip(ax.get_yticklabels(), lines):
        tick.set_fontweight("normal" if line.words.startswith(INDENT) else "bold")
    place: dict[str, Any] = {"xycoords": ax.get_yaxis_transform(), "textcoords": "offset points"}
    style: dict[str, Any] = {"ha": "right", "va": "center_baseline", "fontsize": "small", "annotation_clip": False}
    for edge, column in zip(np.cumsum(widths[1:]), texts):
        for row, words in enumerate(column, start=-1):
            if words:
                ax.annotate(words, (1, row), (edge, 0), weight="bold" if row < 0 else "normal", **place, **style)
    return ax


def _width(texts: Sequence[str]) -> float:
    """The width of the widest of some texts, in points."""
    font = FontProperties(size="small", weight="bold")
    longest = sorted(texts, key=len)[-5:]
    return max(text_to_path.get_text_width_height_descent(words, font, ismath=False)[0] for words in longest)


def _draw_intervals(ax: Axes, comparisons: Mapping[int, EffectEstimate]) -> None:
    """A square for each estimate, hollow for a reference. An arrow shows what runs off the axis."""
    rows = np.array(list(comparisons))
    values, lower, upper, _, nulls, is_reference = np.array(list(comparisons.values()), dtype=float).T
    null, estimated = nulls[0], is_reference == 0
    low, high = _limits(values, np.r_[lower, upper], null)
    style: dict[str, Any] = {"color": colour(0), "markersize": 5}
    ax.hlines(rows[estimated], lower[estimated].clip(low, high), upper[estimated].clip(low, high), color=colour(0))
    for shown, end, shape in ((np.fmin(lower, values) < low, low, "<"), (np.fmax(upper, values) > high, high, ">")):
        ax.plot(np.full(shown.sum(), end), rows[shown], shape, clip_on=not shown.any(), **style)
    inside = estimated & (low <= values) & (values <= high)
    ax.plot(values[inside], rows[inside], "s", **style)
    ax.plot(values[~estimated], rows[~estimated], "s", markerfacecolor="white", **style)
    ax.axvline(null, **GUIDE)
    if null:
        ratio_axis(ax, "x", low, high)
    ax.set_xlim(low, high)


def _limits(values: Array, ends: Array, null: float) -> tuple[float, float]:
    """The ends of the axis. An interval of ratios is cut where it passes 30 times beyond every estimate."""
    if not null:
        marks = np.r_[0, values, ends]
        low = marks[np.isfinite(marks)].min()
        high = marks[np.isfinite(marks)].max()
        margin = 0.05 * (high - low) or 1.0
        return low - margin, high + margin
    estimates = np.r_[1, values[(values > 1e-30) & (values < 1e30)]]
    marks = np.r_[estimates, ends[(ends > 0) & (ends < np.inf)]].clip(estimates.min() / 30, estimates.max() * 30)
    margin = (marks.max() / marks.min()) ** 0.05 if np.ptp(marks) else 2.0
    return marks.min() / margin, marks.max() * margin
