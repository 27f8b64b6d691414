"""Residuals, influence and collinearity."""

from typing import Any

import numpy as np
import pandas as pd
lazy from scipy import special

from statlin.data.fingerprints import uniform_by_row
from statlin.data.frames import Frame
from statlin.errors import check_choice
from statlin.inference.large_factor import inflation_by_term
from statlin.inference.likelihood import Likelihood
from statlin.inference.regression import RegressionModel
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.linalg import invert_upper, triangle, written_out
from statlin.numerics.threads import one_blas_thread
from statlin.significance import ratio

KINDS = ("deviance", "pearson", "response", "quantile", "studentized")


def residuals(model: RegressionModel, kind: str, seed: int) -> Any:
    """A residual for each training row."""
    check_choice("kind", kind, KINDS)
    likelihood, response = model.likelihood, model.design.response
    if kind == "quantile":
        return _quantile_residuals(model, seed)

    def label(values: Array, index: pd.Index) -> Any:
        if len(values) > 1:
            return pd.DataFrame(values[response.data_order].T, index, pd.Index(response.classes))
        return pd.Series(values[0], index, name=kind)

    if kind == "studentized":
        _prepare_rows(model.likelihood_by_row("A studentised residual"))
        return model.per_row(None, lambda block: studentised(likelihood, block)[None], label)
    return model.per_row(None, lambda block: likelihood.residuals(block, kind), label)


def _quantile_residuals(model: RegressionModel, seed: int) -> Any:
    """The normal quantile of a uniform draw between the probabilities below and up to each response."""
    likelihood = _prepare_rows(model.likelihood_by_row("A quantile residual", leverage=False))

    def label(tails: Array, frame: Frame) -> pd.Series:
        share = uniform_by_row(frame, model.design.reader.columns, seed)
        below, above = tails + (1 - tails.sum(axis=0)).clip(0) * np.array([share, 1 - share])
        quantiles = np.where(below < above, special.ndtri(below), -special.ndtri(above))
        return pd.Series(quantiles, frame.index, name="quantile")

    return model.on_rows(model.training.source, True, likelihood.tails, label)


def _prepare_rows(likelihood: Likelihood) -> Likelihood:
    """Find the figures that need every row, before the work on single blocks asks for them."""
    _ = likelihood.bread, likelihood.dispersion, likelihood.deviance
    return likelihood


def _hat(likelihood: Likelihood, block: Block) -> tuple[Array, Array]:
    """Each row's leverage h, and 1 - h, which is NaN for a row that is fitted exactly."""
    hat = likelihood.leverage(block).clip(0, 1)
    return hat, np.where(hat < 1 - 1e-10, 1 - hat, np.nan)


def _scale_without(likelihood: Likelihood, deviance_residuals: Array, one_less_hat: Array) -> Array:
    """The residual standard error of the fit without each row."""
    return np.sqrt(
        np.maximum(ratio(likelihood.deviance - deviance_residuals**2 / one_less_hat, likelihood.df_resid - 1), 0)
    )


def studentised(likelihood: Likelihood, block: Block) -> Array:
    """R's ``rstudent``: for least squares, each residual over its standard error in the fit without its row."""
    hat, one_less_hat = _hat(likelihood, block)
    pearson, deviance = (likelihood.residuals(block, kind)[0] for kind in ("pearson", "deviance"))
    residual = np.sign(deviance) * np.sqrt(deviance**2 + hat * pearson**2 / one_less_hat)
    if likelihood.has_dispersion:
        return ratio(residual, _scale_without(likelihood, deviance, one_less_hat))
    return residual


def _cooks_distances(likelihood: Likelihood, block: Block, hat: Array, one_less_hat: Array) -> Array:
    pearson = likelihood.residuals(block, "pearson")[0]
    return ratio((pearson / one_less_hat) ** 2 * hat, likelihood.dispersion * likelihood.rank)


def cooks_distances(model: RegressionModel) -> pd.Series:
    """That column of `influence` alone."""
    likelihood = _prepare_rows(model.likelihood_by_row("Influence"))
    return model.per_row(None, lambda block: _cooks_distances(likelihood, block, *_hat(likelihood, block)), pd.Series)


