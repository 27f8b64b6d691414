"""Adaptive Gauss-Hermite quadrature, for one effect in each group of one factor.

With F(u) the loss of a group plus u²/2, its likelihood is τ·Σ ω·exp(x²/2 − F(û + τx)) over the nodes x and weights ω
of the standard normal's rule, where τ = 1/√F″(û). One node gives Laplace's approximation.
"""

import copy
import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy from scipy.special import roots_hermitenorm

from statlin.numerics.blocks.block import Array
from statlin.numerics.blocks.reduction import add
from statlin.numerics.mixed.laplace import Laplace, Mode
from statlin.numerics.mixed.likelihood import DIFFERENCE, LikelihoodPoint
from statlin.numerics.mixed.responses import RowTerms

MOST_NODES = 301
STRETCHED_FROM = 45  # nodes, where they are not the user's choice
BATCH = 16_000  # few rows take several nodes at once, up to this many numbers


@functools.lru_cache(maxsize=32)
def _rule(nodes: int) -> tuple[Array, Array]:
    """The nodes x, and log ω + x²/2."""
    x, weights = roots_hermitenorm(nodes)
    return x[:, None], (np.log(weights / weights.sum()) + x**2 / 2)[:, None]


@functools.lru_cache(maxsize=32)
def _stretched_rule(nodes: int) -> tuple[Array, Array]:
    """The same for the trapezoidal rule in t, where x = sinh(t).

    A large variance makes the integrand a wide normal curve that is cut off sharply near its mode. These nodes are
    dense there and reach far, so they do with a hundred what Gauss-Hermite's cannot with a thousand.
    """
    t, step = np.linspace(-4.4, 4.4, nodes, retstep=True)
    return np.sinh(t)[:, None], np.log(step * np.cosh(t) / np.sqrt(2 * np.pi))[:, None]


class Nodes(NamedTuple):
    """Some of the nodes, each along the first axis."""

    x: Array
    u: Array  # by group
    mass: Array  # by group; summed over the nodes, it is the ratio of the likelihood to Laplace's
    eta: Array
    terms: RowTerms


