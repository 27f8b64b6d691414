"""Functions that SQL lacks, or computes otherwise than R, in terms of those that every database has."""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
lazy from scipy import special

from statlin.formula.algebra import ZERO, Operand, binary, both, call, difference, either, negative, product, total
from statlin.formula.syntax import Constant, Node

NORMAL_DEGREE = 20  # it gives each tail to a relative error of about 10⁻¹²


def _over(numerator: Operand, denominator: Operand) -> Node:
    return binary(numerator, "/", denominator)


def _choose(test: Node, yes: Operand, otherwise: Node) -> Node:
    """A shorter ``ifelse``, for where ``otherwise`` is missing whenever the test is."""
    return call("choose", test, yes, otherwise)


def _logarithm(x: Node, base: Operand | None = None) -> Node:
    """It is exact at the powers of its base, so that a floor of it is right."""
    if base is None:
        return call("ln", x)
    ratio = _over(call("ln", x), call("ln", base) if isinstance(base, Node) else math.log(base))
    nearest = call("floor", total(ratio, 0.5))
    return _choose(binary(binary(base, "^", nearest), "==", x), nearest, ratio)


def _nearest_whole(x: Node) -> Node:
    """The even one at a tie."""
    below = call("floor", x)
    even = product(2, call("floor", total(_over(x, 2), 0.5)))
    return _choose(binary(difference(x, below), "==", 0.5), even, call("floor", total(x, 0.5)))


def _round(x: Node, digits: Node = ZERO) -> Node:
    """The same rule as `statlin.formula.rounding.round_to`."""
    assert isinstance(digits, Constant)
    if digits.value == 0:
        return _nearest_whole(x)
    size, power = call("abs", x), 10.0 ** float(digits.value)
    steps = call("floor", product(size, power))
    below = _over(steps, power)
    above = _over(call("ceiling", product(size, power)), power)
    down, up = binary(size, "-", below), binary(above, "-", size)
    is_even = binary(binary(steps, "%%", 2), "==", 0)
    is_down = either(binary(down, "<", up), both(binary(down, "==", up), is_even))
    return product(call("sign", x), _choose(is_down, below, above))


def _significant(x: Node, digits: Operand = 6) -> Node:
    decimals = difference(difference(digits, 1), call("floor", _over(call("ln", call("abs", x)), math.log(10))))
    power = binary(10, "^", call("abs", decimals))
    small = _over(_nearest_whole(product(x, power)), power)
    large = product(_nearest_whole(_over(x, power)), power)
    return _choose(binary(x, "==", 0), 0, _choose(binary(decimals, ">=", 0), small, large))


def _expm1(x: Node) -> Node:
    series = product(x, total(1, _over(x, 2)))
    return _choose(binary(call("abs", x), "<", 1e-5), series, difference(call("exp", x), 1))


@functools.cache
def _normal_tail_polynomial() -> list[float]:
    """With t = 2 / (2 + |x| / √2), the tail beyond |x| is t exp(-x² / 2 + P(2t - 1)). These are P's coefficients."""

    def remainder(u: np.ndarray) -> np.ndarray:
        t = (u + 1) / 2
        return np.log(special.erfcx(2 / t - 2) / (2 * t))

    return Chebyshev.interpolate(remainder, NORMAL_DEGREE).convert(kind=Polynomial).coef.tolist()


def _normal_probability(x: Node) -> Node:
    t = _over(2, total(2, _over(call("abs", x), math.sqrt(2))))
    u = difference(product(2, t), 1)
    highest, *others = reversed(_normal_tail_polynomial())
    remainder: Node = Constant(highest)
    for coefficient in others:
        remainder = total(product(remainder, u), coefficient)
    tail = product(t, call("exp", difference(remainder, _over(binary(x, "^", 2), 2))))
    return difference(_over(total(1, call("sign", x)), 2), product(call("sign", x), tail))


def _extreme(comparison: str, *values: Node) -> Node:
    """LEAST and GREATEST skip NULL in some databases, so they will not do."""

    def of_two(a: Node, b: Node) -> Node:
        return call("ifelse", binary(a, comparison, b), a, b)

    return functools.reduce(of_two, values)


def _root(x: Node, shift: float) -> Node:
    return call("sqrt", total(binary(x, "^", 2), shift))


REWRITTEN: dict[str, Callable[..., Node]] = {
    "log": _logarithm,
    "log2": lambda x: _logarithm(x, 2),
    "log10": lambda x: _logarithm(x, 10),
    "log1p": lambda x: call("ln", total(1, x)),
    "expm1": _expm1,
    "round": _round,
    "signif": _significant,
    "trunc": lambda x: _choose(binary(x, "<", 0), call("ceiling", x), call("floor", x)),
    "plogis": lambda x: _over(1, total(1, call("exp", negative(x)))),
    "qlogis": lambda p: call("ln", _over(p, difference(1, p))),
    "pnorm": _normal_probability,
    "pmin": functools.partial(_extreme, "<"),
    "pmax": functools.partial(_extreme, ">"),
    "sinh": lambda x: _over(difference(call("exp", x), call("exp", negative(x))), 2),
    "cosh": lambda x: _over(total(call("exp", x), call("exp", negative(x))), 2),
    "tanh": lambda x: difference(1, _over(2, total(call("exp", product(2, x)), 1))),
    "asinh": lambda x: product(call("sign", x), call("ln", total(call("abs", x), _root(x, 1)))),
    "acosh": lambda x: call("ln", total(x, _root(x, -1))),
    "atanh": lambda x: _over(call("ln", _over(total(1, x), difference(1, x))), 2),
    "%/%": lambda x, y: call("floor", _over(x, y)),
    "%%": lambda x, y: difference(x, product(y, call("floor", _over(x, y)))),
}
