"""A likelihood fit as a statsmodels result."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import StatlinError
from statlin.models.glm import OlsFit
from statlin.models.regression import Regression
from statlin.numerics.blocks.block import Array, Block

MOST_CELLS = 500_000_000
_LINKS = {"cloglog": "CLogLog", "inverse": "InversePower"}


def to_statsmodels(fit: Regression) -> Any:
    """The equivalent statsmodels result: ``OLS``, ``WLS``, ``GLM`` or ``MNLogit``.

    This builds the whole design matrix, with counts expanded into rows and redundant columns left out.
    The result carries this fit's covariance, so its standard errors are the same, robust ones included.

    Parameters
    ----------
    fit : model
        From `logit`, `glm`, `ols` or `multinomial`, with finite coefficients.

    Examples
    --------
    >>> sl.interop.to_statsmodels(sl.logit("chd ~ age", heart)).params.round(3).to_dict()
    {'(Intercept)': -3.522, 'age': 0.064}
    """
    if not isinstance(fit, Regression):
        raise StatlinError("to_statsmodels takes a fit from sl.logit, sl.glm, sl.ols or sl.multinomial.")
    if fit.firth or fit.is_limit:
        raise StatlinError("statsmodels has no equivalent of a Firth fit, or of the limit of a separated one.")
    frame, design, kept = fit.sample.source.in_memory("to_statsmodels"), fit.sample.design, fit.coordinates.kept
    rows = fit.sample.rows(frame)
    # MNLogit has no weights, but whole ones give the likelihood of as many copies.
    _check_size(fit.sample.summary.total_weight if fit.is_multinomial else fit.nobs, len(kept))
    block = rows.block()
    if fit.is_multinomial and (block.offset is not None or (block.weight_of_one % 1).any()):
        raise StatlinError("statsmodels has no multinomial model with an offset or with fractional weights.")
    copies = block.row_weights if fit.is_multinomial else block.copies
    again = np.repeat(np.arange(len(block)), copies.round().astype(int))
    index = frame.index[rows.positions[again]]
    x = pd.DataFrame((block.full().T + design.centre)[np.ix_(again, kept)], index, design.layout.index[kept])
    with warnings.catch_warnings(action="ignore"):  # statsmodels warns of every link that is not canonical
        result = _refit(fit, block, again, x)
    if fit.is_robust:
        known = np.isfinite(fit.coef_array.ravel())
        result._results.cov_params_default = fit.vcov.to_numpy()[np.ix_(known, known)]
        result._results.cov_type = "cluster" if design.roles.cluster else fit.cov
        result._results.cov_kwds = {"description": "Standard errors are robust."}
        result._results._cache = {}
    return result


def _check_size(rows: float, columns: int) -> None:
    if rows * columns > MOST_CELLS:
        raise StatlinError(
            f"statsmodels would need a matrix of {rows:,.0f} rows by {columns:,} columns, with counts expanded. "
            f"The limit is {MOST_CELLS:,} numbers."
        )


def _refit(fit: Regression, block: Block, again: Array, x: pd.DataFrame) -> Any:
    """Fit to the rows at the positions ``again``, starting from the answer."""
    import statsmodels.api as sm

    response, start = fit.sample.design.response, fit.coef_array[:, fit.coordinates.kept].ravel()
    y, weights = pd.Series(block.y[again], x.index, name=response.name), block.weight_of_one[again]
    offset = None if block.offset is None else block.offset[again]
    if fit.is_multinomial:  # as indicators, so that the summary names the classes
        labels = [f"{response.name}={label}" for label in response.coded_classes]
        indicators = pd.DataFrame(np.eye(len(labels))[y], x.index, labels)
        return sm.MNLogit(indicators, x).fit(start_params=start, disp=False)
    if isinstance(fit, OlsFit):
        y = y if offset is None else y - offset
        return (sm.OLS(y, x) if (weights == 1).all() else sm.WLS(y, x, weights)).fit()
    link = getattr(sm.families.links, _LINKS.get(fit.family.link, fit.family.link.capitalize()))()
    family = getattr(sm.families, fit.family.name.capitalize())(link)
    if block.trials is not None:
        trials = block.trials[again]
        y, weights = pd.DataFrame({"successes": y * trials, "failures": (1 - y) * trials}), weights / trials
    model = sm.GLM(y, x, family, offset=offset, var_weights=weights)
    return model.fit(start_params=start, tol=1e-12, use_t=fit.family.has_dispersion)
