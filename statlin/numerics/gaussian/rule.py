"""The Bayes rule for Gaussian classes. Covariances are whitened through Cholesky factors, never inverted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.linalg import independent_columns, invert_upper

SINGULAR = 1e-11  # of a column's variance, left by the columns before it


def whitener(covariance: Array, kept: Array, floor: Array | float = 0.0) -> tuple[Array, float] | Array:
    """A matrix A with AᵀΣA = I on the kept columns, and half the log determinant of Σ there.

    If Σ is singular, the columns at fault come back instead. A variance up to ``floor`` counts as none.
    """
    inner = covariance[np.ix_(kept, kept)]
    flat = ~(covariance.diagonal() > floor)[kept]
    if flat.any():
        return kept[flat]
    independent, root = independent_columns(inner, SINGULAR)
    if len(independent) < len(kept):
        return np.delete(kept, independent)
    matrix = np.zeros((len(covariance), len(kept)))
    matrix[kept] = invert_upper(root)
    return matrix, float(np.log(root.diagonal()).sum())


@dataclass(frozen=True)
class GaussianRule:
    """Class means, priors, and a whitener for each class or one for all. Blocks have the intercept first."""

    means: Array
    priors: Array
    whiteners: Array
    half_log_dets: Array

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
        y, entry = block.y.astype(np.intp), np.arange(len(block))
        a = np.where(counts > 1, counts / np.maximum(counts - 1, 1), np.nan)[y]
        if self.is_linear:
            points, centroids = self.whitened(block, 0, 0 * self.means[0]), self.means @ self.whiteners[0]
            points -= centroids.T.take(y, axis=1)
            own, df = np.einsum("jm,jm->m", points, points), counts.sum() - len(counts)
            along = centroids @ points
            along = along[y, entry] - along  # (μ_own − μ_k)·r
            gaps = ((centroids[:, None] - centroids) ** 2).sum(axis=2)
            distances, products = own + 2 * along + gaps.take(y, axis=1), own + along
            distances[y, entry], products[y, entry] = a * a * own, a * own
            left = _positive(1 - a * own / df)
            return np.log(self.priors)[:, None] - (df - 1) / df / 2 * (distances + products**2 * (a / df / left))
        distances = self.distances(block)
        own, df = distances[y, entry], _positive(counts[y] - 2.0) + 1
        left = _positive(1 - a * own / df)
        distances[y, entry] = a * a * own * (df - 1) / df / left + np.log(left)
        distances[y, entry] += self.whiteners.shape[2] * np.log(df / (df - 1))
        return (np.log(self.priors) - self.half_log_dets)[:, None] - distances / 2


def _positive(values: Array) -> Array:
    return np.where(values > 1e-9, values, np.nan)


def canonical_axes(centroids: Array, weights: Array) -> tuple[Array, Array]:
    """The variances of weighted centroids along their principal axes, and those axes as columns."""
    spread = (centroids - weights @ centroids) * np.sqrt(weights)[:, None]
    _, sizes, axes = np.linalg.svd(spread, full_matrices=False)
    dimensions = min(len(centroids) - 1, centroids.shape[1])
    return sizes[:dimensions] ** 2, axes[:dimensions].T
