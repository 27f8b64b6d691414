"""The measures of performance that a validation corrects for optimism."""

import functools

import numpy as np
lazy from scipy import special
lazy from scipy.optimize import minimize

from statlin.core.model import Model
from statlin.evaluation.clipping import clipped
from statlin.evaluation.entries import Scored
from statlin.numerics.blocks.block import Array, Block
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.losses.families import Gaussian, Poisson
from statlin.numerics.losses.loss import Logistic, Loss, softmax
from statlin.numerics.optimisation.newton import minimise
from statlin.numerics.optimisation.objective import Objective
from statlin.significance import ratio


def performance(model: Model, scored: Scored, weightings: Array) -> list[dict[str, float]]:
    """The measures of some predictions, under each row of weights."""
    classes, outcome = len(model.design.response.classes), model.estimates.outcome
    shares = weightings / weightings.sum(axis=1, keepdims=True)
    losses = scored.losses | ({"log_loss": clipped(scored.losses["log_loss"])} if outcome.has_probabilities else {})
    columns: dict[str, Array] = {"auc": _areas(scored, weightings)} if classes == 2 else {}
    columns |= {name: shares @ losses[name] for name in sorted(losses)}
    if not classes:
        centred = scored.actual - scored.actual.mean()
        spreads = shares @ centred**2 - (shares @ centred) ** 2
        columns["r2"] = 1 - ratio(columns["mse"], spreads)
    if classes > 2 and outcome.has_probabilities:
        columns["calibration_slope"] = np.array([_common_slope(scored, weights) for weights in weightings])
    elif outcome.has_probabilities or not classes:
        loss, predictor = _calibration_scale(model, scored)
        finite = np.isfinite(predictor)
        lines = [_line(loss, predictor[finite], scored.actual[finite], weights[finite]) for weights in weightings]
        columns["calibration_slope"], columns["calibration_intercept"] = np.transpose(lines)
    return [dict(zip(columns, values)) for values in zip(*columns.values())]


def _areas(scored: Scored, weightings: Array) -> Array:
    """The AUC under each row of weights, from one sort."""
    order = np.argsort(scored.scores[0])
    ascending, is_event = scored.scores[0][order], scored.actual[order] == 1
    events = weightings[:, order] * is_event
    others = weightings[:, order] - events
    if (ties := ascending[1:] == ascending[:-1]).any():
        starts = np.flatnonzero(np.r_[True, ~ties])
        events, others = (np.add.reduceat(each, starts, axis=1) for each in (events, others))
    wins = (events * (np.cumsum(others, axis=1) - others / 2)).sum(axis=1)
    return ratio(wins, events.sum(axis=1) * others.sum(axis=1))


def _calibration_scale(model: Model, scored: Scored) -> tuple[Loss, Array]:
    """The loss by which the outcome is regressed on the predictions, and those on its scale."""
    with np.errstate(divide="ignore"):
        if model.design.response.classes:
            return Logistic(), special.logit(scored.scores[0])
        if model.estimates.outcome.ratio_name and scored.actual.min() >= 0:
            return Poisson("log"), np.log(scored.scores[0])
    return Gaussian("identity"), scored.scores[0]


def _line(loss: Loss, predictor: Array, actual: Array, weights: Array) -> tuple[float, float]:
    """The slope of the outcome on a predictor, and the intercept when that slope is held at 1."""
    if not len(predictor):
        return np.nan, np.nan
    columns = np.array([np.ones(len(predictor)), predictor - predictor.mean()])
    block = Block(columns, actual.astype(float), weights * (len(weights) / weights.sum()), predictor)
    objective = Objective(Blocks.of(block), loss)
    start = objective.at(np.zeros(2), hessian=True)
    assert start.hessian is not None
    is_constant = np.ptp(predictor) <= 1e-12 * np.abs(predictor).max()
    line = None if is_constant else minimise(objective, start, start.hessian, tolerance=1e-6, exact=False, steps=25)
    shift = minimise(objective, start, start.hessian, np.eye(2)[:, :1], tolerance=1e-6, exact=False, steps=25)
    slope = 1 + line.coef[1] if line is not None and line.converged else np.nan
    return slope, shift.coef[0] if shift.converged else np.nan


def _common_slope(scored: Scored, weights: Array) -> float:
    """Beyond two classes: the b of P(class k) proportional to exp(a_k + b log p_k)."""
    log_p, shares = np.log(np.maximum(scored.scores, 1e-300)), weights / weights.sum()
    observed = np.r_[
        log_p[scored.actual, np.arange(len(scored))] @ shares, np.bincount(scored.actual, shares, len(log_p))
    ]

    @functools.lru_cache(1)
    def derivatives(slope: float, *intercepts: float) -> tuple[float, Array, Array]:
        """The mean log loss, with its gradient and Hessian."""
        scores = np.array(intercepts)[:, None] + slope * log_p
        p = softmax(scores)
        value = (scores.max(axis=0) - np.log(p.max(axis=0))) @ shares - observed @ [slope, *intercepts]
        mean_log_p = np.einsum("kn,kn->n", p, log_p)
        weighted, deviation = p * shares, log_p - mean_log_p
        hessian = np.diag(np.r_[0, weighted.sum(axis=1)]) - np.pad(weighted @ p.T, (1, 0))
        hessian[0, 1:] = hessian[1:, 0] = np.einsum("kn,kn->k", weighted, deviation)
        hessian[0, 0] = np.einsum("kn,kn,kn->", weighted, deviation, deviation)
        return value, np.r_[mean_log_p @ shares, weighted.sum(axis=1)] - observed, hessian

    minimum = minimize(
        lambda parameters: derivatives(*parameters)[:2],
        np.eye(len(observed))[0],
        method="trust-ncg",
        jac=True,
        hess=lambda parameters: derivatives(*parameters)[2],
        options={"gtol": 1e-7},
    )
    return float(minimum.x[0])
