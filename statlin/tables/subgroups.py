"""The effect of one predictor within subgroups, with tests of interaction."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statlin.errors import StatlinError
from statlin.inference.contrasts import ratio_column
from statlin.inference.effects import Effect, effects_of
from statlin.inference.interactions import interaction_p, uses_likelihood, with_interaction
from statlin.inference.regression import RegressionModel, regression_of
from statlin.inference.scenarios import Predictor, Scenarios
from statlin.inference.wording import Wording
from statlin.reports import P, Part, Report, Table
from statlin.tables.counts import count_cases, notes_on_counts
from statlin.tables.lines import INDENT, Line, compared, comparison_name, short_heading
from statlin.tables.paper import PaperTable

OPPOSITES = {">": "<=", ">=": "<", "<": ">=", "<=": ">"}


class ForestLines(NamedTuple):
    """What the report and the forest plot both show."""

    lines: list[Line]
    columns: dict[str, list[Any]]  # a cell for each line, by heading
    axis_label: str


@dataclass(frozen=True, eq=False, repr=False)
class Subgroups(PaperTable):
    """An effect within subgroups: a report, with its numbers in ``table``. ``sl.plot.subgroups`` draws it.

    Examples
    --------
    >>> result = sl.subgroups(sl.logit("chd ~ famhist", heart), "famhist", by="age > 50")
    >>> result.table["n"].tolist()
    [290.0, 172.0]
    """

    layout: ForestLines

    _internal = frozenset({"layout"})


class Row(NamedTuple):
    """A line, with what else belongs on it."""

    line: Line
    arms: tuple[Line, ...] = ()  # the counts at the level that is compared, and at the reference
    p_interaction: float = np.nan
    key: tuple[Any, ...] | None = None  # its label in the frame


def subgroups(
    fit: Any,
    treatment: str,
    by: str | Collection[str],
    *,
    per: Any = None,
    labels: Mapping[str, str] | None = None,
    level: float = 0.95,
) -> Subgroups:
    """The effect of one predictor within subgroups, and a test of whether it differs between them.

    The model is refitted once for each of ``by``, with that variable and its interaction with the treatment.
    The test is of the likelihood ratio, or Wald's for robust, survey and pooled fits.

    Parameters
    ----------
    fit : model
        A regression. If its link gives no ratios, the effects are differences.
    treatment : str
        A predictor of the model.
    by : str or list of str
        Factors, or expressions that make them, such as ``"age > 50"``. They need not be in the model.
    per : number or pair, optional
        For a numeric treatment, the change in it, as in ``odds_ratios``.
    labels : mapping, optional
        Other words for variables and levels, as in ``sl.odds_table``.
    level : float

    Examples
    --------
    >>> fit = sl.logit("chd ~ famhist + age + ldl", heart)
    >>> sl.subgroups(fit, "famhist", by=["age > 50", "sbp > 140"]).table["odds_ratio"].round(1).tolist()
    [1.8, 3.4, 2.4, 2.5]
    """
    model = regression_of(fit, "subgroups")
    names: list[Any] = list(by) if pd.api.types.is_list_like(by) else [by]
    if not names or not all(isinstance(name, str) for name in names):
        raise StatlinError('by= takes the names of factors or expressions, as in ["sex", "age > 50"].')
    scenarios = Scenarios(model)
    predictor = scenarios.named(treatment)
    if per is not None and not isinstance(per, Mapping):
        per = {predictor.name: per}
    changes = [effect for effect in effects_of(scenarios, per) if effect.predictor.key == predictor.key]
    refits = {name: with_interaction(model, predictor, name) for name in names}
    wording = Wording.of(scenarios, labels)

    blocks = [] if changes[0].given else [_overall(model, wording, changes, level)]
    for name, (larger, factor) in refits.items():
        blocks.append(_within(larger, replace(wording, scenarios=Scenarios(larger)), changes, name, factor, level))
    rows = []
    for k in range(len(model.estimates.coef)):
        if model.equations is not None:
            rows.append(Row(Line(wording.subject(k))))
        rows += [row for block in blocks for row in block[k]]

    layout = _layout(model, wording, changes, rows, level)
    cells = zip((line.words for line in layout.lines), *layout.columns.values())
    parts = [Table(["", *layout.columns], list(cells)), *_notes(model, wording, refits, rows)]
    title = f"{comparison_name(model)}s of {wording.response} for {_contrast_words(wording, changes)}, by subgroup"
    return Subgroups(_frame(model, rows), Report(title, parts), layout)


def _overall(model: RegressionModel, wording: Wording, changes: list[Effect], level: float) -> list[list[Row]]:
    """For each equation, the rows of the fit as it was given."""
    treatment = changes[0].predictor
    counts = count_cases(wording.scenarios, [treatment] if treatment.levels else [])
    return [
        list(
            _group_rows(
                wording, "Overall", None, changes, of_equation, {name: values[k] for name, values in counts.items()}
            )
        )
        for k, of_equation in enumerate(compared(model, wording.scenarios, changes, level, None))
    ]


def _within(
    model: RegressionModel, wording: Wording, overall: list[Effect], name: str, factor: Predictor, level: float
) -> list[list[Row]]:
    """For each equation, a heading and the rows of each level of one factor."""
    scenarios, levels = wording.scenarios, factor.levels or ()
    treatment = scenarios.named(overall[0].predictor.name)
    treatment = treatment if overall[0].predictor.levels else treatment.as_number()
    changes = list({change.high: change._replace(predictor=treatment) for change in overall}.values())
    effects = []
    for group in levels:
        for change in changes:
            setting = {treatment.key: [change.low, change.high], factor.key: [group, group]}
            low, high = scenarios.rows(setting, [treatment.key]).block().full().T
            effects.append(change._replace(given=((factor, group),), row=high - low))
    counts = count_cases(scenarios, [factor, treatment] if treatment.levels else [factor])
    p = interaction_p(model, treatment, factor)
    heading, level_words = _subgroup_words(wording, name, factor)

    blocks = []
    for k, comparisons in enumerate(compared(model, scenarios, effects, level, None)):
        rows = [Row(Line(heading), p_interaction=p)]
        for i, group in enumerate(levels):
            of_level = comparisons[i * len(changes) : (i + 1) * len(changes)]
            tallies = {key: values[k, i] for key, values in counts.items()}
            group_rows = _group_rows(wording, INDENT + level_words[i], (name, group), changes, of_level, tallies)
            rows += [row._replace(p_interaction=p) if row.key else row for row in group_rows]
        blocks.append(rows)
    return blocks


def _subgroup_words(wording: Wording, name: str, factor: Predictor) -> tuple[str, list[str]]:
    """A variable's heading, and the words for its levels. "age > 50" becomes "age", over "<= 50" and "> 50"."""
    threshold = re.fullmatch(r"\s*([\w.]+)\s*([<>]=?)\s*(-?[\d.]+)\s*", name)
    if threshold is None or name in wording.labels:
        levels = [wording.value(factor, level) for level in factor.levels or ()]
        return wording.labels.get(name, wording.name(factor)), levels
    column, comparison, number = threshold.groups()
    return wording.column(column), [
        f"{comparison if holds else OPPOSITES[comparison]} {number}" for holds in factor.levels or ()
    ]


