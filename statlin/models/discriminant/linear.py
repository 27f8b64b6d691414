"""Linear discriminant analysis, with its canonical coordinates."""

from typing import Any, Unpack

import numpy as np
import pandas as pd
lazy from scipy import special

from statlin.core.model import Model
from statlin.core.outcomes import ClassProbabilities
from statlin.core.recipe import fitter
from statlin.design.prepare import DataOptions
from statlin.errors import check_number
from statlin.formula.values import find_level
from statlin.models.discriminant.base import SHOWN, class_table, long_form, predictor_names
from statlin.models.discriminant.estimates import LdaEstimates
from statlin.models.discriminant.gaussian import GaussianFit
from statlin.models.discriminant.inputs import (
    check_enough_rows,
    checked_whitening,
    class_priors,
    moments_of,
    prepare_classes,
)
from statlin.numerics.gaussian.rule import GaussianRule, canonical_axes
from statlin.records import record
from statlin.reports import Figure, P, Part, Table, count
from statlin.significance import ratio


@record("lda_fit")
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

    @property
    def rank(self) -> int:
        return self._model.estimates.rank

    @property
    def _dimensions(self) -> pd.Index:
        return pd.Index([f"LD{i + 1}" for i in range(len(self._model.estimates.canonical_functions))])

    @property
    def scaling(self) -> pd.DataFrame:
        estimates = self._model.estimates
        slopes = estimates.coordinates.raw(estimates.canonical_functions)[:, 1:]
        return pd.DataFrame(slopes.T, predictor_names(self._model), self._dimensions)

    @property
    def standardized(self) -> pd.DataFrame:
        return self.scaling.mul(self._model.estimates.standard_deviations, axis=0)

    @property
    def structure(self) -> pd.DataFrame:
        covariances = self.covariance.to_numpy() @ self.scaling.fillna(0).to_numpy()
        correlations = ratio(covariances, self._model.estimates.standard_deviations[:, None])
        return pd.DataFrame(correlations, predictor_names(self._model), self._dimensions)

    @property
    def centroids(self) -> pd.DataFrame:
        estimates = self._model.estimates
        functions = estimates.canonical_functions
        centroids = functions[:, 0] + estimates.moments.means @ functions[:, 1:].T
        return class_table(self._model, centroids, self._dimensions)

    @property
    def canonical(self) -> pd.DataFrame:
        estimates = self._model.estimates
        counts = estimates.moments.counts
        n = counts.sum()
        classes = len(counts)
        p = estimates.whitener.shape[1]
        eigenvalues = estimates.between_variances(estimates.rule.priors) * n / (n - classes)
        observed = estimates.between_variances(counts / n) * n / (n - classes)
        log_wilks = -np.cumsum(np.log1p(observed)[::-1])[::-1]
        earlier = np.arange(len(eigenvalues))
        statistic = -(n - 1 - (p + classes) / 2) * log_wilks
        df = (p - earlier) * (classes - 1 - earlier)
        columns = {
            "eigenvalue": eigenvalues,
            "proportion": ratio(eigenvalues, eigenvalues.sum()),
            "correlation": np.sqrt(eigenvalues / (1 + eigenvalues)),
            "wilks": np.exp(log_wilks),
            "statistic": statistic,
            "df": df,
            "p": special.chdtrc(df, statistic),
        }
        return pd.DataFrame(columns, self._dimensions)

    @property
    def coef(self) -> pd.DataFrame:
        estimates = self._model.estimates
        coordinates = estimates.coordinates
        origin = coordinates.rows(np.r_[1, -coordinates.centre[1:]])[1:]
        functions = estimates.rule.functions_about(origin)
        raw = np.column_stack([functions[:, 0], coordinates.raw(functions)[:, 1:]])
        return class_table(self._model, raw, self._model.design.layout.index).T

    def tidy(self) -> pd.DataFrame:
        """The linear discriminant functions, with a row for each class and coefficient.

        Examples
        --------
        >>> sl.lda("chd ~ age", heart).tidy().shape
        (4, 3)
        """
        return long_form(self.coef)

    def log_odds(self, k: Any, l: Any) -> pd.Series:  # noqa: E741
        """The coefficients of the log-odds of class ``k`` against class ``l``, which is linear.

        Examples
        --------
        >>> sl.lda("chd ~ age", heart).log_odds(1, 0).round(3).tolist()
        [-3.404, 0.062]
        """
        estimates, design = self._model.estimates, self._model.design
        first, second = (find_level(each, design.response.coded_classes, repr(design.response.name)) for each in (k, l))
        difference = estimates.coef[first] - estimates.coef[second]
        return pd.Series(estimates.coordinates.raw(difference[None])[0], design.layout.index.view())

    def transform(self, new: Any = None, *, unseen: str = "raise") -> pd.DataFrame:
        """The canonical coordinates of new rows, or of the training rows.

        Examples
        --------
        >>> sl.lda("y ~ .", train).transform(test).shape
        (462, 10)
        """
        functions = self._model.estimates.canonical_functions
        names = self._dimensions
        return self._model.per_row(
            new,
            lambda block: block.times(functions),
            lambda values, index: pd.DataFrame(values.T, index, names),
            unseen=unseen,
        )

    def _own_parts(self) -> list[Part]:
        headings = ["Eigenvalue", "Share", "Canonical R", "Wilks' lambda", "Chi-squared", "df", "p-value"]
        kinds = {"Chi-squared": Figure, "df": count, "p-value": P}
        structure, most = self.structure, (SHOWN[0], 6)
        rows, raw_title = structure.index, "Raw coefficients"
        if len(rows) > SHOWN[0]:
            leading = structure.abs().iloc[:, :2].max(axis=1).nlargest(SHOWN[0]).index
            rows = leading.append(rows.difference(leading))
            raw_title += ", the columns closest to the leading coordinates first"
        parts: list[Part] = [
            Table.of(self.canonical.set_axis(headings, axis=1), "Canonical dimensions", kinds, SHOWN),
            Table.of(self.scaling.loc[rows], raw_title, most=most),
            Table.of(self.standardized.loc[rows], "Standardised coefficients", most=most),
            Table.of(structure.loc[rows], "Structure matrix: correlations within classes", most=most),
            Table.of(self.centroids, "Centroids", most=most),
        ]
        if self.rank < len(self._dimensions):
            parts.append(f"Rows are classified in the first {self.rank} of {len(self._dimensions)} coordinates.")
        return parts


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
    training = prepare_classes(formula, data, event=event, **options)
    classes = training.design.response.coded_classes
    is_fold = training.source.is_fold
    if len(training.design.centre) > max(training.summary.nobs, 500):
        check_enough_rows(training, len(training.design.centre) - 1)
    coordinates, moments = moments_of(training, by_class=False)
    check_enough_rows(training, len(coordinates.kept) - 1)
    weights = class_priors(priors, classes, moments.counts, is_fold)
    pooled = checked_whitening(training, coordinates, moments, moments.pooled)
    dimensions = min(len(classes) - 1, pooled.matrix.shape[1])
    if rank is not None:
        check_number("rank", rank, 1, np.inf if is_fold else dimensions, whole=True)
    rank, used = min(int(rank or dimensions), dimensions), pooled
    if rank < dimensions:
        axes = canonical_axes(moments.means @ pooled.matrix, weights)[1]
        used = pooled._replace(matrix=pooled.matrix @ axes[:, :rank])
    rule = GaussianRule.of(moments.means, weights, [used])
    estimates = LdaEstimates(
        outcome=ClassProbabilities(len(classes)),
        coordinates=coordinates,
        coef=rule.linear,
        moments=moments,
        rule=rule,
        alpha=0,
        gamma=1,
        whitener=pooled.matrix,
        rank=rank,
    )
    return LdaFit(Model.trained("Linear discriminant analysis", training, estimates))
