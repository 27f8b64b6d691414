"""What a formula learns from the training rows, as plain data that can be stored and replayed on any rows."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial
lazy from scipy.interpolate import BSpline

from statlin.errors import StatlinError
from statlin.formula import algebra
from statlin.formula.syntax import Node
from statlin.formula.values import Basis, Factor, as_numbers
from statlin.numerics.blocks.block import Array
from statlin.records import record

MOST_WRITTEN_DEGREE = 15  # beyond it, a sum of powers loses the digits that the recurrence keeps
Rounding = Callable[[float], float]


def floats(values: Iterable[Any]) -> tuple[float, ...]:
    """Numbers as a tuple of Python floats."""
    return tuple(map(float, values))


def _spelled(*numbers: float) -> str:
    """Numbers with five significant digits, or more if it takes more to tell them apart."""
    for digits in range(5, 18):
        words = [f"{number:.{digits}g}" for number in numbers]
        if len(set(words)) == len(set(numbers)):
            break
    return ", ".join(words).replace("inf", "Inf")


@record("spline")
@dataclass(frozen=True)
class Spline:
    """Any basis of splines. Column j is the sum over i of ``coef[i][j]`` times the i-th B-spline on these knots.

    ``beyond`` says how the columns go on outside the boundary knots: "linear", "polynomial" or "periodic".
    """

    knots: tuple[float, ...]
    boundary_knots: tuple[float, ...]
    degree: int
    coef: tuple[tuple[float, ...], ...]
    beyond: str

    @cached_property
    def curve(self) -> Any:
        """The columns between the boundary knots, as one SciPy ``BSpline``."""
        all_knots = knot_sequence(self.knots, self.boundary_knots, self.degree)
        return BSpline(all_knots, np.array(self.coef), self.degree)

    def __call__(self, value: Any) -> Basis:
        x = np.atleast_1d(as_numbers(value))
        low, high = self.boundary_knots
        if self.beyond == "periodic":
            x = low + (x - low) % (high - low)
        inside = x.clip(low, high) if self.beyond == "linear" else x
        columns = self.curve(inside)
        outside = np.flatnonzero(x != inside)
        if len(outside):
            columns[outside] += (x - inside)[outside, None] * self.curve(inside[outside], nu=1)
        return Basis(np.ascontiguousarray(columns.T))

    def written(self, x: Node, weights: Array, rounded: Rounding) -> Node:
        """A weighted sum of the columns, as a polynomial between each two knots, in the distance from the first."""
        low, high = self.boundary_knots
        if self.beyond == "periodic":
            x = algebra.total(low, algebra.binary(algebra.difference(x, low), "%%", high - low))
        pieces = [(start, self.degree) for start in sorted({low, *self.knots})]
        if self.beyond == "linear":
            pieces = [(low, 1), *pieces, (high, 1)]
        ends = [-math.inf, *(start for start, _ in pieces[1:]), math.inf]
        polynomials = []
        for start, degree in pieces:
            taylor = np.array([self.curve(start, nu=k) @ weights / math.factorial(k) for k in range(degree + 1)])
            sizes = np.abs(taylor) * (high - low) ** np.arange(degree + 1)
            taylor[sizes < 1e-12 * sizes.max()] = 0.0  # rounding, as in a natural spline's curvature at its end
            polynomials.append(algebra.polynomial(algebra.difference(x, _shortest(start)), map(rounded, taylor)))
        tests = Intervals(tuple(map(_shortest, ends)), None, right=False, include_lowest=False).tests(x)
        return algebra.cases(tests, polynomials)

    def describe(self) -> str:
        """The knots, for a report."""
        boundary = f"boundary knots {_spelled(*self.boundary_knots)}"
        return f"knots {_spelled(*self.knots)}; {boundary}" if self.knots else boundary


def _shortest(knot: float) -> float:
    """A knot without the last digits that a quantile's arithmetic leaves."""
    return float(f"{knot:.15g}")


def knot_sequence(knots: Any, boundary_knots: Any, degree: int) -> Array:
    """The knots of a B-spline basis, with each boundary knot repeated ``degree + 1`` times."""
    low, high = boundary_knots
    return np.r_[np.full(degree + 1, low), knots, np.full(degree + 1, high)]


