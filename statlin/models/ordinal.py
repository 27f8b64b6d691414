"""Regression of ordered classes: link P(Y <= k) = threshold k - x'b."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Unpack

import numpy as np
import pandas as pd
lazy from scipy import special

from statlin.core.outcomes import WRITTEN_MEANS, Outcome, Probability
from statlin.core.recipe import fitter, sub_fits
from statlin.core.writer import Writer
from statlin.design.design import Design
from statlin.design.prepare import RegressionOptions, prepare
from statlin.design.response import Response
from statlin.errors import check_choice, counted
from statlin.fits.predictors import Classifier
from statlin.fits.regression import Regression, pseudo_r2
from statlin.formula import algebra
from statlin.formula.syntax import Node
from statlin.inference.likelihood import Finding, Likelihood
from statlin.inference.regression import RegressionEstimates, RegressionModel
from statlin.inference.standard_errors import errors_for
from statlin.models.proportional_odds import proportional_odds_findings, proportional_odds_test
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.estimate import estimate
from statlin.numerics.losses.cumulative import CUMULATIVE_LINKS, Cumulative, log_interval
from statlin.numerics.losses.loss import FAR
from statlin.numerics.optimisation.objective import Objective
from statlin.records import record
from statlin.reports import Coefficient, Part, StandardError, Table

NAMES = {"logit": "logistic", "probit": "probit", "cloglog": "complementary log-log"}
MOST_SHOWN = 20  # thresholds in a report


@record("ordered_classes")
@dataclass(frozen=True)
class OrderedClasses(Outcome):
    """A score for each threshold: the threshold less x'b. The intercept stands for minus the first threshold."""

    link: str
    has_probabilities = True
    by_class = True
    has_intercept = False

    @property
    def ratio_name(self) -> str | None:
        return "odds ratio" if self.link == "logit" else None

    @property
    def scale_name(self) -> str:
        return "odds" if self.link == "logit" else "latent score"

    def subject(self, response: Response, equation: int) -> str:
        return f"a higher class of {response.name}" if self.link == "logit" else response.name

    def scores(self, predictors: Array) -> Array:
        return np.vstack([-predictors[0], predictors[1:] - predictors[0]])

    def mean(self, scores: Array) -> Array:
        # Each difference is taken in the nearer tail, where it does not cancel.
        above, below = np.split(Probability(self.link).probabilities(scores), 2)
        between = np.where(scores[:-1] > 0, above[:-1] - above[1:], below[1:] - below[:-1])
        return np.vstack([below[0], np.maximum(between, 0), above[-1]])

    def written(self, scores: list[Node], writer: Writer) -> list[Node]:
        classes = writer.design.response.classes
        up_to = [writer.named(f"up_to_{label}", WRITTEN_MEANS[self.link](each)) for label, each in zip(classes, scores)]
        return [algebra.difference(upper, lower) for lower, upper in pairwise([algebra.ZERO, *up_to, algebra.ONE])]

    def density(self, scores: Array) -> Array:
        """The derivative of each P(Y <= k) by its score."""
        return Probability(self.link).jacobian(scores)[0]

    def log_probabilities(self, scores: Array) -> Array:
        ends = np.pad(scores.clip(-FAR, FAR), [(1, 1), (0, 0)], constant_values=(-FAR, FAR))
        with np.errstate(divide="ignore"):
            logs = log_interval(self.link, ends[1:], ends[:-1])
        return np.where((ends[1:] > -FAR) & (ends[:-1] < FAR), logs, -np.inf)

    def decision(self, scores: Array) -> Array:
        return self.log_probabilities(scores)

    def likeliest(self, scores: Array) -> Array:
        return Outcome().likeliest(self.mean(scores))


@record("ordinal_estimates")
@dataclass(frozen=True, eq=False)
class OrdinalEstimates(RegressionEstimates):
    """A class's probability depends on only two thresholds, so its derivatives need no matrix of all by all."""

    outcome: OrderedClasses

    def threshold_rows(self) -> Array:
        """The weights that make each threshold from the parameters."""
        count = len(self.ancillary) + 1
        return np.hstack([np.tile(-self.coordinates.coefficient_rows[0], (count, 1)), np.eye(count)[:, 1:]])

    def other_parameters(self, design: Design) -> dict[str, tuple[float, float]]:
        rows = self.threshold_rows()
        values = self.combinations(rows)
        names = [f"Threshold {lower}|{upper}" for lower, upper in pairwise(design.response.classes)]
        return dict(zip(names, zip(values, self.standard_errors(values, rows))))

    def mean_and_gradient(self, block: Block) -> tuple[Array, Array]:
        scores = self.scores(block)
        density = block.weighted(self.outcome.density(scores))
        cumulative = np.hstack([-block.sums(density), np.diag(density.sum(axis=1))[:, 1:]])
        return block.weighted(self.outcome.mean(scores)).sum(axis=1), np.diff(cumulative, axis=0, prepend=0, append=0)

    def mean_with_interval(self, block: Block, level_multiple: float) -> Array:
        scores, size = self.scores(block), self.coef.size
        mean = self.outcome.mean(scores)
        density = np.pad(self.outcome.density(scores), [(1, 1), (0, 0)])
        upper, lower = density[1:], density[:-1]

        def under(matrix: Array) -> Array:
            """The variance of upper * d(threshold above) - lower * d(threshold below) - (upper - lower) * d(x'b)."""
            thresholds = np.pad(matrix[size:, size:], (2, 1))
            variances = thresholds.diagonal()[:, None]
            covariances = thresholds.diagonal(1)[:, None]
            with_eta = np.pad(block.times(matrix[size:, :size]), [(2, 1), (0, 0)])
            variance = upper**2 * variances[1:] + lower**2 * variances[:-1] - 2 * upper * lower * covariances
            variance -= 2 * (upper - lower) * (upper * with_eta[1:] - lower * with_eta[:-1])
            return variance + (upper - lower) ** 2 * block.quadratic(matrix[:size, :size])

        with np.errstate(all="ignore"):
            half_width = level_multiple * np.sqrt(self.covariance.checked(under)) / (mean * (1 - mean))
            return np.array([mean, *(special.expit(special.logit(mean) + side * half_width) for side in (-1, 1))])


