"""How well classifiers do: curves, the confusion table, tuning, and losses."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import StatlinError, check_choice
from statlin.evaluation.comparison import Tuning
from statlin.evaluation.confusion import Confusion
from statlin.evaluation.curves import PrecisionRecall, Roc
from statlin.evaluation.predictors import Classifier
from statlin.evaluation.scored import Evaluation
from statlin.models.margin import MarginFit
from statlin.numerics.block import Array
from statlin.numerics.margins import NAMES, Margin
from statlin.plot.canvas import GUIDE, Axes, canvas, colour, expect, legend, literal


def _named(results: Any) -> dict[Any, Any]:
    if isinstance(results, list | tuple):
        return {f"Model {i + 1}": each for i, each in enumerate(results)}
    return dict(results) if isinstance(results, Mapping) else {"": results}


def _curves(results: Any) -> dict[str, Roc | PrecisionRecall]:
    """Curves by name, from curves, evaluations or fits."""
    found = {}
    for name, result in _named(results).items():
        result = result.evaluate() if isinstance(result, Classifier) else result
        for label, curve in _named(result.roc if isinstance(result, Evaluation) else result).items():
            expect(curve, Roc | PrecisionRecall, "curves, evaluations or classifiers")
            found[f"{name} {label}".strip()] = curve
    return found


def _thinned(x: Any, y: Any) -> Array:
    """A curve without the points that lie within a thousandth of the one before."""
    points = np.array([x, y])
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
    curves, entries = _curves(results), []
    ax = canvas(ax, (5.6 if len(curves) < 8 else 6.8, 4.8), xlabel="False positive rate", ylabel="True positive rate")
    for k, (name, curve) in enumerate(curves.items()):
        curve = curve if isinstance(curve, Roc) else curve.to_roc()
        line = ax.plot(*_thinned(curve.curve["fpr"], curve.curve["tpr"]), color=colour(k))[0]
        entries.append((line, f"{name}: AUC {curve.auc:.3f}".lstrip(": ")))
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
    curves, entries = _curves(results), []
    ax = canvas(ax, (5.6 if len(curves) < 8 else 6.8, 4.8), xlabel="Recall", ylabel="Precision")
    for k, (name, curve) in enumerate(curves.items()):
        share = curve.prevalence if prevalence is None else prevalence
        curve = (curve if isinstance(curve, Roc) else curve.to_roc()).to_precision_recall(share)
        recall, precision = _thinned(curve.curve["recall"], curve.curve["precision"])
        line = ax.step(np.r_[0, recall], np.r_[precision[0], precision], color=colour(k))[0]
        entries.append((line, f"{name}: AP {curve.average_precision:.3f}".lstrip(": ")))
        ax.axhline(share, **GUIDE)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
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
    side, shares = min(3 + 0.25 * size, 9), counts / counts.sum(axis=1, keepdims=True).clip(1e-300)
    ax = canvas(ax, (side, side), xlabel="Predicted", ylabel="Actual")
    ax.imshow(shares, "Blues", vmin=0, vmax=1)
    for i, j in np.ndindex(counts.shape) if size <= 25 else ():
        shade = "white" if shares[i, j] > 0.55 else "black" if counts[i, j] else "0.7"
        ax.text(j, i, f"{counts[i, j]:,.0f}", ha="center", va="center", color=shade, fontsize="small")
    ticks = range(0, size, -(-size // 40))
    names = [literal(result.classes[k]) for k in ticks]
    ax.set_xticks(ticks, names, rotation=90 * (sum(map(len, names)) > 40))
    ax.set_yticks(ticks, names)
    return ax


def decision_curve(results: pd.DataFrame | Mapping[Any, pd.DataFrame], *, ax: Axes | None = None) -> Axes:
    """Net benefit against the threshold, for one or several results of `net_benefit`.

    Examples
    --------
    >>> ax = sl.plot.decision_curve(sl.net_benefit(heart.chd, sl.logit("chd ~ age", heart).fitted))
    """
    tables = _named(results)
    if not tables or not all(isinstance(table, pd.DataFrame) and "treat_all" in table for table in tables.values()):
        raise StatlinError("This plot needs a result of sl.net_benefit, or a mapping from names to those.")
    ax, first = canvas(ax, xlabel="Threshold probability", ylabel="Net benefit"), next(iter(tables.values()))
    entries = [
        (ax.plot(t["net_benefit"], color=colour(k))[0], name or "Model") for k, (name, t) in enumerate(tables.items())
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
    """Training and held-out error against a tuned option. Further options get a held-out curve for each value.

    Examples
    --------
    >>> ax = sl.plot.tuning(sl.tune(sl.lda("y ~ .", train), test, rank=range(1, 11)))
    """
    expect(result, Tuning, "a result of sl.tune")
    x = result.parameters[0] if x is None else x
    check_choice("x", x, result.parameters)
    table, others = result.table, [name for name in result.parameters if name != x]
    held = "Test" if result.criterion == "test_error" else "Cross-validated"
    ax = canvas(ax, xlabel=x, ylabel="Error rate" if isinstance(result.best_fit, Classifier) else "Mean squared error")
    if not pd.api.types.is_numeric_dtype(table[x]):
        table[x] = table[x].map(literal)
    elif table[x].min() > 0 and table[x].max() > 50 * table[x].min():
        ax.set_xscale("log")
    entries = []
    for k, (values, part) in enumerate(
        table.groupby([table[o].astype(str) for o in others], sort=False) if others else [((), table)]
    ):
        name = ", ".join(f"{option} = {value}" for option, value in zip(others, values)) or held
        entries.append((ax.plot(part[x], part[result.criterion], "o-", color=colour(k), markersize=4)[0], name))
    if not others:
        entries.append((ax.plot(table[x], table["training_error"], "s-", color=colour(1), markersize=4)[0], "Training"))
    best = table.loc[table[result.criterion].round(12).idxmin()]
    ax.scatter([best[x]], [best[result.criterion]], 160, facecolors="none", edgecolors="0.2", zorder=3)
    legend(ax, entries, held if others else None)
    return ax


def losses(names: Sequence[str] = ("logistic", "hinge", "exponential", "squared"), *, ax: Axes | None = None) -> Axes:
    """The 0-1 loss against the margin, under its upper bounds. The logistic loss is in base 2.

    Examples
    --------
    >>> ax = sl.plot.losses()
    """
    ax, margin = canvas(ax, xlabel="Margin", ylabel="Loss"), np.linspace(-2, 3, 501)
    entries = [(ax.plot([-2, 0, 0, 3], [1, 1, 0, 0], color="0.2")[0], "0-1")]
    for k, name in enumerate([names] if isinstance(names, str) else names):
        check_choice("names", name, NAMES)
        loss = Margin(name)
        entries.append(
            (ax.plot(margin, loss.of(margin) / loss.of(np.zeros(1)), color=colour(k))[0], name.replace("_", " "))
        )
    ax.set(xlim=(-2, 3), ylim=(-0.1, 4))
    legend(ax, entries)
    return ax


def margins(fit: MarginFit, *, bins: int = 40, ax: Axes | None = None) -> Axes:
    """A histogram of a fit's margins. Rows left of zero are misclassified.

    Examples
    --------
    >>> ax = sl.plot.margins(sl.margin_classifier("chd ~ age + ldl", heart, loss="hinge", lam=0.01))
    """
    expect(fit, MarginFit, "a fit from sl.margin_classifier")
    counts, values = fit.sample.rows(fit.sample.source.in_memory("This plot")).about[1], fit.margins().to_numpy()
    shown, ax = np.isfinite(values), canvas(ax, xlabel="Margin", ylabel="Rows")
    ax.hist(values[shown], bins, weights=None if counts is None else counts[shown], color=colour(0), alpha=0.7)
    ax.axvline(0, color="0.2", linewidth=1)
    ax.axvline(1, **GUIDE)
    return ax
