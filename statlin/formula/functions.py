"""The operators and row-by-row functions that a formula may use. Missing values propagate as in R."""

import functools
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from statlin.errors import StatlinError, check_choice, check_number, listing
from statlin.formula.values import (
    Basis,
    Cell,
    Factor,
    Place,
    as_factor,
    as_level,
    as_numbers,
    in_order,
    is_missing,
    logical,
    plain,
    sort_key,
)

CONTRASTS = {"treatment": "Treatment", "sum": "Sum", "helmert": "Helmert", "poly": "Poly"}
CONSTANTS: dict[str, Any] = {
    **dict.fromkeys(["TRUE", "True", "T"], True),
    **dict.fromkeys(["FALSE", "False", "F"], False),
    **dict.fromkeys(["NULL", "None"]),
    **dict.fromkeys(["NA", "NaN", "np.nan"], np.nan),
    **dict.fromkeys(["Inf", "np.inf"], np.inf),
    **dict.fromkeys(["pi", "np.pi"], np.pi),
    **{spelling: name for name, python in CONTRASTS.items() for spelling in (f"contr.{name}", python)},
}


def _on_numbers(function: Callable[..., Any], arity: int = 1) -> Callable[..., Any]:
    def apply(*values: Any) -> Any:
        if len(values) != arity:
            raise StatlinError(f"it takes {arity} argument{'s' * (arity > 1)}")
        if len({isinstance(value, tuple) for value in values if np.ndim(value) or isinstance(value, Factor)}) > 1:
            raise StatlinError("a column cannot be combined with a list of values. Use %in% to match several")
        result = function(*map(as_numbers, values))
        return tuple(result) if any(isinstance(value, tuple) for value in values) else result

    return apply


def _is_blank(value: Any) -> bool:
    """Whether a column has no value, as in some partitions of a Dask frame. It may then be of any kind."""
    return isinstance(value, np.ndarray | Factor) and bool(is_missing(value).all())


