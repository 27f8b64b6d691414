"""Plots of penalised fits: the coefficient path, and the cross-validation curve."""

import numpy as np

from statlin.core.model import model_of
from statlin.errors import check_choice
from statlin.numerics.blocks.block import Array
from statlin.penalised.families import family_of
from statlin.penalised.fits import PenalisedFit
from statlin.penalised.path import PenaltyPath
from statlin.plot.canvas import GUIDE, Axes, canvas, colour, expect, legend, literal

MOST_LABELS = 12


def path(result: PenaltyPath | PenalisedFit, x: str = "l1", *, ax: Axes | None = None) -> Axes:
    """The standardised coefficients as the penalty relaxes. The twelve largest curves are labelled.

    Parameters
    ----------
    result : PenaltyPath, or a fit whose lam was cross-validated
        For a fit, a line marks the chosen lam.
    x : {"l1", "lam"}
        The L1 norm of the standardised coefficients, or lam on a log scale that falls to the right.
    ax : Axes, optional

    Examples
    --------
    >>> sl.plot.path(sl.penalty_path("chd ~ .", heart)).get_xlabel()
    'L1 norm of the standardised coefficients'
    """
    expect(result, PenaltyPath | PenalisedFit, "the result of sl.penalty_path, sl.lasso, sl.ridge or sl.elastic_net")
    check_choice("x", x, ("l1", "lam"))
    whole = result.path if isinstance(result, PenalisedFit) else result
    table = whole.standardized
    names = [f"{name[0]}: {name[1]}" if isinstance(name, tuple) else name for name in table.columns]
    curves = table.to_numpy()
    along = np.abs(curves).sum(axis=1) if x == "l1" else whole.lam
    xlabel = "L1 norm of the standardised coefficients" if x == "l1" else "lam"
    ax = canvas(ax, xlabel=xlabel, ylabel="Standardised coefficient", title=model_of(whole).name)
    ax.axhline(0, **GUIDE)
    size = np.abs(curves).max(axis=0)
    ranked = np.argsort(-size, kind="stable")[: np.count_nonzero(size)]
    labelled, others = ranked[:MOST_LABELS], ranked[MOST_LABELS:]
    if len(others):  # one line with breaks, as thousands of lines are slow to draw
        broken = np.vstack([curves[:, others], np.full(len(others), np.nan)])
        ax.plot(np.tile(np.r_[along, np.nan], len(others)), broken.T.ravel(), color="0.8", linewidth=0.6)
    for k, j in enumerate(labelled):
        ax.plot(along, curves[:, j], color=colour(k), linewidth=1.5, marker="o" if len(along) == 1 else "")
    if isinstance(result, PenalisedFit):
        ax.axvline(along[np.argmax(whole.lam == result.lam)], **GUIDE)
    if x == "lam":
        ax.set_xscale("log")
        ax.xaxis.set_inverted(True)
    ax.margins(x=0.01)
    low, high = ax.get_ylim()
    ends = curves[-1, labelled]
    gap = min(11 * ax.figure.dpi / 72 / ax.bbox.height, 1 / MOST_LABELS)  # a line of small text, in axes' heights
    for k, (j, height) in enumerate(zip(labelled, _spaced((ends - low) / (high - low), gap))):
        leader = {"arrowstyle": "-", "color": colour(k), "linewidth": 0.5, "relpos": (0, 0.5), "shrinkB": 1}
        label = ax.annotate(literal(names[j]), (along[-1], ends[k]), (1.03, height), "data", "axes fraction", leader)
        label.set(color=colour(k), fontsize="small", va="center")
    return ax


def _spaced(heights: Array, gap: float) -> Array:
    """Heights from 0 to 1 in the same order, at least ``gap`` apart and near to those given."""
    order = np.argsort(heights)
    steps = gap * np.arange(len(heights))
    slack = heights[order] - steps  # the spacing holds if this never falls
    rising = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    return (np.clip(rising, 0, 1 - gap * (len(heights) - 1)) + steps)[np.argsort(order)]


def cv_curve(result: PenalisedFit, *, ax: Axes | None = None) -> Axes:
    """The cross-validated deviance against lam, with its standard error and the one-standard-error line.

    Parameters
    ----------
    result : a fit whose lam was cross-validated
    ax : Axes, optional

    Examples
    --------
    >>> sl.plot.cv_curve(sl.lasso("chd ~ .", heart)).get_ylabel()
    'Cross-validated mean deviance'
    """
    expect(result, PenalisedFit, 'the result of sl.lasso, sl.ridge or sl.elastic_net with lam="cv"')
    curve = result.cv_curve
    lam = curve.index
    mean = curve["cv_deviance"]
    se = curve["se"]
    model = model_of(result)
    measure = family_of(model.design.response).measure
    ax = canvas(ax, xlabel="lam", ylabel=f"Cross-validated mean {measure}", title=model.name)
    band = ax.fill_between(lam, mean - se, mean + se, color=colour(0), alpha=0.15, linewidth=0)
    ax.plot(lam, mean, color=colour(0))
    line = ax.axhline(mean[result.lam_min] + se[result.lam_min], **GUIDE)
    entries = [(band, "± 1 standard error"), (line, "Minimum + 1 standard error")]
    for k, (rule, chosen) in enumerate({"cv": result.lam_min, "cv_1se": result.lam_1se}.items(), 1):
        (point,) = ax.plot(chosen, mean[chosen], "os"[k - 1], color=colour(k), zorder=3)
        entries.append((point, f"{rule}: lam = {chosen:.3g}, {curve['n_nonzero'][chosen]:,} non-zero"))
    ax.set_xscale("log")
    ax.xaxis.set_inverted(True)
    legend(ax, entries)
    return ax
