"""Outcomes: from a row's linear predictors to its mean, or to the probabilities of its classes.

Every array has a column for each row of the data. Classes are in the solver's order, with the base first.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
lazy from scipy import special

from statlin.core.writer import Writer
from statlin.design.response import Response
from statlin.errors import StatlinError
from statlin.formula import algebra
from statlin.formula.syntax import Node
from statlin.numerics.blocks.block import Array, first_largest
from statlin.numerics.losses.families import LINKS, Binomial
from statlin.numerics.losses.loss import Softmax, softmax
from statlin.records import record

ON_BOUNDARY = 1e-9  # a maximum on the boundary of the response's range lies within this of it
WRITTEN_MEANS: dict[str, Callable[[Node], Node]] = {
    "identity": lambda eta: eta,
    "log": lambda eta: algebra.call("exp", eta),
    "sqrt": lambda eta: algebra.binary(eta, "^", 2),
    "inverse": lambda eta: algebra.binary(1, "/", eta),
    "logit": lambda eta: algebra.call("plogis", eta),
    "probit": lambda eta: algebra.call("pnorm", eta),
    "cloglog": lambda eta: algebra.negative(algebra.call("expm1", algebra.negative(algebra.call("exp", eta)))),
}


@record("scores")
@dataclass(frozen=True)
class Outcome:
    """Scores alone: one for each class, or for two classes one for the event. Subclasses give them a meaning."""

    has_probabilities: ClassVar[bool] = False
    by_class: ClassVar[bool] = False  # `mean` has a row for every class, rather than one row
    has_slope: ClassVar[bool] = False  # the mean is a function of one score, with `slope` and `second_derivative`
    has_intercept: ClassVar[bool] = True  # False if the design's constant is no coefficient to report

    @property
    def is_bounded(self) -> bool:
        """Whether some scores give a mean that the response cannot have."""
        return False

    @property
    def ratio_name(self) -> str | None:
        """What an exponentiated coefficient is called, if it means anything."""
        return None

    @property
    def scale_name(self) -> str:
        """What a coefficient changes: "odds" if it multiplies them, "mean" if it adds to it."""
        return "score"

    def equations(self, response: Response) -> tuple[object, ...]:
        """The class of each set of coefficients, if there is more than one set."""
        return ()

    def subject(self, response: Response, equation: int) -> str:
        """What the coefficients of one equation are about, in words."""
        return response.event_words if response.classes else response.name

    def scores(self, predictors: Array) -> Array:
        """A linear map from the predictors, among which each ancillary parameter is a constant row."""
        return predictors

    def limit(self, scores: Array, drift: Array, tolerance: float) -> Array:
        """scores + t * drift, as t grows without bound."""
        return np.where(np.abs(drift) > tolerance, np.copysign(np.inf, drift), scores)

    def deciding(self, changes: Array, drift: Array) -> Array:
        """The combinations of some changes in the scores whose signs decide the limit along ``drift``."""
        return changes

    def mean(self, scores: Array) -> Array:
        """The mean of the response, the event's probability, or that of every class."""
        return scores

    def written(self, scores: list[Node], writer: Writer) -> list[Node]:
        """`mean`, as expressions."""
        return scores

    def slope(self, scores: Array) -> Array:
        """If the mean is a function of one score: its first derivative."""
        raise NotImplementedError

    def second_derivative(self, scores: Array) -> Array:
        """If the mean is a function of one score: its second derivative."""
        raise NotImplementedError

    def residual_variance(self, dispersion: float) -> float:
        """The variance of a new response about its mean, for a normal prediction interval."""
        raise StatlinError('A prediction interval needs normal errors, as in sl.ols. Use interval="confidence".')

    def jacobian(self, scores: Array) -> Array:
        """The derivative of each mean by each predictor, in the shape (means, predictors, rows)."""
        raise NotImplementedError

    def interval(self, scores: Array, variance_of: Callable[[Array], Array], multiple: float) -> tuple[Array, Array]:
        """The ends of an interval for each mean, here on the logit scale.

        ``variance_of`` takes derivatives by the predictors, as `jacobian` gives them, to variances.
        """
        mean = self.mean(scores)
        half_width = multiple * np.sqrt(variance_of(self.jacobian(scores) / (mean * (1 - mean))[:, None]))
        return special.expit(special.logit(mean) - half_width), special.expit(special.logit(mean) + half_width)

    @property
    def turns_back(self) -> bool:
        """Whether the mean stops being monotone in the score where it leaves its range."""
        return False

    def within_range(self, means: Array) -> Array:
        """Some means, with NaN for each that the response cannot have."""
        return means

    def out_of_range(self, scores: Array) -> Array:
        """Which rows have a mean that the response cannot have. It is asked only if ``is_bounded``."""
        raise NotImplementedError

    def probabilities(self, scores: Array) -> Array:
        """A row for each class."""
        return self.mean(scores)

    def log_probabilities(self, scores: Array) -> Array:
        """The same on the log scale, for where the probabilities underflow."""
        with np.errstate(divide="ignore"):
            return np.log(self.probabilities(scores))

    def decision(self, scores: Array) -> Array:
        """What ``decision_function`` gives: a row for each class, or one for the event."""
        return scores

    def likeliest(self, scores: Array) -> Array:
        """The class to predict when all errors cost the same."""
        scores = self.decision(scores)
        return first_largest(scores) if len(scores) > 2 else (event_score(scores) >= 0).astype(np.intp)


