"""Predictions within sets: each row's chance of being among the cases of its set."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy from scipy import special

from statlin.core.estimates import Indeterminacy
from statlin.core.outcomes import Probability
from statlin.core.writer import Writer
from statlin.data.frames import Frame
from statlin.design.cases import Roles
from statlin.design.design import Design
from statlin.design.response import Response
from statlin.design.rows import Rows
from statlin.errors import StatlinError
from statlin.formula.syntax import Node
from statlin.inference.regression import RegressionEstimates
from statlin.models.conditional.sets import in_sets, is_informative, some_sets, within_sets
from statlin.numerics.blocks.block import Array, Block, any_of
from statlin.numerics.losses.matched import Sets, chances
from statlin.records import record

NO_BASELINE = (
    "A conditional model compares the members of a set, and estimates no baseline risk, so a row has no probability "
    "apart from its set. Use odds_ratios or contrast, or predict_proba on whole sets."
)
# What `scorable_rows` finds for each row, and leaves in its block's ``groups``.
WITHIN_SET = np.dtype([("log_odds", float), ("se", float), ("is_likeliest", bool)])
FAR_APART = 1_000.0  # between linear predictors; exp(-1000) is 0
NUDGE = 1e-4  # of a standard error, for a derivative


@record("chance_within_set")
@dataclass(frozen=True)
class WithinSets(Probability):
    """The probability of being a case of one's set. The intercept cancels out of it."""

    has_intercept = False

    def subject(self, response: Response, equation: int) -> str:
        return f"{super().subject(response, equation)} within a set"


@record("conditional_estimates")
@dataclass(frozen=True, eq=False)
class ConditionalEstimates(RegressionEstimates):
    """A row's score is its log odds of being a case, given its set and the number of cases in it."""

    with_errors: bool = False  # whether `scorable_rows` finds the scores' standard errors too

    @property
    def has_plain_mean(self) -> bool:
        return False

    def scores(self, block: Block) -> Array:
        if block.groups is None:
            raise StatlinError(NO_BASELINE)
        return block.groups["log_odds"][None]

    def likeliest(self, block: Block, scores: Array) -> Array:
        return block.groups["is_likeliest"].astype(np.intp)

    def written_scores(self, writer: Writer) -> list[Node]:
        raise StatlinError(NO_BASELINE)

    def single_predictor(self) -> Array:
        raise StatlinError(NO_BASELINE)

    def rows_to_average(self, design: Design, frame: Frame, rows: Rows) -> Rows:
        raise StatlinError(NO_BASELINE)

    def mean_with_interval(self, block: Block, level_multiple: float) -> Array:
        scores = self.scores(block)
        reach = level_multiple * block.groups["se"]
        return special.expit([scores, scores - reach, scores + reach])

    def indeterminacies(self, design: Design) -> list[Indeterminacy]:
        reason = "their sets differ in a column whose coefficient is redundant, or which separation leaves open"
        return [Indeterminacy(lambda block: np.isnan(block.groups["log_odds"]), reason)]

    def scorable_rows(self, design: Design, frame: Frame, rows: Rows) -> Rows:
        rows, sets = self._in_sets(design, frame, rows)
        within = np.zeros(rows.size, WITHIN_SET)
        if len(rows):
            within[rows.selector] = self._within_sets(within_sets(rows.block(), sets), sets)
        return replace(rows, used=np.sort(rows.positions), data=rows.data._replace(groups=within))

    def _in_sets(self, design: Design, frame: Frame, rows: Rows) -> tuple[Rows, Sets]:
        """The rows in sets, with the number of cases that each set is taken to have."""
        if rows.data.y is None and self.figures["one_case_in_each_set"]:
            rows, sets = in_sets(design, frame, rows)
            return rows, replace(sets, is_case=np.bincount(sets.starts, minlength=len(rows)).astype(float))
        if rows.data.y is None:
            if not all(map(frame.has, design.reader.columns_in(design.terms.nodes[-1]))):
                raise StatlinError(
                    f"A row's chance depends on how many cases its set has, so new rows need {design.response.name!r}."
                )
            counts = design.roles.freq if design.roles.freq and frame.has(design.roles.freq) else None
            rows = design.labelled(frame, design.cases(frame, Roles(counts)))
        rows, sets = in_sets(design, frame, rows.chosen(np.flatnonzero(rows.row_weights > 0)))
        return some_sets(rows, sets, is_informative(sets)) if len(rows) else (rows, sets)

    def _within_sets(self, centred: Block, sets: Sets) -> Array:
        block = self.coordinates.block(centred)
        eta = block.predictor(self.coef, keep_ties=True)[0] + self._limit(block, sets)
        within = np.zeros(len(block), WITHIN_SET)
        within["log_odds"] = _log_odds(eta, sets)
        # Rows that tie for the last place are all left out. Their order must not decide: cases often come first.
        ahead, places = _members_ahead(eta, sets), sets.each(sets.cases)
        is_passed_over = ahead + sets.counted(np.ones(len(eta))) > places
        within["is_likeliest"] = eta > sets.each(sets.largest(np.where(is_passed_over, eta, -np.inf)))
        if self.with_errors:
            within["se"] = self._errors(block, eta, sets)
        undetermined = any_of(self.coordinates.undetermined(centred))
        if self.separation is not None and self.separation.null_space.shape[1] > 1:
            above, below = Sets(sets.sizes, (ahead < places).astype(float)).pairs
            is_open = self._left_open(Block(centred.dense[:, above] - centred.dense[:, below]))
            undetermined[above[is_open]] = True
        within["log_odds"][sets.each(sets.total(undetermined)) > 0] = np.nan
        return within

    def _limit(self, block: Block, sets: Sets) -> Any:
        """Under separation, what to add to x'b to set apart the rows that the limit sets apart."""
        if self.separation is None:
            return 0.0
        drift = self.movement(block, self.separation.direction)[0]
        order = _ascending(drift, sets)
        ranks = np.empty(len(drift))
        ranks[order] = np.cumsum(np.diff(drift[order], prepend=0) > self.separation.tolerance)
        return FAR_APART * (ranks - sets.each(ranks[sets.starts]))

    def _errors(self, block: Block, eta: Array, sets: Sets) -> Array:
        """The standard errors of the log odds, by the delta method."""
        matrix = self.covariance.matrix
        scale = np.sqrt(matrix.diagonal()) + 1e-300
        sizes, vectors = np.linalg.eigh(matrix / scale / scale[:, None])
        variance = np.zeros(len(eta))
        for move in block.times(NUDGE * (vectors * np.sqrt(sizes.clip(0))).T * scale):
            with np.errstate(invalid="ignore"):
                variance += ((_log_odds(eta + move, sets) - _log_odds(eta - move, sets)) / (2 * NUDGE)) ** 2
        return np.sqrt(variance)


def _log_odds(eta: Array, sets: Sets) -> Array:
    with np.errstate(all="ignore"):
        return special.logit(chances(eta, sets).chance.clip(0, 1))


def _ascending(values: Array, sets: Sets) -> Array:
    """The order that sorts the values within each set."""
    return np.lexsort((values, sets.each(np.arange(len(sets.sizes)))))


def _members_ahead(eta: Array, sets: Sets) -> Array:
    """How many members of its set come before each row, from the likeliest down."""
    order = _ascending(-eta, sets)
    copies = sets.counted(np.ones(len(eta)))[order]
    before = np.cumsum(copies) - copies
    ahead = np.empty(len(eta))
    ahead[order] = before - sets.each(before[sets.starts])
    return ahead
