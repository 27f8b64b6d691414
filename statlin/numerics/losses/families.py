"""Generalised linear models as losses: a link, and a distribution for the response."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
lazy from scipy import special
lazy from scipy.stats import binom, gamma, nbinom, norm, poisson

from statlin.errors import check_choice
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.losses.links import LINKS, bounded_exp
from statlin.numerics.losses.loss import Logistic, Loss

TINY = 1e-300
LEAST_VARIANCE = 1e-10  # that of a mean on the edge of its range, so that its weight is finite
LEAST_CURVATURE = 1e-6  # given to a row whose loss is a straight line up to its bound


@dataclass(frozen=True)
class Family(Loss):
    """A response whose variance is the mean to a ``power``. Its loss is half the deviance."""

    link: str
    name = ""
    power = 0
    links: ClassVar[tuple[str, ...]]  # the first is canonical
    convex: ClassVar[tuple[str, ...]]  # with other links, Newton steps with the expected curvature

    @property
    def observed_is_expected(self) -> bool:  # type: ignore[override]
        return self.link == self.links[0] or self.link not in self.convex

    def mean(self, eta: Array) -> Array:
        """The mean of the response."""
        with np.errstate(over="ignore", divide="ignore"):  # far from the data it may be infinite
            return LINKS[self.link].mean(eta)

    def slopes(self, eta: Array) -> tuple[Array, Array]:
        """The first and second derivatives of the mean."""
        return LINKS[self.link].slope(eta), LINKS[self.link].second_derivative(eta)

    def variance(self, mean: Array) -> Array:
        """The variance of the response, apart from the dispersion."""
        return mean**self.power

    def half_deviance(self, mean: Array, y: Array) -> Array:
        """Half of each row's deviance; NaN or infinite where the mean is impossible."""
        raise NotImplementedError

    def saturated(self, y: Array) -> Array:
        """The loss of a perfect fit."""
        return np.zeros_like(y)

    def loglik_constant(self, block: Block) -> Array:
        """The part of each row's log-likelihood that no parameter changes."""
        raise NotImplementedError

    def loglik(self, value: float, nobs: float, total_weight: float) -> float:
        """The rest of the log-likelihood, given the total loss, with R's estimate of any dispersion."""
        return -value

    def distribution(self, mean: Array, weights: Array, dispersion: float) -> Any:
        """The SciPy distribution of the response; for a proportion or a rate, of the events in ``weights`` trials."""
        raise NotImplementedError

    def rowwise(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        mean = self.mean(eta)
        slope, bend = self.slopes(eta)
        gain = slope / np.maximum(self.variance(mean), TINY)
        curvature = gain * slope
        if not self.observed_is_expected:
            change = bend / self.variance(mean) - self.power * curvature / mean
            curvature = np.maximum(curvature - (y - mean) * change, 0.0)
        return self.half_deviance(mean, y), (y - mean) * gain, curvature

    def information(self, eta: Array, y: Array) -> Array:
        least = LEAST_VARIANCE * np.abs(self.slopes(eta)[0]) if self.bounded else 0.0
        return self.slopes(eta)[0] ** 2 / np.maximum(self.variance(self.mean(eta)), least + TINY)

    def first_guess(self, y: Array) -> Array:
        return LINKS[self.link].eta(np.where(y > 0, y, np.abs(y).mean() / 10 or 0.1))[None]


class Gaussian(Family):
    name = "gaussian"
    power = 0
    has_dispersion = True
    links, convex = ("identity", "log", "inverse"), ("identity",)

    @property
    def quadratic(self) -> bool:  # type: ignore[override]
        return self.link == "identity"

    def half_deviance(self, mean: Array, y: Array) -> Array:
        return (y - mean) ** 2 / 2

    def rowwise(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        if self.quadratic:
            return self.half_deviance(eta, y), y - eta, np.ones_like(eta)
        return super().rowwise(eta, y)

    def gram(self, block: Block, curvature: Array) -> Array:
        return block.gram(block.weights) if self.quadratic else super().gram(block, curvature)

    def first_guess(self, y: Array) -> Array:
        return y[None] if self.quadratic else super().first_guess(y)

    def loglik_constant(self, block: Block) -> Array:
        return block.copies * np.log(block.weight_of_one) / 2

    def loglik(self, value: float, nobs: float, total_weight: float) -> float:
        return -nobs / 2 * (np.log(4 * np.pi * value / nobs) + 1) if value else np.inf

    def distribution(self, mean: Array, weights: Array, dispersion: float) -> Any:
        return norm(mean, np.sqrt(dispersion / weights))


class Poisson(Family):
    name, power = "poisson", 1
    links: ClassVar[tuple[str, ...]] = ("log", "identity", "sqrt")
    convex = links

    @property
    def separable(self) -> bool:  # type: ignore[override]
        return self.link == "log"

    @property
    def bounded(self) -> bool:  # type: ignore[override]
        return self.link != "log"

    def bounds(self, y: Array) -> tuple[Array, Array]:
        return np.where(y == 0, 1.0, 0.0), np.zeros(len(y))

    def half_deviance(self, mean: Array, y: Array) -> Array:
        return y * np.log(np.where(y > 0, y / mean, 1.0)) - (y - mean)

    def rowwise(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        if self.bounded:  # the mean is η or η². A count of zero has a finite loss on both sides of its bound
            inside = np.where(y > 0, eta, 1.0)
            exponent = 1 if self.link == "identity" else 2
            slope, bend = self.slopes(eta)
            loss = y * (np.log(y + TINY) - exponent * np.log(inside)) - y + self.mean(eta)
            curvature = exponent * y / inside**2 + bend
            return loss, exponent * y / inside - slope, np.where(curvature > 0, curvature, LEAST_CURVATURE)
        mean = np.exp(eta)
        score = y - mean
        return y * (np.log(y + TINY) - eta) - score, score, mean

    def information(self, eta: Array, y: Array) -> Array:
        return np.full_like(eta, 4.0) if self.link == "sqrt" else super().information(eta, y)

    def first_guess(self, y: Array) -> Array:
        return LINKS[self.link].eta(y + 0.5)[None]

    def margins(self, eta: Array, y: Array) -> Array:
        return -eta * (y == 0)

    def loglik_constant(self, block: Block) -> Array:
        exposure = 1.0 if block.trials is None else block.trials
        events = block.y * exposure
        return block.weighted(special.xlogy(events, events) - events - special.gammaln(events + 1)) / exposure

    def distribution(self, mean: Array, weights: Array, dispersion: float) -> Any:
        return poisson(mean * weights)


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """Counts with the variance μ + μ²/θ, for a known and finite θ."""

    theta: float = 1.0
    name = "negative_binomial"
    links = convex = ("log",)

    @property
    def observed_is_expected(self) -> bool:  # type: ignore[override]
        return False

    def variance(self, mean: Array) -> Array:
        return mean + mean**2 / self.theta

    def half_deviance(self, mean: Array, y: Array) -> Array:
        log_term = y * np.log(np.where(y > 0, y / mean, 1.0))
        return log_term - (y + self.theta) * np.log1p((y - mean) / (mean + self.theta))

    def rowwise(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        mean = np.exp(eta)
        total = mean + self.theta
        relative_residual = (y - mean) / total
        loss = y * (np.log(y + TINY) - eta) - (y + self.theta) * np.log1p(relative_residual)
        return loss, self.theta * relative_residual, self.theta * mean / total * (1 + relative_residual)

    def information(self, eta: Array, y: Array) -> Array:
        return self.theta * special.expit(eta - np.log(self.theta))

    def loglik_constant(self, block: Block) -> Array:
        y, theta = block.y, self.theta
        ways = -np.log(y + theta) - special.betaln(y + 1, theta)
        return block.weighted(ways + special.xlogy(y, y / (y + theta)) - theta * np.log1p(y / theta))

    def distribution(self, mean: Array, weights: Array, dispersion: float) -> Any:
        return nbinom(self.theta, self.theta / (self.theta + mean))


class Gamma(Family):
    name = "gamma"
    power = 2
    has_dispersion = True
    links, convex = ("inverse", "log", "identity"), ("inverse", "log")

    def half_deviance(self, mean: Array, y: Array) -> Array:
        return y / mean - 1 - np.log(y / mean)

    def rowwise(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        if self.link != "log":
            return super().rowwise(eta, y)
        log_ratio = np.log(y) - eta  # of y to its mean, which itself may overflow in a row far from the rest
        ratio = np.exp(log_ratio)
        return np.expm1(log_ratio) - log_ratio, ratio - 1, ratio

    def information(self, eta: Array, y: Array) -> Array:
        return np.ones_like(eta) if self.link == "log" else super().information(eta, y)

    def loglik_constant(self, block: Block) -> Array:
        return block.weighted(-np.log(block.y))

    def loglik(self, value: float, nobs: float, total_weight: float) -> float:
        shape = total_weight / max(2 * value, TINY * total_weight * 1e10)
        return total_weight * (shape * (np.log(shape) - 1) - special.gammaln(shape) - 0.5)

    def distribution(self, mean: Array, weights: Array, dispersion: float) -> Any:
        return gamma(weights / dispersion, scale=mean * dispersion / weights)


class Binomial(Family):
    """y is the proportion of successes. The loss is minus the log-likelihood of one trial."""

    name, separable = "binomial", True
    links: ClassVar[tuple[str, ...]] = ("logit", "probit", "cloglog")
    convex = links

    def first_guess(self, y: Array) -> Array:
        return _LOGISTIC.first_guess(y)

    def variance(self, mean: Array) -> Array:
        return mean * (1 - mean)

    def stacked_scores(self, eta: Array, y: Array) -> Array:
        if self.link != "logit":
            return super().stacked_scores(eta, y)
        # y − p in place, at a third of the cost of the loss and both its derivatives.
        np.exp(eta, out=eta)
        eta += 1
        return np.add(np.reciprocal(eta, out=eta), y - 1, out=eta)

    def log_probabilities(self, eta: Array) -> tuple[Array, Array]:
        """log(1 − p) and log p, both accurate in the tails."""
        if self.link == "cloglog":
            return -bounded_exp(eta), np.log(self.mean(eta))
        log_mean = special.log_expit if self.link == "logit" else special.log_ndtr
        return log_mean(-eta), log_mean(eta)

    def _hazards(self, eta: Array, log_q: Array, log_p: Array) -> tuple[Array, Array]:
        """The slope of the mean over 1 − p, and over p."""
        if self.link == "cloglog":
            return -log_q, np.exp(np.clip(eta, -700, 300) + log_q - log_p)
        log_slope = -(eta**2 + np.log(2 * np.pi)) / 2
        return np.exp(log_slope - log_q), np.exp(log_slope - log_p)

    def rowwise(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        if self.link == "logit":
            return _LOGISTIC.rowwise(eta, y)
        log_q, log_p = self.log_probabilities(eta)
        down, up = self._hazards(eta, log_q, log_p)
        if self.link == "probit":
            curvature = y * up * (up + eta) + (1 - y) * down * (down - eta)
        else:
            curvature = y * up * (up + down - 1) + (1 - y) * down
        return -y * log_p - (1 - y) * log_q, y * up - (1 - y) * down, np.maximum(curvature, 0.0)

    def information(self, eta: Array, y: Array) -> Array:
        if self.link == "logit":
            return self.slopes(eta)[0]
        return np.multiply(*self._hazards(eta, *self.log_probabilities(eta)))

    def saturated(self, y: Array) -> Array:
        return special.entr(y) + special.entr(1 - y)

    def loglik_constant(self, block: Block) -> Array:
        if block.trials is None:
            return np.zeros(len(block))
        n, successes = block.trials, block.trials * block.y
        return block.weighted(-np.log1p(n) - special.betaln(successes + 1, n - successes + 1)) / n

    def distribution(self, mean: Array, weights: Array, dispersion: float) -> Any:
        return binom(np.round(weights), mean)


class BoundedBinomial(Binomial):
    """The binomial with a link that does not keep the risk between 0 and 1, so that bounds must."""

    links = convex = ("log", "identity")
    bounded = True

    @property
    def observed_is_expected(self) -> bool:  # type: ignore[override]
        return False

    @property
    def separable(self) -> bool:  # type: ignore[override]
        return self.link == "log"

    def bounds(self, y: Array) -> tuple[Array, Array]:
        if self.link == "log":
            return np.where(y == 1, -1.0, 0.0), np.zeros(len(y))
        return np.select([y == 0, y == 1], [1.0, -1.0]), y

    def log_probabilities(self, eta: Array) -> tuple[Array, Array]:
        risk = self.mean(eta).clip(0, 1)
        with np.errstate(divide="ignore"):
            return np.log1p(-risk), np.log(risk)

    def rowwise(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        risk = self.mean(eta)
        rest = np.where(y < 1, 1 - risk, 1.0)  # a row without failures has a finite loss beyond its bound
        failures = (1 - y) / rest
        loss = -(1 - y) * np.log(rest)
        if self.link == "log":
            return loss - y * eta, y - failures * risk, np.where(y < 1, failures * risk / rest, LEAST_CURVATURE)
        risk = np.where(y > 0, risk, 1.0)
        return loss - y * np.log(risk), y / risk - failures, y / risk**2 + failures / rest

    def information(self, eta: Array, y: Array) -> Array:
        return Family.information(self, eta, y)

    def first_guess(self, y: Array) -> Array:
        return LINKS[self.link].eta((y + 0.5) / 2)[None]

    def margins(self, eta: Array, y: Array) -> Array:
        return -eta * (y == 0)

    def plain_curvature(self, y: Array, apart: Array) -> Array:
        return np.where(apart, 0.0, 1.0)


_LOGISTIC = Logistic()
FAMILIES: dict[str, type[Family]] = {kind.name: kind for kind in (Binomial, Poisson, Gamma, Gaussian)}


def family_named(name: str, link: str | None = None) -> Family:
    """The family of that name, with its canonical link unless another is given."""
    name = name.lower() if isinstance(name, str) else name  # R spells one of them Gamma
    check_choice("family", name, FAMILIES)
    kind = FAMILIES[name]
    if kind is Binomial and link in BoundedBinomial.links:
        return BoundedBinomial(link)
    link = kind.links[0] if link is None else link
    check_choice("link", link, kind.links + BoundedBinomial.links if kind is Binomial else kind.links)
    return kind(link)
