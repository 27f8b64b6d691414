"""The design: learned once from the training rows, and replayed on any others."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statlin.data.frames import Frame
from statlin.design.cases import Cases, Roles, positions, product, read_cases
from statlin.design.layout import MOST_COLUMNS, Layout, Shape, lay_out
from statlin.design.levels import codes_among
from statlin.design.reader import Reader
from statlin.design.response import Response
from statlin.design.rows import RowData, Rows
from statlin.errors import MissingFunctionError, StatlinError, agreeing, listing
from statlin.formula.parser import parse_expression
from statlin.formula.syntax import Node, spell
from statlin.formula.terms import Terms, revise
from statlin.formula.values import Basis, Factor, Value, as_numbers, is_missing
from statlin.numerics.blocks.block import Array
from statlin.records import record

MOST_FACTS = 20


@record("design")
@dataclass(frozen=True)
class Design:
    """Everything that turns a frame into blocks. It holds no data."""

    terms: Terms
    reader: Reader
    roles: Roles
    required: tuple[Node, ...]
    response: Response
    levels: tuple[tuple[Any, ...] | None, ...]  # of each variable, the reference first; None for numbers
    shapes: tuple[Shape | None, ...]
    clusters: tuple[Any, ...] | None
    dates: frozenset[str]
    layout: Layout
    centre: Array

    @functools.cached_property
    def predictor_columns(self) -> list[str]:
        """The columns of the data that a prediction needs."""
        return self.reader.columns_in(*self.terms.variables, *self.terms.offsets)

    @functools.cached_property
    def grouping_columns(self) -> list[str]:
        """The columns that random effects or matched sets read."""
        return self.reader.columns_in(*self.terms.group_variables, *self.terms.varying_variables)

    def learned_facts(self) -> list[str]:
        """What a report says of knots, centres and breaks."""
        calls = [(call, learned.describe()) for call, learned in self.reader.learned.items() if callable(learned)]
        facts = [f"{spell(call)}: {words}." for call, words in calls if words]
        return facts if len(facts) <= MOST_FACTS else [*facts[:MOST_FACTS], "equation() has the other transforms."]

    def rows(self, frame: Frame, lenient: bool = False) -> Rows:
        """The rows of a frame that can be predicted. If ``lenient``, an unseen level counts as missing."""
        values, missing = self.reader.read(frame, self.terms.nodes[:-1], lenient)
        for name in self.dates.symmetric_difference(frame.dates).intersection(self.predictor_columns):
            if frame.has(name) and not is_missing(frame.column(name)).all():
                then, now = ("dates", "numbers") if name in self.dates else ("numbers", "dates")
                raise StatlinError(f"{name!r} held {then} in the fit, and holds {now} now. Convert it.")
        usable = ~functools.reduce(np.logical_or, missing.values()) if missing else None
        arrays, offset, usable = self._arrays(values, None, usable, lenient)
        return Rows(self.layout, self.centre, arrays, len(frame), positions(usable), RowData(offset=offset), lenient)

    def cases(self, frame: Frame, roles: Roles | None = None, lenient: bool = False) -> Cases:
        """A frame's cases, as the fit read them or with other ``roles``."""
        required = self.required if roles is None else ()
        return read_cases(frame, self.terms, self.reader, self.roles if roles is None else roles, required, lenient)

    def labelled(self, frame: Frame, cases: Cases, lenient: bool = False, idle: bool = False) -> Rows:
        """Rows with their responses and weights: those that count, or with ``idle`` all that are complete."""
        usable = cases.complete if idle else cases.counted
        arrays, offset, usable = self._arrays(cases.values[:-1], cases.counted, usable, lenient)
        y, trials = self.response.encode(cases.values[-1], cases.prior, frame, cases.counted, lenient)
        if self.response.classes and not self.response.grouped and (lenient or idle):
            usable = product(usable, y >= 0)
        if trials is None and self.response.is_count and self.roles.weight_kind == "totals":
            trials = cases.prior  # a rate's exposure
        if self.response.kind == "binary":
            y = y.astype(float, copy=False)
        cluster = cases.cluster.recoded(self.clusters) if cases.cluster and self.clusters else None
        data = RowData(y, cases.weights, offset, cases.freq, trials, cluster)
        return Rows(self.layout, self.centre, arrays, len(frame), positions(usable), data, lenient)

    def _arrays(
        self, values: list[Value], checked: Array | None, usable: Array | None, lenient: bool
    ) -> tuple[list[Array], Array | None, Array | None]:
        """Variables as bare arrays, the sum of the offsets, and the usable rows less those of unseen levels."""
        arrays = [self.array_of(v, value, lenient, checked) for v, value in enumerate(values[: len(self.levels)])]
        if lenient or checked is not usable:
            for codes, levels in zip(arrays, self.levels):
                if levels is not None and codes.min(initial=0) < 0:
                    usable = product(usable, codes >= 0)
        offsets = [as_numbers(value) for value in values[len(arrays) :]]
        return arrays, functools.reduce(np.add, offsets) if offsets else None, usable

    def array_of(self, variable: int, value: Value, lenient: bool = False, checked: Array | None = None) -> Array:
        """A variable's value as numbers, or as codes among the levels of the fit."""
        levels = self.levels[variable]
        name = self.terms.variable_labels[variable]
        if levels is not None:
            return codes_among(value, levels, name, lenient, checked)
        if not isinstance(value, Factor):
            return value.columns if isinstance(value, Basis) else value
        if (value.codes >= 0).any():
            raise StatlinError(
                f"{name!r} held numbers in the fit, and now holds {listing(value.levels, quote=True)}. "
                "Convert it to numbers."
            )
        return as_numbers(value)

    def __record__(self) -> dict[str, Any]:
        terms, reader = self.terms, self.reader
        return {
            "left_side": None if terms.response is None else spell(terms.response),
            "variables": [spell(node) for node in terms.variables],
            "terms": terms.terms,
            "offsets": [spell(node) for node in terms.offsets],
            "groupings": [spell(grouping.node) for grouping in terms.groupings],
            "intercept": terms.intercept,
            "constant_column": self.layout.intercept,
            "has_large_factor": self.layout.large_term is not None,
            "columns": reader.columns,
            "names": dict(reader.env),
            "functions": list(reader.functions),
            "learned": {spell(call): learned for call, learned in reader.learned.items()},
            "roles": self.roles,
            "required": [spell(node) for node in self.required],
            "response": self.response,
            "levels": self.levels,
            "shapes": self.shapes,
            "dates": sorted(self.dates),
            "centre": self.centre,
        }

    @classmethod
    def __from_record__(cls, fields: Mapping[str, Any], env: Mapping[str, Any]) -> Design:
        def trees(name: str) -> tuple[Node, ...]:
            return tuple(map(parse_expression, fields[name]))

        if lacking := [name for name in fields["functions"] if not callable(env.get(name))]:
            raise MissingFunctionError(
                f"A model file holds no code, and {agreeing(lacking, 'is a function', 'are functions', quote=True)} "
                f"of your own. Use sl.load(path, env={{{lacking[0]!r}: ...}})."
            )
        groupings = [revise(Terms(None, (), (), (), True), f"~ {text}").groupings for text in fields["groupings"]]
        terms = Terms(
            response=parse_expression(fields["left_side"]),
            variables=trees("variables"),
            terms=fields["terms"],
            offsets=trees("offsets"),
            intercept=fields["intercept"],
            groupings=tuple(each for of_term in groupings for each in of_term),
        )
        learned = {parse_expression(call): value for call, value in fields["learned"].items()}
        names = fields["names"] | {name: env[name] for name in fields["functions"]}
        no_rows = Frame({}, pd.RangeIndex(0), fields["columns"])
        subset = [fields["roles"].condition] if fields["roles"].subset else []
        reader = Reader.of((*terms.nodes, *trees("required"), *subset), no_rows, names)
        return cls(
            terms=terms,
            reader=replace(reader, learned=learned),
            roles=fields["roles"],
            required=trees("required"),
            response=fields["response"],
            levels=fields["levels"],
            shapes=fields["shapes"],
            clusters=None,
            dates=frozenset(fields["dates"]),
            layout=lay_out(
                terms, fields["shapes"], fields["constant_column"], 10 * MOST_COLUMNS, fields["has_large_factor"]
            ),
            centre=fields["centre"],
        )


record("shape")(Shape)
