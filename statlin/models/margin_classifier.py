"""Two-class linear classifiers that minimise a loss of the margin."""

from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from statlin.core.model import fitter
from statlin.design.prepare import WeightedOptions, prepare
from statlin.errors import StatlinError, check_choice, check_number, counted
from statlin.models.binomial import BinomialClassifier
from statlin.models.separation import announce_separation, describe_separation
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.coordinates import Coordinates
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.losses.families import Binomial
from statlin.numerics.losses.margin_losses import NAMES, Margin, in_row_space, minimise_penalised, penalised_variances
from statlin.numerics.optimisation.minimum import Minimum, estimate
from statlin.numerics.optimisation.objective import Objective
from statlin.numerics.penalties.hinge import minimise_hinge
from statlin.reports import Part, Report, Table, Text

REMEDY = "a penalty, with lam above 0 or by sl.ridge"


@dataclass(frozen=True, eq=False, repr=False)
class MarginFit(BinomialClassifier):
    """A linear classifier by a margin loss. It also has all that `Classifier` lists.

    Attributes
    ----------
    coef : Series
        In the data's units.
    objective : float
        The mean loss plus the penalty.
    duality_gap : float or None
        For the hinge, a proved bound on how far the objective is above its minimum.
    separated : Index
        The columns whose coefficients are infinite or undefined, as in `logit`.
    loss : str
    lam : float

    Examples
    --------
    >>> round(sl.margin_classifier("chd ~ age + ldl", heart, loss="exponential").objective, 3)
    0.849
    """

    estimate: Minimum
    loss: str
    lam: float
    duality_gap: float | None = None
    family = Binomial("logit")

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"Margin classifier with the {self.loss.replace('_', ' ')} loss"

    @property
    def has_probabilities(self) -> bool:  # type: ignore[override]
        return self.loss == "logistic"

    @property
    def is_limit(self) -> bool:
        return self.estimate.limit is not None

    @property
    def coef(self) -> pd.Series:
        return pd.Series(self.estimate.coefficients()[0], self.sample.design.layout.index.view())

    @property
    def separated(self) -> pd.Index:
        return self.sample.design.layout.index[self.estimate.separated()]

    @property
    def objective(self) -> float:
        return self.estimate.value / self.sample.summary.total_weight

    def _scores(self, block: Block) -> Array:
        return self.estimate.predictor(block)

    def margins(self) -> pd.Series:
        """Each training row's score times ±1 for its class: positive where the row is classified rightly.

        Examples
        --------
        >>> int((sl.margin_classifier("chd ~ age + ldl", heart).margins() < 0).sum())
        143
        """
        return self._per_row(
            None,
            lambda b: (2 * b.y - 1) * self._scores(b),
            lambda values, index: pd.Series(values[0], index, name="margin"),
        )

    def _report(self) -> Report:
        opening = f"{self.sample.design.response.name} = {self.event} counts as +1, in {counted(self.nobs, 'row')}."
        penalty = f"lam = {self.lam:g} on the standardised predictors" if self.lam else "no penalty"
        gap = "" if self.duality_gap is None else f" (duality gap {self.duality_gap:.0e})"
        parts: list[Part] = [*self._facts(opening), Table.of(self.coef.to_frame("Coefficient"), most=(200, 1))]
        parts += [Text("Objective {}{}, with {}.", self.objective, gap, penalty), ""]
        return Report(self._title(self.name), [*parts, describe_separation(self.estimate, self.sample, REMEDY)])


@fitter
def margin_classifier(
    formula: str,
    data: Any,
    *,
    loss: str = "logistic",
    lam: float = 0,
    event: Any = None,
    **options: Unpack[WeightedOptions],
) -> MarginFit:
    """Minimise the mean loss of the margin plus lam/2·‖β‖², with the classes as ±1.

    Parameters
    ----------
    formula, data, event, **options
        As in `logit`, with one outcome in each row.
    loss : {"logistic", "hinge", "squared_hinge", "exponential", "squared"}
        Only the logistic has probabilities.
    lam : float
        The penalty, on predictors standardised with divisor n and never on the intercept. The hinge needs one.

    Examples
    --------
    >>> round(sl.margin_classifier("chd ~ age + ldl + famhist", heart, loss="hinge", lam=0.01).objective, 2)
    0.64
    """
    check_choice("loss", loss, NAMES)
    check_number("lam", lam, 0, 1e100)
    if loss == "hinge" and not lam:
        raise StatlinError("The hinge has no unique minimum without a penalty. Give lam above 0, such as lam=0.01.")
    sample = prepare(formula, data, "binary", event=event, **options)
    if sample.design.response.grouped:
        raise StatlinError(
            "A margin needs one outcome in each row. Give successes and failures a row each, with freq=."
        )
    if loss == "hinge":
        sample.source.in_memory("The hinge loss")
    problem, gap = Objective(sample.blocks(), Margin(loss)), None
    if lam:
        found, gap = _penalised(problem.blocks, Margin(loss), lam)
    elif loss == "squared_hinge":  # flat beyond the margin, so separation leaves it many minima
        found = estimate(replace(problem, loss=Margin("logistic")))
        announce_separation(found, sample, REMEDY, fatal=True)
        found = found if found.limit else estimate(problem)
    else:
        found = estimate(problem)
        announce_separation(found, sample, REMEDY)
    return MarginFit(sample, found.coordinates, found, loss, lam, gap)


def _penalised(blocks: Blocks, loss: Margin, lam: float) -> tuple[Minimum, float | None]:
    """The estimate under a penalty, and for the hinge its duality gap."""
    coordinates, restored, gap = Coordinates.plain(blocks.centre), None, None
    if blocks.width > 2 * blocks.n and blocks.intercept and not blocks.remote:
        blocks, restored = in_row_space(blocks)
    variances = penalised_variances(blocks) if restored is None else np.arange(blocks.width) > 0
    ridge = lam * blocks.total_weight * variances
    if loss.name == "hinge":
        coef, value, gap = minimise_hinge(blocks, ridge, lam)
        gap /= blocks.total_weight
    else:
        found = minimise_penalised(Objective(blocks, loss), ridge, lam)
        coef, value = found.coef[0], found.value
    coef, unused = coef if restored is None else restored(coef), np.empty((0, 0))
    return Minimum(loss, coordinates, coef[None], value, unused, unused, unused, None, []), gap
