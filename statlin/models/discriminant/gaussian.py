"""What LDA, QDA and RDA share: priors, covariances, leave-one-out and Box's test."""

import contextlib
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import StatlinError, listing
from statlin.evaluation.scored import Evaluation, Scored
from statlin.evaluation.scoring import evaluate, rule_for, score_block
from statlin.models.discriminant.base import (
    SHOWN,
    MomentFit,
    class_series,
    class_table,
    error_words,
    in_data_order,
    means_table,
    opening_parts,
    predictor_names,
    training_confusions,
)
from statlin.numerics.blocks.block import Block, any_of
from statlin.numerics.gaussian.moments import class_moments, regularised
from statlin.numerics.gaussian.rule import SingularCovariance, whiten
from statlin.records import record
from statlin.reports import Part, Report, Table, Text
from statlin.significance import TestResult

SUMMARY_ROWS = 100_000  # a quadratic rule takes far longer to apply than to fit, so the summary samples beyond this


@record("gaussian_fit")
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

    @property
    def alpha(self) -> float:
        return self._model.estimates.alpha

    @property
    def gamma(self) -> float:
        return self._model.estimates.gamma

    @property
    def priors(self) -> pd.Series:
        return class_series(self._model, self._model.estimates.rule.priors, "prior")

    @property
    def covariance(self) -> pd.DataFrame:
        estimates, names = self._model.estimates, predictor_names(self._model)
        return pd.DataFrame(estimates.of_columns(estimates.moments.pooled), names, names, copy=True)

    @property
    def covariances(self) -> dict[Any, pd.DataFrame]:
        estimates, names = self._model.estimates, predictor_names(self._model)
        moments = replace(estimates.moments, scatter=estimates.of_columns(estimates.moments.scatter))
        used = regularised(moments, self.alpha, self.gamma, len(names))
        used = in_data_order(self._model, np.broadcast_to(used, (len(self.classes), len(names), len(names))))
        return {label: pd.DataFrame(each, names, names) for label, each in zip(self.classes, used)}

    def leave_one_out(self, *, threshold: float | None = None, costs: Any = None) -> Evaluation:
        """Evaluate each row by the fit to all the others, in closed form, with the priors held fixed.

        Examples
        --------
        >>> sl.lda("y ~ .", train).leave_one_out().errors
        194
        """
        model = self._model
        if not model.estimates.can_leave_out:
            raise StatlinError("Only full-rank LDA and QDA have a closed form for this. Use sl.cross_validate.")
        rule = rule_for(model, threshold, costs)

        def score(block: Block) -> Scored:
            scores = model.estimates.scores_without_each_row(block)
            return score_block(model, block, np.nan_to_num(scores), rule)[~any_of(np.isnan(scores))]

        evaluation = evaluate(model, None, rule, score)
        return replace(evaluation, kind="leave-one-out", n_unscored=self.nobs - evaluation.nobs)

    def box_m(self) -> TestResult:
        """Box's test that the classes share one covariance, as the corrected χ². It is sensitive to long tails.

        Examples
        --------
        >>> sl.lda("chd ~ age + ldl", heart).box_m().df
        3
        """
        model = self._model
        moments = model.estimates.moments
        coordinates = model.estimates.coordinates
        classes = model.design.response.coded_classes
        kept = coordinates.kept[1:] - 1
        df, p = moments.counts - 1, len(kept)
        if small := [label for label, class_df in zip(classes, df) if class_df < p]:
            raise _singular_in(small)
        if len(moments.scatter) == 1:
            moments = class_moments(coordinates.blocks(model.training.blocks()), len(classes), "each")
        floor, log_determinants = 1e-20 * moments.pooled.diagonal(), {}
        for label, covariance in zip(classes, moments.covariances):
            with contextlib.suppress(SingularCovariance):
                log_determinants[label] = 2 * whiten(covariance, kept, floor).half_log_det
        if singular := [label for label in classes if label not in log_determinants]:
            raise _singular_in(singular)
        m = df.sum() * 2 * whiten(moments.pooled, kept).half_log_det - df @ list(log_determinants.values())
        correction = ((1 / df).sum() - 1 / df.sum()) * (2 * p**2 + 3 * p - 1) / (6 * (p + 1) * (len(df) - 1))
        return TestResult.chi_squared("Box's M", m * (1 - correction), p * (p + 1) * (len(df) - 1) // 2)

    def _own_parts(self) -> list[Part]:
        """The tables that differ between the linear and the quadratic report."""
        estimates = self._model.estimates
        if estimates.rule.is_linear or estimates.coordinates.whitening is not None:
            return []
        deviations = np.sqrt(estimates.moments.covariances.diagonal(axis1=1, axis2=2))
        table = class_table(self._model, deviations, predictor_names(self._model))
        return [Table.of(table.T, "Class standard deviations", most=SHOWN)]

    def _new_report(self) -> Report:
        model, estimates = self._model, self._model.estimates
        parts = opening_parts(model, {"Count": self.counts, "Prior": self.priors})
        parts += [means_table(self.means), *self._own_parts()]
        if len(estimates.moments.scatter) > 1:
            with contextlib.suppress(StatlinError):
                parts.append(Text("Box's M test of equal covariances: {}", self.box_m().words()))
        scorers = {"Training errors": estimates.scores}
        if estimates.can_leave_out:
            scorers["Leave-one-out errors"] = estimates.scores_without_each_row
        sample_size = None if estimates.rule.is_linear else SUMMARY_ROWS
        confusions, title = training_confusions(model, *scorers.values(), sample_size=sample_size)
        return Report(
            model.title(), [*parts, confusions[0].counts_table(title), *map(error_words, scorers, confusions)]
        )


def _singular_in(classes: list[Any]) -> StatlinError:
    return StatlinError(f"Box's M is not defined: the covariance is singular in {listing(classes, quote=True)}.")
