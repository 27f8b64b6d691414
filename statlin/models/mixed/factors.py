"""The random part of a design: each grouping factor's groups, and the columns whose coefficients vary between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statlin.core.writer import Writer
from statlin.data.frames import Frame
from statlin.design.design import Design
from statlin.design.levels import Levels
from statlin.design.rows import Rows
from statlin.errors import StatlinError, listing
from statlin.formula import algebra
from statlin.formula.syntax import Node, label, spell
from statlin.formula.terms import Grouping
from statlin.formula.values import Basis, Value, as_factor
from statlin.models.mixed.terms import RandomTerm
from statlin.numerics.blocks.block import Array
from statlin.numerics.linalg import invert_upper, triangle
from statlin.numerics.mixed.groups import Groups
from statlin.records import record

MOST_EFFECTS = 20  # of one row, over all the grouping factors
FARTHEST = 10_000  # interquartile ranges from the median, for a value of a random slope's variable
NEW = -1  # the code of a group that the fit has not seen


@record("grouping_factor")
@dataclass(frozen=True, eq=False)
class GroupingFactor:
    """One way of grouping the rows. Each combination of its variables' values that occurs is a group."""

    name: str
    terms: tuple[RandomTerm, ...]
    levels: tuple[tuple[Any, ...], ...]  # of each of its variables
    cells: Array  # a row for each variable, with every group's position among its levels
    effects: tuple[str, ...]
    blocks: tuple[int, ...]  # the sizes of the runs of effects that are correlated
    whitening: Array  # takes the columns of Z to the solver's, which are of size 1 and uncorrelated within a run

    @property
    def size(self) -> int:
        """The number of groups."""
        return self.cells.shape[1]

    def grouping(self, design: Design) -> Grouping:
        """The first of its terms in the formula."""
        return design.terms.groupings[self.terms[0].position]

    def labels(self, design: Design) -> pd.Index:
        """The name of each group."""
        parts = []
        for node, levels, codes in zip(self.grouping(design).factors, self.levels, self.cells):
            values = pd.Index(levels, name=label(node), tupleize_cols=False)
            if label(node) in design.dates:
                values = pd.to_datetime(values, unit="D")
            parts.append(values.take(codes))
        return parts[0] if len(parts) == 1 else pd.MultiIndex.from_arrays(parts)

    def columns(self, design: Design, values: dict[Node, Value], rows: Rows) -> Array:
        """Its part of Z in the solver's coordinates."""
        return self.whitening @ np.concatenate([term.columns(design, values, rows) for term in self.terms])

    def written_columns(self, writer: Writer) -> list[Node]:
        """Its part of Z in the data's units, as expressions."""
        columns = []
        for term in self.terms:
            layout = term.layout(writer.design)
            variables = list(zip(writer.design.terms.groupings[term.position].effects.variables, term.levels))
            for unit in np.eye(len(layout.names)):
                columns.append(
                    algebra.total(unit[0] if layout.intercept else 0, *writer.terms(layout, variables, unit))
                )
        return columns

    def written_tests(self, writer: Writer) -> list[Node]:
        """For each group, whether a row is in it."""
        groups = [[levels[code] for levels, code in zip(self.levels, cell)] for cell in self.cells.T]
        return writer.group_tests(self.grouping(writer.design).factors, groups)

    def codes(self, design: Design, values: dict[Node, Value]) -> Array:
        """The group of each row, or `NEW`."""
        codes = []
        for node, levels in zip(self.grouping(design).factors, self.levels):
            factor = as_factor(values[node])
            recoded = factor.recoded(levels, unseen=NEW)
            if (recoded == NEW).all():
                _check_same_type(label(node), factor.levels, levels)
            codes.append(recoded)
        if len(codes) == 1:
            return codes[0]
        ranges = [pd.RangeIndex(len(levels)) for levels in self.levels]
        return self._known_cells.get_indexer(pd.MultiIndex(ranges, codes))

    def without(self, effects: Sequence[int], columns: Array) -> tuple[GroupingFactor, Array]:
        """The factor and its ``columns`` of Z, without some effects. It serves for a refit, not for new rows."""
        kept = np.setdiff1d(np.arange(len(self.effects)), effects)
        sizes = np.bincount(np.repeat(np.arange(len(self.blocks)), self.blocks)[kept])
        blocks = sizes[sizes > 0].tolist()
        names = [self.effects[k] for k in kept]
        raw = np.linalg.inv(self.whitening)[kept] @ columns
        whitening = _whitening(raw, blocks, names, self.name)
        return replace(self, effects=tuple(names), blocks=tuple(blocks), whitening=whitening), whitening @ raw

    @cached_property
    def _known_cells(self) -> pd.MultiIndex:
        return pd.MultiIndex([pd.RangeIndex(len(levels)) for levels in self.levels], list(self.cells))


