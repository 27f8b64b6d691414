"""The maximum of a mixed model's likelihood: the start, the number of nodes, and variances at zero."""

from collections.abc import Sequence

import numpy as np

from statlin.numerics.blocks.block import Array
from statlin.numerics.linalg import inverse, solve
from statlin.numerics.mixed.design import RandomDesign
from statlin.numerics.mixed.gaussian import GaussianIntegral
from statlin.numerics.mixed.laplace import Laplace
from statlin.numerics.mixed.likelihood import Integral, LikelihoodPoint
from statlin.numerics.mixed.quadrature import Quadrature
from statlin.numerics.mixed.search import SearchResult, positive_definite, search

FEW_GROUPS = 200
LADDER = (5, 7, 11, 15, 21, 31, 45, 67, 101, 151, 227, 341, 511, 767)
ROUGH_NODES = 5
LARGEST_START = 8.0  # a rough standard deviation is scaled down to this, and the coefficients with it


def _search_from(likelihood: Integral, start: Array, exact: bool) -> SearchResult:
    point = likelihood.at(start, precise=True)
    if not np.isfinite(point.value):
        return SearchResult(point, np.eye(len(start)), [], False)
    return search(likelihood, point, likelihood.hessian(point, exact=False), exact=exact)


def maximise(likelihood: Integral, start: Array | None = None) -> SearchResult:
    """The estimates, from rough ones."""
    optimum = _on_boundary(likelihood, _search_from(likelihood, likelihood.start() if start is None else start, True))
    parameters = optimum.point.parameters
    is_singular = not parameters[boundary_places(likelihood, parameters)].all()
    if optimum.converged and is_singular and max(groups.size for groups in likelihood.design.groups) <= FEW_GROUPS:
        return _best_of_restarts(likelihood, optimum)
    return optimum


def _best_of_restarts(likelihood: Integral, optimum: SearchResult) -> SearchResult:
    """With few groups, a maximum on the boundary may be only local. Start again from large variances."""
    rows, columns = likelihood.design.entries
    starts = {tuple(2.0 * correlation ** (rows - columns)) for correlation in (0.0, 1.0, -1.0)}
    for theta in sorted(starts):
        parameters = off_boundary(likelihood, optimum.point.parameters)
        parameters[likelihood.theta] = theta
        rough = _search_from(likelihood, parameters, exact=False)
        if rough.converged and rough.point.value < optimum.point.value - 1e-6:
            better = search(likelihood, rough.point, rough.hessian)
            optimum = _on_boundary(likelihood, better) if better.converged else optimum
    return optimum


def value_without_effects(likelihood: Integral) -> float:
    """The least value of the full likelihood with Λ held at zero."""
    if isinstance(likelihood, GaussianIntegral):
        return likelihood.n / 2 * (np.log(2 * np.pi * likelihood.plain_variance) + 1)
    assert isinstance(likelihood, Laplace)
    design = RandomDesign(likelihood.design.factors[:1], nested=1)  # any design would do, and this one is quick
    plain = Laplace(likelihood.columns, likelihood.offset, likelihood.response, design, likelihood.plain)
    start = plain.start()
    start[: plain.fixed] = likelihood.plain
    start[plain.theta] = 0.0
    point = plain.at(start, precise=True)
    if not plain.has_overdispersion:
        return point.value
    free = np.delete(np.eye(len(start)), plain.theta, axis=1)
    return search(plain, point, plain.hessian(point, exact=False), free, exact=False).point.value


def inverse_information(likelihood: Integral, optimum: SearchResult) -> tuple[Array, Array]:
    """The covariance of β̂ if the other parameters were known, and R such that RRᵀ is what they add to that of all.

    On the boundary some directions of θ leave ΛΛᵀ as it is. They have no curvature, and are left out.
    """
    fixed, hessian = likelihood.fixed, optimum.hessian
    given_others = inverse(positive_definite(hessian[:fixed, :fixed]))
    assert given_others is not None
    following = np.concatenate([-given_others @ hessian[:fixed, fixed:], np.eye(len(hessian) - fixed)])
    following *= likelihood.scales(optimum.point.parameters)
    curvatures, directions = np.linalg.eigh(following.T @ hessian @ following)
    curved = curvatures > 1e-4 + 1e-9 * curvatures[-1]
    return given_others, following @ directions[:, curved] / np.sqrt(curvatures[curved])


