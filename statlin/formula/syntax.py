"""The tree of an R expression, and its canonical spelling."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

NAME = r"(?:[A-Za-z_]|[^\s\x00-\x7f“”‘’]|\.(?!\d))(?:[\w.]|[^\s\x00-\x7f“”‘’])*"
# Control characters but for white space, the soft hyphen, spaces of no width, and marks of direction.
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
# As the second argument of C() these name contrasts, whatever columns the data have.
CONTRAST_WORDS = {
    spelling: name for name in ("treatment", "sum", "helmert", "poly", "diff") for spelling in (name, name.title())
} | {"SAS": "SAS"}


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Constant:
    value: float | str


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple[Node, ...]
    keywords: tuple[tuple[str, Node], ...] = ()


@dataclass(frozen=True)
class Prefix:
    """A sign, a negation, or with the operator "(" a pair of parentheses."""

    operator: str
    operand: Node


@dataclass(frozen=True)
class Chain:
    """Operators of one precedence, from the left. It is flat so that a long sum needs no recursion."""

    operators: tuple[str, ...]
    operands: tuple[Node, ...]


Node = Name | Constant | Call | Prefix | Chain


def clean_name(text: str) -> str:
    """A name or a level without the spaces around it, and with one spelling for text that looks the same."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text).replace("\xa0", " "))
    elif not text.isprintable():
        text = _INVISIBLE.sub("", text)
    return text.strip()


def spell(node: Node) -> str:
    """The text of a tree, spaced as R prints it. It parses back to the same tree."""
    match node:
        case Name(name):
            if re.fullmatch(NAME, name):
                return name
            return f"Q({spell(Constant(name))})" if "`" in name else f"`{name}`"
        case Constant(str() as text):
            return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
        case Constant(number):
            return repr(number).removesuffix(".0")
        case Call(function, arguments, keywords):
            named = [f"{keyword} = {spell(value)}" for keyword, value in keywords]
            return f"{function}({', '.join([*map(spell, arguments), *named])})"
        case Prefix("(", operand):
            return f"({spell(operand)})"
        case Prefix(operator, operand):
            return operator + spell(operand)
    gaps = [operator if operator in ("^", ":", "/") else f" {operator} " for operator in node.operators]
    return "".join(gap + spell(operand) for gap, operand in zip(["", *gaps], node.operands))


def label(node: Node) -> str:
    """What a variable is called in tables: a column needs no backticks there."""
    return node.name if isinstance(node, Name) else spell(node)


def with_contrast_quoted(call: Call) -> Call:
    """``C(x, sum)`` as ``C(x, "sum")``, so that the contrast's name is not looked up as a variable."""

    def quoted(node: Node) -> Node:
        return Constant(CONTRAST_WORDS[node.name]) if isinstance(node, Name) and node.name in CONTRAST_WORDS else node

    arguments = (*call.arguments[:1], *map(quoted, call.arguments[1:]))
    return Call(call.function, arguments, tuple((keyword, quoted(value)) for keyword, value in call.keywords))


def children(node: Node) -> tuple[Node, ...]:
    """The trees directly under a node."""
    if isinstance(node, Call) and node.function == "C":
        node = with_contrast_quoted(node)
    match node:
        case Call(_, arguments, keywords):
            return (*arguments, *(value for _, value in keywords))
        case Prefix(_, operand):
            return (operand,)
        case Chain(_, operands):
            return operands
    return ()


def walk(node: Node) -> Iterator[Node]:
    """A node and all under it."""
    yield node
    for child in children(node):
        yield from walk(child)


def names_in(node: Node) -> list[str]:
    """The names that a tree looks up, apart from functions, in order of appearance."""
    if isinstance(node, Name):
        return [node.name]
    return list(dict.fromkeys(each.name for each in walk(node) if isinstance(each, Name)))
