"""What the fits made from class moments share."""

import contextlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import StatlinError, counted, listing
from statlin.evaluation.confusion import Confusion, tabulate
from statlin.evaluation.predictors import Classifier
from statlin.evaluation.scored import Evaluation, Scored
from statlin.numerics.blocks.block import Array, Block, any_of
from statlin.numerics.gaussian.moments import Moments, class_moments
from statlin.numerics.gaussian.rule import GaussianRule, whitener
from statlin.reports import Part, Percent, Report, Table, Text, count
from statlin.significance import TestResult

SHOWN = (20, 12)  # rows and columns of a table in the summary
SUMMARY_ROWS = 100_000  # a quadratic rule takes far longer to apply than to fit, so the summary samples beyond this


@dataclass(frozen=True, eq=False, repr=False)
class MomentFit(Classifier):
    """A classifier made from class moments.

    Attributes
    ----------
    counts : Series
    means : DataFrame
        A row for each class.
    """

    moments: Moments  # in the solver's coordinates

    @property
    def columns(self) -> pd.Index:
        return self.sample.design.layout.index[1:]

    def in_order(self, values: Array) -> Array:
        """Rows in the solver's order of classes, put in the data's."""
        return values[np.argsort(self.sample.design.response.order)]

    def _raw_moments(self, detail: Any) -> Moments:
        """Moments of the centred columns themselves."""
        if self.coordinates.whitening is None and (detail != "each" or len(self.moments.scatter) > 1):
            return self.moments
        return class_moments(self.sample.blocks(), len(self.moments.counts), detail)

    @property
    def counts(self) -> pd.Series:
        return pd.Series(self.in_order(self.moments.counts).round().astype(int), self.classes, name="count")

    @cached_property
    def _means(self) -> Array:
        return self._raw_moments("none").means + self.coordinates.centre[1:]

    @property
    def means(self) -> pd.DataFrame:
        return pd.DataFrame(self.in_order(self._means), self.classes, self.columns)

    def _opening_parts(self, **columns: Any) -> list[Part]:
        size = f"{counted(self.nobs, 'row')} and {counted(len(self.columns), 'predictor column')}"
        classes = pd.DataFrame({"Count": self.counts, **columns})
        return [
            *self._facts(f"{len(self.classes)} classes of {self.sample.design.response.name}, with {size}."),
            Table.of(classes, "Classes", most=(50, 3)),
            Table.of(self.means.T, "Class means", most=SHOWN),
        ]

    def _confusions(self, *scorers: Any, most: float = np.inf) -> tuple[list[Confusion], str]:
        """Training confusion tables by some ways of scoring, in one pass; and a note if only some rows were used."""
        blocks, size, response = self.sample.blocks(), len(self.classes), self.sample.design.response
        few = blocks.thin(int(most)) if blocks.n > 2 * most else None

        def tables(block: Block) -> Array:
            found = []
            for scores in (scorer(block) for scorer in scorers):
                weights = block.weighted(~np.isnan(scores).any(axis=0))
                found.append(tabulate(block.y, self._likeliest(block, scores), weights, size))
            return np.array(found)

        counts = self.coordinates.blocks(few or blocks).reduce(tables)
        note = f", in an even sample of {few.n:,} rows (evaluate() uses all)" if few else ""
        return [Confusion(self.in_order(self.in_order(each).T).T, response.classes) for each in counts], note


def error_words(name: str, confusion: Confusion) -> Text:
    """A count of errors, with its rate."""
    errors, n = confusion.counts.sum() - confusion.counts.trace(), confusion.counts.sum()
    return Text("{} {} of {} ({})", name, count(errors), count(n), Percent(errors / n if n else np.nan))


