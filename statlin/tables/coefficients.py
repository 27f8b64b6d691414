"""Models side by side."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from statlin.core.model import Model, data_facts, model_of
from statlin.errors import StatlinError, listing
from statlin.fits.fit import Fit
from statlin.inference.large_factor import factor_name
from statlin.inference.nested import comparable
from statlin.inference.regression import RegressionModel
from statlin.inference.scenarios import Scenarios
from statlin.inference.wording import Wording, data_columns
from statlin.reports import Coefficient, Figure, Report, StandardError, Table, Text, count
from statlin.reports.labels import checked_labels
from statlin.tables.paper import PaperTable

LIKELIHOODS = {"loglik": "Log-likelihood", "aic": "AIC", "bic": "BIC"}
FOOT = ["Model", "Response", "Rows", "Standard errors", *LIKELIHOODS.values(), "R-squared", "R-squared (uncentred)"]


def coef_table(fits: Mapping[Any, Any], *, labels: Mapping[str, str] | None = None) -> PaperTable:
    """Coefficients with their standard errors, and the figures of each fit, in a column for each model.

    Parameters
    ----------
    fits : mapping
        From a name to a fit that has coefficients. A multinomial takes a column for each class.
    labels : mapping, optional
        Other words for coefficients by their names, or for variables and levels as in `odds_table`.

    Examples
    --------
    >>> small, big = sl.logit("chd ~ age", heart), sl.logit("chd ~ age + ldl", heart)
    >>> sl.coef_table({"Age": small, "Both": big}).table.loc["age"].round(3).tolist()
    [0.064, 0.009, 0.059, 0.009]
    """
    given = list(fits.values()) if isinstance(fits, Mapping) else []
    if not given or not all(isinstance(fit, Fit) and hasattr(fit, "coef") for fit in given):
        raise StatlinError('coef_table takes a mapping from names to fits with coefficients: {"Crude": a, "Full": b}.')
    models = {name: model_of(fit) for name, fit in fits.items()}
    regressions = {name: model for name, model in models.items() if isinstance(model, RegressionModel)}
    refits, refit_notes = comparable(list(regressions.values()), for_test=False)
    models |= dict(zip(regressions, refits))
    columns: dict[str, pd.DataFrame] = {}
    figures = []
    for name, fit in fits.items():
        fit = fit if models[name] is model_of(fit) else type(fit)(models[name])
        coef = pd.DataFrame(fit.coef)
        se = pd.DataFrame(fit.se) if isinstance(models[name], RegressionModel) else coef * np.nan
        if factor := models[name].design.layout.large_factor:
            coef = coef.iloc[factor.other_columns]
            se = se.iloc[factor.other_columns]
        for k in coef:
            heading = f"{name}: {k}" if isinstance(fit.coef, pd.DataFrame) else str(name)
            if heading in columns:
                raise StatlinError(f"Two columns would be headed {heading!r}. Give the fits other names.")
            columns[heading] = pd.DataFrame({"coef": coef[k], "se": se[k]})
            figures.append(_figures(models[name]) if k == coef.columns[0] else {})
    numbers = pd.concat(columns, axis=1)
    numbers = numbers.sort_index(key=lambda names: names != "(Intercept)", kind="stable")
    labels = checked_labels(labels, numbers.index, data_columns(next(iter(models.values()))))
    words = dict(labels)
    for model in models.values() if labels else ():
        words |= Wording(Scenarios(model), labels).coefficients()
    cells = [dict(zip(values.index, map(_cell, values["coef"], values["se"]))) for values in columns.values()]
    rows = [[words.get(term, term), *(each.get(term) for each in cells)] for term in numbers.index]
    names = sorted(dict.fromkeys(name for each in figures for name in each), key=_place)
    rows += [[name, *(each.get(name) for each in figures)] for name in names]
    return PaperTable(numbers, Report("Coefficients", [Table(["", *columns], rows), *_notes(models), *refit_notes]))


def _cell(coef: float, se: float) -> Any:
    if np.isnan(coef):
        return "not determined"
    return coef if np.isnan(se) else Text("{} ({})", Coefficient(coef, se), StandardError(coef, se))


def _place(name: str) -> int:
    """Where a line goes at the foot of the table. A model's other parameters come first."""
    return FOOT.index(name) if name in FOOT else -1


def _figures(model: Model) -> dict[str, Any]:
    """The lines at the foot of a model's column."""
    response = model.design.response
    equations = model.estimates.outcome.equations(model.design.response)
    outcome = response.name
    if 0 < len(equations) < len(response.classes):
        outcome += f", against {response.coded_classes[0]}"
    elif len(response.classes) == 2 and not response.grouped and not equations:
        outcome = response.event_words
    lines = {"Model": model.name, "Response": outcome, "Rows": count(model.summary.nobs)}
    if not isinstance(model, RegressionModel):
        return lines
    if factor := model.design.layout.large_factor:
        lines[f"Levels of {factor_name(model.design)}"] = count(factor.levels)
    figures = model.estimates.figures
    lines["Standard errors"] = model.estimates.covariance.name
    others = model.estimates.other_parameters(model.design)
    lines |= {name: _cell(value, se) for name, (value, se) in others.items()}
    if not model.design.roles.is_survey:  # a weighted sum of log-likelihoods is not the sample's own
        lines |= {words: Figure(figures[name]) for name, words in LIKELIHOODS.items() if not np.isnan(figures[name])}
    if "r2" in figures["measures"]:
        lines["R-squared" if model.design.layout.intercept else "R-squared (uncentred)"] = figures["measures"]["r2"]
    return lines


def _notes(models: Mapping[Any, Model]) -> list[str]:
    """What the reader must know: each fact about the data once, with the models that it concerns unless all."""
    regressions = [model for model in models.values() if isinstance(model, RegressionModel)]
    notes = ["Standard errors are in parentheses."] if regressions else []
    concerned = defaultdict(list)
    for name, model in models.items():
        for fact in data_facts(model.design, model.summary) + ([model.choice.caution] if model.choice else []):
            concerned[fact].append(name)
    for fact, names in concerned.items():
        notes.append(fact if len(names) == len(models) else f"{listing(names, 12)}: {fact}")
    if len({model.summary.nobs for model in regressions}) > 1:
        notes.append("The models were fitted to different rows, so their likelihoods cannot be compared.")
    return notes
