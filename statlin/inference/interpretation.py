"""Effects as plain sentences."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from statlin.inference.contrasts import exponentiated, infer_effects
from statlin.inference.effects import Effect, effects_of
from statlin.inference.regression import RegressionModel
from statlin.inference.scenarios import Scenarios
from statlin.inference.wording import Wording
from statlin.reports import Estimate, Limits, Percent, Report, Text, format_cell


class Sentences(str):
    """Text with one sentence on each line, which shows as it prints.

    Examples
    --------
    >>> sl.logit("chd ~ age", heart).interpret().splitlines()[0]
    'These are associations, not causes.'
    """

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        heading, *lines = self.splitlines()
        return Report(heading, lines).to_html()


def interpret(
    model: RegressionModel, per: Mapping[str, Any] | None, level: float, method: str | None, labels: Any
) -> Sentences:
    """A sentence for each effect."""
    scenarios = Scenarios(model)
    wording = Wording.of(scenarios, labels)
    effects = effects_of(scenarios, per)
    inferred = infer_effects(model, scenarios, effects, level, method)
    fixed = ", each with the model's other variables held fixed" if len(scenarios.predictors) > 1 else ""
    within = " They hold within groups." if model.design.terms.groupings else ""
    lines = [f"These are associations, not causes{fixed}.{within}" if effects else "The model has no predictors."]
    for k, i in np.ndindex(inferred["estimate"].shape):
        estimate, lower, upper = (float(inferred[name][k, i]) for name in ("estimate", "lower", "upper"))
        result = _result(model, wording.subject(k), estimate, lower, upper, level)
        lines.append(format_cell(Text("{}, {}", _change(effects[i], wording), result)))
    return Sentences("\n".join(lines))


def _change(effect: Effect, wording: Wording) -> str:
    predictor, name = effect.predictor, wording.name(effect.predictor)
    if effect.units is None:
        words = f"For {name} = {wording.value(predictor, effect.high)} against {wording.value(predictor, effect.low)}"
    else:
        unit = "day" if predictor.name in wording.scenarios.design.dates else "unit"
        size = abs(effect.units)
        amount = unit if size == 1 else f"{size:,g} {unit}s"
        words = f"For each {amount} {'less' if effect.units < 0 else 'more'} of {name}"
    return f"{words}, at {wording.held(effect)}" if effect.given else words


def _result(model: RegressionModel, response: str, estimate: float, lower: float, upper: float, level: float) -> Text:
    outcome = model.estimates.outcome
    subject = f"the {outcome.scale_name} of {response} {'are' if outcome.scale_name == 'odds' else 'is'}"
    direction = "higher" if estimate >= 0 else "lower"
    if np.isnan(estimate):
        return Text("the data cannot tell the effect on {}.", response)
    if np.isinf(estimate):
        return Text("{} {} beyond any finite estimate, because of separation.", subject, direction)
    caveat = ", though the interval includes no difference" if lower <= 0 <= upper else ""
    if outcome.ratio_name is None:
        name, null = "difference", 0.0
        ends = (lower, upper) if estimate >= 0 else (-upper, -lower)
        size = Text("{} {}", Estimate(abs(estimate), ends[0], ends[1]), direction)
    else:
        name, null = outcome.ratio_name, 1.0
        estimate, lower, upper = exponentiated([estimate, lower, upper])
        size = Text("{} times as high", Estimate(estimate, lower, upper, null))
        if estimate < 2:
            size = Text("{} {}", Percent(abs(float(estimate) - 1)), direction)
    interval = None
    if not np.isnan([lower, upper]).all():
        interval = Text(", {}% CI {}", f"{100 * level:g}", Limits(estimate, lower, upper, null))
    return Text("{} {} ({} {}{}){}.", subject, size, name, Estimate(estimate, lower, upper, null), interval, caveat)
