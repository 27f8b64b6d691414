"""Linear discriminant analysis, with its canonical coordinates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy import special

from statlin.core.model import fitter
from statlin.design.prepare import DataOptions
from statlin.errors import check_number
from statlin.formula.values import find_level
from statlin.models.discriminant.base import SHOWN, GaussianFit
from statlin.models.discriminant.inputs import check_enough_rows, class_priors, moments_of, prepare_classes, whitened
from statlin.numerics.blocks.block import Array
from statlin.numerics.gaussian.rule import GaussianRule, canonical_axes
from statlin.reports import Figure, P, Part, Table, count
from statlin.significance import ratio


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LdaFit(GaussianFit):
    """Linear discriminant analysis. It also has all that `GaussianFit` lists.

    Attributes
    ----------
    coef : DataFrame
        The linear discriminant functions, with a column for each class.
    scaling : DataFrame
        The canonical coefficients, as in MASS: each coordinate has variance 1 within classes.
    standardized, structure : DataFrame
        Those coefficients times the columns' standard deviations, and the correlation of each column with
        each coordinate, both within classes.
    centroids : DataFrame
        The class means in canonical coordinates.
    canonical : DataFrame
        ``eigenvalue``, ``proportion``, ``correlation``, ``wilks``, and Bartlett's test that this dimension and
        all later ones are null: ``statistic``, ``df``, ``p``. The first three weigh classes by their priors.
    rank : int
        The number of coordinates in which rows are classified.

    Examples
    --------
    >>> sl.lda("y ~ .", train).canonical["proportion"].head(2).round(2).tolist()
    [0.56, 0.35]
    """

    whitener: Array  # of the pooled covariance
    rank: int

    @cached_property
    def _axes(self) -> tuple[Array, Array]:
        """The between-class variances, and the canonical coefficients with their constants as rows."""
        variances, axes = canonical_axes(self.moments.means @ self.whitener, self.rule.priors)
        scaling = self.whitener @ axes
        coef = np.vstack([-self.rule.priors @ self.moments.means @ scaling, scaling]).T
        standardised = np.nan_to_num(self.coordinates.raw(coef)[:, 1:]) * np.sqrt(self._pooled.diagonal())
        largest = np.take_along_axis(standardised, np.abs(standardised).round(12).argmax(axis=1)[:, None], axis=1)
        return variances, coef * np.sign(largest)

    @cached_property
    def _pooled(self) -> Array:
        return self._raw_moments("pooled").pooled

    @property
    def _dimensions(self) -> pd.Index:
        return pd.Index([f"LD{i + 1}" for i in range(len(self._axes[0]))])

    @property
    def scaling(self) -> pd.DataFrame:
        return pd.DataFrame(self.coordinates.raw(self._axes[1])[:, 1:].T, self.columns, self._dimensions)

    @property
    def standardized(self) -> pd.DataFrame:
        return self.scaling.mul(np.sqrt(self._pooled.diagonal()), axis=0)

    @property
    def structure(self) -> pd.DataFrame:
        covariances = self._pooled @ self.scaling.fillna(0).to_numpy()
        correlations = ratio(covariances, np.sqrt(self._pooled.diagonal())[:, None])
        return pd.DataFrame(correlations, self.columns, self._dimensions)

    @property
    def centroids(self) -> pd.DataFrame:
        coef = self._axes[1]
        return pd.DataFrame(
            self.in_order(coef[:, 0] + self.moments.means @ coef[:, 1:].T), self.classes, self._dimensions
        )

    @property
    def canonical(self) -> pd.DataFrame:
        counts, p = self.moments.counts, self.whitener.shape[1]
        n, classes = counts.sum(), len(counts)
        values = self._axes[0] * n / (n - classes)
        observed = canonical_axes(self.moments.means @ self.whitener, counts / n)[0] * n / (n - classes)
        log_wilks, before = -np.cumsum(np.log1p(observed)[::-1])[::-1], np.arange(len(values))
        statistic, df = -(n - 1 - (p + classes) / 2) * log_wilks, (p - before) * (classes - 1 - before)
        table = {"eigenvalue": values, "proportion": ratio(values, values.sum())}
        table |= {"correlation": np.sqrt(values / (1 + values)), "wilks": np.exp(log_wilks)}
        return pd.DataFrame(
            table | {"statistic": statistic, "df": df, "p": special.chdtrc(df, statistic)}, self._dimensions
        )

    @property
    def coef(self) -> pd.DataFrame:
        centre, whitening = self.coordinates.centre[1:], self.coordinates.whitening
        origin = -centre if whitening is None else whitening[0, 1:] - centre @ whitening[1:, 1:]
        functions = self.rule.functions_about(origin)
        raw = np.column_stack([functions[:, 0], self.coordinates.raw(functions)[:, 1:]])
        return pd.DataFrame(self.in_order(raw).T, self.sample.design.layout.index.view(), self.classes)

    def log_odds(self, k: Any, l: Any) -> pd.Series:  # noqa: E741
        """The coefficients of the log-odds of class ``k`` against class ``l``, which is linear.

        Examples
        --------
        >>> sl.lda("chd ~ age", heart).log_odds(1, 0).round(3).tolist()
        [-3.404, 0.062]
        """
        response = self.sample.design.response
        first, second = (self.rule.linear[find_level(c, response.coded_classes, repr(response.name))] for c in (k, l))
        return pd.Series(self.coordinates.raw((first - second)[None])[0], self.sample.design.layout.index.view())

    def transform(self, new: Any = None) -> pd.DataFrame:
        """The canonical coordinates of new rows, or of the training rows.

        Examples
        --------
        >>> sl.lda("y ~ .", train).transform(test).shape
        (462, 10)
        """
        coef, names = self._axes[1], self._dimensions
        return self._per_row(new, lambda block: block.times(coef), lambda v, index: pd.DataFrame(v.T, index, names))

    def _middle_parts(self) -> list[Part]:
        names = ["Eigenvalue", "Share", "Canonical R", "Wilks' lambda", "Chi-squared", "df", "p-value"]
        kinds = {"Chi-squared": Figure, "df": count, "p-value": P}
        most, leading = (SHOWN[0], 6), self.structure.abs().iloc[:, :2].max(axis=1).nlargest(SHOWN[0]).index
        rows = self.columns if len(self.columns) <= SHOWN[0] else leading.append(self.columns.difference(leading))
        note = "" if len(self.columns) <= SHOWN[0] else ", the columns closest to the leading coordinates first"
        parts: list[Part] = [
            Table.of(self.canonical.set_axis(names, axis=1), "Canonical dimensions", kinds, SHOWN),
            Table.of(self.scaling.loc[rows], f"Raw coefficients{note}", most=most),
            Table.of(self.standardized.loc[rows], "Standardised coefficients", most=most),
            Table.of(self.structure.loc[rows], "Structure matrix: correlations within classes", most=most),
            Table.of(self.centroids, "Centroids", most=most),
        ]
        reduced = self.rank < len(self._dimensions)
        return (
            parts + [f"Rows are classified in the first {self.rank} of {len(self._dimensions)} coordinates."] * reduced
        )


@fitter
def lda(
    formula: str,
    data: Any,
    *,
    priors: Any = None,
    rank: int | None = None,
    event: Any = None,
    **options: Unpack[DataOptions],
) -> LdaFit:
    """Linear discriminant analysis: normal classes with one covariance, pooled over N − K.

    Parameters
    ----------
    formula, data, event, **options
        As in `logit`, but with any number of classes and without ``weights``.
    priors : mapping or "equal", optional
        By class label. By default the classes' shares of the rows.
    rank : int, optional
        Classify in the first so many canonical coordinates.

    Examples
    --------
    >>> sl.lda("y ~ .", train, rank=2).evaluate(test).errors
    227
    """
    sample = prepare_classes(formula, data, event=event, **options)
    if len(sample.design.centre) > max(sample.summary.nobs, 500):
        check_enough_rows(sample, len(sample.design.centre) - 1)
    coordinates, moments = moments_of(sample, by_class=False)
    check_enough_rows(sample, len(coordinates.kept) - 1)
    fold = sample.source.is_fold
    weights = class_priors(priors, sample.design.response.coded_classes, moments.counts, fold)
    whitener, half_log_det = whitened(sample, coordinates, moments, moments.pooled)
    most, used = min(len(weights) - 1, whitener.shape[1]), whitener
    if rank is not None:
        check_number("rank", rank, 1, np.inf if fold else most, whole=True)
        most, full = min(int(rank), most), most
        used = whitener @ canonical_axes(moments.means @ whitener, weights)[1][:, :most] if most < full else whitener
    rule = GaussianRule(moments.means, weights, used[None], np.array([half_log_det]))
    return LdaFit(
        sample, coordinates, moments, rule, 0, 1, "Linear discriminant analysis", whitener=whitener, rank=most
    )
