"""Losses of the margin."""

from collections.abc import Sequence

import numpy as np

from statlin.core.model import model_of
from statlin.errors import StatlinError, check_choice, check_number
from statlin.models.margin_classifier import MarginFit
from statlin.numerics.blocks.block import Array
from statlin.numerics.losses.margin_losses import NAMES, Margin
from statlin.plot.canvas import GUIDE, Axes, canvas, colour, expect, legend


def losses(names: Sequence[str] = ("logistic", "hinge", "exponential", "squared"), *, ax: Axes | None = None) -> Axes:
    """The 0-1 loss against the margin, under its upper bounds. The logistic loss is in base 2.

    Examples
    --------
    >>> ax = sl.plot.losses()
    """
    names = [names] if isinstance(names, str) else names
    expect(names, list | tuple, "the names of losses")
    for name in names:
        check_choice("names", name, NAMES)
    ax = canvas(ax, xlabel="Margin", ylabel="Loss")
    margin = np.linspace(-2, 3, 501)
    entries = [(ax.plot([-2, 0, 0, 3], [1, 1, 0, 0], color="0.2")[0], "0-1")]
    for k, name in enumerate(names):
        heights = Margin(name).of(margin) / Margin(name).of(np.zeros(1))
        entries.append((ax.plot(margin, heights, color=colour(k))[0], name.replace("_", " ")))
    ax.set(xlim=(-2, 3), ylim=(-0.1, 4))
    legend(ax, entries)
    return ax


def margins(fit: MarginFit, *, bins: int = 40, ax: Axes | None = None) -> Axes:
    """A histogram of a fit's margins. Rows left of zero are misclassified.

    Examples
    --------
    >>> ax = sl.plot.margins(sl.margin_classifier("chd ~ age + ldl", heart, loss="hinge", lam=0.01))
    """
    values, weights = _weighted_margins(fit)
    check_number("bins", bins, 1, 10_000, whole=True)
    shown = np.isfinite(values)
    beyond = f" ({weights[~shown].sum():,g} separated rows are at infinity)" if not shown.all() else ""
    ax = canvas(ax, xlabel="Margin" + beyond, ylabel="Rows")
    ax.stairs(*np.histogram(values[shown], int(bins), weights=weights[shown]), fill=True, color=colour(0), alpha=0.7)
    ax.axvline(0, color="0.2", linewidth=1)
    ax.axvline(1, **GUIDE)
    return ax


def objective(fit: MarginFit, *, ax: Axes | None = None) -> Axes:
    """The mean loss, with and without the penalty, as all of a fit's coefficients are scaled up or down.

    The boundary stays where it is. If it separates the classes, the loss alone never turns upwards.

    Examples
    --------
    >>> ax = sl.plot.objective(sl.margin_classifier("I(age > 50) ~ age", heart, lam=0.01))
    """
    values, weights = _weighted_margins(fit)
    if model_of(fit).estimates.is_limit:
        raise StatlinError("This fit is separated, and its coefficients are infinite. Give it lam above 0.")
    scales, loss = np.arange(61) / 20, Margin(fit.loss)
    means = np.array([np.average(loss.of(scale * values), weights=weights) for scale in scales])
    ax = canvas(ax, xlabel="Multiple of the fitted coefficients", ylabel=f"Mean {fit.loss.replace('_', ' ')} loss")
    entries = [(ax.plot(scales, means, color=colour(0))[0], "Loss")]
    if fit.lam:
        penalty = (fit.objective - means[scales == 1]) * scales**2
        entries.append((ax.plot(scales, means + penalty, color=colour(1))[0], f"Loss and penalty, lam = {fit.lam:g}"))
    entries.append((ax.plot(1, fit.objective, "o", color="0.2")[0], "The fit"))
    ax.set(xlim=(0, scales[-1]), ylim=(0, 1.5 * means[0]))
    legend(ax, entries)
    return ax


def _weighted_margins(fit: MarginFit) -> tuple[Array, Array]:
    """The margins of the rows that the fit uses, and their weights."""
    expect(fit, MarginFit, "a fit from sl.margin_classifier")
    training = model_of(fit).training
    weights = training.rows(training.source.in_memory("This plot")).data.weights
    values = fit.margins().to_numpy()
    weights = np.ones(len(values)) if weights is None else weights
    used = ~np.isnan(values) & (weights > 0)
    return values[used], weights[used]