class OrdinalLikelihood(Likelihood):
    """One linear predictor, and the thresholds after the first as ancillary parameters."""

    @property
    def has_leverage(self) -> bool:
        return False

    @property
    def has_one_predictor(self) -> bool:
        return True

    def tails(self, block: Block) -> Array:
        probabilities = self.outcome.mean(self.estimates.scores(block))
        classes = np.arange(len(probabilities))[:, None]
        return np.array([(probabilities * side).sum(axis=0) for side in (classes < block.y, classes > block.y)])

    def limiting_cases(self) -> float:
        """Those on the smaller side of the most even threshold. A rare class costs the slopes little."""
        below = np.cumsum(self.class_cases)
        return float(np.minimum(below, below[-1] - below).max())

    def findings(self) -> list[Finding]:
        return proportional_odds_findings(self)

    def opening(self) -> str:
        response = self.training.design.response
        rows = counted(self.training.summary.nobs, "row")
        classes = response.classes
        order = " < ".join(map(str, classes if len(classes) <= 12 else [*classes[:3], "...", classes[-1]]))
        subject = "Odds of a higher class" if self.outcome.ratio_name else "A positive coefficient means higher classes"
        return f"{subject} of {response.name} ({order}), with {len(classes)} classes and {rows}."


@record("ordinal_fit")
class OrdinalFit(Regression, Classifier):
    """A cumulative link model. It has all that `Regression` and `Classifier` list, but for influence.

    ``coef`` and its companions hold the slopes. A positive slope moves probability to the higher classes.

    Attributes
    ----------
    thresholds, thresholds_se : Series
        Labelled by the two classes that each divides, as in ``"low|high"``.
    pseudo_r2 : Series
        As for a multinomial.

    Examples
    --------
    >>> sl.ordinal("cut(ldl, c(0, 3, 5, 20)) ~ adiposity", heart).thresholds.round(2).tolist()
    [1.27, 3.68]
    """

    @property
    def thresholds(self) -> pd.Series:
        estimates: Any = self._model.estimates
        labels = [f"{lower}|{upper}" for lower, upper in pairwise(self._model.design.response.classes)]
        return pd.Series(estimates.combinations(estimates.threshold_rows()), labels)

    @property
    def thresholds_se(self) -> pd.Series:
        estimates: Any = self._model.estimates
        thresholds = self.thresholds
        return pd.Series(estimates.standard_errors(thresholds.to_numpy(), estimates.threshold_rows()), thresholds.index)

    @property
    def pseudo_r2(self) -> pd.Series:
        return pseudo_r2(self._model)

    def proportional_odds_test(self) -> pd.DataFrame:
        """For each term, test that its effect is the same at every threshold, as ``ordinal::nominal_test`` does.

        The test is by the likelihood ratio, or Wald's with robust, clustered or survey standard errors.

        Returns
        -------
        DataFrame
            ``df``, ``statistic`` and ``p``. A small ``p`` speaks against the model.

        Examples
        --------
        >>> sl.ordinal("cut(ldl, c(0, 3, 5, 20)) ~ adiposity", heart).proportional_odds_test()["df"].tolist()
        [1]
        """
        return proportional_odds_test(self._model.likelihood)

    def _closing(self) -> list[Part]:
        with sub_fits():  # printing warns of nothing
            thresholds, errors = self.thresholds, self.thresholds_se
        rows = [
            [name, Coefficient(value, se), None if np.isnan(se) else StandardError(value, se)]
            for name, value, se in zip(thresholds.index[:MOST_SHOWN], thresholds, errors)
        ]
        caption = f"The first {MOST_SHOWN} of {len(thresholds)} thresholds" if len(thresholds) > MOST_SHOWN else ""
        return [Table(["", "Threshold", "Std. Error"], rows, caption), *super()._closing()]


@fitter
def ordinal(
    formula: str,
    data: Any,
    *,
    link: str = "logit",
    order: Any = None,
    cov: str | None = None,
    **options: Unpack[RegressionOptions],
) -> OrdinalFit:
    """Ordinal regression: link P(Y <= k) = ``thresholds[k]`` - x'b. The logit link gives proportional odds.

    Parameters
    ----------
    formula, data, **options
        As in `logit`. The thresholds take the place of an intercept.
    link : {"logit", "probit", "cloglog"}
    order : list, optional
        The classes from lowest to highest. Numbers and ordered categoricals need none.
    cov : {"classical", "HC0", "HC1"}, optional

    Examples
    --------
    >>> sl.ordinal("cut(ldl, c(0, 3, 5, 20)) ~ adiposity", heart).odds_ratios()["odds_ratio"].round(2).tolist()
    [1.13]
    """
    check_choice("link", link, CUMULATIVE_LINKS)
    training = prepare(formula, data, "ordered", order=order, force_intercept=True, **options)
    errors = errors_for(training, cov, has_leverage=False)
    observed = training.summary.response
    assert observed is not None and observed.levels is not None
    minimum = estimate(Objective(training.blocks(), Cumulative(link, observed.levels.weights)))
    likelihood = OrdinalLikelihood(training, minimum, OrderedClasses(link), errors, remedies="fewer terms")
    return OrdinalFit(RegressionModel.of(f"Ordinal {NAMES[link]} regression", likelihood, OrdinalEstimates))