@record("mean")
@dataclass(frozen=True)
class Mean(Outcome):
    """A mean that is a function of one linear predictor."""

    link: str = "identity"
    noun: str = "mean"  # a log link gives ratios of it: "mean", "rate" or "risk"
    least: float = -np.inf  # the range of the response
    most: float = np.inf
    has_slope = True

    @property
    def is_bounded(self) -> bool:
        if self.link == "log":
            return self.most < np.inf
        return self.link in ("identity", "inverse", "sqrt") and self.least > -np.inf

    @property
    def ratio_name(self) -> str | None:
        names = {"logit": "odds ratio", "cloglog": "hazard ratio", "log": f"{self.noun} ratio"}
        return names.get(self.link)

    @property
    def scale_name(self) -> str:
        if self.ratio_name:
            return self.ratio_name.removesuffix(" ratio")
        return {"identity": self.noun, "probit": "probit"}.get(self.link, f"{self.link} of the {self.noun}")

    def mean(self, scores: Array) -> Array:
        with np.errstate(over="ignore", divide="ignore"):  # far from the data it may be infinite
            return LINKS[self.link].mean(scores)

    def written(self, scores: list[Node], writer: Writer) -> list[Node]:
        mean = WRITTEN_MEANS[self.link](scores[0])
        if self.is_bounded:
            bounded = scores[0] if self.link == "sqrt" else mean
            for comparison, end in zip((">=", "<="), self._range):
                if np.isfinite(end):
                    writer.require(algebra.binary(bounded, comparison, end))
        return [mean]

    def slope(self, scores: Array) -> Array:
        return LINKS[self.link].slope(scores)

    def second_derivative(self, scores: Array) -> Array:
        return LINKS[self.link].second_derivative(scores)

    def jacobian(self, scores: Array) -> Array:
        return self.slope(np.where(np.isinf(scores), 0.0, scores))[None] * np.isfinite(scores)

    def residual_variance(self, dispersion: float) -> float:
        is_normal = self.link == "identity" and self.least == -np.inf
        return dispersion if is_normal else super().residual_variance(dispersion)

    def interval(self, scores: Array, variance_of: Callable[[Array], Array], multiple: float) -> tuple[Array, Array]:
        """The interval is made on the link's scale."""
        half_width = multiple * np.sqrt(variance_of(np.ones((1, *scores.shape))))
        ends = np.concatenate([scores - half_width, scores + half_width])
        if self.link in ("inverse", "sqrt"):  # past zero these means turn back
            ends = np.where(ends * scores < 0, 0 * scores, ends)
        lower, upper = np.sort(self.mean(np.where(np.isinf(scores), np.nan, ends)), axis=0).clip(self.least, self.most)
        return lower[None], upper[None]

    @property
    def turns_back(self) -> bool:
        return self.link in ("inverse", "sqrt")

    def within_range(self, means: Array) -> Array:
        return np.where((means < self.least - ON_BOUNDARY) | (means > self.most + ON_BOUNDARY), np.nan, means)

    def out_of_range(self, scores: Array) -> Array:
        mean = scores[0] if self.link == "sqrt" else self.mean(scores)[0]
        least, most = self._range
        return (mean < least) | (mean > most)

    @property
    def _range(self) -> tuple[float, float]:
        """The least and the greatest mean, with an allowance for rounding."""
        rounding = ON_BOUNDARY if self.link != "inverse" else 0.0
        return self.least - rounding, self.most + rounding


