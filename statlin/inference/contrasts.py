"""Differences between two rows of the design: contrasts, and odds ratios by variable."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statlin.data.columns import date_words
from statlin.errors import StatlinError, check_number, listing, suggestion, warn
from statlin.formula.distribution import Distribution
from statlin.inference.intervals import infer
from statlin.inference.likelihood import Likelihood
from statlin.inference.scenarios import Focus, Scenarios
from statlin.numerics.blocks.block import Array, Block, any_of
from statlin.significance import critical_value, ratio, two_sided_p

MOST_EFFECTS = 10_000


class Effect(NamedTuple):
    """One change in one focus."""

    focus: Focus
    low: Any
    high: Any
    given: tuple[tuple[Focus, Any], ...]  # where its partners are held
    units: float | None  # the size of the change, if that is all that matters
    row: Array  # the difference between the two rows of the design

    def shown(self, value: Any, dates: Any = (), focus: Focus | None = None) -> str:
        """A value of this focus or of a partner, as it is printed."""
        focus = focus or self.focus
        if focus.levels is None and focus.name in dates:
            return date_words(value)
        if focus.levels is not None:
            return str(value)
        return np.format_float_positional(value, 10 if abs(value) >= 1e4 else 4, fractional=False, trim="-")

    def held(self, dates: Any) -> str:
        """Where the partners are held, in words."""
        return ", ".join(f"{f.name} = {self.shown(value, dates, f)}" for f, value in self.given)

    def label(self, dates: Any) -> str:
        """The effect's row in a table."""
        name = self.focus.name
        if self.focus.levels is not None:
            name += f"[{self.high}]"
        elif self.units is None:
            name += f": {self.shown(self.high, dates)} vs {self.shown(self.low, dates)}"
        return f"{name} at {self.held(dates)}" if self.given else name


def effects_of(scenarios: Scenarios, per: Mapping[str, Any] | None) -> list[Effect]:
    """The changes that odds ratios are given for."""
    if per is not None and not isinstance(per, Mapping):
        raise StatlinError('per= takes a mapping, as in {"age": 10} or {"age": (40, 60)}.')
    numeric = [focus.name for focus in scenarios.foci if focus.levels is None]
    for name in (per or {}).keys() - numeric:
        raise StatlinError(
            f"per= names {name!r}, which does not enter the model as a number.{suggestion(name, numeric)}"
        )
    return [effect for focus in scenarios.foci for effect in _effects(scenarios, focus, (per or {}).get(focus.name))]


def _effects(scenarios: Scenarios, focus: Focus, per: Any) -> Iterator[Effect]:
    columns, width = scenarios.own_columns(focus), len(scenarios.sample.design.centre)
    changes: list[tuple[Any, Any, float | None]]
    if focus.levels is not None:
        changes = [(focus.levels[0], level, None) for level in focus.levels[1:]]
    else:
        changes = [_change(scenarios, focus, per, columns is not None)]
    if columns is not None:
        for column, (low, high, units) in zip(columns, changes):
            row = np.zeros(width)
            row[column] = 1.0 if focus.levels else high - low
            yield Effect(focus, low, high, (), units, row)
        return
    partners = scenarios.partners(focus)
    places = [partner.levels or (scenarios.typical(partner.name),) for partner in partners]
    if np.prod([len(changes), *map(len, places)], dtype=float) > MOST_EFFECTS:
        raise StatlinError(f"{focus.name} has over {MOST_EFFECTS:,} effects among its interactions. Use contrast.")
    wanted = [(tuple(zip(partners, place)), change) for place in product(*places) for change in changes]
    setting = {p.key: [given[i][1] for given, _ in wanted for _ in range(2)] for i, p in enumerate(partners)}
    setting[focus.key] = [end for _, change in wanted for end in change[:2]]
    rows = scenarios.rows(setting, [focus.key]).block().full().T
    for (given, (low, high, units)), row in zip(wanted, rows[1::2] - rows[::2]):
        yield Effect(focus, low, high, given, units, row)


def _change(scenarios: Scenarios, focus: Focus, per: Any, anywhere: bool) -> tuple[float, float, float | None]:
    """The two values of a number to compare, and their distance if only that matters."""
    if np.ndim(per):
        if np.shape(per) != (2,):
            raise StatlinError(f"per= takes a number or a pair (from, to) for {focus.name!r}; got {per!r}.")
        for end in per:
            check_number(f"Each end of per[{focus.name!r}]", end)
        return float(per[0]), float(per[1]), None
    if per is not None or focus.linear:
        units = 1 if per is None else per
        check_number(f"per[{focus.name!r}]", units)
        start = 0.0 if anywhere else scenarios.typical(focus.name)
        return start, start + units, units if focus.linear else None
    seen = scenarios.describe([focus.name])[focus.name]
    assert isinstance(seen, Distribution)
    pairs = seen.quantile([[0.25, 0.75], [0.1, 0.9], [0.05, 0.95], [0.01, 0.99], [0, 1]])
    low, high = pairs[np.argmax(pairs[:, 1] > pairs[:, 0])]
    return float(low), float(high), None


def infer_effects(
    fit: Likelihood, scenarios: Scenarios, effects: list[Effect], level: float, method: str | None
) -> dict[str, Array]:
    """`infer` for some effects. A redundant term that the focus is no part of counts as left out."""
    critical_value(level)
    spans = fit.sample.design.layout.spans
    rows = np.reshape([effect.row for effect in effects], (-1, fit.coef_array.shape[1]))
    broken = fit.coordinates.undetermined(Block(rows.T))
    for i in np.flatnonzero(broken.any(axis=0)):
        own = [column for t in scenarios.terms_with(effects[i].focus.variables) for column in spans[t]]
        broken[:, i] &= np.isin(fit.coordinates.aliased, own)
    return _infer_rows(fit, rows, ~any_of(broken), level, method)


