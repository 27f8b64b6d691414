"""What estimates and outcomes use to write themselves out, as named expressions in the data's columns."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product as combinations
from typing import Any

import numpy as np
lazy from scipy import sparse

from statlin.design.design import Design
from statlin.design.explicit import Explicit
from statlin.design.layout import Layout, Part
from statlin.formula import algebra
from statlin.formula.algebra import among, both, call, product, summands, total
from statlin.formula.syntax import Call, Chain, Name, Node
from statlin.formula.transforms import OrthogonalPolynomials, Powers, Spline
from statlin.numerics.blocks.block import Array
from statlin.numerics.blocks.coordinates import UNDETERMINED, Coordinates

NodeWithLevels = tuple[Node, Sequence[Any] | None]  # with its levels, or None for numbers


@dataclass(frozen=True)
class Writer:
    """It gathers the steps of an equation, and the conditions under which the model has a prediction."""

    design: Design
    coordinates: Coordinates
    explicit: Explicit
    digits: int | None = None  # the significant digits of a coefficient; None for all
    suffix: str = ""  # for the names of the steps, where a model is made of several
    steps: dict[str, Node] = field(default_factory=dict)
    conditions: dict[Node, None] = field(default_factory=dict)
    variables: dict[Node, list[Node]] = field(default_factory=dict)  # those in use, each with its levels' tests

    def named(self, name: str, node: Node) -> Node:
        """Make an expression a step of its own, under a name that nothing else has."""
        name += self.suffix
        while name in self.steps or name in self.design.reader.columns:
            name += "_"
        self.steps[name] = node
        return Name(name)

    def require(self, condition: Node) -> None:
        """Give no prediction unless a condition holds."""
        self.conditions[condition] = None

    def rounded(self, number: float) -> float:
        """A coefficient with the digits that were asked for."""
        return float(number if self.digits is None else f"{number:.{self.digits}g}")

    def require_determined(self) -> None:
        """Give no prediction for a row that breaks the relation by which a column was redundant."""
        exact = replace(self, digits=None)
        for relation in self.coordinates.null.T:
            size = call("abs", exact.centred(np.where(np.abs(relation) > 1e-13 * np.abs(relation).max(), relation, 0)))
            self.require(algebra.binary(size, "<=", UNDETERMINED))

    def linear(self, coef: Array) -> Node:
        """The product of the design's row with coefficients in the solver's coordinates."""
        columns = sparse.eye_array(len(self.coordinates.centre), format="csr")
        return self.centred(self.coordinates.rows(columns) @ coef)

    def centred(self, coef: Array) -> Node:
        """The product of the design's centred row with some coefficients."""
        design, centre = self.design, self.coordinates.centre
        constant = coef[0] if design.layout.intercept else 0.0
        writer = self
        if self.digits is not None and (size := np.abs(coef) @ np.abs(centre)) > 0:  # what cancels needs more digits
            lost = math.log10(1 + size / max(abs(constant), 1))
            writer = replace(self, digits=min(self.digits + int(lost), 17))
        variables = list(zip(design.terms.variables, design.levels))
        terms = writer.terms(design.layout, variables, coef)
        return total(writer.rounded(constant - coef @ centre), *terms)

    @property
    def offset(self) -> Node:
        """The sum of the offsets."""
        return total(*(self._columns((node, None), np.ones(1)) for node in self.design.terms.offsets))

    def terms(self, layout: Layout, variables: Sequence[NodeWithLevels], coef: Array) -> list[Node]:
        """The summands of a layout's columns times their coefficients, without the intercept."""
        terms = []
        for span, parts in zip(layout.spans, layout.parts):
            widths = [len(part.suffixes) for part in parts]
            widest = int(np.argmax(widths))
            by_cell = np.moveaxis(coef[span].reshape(widths, order="F"), widest, -1)
            others = [part for k, part in enumerate(parts) if k != widest]
            for cell in combinations(*map(range, by_cell.shape[:-1])):
                inner = self._part(parts[widest], variables, by_cell[cell])
                outer = [self._part(part, variables, _unit(len(part.suffixes), k)) for part, k in zip(others, cell)]
                terms += [functools.reduce(_times, outer, summand) for summand in summands(inner)]
        return terms

    def _part(self, part: Part, variables: Sequence[NodeWithLevels], weights: Array) -> Node:
        """A weighted sum of one variable's columns in a term."""
        if part.matrix is not None:
            weights = weights @ part.matrix
        elif part.first_level:
            weights = np.r_[0.0, weights]
        return self._columns(variables[part.variable], weights)

    def _columns(self, variable: NodeWithLevels, weights: Array) -> Node:
        """A weighted sum of a variable's columns, or of the indicators of all its levels."""
        node, levels = variable
        if levels is not None:
            return algebra.cases(self._tests(node, levels), map(self.rounded, weights))
        node = self.explicit.unwrapped(node)
        transform = self.design.reader.learned.get(node)
        if isinstance(node, Call) and isinstance(transform, Spline | OrthogonalPolynomials | Powers):
            return transform.written(self._number(node.arguments[0]), weights, self.rounded)
        if isinstance(node, Call) and node.function == "cbind":
            columns = [self._number(argument) for argument in node.arguments]
        elif len(weights) > 1:  # from a function of the user's own
            columns = [call("column", self._number(node), k + 1) for k in range(len(weights))]
        else:
            columns = [self._number(node)]
        return total(*(product(self.rounded(weight), column) for weight, column in zip(weights, columns)))

    def _number(self, node: Node) -> Node:
        number = self.explicit.number(node)
        self.require(call("is.finite", number))
        return number

    def _tests(self, node: Node, levels: Sequence[Any]) -> list[Node]:
        if node not in self.variables:
            self.explicit.note_levels(node, levels)
            self.variables[node] = [self.explicit.test(node, level) for level in levels]
            self.require(among(self.variables[node]))
        return self.variables[node]

    def group_tests(self, nodes: Sequence[Node], groups: Sequence[Sequence[Any]]) -> list[Node]:
        """For each group, whether some variables are at its levels. A row must be in one of the groups."""
        for node, levels in zip(nodes, zip(*groups)):
            self.explicit.note_levels(node, levels)
        tests = [both(*map(self.explicit.test, nodes, levels)) for levels in groups]
        self.require(among(tests))
        return tests


def _unit(size: int, position: int) -> Array:
    return np.eye(1, size, position)[0]


def _times(left: Node, right: Node) -> Node:
    """A product, with the factors of its left side kept in line."""
    if isinstance(left, Chain) and set(left.operators) == {"*"}:
        return product(*left.operands, right)
    return product(left, right)
