"""Effects as plain sentences."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from statlin.inference.contrasts import Effect, effects_of, exponentiated, infer_effects
from statlin.inference.likelihood import Likelihood
from statlin.inference.scenarios import Scenarios
from statlin.reports import Interval, Percent, Report, Text, format_cell


class Sentences(str):
    """Text with one sentence on each line, which shows as it prints."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        heading, *lines = self.splitlines()
        return Report(heading, lines).to_html()


def interpret(
    fit: Likelihood, per: Mapping[str, Any] | None = None, level: float = 0.95, method: str | None = None
) -> Sentences:
    """The odds ratios, or whichever effects the link gives, as sentences. They claim no cause.

    The parameters are those of ``odds_ratios``.

    Examples
    --------
    >>> print(sl.logit("chd ~ age", heart).interpret(per={"age": 10}))
    These are associations, not causes.
    For each 10 units more of age, the odds of chd = 1 are 89.9% higher (odds ratio 1.899, 95% CI 1.606 to 2.244).
    """
    scenarios, response = Scenarios(fit.sample), fit.sample.design.response
    effects = effects_of(scenarios, per)
    found = infer_effects(fit, scenarios, effects, level, method)
    fixed = ", each with the model's other variables held fixed" * (len(scenarios.foci) > 1)
    lines = [f"These are associations, not causes{fixed}." if effects else "The model has no predictors."]
    for k, i in np.ndindex(found["estimate"].shape):
        outcome = f"{response.name} = {response.coded_classes[k + 1]}" if response.classes else response.name
        outcome += f" against {response.coded_classes[0]}" if fit.is_multinomial else ""
        ends = [float(found[name][k, i]) for name in ("estimate", "lower", "upper")]
        lines.append(format_cell(Text("{}, {}", _change(effects[i], fit), _result(fit, outcome, ends, level))))
    return Sentences("\n".join(lines))


def _change(effect: Effect, fit: Likelihood) -> str:
    name, dates = effect.focus.name, fit.sample.design.dates
    if effect.units is None:
        words = f"For {name} = {effect.shown(effect.high, dates)} against {effect.shown(effect.low, dates)}"
    else:
        unit, size = "day" if name in dates else "unit", abs(effect.units)
        amount = unit if size == 1 else f"{size:,g} {unit}s"
        words = f"For each {amount} {'less' if effect.units < 0 else 'more'} of {name}"
    return f"{words}, at {effect.held(dates)}" if effect.given else words


def _result(fit: Likelihood, outcome: str, ends: list[float], level: float) -> Text:
    estimate, name = ends[0], fit.ratio_name
    if name:
        scale = name.split()[0]
    else:
        scale = {"identity": "mean", "probit": "probit"}.get(fit.family.link, f"{fit.family.link} of the mean")
    subject = f"the {scale} of {outcome} {'are' if scale == 'odds' else 'is'}"
    way = "higher" if estimate >= 0 else "lower"
    if np.isnan(estimate):
        return Text("the data cannot tell the effect on {}.", outcome)
    if np.isinf(estimate):
        return Text("{} {} beyond any finite estimate, because of separation.", subject, way)
    shown = exponentiated(ends) if name else ends
    interval = Text("{}% CI {}", f"{100 * level:g}", Interval(*shown[1:]))
    doubt = ", though the interval includes no difference" * bool(ends[1] <= 0 <= ends[2])
    if name is None:
        return Text("{} {} {} ({}){}.", subject, abs(estimate), way, interval, doubt)
    size = Text("{} times as high", shown[0]) if shown[0] >= 2 else Text("{} {}", Percent(abs(shown[0] - 1)), way)
    return Text("{} {} ({} {}, {}){}.", subject, size, name, shown[0], interval, doubt)
