"""What weights mean: precision, totals, or a survey's."""

from dataclasses import replace

from statlin.design.cases import Roles, WeightKind
from statlin.design.response import Response
from statlin.design.summary import DataSummary
from statlin.errors import StatlinError
from statlin.formula.syntax import Call, Chain, Name, Node


def is_divided_by(response: Node, weights: str | None) -> bool:
    """Whether the response is written as I(k / n), with n as the weights."""
    match response:
        case Call("I", (Chain((*_, "/"), (*_, Name(name))),)):
            return name == weights
    return False


def settle_weights(
    roles: Roles, response: Response, summary: DataSummary, is_ratio: bool, is_fold: bool
) -> tuple[Roles, DataSummary]:
    """Decide what the weights are, and bring the mean of sampling weights to 1."""
    if roles.weights is None:
        return roles, summary
    kind = roles.weight_kind or _kind(roles.weights, response, summary, is_ratio, is_fold)
    if kind != "sampling":
        return roles._replace(weight_kind=kind), summary
    scale = summary.nobs / summary.total_prior
    outcomes = summary.response
    if outcomes is not None and outcomes.levels is not None:
        outcomes = replace(outcomes, levels=replace(outcomes.levels, weights=outcomes.levels.weights * scale))
    rescaled = replace(
        summary,
        response=outcomes,
        total_weight=summary.total_weight * scale,
        least_weight=summary.least_weight * scale,
    )
    return roles._replace(weight_kind=kind, weight_scale=scale), rescaled


def _kind(name: str, response: Response, summary: DataSummary, is_ratio: bool, is_fold: bool) -> WeightKind:
    if not response.classes and not response.is_count:
        return "precision"
    assert summary.response is not None
    is_rate = response.is_count and (summary.response.fractional or is_ratio)
    if response.grouped == "proportion" or is_rate:
        return "totals"
    if summary.fractional_weights:
        return "sampling"
    if summary.largest_prior <= 1 or is_fold:  # the whole fit has settled that a fold's weights are not ambiguous
        return "totals"
    given = "..." if name.startswith("(") else repr(name)
    exposure = " For an exposure, add offset(log(...)) to the formula." if response.is_count else ""
    raise StatlinError(
        "The weights are whole numbers, which could mean two things with very different standard errors. "
        f"Use freq={given} if each row stands for that many observed rows, or sampling_weights={given} if they are "
        f"a survey's weights.{exposure}"
    )
