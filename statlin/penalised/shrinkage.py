"""A sample's penalised problem, its grid of lam, and its solutions along a grid."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from statlin.design.layout import Layout
from statlin.design.training import Training
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.losses.families import Binomial, Family, Gaussian
from statlin.numerics.losses.loss import Loss, Softmax
from statlin.numerics.penalties.elastic_net import PathSolver
from statlin.numerics.penalties.orthonormal import Term, orthonormalised, redundant_columns
from statlin.numerics.penalties.penalty import Penalty
from statlin.numerics.penalties.standardised import Standardised, standardise
from statlin.numerics.threads import one_blas_thread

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
    if not isinstance(loss, Family) or block.trials is None:
        return 0.0
    return float(block.weighted(loss.saturated(block.y)).sum())


class Shrinkage:
    """A penalised problem on one sample.

    ``keep`` numbers the terms that take no penalty. ``by_term`` asks for the group lasso.
    """

    def __init__(
        self,
        sample: Training,
        l1_ratio: float,
        keep: Collection[int] = (),
        by_term: bool = False,
        loss: Loss | None = None,
    ) -> None:
        loss = loss or loss_of(sample)
        rows, blocks, layout = (
            sample.rows(sample.source.in_memory("A penalised fit")),
            sample.blocks(),
            sample.design.layout,
        )
        self.sample = sample
        self.l1_ratio = l1_ratio
        self.saturated = blocks.reduce(lambda b: saturated_loss(loss, b)) if sample.design.response.grouped else 0.0
        predictors = blocks.width - blocks.intercept
        self.ratio = (1e-2 if sample.summary.nobs < predictors else 1e-4) ** (1 / (GRID - 1))  # of neighbouring lams

        data = standardise(replace(blocks, run=rows.reduce), loss)
        kept = np.array([column for term in sorted(keep) for column in layout.spans[term]], dtype=int)
        if len(kept):  # no penalty tells them apart, so as in a plain fit the later ones are left out
            for block, redundant in zip(data.blocks, [redundant_columns(data, kept)] * len(data.blocks)):
                block.dense[redundant] = 0.0
        unpenalised = np.concatenate([np.arange(int(layout.intercept)), kept])
        if by_term:
            data, sizes, weights = _groups_of_terms(data, layout, keep)
        else:
            data, sizes, weights = _groups_of_one(data, unpenalised, l1_ratio)
        weights *= predictors / max(predictors - len(kept), 1)  # as in glmnet, the columns' weights average 1
        self.net = PathSolver(data, Penalty.of(sizes, l1_ratio * weights, (1 - l1_ratio) * weights))
        self.unpenalised, self.by_term = unpenalised, by_term

    def solve(self, lam: Array | None = None, exact: bool = False) -> Solutions:
        """Solve a grid whole, or the default grid until the deviance has all but vanished or ceased to fall."""
        solver, data = self.net, self.net.data
        grid = solver.null.lam * self.ratio ** np.arange(GRID) if lam is None else lam
        null = float(self._deviance(solver.null.loss))
        coef, deviance = np.zeros((len(grid), solver.size)), np.empty(0)
        with one_blas_thread:
            for batch in solver.path(grid, exact):
                coef[len(deviance) : len(deviance) + len(batch.lams), batch.entries] = batch.coefs
                deviance = np.concatenate([deviance, self._deviance(batch.losses)])
                if lam is None and (end := self._end_of_path(deviance, null)):
                    deviance = deviance[:end]
                    break
            coef = data.restored(coef[: len(deviance)].reshape(len(deviance), data.width, -1).swapaxes(1, 2))
        if data.loss.predictors > 1 and self.l1_ratio == 1 and not self.by_term:
            coef -= np.median(coef, axis=1, keepdims=True)  # an even number of classes leaves ‖β‖₁ flat in between
        return Solutions(self.l1_ratio, grid[: len(deviance)], coef, deviance, null, data.spread)

    def _end_of_path(self, deviance: Array, null: float) -> int | None:
        """How many values of the default grid are worth having, if that is known by now."""
        # As in glmnet, a fall is set against the null deviance for classes, and else against what is explained.
        scale = null - deviance if self.net.data.loss.quadratic or not self.l1_ratio else null
        fall = np.concatenate([[null], deviance[:-1]]) - deviance
        (ends,) = ((deviance <= 1e-3 * null) | (fall <= 1e-5 * scale))[4:].nonzero()
        return 5 + int(ends[0]) if len(ends) else None

    def _deviance(self, mean_loss: Array | float) -> Array:
        return np.maximum(2 * (mean_loss * self.sample.summary.total_weight - self.saturated), 0.0)


def _groups_of_one(data: Standardised, unpenalised: Array, l1_ratio: float) -> tuple[Standardised, Array, Array]:
    """The data to solve on, and the size and weight of each group, for a penalty on each coefficient."""
    if l1_ratio == 0:
        data = data.in_row_space(unpenalised)
    weights = np.ones(data.width)
    weights[unpenalised if data.basis is None else slice(len(unpenalised))] = 0.0
    weights = weights.repeat(data.loss.predictors)
    return data, np.ones(len(weights), dtype=int), weights


def _groups_of_terms(data: Standardised, layout: Layout, keep: Collection[int]) -> tuple[Standardised, Array, Array]:
    """The same for a penalty on each term, whose weight is the square root of its degrees of freedom."""
    penalised = [term for term in range(len(layout.spans)) if term not in keep]
    margins = _margins(layout)
    data, df = orthonormalised(data, [Term(layout.spans[term], margins.get(term, ())) for term in penalised])
    sizes = np.array([1] * layout.intercept + [len(span) for span in layout.spans])
    weights = np.zeros(len(sizes))
    weights[np.array(penalised, dtype=int) + layout.intercept] = np.sqrt(np.maximum(df, 1))
    return data, sizes * data.loss.predictors, weights


def _margins(layout: Layout) -> dict[int, list[int]]:
    """For each interaction with a factor, the columns of the terms that remain when factors are taken out of it.

    Another reference level adds combinations of these columns to the interaction's own.
    """
    interactions = {term: parts for term, parts in enumerate(layout.parts) if len(parts) > 1}
    if not interactions:
        return {}
    spans = {frozenset(part.variable for part in parts): span for parts, span in zip(layout.parts, layout.spans)}
    margins = {}
    for term, parts in interactions.items():
        variables = frozenset(part.variable for part in parts)
        factors = [part.variable for part in parts if part.first_level == 1 or part.matrix is not None]
        removals = (each for size in range(len(factors), 0, -1) for each in combinations(factors, size))
        margins[term] = [column for removed in removals for column in spans.get(variables.difference(removed), ())]
    return margins
