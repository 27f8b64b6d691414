"""Crude beside adjusted odds ratios."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statlin.core.model import model_of
from statlin.core.recipe import sub_fits
from statlin.errors import StatlinError
from statlin.formula.terms import revise
from statlin.inference.effects import Change, Effect, effects_for, effects_of
from statlin.inference.regression import RegressionModel, regression_of
from statlin.inference.scenarios import Scenarios
from statlin.inference.wording import Wording
from statlin.reports import Part, Report, Table
from statlin.tables.counts import HEADINGS, notes_on_counts
from statlin.tables.lines import REFERENCE, EffectEstimate, Line, compared, comparison_name, lines_of, short_heading
from statlin.tables.paper import PaperTable

RATIOS = ["crude", "crude_lower", "crude_upper", "crude_p", "adjusted", "lower", "upper", "p"]


def odds_table(
    fit: Any,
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
    model = regression_of(fit, "odds_table")
    if model.estimates.outcome.ratio_name is None:
        raise StatlinError("odds_table needs a regression that gives ratios, such as sl.logit. Use sl.coef_table.")
    scenarios = Scenarios(model)
    effects = effects_of(scenarios, per)
    if not effects:
        raise StatlinError("The model has no predictors, and so no ratios to tabulate.")
    wording = Wording.of(scenarios, labels)
    lines = lines_of(model, wording, effects, level, method, counted=True)
    crude = _crude_ratios(model, lines, level, method)
    counts = list(next(line.counts for line in lines[0] if line.counts))

    ratio = short_heading(model, level)
    header = ["", *(HEADINGS[name] for name in counts), f"Crude {ratio}", "p", f"Adjusted {ratio}", "p"]
    parts: list[Part] = [*model.facts(model.remarks.opening)]
    for k in range(len(lines)):
        rows = [_cells(line, ratio, counts) for line, ratio in zip(lines[k], crude[k])]
        parts.append(Table(header, rows, "" if model.equations is None else wording.subject(k)))
    parts.append("Crude ratios come from each variable alone, and adjusted ones from the whole model.")
    parts += notes_on_counts(model)
    if method == "profile" and model.estimates.figures["interval_method"] != "profile":
        parts.append("Intervals and p-values are from the profile likelihood.")
    if model.choice:
        parts.append(model.choice.caution)
    title = f"{comparison_name(model)}s for {wording.response}"
    return PaperTable(_frame(model, lines, crude, counts), Report(title, [*parts, *model.remarks.notes]))


def _crude_ratios(
    model: RegressionModel, lines: list[list[Line]], level: float, method: str | None
) -> list[list[EffectEstimate | None]]:
    """For each equation, the crude ratio of each line that has one."""
    crude: list[list[EffectEstimate | None]] = [
        [REFERENCE if line.comparison is REFERENCE else None for line in of_predictor] for of_predictor in lines
    ]
    changes = {i: line.change for i, line in enumerate(lines[0]) if line.change is not None}
    for predictor in dict.fromkeys(change.predictor for change in changes.values()):
        of_predictor = {i: change for i, change in changes.items() if change.predictor == predictor}
        for k, comparisons in enumerate(_alone(model, list(of_predictor.values()), level, method)):
            for i, comparison in zip(of_predictor, comparisons):
                crude[k][i] = comparison
    return crude


def _alone(
    model: RegressionModel, changes: list[Effect], level: float, method: str | None
) -> list[list[EffectEstimate]]:
    """Some changes in one predictor, in a model of that predictor alone."""
    predictor, terms = changes[0].predictor, model.design.terms
    alone = revise(replace(terms, terms=tuple((v,) for v in predictor.variables), intercept=True), ". ~ .")
    with sub_fits():
        small: Any = model_of(model.recipe.with_formula(alone).fit(model.training_data.requiring(terms.variables)))
        scenarios = Scenarios(small)
        in_refit = scenarios.named(predictor.name)
        in_refit = in_refit.as_number() if predictor.levels is None else in_refit
        effects = list(effects_for(scenarios, in_refit, [Change(each.low, each.high, each.units) for each in changes]))
        return compared(small, scenarios, effects[: len(changes)], level, method)


def _cells(line: Line, crude: EffectEstimate | None, counts: list[str]) -> list[Any]:
    cells = [line.words, *map(line.count_cell, counts)]
    for comparison in (crude, line.comparison):
        cells += [None, None] if comparison is None else [comparison.cell, comparison.p_cell]
    return cells


def _frame(
    model: RegressionModel, lines: list[list[Line]], crude: list[list[EffectEstimate | None]], counts: list[str]
) -> pd.DataFrame:
    names = list(dict.fromkeys(["n", "events", *counts]))
    absent = EffectEstimate(np.nan)
    rows = [
        [*(line.counts.get(name, np.nan) for name in names), *(ratio or absent)[:4], *(line.comparison or absent)[:4]]
        for of_equation, ratios in zip(lines, crude)
        for line, ratio in zip(of_equation, ratios)
        if line.key is not None
    ]
    keys = [line.key for line in lines[0] if line.key is not None]
    return model.table(dict(zip([*names, *RATIOS], np.transpose(rows))), keys)
