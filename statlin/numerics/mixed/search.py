"""Quasi-Newton steps for a likelihood that is not convex: it has a saddle wherever a variance is wrongly zero."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from statlin.numerics.blocks.block import Array
from statlin.numerics.linalg import restricted, solve
from statlin.numerics.mixed.likelihood import LikelihoodPoint

NEARLY, DONE = 1e-6, 1e-11  # bounds on gᵀH⁻¹g, the squared distance to the minimum in standard errors
MOST_STEPS = 400


class Surface(Protocol):
    """What the search needs of a likelihood."""

    def at(self, parameters: Array, near: LikelihoodPoint | None = None, precise: bool = False) -> LikelihoodPoint: ...
    def hessian(self, point: LikelihoodPoint, exact: bool = True) -> Array: ...
    def length(self, parameters: Array, step: Array) -> float: ...
    def diverges(self, parameters: Array) -> bool: ...


class SearchResult(NamedTuple):
    """Where the search ended."""

    point: LikelihoodPoint
    hessian: Array  # exact if that was asked for, and otherwise the one that the search was given
    history: list[float]  # the value at each step
    converged: bool


def search(
    surface: Surface, point: LikelihoodPoint, hessian: Array, free: Array | None = None, exact: bool = True
) -> SearchResult:
    """Minimise from a point, with a first guess at the Hessian, moving only in the span of the columns of ``free``.

    If ``exact``, the end is a minimum by the true Hessian. Otherwise only its value is accurate.
    """
    axes = np.eye(len(point.parameters)) if free is None else free
    curvature = positive_definite(restricted(hessian, free))
    stale = 0  # the steps since the curvature was last computed
    renewals = 0
    history = []
    for steps in range(MOST_STEPS if math.isfinite(point.value) else 0):
        history.append(point.value)
        if surface.diverges(point.parameters):
            return SearchResult(point, hessian, history, False)
        gradient = point.gradient @ axes
        step = _newton_step(curvature, gradient)
        decrement = -float(gradient @ step)
        if not exact and decrement < 1e-9:
            return SearchResult(point, hessian, history, True)
        if exact and decrement < NEARLY:
            point = _descend(surface, point, axes @ step, precise=True) or surface.at(point.parameters, point, True)
            hessian = surface.hessian(point)
            curvature, stale = positive_definite(restricted(hessian, free)), 0
            if beyond := _leave_saddle(surface, point, restricted(hessian, free), axes):
                point = beyond
                continue
            gradient = point.gradient @ axes
            step = _newton_step(curvature, gradient)
            decrement = -float(gradient @ step)
            if decrement < NEARLY / 10:
                if decrement > DONE:
                    point = _descend(surface, point, axes @ step) or point
                return SearchResult(point, hessian, [*history, point.value], True)
        trial = _descend(surface, point, axes @ step)
        if trial is None and not stale and steps:
            return SearchResult(point, surface.hessian(point) if exact else hessian, history, decrement < 1e-3)
        stale += 1
        if trial is not None:
            taken = step * _share_taken(point, trial, axes @ step)
            change = (trial.gradient - point.gradient) @ axes
            bent = curvature @ taken
            point = trial
            if stale < 12 and taken @ change > 0.2 * (taken @ bent):  # the BFGS update
                curvature = curvature + np.outer(change, change / (taken @ change))
                curvature -= np.outer(bent, bent / (taken @ bent))
                continue
        point = surface.at(point.parameters, point, precise=True)
        renewals += 1  # if rough Hessians have not been enough, pay for exact ones
        curvature = positive_definite(restricted(surface.hessian(point, exact=renewals > 2), free))
        stale = 0
    return SearchResult(point, hessian, history, False)


def _share_taken(point: LikelihoodPoint, trial: LikelihoodPoint, step: Array) -> float:
    return float((trial.parameters - point.parameters) @ step / (step @ step))


def _newton_step(curvature: Array, gradient: Array) -> Array:
    step = solve(curvature, -gradient)
    return np.linalg.solve(positive_definite(curvature), -gradient) if step is None else step


def _descend(surface: Surface, point: LikelihoodPoint, step: Array, precise: bool = False) -> LikelihoodPoint | None:
    """A lower point along a step, which is shortened as far as need be."""
    step = step / max(surface.length(point.parameters, step), 1.0)
    rounding = 1e-9 + 1e-12 * abs(point.value)
    for _ in range(25):
        trial = surface.at(point.parameters + step, point, precise)
        slope, gain = float(point.gradient @ step), point.value - trial.value
        if gain >= -1e-4 * slope:
            return trial
        if gain > -1e3 * rounding and abs(trial.gradient @ step) <= -slope / 2:  # the slope shows what the value cannot
            return trial
        if -slope < rounding and gain > -rounding:
            break
        step = step * (max(slope / (2 * (gain + slope)), 0.1) if math.isfinite(gain) else 0.2)
    return None


def _eigen(hessian: Array) -> tuple[Array, Array, Array]:
    """The eigenvalues and eigenvectors of a matrix scaled to a unit diagonal, and that scale."""
    scale = np.sqrt(np.abs(hessian.diagonal()))
    scale[scale == 0] = 1.0
    values, vectors = np.linalg.eigh(hessian / scale / scale[:, None])
    return values, vectors, scale


def positive_definite(hessian: Array) -> Array:
    """A Hessian with each curvature made positive, so that its steps lead downhill."""
    if solve(hessian, np.zeros(len(hessian))) is not None:
        return hessian
    values, vectors, scale = _eigen(hessian)
    vectors = vectors * scale[:, None]
    return (vectors * np.maximum(np.abs(values), 1e-8)) @ vectors.T


def _leave_saddle(surface: Surface, point: LikelihoodPoint, hessian: Array, axes: Array) -> LikelihoodPoint | None:
    """A lower point in the direction in which the surface bends down the most, if there is one."""
    if solve(hessian, np.zeros(len(hessian))) is not None:
        return None
    _, vectors, scale = _eigen(hessian)
    direction = axes @ (vectors[:, 0] / scale)
    direction *= -math.copysign(1.0, point.gradient @ direction) / surface.length(point.parameters, direction)
    for share in 0.25 ** np.arange(1, 7):
        trial = surface.at(point.parameters + share * direction, point)
        if trial.value < point.value - 1e-8:
            return trial
    return None
