"""The changes in each predictor that ratios are given for, as differences between two rows of the design."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from statlin.errors import StatlinError, check_number, suggestion
from statlin.formula.values import date_words
from statlin.inference.scenarios import Predictor, Scenarios
from statlin.numerics.blocks.block import Array, Block, any_of

MOST_EFFECTS = 10_000


class Change(NamedTuple):
    """Two values of a predictor."""

    low: Any
    high: Any
    units: float | None = None  # their distance, if that is all that matters


class Effect(NamedTuple):
    """One change in one predictor."""

    predictor: Predictor
    low: Any
    high: Any
    units: float | None  # the size of the change, if that is all that matters
    given: tuple[tuple[Predictor, Any], ...]  # where its partners are held
    row: Array  # the difference between the two rows of the design

    def label(self, dates: Any) -> str:
        """The effect's row in a table."""
        predictor, name = self.predictor, self.predictor.name
        if predictor.levels is not None:
            name = predictor.label(self.high)
        elif self.units is None:
            name += f": {value_words(predictor, self.high, dates)} vs {value_words(predictor, self.low, dates)}"
        held = ", ".join(f"{partner.name} = {value_words(partner, value, dates)}" for partner, value in self.given)
        return f"{name} at {held}" if held else name


def value_words(predictor: Predictor, value: Any, dates: Any) -> str:
    """A value of a predictor, as it is printed."""
    if predictor.levels is not None:
        return str(value)
    if predictor.name in dates:
        return date_words(value)
    return np.format_float_positional(value, 10 if abs(value) >= 1e4 else 4, fractional=False, trim="-")


def effects_of(scenarios: Scenarios, per: Mapping[str, Any] | None) -> list[Effect]:
    """The changes that odds ratios are given for."""
    if per is not None and not isinstance(per, Mapping):
        raise StatlinError('per= takes a mapping, as in {"age": 10} or {"age": (40, 60)}.')
    per = per or {}
    numeric = [each.name for each in scenarios.predictors if each.levels is None or each.is_indicator]
    if unknown := [name for name in per if name not in numeric]:
        name = unknown[0]
        raise StatlinError(
            f"per= names {name!r}, which does not enter the model as a number.{suggestion(name, numeric)}"
        )
    effects: list[Effect] = []
    for predictor in scenarios.listed_predictors:
        if predictor.name in per or predictor.levels is None:
            number = predictor.as_number() if predictor.is_indicator else predictor
            effects += effects_for(scenarios, number, [_numeric_change(scenarios, number, per.get(predictor.name))])
        else:
            changes = [Change(predictor.levels[0], level) for level in predictor.levels[1:]]
            effects += effects_for(scenarios, predictor, changes)
    return effects


def effects_for(scenarios: Scenarios, predictor: Predictor, changes: list[Change]) -> Iterator[Effect]:
    """Some changes in a predictor, at each level or the median of its partners."""
    columns = scenarios.effect_columns(predictor)
    levels = predictor.levels
    if columns is not None:
        position = {level: i for i, level in enumerate(levels or ())}
        for change in changes:
            row = np.zeros(len(scenarios.design.centre))
            if levels is None:
                row[columns[0]] = change.high - change.low
            else:
                for level, weight in ((change.high, 1.0), (change.low, -1.0)):
                    if position[level]:  # the reference has no column
                        row[columns[position[level] - 1]] = weight
            yield Effect(predictor, change.low, change.high, change.units, (), row)
        return
    partners = scenarios.partners(predictor)
    places = [partner.levels or (scenarios.typical(partner.name),) for partner in partners]
    if np.prod([len(changes), *map(len, places)], dtype=float) > MOST_EFFECTS:
        raise StatlinError(f"{predictor.name} has over {MOST_EFFECTS:,} effects among its interactions. Use contrast.")
    wanted = [(tuple(zip(partners, place)), change) for place in product(*places) for change in changes]
    setting = {each.key: [given[i][1] for given, _ in wanted for _ in range(2)] for i, each in enumerate(partners)}
    setting[predictor.key] = [end for _, change in wanted for end in (change.low, change.high)]
    rows = scenarios.rows(setting, [predictor.key]).block().full().T
    for (given, change), row in zip(wanted, rows[1::2] - rows[::2]):
        yield Effect(predictor, change.low, change.high, change.units, given, row)


def averaged_effects(scenarios: Scenarios, predictor: Predictor, changes: list[Change]) -> list[Effect]:
    """One effect for each change: as in R's emmeans, the plain mean over the levels of interacting factors."""
    effects = list(effects_for(scenarios, predictor, changes))
    return [
        effect._replace(given=(), row=np.mean([each.row for each in effects[i :: len(changes)]], axis=0))
        for i, effect in enumerate(effects[: len(changes)])
    ]


def _numeric_change(scenarios: Scenarios, predictor: Predictor, per: Any) -> Change:
    name = predictor.name
    if np.ndim(per):
        if np.shape(per) != (2,):
            raise StatlinError(f"per= takes a number or a pair (from, to) for {name!r}; got {per!r}.")
        for end in per:
            check_number(f"Each end of per[{name!r}]", end)
        return Change(float(per[0]), float(per[1]))
    if per is not None or predictor.is_linear:
        units = 1 if per is None else per
        check_number(f"per[{name!r}]", units)
        start = 0.0 if scenarios.effect_columns(predictor) else scenarios.typical(name)
        return Change(start, start + units, units if predictor.is_linear else None)
    description = scenarios.description(name)
    for shares in ((0.25, 0.75), (0.1, 0.9), (0.05, 0.95), (0.01, 0.99), (0, 1)):
        low, high = map(description.quantile, shares)
        if high > low:
            break
    return Change(low, high)


def are_determined(scenarios: Scenarios, effects: list[Effect]) -> Array:
    """Which effects are the same whichever of the redundant columns is left out."""
    coordinates = scenarios.model.estimates.coordinates
    if not len(coordinates.aliased) or not effects:
        return np.ones(len(effects), dtype=bool)
    rows = np.array([effect.row * _stretch(scenarios, effect) for effect in effects])
    return ~any_of(coordinates.undetermined(Block(rows.T)))


def _stretch(scenarios: Scenarios, effect: Effect) -> float:
    """The multiple of a change that is as large as the variable's spread, so that its units do not decide."""
    if effect.predictor.levels is not None or effect.high == effect.low:
        return 1.0
    description = scenarios.description(effect.predictor.name)
    return (description.sd or abs(description.quantile(0.5)) or 1.0) / abs(effect.high - effect.low)


def undetermined_columns(scenarios: Scenarios) -> set[int]:
    """The `effect_columns` whose coefficients depend on which redundant column is left out."""
    if not len(scenarios.model.estimates.coordinates.aliased):
        return set()
    effects: list[Effect] = []
    for predictor in scenarios.listed_predictors:
        if scenarios.effect_columns(predictor) is not None:
            low, *others = predictor.levels or (0.0, 1.0)
            effects += effects_for(scenarios, predictor, [Change(low, high) for high in others])
    known = are_determined(scenarios, effects)
    return {int(effect.row.argmax()) for effect, is_known in zip(effects, known) if not is_known}
