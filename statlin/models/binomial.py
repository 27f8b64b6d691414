"""Logistic regression, and the binomial model with other links."""

from typing import Any, Unpack

import numpy as np
import pandas as pd

from statlin.core.model import fitter
from statlin.design.prepare import WeightedOptions, prepare
from statlin.design.training import Training
from statlin.errors import StatlinError, check_choice, counted
from statlin.evaluation.predictors import Classifier
from statlin.models.regression import ClassRegression, covariance_kind
from statlin.models.separation import announce_separation
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.losses.families import LINKS, Binomial
from statlin.numerics.optimisation.firth import estimate_firth
from statlin.numerics.optimisation.minimum import by_gradient_descent, estimate
from statlin.numerics.optimisation.objective import Objective


class BinomialClassifier(Classifier):
    """Predictions from one linear predictor and a binomial ``family``."""

    family: Any

    def _probabilities(self, scores: Array) -> Array:
        if self.family.link == "cloglog":
            return np.exp(self._log_probabilities(scores))
        return self.family.mean(np.concatenate([-scores, scores]))

    def _log_probabilities(self, scores: Array) -> Array:
        return np.concatenate(self.family.log_probabilities(scores))

    def _likeliest(self, block: Block, scores: Array) -> Array:
        return (scores[0] >= LINKS[self.family.link][0](0.5)).astype(np.intp)


class BinomialFit(ClassRegression, BinomialClassifier):
    """A two-class regression. It has all that `Regression`, `ClassRegression` and `Classifier` list.

    Examples
    --------
    >>> round(sl.logit("chd ~ age", heart).deviance, 2)
    525.56
    """

    @property
    def name(self) -> str:  # type: ignore[override]
        names = {"logit": "Logistic", "probit": "Probit", "cloglog": "Complementary log-log"}
        return f"{names[self.family.link]} regression"

    @property
    def remedies(self) -> str:  # type: ignore[override]
        return "sl.logit with " * (self.family.link != "logit") + 'method="firth" or sl.ridge'

    def _scores(self, block: Block) -> Array:
        return self.estimate.predictor(block)

    def _label_means(self, means: Array, index: pd.Index) -> pd.Series:
        return self._marked(super()._label_means(means, index))

    def _opening(self) -> str:
        response, weights = self.sample.design.response, self.class_weights
        scale, rows = "Odds" if self.family.link == "logit" else "Probability", counted(self.nobs, "row")
        noun = "weighted event" if self.sample.design.roles.weights and not response.grouped else "event"
        if response.grouped:
            rows = f"{counted(weights.sum(), 'trial')} and {rows}"
        return f"{scale} of {response.event_words}, with {counted(weights[1], noun)} in {rows}."


def fit_binomial(
    sample: Training, family: Binomial, cov: str | None, method: str = "mle", solver: str = "newton"
) -> BinomialFit:
    """Fit a two-class sample."""
    kind, problem = covariance_kind(sample, cov), Objective(sample.blocks(), family)
    if method == "firth" and (kind != "classical" or solver != "newton"):
        raise StatlinError(
            'method="firth" takes neither robust nor clustered standard errors, nor another solver. '
            'With fractional weights, say cov="classical" to treat them as counts.'
        )
    found = estimate_firth(problem) if method == "firth" else estimate(problem)
    if solver == "gradient" and not (found.limit and found.limit.complete):
        found = by_gradient_descent(found, problem.blocks)
    fit = BinomialFit(sample, found.coordinates, found, kind, method == "firth")
    announce_separation(found, sample, fit.remedies)
    return fit


@fitter
def logit(
    formula: str,
    data: Any,
    *,
    event: Any = None,
    method: str = "mle",
    cov: str | None = None,
    cluster: Any = None,
    solver: str = "newton",
    **options: Unpack[WeightedOptions],
) -> BinomialFit:
    """Logistic regression.

    Parameters
    ----------
    formula : str
        An R formula. The response has two classes, or is ``cbind(successes, failures)``, or is a proportion
        with its totals as ``weights``.
    data : frame
        pandas, polars, Arrow or Dask.
    event : label, optional
        The class whose odds are modelled. By default the second.
    method : {"mle", "firth"}
        Firth's method reduces small-sample bias, and is finite under separation.
    cov : {"classical", "HC0", "HC1", "HC2", "HC3"}, optional
        Classical by default, and HC0 with clusters or with fractional weights on single outcomes.
    cluster : str or array-like, optional
        Rows that are not independent of each other.
    solver : {"newton", "gradient"}
        Gradient descent is for teaching: it reaches the same answer slowly, as ``history`` shows.
    **options
        ``ref``, a mapping from factors to their reference levels. ``freq``, how many rows each row stands for.
        ``weights``, R's prior weights. ``missing``, "drop" or "raise". ``env``, more names for the formula.
        ``freq``, ``weights`` and ``cluster`` take a column's name, a Series or an array.

    Examples
    --------
    >>> sl.logit("chd ~ tobacco + ldl + famhist + age", heart).coef.round(3).tolist()
    [-4.204, 0.081, 0.168, 0.924, 0.044]
    """
    check_choice("method", method, ("mle", "firth"))
    check_choice("solver", solver, ("newton", "gradient"))
    sample = prepare(formula, data, "binary", event=event, cluster=cluster, **options)
    return fit_binomial(sample, Binomial("logit"), cov, method, solver)
