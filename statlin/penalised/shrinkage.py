"""The penalised problem of some rows, its grid of lam, and its solutions along a grid."""

from collections.abc import Collection
from dataclasses import replace
from itertools import combinations

import numpy as np

from statlin.design.layout import Layout
from statlin.design.response import Response
from statlin.design.rows import Rows
from statlin.design.training import blocks_of
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.coordinates import Coordinates
from statlin.numerics.losses.families import Family
from statlin.numerics.losses.loss import Loss
from statlin.numerics.penalties.elastic_net import Batch, PathSolver
from statlin.numerics.penalties.orthonormal import Term, orthonormalised, redundant_columns
from statlin.numerics.penalties.penalty import Penalty
from statlin.numerics.penalties.standardised import Standardised, standardise
from statlin.numerics.threads import one_blas_thread
from statlin.penalised.estimates import PathEstimates, PenalisedEstimates, PenaltyForm
from statlin.penalised.families import family_of

GRID = 100


def saturated_loss(loss: Loss, block: Block) -> float:
    """The weighted loss of a perfect fit, from which the deviance is measured."""
    if not isinstance(loss, Family) or block.trials is None:
        return 0.0
    return float(block.weighted(loss.saturated(block.y)).sum())


def columns_of(layout: Layout, terms: Collection[int]) -> Array:
    """The intercept's column, if there is one, and those of some terms."""
    columns = [column for term in sorted(terms) for column in layout.spans[term]]
    return np.array([0, *columns] if layout.intercept else columns, dtype=int)


class Shrinkage:
    """A penalised problem on some rows.

    Attributes
    ----------
    ratio : float
        That of neighbouring values of lam in the default grid.
    """

    def __init__(self, rows: Rows, response: Response, penalty: PenaltyForm) -> None:
        self.family = family_of(response)
        self.penalty = penalty
        layout = rows.layout
        loss = self.family.loss
        blocks = blocks_of(rows)
        self.centre = rows.centre
        self.total_weight = blocks.total_weight
        self.saturated = rows.reduce(lambda block: saturated_loss(loss, block)) if response.grouped else 0.0
        predictors = blocks.width - blocks.intercept
        cases = len(rows) if rows.data.freq is None else rows.data.freq[rows.selector].sum()
        self.ratio = (1e-2 if cases < predictors else 1e-4) ** (1 / (GRID - 1))

        data = standardise(replace(blocks, run=rows.reduce), loss)
        self.unpenalised = unpenalised = columns_of(layout, penalty.keep)
        if penalty.keep:  # no penalty tells such columns apart, so as in a plain fit the later ones are left out
            redundant = redundant_columns(data, unpenalised)
            for block in data.blocks:
                block.dense[redundant] = 0.0
        if penalty.by_term:
            data, sizes, weights = _groups_of_terms(data, layout, penalty.keep)
        else:
            data, sizes, weights = _groups_of_one(data, unpenalised, penalty.l1_ratio)
            weights *= predictors / max(blocks.width - len(unpenalised), 1)  # as in glmnet, they average 1
        self.solver = PathSolver(data, Penalty.of(sizes, penalty.l1_ratio * weights, (1 - penalty.l1_ratio) * weights))

    def solve(self, lam: Array | None = None, exact: bool = False) -> PathEstimates:
        """Solve a grid whole, or the default grid until the deviance has all but vanished or ceased to fall."""
        solver, data = self.solver, self.solver.data
        grid = solver.null.lam * self.ratio ** np.arange(GRID) if lam is None else lam
        null = float(self._deviance(solver.null.loss))
        batches, deviance = [], np.empty(0)
        with one_blas_thread:
            for batch in solver.path(grid, exact):
                batches.append(batch)
                deviance = np.concatenate([deviance, self._deviance(batch.losses)])
                if lam is None and (end := self._end_of_path(deviance, null)):
                    deviance = deviance[:end]
                    break
            coef = self._coefficients(batches)[: len(deviance)]
        if data.loss.predictors > 1:
            self._make_symmetric(coef)
        return PathEstimates(
            outcome=self.family.outcome,
            coordinates=Coordinates.plain(self.centre),
            penalty=self.penalty,
            lam=grid[: len(deviance)],
            coef=coef,
            spread=data.spread,
            deviance=deviance,
            null_deviance=null,
        )

    def at(self, lam: float) -> PenalisedEstimates:
        """Solve at one lam, to more digits than a path has."""
        return self.solve(np.array([float(lam)]), exact=True).first()

    def _coefficients(self, batches: list[Batch]) -> Array:
        """By lam, linear predictor and centred column."""
        data, predictors = self.solver.data, self.family.loss.predictors
        was_in_use = np.zeros(data.width, dtype=bool)
        for batch in batches:
            was_in_use[batch.entries // predictors] = True
        position = np.cumsum(was_in_use) - 1
        coef = np.zeros((sum(len(batch.lams) for batch in batches), predictors, position[-1] + 1))
        done = 0
        for batch in batches:
            column, predictor = np.divmod(batch.entries, predictors)
            coef[done : done + len(batch.lams), predictor, position[column]] = batch.coefs
            done += len(batch.lams)
        return data.restored(coef, np.flatnonzero(was_in_use))

    def _make_symmetric(self, coef: Array) -> None:
        """Settle, in place, what a multinomial's objective leaves open: a shift that is common to all the classes."""
        if self.penalty.l1_ratio == 1 and not self.penalty.by_term:  # with an even number of classes, ‖β‖₁ is flat
            coef -= np.median(coef, axis=1, keepdims=True)
        coef[..., self.unpenalised] -= coef[..., self.unpenalised].mean(axis=1, keepdims=True)
        if self.solver.data.intercept:  # it is the intercepts of the uncentred columns that add up to zero
            coef[..., 0] += np.einsum("lkj,j->l", coef, self.centre)[:, None] / coef.shape[1]

    def _end_of_path(self, deviance: Array, null: float) -> int | None:
        """How many values of the default grid are worth having, if that is known by now."""
        # As in glmnet, a fall is set against the null deviance for classes, and else against what is explained.
        scale = null - deviance if self.solver.data.loss.quadratic or not self.penalty.l1_ratio else null
        fall = np.concatenate([[null], deviance[:-1]]) - deviance
        (ends,) = ((deviance <= 1e-3 * null) | (fall <= 1e-5 * scale))[4:].nonzero()
        return 5 + int(ends[0]) if len(ends) else None

    def _deviance(self, mean_loss: Array | float) -> Array:
        return np.maximum(2 * (mean_loss * self.total_weight - self.saturated), 0.0)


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
    penalised = [term for term in range(len(layout.spans)) if term not in keep and layout.spans[term]]
    margins = _margins(layout)
    data, df = orthonormalised(data, [Term(layout.spans[term], margins.get(term, ())) for term in penalised])
    sizes = np.array([1] * layout.intercept + [len(span) for span in layout.spans])
    weights = np.zeros(len(sizes))
    weights[np.array(penalised, dtype=int) + layout.intercept] = np.sqrt(np.maximum(df, 1))
    has_columns = sizes > 0  # in a fold, a factor may have one level
    return data, sizes[has_columns] * data.loss.predictors, weights[has_columns]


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
