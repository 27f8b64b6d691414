"""The covariance of a fit with a large factor, with no matrix of levels by levels.

Write the linear predictor as γ[l] + (x − m[l])·β, where m[l] is level l's weighted mean of x. The information of
γ is then diagonal, and has no part in common with that of β. The covariance is kept for γ and for b, where
β = axes @ b and b has unit information.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag
lazy from scipy import sparse

from statlin.errors import StatlinError
from statlin.numerics.blocks.block import Array
from statlin.numerics.large_factor.arrowhead import Arrowhead
from statlin.numerics.large_factor.blocks import LevelBlock, split_rows
from statlin.numerics.linalg import StructuredCovariance, inverse_root, solved_form
from statlin.records import record

MOST_WRITTEN_OUT = 5_000  # the combinations whose covariance matrix may be formed
FEW = 200  # so few combinations are quicker to test by their matrix


@dataclass(frozen=True)
class GroupProducts:
    """Σ factor·t tᵀ over the total scores t of some groups, plus any such sum over single ``rows``."""

    for_levels: Any  # sparse, with a row for each group
    for_slopes: Array
    factors: Array
    rows: Arrowhead | None = None

    def __mul__(self, factor: float) -> GroupProducts:
        return replace(self, factors=factor * self.factors, rows=None if self.rows is None else self.rows * factor)

    def __rsub__(self, rows: Arrowhead) -> GroupProducts:
        return replace(self, factors=-self.factors, rows=rows)

    def __sub__(self, other: GroupProducts) -> GroupProducts:
        return GroupProducts(
            for_levels=sparse.vstack([self.for_levels, other.for_levels], format="csr"),
            for_slopes=np.vstack([self.for_slopes, other.for_slopes]),
            factors=np.concatenate([self.factors, -other.factors]),
        )


@record("large_factor_covariance")
@dataclass(frozen=True, eq=False)
class FactorCovariance(StructuredCovariance):
    """The covariance of the effects and the slopes."""

    axes: Array
    means: Array  # each level's mean of x, along the axes
    of_levels: Array  # the variance of each γ
    of_slopes: Array  # the covariance of b
    cross: Array | None = None  # the covariance of γ and b, unless it is zero
    with_first: Array | None = None  # the covariance of each γ with the first, unless the γ are uncorrelated
    influence: Any = None  # then, off its diagonal, the covariance of γ is AᵀSA for this sparse A ...
    factors: Array | None = None  # ... and this diagonal of S

    @classmethod
    def inverse_of(cls, information: Arrowhead, free: Array | None) -> FactorCovariance | None:
        """The inverse of the information, with the slopes in the span of ``free``; None unless positive definite."""
        axes = inverse_root(information.within, free)
        if axes is None:
            return None
        return cls(axes, information.means @ axes, information.reciprocals, np.eye(axes.shape[1]))

    def __record__(self) -> dict[str, Any]:
        """The groups' influence grows with the rows, so it is not stored."""
        return {name: value for name, value in vars(self).items() if name not in ("influence", "factors")}

    def __mul__(self, factor: float) -> FactorCovariance:
        parts = {name: getattr(self, name) for name in ("of_levels", "of_slopes", "cross", "with_first", "factors")}
        return replace(self, **{name: part * factor for name, part in parts.items() if part is not None})

    # Combinations of the parameters.

    def _weights(self, rows: Any) -> tuple[Any, Array]:
        """Combinations of the effects and the slopes, as sparse weights on γ and dense weights on b."""
        on_effects, on_slopes = split_rows(rows, len(self.of_levels))
        return on_effects, on_slopes @ self.axes - on_effects @ self.means

    def _pull_on_levels(self, on_levels: Any) -> Any:
        """Sparse weights on γ times the covariance of γ."""
        pull = on_levels.multiply(self.of_levels)
        if self.with_first is None:
            return pull
        if self.influence is not None:
            diagonal = self.factors @ self.influence.multiply(self.influence)
            by_group = (on_levels @ self.influence.T).multiply(self.factors)
            return pull - on_levels.multiply(diagonal) + by_group @ self.influence
        if len(np.setdiff1d(on_levels.indices, 0)) > 1:
            raise StatlinError(
                "With clustered or survey errors, the covariance of two levels of a large factor needs the training "
                "rows, and a model file holds none. Refit with update(data=...)."
            )
        with_others = np.concatenate([[0.0], self.with_first[1:]])
        pull = pull.toarray() + on_levels[:, [0]].toarray() * with_others
        pull[:, 0] += on_levels @ with_others
        return pull

    def _variances_by_slopes(self, on_slopes: Array, crossed: Array | None) -> Array:
        spread = on_slopes @ self.of_slopes
        return np.einsum("ij,ij->i", on_slopes, spread if crossed is None else spread + 2 * crossed)

    def variances(self, rows: Any) -> Array:
        on_levels, on_slopes = self._weights(rows)
        by_levels = on_levels.multiply(on_levels) @ self.of_levels
        if self.with_first is not None:
            first, others = on_levels[:, [0]].toarray()[:, 0], on_levels[:, 1:]
            by_levels += 2 * first * (others @ self.with_first[1:])
            for row in np.flatnonzero(np.diff(others.indptr) > 1):
                weights = on_levels[[row]]
                by_levels[row] = weights.multiply(self._pull_on_levels(weights)).sum()
        return by_levels + self._variances_by_slopes(on_slopes, None if self.cross is None else on_levels @ self.cross)

    def of_rows(self, rows: LevelBlock) -> Array:
        """xᵀVx for each row x."""
        on_slopes = rows.others.times(self.axes.T).T - self.means[rows.level]
        crossed = None if self.cross is None else self.cross[rows.level]
        return self.of_levels[rows.level] + self._variances_by_slopes(on_slopes, crossed)

    def __rmatmul__(self, rows: Any) -> Array:
        if rows.ndim == 1:
            return self.__rmatmul__(rows[None])[0]
        if rows.shape[0] * rows.shape[1] > 2 * MOST_WRITTEN_OUT**2:
            raise StatlinError(
                f"This needs the covariance matrix of {rows.shape[0]:,} coefficients, which would take "
                f"{8e-9 * rows.shape[0] * rows.shape[1]:,.1f} GB. Use se, contrast or wald_test, which do without it."
            )
        on_levels, on_slopes = self._weights(rows)
        with_slopes = on_slopes @ self.of_slopes
        with_levels = self._pull_on_levels(on_levels) + np.zeros(on_levels.shape)
        if self.cross is not None:
            with_slopes += on_levels @ self.cross
            with_levels += on_slopes @ self.cross.T
        return np.hstack([with_levels - with_slopes @ self.means.T, with_slopes @ self.axes.T])

    def between(self, rows: Any) -> Array:
        return rows @ self.__rmatmul__(rows).T

    def inverse_form(self, rows: Any, values: Array) -> float:
        count = len(values)
        if count > FEW and self.with_first is None:
            on_levels, on_slopes = self._weights(rows)
            shared = np.flatnonzero(np.bincount(on_levels.indices) > 1)  # the reference level
            if len(shared) <= 1 and on_levels.nnz - on_levels[:, shared].nnz == count:
                return self._woodbury(on_levels, on_slopes, shared, values)
        too_few_groups = self.factors is not None and (self.factors >= 0).all() and len(self.factors) <= count
        if count > MOST_WRITTEN_OUT or too_few_groups:
            return np.nan
        return solved_form(self.between(rows), values)

    def _woodbury(self, on_levels: Any, on_slopes: Array, shared: Array, values: Array) -> float:
        """`inverse_form` where each combination has a level of its own, so that the matrix is Λ + UKUᵀ."""
        own_variances = self.of_levels.copy()
        own_variances[shared] = 0.0
        diagonal = on_levels.multiply(on_levels) @ own_variances
        if not (diagonal > 1e-13 * diagonal.mean()).all():
            return np.nan
        crossed = np.zeros_like(on_slopes) if self.cross is None else on_levels @ self.cross
        outer = np.hstack([on_levels[:, shared].toarray(), on_slopes, crossed])
        identity = np.eye(len(self.of_slopes))
        inner = block_diag(
            np.diag(self.of_levels[shared]), np.block([[self.of_slopes, identity], [identity, 0 * identity]])
        )
        scaled = outer / diagonal[:, None]
        reduced = values @ scaled
        correction = reduced @ inner @ np.linalg.solve(np.eye(len(inner)) + outer.T @ scaled @ inner, reduced)
        return float(values @ (values / diagonal) - correction)

    # Sandwiches, of which this inverse of the information is the bread.

    def around(self, meat: Arrowhead | GroupProducts) -> FactorCovariance:
        if isinstance(meat, Arrowhead):
            return self._around_rows(meat)
        influence = meat.for_levels.multiply(self.of_levels).tocsr()
        for_slopes = meat.for_slopes @ self.axes - meat.for_levels @ self.means
        weighted = meat.factors[:, None] * for_slopes
        rows = self * 0.0 if meat.rows is None else self._around_rows(meat.rows)
        return replace(
            self,
            of_levels=rows.of_levels + meat.factors @ influence.multiply(influence),
            of_slopes=rows.of_slopes + for_slopes.T @ weighted,
            cross=(0.0 if rows.cross is None else rows.cross) + influence.T @ weighted,
            with_first=(meat.factors * influence[:, [0]].toarray()[:, 0]) @ influence,
            influence=influence,
            factors=meat.factors,
        )

    def _around_rows(self, meat: Arrowhead) -> FactorCovariance:
        totals = meat.cross @ self.axes
        cross = totals - meat.weights[:, None] * self.means
        of_slopes = self.axes.T @ meat.corner @ self.axes - totals.T @ self.means - self.means.T @ cross
        return replace(
            self,
            of_levels=self.of_levels * meat.weights * self.of_levels,
            of_slopes=(of_slopes + of_slopes.T) / 2,
            cross=self.of_levels[:, None] * cross,
        )
