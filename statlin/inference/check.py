"""One report of what needs attention in a fit."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from statlin.inference.regression import RegressionModel
from statlin.reports import Part, Report, Reportable, Text, format_cell

Finding = tuple[str, Any, str | Text]  # the topic, something true if it needs attention, and what was found


@dataclass(frozen=True, eq=False, repr=False)
class Check(Reportable):
    """The findings of ``fit.check()``.

    Attributes
    ----------
    table : DataFrame
        ``attention`` and ``finding`` for each topic.

    Examples
    --------
    >>> bool(sl.logit("chd ~ age + ldl", heart).check().table["attention"].any())
    False
    """

    title: str
    findings: tuple[Finding, ...]
    left_out: str = ""

    @property
    def table(self) -> pd.DataFrame:
        rows = {topic: (flag, format_cell(words)) for topic, flag, words in self.findings}
        return pd.DataFrame.from_dict(rows, "index", columns=["attention", "finding"])

    def _report(self) -> Report:
        parts: list[Part] = []
        for heading, wanted in (("Needs attention", True), ("No sign of trouble", False)):
            lines = [Text("{}: {}", topic, words) for topic, flag, words in self.findings if flag == wanted]
            parts += ["", heading, *lines] if lines else []
        return Report(self.title, [*parts, "", self.left_out])


def check(model: RegressionModel) -> Check:
    return Check(model.title("Checks"), ())
