"""What a mixed model has learned: coefficients, the covariance of the random effects, and each group's own effects."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np

from statlin.core.outcomes import Mean
from statlin.core.writer import Writer
from statlin.data.frames import Frame
from statlin.design.design import Design
from statlin.design.rows import Rows
from statlin.formula import algebra
from statlin.formula.syntax import Node
from statlin.inference.regression import RegressionEstimates
from statlin.models.mixed.factors import NEW, GroupingFactor, Membership, with_groups
from statlin.models.mixed.pooling import recoded_covariances, with_mean_effects
from statlin.models.mixed.unknown_effects import averaged_scores, averaged_slopes, written_average
from statlin.numerics.blocks.block import Array, Block
from statlin.records import record

FAR_ROW = 4.0  # a written average is accurate for rows whose columns of Z are up to this many times their usual size


@record("joint_uncertainty")
class JointUncertainty(NamedTuple):
    """The covariance, given the data, of each group's effects with those of the group that holds it."""

    factor: int  # the position of the coarser factor
    parents: Array  # each group's group in that factor
    covariance: Array  # in the shape (own effects, its effects, groups)


@record("group_uncertainty")
class GroupUncertainty(NamedTuple):
    """How well the data tell the effects of one factor's groups."""

    covariance: Array  # given the data and the parameters, in the shape (effects, effects, groups)
    drift: Array  # the derivative of the modes by the coefficients, in the shape (coefficients, effects, groups)
    joint: tuple[JointUncertainty, ...]
    shared: Array  # the covariance with all the factors' standardised mean effects, shaped like ``drift``

    def lies_within(self, factor: int) -> bool:
        """Whether each of these groups is held by one of another factor."""
        return any(each.factor == factor for each in self.joint)


