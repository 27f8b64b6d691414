"""The result of one penalised fit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statlin.core.model import Model
from statlin.errors import StatlinError
from statlin.fits.fit import Fit
from statlin.fits.predictors import Classifier, Regressor, fitted_means
from statlin.inference.contrasts import exponentiated
from statlin.inference.effects import effects_of
from statlin.inference.regression import table_by_class
from statlin.inference.scenarios import Scenarios
from statlin.penalised.estimates import PenalisedEstimates
from statlin.penalised.path import PenaltyPath
from statlin.penalised.report import classes_of, coefficients_of, fit_report, labelled_coefficients, selected_terms
from statlin.records import record
from statlin.reports import Report
from statlin.resampling.held_out import CvCurve


@dataclass(eq=False)
class PenalisedModel(Model[PenalisedEstimates]):
    """A penalised model, with the path on which its lam was chosen. A model file does not hold that path."""

    optional_path: PenaltyPath | None = None


class PenalisedFit(Fit):
    """A ridge, lasso, elastic-net or group-lasso model. It has all that `Classifier` or `Regressor` lists.

    Attributes
    ----------
    coef, standardized : Series
        In the data's units, and per standard deviation without the intercept. For a multinomial, frames with a
        column for every class.
    fitted : Series
        The mean: for two classes the event's probability, and for a multinomial a column for each class.
    lam, l1_ratio, deviance, null_deviance : float
        The null model has the intercept, any offset, and the terms in ``keep``.
    n_nonzero : int
        The columns in use, apart from the intercept.
    selected : list of str
        The terms in use.
    path : PenaltyPath
        If lam was cross-validated, as for the next three.
    cv_curve : DataFrame
        By lam: ``cv_deviance`` per held-out case (for a gaussian, the mean squared error), ``se`` and ``n_nonzero``.
    lam_min, lam_1se : float
        What ``lam="cv"`` and ``lam="cv_1se"`` choose.

    Examples
    --------
    >>> round(sl.lasso("chd ~ age + ldl", heart, lam=0.1).deviance, 1)
    550.1
    """

    _model: PenalisedModel
    _model_class = PenalisedModel

    @property
    def coef(self) -> Any:
        return labelled_coefficients(self._model, standardised=False)

    @property
    def standardized(self) -> Any:
        return labelled_coefficients(self._model, standardised=True)

    @property
    def fitted(self) -> Any:
        return fitted_means(self._model)

    @property
    def lam(self) -> float:
        return self._model.estimates.lam

    @property
    def l1_ratio(self) -> float:
        return self._model.estimates.penalty.l1_ratio

    @property
    def deviance(self) -> float:
        return self._model.estimates.deviance

    @property
    def null_deviance(self) -> float:
        return self._model.estimates.null_deviance

    @property
    def n_nonzero(self) -> int:
        return int(coefficients_of(self._model, standardised=True)[0].any(axis=0).sum())

    @property
    def selected(self) -> list[str]:
        return selected_terms(self._model)

    @property
    def path(self) -> PenaltyPath:
        self._curve()
        if self._model.optional_path is None:
            raise StatlinError("A model file does not hold the path. Refit with update(data=...).")
        return self._model.optional_path

    @property
    def cv_curve(self) -> pd.DataFrame:
        curve = self._curve()
        columns = {"cv_deviance": curve.mean, "se": curve.se, "n_nonzero": self._model.estimates.n_nonzero_on_curve}
        return pd.DataFrame(columns, pd.Index(curve.grid, name="lam", copy=True))

    @property
    def lam_min(self) -> float:
        return float(self._curve().grid[self._curve().position("cv")])

    @property
    def lam_1se(self) -> float:
        return float(self._curve().grid[self._curve().position("cv_1se")])

    def tidy(self) -> pd.DataFrame:
        """A row for each coefficient, zero or not: its ``term``, ``estimate`` and ``standardized`` estimate.

        Examples
        --------
        >>> sl.lasso("chd ~ age + obesity", heart, lam=0.05).tidy().round(3)
                  term  estimate  standardized
        0  (Intercept)    -2.513           NaN
        1          age     0.042         0.619
        2      obesity     0.000         0.000
        """
        coef, names = coefficients_of(self._model, standardised=False)
        slopes, _ = coefficients_of(self._model, standardised=True)
        standardised = np.full_like(coef, np.nan)
        standardised[:, len(names) - slopes.shape[1] :] = slopes
        classes = classes_of(self._model)
        columns = {"estimate": coef, "standardized": standardised}
        classes = None if classes is None else classes.rename("class")
        return table_by_class(columns, names.rename("term"), classes).reset_index()

    def _curve(self) -> CvCurve:
        if self._model.estimates.curve is None:
            raise StatlinError(
                f'This fit was made at lam={self.lam:g} alone, so it has no path or CV curve. Use update(lam="cv"), '
                "or sl.penalty_path."
            )
        return self._model.estimates.curve

    def _new_report(self) -> Report:
        return fit_report(self._model)


@record("penalised_regressor")
class PenalisedRegressor(PenalisedFit, Regressor):
    """A penalised model of a number or a count.

    Examples
    --------
    >>> sl.lasso("sbp ~ age + typea", heart, lam=2).selected
    ['age']
    """

    def ratios(self, per: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """For the Poisson family, the ``rate_ratio`` of each variable. It is shrunk towards 1, and has no interval.

        Parameters
        ----------
        per : mapping, optional
            The change in a number that its ratio is for, as in ``{"age": 10}`` or ``{"age": (40, 60)}``.

        Examples
        --------
        >>> list(sl.lasso("typea ~ age", heart, family="poisson", lam=0.1).ratios())
        ['rate_ratio']
        """
        name = self._model.estimates.outcome.ratio_name
        if name is None:
            raise StatlinError(f"This model ({self._model.name}) gives no ratios: its coefficients are differences.")
        return _ratios(self._model, name.replace(" ", "_"), per)


@record("penalised_classifier")
class PenalisedClassifier(PenalisedFit, Classifier):
    """A penalised model of classes.

    Examples
    --------
    >>> sl.lasso("chd ~ age + obesity", heart, lam=0.05).selected
    ['age']
    """

    def odds_ratios(self, per: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """The ``odds_ratio`` of each variable. It is shrunk towards 1, and has no interval.

        With more than two classes, the odds are those of each class against the first.

        Parameters
        ----------
        per : mapping, optional
            The change in a number that its ratio is for, as in ``{"age": 10}`` or ``{"age": (40, 60)}``.

        Examples
        --------
        >>> sl.lasso("chd ~ age + obesity", heart, lam=0.05).odds_ratios(per={"age": 10}).round(2)
                 odds_ratio
        age            1.53
        obesity        1.00
        """
        return _ratios(self._model, "odds_ratio", per)


def _ratios(model: PenalisedModel, name: str, per: Mapping[str, Any] | None) -> pd.DataFrame:
    design = model.design
    coef = model.estimates.coef
    classes = None
    if len(coef) > 1:
        coef = coef[1:] - coef[0]
        classes = pd.Index(design.response.coded_classes[1:], name="class")
    effects = effects_of(Scenarios(model), per)
    changes = np.reshape([coef @ effect.row for effect in effects], (-1, len(coef))).T
    return table_by_class(
        {name: exponentiated(changes)}, [effect.label(model.calendar_dates) for effect in effects], classes
    )
