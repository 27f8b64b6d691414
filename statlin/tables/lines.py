"""The lines of a table of ratios or of a forest plot: headings, reference levels and changes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from statlin.inference.contrasts import exponentiated, infer_effects
from statlin.inference.effects import Effect
from statlin.inference.regression import RegressionModel
from statlin.inference.scenarios import Scenarios
from statlin.inference.wording import Wording
from statlin.reports import Measurement, P, Percent, Text, count, estimate_with_limits
from statlin.tables.counts import count_cases

INDENT = "  "


class EffectEstimate(NamedTuple):
    """A ratio or a difference, with its interval and p-value. ``null`` is its value under no effect."""

    value: float
    lower: float = np.nan
    upper: float = np.nan
    p: float = np.nan
    null: float = 1.0
    is_reference: bool = False

    @property
    def cell(self) -> Any:
        """The estimate with its interval, or why there is none."""
        if self.is_reference:
            return "1 (reference)"
        if not np.isnan([self.lower, self.upper]).all():
            return estimate_with_limits(self.value, self.lower, self.upper, self.null)
        if np.isnan(self.value):
            return "not determined"
        is_separated = np.isinf(self.value) or (self.value == 0 and self.null == 1)
        return Text("{} ({})", self.value, "separated" if is_separated else "no interval")

    @property
    def p_cell(self) -> P | None:
        """The p-value, if there is one."""
        return None if np.isnan(self.p) else P(self.p)


REFERENCE = EffectEstimate(1.0, is_reference=True)


@dataclass(frozen=True)
class Line:
    """One line, for one equation. A heading has only its words."""

    words: str
    key: str | None = None  # its label in a frame
    counts: dict[str, float] = field(default_factory=dict)
    comparison: EffectEstimate | None = None
    change: Effect | None = None  # what a crude ratio on this line would be of

    def count_cell(self, name: str) -> Any:
        """One of the counts."""
        value = self.counts.get(name, np.nan)
        if np.isnan(value):
            return None
        if name == "weighted_share":
            return Percent(value)
        return count(value) if isinstance(count(value), int) else Measurement(value, value)

    @property
    def fraction(self) -> Any:
        """The counts in one cell: the events over the cases or the exposure."""
        if "events" not in self.counts:
            return self.count_cell("n")
        below = "exposure" if "exposure" in self.counts else "n"
        return Text("{}/{}", self.count_cell("events"), self.count_cell(below))

    @property
    def fraction_heading(self) -> str:
        """What `fraction` holds."""
        if "events" not in self.counts:
            return "n"
        return "Events/exposure" if "exposure" in self.counts else "Events/n"


def compared(
    model: RegressionModel, scenarios: Scenarios, effects: list[Effect], level: float, method: str | None
) -> list[list[EffectEstimate]]:
    """For each equation, each effect: as a ratio if the link gives one, and else as a difference."""
    inferred = infer_effects(model, scenarios, effects, level, method)
    sizes = np.array([inferred[name] for name in ("estimate", "lower", "upper")])
    is_ratio = model.estimates.outcome.ratio_name is not None
    numbers = np.stack([*(exponentiated(sizes) if is_ratio else sizes), inferred["p"]], axis=-1)
    return [[EffectEstimate(*row)._replace(null=float(is_ratio)) for row in equation] for equation in numbers.tolist()]


def comparison_name(model: RegressionModel) -> str:
    """What the model's comparisons are called, at the start of a heading."""
    return (model.estimates.outcome.ratio_name or "difference").capitalize()


def short_heading(model: RegressionModel, level: float, is_first: bool = False) -> str:
    """The heading of a column of comparisons. Unless it ``is_first``, it follows another word."""
    name = comparison_name(model) if is_first else comparison_name(model).lower()
    return f"{'OR' if name.lower() == 'odds ratio' else name} ({100 * level:g}% CI)"


def lines_of(
    model: RegressionModel, wording: Wording, effects: list[Effect], level: float, method: str | None, counted: bool
) -> list[list[Line]]:
    """For each equation, the lines of each predictor in turn."""
    scenarios = wording.scenarios
    comparisons = compared(model, scenarios, effects, level, method)
    everyone = count_cases(scenarios, []) if counted else {}
    lines: list[list[Line]] = [[] for _ in comparisons]
    for predictor in dict.fromkeys(effect.predictor for effect in effects):
        counts = count_cases(scenarios, [predictor]) if counted and predictor.levels else everyone
        for k, of_equation in enumerate(comparisons):
            pairs = [pair for pair in zip(effects, of_equation) if pair[0].predictor == predictor]
            lines[k] += _predictor_lines(wording, pairs, {name: values[k] for name, values in counts.items()})
    return lines


def _predictor_lines(
    wording: Wording, pairs: list[tuple[Effect, EffectEstimate]], counts: dict[str, Any]
) -> Iterator[Line]:
    """A factor's heading and reference, then each change, and that change wherever its partners are held."""
    predictor = pairs[0][0].predictor
    dates = wording.scenarios.model.calendar_dates
    by_change: dict[Any, list[tuple[Effect, EffectEstimate]]] = {}
    for effect, comparison in pairs:
        by_change.setdefault(effect.high, []).append((effect, comparison))

    def counts_at(position: int) -> dict[str, float]:
        return {name: float(values[position] if predictor.levels else values) for name, values in counts.items()}

    indent = INDENT if predictor.levels else ""
    if predictor.levels:
        first = predictor.levels[0]
        yield Line(wording.name(predictor))
        yield Line(indent + wording.value(predictor, first), f"{predictor.name}[{first}]", counts_at(0), REFERENCE)
    for position, held in enumerate(by_change.values(), start=1):
        effect, comparison = held[0]
        change = effect._replace(given=())
        words = indent + (wording.value(predictor, change.high) if predictor.levels else wording.change(change))
        yield Line(words, change.label(dates), counts_at(position), None if effect.given else comparison, change)
        if effect.given:
            for effect, comparison in held:
                yield Line(f"{indent}{INDENT}at {wording.held(effect)}", effect.label(dates), comparison=comparison)
