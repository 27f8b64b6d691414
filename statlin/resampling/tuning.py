"""One model over a grid of its options."""

import copy
import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statlin.core.model import Model, model_of
from statlin.data.sources import as_source
from statlin.errors import StatlinError
from statlin.evaluation.scored import Evaluation
from statlin.evaluation.scoring import evaluate, rule_for
from statlin.progress import progress
from statlin.reports import Report, Table
from statlin.resampling.comparison import with_groups
from statlin.resampling.cross_validation import held_out, warn_of_folds
from statlin.resampling.driver import Resampler
from statlin.resampling.results import (
    HEADINGS,
    RankedFits,
    best_of,
    by_entry,
    choose_metric,
    clipped_cases,
    error_name,
    notes_on,
    standard_error,
    value_of,
)

MOST_GRID_POINTS = 10_000
MOST_SHOWN = 60


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(RankedFits):
    """Error over a grid of options.

    Attributes
    ----------
    table : DataFrame
        A row for each point: its options, ``training_error``, and ``test_error`` or ``cv_error`` with its ``se``.
        Then comes a column for the metric, with its ``metric_se``.
    parameters : tuple of str
        The names of the options that were varied.
    metric : str
        What the points are ranked by.
    best : dict
        The options with the best held-out metric; of equals, the first.
    best_fit : model
        The fit with those options.

    Examples
    --------
    >>> sl.tune(sl.lda("y ~ .", train), test, metric="error_rate", rank=range(1, 11)).best
    {'rank': 2}
    """

    best_fit: Any
    parameters: tuple[str, ...]

    @property
    def best(self) -> dict[str, Any]:
        return {name: copy.copy(model_of(self.best_fit).recipe.options[name]) for name in self.parameters}

    def _report(self) -> Report:
        shown = self._table
        caption = ""
        size = len(self.parameters)
        ties = len(best_of(shown[self.metric], self.metric))
        if len(shown) > MOST_SHOWN:
            ranked = shown.sort_values(self.metric, ascending=self.metric != "auc", kind="stable")
            shown, caption = ranked.head(MOST_SHOWN), f"The best {MOST_SHOWN} of {len(shown):,}"
        if self.metric in ("error_rate", "mse"):  # the held-out error is the metric
            shown = shown.drop(columns=[self.metric, "metric_se"], errors="ignore")
        rows = [[*map(_option, row[:size]), *row[size:]] for row in shown.itertuples(index=False)]
        table = Table([HEADINGS.get(name, name) for name in shown], rows, caption, labels=0)
        best = f"Best: {_words(self.best)}" + (f", the first of {ties:,} that tie." if ties > 1 else ".")
        advice = "The best of many looks better than it is: judge the choice on rows that played no part here."
        return Report(model_of(self.best_fit).title("Tuning"), [*self._notes, table, best, advice])


def tune(
    fit: Any,
    test: Any = None,
    *,
    metric: str | None = None,
    folds: Any = None,
    groups: Any = None,
    seed: int = 0,
    threshold: float | None = None,
    costs: Any = None,
    **grid: Any,
) -> Tuning:
    """Refit over a grid of options, and find the best on test or cross-validated rows.

    Parameters
    ----------
    fit : model
    test : frame, optional
        Without it, every point is cross-validated on the same folds.
    metric : str, optional
        As in `compare`.
    folds, groups, seed, threshold, costs
        As in `cross_validate`.
    **grid
        Values for any of the fitter's keywords, such as ``alpha=`` or ``rank=``. All combinations are tried.

    Examples
    --------
    >>> sl.tune(sl.rda("y ~ .", train), test, metric="error_rate", alpha=[0, 0.5, 0.9, 1]).best
    {'alpha': 0.9}
    """
    training = model_of(fit).training
    axes = [_values(given) for given in grid.values()]
    if not grid or not 0 < np.prod([len(axis) for axis in axes], dtype=float) <= MOST_GRID_POINTS:
        raise StatlinError(f"tune needs a grid of 1 to {MOST_GRID_POINTS:,} points, as in alpha=[0, 0.5, 1].")
    if grid.keys() & {"formula", "data"}:
        raise StatlinError("tune varies a fitter's keywords. For other formulas, use sl.compare.")
    points = [dict(zip(grid, values)) for values in itertools.product(*axes)]
    fits = [_refit(fit, point) for point in progress(points, len(points), "Tuning")]
    models = [model_of(each) for each in fits]
    data = [training.summary, *(model.summary for model in models)]
    if len({(summary.rows, summary.total_weight) for summary in data}) > 1:
        raise StatlinError("The grid changes the rows or their weights, so the errors cannot be compared.")
    metric = choose_metric(models, metric, costs)
    if test is None:
        leader = Resampler(training, groups)
        assigned = leader.folds(folds, seed)
    else:
        test = as_source(test)

    def held_out_of(model: Model, rule: Any) -> Evaluation:
        if test is not None:
            return with_groups(evaluate(model, test, rule), test, groups)
        resampler = leader if model.training is training else Resampler(model.training, groups)
        return held_out(model, resampler, resampler.folds_like(leader, assigned), rule)

    rows = []
    summaries = []
    clipped = 0.0
    for model in progress(models, len(models), "Tuning"):  # one evaluation at a time, as each holds every row's scores
        rule = rule_for(model, threshold, costs)
        held = held_out_of(model, rule)
        rows.append({"training_error": evaluate(model, None, rule).means[error_name(held)], **_figures(held, metric)})
        clipped = max(clipped, clipped_cases(held, metric))
        summaries.append(replace(held, scored=None, totals=replace(held.totals, tally=None, histograms=())))
    warn_of_folds(summaries)
    options = pd.DataFrame({name: _column([point[name] for point in points]) for name in grid})
    results = options.join(pd.DataFrame(rows))
    failed = np.array([len(each.failures) for each in summaries])
    results.loc[failed > failed.min(), results.columns[len(grid) + 1 :]] = np.nan  # these errors are on other rows
    best = fits[best_of(results[metric], metric)[0]]
    return Tuning(results, metric, notes_on(summaries, metric, clipped), best, tuple(grid))


def _figures(held: Evaluation, metric: str) -> dict[str, float]:
    """The held-out error and the metric, each with its standard error if the rows are in memory."""
    error = error_name(held)
    figures = {}
    for name, column, se in (
        (error, "test_error" if held.kind == "test" else "cv_error", "se"),
        (metric, metric, "metric_se"),
    ):
        figures[column] = value_of(held, name)
        if held.scored is not None:
            figures[se] = standard_error(held.scored, by_entry(held, name), name)
    return figures


def _refit(fit: Any, point: dict[str, Any]) -> Any:
    try:
        return fit.update(**point)
    except StatlinError as error:
        raise type(error)(f"At {_words(point)}: {error}") from None


def _words(point: dict[str, Any]) -> str:
    return ", ".join(f"{name} = {_option(value)}" for name, value in point.items())


def _column(values: list[Any]) -> pd.Series:
    """Options as a column, in which None stays None."""
    return pd.Series(values, dtype=object if any(value is None for value in values) else None)


def _option(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _values(given: Any) -> list[Any]:
    if isinstance(given, Mapping) or not pd.api.types.is_list_like(given):
        return [given]
    return [value.item() if isinstance(value, np.generic) else value for value in given]
