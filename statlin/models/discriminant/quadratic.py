"""Quadratic and regularised discriminant analysis."""

from typing import Any, Unpack

from statlin.core.model import Model
from statlin.core.outcomes import ClassProbabilities
from statlin.core.recipe import fitter
from statlin.design.prepare import DataOptions
from statlin.design.training import Training
from statlin.errors import StatlinError, check_number, counted
from statlin.models.discriminant.estimates import GaussianEstimates
from statlin.models.discriminant.gaussian import GaussianFit
from statlin.models.discriminant.inputs import (
    check_enough_rows,
    checked_whitening,
    class_priors,
    moments_of,
    prepare_classes,
)
from statlin.numerics.blocks.block import Array
from statlin.numerics.gaussian.moments import regularised
from statlin.numerics.gaussian.rule import GaussianRule


def _fit(training: Training, alpha: float, gamma: float, priors: Any, name: str) -> GaussianFit:
    has_ridge = gamma < 1 and alpha < 1
    classes = training.design.response.coded_classes
    predictors = len(training.design.centre) - 1
    if not has_ridge and predictors >= max(training.summary.nobs, 500):
        check_enough_rows(training, predictors)
    coordinates, moments = moments_of(training, keep_redundant=has_ridge, by_class=alpha > 0)
    kept = len(coordinates.kept) - 1
    if alpha > 0:
        _check_class_sizes(training, moments.counts, needed=kept + 1 if alpha == 1 else 2)
    check_enough_rows(training, 1 if has_ridge else kept)
    whitenings = [
        checked_whitening(training, coordinates, moments, covariance, k if alpha == 1 else None)
        for k, covariance in enumerate(regularised(moments, alpha, gamma, predictors))
    ]
    weights = class_priors(priors, classes, moments.counts, training.source.is_fold)
    rule = GaussianRule.of(moments.means, weights, whitenings)
    outcome = ClassProbabilities(len(classes))
    estimates = GaussianEstimates(outcome, coordinates, moments=moments, rule=rule, alpha=alpha, gamma=gamma)
    return GaussianFit(Model.trained(name, training, estimates))


def _check_class_sizes(training: Training, counts: Array, needed: int) -> None:
    if counts.min() >= needed:
        return
    response = training.design.response
    remedy = "sl.rda(gamma=0.5, alpha=0)" if counts.min() < 2 else "sl.rda(gamma=0.5)"
    raise StatlinError(
        f"The class {response.coded_classes[counts.argmin()]!r} of {response.name} has "
        f"{counted(counts.min(), 'row')}, and a covariance of its own needs {needed:,}. Use sl.lda, or {remedy}."
    )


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
