"""Inference on differences between two rows of the design: ratios by variable, contrasts, and pairs of levels."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from statlin.core.recipe import in_sub_fit
from statlin.errors import StatlinError, check_choice, check_level, listing, warn
from statlin.inference.effects import MOST_EFFECTS, Change, Effect, are_determined, averaged_effects, effects_of
from statlin.inference.intervals import Inference, infer, wald
from statlin.inference.regression import RegressionModel
from statlin.inference.scenarios import Scenarios
from statlin.numerics.blocks.block import Array, Block, any_of
from statlin.significance import ADJUSTMENTS, adjusted_p


def infer_effects(
    model: RegressionModel, scenarios: Scenarios, effects: list[Effect], level: float, method: str | None
) -> Inference:
    """`infer` for some effects. A warning names those that the data cannot determine."""
    check_level(level)
    rows = np.reshape([effect.row for effect in effects], (-1, len(model.design.centre)))
    known = are_determined(scenarios, effects)
    if not known.all() and not in_sub_fit.get():
        lost = [effect.label(model.calendar_dates) for effect, is_known in zip(effects, known) if not is_known]
        warn(
            f"The data cannot determine {listing(lost)}, so NaN stands there: "
            f"any value would depend on leaving out the redundant {listing(model.aliased)}."
        )
    return infer(model, model.estimates.coordinates.rows(rows), known, level, method)


def exponentiated(values: Any) -> Any:
    """e to some estimates, which may be huge or infinite."""
    with np.errstate(over="ignore"):
        return np.exp(values)


def ratio_column(model: RegressionModel) -> str:
    """The name of the column of ratios, such as "odds_ratio"; or an error if the link gives none."""
    name = model.estimates.outcome.ratio_name
    if name is None:
        raise StatlinError(f"This model ({model.name}) gives no ratios. Use contrast or marginal_effects.")
    return name.replace(" ", "_")


def ratios(model: RegressionModel, per: Mapping[str, Any] | None, level: float, method: str | None) -> pd.DataFrame:
    """Exponentiated effects by variable."""
    name, scenarios = ratio_column(model), Scenarios(model)
    effects = effects_of(scenarios, per)
    inferred = infer_effects(model, scenarios, effects, level, method)
    columns = {name: inferred["estimate"], "lower": inferred["lower"], "upper": inferred["upper"]}
    columns = {name: exponentiated(values) for name, values in columns.items()} | {"p": inferred["p"]}
    return model.table(columns, [effect.label(model.calendar_dates) for effect in effects])


def _with_ratio(model: RegressionModel, inferred: Inference) -> dict[str, Array]:
    """The estimate and its test, and then its interval: as a ratio if the link gives one."""
    columns = {name: inferred[name] for name in ("estimate", "se", "z", "p")}
    if model.estimates.outcome.ratio_name is None:
        return columns | {end: inferred[end] for end in ("lower", "upper")}
    columns[ratio_column(model)] = exponentiated(inferred["estimate"])
    return columns | {end: exponentiated(inferred[end]) for end in ("lower", "upper")}


def contrast(
    model: RegressionModel, first: Mapping[str, Any], second: Mapping[str, Any], level: float, method: str | None
) -> Any:
    """The linear predictor at one set of values, less that at another."""
    check_level(level)
    scenarios, estimates = Scenarios(model), model.estimates
    settings = [scenarios.checked(first), scenarios.checked(second)]
    a, b = (scenarios.rows(setting, [*settings[0], *settings[1]]).block() for setting in settings)
    row = a.full() - b.full()
    known = ~any_of(estimates.coordinates.undetermined(Block(row)))
    if not known.all():
        warn(f"The data cannot determine this contrast, which is NaN: it needs the redundant {listing(model.aliased)}.")
    rows = estimates.coordinates.rows(row.T)
    inferred = infer(model, rows, known, level, method)
    if a.offset is not None and b.offset is not None and (shift := a.offset[0] - b.offset[0]):
        ends = {end: inferred[end] + shift for end in ("lower", "upper")}
        df = estimates.covariance.df_of(rows, estimates.place_of(0))
        inferred = wald(inferred["estimate"] + shift, inferred["se"], df, None) | ends
    table = model.table(_with_ratio(model, inferred), ["contrast"])
    return table.iloc[0] if model.equations is None else table.droplevel(1)


def pairwise(model: RegressionModel, name: str, adjust: str, level: float) -> pd.DataFrame:
    """Each later level of a factor against each earlier one."""
    check_choice("adjust", adjust, ADJUSTMENTS)
    scenarios = Scenarios(model)
    predictor = scenarios.named(name)
    if predictor.levels is None:
        raise StatlinError(f"pairwise compares the levels of a factor, and {name!r} is a number. Use contrast.")
    if len(predictor.levels) * (len(predictor.levels) - 1) / 2 > MOST_EFFECTS:
        raise StatlinError(f"The {len(predictor.levels):,} levels of {name!r} make over {MOST_EFFECTS:,} pairs.")
    changes = [Change(low, high) for low, high in combinations(predictor.levels, 2)]
    inferred = infer_effects(model, scenarios, averaged_effects(scenarios, predictor, changes), level, None)
    columns = _with_ratio(model, inferred)
    columns["p"] = np.array([adjusted_p(p, adjust) for p in inferred["p"]])
    return model.table(columns, [f"{change.high} vs {change.low}" for change in changes])