def _infer_rows(fit: Likelihood, rows: Array, known: Array, level: float, method: str | None) -> dict[str, Array]:
    rows = fit.coordinates.rows(rows)
    values = np.where(known, fit.estimate.combinations(rows, fit.cone), np.nan)
    return infer(fit, rows, values, level, method, known) | {"known": known}


def exponentiated(values: Any) -> Any:
    """e to some estimates, which may be huge or infinite."""
    with np.errstate(over="ignore"):
        return np.exp(values)


def ratios(
    fit: Likelihood, per: Mapping[str, Any] | None = None, level: float = 0.95, method: str | None = None
) -> pd.DataFrame:
    """Exponentiated effects by variable, under the name that the link earns.

    That is ``odds_ratio`` for the logit, ``rate_ratio`` (Poisson) or ``mean_ratio`` for the log, and
    ``hazard_ratio`` for the cloglog. The parameters are those of ``odds_ratios``.

    Examples
    --------
    >>> list(sl.glm("chd ~ age", heart, family="poisson").ratios())
    ['rate_ratio', 'lower', 'upper', 'p']
    """
    if fit.ratio_name is None:
        raise StatlinError(f"The {fit.family.link} link gives no ratios. Use contrast or marginal_effects.")
    scenarios = Scenarios(fit.sample)
    effects = effects_of(scenarios, per)
    found, dates = infer_effects(fit, scenarios, effects, level, method), fit.sample.design.dates
    labels = [effect.label(dates) for effect in effects]
    if lost := [label for label, effect, known in zip(labels, effects, found["known"]) if effect.given and not known]:
        warn(f"The data cannot determine {listing(lost)}, so NaN stands there.")
    columns = {fit.ratio_name.replace(" ", "_"): found["estimate"], "lower": found["lower"], "upper": found["upper"]}
    return fit.table({name: exponentiated(values) for name, values in columns.items()} | {"p": found["p"]}, labels)


def odds_ratios(
    fit: Likelihood, per: Mapping[str, Any] | None = None, level: float = 0.95, method: str | None = None
) -> pd.DataFrame:
    """Odds ratios by variable: ``odds_ratio``, ``lower``, ``upper`` and ``p``.

    A number that enters as itself gets one unit, and a factor a row for each level against its reference.
    A number inside a transform gets its upper against its lower quartile. A variable in an interaction gets a
    row for each level of its partner, or at the partner's median.

    Parameters
    ----------
    per : mapping, optional
        For a variable, another number of units (from its median), or a pair of values (from, to).
    level : float
    method : {"wald", "profile"}

    Examples
    --------
    >>> sl.logit("chd ~ age + famhist", heart).odds_ratios(per={"age": 10}).round(2)
                      odds_ratio  lower  upper    p
    age                     1.82   1.53   2.16  0.0
    famhist[Present]        2.54   1.67   3.89  0.0
    """
    if fit.ratio_name != "odds ratio":
        remedy = f"ratios(), for {fit.ratio_name}s" if fit.ratio_name else "contrast or marginal_effects"
        raise StatlinError(f"Odds ratios need the logit link, and this fit has the {fit.family.link}. Use {remedy}.")
    return ratios(fit, per, level, method)


def contrast(
    fit: Likelihood, first: Mapping[str, Any], second: Mapping[str, Any], level: float = 0.95, method: str | None = None
) -> Any:
    """The linear predictor at one set of values, less that at another.

    Parameters
    ----------
    first, second : mapping
        From variables to values. Any other variable is at its median or reference level.
    level : float
    method : {"wald", "profile"}

    Returns
    -------
    Series, or for a multinomial a frame with a row for each class
        ``estimate``, ``se``, ``z``, ``p``, ``odds_ratio`` (or whichever ratio the link gives), and ``lower``
        and ``upper`` for that ratio. If the link gives none, they are for the estimate.

    Examples
    --------
    >>> round(float(sl.logit("chd ~ ns(age, 3)", heart).contrast({"age": 60}, {"age": 40})["odds_ratio"]), 1)
    2.5
    """
    critical_value(level)
    scenarios = Scenarios(fit.sample)
    settings = [scenarios.checked(first), scenarios.checked(second)]
    a, b = (scenarios.rows(setting, [*settings[0], *settings[1]]).block() for setting in settings)
    row = a.full() - b.full()
    known = ~any_of(fit.coordinates.undetermined(Block(row)))
    if not known.all():
        warn(
            f"The data cannot determine this contrast, so it is NaN: it rests on the redundant {listing(fit.aliased)}."
        )
    found = _infer_rows(fit, row.T, known, level, method)
    if a.offset is not None and b.offset is not None and (shift := a.offset[0] - b.offset[0]):
        found |= {name: found[name] + shift for name in ("estimate", "lower", "upper")}
        found["z"] = ratio(found["estimate"], found["se"])
        found["p"] = two_sided_p(found["z"], fit.reference_df)
    columns = {name: found[name] for name in ("estimate", "se", "z", "p")}
    if fit.ratio_name:
        columns[fit.ratio_name.replace(" ", "_")] = exponentiated(found["estimate"])
    columns |= {end: exponentiated(found[end]) if fit.ratio_name else found[end] for end in ("lower", "upper")}
    table = fit.table(columns, ["contrast"])
    return table.droplevel(1) if fit.is_multinomial else table.iloc[0]
