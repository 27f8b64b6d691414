"""A model as one SQL expression. sqlglot quotes the names and levels, and spells the functions for each dialect."""

import functools
import math
from typing import Any

from statlin.core.model import Model
from statlin.core.writer import Writer
from statlin.design.reader import LARGEST
from statlin.errors import MissingExtraError, StatlinError, check_choice
from statlin.export.elementary import REWRITTEN
from statlin.export.written import write
from statlin.formula import algebra
from statlin.formula.syntax import Call, Chain, Constant, Name, Node, Prefix, names_in

try:
    from sqlglot import exp
    from sqlglot.dialects import DIALECT_MODULE_NAMES, Dialect
except ImportError as error:
    raise MissingExtraError("to_sql", "sqlglot", "sql") from error

MOST_CHARACTERS = 100_000_000  # of all the parts that are put together
LONGEST_RUN = 50  # operands in a row; databases limit the depth of an expression, and a run of n is n deep
LARGEST_EXPONENT = 700.0  # beyond it, some databases raise an error for exp

ARITHMETIC = {"+": exp.Add, "-": exp.Sub, "*": exp.Mul}
COMPARISONS = {"==": exp.EQ, "!=": exp.NEQ, "<": exp.LT, "<=": exp.LTE, ">": exp.GT, ">=": exp.GTE}
CONNECTIVES = {"&": exp.And, "|": exp.Or}
FUNCTIONS = {name: getattr(exp, name.title()) for name in "abs floor sign sin cos tan asin acos atan sqrt ln".split()}
FUNCTIONS["ceiling"] = exp.Ceil
Sql = Any  # a tree of sqlglot's


def to_sql(model: Model, dialect: str) -> str | dict[Any, str]:
    """The expression for a model's prediction, or one for each class."""
    check_choice("dialect", dialect, sorted(DIALECT_MODULE_NAMES))
    writer, results = write(model)
    translator = Translator(writer, dialect)
    guard = translator.frozen(translator.condition(algebra.both(*writer.conditions)))
    expressions = {}
    for label, result in results.items():
        sql = translator.number(result)
        expressions[label] = translator.text(_when(guard, sql) if writer.conditions else sql)
    return expressions.get(None, expressions)


