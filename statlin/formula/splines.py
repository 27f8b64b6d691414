"""The spline functions of formulas. Each chooses its knots from a distribution, and returns a ``Spline``."""

from collections.abc import Callable
from typing import Any

import numpy as np
lazy from formulaic.transforms import TRANSFORMS
lazy from scipy.interpolate import BSpline, make_interp_spline

from statlin.errors import StatlinError, check_choice, check_number
from statlin.formula.distribution import Distribution
from statlin.formula.transforms import Spline, floats, knot_sequence
from statlin.numerics.blocks.block import Array

MOST_COLUMNS = 200


def ns(
    x: Distribution, df: Any = None, knots: Any = None, intercept: bool = False, boundary_knots: Any = None
) -> Spline:
    """A natural cubic spline: B-splines with no curvature at the boundary knots, and straight beyond them."""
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
    *,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str = "extend",
) -> Spline:
    """B-splines, whose end pieces carry on beyond the boundary knots. The last keywords are formulaic's."""
    check_choice("extrapolation", extrapolation, ("extend",))
    intercept = intercept or include_intercept
    if boundary_knots is None:
        boundary_knots = _bounds(x, lower_bound, upper_bound)
    check_number("degree", degree, 1, 10, whole=True)
    degree = int(degree)
    boundary = _boundary(x, boundary_knots)
    inner = _inner_knots(x, df, degree + intercept, knots, boundary)
    basis = np.eye(len(inner) + degree + 1)[:, 1 - intercept :]
    return Spline(inner, boundary, degree, tuple(map(floats, basis)), "polynomial")


def _boundary(x: Distribution, given: Any) -> tuple[float, ...]:
    low, high = (x.values.min(), x.values.max()) if given is None else sorted(given)
    if not np.isfinite([low, high]).all():
        raise StatlinError("its boundary knots must be finite")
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


def rcs(x: Distribution, parms: Any = 5) -> Spline:
    """Harrell's restricted cubic spline, with a number of knots or with the knots themselves.

    Its first column is x. With (u)+ = max(u, 0)^3 and the knots t[1], ..., t[k], column j + 1 is
    ((x - t[j])+ - (x - t[k-1])+ * (t[k] - t[j]) / gap + (x - t[k])+ * (t[k-1] - t[j]) / gap) / (t[k] - t[1])^2,
    where gap = t[k] - t[k-1].
    """
    if np.ndim(parms) == 0:
        check_number("the number of knots", parms, 3, MOST_COLUMNS, whole=True)
        parms = _harrell_knots(x, int(parms))
    knots = np.unique(np.asarray(parms, dtype=float))
    if not 3 <= len(knots) <= MOST_COLUMNS or not np.isfinite(knots).all():
        raise StatlinError(
            f"it needs from 3 to {MOST_COLUMNS} different knots. If most values are tied, give them as c(...)"
        )
    last, next_to_last = knots[-1], knots[-2]

    def columns(points: Array) -> Array:
        cubes = np.maximum(points[:, None] - knots, 0) ** 3  # the last is zero up to the last knot
        curved = cubes[:, :-2] - cubes[:, [-2]] * (last - knots[:-2]) / (last - next_to_last)
        return np.c_[points, curved / (last - knots[0]) ** 2]

    return _cubic_spline(columns, knots, "linear")


def _harrell_knots(x: Distribution, count: int) -> Array:
    """The knots of ``rms::rcs``: equally spaced quantiles, moved off an end at which values pile up."""
    values, counts = x.tabulated()
    if len(values) <= count + 2:
        return values[1:-1]
    margin = 0.1 if count == 3 else 0.05 if count <= 6 else 0.025
    is_tied = counts >= 0.05 * counts.sum()
    if is_tied[1:-1].any():
        is_tied[:] = False
    low_knots = values[1:2] if is_tied[0] else values[:0]
    high_knots = values[-2:-1] if is_tied[-1] else values[:0]
    rest = x.within(values[2 if is_tied[0] else 0], values[-3 if is_tied[-1] else -1])
    wanted = count - len(low_knots) - len(high_knots)
    knots = rest.quantile(np.linspace(margin, 1 - margin, wanted) if wanted > 2 else [0.5, 1 - margin][:wanted])
    if len(np.unique(knots)) < min(wanted, 3):
        knots = rest.quantile(np.linspace(margin, 1 - margin, 2 * wanted))
    size = rest.weights.sum()
    if size < 100:  # the outer knots are the fifth value from each end
        if not is_tied[0]:
            knots[0] = rest.ranked(min(5, size))
        if not is_tied[-1]:
            knots[-1] = rest.ranked(max(size - 4, 1))
    return np.r_[low_knots, knots, high_knots]


def regression_spline(
    name: str,
    x: Distribution,
    df: Any = None,
    knots: Any = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    constraints: str | None = None,
    extrapolation: str = "extend",
) -> Spline:
    """formulaic's cubic regression splines: "cr" and "cs" are natural, and "cc" is cyclic."""
    check_choice("constraints", constraints, (None, "center"))
    check_choice("extrapolation", extrapolation, ("extend",))
    if (df is None) == (knots is None):
        raise StatlinError("it needs either df or knots")
    if df is not None:
        check_number("df", df, 1, MOST_COLUMNS, whole=True)
    elif np.size(knots) > MOST_COLUMNS:
        raise StatlinError(f"it takes at most {MOST_COLUMNS} knots")
    low, high = _boundary(x, _bounds(x, lower_bound, upper_bound))
    transform = TRANSFORMS[name]
    options = {"df": None if df is None else int(df), "knots": None if knots is None else np.ravel(knots)}
    state: dict[str, Any] = {}
    transform(x.distinct(), **options, lower_bound=low, upper_bound=high, constraints=constraints, _state=state)

    def columns(points: Array) -> Array:
        return np.column_stack(list(transform(points, _state=state).values()))

    all_knots = np.array(state["knots"])
    beyond = "periodic" if name == "cc" else "linear"
    if constraints is not None:  # the columns must sum to zero over the rows, not over the distinct values
        state["constraints"] = None
        free = _cubic_spline(columns, all_knots, beyond)(x.values).columns
        state["constraints"] = np.average(free, axis=1, weights=x.counts)[None]
    return _cubic_spline(columns, all_knots, beyond)


def _bounds(x: Distribution, low: float | None, high: float | None) -> tuple[float, float]:
    return x.values.min() if low is None else low, x.values.max() if high is None else high


def _cubic_spline(columns: Callable[[Array], Array], knots: Array, beyond: str) -> Spline:
    """The cubic splines that ``columns`` computes, written in B-splines by interpolating them."""
    inner, boundary = floats(knots[1:-1]), floats(knots[[0, -1]])
    sequence = knot_sequence(inner, boundary, 3)
    points = np.sort(np.r_[knots, (2 * knots[0] + knots[1]) / 3, (knots[-2] + 2 * knots[-1]) / 3])
    coef = make_interp_spline(points, columns(points), k=3, t=sequence).c
    return Spline(inner, boundary, 3, tuple(map(floats, coef)), beyond)
