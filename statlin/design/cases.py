"""A frame's cases: its variables, with the counts, weights and clusters that go with them."""

import functools
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from statlin.data.frames import Frame
from statlin.design.reader import Reader
from statlin.design.response import check_amounts
from statlin.errors import StatlinError, listing
from statlin.formula.parser import parse_expression
from statlin.formula.syntax import Name, Node, label
from statlin.formula.terms import Terms
from statlin.formula.values import Basis, Factor, Value, as_factor, as_numbers, is_missing
from statlin.numerics.blocks.block import Array
from statlin.records import record

# The inverse of a measurement's variance; the trials of a proportion or the exposure of a rate; or a survey's.
WeightKind = Literal["precision", "totals", "sampling"]
# A resample's own counts, among its frame's columns: one row for freq, or one for each column of a grouped response.
RESAMPLED = "(resampled)"


@record("roles")
class Roles(NamedTuple):
    """The columns that play a part outside the formula. An array that was given instead is called "(freq)" or so."""

    freq: str | None = None
    weights: str | None = None
    cluster: str | None = None
    strata: str | None = None
    subset: str | None = None  # a condition, in the language of formulas
    weight_kind: WeightKind | None = None
    weight_scale: float = 1.0  # what brings the mean of sampling weights to 1

    @property
    def columns(self) -> list[str]:
        """The columns of counts, weights, clusters and strata."""
        return [name for name in (self.freq, self.weights, self.cluster, self.strata) if name is not None]

    @property
    def is_survey(self) -> bool:
        """Whether standard errors come from a sampling design."""
        return self.weight_kind == "sampling" or self.strata is not None

    @property
    def condition(self) -> Node | None:
        """The subset as a tree."""
        return None if self.subset is None else parse_expression(self.subset)


class Cases(NamedTuple):
    """A frame's variables, response and weights, before levels are known. A mask of None stands for all rows."""

    values: list[Value]  # in the order of ``Terms.nodes``
    freq: Array | None
    prior: Array | None  # the weights as they were given, or rescaled if they are sampling weights
    weights: Array | None  # counts times those weights times trials
    cluster: Factor | None  # each row's cluster; its stratum if there are none; the pair if there are both
    missing: dict[str, Array]  # for each column, the rows of the subset that lack it
    dropped: Array | None  # the rows of the subset that lack any; None if there are none
    complete: Array | None  # in the subset, and lacking nothing
    counted: Array | None  # complete, and with a weight above zero


def read_cases(
    frame: Frame, terms: Terms, reader: Reader, roles: Roles, required: Sequence[Node], lenient: bool = False
) -> Cases:
    """Read everything that a fit needs of a frame."""
    freq = counts_of(frame, roles)
    prior = None if roles.weights is None else amounts(frame, roles.weights, "weights")
    if prior is not None and roles.weight_scale != 1:
        prior = prior * roles.weight_scale
    weights = product(freq, prior)
    wanted = in_subset(frame, reader, roles)
    active = product(wanted, None if weights is None else weights != 0)
    nodes = (*terms.nodes, *map(Name, roles.columns), *required)
    values, missing = reader.read(frame, nodes, lenient, None if active is None else ~active)
    values = values[: len(terms.nodes)]
    if RESAMPLED in frame.columns and len(trials := np.asarray(frame.columns[RESAMPLED])) > 1:
        if isinstance(values[-1], Basis):
            values[-1] = Basis(trials)
        else:
            prior = weights = trials.sum(axis=0)
            values[-1] = trials[0] / np.maximum(prior, 1)
    if isinstance(values[-1], Basis):
        assert terms.response is not None
        for counts in values[-1].columns:
            check_amounts(counts, label(terms.response), frame, whole=True)
        weights = product(weights, values[-1].columns.sum(axis=0))
    if wanted is not None:
        missing = {name: rows & wanted for name, rows in missing.items() if (rows & wanted).any()}
    dropped = functools.reduce(np.logical_or, missing.values()) if missing else None
    complete = product(wanted, None if dropped is None else ~dropped)
    counted = complete if weights is None else product(complete, weights > 0)
    return Cases(values, freq, prior, weights, _clusters(frame, roles), missing, dropped, complete, counted)


def counts_of(frame: Frame, roles: Roles) -> Array | None:
    """How many rows each row stands for."""
    if roles.freq is None:
        return None
    if RESAMPLED not in frame.columns:
        return amounts(frame, roles.freq, "freq")
    cases = np.asarray(frame.columns[RESAMPLED])
    return cases[0] if len(cases) == 1 else cases.any(axis=0).astype(float)


def in_subset(frame: Frame, reader: Reader, roles: Roles) -> Array | None:
    """The rows that meet ``subset=``. As in R, one for which the condition is missing does not."""
    if roles.condition is None:
        return None
    holds = reader.namespace(frame).evaluate(roles.condition)
    if isinstance(holds, Factor | np.ndarray) and is_missing(holds).all():
        return np.zeros(len(frame), dtype=bool)
    if not isinstance(holds, Factor) or not holds.is_logical:
        raise StatlinError('subset= needs True or False for each row: a condition such as "age > 40", or a mask.')
    return holds.mapped(holds.levels, False)


def in_sample(frame: Frame, roles: Roles) -> Array:
    """The rows that belong to a survey's sample: all whose place in its design is known, used or not."""
    absent = np.zeros(len(frame), dtype=bool)
    for name in roles.columns:
        absent |= is_missing(frame.column(name))
    return ~absent


def _clusters(frame: Frame, roles: Roles) -> Factor | None:
    factors = [as_factor(frame.column(name)) for name in (roles.strata, roles.cluster) if name is not None]
    if len(factors) < 2:
        return factors[0] if factors else None
    strata, clusters = factors
    known = (strata.codes >= 0) & (clusters.codes >= 0)
    cells = strata.codes[known].astype(np.int64) * len(clusters.levels) + clusters.codes[known]
    codes_of_known, distinct = pd.factorize(cells, sort=True)
    codes = np.full(len(frame), -1)
    codes[known] = codes_of_known
    pairs = (divmod(cell, len(clusters.levels)) for cell in distinct.tolist())
    return Factor(codes, tuple((strata.levels[s], clusters.levels[c]) for s, c in pairs))


def amounts(frame: Frame, name: str, role: str) -> Array:
    """A column of counts or weights, checked."""
    column = frame.column(name)
    if isinstance(column, Factor) and not column.is_logical:
        raise StatlinError(f"{role}= needs numbers, and {name!r} holds {listing(column.levels, quote=True)}.")
    amounts = as_numbers(column)
    described = name.strip("()") if name.startswith("(") else f"{role}={name!r}"
    check_amounts(amounts, described, frame, whole=role == "freq")
    return amounts


def product(a: Any, b: Any) -> Any:
    """Weights or masks multiplied together, where None stands for ones."""
    if a is None or b is None:
        return b if a is None else a
    return a * b


def positions(mask: Array | None) -> Array | None:
    """The rows of a mask; None if that is all of them."""
    return None if mask is None or mask.all() else np.flatnonzero(mask)
