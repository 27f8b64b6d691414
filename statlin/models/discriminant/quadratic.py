"""Quadratic and regularised discriminant analysis."""

from typing import Any, Unpack

import numpy as np

from statlin.core.model import fitter
from statlin.design.prepare import DataOptions
from statlin.design.training import Training
from statlin.errors import StatlinError, check_number, counted
from statlin.models.discriminant.base import GaussianFit, regularised
from statlin.models.discriminant.inputs import check_enough_rows, class_priors, moments_of, prepare_classes, whitened
from statlin.numerics.gaussian.rule import GaussianRule


def _fit(sample: Training, alpha: float, gamma: float, priors: Any, name: str) -> GaussianFit:
    ridged, response = gamma < 1 and alpha < 1, sample.design.response
    if not ridged and len(sample.design.centre) > max(sample.summary.nobs, 500):
        check_enough_rows(sample, len(sample.design.centre) - 1)
    coordinates, moments = moments_of(sample, keep_redundant=ridged, by_class=alpha > 0)
    columns, smallest = len(coordinates.kept) - 1, moments.counts.argmin()
    needed = columns + 1 if alpha == 1 else 2 if alpha else 1
    if moments.counts[smallest] < needed:
        raise StatlinError(
            f"The class {response.coded_classes[smallest]!r} of {response.name} has "
            f"{counted(moments.counts[smallest], 'row')}, and a covariance of its own needs {needed:,}. "
            f"Use sl.lda, or sl.rda(gamma=0.5{', alpha=0' * bool(moments.counts[smallest] < 2)})."
        )
    check_enough_rows(sample, 1 if ridged else columns)
    covariances = regularised(moments, alpha, gamma, len(sample.design.centre) - 1)
    found = [whitened(sample, coordinates, moments, c, k if alpha == 1 else None) for k, c in enumerate(covariances)]
    weights = class_priors(priors, response.coded_classes, moments.counts, sample.source.is_fold)
    rule = GaussianRule(moments.means, weights, *(np.array(each) for each in zip(*found)))
    return GaussianFit(sample, coordinates, moments, rule, alpha, gamma, name)


@fitter
def qda(
    formula: str, data: Any, *, priors: Any = None, event: Any = None, **options: Unpack[DataOptions]
) -> GaussianFit:
    """Quadratic discriminant analysis: normal classes, each with its own covariance over N_k − 1.

    The parameters are those of `lda`, without ``rank``.

    Examples
    --------
    >>> sl.qda("y ~ .", train).evaluate().errors
    6
    """
    return _fit(prepare_classes(formula, data, event=event, **options), 1, 1, priors, "Quadratic discriminant analysis")


@fitter
def rda(
    formula: str,
    data: Any,
    *,
    alpha: float = 0.5,
    gamma: float = 1.0,
    priors: Any = None,
    event: Any = None,
    **options: Unpack[DataOptions],
) -> GaussianFit:
    """Regularised discriminant analysis, between LDA, QDA and the nearest centroid.

    Parameters
    ----------
    formula, data, priors, event, **options
        As in `lda`.
    alpha : float
        The weight of each class's own covariance against the shared one: 0 is LDA and 1 is QDA.
    gamma : float
        The weight of the pooled covariance against a multiple of the identity. Below 1 the fit depends on the
        columns' units, keeps redundant columns, and takes more columns than rows.

    Examples
    --------
    >>> sl.rda("y ~ .", train, alpha=0.9).evaluate(test).errors
    209
    """
    check_number("alpha", alpha, 0, 1)
    check_number("gamma", gamma, 0, 1)
    name = f"Regularised discriminant analysis (alpha = {alpha:g}, gamma = {gamma:g})"
    return _fit(prepare_classes(formula, data, event=event, **options), alpha, gamma, priors, name)
