"""The maximum of a mixed model's likelihood: the start, the number of nodes, and variances at zero."""

from collections.abc import Sequence

import numpy as np

from statlin.numerics.blocks.block import Array
from statlin.numerics.linalg import inverse, solve
from statlin.numerics.mixed.likelihood import Evaluation, Integral
from statlin.numerics.mixed.quadrature import MOST_NODES, Quadrature
from statlin.numerics.mixed.search import Optimum, positive_definite, search

FEW_GROUPS = 200
LADDER = (5, 7, 11, 15, 21, 31, 45, 67, 101, 151, 211, MOST_NODES)


def maximise(likelihood: Integral, exact: bool = True) -> Optimum:
    """The estimates, from rough ones."""
    point = likelihood.at(likelihood.start(), precise=True)
    optimum = search(likelihood, point, likelihood.hessian(point, exact=False), exact=exact)
    if not exact:
        return optimum
    optimum = _on_boundary(likelihood, optimum)
    parameters = optimum.point.parameters
    is_singular = not parameters[boundary_places(likelihood, parameters)].all()
    if optimum.converged and is_singular and max(groups.size for groups in likelihood.design.groups) <= FEW_GROUPS:
        return _best_of_restarts(likelihood, optimum)
    return optimum


def _best_of_restarts(likelihood: Integral, optimum: Optimum) -> Optimum:
    """With few groups, a maximum on the boundary may be only local. Start again from large variances."""
    rows, columns = likelihood.design.entries
    starts = {tuple(2.0 * correlation ** (rows - columns)) for correlation in (0.0, 1.0, -1.0)}
    for theta in sorted(starts):
        parameters = off_boundary(likelihood, optimum.point.parameters)
        parameters[likelihood.theta] = theta
        point = likelihood.at(parameters, precise=True)
        if not np.isfinite(point.value):
            continue
        rough = search(likelihood, point, likelihood.hessian(point, exact=False), exact=False)
        if rough.converged and rough.point.value < optimum.point.value - 1e-6:
            better = search(likelihood, rough.point, rough.hessian)
            optimum = _on_boundary(likelihood, better) if better.converged else optimum
    return optimum


def maximise_without_effects(likelihood: Integral) -> Optimum:
    """The estimates with Λ held at zero."""
    start = likelihood.start()
    start[likelihood.theta] = 0.0
    point = likelihood.at(start, precise=True)
    free = np.delete(np.eye(len(start)), likelihood.theta, axis=1)
    if not free.size:
        return Optimum(point, np.zeros((0, 0)), [point.value], True)
    return search(likelihood, point, likelihood.hessian(point, exact=False), free, exact=False)


def inverse_information(likelihood: Integral, optimum: Optimum) -> tuple[Array, Array]:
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
    moved, places = parameters.copy(), boundary_places(likelihood, parameters)
    least = 0.3 * likelihood.scales(parameters)[places - likelihood.fixed]
    moved[places] = np.where(np.abs(moved[places]) < least / 10, least, moved[places])
    return moved


def boundary_places(likelihood: Integral, parameters: Array) -> Array:
    """The parameters whose zero is the edge of the model: the diagonal of Λ, and the negative binomial's κ."""
    rows, columns = likelihood.design.entries
    places = likelihood.fixed + np.flatnonzero(rows == columns)
    return np.append(places, len(parameters) - 1) if likelihood.has_overdispersion else places


def _on_boundary(likelihood: Integral, optimum: Optimum) -> Optimum:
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


def maximise_by_quadrature(laplace: Quadrature, nodes: int | None) -> tuple[Quadrature, Optimum]:
    """The estimates by a rule with this many nodes, or with enough that more would change nothing that is printed."""
    if nodes == 1:
        return laplace, maximise(laplace)
    point = maximise(laplace, exact=False).point
    point = laplace.at(off_boundary(laplace, point.parameters), point, precise=True)
    hessian = laplace.hessian(point)
    if nodes is not None:
        rule = laplace.with_nodes(nodes, accurate=False)
        return rule, _on_boundary(rule, search(rule, rule.at(point.parameters, point), hessian))
    rule, point = _enough_nodes(laplace, LADDER[:5], point, hessian)  # Laplace's estimates may be far too large
    while True:
        optimum = search(rule, point, hessian)
        if not optimum.converged:
            return rule, optimum
        finer, point = _enough_nodes(laplace, LADDER[LADDER.index(rule.nodes) :], optimum.point, optimum.hessian)
        if finer.nodes == rule.nodes:
            return rule, _on_boundary(rule, optimum)
        rule, hessian = finer, optimum.hessian


def _enough_nodes(
    laplace: Quadrature, ladder: Sequence[int], near: Evaluation, hessian: Array
) -> tuple[Quadrature, Evaluation]:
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