def _group_rows(
    wording: Wording, words: str, key: Any, changes: list[Effect], comparisons: list[Any], counts: dict[str, Any]
) -> Iterator[Row]:
    """The row of one subgroup, or a row for each change in a treatment with several."""
    treatment = changes[0].predictor
    counts = {name: values for name, values in counts.items() if name != "weighted_share"}
    if len(changes) > 1:
        yield Row(Line(words))
    for position, (change, comparison) in enumerate(zip(changes, comparisons), start=1):
        places = [position, 0] if treatment.levels else []
        arms = tuple(Line("", counts={name: values[place] for name, values in counts.items()}) for place in places)
        totals = {name: float(np.sum(values[places] if places else values)) for name, values in counts.items()}
        if len(changes) == 1:
            yield Row(Line(words, None, totals, comparison), arms, key=key)
        else:
            indented = (2 * INDENT if key else INDENT) + wording.value(treatment, change.high)
            yield Row(Line(indented, None, totals, comparison), arms, key=(*key, change.high) if key else None)


def _contrast_words(wording: Wording, changes: list[Effect]) -> str:
    change = changes[0]
    if all(other.high == change.high for other in changes):
        return wording.change(change)
    return f"{wording.name(change.predictor)} (vs {wording.value(change.predictor, change.low)})"