def off_boundary(likelihood: Integral, parameters: Array) -> Array:
    """Parameters from which a search can leave a variance of zero, where the gradient always vanishes."""
    moved = parameters.copy()
    places = boundary_places(likelihood, parameters)
    least = 0.3 * likelihood.scales(parameters)[places - likelihood.fixed]
    moved[places] = np.where(np.abs(moved[places]) < least / 10, least, moved[places])
    return moved


def boundary_places(likelihood: Integral, parameters: Array) -> Array:
    """The parameters whose zero is the edge of the model: the diagonal of Λ, and the negative binomial's κ."""
    rows, columns = likelihood.design.entries
    places = likelihood.fixed + np.flatnonzero(rows == columns)
    return np.append(places, len(parameters) - 1) if likelihood.has_overdispersion else places


def _on_boundary(likelihood: Integral, optimum: SearchResult) -> SearchResult:
    """Set to exactly zero what the search has brought next to it."""
    parameters, fixed = optimum.point.parameters, likelihood.fixed
    negligible = np.abs(parameters[fixed:]) < 1e-2 * likelihood.scales(parameters)
    negligible &= parameters[fixed:] ** 2 * np.abs(optimum.hessian.diagonal()[fixed:]) < 1e-8
    if not negligible[boundary_places(likelihood, parameters) - fixed].any():
        return optimum
    if not likelihood.has_overdispersion:
        negligible[likelihood.theta.stop - fixed :] = False
    parameters = np.concatenate([parameters[:fixed], np.where(negligible, 0.0, parameters[fixed:])])
    point = likelihood.at(parameters, optimum.point)
    return optimum._replace(point=point) if point.value < optimum.point.value + 1e-7 else optimum


def maximise_by_quadrature(laplace: Quadrature, nodes: int | None) -> tuple[Quadrature, SearchResult]:
    """The estimates by a rule with this many nodes, or with enough that more would change nothing that is printed."""
    if nodes == 1:
        return laplace, maximise(laplace)
    # Where each group says little, Laplace's estimates may be far too large, and are no place to start.
    start = laplace.start()
    rough = laplace if laplace.typical_information(start) > 2 else laplace.with_nodes(ROUGH_NODES, accurate=False)
    start = _search_from(rough, start, exact=False).point.parameters
    if laplace.response.family.link != "log":
        start = start / max(abs(start[laplace.fixed]) / LARGEST_START, 1.0)
    point = laplace.at(off_boundary(laplace, start), precise=True)
    hessian = laplace.hessian(point, exact=False)
    if nodes is not None:
        rule = laplace.with_nodes(nodes, accurate=False)
        return rule, _on_boundary(rule, search(rule, rule.at(point.parameters, point), hessian))
    rule, point = _enough_nodes(laplace, LADDER, point, hessian)
    while True:
        optimum = search(rule, point, hessian)
        has_moved = laplace.length(point.parameters, optimum.point.parameters - point.parameters) > 0.01
        if not optimum.converged or not has_moved:
            break
        finer, point = _enough_nodes(laplace, LADDER[LADDER.index(rule.nodes) :], optimum.point, optimum.hessian)
        if finer.nodes == rule.nodes:
            break
        rule, hessian = finer, optimum.hessian
    return rule, _on_boundary(rule, optimum)


def _enough_nodes(
    laplace: Quadrature, ladder: Sequence[int], near: LikelihoodPoint, hessian: Array
) -> tuple[Quadrature, LikelihoodPoint]:
    """The first rule that the next agrees with: to 10⁻⁴ in the log-likelihood, and as closely in standard errors."""
    rule = laplace.with_nodes(ladder[0], accurate=True)
    point = rule.at(near.parameters, near)
    for nodes in ladder[1:]:
        finer = laplace.with_nodes(nodes, accurate=True)
        finer_point = finer.at(near.parameters, near)
        change = finer_point.gradient - point.gradient
        shift = solve(hessian, change)
        if abs(finer_point.value - point.value) < 1e-4 and (shift is None or change @ shift < 1e-8):
            break
        rule, point = finer, finer_point
    return rule, point
