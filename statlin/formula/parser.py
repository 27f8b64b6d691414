"""Text to a tree, by R's grammar. Parsing runs nothing."""

import functools
import math
import re
import sys
from typing import Any, NoReturn

from statlin.errors import StatlinError
from statlin.formula.syntax import NAME, Call, Chain, Constant, Name, Node, Prefix, clean_name, names_in, spell

MOST_CHARACTERS = 1_000_000
MOST_NESTING = 50

_TOKEN = re.compile(
    rf"""\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    |(?:[A-Za-z]\w{{0,30}}::)?(?P<name>{NAME})
    |`(?P<quoted>[^`]*)`
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<symbol>%in%|%/?%|\*\*|//|[<>=!]=|&&|\|\||\S))""",
    re.VERBOSE | re.DOTALL,
)
_SPELLINGS = {"**": "^", "&&": "&", "and": "&", "or": "|", "%": "%%", "//": "%/%"}
_LEVELS = ["| ||", "&", "!", "== != < > <= >=", "+ -", "* /", "%in% %% %/%", ":", "unary", "^"]
PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators.split()}
_INFIX = PRECEDENCE.keys() - {"!", "unary"}


def formula_text(formula: Any, wanted: str = 'The formula comes first, as text such as "y ~ x + z"') -> str:
    """A formula as text, whether it was given as text or as a ``formulaic.Formula``."""
    if isinstance(formula, str):
        return formula
    formulaic = sys.modules.get("formulaic")  # whoever has a Formula has imported it
    if formulaic is None or not isinstance(formula, formulaic.Formula):
        raise StatlinError(f"{wanted}; got a {type(formula).__name__}.")
    left = getattr(formula, "lhs", ())
    right = getattr(formula, "rhs", formula)
    if not isinstance(right, formulaic.SimpleFormula) or (left and not isinstance(left, formulaic.SimpleFormula)):
        raise StatlinError("The Formula has several parts. Give one with a response and one set of predictors.")
    responses = [factor for term in left for factor in term.factors]
    if len(responses) > 1:
        raise StatlinError("The Formula has several responses. For counts, write cbind(successes, failures).")
    terms = [":".join(map(_factor_text, term.factors)) for term in right]
    predictors = [term for term in terms if term != "1"] if "1" in terms else ["0", *terms]
    return f"{''.join(map(_factor_text, responses))} ~ {' + '.join(predictors) or '1'}".strip()


def _factor_text(factor: Any) -> str:
    """One of formulaic's factors: a column, a number, or Python code, which it lets stand without ``I()``."""
    if factor.eval_method.value == "lookup":
        return spell(Name(factor.expr))
    node = parse_expression(factor.expr)
    return spell(node if isinstance(node, Call | Name | Constant) else Call("I", (node,)))


def parse(formula: Any) -> tuple[Node | None, Node]:
    """The two sides of a formula. The left one is None if it is empty."""
    formula = formula_text(formula)
    if len(formula) > MOST_CHARACTERS:
        raise StatlinError(f"The formula is longer than {MOST_CHARACTERS:,} characters. Use `.` for all columns.")
    return _parse(formula)


@functools.lru_cache(maxsize=256)
def names_of(formula: str) -> frozenset[str]:
    """The names that a formula looks up, apart from functions."""
    return frozenset(name for side in parse(formula) if side for name in names_in(side))


@functools.lru_cache(maxsize=256)
def _parse(formula: str) -> tuple[Node | None, Node]:
    parser = _Parser(formula)
    left = None if parser.sees("~") else parser.expression()
    parser.expect("~", 'a ~ between the response and the predictors, as in "y ~ x"')
    right = parser.expression()
    parser.expect("", "an operator such as +")
    return None if left is None else _with_single_bars(left), _with_single_bars(right, in_sum=True)


def _with_single_bars(node: Node, in_sum: bool = False) -> Node:
    """A tree with | for each || that means "or". Only a term of the sum can be the random effects (x || g)."""
    match node:
        case Call(function, arguments, keywords):
            named = tuple((keyword, _with_single_bars(value)) for keyword, value in keywords)
            return Call(function, tuple(map(_with_single_bars, arguments)), named)
        case Prefix(operator, operand):
            return Prefix(operator, _with_single_bars(operand, in_sum and operator != "!"))
        case Chain(operators, operands):
            if not in_sum:
                operators = tuple("|" if operator == "||" else operator for operator in operators)
            in_sum = in_sum and operators[0] in ("+", "-")
            return Chain(operators, tuple(_with_single_bars(operand, in_sum) for operand in operands))
    return node


