"""R's algebra of terms: from a tree to the list of main effects and interactions."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from statlin.errors import StatlinError
from statlin.formula.parser import parse
from statlin.formula.syntax import Call, Chain, Constant, Name, Node, Prefix, label, names_in, spell, walk

MOST_TERMS = 100_000
Term = tuple[int, ...]  # positions among the variables, ascending
GroupingKind = Literal["random", "strata"]


@dataclass(frozen=True)
class Grouping:
    """A term that puts the rows in groups: the random effects ``(x | g)``, or the matched sets ``strata(g)``."""

    factors: tuple[Node, ...]  # each combination of their values is one group
    varying: Node | None = None  # what stands left of the bar; None for matched sets
    correlated: bool = True  # False for ``||``

    @property
    def is_strata(self) -> bool:
        """Whether these are matched sets, rather than random effects."""
        return self.varying is None

    @property
    def label(self) -> str:
        """The name of the groups, such as ``school:class``."""
        return ":".join(map(label, self.factors))

    @cached_property
    def effects(self) -> Terms:
        """The terms whose coefficients vary between the groups."""
        return _Algebra([]).finish(None, self.varying or Constant(1.0))

    @property
    def node(self) -> Node:
        """The term as a formula has it."""
        if self.varying is None:
            return Call("strata", self.factors)
        colons = (":",) * (len(self.factors) - 1)
        groups = Chain(colons, self.factors) if colons else self.factors[0]
        return Prefix("(", Chain(("|" if self.correlated else "||",), (self.varying, groups)))


@dataclass(frozen=True, eq=False)
class Terms:
    """A formula with its operators worked out. A variable is a column or a call; a term is a product of them."""

    response: Node | None
    variables: tuple[Node, ...]
    terms: tuple[Term, ...]
    offsets: tuple[Node, ...]
    intercept: bool
    removed: tuple[Node, ...] = ()  # variables that the formula names only to take them out
    groupings: tuple[Grouping, ...] = ()  # these are not among the variables, the terms or the nodes

    @cached_property
    def variable_labels(self) -> tuple[str, ...]:
        """The name of each variable."""
        return tuple(map(label, self.variables))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The name of each term."""
        return tuple(":".join(self.variable_labels[v] for v in term) for term in self.terms)

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """Everything that is evaluated on the data."""
        return (*self.variables, *self.offsets, *([self.response] if self.response else []))

    @cached_property
    def group_variables(self) -> tuple[Node, ...]:
        """The variables that name groups: those right of a bar, or within ``strata()``."""
        return tuple(dict.fromkeys(node for each in self.groupings for node in each.factors))

    @cached_property
    def varying_variables(self) -> tuple[Node, ...]:
        """The variables whose coefficients vary between groups: those left of a bar."""
        return tuple(dict.fromkeys(node for each in self.groupings for node in each.effects.variables))

    def variables_of(self, term: Term) -> frozenset[Node]:
        """A term in a form that can be compared with those of another formula."""
        return frozenset(self.variables[v] for v in term)

    def spelled(self, term: Term) -> str:
        """A term as a formula has it."""
        return ":".join(spell(self.variables[v]) for v in term)

    def text(self, terms: Iterable[Term] | None = None) -> str:
        """The formula written out, with its own terms or with others of the same variables."""
        products = map(self.spelled, self.terms if terms is None else terms)
        parts = [*products, *map(spell, self.offsets), *(spell(grouping.node) for grouping in self.groupings)]
        right = " + ".join(parts if self.intercept else ["0", *parts]) or "1"
        return f"{spell(self.response) if self.response else ''} ~ {right}".strip()


@functools.lru_cache(maxsize=256)
def expand(formula: str, columns: tuple[str, ...], *, groupings: GroupingKind | None = None) -> Terms:
    """The terms of a formula, in which `.` stands for the columns that neither the response nor a grouping uses.

    ``groupings`` is the kind that the caller can fit: "random" effects or matched "strata". Others are refused.
    """
    left, right = parse(formula)
    used = set(names_in(left)) if left else set()

    def with_dot_for_unused() -> Terms:
        return _Algebra([[Name(column)] for column in columns if column not in used]).finish(left, right)

    terms = with_dot_for_unused()
    for grouping in terms.groupings:
        _check_kind(grouping, groupings)
        used.update(name for factor in grouping.factors for name in names_in(factor))
    if terms.groupings:
        terms = with_dot_for_unused()
    for node in terms.removed:
        if isinstance(node, Call) and node.function == "offset" and node not in terms.offsets:
            raise StatlinError(f"{_brief(node)} cannot be subtracted. Leave it out, or put the sign inside it.")
    return terms


