"""The errors and warnings, and the phrases that their messages share."""

import difflib
import math
import numbers
import os
import warnings
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any


class StatlinError(ValueError):
    """Input that statlin cannot use. The message names the cause and the remedy.

    Examples
    --------
    >>> sl.logit("chd ~ tobaco", heart)
    Traceback (most recent call last):
    statlin.errors.StatlinError: The data have no column 'tobaco'. Did you mean 'tobacco'?
    """


class SeparationError(StatlinError):
    """The predictors tell the classes apart perfectly, so no finite estimate exists.

    Examples
    --------
    >>> sl.logit("I(age > 50) ~ age", heart)
    Traceback (most recent call last):
    statlin.errors.SeparationError: Complete separation: ...
    """


class ConvergenceError(StatlinError):
    """A solver stopped short of the optimum. Its numbers are never returned.

    Examples
    --------
    >>> issubclass(sl.ConvergenceError, sl.StatlinError)
    True
    """


class KeywordError(StatlinError, TypeError):
    """A keyword that the function does not have."""


class MissingFunctionError(StatlinError):
    """A stored model needs a function of the user's own, which was not given again."""


class MissingExtraError(StatlinError, ImportError):
    """An optional dependency that is not installed."""

    def __init__(self, feature: str, package: str, extra: str) -> None:
        super().__init__(f'{feature} needs {package}. In a clone of statlin, run: pip install ".[{extra}]"')


class StatlinWarning(UserWarning):
    """A result that would mislead someone who never prints it.

    Examples
    --------
    >>> issubclass(sl.StatlinWarning, UserWarning)
    True
    """


class SeparationWarning(StatlinWarning):
    """Some coefficients are infinite, and the fit is the likelihood's limit.

    Examples
    --------
    >>> issubclass(sl.SeparationWarning, sl.StatlinWarning)
    True
    """


def warn(message: str, category: type[StatlinWarning] = StatlinWarning) -> None:
    """Warn at the user's own line, so that Python does not take a second fit's warning for a repeat."""
    warnings.warn(message, category, skip_file_prefixes=(os.path.dirname(__file__) + os.sep,))


def listing(items: Iterable[Any], most: int = 6, quote: bool = False) -> str:
    """The first few items as "a, b and c", with a count of the others."""
    items = items if isinstance(items, Collection) else list(items)
    shown = [repr(str(item)) if quote and isinstance(item, str) else str(item) for item in islice(items, most)]
    if len(items) > most:
        shown.append(f"{len(items) - most:,} more")
    if len(shown) < 2:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} and {shown[-1]}"


def agreeing(items: Collection[Any], singular: str, plural: str, most: int = 6, quote: bool = False) -> str:
    """A listing as the subject of a verb: "a has", "a and b have"."""
    return f"{listing(items, most, quote)} {singular if len(items) == 1 else plural}"


def counted(n: float, noun: str, plural: str = "") -> str:
    """A count with its noun: "1 row", "1,200 rows"."""
    number = f"{n:,.0f}" if n == round(n) else f"{n:,.1f}"
    return f"{number} {noun if n == 1 else plural or noun + 's'}"


def suggestion(name: Any, known: Iterable[Any]) -> str:
    """A sentence that offers the nearest known name, or nothing if none is near."""
    folded = {str(each).casefold(): each for each in known}
    nearest = difflib.get_close_matches(str(name).casefold()[:100], folded, n=1)
    return f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse an option that is not one of its choices."""
    if not isinstance(value, str | None) or value not in choices:
        raise StatlinError(f"{name}={value!r} is not known. Choose from {listing(choices, 12, quote=True)}.")


def check_number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, strict: bool = False, whole: bool = False
) -> None:
    """Refuse an option that is not a finite number from ``low`` to ``high`` (between them, if ``strict``)."""
    number = isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
    if number and (low < value < high if strict else low <= value <= high) and not (whole and value % 1):
        return
    words = ("above", "below") if strict else ("at least", "at most")
    bounds = " and ".join(f"{word} {end:,g}" for word, end in zip(words, (low, high)) if math.isfinite(end))
    kind = "a whole number" if whole else "a number"
    wanted = f"{kind}, {bounds}" if bounds else kind
    raise StatlinError(f"{name} must be {wanted}; got {value!r}.")


def check_level(level: Any) -> None:
    """Refuse a confidence level outside (0, 1)."""
    check_number("level", level, 0, 1, strict=True)
