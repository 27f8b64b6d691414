"""Bring the fits to several completed frames onto one set of parameters, or say why they cannot be."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from statlin.core.estimates import Separation
from statlin.errors import StatlinError, listing
from statlin.formula.syntax import label
from statlin.inference.covariance import Covariance
from statlin.inference.regression import RegressionEstimates, RegressionModel
from statlin.numerics.blocks.block import Array
from statlin.storage.values import encode

ASPECTS: dict[str, Callable[[RegressionModel], Any]] = {
    "kind of model": lambda model: (model.name, model.estimates.figures["interval_method"]),
    "formula": lambda model: model.design.terms.text(),
    "number of rows": lambda model: model.summary.size,
    "classes or event": lambda model: model.design.response,
    "weights, clusters or subset": lambda model: (model.design.roles.columns, model.design.roles.subset),
    "kind of standard error": lambda model: model.estimates.covariance.name,
    "values of env=": lambda model: encode(dict(model.design.reader.env)),
}


def check_alike(first: RegressionModel, other: RegressionModel) -> None:
    """Refuse two fits unless each parameter means the same in both."""
    for aspect, of_model in ASPECTS.items():
        if of_model(first) != of_model(other):
            raise StatlinError(
                f"The fits differ in their {aspect}. Pooling needs one model, fitted to each completed frame."
            )
    design, other_design = first.design, other.design
    learned = design.reader.learned
    if calls := [label(call) for call in learned if encode(learned[call]) != encode(other_design.reader.learned[call])]:
        raise StatlinError(
            f"The columns mean different things: each fit learned its own knots or centre for {listing(calls)}. "
            "Give the result of sl.impute to the fitter as its data, which shares them, or fix them in the formula."
        )
    for name, levels, others in zip(design.terms.variable_labels, design.levels, other_design.levels):
        if rare := set(levels or ()) ^ set(others or ()):
            raise StatlinError(
                f"The columns mean different things: {name!r} has {listing(sorted(rare, key=str), quote=True)} "
                "in the rows of some fits and not of others. Merge rare levels."
            )
        if levels != others:
            raise StatlinError(
                f"The columns mean different things: the levels of {name!r} have another order or reference."
            )
    if design.shapes != other_design.shapes or design.dates != other_design.dates:
        raise StatlinError("The columns mean different things: a variable has another type or other contrasts.")
    if redundant := set(first.aliased) ^ set(other.aliased):
        raise StatlinError(
            f"The columns mean different things: {listing(sorted(redundant))} is redundant in some fits and not "
            "in others. Merge rare levels, or take that term out."
        )


@dataclass(frozen=True)
class Recoding:
    """The linear map from one fit's parameters to those of another, whose columns have other centres and scales."""

    source: RegressionEstimates
    target: RegressionEstimates

    def __call__(self, vectors: Array) -> Array:
        """Recode a vector of parameters, or each column of a matrix."""
        places = map(self.source.place_of, range(len(self.source.coef)))
        ancillary = self.source.ancillary_as_in(self.target, vectors[self.source.coef.size :])
        return np.concatenate([*(self._coefficients(vectors[place]) for place in places), ancillary])

    def _coefficients(self, coef: Array) -> Array:
        source, target = self.source.coordinates, self.target.coordinates
        coef = coef.copy() if source.whitening is None else source.whitening @ coef
        coef[0] += (target.centre - source.centre) @ coef
        if target.whitening is not None:
            coef[target.kept] = solve_triangular(target.whitening[np.ix_(target.kept, target.kept)], coef[target.kept])
        return coef

    def covariance(self, matrix: Array) -> Array:
        """Recode a covariance."""
        return self(self(matrix).T)


def mean_covariance(recodings: Sequence[Recoding]) -> Covariance:
    """The mean of the fits' covariances."""
    first = recodings[0].source.covariance

    def mean_of(name: str) -> Any:
        matrices = [(each, getattr(each.source.covariance, name)) for each in recodings]
        if all(matrix is None for _, matrix in matrices):
            return None
        return sum(each.covariance(matrix) for each, matrix in matrices if matrix is not None) / len(recodings)

    return Covariance(
        matrix=mean_of("matrix"),
        name=first.name,
        note=first.note,
        model_based=mean_of("model_based"),
        unmeasured=mean_of("unmeasured"),
    )


def joint_separation(recodings: Sequence[Recoding]) -> Separation | None:
    """The mean of the estimates runs off along any sum of the directions along which the fits do."""
    distinct: list[Separation] = []
    for recoding in recodings:
        if (separation := recoding.source.separation) is None:
            continue
        separation = replace(
            separation, direction=recoding(separation.direction), null_space=recoding(separation.null_space)
        )
        if not any(_same_ray(separation, other) for other in distinct):
            distinct.append(separation)
    if not distinct:
        return None
    return Separation(
        direction=np.sum([each.direction for each in distinct], axis=0),
        tolerance=sum(each.tolerance for each in distinct),
        null_space=np.hstack([each.null_space for each in distinct]),
        cone=block_diag(*[each.cone for each in distinct]),
        spread=distinct[0].spread,
    )


def _same_ray(first: Separation, second: Separation) -> bool:
    """Whether two separations have one direction each, and the same one."""
    if first.null_space.shape[1] > 1 or second.null_space.shape[1] > 1:
        return False
    a, b = first.direction * first.spread, second.direction * first.spread
    return bool(np.allclose(a / np.linalg.norm(a), b / np.linalg.norm(b), rtol=0, atol=1e-9))
