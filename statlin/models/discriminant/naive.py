"""Naive Bayes: within each class, the predictors are taken to be independent."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import pandas as pd

from statlin.core.estimates import Estimates
from statlin.core.model import Model
from statlin.core.outcomes import ClassProbabilities
from statlin.core.recipe import fitter
from statlin.core.writer import Writer
from statlin.design import layout
from statlin.design.design import Design
from statlin.design.prepare import DataOptions
from statlin.design.training import Training
from statlin.errors import StatlinError, agreeing, check_number, listing
from statlin.fits.predictors import Classifier
from statlin.formula import algebra
from statlin.formula.syntax import Node
from statlin.models.discriminant.base import (
    SHOWN,
    class_series,
    class_table,
    error_words,
    means_table,
    opening_parts,
    training_confusions,
)
from statlin.models.discriminant.inputs import class_priors, prepare_classes
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.coordinates import Coordinates
from statlin.numerics.gaussian.independent import ColumnMoments, column_moments, log_densities
from statlin.records import record
from statlin.reports import Report, Table

EMPTY_CELL = 0.001  # the probability of a level that a class never had, if laplace is 0; as in e1071


@record("naive_bayes_estimates")
@dataclass(frozen=True, eq=False)
class NaiveEstimates(Estimates):
    """Every array has a row for each class."""

    counts: Array
    priors: Array
    means: Array  # of the centred dense columns
    deviations: Array  # of the same; 0 for those that are not numeric predictors, or are constant
    tables: tuple[Array, ...]  # for each factor, the probability of each level
    coef: Array  # the log priors and the log tables, as a linear function of the centred columns

    @cached_property
    def _precisions(self) -> Array:
        return np.divide(1, self.deviations**2, out=np.zeros_like(self.deviations), where=self.deviations > 0)

    @cached_property
    def _constants(self) -> Array:
        log_deviations = np.log(np.where(self.deviations > 0, self.deviations, 1))
        return self.coef[:, :1] - log_deviations.sum(axis=1, keepdims=True)

    def scores(self, block: Block) -> Array:
        scores = self._constants + np.zeros(len(block))
        if self.tables:
            scores += block.times(self.coef, keep_ties=True) - self.coef[:, :1]
        if self.deviations.any():
            scores += log_densities(block.dense, self.means, self._precisions)
        return scores

    def written_scores(self, writer: Writer) -> list[Node]:
        layout, scores = writer.design.layout, []
        for k, label in enumerate(writer.design.response.coded_classes):
            terms = algebra.summands(writer.centred(np.r_[self._constants[k], self.coef[k, 1:]]))
            for j in np.flatnonzero(self._precisions[k]):
                from_mean = np.zeros(len(layout.names))
                from_mean[[0, layout.dense_at[j]]] = -self.means[k, j], 1.0
                square = algebra.binary(writer.centred(from_mean), "^", 2)
                terms.append(algebra.product(writer.rounded(-self._precisions[k, j] / 2), square))
            scores.append(writer.named(f"eta_{label}", algebra.total(*terms)))
        return scores


@record("naive_bayes_fit")
class NaiveBayesFit(Classifier):
    """A naive Bayes classifier. It also has all that `Classifier` lists.

    Attributes
    ----------
    counts, priors : Series
    means, deviations : DataFrame
        The mean and the standard deviation of each numeric column, with a row for each class.
    tables : dict
        For each factor, the probability of each level, with a row for each class.

    Examples
    --------
    >>> sl.naive_bayes("chd ~ age + famhist", heart).tables["famhist"].round(2)
       Absent  Present
    0    0.68     0.32
    1    0.40     0.60
    """

    @property
    def counts(self) -> pd.Series:
        return class_series(self._model, self._model.estimates.counts.round().astype(int), "count")

    @property
    def priors(self) -> pd.Series:
        return class_series(self._model, self._model.estimates.priors, "prior")

    @property
    def means(self) -> pd.DataFrame:
        design = self._model.design
        return self._numeric(self._model.estimates.means + design.centre[design.layout.dense_at])

    @property
    def deviations(self) -> pd.DataFrame:
        return self._numeric(self._model.estimates.deviations)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        design = self._model.design
        return {
            design.terms.variable_labels[part.variable]: class_table(
                self._model, table, pd.Index(design.levels[part.variable])
            )
            for (part, _), table in zip(_factors(design), self._model.estimates.tables)
        }

    def _numeric(self, values: Array) -> pd.DataFrame:
        design = self._model.design
        is_numeric = _is_numeric(design)
        return class_table(self._model, values[:, is_numeric], design.layout.index[design.layout.dense_at[is_numeric]])

    def _new_report(self) -> Report:
        model = self._model
        parts = opening_parts(model, {"Count": self.counts, "Prior": self.priors})
        if not self.means.empty:
            parts += [means_table(self.means), Table.of(self.deviations.T, "Class standard deviations", most=SHOWN)]
        if tables := self.tables:
            levels = pd.concat([table.add_prefix(f"{name} = ").T for name, table in tables.items()])
            parts.append(Table.of(levels, "Probability of each level within a class", most=SHOWN))
        (confusion,), title = training_confusions(model, model.estimates.scores)
        return Report(model.title(), [*parts, confusion.counts_table(title), error_words("Training errors", confusion)])


def _factors(design: Design) -> list[tuple[layout.Part, range]]:
    """Each factor, with its columns."""
    terms = zip(design.layout.parts, design.layout.spans)
    return [(part, columns) for (part,), columns in terms if design.levels[part.variable] is not None]


def _is_numeric(design: Design) -> Array:
    """Which dense columns are numeric predictors."""
    of_factors = [column for _, columns in _factors(design) for column in columns]
    return np.isin(design.layout.dense_at, [0, *of_factors], invert=True)


def _deviations(training: Training, moments: ColumnMoments) -> Array:
    """The standard deviations within classes, or an error if some class has none."""
    design = training.design
    dense_at, counts = design.layout.dense_at, moments.sums[:, :1]
    means = moments.sums[:, dense_at] / counts
    rounding = 1e-13 * (np.abs(means) + np.abs(design.centre[dense_at]))
    deviations = np.sqrt(np.maximum(moments.scatter, 0) / np.maximum(counts - 1, 1))
    is_constant = deviations <= rounding
    tells_nothing = is_constant.all(axis=0) & (np.ptp(means, axis=0) <= rounding.max(axis=0))
    is_used = _is_numeric(design) & ~tells_nothing
    for label, count, faulty in zip(design.response.coded_classes, counts.ravel(), is_constant & is_used):
        if faulty.any():
            names = design.layout.index[dense_at[faulty]]
            where = f"the class {label!r} of {design.response.name}"
            if count < 2:
                raise StatlinError(f"There is one row in {where}, and a standard deviation needs two. Use sl.lda.")
            raise StatlinError(
                f"{agreeing(names, 'is', 'are', quote=True)} constant within {where}, and a normal density needs "
                f"some spread. For a few distinct values write factor({names[0]}); or use sl.lda."
            )
    return deviations * is_used


def _table(part: layout.Part, counts: Array, sums: Array, laplace: float) -> Array:
    """The probability of each level, given the sums of the factor's columns."""
    if part.matrix is None:
        cells = np.column_stack([counts - sums.sum(axis=1), sums])
    else:
        cells = np.linalg.solve(_with_constant(part.matrix), np.column_stack([counts, sums]).T).T
    cells = cells.round() + laplace
    return np.where(cells > 0, cells / cells.sum(axis=1, keepdims=True), EMPTY_CELL)


