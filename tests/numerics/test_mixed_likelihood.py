"""The likelihoods of mixed models, against dense algebra, SciPy's densities and numerical integration."""

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, special, stats

from statlin.numerics.losses.families import family_named
from statlin.numerics.mixed import profile
from statlin.numerics.mixed.design import RandomDesign, RandomFactor, longest_nesting
from statlin.numerics.mixed.elimination import Elimination
from statlin.numerics.mixed.estimation import maximise
from statlin.numerics.mixed.gaussian import GaussianIntegral
from statlin.numerics.mixed.groups import Groups
from statlin.numerics.mixed.laplace import Laplace
from statlin.numerics.mixed.quadrature import Quadrature
from statlin.numerics.mixed.responses import OverdispersedCounts, ResponseFamily
from statlin.numerics.mixed.search import search

# For each factor: its groups, its effects, and whether it holds the factor before it.
STRUCTURES = {
    "intercept": [(12, 1, False)],
    "slopes": [(12, 3, False)],
    "nested": [(24, 2, False), (6, 1, True), (3, 2, True)],
    "crossed": [(12, 1, False), (7, 1, False)],
    "nested and crossed": [(24, 2, False), (6, 2, True), (5, 2, False), (4, 1, False)],
    "sparsely crossed": [(400, 1, False), (100, 1, True), (95, 1, False)],
}
FAMILIES = ["logit", "probit", "cloglog", "poisson", "negative_binomial"]
N = 150


def simulated(structure, seed=0):
    random = np.random.default_rng(seed)
    columns = np.vstack([np.ones(N), random.normal(size=(2, N))])
    factors, codes = [], None
    for size, width, holds in STRUCTURES[structure]:
        codes = codes % size if holds else random.integers(size, size=N)
        factors.append(RandomFactor(Groups.of(codes, size)[0], columns[:width], (width,)))
    nested = longest_nesting(factors)
    crossed = [factor for f, factor in enumerate(factors) if f not in nested]
    return columns, RandomDesign([factors[f] for f in nested] + crossed, len(nested)), random


def dense(design, columns):
    return np.hstack([np.eye(groups.size)[groups.codes] * z[:, None] for groups, z in zip(design.groups, columns)])


def generalised(structure, name):
    """A likelihood, some parameters, and the log-density of each row from SciPy."""
    columns, design, random = simulated(structure)
    parameters = np.concatenate([[0.3, 0.4, -0.2], random.uniform(0.2, 0.6, len(design.entries[0]))])
    weights = random.integers(1, 4, N) * 1.0
    if name in ("poisson", "negative_binomial"):
        family, y = family_named("poisson"), random.poisson(random.gamma(1, 9, N)) * 1.0
        saturated = stats.poisson.logpmf(y, y)
        if name == "poisson":
            response = ResponseFamily(family, y, weights)
            density = lambda eta: weights * (stats.poisson.logpmf(y, np.exp(eta)) - saturated)  # noqa: E731
        else:
            response, parameters = OverdispersedCounts(family, y, weights), np.append(parameters, 0.5)
            density = lambda eta: weights * (stats.nbinom.logpmf(y, 4, 4 / (4 + np.exp(eta))) - saturated)  # noqa: E731
    else:
        family, y = family_named("binomial", name), random.binomial(weights.astype(int), 0.5) / weights
        response = ResponseFamily(family, y, weights)
        distribution = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}[name]
        density = lambda eta: weights * (y * distribution.logcdf(eta) + (1 - y) * distribution.logsf(eta))  # noqa: E731
    kind = Quadrature if structure == "intercept" else Laplace
    return kind(columns, None, response, design, np.zeros(3)), parameters, density


def gaussian(structure, reml):
    columns, design, random = simulated(structure)
    y = columns[1] + design.times(design.columns, random.normal(size=design.size)) + random.normal(size=N)
    weights, plain = random.uniform(0.5, 1.5, N), np.array([0.1, 0.9, 0.0])
    parameters = np.concatenate([[0.3, 0.4, -0.2], random.uniform(0.2, 0.6, len(design.entries[0])), [0.2]])
    return GaussianIntegral(columns, y - plain @ columns, weights, N, design, plain, reml), parameters, y, weights


def check_derivatives(likelihood, parameters):
    point = likelihood.at(parameters, precise=True)
    moves = np.eye(len(parameters)) * 1e-5
    sides = [[likelihood.at(parameters + side * move, point, precise=True) for side in (1, -1)] for move in moves]
    assert point.gradient == approx([(up.value - down.value) / 2e-5 for up, down in sides], rel=1e-6, abs=1e-6)
    hessian = np.array([(up.gradient - down.gradient) / 2e-5 for up, down in sides])
    assert likelihood.hessian(point) == approx(hessian, abs=1e-5 * np.abs(hessian).max())


