"""A path of penalised fits, and what it shares with a single one."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statlin.core.model import Model, Recipe
from statlin.errors import check_number, counted, listing
from statlin.numerics.blocks.block import Array
from statlin.penalised.shrinkage import Solutions, loss_of
from statlin.reports import Figure, Part, Percent, Report, Table
from statlin.significance import ratio

if TYPE_CHECKING:
    from statlin.penalised.fits import PenalisedFit

FAMILY_NAMES = {"numbers": "gaussian", "binary": "binomial", "classes": "multinomial"}
MOST_ROWS = 30  # of a table in a report


@dataclass(frozen=True, eq=False, repr=False)
class Penalised(Model):
    """What a penalised fit and a path share."""

    solutions: Solutions

    @property
    def family(self) -> Any:
        return loss_of(self.sample)

    @property
    def l1_ratio(self) -> float:
        return self.solutions.l1_ratio

    @property
    def null_deviance(self) -> float:
        return self.solutions.null_deviance

    @property
    def method(self) -> str:
        penalty = {1.0: "lasso", 0.0: "ridge"}.get(self.l1_ratio, "elastic net")
        return f"{FAMILY_NAMES[self.sample.design.response.kind].capitalize()} {penalty}"

    @property
    def _outcomes(self) -> pd.Index | None:
        """The class of each linear predictor, if there are several."""
        response = self.sample.design.response
        return pd.Index(response.classes, name=response.name) if response.kind == "classes" else None

    def _coefficients(self, standardised: bool = False) -> Array:
        """By lam, class and column: in the data's units, or per standard deviation and without the intercept."""
        design, coef = self.sample.design, self.solutions.coef
        coef = coef.copy() if self._outcomes is None else coef[:, np.argsort(design.response.order)]
        if standardised:
            return (coef * self.solutions.spread)[..., design.layout.intercept :]
        coef[..., 0] -= np.einsum("lkj,j->lk", coef, design.centre)  # BLAS would wake its threads for every lam
        if design.layout.intercept and self._outcomes is not None:
            coef[..., 0] -= coef[..., 0].mean(axis=1, keepdims=True)
        return coef

    def _columns(self, standardised: bool) -> pd.Index:
        layout = self.sample.design.layout
        return layout.index[standardised and layout.intercept :]

    def _opening(self) -> list[Part]:
        response, rows = self.sample.design.response, counted(self.nobs, "row")
        if response.kind == "binary":
            opening = f"Odds of {response.event_words}, in {rows}."
        elif response.classes:
            opening = f"Symmetric scores for the {len(response.classes)} classes of {response.name}, in {rows}."
        else:
            opening = f"The mean of {response.name}, in {rows}."
        facts = self._facts(opening)
        if len(constant := self._columns(False)[self.solutions.spread == 0]):
            facts.append(f"Constant, and so held at zero: {listing(constant, 20)}.")
        mixed = f", with l1_ratio = {self.l1_ratio:g}" * (0 < self.l1_ratio < 1)
        return [*facts, f"The penalty applies to the standardised predictors{mixed}."]


@dataclass(frozen=True, eq=False, repr=False)
class PenaltyPath(Penalised):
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

    Examples
    --------
    >>> sl.penalty_path("chd ~ age + ldl + obesity", heart, lam=[0.2, 0.1, 0.01]).n_nonzero.tolist()
    [0, 2, 3]
    """

    single: Recipe  # makes one fit, given lam

    @property
    def lam(self) -> Array:
        return self.solutions.lam.copy()

    @property
    def coef(self) -> pd.DataFrame:
        return self._by_lam(standardised=False)

    @property
    def standardized(self) -> pd.DataFrame:
        return self._by_lam(standardised=True)

    @property
    def deviance(self) -> pd.Series:
        return pd.Series(self.solutions.deviance, self._index, name="deviance", copy=True)

    @property
    def n_nonzero(self) -> pd.Series:
        return pd.Series(self._coefficients(True).any(axis=1).sum(axis=1), self._index, name="n_nonzero")

    @property
    def _index(self) -> pd.Index:
        return pd.Index(self.lam, name="lam")

    def _by_lam(self, standardised: bool) -> pd.DataFrame:
        names, coef = self._columns(standardised), self._coefficients(standardised)
        columns = names if self._outcomes is None else pd.MultiIndex.from_product([self._outcomes, names])
        return pd.DataFrame(coef.reshape(len(coef), -1), self._index, columns, copy=False)

    def at(self, lam: float) -> "PenalisedFit":
        """The model at any lam, on the grid or off it. It is solved there, not interpolated.

        Examples
        --------
        >>> sl.penalty_path("chd ~ age + ldl", heart).at(0.1).coef.round(3).tolist()
        [-1.713, 0.024, 0.004]
        """
        check_number("lam", lam, 0, strict=True)
        return self.single.changed(lam=lam).fit(self.sample)

    def _report(self) -> Report:
        size, deviance = len(self.lam), self.solutions.deviance
        shown = np.unique(np.linspace(0, size - 1, MOST_ROWS // 2).round().astype(int))
        explained = map(Percent, 1 - ratio(deviance[shown], self.null_deviance))
        cells = [f"{lam:.4g}" for lam in self.lam[shown]], self.n_nonzero.iloc[shown], map(Figure, deviance[shown])
        caption = f"{len(shown)} of the {size} values of lam" * (len(shown) < size)
        table = Table(["lam", "Non-zero", "Deviance", "Explained"], list(zip(*cells, explained)), caption, labels=0)
        return Report(self._title(f"{self.method} path"), [*self._opening(), table, "at(lam) gives one of the models."])
