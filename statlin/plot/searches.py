"""The criterion of the best subsets against their size."""

from typing import Any

import numpy as np

from statlin.errors import check_choice, listing
from statlin.plot.canvas import Axes, canvas, colour, expect, legend
from statlin.selection.criteria import TITLES
from statlin.selection.subsets import Subsets


def subsets(
    result: Subsets,
    criterion: str = "bic",
    *,
    folds: Any = None,
    groups: Any = None,
    seed: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """Plot the criterion of the best model of each size, and ring the best model of all.

    Where terms differ in df, the ring can lie off the curve.

    Parameters
    ----------
    result : Subsets
        From `best_subset`.
    criterion : {"bic", "aic", "cp", "adj_r2", "deviance", "cv"}
        "cv" shows the cross-validated deviance, with a band of one standard error.
    folds, groups, seed : optional
        For "cv", as in `cross_validate`.
    ax : Axes, optional

    Examples
    --------
    >>> sl.plot.subsets(sl.best_subset("chd ~ .", heart)).get_ylabel()
    'BIC'
    """
    expect(result, Subsets, "the result of sl.best_subset")
    table, winners = result.table, result.winners
    check_choice("criterion", criterion, (*winners.index, "deviance", "cv"))
    if criterion == "cv":
        held_out = result.cv_curve(folds, groups=groups, seed=seed)
        values = held_out["cv_deviance"]
        name = f"Cross-validated mean {'squared error' if result.family == 'gaussian' else 'deviance'}"
    else:
        values, name = table[criterion], TITLES[criterion]
    ax = canvas(ax, xlabel="Number of terms", ylabel=name)
    (curve,) = ax.plot(values.index, values.where(np.isfinite(values)), "o-", color=colour(0), markersize=4)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    entries: list[tuple[Any, str]] = [(curve, "Least deviance of each size")]

    def ring(size: int, value: float, terms: tuple[str, ...]) -> None:
        (mark,) = ax.plot(size, value, "o", color=colour(3), markersize=11, fillstyle="none")
        entries.append((mark, f"Best: {listing(terms, 5) or 'no terms'}"))

    if criterion == "cv":
        ends = values - held_out["se"], values + held_out["se"]
        entries.append((ax.fill_between(values.index, *ends, color=colour(0), alpha=0.15, lw=0), "± 1 standard error"))
        ring(values.idxmin(), values.min(), table["terms"][values.idxmin()])
    elif criterion in winners.index:
        ring(*winners.loc[criterion, ["size", criterion, "terms"]])
    legend(ax, entries)
    return ax
