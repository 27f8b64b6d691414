"""Multinomial logistic regression."""

from typing import Any, Unpack

import pandas as pd
lazy from scipy import special

from statlin.core.outcomes import ClassProbabilities
from statlin.core.recipe import fitter
from statlin.design.design import Design
from statlin.design.prepare import MOST_COEFFICIENTS, RegressionOptions, prepare
from statlin.errors import StatlinError, agreeing, counted
from statlin.fits.predictors import Classifier
from statlin.fits.regression import Regression, pseudo_r2
from statlin.inference.likelihood import Likelihood
from statlin.inference.regression import RegressionModel
from statlin.inference.standard_errors import errors_for
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.estimate import estimate
from statlin.numerics.losses.loss import GroupedSoftmax, Softmax
from statlin.numerics.optimisation.objective import Objective
from statlin.records import record


@record("multinomial_fit")
class MultinomialFit(Regression, Classifier):
    """K - 1 logistic models against one base class.

    It has all that `Regression` and `Classifier` list, but for influence and variance inflation.
    Tables by coefficient or by variable are indexed by class and then by name.

    Attributes
    ----------
    base : label
    pseudo_r2 : Series
        As for two classes. Tjur's is the mean of each class's against the rest.

    Examples
    --------
    >>> sl.multinomial("y ~ .", train).n_parameters
    110
    """

    @property
    def base(self) -> Any:
        return self._model.design.response.coded_classes[0]

    @property
    def pseudo_r2(self) -> pd.Series:
        return pseudo_r2(self._model)


class MultinomialLikelihood(Likelihood):
    """A linear predictor for each class but the base."""

    @property
    def has_leverage(self) -> bool:
        return False

    def opening(self) -> str:
        response = self.training.design.response
        rows = counted(self.training.summary.nobs, "row")
        parameters = counted(self.n_parameters, "parameter")
        base = f"{response.name} = {response.coded_classes[0]}"
        if response.grouped:
            base = response.coded_classes[0]
            rows = f"{counted(self.sample_size, 'case')} in {rows}"
        return (
            f"Odds of each class against the base, {base}, "
            f"with {len(response.classes)} classes, {rows} and {parameters}."
        )


class GroupedMultinomialLikelihood(MultinomialLikelihood):
    """A column of counts for each class. As in ``nnet::multinom``, the figures are those of the single cases."""

    def announce(self) -> None:
        empty = [name for name, n in zip(self.training.design.response.coded_classes, self.class_weights) if not n]
        if empty and not self.training.source.is_fold:
            raise StatlinError(
                f"{agreeing(empty, 'has', 'have', quote=True)} no cases. Take such columns out of cbind."
            )
        super().announce()

    @property
    def sample_size(self) -> float:
        return round(self.class_cases.sum())

    def row_deviances(self, block: Block) -> Array:
        """Against the row's own shares."""
        shares = block.y.T
        probabilities = self.outcome.mean(self.estimates.scores(block))
        return 2 * special.rel_entr(shares, probabilities).sum(axis=0)


def refuse_offset(design: Design) -> None:
    """Refuse an offset in a model with a linear predictor for each class."""
    if design.terms.offsets:
        raise StatlinError("An offset is not defined for a multinomial model, which has several linear predictors.")


@fitter
def multinomial(
    formula: str, data: Any, *, base: Any = None, cov: str | None = None, **options: Unpack[RegressionOptions]
) -> MultinomialFit:
    """Multinomial logistic regression.

    Parameters
    ----------
    formula, data, **options
        As in `logit`. The response holds the classes, or is ``cbind(a, b, c)`` with a column of counts for each.
    base : label, optional
        The class that the others are set against. By default the first.
    cov : {"classical", "HC0", "HC1"}, optional

    Examples
    --------
    >>> sl.multinomial("y ~ .", train).evaluate(test).errors
    237
    """
    training = prepare(formula, data, "class counts", base=base, **options)
    design = training.design
    errors = errors_for(training, cov, has_leverage=False)
    refuse_offset(design)
    is_grouped = design.response.has_class_counts
    loss = (GroupedSoftmax if is_grouped else Softmax)(len(design.response.classes))
    size = loss.predictors * len(design.centre)
    if size > MOST_COEFFICIENTS:
        raise StatlinError(
            f"The {loss.classes} classes of {design.response.name!r} and {len(design.centre):,} columns make "
            f"{size:,} coefficients; the limit is {MOST_COEFFICIENTS:,}. Merge classes, or use sl.lda."
        )
    minimum = estimate(Objective(training.blocks(), loss))
    kind = GroupedMultinomialLikelihood if is_grouped else MultinomialLikelihood
    remedies = "fewer terms" if is_grouped else "sl.ridge"
    likelihood = kind(training, minimum, ClassProbabilities(loss.classes, against_base=True), errors, remedies)
    return MultinomialFit(RegressionModel.of("Multinomial logistic regression", likelihood))
