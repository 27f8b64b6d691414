"""Laplace's approximation: −ℓ(η̂) + ûᵀû/2 + log det(H)/2 at the mode û, where H = ΛᵀZᵀWZΛ + I.

W is the observed curvature. The gradient is exact: it follows the mode, and W with it, as the parameters move.
"""

import math
from typing import NamedTuple

import numpy as np

from statlin.numerics.blocks.block import Array
from statlin.numerics.mixed.design import RandomDesign
from statlin.numerics.mixed.elimination import Elimination
from statlin.numerics.mixed.likelihood import Integral, LikelihoodPoint, moment_variances
from statlin.numerics.mixed.responses import ResponseFamily, RowTerms
from statlin.numerics.threads import map_reduce

GRAM_ROWS = 8192
LONGEST_MOVE = 4.0  # of a linear predictor, in one of Newton's steps towards the mode
ROUGH, PRECISE = 1e-5, 1e-10  # the last such move
LATENT_VARIANCES = {"logit": np.pi**2 / 3, "probit": 1.0, "cloglog": np.pi**2 / 6}
LARGEST_SD = 100.0  # of the random part of a linear predictor


class Mode(NamedTuple):
    """The most likely u at some parameters, apart from one more negligible step."""

    u: Array
    eta: Array
    terms: RowTerms
    value: float  # the loss plus uᵀu/2
    root: Array  # Λ
    columns: Array  # of ZΛ
    precision: Elimination
    pull: Array  # minus the gradient of the value by u
    step: Array


