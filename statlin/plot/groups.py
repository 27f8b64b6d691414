"""The effects of a mixed model's groups."""

from typing import Any

import numpy as np

from statlin.errors import check_choice
from statlin.models.mixed.fits import MixedFit
from statlin.plot.canvas import GUIDE, Axes, canvas, colour, expect, legend, literal
from statlin.significance import critical_value

MOST_NAMED = 60  # with more groups, the axis shows ranks
MOST_DRAWN = 500  # with more, this many are drawn, evenly spaced in rank


def random_effects(
    fit: Any, group: str | None = None, effect: str | None = None, *, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Each group's effect with its interval, in order of size. Those whose interval leaves out zero stand out.

    Parameters
    ----------
    fit : MixedFit
    group, effect : str, optional
        A grouping factor, and one of its effects. The first of each by default.
    level : float

    Examples
    --------
    >>> ax = sl.plot.random_effects(sl.mixed("x1 ~ x2 + (x2 | y)", train), "y", "x2")
    """
    expect(fit, MixedFit, "a fit from sl.mixed")
    group = next(iter(fit.n_groups)) if group is None else group
    check_choice("group", group, fit.n_groups)
    effects = fit.random_cov[group].columns
    effect = effects[0] if effect is None else effect
    check_choice("effect", effect, effects)
    table = fit.random_effects[group].sort_values(effect, kind="stable")
    size = len(table)
    ranks = np.linspace(0, size - 1, min(size, MOST_DRAWN)).round().astype(int)
    modes = table[effect].to_numpy()[ranks]
    reach = critical_value(level) * table[f"se[{effect}]"].to_numpy()[ranks]

    is_named = size <= MOST_NAMED
    shown = f" ({MOST_DRAWN} of {size:,} shown)" if size > MOST_DRAWN else ""
    ax = canvas(
        ax,
        (6.4, max(1.4 + 0.17 * size, 3) if is_named else 4.8),
        xlabel=f"{effect}: the group's difference from the average",
        ylabel=group if is_named else f"Rank of {group}{shown}",
    )
    ax.axvline(0, **GUIDE)
    is_apart, entries = np.abs(modes) > reach, []
    for chosen, shade, words in ((is_apart, colour(3), "leaves out zero"), (~is_apart, colour(0), "includes zero")):
        if chosen.any():
            places, ends = ranks[chosen] + 1, (modes - reach, modes + reach)
            ax.hlines(places, ends[0][chosen], ends[1][chosen], shade, linewidth=1.2 if is_named else 0.5, alpha=0.7)
            points = ax.scatter(modes[chosen], places, 16 if is_named else 4, shade, zorder=3)
            entries.append((points, f"{100 * level:g}% interval {words}"))
    if is_named:
        names = [":".join(map(str, name)) if table.index.nlevels > 1 else name for name in table.index]
        ax.set_yticks(ranks + 1, [literal(name, 30) for name in names], fontsize="small")
        ax.set_ylim(0, size + 1)
    legend(ax, entries, below=True)
    return ax
