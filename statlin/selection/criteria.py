"""The criteria of a best-subset search: AIC and BIC, and for least squares Mallows's Cp and adjusted R²."""

import numpy as np

from statlin.numerics.blocks.block import Array
from statlin.selection.candidates import CRITERIA, Candidates
from statlin.significance import ratio

TITLES = {"deviance": "Deviance", "aic": "AIC", "bic": "BIC", "cp": "Cp", "adj_r2": "Adj. R2"}


class Criteria:
    """The criteria of any model in a scope, from its least loss and its rank."""

    def __init__(self, models: Candidates, is_least_squares: bool) -> None:
        self.models = models
        self.names: tuple[str, ...] = CRITERIA
        self.nobs = models.scope.summary.nobs
        self.variance = np.nan  # of the errors, as the model with every term estimates it
        self.null_variance = np.nan
        if not is_least_squares:
            return
        null = models.submodels.fit(np.arange(int(models.has_constant)))
        whole = models.submodels.fit(np.arange(len(models.scope.design.centre)))
        self.null_variance = ratio(self.deviance(null.value), self.nobs - null.rank)
        if whole.rank < self.nobs and self.deviance(whole.value) > 0:
            self.variance = self.deviance(whole.value) / (self.nobs - whole.rank)
            self.names += ("cp",)
        if self.null_variance > 0:
            self.names += ("adj_r2",)

    def deviance(self, value: float) -> float:
        """Zero for a fit that is perfect but for rounding."""
        return self.models.likelihood.deviance_at(value if value > self.models.perfect_value else 0.0)

    def figure(self, name: str, value: float, rank: int) -> float:
        """One criterion, as it is reported."""
        if name in CRITERIA:
            return self.models.criterion(value, rank, name)
        if name == "cp":
            return self.deviance(value) / self.variance + 2 * rank - self.nobs
        if rank >= self.nobs:
            return -np.inf
        return round(1 - ratio(self.deviance(value) / (self.nobs - rank), self.null_variance), 13) + 0.0

    def scores(self, value: float, rank: int) -> list[float]:
        """Every criterion, with the sign that makes the least the best. The empty model cannot win."""
        if rank == 0:
            return [np.inf] * len(self.names)
        figures = {name: self.figure(name, value, rank) for name in self.names}
        return [-figure if name == "adj_r2" else figure for name, figure in figures.items()]

    def as_lines(self, ranks: int) -> tuple[Array, Array]:
        """For least squares, by criterion and rank: a price and a charge. RSS × price + charge orders the models."""
        rank = np.arange(ranks)
        prices = {
            "aic": np.exp(2 * rank / self.nobs),
            "bic": self.nobs ** (rank / self.nobs),
            "cp": np.ones(ranks),
            "adj_r2": 1 / np.maximum(self.nobs - rank, 1),
        }
        barred = np.where((rank == 0) | (rank >= self.nobs), np.inf, 0.0)
        charges = [barred + 2 * self.variance * rank if name == "cp" else barred for name in self.names]
        return np.array([prices[name] for name in self.names], dtype=float), np.array(charges)