@record("mixed_estimates")
@dataclass(frozen=True, eq=False)
class MixedEstimates(RegressionEstimates):
    """The ancillary parameters are the lower triangle of each factor's covariance, row by row.

    Effects and their covariances are those of the columns of Z in the solver's coordinates.
    """

    outcome: Mean
    factors: tuple[GroupingFactor, ...] = ()
    modes: tuple[Array, ...] = ()  # for each factor, a row for each effect and a column for each group
    random: str = "known"  # which effects predictions use: "known", "average" or "zero"

    @cached_property
    def random_covariances(self) -> list[Array]:
        """The covariance of each factor's effects."""
        matrices, start = [], 0
        for modes in self.modes:
            rows, columns = np.tril_indices(len(modes))
            matrix = np.zeros((len(modes), len(modes)))
            matrix[rows, columns] = matrix[columns, rows] = self.ancillary[start : start + len(rows)]
            matrices.append(matrix)
            start += len(rows)
        return matrices

    @property
    def uncertainty(self) -> tuple[GroupUncertainty, ...]:
        """How well the data tell each factor's effects."""
        return self.figures["uncertainty"]

    def other_parameters(self, design: Design) -> dict[str, tuple[float, float]]:
        deviations = {}
        for factor, matrix in zip(self.factors, self.random_covariances):
            variances = (factor.whitening.T @ matrix @ factor.whitening).diagonal()
            for effect, variance in zip(factor.effects, variances):
                deviations[f"SD of {effect} by {factor.name}"] = (max(variance, 0.0) ** 0.5, np.nan)
        return deviations | super().other_parameters(design)

    def ancillary_as_in(self, other: Self, ancillary: Array) -> Array:
        return recoded_covariances(self.factors, other.factors, ancillary)

    def with_means_of(self, members: Sequence[Self]) -> Self:
        return with_mean_effects(self, members)

    def scorable_rows(self, design: Design, frame: Frame, rows: Rows) -> Rows:
        if self.random == "zero":
            return rows
        return with_groups(self.factors, design, frame, rows, all_new=self.random == "average")

    def rows_to_average(self, design: Design, frame: Frame, rows: Rows) -> Rows:
        return with_groups(self.factors, design, frame.having(rows.replaced or {}), rows, all_new=True)

    def _scores_from(self, predictors: Array, ancillary: Array) -> Array:
        return predictors

    def _linear_predictor(self, block: Block) -> Array:
        """η, with the effects of the groups that are known."""
        eta = super().scores(block)[0]
        for modes, columns, codes in zip(self.modes, *_members(block)):
            eta = eta + (columns * modes[:, codes]).sum(axis=0) * (codes != NEW)
        return eta

    def unseen_variance(self, block: Block) -> Array:
        variance = np.zeros(len(block))
        for matrix, columns, codes in zip(self.random_covariances, *_members(block)):
            if (is_new := codes == NEW).any():
                variance += (matrix @ columns * columns).sum(axis=0).clip(0) * is_new
        return variance

    def scores(self, block: Block) -> Array:
        eta = self._linear_predictor(block)
        variance = self.unseen_variance(block)
        if (spread := (variance > 0) & np.isfinite(eta)).any():
            eta[spread] = averaged_scores(self.outcome.link, eta[spread], variance[spread])
        return eta[None]

    def _written_terms(self, writer: Writer, coef: Array) -> list[Node]:
        terms = super()._written_terms(writer, coef)
        if self.random != "known":
            return terms
        for factor, modes in zip(self.factors, self.modes):
            tests = factor.written_tests(writer)
            for column, effects in zip(factor.written_columns(writer), factor.whitening.T @ modes):
                terms.append(algebra.product(algebra.cases(tests, map(writer.rounded, effects)), column))
        return terms

    def written(self, writer: Writer) -> list[Node]:
        if self.random != "average":
            return super().written(writer)
        (eta,) = self.written_scores(writer)
        squares, largest = [], 0.0
        for factor, matrix in zip(self.factors, self.random_covariances):
            columns = factor.written_columns(writer)
            variances, axes = np.linalg.eigh(matrix)
            for loadings in (factor.whitening.T @ axes * np.sqrt(variances.clip(0))).T:
                effect = algebra.total(*map(algebra.product, map(writer.rounded, loadings), columns))
                squares.append(algebra.binary(effect, "^", 2))
            largest += matrix.trace() * (1 if columns == [algebra.ONE] else FAR_ROW**2)
        variance = writer.named("variance", algebra.total(*squares))
        return [written_average(self.outcome.link, eta, variance, largest**0.5)]

    def _slopes(self, block: Block, scores: Array) -> tuple[Array, Array]:
        """The derivatives of the scores by η, and by each ancillary parameter."""
        eta = self._linear_predictor(block)
        variance = self.unseen_variance(block)
        by_eta, by_variance = np.ones(len(block)), np.zeros(len(block))
        if not (spread := (variance > 0) & np.isfinite(eta)).any():
            return by_eta, np.zeros((len(self.ancillary), len(block)))
        slopes = averaged_slopes(self.outcome.link, eta[spread], variance[spread], scores[0, spread])
        by_eta[spread], by_variance[spread] = slopes
        by_ancillary = []
        for columns, codes in zip(*_members(block)):
            first, second = np.tril_indices(len(columns))
            times = np.where(first == second, 1.0, 2.0)[:, None]  # a covariance enters the variance twice
            by_ancillary.append(times * columns[first] * columns[second] * (by_variance * (codes == NEW)))
        return by_eta, np.concatenate(by_ancillary)

    def mean_and_gradient(self, block: Block) -> tuple[Array, Array]:
        scores = self.scores(block)
        by_score = block.weighted(self.outcome.jacobian(scores))[0]
        by_eta, by_ancillary = self._slopes(block, scores)
        gradient = np.hstack([block.sums(by_score * by_eta), by_score @ by_ancillary.T])
        return block.weighted(self.outcome.mean(scores)).sum(axis=1), gradient

    def _variances(self, block: Block, jacobian: Array) -> Array:
        """A known group's effects move with the coefficients, and are uncertain beyond that."""
        by_eta, by_ancillary = self._slopes(block, self.scores(block))
        by_coefficient = block.full().copy()
        of_effects, shared = np.zeros(len(block)), {}
        all_columns, all_codes = _members(block)
        for f, (columns, codes) in enumerate(zip(all_columns, all_codes)):
            if (codes == NEW).all():
                continue
            uncertainty, known = self.uncertainty[f], columns * (codes != NEW)
            by_coefficient += np.einsum("jan,an->jn", uncertainty.drift[..., codes], known)
            of_effects += np.einsum("an,abn,bn->n", known, uncertainty.covariance[..., codes], known)
            shared[f] = np.einsum("jan,an->jn", uncertainty.shared[..., codes], known)
            for g, parents, covariance in uncertainty.joint:
                of_parent = all_columns[g] * (all_codes[g] == parents[codes])
                of_effects += 2 * np.einsum("an,abn,bn->n", known, covariance[..., codes], of_parent)
        for f, g in combinations(shared, 2):
            if not (self.uncertainty[f].lies_within(g) or self.uncertainty[g].lies_within(f)):
                of_effects += 2 * (shared[f] * shared[g]).sum(axis=0)
        gradient = np.concatenate([by_coefficient * by_eta, by_ancillary])
        of_parameters = (self.covariance.matrix @ gradient * gradient).sum(axis=0)
        return jacobian[:, 0] ** 2 * (of_parameters + by_eta**2 * of_effects).clip(0)

    def __record__(self) -> dict[str, Any]:
        names = ("outcome", "coordinates", "coef", "ancillary", "separation", "figures", "factors", "modes")
        return {name: getattr(self, name) for name in names}


def _members(block: Block) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
    """Each factor's columns and codes. Rows that were given no groups have effects of zero."""
    membership: Membership | None = block.groups
    return ((), ()) if membership is None else (membership.columns, membership.codes)
