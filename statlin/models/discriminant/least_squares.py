"""Two rules that assume no distribution: Fisher's direction, and regression on the indicator matrix."""

from typing import Any, Unpack

import numpy as np
import pandas as pd

from statlin.core.model import Model
from statlin.core.outcomes import Outcome
from statlin.core.recipe import fitter
from statlin.design.prepare import DataOptions
from statlin.errors import StatlinError, listing
from statlin.evaluation.labels import marked
from statlin.models.discriminant.base import (
    SHOWN,
    MomentFit,
    class_table,
    error_words,
    long_form,
    means_table,
    opening_parts,
    predictor_names,
    training_confusions,
)
from statlin.models.discriminant.estimates import ScoreEstimates
from statlin.models.discriminant.inputs import check_enough_rows, checked_whitening, moments_of, prepare_classes
from statlin.numerics.blocks.block import Array
from statlin.numerics.linalg import inverse
from statlin.records import record
from statlin.reports import Report, Table, Text


@record("fisher_fit")
class FisherFit(MomentFit):
    """Fisher's discriminant. It classifies by the nearer of the two projected means.

    Attributes
    ----------
    direction : Series
        Of unit length, pointing to the event.
    ratio : float
        The squared distance between the projected means, over the sum of the projected variances.

    Examples
    --------
    >>> round(sl.fisher_discriminant("chd ~ ldl + age", heart).ratio, 2)
    0.46
    """

    @property
    def ratio(self) -> float:
        estimates = self._model.estimates
        return float((estimates.moments.means[1] - estimates.moments.means[0]) @ estimates.coef[0, 1:])

    @property
    def direction(self) -> pd.Series:
        slopes = self._model.estimates.coefficients[0, 1:]
        return pd.Series(slopes / self._length, predictor_names(self._model), name="direction")

    @property
    def _length(self) -> float:
        return float(np.sqrt(np.nansum(self._model.estimates.coefficients[0, 1:] ** 2)))

    def tidy(self) -> pd.DataFrame:
        """The direction as a table.

        Examples
        --------
        >>> sl.fisher_discriminant("chd ~ ldl + age", heart).tidy().round(2)
          term  estimate
        0  ldl      0.95
        1  age      0.31
        """
        return self.direction.rename_axis("term").reset_index(name="estimate")

    def transform(self, new: Any = None, *, unseen: str = "raise") -> pd.Series:
        """The projection of new rows, or of the training rows, on the direction.

        Examples
        --------
        >>> sl.fisher_discriminant("chd ~ age", heart).transform({"age": [40]}).round(6).tolist()
        [40.0]
        """
        estimates = self._model.estimates
        response = self._model.design.response
        constant, length = estimates.coefficients[0, 0], self._length

        def label(scores: Array, index: pd.Index) -> pd.Series:
            return marked(pd.Series((scores[0] - constant) / length, index), response)

        return self._model.per_row(new, estimates.scores, label, unseen=unseen)

    def _new_report(self) -> Report:
        model = self._model
        (confusion,), _ = training_confusions(model, model.estimates.scores)
        parts = [
            *opening_parts(model, {"Count": self.counts}),
            means_table(self.means),
            Table.of(self.direction.to_frame("Direction"), f"Towards {self.event}", most=SHOWN),
            Text("Between-to-within ratio {}", self.ratio),
            error_words("Training errors", confusion),
        ]
        return Report(model.title(), parts)


@record("indicator_fit")
class IndicatorFit(MomentFit):
    """Least squares on the indicator matrix. It predicts the class with the largest fitted value.

    Attributes
    ----------
    coef : DataFrame
        A column for each class.
    masked : Index
        Of three or more classes, those predicted for fewer than half as many training rows as they have.

    Examples
    --------
    >>> sl.indicator_regression("y ~ .", train).evaluate(test).errors
    308
    """

    @property
    def coef(self) -> pd.DataFrame:
        return class_table(self._model, self._model.estimates.coefficients, self._model.design.layout.index).T

    @property
    def masked(self) -> pd.Index:
        (confusion,), _ = training_confusions(self._model, self._model.estimates.scores)
        return self._masked(confusion.counts)

    def tidy(self) -> pd.DataFrame:
        """The coefficients, with a row for each class and column.

        Examples
        --------
        >>> sl.indicator_regression("y ~ .", train).tidy().shape
        (121, 3)
        """
        return long_form(self.coef)

    def _masked(self, counts: Array) -> pd.Index:
        is_seldom_predicted = counts.sum(axis=0) < counts.sum(axis=1) / 2
        return self.classes[is_seldom_predicted & (len(counts) > 2)]

    def _new_report(self) -> Report:
        model = self._model
        (confusion,), title = training_confusions(model, model.estimates.scores)
        parts = [
            *opening_parts(model, {"Count": self.counts}),
            means_table(self.means),
            Table.of(self.coef, "Coefficients", most=SHOWN),
            confusion.counts_table(title),
            error_words("Training errors", confusion),
        ]
        if len(masked := self._masked(confusion.counts)):
            parts.append(f"Masked, and seldom or never predicted: {listing(masked, 20)}. sl.lda does not mask classes.")
        return Report(model.title(), parts)


@fitter
def fisher_discriminant(formula: str, data: Any, *, event: Any = None, **options: Unpack[DataOptions]) -> FisherFit:
    """Fisher's direction for two classes, (Σ₁ + Σ₂)⁻¹(μ₂ − μ₁). The parameters are those of `lda`.

    Examples
    --------
    >>> sl.fisher_discriminant("chd ~ ldl + age", heart).direction.round(2).tolist()
    [0.95, 0.31]
    """
    training = prepare_classes(formula, data, "binary", event=event, **options)
    coordinates, moments = moments_of(training)
    check_enough_rows(training, len(coordinates.kept) - 1)
    if moments.counts.min() < 2:
        lone = training.design.response.coded_classes[moments.counts.argmin()]
        raise StatlinError(f"The class {lone!r} has one row, and so no covariance. Use sl.lda.")
    whitener = checked_whitening(training, coordinates, moments, moments.covariances.sum(axis=0)).matrix
    gap = (moments.means[1] - moments.means[0]) @ whitener
    if not gap.any():
        raise StatlinError("The two classes have the same means, so no direction tells them apart.")
    slopes = whitener @ gap
    coef = np.r_[-moments.means.mean(axis=0) @ slopes, slopes][None]
    estimates = ScoreEstimates(Outcome(), coordinates, coef, moments=moments)
    return FisherFit(Model.trained("Fisher's discriminant", training, estimates))


@fitter
def indicator_regression(formula: str, data: Any, *, event: Any = None, **options: Unpack[DataOptions]) -> IndicatorFit:
    """Regress each class's indicator on the predictors. The parameters are those of `lda`.

    Examples
    --------
    >>> sl.indicator_regression("y ~ .", train).evaluate().errors
    252
    """
    training = prepare_classes(formula, data, event=event, **options)
    if len(training.design.centre) > training.summary.nobs:
        check_enough_rows(training, len(training.design.centre) - 1)
    coordinates, moments = moments_of(training, by_class=False)
    sums = np.column_stack([moments.counts, moments.means * moments.counts[:, None]])
    coef = sums @ inverse(moments.gram(), coordinates.free())
    estimates = ScoreEstimates(Outcome(), coordinates, coef, moments=moments)
    return IndicatorFit(Model.trained("Linear regression of an indicator matrix", training, estimates))
