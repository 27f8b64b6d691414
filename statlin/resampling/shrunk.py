"""A fit whose slopes are all shrunk by one factor."""

from dataclasses import replace
from itertools import pairwise
from typing import Any, NoReturn

import numpy as np
import pandas as pd
lazy from scipy.optimize import least_squares

from statlin.core.estimates import LinearEstimates
from statlin.core.model import Model
from statlin.errors import StatlinError
from statlin.fits.fit import Fit
from statlin.fits.predictors import Classifier, Regressor
from statlin.numerics.blocks.block import Array, Block
from statlin.records import record
from statlin.reports import Report, Table


class ShrunkFit(Fit):
    """The shrunk model of a validation. It has all that `Classifier` or `Regressor` lists.

    Attributes
    ----------
    coef : Series
        For a multinomial, a frame with a column for each class.

    Examples
    --------
    >>> fit = sl.logit("chd ~ .", heart)
    >>> round((sl.validate(fit, 50).shrunk.coef / fit.coef)["age"].item(), 1)
    0.9
    """

    @property
    def coef(self) -> Any:
        return self._model.by_coefficient(self._model.estimates.coefficients)

    def update(self, formula: str | None = None, *, data: Any = None, **options: Any) -> NoReturn:
        """A shrunk model cannot be refitted: update the fit itself, and validate that.

        Examples
        --------
        >>> sl.validate(sl.logit("chd ~ age", heart).update(". ~ . + ldl"), 20).shrunk.formula
        'chd ~ age + ldl'
        """
        raise StatlinError("A shrunk model cannot be refitted. Update the fit itself, and validate that.")

    def _new_report(self) -> Report:
        coef = self.coef
        table = Table.of(coef.to_frame("Coefficient") if coef.ndim == 1 else coef, most=(200, 20))
        opening = "The slopes are shrunk, and the intercept is estimated again. There are no standard errors."
        return Report(self._model.title(), [*self._model.facts(opening), table, *_thresholds(self._model)])


def _thresholds(model: Model) -> list[Table]:
    """The thresholds of ordered classes: minus the intercept, and that plus each ancillary parameter."""
    estimates = model.estimates
    if not estimates.outcome.by_class or not len(estimates.ancillary):
        return []
    names = [f"{lower}|{upper}" for lower, upper in pairwise(model.design.response.classes)]
    values = np.r_[0, estimates.ancillary] - estimates.coefficients[0, 0]
    return [Table.of(pd.DataFrame({"Threshold": values}, names))]


@record("shrunk_classifier")
class ShrunkClassifier(ShrunkFit, Classifier):
    """A shrunk model of classes."""


@record("shrunk_regressor")
class ShrunkRegressor(ShrunkFit, Regressor):
    """A shrunk model of a number."""


def shrunk_fit(model: Model, factor: float) -> ShrunkFit:
    """Multiply the slopes by a factor, and set the intercepts so that the mean prediction is the mean outcome."""
    whole, design = model.estimates, model.design
    if not isinstance(whole, LinearEstimates) or design.terms.groupings:
        raise StatlinError(f"This model ({model.name}) has more than a linear predictor, so it cannot be shrunk.")
    if whole.is_limit or not np.isfinite(factor):
        raise StatlinError("Shrinking needs finite coefficients and a calibration slope. Use sl.ridge instead.")
    if not design.layout.intercept:
        raise StatlinError("Shrinking estimates the intercept again, and this model has none. Put it in the formula.")
    factor, equations = max(factor, 0.0), len(whole.coef)
    blocks = whole.coordinates.blocks(model.training.blocks())

    def with_constants(constants: Array) -> LinearEstimates:
        coef = factor * whole.coef + np.outer(constants[:equations], whole.coordinates.constant)
        return LinearEstimates(whole.outcome, whole.coordinates, coef, constants[equations:])

    def mean_residuals(constants: Array) -> Array:
        estimates = with_constants(constants)

        def sums(block: Block) -> Array:
            observed = design.response.shares(block.y) if whole.outcome.by_class else block.y
            return block.weighted(observed - whole.outcome.mean(estimates.scores(block))).sum(axis=1)

        return blocks.reduce(sums) / blocks.total_weight

    centres = blocks.reduce(lambda block: block.weighted(block.times(whole.coef)).sum(axis=1)) / blocks.total_weight
    start = np.r_[(1 - factor) * centres, whole.ancillary]  # which keeps the mean of each linear predictor
    constants = least_squares(mean_residuals, start, x_scale="jac", xtol=1e-12, ftol=1e-14, gtol=None).x
    name = f"{model.name}, shrunk by {factor:.3f}"
    kind = ShrunkClassifier if design.response.classes else ShrunkRegressor
    return kind(replace(Model.trained(name, model.training, with_constants(constants)), choice=model.choice))
