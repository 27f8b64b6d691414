"""Normal classes whose parameters the user gives, and the design that goes with them."""

import contextlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
lazy from scipy import special

from statlin.data.frames import Frame, clean_names
from statlin.design.cases import Roles
from statlin.design.descriptions import SHARES, Description, Key
from statlin.design.design import Design
from statlin.design.layout import MOST_COLUMNS, lay_out
from statlin.design.reader import Reader
from statlin.design.response import Response
from statlin.errors import StatlinError, listing
from statlin.formula.terms import expand
from statlin.formula.values import plain
from statlin.numerics.blocks.block import Array
from statlin.numerics.gaussian.rule import SingularCovariance, Whitening, whiten

REACH = 4  # a column's range is taken to end this many standard deviations from the class means
WRONG_SHAPE = (
    "gaussian_bayes needs a row of finite means for each of two or more classes, and either one covariance "
    "matrix of those columns or one for each class."
)


class NormalClasses(NamedTuple):
    """Each array has an entry for every class."""

    labels: tuple[Any, ...]
    columns: tuple[str, ...]
    means: Array
    covariances: Array

    @classmethod
    def read(cls, means: Any, covariances: Any) -> NormalClasses:
        """Take the parameters in any form that `gaussian_bayes` allows."""
        try:
            table = (
                pd.DataFrame(list(means.values()), list(means)) if isinstance(means, Mapping) else pd.DataFrame(means)
            )
            centres = table.to_numpy(dtype=float)
            matrices = _matrices(covariances, table)
        except LookupError, TypeError, ValueError:
            raise StatlinError(WRONG_SHAPE) from None
        classes, p = table.shape
        fits = classes >= 2 and p >= 1 and matrices.shape == (classes, p, p)
        if not fits or not table.index.is_unique or not np.isfinite(centres).all():
            raise StatlinError(WRONG_SHAPE)
        columns = clean_names(table.columns)
        if isinstance(table.columns, pd.RangeIndex):
            columns = tuple(f"x{j + 1}" for j in range(p))
        if "y" in columns:
            raise StatlinError("The name y is kept for the class. Rename that column of the means.")
        return cls(tuple(map(plain, table.index)), columns, centres, matrices)

    def whitenings(self) -> list[Whitening]:
        """The whitening of each covariance, or just one if they are all the same."""
        whitenings = {}
        for label, matrix in zip(self.labels, self.covariances):
            if np.allclose(matrix, matrix.T, atol=0):
                with contextlib.suppress(SingularCovariance):
                    whitenings[label] = whiten(matrix, np.arange(len(matrix)))
        if faulty := [label for label in self.labels if label not in whitenings]:
            raise StatlinError(
                f"The covariance of {listing(faulty, quote=True)} is not symmetric and positive definite."
            )
        are_equal = (self.covariances == self.covariances[0]).all()
        return [whitenings[self.labels[0]]] if are_equal else list(whitenings.values())

    def design(self) -> Design:
        """The design of ``y ~ .``, in which every column is a number."""
        names, numbers = (*self.columns, "y"), (None,) * len(self.columns)
        terms = expand("y ~ .", names)
        return Design(
            terms=terms,
            reader=Reader.of(terms.nodes, Frame({}, pd.RangeIndex(0), names), {}),
            roles=Roles(),
            required=(),
            response=Response("y", "classes", self.labels, tuple(range(len(self.labels)))),
            levels=numbers,
            shapes=numbers,
            clusters=None,
            dates=frozenset(),
            layout=lay_out(terms, numbers, True, MOST_COLUMNS),
            centre=np.r_[0, self.means.mean(axis=0)],
        )

    def descriptions(self, priors: Array) -> dict[Key, Description]:
        """The quantiles and spread of each column in the mixture of the classes."""
        deviations = np.sqrt(self.covariances.diagonal(axis1=1, axis2=2))
        return dict(zip(self.columns, (_mixture(priors, *each) for each in zip(self.means.T, deviations.T))))


def _mixture(priors: Array, means: Array, deviations: Array) -> Description:
    grid = np.linspace((means - REACH * deviations).min(), (means + REACH * deviations).max(), 201)
    shares_below = special.ndtr((grid[:, None] - means) / deviations) @ priors
    variance = priors @ (deviations**2 + (means - priors @ means) ** 2)
    return Description((), tuple(np.interp(SHARES, shares_below, grid).tolist()), float(np.sqrt(variance)))


def _matrices(covariances: Any, means: pd.DataFrame) -> Array:
    """A covariance matrix for each class."""
    classes, p = means.shape
    if isinstance(covariances, Mapping | pd.Series):
        covariances = [covariances[label] for label in means.index]
    rows = covariances.to_numpy() if isinstance(covariances, pd.DataFrame) else covariances
    is_one_matrix = not pd.api.types.is_list_like(rows) or (len(rows) == p and np.shape(rows[0]) == (p,))
    return np.array(
        [_matrix(each, means.columns) for each in ([covariances] * classes if is_one_matrix else covariances)]
    )


def _matrix(covariance: Any, columns: pd.Index) -> Array:
    """A covariance as numbers. If both it and the means name their columns, it is put in the order of the means."""
    if isinstance(covariance, pd.DataFrame) and all(
        axis.inferred_type == "string" for axis in (columns, *covariance.axes)
    ):
        covariance = covariance.loc[columns, columns]
    matrix = np.array(covariance, dtype=float)
    return matrix.item() * np.eye(len(columns)) if matrix.size == 1 else matrix
