"""Models side by side."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from statlin.errors import StatlinError
from statlin.model import Model
from statlin.models.regression import Regression
from statlin.report import Figure, Report, Table, Text, count
from statlin.tables.odds import PaperTable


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
    if (
        not isinstance(fits, Mapping)
        or not fits
        or not all(isinstance(f, Model) and hasattr(f, "coef") for f in fits.values())
    ):
        raise StatlinError('coef_table takes a mapping from names to fits with coefficients: {"Crude": a, "Full": b}.')
    columns: dict[str, tuple[Any, pd.DataFrame]] = {}
    for name, fit in fits.items():
        coef = pd.DataFrame(fit.coef)
        se = pd.DataFrame(fit.se) if isinstance(fit, Regression) else coef * np.nan
        for k in coef:
            heading = f"{name}: {k}" if isinstance(fit.coef, pd.DataFrame) else str(name)
            columns[heading] = fit, pd.DataFrame({"coef": coef[k], "se": se[k]})
    numbers = pd.concat({heading: values for heading, (_, values) in columns.items()}, axis=1)

    def cell(values: pd.DataFrame, term: str) -> Any:
        if term not in values.index:
            return None
        coef, se = values.loc[term]
        return coef if np.isnan(se) else Text("{} ({})", coef, se)

    rows = [
        [(labels or {}).get(term, term), *(cell(values, term) for _, values in columns.values())]
        for term in numbers.index
    ]
    figures = [_figures(fit) for fit, _ in columns.values()]
    rows += [
        [name, *(each.get(name) for each in figures)] for name in dict.fromkeys(key for each in figures for key in each)
    ]
    notes = ["Standard errors are in parentheses."]
    if len({fit.nobs for fit in fits.values()}) > 1:
        notes.append("The models were fitted to different rows, so their likelihoods cannot be compared.")
    return PaperTable(numbers, Report("Coefficients", [Table(["", *columns], rows), *notes]))


def _figures(fit: Any) -> dict[str, Any]:
    response = fit.sample.design.response
    outcome = (
        f"{response.name} = {response.event}" if len(response.classes) == 2 and not response.grouped else response.name
    )
    figures = {"Model": fit.name, "Response": outcome, "Rows": count(fit.nobs)}
    if isinstance(fit, Regression):
        clustered = fit.sample.design.roles.cluster
        figures["Standard errors"] = f"clustered by {clustered}" if clustered else fit.cov
        figures |= {"Log-likelihood": Figure(fit.loglik), "AIC": Figure(fit.aic), "BIC": Figure(fit.bic)}
    return figures | ({"R²": fit.r2} if hasattr(fit, "r2") else {})
