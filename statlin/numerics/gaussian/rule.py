"""The Bayes rule for Gaussian classes. Covariances are whitened through Cholesky factors, never inverted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.linalg import independent_columns, invert_upper
from statlin.records import record

SINGULAR = 1e-11  # of a column's variance, left by the columns before it


class SingularCovariance(Exception):
    """Some columns are constant, or explained by earlier ones."""

    def __init__(self, columns: Array) -> None:
        self.columns = columns


class Whitening(NamedTuple):
    """A matrix A with AᵀΣA = I, and half the log determinant of Σ."""

    matrix: Array
    half_log_det: float


def whiten(covariance: Array, kept: Array, floor: Array | float = 0.0) -> Whitening:
    """The whitening of the kept columns. A variance up to ``floor`` counts as none."""
    is_constant = ~(covariance.diagonal() > floor)[kept]
    if is_constant.any():
        raise SingularCovariance(kept[is_constant])
    independent, root = independent_columns(covariance[np.ix_(kept, kept)], SINGULAR)
    if len(independent) < len(kept):
        raise SingularCovariance(np.delete(kept, independent))
    matrix = np.zeros((len(covariance), len(kept)))
    matrix[kept] = invert_upper(root)
    return Whitening(matrix, float(np.log(root.diagonal()).sum()))


@record("gaussian_rule")
@dataclass(frozen=True)
class GaussianRule:
    """Class means, priors, and a whitener for each class or one for all. Blocks have the intercept first."""

    means: Array
    priors: Array
    whiteners: Array
    half_log_dets: Array

    @classmethod
    def of(cls, means: Array, priors: Array, whitenings: Sequence[Whitening]) -> GaussianRule:
        """The rule for classes whose covariances have these whitenings."""
        matrices, half_log_dets = zip(*whitenings)
        return cls(means, priors, np.array(matrices), np.array(half_log_dets))

    @property
    def is_linear(self) -> bool:
        """Whether the classes share a covariance."""
        return len(self.whiteners) == 1

    @cached_property
    def linear(self) -> Array:
        """Each class's linear discriminant function, for a shared covariance."""
        return self.functions_about(np.zeros(self.means.shape[1]))

    def functions_about(self, origin: Array) -> Array:
        """The linear discriminant functions of the columns measured from another origin."""
        centroids = (self.means - origin) @ self.whiteners[0]
        constants = np.log(self.priors) - (centroids**2).sum(axis=1) / 2
        return np.column_stack([constants, centroids @ self.whiteners[0].T])

    def whitened(self, block: Block, k: int, centre: Array) -> Array:
        """The rows' coordinates about a centre, after the k-th whitener."""
        return block.times(np.vstack([-centre @ self.whiteners[k], self.whiteners[k]]).T)

    def distances(self, block: Block) -> Array:
        """The squared Mahalanobis distance of each row from each class, in that class's own covariance."""
        points = (self.whitened(block, k, mean) for k, mean in enumerate(self.means))
        return np.array([np.einsum("jm,jm->m", each, each) for each in points])

    def scores(self, block: Block) -> Array:
        """The log of each class's prior times its density, up to a term that all classes share."""
        if self.is_linear:
            return block.times(self.linear, keep_ties=True)
        return (np.log(self.priors) - self.half_log_dets)[:, None] - self.distances(block) / 2

    def scores_without_each_row(self, block: Block, counts: Array) -> Array:
        """``scores`` when each row is left out of its class's mean and scatter; NaN if too little is left.

        Leaving out x takes a·rrᵀ from the scatter, where r = x − μ and a = n / (n − 1), and moves the mean so
        that x lies at a·r from it. Sherman and Morrison's formula does the rest.
        """
        y = block.y.astype(np.intp)
        a = np.where(counts > 1, counts / np.maximum(counts - 1, 1), np.nan)[y]
        if self.is_linear:
            return self._linear_without_each_row(block, y, a, counts.sum() - len(counts))
        return self._quadratic_without_each_row(block, y, a, _positive(counts[y] - 2.0) + 1)

    def _linear_without_each_row(self, block: Block, y: Array, a: Array, df: float) -> Array:
        own_class = y, np.arange(len(block))
        centroids = self.means @ self.whiteners[0]
        residuals = self.whitened(block, 0, np.zeros_like(self.means[0]))
        residuals -= centroids.T.take(y, axis=1)
        squares = np.einsum("jm,jm->m", residuals, residuals)
        along = centroids @ residuals
        along = along[own_class] - along  # (μ_own − μ_k)·r
        between = ((centroids[:, None] - centroids) ** 2).sum(axis=2)
        distances = squares + 2 * along + between.take(y, axis=1)
        distances[own_class] = a * a * squares
        products = squares + along  # (x − μ_k)·r
        products[own_class] = a * squares
        determinant_ratio = _positive(1 - a * squares / df)
        distances += products**2 * (a / df / determinant_ratio)
        return np.log(self.priors)[:, None] - (df - 1) / df / 2 * distances

    def _quadratic_without_each_row(self, block: Block, y: Array, a: Array, df: Array) -> Array:
        own_class = y, np.arange(len(block))
        distances = self.distances(block)
        squares = distances[own_class]
        determinant_ratio = _positive(1 - a * squares / df)
        change_in_log_det = np.log(determinant_ratio) + self.whiteners.shape[2] * np.log(df / (df - 1))
        distances[own_class] = a * a * squares * (df - 1) / df / determinant_ratio + change_in_log_det
        return (np.log(self.priors) - self.half_log_dets)[:, None] - distances / 2


def _positive(values: Array) -> Array:
    return np.where(values > 1e-9, values, np.nan)


def canonical_axes(centroids: Array, weights: Array) -> tuple[Array, Array]:
    """The variances of weighted centroids along their principal axes, and those axes as columns."""
    spread = (centroids - weights @ centroids) * np.sqrt(weights)[:, None]
    _, sizes, axes = np.linalg.svd(spread, full_matrices=False)
    dimensions = min(len(centroids) - 1, centroids.shape[1])
    return sizes[:dimensions] ** 2, axes[:dimensions].T
