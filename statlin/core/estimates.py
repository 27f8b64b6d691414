"""What a fit has learned. With the design, it is enough to predict."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from statlin.core.cone import TOLERANCE, binding, rise_throughout
from statlin.core.outcomes import Outcome, event_score
from statlin.core.writer import Writer
from statlin.data.frames import Frame
from statlin.design.design import Design
from statlin.design.rows import Rows
from statlin.errors import StatlinError, listing
from statlin.formula import algebra
from statlin.formula.syntax import Node
from statlin.numerics.blocks.block import Array, Block, any_of
from statlin.numerics.blocks.coordinates import Coordinates
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.optimisation.minimum import Minimum
from statlin.numerics.optimisation.separation import separating_cone
from statlin.records import record

record("coordinates")(Coordinates)

CONE_NUMBERS = 1_000_000  # where the separated rows are more than this allows, the cone comes from a sample of them
NO_SINGLE_PREDICTOR = (
    "Points add up to one linear predictor, and this model has several, or is not linear. Use equation() or to_sql()."
)


class Deferred(Mapping[str, Any]):
    """Figures that take a pass over the training rows, each read from ``source`` when it is first needed.

    A stored model holds them all, and has a plain dict in this one's place.
    """

    def __init__(self, source: object, names: Sequence[str]) -> None:
        self.source, self.names = source, names

    def __getitem__(self, name: str) -> Any:
        if name not in self.names:
            raise KeyError(name)
        return getattr(self.source, name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


class Indeterminacy(NamedTuple):
    """A way in which the training data can leave a prediction undetermined."""

    rows: Callable[[Block], Array]  # which rows of a centred block
    reason: str
    in_folds: bool = True  # False if a fold must score such rows all the same, or its error would flatter it
    in_averages: bool = True  # False if the prediction is known, and only outside the range of the response

    def among(self, rows: Rows) -> Array:
        """Which of some rows are undetermined in this way."""
        return np.concatenate(rows.reduce(lambda block: [self.rows(block)]))


@dataclass(frozen=True, eq=False)
class Estimates:
    """Any rule that gives each row its scores."""

    outcome: Outcome
    coordinates: Coordinates

    @property
    def is_limit(self) -> bool:
        """Whether separation has sent some parameters to infinity."""
        return False

    def scores(self, block: Block) -> Array:
        """The scores of a block in the solver's coordinates."""
        raise NotImplementedError

    def likeliest(self, block: Block, scores: Array) -> Array:
        """The class to predict when all errors cost the same."""
        return self.outcome.likeliest(scores)

    def written(self, writer: Writer) -> list[Node]:
        """The outcome's mean, as expressions in the data's columns."""
        return self.outcome.written(self.written_scores(writer), writer)

    def written_scores(self, writer: Writer) -> list[Node]:
        """`scores`, as expressions."""
        raise StatlinError("This model has no equation to write out. Use save() to hand it on.")

    def single_predictor(self) -> Array:
        """The coefficients of the one linear predictor on which all predictions rest, if there is one."""
        raise StatlinError(NO_SINGLE_PREDICTOR)

    def means_at(self, eta: Array) -> Array:
        """The outcome's mean, or the event's score, at some values of that predictor."""
        raise NotImplementedError

    def scorable_rows(self, design: Design, frame: Frame, rows: Rows) -> Rows:
        """A frame's rows with anything more that `scores` needs, such as their groups' effects as an offset."""
        return rows

    def indeterminacies(self, design: Design) -> list[Indeterminacy]:
        """The ways in which a new row's prediction may be undetermined."""
        coordinates, ways = self.coordinates, []
        if len(coordinates.aliased):
            reason = f"they depend on the redundant {listing(design.layout.index[coordinates.aliased])}"
            ways.append(Indeterminacy(lambda block: any_of(coordinates.undetermined(block)), reason))
        if self.outcome.is_bounded:
            reason = "the model would put their mean outside the range of the response. The log link would not"
            if self.outcome.has_probabilities:
                reason = "the model would put their probability outside 0 to 1. The logit link would not"
            ways.append(Indeterminacy(self._out_of_range, reason, in_averages=self.outcome.turns_back))
        return ways

    def _out_of_range(self, centred: Block) -> Array:
        return self.outcome.out_of_range(self.scores(self.coordinates.block(centred)))


