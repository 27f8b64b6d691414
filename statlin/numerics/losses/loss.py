"""What the Newton loop minimises: a loss per row, as a function of the linear predictor η."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from statlin.numerics.blocks.block import Array, Block

FAR = 1e100  # a linear predictor that stands for infinity, and can still be squared or multiplied by zero

MOST_IN_ONE_PRODUCT = 16  # with so few columns, one product for all the classes beats one for each pair


class Loss:
    """A loss with one linear predictor. A new one needs only ``rowwise``.

    The parameters are flat: each linear predictor's coefficients in turn, and then any ancillary parameters.
    A row's loss depends on them only through η, which is linear in them. A loss with ancillary parameters
    makes them a part of η, and so has its own ``movement``, ``predictor``, ``sums``, ``row_sums`` and ``gram``.
    """

    predictors = 1
    ancillary = 0  # parameters that belong to no column, such as thresholds; they follow the coefficients
    has_plain_predictor = True  # η is Xβ plus the offset, and no more
    quadratic = False  # the Hessian is the same everywhere
    separable = False  # the infimum may lie at infinity
    bounded = False  # η must stay within ``bounds``, at which the loss is finite
    has_dispersion = False  # the loss has the response's units, or an unknown scale
    observed_is_expected = True

    def rowwise(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        """Each row's loss, its score (minus the first derivative) and its curvature."""
        raise NotImplementedError

    def stacked_scores(self, eta: Array, y: Array) -> Array:
        """The scores of several fits, whose η lie one under another. It may overwrite ``eta``."""
        fits = len(eta) // self.predictors
        side_by_side = np.hstack(np.split(eta, fits))
        return np.vstack(np.hsplit(self.rowwise(side_by_side, np.tile(y, fits))[1], fits))

    def information(self, eta: Array, y: Array) -> Array:
        """Each row's expected curvature: the working weights."""
        return self.rowwise(eta, y)[2]

    def split(self, parameters: Array) -> tuple[Array, Array]:
        """The coefficients, with a row per linear predictor, and the ancillary parameters."""
        end = len(parameters) - self.ancillary
        return parameters[:end].reshape(self.predictors, -1), parameters[end:]

    def predictor(self, block: Block, parameters: Array) -> Array:
        """η at these parameters."""
        return block.predictor(parameters.reshape(self.predictors, -1))

    def movement(self, block: Block, direction: Array) -> Array:
        """The change in η that goes with a change in the parameters."""
        return block.times(direction.reshape(self.predictors, -1))

    def sums(self, block: Block, score: Array) -> Array:
        """The chain rule: from derivatives by η to derivatives by the parameters, summed over the rows."""
        return block.sums(score).ravel()

    def row_sums(self, block: Block, score: Array) -> Array:
        """The terms of ``sums``, with a column for each row of the data."""
        return (score[:, None] * block.full()).reshape(-1, len(block))

    def gram(self, block: Block, curvature: Array) -> Array:
        """The Hessian of a block's weighted loss."""
        return block.gram(block.weighted(curvature[0]))

    def first_guess(self, y: Array) -> Array:
        """A linear predictor from the response alone, for the first least-squares step."""
        return np.zeros((self.predictors, len(y)))

    def first_equations(self, block: Block) -> tuple[Array, Array]:
        """The normal equations of weighted least squares on the working response at the first guess."""
        eta = self.first_guess(block.y)
        _, score, curvature = self.rowwise(eta, block.y)
        if not self.observed_is_expected:
            curvature = self.information(eta, block.y)
        if self.predictors == 1 == len(curvature):
            score = score + curvature * (eta if block.offset is None else eta - block.offset)
        return self.gram(block, curvature), self.sums(block, block.weighted(score))

    def null_parameters(self, mean: float) -> Array:
        """A possible intercept for a response with this mean, and then possible ancillary parameters."""
        return self.first_guess(np.array([mean])).ravel()

    def bounds(self, y: Array) -> tuple[Array, Array]:
        """For a bounded loss, each row's side and level: side * (η - level) must not be negative."""
        raise NotImplementedError

    def margins(self, eta: Array, y: Array) -> Array:
        """How far η points the way in which a row's loss falls for ever; zero if there is no such way."""
        return eta * ((y == 1) * 1.0 - (y == 0))

    def residual_sizes(self, eta: Array, y: Array) -> Array:
        """For each margin, a size that tends to zero as the margin grows."""
        return np.where(self.margins(np.ones_like(eta), y) != 0, np.abs(self.rowwise(eta, y)[1]), np.inf)

    def without(self, eta: Array, y: Array, apart: Array) -> tuple[Array, Array, Array]:
        """``rowwise`` with the margins marked ``apart`` at infinity."""
        loss, score, curvature = self.rowwise(np.where(apart, 0.0, eta), y)
        return np.where(apart, 0.0, loss), np.where(apart, 0.0, score), np.where(apart, 0.0, curvature)

    def plain_curvature(self, y: Array, apart: Array) -> Array:
        """A curvature of about 1 in each direction that changes a row's loss, once ``apart`` is at infinity."""
        return self.without(np.zeros((self.predictors, len(y))), y, apart)[2]

    def perfect_rows(self, y: Array, apart: Array) -> Array:
        """How many rows have no loss left, once ``apart`` is at infinity; by class, if there are several."""
        return apart.sum(axis=1)

    def limit(self, eta: Array, drift: Array, tolerance: float) -> Array:
        """η + t·drift as t grows without bound."""
        return np.where(np.abs(drift) > tolerance, np.copysign(np.inf, drift), eta)


