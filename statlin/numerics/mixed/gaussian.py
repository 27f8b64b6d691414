"""The linear mixed model, whose integral is exact: y has covariance σ²V, where V = ZΛΛᵀZᵀ + W⁻¹.

Everything follows from log det H and from [X y]ᵀV⁻¹[X y], neither of which depends on β or on σ.
The last parameter is log σ.
"""

import math
from typing import NamedTuple

import numpy as np

from statlin.numerics.blocks.block import Array
from statlin.numerics.linalg import inverse
from statlin.numerics.mixed.design import RandomDesign
from statlin.numerics.mixed.elimination import Elimination
from statlin.numerics.mixed.groups import Groups
from statlin.numerics.mixed.likelihood import Integral, LikelihoodPoint, moment_variances

REFINED_FROM = 100.0  # beyond this θ the effects cancel so much of the response that the residuals need a second solve
LARGEST_ALONE, LARGEST_AMONG_SEVERAL = 1e7, 3e4  # the θ beyond which rounding hides the residual variance


class Products(NamedTuple):
    """What the likelihood needs of the data at one θ, with the derivatives by each θ."""

    theta: Array
    gram: Array  # [X y]ᵀV⁻¹[X y]
    gram_slopes: Array
    half_log_determinant: float
    determinant_slopes: Array
    modes: Array  # of u, with each column of [X y] as the response
    precision: Elimination


class GaussianIntegral(Integral):
    """The full or the restricted (REML) likelihood, for ``n`` observations with these precision weights.

    The response comes as its residuals from ``plain``, the coefficients of least squares, so that nothing cancels.
    """

    exact_fixed_block = True
    has_residual_sd = True

    def __init__(
        self,
        columns: Array,
        residuals: Array,
        weights: Array | None,
        n: float,
        design: RandomDesign,
        plain: Array,
        reml: bool,
    ) -> None:
        self.fixed = len(columns)
        self.plain = plain
        self.n = n
        self.reml = reml
        table = np.concatenate([columns, residuals[None]])
        if weights is not None:
            # Λ is relative to the standard deviation of a row of average weight.
            table *= np.sqrt(weights)
            design = design.with_columns(design.columns * np.sqrt(weights))
        self.design, self.table, self.remainder = _compressed(design, table)
        self.total = self.table @ self.table.T + self.remainder
        self.plain_variance = self.total[-1, -1] / n

    def fixed_gram(self) -> Array:
        return self.total[:-1, :-1] / self.total[-1, -1]

    def diverges(self, parameters: Array) -> bool:
        theta = np.abs(parameters[self.theta])
        return bool(theta.max() > (LARGEST_ALONE if len(theta) == 1 else LARGEST_AMONG_SEVERAL))

    def _products(self, theta: Array) -> Products:
        design = self.design
        columns = design.scaled(design.root(theta))
        precision = Elimination(design.pattern, columns, None)
        modes = precision.solve(design.sums(columns, self.table))
        residuals = self.table - design.times(columns, modes)
        if np.abs(theta).max() > REFINED_FROM:
            correction = precision.solve(design.sums(columns, residuals) - modes)
            modes = modes + correction
            residuals = residuals - design.times(columns, correction)
        gram = residuals @ residuals.T + modes @ modes.T + self.remainder
        half_slopes = -design.products(design.sums(design.columns, residuals), modes)
        traces = (design.columns @ precision.inverse_times(columns).T)[design.entries]
        slopes = half_slopes + half_slopes.transpose(0, 2, 1)
        return Products(theta, gram, slopes, precision.log_determinant / 2, traces, modes, precision)

    @property
    def _df(self) -> float:
        return self.n - self.fixed if self.reml else self.n

    def start(self) -> Array:
        design = self.design
        score = self.table[-1] / math.sqrt(self.plain_variance)
        shares = np.clip(moment_variances(design, score, np.ones(len(score))), 0.01, 1.0)
        left = max(1 - shares.sum(), 0.1)
        if (rows_left := self.n - len(score)) > 2 * self.fixed:  # the variation within cells tells σ better
            left = max(self.unexplained / rows_left / self.plain_variance, 1e-12)
        theta = np.diag(np.sqrt(shares / left))[design.entries]
        gram = self._products(theta).gram
        shift = np.linalg.solve(gram[:-1, :-1], gram[:-1, -1])
        variance = (gram[-1, -1] - shift @ gram[:-1, -1]) / self._df
        return np.concatenate([self.plain + shift, theta, [math.log(variance) / 2]])

    @property
    def unexplained(self) -> float:
        """The sum of squares that would be left if every cell of the grouping factors had fixed effects."""
        scale = np.sqrt(self.total.diagonal())
        within = self.remainder / scale / scale[:, None]
        shift = np.linalg.solve(within[:-1, :-1] + 1e-15 * np.eye(self.fixed), within[:-1, -1])
        return float(max(within[-1, -1] - shift @ within[:-1, -1], 0.0) * self.total[-1, -1])

    def _contrast(self, parameters: Array) -> Array:
        """The combination of [X y] that is y − Xβ."""
        return np.append(self.plain - parameters[: self.fixed], 1.0)

    def _at(self, parameters: Array, near: LikelihoodPoint | None, precise: bool) -> LikelihoodPoint:
        theta = parameters[self.theta]
        products = near.state if near and np.array_equal(near.state.theta, theta) else self._products(theta)
        contrast = self._contrast(parameters)
        variance = self.residual_sd(parameters) ** 2
        pulls = products.gram @ contrast / variance
        squares = float(contrast @ pulls)
        value = (squares + self._df * math.log(2 * math.pi * variance)) / 2 + products.half_log_determinant
        by_theta = products.gram_slopes @ contrast @ contrast / (2 * variance) + products.determinant_slopes
        if self.reml:
            inverted = inverse(products.gram[:-1, :-1])
            if inverted is None:
                return LikelihoodPoint(parameters, math.inf, np.full(len(parameters), np.nan), None)
            value += np.linalg.slogdet(products.gram[:-1, :-1])[1] / 2
            by_theta += (products.gram_slopes[:, :-1, :-1] * inverted).sum(axis=(1, 2)) / 2
        return LikelihoodPoint(
            parameters, value, np.concatenate([-pulls[:-1], by_theta, [self._df - squares]]), products
        )

    def fixed_block(self, point: LikelihoodPoint) -> Array:
        return point.state.gram[:-1, :-1] / self.residual_sd(point.parameters) ** 2

    def modes(self, point: LikelihoodPoint) -> tuple[Array, Elimination]:
        return self._contrast(point.parameters) @ point.state.modes, point.state.precision

    def mode_slopes(self, point: LikelihoodPoint) -> Array:
        return -point.state.modes[:-1]

    def covariance_slopes(self, point: LikelihoodPoint, covariance: Array) -> Array:
        """The derivative of the covariance of β̂, σ²(XᵀV⁻¹X)⁻¹, by each θ and by log σ."""
        slopes = point.state.gram_slopes[:, :-1, :-1] / self.residual_sd(point.parameters) ** 2
        return np.concatenate([-covariance @ slopes @ covariance, [2 * covariance]])


