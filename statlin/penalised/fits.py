"""The result of one penalised fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import StatlinError, counted, listing
from statlin.evaluation.predictors import Classifier, Predictor, Regressor
from statlin.models.binomial import BinomialClassifier
from statlin.numerics.blocks.block import Array, Block
from statlin.penalised.choice_of_lam import CvCurve
from statlin.penalised.path import MOST_ROWS, Penalised, PenaltyPath
from statlin.reports import Figure, Part, Percent, Report, Table, Text
from statlin.significance import ratio


@dataclass(frozen=True, eq=False, repr=False)
class PenalisedFit(Penalised, Predictor):
    """A ridge, lasso or elastic-net model. It has all that `Classifier` or `Regressor` lists.

    Attributes
    ----------
    coef, standardized : Series
        In the data's units, and per standard deviation without the intercept. For a multinomial, frames with a
        column for every class.
    fitted : Series
        The mean: for two classes the event's probability, and for a multinomial a column for each class.
    lam, l1_ratio, deviance, null_deviance : float
    n_nonzero : int
        The columns in use, apart from the intercept.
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

    search: tuple[PenaltyPath, CvCurve] | None = None

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.method

    @property
    def lam(self) -> float:
        return float(self.solutions.lam[0])

    @property
    def deviance(self) -> float:
        return float(self.solutions.deviance[0])

    @property
    def n_nonzero(self) -> int:
        return int(self._coefficients(True)[0].any(axis=0).sum())

    @property
    def coef(self) -> Any:
        return self._by_column(standardised=False)

    @property
    def standardized(self) -> Any:
        return self._by_column(standardised=True)

    @property
    def fitted(self) -> Any:
        label = self._by_class if self._outcomes is not None else self._label_mean  # type: ignore[attr-defined]
        return self._per_row(None, lambda block: self.family.mean(self._scores(block)), label)

    @property
    def path(self) -> PenaltyPath:
        return self._searched()[0]

    @property
    def cv_curve(self) -> pd.DataFrame:
        path, curve = self._searched()
        return pd.DataFrame({"cv_deviance": curve.mean, "se": curve.se, "n_nonzero": path.n_nonzero})

    @property
    def lam_min(self) -> float:
        return float(self.path.lam[self._searched()[1].choice("cv")])

    @property
    def lam_1se(self) -> float:
        return float(self.path.lam[self._searched()[1].choice("cv_1se")])

    def _searched(self) -> tuple[PenaltyPath, CvCurve]:
        if self.search is None:
            raise StatlinError(
                f'This fit was made at lam={self.lam:g} alone, so it has no path or CV curve. Use update(lam="cv"), '
                "or sl.penalty_path."
            )
        return self.search

    def _scores(self, block: Block) -> Array:
        return block.predictor(self.solutions.coef[0], keep_ties=True)

    def _label_mean(self, means: Array, index: pd.Index) -> pd.Series:
        return pd.Series(means[0], index, name="fitted")

    def _by_column(self, standardised: bool) -> Any:
        names, coef = self._columns(standardised), self._coefficients(standardised)[0]
        if self._outcomes is None:
            return pd.Series(coef[0], names)
        return pd.DataFrame(coef.T, names, self._outcomes.rename(None))

    def _choice_of_lam(self) -> list[Part]:
        if self.search is None:
            return [f"lam = {self.lam:.4g}, as given."]
        curve, rule = self.search[1], self.recipe.options.get("lam", "cv")
        at, measure = curve.choice(rule), "deviance" if self.sample.design.response.classes else "squared error"
        how = "has the least" if rule == "cv" else "is the largest within one standard error of the least"
        line = f"lam = {self.lam:.4g} {how} mean {measure} in {curve.folds}-fold cross-validation: {{}} (SE {{}})."
        parts: list[Part] = [Text(line, curve.mean[at], curve.se[at])]
        if curve.choice("cv") == len(curve.lam) - 1:
            parts.append("The least lies at the smallest lam tried: these data ask for next to no penalty.")
        if curve.unscored:
            parts.append(
                f"{counted(curve.unscored, 'held-out row')} could not be scored: the training rows lack their level "
                "or class."
            )
        return parts

    def _coefficient_table(self) -> list[Part]:
        """The non-zero coefficients, or of many the largest in standard units, in the formula's order."""
        standardised, start = self._coefficients(True)[0], int(self.sample.design.layout.intercept)
        size, names = np.abs(standardised).max(axis=0), self._columns(True)
        used = np.flatnonzero(size)
        largest = np.sort(used[np.argsort(-size[used], kind="stable")[:MOST_ROWS]])
        shown = pd.DataFrame(self.coef).iloc[np.r_[:start, largest + start]]
        if self._outcomes is None:
            per_sd = pd.Series([None] * start + list(standardised[0, largest]), shown.index, dtype=object)
            shown = shown.set_axis(["Coefficient"], axis=1).assign(**{"Per SD": per_sd})
        caption = f"Non-zero: {len(used):,} of {counted(len(names), 'column')}"
        caption += f"; the {MOST_ROWS} largest per standard deviation" * (len(used) > MOST_ROWS)
        zeros = [f"At zero: {listing(names[size == 0], 10)}."] * (len(used) < len(names))
        return [Table.of(shown, caption, most=(len(shown), 12)), *zeros]

    def _report(self) -> Report:
        explained = Percent(1 - ratio(self.deviance, self.null_deviance))
        line = "Deviance {}; null deviance {}; {} explained." if self.null_deviance else "The response does not vary."
        fit = Text(line, Figure(self.deviance), Figure(self.null_deviance), explained)
        caution = "The penalty biases the coefficients towards zero, so they have no standard errors or tests."
        parts = [*self._opening(), *self._choice_of_lam(), *self._coefficient_table(), fit, caution]
        return Report(self._title(self.name), parts)


class PenalisedGaussian(PenalisedFit, Regressor):
    """A penalised model of a number."""


class PenalisedBinomial(PenalisedFit, BinomialClassifier):  # type: ignore[misc]
    """A penalised model of two classes."""

    def _label_mean(self, means: Array, index: pd.Index) -> pd.Series:
        return self._marked(super()._label_mean(means, index))


class PenalisedMultinomial(PenalisedFit, Classifier):
    """A penalised model with a linear predictor for every class."""