def _compare(test: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    if not any(isinstance(v, str) or isinstance(v, Factor) and not v.is_logical for v in (a, b)):
        if any(getattr(v, "dtype", None) == np.float32 for v in (a, b)):  # its 0.1 must equal the formula's
            a, b = (np.float32(v) if isinstance(v, float) else v for v in (a, b))
        return _on_numbers(lambda a, b: logical(test(a, b), np.isnan(a) | np.isnan(b)), 2)(a, b)
    for blank in filter(_is_blank, (a, b)):
        return logical(np.zeros(len(blank), dtype=bool), True)
    factors = [value for value in (a, b) if isinstance(value, Factor)]
    if not factors or any(isinstance(value, np.ndarray | tuple) for value in (a, b)):
        raise StatlinError("it compares text with numbers")
    a, b = (value if isinstance(value, Factor) else as_level(value, factors[0].levels) for value in (a, b))
    sides = [value.levels if isinstance(value, Factor) else (value,) for value in (a, b)]
    levels = tuple(dict.fromkeys([*factors[0].levels, *sides[0], *sides[1]]))
    if test not in (operator.eq, operator.ne) and not (factors[0].ordered and levels == factors[0].levels):
        raise StatlinError("only the levels of an ordered categorical can be compared by size")
    a, b = (v.recoded(levels) if isinstance(v, Factor) else levels.index(v) for v in (a, b))
    return logical(test(a, b), (a < 0) | (b < 0))


def _connect(decisive: bool, a: Any, b: Any) -> Any:
    """`|` when True decides and `&` when False does, even against a missing value."""
    a, b = as_numbers(a), as_numbers(b)
    decided = (np.abs(a) > 0) | (np.abs(b) > 0) if decisive else (a == 0) | (b == 0)
    return logical(decided == decisive, ~decided & (np.isnan(a) | np.isnan(b)))


def _among(x: Any, values: Any) -> Any:
    """As in R, the answer is never missing: a missing value is among the values only if NA is."""
    x = as_factor(x)
    values = {as_level(value, x.levels) for value in _combine(values)}
    return logical(x.mapped([level in values for level in x.levels], any(map(pd.isna, values))), False)


def _combine(*values: Any) -> tuple[Any, ...]:
    if any(isinstance(value, np.ndarray | Factor | Basis) for value in values):
        raise StatlinError("it needs constants, not columns")
    return tuple(item for value in values for item in (value if isinstance(value, tuple) else [value]))


def _sequence(start: float, to: float, by: float | None = None, length_out: float | None = None) -> tuple[Any, ...]:
    step = (to - start) / (length_out - 1) if length_out else by or (1.0 if to >= start else -1.0)
    if not 0 <= (to - start) / step <= 10_000:
        raise StatlinError("a sequence has from 1 to 10,000 values")
    return tuple(start + step * np.arange(int((to - start) / step + 1e-10) + 1))


def _ifelse(test: Any, yes: Any, no: Any) -> Any:
    test = as_numbers(test)
    if not any(isinstance(value, str | bool | Factor) for value in (yes, no)):
        return _on_numbers(lambda t, a, b: np.where(np.isnan(t), np.nan, np.where(t != 0, a, b)), 3)(test, yes, no)
    yes, no = (as_factor(value) if _is_blank(value) else value for value in (yes, no))
    branches = [v if isinstance(v, Factor) else as_factor(np.atleast_1d(v)) for v in (yes, no)]
    levels = in_order({*branches[0].levels, *branches[1].levels})
    if any(isinstance(v, np.ndarray) for v in (yes, no)) or len({isinstance(v, str) for v in levels}) > 1:
        raise StatlinError("its two results must both be numbers, or both be text")
    codes = np.where(test != 0, *(branch.recoded(levels) for branch in branches))
    return Factor(np.where(np.isnan(test), -1, codes), levels)


def _factor(x: Any, levels: Any = None, labels: Any = None, ordered: bool = False) -> Factor:
    x = replace(as_factor(x), is_text=False)
    if levels is None:
        if labels is not None:
            raise StatlinError("labels need levels = c(...), to say which label goes with which value")
        return x
    levels = tuple(map(plain, _combine(levels)))
    labels = levels if labels is None else tuple(map(plain, _combine(labels)))
    if not len(set(levels)) == len(levels) == len(labels):
        raise StatlinError("it needs different levels, and one label for each")
    distinct = tuple(dict.fromkeys(labels))
    codes = x.recoded([as_level(level, x.levels) for level in levels])
    return Factor(Factor(codes, labels).recoded(distinct), distinct, ordered=ordered)


def _relevel(x: Any, ref: Any) -> Factor:
    """As in R, a number is a position and text is a level."""
    if isinstance(ref, int | float) and not isinstance(ref, bool):
        check_number("ref, which is a position unless it is in quotes,", ref, 1, whole=True)
        ref = Place(int(ref))
    return replace(_factor(x), reference=ref)


def _coded(x: Any, contr: Any = "treatment", levels: Any = None) -> Factor:
    if isinstance(contr, dict):
        return replace(_factor(x, levels), **contr)
    contr = contr.removeprefix("contr.") if isinstance(contr, str) else contr
    check_choice("contr", contr, CONTRASTS)
    return replace(_factor(x, levels), contrast=contr)


def _numeric(x: Any) -> Any:
    if not isinstance(x, Factor) or x.is_logical:
        return as_numbers(x)
    values = pd.to_numeric(pd.Series(x.levels, dtype=object), errors="coerce").astype(float)
    if values.isna().any():
        words = [level for level, value in zip(x.levels, values) if np.isnan(value)]
        raise StatlinError(f"these levels are not numbers: {listing(words, quote=True)}. Score them with ifelse")
    return x.mapped(values, np.nan)


def _interaction(*columns: Any) -> Factor:
    factors = [as_factor(column) for column in reversed(columns)]
    cells, codes = np.unique([factor.codes for factor in factors], axis=1, return_inverse=True)
    complete = (cells >= 0).all(axis=0)
    # A level's place must not depend on which others these rows hold.
    places = [f.levels if f.levels == in_order(f.levels) else range(len(f.levels)) for f in factors]
    levels = [Cell(".".join(str(f.levels[i]) for f, i in zip(factors[::-1], c[::-1]))) for c in cells.T[complete]]
    for level, cell in zip(levels, cells.T[complete]):
        level.place = tuple(sort_key(place[i]) for place, i in zip(places, cell))
    return Factor(np.where(complete, np.cumsum(complete) - 1, -1)[codes.ravel()], tuple(levels))


OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": _on_numbers(np.add, 2),
    "-": _on_numbers(np.subtract, 2),
    "*": _on_numbers(np.multiply, 2),
    "/": _on_numbers(np.divide, 2),
    "^": _on_numbers(operator.pow, 2),
    "%%": _on_numbers(np.mod, 2),
    "%/%": _on_numbers(np.floor_divide, 2),
    "%in%": _among,
    ":": _sequence,
    "&": functools.partial(_connect, False),
    "|": functools.partial(_connect, True),
    **{
        symbol: functools.partial(_compare, getattr(operator, name))
        for symbol, name in {"==": "eq", "!=": "ne", "<": "lt", ">": "gt", "<=": "le", ">=": "ge"}.items()
    },
}
PREFIXES: dict[str, Callable[[Any], Any]] = {
    "(": lambda x: x,
    "+": _on_numbers(np.positive),
    "-": _on_numbers(np.negative),
    "!": _on_numbers(lambda x: logical(x == 0, np.isnan(x))),
}
_TRIGONOMETRY = ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{
        name: _on_numbers(getattr(np, name))
        for name in ["abs", "sqrt", "square", "exp", "expm1", "log2", "log10", "log1p", "sign", "floor", "ceil"]
        + ["trunc", *_TRIGONOMETRY, *(f"{arc}{name}" for name in _TRIGONOMETRY for arc in ("a", "arc"))]
    },
    **{
        name: _on_numbers(function)
        for name, function in [("ceiling", np.ceil), ("plogis", special.expit), ("qlogis", special.logit)]
        + [("pnorm", special.ndtr), ("qnorm", special.ndtri), ("lgamma", special.gammaln), ("offset", np.positive)]
    },
    **dict.fromkeys(["pmin", "minimum"], lambda *values: functools.reduce(_on_numbers(np.minimum, 2), values)),
    **dict.fromkeys(["pmax", "maximum"], lambda *values: functools.reduce(_on_numbers(np.maximum, 2), values)),
    **dict.fromkeys(["ifelse", "where"], _ifelse),
    **dict.fromkeys(["factor", "as.factor", "as.character"], _factor),
    **dict.fromkeys(["as.numeric", "as.double"], _numeric),
    "I": lambda x: x,
    "log": lambda x, base=np.e: OPERATORS["/"](_on_numbers(np.log)(x), _on_numbers(np.log)(base)),
    "round": lambda x, digits=0: _on_numbers(lambda x: np.round(x, int(digits)))(x),
    "power": OPERATORS["^"],
    "clip": _on_numbers(np.clip, 3),
    "as.integer": lambda x: np.trunc(_numeric(x)),
    "is.na": lambda x: logical(is_missing(x), False),
    "ordered": functools.partial(_factor, ordered=True),
    "relevel": _relevel,
    "C": _coded,
    "Treatment": lambda reference=None: {"reference": reference},
    "interaction": _interaction,
    "c": _combine,
    "seq": _sequence,
    "cbind": lambda *columns: Basis(np.array(np.broadcast_arrays(*map(as_numbers, columns)))),
}