@dataclass(frozen=True, eq=False, repr=False)
class GaussianFit(MomentFit):
    """A discriminant analysis with normal classes. It also has all that `MomentFit` and `Classifier` list.

    Attributes
    ----------
    priors : Series
    covariance : DataFrame
        The pooled covariance within classes.
    alpha, gamma : float
        As in `rda`: 0 and 1 for LDA, and 1 and 1 for QDA.
    covariances : dict
        For each class, the covariance that the model uses.

    Examples
    --------
    >>> sl.qda("chd ~ age + ldl", heart).priors.round(2).tolist()
    [0.65, 0.35]
    """

    rule: GaussianRule
    alpha: float
    gamma: float
    title: str
    leaving_out: bool = False

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.title

    @property
    def priors(self) -> pd.Series:
        return pd.Series(self.in_order(self.rule.priors), self.classes, name="prior")

    @property
    def covariance(self) -> pd.DataFrame:
        return pd.DataFrame(self._raw_moments("pooled").pooled, self.columns, self.columns, copy=True)

    @property
    def covariances(self) -> dict[Any, pd.DataFrame]:
        raw = self._raw_moments("each" if self.alpha else "pooled")
        used = regularised(raw, self.alpha, self.gamma, len(self.columns))
        used = self.in_order(np.broadcast_to(used, (len(self.classes), *used.shape[1:])))
        return {name: pd.DataFrame(each, self.columns, self.columns) for name, each in zip(self.classes, used)}

    def _scores(self, block: Block) -> Array:
        return self.rule.scores(block)

    def _scores_without_each_row(self, block: Block) -> Array:
        return self.rule.scores_without_each_row(block, self.moments.counts)

    def _scored_block(self, block: Block, rule: Any) -> Scored:
        if not self.leaving_out:
            return super()._scored_block(block, rule)
        scores = self._scores_without_each_row(block)
        return self._scored(block, np.nan_to_num(scores), rule)[~any_of(np.isnan(scores))]

    @property
    def _has_closed_form(self) -> bool:
        full_rank = self.rule.whiteners.shape[2] == len(self.coordinates.kept) - 1
        return full_rank and (self.alpha == 1 or (self.alpha, self.gamma) == (0, 1))

    def leave_one_out(self, *, threshold: float | None = None, costs: Any = None) -> Evaluation:
        """Evaluate each row by the fit to all the others, in closed form, with the priors held fixed.

        Examples
        --------
        >>> sl.lda("y ~ .", train).leave_one_out().errors
        194
        """
        if not self._has_closed_form:
            raise StatlinError("Only full-rank LDA and QDA have a closed form for this. Use sl.cross_validate.")
        twin = self.recipe.sign(replace(self, leaving_out=True))
        found = twin.evaluate(threshold=threshold, costs=costs)
        return replace(found, kind="leave-one-out", n_unscored=self.nobs - found.nobs)

    def box_m(self) -> TestResult:
        """Box's test that the classes share one covariance, as the corrected χ². It is sensitive to long tails.

        Examples
        --------
        >>> sl.lda("chd ~ age + ldl", heart).box_m().df
        3
        """
        moments, kept = self.moments, self.coordinates.kept[1:] - 1
        df, p, classes = moments.counts - 1, len(kept), self.sample.design.response.coded_classes
        singular = [name for name, n in zip(classes, df) if n < p]
        if not singular:
            if len(moments.scatter) == 1:
                moments = class_moments(self.coordinates.blocks(self.sample.blocks()), len(df), "each")
            found = [whitener(each, kept, 1e-20 * moments.pooled.diagonal()) for each in moments.covariances]
            singular = [name for name, each in zip(classes, found) if not isinstance(each, tuple)]
        if singular:
            raise StatlinError(
                f"Box's M is not defined: the covariance is singular in {listing(singular, quote=True)}."
            )
        m = 2 * (df.sum() * whitener(moments.pooled, kept)[1] - df @ [each[1] for each in found])
        correction = ((1 / df).sum() - 1 / df.sum()) * (2 * p**2 + 3 * p - 1) / (6 * (p + 1) * (len(df) - 1))
        return TestResult.chi_squared("Box's M", m * (1 - correction), p * (p + 1) * (len(df) - 1) // 2)

    def _middle_parts(self) -> list[Part]:
        if self.rule.is_linear or self.coordinates.whitening is not None:
            return []
        spreads = pd.DataFrame(
            np.sqrt(self.in_order(self.moments.covariances.diagonal(axis1=1, axis2=2))), self.classes
        )
        return [Table.of(spreads.set_axis(self.columns, axis=1).T, "Class standard deviations", most=SHOWN)]

    def _report(self) -> Report:
        parts = [*self._opening_parts(Prior=self.priors), *self._middle_parts()]
        if len(self.moments.scatter) > 1:
            with contextlib.suppress(StatlinError):
                parts.append(Text("Box's M test of equal covariances: {}", self.box_m().words()))
        scorers = [self._scores, self._scores_without_each_row][: 1 + self._has_closed_form]
        tables, note = self._confusions(*scorers, most=np.inf if self.rule.is_linear else SUMMARY_ROWS)
        parts.append(tables[0].counts_table(f"Training confusion, actual by predicted{note}"))
        parts += map(error_words, ("Training errors", "Leave-one-out errors"), tables)
        return Report(self._title(self.name), parts)


def regularised(moments: Moments, alpha: float, gamma: float, columns: int) -> Array:
    """Σ_k(α) = αΣ_k + (1 − α)Σ(γ) with Σ(γ) = γΣ + (1 − γ)(tr Σ / p)I; just one matrix if α is 0."""
    pooled = moments.pooled
    shared = gamma * pooled + (1 - gamma) * pooled.trace() / columns * np.eye(len(pooled))
    return alpha * moments.covariances + (1 - alpha) * shared if alpha else shared[None]
