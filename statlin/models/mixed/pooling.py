"""The random effects of the fits to several imputations, on the scale of the first."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from statlin.errors import StatlinError
from statlin.models.mixed.factors import GroupingFactor
from statlin.numerics.blocks.block import Array
from statlin.significance import rubin_variance


def _recoding(source: GroupingFactor, target: GroupingFactor) -> Array:
    """The matrix that takes effects on the columns of one fit to those on the columns of another."""
    if (
        source.effects != target.effects
        or source.levels != target.levels
        or not np.array_equal(source.cells, target.cells)
    ):
        raise StatlinError(
            f"The fits differ in the groups or the effects of {source.name!r}, so they cannot be pooled."
        )
    return np.linalg.solve(target.whitening.T, source.whitening.T)


def recoded_covariances(
    sources: Sequence[GroupingFactor], targets: Sequence[GroupingFactor], triangles: Array
) -> Array:
    """The lower triangles of the effects' covariances, along the first axis, for the columns of another fit."""
    recoded, start = triangles.copy(), 0
    for change in map(_recoding, sources, targets):
        rows, columns = np.tril_indices(len(change))
        slopes = change[rows][:, rows] * change[columns][:, columns]
        slopes += change[rows][:, columns] * change[columns][:, rows] * (rows != columns)
        place = slice(start, start + len(rows))
        recoded[place] = slopes @ triangles[place]
        start = place.stop
    return recoded


def with_mean_effects(pooled: Any, members: Sequence[Any]) -> Any:
    """Pooled estimates with each group's effects, and the error of σ or θ, pooled by Rubin's rules too."""
    modes = []
    uncertainty = []
    m = len(members)
    for f, factor in enumerate(pooled.factors):
        changes = np.array([_recoding(member.factors[f], factor) for member in members])
        each = changes @ np.array([member.modes[f] for member in members])
        covariances = np.array([member.uncertainty[f].covariance for member in members])
        within = np.einsum("kac,kcdg,kbd->abg", changes, covariances, changes) / m
        deviations = each - each.mean(axis=0)
        between = np.einsum("kag,kbg->abg", deviations, deviations) / (m - 1)
        modes.append(each.mean(axis=0))
        uncertainty.append(members[0].uncertainty[f]._replace(covariance=within + (1 + 1 / m) * between))
    averaged = {
        "uncertainty": tuple(uncertainty),
        "dispersion_error": _dispersion_error([member.figures for member in members]),
    }
    return replace(pooled, modes=tuple(modes), figures=ChainMap(averaged, pooled.figures))


def _dispersion_error(figures: Sequence[Any]) -> float:
    """The standard error of the logarithm of θ, or of the residual standard deviation."""
    values = [each["dispersion"] ** 0.5 if each["theta"] is None else each["theta"] for each in figures]
    errors = np.array([each["dispersion_error"] for each in figures], dtype=float)
    return float(np.sqrt(rubin_variance(np.log(values), errors)))
