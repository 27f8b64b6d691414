"""The criterion of the best subsets against their size."""

import numpy as np

from statlin.errors import check_choice, listing
from statlin.plot.canvas import Axes, canvas, colour, expect, legend
from statlin.selection.candidates import CRITERIA
from statlin.selection.subsets import Subsets


def subsets(result: Subsets, criterion: str = "bic", *, ax: Axes | None = None) -> Axes:
    """Plot the criterion of the best model of each size, and ring the best model of all.

    Where terms differ in df, the ring can lie below the curve.

    Parameters
    ----------
    result : Subsets
        From `best_subset`.
    criterion : {"bic", "aic", "deviance"}
    ax : Axes, optional

    Examples
    --------
    >>> sl.plot.subsets(sl.best_subset("chd ~ .", heart)).get_ylabel()
    'BIC'
    """
    expect(result, Subsets, "the result of sl.best_subset")
    check_choice("criterion", criterion, (*CRITERIA, "deviance"))
    name, values = criterion.upper() if criterion in CRITERIA else "Deviance", result.table[criterion]
    ax = canvas(ax, xlabel="Number of terms", ylabel=name)
    (curve,) = ax.plot(values.index, values.where(np.isfinite(values)), "o-", color=colour(0), markersize=4)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    entries = [(curve, "Least deviance of each size")]
    if criterion in CRITERIA:
        best = result.winners.loc[criterion]
        (ring,) = ax.plot(best["size"], best[criterion], "o", color=colour(3), markersize=11, fillstyle="none")
        entries.append((ring, f"Least {name}: {listing(best['terms'], 5) or 'no terms'}"))
    legend(ax, entries)
    return ax