@record("separation")
@dataclass(frozen=True, eq=False)
class Separation:
    """The directions along which the parameters run off to infinity."""

    direction: Array  # the one that was found
    tolerance: float  # a smaller movement of a linear predictor is rounding
    null_space: Array  # columns that span every direction which the other rows leave free
    cone: Array  # A, such that null_space @ z separates if Az >= 0
    spread: Array  # the size of each parameter's column, by which movements are judged

    @classmethod
    def of(cls, minimum: Minimum, blocks: Blocks) -> Separation | None:
        """The separation at a minimum, if there is any."""
        limit = minimum.limit
        if limit is None:
            return None
        objective = minimum.objective(blocks)
        dimension = limit.null_space.shape[1]
        cone = separating_cone(objective)
        if dimension == 1:
            cone = np.sign(limit.whole_direction @ limit.null_space)[None]
        elif cone is None:  # fewer constraints can only leave more of the limit open
            few = objective.blocks.thin(CONE_NUMBERS // (dimension * minimum.loss.predictors)) or objective.blocks
            cone = separating_cone(replace(objective, blocks=few, limit=replace(limit, size=0)))
        assert cone is not None
        return cls(limit.whole_direction, limit.tolerance, limit.null_space, cone, np.sqrt(minimum.metric.diagonal()))

    def __record__(self) -> dict[str, Any]:
        return vars(self) | {"cone": binding(self.cone)}

    @property
    def can_leave_rows_open(self) -> bool:
        """Whether the separating directions can disagree on a new row."""
        return self.null_space.shape[1] > 1

    def resolve(self, values: Array, rows: Array, place: slice) -> Array:
        """The limits of some weighted sums of the parameters, given their finite parts."""
        # Compare each movement with the most that a direction of the same size could give.
        spread = self.spread
        reach = np.abs(rows) @ np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)[place]
        directions = np.column_stack([self.direction, self.null_space])
        moved = rows @ directions[place]
        moved *= np.abs(moved) > 1e-8 * np.outer(reach, np.linalg.norm(directions * spread[:, None], axis=0))
        drift = moved[:, 0]
        values = np.where(drift != 0, np.copysign(np.inf, drift), values)
        return np.where(self.left_open(drift, moved[:, 1:]), np.nan, values)

    def open_rows(self, estimates: LinearEstimates, block: Block) -> Array:
        """Which rows of a block the separating directions do not all send to the same outcome."""
        outcome = estimates.outcome
        drift = estimates.movement(block, self.direction)
        changes = [outcome.deciding(estimates.movement(block, axis), drift).ravel() for axis in self.null_space.T]
        slopes = np.transpose(changes)
        deciding = outcome.deciding(drift, drift)
        slopes[np.abs(slopes).max(axis=1) < TOLERANCE] = 0.0
        drifts = np.where(np.abs(deciding) > self.tolerance, deciding, 0.0).ravel()
        return any_of(self.left_open(drifts, slopes).reshape(deciding.shape))

    def left_open(self, drift: Array, slopes: Array) -> Array:
        """Which quantities the separating directions do not all move the same way.

        ``drift`` is each one's movement along the direction that was found, and ``slopes`` has a row for each
        with its movement along every column of the null space. Both are exactly 0 where there is none.
        """
        is_open = slopes.any(axis=1)
        moved = np.flatnonzero(is_open & (drift != 0))
        is_open[moved] = ~rise_throughout(self.cone, slopes[moved] * np.sign(drift[moved, None]))
        return is_open


