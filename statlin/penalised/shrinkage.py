"""A sample's penalised problem, its grid of lam, and its solutions along a grid."""

from dataclasses import dataclass, replace

import numpy as np

from statlin.design.training import Training
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.losses.families import Binomial, Family, Gaussian
from statlin.numerics.losses.loss import Loss, Softmax
from statlin.numerics.penalties.elastic_net import ElasticNet
from statlin.numerics.penalties.standardised import standardise

GRID = 100


@dataclass(frozen=True)
class Solutions:
    """Fits along a decreasing grid."""

    l1_ratio: float
    lam: Array
    coef: Array  # by lam, linear predictor and centred column
    deviance: Array
    null_deviance: float
    spread: Array  # each column's standard deviation


def loss_of(sample: Training) -> Loss:
    """The loss that suits a sample's response."""
    response = sample.design.response
    if response.kind == "classes":
        return Softmax(len(response.classes), symmetric=True)
    return Binomial("logit") if response.kind == "binary" else Gaussian("identity")


def saturated_loss(loss: Loss, block: Block) -> float:
    """The weighted loss of a perfect fit, from which the deviance is measured."""
    grouped = isinstance(loss, Family) and block.trials is not None
    return float(block.weighted(loss.saturated(block.y)).sum()) if grouped else 0.0  # type: ignore[attr-defined]


class Shrinkage:
    """The elastic net on one sample."""

    def __init__(self, sample: Training, l1_ratio: float) -> None:
        rows, blocks, loss = sample.rows(sample.source.in_memory("A penalised fit")), sample.blocks(), loss_of(sample)
        self.sample = sample
        self.net = ElasticNet(standardise(replace(blocks, run=rows.reduce), loss), l1_ratio)
        self.saturated = blocks.reduce(lambda b: saturated_loss(loss, b)) if sample.design.response.grouped else 0.0
        predictors = blocks.width - blocks.intercept
        self.ratio = (1e-2 if sample.summary.nobs < predictors else 1e-4) ** (1 / (GRID - 1))  # of neighbouring lams

    def solve(self, lam: Array | None = None, exact: bool = False) -> Solutions:
        """Solve a grid whole, or the default grid until the deviance has all but vanished or ceased to fall."""
        net, coefs, deviances = self.net, [], []
        grid = net.null.lam * self.ratio ** np.arange(GRID) if lam is None else lam
        null = self._deviance(net.null.loss)
        for solution in net.path(grid, exact):
            coefs.append(net.restored(solution))
            deviances.append(now := self._deviance(solution.loss))
            # As in glmnet, a fall is set against the null deviance for classes, and else against what is explained.
            scale = null - now if net.data.loss.quadratic or not net.l1_ratio else null
            if lam is None and len(coefs) >= 5 and (now <= 1e-3 * null or deviances[-2] - now <= 1e-5 * scale):
                break
        return Solutions(net.l1_ratio, grid[: len(coefs)], np.array(coefs), np.array(deviances), null, net.data.spread)

    def _deviance(self, mean_loss: float) -> float:
        return max(2 * float(mean_loss * self.sample.summary.total_weight - self.saturated), 0.0)