class Logistic(Loss):
    """The binomial loss with the logit link, for y between 0 and 1."""

    separable = True

    def rowwise(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        # In terms of the smaller of p and 1 − p, so that nothing cancels in the tails.
        odds = np.exp(np.copysign(eta, -1.0))
        total = odds + 1.0
        smaller = odds / total
        gap = y - ~np.signbit(eta)
        return np.log1p(odds) - gap * eta, gap + np.copysign(smaller, eta), smaller / total

    def first_guess(self, y: Array) -> Array:
        return (2.0 * y - 1.0)[None]


@dataclass(frozen=True)
class Softmax(Loss):
    """The multinomial loss, for y from 0 to K − 1.

    η has a row for each class but class 0, whose predictor is zero, or a row for every class.
    The "curvature" that it passes around is the K probabilities, from which the Hessian follows.
    """

    classes: int
    symmetric: bool = False
    separable = True

    @property
    def predictors(self) -> int:  # type: ignore[override]
        return self.classes - (not self.symmetric)

    def complete(self, eta: Array) -> Array:
        """η with a row for every class."""
        return eta if len(eta) == self.classes else np.concatenate([np.zeros((1, eta.shape[1])), eta])

    def mean(self, eta: Array) -> Array:
        """The probability of every class."""
        return softmax(self.complete(eta))

    def jacobian(self, eta: Array) -> Array:
        """The derivative of each class's probability by each linear predictor."""
        p, q = self.mean(eta), self.predictors
        return p[:, None] * (np.eye(self.classes)[:, -q:, None] - p[-q:])

    def rowwise(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        eta = self.complete(eta)
        actual = y.astype(np.intp) * len(y) + np.arange(len(y))
        shifted = eta - eta.max(axis=0)
        loss = -shifted.ravel()[actual]
        probability = np.exp(shifted, out=shifted)
        total = probability.sum(axis=0)
        probability /= total
        score = -probability
        score.ravel()[actual] = 0.0
        score.ravel()[actual] = -score.sum(axis=0)  # 1 − p as the sum of the others, which does not cancel
        return (loss + np.log(total))[None], score[-self.predictors :], probability

    def gram(self, block: Block, curvature: Array) -> Array:
        # diag(p) − ppᵀ is the sum over pairs of classes of p_k p_l (e_k − e_l)(e_k − e_l)ᵀ.
        hessian = -_grams_of_pairs(block, curvature)
        hessian[np.diag_indices(self.classes)] = -hessian.sum(axis=1)
        q, width = self.predictors, hessian.shape[-1]
        return hessian[-q:, -q:].transpose(0, 2, 1, 3).reshape(q * width, q * width)

    def first_equations(self, block: Block) -> tuple[Array, Array]:
        # At the first guess every class is as likely in every row, so one Gram matrix serves all pairs of classes.
        score = self.rowwise(self.first_guess(block.y), block.y)[1]
        curvature = (np.eye(self.predictors) - 1 / self.classes) / self.classes
        return np.kron(curvature, block.gram(block.weights)), self.sums(block, block.weighted(score))

    def margins(self, eta: Array, y: Array) -> Array:
        eta = self.complete(eta)
        return eta[y, np.arange(len(y))] - eta

    def residual_sizes(self, eta: Array, y: Array) -> Array:
        return np.where(np.arange(self.classes)[:, None] == y, np.inf, self.mean(eta))

    def without(self, eta: Array, y: Array, apart: Array) -> tuple[Array, Array, Array]:
        return self.rowwise(np.where(apart, -np.inf, self.complete(eta)), y)

    def perfect_rows(self, y: Array, apart: Array) -> Array:
        return np.bincount(y[apart.sum(axis=0) == self.classes - 1], minlength=self.classes)

    def limit(self, eta: Array, drift: Array, tolerance: float) -> Array:
        drift = self.complete(drift)
        return np.where(drift < drift.max(axis=0) - tolerance, -np.inf, self.complete(eta))


def _grams_of_pairs(block: Block, probabilities: Array) -> Array:
    """Σ weight·p_k·p_l·xxᵀ for each two classes k and l, and zeros where they are the same."""
    classes, width = len(probabilities), len(block.dense)
    if type(block) is not Block or width > MOST_IN_ONE_PRODUCT:
        pairs = list(combinations(range(classes), 2))
        each = [block.gram(block.weighted(probabilities[a] * probabilities[b])) for a, b in pairs]
        grams = np.zeros((classes, classes, *each[0].shape))
        first, second = np.transpose(pairs)
        grams[first, second] = grams[second, first] = each
        return grams
    rooted = probabilities if block.weights is None else probabilities * np.sqrt(block.weights)
    products = np.zeros((classes * width, classes * width))
    step = max(200_000 // (classes * width), 512)
    for start in range(0, len(block), step):
        rows = slice(start, start + step)
        scaled = (rooted[:, None, rows] * block.dense[:, rows]).reshape(classes * width, -1)
        products += np.dot(scaled, scaled.T)
    grams = products.reshape(classes, width, classes, width).transpose(0, 2, 1, 3)
    grams[np.diag_indices(classes)] = 0.0
    return grams


class GroupedSoftmax(Softmax):
    """The multinomial loss of one case, for y with a row's share of each class side by side."""

    def rowwise(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        eta, shares = self.complete(eta), y.T
        shifted = eta - eta.max(axis=0)
        odds = np.exp(shifted)
        total = odds.sum(axis=0)
        loss = np.log(total) - (shares * np.where(shares > 0, shifted, 0.0)).sum(axis=0)
        probability = odds / total
        score = shares - probability
        largest = (y.argmax(axis=1), np.arange(len(y)))
        score[largest] = 0.0
        score[largest] = -score.sum(axis=0)  # this does not cancel where the probability is near 1
        return loss[None], score[-self.predictors :], probability

    def margins(self, eta: Array, y: Array) -> Array:
        return super().margins(eta, y.argmax(axis=1)) * (y.T == 0)

    def residual_sizes(self, eta: Array, y: Array) -> Array:
        return np.where(y.T > 0, np.inf, self.mean(eta))

    def perfect_rows(self, y: Array, apart: Array) -> Array:
        return super().perfect_rows(y.argmax(axis=1), apart)


def softmax(scores: Array) -> Array:
    """Probabilities from a row of log-scores per class."""
    odds = np.exp(scores - scores.max(axis=0))
    return odds / odds.sum(axis=0)
