"""A points score: each predictor's share of the linear predictor, on a scale on which the widest spans 0 to 100."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statlin.core.model import Model
from statlin.errors import StatlinError, counted, listing, suggestion
from statlin.inference.scenarios import Predictor, Scenarios
from statlin.inference.wording import Wording
from statlin.numerics.blocks.block import Array
from statlin.reports import Figure, Part, Report, Reportable, Table, Text

WIDEST = 100.0  # points
CURVE_POINTS = 201
MOST_SCALES = 200
BEND = 0.01  # the share of a scale's points by which interpolating between two listed values may be off
HALVINGS = 5  # of the gap between two listed values, to that end
MOST_ROWS = 2_000


class Scale(NamedTuple):
    """The points of one predictor, with any that it interacts with at given values."""

    name: str
    given: str
    values: Sequence[Any]
    words: list[str]
    points: Array
    curve: tuple[Array, Array] | None  # for a number: a fine grid of its values, and their points


@dataclass(frozen=True, eq=False, repr=False)
class Points(Reportable):
    """A model as points to add up. ``sl.plot.nomogram`` draws it.

    Attributes
    ----------
    table : DataFrame
        The ``points`` of each ``predictor`` at each ``value``. ``given`` has the values of those it interacts with.
    totals : DataFrame
        The prediction at some totals of the points.
    intercept, slope : float
        The linear predictor is ``intercept + slope * total``.

    Examples
    --------
    >>> score = sl.logit("chd ~ age + famhist", heart).points()
    >>> score.table.query("predictor == 'famhist'")["points"].round().tolist()
    [0.0, 32.0]
    """

    _table: pd.DataFrame
    _totals: pd.DataFrame
    intercept: float
    slope: float
    _title: str = field(repr=False)
    _notes: tuple[str, ...] = field(repr=False)
    _scales: tuple[Scale, ...] = field(repr=False)
    _curves: pd.DataFrame = field(repr=False)  # ``totals`` on a fine grid

    @property
    def table(self) -> pd.DataFrame:
        return self._table.copy()

    @property
    def totals(self) -> pd.DataFrame:
        return self._totals.copy()

    def _report(self) -> Report:
        has_given = any(scale.given for scale in self._scales)
        rows = []
        for scale in self._scales:
            for k, (words, points) in enumerate(zip(scale.words, scale.points)):
                names = [scale.name, scale.given] if k == 0 else ["", ""]
                rows.append([*(names if has_given else names[:1]), words, Figure(float(points))])
        header = ["Predictor", *(["Given"] if has_given else []), "Value", "Points"]
        parts: list[Part] = [*self._notes, Table(header, rows, labels=len(header) - 1), Table.of(self.totals)]
        line = f"{self.intercept:.6g} + {self.slope:.6g} * total"
        return Report(self._title, [*parts, Text("The linear predictor is {}.", line)], digits=3)


def scales_of(score: Points) -> tuple[tuple[Scale, ...], pd.DataFrame]:
    """What a nomogram draws: each predictor's scale, and the predictions on a fine grid of totals."""
    return score._scales, score._curves


def points(model: Model, at: Any, labels: Any) -> Points:
    """Turn a model with one linear predictor into points."""
    coef = model.estimates.single_predictor()
    if any(len(levels or ()) > MOST_ROWS for levels in model.design.levels):
        raise _too_large()
    scenarios = Scenarios(model)
    tabulator = _Tabulator(scenarios, coef, Wording.of(scenarios, labels), _checked(at, scenarios))
    typical = float(tabulator.predictor_at({})[0])
    by_group = [tabulator.scales(group) for group in _groups(scenarios)]
    if sum(map(len, by_group)) > MOST_SCALES or sum(len(s.values) for each in by_group for s in each) > MOST_ROWS:
        raise _too_large()
    lows, highs = np.reshape([_extremes(scales) for scales in by_group], (-1, 2)).T
    if not (highs > lows).any():
        raise StatlinError("No predictor changes this model's prediction, so there are no points to give.")
    slope = float((highs - lows).max() / WIDEST)
    intercept = typical + float((lows - typical).sum())
    scales = [
        _in_points(scale, low, slope)
        for scales_of_group, low, high in zip(by_group, lows, highs)
        if high > low
        for scale in scales_of_group
    ]
    table = _table_of(scales, {tabulator.wording.name(p) for p in _inputs(scenarios) if p.name in model.calendar_dates})
    most = float((highs - lows).sum() / slope)
    step = round_step(most, 15)
    shown = np.arange(0, most + step * (1 - 1e-9), step).astype(int)
    totals, curves = (
        _predictions(model, tabulator.wording, each, intercept + slope * each)
        for each in (shown, np.linspace(0, shown[-1], 10 * CURVE_POINTS))
    )
    notes = ["Add up a case's points, and look up the total. Between two values, interpolate."]
    if any(scale.given for scale in scales):
        notes.append("Of the scales that share their predictors, use only the one whose given values the case has.")
    if any(not grouping.is_strata for grouping in model.design.terms.groupings):
        notes.append("The predictions are for a typical group, whose random effects are 0.")
    return Points(table, totals, intercept, slope, model.title("Points"), tuple(notes), tuple(scales), curves)


