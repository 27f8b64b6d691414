"""Bridges to scikit-learn and statsmodels. Neither is imported until it is used."""

from typing import Any

from statlin.interop.statsmodels_result import to_statsmodels

__all__ = ["FormulaClassifier", "to_statsmodels"]


def __getattr__(name: str) -> Any:
    if name != "FormulaClassifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from statlin.interop.estimator import FormulaClassifier

    return FormulaClassifier
