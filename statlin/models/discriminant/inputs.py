"""From a formula to class moments and priors, with the errors that singular covariances get."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from statlin.design.layout import MOST_COLUMNS
from statlin.design.prepare import MOST_COEFFICIENTS, prepare
from statlin.design.response import ResponseKind
from statlin.design.training import Training
from statlin.errors import StatlinError, agreeing, check_number, counted, listing
from statlin.formula.values import find_level
from statlin.numerics.blocks.block import Array
from statlin.numerics.blocks.coordinates import Coordinates, find_coordinates
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.gaussian.moments import Detail, Moments, class_moments
from statlin.numerics.gaussian.rule import SingularCovariance, Whitening, whiten

MOST_SCATTER = 100_000_000  # numbers in all the class covariances together


def prepare_classes(formula: str, data: Any, kind: ResponseKind = "classes", **options: Any) -> Training:
    """The training rows of a discriminant model, which always has a constant and never an offset."""
    training = prepare(formula, data, kind, force_intercept=True, most_columns=MOST_COLUMNS, **options)
    if training.design.terms.offsets or not training.design.terms.terms or training.design.response.grouped:
        raise StatlinError(
            "A discriminant model needs one class per row and at least one predictor, and takes no offset."
        )
    return training


def moments_of(training: Training, keep_redundant: bool = False, by_class: bool = True) -> tuple[Coordinates, Moments]:
    """Good coordinates, and the moments in them. Refits with other options do not read the data again."""
    width = len(training.design.centre)
    rows = training.summary.rows
    classes = len(training.design.response.classes)
    size = min(width, rows + 1) if keep_redundant else width
    if size > MOST_COEFFICIENTS or (by_class and classes * size**2 > MOST_SCATTER):
        raise StatlinError(
            f"{classes} classes and {width - 1:,} columns are too many. The limits are {MOST_COEFFICIENTS:,} columns, "
            f"and for a covariance per class {MOST_SCATTER:,} numbers in all. Use sl.lda or sl.lasso, or fewer columns."
        )
    detail: Detail = "each" if by_class or classes * size**2 <= MOST_SCATTER / 20 else "pooled"
    if (key := ("moments", keep_redundant, detail)) not in training.memo:
        blocks = training.blocks()
        coordinates = Coordinates.plain(training.design.centre)
        if size < width:  # off the span of the rows, no class differs from another
            coordinates = replace(coordinates, kept=np.arange(size), whitening=_principal_axes(blocks))
        moments = class_moments(coordinates.blocks(blocks), classes, detail)
        if not keep_redundant:
            coordinates = find_coordinates(blocks, moments.gram(), np.arange(width), 1e-7)
            if coordinates.whitening is not None:
                moments = class_moments(coordinates.blocks(blocks), classes, detail)
        if len(coordinates.kept) < 2:
            raise StatlinError(f"Every predictor is constant: {listing(training.design.layout.names[1:])}.")
        training.memo[key] = coordinates, moments
    return training.memo[key]


def _principal_axes(blocks: Blocks) -> Array:
    """The constant, and orthonormal axes for the span of the rows. Unlike those of a QR factor, they show no row."""
    points = np.hstack(blocks.reduce(lambda block: [block.full()[1:]]))
    axes, root = np.linalg.qr(points)
    return block_diag(1.0, axes @ np.linalg.eigh(root @ root.T)[1])


def check_enough_rows(training: Training, columns: int) -> None:
    """Refuse data that cannot fill a covariance of so many columns."""
    n = training.summary.nobs
    classes = len(training.design.response.classes)
    if columns > n - classes:
        names = training.design.layout.names
        raise StatlinError(
            f"There are more columns than the rows can support: {len(names) - 1:,} ({listing(names[1:], 3)}) for "
            f"{counted(n, 'row')} in {classes} classes. Use fewer, or sl.rda(gamma=0.5)."
        )


def checked_whitening(
    training: Training, coordinates: Coordinates, moments: Moments, covariance: Array, k: int | None = None
) -> Whitening:
    """The whitening of the pooled covariance or of class k's, or an error that names the columns at fault."""
    squared_means = (moments.means**2).max(axis=0) if k is None else moments.means[k] ** 2
    squared_centre = coordinates.centre[1:] ** 2 if coordinates.whitening is None else 1e4
    rounding = 1e-26 * (squared_means + squared_centre)
    try:
        return whiten(covariance, coordinates.kept[1:] - 1, rounding)
    except SingularCovariance as singular:
        faulty = singular.columns
    response = training.design.response
    classes = "each class" if k is None else f"the class {response.coded_classes[k]!r}"
    where = f"within {classes} of {response.name}"
    if coordinates.whitening is not None and coordinates.whitening.shape[1] < len(coordinates.centre):
        raise StatlinError(f"The covariance {where} is singular. Use a smaller gamma or alpha.")
    are_constant = coordinates.whitening is None and (covariance.diagonal() <= rounding)[faulty].all()
    fault = "constant" if are_constant else "constant, or explained by earlier columns,"
    remedy = "Change the formula, or use sl.rda(gamma=0.5)." if moments.pooled.any() else "Change the formula."
    names = training.design.layout.index[faulty + 1]
    raise StatlinError(f"{agreeing(names, 'is', 'are', quote=True)} {fault} {where}. {remedy}")


def class_priors(priors: Any, classes: tuple[Any, ...], counts: Array, partial: bool = False) -> Array:
    """The prior of each class. If ``partial``, the priors may name classes that these rows lack."""
    if priors is None:
        return counts / counts.sum()
    if isinstance(priors, str) and priors == "equal":
        return np.full(len(classes), 1 / len(classes))
    if not isinstance(priors, Mapping | pd.Series):
        raise StatlinError(f'priors= takes "equal" or a mapping by class label, as in {{{classes[0]!r}: 0.9, ...}}.')
    given = np.zeros(len(classes))
    for name, prior in priors.items():
        check_number(f"The prior of {name!r}", prior, 0, 1, strict=True)
        try:
            given[find_level(name, classes, "The response")] = prior
        except StatlinError:
            if not partial:
                raise
    if not given.all():
        raise StatlinError(f"priors= lacks {listing([c for c, p in zip(classes, given) if not p], quote=True)}.")
    if abs(given.sum() - 1) > 1e-3 and not partial:
        raise StatlinError(f"The priors add up to {given.sum():g}, not 1.")
    return given / given.sum()
