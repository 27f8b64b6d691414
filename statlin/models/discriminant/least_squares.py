"""Two rules that assume no distribution: Fisher's direction, and regression on the indicator matrix."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd

from statlin.core.model import fitter
from statlin.design.prepare import DataOptions
from statlin.errors import StatlinError, listing
from statlin.models.discriminant.base import SHOWN, MomentFit, error_words
from statlin.models.discriminant.inputs import check_enough_rows, moments_of, prepare_classes, whitened
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.linalg import inverse
from statlin.reports import Report, Table, Text


@dataclass(frozen=True, eq=False, repr=False)
class _LinearScores(MomentFit):
    functions: Array  # a row of coefficients for each score, in the solver's coordinates
    has_probabilities = False

    def _scores(self, block: Block) -> Array:
        return block.times(self.functions, keep_ties=True)


@dataclass(frozen=True, eq=False, repr=False)
class FisherFit(_LinearScores):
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

    ratio: float
    name = "Fisher's discriminant"

    @property
    def _length(self) -> float:
        return float(np.sqrt(np.nansum(self.coordinates.raw(self.functions)[0, 1:] ** 2)))

    @property
    def direction(self) -> pd.Series:
        return pd.Series(self.coordinates.raw(self.functions)[0, 1:] / self._length, self.columns, name="direction")

    def transform(self, new: Any = None) -> pd.Series:
        """The projection of new rows, or of the training rows, on the direction.

        Examples
        --------
        >>> sl.fisher_discriminant("chd ~ age", heart).transform({"age": [40]}).round(6).tolist()
        [40.0]
        """
        constant, length = self.coordinates.raw(self.functions)[0, 0], self._length
        return self._per_row(
            new, self._scores, lambda scores, index: self._marked(pd.Series((scores[0] - constant) / length, index))
        )

    def _report(self) -> Report:
        (confusion,), _ = self._confusions(self._scores)
        direction = Table.of(self.direction.to_frame("Direction"), f"Towards {self.event}", most=SHOWN)
        closing = [Text("Between-to-within ratio {}", self.ratio), error_words("Training errors", confusion)]
        return Report(self._title(self.name), [*self._opening_parts(), direction, *closing])


class IndicatorFit(_LinearScores):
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

    name = "Linear regression of an indicator matrix"

    @property
    def coef(self) -> pd.DataFrame:
        raw = self.in_order(self.coordinates.raw(self.functions))
        return pd.DataFrame(raw.T, self.sample.design.layout.index.view(), self.classes)

    @property
    def masked(self) -> pd.Index:
        return self._masked(self._confusions(self._scores)[0][0].counts)

    def _masked(self, counts: Array) -> pd.Index:
        return self.classes[(counts.sum(axis=0) < counts.sum(axis=1) / 2) & (len(counts) > 2)]

    def _report(self) -> Report:
        (confusion,), _ = self._confusions(self._scores)
        parts = [*self._opening_parts(), Table.of(self.coef, "Coefficients", most=SHOWN)]
        parts += [
            confusion.counts_table("Training confusion, actual by predicted"),
            error_words("Training errors", confusion),
        ]
        if len(masked := self._masked(confusion.counts)):
            parts.append(f"Masked, and seldom or never predicted: {listing(masked, 20)}. sl.lda does not mask classes.")
        return Report(self._title(self.name), parts)


@fitter
def fisher_discriminant(formula: str, data: Any, *, event: Any = None, **options: Unpack[DataOptions]) -> FisherFit:
    """Fisher's direction for two classes, (Σ₁ + Σ₂)⁻¹(μ₂ − μ₁). The parameters are those of `lda`.

    Examples
    --------
    >>> sl.fisher_discriminant("chd ~ ldl + age", heart).direction.round(2).tolist()
    [0.95, 0.31]
    """
    sample = prepare_classes(formula, data, "binary", event=event, **options)
    coordinates, moments = moments_of(sample)
    check_enough_rows(sample, len(coordinates.kept) - 1)
    if moments.counts.min() < 2:
        lone = sample.design.response.coded_classes[moments.counts.argmin()]
        raise StatlinError(f"The class {lone!r} has one row, and so no covariance. Use sl.lda.")
    whitener = whitened(sample, coordinates, moments, moments.covariances.sum(axis=0))[0]
    gap = (moments.means[1] - moments.means[0]) @ whitener
    if not gap.any():
        raise StatlinError("The two classes have the same means, so no direction tells them apart.")
    slopes = whitener @ gap
    return FisherFit(
        sample, coordinates, moments, np.r_[-moments.means.mean(axis=0) @ slopes, slopes][None], float(gap @ gap)
    )


@fitter
def indicator_regression(formula: str, data: Any, *, event: Any = None, **options: Unpack[DataOptions]) -> IndicatorFit:
    """Regress each class's indicator on the predictors. The parameters are those of `lda`.

    Examples
    --------
    >>> sl.indicator_regression("y ~ .", train).evaluate().errors
    252
    """
    sample = prepare_classes(formula, data, event=event, **options)
    if len(sample.design.centre) > sample.summary.nobs:
        check_enough_rows(sample, len(sample.design.centre) - 1)
    coordinates, moments = moments_of(sample, by_class=False)
    sums = np.column_stack([moments.counts, moments.means * moments.counts[:, None]])
    return IndicatorFit(sample, coordinates, moments, sums @ inverse(moments.gram(), coordinates.free()))
