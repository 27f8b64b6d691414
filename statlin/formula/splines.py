"""The spline functions of formulas. Each chooses its knots from a distribution, and returns a ``Spline``."""

from typing import Any

import numpy as np

from statlin.errors import StatlinError, check_number
from statlin.formula.distribution import Distribution
from statlin.formula.transforms import Spline, floats, knot_sequence

MOST_COLUMNS = 200


def ns(
    x: Distribution, df: Any = None, knots: Any = None, intercept: bool = False, boundary_knots: Any = None
) -> Spline:
    """A natural cubic spline: B-splines with no curvature at the boundary knots, and straight beyond them."""
    from scipy.interpolate import BSpline

    boundary = _boundary(x, boundary_knots)
    inner = _inner_knots(x, df, 1 + intercept, knots, boundary)
    basis = np.eye(len(inner) + 4)[:, 1 - intercept :]
    curvature = BSpline(knot_sequence(inner, boundary, 3), basis, 3)(boundary, nu=2)
    without_curvature = np.linalg.qr(curvature.T, mode="complete")[0][:, 2:]
    return Spline(inner, boundary, 3, tuple(map(floats, basis @ without_curvature)), "linear")


def bs(
    x: Distribution,
    df: Any = None,
    knots: Any = None,
    degree: float = 3,
    intercept: bool = False,
    boundary_knots: Any = None,
) -> Spline:
    """B-splines, whose end pieces carry on beyond the boundary knots."""
    check_number("degree", degree, 1, 10, whole=True)
    degree = int(degree)
    boundary = _boundary(x, boundary_knots)
    inner = _inner_knots(x, df, degree + intercept, knots, boundary)
    basis = np.eye(len(inner) + degree + 1)[:, 1 - intercept :]
    return Spline(inner, boundary, degree, tuple(map(floats, basis)), "polynomial")


def _boundary(x: Distribution, given: Any) -> tuple[float, ...]:
    low, high = (x.values.min(), x.values.max()) if given is None else sorted(given)
    if not low < high:
        raise StatlinError("a spline needs more than one distinct value")
    return floats([low, high])


def _inner_knots(x: Distribution, df: Any, least_df: int, knots: Any, boundary: tuple[float, ...]) -> tuple[float, ...]:
    """The knots that were given, or as many equally spaced quantiles as ``df`` exceeds ``least_df``."""
    low, high = boundary
    if knots is None and df is not None:
        check_number("df", df, least_df, MOST_COLUMNS, whole=True)
        knots = x.within(low, high).quantile(np.linspace(0, 1, int(df) - least_df + 2)[1:-1])
        for end in boundary:  # as in R, a quantile on the boundary moves an eighth of the way to the next
            others = knots[knots != end]
            if len(others):
                knots[knots == end] = end + (others[np.abs(others - end).argmin()] - end) / 8
    knots = np.sort(np.ravel([] if knots is None else knots).astype(float))
    if len(knots) > MOST_COLUMNS or not ((low < knots) & (knots < high)).all():
        raise StatlinError(
            f"its knots must lie strictly between {low:g} and {high:g}, and number at most {MOST_COLUMNS}. "
            "If most values are tied, give knots = c(...)"
        )
    return floats(knots)