@pytest.mark.parametrize("structure", STRUCTURES)
def test_elimination_is_the_dense_algebra(structure):
    _, design, random = simulated(structure)
    weights, right = random.uniform(0, 2, N), random.normal(size=(2, design.size))
    z = dense(design, design.columns)
    matrix = z.T * weights @ z + np.eye(design.size)
    precision = Elimination(design.pattern, design.columns, weights)
    assert precision.log_determinant == approx(np.linalg.slogdet(matrix)[1])
    assert precision.solve(right) == approx(np.linalg.solve(matrix, right.T).T)
    places = np.array([run.start + groups.codes for run, groups in zip(design.runs, design.groups)])
    assert precision.inverse_times(design.columns) == approx(np.linalg.solve(matrix, z.T)[places, np.arange(N)])


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("structure", ["intercept", "nested and crossed"])
def test_laplace(structure, name):
    likelihood, parameters, density = generalised(structure, name)
    point = likelihood.at(parameters, precise=True)
    z, u = dense(likelihood.design, likelihood.root(parameters).T @ likelihood.design.columns), point.state.u
    eta, step = parameters[:3] @ likelihood.columns + z @ u, 1e-3
    assert (density(eta + step) - density(eta - step)) / (2 * step) @ z == approx(u, abs=1e-4)
    curvature = (2 * density(eta) - density(eta + step) - density(eta - step)) / step**2
    half_log_determinant = np.linalg.slogdet(z.T * curvature @ z + np.eye(len(u)))[1] / 2
    assert point.value == approx(u @ u / 2 - density(eta).sum() + half_log_determinant, abs=1e-5)
    check_derivatives(likelihood, parameters)


@pytest.mark.parametrize("name", FAMILIES)
def test_quadrature_is_the_integral(name):
    laplace, parameters, density = generalised("intercept", name)
    u = np.linspace(-8, 16, 801)
    eta = parameters[:3] @ laplace.columns + parameters[3] * u[:, None]
    by_group = density(eta) @ dense(laplace.design, laplace.design.columns) + stats.norm.logpdf(u)[:, None]
    integrals = special.logsumexp(by_group, axis=0) + np.log(u[1] - u[0])
    assert laplace.with_nodes(21, accurate=True).at(parameters).value == approx(-integrals.sum(), abs=1e-7)
    check_derivatives(laplace.with_nodes(21, accurate=True), parameters)
    check_derivatives(laplace.with_nodes(2, accurate=False), parameters)


@pytest.mark.parametrize("reml", [False, True])
@pytest.mark.parametrize("structure", ["slopes", "nested", "crossed", "nested and crossed"])
def test_gaussian(structure, reml):
    likelihood, parameters, y, weights = gaussian(structure, reml)
    columns, design, _ = simulated(structure)
    z = dense(design, likelihood.root(parameters).T @ design.columns)
    covariance = np.exp(2 * parameters[-1]) * (z @ z.T + np.diag(1 / weights))
    value = np.log(weights).sum() / 2 - stats.multivariate_normal.logpdf(y, parameters[:3] @ columns, covariance)
    if reml:
        value += np.linalg.slogdet(columns @ np.linalg.solve(covariance, columns.T) / (2 * np.pi))[1] / 2
    assert likelihood.at(parameters).value == approx(value)
    check_derivatives(likelihood, parameters)


def test_the_search_leaves_a_variance_that_is_wrongly_zero():
    likelihood = gaussian("crossed", reml=False)[0]
    best = maximise(likelihood)
    start = best.point.parameters.copy()
    start[likelihood.theta] = 0.0
    assert search(likelihood, likelihood.at(start), best.hessian).point.value == approx(best.point.value, abs=1e-8)


def test_profile_limits_of_a_standard_deviation():
    likelihood = gaussian("intercept", reml=False)[0]
    best = maximise(likelihood)
    for limit in profile.profile_limits(likelihood, best, profile.standard_deviation(likelihood, np.ones(1)), 2.0, 0):

        def held(others, limit=limit):
            return likelihood.at(np.insert(others, 3, limit / np.exp(others[-1]))).value

        least = optimize.minimize(held, np.delete(best.point.parameters, 3)).fun
        assert least - best.point.value == approx(2.0, abs=1e-4)
