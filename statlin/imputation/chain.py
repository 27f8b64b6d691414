"""One chain: each incomplete variable is drawn in turn, given the present values of the others.

An imputed value is always that of an observed row, its donor. So no draw can change a column's dtype.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from statlin.errors import StatlinError, listing
from statlin.imputation.levels import LevelModel
from statlin.imputation.matching import draw_regression, match
from statlin.imputation.variables import Variable
from statlin.numerics.blocks.block import Array

MOST_COLUMNS = 2_000


@dataclass(frozen=True)
class ChainedEquation:
    """An incomplete variable, its columns of the model matrix, and the columns that predict it."""

    variable: Variable
    columns: slice
    predictors: Array

    @property
    def first_predictors(self) -> Array:
        """The columns that have values when the first iteration gets here."""
        return np.arange(self.columns.start)


@dataclass(frozen=True)
class Equations:
    """What all chains share. ``matrix`` has a row for the intercept and for each column, with zeros in the gaps."""

    incomplete: Sequence[ChainedEquation]
    matrix: Array
    gram: Array

    @classmethod
    def of(cls, variables: Sequence[Variable], rows: int) -> Equations:
        """Put the variables in order, from the fewest missing values to the most."""
        variables = sorted(variables, key=lambda variable: (len(variable.missing), variable.missing.tobytes()))
        edges = [*itertools.accumulate([variable.width for variable in variables], initial=1)]
        if edges[-1] > MOST_COLUMNS:
            widest = sorted(variables, key=lambda variable: -variable.width)[:3]
            raise StatlinError(
                f"The imputation models would have {edges[-1]:,} coefficients, and {MOST_COLUMNS:,} is the most; "
                f"the widest columns are {listing([variable.name for variable in widest], quote=True)}. "
                "Give columns= the variables of the analysis and those that predict them."
            )
        matrix = np.zeros((edges[-1], rows))
        matrix[0] = 1.0
        # Variables that are missing in the same rows are drawn as P(a) P(b | a). Drawn each from the other,
        # near copies such as kilograms and pounds would never leave their starting values.
        end_of_pattern = {variable.missing.tobytes(): end for variable, end in zip(variables, edges[1:])}
        incomplete = []
        for variable, start, stop in zip(variables, edges, edges[1:]):
            matrix[start:stop, variable.observed] = variable.as_predictor(variable.observed)
            if len(variable.missing):
                predictors = np.r_[:start, end_of_pattern[variable.missing.tobytes()] : len(matrix)]
                incomplete.append(ChainedEquation(variable, slice(start, stop), predictors))
        return cls(incomplete, matrix, matrix @ matrix.T)


class ImputationChain:
    """The completed model matrix as it stands, and its cross-products."""

    def __init__(self, equations: Equations, random: np.random.Generator) -> None:
        self.matrix = equations.matrix.copy()
        self.gram = equations.gram
        self.random = random
        variables = [equation.variable for equation in equations.incomplete]
        self.models = {variable.name: LevelModel(len(variable.levels)) for variable in variables if variable.levels}

    def impute(self, equation: ChainedEquation, is_first: bool) -> Array:
        """Draw one variable's missing values, and return their donors."""
        variable = equation.variable
        predictors = equation.first_predictors if is_first else equation.predictors
        gaps = self.matrix.take(variable.missing, axis=1)
        observed_gram = self.gram - np.dot(gaps, gaps.T)
        if variable.levels is None:
            donors = self._match(equation, predictors, observed_gram, gaps[predictors])
        else:
            donors = self._classify(variable, predictors, gaps[predictors])
        gaps[equation.columns] = variable.as_predictor(donors)
        self.matrix[equation.columns, variable.missing] = gaps[equation.columns]
        self.gram = observed_gram + np.dot(gaps, gaps.T)
        return donors

    def _match(self, equation: ChainedEquation, predictors: Array, observed_gram: Array, wanted: Array) -> Array:
        observed = equation.variable.observed
        columns = np.append(predictors, equation.columns.start)
        estimate, drawn = draw_regression(observed_gram[columns][:, columns], len(observed), self.random)
        coef = np.zeros(len(self.matrix))
        coef[predictors] = estimate
        fitted = np.dot(coef, self.matrix)[observed]
        return observed[match(fitted, drawn @ wanted, self.random)]

    def _classify(self, variable: Variable, predictors: Array, wanted: Array) -> Array:
        model = self.models[variable.name]
        if model.levels == 1:
            return np.repeat(variable.row_of_level, len(variable.missing))
        observed = self.matrix[predictors].take(variable.observed, axis=1)
        return variable.row_of_level[model.draw(observed, variable.values[variable.observed], wanted, self.random)]
