"""The covariance of an estimate: from the expected information, or as a sandwich."""

from typing import Any

import numpy as np
import pandas as pd

from statlin.data.frames import Frame
from statlin.design.rows import Rows
from statlin.design.training import Training
from statlin.errors import StatlinError
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.linalg import inverse
from statlin.numerics.optimisation.minimum import Minimum


def working_weights(found: Minimum, block: Block) -> Array:
    """Each row's expected curvature, without its weight; zero where the limit fits it perfectly."""
    eta = found.predictor(block)
    return (found.loss.information(np.where(np.isinf(eta), 0.0, eta), block.y) * np.isfinite(eta))[0]


def leverage(found: Minimum, block: Block, bread: Array) -> Array:
    """The diagonal of the hat matrix, for one copy of each row."""
    return block.weight_of_one * working_weights(found, block) * block.quadratic(bread)


def expected_covariance(found: Minimum, sample: Training) -> Array:
    """The inverse of the expected information."""
    blocks = found.coordinates.blocks(sample.blocks())
    covariance = inverse(blocks.reduce(lambda b: b.gram(b.weighted(working_weights(found, b)))), found.free)
    if covariance is None:
        raise StatlinError("The fit lies on the edge of the mean's range, where it has no standard errors.")
    return covariance


def pearson_dispersion(found: Minimum, sample: Training) -> float:
    """Pearson's χ²."""
    family: Any = found.loss
    if family.name == "gaussian":
        return 2 * found.value

    def squares(block: Block) -> float:
        mean = family.mean(found.predictor(block))
        variance = family.variance(mean)
        return float(block.weighted((block.y - mean) ** 2 / np.where(variance > 0, variance, np.inf)).sum())

    return found.coordinates.blocks(sample.blocks()).reduce(squares)


def sandwich(found: Minimum, sample: Training, bread: Array, kind: str) -> Array:
    """HC0 to HC3, or the clustered covariance of ``sandwich::vcovCL``."""
    problem, n, coef = found.objective(sample.blocks()), sample.summary.nobs, found.coef.ravel()

    def scores(block: Block) -> Array:
        return problem.rowwise(block, coef)[1]

    def meat(block: Block) -> Array:
        size = block.weight_of_one**2 * block.copies
        if kind in ("HC2", "HC3"):
            left = 1 - leverage(found, block, bread)
            if (left < 1e-9).any():
                raise StatlinError(f'{kind} is not defined here, since a row has leverage 1. Use cov="HC1".')
            size /= left ** (1 if kind == "HC2" else 2)
        if len(found.coef) == 1:
            return block.gram(size * scores(block)[0] ** 2)
        return block.with_columns(_by_row(block, scores(block))).gram(size)

    if sample.summary.clusters is None:
        filling, inflation = (
            problem.blocks.reduce(meat),
            n / (n - found.rank) if kind == "HC1" and n > found.rank else 1,
        )
    else:
        sizes = sample.summary.clusters.weights
        filling = _cluster_meat(
            sample, sizes, lambda b: _by_row(b := found.coordinates.block(b), b.weighted(scores(b)))
        )
        groups = np.count_nonzero(sizes)
        if groups < 2:
            raise StatlinError("cluster= has only one cluster in the rows that are used. It needs many.")
        inflation = groups / (groups - 1) * ((n - 1) / max(n - found.rank, 1) if kind == "HC1" else 1)
    return bread @ filling @ bread * inflation


def _by_row(block: Block, scores: Array) -> Array:
    """Each row's gradient, as a column."""
    return (scores[:, None] * block.full()).reshape(-1, len(block))


def _cluster_meat(sample: Training, sizes: Array, gradients: Any) -> Array:
    """The sum of each cluster's total gradient times itself.

    A cluster is squared and forgotten as soon as all its rows are in, so few are ever held at once.
    """

    def settle(totals: pd.DataFrame, meat: Any = 0.0) -> tuple[pd.DataFrame, Any]:
        totals = totals.groupby(level=0, sort=False).sum()
        done = totals[0].to_numpy() == sizes[totals.index]
        finished = totals.to_numpy()[done, 1:]
        return totals[~done], meat + finished.T @ finished

    def on_block(block: Block) -> tuple[pd.DataFrame, Any]:
        assert block.cluster is not None
        starts = np.flatnonzero(np.diff(block.cluster, prepend=-1))
        sums = np.add.reduceat(np.vstack([np.ones(len(block)), gradients(block)]), starts, axis=1)
        return settle(pd.DataFrame(sums.T, block.cluster[starts]))

    def merge(a: tuple[pd.DataFrame, Any], b: tuple[pd.DataFrame, Any]) -> tuple[pd.DataFrame, Any]:
        return settle(pd.concat([a[0], b[0]]), a[1] + b[1])

    def on_frame(_: Frame, rows: Rows) -> tuple[pd.DataFrame, Any]:
        order = np.argsort(rows.data.cluster[rows.selector], kind="stable")
        return rows.chosen(order).reduce(on_block, merge)

    return sample.reduce(on_frame, merge)[1]
