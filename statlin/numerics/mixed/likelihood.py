"""What every likelihood of a mixed model offers: a value, a gradient, and a Hessian by differences of that."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from statlin.numerics.blocks.block import Array
from statlin.numerics.linalg import invert_upper
from statlin.numerics.mixed.design import RandomDesign
from statlin.numerics.mixed.elimination import Elimination
from statlin.numerics.threads import map_reduce

THREADS_FROM = 20_000  # entries of Z
DIFFERENCE = 1e-6  # the step of a forward difference, as a share of a parameter's scale
STIFF_FROM = 10.0  # beyond this scale, curvatures differ so much that only central differences tell the small ones


class LikelihoodPoint(NamedTuple):
    """Minus the log-likelihood at some parameters."""

    parameters: Array
    value: float
    gradient: Array
    state: Any  # the work that an evaluation nearby can start from


class Integral:
    """Minus the log-likelihood, with the random effects integrated out.

    Its parameters are the fixed coefficients β, then θ, which fills Λ, then any ancillary one of the response.
    No parameter has bounds: the covariance ΛΛᵀ is singular where a diagonal entry of Λ passes through zero.
    """

    design: RandomDesign
    fixed: int  # the number of fixed coefficients
    exact_fixed_block = False
    needs_errors = True  # if not, `fixed_block` is exact enough
    has_residual_sd = False  # whether the last parameter is log σ
    has_overdispersion = False  # whether the last parameter is the negative binomial's κ
    on_evaluation: Callable[[], Any] | None = None  # for a progress bar

    def at(self, parameters: Array, near: LikelihoodPoint | None = None, precise: bool = False) -> LikelihoodPoint:
        """The value and gradient. Differences of gradients need them ``precise``."""
        if self.on_evaluation is not None:
            self.on_evaluation()
        with np.errstate(all="ignore"):  # a trial step may overflow, and is then shortened
            return self._at(parameters, near, precise)

    def _at(self, parameters: Array, near: LikelihoodPoint | None, precise: bool) -> LikelihoodPoint:
        raise NotImplementedError

    def start(self) -> Array:
        """Rough estimates."""
        raise NotImplementedError

    def fixed_block(self, point: LikelihoodPoint) -> Array:
        """The Hessian in β; unless ``exact_fixed_block``, without the part that comes from log det H."""
        raise NotImplementedError

    def rough_fixed_block(self, point: LikelihoodPoint) -> Array:
        """The same or a cheaper one, to start a search with."""
        return self.fixed_block(point)

    def fixed_gram(self) -> Array:
        """A quadratic form in β that is 1 for a change that moves the linear predictor by a typical amount."""
        raise NotImplementedError

    def modes(self, point: LikelihoodPoint) -> tuple[Array, Elimination]:
        """The most likely u, and its precision H, both on the scale on which the effects are Λu."""
        raise NotImplementedError

    def mode_slopes(self, point: LikelihoodPoint) -> Array:
        """The derivative of the most likely u by each fixed coefficient."""
        raise NotImplementedError

    def residual_sd(self, parameters: Array) -> float:
        """The factor σ by which ΛΛᵀσ² is the covariance of the effects."""
        return math.exp(parameters[-1]) if self.has_residual_sd else 1.0

    @property
    def theta(self) -> slice:
        """Where θ is among the parameters."""
        return slice(self.fixed, self.fixed + len(self.design.entries[0]))

    def root(self, parameters: Array) -> Array:
        """Λ."""
        return self.design.root(parameters[self.theta])

    def covariance(self, parameters: Array) -> Array:
        """The covariance of the effects."""
        root = self.root(parameters) * self.residual_sd(parameters)
        return root @ root.T

    def covariance_jacobian(self, parameters: Array) -> Array:
        """The derivative of that covariance by each parameter after β."""
        root = self.root(parameters)
        variance = self.residual_sd(parameters) ** 2
        halves = np.zeros((len(parameters) - self.fixed, *root.shape))
        for half, row, column in zip(halves, *self.design.entries):
            half[row] = root[:, column] * variance
        if self.has_residual_sd:
            halves[-1] = self.covariance(parameters)
        return halves + halves.transpose(0, 2, 1)

    def scales(self, parameters: Array) -> Array:
        """For each parameter after β, the size of a large change."""
        lengths = np.sqrt((self.root(parameters) ** 2).sum(axis=1))[self.design.entries[0]]
        return np.concatenate([np.maximum(lengths, 0.1), np.ones(len(parameters) - self.theta.stop)])

    @cached_property
    def _fixed_root(self) -> Array:
        return np.linalg.cholesky(self.fixed_gram()).T

    def length(self, parameters: Array, step: Array) -> float:
        """The size of a step, where 1 is large."""
        fixed = self._fixed_root @ step[: self.fixed]
        others = np.abs(step[self.fixed :]) / (self.scales(parameters) + 0.25)
        return max(float(fixed @ fixed) ** 0.5 / 3, float(others.max()))

    def diverges(self, parameters: Array) -> bool:
        """Whether the effects have grown so large that they alone decide the response."""
        raise NotImplementedError

    def summed[T](self, work: Callable[[Any], T], items: Sequence[Any], merge: Callable[[T, T], T]) -> T:
        """Merge ``work(item)`` over some items; on several threads, if the rows are enough to pay for that."""
        if self.design.columns.size < THREADS_FROM:
            return reduce(merge, map(work, items))
        return map_reduce(work, items, merge)

    def hessian(self, point: LikelihoodPoint, exact: bool = True) -> Array:
        """The Hessian at a precise evaluation. If it need not be exact, the fixed coefficients cost no differences."""
        size, fixed = len(point.parameters), self.fixed
        axes, scales = np.eye(size), self.scales(point.parameters)

        def gradient(step: Array) -> Array:
            return self.at(point.parameters + step, point, precise=True).gradient

        def change(direction: Array) -> list[Array]:
            step = DIFFERENCE * direction
            if scales.max() > STIFF_FROM:
                return [(gradient(step) - gradient(-step)) / (2 * DIFFERENCE)]
            return [(gradient(step) - point.gradient) / DIFFERENCE]

        directions = list(axes[fixed:] * scales[:, None])
        by_differences = exact and fixed and self.needs_errors and not self.exact_fixed_block
        if by_differences:  # along uncorrelated directions, so that collinear columns do not magnify the error
            directions += list(invert_upper(self._fixed_root).T @ axes[:fixed])
        changes = np.array(self.summed(change, directions, list.__add__))
        hessian = np.empty((size, size))
        hessian[fixed:] = changes[: len(scales)] / scales[:, None]
        hessian[:fixed, fixed:] = hessian[fixed:, :fixed].T
        if by_differences:
            hessian[:fixed, :fixed] = self._fixed_root.T @ changes[len(scales) :, :fixed]
        else:
            hessian[:fixed, :fixed] = self.fixed_block(point) if exact else self.rough_fixed_block(point)
        return (hessian + hessian.T) / 2

    def conditional_covariances(self, point: LikelihoodPoint) -> Array:
        """The covariance of each row's effects given the data, with the design's rows along the last axis."""
        precision, shape = self.modes(point)[1], self.design.columns.shape
        root = self.root(point.parameters) * self.residual_sd(point.parameters)
        return np.array([root @ precision.inverse_times(np.broadcast_to(row[:, None], shape)) for row in root])


def moment_variances(design: RandomDesign, score: Array, curvature: Array) -> Array:
    """Each effect's variance, roughly: by how much the groups' scores vary more than chance would have them."""
    excess = design.sums(design.columns, score) ** 2
    information = design.sums(design.columns**2, curvature)
    excess -= information
    return np.array([excess[run].sum() / max(information[run] @ information[run], 1e-300) for run in design.runs])
