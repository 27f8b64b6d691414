"""What a formula learns from the training rows, as plain data that can be stored and replayed on any rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from statlin.formula.values import Basis, Factor, as_numbers
from statlin.numerics.blocks.block import Array
from statlin.records import record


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
        from scipy.interpolate import BSpline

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

    def describe(self) -> str:
        """The knots, for a report."""
        boundary = f"boundary knots {_spelled(*self.boundary_knots)}"
        return f"knots {_spelled(*self.knots)}; {boundary}" if self.knots else boundary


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

    def describe(self) -> str:
        """The breaks, for a report."""
        return f"breaks {_spelled(*self.breaks)}"
