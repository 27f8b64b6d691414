"""The reports of a penalised fit and of a path, and the labelled coefficients that they show."""

from typing import Any

import numpy as np
import pandas as pd

from statlin.core.model import Model
from statlin.errors import counted, listing
from statlin.numerics.blocks.block import Array
from statlin.penalised.estimates import PathEstimates, PenalisedEstimates
from statlin.penalised.families import family_of
from statlin.reports import Figure, Part, Percent, Report, Table, Text
from statlin.significance import ratio

MOST_ROWS = 30  # of a table


def classes_of(model: Model) -> pd.Index | None:
    """The class of each linear predictor, in the data's order, if there are several."""
    response = model.design.response
    return pd.Index(response.classes, name=response.name) if response.kind == "classes" else None


def coefficients_of(model: Model, standardised: bool) -> tuple[Array, pd.Index]:
    """In the data's units, or per standard deviation and without the intercept; and the names of their columns.

    The last two axes are the class, in the data's order, and the column.
    """
    estimates = model.estimates
    layout = model.design.layout
    response = model.design.response
    assert isinstance(estimates, PenalisedEstimates | PathEstimates)
    first = int(standardised and layout.intercept)
    coef = estimates.coef * estimates.spread if standardised else estimates.coefficients
    if response.kind == "classes":
        coef = coef[..., response.data_order, :]
    return coef[..., first:], layout.index[first:]


def labelled_coefficients(model: Model[PenalisedEstimates], standardised: bool) -> Any:
    """A Series, or a frame with a column for each class."""
    coef, names = coefficients_of(model, standardised)
    classes = classes_of(model)
    if classes is None:
        return pd.Series(coef[0], names, copy=True)
    return pd.DataFrame(coef.T, names, classes.rename(None), copy=True)


def selected_terms(model: Model[PenalisedEstimates]) -> list[str]:
    """The terms that have a coefficient other than zero."""
    in_use = model.estimates.coef.any(axis=0).tolist()
    terms = zip(model.design.terms.labels, model.design.layout.spans)
    return [label for label, span in terms if any(in_use[column] for column in span)]


def fit_report(model: Model[PenalisedEstimates]) -> Report:
    """The penalty, the choice of lam, the coefficients in use and the deviance."""
    deviance = model.estimates.deviance
    null = model.estimates.null_deviance
    kept = " (the kept terms alone)" if model.estimates.penalty.keep else ""
    explained = Percent(1 - ratio(deviance, null))
    fit: Part = Text("Deviance {}; null deviance{} {}; {} explained.", Figure(deviance), kept, Figure(null), explained)
    if not null:
        fit = "The kept terms fit perfectly." if kept else "The response does not vary."
    caution = "The penalty biases the coefficients towards zero, so they have no standard errors or tests."
    return Report(model.title(), [*_opening(model), *_choice_of_lam(model), *_coefficient_table(model), fit, caution])


def path_report(model: Model[PathEstimates]) -> Report:
    """Some rows from along the path."""
    path = model.estimates
    size = len(path.lam)
    n_nonzero = path.n_nonzero(model.design.layout.intercept)
    shown = np.unique(np.linspace(0, size - 1, MOST_ROWS // 2).round().astype(int))
    explained = 1 - ratio(path.deviance, path.null_deviance)
    rows = [(f"{path.lam[k]:.4g}", n_nonzero[k], Figure(path.deviance[k].item()), Percent(explained[k])) for k in shown]
    caption = f"{len(shown)} of the {size} values of lam" if len(shown) < size else ""
    table = Table(["lam", "Non-zero", "Deviance", "Explained"], rows, caption, labels=0)
    return Report(model.title(), [*_opening(model), table, "at(lam) gives one of the models."])


def _opening(model: Model[PenalisedEstimates] | Model[PathEstimates]) -> list[Part]:
    design, penalty = model.design, model.estimates.penalty
    facts = model.facts(f"{family_of(design.response).subject}, in {counted(model.summary.nobs, 'row')}.")
    if len(constant := design.layout.index[model.estimates.spread == 0]):
        facts.append(f"Constant, and so held at zero: {listing(constant, 20)}.")
    subject = "each term whole, in orthonormal columns" if penalty.by_term else "the standardised predictors"
    mixture = f", with l1_ratio = {penalty.l1_ratio:g}" if 0 < penalty.l1_ratio < 1 else ""
    facts.append(f"The penalty applies to {subject}{mixture}.")
    if penalty.keep:
        facts.append(f"Kept without a penalty: {listing([design.terms.labels[t] for t in penalty.keep], 20)}.")
    return facts


def _choice_of_lam(model: Model[PenalisedEstimates]) -> list[Part]:
    lam, curve = model.estimates.lam, model.estimates.curve
    if curve is None:
        return [f"lam = {lam:.4g}, as given."]
    rule = model.recipe.options.get("lam", "cv")
    parts = curve.story(rule, f"lam = {lam:.4g}", "largest", family_of(model.design.response).measure)
    if curve.position("cv") == len(curve.grid) - 1:
        parts.append("The least lies at the smallest lam tried: these data ask for next to no penalty.")
    return parts


def _coefficient_table(model: Model[PenalisedEstimates]) -> list[Part]:
    """The non-zero coefficients, or of many the largest in standard units, in the formula's order."""
    standardised, names = coefficients_of(model, standardised=True)
    intercept = int(model.design.layout.intercept)
    size = np.abs(standardised).max(axis=0)
    used = np.flatnonzero(size)
    largest = np.sort(used[np.argsort(-size[used], kind="stable")[:MOST_ROWS]])
    shown = pd.DataFrame(labelled_coefficients(model, standardised=False)).iloc[np.r_[:intercept, largest + intercept]]
    if len(standardised) == 1:
        per_sd = pd.Series([None] * intercept + list(standardised[0, largest]), shown.index, dtype=object)
        shown = shown.set_axis(["Coefficient"], axis=1).assign(**{"Per SD": per_sd})
    caption = f"Non-zero: {len(used):,} of {counted(len(names), 'column')}"
    at_zero = list(names[size == 0])
    if model.estimates.penalty.by_term:
        terms = model.design.terms.labels
        selected = set(selected_terms(model))
        caption += f", in {len(selected):,} of {counted(len(terms), 'term')}"
        at_zero = [term for term in terms if term not in selected]
    if len(used) > MOST_ROWS:
        caption += f"; the {MOST_ROWS} largest per standard deviation"
    table = Table.of(shown, caption, most=(len(shown), 12))
    return [table, f"At zero: {listing(at_zero, 10)}."] if at_zero else [table]
