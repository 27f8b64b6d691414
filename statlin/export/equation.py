"""A model's equation, as R code."""

import math
from dataclasses import dataclass, field

from statlin.core.model import Model
from statlin.errors import check_number, listing
from statlin.export.written import write
from statlin.formula import algebra
from statlin.formula.parser import PRECEDENCE
from statlin.formula.syntax import Call, Chain, Constant, Name, Node, Prefix, spell
from statlin.reports import Report, Reportable

ONE_LINE = 80  # characters; a longer sum gets a line for each term
ATOM = max(PRECEDENCE.values()) + 1


@dataclass(frozen=True, repr=False)
class Equation(Reportable):
    """A model written out in full, so that anyone can compute its predictions.

    Attributes
    ----------
    code : str
        The equation as R code. It reads the columns, and assigns the prediction last.

    Examples
    --------
    >>> print(sl.logit("chd ~ age", heart).equation(digits=3).code)
    eta = -3.52 + 0.0641 * age
    probability = plogis(eta)
    """

    code: str
    _title: str = field(repr=False)
    _notes: tuple[str, ...] = field(repr=False)

    def _report(self) -> Report:
        return Report(self._title, [*self.code.splitlines(), "", *self._notes])


def equation(model: Model, digits: int) -> Equation:
    """Write a model's steps, then its results, then what they mean and where they hold."""
    check_number("digits", digits, 1, 17, whole=True)
    writer, results = write(model, int(digits))
    response, outcome = model.design.response, model.estimates.outcome
    noun = "probability" if outcome.has_probabilities else "score" if response.classes else "prediction"
    names = [spell(writer.named(noun if key is None else f"{noun}_{key}", node)) for key, node in results.items()]
    code = "\n".join(_assignment(name, node) for name, node in writer.steps.items())

    if len(names) > 1:
        notes = [f"Each class of {response.name} has its {noun}. The largest is predicted."]
    elif response.classes:
        notes = [f"{names[0]} is that of {response.name} = {response.event}."]
        if not outcome.has_probabilities:
            notes[0] += " That class is predicted where it is 0 or more."
    else:
        notes = [f"{names[0]} is the mean of {response.name}."]
    if dates := [name for name in model.design.predictor_columns if name in model.design.dates]:
        notes.append(f"In days, since 1970 for a date: {listing(dates, 20)}.")
    notes += [f"{name} is a function of your own." for name in model.design.reader.functions]
    conditions = [node for node in writer.conditions if not (isinstance(node, Call) and node.function == "is.finite")]
    if conditions:
        notes += ["The equation holds where:", *(f"    {in_r(node)}" for node in conditions)]
    return Equation(code, model.title(), tuple(notes))


def _assignment(name: str, node: Node) -> str:
    opening, line = f"{spell(Name(name))} = ", in_r(node)
    terms = [term for summand in algebra.summands(node) for term in _without_cases(summand)]
    if len(opening + line) <= ONE_LINE or len(terms) < 2:
        return opening + line
    whole = algebra.total(*terms)
    assert isinstance(whole, Chain)
    later = zip(whole.operators, whole.operands[1:])
    lines = [f"    {sign} {spell(_bracketed(term, PRECEDENCE['*']))}" for sign, term in later]
    return "\n".join([f"{opening}({in_r(whole.operands[0])}", *lines]) + ")"


def _without_cases(node: Node) -> list[Node]:
    """An expression as terms of a sum: one for each of its cases, times the 0 or 1 of its test."""
    if not (isinstance(node, Call) and node.function == "cases"):
        return [node]
    pairs = zip(node.arguments[::2], node.arguments[1::2])
    return [Chain(("*",), (value, test) if isinstance(value, Constant) else (test, value)) for test, value in pairs]


def in_r(node: Node) -> str:
    """An expression as R reads it."""
    return spell(_bracketed(node))


def _bracketed(node: Node, lowest: int = 0) -> Node:
    """A tree with parentheses wherever an operator binds less tightly than ``lowest``."""
    level = ATOM
    match node:
        case Constant(float() as value) if not math.isfinite(value):
            infinity = Name("Inf") if value > 0 else Prefix("-", Name("Inf"))
            return Name("NA") if math.isnan(value) else _bracketed(infinity, lowest)
        case Constant(float() | int() as value) if value < 0:
            level = PRECEDENCE["unary"]
        case Call("cases"):
            terms = [term for summand in _without_cases(node) for term in algebra.summands(summand)]
            return _bracketed(algebra.total(*terms), lowest)
        case Call("column", (matrix, Constant(number))):  # matrix[, number], in the form of a call
            return Call("`[`", (_bracketed(matrix), Name("TRUE"), Constant(number)))
        case Call(function, arguments, keywords):
            named = tuple((keyword, _bracketed(value)) for keyword, value in keywords)
            node = Call(function, tuple(map(_bracketed, arguments)), named)
        case Prefix(operator, operand):
            level = PRECEDENCE["!" if operator == "!" else "unary"]
            node = Prefix(operator, _bracketed(operand, PRECEDENCE["^"]))
        case Chain(operators, (first, *rest)):
            level = PRECEDENCE[operators[0]]
            groups_from_left = operators[0] not in ("^", "==", "!=", "<", ">", "<=", ">=")
            first = _bracketed(first, level if groups_from_left else level + 1)
            node = Chain(operators, (first, *(_bracketed(operand, level + 1) for operand in rest)))
    return Prefix("(", node) if level < lowest else node
