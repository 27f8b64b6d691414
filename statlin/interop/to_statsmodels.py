"""A likelihood fit as a statsmodels result."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import StatlinError
from statlin.models.glm import OlsFit
from statlin.models.regression import Regression

_LINKS = {"logit": "Logit", "probit": "Probit", "cloglog": "CLogLog", "inverse": "InversePower"}


def to_statsmodels(fit: Regression) -> Any:
    """The equivalent statsmodels result: ``OLS``, ``WLS``, ``GLM`` or ``MNLogit``.

    This builds the whole design matrix, with counts expanded into rows and redundant columns left out.
    The result carries this fit's covariance, so its standard errors are the same, robust ones included.

    Examples
    --------
    >>> sl.interop.to_statsmodels(sl.logit("chd ~ age", heart)).params.round(3).to_dict()
    {'(Intercept)': -3.522, 'age': 0.064}
    """
    if not isinstance(fit, Regression) or fit.firth or fit.is_limit:
        raise StatlinError("statsmodels can stand in only for a finite maximum-likelihood fit, and not for Firth's.")
    import statsmodels.api as sm

    frame, design, kept = fit.sample.source.in_memory("to_statsmodels"), fit.sample.design, fit.coordinates.kept
    rows = fit.sample.rows(frame)
    block = rows.block()
    again = np.repeat(np.arange(len(block)), block.copies.round().astype(int))
    index = frame.index[again if rows.used is None else rows.used[again]]
    x = pd.DataFrame((block.full().T + design.centre)[np.ix_(again, kept)], index, design.layout.index[kept])
    y, weights = pd.Series(block.y[again], index, name=design.response.name), block.weight_of_one[again]
    offset, start = None if block.offset is None else block.offset[again], fit.coef_array[:, kept].ravel()
    with warnings.catch_warnings(action="ignore"):  # statsmodels warns of every link that is not canonical
        if fit.is_multinomial:
            if (weights != 1).any():
                raise StatlinError("statsmodels has no multinomial model with prior weights. Use freq= for counts.")
            result = sm.MNLogit(y, x).fit(start_params=start, disp=False)
        elif isinstance(fit, OlsFit):
            y = y if offset is None else y - offset
            result = (sm.OLS(y, x) if (weights == 1).all() else sm.WLS(y, x, weights)).fit()
        else:
            link = getattr(sm.families.links, _LINKS.get(fit.family.link, fit.family.link.capitalize()))()
            family = getattr(sm.families, fit.family.name.capitalize())(link)
            if block.trials is not None:
                y, weights = np.column_stack([y, 1 - y]) * block.trials[again, None], weights / block.trials[again]
            result = sm.GLM(y, x, family, offset=offset, var_weights=weights).fit(start_params=start, tol=1e-12)
    if fit.is_robust:
        known = np.isfinite(fit.coef_array.ravel())
        result._results.cov_params_default = fit.vcov.to_numpy()[np.ix_(known, known)]
        result._results.cov_type = "cluster" if design.roles.cluster else fit.cov
        result._results.cov_kwds = {"description": "Standard errors are robust."}
        result._results._cache = {}
    return result
