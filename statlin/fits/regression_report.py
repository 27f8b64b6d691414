"""The report of a regression."""

import numpy as np

from statlin.core.recipe import sub_fits
from statlin.inference.contrasts import exponentiated
from statlin.inference.effects import undetermined_columns
from statlin.inference.intervals import Inference, infer_coefficients
from statlin.inference.regression import RegressionModel
from statlin.inference.scenarios import Scenarios
from statlin.inference.term_tests import overall_test
from statlin.reports import Coefficient, Estimate, Figure, Limits, P, Part, Report, StandardError, Table, Text, count

MOST_PROFILED_LEVELS = 50  # a report lists no longer factor if each level needs a profile, which takes a dozen fits


def regression_report(model: RegressionModel, closing: list[Part]) -> Report:
    """The facts of the data, the coefficients, some closing lines, and the notes."""
    remarks = model.remarks
    parts = [*model.facts(remarks.opening), *coefficient_tables(model), *closing, "", *remarks.notes]
    if model.choice:
        parts += ["", *model.choice.story, model.choice.caution]
    return Report(model.title(), parts)


def coefficient_tables(model: RegressionModel) -> list[Part]:
    """A table for each equation. A coefficient has a ratio only if that is the effect of its variable."""
    outcome, design = model.estimates.outcome, model.design
    factors = _unlisted_factors(model)
    unlisted = [j for term in factors for j in design.layout.spans[term]]
    with sub_fits():  # printing warns of nothing; the report itself says it
        inferred = infer_coefficients(model, 0.95, unlisted=unlisted)
    statistic = "Z Score" if model.estimates.covariance.df is None else "t Value"
    header = ["", "Coefficient", "Std. Error", statistic, "p-value"]
    with_ratio = _columns_with_ratios(model).difference(unlisted) if outcome.ratio_name else set()
    if outcome.ratio_name is None:
        header.append("95% CI")
    elif with_ratio:
        header += [outcome.ratio_name.capitalize(), "95% CI"]
    listed = np.delete(np.arange(len(design.layout.names)), unlisted)
    columns = listed[model.reported].tolist()
    parts: list[Part] = []
    for k in range(len(model.estimates.coef)):
        rows = [[design.layout.names[j], *_cells(model, inferred, k, j, with_ratio)] for j in columns]
        parts.append(Table(header, rows, "" if model.equations is None else outcome.subject(design.response, k)))
    for term in factors:
        levels = design.levels[design.terms.terms[term][0]] or ()
        name = design.terms.labels[term]
        parts += [f"The {len(levels):,} levels of {name} are not listed; coef and tidy() have them.", ""]
        if design.roles.cluster in design.reader.columns_in(design.terms.variables[design.terms.terms[term][0]]):
            parts += [
                f"The clusters are the levels of {name}, so the standard errors of those levels and of the intercept "
                "are far too small. Those of the other coefficients hold.",
                "",
            ]
    slopes = len(listed) - design.layout.intercept
    if outcome.ratio_name and len(with_ratio) < slopes - len(model.aliased):
        method = "odds_ratios" if outcome.ratio_name == "odds ratio" else "ratios"
        parts += [f"For variables in transforms or interactions, {method}() gives the {outcome.ratio_name}s.", ""]
    if model.estimates.covariance.model_based is not None and _lacks_errors(inferred, columns):
        parts += ["A blank standard error rests on rows or clusters that are fitted exactly, with no residual.", ""]
    return parts


def _unlisted_factors(model: RegressionModel) -> list[int]:
    """The terms whose levels are too many to print."""
    design = model.design
    if model.estimates.figures["interval_method"] == "profile":
        levels = [design.levels[term[0]] if len(term) == 1 else None for term in design.terms.terms]
        return [term for term, each in enumerate(levels) if len(each or ()) > MOST_PROFILED_LEVELS]
    return [] if design.layout.large_term is None else [design.layout.large_term]


def _columns_with_ratios(model: RegressionModel) -> set[int]:
    """The columns whose coefficients are effects as they stand, and which the data determine."""
    scenarios = Scenarios(model)
    columns = {
        column for predictor in scenarios.listed_predictors for column in scenarios.effect_columns(predictor) or ()
    }
    return columns - undetermined_columns(scenarios)


def _lacks_errors(inferred: Inference, columns: list[int]) -> bool:
    return bool((np.isnan(inferred["se"]) & np.isfinite(inferred["estimate"]))[:, columns].any())


def _cells(model: RegressionModel, inferred: Inference, k: int, j: int, with_ratio: set[int]) -> list[object]:
    estimate, se, z, p, lower, upper = (float(values[k, j]) for values in inferred.values())
    if np.isnan(se) and model.estimates.covariance.least is not None:  # a boundary holds it at 0 or 1
        estimate = round(estimate, 12) + 0.0
    cells: list[object] = [Coefficient(estimate, se)]
    cells += [None, None, None] if np.isnan(se) else [StandardError(estimate, se), z, P(p)]
    if model.estimates.outcome.ratio_name is None:
        return [*cells, Limits(estimate, lower, upper)]
    if j in with_ratio and not np.isnan(estimate):
        ratio, lower, upper = exponentiated([estimate, lower, upper]).tolist()
        return [*cells, Estimate(ratio, lower, upper, null=1.0), Limits(ratio, lower, upper, null=1.0)]
    return [*cells, None, None] if with_ratio else cells


def deviance_lines(model: RegressionModel) -> list[Part]:
    """The deviances with their test, and the figures of the likelihood."""
    figures, test = model.estimates.figures, overall_test(model)
    deviances = Text(
        "Deviance {} on {} df; null deviance {} on {} df{}",
        Figure(figures["deviance"]),
        count(figures["df_resid"]),
        Figure(figures["null_deviance"]),
        count(figures["df_null"]),
        None if test is None else Text("; {} {}", test.name, test.words()),
    )
    # A survey's weighted likelihood is no true one, so its AIC would mislead.
    names = {} if model.design.roles.is_survey else {"loglik": "Log-likelihood", "aic": "AIC", "bic": "BIC"}
    shown = [Text("{} {}", name, Figure(figures[key])) for key, name in names.items() if not np.isnan(figures[key])]
    if "mcfadden" in figures["measures"]:
        shown.append(Text("McFadden R-squared {}", figures["measures"]["mcfadden"]))
    if figures["dispersion"] != 1:
        shown.append(Text("Dispersion {}", figures["dispersion"]))
    return [deviances, Text("   ".join(["{}"] * len(shown)), *shown)]
