"""One model over a grid of its options."""

import copy
import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statlin.data.sources import as_source
from statlin.errors import StatlinError
from statlin.evaluation.predictors import Predictor
from statlin.progress import progress
from statlin.reports import Report, Table
from statlin.resampling.cross_validation import check_model, held_out, warn_of_folds
from statlin.resampling.folds import assign_folds
from statlin.resampling.results import HEADINGS, Results, main_loss, notes_on, standard_error, units_of

MOST_GRID_POINTS = 10_000
MOST_SHOWN = 60


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Results):
    """Error over a grid of options.

    Attributes
    ----------
    table : DataFrame
        A row for each point: its options, ``training_error``, and ``test_error`` or ``cv_error`` with its ``se``.
    best : dict
        The options with the least held-out error; of equals, the first.
    best_fit : model
        The fit with those options.

    Examples
    --------
    >>> sl.tune(sl.lda("y ~ .", train), test, rank=range(1, 11)).best
    {'rank': 2}
    """

    best_fit: Any
    parameters: tuple[str, ...]

    @property
    def best(self) -> dict[str, Any]:
        return {name: copy.copy(self.best_fit.recipe.options[name]) for name in self.parameters}

    def _report(self) -> Report:
        shown, caption = self._table, ""
        if len(shown) > MOST_SHOWN:
            shown, caption = shown.nsmallest(MOST_SHOWN, self.criterion), f"The best {MOST_SHOWN} of {len(shown):,}"
        size = len(self.parameters)
        rows = [[*map(_option, row[:size]), *row[size:]] for row in shown.itertuples(index=False)]
        table = Table([HEADINGS.get(name, name) for name in shown], rows, caption, labels=0)
        advice = "The least of many errors is optimistic: judge the choice on rows that played no part here."
        return Report(self.best_fit._title("Tuning"), [*self.notes, table, f"Best: {_words(self.best)}.", advice])


def tune(
    fit: Predictor, test: Any = None, *, folds: Any = 10, groups: Any = None, seed: int = 0, **grid: Any
) -> Tuning:
    """Refit over a grid of options, and find the least test or cross-validated error.

    Parameters
    ----------
    fit : model
    test : frame, optional
        Without it, every point is cross-validated on the same folds.
    folds, groups, seed
        As in `cross_validate`.
    **grid
        Values for any of the fitter's keywords, such as ``alpha=`` or ``rank=``. All combinations are tried.

    Examples
    --------
    >>> sl.tune(sl.rda("y ~ .", train), test, alpha=[0, 0.5, 0.9, 1]).best
    {'alpha': 0.9}
    """
    check_model(fit)
    axes = [_values(given) for given in grid.values()]
    if not grid or not 0 < np.prod([len(axis) for axis in axes], dtype=float) <= MOST_GRID_POINTS:
        raise StatlinError(f"tune needs a grid of 1 to {MOST_GRID_POINTS:,} points, as in alpha=[0, 0.5, 1].")
    if grid.keys() & {"formula", "data"}:
        raise StatlinError("tune varies a fitter's keywords. For other formulas, use sl.compare.")
    points = [dict(zip(grid, values)) for values in itertools.product(*axes)]
    fits = [_refit(fit, point) for point in progress(points, len(points), "Tuning")]
    if len({(each.sample.summary.rows, each.sample.summary.total_weight) for each in [fit, *fits]}) > 1:
        raise StatlinError("The grid changes the rows or their weights, so the errors cannot be compared.")
    if test is None:
        held, criterion = held_out(fits, assign_folds(fit.sample, folds, groups, seed)), "cv_error"
    else:
        test = as_source(test)
        held, criterion = (each.evaluate(test) for each in fits), "test_error"
    rows, summaries = [], []
    for found, model in zip(held, fits):  # one evaluation at a time, as each holds every row's scores
        rows.append({"training_error": model.evaluate().means.iloc[0], criterion: found.means.iloc[0]})
        if (scored := found.scored) is not None:
            rows[-1]["se"] = standard_error(scored, main_loss(scored), units_of(fit, test, groups, scored))
        summaries.append(replace(found, scored=None, totals=replace(found.totals, counts=None, squares=None)))
    warn_of_folds(summaries)
    options = pd.DataFrame({name: _column([point[name] for point in points]) for name in grid})
    results = options.join(pd.DataFrame(rows))
    failed = np.array([len(each.failures) for each in summaries])
    results.loc[failed > failed.min(), results.columns[len(grid) + 1 :]] = np.nan  # these errors are on other rows
    best = fits[int(results[criterion].round(12).argmin())]
    return Tuning(results, criterion, notes_on(summaries), best, tuple(grid))


def _refit(fit: Predictor, point: dict[str, Any]) -> Predictor:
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