def _layout(
    model: RegressionModel, wording: Wording, changes: list[Effect], rows: list[Row], level: float
) -> ForestLines:
    lines, treatment = [row.line for row in rows], changes[0].predictor
    counted = next(line for line in lines if line.counts).fraction_heading
    columns: dict[str, list[Any]] = {counted: [line.fraction for line in lines]}
    if treatment.levels:
        names = [wording.value(treatment, level) for level in treatment.levels]
        arms = [names[1] if len(names) == 2 else "each level", names[0]]
        columns = {
            f"{counted}, {arm}": [row.arms[i].fraction if row.arms else None for row in rows]
            for i, arm in enumerate(arms)
        }
    columns[short_heading(model, level, is_first=True)] = [
        None if line.comparison is None else line.comparison.cell for line in lines
    ]
    tested = [not row.line.counts and not np.isnan(row.p_interaction) for row in rows]
    columns["p interaction"] = [P(row.p_interaction) if shown else None for row, shown in zip(rows, tested)]
    return ForestLines(lines, columns, f"{comparison_name(model)} for {_contrast_words(wording, changes)}")


def _frame(model: RegressionModel, rows: list[Row]) -> pd.DataFrame:
    name = "estimate" if model.estimates.outcome.ratio_name is None else ratio_column(model)
    rows, records = [row for row in rows if row.key], []
    for row in rows:
        record = dict(row.line.counts)
        for arm, suffix in zip(row.arms, ("exposed", "reference")):
            record |= {f"{key}_{suffix}": value for key, value in arm.counts.items()}
        record |= dict(zip((name, "lower", "upper", "p"), row.line.comparison or ()))
        records.append(record | {"p_interaction": row.p_interaction})
    keys: list[Any] = [row.key for row in rows[: len(rows) // len(model.estimates.coef)]]
    # Levels of different factors, such as True and 1, stay apart as text.
    keys = [tuple(map(str, key)) for key in keys]
    index = pd.MultiIndex.from_tuples(keys, names=["variable", "level", "treatment"][: len(keys[0])])
    return model.table({key: values.to_numpy() for key, values in pd.DataFrame(records).items()}, index)


def _notes(
    model: RegressionModel, wording: Wording, refits: Mapping[str, tuple[RegressionModel, Predictor]], rows: list[Row]
) -> list[Part]:
    test = "the likelihood ratio" if uses_likelihood(model) else "Wald's statistic"
    notes: list[Part] = [
        f"Each variable's subgroups come from {model.recipe.formula}, with that variable and its interaction added.",
        f"The test of interaction is by {test}. It is not adjusted for the number of variables.",
    ]
    if any(np.isnan(row.p_interaction) for row in rows if row.key):
        notes.append("There is no test where the data leave a subgroup's effect infinite or open.")
    notes += notes_on_counts(model)
    for name, (larger, _) in refits.items():
        if lost := model.summary.nobs - larger.summary.nobs:
            notes.append(f"{wording.column(name)} is missing in {lost:,g} of the fit's rows, which its subgroups omit.")
    return [*notes, *model.remarks.notes]
