"""Tables of the random part: standard deviations and correlations with their intervals, tests, and groups' effects."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from statlin.errors import ConvergenceError, check_choice, check_level, warn
from statlin.formula.marginality import droppable
from statlin.models.mixed.model import MixedModel
from statlin.models.mixed.nesting import boundary_test
from statlin.numerics.blocks.block import Array
from statlin.numerics.mixed import profile
from statlin.numerics.threads import one_blas_thread
from statlin.reports import floor_p
from statlin.significance import critical_value, ratio

EXTREME = 1 - 1e-9  # a correlation beyond this is on the boundary


class Component(NamedTuple):
    """A standard deviation, or the correlation of two effects."""

    factor: int
    first: int
    second: int
    estimate: float
    error: float  # the standard error of its logarithm, or of Fisher's z

    @property
    def is_correlation(self) -> bool:
        """Whether it is about two effects."""
        return self.first != self.second

    def wald_limits(self, level: float) -> Array:
        """Limits that keep to the range of the quantity."""
        reach = np.array([-1, 1]) * critical_value(level) * self.error
        with np.errstate(all="ignore"):
            return np.tanh(np.arctanh(self.estimate) + reach) if self.is_correlation else self.estimate * np.exp(reach)


def random_covariance(model: MixedModel, f: int) -> Array:
    """The covariance of one factor's effects, in the units of the data."""
    whitening = model.estimates.factors[f].whitening
    return whitening.T @ model.estimates.random_covariances[f] @ whitening


def components(model: MixedModel) -> Iterator[Component]:
    """Each factor's standard deviations, and then its correlations."""
    estimates, start = model.estimates, model.estimates.coef.size
    for f, factor in enumerate(estimates.factors):
        rows, columns = np.tril_indices(len(factor.effects))
        place = slice(start, start + len(rows))
        start = place.stop
        # The derivatives of the covariance by its ancillary parameters, which are along the last axis.
        slopes = np.einsum("ka,kb->abk", factor.whitening[rows], factor.whitening[columns])
        slopes = slopes + slopes.transpose(1, 0, 2) * (rows != columns)
        covariance = random_covariance(model, f)
        sds = np.sqrt(covariance.diagonal().clip(0))
        by_log_sd = ratio(slopes.diagonal().T, np.where(sds > 0, 2 * sds**2, np.nan)[:, None])
        errors = np.sqrt(estimates.covariance.variances(by_log_sd, place))
        yield from (Component(f, a, a, sds[a], errors[a]) for a in range(len(sds)))
        run = np.repeat(np.arange(len(factor.blocks)), factor.blocks)
        for b, a in zip(rows.tolist(), columns.tolist()):
            if a != b and run[a] == run[b]:
                r = np.clip(ratio(covariance[a, b], sds[a] * sds[b]), -1, 1)
                error = np.nan
                if abs(r) < EXTREME:
                    by_r = slopes[a, b] / (sds[a] * sds[b]) - r * (by_log_sd[a] + by_log_sd[b])
                    error = np.sqrt(estimates.covariance.variances(by_r[None], place)[0]) / (1 - r**2)
                yield Component(f, a, b, r if abs(r) < EXTREME else np.round(r), error)


def dispersion_component(model: MixedModel) -> tuple[str, Component] | None:
    """The residual standard deviation or the negative binomial's θ, with its name."""
    figures = model.estimates.figures
    if figures["theta"] is not None:
        return "theta", Component(-1, 0, 0, figures["theta"], figures["dispersion_error"])
    if figures["nodes"] is None:
        return "sd", Component(-1, 0, 0, figures["dispersion"] ** 0.5, figures["dispersion_error"])
    return None


def _limits(model: MixedModel, name: tuple[str, str], component: Component, level: float, method: str) -> Array:
    try:
        return component.wald_limits(level) if method == "wald" else _profile_limits(model, component, level)
    except ConvergenceError:
        warn(f"The data say so little of {name[1]} by {name[0]} that its profile is irregular. Its limits are NaN.")
        return np.full(2, np.nan)


