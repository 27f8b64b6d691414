"""The columns whose coefficients vary between groups."""

from typing import Any, NamedTuple

import numpy as np

from statlin.design.design import Design
from statlin.design.layout import Layout, Shape, lay_out
from statlin.design.levels import Levels, codes_among
from statlin.design.rows import Rows
from statlin.formula.syntax import Node, label
from statlin.formula.values import Basis, Factor, Value, as_numbers
from statlin.numerics.blocks.block import Array
from statlin.records import record


@record("random_term")
class RandomTerm(NamedTuple):
    """What was learned of the left side of one ``(x | g)``."""

    position: int  # among the formula's groupings
    levels: tuple[tuple[Any, ...] | None, ...]  # of each variable; None for numbers
    shapes: tuple[Shape | None, ...]

    @classmethod
    def learn(cls, design: Design, position: int, values: dict[Node, Value], rows: Rows, is_fold: bool) -> RandomTerm:
        """A variable that is also in the fixed part is coded as it is there."""
        levels, shapes = [], []
        for node in design.terms.groupings[position].effects.variables:
            of_variable, shape = None, None
            if node in design.terms.variables:
                v = design.terms.variables.index(node)
                of_variable, shape = design.levels[v], design.shapes[v]
            elif isinstance(value := values[node], Factor):
                of_variable = (
                    Levels.of(value, rows.used).present().settled(label(node), None, len(rows), False, is_fold)
                )
                shape = Shape(tuple(map(str, of_variable)), value.contrast)
            elif isinstance(value, Basis):
                shape = Shape(tuple(str(k + 1) for k in range(len(value.columns))))
            levels.append(of_variable)
            shapes.append(shape)
        return cls(position, tuple(levels), tuple(shapes))

    def layout(self, design: Design) -> Layout:
        """Its columns."""
        effects = design.terms.groupings[self.position].effects
        return lay_out(effects, self.shapes, effects.intercept, 10**6)

    def columns(self, design: Design, values: dict[Node, Value], rows: Rows) -> Array:
        """Its part of Z, with a row for each effect and a column for each row of the frame; NaN if missing."""
        arrays = []
        for node, levels in zip(design.terms.groupings[self.position].effects.variables, self.levels):
            if node in design.terms.variables:
                arrays.append(rows.values[design.terms.variables.index(node)])
            elif levels is not None:
                arrays.append(codes_among(values[node], levels, label(node), rows.lenient, rows.mask))
            else:
                value = values[node]
                arrays.append(value.columns if isinstance(value, Basis) else as_numbers(value))
        if not arrays:
            return np.ones((1, rows.size))
        layout = self.layout(design)
        columns = Rows(layout, np.zeros(len(layout.names)), arrays, rows.size).block().full()
        for codes, levels in zip(arrays, self.levels):
            if levels is not None:
                columns[:, codes < 0] = np.nan
        return columns
