"""The fitter of matched sets, and its result."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from statlin.core.recipe import fitter
from statlin.data.frames import Source
from statlin.design.prepare import RegressionOptions, prepare
from statlin.design.training import Training
from statlin.errors import StatlinError
from statlin.fits.predictors import Classifier
from statlin.fits.regression import Regression
from statlin.formula.syntax import Name
from statlin.inference.predictions import augment
from statlin.inference.regression import RegressionModel
from statlin.inference.standard_errors import errors_for
from statlin.models.conditional.estimates import ConditionalEstimates, WithinSets
from statlin.models.conditional.likelihood import ConditionalLikelihood
from statlin.models.conditional.sets import MatchedTraining, set_codes, set_nodes
from statlin.numerics.estimate import estimate
from statlin.numerics.losses.matched import Matched
from statlin.numerics.optimisation.objective import Objective
from statlin.records import record

NAME = "Conditional logistic regression"


class ConditionalModel(RegressionModel):
    """New rows come with their sets, and in memory, since a partition might hold only a part of a set."""

    def source(self, new: Any, *more: str) -> Source:
        design = self.design
        wanted = design.reader.columns_in(*set_nodes(design), design.terms.nodes[-1])
        return super().source(new, *wanted, *design.roles.columns, *more).in_memory(NAME)

    def on_rows(self, source: Source, *arguments: Any, **options: Any) -> Any:
        return super().on_rows(source.in_memory(NAME), *arguments, **options)


@record("conditional_fit")
class ConditionalFit(Regression, Classifier):
    """A regression within matched sets. It has what `Regression` and `Classifier` list.

    There is no intercept, and so no risk outside a set: no marginal effects or means. Nor is there influence.
    A probability is that of being among the cases of the set, and ``predict`` marks the likeliest rows of each set.

    Attributes
    ----------
    n_sets, n_uninformative_sets : int
        All the sets, and those among them with only cases or only controls.

    Examples
    --------
    >>> sl.conditional_logit("chd ~ ldl + strata(age)", heart).n_sets
    49
    """

    _model_class = ConditionalModel

    @property
    def n_sets(self) -> int:
        return self._model.estimates.figures["n_sets"]

    @property
    def n_uninformative_sets(self) -> int:
        return self._model.estimates.figures["n_uninformative_sets"]

    def augment(
        self, new: Any = None, level: float = 0.95, *, interval: str = "confidence", unseen: str = "raise"
    ) -> pd.DataFrame:
        """The data with each row's ``fitted`` chance within its set, and the ``lower`` and ``upper`` ends for it.

        Examples
        --------
        >>> list(sl.conditional_logit("chd ~ ldl + strata(age)", heart).augment())[-3:]
        ['fitted', 'lower', 'upper']
        """
        estimates: Any = self._model.estimates
        return augment(
            replace(self._model, estimates=replace(estimates, with_errors=True)), new, level, interval, unseen
        )


@fitter
def conditional_logit(
    formula: str, data: Any, *, event: Any = None, cov: str | None = None, **options: Unpack[RegressionOptions]
) -> ConditionalFit:
    """Conditional logistic regression, by the exact likelihood for any number of cases in a set.

    Parameters
    ----------
    formula : str
        With ``strata(set)`` for the matched sets, or the choices. Several columns in it make a set of each combination.
    data, event, **options
        As in `logit`, in memory. ``freq`` counts members of a set. Weights and clusters go by whole sets.
    cov : {"classical", "HC0", "HC1"}, optional
        Robust errors take the sets as clusters.

    Examples
    --------
    >>> sl.conditional_logit("chd ~ ldl + famhist + strata(age)", heart).coef.round(2).tolist()
    [0.16, 0.79]
    """

    def prepared(source: Any, **more: Any) -> Training:
        return prepare(formula, source, "binary", event=event, groupings="strata", force_intercept=True, **more)

    training = prepared(data, **options)
    _check_design(training)
    roles = training.design.roles
    if roles.cluster is None and (cov in ("HC0", "HC1") or (roles.is_survey and cov is None)):
        training = prepared(data, **{**options, "cluster": _sets_as_clusters(training)})
    errors = errors_for(training, cov, has_leverage=False)
    matched = MatchedTraining.of(training)
    if training.design.roles.cluster:
        _check_clusters(matched)
    minimum = estimate(Objective(matched.blocks(), Matched()), np.arange(1, len(training.design.centre)))
    likelihood = ConditionalLikelihood(matched, minimum, WithinSets(), errors, remedies="fewer terms")
    return ConditionalFit(ConditionalModel.of(NAME, likelihood, ConditionalEstimates))


def _check_design(training: Training) -> None:
    training.source.in_memory(NAME)
    if not training.design.terms.groupings:
        raise StatlinError('The formula must name the sets, as in "case ~ x + strata(set)". Otherwise use sl.logit.')
    if training.design.response.grouped:
        raise StatlinError("Each row must be a case or a control. Give cases and controls a row each, with freq=.")


def _check_clusters(training: MatchedTraining) -> None:
    rows, sets = training.sets()
    clusters = rows.data.cluster[rows.selector]
    if (clusters != sets.each(clusters[sets.starts])).any():
        raise StatlinError("A set lies in more than one cluster or stratum of the design. Each must hold whole sets.")


def _sets_as_clusters(training: Training) -> Any:
    """The name of the column of sets, or else a number for each row's set."""
    match set_nodes(training.design):
        case [Name(name)]:
            return name
    codes = set_codes(training.design, training.source.in_memory(NAME))
    return np.where(codes < 0, np.nan, codes)
