"""One report of what needs attention in a fit."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import agreeing, counted, listing
from statlin.inference.calibration import calibration
from statlin.inference.covariance import pearson_dispersion
from statlin.inference.diagnostics import influence, vif
from statlin.inference.likelihood import Likelihood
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


def check(fit: Likelihood) -> Check:
    """Look for separation, redundancy, too few events, collinearity, influential rows and poor calibration.

    The thresholds are rules of thumb: 10 events for each coefficient, a variance inflation of 10, a Cook's
    distance of 0.5, and p < 0.05. A topic that the model does not define is left out.

    Examples
    --------
    >>> "Collinearity" in sl.logit("chd ~ age + I(age^2)", heart).check().table.query("attention").index
    True
    """
    findings = tuple((topic, bool(flag), words) for topic, flag, words in _findings(fit))
    left_out = "Influence and calibration are not checked on a Dask frame. Use influence(), or check a sample."
    return Check(fit._title("Checks"), findings, left_out if fit.sample.source.remote else "")


def _findings(fit: Any) -> Iterator[Finding]:
    design, summary = fit.sample.design, fit.sample.summary
    if fit.family.separable and not fit.firth:
        yield "Separation", fit.is_limit, fit.separation_note() or "none; every estimate is finite."
    redundant = f"{agreeing(fit.aliased, 'adds', 'add')} nothing to the columns before. Drop terms or merge levels."
    yield "Redundancy", len(fit.aliased), redundant if len(fit.aliased) else "none."
    share = summary.dropped / (summary.dropped + summary.nobs)
    yield "Missing values", share > 0.1, f"{counted(summary.dropped, 'row')} dropped ({share:.0%})."
    slopes = (fit.df_null - fit.df_resid) / fit.family.predictors
    if slopes:
        topic, size = "Events per parameter", min(fit.class_weights) if design.response.classes else fit.nobs
        noun = "cases of the rarest class" if design.response.classes else "rows"
        advice = ' Below 10, estimates run large: use fewer terms, sl.ridge or method="firth".' * bool(
            size < 10 * slopes
        )
        yield (
            topic if design.response.classes else "Rows per parameter",
            advice,
            f"{size / slopes:,.1f} {noun} for each slope.{advice}",
        )
    if fit.is_multinomial:
        return
    inflation = (vif(fit)["adjusted"] ** 2).dropna()
    if len(inflation) > 1:
        high = inflation.index[inflation > 10]
        worst = f"the largest variance inflation is {inflation.max():,.1f}, for {inflation.idxmax()}."
        yield (
            "Collinearity",
            len(high),
            worst + f" The separate effects of {listing(high)} are poorly known." * bool(len(high)),
        )
    if not fit.family.has_dispersion and (design.response.grouped or not design.response.classes) and fit.df_resid > 0:
        spread = pearson_dispersion(fit.estimate, fit.sample) / fit.df_resid
        over = spread > 1 + 3 * np.sqrt(2 / fit.df_resid) and spread > 1.2 and not fit.is_robust
        yield (
            "Dispersion",
            over,
            Text("Pearson's chi-squared is {} per df.{}", spread, ' Use cov="HC3".' * bool(over)),
        )
    if fit.sample.source.remote:
        return
    cooks = influence(fit, dfbetas=False)["cooks_distance"].dropna()
    if len(cooks):
        swaying = cooks[cooks > 0.5].sort_values(ascending=False).index
        advice = f" Look at {listing(swaying.tolist(), quote=True)}, and refit without." * bool(len(swaying))
        yield (
            "Influential rows",
            advice,
            Text("the largest Cook's distance is {}, at row {}.{}", cooks.max(), str(cooks.idxmax()), advice),
        )
    if design.response.classes and (test := calibration(fit).hosmer_lemeshow).df:
        advice = " Try splines or interactions, and see sl.plot.calibration." * bool(test.p < 0.05)
        yield "Calibration", advice, Text("Hosmer-Lemeshow test {}.{}", test.words(), advice)