def _table_of(scales: list[Scale], dates: set[str]) -> pd.DataFrame:
    """A row for each value of each scale. The scales that ``dates`` names count days since 1970."""
    rows = []
    for scale in scales:
        values = pd.to_datetime(scale.values, unit="D") if scale.name in dates and scale.curve else scale.values
        rows += [(scale.name, scale.given, value, points) for value, points in zip(values, scale.points)]
    return pd.DataFrame(rows, columns=["predictor", "given", "value", "points"])


def _too_large() -> StatlinError:
    return StatlinError(
        f"The points would take over {MOST_SCALES} scales or {MOST_ROWS:,} rows. Use equation(), or a smaller model."
    )


def _checked(at: Any, scenarios: Scenarios) -> dict[str, list[float]]:
    if at is not None and not isinstance(at, Mapping):
        raise StatlinError('at= takes the values to show, as in {"age": [20, 40, 60]}.')
    numeric = [each.name for each in _inputs(scenarios) if each.levels is None]
    checked = {}
    for name, values in (at or {}).items():
        if name not in numeric:
            raise StatlinError(f"at= names {name!r}, which is not a numeric predictor.{suggestion(name, numeric)}")
        numbers = pd.to_numeric(np.ravel(values), errors="coerce").astype(float)
        if not len(numbers) or not np.isfinite(numbers).all():
            raise StatlinError(f"at= needs finite numbers for {name!r}; got {values!r}.")
        checked[name] = np.unique(numbers).tolist()
    return checked


def _inputs(scenarios: Scenarios) -> list[Predictor]:
    """What a case is asked for: the predictors that no others settle, and the columns of the offsets."""
    design = scenarios.design
    columns = {each.key for each in scenarios.predictors}
    offsets = [name for name in design.reader.columns_in(*design.terms.offsets) if name not in columns]
    columns.update(offsets)
    inputs = [p for p in scenarios.predictors if isinstance(p.key, str) or not columns >= {*scenarios.reads[p.key]}]
    for name in offsets:
        description = scenarios.description(name)
        users = tuple(v for v, reads in enumerate(scenarios.reads) if name in reads)
        inputs.append(Predictor(name, name, users, description.levels if description.is_factor else None))
    return inputs


def _groups(scenarios: Scenarios) -> list[list[Predictor]]:
    """The inputs, in groups that share no term, so that the groups' points add up."""
    design, inputs = scenarios.design, _inputs(scenarios)
    groups: list[tuple[set[Any], list[Predictor]]] = []
    for predictor in inputs:
        terms: set[Any] = set(scenarios.terms_with(predictor.variables))
        terms.update(node for node in design.terms.offsets if predictor.key in design.reader.columns_in(node))
        linked = [group for group in groups if group[0] & terms]
        members = [member for _, of_group in linked for member in of_group]
        place = groups.index(linked[0]) if linked else len(groups)
        groups = [group for group in groups if not group[0] & terms]
        groups.insert(place, (terms.union(*(of_group for of_group, _ in linked)), [*members, predictor]))
    return [members for _, members in groups]