@record("linear_estimates")
@dataclass(frozen=True, eq=False)
class LinearEstimates(Estimates):
    """Coefficients in the solver's coordinates. Under separation, their finite part.

    The parameters, as one vector, are each linear predictor's coefficients in turn and then the ancillary ones.
    """

    coef: Array  # a row for each linear predictor
    ancillary: Array = field(default_factory=lambda: np.empty(0))
    separation: Separation | None = None

    @property
    def is_limit(self) -> bool:
        return self.separation is not None

    @cached_property
    def parameters(self) -> Array:
        """All the parameters as one vector."""
        return np.concatenate([self.coef.ravel(), self.ancillary])

    def place_of(self, equation: int) -> slice:
        """Where one linear predictor's coefficients lie among the parameters."""
        width = self.coef.shape[1]
        return slice(equation * width, (equation + 1) * width)

    def scores(self, block: Block) -> Array:
        scores = self._scores_from(block.predictor(self.coef, keep_ties=True), self.ancillary)
        if self.separation is None:
            return scores
        return self.outcome.limit(scores, self.movement(block, self.separation.direction), self.separation.tolerance)

    def _refuse_limit(self) -> None:
        if self.is_limit:
            raise StatlinError(
                "Separation has made some coefficients infinite, so the model cannot be written out. "
                "Merge the rare levels, or use a penalty, as sl.ridge does."
            )

    def single_predictor(self) -> Array:
        self._refuse_limit()
        if len(self.coef) > 1 and len(self._scores_from(self.coef, self.ancillary)) > 2:
            raise StatlinError(NO_SINGLE_PREDICTOR)
        return event_score(self.coef)

    def means_at(self, eta: Array) -> Array:
        predictors = eta[None] if len(self.coef) == 1 else np.array([0 * eta, eta])
        scores = self._scores_from(predictors, self.ancillary)
        means = self.outcome.mean(scores)
        return np.where(self.outcome.out_of_range(scores), np.nan, means) if self.outcome.is_bounded else means

    def written_scores(self, writer: Writer) -> list[Node]:
        self._refuse_limit()
        writer.require_determined()
        # The scores are a linear function of the predictors, so its values at 0 and at each axis give it.
        count = len(self.coef)
        constants = self._scores_from(np.zeros((count, 1)), self.ancillary)[:, 0]
        slopes = self._scores_from(np.eye(count), 0 * self.ancillary)
        if count == 1:
            predictors = [writer.named("eta", algebra.total(*self._written_terms(writer, self.coef[0])))]
        elif len(slopes) == 2:  # only the difference of two classes' scores matters
            predictors = [algebra.ZERO, writer.named("eta", writer.linear(self.single_predictor()))]
        else:
            classes = writer.design.response.coded_classes[-count:]
            sums = (algebra.total(*self._written_terms(writer, coef)) for coef in self.coef)
            predictors = [writer.named(f"eta_{label}", each) for label, each in zip(classes, sums)]
        scores = []
        for constant, weights in zip(constants, slopes):
            scores.append(algebra.total(writer.rounded(constant), *map(algebra.product, weights, predictors)))
        return scores

    def _written_terms(self, writer: Writer, coef: Array) -> list[Node]:
        """The summands of one linear predictor."""
        return [*algebra.summands(writer.linear(coef)), *algebra.summands(writer.offset)]

    def movement(self, block: Block, direction: Array) -> Array:
        """How the scores change along a direction of the parameters."""
        coef, ancillary = np.split(direction, [self.coef.size])
        return self._scores_from(block.times(coef.reshape(self.coef.shape)), ancillary)

    def _scores_from(self, predictors: Array, ancillary: Array) -> Array:
        if len(ancillary):
            constants = np.broadcast_to(ancillary[:, None], (len(ancillary), predictors.shape[1]))
            predictors = np.concatenate([predictors, constants])
        return self.outcome.scores(predictors)

    def indeterminacies(self, design: Design) -> list[Indeterminacy]:
        ways = super().indeterminacies(design)
        if self.separation is not None and self.separation.can_leave_rows_open:
            ways.append(Indeterminacy(self._left_open, "separation leaves their outcome open", in_folds=False))
        return ways

    def _left_open(self, centred: Block) -> Array:
        assert self.separation is not None
        return self.separation.open_rows(self, self.coordinates.block(centred))

    def combinations(self, rows: Array, place: slice = slice(None)) -> Array:
        """Weighted sums of the parameters at a place: infinite if the limit moves one, NaN if it leaves it open."""
        values = rows @ self.parameters[place]
        return values if self.separation is None else self.separation.resolve(values, rows, place)

    @cached_property
    def coefficients(self) -> Array:
        """The coefficients of the design's columns, a row for each linear predictor; NaN for a redundant column."""
        if self.separation is None:
            return self.coordinates.raw(self.coef)
        rows = self.coordinates.coefficient_rows
        values = np.array([self.combinations(rows, self.place_of(k)) for k in range(len(self.coef))])
        values[:, self.coordinates.aliased] = np.nan
        return values

    @property
    def separated(self) -> Array:
        """Which columns have a coefficient that the limit leaves infinite or open."""
        lost = any_of(~np.isfinite(self.coefficients))
        lost[self.coordinates.aliased] = False
        return lost
