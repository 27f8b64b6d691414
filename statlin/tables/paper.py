"""What the tables for a paper share."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from statlin.errors import StatlinError, suggestion
from statlin.reports import Report, Reportable


@dataclass(frozen=True, eq=False, repr=False)
class PaperTable(Reportable):
    """A table for a paper: a report, with its numbers in ``table``.

    Examples
    --------
    >>> sl.odds_table(sl.logit("chd ~ age + famhist", heart)).table["n"].tolist()
    [462.0, 270.0, 192.0]
    """

    numbers: pd.DataFrame
    report: Report

    @property
    def table(self) -> pd.DataFrame:
        return self.numbers.copy()

    def _report(self) -> Report:
        return self.report


def checked_labels(labels: Any, known: Collection[str]) -> dict[str, str]:
    """The words to print in place of some names, each of which the table must have."""
    if labels is None:
        return {}
    if not isinstance(labels, Mapping | pd.Series):
        raise StatlinError('labels= takes a mapping from names to words, as in {"sbp": "Blood pressure"}.')
    for name in (name for name, _ in labels.items() if name not in known):
        raise StatlinError(f"labels= names {name!r}, which is not in the table.{suggestion(name, known)}")
    return {name: str(words) for name, words in labels.items()}