@dataclass(frozen=True)
class _Tabulator:
    """It finds scales whose points are still in the units of the linear predictor."""

    scenarios: Scenarios
    coef: Array
    wording: Wording
    at: Mapping[str, list[float]]

    def predictor_at(self, setting: Mapping[Any, Any]) -> Array:
        """The linear predictor with some predictors set and the rest typical; NaN where the data leave it open."""
        model = self.scenarios.model
        coordinates = model.estimates.coordinates

        def on_block(block: Any) -> Array:
            eta = coordinates.block(block).predictor(self.coef[None])[0]
            return np.where(coordinates.undetermined(block).any(axis=0), np.nan, eta)

        return self.scenarios.rows(setting, lenient=True).each(on_block)

    def values(self, predictor: Predictor, count: int) -> Sequence[Any]:
        """A factor's levels, or about ``count`` round numbers and the ends of the training range."""
        if predictor.levels is not None or predictor.name in self.at:
            return predictor.levels or self.at[predictor.name]
        description = self.scenarios.description(predictor.name)
        low, high = description.quantile(0), description.quantile(1)
        if low == high or description.levels:
            return sorted({low, high})
        step = round_step(high - low, count)
        inner = np.arange(math.ceil(low / step + 0.25), high / step - 0.25) * step
        return [low, *(float(f"{value:.12g}") for value in inner), high]

    def filled_in(self, main: Predictor, values: Sequence[Any], held: Mapping[Any, Any]) -> Sequence[Any]:
        """A number's values, and more between those from which a straight line would miss its curve."""
        if main.levels or main.name in self.at or len(values) < 3:
            return values
        for _ in range(HALVINGS):
            middles = [_round_middle(low, high) for low, high in itertools.pairwise(values)]
            known, eta = np.split(self.along(main, [*values, *middles], held), [len(values)])
            span = np.fmax.reduce(known) - np.fmin.reduce(known)
            is_missed = np.abs(eta - np.interp(middles, values, known)) > BEND * span + 1e-9
            values = sorted([*values, *itertools.compress(middles, is_missed)])
        return values

    def along(self, main: Predictor, values: Sequence[Any], held: Mapping[Any, Any]) -> Array:
        """The linear predictor at some values of one predictor, with some others held."""
        return self.predictor_at({main.key: values} | {key: [value] * len(values) for key, value in held.items()})

    def scales(self, group: list[Predictor]) -> list[Scale]:
        """A scale for the group's first number, at each combination of the others' values."""
        main = next((each for each in group if each.levels is None), group[0])
        others = [each for each in group if each is not main]
        others_values = [self.values(other, 4) for other in others]
        if math.prod(map(len, others_values)) > MOST_SCALES:
            raise _too_large()
        scales = []
        for cell in itertools.product(*others_values):
            held = {other.key: value for other, value in zip(others, cell)}
            values = self.filled_in(main, self.values(main, 10), held)
            grid = [] if main.levels else np.union1d(values, np.linspace(values[0], values[-1], CURVE_POINTS)).tolist()
            eta, on_grid = np.split(self.along(main, [*values, *grid], held), [len(values)])
            given = [f"{self.wording.name(other)} = {self.wording.value(other, v)}" for other, v in zip(others, cell)]
            words = [self.wording.value(main, value) for value in values]
            if grid and np.isfinite(if_missing := self.along(main, [np.nan], held)).all():  # as with is.na(x)
                values, words, eta = [*values, np.nan], [*words, "missing"], np.r_[eta, if_missing]
            curve = (np.array(grid), on_grid) if grid else None
            scales.append(Scale(self.wording.name(main), ", ".join(given), values, words, eta, curve))
        aliased = self.scenarios.model.aliased
        if len(aliased) and all(np.isfinite(scale.points).sum() < 2 <= len(values) for scale in scales):
            raise StatlinError(
                f"The data cannot tell the points of {main.name} from those of other predictors. "
                f"Take out the {counted(len(aliased), 'redundant column')}: {listing(aliased)}."
            )
        return scales


def _round_middle(low: float, high: float) -> float:
    """A round number near the middle of two."""
    step = round_step(high - low, 5)
    return float(f"{round((low + high) / 2 / step) * step:.12g}")


def _extremes(scales: list[Scale]) -> tuple[float, float]:
    values = np.concatenate([scale.points for scale in scales] + [scale.curve[1] for scale in scales if scale.curve])
    if np.isnan(values).all():
        raise StatlinError(f"The model has no prediction at these values of {scales[0].name}. Give others in at=.")
    return np.nanmin(values), np.nanmax(values)


def _in_points(scale: Scale, low: float, slope: float) -> Scale:
    curve = None if scale.curve is None else (scale.curve[0], (scale.curve[1] - low) / slope)
    return scale._replace(points=(scale.points - low) / slope, curve=curve)


def _predictions(model: Model, wording: Wording, totals: Array, eta: Array) -> pd.DataFrame:
    """What some totals predict. Ordered classes get the probability of each class or a higher one."""
    response, outcome = model.design.response, model.estimates.outcome
    means = model.estimates.means_at(eta)
    if len(response.classes) > 2:
        at_least = np.cumsum(means[::-1], axis=0)[::-1]
        columns = {
            f"P({wording.response} >= {label})": chances for label, chances in zip(response.classes[1:], at_least[1:])
        }
    elif response.classes:
        event = f"{wording.response} = {response.event}"
        columns = {f"P({event})" if outcome.has_probabilities else f"Score for {event}": means[-1]}
    else:
        columns = {f"Mean of {wording.response}": means[0]}
    return pd.DataFrame(columns, pd.Index(totals, name="Total points"))


def round_step(span: float, count: int) -> float:
    """The least of 1, 2 and 5 times a power of ten that covers a span in ``count`` steps."""
    power = 10.0 ** math.floor(math.log10(span / count))
    return next(times * power for times in (1, 2, 5, 10) if times * power * count >= span * (1 - 1e-9))
