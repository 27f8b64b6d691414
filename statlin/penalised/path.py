"""The result of `penalty_path`."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from statlin.core.model import Model
from statlin.core.recipe import FITTERS, Recipe
from statlin.errors import check_number
from statlin.fits.fit import Fit
from statlin.numerics.blocks.block import Array
from statlin.penalised.estimates import PathEstimates
from statlin.penalised.report import classes_of, coefficients_of, path_report
from statlin.reports import Report, Reportable


@dataclass(frozen=True, eq=False, repr=False)
class PenaltyPath(Reportable):
    """Penalised fits along a grid of lam.

    Attributes
    ----------
    lam : ndarray
        The grid, from the largest down.
    coef, standardized : DataFrame
        A row for each lam: in the data's units, and per standard deviation without the intercept.
        A multinomial's columns are indexed by class and then by name.
    deviance, n_nonzero : Series
        By lam. ``n_nonzero`` counts the columns in use, apart from the intercept.
    null_deviance, l1_ratio : float
    formula, nobs, n_dropped
        As for a fit.

    Examples
    --------
    >>> sl.penalty_path("chd ~ age + ldl + obesity", heart, lam=[0.2, 0.1, 0.01]).n_nonzero.tolist()
    [0, 2, 3]
    """

    _model: Model[PathEstimates]

    @property
    def formula(self) -> str:
        return self._model.recipe.formula

    @property
    def nobs(self) -> float:
        return self._model.summary.nobs

    @property
    def n_dropped(self) -> float:
        return self._model.summary.dropped

    @property
    def lam(self) -> Array:
        return self._model.estimates.lam.copy()

    @property
    def l1_ratio(self) -> float:
        return self._model.estimates.penalty.l1_ratio

    @property
    def coef(self) -> pd.DataFrame:
        return self._by_lam(standardised=False)

    @property
    def standardized(self) -> pd.DataFrame:
        return self._by_lam(standardised=True)

    @property
    def deviance(self) -> pd.Series:
        return pd.Series(self._model.estimates.deviance, self._index, name="deviance", copy=True)

    @property
    def null_deviance(self) -> float:
        return self._model.estimates.null_deviance

    @property
    def n_nonzero(self) -> pd.Series:
        counts = self._model.estimates.n_nonzero(self._model.design.layout.intercept)
        return pd.Series(counts, self._index, name="n_nonzero")

    def at(self, lam: float) -> Any:
        """The model at any lam, on the grid or off it. It is solved there, not interpolated.

        Examples
        --------
        >>> sl.penalty_path("chd ~ age + ldl", heart).at(0.1).coef.round(3).tolist()
        [-1.713, 0.024, 0.004]
        """
        check_number("lam", lam, 0, strict=True)
        model, penalty = self._model, self._model.estimates.penalty
        options = {**model.recipe.options, "lam": lam, "l1_ratio": penalty.l1_ratio}
        return Recipe(FITTERS["elastic_net"], self.formula, options).fit(model.training)

    def update(self, formula: str | None = None, *, data: Any = None, **options: Any) -> PenaltyPath:
        """The path for another formula, other data or other options, as with a fit's ``update``.

        Examples
        --------
        >>> sl.penalty_path("chd ~ age + ldl", heart).update(l1_ratio=0).l1_ratio
        0.0
        """
        path: Any = Fit(self._model).update(formula, data=data, **options)
        return path

    @property
    def _index(self) -> pd.Index:
        return pd.Index(self.lam, name="lam")

    def _by_lam(self, standardised: bool) -> pd.DataFrame:
        coef, names = coefficients_of(self._model, standardised)
        classes = classes_of(self._model)
        columns = names if classes is None else pd.MultiIndex.from_product([classes, names])
        return pd.DataFrame(coef.reshape(len(coef), -1), self._index, columns, copy=False)

    def _report(self) -> Report:
        return path_report(self._model)
