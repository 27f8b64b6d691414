"""A likelihood fit as a statsmodels result."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
lazy import statsmodels.api as sm

from statlin.errors import StatlinError
from statlin.inference.regression import RegressionModel, regression_of
from statlin.models.family_likelihood import FamilyLikelihood
from statlin.models.firth import FirthLikelihood
from statlin.models.least_squares import LeastSquaresLikelihood
from statlin.models.multinomial import MultinomialLikelihood
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.losses.families import Binomial, Family, Gamma, NegativeBinomial, Poisson

MOST_CELLS = 500_000_000
AGREEMENT = 1e-5  # of a standard error
_LINKS = {"cloglog": "CLogLog", "inverse": "InversePower"}


def to_statsmodels(fit: Any) -> Any:
    """The equivalent statsmodels result: ``OLS``, ``WLS``, ``GLM`` or ``MNLogit``.

    This builds the whole design matrix, with counts expanded into rows and redundant columns left out.
    The result has this fit's coefficients and standard errors, robust ones included; if statsmodels cannot
    reproduce them, that is an error.

    Parameters
    ----------
    fit : model
        From `logit`, `glm`, `ols` or `multinomial`, with finite coefficients.

    Examples
    --------
    >>> sl.interop.to_statsmodels(sl.logit("chd ~ age", heart)).params.round(3).to_dict()
    {'(Intercept)': -3.522, 'age': 0.064}
    """
    model = regression_of(fit, "to_statsmodels")
    likelihood = model.likelihood
    design = model.design
    kept = model.estimates.coordinates.kept
    if isinstance(likelihood, FirthLikelihood) or model.estimates.is_limit:
        raise StatlinError("statsmodels has no equivalent of a Firth fit, or of the limit of a separated one.")
    if not isinstance(likelihood, FamilyLikelihood | MultinomialLikelihood) or design.terms.groupings:
        raise StatlinError("to_statsmodels takes a fit from sl.logit, sl.glm, sl.ols or sl.multinomial.")
    if design.response.has_class_counts:
        raise StatlinError("statsmodels has no multinomial model of counts. Give each class a row, with freq=.")
    frame = model.training.source.in_memory("to_statsmodels")
    rows = model.training.rows(frame)
    copies = _copies(model, rows.block(), len(kept))
    repeated = rows.chosen(np.repeat(np.arange(len(rows)), copies))
    block = repeated.block()
    x = pd.DataFrame((block.full().T + design.centre)[:, kept], frame.index[repeated.used], design.layout.index[kept])
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):  # as of every link that is not canonical
        try:
            result = _refit(model, block, x)
            _check_same(model, result)
        except np.linalg.LinAlgError, ValueError:
            raise StatlinError(
                "statsmodels does not arrive at this fit, as happens when columns are nearly collinear or the "
                "maximum is on a boundary. Centre and scale the columns, or write poly(x, 3) for powers."
            ) from None
    if not model.estimates.covariance.trusts_likelihood:
        _give_covariance(result, fit, model)
    return result


def _copies(model: RegressionModel, block: Block, columns: int) -> Array:
    """How often statsmodels must see each row. MNLogit has no weights, but whole ones act as copies."""
    is_multinomial = isinstance(model.likelihood, MultinomialLikelihood)
    if is_multinomial and (block.weight_of_one % 1).any():
        raise StatlinError("statsmodels has no multinomial model with fractional or sampling weights.")
    copies = block.row_weights if is_multinomial else block.copies
    if copies.sum() * columns > MOST_CELLS:
        raise StatlinError(
            f"statsmodels would need a matrix of {copies.sum():,.0f} rows by {columns:,} columns, with counts "
            f"expanded. The limit is {MOST_CELLS:,} numbers."
        )
    return copies.round().astype(int)


def _refit(model: RegressionModel, block: Block, x: pd.DataFrame) -> Any:
    """Fit in statsmodels, starting from the answer."""
    likelihood, response = model.likelihood, model.design.response
    start = model.estimates.coefficients[:, model.estimates.coordinates.kept].ravel()
    y: Any = pd.Series(block.y, x.index, name=response.name)
    weights = block.weight_of_one
    if not isinstance(likelihood, FamilyLikelihood):  # as indicators, so that the summary names the classes
        labels = [f"{response.name}={label}" for label in response.coded_classes]
        indicators = pd.DataFrame(np.eye(len(labels))[block.y], x.index, labels)
        return sm.MNLogit(indicators, x).fit(start_params=start, disp=False)
    if isinstance(likelihood, LeastSquaresLikelihood):
        y = y if block.offset is None else y - block.offset
        return (sm.OLS(y, x) if (weights == 1).all() else sm.WLS(y, x, weights)).fit()
    family = likelihood.family
    if response.grouped and block.trials is not None and not likelihood.has_dispersion:
        y = pd.DataFrame({"successes": y * block.trials, "failures": (1 - y) * block.trials})
        weights = weights / block.trials
    glm = sm.GLM(y, x, _family(family), offset=block.offset, var_weights=weights)
    return glm.fit(
        start_params=start,
        tol=1e-12,
        scale="X2" if likelihood.has_dispersion else None,
        use_t=likelihood.has_dispersion,
    )


def _family(family: Family) -> Any:
    link = getattr(sm.families.links, _LINKS.get(family.link, family.link.capitalize()))()
    if isinstance(family, NegativeBinomial):
        return sm.families.NegativeBinomial(link, alpha=1 / family.theta)
    name = next((kind.__name__ for kind in (Binomial, Poisson, Gamma) if isinstance(family, kind)), "Gaussian")
    return getattr(sm.families, name)(link)


def _check_same(model: RegressionModel, result: Any) -> None:
    """Raise a ValueError unless the coefficients and their classical standard errors are the model's."""
    estimates = model.estimates
    coordinates = estimates.coordinates
    classical = model.likelihood.model_covariance()
    places = map(estimates.place_of, range(len(estimates.coef)))
    se = np.sqrt([classical.coefficient_variances(coordinates, place) for place in places])[:, coordinates.kept]
    coef = estimates.coefficients[:, coordinates.kept]
    allowed = AGREEMENT * np.nan_to_num(se) + 1e-9 * np.abs(coef) + 1e-13 * np.abs(coef).max()
    are_equal = np.abs(np.asarray(result.params).T - coef) <= allowed
    errors_differ = np.abs(np.asarray(result.bse).T - se) > 10 * allowed
    if not np.all(are_equal) or np.any(errors_differ):
        raise ValueError


def _give_covariance(result: Any, fit: Any, model: RegressionModel) -> None:
    """Put the fit's robust covariance, and its degrees of freedom, in the place of the classical one."""
    covariance, unwrapped = model.estimates.covariance, result._results
    is_estimated = np.isfinite(model.estimates.coefficients.ravel())
    unwrapped.cov_params_default = fit.vcov.to_numpy()[np.ix_(is_estimated, is_estimated)]
    unwrapped.cov_type = "cluster" if model.design.roles.cluster else covariance.name
    unwrapped.cov_kwds = {"description": covariance.note}
    unwrapped.use_t = covariance.df is not None
    if unwrapped.use_t:
        unwrapped.df_resid_inference = covariance.df
    unwrapped._cache = {}