def _check_kind(grouping: Grouping, allowed: GroupingKind | None) -> None:
    text = _brief(grouping.node)
    if grouping.is_strata and allowed != "strata":
        raise StatlinError(f"{text} names matched sets. Fit them with sl.conditional_logit.")
    if not grouping.is_strata and allowed != "random":
        raise StatlinError(f"{text} asks for random effects. Fit them with sl.mixed. For 'or', write I(a | b).")


def revise(old: Terms, formula: str) -> Terms:
    """The terms of an update formula, in which `.` stands for the same side of the old one."""
    left, right = parse(formula)
    algebra = _Algebra([[old.variables[v] for v in term] for term in old.terms] + [[o] for o in old.offsets])
    if Name(".") in walk(right):
        algebra.intercept = old.intercept
        algebra.groupings = dict.fromkeys(old.groupings)
    return algebra.finish(old.response if left is None else _substitute(left, old.response), right)


def _substitute(node: Node, dot: Node | None, inside: bool = False) -> Node:
    match node:
        case Name(".") if dot is not None:
            return Prefix("(", dot) if inside and isinstance(dot, Chain) else dot
        case Call(function, arguments, keywords):
            return Call(function, tuple(_substitute(argument, dot) for argument in arguments), keywords)
        case Prefix(operator, operand):
            return Prefix(operator, _substitute(operand, dot, True))
        case Chain(operators, operands):
            return Chain(operators, tuple(_substitute(operand, dot, True) for operand in operands))
    return node


_Set = dict[Term, None]  # keeps its order


class _Algebra:
    """Works out the operators of one formula. ``dot`` has the variables of each term that `.` stands for."""

    def __init__(self, dot: list[list[Node]]) -> None:
        self.dot = dot
        self.intercept = True
        self.work = 0
        self.groupings: dict[Grouping, None] = {}
        self.groupings_read = 0
        self.positions: dict[Node, int] = {}

    def finish(self, response: Node | None, right: Node) -> Terms:
        products = sorted(self.terms(right, True), key=len)
        nodes = list(self.positions)
        offsets = {i for i, node in enumerate(nodes) if isinstance(node, Call) and node.function == "offset"}
        if any(len(term) > 1 and offsets.intersection(term) for term in products):
            raise StatlinError("An offset cannot be part of an interaction. Add it with +.")
        response_at = self.positions.get(response) if response else None
        terms = [term for term in products if term[0] not in offsets and term != (response_at,)]
        used = {old: new for new, old in enumerate(sorted({v for term in terms for v in term}))}
        if response_at in used:
            raise StatlinError(f"The response {label(nodes[response_at])} cannot be part of an interaction.")
        return Terms(
            response,
            tuple(nodes[v] for v in used),
            tuple(tuple(used[v] for v in term) for term in terms),
            tuple(nodes[term[0]] for term in products if term[0] in offsets),
            self.intercept,
            tuple(node for v, node in enumerate(nodes) if v not in used),
            tuple(self.groupings),
        )

    def term(self, nodes: Iterable[Node]) -> Term:
        return tuple(sorted(self.positions.setdefault(node, len(self.positions)) for node in nodes))

    def terms(self, node: Node, adding: bool) -> _Set:
        match node:
            case Name("."):
                self.count_work(len(self.dot), node)
                return dict.fromkeys(map(self.term, self.dot))
            case Call("strata") | Prefix("(", Chain(("|" | "||",))):
                self.group(node, adding)
                return {}
            case Name() | Call() | Prefix("!"):
                return {self.term([node]): None}
            case Constant(0.0 | 1.0):
                self.intercept = adding == bool(node.value)
                return {}
            case Prefix("-", operand):
                self.terms(operand, not adding)
                return {}
            case Prefix(_, operand):
                return self.terms(operand, adding)
            case Chain(("==" | "!=" | "<" | ">" | "<=" | ">=" | "&", *_)):
                return {self.term([Prefix("(", node)]): None}
            case Chain(("|" | "||", *_)):
                raise StatlinError(
                    f"{_brief(node)}: a formula has no second part. Random effects for sl.mixed go in parentheses, "
                    "as in y ~ x + (1 | g). For 'or', write I(a | b)."
                )
            case Chain(("^",), (base, exponent)):
                return self.power(node, base, exponent, adding)
            case Chain(operators) if not {"%%", "%/%"}.intersection(operators):
                return self.chain(node, adding)
        raise StatlinError(f"{_brief(node)} is not a term. Put arithmetic inside I(), and names in `backticks`.")

    def group(self, node: Node, adding: bool) -> None:
        """Add or remove the groupings that a term stands for."""
        self.groupings_read += 1
        for grouping in _groupings_of(node):
            if adding:
                self.groupings[grouping] = None
            elif grouping in self.groupings:
                del self.groupings[grouping]
            else:
                present = " + ".join(spell(each.node) for each in self.groupings) or "no such terms"
                raise StatlinError(f"Cannot remove {_brief(grouping.node)}: the formula has {present}.")

    def operand(self, node: Node, adding: bool, within: Chain) -> _Set:
        """The terms of one operand. Only a sum may have a grouping among its operands."""
        before = self.groupings_read
        terms = self.terms(node, adding)
        if self.groupings_read > before and within.operators[0] not in "+-":
            raise StatlinError(f"{_brief(within)}: random effects and strata cannot be crossed. Add them with +.")
        return terms

    def chain(self, node: Chain, adding: bool) -> _Set:
        if node.operators[0] not in "+-" and any(isinstance(each, Constant) for each in node.operands):
            raise StatlinError(f"{_brief(node)} is not a term. For arithmetic, write I({_brief(node)}).")
        left = self.operand(node.operands[0], adding, node)
        if not left and node.operators[0] not in "+-" and node.operands[0] != Name("."):
            raise StatlinError(f"{_brief(node)} has no term on its left. To remove a product, write - (a * b).")
        for operator, operand in zip(node.operators, node.operands[1:]):
            right = self.operand(operand, adding != (operator == "-"), node)
            if operator == "+":
                left |= right
            elif operator == "-":
                for term in right:
                    left.pop(term, None)
            elif operator == ":":
                left = self.product(left, right, node)
            elif operator == "*":
                left = left | right | self.product(left, right, node)
            elif operator == "/":
                left |= self.product(_all_of(left), right, node)
            else:
                left = self.product(left, _all_of(right), node)
            if len(left) > MOST_TERMS:
                raise _too_many(node)
        return left

    def power(self, node: Chain, base: Node, exponent: Node, adding: bool) -> _Set:
        result = terms = self.operand(base, adding, node)
        order = exponent.value if isinstance(exponent, Constant) and isinstance(exponent.value, float) else 0.0
        if order % 1 or order < 1 or (len(terms) < 2 and Name(".") not in walk(base)):
            raise StatlinError(
                f"In a formula ^ crosses terms, so {_brief(node)} is not a power. Write I({_brief(node)})."
            )
        for _ in range(min(int(order), len(terms)) - 1):
            result = self.product(terms, result, node)
        if len(result) > MOST_TERMS:
            raise _too_many(node)
        return result

    def product(self, left: _Set, right: _Set, node: Node) -> _Set:
        self.count_work(sum(map(len, left)) * len(right) + sum(map(len, right)) * len(left), node, weight=0.3)
        return dict.fromkeys(tuple(sorted({*a, *b})) for a in left for b in right)

    def count_work(self, work: int, node: Node, weight: float = 1.0) -> None:
        """Count work before it is done, so that a formula that explodes is refused at once."""
        self.work += int(work * weight)
        if self.work > 3 * MOST_TERMS:
            raise _too_many(node)