@record("orthogonal_polynomials")
@dataclass(frozen=True)
class OrthogonalPolynomials:
    """With u = x - centre and P[0] = 1 / norms[0], column k + 1 follows from the three-term recurrence

    P[k + 1] = ((u - shifts[k]) * P[k] - norms[k] * P[k - 1]) / norms[k + 1].
    """

    centre: float
    shifts: tuple[float, ...]
    norms: tuple[float, ...]

    def __call__(self, value: Any) -> Basis:
        centred = np.atleast_1d(as_numbers(value)) - self.centre
        columns = [np.zeros(len(centred)), np.full(len(centred), 1 / self.norms[0])]
        for shift, norm, next_norm in zip(self.shifts, self.norms, self.norms[1:]):
            columns.append(((centred - shift) * columns[-1] - norm * columns[-2]) / next_norm)
        return Basis(np.array(columns[2:]))

    def written(self, x: Node, weights: Array, rounded: Rounding) -> Node:
        """A weighted sum of the columns, in powers of the distance from the centre."""
        if len(weights) > MOST_WRITTEN_DEGREE:
            raise StatlinError(f"poly of a degree above {MOST_WRITTEN_DEGREE} cannot be written out. Use ns().")
        columns = [Polynomial([0.0]), Polynomial([1 / self.norms[0]])]
        for shift, norm, next_norm in zip(self.shifts, self.norms, self.norms[1:]):
            columns.append((Polynomial([-shift, 1]) * columns[-1] - norm * columns[-2]) / next_norm)
        whole = sum((column * weight for column, weight in zip(columns[2:], weights)), columns[0])
        return algebra.polynomial(algebra.difference(x, _shortest(self.centre)), map(rounded, whole.coef.tolist()))

    def describe(self) -> str:
        """The centre, for a report."""
        return f"orthogonal polynomials about {_spelled(self.centre)}"


@record("powers")
@dataclass(frozen=True)
class Powers:
    """The columns x, x^2, ..., x^degree."""

    degree: int

    def __call__(self, value: Any) -> Basis:
        x = np.atleast_1d(as_numbers(value))
        return Basis(np.cumprod(np.broadcast_to(x, (self.degree, len(x))), axis=0))

    def written(self, x: Node, weights: Array, rounded: Rounding) -> Node:
        """A weighted sum of the columns."""
        return algebra.polynomial(x, [0.0, *map(rounded, weights)])

    def describe(self) -> str:
        """Nothing, since nothing was learned."""
        return ""


@record("scaling")
@dataclass(frozen=True)
class Scaling:
    """(x - centre) / scale."""

    centre: float
    scale: float

    def __call__(self, value: Any) -> Array:
        return (as_numbers(value) - self.centre) / self.scale

    def describe(self) -> str:
        """The centre and the scale, for a report."""
        centre = f"centre {_spelled(self.centre)}"
        return centre if self.scale == 1 else f"{centre}; scale {_spelled(self.scale)}"


@record("intervals")
@dataclass(frozen=True)
class Intervals:
    """The interval that holds x, as a level, or as its number from 1 if there are no ``labels``.

    Each interval holds its ``right`` end, or else its left. With ``include_lowest`` the one open end is closed too.
    """

    breaks: tuple[float, ...]
    labels: tuple[Any, ...] | None
    right: bool
    include_lowest: bool

    def __call__(self, value: Any) -> Factor | Array:
        x, breaks = np.atleast_1d(as_numbers(value)), self.breaks
        codes = np.searchsorted(breaks, x, side="left" if self.right else "right") - 1
        if self.include_lowest and self.right:
            codes[x == breaks[0]] = 0
        elif self.include_lowest:
            codes[x == breaks[-1]] = len(breaks) - 2
        codes[codes == len(breaks) - 1] = -1
        if self.labels is None:
            return np.where(codes < 0, np.nan, codes + 1.0)
        return Factor(codes, self.labels, ordered=True)

    def tests(self, x: Node) -> list[Node]:
        """For each interval, whether it holds x."""
        tests = []
        for low, high in zip(self.breaks, self.breaks[1:]):
            holds_low = not self.right or (self.include_lowest and low == self.breaks[0])
            holds_high = self.right or (self.include_lowest and high == self.breaks[-1])
            above = algebra.binary(x, ">=" if holds_low else ">", low) if low > -math.inf else algebra.TRUE
            below = algebra.binary(x, "<=" if holds_high else "<", high) if high < math.inf else algebra.TRUE
            tests.append(algebra.both(above, below))
        return tests

    def describe(self) -> str:
        """The breaks, for a report."""
        return f"breaks {_spelled(*self.breaks)}"
