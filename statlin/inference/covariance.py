"""The covariance of a model's parameters, with the degrees of freedom that go with it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from statlin.numerics.blocks.block import Array
from statlin.numerics.blocks.coordinates import Coordinates
from statlin.numerics.linalg import inverse_form, variances_of
from statlin.records import record
from statlin.significance import TestResult, ratio

NEGLIGIBLE = 1e-13  # a robust variance that is this small a share of the model's own is rounding
EVERYWHERE = slice(None)


def at_place(matrix: Any, place: slice) -> Any:
    """The covariance of the parameters at a place. One that is too large to write out has only the one place."""
    return matrix[place, place] if isinstance(matrix, np.ndarray) else matrix


@record("covariance")
@dataclass(frozen=True, eq=False)
class Covariance:
    """A matrix over all the parameters, in the solver's coordinates.

    Methods take ``rows`` of weights, each of which makes one weighted sum of the parameters at a ``place``.
    """

    matrix: Array
    df: float | None = None  # of Student's t; None for the normal
    name: str = "classical"  # as a table of models shows it
    note: str = ""  # what a report says of it
    trusts_likelihood: bool = True  # False rules out profiles and likelihood-ratio tests
    term_test: str = "lr"  # the default of drop1
    model_based: Array | None = None  # beside a sandwich, the classical matrix
    unmeasured: Array | None = None  # the part of that which comes from rows that leave no residual
    least: Array | None = None  # at a maximum on a boundary, a smaller variance is that of a sum held fixed by it

    def variances(self, rows: Array, place: slice = EVERYWHERE) -> Array:
        """The variance of each sum; NaN where the residuals do not determine it."""
        return self.checked(lambda matrix: variances_of(at_place(matrix, place), rows))

    def coefficient_variances(self, coordinates: Coordinates, place: slice) -> Array:
        """`variances` of one linear predictor's coefficients, without a product of large matrices."""
        if not coordinates.are_centred_columns:
            return self.variances(coordinates.coefficient_rows, place)

        def diagonal(matrix: Array) -> Array:
            part, centre = matrix[place, place], coordinates.centre
            variances = part.diagonal().copy()
            variances[0] += centre @ part @ centre - 2 * part[0] @ centre  # centring changes only the intercept
            return variances

        return self.checked(diagonal)

    def checked(self, variances_under: Any) -> Array:
        """What a function of a matrix gives as variances, with NaN where a sandwich has nothing to go on."""
        variances = np.maximum(variances_under(self.matrix), 0)
        if self.least is not None:
            variances = np.where(variances < variances_under(self.least), np.nan, variances)
        if self.model_based is None:
            return variances
        floor = NEGLIGIBLE * variances_under(self.model_based)
        lost = variances < floor
        if self.unmeasured is not None:
            lost |= variances_under(self.unmeasured) > 1e3 * floor
        return np.where(lost & (floor > 0), np.nan, variances)

    def df_of(self, rows: Array, place: slice = EVERYWHERE) -> Any:
        """The degrees of freedom of each sum, or one value for all; None for the normal."""
        return self.df

    def tidy_columns(self, rows: Array, place: slice) -> dict[str, Array]:
        """More columns for ``tidy``, such as degrees of freedom that differ between the coefficients."""
        return {}

    def combined(self, estimates: Array, errors: Array) -> tuple[Array, Array, Array]:
        """Pool a row of estimates and standard errors from each of a model's members. Gives their df too."""
        raise NotImplementedError

    def test(self, name: str, rows: Array, differences: Array) -> TestResult:
        """Wald's test that some sums equal their targets, given the ``differences``: chi-squared, or F."""
        df = len(differences)
        testable = df > 0 and np.isfinite(differences + self.variances(rows)).all()
        statistic = inverse_form(self.matrix, rows, differences) if testable else np.nan
        if self.df is None:
            return TestResult.chi_squared(name, statistic, df)
        return TestResult.f(name, ratio(statistic, df), df, self.df)
