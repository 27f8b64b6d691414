"""How well classifiers do: curves, the confusion table, and tuning."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import StatlinError, check_choice
from statlin.evaluation.confusion import Confusion
from statlin.evaluation.curves import PrecisionRecall, Roc, as_roc, convex_hull, index_of
from statlin.evaluation.pairing import on_shared_rows
from statlin.evaluation.scored import Evaluation
from statlin.fits.predictors import Classifier
from statlin.numerics.blocks.block import Array
from statlin.plot.canvas import GUIDE, Axes, by_name, canvas, colour, expect, legend, literal, marker, name_ticks
from statlin.reports import count, format_cell
from statlin.resampling.results import HEADINGS, best_of
from statlin.resampling.tuning import Tuning

DIFFERENT_ROWS = (
    "{!r} and {!r} scored different rows, so their curves cannot be compared. "
    "Drop the rows with missing values first, or pass the fits themselves."
)


def curves_by_name(results: Any, prevalence: float | None = None) -> dict[str, PrecisionRecall]:
    """Curves by name, from curves, evaluations or fits, each at its own prevalence unless another is given."""
    curves = {}
    events: dict[Any, tuple[Any, Any]] = {}  # for each response, the first result's name and its event
    for name, result in comparable(by_name(results)).items():
        for label, curve in by_name(result.roc if isinstance(result, Evaluation) else result).items():
            expect(curve, Roc | PrecisionRecall, "curves, evaluations or classifiers")
            share = curve.prevalence if prevalence is None else prevalence
            curves[f"{name} {label}".strip()] = as_roc(curve).to_precision_recall(share)
        if isinstance(result, Evaluation) and len(result.response.classes) == 2:
            response = result.response
            other, event = events.setdefault((response.name, frozenset(response.classes)), (name, response.event))
            if event != response.event:
                raise StatlinError(
                    f"The event of {other!r} is {event!r}, and that of {name!r} is {response.event!r}, so their curves "
                    f"cannot be compared. Fit {name!r} with event={event!r}."
                )
    return curves


def comparable(results: dict[Any, Any]) -> dict[Any, Any]:
    """Fits as their evaluations. Those of one frame and response are cut down to the rows that all of them score."""
    results = {name: each.evaluate() if isinstance(each, Classifier) else each for name, each in results.items()}
    left = {name: each for name, each in results.items() if isinstance(each, Evaluation) and each.index is not None}
    while left:
        first = next(iter(left.values()))
        alike = [
            name
            for name, each in left.items()
            if each.response.name == first.response.name and pd.Index.equals(each.index, first.index)
        ]
        evaluations = [left.pop(name) for name in alike]
        if len({each.nobs for each in evaluations}) > 1 or any(each.n_dropped for each in evaluations[1:]):
            results |= dict(zip(alike, on_shared_rows([_without_folds(each) for each in evaluations])))
    _refuse_overlap(
        {name: index_of(each) for name, each in results.items() if isinstance(each, Roc) and each.n_dropped}, results
    )
    return results


def _without_folds(evaluation: Evaluation) -> Evaluation:
    if evaluation.scored is None:
        return evaluation
    return replace(evaluation, scored=replace(evaluation.scored, fold=None))


def _refuse_overlap(incomplete: dict[Any, Any], results: dict[Any, Any]) -> None:
    """Refuse curves of one frame that differ in the rows dropped for missing values."""
    for name, index in incomplete.items():
        for other, each in results.items():
            other_index = index_of(each) if isinstance(each, Roc) else None
            if (
                other_index is not None
                and len(index) + results[name].n_dropped == len(other_index) + each.n_dropped
                and not index.equals(other_index)
            ):
                raise StatlinError(DIFFERENT_ROWS.format(name, other))


def _named(name: str, words: str) -> str:
    return f"{name}: {words}" if name else words


def _thinned(curve: pd.DataFrame) -> Array:
    """A curve without the points that lie within a thousandth of the one before."""
    points = curve.to_numpy().T
    return points[:, np.r_[True, np.diff((points * 1000).round()).any(axis=0)]]


def roc(results: Any, *, ax: Axes | None = None) -> Axes:
    """ROC curves, with their areas.

    Parameters
    ----------
    results : curve, evaluation or classifier, or a mapping from names to those
        A classifier shows its training curve.

    Examples
    --------
    >>> ax = sl.plot.roc({"age": sl.roc(heart.chd, heart.age), "ldl": sl.roc(heart.chd, heart.ldl)})
    """
    curves, entries = curves_by_name(results), []
    ax = canvas(ax, (5.6 if len(curves) < 8 else 6.8, 4.8), xlabel="False positive rate", ylabel="True positive rate")
    for k, (name, curve) in enumerate(curves.items()):
        line = ax.plot(*_thinned(curve.to_roc().curve[["fpr", "tpr"]]), color=colour(k))[0]
        entries.append((line, _named(name, f"AUC {curve.to_roc().auc:.3f}")))
    ax.plot([0, 1], [0, 1], **GUIDE)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    legend(ax, entries)
    return ax


def precision_recall(results: Any, *, prevalence: float | None = None, ax: Axes | None = None) -> Axes:
    """Precision against recall, at each curve's own prevalence or at another. It takes what `roc` takes.

    Examples
    --------
    >>> ax = sl.plot.precision_recall(sl.roc(heart.chd, heart.age), prevalence=0.1)
    """
    curves, entries = curves_by_name(results, prevalence), []
    ax = canvas(ax, (5.6 if len(curves) < 8 else 6.8, 4.8), xlabel="Recall", ylabel="Precision")
    for k, (name, curve) in enumerate(curves.items()):
        recall, precision = _thinned(curve.curve[["recall", "precision"]])
        line = ax.step(np.r_[0, recall], np.r_[precision[0], precision], color=colour(k))[0]
        entries.append((line, _named(name, f"AP {curve.average_precision:.3f}")))
        ax.axhline(curve.prevalence, **GUIDE)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    legend(ax, entries)
    return ax


def costs(results: Any, *, prevalence: float | None = None, ax: Axes | None = None) -> Axes:
    """What each curve costs at its best threshold, against the ratio of the two errors' costs. The lowest wins.

    A cost of 1 is that of ignoring the scores and giving every row the cheaper label. It takes what `roc` takes.

    Examples
    --------
    >>> ax = sl.plot.costs({"age": sl.roc(heart.chd, heart.age), "ldl": sl.roc(heart.chd, heart.ldl)})
    """
    curves = curves_by_name(results, prevalence)
    shares = np.array([curve.prevalence for curve in curves.values()])
    odds, entries = shares / (1 - shares), []
    ratios = np.geomspace(0.02 / odds.max(), 50 / odds.min(), 401)
    ax = canvas(ax, xlabel="Cost of a false negative over that of a false positive", ylabel="Relative cost")
    for k, (name, curve) in enumerate(curves.items()):
        (fpr, tpr), stakes = convex_hull(curve.to_roc()), ratios * odds[k]
        least = (fpr + np.outer(stakes, 1 - tpr)).min(axis=1)
        entries.append((ax.plot(ratios, least / np.minimum(stakes, 1), color=colour(k))[0], name or "Model"))
    ax.set(xscale="log", xlim=ratios[[0, -1]], ylim=(0, 1.04))
    ax.xaxis.set_major_formatter("{x:g}")
    legend(ax, entries)
    return ax


def confusion(result: Confusion | Evaluation | Classifier, *, ax: Axes | None = None) -> Axes:
    """The confusion table, shaded by each cell's share of its actual class.

    Examples
    --------
    >>> ax = sl.plot.confusion(sl.lda("y ~ .", train).evaluate(test))
    """
    result = result.evaluate() if isinstance(result, Classifier) else result
    result = result.confusion if isinstance(result, Evaluation) else result
    expect(result, Confusion, "a confusion table, an evaluation or a classifier")
    size, counts = len(result.classes), result.counts
    side = min(3 + 0.25 * size, 9)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1e-300)
    ax = canvas(ax, (side, side), xlabel="Predicted", ylabel="Actual")
    ax.imshow(shares, "Blues", vmin=0, vmax=1)
    for i, j in np.ndindex(counts.shape) if size <= 25 else ():
        shade = "white" if shares[i, j] > 0.55 else "black" if counts[i, j] else "0.7"
        ax.text(
            j, i, format_cell(count(float(counts[i, j])), 1), ha="center", va="center", color=shade, fontsize="small"
        )
    name_ticks(ax, list(result.classes), both=True)
    return ax


def decision_curve(results: pd.DataFrame | Mapping[Any, pd.DataFrame], *, ax: Axes | None = None) -> Axes:
    """Net benefit against the threshold, for one or several results of `net_benefit`.

    Examples
    --------
    >>> ax = sl.plot.decision_curve(sl.net_benefit(heart.chd, sl.logit("chd ~ age", heart).fitted))
    """
    tables = by_name(results)
    if not all(isinstance(table, pd.DataFrame) and "treat_all" in table for table in tables.values()):
        raise StatlinError("This plot needs a result of sl.net_benefit, or a mapping from names to those.")
    (first_name, first), *_ = tables.items()
    for name, table in tables.items():
        shared = first.index.intersection(table.index)
        if not np.allclose(table["treat_all"][shared], first["treat_all"][shared]):
            raise StatlinError(DIFFERENT_ROWS.format(first_name, name).replace(", or pass the fits themselves", ""))
    ax = canvas(ax, xlabel="Threshold probability", ylabel="Net benefit")
    entries = [
        (ax.plot(t["net_benefit"], color=colour(k))[0], str(name) or "Model")
        for k, (name, t) in enumerate(tables.items())
    ]
    entries += [
        (ax.plot(first["treat_all"], **GUIDE)[0], "Treat all"),
        (ax.axhline(0, color="0.3", linewidth=0.9), "Treat none"),
    ]
    top = max(table.to_numpy().max() for table in tables.values()) or 0.01
    ax.set_ylim(-0.2 * top, 1.1 * top)
    legend(ax, entries)
    return ax


def tuning(result: Tuning, x: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The held-out metric against a tuned option, with any training error. Other options get a curve each.

    Examples
    --------
    >>> ax = sl.plot.tuning(sl.tune(sl.lda("y ~ .", train), test, metric="error_rate", rank=range(1, 11)))
    """
    expect(result, Tuning, "a result of sl.tune")
    x = result.parameters[0] if x is None else x
    check_choice("x", x, result.parameters)
    table = result.table
    others = [name for name in result.parameters if name != x]
    held = "Test" if "test_error" in table else "Cross-validated"
    ax = canvas(ax, xlabel=x, ylabel="Mean squared error" if result.metric == "mse" else HEADINGS[result.metric])
    best = best_of(table[result.metric], result.metric)[0]
    numeric = pd.api.types.is_numeric_dtype(table[x])
    table = table.sort_values(x, kind="stable") if numeric else table
    if not numeric:
        table[x] = table[x].map(literal)
    elif table[x].min() > 0 and table[x].max() > 50 * table[x].min():
        ax.set_xscale("log")
    else:
        ax.locator_params(axis="x", integer=pd.api.types.is_integer_dtype(table[x]))
    entries = []
    parts = table.groupby([table[o].map(str) for o in others], sort=False) if others else [((), table)]
    for k, (values, part) in enumerate(parts):
        name = ", ".join(f"{option} = {value}" for option, value in zip(others, values)) or held
        (line,) = ax.plot(part[x], part[result.metric], marker=marker(k), color=colour(k), markersize=4)
        entries.append((line, name))
    if not others and result.metric in ("error_rate", "mse"):
        entries.append((ax.plot(table[x], table["training_error"], "s-", color=colour(1), markersize=4)[0], "Training"))
    ax.scatter([table[x][best]], [table[result.metric][best]], 160, facecolors="none", edgecolors="0.2", zorder=3)
    legend(ax, entries, held if others else None)
    return ax
