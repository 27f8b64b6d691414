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
from statlin.formula.values import Basis, Factor, plain
from statlin.numerics.blocks.block import Array

MOST_COLUMNS = 200
Transform = Callable[[Array], Any]


def ns(
    x: Distribution, df: Any = None, knots: Any = None, intercept: bool = False, boundary_knots: Any = None
) -> Transform:
    """A natural cubic spline: B-splines with no curvature at the boundary knots, and straight beyond them."""
    from scipy.interpolate import BSpline

    all_knots = _knots(x, df, 1 + intercept, knots, boundary_knots, 3)
    basis = np.eye(len(all_knots) - 4)[:, 1 - intercept :]
    curvature = BSpline(all_knots, basis, 3)(all_knots[[0, -1]], nu=2)
    flat = np.linalg.qr(curvature.T, mode="complete")[0][:, 2:]
    return partial(_spline, all_knots, basis @ flat, 3, True)


def bs(
    x: Distribution,
    df: Any = None,
    knots: Any = None,
    degree: float = 3,
    intercept: bool = False,
    boundary_knots: Any = None,
) -> Transform:
    """B-splines, whose end pieces carry on beyond the boundary knots."""
    check_number("degree", degree, 1, 10, whole=True)
    degree = int(degree)
    all_knots = _knots(x, df, degree + intercept, knots, boundary_knots, degree)
    return partial(_spline, all_knots, np.eye(len(all_knots) - degree - 1)[:, 1 - intercept :], degree, False)


def _knots(x: Distribution, df: Any, least_df: int, knots: Any, boundary: Any, degree: int) -> Array:
    low, high = (x.values.min(), x.values.max()) if boundary is None else sorted(boundary)
    if not low < high:
        raise StatlinError("a spline needs more than one distinct value")
    if knots is None and df is not None:
        check_number("df", df, least_df, MOST_COLUMNS, whole=True)
        knots = x.within(low, high).quantile(np.linspace(0, 1, int(df) - least_df + 2)[1:-1])
        for end in (low, high):  # as in R, a quantile on the boundary moves an eighth of the way to the next
            others = knots[knots != end]
            if len(others):
                knots[knots == end] = end + (others[np.abs(others - end).argmin()] - end) / 8
    knots = np.sort(np.ravel([] if knots is None else knots).astype(float))
    if len(knots) > MOST_COLUMNS or not ((low < knots) & (knots < high)).all():
        raise StatlinError(
            f"its knots must lie strictly between {low:g} and {high:g}, and number at most {MOST_COLUMNS}. "
            "If most values are tied, give knots = c(...)"
        )
    return np.r_[[low] * (degree + 1), knots, [high] * (degree + 1)]


def _spline(knots: Array, coef: Array, degree: int, natural: bool, x: Array) -> Basis:
    from scipy.interpolate import BSpline

    spline = BSpline(knots, coef, degree)
    inside = x.clip(knots[0], knots[-1]) if natural else x
    columns = spline(inside)
    beyond = np.flatnonzero(x != inside)
    columns[beyond] += (x - inside)[beyond, None] * spline(inside[beyond], nu=1)
    return Basis(np.ascontiguousarray(columns.T))


def poly(x: Distribution, degree: Any = 1, raw: bool = False) -> Transform:
    """Orthonormal polynomials, by the three-term recurrence."""
    if np.ndim(degree):
        raise StatlinError("poly takes one variable and a degree")
    check_number("degree", degree, 1, 30, whole=True)
    if raw:
        return partial(_powers, int(degree))
    if len(np.unique(x.values[:1000])) <= degree and len(np.unique(x.values)) <= degree:
        raise StatlinError("the degree must be less than the number of distinct values")
    centre, weights = x.mean(), x.weights
    values, shifts, norms = x.values - centre, [], [np.sqrt(weights.sum())]
    before, current = np.zeros(len(values)), np.full(len(values), 1 / norms[0])
    for _ in range(int(degree)):
        shifts.append(weights @ (values * current**2))
        following = (values - shifts[-1]) * current - norms[-1] * before
        norms.append(np.sqrt(weights @ following**2))
        before, current = current, following / norms[-1]
    return partial(_polynomials, centre, shifts, norms)


def _powers(degree: int, x: Array) -> Basis:
    return Basis(np.cumprod(np.broadcast_to(x, (degree, len(x))), axis=0))


def _polynomials(centre: float, shifts: list[float], norms: list[float], x: Array) -> Basis:
    columns = [np.zeros(len(x)), np.full(len(x), 1 / norms[0])]
    for shift, norm, following in zip(shifts, norms, norms[1:]):
        columns.append(((x - centre - shift) * columns[-1] - norm * columns[-2]) / following)
    return Basis(np.array(columns[2:]))


def scale(x: Distribution, center: Any = True, scale: Any = True) -> Transform:
    """Subtract the mean and divide by the standard deviation, or by the numbers given."""
    centre = x.mean() if center is True else float(center)
    if scale is True:
        scale = np.sqrt(x.weights @ (x.values - centre) ** 2 / (x.weights.sum() - 1))
        if not scale > 1e-14 * abs(centre):
            raise StatlinError("the variable is constant")
    return partial(_shifted, centre, 1.0 if scale is False else float(scale))


def _shifted(centre: float, spread: float, x: Array) -> Array:
    return (x - centre) / spread


def cut(
    x: Distribution,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: float = 3,
    ordered_result: bool = False,
) -> Transform:
    """Intervals as levels. A single number asks for that many of equal width."""
    if np.ndim(breaks) == 0:
        check_number("breaks", breaks, 2, 1000, whole=True)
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
    return partial(_intervals, breaks, labels and tuple(map(plain, labels)), right, include_lowest)


def _intervals(breaks: Array, labels: Any, right: bool, closed: bool, x: Array) -> Factor | Array:
    codes = np.searchsorted(breaks, x, side="left" if right else "right") - 1
    if closed:
        codes[x == breaks[0 if right else -1]] = 0 if right else len(breaks) - 2
    codes[codes == len(breaks) - 1] = -1
    return Factor(codes, labels, ordered=True) if labels else np.where(codes < 0, np.nan, codes + 1.0)


def _quantile(x: Distribution, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: bool = True) -> Any:
    return tuple(x.quantile(probs)) if np.ndim(probs) else float(x.quantile(probs))


LEARNED: dict[str, Callable[..., Any]] = {
    "ns": ns,
    "bs": bs,
    "poly": poly,
    "scale": scale,
    "center": partial(scale, scale=False),
    "cut": cut,
    "quantile": _quantile,
    "mean": lambda x, *, na_rm=True: x.mean(),
    "median": lambda x, *, na_rm=True: _quantile(x, 0.5),
    "var": lambda x, *, na_rm=True: x.variance(),
    "sd": lambda x, *, na_rm=True: x.variance() ** 0.5,
    "std": lambda x: (x.variance() * (1 - 1 / x.weights.sum())) ** 0.5,  # NumPy's, with divisor n
    "min": lambda x, *, na_rm=True: float(x.values.min()),
    "max": lambda x, *, na_rm=True: float(x.values.max()),
}
