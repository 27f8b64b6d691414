"""Marginality: which terms may go or come, and which factors take contrasts."""

from collections.abc import Collection, Sequence

from statlin.formula.terms import Term


def droppable(terms: Collection[Term]) -> list[Term]:
    """The terms that no other term contains: marginality lets only these go."""
    interactions = [set(term) for term in terms if len(term) > 1]
    return [term for term in terms if not any(set(term) < other for other in interactions)]


def addable(terms: Collection[Term], scope: Sequence[Term]) -> list[Term]:
    """The terms of the scope that are absent, and whose own margins within the scope are all present."""
    absent = [term for term in scope if term not in terms]
    return [term for term in absent if len(term) == 1 or not any(set(other) < set(term) for other in absent)]


def full_codings(terms: Sequence[Term], is_factor: Sequence[bool], intercept: bool) -> list[tuple[bool, ...]]:
    """For each variable of each term, whether it keeps every level.

    R's rule: a factor takes contrasts if the rest of its term is empty or lies within an earlier term.
    Without an intercept, the first factor keeps every level.
    """
    codings = []
    earlier: set[Term] = {()}
    lacks_constant = not intercept
    for term in terms:
        coding = []
        for v in term:
            rest = tuple(other for other in term if other != v)
            if not is_factor[v]:
                coding.append(False)
                continue
            has_margin = rest in earlier or any(set(rest) <= set(other) for other in earlier)
            coding.append(lacks_constant or not has_margin)
            lacks_constant = False
        earlier.add(term)
        codings.append(tuple(coding))
    return codings
