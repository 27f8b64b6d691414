"""Models side by side."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import StatlinError, listing
from statlin.evaluation.predictors import Predictor
from statlin.models.regression import Regression
from statlin.reports import Figure, Report, Table, Text, count
from statlin.tables.paper import PaperTable, checked_labels


def coef_table(fits: Mapping[Any, Any], *, labels: Mapping[str, str] | None = None) -> PaperTable:
    """Coefficients with their standard errors, and the figures of each fit, in a column for each model.

    Parameters
    ----------
    fits : mapping
        From a name to a fit that has coefficients. A multinomial takes a column for each class.
    labels : mapping, optional
        Other words for coefficients, by their names.

    Examples
    --------
    >>> small, big = sl.logit("chd ~ age", heart), sl.logit("chd ~ age + ldl", heart)
    >>> sl.coef_table({"Age": small, "Both": big}).table.loc["age"].round(3).tolist()
    [0.064, 0.009, 0.059, 0.009]
    """
    models = list(fits.values()) if isinstance(fits, Mapping) else []
    if not models or not all(isinstance(fit, Predictor) and hasattr(fit, "coef") for fit in models):
        raise StatlinError('coef_table takes a mapping from names to fits with coefficients: {"Crude": a, "Full": b}.')
    columns: dict[str, pd.DataFrame] = {}
    figures = []
    for name, fit in fits.items():
        coef = pd.DataFrame(fit.coef)
        se = pd.DataFrame(fit.se) if isinstance(fit, Regression) else coef * np.nan
        for k in coef:
            heading = f"{name}: {k}" if isinstance(fit.coef, pd.DataFrame) else str(name)
            if heading in columns:
                raise StatlinError(f"Two columns would be headed {heading!r}. Give the fits other names.")
            columns[heading] = pd.DataFrame({"coef": coef[k], "se": se[k]})
            figures.append(_figures(fit) if k == coef.columns[0] else {})
    numbers = pd.concat(columns, axis=1)
    labels = checked_labels(labels, numbers.index)
    cells = [dict(zip(values.index, map(_cell, values["coef"], values["se"]))) for values in columns.values()]
    rows = [[labels.get(term, term), *(each.get(term) for each in cells)] for term in numbers.index]
    names = dict.fromkeys(name for each in figures for name in each)
    rows += [[name, *(each.get(name) for each in figures)] for name in names]
    return PaperTable(numbers, Report("Coefficients", [Table(["", *columns], rows), *_notes(fits)]))


def _cell(coef: float, se: float) -> Any:
    return "not determined" if np.isnan(coef) else coef if np.isnan(se) else Text("{} ({})", coef, se)


def _figures(fit: Any) -> dict[str, Any]:
    response = fit.sample.design.response
    outcome = response.name
    if len(response.classes) == 2 and not response.grouped and not isinstance(fit.coef, pd.DataFrame):
        outcome += f" = {response.event}"
    elif isinstance(fit, Regression) and fit.is_multinomial:
        outcome += f", against {response.coded_classes[0]}"
    figures = {"Model": fit.name, "Response": outcome, "Rows": count(fit.nobs)}
    if isinstance(fit, Regression):
        clustered = fit.sample.design.roles.cluster
        figures["Model"] += " (Firth)" * fit.firth
        figures["Standard errors"] = f"clustered by {clustered}" if clustered else fit.cov
        figures |= {"Log-likelihood": Figure(fit.loglik), "AIC": Figure(fit.aic), "BIC": Figure(fit.bic)}
    return figures | ({"R²": fit.r2} if hasattr(fit, "r2") else {})


def _notes(fits: Mapping[Any, Any]) -> list[str]:
    """What the reader must know: each fact about the data once, with the models that it concerns unless all."""
    regressions = [fit for fit in fits.values() if isinstance(fit, Regression)]
    notes, concerned = ["Standard errors are in parentheses."] * bool(regressions), defaultdict(list)
    for name, fit in fits.items():
        for fact in fit.sample.facts() + ([fit.choice.caution] if fit.choice else []):
            concerned[fact].append(name)
    notes += [fact if len(names) == len(fits) else f"{listing(names, 12)}: {fact}" for fact, names in concerned.items()]
    if len({fit.nobs for fit in regressions}) > 1:
        notes.append("The models were fitted to different rows, so their likelihoods cannot be compared.")
    return notes
