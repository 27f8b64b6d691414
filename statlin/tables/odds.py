"""Crude beside adjusted odds ratios."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from statlin.core.model import sub_fits
from statlin.data.frames import Frame
from statlin.design.rows import Rows
from statlin.errors import StatlinError
from statlin.formula.terms import revise
from statlin.inference.contrasts import Effect, effects_of, exponentiated, infer_effects
from statlin.inference.scenarios import Focus, Scenarios
from statlin.models.regression import Regression
from statlin.numerics.blocks.block import Array
from statlin.reports import P, Part, Report, Table, Text, count
from statlin.tables.paper import PaperTable, checked_labels

NUMBERS = ["n", "events", "crude", "crude_lower", "crude_upper", "crude_p", "adjusted", "lower", "upper", "p"]


class Line(NamedTuple):
    """A row of the table."""

    key: str | None  # its label in the frame; a heading has none
    words: str
    numbers: Array  # NUMBERS, for each class that has a linear predictor
    is_adjusted: bool = False  # whether an adjusted ratio belongs here


def odds_table(
    fit: Regression,
    *,
    per: Mapping[str, Any] | None = None,
    labels: Mapping[str, str] | None = None,
    level: float = 0.95,
    method: str | None = None,
) -> PaperTable:
    """Counts, reference rows, and crude beside adjusted odds ratios, all on the rows that the fit uses.

    Parameters
    ----------
    fit : model
        Any regression whose link gives ratios. A multinomial gets a table for each class.
    per, level, method
        As in ``odds_ratios``.
    labels : mapping, optional
        Other words for the response or variables, as ``{"sbp": "Blood pressure"}``,
        or for levels, as ``{"famhist[Absent]": "No"}``.

    Examples
    --------
    >>> fit = sl.logit("chd ~ age + famhist", heart)
    >>> "Family history" in sl.odds_table(fit, per={"age": 10}, labels={"famhist": "Family history"}).to_latex()
    True
    """
    if not isinstance(fit, Regression) or fit.ratio_name is None:
        raise StatlinError("odds_table needs a regression that gives ratios, such as sl.logit. Use sl.coef_table.")
    scenarios, design = Scenarios(fit.sample), fit.sample.design
    effects = effects_of(scenarios, per)
    if not effects:
        raise StatlinError("The model has no predictors, and so no ratios to tabulate.")
    known = [design.response.name, *design.predictor_columns, *(focus.name for focus in scenarios.foci)]
    labels = checked_labels(labels, known + [f"{f.name}[{value}]" for f in scenarios.foci for value in f.levels or ()])
    adjusted = _ratios(infer_effects(fit, scenarios, effects, level, method))
    lines: list[Line] = []
    for focus in scenarios.foci:
        own = [i for i, effect in enumerate(effects) if effect.focus is focus]
        lines += _lines(fit, scenarios, [effects[i] for i in own], adjusted[:, own], labels, level, method)
    keyed = [line for line in lines if line.key is not None]
    frame = fit.table(dict(zip(NUMBERS, np.array([line.numbers for line in keyed]).T)), [line.key for line in keyed])

    ratio = f"{'OR' if fit.ratio_name == 'odds ratio' else fit.ratio_name} ({100 * level:g}% CI)"
    outcomes = "Events" if design.response.classes else "Total"
    header = ["", "n", outcomes, f"Crude {ratio}", "p", f"Adjusted {ratio}", "p"]
    parts: list[Part] = [*fit._facts(fit._opening()), *fit._error_facts()]
    for k in range(len(fit.coef_array)):
        parts.append(Table(header, [[line.words, *_cells(line, k)] for line in lines], fit._caption(k)))
    parts.append("Crude ratios come from each variable alone, and adjusted ones from the whole model.")
    if method == "profile" and not fit.firth:
        parts.append("Intervals and p-values are from the profile likelihood.")
    if fit.choice:
        parts.append(fit.choice.caution)
    title = f"{fit.ratio_name.capitalize()}s for {labels.get(design.response.name, design.response.name)}"
    return PaperTable(frame, Report(title, [*parts, fit.separation_note()]))


def _ratios(found: Mapping[str, Array]) -> Array:
    return np.stack([*exponentiated([found[name] for name in ("estimate", "lower", "upper")]), found["p"]], axis=-1)


def _lines(
    fit: Regression,
    scenarios: Scenarios,
    effects: list[Effect],
    adjusted: Array,
    labels: Mapping[str, str],
    level: float,
    method: str | None,
) -> Iterator[Line]:
    """The lines of one focus: perhaps a heading and a reference, each change, and that change at its partners."""
    focus, dates, blank = effects[0].focus, fit.sample.design.dates, np.full((len(adjusted), 4), np.nan)
    changes = list({(effect.low, effect.high): effect._replace(given=()) for effect in effects}.values())
    crude, counts = _crude(fit, focus, changes, level, method), _counts(fit, scenarios, focus)

    def named(of: Focus) -> str:
        columns = scenarios.reads[of.variables[0]]
        return labels.get(of.name, labels.get(columns[0], of.name) if len(columns) == 1 else of.name)

    def shown(of: Focus, value: Any) -> str:
        return labels.get(f"{of.name}[{value}]", effects[0].shown(value, dates, of))

    if focus.levels is not None:
        first, one = focus.levels[0], np.c_[np.ones(len(blank)), blank[:, 1:]]
        yield Line(None, named(focus), np.c_[blank[:, :2], blank, blank])
        yield Line(f"{focus.name}[{first}]", "  " + shown(focus, first), np.c_[counts[:, 0], one, one])
    for i, change in enumerate(changes):
        if focus.levels is not None:
            words = "  " + shown(focus, change.high)
        elif change.units is None:
            words = f"{named(focus)} ({shown(focus, change.high)} vs {shown(focus, change.low)})"
        else:
            words = named(focus) + f" (per {change.units:g})" * bool(change.units != 1)
        same = [j for j, effect in enumerate(effects) if effect.high == change.high]
        start = np.c_[counts[:, i + (focus.levels is not None)], crude[:, i]]
        if not effects[same[0]].given:
            yield Line(change.label(dates), words, np.c_[start, adjusted[:, same[0]]], True)
            continue
        yield Line(change.label(dates), words, np.c_[start, blank])
        for j in same:
            held = ", ".join(f"{named(partner)} = {shown(partner, value)}" for partner, value in effects[j].given)
            words = "  " * (focus.levels is not None) + f"  at {held}"
            yield Line(effects[j].label(dates), words, np.c_[blank[:, :2], blank, adjusted[:, j]], True)


def _crude(fit: Regression, focus: Focus, changes: list[Effect], level: float, method: str | None) -> Array:
    """The same changes in a model of the focus alone."""
    terms = fit.sample.design.terms
    alone = replace(terms, terms=tuple((v,) for v in focus.variables), intercept=True)
    alone = revise(alone, ". ~ .")
    with sub_fits():
        small = fit.recipe.with_formula(alone).fit(fit.sample.source.requiring(terms.variables))
    scenarios = Scenarios(small.sample)
    per = None if focus.levels else {focus.name: changes[0].units or (changes[0].low, changes[0].high)}
    effects = [effect for effect in effects_of(scenarios, per) if effect.focus.name == focus.name][: len(changes)]
    return _ratios(infer_effects(small, scenarios, effects, level, method))


def _counts(fit: Regression, scenarios: Scenarios, focus: Focus) -> Array:
    """For each linear predictor and each level, the cases and their events."""
    q, levels = len(fit.coef_array), focus.levels or (None,)

    def tally(frame: Frame, rows: Rows) -> Array:
        used = rows.selector
        y, weights = rows.data.y[used], rows.row_weights
        codes = scenarios.codes(frame, rows, focus)[used] if focus.levels else np.zeros(len(rows), dtype=int)
        outcomes = [y == k + 1 for k in range(q)] if fit.is_multinomial else [y]
        return np.array(
            [
                [np.bincount(codes + 1, w, len(levels) + 1)[1:] for w in (weights, weights * events)]
                for events in outcomes
            ]
        )

    return fit.sample.reduce(tally).transpose(0, 2, 1)


def _cells(line: Line, k: int) -> list[Any]:
    values = line.numbers[k]
    cells: list[Any] = [None if np.isnan(n) else count(n) for n in values[:2]]
    for (ratio, lower, upper, p), due in ((values[2:6], cells[0] is not None), (values[6:], line.is_adjusted)):
        if not np.isnan([lower, upper]).all():
            cells += [Text("{} ({} to {})", ratio, lower, upper), P(p)]
        elif np.isnan(ratio):
            cells += ["not determined" if due else None, None]
        else:
            cells += ["1 (reference)" if ratio == 1 else Text("{} (separated)", ratio), None]
    return cells