class Laplace(Integral):
    """The likelihood for the fixed columns X, given as rows, that starts from the coefficients of a plain fit."""

    def __init__(
        self, columns: Array, offset: Array | None, response: ResponseFamily, design: RandomDesign, plain: Array
    ) -> None:
        self.columns = columns
        self.offset = offset
        self.response = response
        self.design = design
        self.plain = plain
        self.fixed = len(columns)
        self.has_overdispersion = bool(response.ancillary)

    def fixed_gram(self) -> Array:
        return self.columns @ self.columns.T / self.columns.shape[1]

    def diverges(self, parameters: Array) -> bool:
        if np.abs(parameters[self.theta]).max() < LARGEST_SD:
            return False
        row_sds = np.linalg.norm(self.design.scaled(self.root(parameters)), axis=0)
        return bool(np.quantile(row_sds, 0.99) > LARGEST_SD)  # a few far values of a slope's variable do not count

    def fixed_part(self, parameters: Array) -> Array:
        """Xβ plus the offset."""
        eta = parameters[: self.fixed] @ self.columns
        return eta if self.offset is None else eta + self.offset

    def ancillary(self, parameters: Array) -> Array:
        """The ancillary parameters of the response, such as its overdispersion."""
        return parameters[self.theta.stop :]

    def start(self) -> Array:
        eta = self.fixed_part(self.plain)
        ancillary = self.response.ancillary_start(self.response.rowwise(eta, np.zeros(1)))
        terms = self.response.rowwise(eta, ancillary)
        variances = np.maximum(moment_variances(self.design, terms.score, terms.curvature), 0.02)
        if self.response.family.link == "log":  # the moments are those of exp(effect)
            variances = np.log1p(variances)
        sds = np.sqrt(np.minimum(variances, 4.0))
        # Averaging over groups flattens a probability's curve, so the plain fit understates the effects within them.
        growth = math.sqrt(1 + min(float(sds @ sds), 4.0) / LATENT_VARIANCES.get(self.response.family.link, math.inf))
        return np.concatenate([growth * self.plain, growth * np.diag(sds)[self.design.entries], ancillary])

    def modes(self, point: LikelihoodPoint) -> tuple[Array, Elimination]:
        return point.state.u + point.state.step, point.state.precision

    def mode_slopes(self, point: LikelihoodPoint) -> Array:
        mode = point.state
        return -mode.precision.solve(self.design.sums(mode.columns * mode.terms.curvature, self.columns))

    def _predicted(self, base: Array, root: Array, columns: Array, near: Mode) -> Array:
        """The mode, if the loss were the quadratic that it is at a mode nearby."""
        design, (_, score, curvature) = self.design, near.terms
        moved = base + design.times(columns, near.u) - near.eta
        precision = near.precision
        if np.abs(root - near.root).max() > 1e-3 * np.abs(root.diagonal()).min():
            precision = Elimination(design.pattern, columns, curvature)
        return near.u + precision.solve(design.sums(columns, score - curvature * moved) - near.u)

    def find_mode(self, parameters: Array, near: LikelihoodPoint | None, precise: bool) -> Mode | None:
        """Newton's method, with steps that are shortened until they gain. None if the loss overflows."""
        design, ancillary = self.design, self.ancillary(parameters)
        base, root = self.fixed_part(parameters), self.root(parameters)
        columns = design.scaled(root)
        u = np.zeros(design.size) if near is None else self._predicted(base, root, columns, near.state)
        eta = base + design.times(columns, u)
        terms = self.response.rowwise(eta, ancillary)
        value = float(terms.loss.sum() + u @ u / 2)
        previous = math.inf
        for _ in range(200 if math.isfinite(value) else 0):
            pull = design.sums(columns, terms.score) - u
            precision = Elimination(design.pattern, columns, terms.curvature)
            step = precision.solve(pull)
            move = design.times(columns, step)
            size = float(max(move.max(), -move.min(), np.abs(step).max() / 10))
            if size < (PRECISE if precise else ROUGH) or previous / 2 < size < 1e-7:
                return Mode(u, eta, terms, value, root, columns, precision, pull, step)
            if not math.isfinite(size):
                break
            previous, share = size, min(1.0, LONGEST_MOVE / size)
            while True:
                trial_u = u + share * step
                trial_eta = eta + (move if share == 1 else share * move)
                terms = self.response.rowwise(trial_eta, ancillary)
                trial_value = float(terms.loss.sum() + trial_u @ trial_u / 2)
                if trial_value <= value or share * size < 1e-3:  # a short step gains, whatever rounding says
                    break
                share /= 2
            u = trial_u
            eta = trial_eta
            value = trial_value
        return None if near is None else self.find_mode(parameters, None, precise)

    def _at(self, parameters: Array, near: LikelihoodPoint | None, precise: bool) -> LikelihoodPoint:
        mode = self.find_mode(parameters, near, precise)
        if mode is None:
            return LikelihoodPoint(parameters, math.inf, np.full(len(parameters), np.nan), None)
        value, gradient = self.integrate(mode, self.ancillary(parameters))
        if self.response.ancillary:
            ancillary_value, ancillary_gradient = self.response.ancillary_loss(self.ancillary(parameters))
            value += ancillary_value
            gradient[self.theta.stop :] += ancillary_gradient
        return LikelihoodPoint(parameters, value, gradient, mode)

    def integrate(self, mode: Mode, ancillary: Array) -> tuple[float, Array]:
        """The value and the gradient, given the mode."""
        design, (_, score, curvature) = self.design, mode.terms
        inverse_rows = mode.precision.inverse_times(mode.columns)
        half_variance = np.einsum("kn,kn->n", inverse_rows, mode.columns) / 2  # of each row's η, given the data
        skew = half_variance * self.response.curvature_slope(mode.eta, ancillary, mode.terms)  # ∂(log det H / 2) / ∂η
        skew_sums = design.sums(mode.columns, skew)
        adjoint = mode.precision.solve(skew_sums) - mode.step  # carries the effect of a move of the mode
        adjoint_rows = design.times(mode.columns, adjoint)
        by_eta = skew - score - curvature * adjoint_rows
        by_theta = (
            design.products(design.sums(design.columns, by_eta), mode.u)
            + design.products(design.sums(design.columns, score), adjoint)
            + ((design.columns * curvature) @ inverse_rows.T)[design.entries]
        )
        gradient = [self.columns @ by_eta, by_theta]
        if self.response.ancillary:
            slopes = self.response.ancillary_derivatives(mode.eta, ancillary)
            gradient.append([slopes.loss.sum() + half_variance @ slopes.curvature + adjoint_rows @ slopes.score])
        last_step = (skew_sums - mode.pull / 2) @ mode.step
        return mode.value + mode.precision.log_determinant / 2 + float(last_step), np.concatenate(gradient)

    def fixed_block(self, point: LikelihoodPoint) -> Array:
        mode = point.state
        sums = self.design.sums(mode.columns * mode.terms.curvature, self.columns)
        return self.gram(mode.terms.curvature) - sums @ mode.precision.solve(sums).T if self.fixed else np.zeros((0, 0))

    def gram(self, weights: Array) -> Array:
        """XᵀWX, for weights of either sign."""

        def of_rows(start: int) -> Array:
            columns = self.columns[:, start : start + GRAM_ROWS]
            return np.dot(columns * weights[start : start + GRAM_ROWS], columns.T)

        return map_reduce(of_rows, range(0, len(weights), GRAM_ROWS), np.add)
