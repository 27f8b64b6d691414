"""From the training rows to the maximum of a mixed model's likelihood. What the data cannot tell is refused here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from statlin.design.training import Training
from statlin.errors import ConvergenceError, SeparationError, StatlinError, listing
from statlin.models.mixed.factors import GroupingFactor, Membership, learn_factors
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.estimate import estimate
from statlin.numerics.losses.families import Family
from statlin.numerics.mixed.design import RandomDesign, RandomFactor, longest_nesting
from statlin.numerics.mixed.estimation import maximise, maximise_by_quadrature, value_without_effects
from statlin.numerics.mixed.gaussian import GaussianIntegral
from statlin.numerics.mixed.groups import Groups
from statlin.numerics.mixed.laplace import Laplace
from statlin.numerics.mixed.likelihood import Integral
from statlin.numerics.mixed.quadrature import Quadrature
from statlin.numerics.mixed.responses import OverdispersedCounts, ResponseFamily
from statlin.numerics.mixed.search import SearchResult
from statlin.numerics.optimisation.minimum import Minimum
from statlin.numerics.optimisation.objective import Objective
from statlin.progress import progress

MOST_CROSSED = 5_000  # effects outside the largest nested set, which make a dense matrix
NEGLIGIBLE_WEIGHT = 1e-100  # of a row that separation fits perfectly, so that its group is not left empty
LONG_FIT = 1_000_000  # numbers that an evaluation works on, from which a fit may take seconds


class Method(NamedTuple):
    """Which likelihood is maximised."""

    nodes: int | None = None  # of quadrature: 1 for Laplace's approximation, None for as many as matter
    reml: bool = False


class Setup(NamedTuple):
    """A likelihood, whose coefficients are those of the solver's coordinates along ``axes``."""

    integral: Integral
    plain: Minimum  # the fit without random effects
    axes: Array
    constant: float  # what the integral's value lacks of minus the log-likelihood


class Solution(NamedTuple):
    """A `Setup` with its maximum."""

    integral: Integral
    optimum: SearchResult
    plain: Minimum
    axes: Array
    constant: float

    @property
    def value(self) -> float:
        """Minus the log-likelihood."""
        return self.optimum.point.value + self.constant

    @property
    def rank(self) -> int:
        """The parameters that are not redundant, apart from a residual standard deviation."""
        others = len(self.optimum.point.parameters) - self.integral.fixed - self.integral.has_residual_sd
        return len(self.plain.coordinates.kept) + others


