"""One report of what needs attention in a fit. The thresholds are rules of thumb."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from statlin.core.recipe import sub_fits
from statlin.errors import agreeing, counted, listing
from statlin.evaluation.scoring import evaluate
from statlin.inference.diagnostics import cooks_distances, vif
from statlin.inference.likelihood import Finding
from statlin.inference.regression import RegressionModel
from statlin.inference.specification import Residuals
from statlin.numerics.threads import one_blas_thread
from statlin.reports import P, Part, Report, Reportable, Text, format_cell

MOST_DROPPED = 0.1
FEWEST_CASES = 10  # for each slope
MOST_INFLATION = 10
MOST_COOKS_DISTANCE = 0.5
ALARM = 0.01  # the p-value below which a test needs attention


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

    _title: str
    _findings: tuple[Finding, ...]
    _left_out: str = ""

    @property
    def table(self) -> pd.DataFrame:
        rows = {topic: (flag, format_cell(words)) for topic, flag, words in self._findings}
        return pd.DataFrame.from_dict(rows, "index", columns=["attention", "finding"])

    def _report(self) -> Report:
        parts: list[Part] = []
        for heading, wanted in (("Needs attention", True), ("No sign of trouble", False)):
            lines = [Text("{}: {}", topic, words) for topic, flag, words in self._findings if flag == wanted]
            parts += ["", heading, *lines] if lines else []
        return Report(self._title, [*parts, "", self._left_out])


@one_blas_thread
def check(model: RegressionModel) -> Check:
    """Every check that the model defines."""
    is_remote = model.training.source.remote
    with sub_fits():
        findings = [*_of_the_estimates(model), *model.likelihood.findings()]
        if model.likelihood.has_one_predictor:
            findings += _collinearity(model)
        if model.likelihood.has_leverage:
            findings += _of_the_residuals(model)
    left_out = "Influence and calibration are not checked on a Dask frame. Use influence(), or check a sample."
    if model.design.layout.large_term is not None:
        left_out = "With a large factor, the residuals are not checked on a Dask frame. Check a sample of its levels."
    return Check(model.title("Checks"), tuple(findings), left_out if is_remote else "")


def _of_the_estimates(model: RegressionModel) -> Iterator[Finding]:
    likelihood, summary = model.likelihood, model.summary
    if likelihood.can_separate:
        note = likelihood.separation_note()
        yield Finding("Separation", bool(note), note or "none; every estimate is finite.")

    redundant = f"{agreeing(model.aliased, 'adds', 'add')} nothing to the columns before. Drop terms or merge levels."
    yield Finding("Redundancy", len(model.aliased) > 0, redundant if len(model.aliased) else "none.")

    share = summary.dropped / (summary.dropped + summary.nobs)
    dropped = f"{counted(summary.dropped, 'row')} dropped ({share:.0%})."
    data = "data.compute()" if model.training.source.remote else "data"
    yield _advised("Missing values", dropped, share > MOST_DROPPED, f"To keep them, fit to sl.impute({data}).")

    slopes = likelihood.slopes / len(model.estimates.coef)
    if factor := model.design.layout.large_factor:
        slopes -= factor.levels - 1
    if slopes and model.design.response.classes:
        cases = likelihood.limiting_cases() / slopes
        words = f"{cases:,.1f} cases of the rarest outcome for each slope."
        remedies = ", or ".join(dict.fromkeys(["fewer terms", likelihood.remedies]))
        advice = f"Below {FEWEST_CASES}, estimates run large. Use {remedies}."
        yield _advised("Events per parameter", words, cases < FEWEST_CASES, advice)
    elif slopes:
        rows = summary.nobs / slopes
        advice = f"Below {FEWEST_CASES}, the fit follows the noise. Use fewer terms."
        yield _advised("Rows per parameter", f"{rows:,.1f} rows for each slope.", rows < FEWEST_CASES, advice)


def _of_the_residuals(model: RegressionModel) -> Iterator[Finding]:
    likelihood, response = model.likelihood, model.design.response
    if likelihood.df_resid <= 0 or likelihood.value <= likelihood.perfect_value:
        return
    if model.training.source.remote and model.design.layout.large_term is not None:
        return
    residuals = Residuals.of(model)
    trusts_variance = model.estimates.covariance.trusts_likelihood
    yield from _curvature(residuals)

    excess = 1.0  # the variance over what the model allows
    if likelihood.has_dispersion:
        if trusts_variance and not np.isnan(p := residuals.variance()):
            words = Text("the test that it is as the model assumes has p {}.", P(p, in_sentence=True))
            yield _advised("Variance", words, p < ALARM, 'For standard errors that hold, use update(cov="HC3").')
    elif response.grouped or not response.classes:
        excess = likelihood.pearson / likelihood.df_resid
        words = Text("Pearson's chi-squared is {} per df.", excess)
        is_large = excess > max(1.2, 1 + 3 * np.sqrt(2 / likelihood.df_resid))
        yield _advised("Dispersion", words, is_large and trusts_variance, likelihood.overdispersion_remedy)

    if not model.training.source.remote:
        yield from _influence(model, max(excess, 1.0))
        if len(response.classes) == 2 and not model.design.roles.cluster:
            yield from _calibration(model, excess)


def _collinearity(model: RegressionModel) -> Iterator[Finding]:
    inflation = (vif(model)["adjusted"] ** 2).dropna()
    if len(inflation) > 1:
        high = inflation.index[inflation > MOST_INFLATION]
        words = f"the largest variance inflation is {inflation.max():,.1f}, for {inflation.idxmax()}."
        yield _advised(
            "Collinearity", words, len(high) > 0, f"The separate effects of {listing(high)} are poorly known."
        )


def _curvature(residuals: Residuals) -> Iterator[Finding]:
    curve = residuals.curvature()
    if curve is None:
        return
    advice = "Try splines, interactions or another link."
    if curve.variable is not None:
        powers = " + ".join(f"I({curve.variable}^{power})" for power in range(2, curve.power + 1))
        advice = f"Try update({'. ~ . + ' + powers!r}), or a spline."
    where = curve.variable or "the linear predictor"
    words = Text("the strongest sign is in {}, with p {}.", where, P(curve.p, in_sentence=True))
    yield _advised("Curvature", words, curve.p < ALARM, advice)


def _influence(model: RegressionModel, excess: float) -> Iterator[Finding]:
    """Cook's distances, on the scale of the variance that the data have, so that overdispersion is no influence."""
    cooks = cooks_distances(model).dropna() / excess
    if len(cooks):
        swaying = cooks[cooks > MOST_COOKS_DISTANCE].sort_values(ascending=False).index.tolist()
        words = Text("the largest Cook's distance is {}, at row {}.", cooks.max(), str(cooks.idxmax()))
        advice = f"Look at {listing(swaying, quote=True)}, and refit without."
        yield _advised("Influential rows", words, len(swaying) > 0, advice)


def _calibration(model: RegressionModel, excess: float) -> Iterator[Finding]:
    test = evaluate(model, None).calibration().hosmer_lemeshow
    if test.df and excess < 1.2:  # the test takes overdispersion for a wrong mean
        words = Text("Hosmer-Lemeshow test {}.", test.words())
        yield _advised(
            "Calibration", words, test.p < ALARM, "Try splines or interactions, and see sl.plot.calibration."
        )


def _advised(topic: str, words: str | Text, needs_attention: bool, advice: str) -> Finding:
    return Finding(topic, bool(needs_attention), Text("{} {}", words, advice) if needs_attention else words)
