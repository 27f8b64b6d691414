"""Shares of variance on the scale of the linear predictor: the intraclass correlation, and Nakagawa's R²."""

import numpy as np

from statlin.models.mixed.estimates import MixedEstimates
from statlin.models.mixed.problem import Problem
from statlin.numerics.blocks.block import Array
from statlin.numerics.mixed.laplace import LATENT_VARIANCES


def measures(
    problem: Problem, estimates: MixedEstimates, dispersion: float, theta: float | None
) -> tuple[dict[str, float], Array]:
    """The measures of fit, and each factor's part of the intraclass correlation.

    With random slopes, a factor's variance is that of its effects' sum in a row, averaged over the rows.
    """
    block = estimates.coordinates.block(problem.block)
    link = estimates.outcome.link
    cases = block.row_weights if estimates.outcome.has_probabilities else block.copies
    cases = cases / cases.sum()
    between = np.zeros(len(problem.factors))
    for f, factor in zip(problem.sequence, problem.random.factors):
        between[f] = (estimates.random_covariances[f] * (factor.columns * cases @ factor.columns.T)).sum()
    if link == "identity":
        within = dispersion * float(cases @ (1 / block.weight_of_one))
    elif link == "log":  # the variance of the logarithm of a count, if that were normal
        within = np.log1p(1 / (cases @ (block.y * block.weight_of_one)) + 1 / (theta or np.inf))
    else:
        within = LATENT_VARIANCES[link]
    eta = block.times(estimates.coef)[0]
    eta -= eta[0]  # so that a constant has no variance at all
    explained = np.nan if estimates.is_limit else cases @ (eta - cases @ eta) ** 2
    unexplained = between.sum() + within
    shares = {
        "icc": between.sum() / unexplained,
        "marginal_r2": explained / (explained + unexplained),
        "conditional_r2": (explained + between.sum()) / (explained + unexplained),
    }
    return {name: float(value) for name, value in shares.items()}, between / unexplained
