"""Intervals and p-values for coefficients and their combinations: Wald's, or from the profile likelihood."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import StatlinError, check_choice, check_level
from statlin.inference.covariance import at_place
from statlin.inference.likelihood import Likelihood
from statlin.inference.regression import RegressionModel
from statlin.numerics.blocks.block import Array
from statlin.numerics.linalg import between, written_out
from statlin.numerics.optimisation.profile import Profile
from statlin.numerics.threads import one_blas_thread
from statlin.progress import progress
from statlin.reports import floor_p
from statlin.significance import critical_value, ratio, two_sided_p

Inference = dict[str, Array]  # estimate, se, z, p, lower and upper, each with a row for every equation
STORED_LEVEL = 0.95


def wald(values: Array, se: Array, df: Any, level: float | None) -> Inference:
    """Wald's statistics. Without a ``level`` there are no intervals."""
    z = ratio(values, se)
    columns = {"estimate": values, "se": se, "z": z, "p": floor_p(two_sided_p(z, df))}
    if level is not None:
        half = critical_value(level, df) * se
        columns |= {"lower": values - half, "upper": values + half}
    return columns


def infer(
    model: RegressionModel, rows: Array, known: Array, level: float | None, method: str | None, with_p: bool = True
) -> Inference:
    """Inference on weighted sums of each equation's coefficients. ``known`` says which the design determines."""
    estimates = model.estimates
    places = [estimates.place_of(k) for k in range(len(estimates.coef))]
    values = np.where(known, [estimates.combinations(rows, place) for place in places], np.nan)
    se = np.array([estimates.standard_errors(each, rows, place) for each, place in zip(values, places)])
    return _by_method(model, rows, known, values, se, level, method, with_p)


def infer_coefficients(
    model: RegressionModel,
    level: float | None,
    method: str | None = None,
    with_p: bool = True,
    unlisted: Sequence[int] = (),
) -> Inference:
    """`infer` for the coefficients themselves, reported or not. The ``unlisted`` columns are not profiled."""
    estimates = model.estimates
    known = np.ones(estimates.coef.shape[1], dtype=bool)
    known[estimates.coordinates.aliased] = False
    known[: model.reported.start or 0] = False
    known[list(unlisted)] = False
    rows = estimates.coordinates.coefficient_rows
    se = estimates.coefficient_errors()
    return _by_method(model, rows, known, estimates.coefficients, se, level, method, with_p)


@one_blas_thread
def _by_method(
    model: RegressionModel,
    rows: Array,
    known: Array,
    values: Array,
    se: Array,
    level: float | None,
    method: str | None,
    with_p: bool,
) -> Inference:
    estimates = model.estimates
    default = estimates.figures["interval_method"]
    method = default if method is None else method
    check_choice("method", method, ("wald", "profile"))
    df = [estimates.covariance.df_of(rows, estimates.place_of(k)) for k in range(len(values))]
    columns = wald(values, se, np.array(df) if np.ndim(df[0]) else df[0], level)
    if method == "wald":
        return columns
    if model.optional_likelihood is None and default == "profile":
        return columns | _stored_profiles(model, rows, known, level)
    likelihood = model.trusted_likelihood("A profile interval", 'method="wald"')
    if not likelihood.has_parabolic_profile:
        profile_each(likelihood, rows, _can_be_profiled(model, rows, known, values, se), columns, level, with_p)
    return columns


def _can_be_profiled(model: RegressionModel, rows: Any, known: Array, values: Array, se: Array) -> Array:
    """Which sums get a profile. The thousands of levels of a large factor keep Wald's intervals."""
    wanted = known & (abs(rows).sum(axis=1) > 0) & (se != 0)
    factor = model.design.layout.large_factor
    if factor is None:
        return wanted
    if rows is model.estimates.coordinates.coefficient_rows:
        wanted[:, factor.start : factor.stop] = False
    return wanted & np.isfinite(values)


