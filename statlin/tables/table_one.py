"""The first table of a paper: the variables, described overall and by group."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import StatlinError, counted, suggestion
from statlin.formula.values import Factor, date_words
from statlin.numerics.blocks.block import Array
from statlin.reports import Measurement, Percent, Report, Table, Text, count
from statlin.reports.labels import checked_labels
from statlin.tables.cohort import Cohort, CohortVariable
from statlin.tables.descriptive import NumberSummary, difference_of_means, difference_of_shares, skewness
from statlin.tables.paper import PaperTable

STATISTICS = ["n", "share", "mean", "sd", "median", "q1", "q3", "missing"]
SKEWED = 1.0  # beyond this skewness, the median describes a variable better than the mean


@dataclass(frozen=True)
class Characteristic:
    """A row of the table, with a cell and some statistics for all rows and then for each group."""

    words: str
    cells: list[Any]
    key: str | None = None  # its label in the frame, if it has a row there
    statistics: list[dict[str, float]] | None = None
    smd: float = np.nan


def table_one(
    formula: str,
    data: Any,
    *,
    median: bool | str | Collection[str] | None = None,
    labels: Mapping[str, str] | None = None,
    freq: Any = None,
    sampling_weights: Any = None,
    subset: Any = None,
    env: Mapping[str, Any] | None = None,
) -> PaperTable:
    """Means or medians, counts and shares, missing values and standardised differences, overall and by group.

    Each variable is described on all the rows that have it.

    Parameters
    ----------
    formula : str
        The groups to the left of the ``~``, if there are any, and the variables to its right.
    data : frame
    median : bool or list of str, optional
        The variables to show as median and quartiles rather than mean and SD; True for all, False for none.
        By default, those whose skewness is beyond 1 or -1.
    labels : mapping, optional
        Other words for variables, as ``{"sbp": "Blood pressure"}``, or for levels and groups,
        as ``{"chd[1]": "Cases"}``.
    freq, sampling_weights, subset, env
        As in ``sl.logit``. Sampling weights apply to means, quantiles and shares, and not to counts.

    Examples
    --------
    >>> first = sl.table_one("chd ~ age + famhist", heart)
    >>> print(round(first.table.loc["age", ("chd = 1", "mean")], 1))
    50.3
    """
    cohort = Cohort.read(formula, data, freq=freq, sampling_weights=sampling_weights, subset=subset, env=env)
    named = [*cohort.variables, *([cohort.by] if cohort.by else [])]
    labels = checked_labels(labels, [name for variable in named for name in variable.names], cohort.data_columns)
    with_median = _with_median(cohort, median)

    sizes = [{"n": cohort.counts[rows].sum(), "share": cohort.share(rows)} for rows in cohort.columns]
    lines = [Characteristic("n", [count(size["n"]) for size in sizes], "(all)", sizes)]
    for variable in cohort.variables:
        if isinstance(variable.values, Factor):
            lines += _factor_lines(cohort, variable, labels)
        else:
            lines.append(_number_line(cohort, variable, labels, variable.name in with_median))
        missing = [count(cohort.counts[rows][variable.missing[rows]].sum()) for rows in cohort.columns]
        if missing[0]:
            lines.append(Characteristic("  Missing", missing))
    return PaperTable(_frame(cohort, lines), _report(cohort, lines, labels))


def _with_median(cohort: Cohort, median: Any) -> list[str]:
    """The names of the variables to describe by their quartiles."""
    numeric = {each.name: each for each in cohort.variables if not isinstance(each.values, Factor)}
    if median is None:
        return [name for name, variable in numeric.items() if _is_skewed(variable, cohort.weights)]
    if isinstance(median, bool):
        return list(numeric) if median else []
    names = list(median) if pd.api.types.is_list_like(median) else [median]
    for name in names:
        if not isinstance(name, str) or name not in numeric:
            raise StatlinError(f"median= names {name!r}, which is no numeric variable.{suggestion(name, numeric)}")
    return names


def _is_skewed(variable: CohortVariable, weights: Array) -> bool:
    known = ~variable.missing
    return abs(skewness(np.asarray(variable.values)[known], weights[known])) > SKEWED


def _number_line(
    cohort: Cohort, variable: CohortVariable, labels: Mapping[str, str], with_median: bool
) -> Characteristic:
    summaries, statistics = [], []
    for rows in cohort.columns:
        known = rows[~variable.missing[rows]]
        n = cohort.counts[known].sum()
        summary = NumberSummary.of(np.asarray(variable.values)[known], cohort.weights[known], n)
        summaries.append(summary)
        statistics.append({"n": n, "missing": cohort.counts[rows].sum() - n, **summary._asdict()})

    def cell(summary: NumberSummary) -> Text | None:
        if np.isnan(summary.mean):
            return None
        quartiles = [summary.median, summary.q1, summary.q3]
        if variable.is_date:
            return Text("{} ({} to {})", *(date_words(np.floor(days)) for days in quartiles))
        overall = summaries[0]
        if with_median:
            spread = overall.q3 - overall.q1 or overall.sd
            return Text("{} ({} to {})", *(Measurement(value, spread) for value in quartiles))
        sd = "-" if np.isnan(summary.sd) else Measurement(summary.sd, overall.sd)
        return Text("{} ({})", Measurement(summary.mean, overall.sd), sd)

    shown = "median (Q1 to Q3)" if with_median or variable.is_date else "mean (SD)"
    smd = difference_of_means(summaries[1:]) if cohort.has_comparison else np.nan
    return Characteristic(
        f"{variable.words(labels)}, {shown}", list(map(cell, summaries)), variable.name, statistics, smd
    )


def _factor_lines(cohort: Cohort, variable: CohortVariable, labels: Mapping[str, str]) -> list[Characteristic]:
    """A heading, then a line for each level. Shares are among the rows that have a value."""
    factor = variable.values
    assert isinstance(factor, Factor)

    def tally(amounts: Array) -> Array:
        """A row for each column of the table: the missing, then each level."""
        size = len(factor.levels) + 1
        return np.array([np.bincount(factor.codes[rows] + 1, amounts[rows], size) for rows in cohort.columns])

    counts, weights = tally(cohort.counts), tally(cohort.weights)[:, 1:]
    with np.errstate(invalid="ignore"):
        shares = weights / weights.sum(axis=1, keepdims=True)
    smd = difference_of_shares(list(shares[1:])) if cohort.has_comparison else np.nan
    totals = [{"n": row[1:].sum(), "missing": row[0]} for row in counts]
    lines = [Characteristic(f"{variable.words(labels)}, n (%)", [None] * len(totals), variable.name, totals, smd)]
    for k, level in enumerate(factor.levels):
        pairs = list(zip(counts[:, k + 1], shares[:, k]))
        cells = [None if np.isnan(share) else Text("{} ({})", count(n), Percent(share)) for n, share in pairs]
        key = f"{variable.name}[{level}]"
        lines.append(
            Characteristic(
                f"  {variable.level_words(level, labels) or level}",
                cells,
                key,
                [{"n": n, "share": share} for n, share in pairs],
            )
        )
    return lines


def _frame(cohort: Cohort, lines: list[Characteristic]) -> pd.DataFrame:
    keyed = [line for line in lines if line.statistics]
    index = [line.key for line in keyed]
    by_column = zip(*(line.statistics or () for line in keyed))
    parts = [pd.DataFrame(list(statistics), index, STATISTICS, dtype=float) for statistics in by_column]
    frame = pd.concat(parts, axis=1, keys=cohort.keys)
    if cohort.has_comparison:
        frame["smd", ""] = [line.smd for line in keyed]
    return frame


def _report(cohort: Cohort, lines: list[Characteristic], labels: Mapping[str, str]) -> Report:
    header = ["", *cohort.headings(labels)]
    rows = [[line.words, *line.cells] for line in lines]
    notes = []
    if cohort.has_comparison:
        header.append("SMD")
        rows = [[*row, None if np.isnan(line.smd) else line.smd] for row, line in zip(rows, lines)]
        averaged = ", averaged over the pairs of groups" if len(cohort.columns) > 3 else ""
        notes.append(f"SMD is the absolute standardised mean difference{averaged}.")
    if any(variable.missing.any() for variable in cohort.variables):
        notes.append("Each variable is described on the rows that have it.")
    if cohort.is_weighted:
        notes.append("Counts are unweighted. Everything else uses the sampling weights.")
    notes += [f"{counted(n, 'row')} dropped for missing values of {name}." for name, n in cohort.dropped.items()]
    title = f"Characteristics by {cohort.by.words(labels)}" if cohort.by else "Characteristics"
    return Report(title, [Table(header, rows), *notes])
