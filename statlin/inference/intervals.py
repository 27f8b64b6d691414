"""Intervals and p-values for coefficients and their combinations: Wald's, or from the profile likelihood."""

from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import check_choice
from statlin.inference.likelihood import Likelihood
from statlin.numerics.blocks.block import Array
from statlin.numerics.optimisation.profile import Profile
from statlin.numerics.threads import one_blas_thread
from statlin.significance import critical_value, ratio, two_sided_p


def profile_of(fit: Likelihood, row: Array, k: int, value: float, problem: Any = None) -> Profile:
    """The profile of a combination of the k-th linear predictor's coefficients."""
    whole = np.zeros(fit.estimate.coef.shape)
    whole[k] = row
    return Profile.of(problem or fit.objective(), fit.estimate, whole.ravel(), bool(np.isfinite(value)))


@one_blas_thread
def infer(
    fit: Likelihood,
    rows: Array,
    values: Array,
    level: float | None,
    method: str | None = None,
    known: Array | None = None,
    with_p: bool = True,
) -> dict[str, Array]:
    """``estimate``, ``se``, ``z``, ``p``, ``lower`` and ``upper`` of some combinations.

    ``known`` says which of them the design determines. Without a ``level`` there are no intervals.
    """
    method = ("profile" if fit.firth else "wald") if method is None else method
    check_choice("method", method, ("wald", "profile"))
    se = fit.standard_errors(rows, values)
    z, df = ratio(values, se), fit.reference_df
    found = {"estimate": values, "se": se, "z": z, "p": two_sided_p(z, df)}
    if level is not None:
        half = critical_value(level, df) * se
        found |= {"lower": values - half, "upper": values + half}
    if method == "profile":
        fit.need_likelihood("A profile interval", 'method="wald"')
    if method == "wald" or fit.family.quadratic:  # least squares has a parabola for a profile
        return found
    problem, scale = fit.objective(), fit.dispersion
    for k, j in np.ndindex(values.shape):
        if (known is not None and not known[j]) or se[k, j] == 0 or not rows[j].any() or np.isnan(scale):
            continue
        value = float(values[k, j])
        profile = profile_of(fit, rows[j], k, value, problem)
        for side, name in ((-1, "lower"), (1, "upper")) if level is not None else ():
            height = critical_value(level) ** 2 / 2 * scale  # type: ignore[arg-type]
            if np.isfinite(value):
                found[name][k, j] = profile.limit(value, side, height)
            else:
                found[name][k, j] = value if value == side * np.inf else profile.open_limit(side, height)
        if with_p:
            found["p"][k, j] = two_sided_p(np.sqrt(2 * profile.rise(0.0)[0] / scale))
    return found


def infer_coefficients(
    fit: Likelihood, level: float | None, method: str | None = None, with_p: bool = True
) -> dict[str, Array]:
    """`infer` for the coefficients themselves."""
    known = np.isin(np.arange(fit.coef_array.shape[1]), fit.coordinates.kept)
    return infer(fit, fit.coordinates.coefficient_rows, fit.coef_array, level, method, known, with_p)


def confint(fit: Likelihood, level: float = 0.95, method: str | None = None) -> pd.DataFrame:
    """Confidence intervals for the coefficients: ``lower`` and ``upper``.

    Parameters
    ----------
    level : float
    method : {"wald", "profile"}
        Wald's by default, and the penalised profile for a Firth fit. Under separation a profile interval
        is open on one side.

    Examples
    --------
    >>> sl.logit("chd ~ age", heart).confint(method="profile").loc["age"].round(3).tolist()
    [0.048, 0.081]
    """
    critical_value(level)
    found = infer_coefficients(fit, level, method, with_p=False)
    return fit.table({"lower": found["lower"], "upper": found["upper"]}, fit.sample.design.layout.index)


def tidy(fit: Likelihood, level: float = 0.95, method: str | None = None) -> pd.DataFrame:
    """A row for each coefficient, as R's broom gives.

    The columns are ``term``, ``estimate``, ``std_error``, ``statistic``, ``p_value``, ``conf_low`` and
    ``conf_high``, after ``class`` for a multinomial. The parameters are those of ``confint``.

    Examples
    --------
    >>> sl.logit("chd ~ age", heart).tidy()["term"].tolist()
    ['(Intercept)', 'age']
    """
    critical_value(level)
    found = infer_coefficients(fit, level, method)
    names = ("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")
    return fit.table(dict(zip(names, found.values())), fit.sample.design.layout.index.rename("term")).reset_index()
