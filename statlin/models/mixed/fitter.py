"""`mixed`: the options, the family, and the way from a frame to a fit."""

from typing import Any, Unpack

from statlin.core.outcomes import Mean, Probability
from statlin.core.recipe import fitter
from statlin.data.sources import as_source
from statlin.design.prepare import WeightedOptions, prepare
from statlin.design.response import ResponseKind
from statlin.design.training import Training, check_varies
from statlin.errors import SeparationError, StatlinError, check_choice, check_number
from statlin.inference.separation import announce_separation
from statlin.models.family_likelihood import FamilyLikelihood
from statlin.models.mixed.checks import check_identified, check_variation
from statlin.models.mixed.fits import MixedBinomialFit, MixedGlmFit
from statlin.models.mixed.likelihood import MixedLikelihood
from statlin.models.mixed.model import MixedModel
from statlin.models.mixed.problem import Method, Problem, Solution
from statlin.numerics.losses.families import family_named
from statlin.numerics.mixed.quadrature import MOST_NODES

MOST_COLUMNS = 1_000
KINDS: dict[str | None, ResponseKind] = {
    "binomial": "binary",
    "poisson": "counts",
    "negative_binomial": "counts",
    "gaussian": "numbers",
    None: "any",
}
NAMES = {
    ("binomial", "logit"): "Mixed logistic regression",
    ("binomial", "probit"): "Mixed probit regression",
    ("binomial", "cloglog"): "Mixed complementary log-log regression",
    ("poisson", "log"): "Mixed Poisson regression",
    ("negative_binomial", "log"): "Mixed negative binomial regression",
    ("gaussian", "identity"): "Linear mixed model",
}


@fitter
def mixed(
    formula: str,
    data: Any,
    *,
    family: str | None = None,
    link: str | None = None,
    quadrature: int | None = None,
    reml: bool = True,
    event: Any = None,
    **options: Unpack[WeightedOptions],
) -> Any:
    """A regression whose intercept or slopes vary between groups of rows: a generalised linear mixed model.

    Parameters
    ----------
    formula : str
        With lme4's terms: ``(1 | g)`` for an intercept that varies by ``g``, ``(x | g)`` for a correlated slope too,
        ``(x || g)`` for an independent one, ``(1 | a/b)`` for ``b`` within ``a``, and a sum for crossed factors.
    data : frame
        In memory: pandas, polars or Arrow.
    family : {"binomial", "poisson", "negative_binomial", "gaussian"}, optional
        By default the binomial for two values or ``cbind``, and the gaussian for other numbers.
    link : {"logit", "probit", "cloglog"}, optional
        For the binomial. Counts have the log link, and the gaussian family the identity.
    quadrature : int, optional
        The points of adaptive Gauss-Hermite quadrature, where each group has one effect. By default, enough that more
        would change no printed digit. 1 is Laplace's approximation, which every other random part uses.
    reml : bool
        For the gaussian family, whether to maximise the restricted likelihood rather than the full one.
    event, **options
        As in `logit`. Sampling weights are not taken.

    Returns
    -------
    MixedBinomialFit or MixedGlmFit

    Examples
    --------
    >>> fit = sl.mixed("chd ~ ldl + famhist + (1 | age)", heart)
    >>> fit.odds_ratios()["odds_ratio"].round(2).to_dict()
    {'ldl': 1.26, 'famhist[Present]': 2.7}
    """
    family = family.lower() if isinstance(family, str) else family
    if family is not None:
        check_choice("family", family, [name for name in KINDS if name])
    elif link in ("logit", "probit", "cloglog"):
        family = "binomial"
    if quadrature is not None:
        check_number("quadrature", quadrature, 1, MOST_NODES, whole=True)
    if reml not in (True, False):
        raise StatlinError(f"reml= takes True or False; got {reml!r}.")
    if not isinstance(data, Training) and (data := as_source(data)).remote:
        raise StatlinError(
            "sl.mixed cannot fit a Dask frame: it needs all the rows of a group together at every step, and groups "
            "may span partitions. Call .compute() on the columns that the formula uses, or use cluster= in sl.logit."
        )
    kind = KINDS[family]
    training = prepare(formula, data, kind, event=event, groupings="random", most_columns=MOST_COLUMNS, **options)
    family = _settle_family(training, family, event)
    links = [each for name, each in NAMES if name == family]
    link = links[0] if link is None else link
    if link not in links:
        check_choice(f"In a {family} mixed model, link", link, links)

    is_overdispersed = family == "negative_binomial"
    problem = Problem.of(training, family_named("poisson" if is_overdispersed else family, link), is_overdispersed)
    outcome = {"binomial": Probability(link), "gaussian": Mean(link)}.get(family, Mean(link, "rate", least=0.0))
    method = _settle_method(problem, quadrature, reml)
    likelihood = MixedLikelihood.at(problem, _solve(problem, method, outcome), method, outcome)
    likelihood.announce()
    model = MixedModel.at(NAMES[family, link], likelihood)
    return MixedBinomialFit(model) if family == "binomial" else MixedGlmFit(model)


