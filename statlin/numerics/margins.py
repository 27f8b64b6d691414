"""Losses of the margin m = ±η, the sign being that of the class."""

from dataclasses import dataclass

import numpy as np

from statlin.numerics.block import Array
from statlin.numerics.losses import Logistic, Loss

NAMES = ("squared", "hinge", "squared_hinge", "exponential", "logistic")
SMOOTHING = 0.1


@dataclass(frozen=True)
class Margin(Loss):
    """One of the five margin losses, for y of 0 or 1. Newton gets the hinge with its corner rounded."""

    name: str

    @property
    def quadratic(self) -> bool:  # type: ignore[override]
        return self.name == "squared"

    @property
    def separable(self) -> bool:  # type: ignore[override]
        return self.name in ("exponential", "logistic")

    def of(self, margin: Array) -> Array:
        """The loss itself."""
        return np.maximum(1 - margin, 0) if self.name == "hinge" else self._derivatives(margin)[0]

    def _derivatives(self, margin: Array) -> tuple[Array, Array, Array]:
        if self.name == "exponential":
            loss = np.exp(-margin)
            return loss, loss, loss
        if self.name == "logistic":
            return Logistic().rowwise(margin, np.ones(1))
        if self.name == "hinge":
            loss, score, curvature = Logistic().rowwise((margin - 1) / SMOOTHING, np.ones(1))
            return loss * SMOOTHING, score, curvature / SMOOTHING
        gap = 1 - margin if self.quadratic else np.maximum(1 - margin, 0)
        return gap**2, 2 * gap, np.where(self.quadratic | (gap > 0), 2.0, 0.0)

    def rowwise(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        sign = 2 * y - 1
        loss, score, curvature = self._derivatives(sign * eta)
        return loss, sign * score, curvature

    def first_guess(self, y: Array) -> Array:
        return (2 * y - 1)[None] * (self.name in ("hinge", "logistic"))