def _profile_limits(model: MixedModel, component: Component, level: float) -> Array:
    likelihood = model.trusted_likelihood("A profile interval", 'method="wald"')
    integral, optimum = likelihood.solution[:2]
    height = critical_value(level) ** 2 / 2
    if component.factor < 0 and likelihood.theta is None:
        limits = profile.profile_limits(integral, optimum, profile.last_parameter, height)
        return np.exp(limits) * likelihood.problem.mean_weight**0.5
    if component.factor < 0:
        return ratio(1, np.square(profile.profile_limits(integral, optimum, profile.overdispersion, height, 0))[::-1])
    combinations = np.zeros((2, len(integral.design.columns)))
    whitening = model.estimates.factors[component.factor].whitening
    combinations[:, likelihood.parameters.spans[component.factor]] = whitening.T[[component.first, component.second]]
    if component.is_correlation:
        return np.array(profile.correlation_limits(integral, optimum, combinations[0], combinations[1], height))
    quantity = profile.standard_deviation(integral, combinations[0])
    return np.array(profile.profile_limits(integral, optimum, quantity, height, 0.0))


@one_blas_thread
def variance_components(model: MixedModel, level: float, method: str) -> pd.DataFrame:
    """A row for each standard deviation and correlation, and for the residual sd or θ."""
    check_level(level)
    check_choice("method", method, ("wald", "profile"))
    labelled = {}
    for each in components(model):
        factor = model.estimates.factors[each.factor]
        first = factor.effects[each.first]
        second = factor.effects[each.second]
        labelled[factor.name, f"cor[{first}, {second}]" if each.is_correlation else f"sd[{first}]"] = each
    if dispersion := dispersion_component(model):
        labelled["Residual", dispersion[0]] = dispersion[1]
    rows = [(each.estimate, *_limits(model, name, each, level, method)) for name, each in labelled.items()]
    index = pd.MultiIndex.from_tuples(list(labelled), names=["group", "parameter"])
    return pd.DataFrame(rows, index, ["estimate", "lower", "upper"])


@one_blas_thread
def variance_tests(model: MixedModel) -> pd.DataFrame:
    """Test each random slope that no other contains, and each intercept that has no slope beside it."""
    likelihood = model.trusted_likelihood("A test of a variance", "variance_components")
    problem, rows = likelihood.problem, {}
    for f, factor in enumerate(problem.factors):
        for name, effects in _droppable_effects(model, f).items():
            smaller = problem.without(f, effects)
            value = problem.value_without_effects(likelihood.solution)
            df = len(problem.random.entries[0])
            if smaller is not None:
                solution = smaller.restricted(likelihood.minimum, likelihood.method)
                value, df = solution.value, likelihood.rank - solution.rank
            test = boundary_test("", 2 * (value - likelihood.value), df, len(effects))
            aic = likelihood.criterion_at(value, likelihood.rank - df)
            rows[factor.name, name] = (df, 2 * value, aic, test.statistic, floor_p(test.p))
    index = pd.MultiIndex.from_tuples(list(rows), names=["group", "term"])
    return pd.DataFrame(list(rows.values()), index, ["df", "deviance", "aic", "statistic", "p"])


def _droppable_effects(model: MixedModel, f: int) -> dict[str, list[int]]:
    design = model.design
    start = 0
    slopes = {}
    for term in model.estimates.factors[f].terms:
        terms = design.terms.groupings[term.position].effects
        layout = term.layout(design)
        for name, each, span in zip(terms.labels, terms.terms, layout.spans):
            if each in droppable(terms.terms):
                slopes[name] = [start + column for column in span]
        start += len(layout.names)
    return slopes or {"(Intercept)": [0]}


def random_effects(model: MixedModel, f: int) -> pd.DataFrame:
    """Each group's modes, and then their standard errors."""
    estimates, factor = model.estimates, model.estimates.factors[f]
    modes = factor.whitening.T @ estimates.modes[f]
    variances = np.einsum("ak,abg,bk->kg", factor.whitening, estimates.uncertainty[f].covariance, factor.whitening)
    names = [*factor.effects, *(f"se[{name}]" for name in factor.effects)]
    return pd.DataFrame(np.concatenate([modes, np.sqrt(variances.clip(0))]).T, factor.labels(model.design), names)