def _groupings_of(node: Node) -> list[Grouping]:
    """The groupings of one term: ``(1 | a/b)`` stands for ``(1 | a)`` and ``(1 | a:b)``."""
    if Name(".") in walk(node):
        raise StatlinError(f"{_brief(node)} cannot hold a dot. Name its variables.")
    match node:
        case Call(_, (_, *_) as factors, ()):
            return [Grouping(factors)]
        case Prefix(_, Chain((bar,), (varying, groups))):
            effects = _Algebra([]).finish(None, varying)
            nesting = _Algebra([]).finish(None, groups)
            if not (effects.terms or effects.intercept) or effects.offsets or effects.groupings:
                raise StatlinError(f"{_brief(node)} needs 1 or predictors left of its bar, as in (1 | g) or (x | g).")
            if nesting.terms and not (nesting.offsets or nesting.groupings):
                products = [tuple(nesting.variables[v] for v in term) for term in nesting.terms]
                return [Grouping(factors, varying, correlated=bar == "|") for factors in products]
    raise StatlinError(f"{_brief(node)} needs the columns that name the groups, as in (1 | g) or strata(g).")


def _all_of(terms: _Set) -> _Set:
    return {tuple(sorted({v for term in terms for v in term})): None}


def _brief(node: Node) -> str:
    text = spell(node)
    return text if len(text) <= 80 else f"{text[:50]} ... {text[-25:]}"


def _too_many(node: Node) -> StatlinError:
    return StatlinError(f"{_brief(node)} expands to too many terms; the limit is {MOST_TERMS:,}.")