class Translator:
    """Numbers are doubles throughout, so that integer columns neither overflow nor divide as integers.

    A function outside its domain gives NULL, where some databases would stop the whole query.
    """

    def __init__(self, writer: Writer, dialect: str) -> None:
        self.writer = writer
        self.dialect = dialect
        self.generator = Dialect.get_or_raise(dialect).generator()
        self.steps: dict[str, str] = {}
        self.calls: dict[int, tuple[Node, str]] = {}  # by identity, which the node that is kept here makes lasting
        self.characters = 0

    def text(self, sql: Sql) -> str:
        """A tree in the dialect."""
        return self.generator.generate(sql, copy=False)

    def frozen(self, sql: Sql) -> str:
        """The text of a tree that is used many times, which is quicker to repeat than the tree."""
        return self.text(exp.Paren(this=sql) if isinstance(sql, exp.Binary) else sql)

    def _step(self, name: str) -> Sql:
        if name not in self.steps:
            self.steps[name] = self.frozen(self.number(self.writer.steps[name]))
        return self._repeated(self.steps[name])

    def _repeated(self, text: str) -> Sql:
        self.characters += len(text)
        if self.characters > MOST_CHARACTERS:
            raise StatlinError("This model is too large to write in SQL. Use save().")
        return exp.Var(this=text)

    def _column(self, name: str) -> Sql:
        if name in self.writer.design.dates:
            raise StatlinError(
                f"{name!r} holds dates or durations, which each database counts in its own way. "
                "Make a column of days or of text from it, and fit to that."
            )
        column = exp.column(name, quoted=True)
        if self.dialect == "sqlite":  # it takes an unknown name in double quotes for text, and so for 0
            return exp.Var(this=column.sql(dialect="mysql"))
        return column

    def _is_text(self, node: Node) -> bool:
        if isinstance(node, Name):
            return self.writer.explicit.kind(node.name) == "text"
        return isinstance(node, Constant) and isinstance(node.value, str)

    def _words(self, node: Node) -> Sql:
        """Text without the spaces around it. Blank text is missing."""
        if isinstance(node, Constant):
            return exp.Literal.string(node.value)
        if not isinstance(node, Name):
            return self.number(node)  # which names the function that SQL does not have
        trimmed = exp.Trim(this=_cast(self._column(node.name), "TEXT"))
        return exp.Nullif(this=trimmed, expression=exp.Literal.string(""))

    def _compared(self, node: Node, others: list[Node]) -> list[Sql]:
        """An expression and those that it is set against, all as text or all as numbers."""
        if any(map(self._is_text, [node, *others])):
            return [self._words(each) for each in [node, *others]]
        whole = [each.value for each in others if isinstance(each, Constant) and isinstance(each.value, int)]
        if isinstance(node, Name) and len(whole) == len(others) and not self._is_logical(node):
            return [self._column(node.name), *map(exp.Literal.number, whole)]  # long identifiers keep their digits
        return [self._operand(each) for each in [node, *others]]

    def _is_logical(self, node: Name) -> bool:
        return self.writer.explicit.kind(node.name) == "logical"

    def _operand(self, node: Node) -> Sql:
        sql = self.number(node)
        return exp.Paren(this=sql) if isinstance(sql, exp.Binary | exp.Neg) else sql

    def number(self, node: Node) -> Sql:
        """An expression as a double. True is 1."""
        if _is_condition(node):
            return self.number(algebra.call("ifelse", node, 1, 0))
        match node:
            case Constant(value):
                return _literal(float(value))
            case Name(name) if name in self.writer.steps:
                return self._step(name)
            case Name(name) if self._is_logical(node):
                return _cast(_cast(self._column(name), "INT"), "DOUBLE")
            case Name(name):
                value = _cast(self._column(name), "DOUBLE")
                is_guarded = algebra.call("is.finite", node) in self.writer.conditions
                return value if is_guarded else _when(_is_finite(self._column(name)), value)
            case Prefix(_, operand):
                return exp.Neg(this=exp.Paren(this=self.number(operand)))
            case Chain(operators, operands):
                return self._arithmetic(operators, operands)
        assert isinstance(node, Call)
        if id(node) not in self.calls:
            self.calls[id(node)] = node, self.frozen(self._call(node))
        return self._repeated(self.calls[id(node)][1])

    def _arithmetic(self, operators: tuple[str, ...], operands: tuple[Node, ...]) -> Sql:
        if operators[0] in "+-" and len(operands) > LONGEST_RUN:
            terms = algebra.summands(Chain(operators, operands))
            return self.number(algebra.total(*(algebra.total(*run) for run in _runs(terms))))
        if operators[0] in REWRITTEN:
            left = Chain(operators[:-1], operands[:-1]) if len(operators) > 1 else operands[0]
            return self.number(REWRITTEN[operators[-1]](left, operands[-1]))
        if operators == ("^",):
            return self._power(*operands)
        is_sum = operators[0] in "+-"
        sql = self.number(operands[0]) if is_sum else self._operand(operands[0])
        for operator, operand in zip(operators, operands[1:]):
            binds_first = is_sum and isinstance(operand, Chain) and operand.operators[0] in "*/"
            right = self.number(operand) if binds_first else self._operand(operand)
            if operator != "/":
                sql = ARITHMETIC[operator](this=sql, expression=right)
                continue
            if not isinstance(operand, Constant):
                right = exp.Nullif(this=right, expression=_literal(0.0))
            sql = exp.Div(this=sql, expression=right, typed=True)
        return sql

    def _power(self, base: Node, exponent: Node) -> Sql:
        power = exp.Pow(this=self._operand(base), expression=self._operand(exponent))
        if isinstance(base, Constant) and float(base.value) > 0:
            return power
        if isinstance(exponent, Constant) and float(exponent.value).is_integer() and float(exponent.value) >= 0:
            return power
        is_whole = algebra.binary(exponent, "==", algebra.call("floor", exponent))
        is_defined = algebra.either(
            algebra.binary(base, ">", 0),
            algebra.both(algebra.binary(base, "<", 0), is_whole),
            algebra.both(algebra.binary(base, "==", 0), algebra.binary(exponent, ">=", 0)),
        )
        return _when(self.condition(is_defined), power)

    def _call(self, node: Call) -> Sql:
        name, arguments = node.function, node.arguments
        if name in self.writer.design.reader.functions:
            raise StatlinError(f"{name} is a function of your own, which SQL does not have. Write it in the formula.")
        if name in REWRITTEN:
            return self.number(REWRITTEN[name](*arguments))
        match name, arguments:
            case "cases", _:
                return self._cases(arguments[::2], arguments[1::2])
            case "ifelse", (test, yes, no):
                branches = [(test, yes), (Prefix("!", test), no)]
                return exp.Case(ifs=[exp.If(this=self.condition(t), true=self.number(v)) for t, v in branches])
            case "choose", (test, yes, otherwise):
                branch = exp.If(this=self.condition(test), true=self.number(yes))
                return exp.Case(ifs=[branch], default=self.number(otherwise))
            case "exp", (x,):
                return exp.Exp(this=self._within_reach(x))
            case "column", (matrix, _):
                return self.number(matrix)
            case _, (x,) if name in FUNCTIONS:
                return FUNCTIONS[name](this=self._in_domain(name, x))
        raise StatlinError(f"{name} cannot be written in SQL. Make a column of its values, and fit to that.")

    def _in_domain(self, function: str, x: Node) -> Sql:
        match function:
            case "ln" | "sqrt":
                return _when(self.condition(algebra.binary(x, ">" if function == "ln" else ">=", 0)), self.number(x))
            case "asin" | "acos":
                return _when(self.condition(algebra.binary(algebra.call("abs", x), "<=", 1)), self.number(x))
        return self.number(x)

    def _within_reach(self, x: Node) -> Sql:
        """An exponent, held where exp neither overflows nor underflows."""
        if not self.writer.steps.keys() >= set(names_in(x)):
            is_far = algebra.binary(algebra.call("abs", x), ">", LARGEST_EXPONENT)
            end = algebra.product(LARGEST_EXPONENT, algebra.call("sign", x))
            return self.number(algebra.call("choose", is_far, end, x))
        # A step is never NULL where it is used, so it does not matter what these make of NULL.
        raised = exp.Greatest(this=self.number(x), expressions=[_literal(-LARGEST_EXPONENT)], ignore_nulls=True)
        return exp.Least(this=raised, expressions=[_literal(LARGEST_EXPONENT)], ignore_nulls=True)

    def _cases(self, tests: tuple[Node, ...], values: tuple[Node, ...]) -> Sql:
        subject = None
        if listed := algebra.equalities(tests):
            subject, *whens = self._compared(*listed)
        else:
            whens = [self.condition(test) for test in tests]
        branches = [exp.If(this=when, true=self.number(value)) for when, value in zip(whens, values)]
        return exp.Case(this=subject, ifs=branches, default=_literal(0.0))

    def condition(self, node: Node) -> Sql:
        """An expression as True, False or NULL."""
        match node:
            case Prefix("!", operand):
                return exp.Not(this=exp.Paren(this=self.condition(operand)))
            case Chain((operator, *_), operands) if operator in CONNECTIVES:
                return _connected(CONNECTIVES[operator], [self.condition(each) for each in operands])
            case Chain((operator,), (left, right)) if operator in COMPARISONS:
                this, other = self._compared(left, [right])
                return COMPARISONS[operator](this=this, expression=other)
            case Chain(("%in%",), (subject, Call(_, listed))):
                this, *values = self._compared(subject, list(listed))
                return exp.In(this=this, expressions=values)
            case Call("is.na", (x,)):
                return exp.Is(this=self._words(x) if self._is_text(x) else self._operand(x), expression=exp.Null())
            case Call("is.finite", (Name(name) as x,)) if not self._is_logical(x):
                return _is_finite(self._column(name))
            case Call("is.finite", (x,)):
                return _is_finite(self._operand(x))
        return exp.NEQ(this=self._operand(node), expression=_literal(0.0))