def parse_expression(text: str) -> Node:
    """One expression, with no ~."""
    parser = _Parser(text)
    node = parser.expression()
    parser.expect("", "an operator such as +")
    return _with_single_bars(node)


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text = clean_name(text)
        self.at = 0
        self.depth = 0
        matches = ((match.lastgroup or "", match) for match in _TOKEN.finditer(text))
        self.tokens = [(kind, match[kind], match.start(kind)) for kind, match in matches]
        self.tokens += [("symbol", "", len(text))] * 2  # the end, and one more to look ahead at

    def sees(self, symbol: str, ahead: int = 0) -> bool:
        return self.tokens[self.at + ahead][:2] == ("symbol", symbol)

    def expect(self, symbol: str, wanted: str) -> None:
        if not self.sees(symbol):
            self.fail(wanted)
        self.at += 1

    def fail(self, wanted: str) -> NoReturn:
        kind, token, position = self.tokens[self.at]
        before = self.text[max(position - 40, 0) : position].strip()
        place = f"{token[:30]!r} after {before!r}" if token else "its end"
        message = f"Cannot read the formula: expected {wanted}, but found {place}."
        if kind in ("name", "number"):
            message += " Put a name that has spaces or signs in backticks: `loan size`."
        raise StatlinError(message)

    def operator(self) -> str | None:
        kind, token, _ = self.tokens[self.at]
        token = _SPELLINGS.get(token, token)
        return token if kind in ("symbol", "name") and token in _INFIX else None

    def expression(self, lowest: int = 0) -> Node:
        self.depth += 1
        if self.depth > MOST_NESTING:
            raise StatlinError(f"The formula is nested more than {MOST_NESTING} deep.")
        node = self.operand()
        while (operator := self.operator()) and (level := PRECEDENCE[operator]) >= lowest:
            operators, operands = [], [node]
            while operator and PRECEDENCE[operator] == level:
                self.at += 1
                operators.append(operator)
                operands.append(self.expression(level if operator == "^" else level + 1))  # ^ groups from the right
                operator = self.operator()
            node = Chain(tuple(operators), tuple(operands))
        self.depth -= 1
        return node

    def operand(self) -> Node:
        kind, token, _ = self.tokens[self.at]
        if kind == "symbol" and token not in ("(", "[", "+", "-", "!"):
            self.fail("a name or a number")
        if kind == "number" and not math.isfinite(float(token.rstrip("L"))):
            self.fail("a smaller number")
        self.at += 1
        if kind == "number":
            return Constant(float(token.rstrip("L")))
        if kind == "text":
            return Constant(re.sub(r"\\(.)", r"\1", token[1:-1]))
        if kind == "quoted":
            return Name(clean_name(token))
        if token == "!" or (token == "not" and (self.sees("(") or self.tokens[self.at][0] != "symbol")):
            return Prefix("!", self.expression(PRECEDENCE["!"]))
        if kind == "name":
            return self.call(token, "(", ")") if self.sees("(") else Name(token)
        if token in "+-":
            return Prefix(token, self.expression(PRECEDENCE["unary"]))
        if token == "[":
            self.at -= 1
            return self.call("c", "[", "]")
        inner = self.expression()
        self.expect(")", "a closing )")
        return Prefix("(", inner)

    def call(self, function: str, opening: str, closing: str) -> Node:
        self.expect(opening, opening)
        arguments: list[Node] = []
        keywords = []
        while not self.sees(closing):
            kind, token, _ = self.tokens[self.at]
            if kind == "name" and self.sees("=", ahead=1):
                self.at += 2
                keywords.append((token, self.expression()))
            else:
                arguments.append(self.expression())
            if not self.sees(closing):
                self.expect(",", f"a comma or a closing {closing}")
        self.at += 1
        match function, arguments, keywords:
            case "Q", [Constant(str() as name)], []:
                return Name(clean_name(name))
            case "c", [Call("c"), *_], [] if opening == "[":  # Python's list of lists is a matrix
                function = "rbind"
        return Call(function, tuple(arguments), tuple(keywords))