class Quadrature(Laplace):
    """The likelihood by a rule with some number of nodes."""

    nodes = 1
    is_stretched = False
    exact_fixed_block = True

    def with_nodes(self, nodes: int, accurate: bool) -> Quadrature:
        """The same by another rule. Only an ``accurate`` one has the Hessian of the true likelihood."""
        other = copy.copy(self)
        other.nodes = nodes
        other.exact_fixed_block = accurate or nodes == 1
        other.is_stretched = accurate and nodes >= STRETCHED_FROM
        return other

    def typical_information(self, parameters: Array) -> float:
        """What the data of the median group tell of its effect, were that zero."""
        curvature = self.response.rowwise(self.fixed_part(parameters), self.ancillary(parameters)).curvature
        return float(np.median(self.design.sums(self.design.columns**2, curvature)))

    def _over_nodes(
        self, mode: Mode, ancillary: Array, work: Callable[[Nodes], tuple[Array, ...]]
    ) -> tuple[Array, ...]:
        """Add up what ``work`` gives for each batch of nodes."""
        groups = self.design.groups[0]
        sd = mode.precision.pivots[0].diagonal ** -0.5
        at_mode = groups.sums(mode.terms.loss) + mode.u**2 / 2
        row_sd = mode.columns[0] * groups.spread(sd)
        all_x, log_weights = (_stretched_rule if self.is_stretched else _rule)(self.nodes)
        size = max(BATCH // len(row_sd), 1)

        @np.errstate(all="ignore")
        def on_batch(first: int) -> tuple[Array, ...]:
            x = all_x[first : first + size]
            u, eta = mode.u + x * sd, mode.eta + x * row_sd
            if self.response.family.link == "log":  # such a node has no mass, and must not overflow
                eta = np.minimum(eta, 100.0)
            terms = self.response.rowwise(eta, ancillary)
            mass = np.exp(log_weights[first : first + size] + at_mode - groups.sums(terms.loss) - u**2 / 2)
            return work(Nodes(x, u, mass, eta, terms))

        return self.summed(on_batch, range(0, self.nodes, size), add)

    def _expectations(self, mode: Mode, ancillary: Array) -> tuple[Array, Array, Array, Array]:
        """The total mass; and the means over the nodes of each row's score, of the groups' sums, and of ∂F/∂κ."""
        groups = self.design.groups[0]
        column = self.design.columns[0]
        sd = mode.root[0, 0]

        def totals(nodes: Nodes) -> tuple[Array, ...]:
            score = np.einsum("kn,kn->n", groups.spread(nodes.mass), nodes.terms.score)
            sums = groups.sums(nodes.terms.score * column)
            slope = nodes.u - sd * sums
            moments = (nodes.mass * np.array([slope, slope * nodes.x, -sums * nodes.u])).sum(axis=1)
            by_ancillary = np.zeros(groups.size)
            if self.response.ancillary:
                by_ancillary = (
                    nodes.mass * groups.sums(self.response.ancillary_derivatives(nodes.eta, ancillary).loss)
                ).sum(axis=0)
            return nodes.mass.sum(axis=0), score, moments, by_ancillary

        total, score, moments, by_ancillary = self._over_nodes(mode, ancillary, totals)
        return total, score / groups.spread(total), moments / total, by_ancillary / total

    def integrate(self, mode: Mode, ancillary: Array) -> tuple[float, Array]:
        groups = self.design.groups[0]
        column = self.design.columns[0]
        sd = mode.root[0, 0]
        scaled, precision = mode.columns[0], mode.precision.pivots[0].diagonal
        _, score, curvature = mode.terms
        score_sums = groups.sums(score * column)
        value = mode.value + mode.precision.log_determinant / 2
        slopes = self.response.ancillary_derivatives(mode.eta, ancillary) if self.response.ancillary else None
        # The value depends on the parameters directly, through the centre û, and through the precision F″(û).
        if self.nodes == 1:
            mean_score = score
            by_centre = -mode.pull
            by_sd = -score_sums * mode.u
            by_precision = 0.5 / precision
            by_ancillary = np.zeros(0) if slopes is None else slopes.loss
        else:
            total, mean_score, (by_centre, by_width, by_sd), by_ancillary = self._expectations(mode, ancillary)
            by_precision = (1 - by_width / np.sqrt(precision)) / (2 * precision)
            value -= float(np.log(total).sum())
        by_curvature = groups.spread(by_precision) * scaled**2
        skew = by_curvature * self.response.curvature_slope(mode.eta, ancillary, mode.terms)
        by_centre = by_centre + groups.sums(skew * scaled)
        adjoint = by_centre / precision
        adjoint_rows = groups.spread(adjoint) * scaled
        indirect = skew - curvature * adjoint_rows
        by_theta = by_sd.sum() + groups.sums(indirect * column) @ mode.u + score_sums @ adjoint
        by_theta += 2 * sd * (by_precision @ groups.sums(curvature * column**2))
        gradient = [self.columns @ (indirect - mean_score), [by_theta]]
        if slopes is not None:
            gradient.append([by_ancillary.sum() + by_curvature @ slopes.curvature + adjoint_rows @ slopes.score])
        last_step = (by_centre + mode.pull / 2) @ mode.step if self.nodes == 1 else by_centre @ mode.step
        return value + float(last_step), np.concatenate(gradient)

    def rough_fixed_block(self, point: LikelihoodPoint) -> Array:
        return super().fixed_block(point)

    def fixed_block(self, point: LikelihoodPoint) -> Array:
        mode, ancillary = point.state, self.ancillary(point.parameters)
        if self.nodes > 1 and self.exact_fixed_block:
            return self._true_block(mode, ancillary)
        return self._laplace_block(mode, ancillary)

    def _laplace_block(self, mode: Mode, ancillary: Array) -> Array:
        """The second derivative of F + log(F″)/2, with the mode following β."""
        groups = self.design.groups[0]
        scaled = mode.columns[0]
        precision = mode.precision.pivots[0].diagonal
        third = self.response.curvature_slope(mode.eta, ancillary, mode.terms)
        shifted = mode.eta + DIFFERENCE
        fourth = self.response.curvature_slope(shifted, ancillary, self.response.rowwise(shifted, ancillary))
        fourth = (fourth - third) / DIFFERENCE
        drift = groups.weighted_sums(self.columns, mode.terms.curvature * scaled) / precision  # −∂û/∂β
        skew = third * scaled**2
        skew_sums = groups.sums(skew * scaled)
        bend = (groups.weighted_sums(self.columns, skew) - drift * skew_sums) / precision  # ∂ log F″ / ∂β
        weights = mode.terms.curvature + scaled * (
            fourth * scaled * groups.spread(0.5 / precision) - third * groups.spread(skew_sums / (2 * precision**2))
        )
        # The weighted cross-products of ∂η̂/∂β, which is x − z·drift.
        between = groups.weighted_sums(self.columns, weights * scaled) @ drift.T
        within = self.gram(weights) - between - between.T + drift * groups.sums(weights * scaled**2) @ drift.T
        return within + drift @ drift.T - bend @ bend.T / 2

    def _true_block(self, mode: Mode, ancillary: Array) -> Array:
        """Louis's formula: the mean of the Hessian given u, less the variance of the score."""
        groups = self.design.groups[0]
        (total,) = self._over_nodes(mode, ancillary, lambda nodes: (nodes.mass.sum(axis=0),))

        def expectations(nodes: Nodes) -> tuple[Array, ...]:
            chances = nodes.mass / total
            curvature = np.einsum("kn,kn->n", groups.spread(chances), nodes.terms.curvature)
            mean = np.zeros((self.fixed, groups.size))
            square = np.zeros((self.fixed, self.fixed))
            for chance, score in zip(chances, nodes.terms.score - mode.terms.score):
                sums = groups.weighted_sums(self.columns, score)
                mean += sums * chance
                square += (sums * chance) @ sums.T
            return curvature, mean, square

        curvature, mean, square = self._over_nodes(mode, ancillary, expectations)
        return self.gram(curvature) - square + mean @ mean.T
