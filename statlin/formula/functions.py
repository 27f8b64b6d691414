"""The operators and row-by-row functions that a formula may use. Missing values propagate as in R."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy import special

from statlin.errors import StatlinError, check_number, counted, listing
from statlin.formula.contrasts import CONTRAST_FUNCTIONS, CONTRASTS, coded
from statlin.formula.factors import add_missing_level, combine, factor, interaction, relevel
from statlin.formula.rounding import round_to, significant
from statlin.formula.values import Basis, Dates, Factor, as_factor, as_level, as_numbers, in_order, is_missing, logical

CONSTANTS: dict[str, Any] = {
    **dict.fromkeys(["TRUE", "True", "T"], True),
    **dict.fromkeys(["FALSE", "False", "F"], False),
    **dict.fromkeys(["NULL", "None"]),
    **dict.fromkeys(["NA", "NaN", "np.nan"], np.nan),
    **dict.fromkeys(["Inf", "np.inf"], np.inf),
    **dict.fromkeys(["pi", "np.pi"], np.pi),
    **{f"contr.{name}": name for name in CONTRASTS},
    "contr.sdif": "diff",
}


def _on_numbers(function: Callable[..., Any], arity: int = 1) -> Callable[..., Any]:
    def apply(*values: Any) -> Any:
        if len(values) != arity:
            raise StatlinError(f"it takes {counted(arity, 'argument')}")
        if len({isinstance(value, tuple) for value in values if np.ndim(value) or isinstance(value, Factor)}) > 1:
            raise StatlinError("a column cannot be combined with a list of values. Use %in% to match several")
        result = function(*map(as_numbers, values))
        return tuple(result) if any(isinstance(value, tuple) for value in values) else result

    return apply


def _is_blank(value: Any) -> bool:
    """Whether a column has no value, as in some partitions of a Dask frame. It may then be of any kind."""
    return isinstance(value, np.ndarray | Factor) and bool(is_missing(value).all())


def days_of(date: str) -> float:
    """A date in ISO text as days since 1970."""
    try:
        return (pd.to_datetime(date, format="ISO8601", utc=True).timestamp()) / 86_400
    except ValueError:
        raise StatlinError(f'{date!r} is not a date such as "2020-01-31"') from None


def _compare(test: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    if isinstance(a, Dates) or isinstance(b, Dates):
        a, b = (days_of(value) if isinstance(value, str) else value for value in (a, b))
    if not any(isinstance(v, str) or (isinstance(v, Factor) and not v.is_logical) for v in (a, b)):
        return _on_numbers(lambda a, b: logical(test(a, b), np.isnan(a) | np.isnan(b)), 2)(a, b)
    if _is_blank(a) or _is_blank(b):
        return logical(np.zeros(len(a if _is_blank(a) else b), dtype=bool), True)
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
    values = {as_level(value, x.levels) for value in combine(values)}
    return logical(x.mapped([level in values for level in x.levels], any(map(pd.isna, values))), False)


def _sequence(
    start: float = 1.0, to: float | None = None, by: float | None = None, length_out: float | None = None
) -> tuple[float, ...]:
    """R's ``seq``. Rounding never carries its last value past ``to``."""
    if length_out is not None:
        check_number("length.out", length_out, 1, 10_000, whole=True)
        if to is None:
            return tuple((start + (1.0 if by is None else by) * np.arange(length_out)).tolist())
        if by is not None:
            raise StatlinError("it takes only two of to, by and length.out")
        return tuple(np.linspace(start, to, int(length_out)).tolist())
    if to is None:
        start, to = 1.0, start
    step = by or (1.0 if to >= start else -1.0)
    if not 0 <= (to - start) / step <= 10_000:
        raise StatlinError("a sequence has from 1 to 10,000 values")
    values = start + step * np.arange(int((to - start) / step + 1e-10) + 1)
    return tuple((np.minimum(values, to) if step > 0 else np.maximum(values, to)).tolist())


def _logarithm(x: Any, base: Any = None) -> Any:
    """As in R, the bases 2 and 10 are exact at their powers."""
    if base is None:
        return _on_numbers(np.log)(x)
    if isinstance(base, int | float) and base in (2, 10):
        return _on_numbers(np.log2 if base == 2 else np.log10)(x)
    return _on_numbers(lambda x, base: np.log(x) / np.log(base), 2)(x, base)


def _round(x: Any, digits: float = 0) -> Any:
    check_number("digits", digits, -300, 300, whole=True)
    return _on_numbers(lambda x: round_to(x, digits))(x)


def _signif(x: Any, digits: float = 6) -> Any:
    check_number("digits", digits, 1, 15, whole=True)
    return _on_numbers(lambda x: significant(x, int(digits)))(x)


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


def _numeric(x: Any) -> Any:
    if not isinstance(x, Factor) or x.is_logical or {"False", "True"}.issuperset(x.levels):
        return as_numbers(x)
    values = pd.to_numeric(pd.Series(x.levels, dtype=object), errors="coerce").astype(float)
    if values.isna().any():
        words = [level for level, value in zip(x.levels, values) if np.isnan(value)]
        raise StatlinError(f"these levels are not numbers: {listing(words, quote=True)}. Score them with ifelse")
    return x.mapped(values, np.nan)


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
        for name in ["abs", "sqrt", "square", "exp", "exp2", "expm1", "log2", "log10", "log1p", "sign", "floor", "ceil"]
        + ["trunc", *_TRIGONOMETRY, *(f"{arc}{name}" for name in _TRIGONOMETRY for arc in ("a", "arc"))]
    },
    "ceiling": _on_numbers(np.ceil),
    "offset": _on_numbers(np.positive),
    "plogis": _on_numbers(lambda x: special.expit(x)),  # named only when called, as SciPy is slow to import
    "qlogis": _on_numbers(lambda p: special.logit(p)),
    "pnorm": _on_numbers(lambda x: special.ndtr(x)),
    "qnorm": _on_numbers(lambda p: special.ndtri(p)),
    "lgamma": _on_numbers(lambda x: special.gammaln(x)),
    **dict.fromkeys(["pmin", "minimum"], lambda *values: functools.reduce(_on_numbers(np.minimum, 2), values)),
    **dict.fromkeys(["pmax", "maximum"], lambda *values: functools.reduce(_on_numbers(np.maximum, 2), values)),
    **dict.fromkeys(["ifelse", "where"], _ifelse),
    **dict.fromkeys(["factor", "as.factor", "as.character", "droplevels"], factor),
    **dict.fromkeys(["as.numeric", "as.double"], _numeric),
    "I": lambda x: x,
    "log": _logarithm,
    "round": _round,
    "signif": _signif,
    "power": OPERATORS["^"],
    "clip": _on_numbers(np.clip, 3),
    "as.integer": lambda x: np.trunc(_numeric(x)),
    "is.na": lambda x: logical(is_missing(x), False),
    "as.Date": days_of,
    "ordered": functools.partial(factor, ordered=True),
    "relevel": relevel,
    "addNA": add_missing_level,
    "C": coded,
    **CONTRAST_FUNCTIONS,
    "interaction": interaction,
    "c": combine,
    "seq": _sequence,
    "cbind": lambda *columns: Basis(np.array(np.broadcast_arrays(*map(as_numbers, columns)))),
    "rbind": lambda *rows: Basis(np.array([combine(row) for row in rows], dtype=float).T),
}
