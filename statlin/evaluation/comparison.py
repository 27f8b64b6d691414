"""Several fits on the same held-out rows: a grid of options, or different models."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statlin.data.sources import as_source
from statlin.errors import StatlinError, counted
from statlin.evaluation.cross_validation import check_model, held_out, warn_of_folds
from statlin.evaluation.folds import assign_folds, progress, row_labels
from statlin.evaluation.predictors import Predictor
from statlin.evaluation.ranking import variance_of_mean
from statlin.evaluation.scored import Evaluation, Scored
from statlin.numerics.block import Array
from statlin.report import Interval, P, Report, Reportable, Table, count
from statlin.significance import critical_value, ratio, two_sided_p

MOST_GRID_POINTS = 10_000
MOST_SHOWN = 60
_HEADINGS = {"training_error": "Training error", "test_error": "Test error", "cv_error": "CV error", "se": "SE"}
_HEADINGS |= {"training_errors": "Count", "errors": "Count", "log_loss": "Log loss", "auc": "AUC"}


@dataclass(frozen=True, eq=False, repr=False)
class _Results(Reportable):
    results: pd.DataFrame
    criterion: str
    notes: Sequence[str]

    @property
    def table(self) -> pd.DataFrame:
        return self.results.copy()


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(_Results):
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
        return {name: self.best_fit.recipe.options[name] for name in self.parameters}

    def _report(self) -> Report:
        best = ", ".join(f"{name} = {_option(value)}" for name, value in self.best.items())
        shown, caption = self.results, ""
        if len(shown) > MOST_SHOWN:
            shown, caption = shown.nsmallest(MOST_SHOWN, self.criterion), f"The best {MOST_SHOWN} of {len(shown):,}"
        size = len(self.parameters)
        rows = [[*map(_option, row[:size]), *row[size:]] for row in shown.itertuples(index=False)]
        table = Table([_HEADINGS.get(name, name) for name in shown], rows, caption, labels=0)
        advice = "The least of many errors is optimistic: judge the choice on rows that played no part here."
        return Report(self.best_fit._title("Tuning"), [*self.notes, table, f"Best: {best}.", advice])


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(_Results):
    """Models side by side.

    Attributes
    ----------
    table : DataFrame
        A row for each model: ``training_error``, ``test_error`` or ``cv_error``, for classifiers the counts of
        errors, ``log_loss`` and ``auc``, and the paired ``difference`` from the best with ``lower``, ``upper``
        and ``p``.
    best : str
        The name of the model with the least held-out error.

    Examples
    --------
    >>> sl.compare({"LDA": sl.lda("y ~ .", train), "QDA": sl.qda("y ~ .", train)}, test).best
    'QDA'
    """

    @property
    def best(self) -> Any:
        return self.results[self.criterion].round(12).idxmin()

    def _report(self) -> Report:
        order = ("training_error", "training_errors", self.criterion, "errors", "log_loss", "auc")
        shown = [column for column in order if column in self.results and self.results[column].notna().any()]
        rows = []
        for name, row in self.results.iterrows():
            cells = [None if np.isnan(row[c]) else count(row[c]) if c.endswith("errors") else row[c] for c in shown]
            paired = [row["difference"], Interval(row["lower"], row["upper"]), P(row["p"])]
            rows.append([str(name), *cells, *(["best", None, None] if name == self.best else paired)])
        header = ["", *(_HEADINGS[column] for column in shown), "Difference", "95% CI", "p-value"]
        return Report("Comparison of models", [*self.notes, Table(header, rows)])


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
    axes = [_values(given) for given in grid.values()]
    if not grid or not 0 < np.prod([len(axis) for axis in axes], dtype=float) <= MOST_GRID_POINTS:
        raise StatlinError(f"tune needs a grid of 1 to {MOST_GRID_POINTS:,} points, as in alpha=[0, 0.5, 1].")
    if grid.keys() & {"formula", "data"}:
        raise StatlinError("tune varies a fitter's keywords. For other formulas, use sl.compare.")
    points = [dict(zip(grid, values)) for values in itertools.product(*axes)]
    fits = [check_model(fit).update(**point) for point in progress(points, len(points), "Tuning")]
    if len({(each.sample.survey.rows, each.sample.survey.total_weight) for each in [fit, *fits]}) > 1:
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
            rows[-1]["se"] = _standard_error(scored, _main_loss(scored), _units(fit, test, groups, scored))
        summaries.append(replace(found, scored=None, totals=replace(found.totals, counts=None, squares=None)))
    warn_of_folds(summaries)
    options = pd.DataFrame({name: _column([point[name] for point in points]) for name in grid})
    results = options.join(pd.DataFrame(rows))
    failed = np.array([len(each.failures) for each in summaries])
    results.loc[failed > failed.min(), results.columns[len(grid) + 1 :]] = np.nan  # these errors are on other rows
    best = fits[int(results[criterion].round(12).argmin())]
    return Tuning(results, criterion, _notes(summaries), best, tuple(grid))


def _column(values: list[Any]) -> pd.Series:
    """Options as a column, in which None stays None."""
    return pd.Series(values, dtype=object if any(value is None for value in values) else None)


def _option(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _values(given: Any) -> list[Any]:
    if isinstance(given, Mapping) or not pd.api.types.is_list_like(given):
        return [given]
    return [value.item() if isinstance(value, np.generic) else value for value in given]


def compare(
    fits: Mapping[Any, Predictor], test: Any = None, *, folds: Any = 10, groups: Any = None, seed: int = 0
) -> Comparison:
    """Set models side by side on the rows that all of them can score.

    Parameters
    ----------
    fits : mapping
        From a name to a fit. All must model the same response.
    test : frame, optional
        Without it, the models are cross-validated on the same folds, and must have been fitted to one frame.
    folds, groups, seed
        As in `cross_validate`. With ``groups``, the uncertainty treats each group as one unit.

    Examples
    --------
    >>> sl.compare({"LDA": sl.lda("y ~ .", train), "QDA": sl.qda("y ~ .", train)}, test).table["errors"].tolist()
    [257, 244]
    """
    if not isinstance(fits, Mapping) or not fits:
        raise StatlinError('compare takes a mapping from names to fits, as in {"LDA": a, "QDA": b}.')
    models = [check_model(fit) for fit in fits.values()]
    responses = [model.sample.design.response for model in models]
    if len({(response.name, frozenset(response.classes)) for response in responses}) > 1:
        raise StatlinError("The fits must model the same response, with the same classes.")
    if test is None:
        held, criterion = _on_shared_folds(models, folds, groups, seed), "cv_error"
    else:
        test = as_source(test).in_memory("A paired comparison")
        held, criterion = [model.evaluate(test) for model in models], "test_error"
    held, scores = _on_shared_rows(held)
    training = [model.evaluate() for model in models]
    columns: dict[str, Any] = {"training_error": [each.means.iloc[0] for each in training]}
    columns[criterion] = [each.means.iloc[0] for each in held]
    if responses[0].classes:
        columns |= {"training_errors": [each.errors for each in training], "errors": [each.errors for each in held]}
        columns["log_loss"] = [each.means.get("log_loss", np.nan) for each in held]
    if len(responses[0].classes) == 2 and np.ptp(scores[0].actual):
        columns["auc"] = [each.roc.auc for each in held]
    best = int(np.argmin(np.round(columns[criterion], 12)))
    units = _units(models[0], test, groups, scores[0])
    gap = np.array(columns[criterion]) - columns[criterion][best]
    error = np.array([_standard_error(s, _main_loss(s) - _main_loss(scores[best]), units) for s in scores])
    df = None if units is None else units.max()
    half, p = critical_value(0.95, df) * error, np.where(gap == 0, 1.0, two_sided_p(ratio(gap, error), df))
    columns |= {"difference": gap, "lower": gap - half, "upper": gap + half, "p": p}
    return Comparison(pd.DataFrame(columns, pd.Index(list(fits))), criterion, _notes(held))


def _on_shared_folds(models: Sequence[Predictor], folds: Any, groups: Any, seed: int) -> list[Evaluation]:
    """Cross-validate on the rows that every fit uses. The others train none: they may belong to a held-out group."""
    frames = [model.sample.source.in_memory("Cross-validation") for model in models]
    if not all(frame.index.equals(frames[0].index) for frame in frames):
        raise StatlinError("To share folds, the fits must come from one frame. Refit them, or give test=.")
    each = np.array([assign_folds(model.sample, folds, groups, seed) for model in models])
    assigned = np.where((each >= 0).all(axis=0), each[0], -1)
    if len(np.unique(assigned[assigned >= 0])) < 2:
        raise StatlinError("The fits have too few complete rows in common to cross-validate.")
    unused = np.flatnonzero((each >= 0).any(axis=0) & (assigned < 0))
    held = [found for model in models for found in held_out([model], assigned, unused=unused)]
    warn_of_folds(held)
    note = f"The folds leave out {counted(len(unused), 'row')} that only some of the models can use."
    return [replace(found, notes=[*found.notes, *[note] * bool(len(unused))]) for found in held]


def _on_shared_rows(held: Sequence[Evaluation]) -> tuple[list[Evaluation], list[Scored]]:
    """The evaluations cut down to the entries that all have, in one order."""
    classes, scores = held[0].response.classes, [each.scored for each in held if each.scored is not None]
    outcomes = [
        np.array([classes.index(name) for name in each.response.coded_classes])[s.actual] if classes else 0
        for each, s in zip(held, scores)
    ]
    keys = [scored.row * (len(classes) or 1) + outcome for scored, outcome in zip(scores, outcomes)]
    size = max(int(scored.row.max()) for scored in scores) + 1
    shared = np.all([np.bincount(scored.row, minlength=size) for scored in scores], axis=0)
    if not shared.any():
        raise StatlinError("There is no row that every model can score.")
    entries = [np.flatnonzero(shared[scored.row]) for scored in scores]
    entries = [at[np.argsort(key[at], kind="stable")] for at, key in zip(entries, keys)]
    cut = [scored[at] for scored, at in zip(scores, entries)]
    if not all(
        np.array_equal(key[at], keys[0][entries[0]])
        and np.allclose(s.weight, cut[0].weight, atol=0)
        and (classes or np.array_equal(s.actual, cut[0].actual))
        for s, key, at in zip(cut, keys, entries)
    ):
        raise StatlinError("The fits differ in their outcomes or weights on the same rows, so they cannot be paired.")
    most = max(each.totals.cases + each.n_unscored for each in held)
    return [
        replace(each, scored=s, totals=s.totals(len(classes)), n_unscored=round(most - s.cases.sum(), 6))
        for each, s in zip(held, cut)
    ], cut


def _main_loss(scored: Scored) -> Array:
    return next(iter(scored.losses.values()))


def _units(fit: Predictor, test: Any, groups: Any, scored: Scored) -> Array | None:
    """The group of each entry, if there are groups."""
    frame = (fit.sample.source if test is None else test).in_memory("groups=")
    return None if groups is None else row_labels(frame, fit.sample, groups, "groups", scored.row)


def _standard_error(scored: Scored, values: Array, units: Array | None) -> float:
    """Of a weighted mean over cases, or over independent groups of them."""
    if units is None:
        return variance_of_mean(values, scored.weight, scored.cases) ** 0.5
    weights = np.bincount(units, scored.weight)
    return variance_of_mean(np.bincount(units, scored.weight * values) / weights, weights, np.ones(len(weights))) ** 0.5


def _notes(held: Sequence[Evaluation]) -> list[str]:
    what = "error rate" if held[0].response.classes else "mean squared error"
    notes = [f"{held[0].kind.capitalize()} {what} on {counted(held[0].nobs, 'case')}."]
    if dropped := max(each.n_dropped for each in held):
        notes.append(f"{counted(dropped, 'row')} dropped for missing values.")
    if unscored := max(each.n_unscored for each in held):
        notes.append(f"{counted(unscored, 'case')} could not be scored by every model.")
    if limits := sum(each.n_limits for each in held):
        notes.append(f"{counted(limits, 'fit')} within the folds had separation, and used the limit.")
    return [*notes, *dict.fromkeys(note for each in held for note in [*each.notes, *each.failures[:1]])][:12]
