"""Classes along one line."""

import sys
from typing import Any

import numpy as np

from statlin.core.model import model_of
from statlin.errors import StatlinError, check_choice, check_number
from statlin.models.discriminant.bayes import BayesClassifier
from statlin.models.discriminant.gaussian import GaussianFit
from statlin.models.discriminant.least_squares import FisherFit
from statlin.models.discriminant.linear import LdaFit
from statlin.plot.canvas import GUIDE, Axes, canvas, colour, expect, legend
from statlin.plot.points import some_rows


def projection(fit: FisherFit | LdaFit, *, onto: str = "fisher", bins: int = 30, ax: Axes | None = None) -> Axes:
    """A histogram of each class, projected on a line.

    Parameters
    ----------
    fit : model
        From `fisher_discriminant`, or from `lda` for its first coordinate.
    onto : {"fisher", "centroids"}
        The discriminant direction, or the line through the first and last class's means.

    Examples
    --------
    >>> ax = sl.plot.projection(sl.fisher_discriminant("chd ~ age + ldl", heart))
    """
    expect(fit, FisherFit | LdaFit, "a fit from sl.fisher_discriminant or sl.lda")
    check_choice("onto", onto, ("fisher", "centroids"))
    check_number("bins", bins, 1, 10_000, whole=True)
    model = model_of(fit)
    _, rows, classes = some_rows(model, most=sys.maxsize)
    means = fit.means.to_numpy()
    best = fit.direction if isinstance(fit, FisherFit) else fit.scaling.iloc[:, 0]
    direction = best.fillna(0).to_numpy() if onto == "fisher" else means[-1] - means[0]
    if not direction.any():
        raise StatlinError("The classes have the same means, so there is no line to project on.")
    direction = direction / np.linalg.norm(direction)
    parts = rows.reduce(lambda block: [(block.times(np.r_[0, direction][None])[0], block.copies)])
    places, counts = np.hstack(parts)
    places += direction @ model.estimates.coordinates.centre[1:]
    line = "Fisher's direction" if onto == "fisher" else "the line through the centroids"
    ax = canvas(ax, xlabel=f"Projection on {line}", ylabel="Rows")
    entries = []
    edges = np.histogram_bin_edges(places, int(bins))
    for k, name in enumerate(fit.classes):
        heights = np.histogram(places[classes == k], edges, weights=counts[classes == k])[0]
        entries.append((ax.stairs(heights, edges, fill=True, color=colour(k), alpha=0.5), name))
        ax.axvline(means[k] @ direction, color=colour(k), linewidth=1.2)
    legend(ax, entries, model.design.response.name)
    return ax


def densities(fit: BayesClassifier | GaussianFit, *, ax: Axes | None = None) -> Axes:
    """For one predictor: each class's normal density times its prior, the boundaries, and the error shaded.

    Examples
    --------
    >>> ax = sl.plot.densities(sl.gaussian_bayes([[0], [2]], 1, [0.7, 0.3]))
    """
    expect(fit, BayesClassifier | GaussianFit, "a Gaussian classifier")
    if fit.means.shape[1] != 1:
        raise StatlinError(f"This plot needs one predictor, not {fit.means.shape[1]}. See sl.plot.regions.")
    means = fit.means.to_numpy()
    spreads = np.sqrt([each.iloc[0] for each in fit.covariances.values()])
    grid = np.linspace((means - 3.5 * spreads).min(), (means + 3.5 * spreads).max(), 1001)
    logs = np.log(fit.priors.to_numpy()[:, None] / spreads / np.sqrt(2 * np.pi)) - ((grid - means) / spreads) ** 2 / 2
    heights, winner = np.exp(logs), logs.argmax(axis=0)
    ax = canvas(ax, xlabel=fit.means.columns[0], ylabel="Prior × density")
    entries: list[Any] = [
        (ax.plot(grid, each, color=colour(k))[0], name) for k, (name, each) in enumerate(zip(fit.classes, heights))
    ]
    missed = heights.sum(axis=0) - heights.max(axis=0)
    entries.append((ax.fill_between(grid, missed, color="0.5", alpha=0.35, linewidth=0), "Error"))
    for place in grid[np.flatnonzero(np.diff(winner))] + (grid[1] - grid[0]) / 2:
        ax.axvline(place, **GUIDE)
    ax.set_ylim(0, None)
    legend(ax, entries)
    return ax
