"""Two-class linear classifiers that minimise a loss of the margin."""

from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from statlin.core.estimates import LinearEstimates, Separation
from statlin.core.model import Model
from statlin.core.outcomes import Outcome, Probability
from statlin.core.recipe import fitter
from statlin.design.prepare import WeightedOptions, prepare
from statlin.errors import StatlinError, check_choice, check_number, counted
from statlin.fits.predictors import Classifier
from statlin.inference.separation import announce_separation, describe_separation
from statlin.numerics.blocks.coordinates import Coordinates
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.estimate import estimate
from statlin.numerics.losses.margin_losses import NAMES, Margin, in_row_space, minimise_penalised, penalised_variances
from statlin.numerics.optimisation.minimum import Minimum
from statlin.numerics.optimisation.objective import Objective
from statlin.numerics.penalties.hinge import minimise_hinge
from statlin.records import record
from statlin.reports import Part, Report, Table, Text

REMEDY = "a penalty, with lam above 0 or by sl.ridge"


@record("margin_estimates")
@dataclass(frozen=True, eq=False, kw_only=True)
class MarginEstimates(LinearEstimates):
    """Coefficients, with the problem that they solve."""

    loss: str
    lam: float
    objective: float
    duality_gap: float | None
    separation_note: str = ""


@record("margin_fit")
class MarginFit(Classifier):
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

    @property
    def coef(self) -> pd.Series:
        return self._model.by_coefficient(self._model.estimates.coefficients)

    @property
    def separated(self) -> pd.Index:
        return self._model.design.layout.index[self._model.estimates.separated]

    @property
    def loss(self) -> str:
        return self._model.estimates.loss

    @property
    def lam(self) -> float:
        return self._model.estimates.lam

    @property
    def objective(self) -> float:
        return self._model.estimates.objective

    @property
    def duality_gap(self) -> float | None:
        return self._model.estimates.duality_gap

    def tidy(self) -> pd.DataFrame:
        """The coefficients as a table, with the names that R's broom gives.

        Examples
        --------
        >>> list(sl.margin_classifier("chd ~ age", heart).tidy())
        ['term', 'estimate']
        """
        return self.coef.rename_axis("term").reset_index(name="estimate")

    def margins(self) -> pd.Series:
        """Each training row's score times +1 or -1 for its class: positive where the row is classified rightly.

        Examples
        --------
        >>> int((sl.margin_classifier("chd ~ age + ldl", heart).margins() < 0).sum())
        143
        """
        estimates = self._model.estimates
        return self._model.per_row(
            None,
            lambda block: (2 * block.y - 1) * estimates.scores(block),
            lambda values, index: pd.Series(values[0], index, name="margin"),
        )

    def _new_report(self) -> Report:
        model = self._model
        opening = f"{model.design.response.name} = {self.event} counts as +1, in {counted(self.nobs, 'row')}."
        penalty = f"lam = {self.lam:g} on the standardised predictors" if self.lam else "no penalty"
        gap = "" if self.duality_gap is None else f" (duality gap {self.duality_gap:.0e})"
        parts: list[Part] = [
            *model.facts(opening),
            Table.of(self.coef.to_frame("Coefficient"), most=(200, 1)),
            Text("Objective {}{}, with {}.", self.objective, gap, penalty),
            "",
            model.estimates.separation_note,
        ]
        return Report(model.title(), parts)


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
    training = prepare(formula, data, "binary", event=event, **options)
    if training.design.response.grouped:
        raise StatlinError(
            "A margin needs one outcome in each row. Give successes and failures a row each, with freq=."
        )
    if loss == "hinge":
        training.source.in_memory("The hinge loss")
    blocks = training.blocks()
    minimum, gap = _penalised(blocks, Margin(loss), lam) if lam else (_unpenalised(blocks, Margin(loss)), None)
    estimates = MarginEstimates(
        outcome=Probability() if loss == "logistic" else Outcome(),
        coordinates=minimum.coordinates,
        coef=minimum.coef,
        separation=Separation.of(minimum, blocks),
        loss=loss,
        lam=lam,
        objective=minimum.value / training.summary.total_weight,
        duality_gap=gap,
    )
    announce_separation(estimates, minimum, training, REMEDY, fatal=loss == "squared_hinge")
    estimates = replace(estimates, separation_note=describe_separation(estimates, minimum, training, REMEDY))
    return MarginFit(Model.trained(f"Margin classifier with the {loss.replace('_', ' ')} loss", training, estimates))


def _unpenalised(blocks: Blocks, loss: Margin) -> Minimum:
    """The minimum, or under separation the limit."""
    if loss.name == "squared_hinge":  # it is flat beyond the margin, so only the logistic loss can show separation
        logistic = estimate(Objective(blocks, Margin("logistic")))
        if logistic.limit is not None:
            return logistic
    return estimate(Objective(blocks, loss))


def _penalised(blocks: Blocks, loss: Margin, lam: float) -> tuple[Minimum, float | None]:
    """The minimum under a penalty, and for the hinge its duality gap."""
    coordinates = Coordinates.plain(blocks.centre)
    restored = gap = None
    if blocks.width > 2 * blocks.n and blocks.intercept and not blocks.remote:
        blocks, restored = in_row_space(blocks)
    variances = penalised_variances(blocks) if restored is None else np.arange(blocks.width) > 0
    ridge = lam * blocks.total_weight * variances
    if loss.name == "hinge":
        coef, value, gap = minimise_hinge(blocks, ridge, lam)
        gap /= blocks.total_weight
    else:
        smooth = minimise_penalised(Objective(blocks, loss), ridge, lam)
        coef, value = smooth.coef[0], smooth.value
    if restored is not None:
        coef = restored(coef)
    no_matrix = np.empty((0, 0))
    return Minimum(loss, coordinates, coef[None], value, no_matrix, no_matrix, no_matrix, None, []), gap