def influence_of(likelihood: Likelihood, block: Block, dfbetas: bool) -> Array:
    """Leverage, Cook's distance, the standardised deviance residual and perhaps DFBETAs, as rows."""
    hat, one_less_hat = _hat(likelihood, block)
    deviance = likelihood.residuals(block, "deviance")[0]
    cooks = _cooks_distances(likelihood, block, hat, one_less_hat)
    rows = [hat, cooks, ratio(deviance, np.sqrt(likelihood.dispersion * one_less_hat))]
    if not dfbetas:
        return np.array(rows)
    # As in R: the one-step change in each coefficient, over its standard error at the scale without the row.
    estimates = likelihood.estimates
    listed = likelihood.training.design.layout.listed_columns
    to_coef = written_out(estimates.coordinates.coefficient_rows[listed])
    root_weights = np.sqrt(block.weight_of_one * likelihood.working_weights(block))
    scaled_residuals = ratio(root_weights * deviance / one_less_hat, _scale_without(likelihood, deviance, one_less_hat))
    errors = np.sqrt(((to_coef @ likelihood.bread) * to_coef).sum(axis=1))
    errors[~np.isfinite(estimates.coefficients[0, listed])] = np.nan
    return np.vstack([rows, block.times(to_coef @ likelihood.bread / errors[:, None]) * scaled_residuals])


def influence(model: RegressionModel, dfbetas: bool) -> pd.DataFrame:
    """How much each row sways the fit."""
    likelihood = _prepare_rows(model.likelihood_by_row("Influence"))
    names = ["leverage", "cooks_distance", "std_residual"]
    if dfbetas:
        names += [f"dfbetas[{name}]" for name in model.design.layout.index[model.design.layout.listed_columns]]
    return model.per_row(
        None,
        lambda block: influence_of(likelihood, block, dfbetas),
        lambda values, index: pd.DataFrame(values.T, index, names, copy=False),
    )


@one_blas_thread
def vif(model: RegressionModel) -> pd.DataFrame:
    """Generalised variance inflation by term: det(R_term) det(R_rest) / det(R), for the estimates' correlations R."""
    likelihood = model.likelihood_by_row("Variance inflation", leverage=False)
    design, estimates = model.design, model.estimates
    if design.layout.large_term is not None:
        return inflation_by_term(likelihood)
    usable = np.isfinite(estimates.coefficients[0])
    usable[: design.layout.intercept] = False
    to_coef = estimates.coordinates.coefficient_rows.copy()
    if len(hidden := _hidden_constant(model, usable)):  # measure that factor's levels from its first, as R would
        to_coef[hidden[1:]] -= to_coef[hidden[0]]
        usable[hidden[0]] = False
    # The covariance is R R'. Working with R avoids squaring its condition number.
    place = estimates.place_of(0)
    spread = np.sqrt(likelihood.minimum.metric.diagonal())[place]
    sizes, vectors = np.linalg.eigh(likelihood.bread[place, place] * np.outer(spread, spread))
    root = to_coef[usable] / np.where(spread > 0, spread, 1) @ (vectors * np.sqrt(sizes.clip(0)))
    root = triangle((root / np.linalg.norm(root, axis=1, keepdims=True)).T)
    dual, rows = invert_upper(root).T, []
    for span in design.layout.spans:
        at = (np.cumsum(usable) - 1)[span][usable[span]]
        volumes = [np.abs(triangle(each[:, at]).diagonal()) for each in (root, dual)]
        logs = np.log(volumes).sum() if len(at) else np.nan
        rows.append((np.exp(2 * logs), len(at), np.exp(ratio(logs, len(at)))))
    return pd.DataFrame(rows, pd.Index(design.terms.labels), ["gvif", "df", "adjusted"])


def _hidden_constant(model: RegressionModel, usable: Array) -> Array:
    """Without an intercept, the usable columns of the first term whose indicators add up to 1."""
    layout = model.design.layout
    for span, parts in zip(layout.spans, layout.parts):
        if not layout.intercept and all(part.first_level == 0 for part in parts):
            return np.array(span)[usable[span]]
    return np.arange(0)