def _is_condition(node: Node) -> bool:
    if isinstance(node, Chain):
        return node.operators[0] in (*COMPARISONS, *CONNECTIVES, "%in%")
    return node.operator == "!" if isinstance(node, Prefix) else isinstance(node, Call) and node.function == "is.na"


def _connected(connective: Any, conditions: list[Sql]) -> Sql:
    """Conditions joined by AND, or by OR."""
    if len(conditions) > LONGEST_RUN:
        conditions = [_connected(connective, run) for run in _runs(conditions)]
    parts = [exp.Paren(this=each) if isinstance(each, exp.Connector) else each for each in conditions]
    return functools.reduce(lambda left, right: connective(this=left, expression=right), parts)


def _runs(items: Any) -> list[Any]:
    size = max(LONGEST_RUN, math.ceil(len(items) / LONGEST_RUN))
    return [items[start : start + size] for start in range(0, len(items), size)]


def _literal(value: float) -> Sql:
    """A double. Without an exponent, a database would take it for a decimal or an integer."""
    if math.isnan(value):
        return exp.Null()
    digits = repr(min(abs(value), 1e308))
    size = exp.Literal(this=digits if "e" in digits else f"{digits.removesuffix('.0')}e0", is_string=False)
    return exp.Neg(this=size) if value < 0 else size


def _cast(value: Sql, kind: str) -> Sql:
    return exp.Cast(this=value, to=exp.DataType(this=exp.DataType.Type[kind]))


def _is_finite(value: Sql) -> Sql:
    """It fails for NULL, for NaN, and for the blank text that SQLite lets into a column of numbers."""
    return exp.Between(this=value, low=_literal(-LARGEST), high=_literal(LARGEST))


def _when(condition: Sql, value: Sql) -> Sql:
    """A value, or else NULL."""
    return exp.Case(ifs=[exp.If(this=exp.Var(this=condition) if isinstance(condition, str) else condition, true=value)])