def _settle_family(training: Training, family: str | None, event: Any) -> str:
    """The family, once the response and the weights are known to suit it."""
    design, observed = training.design, training.summary.response
    response = design.response
    assert observed is not None
    if not design.terms.groupings:
        raise StatlinError("The formula has no random effects. Add a term such as (1 | group), or use sl.glm.")
    if design.roles.weight_kind == "sampling":
        raise StatlinError(
            "A mixed model cannot take sampling weights, or fractions as weights= of classes or counts: it would need "
            "a weight for each stage of sampling. Use sl.logit or sl.glm with sampling_weights= and cluster=."
        )
    check_varies(training, family)
    if response.kind == "classes":
        raise StatlinError(
            f"{response.name!r} has {len(response.classes)} classes, and a mixed model takes two. "
            f"Pick one class, as in I({response.name} == {response.classes[-1]!r})."
        )
    if event is not None and not response.classes:
        raise StatlinError('event= needs family="binomial".')
    is_fractional = observed.fractional and design.roles.weight_kind != "totals"
    if response.is_count and (observed.low < 0 or observed.high == 0 or is_fractional):
        raise StatlinError(
            f"The {family} family needs whole counts of zero or more, not all zero; {response.name!r} runs from "
            f"{observed.low:g} to {observed.high:g}. For a rate, model its count and add offset(log(exposure))."
        )
    if family == "negative_binomial" and design.roles.weights and training.summary.largest_prior != 1:
        raise StatlinError("A negative binomial mixed model takes its exposure as offset(log(...)), not as weights=.")
    return family or ("binomial" if response.classes else "gaussian")


def _settle_method(problem: Problem, quadrature: int | None, reml: bool) -> Method:
    if problem.family.quadratic:
        return Method(reml=bool(reml))
    if problem.takes_quadrature:
        return Method(None if quadrature is None else int(quadrature))
    if quadrature not in (None, 1):
        raise StatlinError(
            f"quadrature={quadrature} needs one grouping factor with one effect, as in (1 | g). "
            "Leave it out, and this model is fitted by Laplace's approximation."
        )
    return Method(nodes=1)


def _solve(problem: Problem, method: Method, outcome: Mean) -> Solution:
    """The maximum, unless the data cannot determine it."""
    check_identified(problem)
    plain = problem.plain_fit()
    if plain.limit is not None and plain.limit.complete:
        estimates = FamilyLikelihood(problem.training, plain, outcome).estimates
        announce_separation(estimates, plain, problem.training, "fewer terms")
        raise SeparationError("The fixed terms separate the classes completely.")  # in a fold, which announces nothing
    setup = problem.setup(plain, method.reml)
    check_variation(problem, plain, setup.integral)
    return problem.maximum(setup, method)
