"""The chains of an imputation."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
lazy import matplotlib.pyplot as plt

from statlin.errors import StatlinError, check_choice
from statlin.formula.values import date_words
from statlin.imputation.imputations import Imputations
from statlin.plot.canvas import GUIDE, Axes, canvas, colour, expect

MOST_PANELS = 12


def chains(result: Imputations, columns: str | Sequence[str] | None = None, *, ax: Axes | None = None) -> Any:
    """Plot the mean of the imputed values against the iteration, with a line for each imputation.

    Chains that have converged cross each other freely and show no trend. The dashed line is the observed mean,
    from which they may rightly differ.

    Parameters
    ----------
    result : Imputations
        From `impute`.
    columns : str or list of str, optional
        A panel is drawn for each. By default the twelve with the most missing values.
    ax : Axes, optional
        For one column; by default that with the most missing values.

    Returns
    -------
    Axes, or an array of them for several columns

    Examples
    --------
    >>> completed = sl.impute(heart.assign(ldl=heart["ldl"].where(heart.index % 5 > 0)), m=5)
    >>> sl.plot.chains(completed).get_title()
    'ldl'
    """
    expect(result, Imputations, "the result of sl.impute")
    table = result.table
    if columns is None:
        columns = table.sort_values("missing", ascending=False, kind="stable").index[: 1 if ax else MOST_PANELS]
    names = [columns] if isinstance(columns, str) else list(columns)
    if not names:
        raise StatlinError("No column was imputed, so there are no chains to plot.")
    for name in names:
        check_choice("columns", name, list(table.index))
    if len(names) == 1:
        return _panel(result, names[0], ax)
    if ax is not None:
        raise StatlinError("One Axes holds the chains of one column. Name one column, or leave out ax=.")
    across = 2 if len(names) in (2, 4) else 3
    down = math.ceil(len(names) / across)
    figure = plt.figure(figsize=(3.2 * across, 2.5 * down), layout="constrained")
    return np.array([_panel(result, name, figure.add_subplot(down, across, k + 1)) for k, name in enumerate(names)])


def _panel(result: Imputations, name: str, ax: Axes | None) -> Axes:
    column = result.table.loc[name]
    is_factor = column["method"] != "matching"
    title = f"{name} = {column['level']}" if is_factor else name
    ax = canvas(ax, xlabel="Iteration", ylabel="Imputed share" if is_factor else "Imputed mean", title=title)
    means = result.chains[name].unstack("imputation")
    for k, chain in means.items():
        ax.plot(chain.index, chain, marker="." if len(chain) == 1 else "", color=colour(k), linewidth=0.9, alpha=0.8)
    ax.axhline(column["observed_mean"], **GUIDE)
    if name in result.dates:
        ax.yaxis.set_major_formatter(lambda days, _: date_words(round(days)))
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    return ax