def _compressed(design: RandomDesign, table: Array) -> tuple[RandomDesign, Array, Array]:
    """Fewer rows with the same cross-products, and what they leave of the cross-products of [X y].

    Within each cell of the grouping factors, Gram-Schmidt rotates the rows so that Z has at most one for each effect.
    """
    cells = Groups.crossing([factor.groups for factor in design.factors])
    if cells.size == table.shape[1]:
        return design, table, np.zeros((len(table), len(table)))
    columns = design.columns.copy()
    floors = 1e-20 * cells.sums(columns**2)
    rows = []
    new_columns: list[Array] = []
    new_table: list[Array] = []
    for j, floor in enumerate(floors):
        squares = cells.sums(columns[j] ** 2)
        kept = squares > floor
        if j and not kept.any():
            continue
        unit = columns[j] * cells.spread(np.where(kept, squares, np.inf) ** -0.5)
        kept |= j == 0  # every group keeps a row
        for matrix, rotated in ((columns, new_columns), (table, new_table)):
            parts = np.empty((len(matrix), cells.size))
            for part, values in zip(parts, matrix):
                part[:] = cells.sums(values * unit)
                values -= cells.spread(part) * unit
            rotated.append(parts[:, kept])
        rows.append(cells.members[kept])
    design = design.rows(np.concatenate(rows)).with_columns(np.concatenate(new_columns, axis=1))
    return design, np.concatenate(new_table, axis=1), table @ table.T
