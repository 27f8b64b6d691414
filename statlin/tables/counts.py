"""The cases, events and exposure at each level of some predictors."""

from collections.abc import Sequence

import numpy as np

from statlin.core.model import Model
from statlin.data.frames import Frame
from statlin.design.rows import Rows
from statlin.inference.scenarios import Predictor, Scenarios
from statlin.numerics.blocks.block import Array
from statlin.significance import ratio

Counts = dict[str, Array]  # n, and those that apply of events, exposure and weighted_share

HEADINGS = {"n": "n", "events": "Events", "exposure": "Exposure", "weighted_share": "Weighted %"}


def count_cases(scenarios: Scenarios, factors: Sequence[Predictor]) -> Counts:
    """Arrays with an axis for the equations, and one for each factor.

    Counts ignore sampling weights. Those of a pooled fit are means over its imputations.
    """
    model = scenarios.model
    shape = tuple(len(factor.levels or ()) for factor in factors)

    def tally(frame: Frame, rows: Rows) -> Array:
        cells = np.zeros(len(rows), dtype=np.intp)
        known = np.ones(len(rows), dtype=bool)
        for factor, size in zip(factors, shape):
            codes = scenarios.codes(frame, rows, factor)[rows.selector]
            cells = cells * size + codes
            known &= codes >= 0
        size = int(np.prod(shape))
        return np.array(
            [[np.bincount(cells[known], row[known], size) for row in amount] for amount in _amounts(scenarios, rows)]
        )

    sums = np.mean([member.training.reduce(tally) for member in model.members], axis=0)
    if len(model.members) > 1:
        sums[:2] = sums[:2].round()  # cases and events are whole
    n, events, exposure, weight, weighted_events = sums.reshape(*sums.shape[:2], *shape)
    if len(model.members) > 1:  # means over the imputations
        n, events = n.round(), events.round()
    design, outcome = model.design, model.estimates.outcome
    has_events = bool(outcome.equations(design.response)) or (bool(design.response.classes) and not outcome.by_class)
    counts = {"n": n}
    if has_events or design.response.is_count:
        counts["events"] = events
    if design.response.is_count and (design.terms.offsets or design.roles.weight_kind == "totals"):
        counts["exposure"] = exposure
    if has_events and design.roles.weight_kind == "sampling":
        counts["weighted_share"] = ratio(weighted_events, weight)
    return counts


def notes_on_counts(model: Model) -> list[str]:
    """What a table must say of its counts."""
    notes = ["Counts are unweighted."] if model.design.roles.weight_kind == "sampling" else []
    if len(model.members) > 1:
        notes.append("Counts are rounded means over the imputations.")
    return notes


def _amounts(scenarios: Scenarios, rows: Rows) -> list[Array]:
    """What each row adds to the cases, events, exposure, weight and weighted events: a row for each equation."""
    response = scenarios.design.response
    data = rows.data
    used = rows.selector
    equations = scenarios.model.estimates.outcome.equations(response)
    y = data.y[used]
    outcomes = (
        response.shares(y)[[response.coded_classes.index(label) for label in equations]] if equations else y[None]
    )
    copies = np.ones(len(rows)) if data.freq is None else data.freq[used]
    trials = copies if data.trials is None else copies * data.trials[used]
    exposure = trials * np.exp(data.offset[used]) if response.is_count and data.offset is not None else trials
    cases = trials if response.classes else copies
    amounts = [cases, trials * outcomes, exposure, rows.row_weights, rows.row_weights * outcomes]
    return [np.broadcast_to(amount, outcomes.shape) for amount in amounts]
