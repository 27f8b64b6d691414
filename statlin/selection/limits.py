"""What is refused before it starts: an exact search beyond its reach, and a family that cannot be told."""

import math
from itertools import accumulate

from statlin.data.response import OneClassError
from statlin.data.sample import Sample
from statlin.errors import StatlinError, counted

MOST_TERMS = {"gaussian": 60, "binomial": 35}  # where bounds can be relied on to cut the search short
MOST_COLUMNS = 2_000
# Where they cannot, every subset may have to be tried: by the compiled loop, by Newton, or from its own formula.
MOST_SUBSETS = {"gaussian": 100_000_000, "binomial": 200_000, "recoded": 2**15}


def check_varies(sample: Sample, family: str | None) -> None:
    """Refuse to guess the family of a constant. It is far more often a class that was filtered out than a number."""
    seen = sample.survey.response
    if family is None and seen is not None and seen.form == "numbers" and seen.low == seen.high:
        raise OneClassError(
            f"{sample.design.response.name!r} has only one class or value, {seen.low:g}, in the rows that are used, "
            "so there is nothing to predict."
        )


def check_reach(family: str, terms: int, columns: int, rows: int, max_size: int, recoded: bool = False) -> None:
    """Refuse a search that would not end. It is ``recoded`` if a factor's columns depend on the other terms."""
    most, instead = MOST_SUBSETS["recoded" if recoded else family], "sl.step or sl.lasso"
    if columns > MOST_COLUMNS:
        raise StatlinError(
            f"The formula makes {columns:,} columns, and best_subset takes up to {MOST_COLUMNS:,}, whatever "
            f"the max_size. Use {instead}."
        )
    if recoded:
        cause = "whose factors change their coding as terms go (an intercept or a margin is missing)"
    elif columns >= rows:
        cause = f"with {columns:,} columns in {counted(rows, 'row')}"
    elif terms > MOST_TERMS[family]:
        cause = f"(the limit for the {family} family is {MOST_TERMS[family]})"
    else:
        return
    for size, subsets in enumerate(accumulate(math.comb(terms, k) for k in range(max_size + 1))):
        if subsets > most:
            raise StatlinError(
                f"An exact search of {terms:,} terms {cause} would take too long. "
                f"Pass max_size={size - 1} or less, or use {instead}."
            )
