"""Multinomial logistic regression."""

from typing import Any, Unpack

import pandas as pd

from statlin.core.model import fitter
from statlin.design.design import Design
from statlin.design.prepare import MOST_COEFFICIENTS, WeightedOptions, prepare
from statlin.errors import StatlinError, counted
from statlin.evaluation.predictors import Classifier
from statlin.models.regression import ClassRegression, covariance_kind
from statlin.models.separation import announce_separation
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.losses.loss import Softmax
from statlin.numerics.optimisation.minimum import estimate
from statlin.numerics.optimisation.objective import Objective


class MultinomialFit(ClassRegression, Classifier):
    """K − 1 logistic models against one base class.

    It has all that `Regression`, `ClassRegression` and `Classifier` list, but for influence, variance
    inflation and calibration. Tables by coefficient or by variable are indexed by class and then by name.

    Attributes
    ----------
    base : label

    Examples
    --------
    >>> sl.multinomial("y ~ .", train).n_parameters
    110
    """

    name = "Multinomial logistic regression"

    @property
    def base(self) -> Any:
        return self.sample.design.response.coded_classes[0]

    def _scores(self, block: Block) -> Array:
        return self.family.complete(self.estimate.predictor(block))

    def _label_means(self, means: Array, index: pd.Index) -> pd.DataFrame:
        return self._by_class(means, index)

    def _opening(self) -> str:
        size = f"{len(self.classes)} classes, {counted(self.nobs, 'row')} and {counted(self.n_parameters, 'parameter')}"
        return f"Odds of each class against the base, {self.sample.design.response.name} = {self.base}, with {size}."


def refuse_offset(design: Design) -> None:
    """Refuse an offset in a model with a linear predictor for each class."""
    if design.terms.offsets:
        raise StatlinError("An offset is not defined for a multinomial model, which has several linear predictors.")


@fitter
def multinomial(
    formula: str,
    data: Any,
    *,
    base: Any = None,
    cov: str | None = None,
    cluster: Any = None,
    **options: Unpack[WeightedOptions],
) -> MultinomialFit:
    """Multinomial logistic regression.

    Parameters
    ----------
    formula, data, cluster, **options
        As in `logit`.
    base : label, optional
        The class that the others are set against. By default the first.
    cov : {"classical", "HC0", "HC1"}, optional

    Examples
    --------
    >>> sl.multinomial("y ~ .", train).evaluate(test).errors
    237
    """
    sample = prepare(formula, data, "classes", base=base, cluster=cluster, **options)
    design, kind = sample.design, covariance_kind(sample, cov)
    if kind in ("HC2", "HC3"):
        raise StatlinError(f'{kind} is not defined for a multinomial model, which has no leverage. Use cov="HC1".')
    refuse_offset(design)
    loss = Softmax(len(design.response.classes))
    if (size := loss.predictors * len(design.centre)) > MOST_COEFFICIENTS:
        raise StatlinError(
            f"The {loss.classes} classes of {design.response.name!r} and {len(design.centre):,} columns make "
            f"{size:,} coefficients; the limit is {MOST_COEFFICIENTS:,}. Merge classes, or use sl.lda."
        )
    found = estimate(Objective(sample.blocks(), loss))
    announce_separation(found, sample, MultinomialFit.remedies)
    return MultinomialFit(sample, found.coordinates, found, kind)
