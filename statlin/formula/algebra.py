"""Build expressions, for writing a model out. They are trees of the formula language, with one more call.

``cases(test, value, test, value, ...)`` is the value whose test holds, or 0 if none does. No two tests hold at once.
"""

import math
from collections.abc import Iterable, Sequence

from statlin.formula.syntax import Call, Chain, Constant, Node, Prefix

Operand = Node | float

ZERO = Constant(0.0)
ONE = Constant(1.0)
MISSING = Constant(math.nan)
TRUE = Chain(("==",), (ONE, ONE))
FALSE = Chain(("==",), (ZERO, ONE))


def as_node(value: Operand) -> Node:
    """A number as a constant."""
    return value if isinstance(value, Node) else Constant(float(value))


def call(function: str, *arguments: Operand) -> Node:
    """A function of some arguments."""
    return Call(function, tuple(map(as_node, arguments)))


def binary(left: Operand, operator: str, right: Operand) -> Node:
    """One operator between two operands."""
    return Chain((operator,), (as_node(left), as_node(right)))


def _signed(node: Node) -> tuple[str, Node]:
    """A summand as its sign and the rest."""
    match node:
        case Constant(float() as value) if value < 0:
            return "-", Constant(-value)
        case Prefix("-", operand):
            return "-", operand
        case Chain(("*", *_), (Constant(float() as value), *rest)) if value < 0 and set(node.operators) == {"*"}:
            return "-", product(-value, *rest)
    return "+", node


def negative(node: Operand) -> Node:
    """Minus an expression."""
    match node := as_node(node):
        case Constant(float() as value):
            return Constant(0.0 - value)
        case Prefix("-", operand):
            return operand
        case Chain(operators, (Constant(float() as value), *rest)) if set(operators) == {"*"}:
            return product(-value, *rest)
    return Prefix("-", node)


def summands(node: Node) -> list[Node]:
    """The terms of a sum, each with its sign."""
    if not (isinstance(node, Chain) and node.operators[0] in "+-"):
        return [node]
    signs = ("+", *node.operators)
    return [operand if sign == "+" else negative(operand) for sign, operand in zip(signs, node.operands)]


def total(*terms: Operand) -> Node:
    """A sum, without its zeros."""
    kept = [term for term in map(as_node, terms) if term != ZERO]
    if len(kept) < 2:
        return kept[0] if kept else ZERO
    signs, rest = zip(*map(_signed, kept[1:]))
    return Chain(signs, (kept[0], *rest))


def difference(left: Operand, right: Operand) -> Node:
    """One expression less another."""
    return total(left, negative(right))


def product(*factors: Operand) -> Node:
    """A product, without its ones."""
    kept = [factor for factor in map(as_node, factors) if factor != ONE]
    if ZERO in kept:
        return ZERO
    if len(kept) > 1 and kept[0] == Constant(-1.0):
        return negative(product(*kept[1:]))
    if len(kept) < 2:
        return kept[0] if kept else ONE
    return Chain(("*",) * (len(kept) - 1), tuple(kept))


def polynomial(x: Node, coefficients: Iterable[float]) -> Node:
    """The sum of each coefficient times a power of x, from the constant up."""
    terms = []
    for degree, coefficient in enumerate(coefficients):
        power = ONE if degree == 0 else x if degree == 1 else binary(x, "^", degree)
        terms.append(product(coefficient, power))
    return total(*terms)


def _connected(operator: str, tests: Iterable[Node], neutral: Node, decisive: Node) -> Node:
    kept = [test for test in tests if test != neutral]
    if decisive in kept:
        return decisive
    if len(kept) < 2:
        return kept[0] if kept else neutral
    return Chain((operator,) * (len(kept) - 1), tuple(kept))


def both(*tests: Node) -> Node:
    """Whether all the tests hold."""
    return _connected("&", tests, TRUE, FALSE)


def either(*tests: Node) -> Node:
    """Whether any of the tests holds."""
    return _connected("|", tests, FALSE, TRUE)


def opposite(test: Node) -> Node:
    """Whether a test fails."""
    return test.operand if isinstance(test, Prefix) and test.operator == "!" else Prefix("!", test)


def cases(tests: Sequence[Node], values: Iterable[Operand]) -> Node:
    """The value whose test holds, or 0."""
    pairs = [(test, value) for test, value in zip(tests, map(as_node, values)) if value != ZERO]
    return Call("cases", tuple(node for pair in pairs for node in pair)) if pairs else ZERO


def equalities(tests: Sequence[Node]) -> tuple[Node, list[Node]] | None:
    """If every test sets the same expression equal to a constant: that expression, and the constants."""
    subjects: set[Node] = set()
    constants: list[Node] = []
    for test in tests:
        match test:
            case Chain(("==",), (subject, Constant() as constant)):
                subjects.add(subject)
                constants.append(constant)
            case _:
                return None
    return (subjects.pop(), constants) if len(subjects) == 1 else None


def among(tests: Sequence[Node]) -> Node:
    """Whether any of the tests holds, with %in% where that says it. The answer may be False in place of missing."""
    listed = equalities(tests)
    return either(*tests) if listed is None else binary(listed[0], "%in%", call("c", *listed[1]))
