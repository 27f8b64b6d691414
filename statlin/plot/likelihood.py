"""The profile likelihood, and the links."""

from typing import Any

import numpy as np

from statlin.errors import StatlinError, suggestion
from statlin.inference.intervals import infer, profile_of
from statlin.inference.regression import regression_of
from statlin.numerics.linalg import written_out
from statlin.numerics.losses.families import LINKS
from statlin.plot.canvas import GUIDE, Axes, canvas, colour, expect, legend
from statlin.significance import critical_value


def profile(fit: Any, name: str, *, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """The rise in deviance as one coefficient moves, beside the parabola that Wald's interval assumes.

    Examples
    --------
    >>> ax = sl.plot.profile(sl.logit("chd ~ age + famhist", heart), "famhist[Present]")
    """
    model = regression_of(fit, "This plot")
    if model.equations is not None:
        raise StatlinError("This plot needs a model with one set of coefficients, such as sl.logit.")
    expect(name, str, "the name of a coefficient")
    likelihood = model.trusted_likelihood("A profile", "confint()")
    estimates = model.estimates
    names = model.design.layout.index[model.reported].difference(model.aliased)
    if name not in names:
        raise StatlinError(f"The fit has no coefficient {name!r}.{suggestion(name, names)}")
    j = model.design.layout.names.index(name)
    row = written_out(estimates.coordinates.coefficient_rows[j : j + 1])
    inferred = infer(model, row, np.ones(1, dtype=bool), level, "profile", with_p=False)
    centre, se = inferred["estimate"].item(), inferred["se"].item()
    ends = np.array([inferred["lower"].item(), inferred["upper"].item()])
    curve = profile_of(likelihood, row[0], 0, centre)
    known = ends[np.isfinite(ends)] if np.isfinite(ends).any() else np.zeros(1)
    reach = 0.25 * np.ptp(known) or 3 * curve.error
    grid = np.linspace(known[0] - reach * (1 + np.isinf(ends[0])), known[-1] + reach * (1 + np.isinf(ends[1])), 41)
    height = critical_value(level) ** 2
    ax = canvas(ax, xlabel=f"Coefficient of {name}", ylabel="Rise in scaled deviance")
    rises = [2 * curve.rise(value)[0] / likelihood.value_scale for value in grid]
    entries = [(ax.plot(grid, rises, color=colour(0))[0], "Profile")]
    if np.isfinite(se):
        entries.append((ax.plot(grid, ((grid - centre) / se) ** 2, ":", color=colour(1))[0], "Wald"))
    entries.append((ax.axhline(height, **GUIDE), f"{100 * level:g}% limit"))
    ax.vlines(ends[np.isfinite(ends)], 0, height, **GUIDE)
    ax.set_ylim(0, 2.5 * height)
    legend(ax, entries)
    return ax


def links(*, ax: Axes | None = None) -> Axes:
    """The sigmoid beside the other two links of the binomial.

    Examples
    --------
    >>> ax = sl.plot.links()
    """
    ax = canvas(ax, xlabel="Linear predictor", ylabel="Probability")
    eta = np.linspace(-6, 6, 301)
    names = ("logit", "probit", "cloglog")
    legend(ax, [(ax.plot(eta, LINKS[name].mean(eta), color=colour(k))[0], name) for k, name in enumerate(names)])
    ax.axhline(0.5, **GUIDE)
    return ax
