"""A formula's variables as explicit expressions in the columns, with all that was learned from the data written in."""

import itertools
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from statlin.data.frames import Frame
from statlin.design.reader import Reader
from statlin.errors import StatlinError
from statlin.formula import algebra
from statlin.formula.algebra import FALSE, MISSING, TRUE, among, binary, both, call, either, opposite
from statlin.formula.evaluate import COMPARISONS, listed_name
from statlin.formula.factors import MISSING_LEVEL, Labels, combine, labels_for
from statlin.formula.syntax import Call, Chain, Constant, Name, Node, Prefix, children, label
from statlin.formula.transforms import Intervals, Scaling
from statlin.formula.values import as_level, plain

FACTORS = ("factor", "as.factor", "as.character", "ordered", "droplevels")
RECODINGS = (*FACTORS, "C", "relevel", "I", "offset")  # unless they list levels, these change no value
R_NAMES = {"minimum": "pmin", "maximum": "pmax", "where": "ifelse", "ceil": "ceiling", "as.integer": "trunc"}
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
TRUTHS = {"TRUE": 1.0, "True": 1.0, "FALSE": 0.0, "False": 0.0}


@dataclass(frozen=True)
class Explicit:
    """A number becomes an expression, and a factor a test for each of its levels."""

    reader: Reader
    levels: dict[str, Sequence[Any]]  # of the columns that are factors
    _kinds: dict[str, str] = field(default_factory=dict, init=False)  # asked for once for every level

    def note_levels(self, node: Node, levels: Sequence[Any]) -> None:
        """Take a variable's levels for those of its column, if it is just a column and they were not known."""
        node = self.unwrapped(node)
        if isinstance(node, Name):
            self.levels.setdefault(node.name, tuple(dict.fromkeys(levels)))

    def kind(self, column: str) -> str:
        """Whether a column holds "text", a "logical" or a "number"."""
        if not (levels := self.levels.get(column, ())):
            return "number"
        if column not in self._kinds:
            has_text = any(isinstance(level, str) for level in levels)
            self._kinds[column] = "text" if has_text else "logical" if isinstance(levels[0], bool) else "number"
        return self._kinds[column]

    def number(self, node: Node) -> Node:
        """A variable that has one number, or True or False, for each row."""
        node = self.unwrapped(node)
        if self._is_constant(node):
            return Constant(float(self._constant(node)))
        if self._has_labels(node):  # within as.numeric()
            levels = self._levels(node)
            tests = [self.test(node, level) for level in levels]
            values = [TRUTHS[level] if level in TRUTHS else float(level) for level in levels]
            return call("ifelse", among(tests), algebra.cases(tests, values), MISSING)
        match node:
            case Prefix(sign, operand):
                return Prefix(sign, self.number(operand))
            case Chain((comparison,), (left, right)) if comparison in COMPARISONS:
                return self._comparison(comparison, left, right)
            case Chain((*before, "%in%"), (*operands, members)):
                return self._membership(Chain(tuple(before), tuple(operands)) if before else operands[0], members)
            case Chain(operators, operands):
                return Chain(operators, tuple(map(self.number, operands)))
            case Call():
                return self._call(node)
        return node

    def _call(self, node: Call) -> Node:
        if node.function in self.reader.functions:
            keywords = tuple((keyword, self._argument(value)) for keyword, value in node.keywords)
            return Call(node.function, tuple(map(self._argument, node.arguments)), keywords)
        learned, name = self.reader.learned.get(node), listed_name(node)
        first = children(node)[0]
        if isinstance(learned, Scaling):
            centred = algebra.difference(self.number(first), learned.centre)
            return centred if learned.scale == 1 else binary(centred, "/", learned.scale)
        if isinstance(learned, Intervals):
            tests = learned.tests(self.number(first))
            return call("ifelse", either(*tests), algebra.cases(tests, range(1, len(tests) + 1)), MISSING)
        if name == "is.na":
            return self.missing(first)
        arguments = [self.number(each) for each in self._in_order(node)]
        match name, arguments:
            case "as.numeric" | "as.double", [x]:
                return binary(1, "*", x)
            case "square", [x]:
                return binary(x, "^", 2)
            case "exp2", [x]:
                return binary(2, "^", x)
            case "power", [x, exponent]:
                return binary(x, "^", exponent)
            case "clip", [x, low, high]:
                return call("pmin", call("pmax", x, low), high)
        if learned is not None or name in ("cbind", "rbind"):
            raise StatlinError(f"{label(node)} has several columns, and cannot be written inside another function.")
        return call(R_NAMES.get(name, name.replace("arc", "a")), *arguments)

    def _argument(self, node: Node) -> Node:
        """What a function of the user's own is given."""
        if not self._is_constant(node):
            return node if self._has_labels(node) else self.number(node)
        values = [
            Constant(value if isinstance(value, str) else float(value)) for value in combine(self._constant(node))
        ]
        return values[0] if len(values) == 1 else call("c", *values)

    @staticmethod
    def _in_order(node: Call) -> list[Node]:
        """A call's arguments, with the named ones in their places."""
        order = ("test", "x", "yes", "no", "base", "digits")
        named = sorted(node.keywords, key=lambda pair: order.index(pair[0].lower()))
        return [*node.arguments, *(value for _, value in named)]

    def _comparison(self, comparison: str, left: Node, right: Node) -> Node:
        if not (self._has_labels(left) or self._has_labels(right)):
            return binary(self.number(left), comparison, self.number(right))
        if self._is_constant(left):
            mirrored = comparison.translate(str.maketrans("<>", "><"))
            return self._comparison(mirrored, right, left)
        if not self._is_constant(right):
            if comparison in ORDERINGS or not (isinstance(left, Name) and isinstance(right, Name)):
                raise StatlinError(f"The comparison of {label(left)} with {label(right)} cannot be written out.")
            return binary(left, comparison, right)
        level = self._constant(right)
        if comparison not in ORDERINGS:
            answer = self.test(left, level) if comparison == "==" else opposite(self.test(left, level))
            return answer if isinstance(left, Name) else call("ifelse", self.missing(left), MISSING, answer)
        levels = list(self._levels(left))
        if not levels:  # a date
            return binary(self.number(left), comparison, Constant(level))
        place = levels.index(as_level(level, levels))
        tests = [self.test(left, each) for each in levels]
        chosen = [test for k, test in enumerate(tests) if ORDERINGS[comparison](k, place)]
        return call("ifelse", among(tests), either(*chosen), MISSING)

    def _membership(self, node: Node, listed: Node) -> Node:
        values = combine(self._constant(listed))
        is_listed = either(*(self.test(node, value) for value in values if not pd.isna(value)))
        if any(map(pd.isna, values)):
            return either(self.missing(node), is_listed)
        return both(opposite(self.missing(node)), is_listed)

    def test(self, node: Node, level: Any) -> Node:
        """Whether a variable is at a level."""
        node = self.unwrapped(node)
        if self._is_constant(node):
            value = self._constant(node)
            return MISSING if pd.isna(value) else TRUE if str(plain(value)) == str(plain(level)) else FALSE
        if not isinstance(node, Call) or not self._has_labels(node):
            return self._equals(node, level)
        learned, inner = self.reader.learned.get(node), children(node)[0]
        if self._adds_missing_level(node):
            inner = self._without_missing_level(node)
            if level == MISSING_LEVEL:
                return self.missing(inner)
            return both(opposite(self.missing(inner)), self.test(inner, level))
        if isinstance(learned, Intervals):
            tests = learned.tests(self.number(inner))
            return either(*(test for test, name in zip(tests, learned.labels or ()) if str(name) == str(level)))
        if pairs := self._labels(node):
            return either(*(self.test(inner, value) for value, name in pairs if str(name) == str(plain(level))))
        if node.function == "interaction":
            return either(*(both(*map(self.test, node.arguments, cell)) for cell in _cells(level, len(node.arguments))))
        condition, yes, no = self._in_order(node)
        return call("ifelse", self.number(condition), self.test(yes, level), self.test(no, level))

    def _equals(self, node: Node, level: Any) -> Node:
        if isinstance(node, Name) and self.kind(node.name) == "text":
            return binary(node, "==", Constant(str(plain(level))))
        x, level = self.number(node), plain(level)
        if isinstance(level, str):
            value = TRUTHS.get(level, pd.to_numeric(level, errors="coerce"))
            if np.isnan(value):  # a date, or what a function of the user's own gives
                is_from_user = isinstance(node, Call) and node.function in self.reader.functions
                return (
                    binary(x, "==", Constant(level))
                    if is_from_user or (level[:1].isdigit() and "-" in level)
                    else FALSE
                )
            level = plain(value)
        if isinstance(level, bool):
            return x if level else opposite(x)
        if isinstance(level, float):  # a level stands for the numbers that agree with it to 15 digits
            return binary(call("abs", algebra.difference(x, level)), "<=", float(f"{5e-15 * abs(level):.1g}"))
        return binary(x, "==", Constant(level))

    def missing(self, node: Node) -> Node:
        """Whether a variable has no value."""
        node = self.unwrapped(node)
        if not self._has_labels(node):
            return call("is.na", self.number(node))
        if not isinstance(node, Call):
            return FALSE if self._is_constant(node) else call("is.na", node)
        if self._adds_missing_level(node):
            return FALSE
        if node.function == "interaction":
            return either(*map(self.missing, node.arguments))
        if levels := self._levels(node):
            is_at_a_level = either(*(self.test(node, level) for level in levels))
            return either(self.missing(children(node)[0]), opposite(is_at_a_level))
        return call("is.na", self.test(node, ""))

    def unwrapped(self, node: Node) -> Node:
        """A variable without the parentheses and the calls that change none of its values."""
        match node:
            case Prefix("(" | "+", operand):
                return self.unwrapped(operand)
            case Call(name) if name in RECODINGS and name not in self.reader.functions:
                if not self._labels(node) and not self._adds_missing_level(node):
                    return self.unwrapped(children(node)[0])
        return node

    def _has_labels(self, node: Node) -> bool:
        """Whether a variable's values are levels that are not its numbers."""
        node = self.unwrapped(node)
        if self._is_constant(node):
            return isinstance(self._constant(node), str)
        if isinstance(node, Name):
            return self.kind(node.name) == "text"
        if not isinstance(node, Call) or node.function in self.reader.functions:
            return False
        if listed_name(node) in ("ifelse", "where"):
            return any(map(self._has_labels, self._in_order(node)[1:]))
        if isinstance(learned := self.reader.learned.get(node), Intervals):
            return learned.labels is not None
        return node.function in (*RECODINGS, "addNA", "interaction")

    def _levels(self, node: Node) -> Sequence[Any]:
        """A factor's levels in order, where they are known."""
        node = self.unwrapped(node)
        if isinstance(node, Name):
            return self.levels.get(node.name, ())
        if isinstance(learned := self.reader.learned.get(node), Intervals):
            return learned.labels or ()
        return list(dict.fromkeys(name for _, name in self._labels(node))) if isinstance(node, Call) else ()

    def _labels(self, node: Call) -> list[tuple[Any, Any]]:
        """Each value that a call such as ``factor(x, levels, labels)`` lists, with its label."""
        if isinstance(learned := self.reader.learned.get(node), Labels):
            levels, labels = learned.levels, learned.labels
        else:
            names = ("x", "contr", "levels") if node.function == "C" else ("x", "levels", "labels")
            given = dict(zip(names, node.arguments)) | dict(node.keywords)
            if node.function not in (*FACTORS, "C") or "levels" not in given:
                return []
            levels = combine(self._constant(given["levels"]))
            labels = combine(self._constant(given.get("labels", given["levels"])))
        return list(zip(levels, labels_for(levels, labels)))

    def _adds_missing_level(self, node: Call) -> bool:
        exclude = dict(node.keywords).get("exclude")
        return node.function == "addNA" or (exclude is not None and self._constant(exclude) is None)

    @staticmethod
    def _without_missing_level(node: Call) -> Node:
        if node.function == "addNA":
            return children(node)[0]
        return Call(node.function, node.arguments, tuple(pair for pair in node.keywords if pair[0] != "exclude"))

    def _is_constant(self, node: Node) -> bool:
        if isinstance(node, Name):
            return not self.reader.columns_in(node)
        if node in self.reader.learned:
            return not callable(self.reader.learned[node])
        return all(map(self._is_constant, children(node)))

    def _constant(self, node: Node) -> Any:
        return self.reader.namespace(Frame({}, pd.RangeIndex(0))).constant(node)


def _cells(level: str, count: int) -> list[list[str]]:
    """The ways in which a level of ``interaction``, such as "a.b", can be cut into those of so many factors."""
    pieces = str(level).split(".")
    ends = ([0, *cuts, len(pieces)] for cuts in itertools.combinations(range(1, len(pieces)), count - 1))
    return [[".".join(pieces[start:stop]) for start, stop in itertools.pairwise(each)] for each in ends]
