"""Logistic regressions of the outcome on the predicted log-odds: a shift, a line and a smooth curve."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from scipy import special
lazy from scipy.interpolate import CubicSpline

from statlin.core.estimates import LinearEstimates, Separation
from statlin.core.outcomes import Probability
from statlin.errors import ConvergenceError
from statlin.evaluation.sampling import Sampling
from statlin.formula.distribution import Distribution
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.estimate import estimate
from statlin.numerics.losses.loss import Logistic
from statlin.numerics.optimisation.objective import Objective
from statlin.significance import critical_value

# Harrell's quantiles for the knots of a restricted cubic spline, by the cases that the smaller class must have.
KNOTS = {200: (0.05, 0.275, 0.5, 0.725, 0.95), 50: (0.05, 0.35, 0.65, 0.95), 10: (0.1, 0.5, 0.9)}
CURVE_POINTS = 101


class Coefficients(NamedTuple):
    """Estimates and their covariance. Those that are not finite have a covariance of NaN."""

    values: Array
    covariance: Array


@dataclass(frozen=True, eq=False)
class Recalibration:
    """Outcomes beside finite log-odds."""

    is_event: Array
    log_odds: Array
    sampling: Sampling

    @classmethod
    def of(cls, is_event: Array, probability: Array, sampling: Sampling) -> Recalibration:
        """The rows whose probability is not exactly 0 or 1."""
        inside = np.flatnonzero((probability > 0) & (probability < 1))
        return cls(is_event[inside], special.logit(probability[inside]), sampling[inside])

    def shift(self) -> Coefficients:
        """The a of logit P(event) = a + log-odds."""
        return self._regress(np.ones((1, len(self.log_odds))), offset=self.log_odds)

    def line(self) -> Coefficients:
        """The a and b of logit P(event) = a + b * log-odds."""
        return self._regress(np.vstack([np.ones(len(self.log_odds)), self.log_odds]))

    def curve(self, level: float) -> pd.DataFrame:
        """The rate of events as a spline of the log-odds, with a pointwise band. Empty if the data allow no curve."""
        for knots in self._choices_of_knots():
            fit = self._regress(_spline_basis(self.log_odds, knots))
            if not np.isfinite(fit.values).all():  # the classes are separated in a tail, so try fewer knots
                continue
            lowest, highest = self._distribution().quantile([0.005, 0.995])
            grid = np.linspace(lowest, highest, CURVE_POINTS)
            basis = _spline_basis(grid, knots)
            centre = fit.values @ basis
            variance = np.einsum("jm,jm->m", fit.covariance @ basis, basis)
            half = critical_value(level, self.sampling.df) * np.sqrt(np.maximum(variance, 0))
            log_odds = {"predicted": grid, "observed": centre, "lower": centre - half, "upper": centre + half}
            return special.expit(pd.DataFrame(log_odds))
        return pd.DataFrame(columns=["predicted", "observed", "lower", "upper"], dtype=float)

    def _distribution(self) -> Distribution:
        return Distribution(self.log_odds, self.sampling.scaled_weights)

    def _choices_of_knots(self) -> list[Array]:
        """From the most knots that the smaller class can bear down to two, which make a line."""
        cases = self.sampling.cases
        smaller_class = min(cases[self.is_event].sum(), cases[~self.is_event].sum())
        if not smaller_class:
            return []
        quantiles = [places for needed, places in KNOTS.items() if smaller_class >= needed]
        distribution = self._distribution()
        choices = [np.unique(distribution.quantile(places)) for places in [*quantiles, (0, 1)]]
        return [knots for knots in choices if len(knots) > 1]

    def _regress(self, columns: Array, offset: Array | None = None) -> Coefficients:
        """The covariance is the likelihood's for a simple sample, and otherwise the sandwich."""
        unknown = np.full((len(columns), len(columns)), np.nan)
        if self.is_event.all() or not self.is_event.any():
            return Coefficients(unknown[0], unknown)
        block = Block(columns, self.is_event.astype(float), self.sampling.scaled_weights, offset)
        try:
            minimum = estimate(Objective(Blocks.of(block), Logistic()))
        except ConvergenceError:
            return Coefficients(unknown[0], unknown)
        separation = Separation.of(minimum, Blocks.of(block))
        values = LinearEstimates(Probability(), minimum.coordinates, minimum.coef, separation=separation).coefficients[
            0
        ]
        if not np.isfinite(values).all():
            return Coefficients(values, unknown)
        _, score, curvature = Logistic().rowwise(block.predictor(values[None]), block.y)
        bread = np.linalg.pinv(block.gram(block.weighted(curvature[0])), hermitian=True)
        if self.sampling.is_simple:
            return Coefficients(values, bread)
        return Coefficients(values, bread @ self.sampling.covariance(columns * block.weighted(score)) @ bread)


def _spline_basis(values: Array, knots: Array) -> Array:
    """An intercept, and for each knot but the first the natural cubic spline that is 1 there and 0 at the others."""
    splines = CubicSpline(knots, np.eye(len(knots))[:, 1:], bc_type="natural")
    inside = np.clip(values, knots[0], knots[-1])
    columns = splines(inside) + splines(inside, 1) * (values - inside)[:, None]
    return np.vstack([np.ones(len(values)), columns.T])