def profile_each(
    likelihood: Likelihood, rows: Array, wanted: Array, columns: Inference, level: float | None, with_p: bool
) -> None:
    """Put the profile likelihood's limits and p-values in the place of Wald's."""
    scale = likelihood.value_scale
    places = np.argwhere(wanted & ~np.isnan(scale))
    for k, j in progress(places, len(places), "Profiling"):
        value = float(columns["estimate"][k, j])
        profile = profile_of(likelihood, written_out(rows[j : j + 1])[0], k, value)
        if level is not None:
            height = critical_value(level) ** 2 / 2 * scale
            columns["lower"][k, j] = profile_limit(profile, value, -1, height)
            columns["upper"][k, j] = profile_limit(profile, value, 1, height)
        if with_p:
            columns["p"][k, j] = floor_p(two_sided_p(np.sqrt(2 * profile.rise(0.0)[0] / scale)))


def profile_of(likelihood: Likelihood, row: Array, equation: int, value: float) -> Profile:
    """The profile of a weighted sum of one equation's coefficients."""
    whole = np.zeros(len(likelihood.estimates.parameters))
    whole[likelihood.estimates.place_of(equation)] = row
    return likelihood.profile(whole, bool(np.isfinite(value)))


def profile_limit(profile: Profile, value: float, side: int, height: float) -> float:
    """Where, below (-1) or above (1) an estimate, the loss has risen by ``height``."""
    if np.isfinite(value):
        return profile.limit(value, side, height)
    return value if value == side * np.inf else profile.open_limit(side, height)


def _stored_profiles(model: RegressionModel, rows: Array, known: Array, level: float | None) -> Inference:
    """A model file has each coefficient's profile interval at one level, which also serves its multiples."""
    axes = model.estimates.coordinates.coefficient_rows
    stored = model.estimates.figures["profiles"]
    lengths = np.maximum((axes**2).sum(axis=1), 1e-300)
    nearest = ((rows @ axes.T) ** 2 / lengths).argmax(axis=1)
    multiples = (rows * axes[nearest]).sum(axis=1) / lengths[nearest]
    matches = np.linalg.norm(rows - multiples[:, None] * axes[nearest], axis=1) <= 1e-9 * np.linalg.norm(rows, axis=1)
    if level not in (None, STORED_LEVEL) or not matches[known].all():
        raise StatlinError(
            "These profile intervals need the training rows, and a model file holds none. "
            'Use method="wald", or refit with update(data=...).'
        )
    lower, upper = np.sort([stored[end][:, nearest] * multiples for end in ("lower", "upper")], axis=0)
    columns = {"p": stored["p"][:, nearest]} | ({} if level is None else {"lower": lower, "upper": upper})
    return {name: np.where(known, values, np.nan) for name, values in columns.items()}


def confint(model: RegressionModel, level: float, method: str | None) -> pd.DataFrame:
    """The coefficients' intervals as a table."""
    check_level(level)
    columns = infer_coefficients(model, level, method, with_p=False)
    ends = {end: columns[end][:, model.reported] for end in ("lower", "upper")}
    return model.table(ends, model.design.layout.index[model.reported])


def tidy(model: RegressionModel, level: float, method: str | None) -> pd.DataFrame:
    """The coefficients' table, with the names that R's broom gives."""
    check_level(level)
    estimates = model.estimates
    names = ("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")
    columns = dict(zip(names, infer_coefficients(model, level, method).values()))
    rows = estimates.coordinates.coefficient_rows
    more = [estimates.covariance.tidy_columns(rows, estimates.place_of(k)) for k in range(len(estimates.coef))]
    columns |= {name: np.array([each[name] for each in more]) for name in more[0]}
    shown = {name: values[:, model.reported] for name, values in columns.items()}
    return model.table(shown, model.design.layout.index[model.reported].rename("term")).reset_index()


def vcov(model: RegressionModel) -> pd.DataFrame:
    """The covariance of the reported coefficients."""
    estimates = model.estimates
    rows = estimates.coordinates.coefficient_rows[model.reported]
    if len(estimates.coef) > 1:
        rows = np.kron(np.eye(len(estimates.coef)), rows)
    known = np.where(np.isfinite(estimates.coefficient_errors()[:, model.reported].ravel()), 1.0, np.nan)
    matrix = between(at_place(estimates.covariance.matrix, slice(estimates.coef.size)), rows)
    index = model.table({}, model.design.layout.index[model.reported]).index
    return pd.DataFrame(matrix * np.outer(known, known), index, index)
