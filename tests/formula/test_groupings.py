"""Random effects and matched sets among a formula's terms."""

import pytest

from statlin.errors import StatlinError
from statlin.formula.terms import expand, revise

COLUMNS = ("y", "x", "z", "a", "b")


@pytest.mark.parametrize(
    ("formula", "text"),
    [
        ("y ~ (1|a) + x", "y ~ x + (1 | a)"),
        ("y ~ (1|a)", "y ~ (1 | a)"),
        ("y ~ x + (0 + x || a)", "y ~ x + (0 + x || a)"),
        ("y ~ 0 + x + (x | a/b)", "y ~ 0 + x + (x | a) + (x | a:b)"),
        ("y ~ I(a || b) + ((a || b) & z)", "y ~ I(a | b) + ((a | b) & z)"),
        ("y ~ . + (x | a:b)", "y ~ x + z + (x | a:b)"),
    ],
)
def test_random_effects_are_written_out(formula, text):
    assert expand(formula, COLUMNS, groupings="random").text() == text
    assert expand(text, COLUMNS, groupings="random").text() == text


def test_the_parts_of_a_grouping():
    (grouping,) = expand("y ~ (x * z - 1 || a:b)", COLUMNS, groupings="random").groupings
    assert (grouping.label, grouping.correlated) == ("a:b", False)
    assert (grouping.effects.labels, grouping.effects.intercept) == (("x", "z", "x:z"), False)
    assert expand("y ~ . + strata(a, b)", COLUMNS, groupings="strata").text() == "y ~ x + z + strata(a, b)"


def test_an_update_keeps_adds_and_removes_groupings():
    old = expand("y ~ x + z + (1 | a/b)", COLUMNS, groupings="random")
    assert revise(old, "~ .^2").text() == "y ~ x + z + x:z + (1 | a) + (1 | a:b)"
    assert revise(old, "~ . - (1 | a) + (x | a)").text() == "y ~ x + z + (1 | a:b) + (x | a)"
    assert revise(old, "~ x").text() == "y ~ x"
    with pytest.raises(StatlinError, match="Cannot remove"):
        revise(old, "~ . - (x | a)")


@pytest.mark.parametrize(
    ("formula", "allowed", "words"),
    [
        ("y ~ x + (1 | a)", None, "sl.mixed"),
        ("y ~ x + (1 | a)", "strata", "sl.mixed"),
        ("y ~ x + strata(a)", "random", "sl.conditional_logit"),
        ("y ~ x + 1 | a", "random", "parentheses"),
        ("y ~ x * (1 | a)", "random", "cannot be crossed"),
        ("y ~ (0 | a)", "random", "left of its bar"),
        ("y ~ (x | 1)", "random", "name the groups"),
        ("y ~ strata()", "strata", "name the groups"),
        ("y ~ (. | a)", "random", "dot"),
    ],
)
def test_refusals(formula, allowed, words):
    with pytest.raises(StatlinError, match=words):
        expand(formula, COLUMNS, groupings=allowed)
