"""Small symmetric matrices. LAPACK is called directly, as a small fit is all overhead."""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from statlin.numerics.blocks.block import Array


def restricted(matrix: Array, free: Array | None) -> Array:
    """A quadratic form on the span of the columns of ``free``; None frees everything."""
    return matrix if free is None else free.T @ matrix @ free


def solve(matrix: Array, right: Array) -> Array | None:
    """Solve by Cholesky; None unless the matrix is positive definite."""
    if not len(matrix):
        return right
    _, solution, failed = lapack.dposv(matrix, right)
    return None if failed else solution


def inverse(matrix: Array, free: Array | None = None) -> Array | None:
    """The inverse on the span of ``free``, and zero off it; None unless positive definite there."""
    inner = restricted(matrix, free)
    if len(inner):
        root, failed = lapack.dpotrf(inner)
        if failed:
            return None
        inner = lapack.dtrtri(root)[0]
    outer = inner if free is None else free @ inner
    return outer @ outer.T


def independent_columns(gram: Array, tolerance: float) -> tuple[Array, Array]:
    """The columns that earlier ones do not explain, and the upper Cholesky factor of their Gram matrix.

    A column is explained if the share of its sum of squares that is left is below the tolerance.
    """
    floor = tolerance * gram.diagonal()
    root, failed = lapack.dpotrf(gram) if len(gram) else (gram, 0)
    if not failed and (root.diagonal() ** 2 > floor).all():
        return np.arange(len(gram)), root
    rows, kept = np.zeros_like(gram), []
    for j in range(len(gram)):
        left = gram[j, j:] - rows[:j, j] @ rows[:j, j:]
        if left[0] > floor[j]:
            rows[j, j:] = left / np.sqrt(left[0])
            kept.append(j)
    return np.array(kept, dtype=int), rows[np.ix_(kept, kept)]


def invert_upper(root: Array) -> Array:
    """The inverse of an upper triangular matrix."""
    return solve_triangular(root, np.eye(len(root)), check_finite=False) if len(root) else root


def triangle(columns: Array) -> Array:
    """The R of a QR decomposition."""
    return np.asarray(np.linalg.qr(columns, mode="r"))


def complement(vectors: Array) -> Array:
    """Orthonormal columns that span everything orthogonal to the given independent columns."""
    return np.linalg.qr(vectors, mode="complete")[0][:, vectors.shape[1] :]
