"""Small symmetric matrices. LAPACK is called directly, as a small fit is all overhead."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.linalg import lapack, solve_triangular

from statlin.numerics.blocks.block import Array


class StructuredMatrix(ABC):
    """A symmetric matrix that is too large to write out, and solves its own equations."""

    __array_ufunc__ = None  # so that NumPy leaves ``vector @ matrix`` and ``number * matrix`` to the matrix

    @abstractmethod
    def solve(self, right: Array) -> Array | None:
        """The solution for one right side; None unless the matrix is positive definite."""


class StructuredCovariance(ABC):
    """A covariance matrix V that is too large to write out. The ``rows`` that its methods take may be sparse."""

    __array_ufunc__ = None

    @abstractmethod
    def __rmatmul__(self, rows: Any) -> Array:
        """RV, or an error if that would not fit in memory."""

    @abstractmethod
    def variances(self, rows: Any) -> Array:
        """The diagonal of RVRᵀ."""

    @abstractmethod
    def between(self, rows: Any) -> Array:
        """RVRᵀ."""

    @abstractmethod
    def inverse_form(self, rows: Any, values: Array) -> float:
        """vᵀ(RVRᵀ)⁻¹v; NaN if the matrix is singular, or too large to tell."""

    @abstractmethod
    def around(self, meat: Any) -> StructuredCovariance:
        """The sandwich VMV."""


def variances_of(covariance: Any, rows: Any) -> Array:
    """The diagonal of RVRᵀ."""
    if isinstance(covariance, StructuredCovariance):
        return covariance.variances(rows)
    return ((rows @ covariance) * rows).sum(axis=1)


def between(covariance: Any, rows: Any) -> Array:
    """RVRᵀ."""
    return covariance.between(rows) if isinstance(covariance, StructuredCovariance) else rows @ covariance @ rows.T


def around(bread: Any, meat: Any) -> Any:
    """The sandwich BMB."""
    return bread.around(meat) if isinstance(bread, StructuredCovariance) else bread @ meat @ bread


def inverse_form(covariance: Any, rows: Any, values: Array) -> float:
    """vᵀ(RVRᵀ)⁻¹v; NaN if the matrix is singular."""
    if isinstance(covariance, StructuredCovariance):
        return covariance.inverse_form(rows, values)
    return solved_form(between(covariance, rows), values)


def solved_form(matrix: Array, values: Array) -> float:
    """vᵀM⁻¹v; NaN if the matrix is singular."""
    independent, root = independent_columns(matrix, 1e-12)
    if len(independent) < len(values):
        return np.nan
    return float(np.sum(solve_triangular(root, values, trans="T") ** 2))


def written_out(rows: Any) -> Array:
    """Rows that may be sparse, as a plain array."""
    return rows if isinstance(rows, np.ndarray) else rows.toarray()


def restricted(matrix: Array, free: Array | None) -> Array:
    """A quadratic form on the span of the columns of ``free``; None frees everything."""
    return matrix if free is None else free.T @ matrix @ free


def solve(matrix: Array | StructuredMatrix, right: Array) -> Array | None:
    """Solve by Cholesky; None unless the matrix is positive definite."""
    if not isinstance(matrix, np.ndarray):
        return matrix.solve(right)
    if not len(matrix):
        return right
    _, solution, failed = lapack.dposv(matrix, right)
    return None if failed else solution


def inverse_root(matrix: Array, free: Array | None = None) -> Array | None:
    """A such that AAᵀ is the `inverse`; its columns are orthonormal in the matrix."""
    root = restricted(matrix, free)
    if len(root):
        root, failed = lapack.dpotrf(root)
        if failed:
            return None
        root = lapack.dtrtri(root)[0]
    return root if free is None else free @ root


def inverse(matrix: Array, free: Array | None = None) -> Array | None:
    """The inverse on the span of ``free``, and zero off it; None unless positive definite there."""
    root = inverse_root(matrix, free)
    return None if root is None else root @ root.T


def inverse_and_log_determinant(matrix: Array, free: Array | None = None) -> tuple[Array | None, float]:
    """The `inverse`, and the log determinant on the span of ``free``."""
    root = inverse_root(restricted(matrix, free))
    if root is None:
        return None, -np.inf
    log_determinant = -2 * float(np.log(root.diagonal()).sum())
    root = root if free is None else free @ root
    return root @ root.T, log_determinant


def independent_columns(gram: Array, tolerance: float, sizes: Array | None = None) -> tuple[Array, Array]:
    """The columns that earlier ones do not explain, and the upper Cholesky factor of their Gram matrix.

    A column is explained if the share of its sum of squares, or of its entry in ``sizes``, that is left is below
    the tolerance.
    """
    floor = tolerance * (gram.diagonal() if sizes is None else sizes)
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
