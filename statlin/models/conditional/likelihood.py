"""The conditional likelihood, whose independent units are sets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from statlin.core.estimates import Deferred
from statlin.design.training import Training
from statlin.errors import StatlinError, agreeing, counted, listing
from statlin.inference.covariance import Covariance
from statlin.inference.likelihood import Likelihood
from statlin.inference.standard_errors import Classical
from statlin.models.conditional.estimates import ConditionalEstimates
from statlin.models.conditional.sets import MatchedTraining, is_informative, set_factors, set_nodes
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.optimisation.objective import Objective
from statlin.numerics.optimisation.submodels import Submodel, Submodels


class MatchedSubmodels(Submodels):
    """The constant column is always left out, as it is the same throughout a set."""

    def fit(self, columns: Array, near: Submodel | None = None, tolerance: float = 1e-9) -> Submodel:
        return super().fit(columns[columns > 0], near, tolerance)


class RowScores(Likelihood):
    """For a sandwich: rows whose response is their residual. A set's score is the sum of residual * x."""

    def row_scores(self, block: Block) -> Array:
        return block.y * block.full()

    @property
    def null_rank(self) -> int:
        return 0


@dataclass(eq=False)
class ConditionalLikelihood(Likelihood):
    """Its blocks hold the sets with both cases and controls."""

    training: MatchedTraining

    figures = tuple(name for name in Likelihood.figures if name != "tjur")
    figures += ("n_sets", "n_uninformative_sets", "one_case_in_each_set")
    is_sum_over_rows = False

    @cached_property
    def estimates(self) -> ConditionalEstimates:
        return ConditionalEstimates(**vars(super().estimates), figures=Deferred(self, self.figures))

    @property
    def n_sets(self) -> int:
        return len(self.training.sets()[1].sizes)

    @property
    def n_uninformative_sets(self) -> int:
        return int(np.count_nonzero(~is_informative(self.training.sets()[1])))

    @property
    def one_case_in_each_set(self) -> bool:
        """Whether new sets can be predicted without their outcomes."""
        sets = self.training.sets()[1]
        return sets.copies is None and bool((sets.cases[is_informative(sets)] == 1).all())

    def totals_by_class(self, weights_of: Callable[[Block], Array]) -> Array:
        rows = self.training.sets()[0]
        return rows.reduce(lambda block: np.bincount(block.y.astype(np.intp), weights_of(block), 2))

    def opening(self) -> str:
        response = self.training.design.response
        summary = self.training.summary
        size = f"{counted(self.class_cases[1], 'case')} and {counted(summary.nobs, 'row')}"
        return f"Odds of {response.event_words} within each of {counted(self.n_sets, 'set')}, with {size}."

    def notes(self) -> list[str]:
        return [self._note_on_sets(), self._note_on_columns(), *super().notes()]

    def _note_on_sets(self) -> str:
        rows, sets = self.training.sets()
        first_rows = rows.positions[sets.starts[~is_informative(sets)]]
        if not len(first_rows):
            return ""
        factors = set_factors(self.training.design, self.training.frame)
        names = [":".join(str(factor.levels[factor.codes[row]]) for factor in factors) for row in first_rows]
        return (
            f"No information comes from {counted(len(names), 'set')} of only cases or only controls: {listing(names)}."
        )

    def _note_on_columns(self) -> str:
        aliased = self.minimum.coordinates.aliased
        if not len(aliased):
            return ""
        varies = self.training.blocks().reduce(lambda block: block.dense[aliased].any(axis=1), np.logical_or)
        if varies.all():
            return ""
        subject = agreeing(self.training.design.layout.index[aliased[~varies]], "is", "are", 12)
        return f"{subject} constant within every set, so the matching leaves nothing to estimate but interactions."

    @property
    def null_rank(self) -> int:
        return 0

    @property
    def df_null(self) -> float:
        sets = self.training.sets()[1]
        return int((sets.members - 1) @ is_informative(sets))

    @property
    def df_resid(self) -> float:
        return self.df_null - self.rank

    @cached_property
    def null_value(self) -> float:
        objective = Objective(self.training.blocks(), self.minimum.loss)
        return objective.at(np.zeros(objective.size)).value

    @property
    def sample_size(self) -> float:
        return float(self.class_cases[1])

    @property
    def has_leverage(self) -> bool:
        return False

    @property
    def has_one_predictor(self) -> bool:
        return True

    @cached_property
    def covariance(self) -> Covariance:
        if self.errors == Classical():
            return self.model_covariance()
        training, frame = self.training, self.training.frame
        rows = training.rows(frame)
        informative = self.estimates.scorable_rows(training.design, frame, rows)
        residuals = informative.each(lambda block: (block.y - self.outcome.mean(self.estimates.scores(block)))[0], 0.0)
        rows = replace(rows, data=rows.data._replace(y=residuals))
        by_row = Training(frame, training.design, training.summary, {}, memo={"rows": rows})
        return RowScores(by_row, self.minimum, self.outcome, self.errors).covariance

    def submodels(self, training: Training | None = None) -> Submodels:
        blocks = MatchedTraining.of(training or self.training).blocks()
        return MatchedSubmodels(Objective(blocks, self.minimum.loss))

    def as_submodel_of(self, larger: Likelihood) -> Submodel:
        if {*set_nodes(self.training.design)} != {*set_nodes(larger.training.design)}:
            raise StatlinError("The two fits must have the same sets in strata().")
        return super().as_submodel_of(larger)
