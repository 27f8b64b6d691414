"""What the tables for a paper share."""

from dataclasses import dataclass

import pandas as pd

from statlin.reports import Report, Reportable


@dataclass(frozen=True, eq=False, repr=False)
class PaperTable(Reportable):
    """A table for a paper: a report, with its numbers in ``table``.

    Examples
    --------
    >>> sl.odds_table(sl.logit("chd ~ age + famhist", heart)).table["n"].tolist()
    [462.0, 270.0, 192.0]
    """

    _numbers: pd.DataFrame
    _stored_report: Report

    @property
    def table(self) -> pd.DataFrame:
        return self._numbers.copy()

    def _report(self) -> Report:
        return self._stored_report
