"""The mean of a row whose effects are unknown: the average of g⁻¹(η + e) over a normal e of some variance.

It is given on the scale of the link g, so that it can stand in for η.
"""

import math
from collections.abc import Callable

import numpy as np

from statlin.core.outcomes import WRITTEN_MEANS, Probability
from statlin.formula import algebra
from statlin.formula.syntax import Node
from statlin.numerics.blocks.block import Array
from statlin.numerics.losses.links import bounded_exp

MOST_NODES = 2_000  # on each side of zero
TINY = 1e-300
# The trapezoidal rule's error falls exponentially as its step shrinks. These steps in e make it about 10⁻¹⁰.
STEPS = {"logit": 0.8, "cloglog": 0.35}


def averaged_scores(link: str, eta: Array, variance: Array) -> Array:
    """The link of the average mean."""
    if link == "identity":
        return eta
    if link == "log":
        return eta + variance / 2
    if link == "probit":
        return eta / np.sqrt(1 + variance)
    outcome = Probability(link)
    failure, success = _normal_mean(lambda at: outcome.probabilities(at[None]), link, eta, variance).clip(TINY, 1)
    if link == "logit":
        return np.log(success) - np.log(failure)
    return np.log(np.where(success < 0.5, -np.log1p(-success.clip(max=0.5)), -np.log(failure)))


def averaged_slopes(link: str, eta: Array, variance: Array, scores: Array) -> Array:
    """The derivatives of those scores by η and by the variance, as two rows."""
    if link in ("identity", "log"):
        return np.array([np.ones_like(eta), np.full_like(eta, 0.5 if link == "log" else 0.0)])
    if link == "probit":
        return np.array([(1 + variance) ** -0.5, -scores / (2 + 2 * variance)])
    slope, bend = _normal_mean(lambda at: _slope_and_bend(link, at), link, eta, variance)
    return np.array([slope, bend / 2]) / np.maximum(_slope_and_bend(link, scores)[0], TINY)


def _slope_and_bend(link: str, eta: Array) -> Array:
    """The first two derivatives of the logit or cloglog link's mean. Sharing their exponential saves most time."""
    rate = bounded_exp(eta)
    if link == "logit":
        failure = 1 / (1 + rate)
        slope = rate * failure * failure
        return np.array([slope, slope * (2 * failure - 1)])
    slope = rate * np.exp(-rate)
    return np.array([slope, slope * (1 - rate)])


def written_average(link: str, eta: Node, variance: Node, largest_sd: float) -> Node:
    """The average mean, as an expression."""
    mean = WRITTEN_MEANS[link]
    if link == "identity":
        return eta
    if link == "log":
        return mean(algebra.total(eta, algebra.binary(variance, "/", 2)))
    if link == "probit":
        return mean(algebra.binary(eta, "/", algebra.call("sqrt", algebra.total(1, variance))))
    sd = algebra.call("sqrt", variance)
    terms = [(weight, algebra.product(point, sd)) for point, weight in zip(*_normal_rule(link, largest_sd))]
    return algebra.total(*(algebra.product(weight, mean(algebra.total(eta, effect))) for weight, effect in terms))


def _normal_mean(function: Callable[[Array], Array], link: str, eta: Array, variance: Array) -> Array:
    sd = np.sqrt(variance)
    points, weights = _normal_rule(link, float(sd.max()))
    return np.asarray(sum(weight * function(eta + point * sd) for point, weight in zip(points, weights)))


def _normal_rule(link: str, largest: float) -> tuple[Array, Array]:
    """The points and weights for a mean over a standard normal, if e has at most the ``largest`` deviation."""
    reach = 7 + min(largest, 4)  # in a far tail, the mass lies one standard deviation of e from the centre
    nodes = min(math.ceil(reach * math.hypot(1 / 0.8, largest / STEPS[link])), MOST_NODES)
    points = np.linspace(-reach, reach, 2 * nodes + 1)
    weights = np.exp(-(points**2) / 2)
    return points, weights / weights.sum()
