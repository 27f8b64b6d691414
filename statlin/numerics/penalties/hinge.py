"""The penalised hinge, solved exactly over the rows near the margin and certified over all of them."""

from functools import partial

import numpy as np

from statlin.errors import ConvergenceError
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.linalg import solve
from statlin.numerics.losses.margin_losses import Margin, minimise_penalised
from statlin.numerics.optimisation.objective import Objective

GAP = 1e-8  # the most by which the objective may exceed its minimum, as a share of it
FEW_ROWS = 3000


def minimise_hinge(blocks: Blocks, ridge: Array, lam: float) -> tuple[Array, float, float]:
    """The coefficients that minimise Σ w·max(1 − m, 0) + ½ Σ ridge·β², that objective, and its duality gap."""
    rough, width = np.zeros((1, blocks.width)), np.inf
    if blocks.n > FEW_ROWS:
        rough = minimise_penalised(Objective(blocks, Margin("hinge")), ridge, lam).coef
        width = 0.1
    while True:
        # A row well inside the margin pulls with its whole weight, and one well outside does not pull.
        def split(block: Block, width: float = width) -> tuple[list[Array], Array, float, int]:
            sign, weights = 2 * block.y - 1, block.row_weights
            shortfall = 1 - sign * block.predictor(rough)[0]
            near = np.abs(shortfall) <= width
            inside = weights * (shortfall > width)
            targets = 1 - sign * (0 if block.offset is None else block.offset)
            rows = np.vstack([weights[near], targets[near], block.full()[:, near] * sign[near]])
            return [_merged(rows)], block.sums((inside * sign)[None])[0], float(inside @ targets), int(near.sum())

        parts, pull, constant, n_near = blocks.reduce(split)
        rows = _merged(np.hstack(parts))
        if rows.shape[1]:
            coef, pulls = _interior_point(Block(rows[2:]), rows[0], rows[1], pull, ridge, rough[0])
            value = ridge @ coef**2 / 2 + blocks.reduce(partial(_hinge, coef=coef))
            # Weak duality: any pulls between 0 and the weights that balance on the intercept give a lower bound.
            total, free = pull + rows[2:] @ pulls, ridge == 0
            bound = constant + pulls @ rows[1] - (total[~free] ** 2 / ridge[~free]).sum() / 2
            gap = value - bound + np.abs(total[free]) @ (1 + np.abs(coef[free]))
            if gap <= GAP * value + 1e-13 * blocks.total_weight:
                return coef, float(value), float(max(gap, 0.0))
        if n_near == blocks.n:
            raise ConvergenceError("The hinge could not be solved to a certified gap. Use a larger lam.")
        width *= 3


def _merged(rows: Array) -> Array:
    """Equal rows as one, with their weights added. With factors alone, most rows can lie on the margin."""
    keys = np.einsum("j,jm->m", np.cos(np.arange(1.0, len(rows))), rows[1:])
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    if len(first) > 0.9 * len(keys) or not np.array_equal(rows[1:], rows[1:, first].take(group, axis=1)):
        return rows
    return np.vstack([np.bincount(group, rows[0]), rows[1:, first]])


def _hinge(block: Block, coef: Array) -> float:
    return float(block.weighted(Margin("hinge").of((2 * block.y - 1) * block.predictor(coef[None]))).sum())


def _interior_point(
    signed: Block, weights: Array, targets: Array, pull: Array, ridge: Array, coef: Array
) -> tuple[Array, Array]:
    """Mehrotra's method on the optimality conditions, for rows z that are already multiplied by their signs.

    ridge·β = pull + Σ αz, and zᵀβ − target = excess − shortfall, with α·excess = (w − α)·shortfall = 0.
    """
    duals = np.array([weights, weights]) / 2  # α and w − α
    slacks = np.maximum((signed.times(coef[None]) - targets) * [[1], [-1]], 0) + 0.1  # excess and shortfall
    sides = np.array([[1.0], [-1.0]])
    for _ in range(200):
        imbalance = pull + signed.sums(duals[:1])[0] - ridge * coef
        mismatch = targets + slacks[0] - slacks[1] - signed.times(coef[None])[0]
        gap = float(np.vdot(duals, slacks))
        if gap <= 1e-3 * GAP * (weights @ slacks[1] + ridge @ coef**2 / 2) + 1e-16 * weights.sum():
            break
        ease = 1 / (slacks / duals).sum(axis=0)
        matrix = signed.gram(ease) + np.diag(ridge)
        goal = np.zeros_like(duals)
        if solve(matrix, imbalance) is None:  # redundant columns under a slight penalty
            matrix += np.diag(1e-14 * matrix.diagonal())
        for corrected in (False, True):
            drive = mismatch + (sides * (goal / duals - slacks)).sum(axis=0)
            solved = solve(matrix, imbalance + signed.sums((ease * drive)[None])[0])
            if solved is None or not np.abs(solved).max() < 1e100:
                return coef, duals[0]
            step = solved
            dual_step = sides * ease * (drive - signed.times(step[None])[0])
            slack_step = (goal - slacks * dual_step) / duals - slacks
            length = 1 / max(1.0, -1.005 * min((dual_step / duals).min(), (slack_step / slacks).min()))
            if not corrected:
                reached = np.vdot(duals + length * dual_step, slacks + length * slack_step)
                goal = (reached / gap) ** 3 * gap * weights / (2 * weights.sum()) - dual_step * slack_step
        coef = coef + length * step
        duals = duals + length * dual_step
        slacks = slacks + length * slack_step
        if length < 1e-8:
            break
    return coef, np.minimum(duals[0], weights)
