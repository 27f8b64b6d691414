"""Links between a mean and a linear predictor η."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import special

from statlin.numerics.blocks.block import Array


class Link(NamedTuple):
    """η from the mean, the mean from η, and the derivatives of the mean by η."""

    eta: Callable[[Any], Any]
    mean: Callable[[Any], Any]
    slope: Callable[[Any], Any]
    second_derivative: Callable[[Any], Any]


LINKS = {
    "identity": Link(np.positive, np.positive, np.ones_like, np.zeros_like),
    "log": Link(np.log, np.exp, np.exp, np.exp),
    "sqrt": Link(np.sqrt, np.square, lambda eta: 2 * eta, lambda eta: np.full_like(eta, 2.0)),
    "inverse": Link(np.reciprocal, np.reciprocal, lambda eta: -(eta**-2.0), lambda eta: 2 * eta**-3.0),
    "logit": Link(
        lambda mean: special.logit(mean),
        lambda eta: special.expit(eta),
        lambda eta: special.expit(eta) * special.expit(-eta),
        lambda eta: -special.expit(eta) * special.expit(-eta) * np.tanh(eta / 2),
    ),
    "probit": Link(
        lambda mean: special.ndtri(mean),
        lambda eta: special.ndtr(eta),
        lambda eta: np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi),
        lambda eta: -eta * np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi),
    ),
    "cloglog": Link(
        lambda mean: np.log(-np.log1p(-mean)),
        lambda eta: -np.expm1(-bounded_exp(eta)),
        lambda eta: bounded_exp(eta) * np.exp(-bounded_exp(eta)),
        lambda eta: bounded_exp(eta) * np.exp(-bounded_exp(eta)) * (1 - bounded_exp(eta)),
    ),
}


def bounded_exp(eta: Array) -> Array:
    """exp(η), kept above zero and small enough to square."""
    return np.exp(np.clip(eta, -700, 300))
