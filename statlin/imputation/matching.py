"""Predictive mean matching: a missing number takes the value of an observed row with a like prediction."""

import numpy as np
from scipy.linalg import lapack

from statlin.numerics.blocks.block import Array

DONORS = 5
LEAST_RIDGE = 0.25


def draw_regression(gram: Array, rows: int, random: np.random.Generator) -> tuple[Array, Array]:
    """The estimate of a linear regression, and a draw from its posterior.

    ``gram`` holds the cross-products of the intercept, the p predictors and, last, the response. Each slope has
    the prior N(0, σ²/λ), so that redundant columns, levels without an observed row and p > n need no special care.
    λ is a quarter of a row's information, and grows to p as p nears n. With A = XᵀX + λI, the draw is
    σ² = (RSS + λ‖β̂‖²) / χ²(n − tr(A⁻¹XᵀX)) and β ~ N(β̂, σ²A⁻¹).
    """
    slopes = len(gram) - 2
    ridge = np.full(slopes + 1, max(LEAST_RIDGE, slopes * min(slopes / rows, 1) ** 2))
    ridge[0] = 0.0
    root = lapack.dtrtri(lapack.dpotrf(gram[:-1, :-1] + np.diag(ridge))[0])[0]  # A⁻¹ = root rootᵀ
    explained = gram[-1, :-1] @ root
    estimate = root @ explained
    parameters = len(ridge) - ridge @ (root**2).sum(axis=1)
    squares = max(gram[-1, -1] - explained @ explained, 0.0)
    sigma = np.sqrt(squares / random.chisquare(max(rows - parameters, 1)))
    return estimate, estimate + sigma * (root @ random.standard_normal(len(ridge)))


def match(observed: Array, wanted: Array, random: np.random.Generator) -> Array:
    """For each wanted prediction, the position of one of the five nearest observed ones, at random."""
    observed = observed.astype(np.float32)  # so that equal rows tie, whatever BLAS did to their last digits
    order = np.argsort(observed)
    ranked = observed[order].astype(float)
    donors = min(DONORS, len(ranked))
    # The nearest k start at i + 1 rather than i once the target is past the middle of ranked[i] and ranked[i + k].
    first = np.searchsorted((ranked[:-donors] + ranked[donors:]) / 2, wanted)
    chosen = first + random.integers(donors, size=len(wanted))
    is_new_value = ranked[1:] != ranked[:-1]
    if not is_new_value.all():  # rows that tie have equal chances, however many they are
        edges = np.flatnonzero(np.concatenate([[True], is_new_value, [True]]))
        tie = np.concatenate([[0], np.cumsum(is_new_value)])[chosen]
        chosen = random.integers(edges[tie], edges[tie + 1])
    return order[chosen]
