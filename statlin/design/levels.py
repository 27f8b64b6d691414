"""The levels of a factor that the training rows hold."""

import re
import unicodedata
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statlin.errors import StatlinError, listing
from statlin.formula.syntax import Name, spell
from statlin.formula.values import Contrast, Factor, as_factor, find_level, merged_levels
from statlin.numerics.blocks.block import Array

MOST_LEVELS = 5_000
MOST_ELIMINATED = 200_000  # in a model that can eliminate one large factor
_NUMBER = re.compile(r"[<>~≤≥$€£]? ?[-+−]?[$€£]?(\d[\d.,' \xa0]*|[.,]\d+)([eE][-+]?\d+)? ?[%$€£]?")
_DATE = re.compile(
    r"(\d{4}([-/])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4}|\d\d?/\d\d?/\d\d)"  # the day
    r"([T ]\d\d?:\d\d[\d:.]* ?(Z|UTC|[AP]M|[-+][\d:]+)?)?"  # the time
)


@dataclass(frozen=True)
class Levels:
    """Levels with their weights. Those of two sets of rows add up to those of both."""

    values: tuple[Any, ...]
    weights: Array
    is_text: bool = False
    reference: Any = None
    contrast: str | Contrast = "treatment"
    is_categorical: bool = False

    @classmethod
    def of(cls, factor: Factor, rows: Array | None, weights: Array | None = None) -> Levels:
        """Tally some rows (None for all), in which the factor is not missing."""
        if rows is not None:
            factor = factor[rows]
            weights = None if weights is None else weights[rows]
        tally = np.bincount(factor.codes, weights, minlength=len(factor.levels))
        return cls(factor.levels, tally, factor.is_text, factor.reference, factor.contrast, factor.is_categorical)

    def __add__(self, other: Levels) -> Levels:
        if self.values == other.values:
            return replace(self, weights=self.weights + other.weights)
        weights = dict(zip(self.values, self.weights))
        for value, weight in zip(other.values, other.weights):
            weights[value] = weights.get(value, 0) + weight
        values = merged_levels(self.values, other.values)
        return replace(self, values=values, weights=np.array([weights[value] for value in values]))

    def present(self) -> Levels:
        """Without the levels that no row has."""
        if self.weights.all():
            return self
        used = np.flatnonzero(self.weights)
        return replace(self, values=tuple(self.values[i] for i in used), weights=self.weights[used])

    def check_typing(self, name: str, numbers_are_labels: bool = False) -> None:
        """Refuse levels that look like accidents: numbers or dates, or one word typed in two ways."""
        if self.is_categorical:
            self._refuse_labelled_numbers(name)
        if not self.is_text:
            return
        shown = self.values[:MOST_LEVELS]
        dates = [value for value in shown if _DATE.fullmatch(value)]
        if len(shown) > 2 and len(dates) > len(shown) / 2 and not numbers_are_labels:
            raise StatlinError(
                f"{name!r} is text, but its values are dates: {listing(dates[:3], quote=True)}. Convert it with "
                f"pd.to_datetime (dd.to_datetime in a Dask frame), "
                f"or write factor({_written(name)}) if they are labels."
            )
        numeric = np.array([bool(_NUMBER.fullmatch(value)) for value in shown])
        others = [value for value, is_number in zip(shown, numeric) if not is_number]
        if len(shown) > 2 and numeric.mean() > 0.5 and (others or not numbers_are_labels):
            odd = [value for value, is_number in zip(shown, numeric) if is_number and "," in value]
            examples = [*others[:3], *odd[:3], *(v for v in shown[:9] if v not in others and v not in odd)]
            raise StatlinError(
                f"{name!r} is text, but its values are mostly numbers: {listing(examples[:6], quote=True)}. "
                "Convert it (pd.to_numeric, or read the file with decimal=, thousands= or na_values=), "
                f"or write factor({_written(name)}) if they are labels."
            )
        self.check_spelling(name)

    def check_spelling(self, name: str) -> None:
        """Refuse text in which one word is typed in two ways."""
        spellings: dict[str, list[str]] = {}
        for value in self.values[:MOST_LEVELS]:
            letters = " ".join(unicodedata.normalize("NFKC", value).casefold().split()).rstrip(".")
            spellings.setdefault(letters, []).append(value)
        if clashes := [value for group in spellings.values() if len(group) > 1 for value in group]:
            raise StatlinError(
                f"{name!r} has levels that differ in case alone, or in spacing or a full stop: "
                f"{listing(clashes, quote=True)}. Merge them, "
                f"or write factor({_written(name)}) if they are meant to differ."
            )

    def _refuse_labelled_numbers(self, name: str) -> None:
        """Readers of SPSS and Stata files make a categorical of a number as soon as one value has a label."""
        labels = [value for value in self.values if isinstance(value, str) and not _NUMBER.fullmatch(value)]
        numbers = len(self.values) - len(labels)
        are_numerals = all(isinstance(value, str) for value in self.values)  # as in "0", "1", "2", "3 or more"
        if labels and numbers > max(2 * len(labels), 20 if are_numerals else 3):
            examples = [value for value in self.values[:9] if value not in labels][:3]
            raise StatlinError(
                f"{name!r} is a categorical of {numbers:,} numbers ({', '.join(map(str, examples))}, ...) and "
                f"{listing(labels, quote=True)}. Convert it with pd.to_numeric(..., errors='coerce'), which makes "
                f"the labels missing, or write factor({_written(name)}) if each number is a level."
            )

    def first(self, reference: Any, name: str, is_fold: bool) -> int:
        """The position of the reference level. A fold that lacks it takes its first."""
        try:
            return 0 if reference is None else find_level(reference, self.values, repr(name))
        except StatlinError:
            if is_fold:
                return 0
            raise

    def settled(
        self, name: str, reference: Any, rows: int, may_be_saturated: bool, is_fold: bool, most: int = MOST_LEVELS
    ) -> tuple[Any, ...]:
        """The levels of a predictor with the reference first, once they have passed every check."""
        values = self.values
        if not is_fold:
            self.check_typing(name)
        if len(values) > most or (len(values) > max(0.9 * rows, 20) and not may_be_saturated and not is_fold):
            raise StatlinError(
                f"{name!r} has {len(values):,} levels in {rows:,} rows ({listing(values[:3], quote=True)}, ...), "
                f"so it looks like an identifier. Take it out with `- {_written(name)}`, or group its levels. "
                f"A factor may have up to {MOST_LEVELS:,}, "
                f"and one in sl.logit, sl.glm or sl.ols up to {MOST_ELIMINATED:,}."
            )
        if len(values) < 2 and not is_fold:
            raise StatlinError(
                f"{name!r} has only one level, {values[0]!r}, in the rows that are used, so it has no effect "
                "to estimate. Take it out of the formula."
            )
        first = self.first(self.reference if reference is None else reference, name, is_fold)
        return (values[first], *values[:first], *values[first + 1 :])


def _written(name: str) -> str:
    """A variable's label as a formula writes it. A call is written already."""
    return name if re.fullmatch(r"[\w.]+\(.*\)", name) else spell(Name(name))


def codes_among(value: Any, levels: tuple[Any, ...], name: str, lenient: bool, rows: Array | None = None) -> Array:
    """A column's positions among known levels. An unseen level in ``rows`` is an error, or missing if lenient."""
    factor = as_factor(value)
    codes = factor.recoded(levels, unseen=-1 if lenient else -2)
    if lenient or codes is factor.codes or codes.min(initial=0) > -2:
        return codes
    unseen = codes == -2 if rows is None else (codes == -2) & rows
    if not unseen.any():
        return np.maximum(codes, -1)
    strangers = [factor.levels[code] for code in np.unique(factor.codes[unseen])]
    changed = isinstance(strangers[0], str) != isinstance(levels[0], str)
    kind = f"holds {'text' if isinstance(strangers[0], str) else 'numbers'} now, and " if changed else ""
    raise StatlinError(
        f"{name!r} {kind}has values that the fit has not seen: {listing(strangers, quote=True)}. "
        f"Its levels are {listing(levels, 12, quote=True)}. Recode or drop those rows."
    )
