"""What the report of a mixed model shows under its coefficients."""

import numpy as np

from statlin.errors import agreeing
from statlin.models.mixed.components import Component, components, dispersion_component
from statlin.models.mixed.model import MixedModel
from statlin.models.mixed.nesting import boundary_test
from statlin.reports import Figure, Interval, Part, Table, Text


def closing(model: MixedModel) -> list[Part]:
    """The random effects, the figures of the fit, and any estimate on the boundary."""
    figures = model.estimates.figures
    all_components = list(components(model))
    measures = figures["measures"]
    icc: list[Text] = []
    if len(model.estimates.factors) > 1:
        icc = [
            Text("{} {}", factor.name, share) for factor, share in zip(model.estimates.factors, figures["icc_shares"])
        ]
    shares = Text(f" ({', '.join(['{}'] * len(icc))})", *icc) if icc else None
    return [
        _table(model, all_components),
        Text("Intraclass correlation (ICC) {}{}", measures["icc"], shares),
        Text(
            "R-squared {} for the fixed effects, {} with the random",
            measures["marginal_r2"],
            measures["conditional_r2"],
        ),
        Text(
            "{} {}   AIC {}   BIC {}",
            "Restricted log-likelihood" if figures["reml"] else "Log-likelihood",
            *(Figure(figures[name]) for name in ("loglik", "aic", "bic")),
        ),
        *_overall_test(model),
        *_boundary_notes(model, all_components),
    ]


def _interval(component: Component) -> Interval | None:
    limits = component.wald_limits(0.95)
    return Interval(*limits) if np.isfinite(limits).all() else None


def _table(model: MixedModel, all_components: list[Component]) -> Table:
    """A row for each effect, with its correlations with those above it."""
    rows: list[list[object]] = []
    for sd in (each for each in all_components if not each.is_correlation):
        factor = model.estimates.factors[sd.factor]
        name, size = (factor.name, factor.size) if sd.first == 0 else ("", None)
        correlations = {
            each.first: each.estimate
            for each in all_components
            if each.is_correlation
            and (each.factor, each.second) == (sd.factor, sd.first)
            and not np.isnan(each.estimate)
        }
        earlier = [correlations.get(a) for a in range(max(correlations, default=-1) + 1)]
        rows.append([name, factor.effects[sd.first], size, sd.estimate**2, sd.estimate, _interval(sd), *earlier])
    if (dispersion := dispersion_component(model)) and dispersion[0] == "sd":
        rows.append(
            ["Residual", "", None, dispersion[1].estimate ** 2, dispersion[1].estimate, _interval(dispersion[1])]
        )
    header = ["Random effects", "", "Groups", "Variance", "Std. Dev.", "95% CI"]
    width = max(map(len, rows))
    header += ["Correlation"] * (width - len(header))
    return Table(header, [row + [None] * (width - len(row)) for row in rows], labels=2)


def _overall_test(model: MixedModel) -> list[Text]:
    if model.optional_likelihood is None:
        return []
    likelihood = model.trusted_likelihood("", "")
    problem = likelihood.problem
    statistic = 2 * (problem.value_without_effects(likelihood.solution) - likelihood.value)
    test = boundary_test("", statistic, len(problem.random.entries[0]), len(problem.random.columns))
    return [Text("LR test against no random effects, allowing for the boundary: {}", test.words())]


def _boundary_notes(model: MixedModel, all_components: list[Component]) -> list[Part]:
    estimates, notes = model.estimates, list[Part]()
    if (dispersion := dispersion_component(model)) and dispersion[0] == "theta":
        words = Text("Negative binomial theta {} (95% CI {})", dispersion[1].estimate, _interval(dispersion[1]))
        notes.append(
            words if dispersion[1].estimate < np.inf else "No overdispersion is left: this is the Poisson limit."
        )
    for f, factor in enumerate(estimates.factors):
        of_factor = [each for each in all_components if each.factor == f]
        zero = [factor.effects[each.first] for each in of_factor if not each.is_correlation and not each.estimate]
        if zero:
            notes.append(
                f"By {factor.name}, {agreeing(zero, 'has', 'have')} a variance of zero: the groups differ no more than "
                "chance would have them. This is a result on the boundary, not a failure to converge."
            )
        extreme = [each for each in of_factor if each.is_correlation and abs(each.estimate) == 1]
        rank = np.linalg.matrix_rank(estimates.random_covariances[f], rtol=1e-10, hermitian=True)
        if rank < len(factor.effects) - len(zero):
            cause = "one effect is a combination of the others"
            if extreme:
                first = factor.effects[extreme[0].first]
                second = factor.effects[extreme[0].second]
                cause = f"{first} and {second} have a correlation of {extreme[0].estimate:.0f}"
            notes.append(
                f"By {factor.name}, {cause}. This is a result on the boundary (a singular fit): "
                "the data would support a simpler random part."
            )
    return notes
