"""Class counts, means and scatter: all that a Gaussian classifier needs of the data."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.reduction import Blocks
from statlin.records import record

Detail = Literal["each", "pooled"]


@record("class_moments")
@dataclass(frozen=True)
class Moments:
    """Moments of every column but the intercept. Those of two sets of rows add up to those of both."""

    counts: Array
    means: Array  # a row per class
    scatter: Array  # sums of products about the class means: a matrix for each class, or one for all

    @classmethod
    def of(cls, block: Block, classes: int, detail: Detail) -> Moments:
        """The moments of one block."""
        y = block.y.astype(np.int16)
        order = np.argsort(y, kind="stable")
        points, weights = block.full()[1:].T[order], block.row_weights[order]
        sizes = np.bincount(y, minlength=classes)
        counts = np.bincount(y, block.weights, classes).astype(float)
        width, ends = points.shape[1], np.cumsum(sizes)
        means = np.zeros((classes, width))
        scatter = np.zeros((classes if detail == "each" else 1, width, width))
        for k in np.flatnonzero(sizes):
            rows = slice(ends[k] - sizes[k], ends[k])
            of_class = points[rows]
            means[k] = np.dot(weights[rows], of_class) / counts[k]
            of_class -= means[k]
            if block.weights is not None:
                of_class *= np.sqrt(weights[rows, None])
            if detail == "each":
                np.dot(of_class.T, of_class, out=scatter[k])
        if detail == "pooled":
            np.dot(points.T, points, out=scatter[0])
        return cls(counts, means, scatter)

    def __add__(self, other: Moments) -> Moments:
        # Chan, Golub and LeVeque: the scatters add, plus that of the two means about their own mean.
        counts, shift = self.counts + other.counts, other.means - self.means
        share = other.counts / np.where(counts > 0, counts, 1)
        apart = shift * np.sqrt(self.counts * share)[:, None]
        scatter = self.scatter + other.scatter
        scatter += apart.T @ apart if len(scatter) == 1 else apart[:, :, None] * apart[:, None]
        return Moments(counts, self.means + shift * share[:, None], scatter)

    @property
    def pooled(self) -> Array:
        """The covariance within classes, over N − K."""
        return self.scatter.sum(axis=0) / max(self.counts.sum() - len(self.counts), 1)

    @property
    def covariances(self) -> Array:
        """Each class's covariance, over its count less one."""
        return self.scatter / np.where(self.counts > 1, self.counts - 1, np.nan)[:, None, None]

    def gram(self) -> Array:
        """XᵀX, with the intercept first."""
        means = np.column_stack([np.ones(len(self.counts)), self.means])
        gram = means.T @ (means * self.counts[:, None])
        gram[1:, 1:] += self.scatter.sum(axis=0)
        return gram


def class_moments(blocks: Blocks, classes: int, detail: Detail) -> Moments:
    """One pass over the data."""
    return blocks.reduce(lambda block: Moments.of(block, classes, detail))


def regularised(moments: Moments, alpha: float, gamma: float, columns: int) -> Array:
    """Σ_k(α) = αΣ_k + (1 − α)Σ(γ) with Σ(γ) = γΣ + (1 − γ)(tr Σ / p)I; just one matrix if α is 0."""
    pooled = moments.pooled
    shared = gamma * pooled + (1 - gamma) * pooled.trace() / columns * np.eye(len(pooled))
    return alpha * moments.covariances + (1 - alpha) * shared if alpha else shared[None]
