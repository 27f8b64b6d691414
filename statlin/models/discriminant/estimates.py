"""What the discriminant models learn."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from statlin.core.estimates import Estimates, LinearEstimates
from statlin.core.writer import Writer
from statlin.formula import algebra
from statlin.formula.syntax import Node
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.coordinates import Coordinates
from statlin.numerics.gaussian.moments import Moments
from statlin.numerics.gaussian.rule import GaussianRule, canonical_axes
from statlin.numerics.linalg import invert_upper
from statlin.records import record


@dataclass(frozen=True, eq=False, kw_only=True)
class MomentEstimates(Estimates):
    """Estimates made from the class moments, which are in the solver's coordinates."""

    moments: Moments

    @cached_property
    def _to_columns(self) -> Array | None:
        return None if self.coordinates.whitening is None else _unwhitening(self.coordinates)[1:]

    @property
    def means(self) -> Array:
        """The class means of the design's own columns."""
        means, to_columns = self.moments.means, self._to_columns
        if to_columns is not None:
            means = to_columns[:, 0] + means @ to_columns[:, 1:].T
        return means + self.coordinates.centre[1:]

    def of_columns(self, covariance: Array) -> Array:
        """One or several covariances in the solver's coordinates, as those of the design's own columns."""
        if self._to_columns is None:
            return covariance
        return self._to_columns[:, 1:] @ covariance @ self._to_columns[:, 1:].T


def _unwhitening(coordinates: Coordinates) -> Array:
    """The matrix that takes a training row in the solver's coordinates back to its centred columns."""
    whitening = coordinates.whitening
    kept = coordinates.kept
    aliased = coordinates.aliased
    assert whitening is not None
    if whitening.shape[1] < len(whitening):  # orthonormal axes of the span of the rows
        return whitening
    back = np.zeros_like(whitening)
    back[np.ix_(kept, kept)] = invert_upper(whitening[np.ix_(kept, kept)]).T
    back[aliased] = -(coordinates.null / coordinates.null[aliased].diagonal()).T @ back
    return back


@record("discriminant_scores")
@dataclass(frozen=True, eq=False, kw_only=True)
class ScoreEstimates(LinearEstimates, MomentEstimates):
    """Linear scores that are not probabilities."""


@record("gaussian_estimates")
@dataclass(frozen=True, eq=False, kw_only=True)
class GaussianEstimates(MomentEstimates):
    """The Bayes rule for normal classes with estimated means and covariances."""

    rule: GaussianRule
    alpha: float
    gamma: float

    def scores(self, block: Block) -> Array:
        return self.rule.scores(block)

    def written_scores(self, writer: Writer) -> list[Node]:
        return _written_rule(self.rule, writer)

    def scores_without_each_row(self, block: Block) -> Array:
        """The scores that the fit to all the other training rows would give."""
        return self.rule.scores_without_each_row(block, self.moments.counts)

    @property
    def can_leave_out(self) -> bool:
        """Whether `scores_without_each_row` holds, as it does for full-rank LDA and QDA."""
        is_full_rank = self.rule.whiteners.shape[2] == len(self.coordinates.kept) - 1
        return is_full_rank and (self.alpha == 1 or (self.alpha, self.gamma) == (0, 1))


@record("lda_estimates")
@dataclass(frozen=True, eq=False, kw_only=True)
class LdaEstimates(LinearEstimates, GaussianEstimates):
    """With one covariance, the rule is linear."""

    whitener: Array  # of the pooled covariance
    rank: int

    @cached_property
    def standard_deviations(self) -> Array:
        """The standard deviations of the design's columns, within classes."""
        return np.sqrt(self.of_columns(self.moments.pooled).diagonal())

    def between_variances(self, weights: Array) -> Array:
        """The variance of the weighted class means along each canonical axis."""
        return canonical_axes(self.moments.means @ self.whitener, weights)[0]

    @cached_property
    def canonical_functions(self) -> Array:
        """A row of coefficients for each canonical coordinate, with its largest standardised one positive."""
        scaling = self.whitener @ canonical_axes(self.moments.means @ self.whitener, self.rule.priors)[1]
        functions = np.vstack([-self.rule.priors @ self.moments.means @ scaling, scaling]).T
        standardised = np.nan_to_num(self.coordinates.raw(functions)[:, 1:]) * self.standard_deviations
        largest = np.abs(standardised).round(12).argmax(axis=1)
        return functions * np.sign(standardised[np.arange(len(functions)), largest, None])


@record("known_parameters")
@dataclass(frozen=True, eq=False)
class KnownParameters(Estimates):
    """The Bayes rule for normal classes whose means and covariances were given."""

    rule: GaussianRule
    covariances: Array

    def scores(self, block: Block) -> Array:
        return self.rule.scores(block)

    def written_scores(self, writer: Writer) -> list[Node]:
        return _written_rule(self.rule, writer)


def _written_rule(rule: GaussianRule, writer: Writer) -> list[Node]:
    """Each class's score. With its own covariance, that has half the sum of squares of the whitened distances."""
    writer.require_determined()
    scores = []
    for k, label in enumerate(writer.design.response.coded_classes):
        if rule.is_linear:
            score = writer.linear(rule.linear[k])
        else:
            axes = np.vstack([-rule.means[k] @ rule.whiteners[k], rule.whiteners[k]]).T
            squares = [algebra.product(-0.5, algebra.binary(writer.linear(axis), "^", 2)) for axis in axes]
            score = algebra.total(writer.rounded(np.log(rule.priors[k]) - rule.half_log_dets[k]), *squares)
        scores.append(writer.named(f"eta_{label}", score))
    return scores
