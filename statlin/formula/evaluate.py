"""Walk a tree over the data. Nothing runs but the listed functions and those that the user gave."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from statlin.errors import StatlinError, suggestion
from statlin.formula.distribution import Distribution
from statlin.formula.factors import LevelsInUse
from statlin.formula.functions import CONSTANTS, FUNCTIONS, OPERATORS, PREFIXES
from statlin.formula.learned import LEARNED
from statlin.formula.rounding import as_typed
from statlin.formula.syntax import (
    Call,
    Chain,
    Constant,
    Name,
    Node,
    Prefix,
    children,
    label,
    names_in,
    with_contrast_quoted,
)
from statlin.formula.values import as_numbers

ROUNDINGS = ("round", "signif", "floor", "ceiling", "ceil", "trunc", "as.integer")
COMPARISONS = ("==", "!=", "<", ">", "<=", ">=")


def is_step(node: Node) -> bool:
    """Whether a node moves only in jumps: a comparison or a rounding."""
    if isinstance(node, Chain):
        return node.operators[-1] in (*COMPARISONS, "%in%", "%/%", "&", "|")
    return isinstance(node, Call) and node.function.removeprefix("np.") in ("cut", "is.na", "sign", *ROUNDINGS)


@dataclass(frozen=True)
class Namespace:
    """Where names lead. Columns and functions are kept apart, so a column called ``log`` hides nothing."""

    column: Callable[[str], Any]
    env: Mapping[str, Any]  # constants and functions; no name here is also a column
    constants: frozenset[str]  # the names that mean R's constants, since no column has them
    functions: Mapping[str, Callable[..., Any]]
    learned: Mapping[Node, Any]
    anchor: Namespace | None = None  # for slopes: the nearby values, from which no step may be crossed

    def evaluate(self, node: Node) -> Any:
        """The value of a variable, or an error that names it."""
        if isinstance(node, Name):
            return self._lookup(node.name)
        for name in names_in(node):
            self._lookup(name)  # a column's own errors need no preface
        with _naming(node):
            return self._value(node)

    def constant(self, node: Node) -> Any:
        """The value of an expression that reads no column, but for summaries that were learned."""
        with _naming(node):
            return self._value(node)

    def learn(self, call: Call, distribution: Distribution | LevelsInUse) -> Any:
        """The transform, or the summary, that a call makes of its first argument's distribution."""
        with _naming(call):
            if not len(distribution.values):
                raise StatlinError("it has no finite values to learn from")
            return self._call(LEARNED[listed_name(call)], call, distribution)

    def distribution(self, call: Call, counts: Any) -> Distribution | LevelsInUse:
        """The distribution of a call's first argument."""
        with _naming(call):
            if not call.arguments:
                raise StatlinError("it needs a variable as its first argument")
            value = self._value(call.arguments[0])
            if listed_name(call) in FUNCTIONS:
                return LevelsInUse.of(value)
            numbers = as_numbers(value)
            is_constant = np.ndim(numbers) == 0 or isinstance(value, tuple)
            return Distribution.of(np.ravel(numbers), None if is_constant else counts)

    def _lookup(self, name: str) -> Any:
        if name in self.env:
            return self.env[name]
        return CONSTANTS[name] if name in self.constants else self.column(name)

    def _unstepped(self, node: Node, anchor: Namespace) -> Any:
        """A step as it is at the anchor. A rounding moves on from there with what it rounds."""
        inner: Node
        match node:
            case Call(function, (first, *_)) if function.removeprefix("np.") in ROUNDINGS:
                inner = Call("as.numeric", (first,))
            case Chain((*_, "%%" | "%/%" as last), operands):
                inner = Chain(node.operators[:-1], operands[:-1]) if len(operands) > 2 else operands[0]
                inner = Chain(("/",), (inner, operands[-1])) if last == "%/%" else inner
            case _:
                return anchor._value(node)
        return anchor._value(node) + as_numbers(self._value(inner)) - as_numbers(anchor._value(inner))

    def _value(self, node: Node) -> Any:
        if self.anchor and (is_step(node) or (isinstance(node, Chain) and node.operators[-1] == "%%")):
            return self._unstepped(node, self.anchor)
        match node:
            case Name(name):
                value = self._lookup(name)
                return as_typed(value) if isinstance(value, np.ndarray) and value.dtype == np.float32 else value
            case Constant(value):
                return value
            case Prefix(operator, operand):
                return PREFIXES[operator](self._value(operand))
            case Call(function) if function in self.functions:
                keywords = {keyword: self._value(value) for keyword, value in node.keywords}
                return self.functions[function](*map(self._value, node.arguments), **keywords)
            case Call() if node in self.learned:
                learned = self.learned[node]
                return learned(self._value(node.arguments[0])) if callable(learned) else learned
            case Call("as.numeric" | "as.double" | "as.integer", (Call("factor" | "as.factor" | "ordered"),)):
                raise StatlinError("in R that gives the levels' positions, not their values. Score them with ifelse")
            case Call("C"):
                return self._call(FUNCTIONS["C"], with_contrast_quoted(node))
            case Call():
                return self._call(FUNCTIONS[listed_name(node)], node)
        if len(node.operators) > 1 and node.operators[0] in COMPARISONS:
            raise StatlinError("comparisons cannot be chained. Join them with &")
        value = self._value(node.operands[0])
        for operator, operand in zip(node.operators, node.operands[1:]):
            value = OPERATORS[operator](value, self._value(operand))
        return value

    def _call(self, function: Callable[..., Any], call: Call, *given: Any) -> Any:
        keywords = {
            "start" if keyword == "from" else keyword.lower().replace(".", "_"): self._value(value)
            for keyword, value in call.keywords
        }
        return function(*given, *map(self._value, call.arguments[len(given) :]), **keywords)


def listed_name(call: Call) -> str:
    """The name under which a call's function is listed."""
    name = call.function.removeprefix("np.").removeprefix("numpy.")
    if name not in FUNCTIONS and name not in LEARNED:
        raise StatlinError(
            f"{call.function} is not a function that formulas know.{suggestion(name, [*FUNCTIONS, *LEARNED])} "
            f"Give your own with env={{{call.function!r}: ...}}"
        )
    return name


def _learns(call: Call) -> bool:
    name = listed_name(call)
    if name in LEARNED and name in FUNCTIONS:  # a factor learns its levels only to pair them with labels
        keywords = dict(call.keywords)
        return "labels" in keywords and "levels" not in keywords and len(call.arguments) == 1
    return name in LEARNED


def learning_rounds(nodes: Iterable[Node], user_functions: Iterable[str]) -> list[list[Call]]:
    """The calls that learn from the data, grouped so that each needs only those of earlier rounds."""
    rounds: dict[int, dict[Call, None]] = {}

    def depth(node: Node) -> int:
        below = max(map(depth, children(node)), default=0)
        if not isinstance(node, Call) or node.function in user_functions:
            return below
        with _naming(node):
            if not _learns(node):
                return below
        rounds.setdefault(below, {})[node] = None
        return below + 1

    for node in nodes:
        depth(node)
    return [list(rounds[level]) for level in sorted(rounds)]


@contextlib.contextmanager
def _naming(node: Node) -> Iterator[None]:
    """Whatever goes wrong inside a call is reported as a fault of that variable."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        reason = re.sub(r"^(_\w+|\S*<lambda>)\(\)", "it", str(error).rstrip("."))
        reason = reason if isinstance(error, StatlinError) else f"check its arguments ({reason})"
        raise StatlinError(f"Cannot compute {label(node)}: {reason}.") from error
