"""R's functions that learn from the training data: splines, polynomials, scaling, breaks and summaries.

Each takes the distribution of its first argument, and returns the transform to replay on any rows.
A summary such as ``mean`` returns its value instead.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from statlin.errors import StatlinError, check_number
from statlin.formula.distribution import Distribution
from statlin.formula.factors import learn_labels
from statlin.formula.splines import bs, ns, rcs, regression_spline
from statlin.formula.transforms import Intervals, OrthogonalPolynomials, Powers, Scaling, floats
from statlin.formula.values import plain


def poly(x: Distribution, degree: Any = 1, raw: bool = False) -> OrthogonalPolynomials | Powers:
    """Orthonormal polynomials, by the three-term recurrence."""
    if np.ndim(degree):
        raise StatlinError("poly takes one variable and a degree")
    check_number("degree", degree, 1, 30, whole=True)
    if raw:
        return Powers(int(degree))
    if len(np.unique(x.values[:1000])) <= degree and len(np.unique(x.values)) <= degree:
        raise StatlinError("the degree must be less than the number of distinct values")
    centre, weights = x.mean(), x.weights
    values = x.values - centre
    shifts = []
    norms = [np.sqrt(weights.sum())]
    before = np.zeros(len(values))
    current = np.full(len(values), 1 / norms[0])
    for _ in range(int(degree)):
        shifts.append(weights @ (values * current**2))
        following = (values - shifts[-1]) * current - norms[-1] * before
        norms.append(np.sqrt(weights @ following**2))
        before, current = current, following / norms[-1]
    return OrthogonalPolynomials(centre, floats(shifts), floats(norms))


def scale(x: Distribution, center: Any = True, scale: Any = True, ddof: float = 1) -> Scaling:
    """Subtract the mean and divide by the standard deviation (with divisor n - ddof), or by the numbers given."""
    centre = x.mean() if center is True else float(center)
    if scale is True:
        scale = np.sqrt(x.weights @ (x.values - centre) ** 2 / (x.weights.sum() - ddof))
        if not scale > 1e-14 * abs(centre):
            raise StatlinError("the variable is constant")
    return Scaling(centre, 1.0 if scale is False else float(scale))


def standardize(x: Distribution, center: bool = True, rescale: bool = True, ddof: float = 0) -> Scaling:
    """formulaic's ``standardize``, which is ``scale`` with divisor n."""
    return scale(x, center, rescale, ddof)


def cut(
    x: Distribution,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: float = 3,
    ordered_result: bool = False,
) -> Intervals:
    """Intervals as levels. A single number asks for that many of equal width."""
    if np.ndim(breaks) == 0:
        check_number("breaks", breaks, 2, 1000, whole=True)
        if not np.ptp(x.values):
            raise StatlinError("the variable is constant")
        breaks = np.linspace(x.values.min(), x.values.max(), int(breaks) + 1)
        breaks[[0, -1]] += np.array([-1, 1]) * np.ptp(breaks) / 1000
    breaks = np.sort(np.asarray(breaks, dtype=float))
    if len(breaks) < 2 or not (np.diff(breaks) > 0).all():
        raise StatlinError("it needs two or more breaks, all different")
    if labels is None:
        check_number("dig.lab", dig_lab, 1, 17, whole=True)
        spellings = ([f"{end:.{n}g}".replace("inf", "Inf") for end in breaks] for n in range(int(dig_lab), 18))
        ends = next(ends for ends in spellings if len(set(ends)) == len(ends))
        labels = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in zip(ends, ends[1:])]
        if include_lowest:
            labels[0 if right else -1] = f"[{labels[0 if right else -1][1:-1]}]"
    if labels is not False and not len(set(labels)) == len(labels) == len(breaks) - 1:
        raise StatlinError(f"it needs {len(breaks) - 1} different labels")
    levels = None if labels is False else tuple(map(plain, labels))
    return Intervals(floats(breaks), levels, bool(right), bool(include_lowest))


def _quantile(x: Distribution, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: bool = True) -> Any:
    return floats(x.quantile(probs)) if np.ndim(probs) else float(x.quantile(probs))


LEARNED: dict[str, Callable[..., Any]] = {
    "ns": ns,
    "bs": bs,
    "rcs": rcs,
    **{name: partial(regression_spline, name) for name in ("cr", "cs", "cc")},
    "poly": poly,
    "standardize": standardize,
    "scale": scale,
    "center": partial(scale, scale=False),
    "cut": cut,
    **dict.fromkeys(["factor", "as.factor"], learn_labels),
    "ordered": partial(learn_labels, ordered=True),
    "quantile": _quantile,
    "mean": lambda x, *, na_rm=True: x.mean(),
    "median": lambda x, *, na_rm=True: _quantile(x, 0.5),
    "var": lambda x, *, na_rm=True: x.variance(),
    "sd": lambda x, *, na_rm=True: x.variance() ** 0.5,
    "std": lambda x: float(x.variance() * (1 - 1 / x.weights.sum())) ** 0.5,  # NumPy's, with divisor n
    "min": lambda x, *, na_rm=True: float(x.values.min()),
    "max": lambda x, *, na_rm=True: float(x.values.max()),
}