@dataclass(frozen=True, eq=False)
class Problem:
    """A response and its grouping factors, on the training rows."""

    training: Training
    family: Family  # for the negative binomial, the Poisson
    is_overdispersed: bool
    factors: tuple[GroupingFactor, ...]
    membership: Membership  # of the rows that are used

    @classmethod
    def of(cls, training: Training, family: Family, is_overdispersed: bool) -> Problem:
        """Learn the groups."""
        frame = training.source.in_memory("A mixed model")
        return cls(training, family, is_overdispersed, *learn_factors(training.design, frame, training.rows(frame)))

    @cached_property
    def groups(self) -> list[Groups]:
        """The rows' groups in each factor."""
        return [Groups(codes, factor.size) for factor, codes in zip(self.factors, self.membership.codes)]

    @cached_property
    def _arranged(self) -> tuple[list[int], RandomDesign, Array | None]:
        parts = zip(self.groups, self.membership.columns, self.factors)
        factors = [RandomFactor(groups, columns, factor.blocks) for groups, columns, factor in parts]
        nested = longest_nesting(factors)
        crossed = [f for f in range(len(factors)) if f not in nested]
        if (size := sum(factors[f].size for f in crossed)) > MOST_CROSSED:
            raise StatlinError(
                f"Crossed with {self.factors[nested[0]].name}, there are {size:,} random effects of "
                f"{listing([self.factors[f].name for f in crossed])}, and the limit is {MOST_CROSSED:,}. If the labels "
                "of one factor start again within each group of another, they are nested: write (1 | outer/inner)."
            )
        finest = factors[nested[0]].groups
        order = None if finest.starts is not None else finest.order()  # sums over runs of rows are the quickest
        design = RandomDesign(
            [factors[f] if order is None else factors[f].rows(order) for f in nested + crossed], len(nested)
        )
        return nested + crossed, design, order

    @property
    def sequence(self) -> list[int]:
        """The positions of the factors, in the order that `random` has them."""
        return self._arranged[0]

    @property
    def random(self) -> RandomDesign:
        """Z, on the rows of `block`."""
        return self._arranged[1]

    @cached_property
    def block(self) -> Block:
        """All the centred rows, sorted by their finest groups."""
        rows = self.training.rows(self.training.source.in_memory("A mixed model"))
        _, _, order = self._arranged
        return (rows if order is None else rows.chosen(order)).block()

    @property
    def takes_quadrature(self) -> bool:
        """Whether each group has one effect, which quadrature can integrate out."""
        return len(self.random.columns) == 1 and not self.family.quadratic

    @cached_property
    def mean_weight(self) -> float:
        """The mean weight of one copy of a row."""
        return self.training.summary.total_weight / self.training.summary.nobs

    def plain_fit(self, columns: Array | None = None) -> Minimum:
        """The fit without random effects. It settles which columns are redundant, and any separation."""
        return estimate(Objective(self.training.blocks(), self.family), columns)

    def setup(self, plain: Minimum, reml: bool, centred: Block | None = None) -> Setup:
        """The likelihood on the columns of a plain fit."""
        coordinates = plain.coordinates
        block = coordinates.block(self.block if centred is None else centred)
        columns = block.full()
        start = plain.coef[0]
        weights = block.weights
        axes = np.eye(len(columns)) if plain.free is None else plain.free
        if plain.free is not None:
            columns, start = axes.T @ columns, np.linalg.lstsq(axes, start)[0]
        if self.family.quadratic:
            residuals = block.y - block.predictor(plain.coef)[0]
            constant = 0.0
            if weights is not None:
                weights = weights / self.mean_weight
                constant = -float(block.copies @ np.log(block.weight_of_one / self.mean_weight)) / 2
            if reml and coordinates.whitening is not None:  # the restricted likelihood depends on the columns' units
                constant -= np.log(np.abs(coordinates.whitening.diagonal()[coordinates.kept])).sum()
            nobs = self.training.summary.nobs
            return Setup(
                GaussianIntegral(columns, residuals, weights, nobs, self.random, start, reml), plain, axes, constant
            )
        if plain.limit is not None:
            is_perfect = plain.objective(self.training.blocks()).apart(block).any(axis=0)
            columns = columns * ~is_perfect
            weights = np.where(is_perfect, NEGLIGIBLE_WEIGHT, block.row_weights)
        response = (OverdispersedCounts if self.is_overdispersed else ResponseFamily)(self.family, block.y, weights)
        kind = Quadrature if self.takes_quadrature else Laplace
        constant = -float(self.family.loglik_constant(block).sum())
        return Setup(kind(columns, block.offset, response, self.random, start), plain, axes, constant)

    def restricted(self, plain: Minimum, method: Method, centred: Block | None = None) -> Solution:
        """A maximum of which only the value is wanted, on the columns of the design or of another block of its rows."""
        setup = self.setup(plain, method.reml, centred)
        setup.integral.needs_errors = False
        return self.maximum(setup, method)

    def maximum(self, setup: Setup, method: Method, start: Array | None = None) -> Solution:
        """The maximum of a likelihood. ``start`` is used unless that is found by quadrature."""
        integral = setup.integral
        work = len(self.block) * (integral.fixed + len(self.random.columns) ** 2) + self.random.pattern.corner_size**2
        bar = progress(None, None, "Fitting the mixed model") if work > LONG_FIT else None
        integral.on_evaluation = None if bar is None else bar.update
        try:
            with np.errstate(all="ignore"):  # a trial step may overflow, and is then shortened
                if isinstance(integral, Quadrature):
                    integral, optimum = maximise_by_quadrature(integral, method.nodes)
                else:
                    optimum = maximise(integral, start)
        finally:
            integral.on_evaluation = None
            if bar is not None:
                bar.close()
        if not optimum.converged:
            raise self._failure(integral, optimum)
        return Solution(integral, optimum, setup.plain, setup.axes, setup.constant)

    def value_without_effects(self, solution: Solution) -> float:
        """Minus the greatest log-likelihood of the same columns with every variance at zero."""
        return value_without_effects(solution.integral) + solution.constant

    def _failure(self, integral: Integral, optimum: SearchResult) -> StatlinError:
        parameters = optimum.point.parameters
        response = self.training.design.response.name
        if not integral.diverges(parameters):
            return ConvergenceError(
                "The mixed model did not converge. Look for extreme values among the predictors, weights and offsets, "
                "or simplify the random part."
            )
        widest = np.abs(integral.root(parameters)).max(axis=1).argmax()
        name = next(self.factors[f].name for f, span in zip(self.sequence, self.random.spans) if widest < span.stop)
        if self.family.quadratic:
            return StatlinError(
                f"The effects of {name} fit {response} perfectly, or so nearly that no residual variance can be "
                "measured beside theirs. Analyse one row for each group."
            )
        return SeparationError(
            f"The groups of {name}, with the predictors, tell {response} perfectly, so their variance has no finite "
            "estimate. Use fewer predictors, or analyse one row for each group."
        )

    def without(self, factor: int, effects: Sequence[int]) -> Problem | None:
        """The problem without some effects of one factor; None if no random effect is left."""
        factors = list(self.factors)
        columns = list(self.membership.columns)
        codes = list(self.membership.codes)
        if len(effects) == len(factors[factor].effects):
            del factors[factor], columns[factor], codes[factor]
        else:
            factors[factor], columns[factor] = factors[factor].without(effects, columns[factor])
        return (
            replace(self, factors=tuple(factors), membership=Membership(tuple(columns), tuple(codes)))
            if factors
            else None
        )

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "block"}
