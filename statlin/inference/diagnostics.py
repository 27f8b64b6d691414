"""Residuals, influence and collinearity."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from statlin.data.frames import Frame
from statlin.errors import check_choice
from statlin.inference.covariance import leverage, working_weights
from statlin.inference.likelihood import Likelihood
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.linalg import invert_upper, triangle
from statlin.numerics.threads import one_blas_thread
from statlin.significance import ratio


def residuals(fit: Likelihood, kind: str = "deviance", seed: int = 0) -> Any:
    """A residual for each row; with counts, that of one copy of it.

    Parameters
    ----------
    kind : {"deviance", "pearson", "response", "quantile"}
        Randomised quantile residuals are standard normal if the model is right. A multinomial has a column
        for each class of Pearson and response residuals, and no quantile ones.
    seed : int
        For the quantile residuals of a discrete response.

    Examples
    --------
    >>> sl.logit("chd ~ age", heart).residuals("pearson").head(2).round(2).tolist()
    [1.1, 0.77]
    """
    check_choice("kind", kind, ("deviance", "pearson", "response", "quantile"))
    if kind == "quantile":
        fit.need_one_predictor("A quantile residual")
    dispersion = fit.dispersion

    def label(values: Array, frame: Frame) -> Any:
        index = frame.index
        if len(values) > 1 and fit.is_multinomial:
            response = fit.sample.design.response
            return pd.DataFrame(values[np.argsort(response.order)].T, index, pd.Index(response.classes))
        if kind == "quantile":  # values holds the probability below the outcome, and that above it
            share = np.random.Generator(np.random.PCG64(seed).advance(frame.start)).random(len(index))
            below, above = values + (1 - values.sum(axis=0)).clip(0) * np.array([share, 1 - share])
            values = np.where(below < above, special.ndtri(below), -special.ndtri(above))[None]
        return pd.Series(values[0], index, name=kind)

    source = fit.sample.source.numbered() if kind == "quantile" else fit.sample.source
    return fit._on_rows(source, True, lambda block: residuals_of(fit, block, kind, dispersion), label)


def residuals_of(fit: Likelihood, block: Block, kind: str, dispersion: float = 1.0) -> Array:
    """Residuals of a block in the solver's coordinates."""
    family, eta, weight = fit.family, fit.estimate.predictor(block), block.weight_of_one
    mean = family.mean(eta)
    y = np.arange(len(mean))[:, None] == block.y if fit.is_multinomial else block.y
    if kind == "response":
        return y - mean
    if kind == "pearson":
        variance = mean if fit.is_multinomial else family.variance(mean)
        return (y - mean) * np.sqrt(weight / np.where(variance > 0, variance, np.inf))
    if kind == "quantile":
        trials = np.ones(len(block)) if block.trials is None else block.trials
        law = family.distribution(mean[0], trials if family.name == "binomial" else weight, dispersion)
        outcome = y if family.has_dispersion else np.round(y * trials)
        return np.array([law.cdf(outcome - (not family.has_dispersion)), law.sf(outcome)])
    if fit.is_multinomial:
        return np.sqrt(2 * weight * family.rowwise(eta, block.y)[0])
    excess = family.without(eta, y, np.isinf(eta))[0] - family.saturated(y)
    return np.sign(y - mean) * np.sqrt(2 * weight * np.maximum(excess, 0))


def influence_of(fit: Likelihood, block: Block, dfbetas: bool) -> Array:
    """Leverage, Cook's distance, the standardised deviance residual and perhaps DFBETAs, as rows."""
    found, dispersion = fit.estimate, fit.dispersion
    hat = leverage(found, block, fit.bread).clip(0, 1)
    left = np.where(hat < 1 - 1e-10, 1 - hat, np.nan)
    pearson, deviance = (residuals_of(fit, block, kind)[0] for kind in ("pearson", "deviance"))
    rows = [
        hat,
        ratio((pearson / left) ** 2 * hat, dispersion * found.rank),
        ratio(deviance, np.sqrt(dispersion * left)),
    ]
    if not dfbetas:
        return np.array(rows)
    # As in R: the one-step change in each coefficient, over its standard error at the scale without the row.
    to_coef = fit.coordinates.coefficient_rows
    scale = np.sqrt(np.maximum(ratio(fit.deviance - deviance**2 / left, fit.df_resid - 1), 0))
    pull = ratio(np.sqrt(block.weight_of_one * working_weights(found, block)) * deviance / left, scale)
    errors = np.where(np.isfinite(fit.coef_array[0]), np.sqrt(((to_coef @ fit.bread) * to_coef).sum(axis=1)), np.nan)
    return np.vstack([rows, block.times(to_coef @ fit.bread / errors[:, None]) * pull])


def influence(fit: Likelihood, dfbetas: bool = True) -> pd.DataFrame:
    """How much each row sways the fit: ``leverage``, ``cooks_distance``, ``std_residual`` and DFBETAs.

    Parameters
    ----------
    dfbetas : bool
        Whether to add a column such as ``dfbetas[age]`` for each coefficient.

    Examples
    --------
    >>> list(sl.logit("chd ~ age", heart).influence())
    ['leverage', 'cooks_distance', 'std_residual', 'dfbetas[(Intercept)]', 'dfbetas[age]']
    """
    fit.need_one_predictor("Influence")
    names = ["leverage", "cooks_distance", "std_residual"]
    names += [f"dfbetas[{name}]" for name in fit.sample.design.layout.names] * bool(dfbetas)
    _ = fit.bread, fit.dispersion, fit.deviance  # these need every row, so they come first
    return fit._per_row(
        None, lambda b: influence_of(fit, b, dfbetas), lambda v, index: pd.DataFrame(v.T, index, names, copy=False)
    )


@one_blas_thread
def vif(fit: Likelihood) -> pd.DataFrame:
    """Generalised variance inflation factors by term, as ``car::vif`` gives them.

    Returns
    -------
    DataFrame
        ``gvif``, ``df``, and ``adjusted``: gvif to the power 1 / (2 df), by which a standard error grows.

    Examples
    --------
    >>> sl.logit("chd ~ adiposity + obesity", heart).vif()["gvif"].round(1).tolist()
    [2.3, 2.3]
    """
    fit.need_one_predictor("Variance inflation")
    design, usable = fit.sample.design, np.isfinite(fit.coef_array[0])
    usable[: design.layout.intercept] = False
    # The covariance is RRᵀ. Working with R avoids squaring its condition number.
    spread = np.sqrt(fit.estimate.metric.diagonal())
    sizes, vectors = np.linalg.eigh(fit.bread * np.outer(spread, spread))
    to_coef = fit.coordinates.coefficient_rows[usable] / np.where(spread > 0, spread, 1)
    root = to_coef @ (vectors * np.sqrt(sizes.clip(0)))
    root = triangle((root / np.linalg.norm(root, axis=1, keepdims=True)).T)
    dual, rows = invert_upper(root).T, []
    for span in design.layout.spans:
        at = (np.cumsum(usable) - 1)[span][usable[span]]
        volumes = [np.abs(triangle(each[:, at]).diagonal()) for each in (root, dual)]
        logs = np.log(volumes).sum() if len(at) else np.nan
        rows.append((np.exp(2 * logs), len(at), np.exp(ratio(logs, len(at)))))
    return pd.DataFrame(rows, pd.Index(design.terms.labels), ["gvif", "df", "adjusted"])
