"""The losses of ordered classes, matched sets, overdispersed counts and bounded means, on plain arrays."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, special, stats

from statlin.numerics.blocks.block import Block
from statlin.numerics.blocks.reduction import Blocks
from statlin.numerics.estimate import estimate
from statlin.numerics.losses.cumulative import Cumulative
from statlin.numerics.losses.families import Poisson, family_named
from statlin.numerics.losses.matched import Matched, Sets, chances
from statlin.numerics.losses.overdispersed import FIRST_S, Overdispersed
from statlin.numerics.optimisation.objective import Objective


def design(n, seed=0):
    rng = np.random.default_rng(seed)
    return np.vstack([np.ones(n), rng.normal(size=(2, n))]), rng


def check_derivatives(objective, parameters):
    point, steps = objective.at(parameters, hessian=True), 1e-6 * np.eye(len(parameters))
    ups, downs = ([objective.at(parameters + sign * step) for step in steps] for sign in (1, -1))
    gradient = [(up.value - down.value) / 2e-6 for up, down in zip(ups, downs)]
    hessian = [(up.gradient - down.gradient) / 2e-6 for up, down in zip(ups, downs)]
    np.testing.assert_allclose(point.gradient, gradient, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(point.hessian, hessian, rtol=1e-5, atol=1e-5)
    by_rows = objective.blocks.reduce(lambda block: objective.row_gradients(block, parameters) @ block.row_weights)
    np.testing.assert_allclose(by_rows, -point.gradient, atol=1e-9)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize(("classes", "nominal"), [(2, None), (4, None), (4, np.eye(3)[1:]), (20, None)])
def test_cumulative_derivatives(link, classes, nominal):
    x, rng = design(60)
    y = np.arange(60) % classes
    loss = Cumulative(link, np.bincount(y), nominal)
    extra = rng.normal(size=loss.ancillary - classes + 2) / 50
    parameters = np.r_[0.4, 0.3, -0.2, np.arange(1, classes - 1) * 2 / classes, extra]
    block = Block(x, y, rng.uniform(1, 2, 60), rng.normal(size=60) / 3)
    check_derivatives(Objective(Blocks.of(block), loss), parameters)


@pytest.mark.parametrize("s", [0.0, 1e-5, 0.02, 0.5, -3.0])
@pytest.mark.parametrize("mean", [2.0, 300.0])
def test_overdispersed_loss(s, mean):
    x, rng = design(40)
    block = Block(x, rng.poisson(mean * rng.gamma(9, 1 / 9, 40)).astype(float), rng.uniform(1, 2, 40))
    objective, parameters = (
        Objective(Blocks.of(block), Overdispersed()),
        np.array([np.log(mean), 0.05, -0.05, s - FIRST_S]),
    )
    check_derivatives(objective, parameters)
    mu = np.exp(parameters[:3] @ x)
    law = stats.poisson(mu) if abs(s) < 1e-4 else stats.nbinom(s**-2, 1 / (1 + s * s * mu))
    loglik = Poisson("log").loglik_constant(block).sum() - objective.at(parameters).value
    assert loglik == pytest.approx(law.logpmf(block.y) @ block.weights, rel=1e-6 if s == 1e-5 else 1e-10)


@pytest.mark.parametrize("scale", [0.0, 1.0, 30.0])
def test_matched_loss_against_every_subset(scale):
    rng = np.random.default_rng(1)
    flags = [[1, 0], [1, 1, 0], [0, 1, 0, 1, 1, 0, 0], [1, 1, 1, 1, 1, 0, 1, 0, 1, 1]]
    sets = Sets(np.array([*map(len, flags)]), np.concatenate(flags).astype(float))
    eta = scale * rng.normal(size=len(sets.is_case)) + 1000
    wanted = [
        special.logsumexp([sum(subset) for subset in itertools.combinations(own, sum(flag))]) - own @ flag
        for flag, own in zip(flags, np.split(eta, sets.starts[1:]))
    ]
    np.testing.assert_allclose(chances(eta, sets).loss, wanted, atol=1e-10)


def test_a_large_set_is_a_noncentral_hypergeometric():
    sets = Sets(np.array([4]), np.array([1.0, 0, 1, 0]), np.array([700.0, 1300, 500, 2500]))
    law = stats.nchypergeom_fisher(5000, 2000, 1200, 2.5)
    assert 2000 * chances(np.log([2.5, 2.5, 1, 1]), sets).chance[0] == pytest.approx(law.mean(), rel=1e-8)


@pytest.mark.parametrize(("size", "cases"), [(4, 1), (6, 3), (150, 60)])
def test_matched_derivatives(size, cases):
    x, rng = design(3 * size)
    is_case = np.tile(np.arange(size) < cases, 3).astype(float)
    sets = Sets(np.full(3, size), is_case, np.where(is_case, 1.0, rng.integers(1, 3, 3 * size)))
    block = Block(x[1:], sets, np.repeat([1.0, 2, 3], size))
    check_derivatives(Objective(replace(Blocks.of(block), intercept=False), Matched()), np.array([0.5, -1]))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("family", "link"), [("binomial", "log"), ("binomial", "identity"), ("poisson", "identity")])
def test_maximum_within_bounds_meets_the_kuhn_tucker_conditions(family, link, seed):
    x, rng = design(80, seed)
    signal = 2 * x[1] + x[2]
    y = rng.poisson(np.exp(signal / 2)) if family == "poisson" else rng.random(80) < special.expit(signal)
    loss, y = family_named(family, link), y.astype(float)
    minimum = estimate(Objective(Blocks.of(Block(x, y)), loss))
    mean = loss.mean(minimum.coef @ x)[0]
    at_zero, at_one = mean < 1e-8, (mean > 1 - 1e-8) & (family == "binomial")
    assert mean.min() > -1e-9 and (family == "poisson" or mean.max() < 1 + 1e-9) and (at_zero | at_one).any()
    # The gradient must be balanced by bounds that push inwards.
    rest = -np.ones(80) if family == "poisson" else -np.divide(1, 1 - mean, out=np.zeros(80), where=y == 0)
    score = (np.divide(y, mean, out=np.zeros(80), where=y > 0) + rest) * (mean if link == "log" else 1)
    assert optimize.nnls(np.hstack([x[:, at_zero], -x[:, at_one]]), -x @ score)[1] < 1e-7
