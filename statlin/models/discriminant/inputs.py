"""From a formula to class moments and priors, with the errors that singular covariances get."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statlin.design.layout import MOST_COLUMNS
from statlin.design.prepare import MOST_COEFFICIENTS, prepare
from statlin.design.response import ResponseKind
from statlin.design.training import Training
from statlin.errors import StatlinError, agreeing, check_number, counted, listing
from statlin.formula.values import find_level
from statlin.numerics.blocks.block import Array
from statlin.numerics.blocks.coordinates import Coordinates, find_coordinates
from statlin.numerics.gaussian.moments import Detail, Moments, class_moments
from statlin.numerics.gaussian.rule import whitener

MOST_SCATTER = 100_000_000  # numbers in all the class covariances together


def prepare_classes(formula: str, data: Any, want: ResponseKind = "classes", **options: Any) -> Training:
    """A sample for a discriminant model, which always has a constant and never an offset."""
    sample = prepare(formula, data, want, force_intercept=True, most_columns=MOST_COLUMNS, **options)
    if sample.design.terms.offsets or not sample.design.terms.terms or sample.design.response.grouped:
        raise StatlinError(
            "A discriminant model needs one class per row and at least one predictor, and takes no offset."
        )
    return sample


def moments_of(sample: Training, keep_redundant: bool = False, by_class: bool = True) -> tuple[Coordinates, Moments]:
    """Good coordinates, and the moments in them. Refits with other options do not read the data again."""
    width, rows, classes = len(sample.design.centre), sample.summary.rows, len(sample.design.response.classes)
    size = min(width, rows + 1) if keep_redundant else width
    if size > MOST_COEFFICIENTS or (by_class and classes * size**2 > MOST_SCATTER):
        raise StatlinError(
            f"{classes} classes and {width - 1:,} columns are too many. The limits are {MOST_COEFFICIENTS:,} columns, "
            f"and for a covariance per class {MOST_SCATTER:,} numbers in all. Use sl.lda or sl.lasso, or fewer columns."
        )
    detail: Detail = "each" if by_class or classes * size**2 <= MOST_SCATTER / 20 else "pooled"
    if (key := ("moments", keep_redundant, detail)) not in sample.memo:
        blocks, coordinates = sample.blocks(), Coordinates.plain(sample.design.centre)
        if size < width:  # every row lies in the span of the rows, and off it no class differs from another
            points = np.hstack(blocks.reduce(lambda block: [block.full()[1:]]))
            rotation = np.zeros((width, size))
            rotation[0, 0], rotation[1:, 1:] = 1, np.linalg.qr(points)[0]
            coordinates = replace(coordinates, kept=np.arange(size), whitening=rotation)
        moments = class_moments(coordinates.blocks(blocks), classes, detail)
        if not keep_redundant:
            coordinates = find_coordinates(blocks, moments.gram(), np.arange(width), 1e-7)
            if coordinates.whitening is not None:
                moments = class_moments(coordinates.blocks(blocks), classes, detail)
        if len(coordinates.kept) < 2:
            raise StatlinError(f"Every predictor is constant: {listing(sample.design.layout.names[1:])}.")
        sample.memo[key] = coordinates, moments
    return sample.memo[key]


def check_enough_rows(sample: Training, columns: int) -> None:
    """Refuse data that cannot fill a covariance of so many columns."""
    n, classes = sample.summary.nobs, len(sample.design.response.classes)
    if columns > n - classes:
        names = sample.design.layout.names
        raise StatlinError(
            f"There are more columns than the rows can support: {len(names) - 1:,} ({listing(names[1:], 3)}) for "
            f"{counted(n, 'row')} in {classes} classes. Use fewer, or sl.rda(gamma=0.5)."
        )


def whitened(
    sample: Training, coordinates: Coordinates, moments: Moments, covariance: Array, k: int | None = None
) -> tuple[Array, float]:
    """The whitener of the pooled covariance or of class k's, or an error that names the columns at fault."""
    sizes = moments.means**2 if k is None else moments.means[k : k + 1] ** 2
    scale = sizes.max(axis=0) + (coordinates.centre[1:] ** 2 if coordinates.whitening is None else 1e4)
    found = whitener(covariance, coordinates.kept[1:] - 1, 1e-26 * scale)
    if isinstance(found, tuple):
        return found
    response, names = sample.design.response, sample.design.layout.index[found + 1]
    where = "each class of" if k is None else f"the class {response.coded_classes[k]!r} of"
    if coordinates.whitening is not None and coordinates.whitening.shape[1] < len(coordinates.centre):
        raise StatlinError(f"The covariance within {where} {response.name} is singular. Use a smaller gamma or alpha.")
    plain = coordinates.whitening is None and (covariance.diagonal()[found] <= 1e-26 * scale[found]).all()
    fault = "constant" if plain else "constant, or explained by earlier columns,"
    remedy = "Change the formula, or use sl.rda(gamma=0.5)." if moments.pooled.any() else "Change the formula."
    raise StatlinError(f"{agreeing(names, 'is', 'are', quote=True)} {fault} within {where} {response.name}. {remedy}")


def class_priors(priors: Any, classes: tuple[Any, ...], counts: Array, partial: bool = False) -> Array:
    """The prior of each class. If ``partial``, the priors may name classes that these rows lack."""
    if priors is None or (isinstance(priors, str) and priors == "equal"):
        return counts / counts.sum() if priors is None else np.full(len(classes), 1 / len(classes))
    if not isinstance(priors, Mapping | pd.Series):
        raise StatlinError(f'priors= takes "equal" or a mapping by class label, as in {{{classes[0]!r}: 0.9, ...}}.')
    given = np.zeros(len(classes))
    for name, prior in priors.items():
        check_number(f"The prior of {name!r}", prior, 0, 1, strict=True)
        with contextlib.suppress(*[StatlinError] * partial):
            given[find_level(name, classes, "The response")] = prior
    if not given.all():
        raise StatlinError(f"priors= lacks {listing([c for c, p in zip(classes, given) if not p], quote=True)}.")
    if abs(given.sum() - 1) > 1e-3 and not partial:
        raise StatlinError(f"The priors add up to {given.sum():g}, not 1.")
    return given / given.sum()