@record("probability")
@dataclass(frozen=True)
class Probability(Mean):
    """The probability of the event, as a function of one linear predictor."""

    link: str = "logit"
    noun: str = "risk"
    least: float = 0.0
    most: float = 1.0
    has_probabilities = True

    def probabilities(self, scores: Array) -> Array:
        if self.link == "logit":  # each from its own odds, so both tails keep their digits
            with np.errstate(over="ignore"):
                return 1 / (1 + np.exp(np.concatenate([scores, -scores])))
        if self.link == "probit":
            return self.mean(np.concatenate([-scores, scores]))
        if self.link == "cloglog":
            return np.exp(self.log_probabilities(scores))
        event = self.mean(scores).clip(0, 1)
        return np.concatenate([1 - event, event])

    def log_probabilities(self, scores: Array) -> Array:
        if self.link in ("logit", "probit", "cloglog"):
            return np.concatenate(Binomial(self.link).log_probabilities(scores))
        return super().log_probabilities(scores)

    def likeliest(self, scores: Array) -> Array:
        likelier = scores[0] >= 0 if self.link in ("logit", "probit") else self.mean(scores)[0] >= 0.5
        return likelier.astype(np.intp)


@record("class_probabilities")
@dataclass(frozen=True)
class ClassProbabilities(Outcome):
    """The softmax of a score for each class."""

    classes: int
    against_base: bool = False  # the base has no linear predictor: its score is 0
    has_probabilities = True
    by_class = True

    @property
    def _softmax(self) -> Softmax:
        return Softmax(self.classes, symmetric=not self.against_base)

    @property
    def ratio_name(self) -> str | None:
        return "odds ratio" if self.against_base else None

    @property
    def scale_name(self) -> str:
        return "odds"

    def equations(self, response: Response) -> tuple[object, ...]:
        return response.coded_classes[1:] if self.against_base else response.coded_classes

    def subject(self, response: Response, equation: int) -> str:
        pair = f"{self.equations(response)[equation]} against {response.coded_classes[0]}"
        return pair if response.grouped else f"{response.name} = {pair}"

    def scores(self, predictors: Array) -> Array:
        return self._softmax.complete(predictors)

    def limit(self, scores: Array, drift: Array, tolerance: float) -> Array:
        return self._softmax.limit(scores, drift, tolerance)

    def deciding(self, changes: Array, drift: Array) -> Array:
        return changes[drift.argmax(axis=0), np.arange(drift.shape[1])] - changes

    def mean(self, scores: Array) -> Array:
        return softmax(scores)

    def written(self, scores: list[Node], writer: Writer) -> list[Node]:
        if len(scores) == 2:
            return [algebra.call("plogis", written_event_score(each)) for each in (scores[::-1], scores)]
        probabilities = []
        for k, score in enumerate(scores):  # in this form, an exponential that overflows gives the right limit
            odds = [algebra.call("exp", algebra.difference(other, score)) for other in scores[:k] + scores[k + 1 :]]
            probabilities.append(algebra.binary(1, "/", algebra.total(1, *odds)))
        return probabilities

    def jacobian(self, scores: Array) -> Array:
        return self._softmax.jacobian(scores)

    def log_probabilities(self, scores: Array) -> Array:
        shifted = scores - scores.max(axis=0)
        return shifted - np.log(np.exp(shifted).sum(axis=0))


def event_score(scores: Array) -> Array:
    """The one score of a two-class model."""
    return scores[0] if len(scores) == 1 else scores[1] - scores[0]


def written_event_score(scores: list[Node]) -> Node:
    """`event_score`, as an expression."""
    return scores[0] if len(scores) == 1 else algebra.difference(scores[1], scores[0])
