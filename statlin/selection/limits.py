"""An exact search that is beyond its reach is refused before it starts."""

import math
from itertools import accumulate

from statlin.errors import StatlinError, counted

MOST_TERMS = {"gaussian": 60, "binomial": 35}  # where bounds can be relied on to cut the search short
MOST_COLUMNS = 2_000
# Where they cannot, every subset may have to be tried: by the compiled loop, by Newton, or from its own formula.
MOST_SUBSETS = {"gaussian": 100_000_000, "binomial": 200_000, "recoded": 2**15}


def check_reach(family: str, terms: int, columns: int, rows: int, max_size: int, recoded: bool = False) -> None:
    """Refuse a search that would not end. It is ``recoded`` if a factor's columns depend on the other terms."""
    most = MOST_SUBSETS["recoded" if recoded else family]
    instead = "sl.step or sl.lasso"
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