def _check_same_type(name: str, given: Sequence[Any], known: Sequence[Any]) -> None:
    """Labels that were numbers and are now text, or the reverse, would all pass for new groups."""
    was_text = isinstance(known[0], str)
    texts, numbers = (known, given) if was_text else (given, known)
    labels = pd.Index([each for each in texts if isinstance(each, str)], dtype=object)
    is_number = pd.to_numeric(labels, errors="coerce").isin([each for each in numbers if not isinstance(each, str)])
    if is_number.any():
        then, now = ("text", "numbers") if was_text else ("numbers", "text")
        raise StatlinError(
            f"{name!r} held {then} in the fit and holds {now} now, so groups such as {labels[is_number][0]} are not "
            "recognised. Convert it."
        )


@dataclass(frozen=True)
class Membership:
    """For each grouping factor, the rows' values of Z and their groups."""

    columns: tuple[Array, ...]
    codes: tuple[Array, ...]

    def __getitem__(self, rows: Any) -> Membership:
        return Membership(tuple(each[:, rows] for each in self.columns), tuple(each[rows] for each in self.codes))


def with_groups(
    factors: Sequence[GroupingFactor], design: Design, frame: Frame, rows: Rows, all_new: bool = False
) -> Rows:
    """Rows with their `Membership`, less those that lack a value for it. With ``all_new``, no group is looked up."""
    nodes = [node for node in design.terms.varying_variables if node not in design.terms.variables]
    if not all_new:
        nodes += design.terms.group_variables
        for name in design.reader.columns_in(*design.terms.group_variables):
            if not frame.has(name):
                raise StatlinError(
                    f"The data have no column {name!r}, which names the groups. To do without it, pass "
                    'random="average" (the mean over all groups) or random="zero" (a typical group).'
                )
    read, missing = design.reader.read(frame, nodes, rows.lenient, idle=None if rows.used is None else ~rows.mask)
    values = dict(zip(nodes, read))
    columns = tuple(factor.columns(design, values, rows) for factor in factors)
    lacking = np.any([*missing.values(), *(np.isnan(each.sum(axis=0)) for each in columns)], axis=0)[rows.selector]
    if lacking.any():
        rows = rows.chosen(np.flatnonzero(~lacking))
    codes = tuple(np.full(rows.size, NEW) if all_new else factor.codes(design, values) for factor in factors)
    return replace(rows, data=rows.data._replace(groups=Membership(columns, codes)))


def learn_factors(design: Design, frame: Frame, rows: Rows) -> tuple[tuple[GroupingFactor, ...], Membership]:
    """The grouping factors of the training rows, and the membership of those rows."""
    nodes = [*design.terms.varying_variables, *design.terms.group_variables]
    values = dict(zip(nodes, design.reader.read(frame, nodes, lenient=True)[0]))
    by_factor: dict[frozenset[Node], list[RandomTerm]] = {}
    for position, grouping in enumerate(design.terms.groupings):
        term = RandomTerm.learn(design, position, values, rows, frame.is_fold)
        by_factor.setdefault(frozenset(grouping.factors), []).append(term)
    width = sum(len(term.layout(design).names) for terms in by_factor.values() for term in terms)
    if width > MOST_EFFECTS:
        raise StatlinError(
            f"The formula gives each row {width:,} random effects, and the limit is {MOST_EFFECTS}. "
            "For a factor f with many levels, (1 | g) + (1 | g:f) has two variances in place of (f | g)'s many."
        )
    learned = [_learn_factor(design, terms, values, rows, frame.is_fold) for terms in by_factor.values()]
    factors, columns, codes = zip(*learned)
    return factors, Membership(columns, codes)


