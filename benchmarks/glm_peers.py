"""glum and rustystats as peers, for `harness.InPython`.

They have no build for the latest Python, so this file runs on an older one. Each gets the frame in the form that it
likes best: polars for rustystats, and categorical columns for glum.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

GLUM = {"alpha": 0, "drop_first": True, "robust": False, "gradient_tol": 1e-8}


def glum_slopes(data: pd.DataFrame, family: str, numbers: list[str], factors: list[str]) -> list[Callable]:
    """Its standard errors are computed but not compared, since they have a small-sample factor of their own."""
    import glum

    def job() -> list[np.ndarray]:
        x = data[numbers + factors].astype(dict.fromkeys(factors, "category"))
        model = glum.GeneralizedLinearRegressor(family=family, **GLUM)
        return [model.fit(x, data["y"], store_covariance_matrix=True).coef_]

    return [job]


def glum_deviance(data: pd.DataFrame, formula: str) -> list[Callable]:
    """A logistic regression from a formula."""
    import glum

    def job() -> float:
        model = glum.GeneralizedLinearRegressor(family="binomial", formula=formula, **GLUM)
        model.fit(data, store_covariance_matrix=True)
        return model.family_instance.deviance(data["y"].to_numpy(float), model.predict(data))

    return [job]


def rustystats_slopes(data: pd.DataFrame, family: str, numbers: list[str], factors: list[str]) -> list[Callable]:
    """The coefficients of the numbers, and their standard errors."""
    import polars as pl
    import rustystats

    polars = pl.from_pandas(data.astype(dict.fromkeys(factors, str)))
    terms = {name: {"type": "categorical" if name in factors else "linear"} for name in numbers + factors}

    def job() -> list[np.ndarray]:
        theta = "estimate" if family == "negbinomial" else None
        fit = rustystats.glm_dict(response="y", terms=terms, data=polars, family=family, theta=theta).fit()
        at = [fit.feature_names.index(name) for name in numbers]
        return [np.asarray(fit.params)[at], np.asarray(fit.bse())[at]]

    return [job]
