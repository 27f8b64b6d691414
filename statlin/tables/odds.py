"""Crude beside adjusted odds ratios."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statlin.data.frames import Frame
from statlin.data.rows import Rows
from statlin.errors import StatlinError, suggestion
from statlin.formula.terms import revise
from statlin.inference.contrasts import Effect, effects_of, exponentiated, infer_effects
from statlin.inference.scenarios import Focus, Scenarios
from statlin.model import sub_fits
from statlin.models.regression import Regression
from statlin.numerics.block import Array
from statlin.report import P, Part, Report, Reportable, Table, Text, count

NUMBERS = ["crude", "crude_lower", "crude_upper", "crude_p", "adjusted", "lower", "upper", "p"]


@dataclass(frozen=True, eq=False, repr=False)
class PaperTable(Reportable):
    """A table for a paper: a report, with its numbers in ``table``.

    Examples
    --------
    >>> sl.odds_table(sl.logit("chd ~ age + famhist", heart)).table["n"].tolist()
    [462.0, 270.0, 192.0]
    """

    numbers: pd.DataFrame
    report: Report

    @property
    def table(self) -> pd.DataFrame:
        return self.numbers.copy()

    def _report(self) -> Report:
        return self.report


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
        Other words for variables, as ``{"sbp": "Blood pressure"}``, or for levels, as ``{"famhist[Absent]": "No"}``.

    Examples
    --------
    >>> fit = sl.logit("chd ~ age + famhist", heart)
    >>> "Family history" in sl.odds_table(fit, per={"age": 10}, labels={"famhist": "Family history"}).to_latex()
    True
    """
    if not isinstance(fit, Regression) or fit.ratio_name is None:
        raise StatlinError(
            "odds_table needs a regression whose link gives ratios, such as sl.logit. Use sl.coef_table."
        )
    scenarios, labels = Scenarios(fit.sample), dict(labels or {})
    effects, design = effects_of(scenarios, per), fit.sample.design
    known = [
        *design.predictor_columns,
        *(f.name for f in scenarios.foci),
        *(f"{f.name}[{v}]" for f in scenarios.foci for v in f.levels or ()),
    ]
    for name in labels.keys() - known:
        raise StatlinError(f"labels= names {name!r}, which is not in the model.{suggestion(name, known)}")
    adjusted = _ratios(infer_effects(fit, scenarios, effects, level, method))
    lines: list[tuple[str | None, str, Array]] = []  # a key for the frame, the words, and the numbers by class
    for focus in scenarios.foci:
        own = [i for i, effect in enumerate(effects) if effect.focus is focus]
        lines += _lines(fit, scenarios, focus, [effects[i] for i in own], adjusted[:, own], labels, level, method)
    keyed = [(key, values) for key, _, values in lines if key is not None]
    values = np.reshape([values for _, values in keyed], (len(keyed), len(fit.coef_array), 10)).transpose(2, 1, 0)
    frame = fit.table(dict(zip(["n", "events", *NUMBERS], values)), [key for key, _ in keyed])
    ratio = "OR" if fit.ratio_name == "odds ratio" else fit.ratio_name
    interval = f"({100 * level:g}% CI)"
    header = [
        "",
        "n",
        "Events" if design.response.classes else "Total",
        f"Crude {ratio} {interval}",
        "p",
        f"Adjusted {ratio} {interval}",
        "p",
    ]
    parts: list[Part] = [*fit._facts(fit._opening()), *fit._error_facts()]
    for k in range(len(fit.coef_array)):
        parts.append(Table(header, [[words, *_cells(values[k])] for _, words, values in lines], fit._caption(k)))
    parts += [
        "Crude ratios come from each variable alone, and adjusted ones from the whole model.",
        fit.separation_note(),
    ]
    return PaperTable(frame, Report(f"{fit.ratio_name.capitalize()}s for {design.response.name}", parts))


def _ratios(found: Mapping[str, Array]) -> Array:
    return np.stack([*exponentiated([found[name] for name in ("estimate", "lower", "upper")]), found["p"]], axis=-1)


def _lines(
    fit: Regression,
    scenarios: Scenarios,
    focus: Focus,
    effects: list[Effect],
    adjusted: Array,
    labels: Mapping[str, str],
    level: float,
    method: str | None,
) -> list[tuple[str | None, str, Array]]:
    dates, q = fit.sample.design.dates, len(adjusted)
    columns = scenarios.reads[focus.variables[0]]
    name = labels.get(focus.name, labels.get(columns[0], focus.name) if len(columns) == 1 else focus.name)
    changes = list({(effect.low, effect.high): effect._replace(given=()) for effect in effects}.values())
    crude, counts, blank = (
        _crude(fit, focus, changes, level, method),
        _counts(fit, scenarios, focus),
        np.full((q, 4), np.nan),
    )
    lines: list[tuple[str | None, str, Array]] = []

    def level_words(value: Any) -> str:
        return "  " + labels.get(f"{focus.name}[{value}]", str(value))

    if focus.levels is not None:
        reference = np.tile([1, np.nan, np.nan, np.nan], (q, 2))
        lines += [(None, name, np.full((q, 10), np.nan))]
        lines += [(f"{focus.name}[{focus.levels[0]}]", level_words(focus.levels[0]), np.c_[counts[:, 0], reference])]
    for i, change in enumerate(changes):
        if focus.levels is not None:
            words = level_words(change.high)
        elif change.units is None:
            words = f"{name} ({change.shown(change.high, dates)} vs {change.shown(change.low, dates)})"
        else:
            words = f"{name} (per {change.units:g})" if change.units != 1 else name
        same = [j for j, effect in enumerate(effects) if effect.high == change.high]
        own = blank if effects[same[0]].given else adjusted[:, same[0]]
        lines.append((change.label(dates), words, np.c_[counts[:, i + (focus.levels is not None)], crude[:, i], own]))
        for j in same if effects[same[0]].given else ():
            lines.append(
                (
                    effects[j].label(dates),
                    f"    at {effects[j].held(dates)}",
                    np.c_[blank[:, :2], blank, adjusted[:, j]],
                )
            )
    return lines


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
        used = slice(None) if rows.used is None else rows.used
        y, weights = (np.ones(len(rows)) if each is None else each[used] for each in rows.about[:2])
        codes = scenarios.codes(frame, rows, focus)[used] if focus.levels else np.zeros(len(rows), dtype=int)
        outcomes = [y == k + 1 for k in range(q)] if fit.is_multinomial else [y]
        return np.array(
            [
                [np.bincount(codes + 1, w, len(levels) + 1)[1:] for w in (weights, weights * events)]
                for events in outcomes
            ]
        )

    return fit.sample.fold(tally).transpose(0, 2, 1)


def _cells(values: Array) -> list[Any]:
    cells: list[Any] = [None if np.isnan(n) else count(n) for n in values[:2]]
    for ratio, lower, upper, p in (values[2:6], values[6:]):
        if np.isnan([lower, upper]).all():
            cells += [
                None if np.isnan(ratio) else "1 (reference)" if ratio == 1 else Text("{} (separated)", ratio),
                None,
            ]
        else:
            cells += [Text("{} ({} to {})", ratio, lower, upper), P(p)]
    return cells