def _learn_factor(
    design: Design, terms: list[RandomTerm], values: dict[Node, Value], rows: Rows, is_fold: bool
) -> tuple[GroupingFactor, Array, Array]:
    """A factor, with the used rows' columns and groups."""
    grouping = design.terms.groupings[terms[0].position]
    levels, variables = [], []
    for node in grouping.factors:
        if isinstance(values[node], Basis):
            raise StatlinError(f"{label(node)} makes several columns, so it cannot name groups.")
        factor = as_factor(values[node])
        groups, present = Groups.of(factor.codes[rows.selector], len(factor.levels))
        levels.append(factor.levels if groups.size == len(factor.levels) else tuple(factor.levels[k] for k in present))
        variables.append(groups)
        if factor.is_text and not is_fold:
            Levels(levels[-1], np.ones(groups.size)).check_spelling(label(node))
    groups = Groups.crossing(variables)
    if groups.size < 2:
        raise StatlinError(
            f"{grouping.label!r} has only one level, {listing([each[0] for each in levels], quote=True)}, in the rows "
            f"that are used, so there is no variation between groups to estimate. Take {spell(grouping.node)} out."
        )
    effects: list[str] = []
    blocks: list[int] = []
    for term in terms:
        names = term.layout(design).names
        effects += names
        blocks += [len(names)] if design.terms.groupings[term.position].correlated else [1] * len(names)
    if repeated := [name for k, name in enumerate(effects) if name in effects[:k]]:
        raise StatlinError(
            f"The formula lets {listing(repeated)} vary by {grouping.label} twice, and the data cannot tell the two "
            f"variances apart. A term has an intercept unless it starts with 0, as in (0 + x | {grouping.label})."
        )
    columns = np.concatenate([term.columns(design, values, rows) for term in terms])[:, rows.selector]
    if not is_fold:
        _check_extremes(columns, effects, grouping.label)
    whitening = _whitening(columns, blocks, effects, grouping.label)
    cells = np.array([each.codes[groups.members] for each in variables])
    learned = GroupingFactor(
        grouping.label, tuple(terms), tuple(levels), cells, tuple(effects), tuple(blocks), whitening
    )
    return learned, whitening @ columns, groups.codes


def _check_extremes(columns: Array, effects: list[str], groups: str) -> None:
    """Refuse a value that dwarfs a slope's others: it gives the likelihood a false maximum at a variance of zero."""
    for column, effect in zip(columns, effects):
        if effect == "(Intercept)":
            continue
        distinct = np.unique(column)
        lower, median, upper = distinct[len(distinct) * np.arange(1, 4) // 4]
        extreme = distinct[np.abs(distinct - median).argmax()]
        distance, spread = abs(extreme - median), upper - lower
        is_rounding = spread <= 1e-13 * distance
        if distance > FARTHEST * spread and not is_rounding:
            raise StatlinError(
                f"{effect} has the value {extreme:g}, far beyond its usual {lower:g} to {upper:g}, and that would "
                f"decide its slopes by {groups}. If it is a code for a missing value, replace it by NaN; if it is "
                "real, put the variable on a log scale."
            )


def _whitening(columns: Array, blocks: list[int], effects: list[str], groups: str) -> Array:
    """Any basis of a run of correlated effects gives the same model, so the solver gets an orthonormal one."""
    whitening = np.zeros((len(columns), len(columns)))
    lengths = np.sqrt(np.einsum("kn,kn->k", columns, columns))
    for end, size in zip(np.cumsum(blocks), blocks):
        run = slice(end - size, end)
        root = lengths[run, None] if size == 1 else triangle(columns[run].T)
        pivots = np.pad(root.diagonal(), (0, size - len(root)))
        if (redundant := np.abs(pivots) <= 1e-11 * lengths[run]).any():
            raise StatlinError(
                f"The data cannot identify the effect of {effects[run][redundant.argmax()]} by {groups}: its column is "
                "zero, or is determined by those before it. Take it out of the random part."
            )
        whitening[run, run] = (invert_upper(root) * np.sign(pivots)).T * np.sqrt(columns.shape[1])
    return whitening