def _as_linear(part: layout.Part, by_level: Array) -> Array:
    """A value for each level, as a constant and then a coefficient for each of the factor's columns."""
    if part.matrix is None:
        return np.column_stack([by_level[:, 0], by_level[:, 1:] - by_level[:, :1]])
    return np.linalg.solve(_with_constant(part.matrix).T, by_level.T).T


def _with_constant(contrasts: Array) -> Array:
    return np.vstack([np.ones(contrasts.shape[1]), contrasts])


@fitter
def naive_bayes(
    formula: str,
    data: Any,
    *,
    priors: Any = None,
    laplace: float = 1,
    event: Any = None,
    **options: Unpack[DataOptions],
) -> NaiveBayesFit:
    """Naive Bayes: within each class, a normal density for each number and a table for each factor.

    Parameters
    ----------
    formula, data, priors, event, **options
        As in `lda`. The formula has no interactions.
    laplace : float
        Added to each cell of a factor's table, so that no level rules a class out.

    Examples
    --------
    >>> sl.naive_bayes("y ~ .", train).evaluate(test).errors
    246
    """
    check_number("laplace", laplace, 0, 1e100)
    training = prepare_classes(formula, data, event=event, **options)
    design = training.design
    classes = design.response.coded_classes
    dense_at = design.layout.dense_at
    if interactions := [label for label, term in zip(design.terms.labels, design.terms.terms) if len(term) > 1]:
        raise StatlinError(
            f"Naive Bayes takes each predictor alone, so it has no interactions: {listing(interactions)}. "
            "Join the terms with +, or make one column of them."
        )
    moments = column_moments(training.blocks(), len(classes), dense_at)
    counts = moments.sums[:, 0]
    weights = class_priors(priors, classes, counts, training.source.is_fold)
    raw_sums = moments.sums + np.outer(counts, design.centre)
    coef, tables = np.zeros_like(raw_sums), []
    for part, columns in _factors(design):
        tables.append(_table(part, counts, raw_sums[:, columns], laplace))
        coef[:, [0, *columns]] += _as_linear(part, np.log(tables[-1]))
    coef[:, 0] += np.log(weights) + coef @ design.centre
    estimates = NaiveEstimates(
        outcome=ClassProbabilities(len(classes)),
        coordinates=Coordinates.plain(design.centre),
        counts=counts,
        priors=weights,
        means=moments.sums[:, dense_at] / counts[:, None],
        deviations=_deviations(training, moments),
        tables=tuple(tables),
        coef=coef,
    )
    return NaiveBayesFit(Model.trained("Naive Bayes", training, estimates))
