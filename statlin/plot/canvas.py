"""What all plots share: the axes, colours and markers, and text that stays text."""

from typing import TYPE_CHECKING, Any

from statlin.errors import StatlinError
from statlin.report import format_cell

if TYPE_CHECKING:
    from matplotlib.axes import Axes
else:
    Axes = Any  # Matplotlib is imported only when something is drawn

# Paul Tol's vibrant and muted schemes, which most colour-blind readers can tell apart.
COLOURS = "#0077BB #EE7733 #009988 #CC3311 #AA4499 #999933 #33BBEE #882255 #117733 #332288 #555555 #EE3377".split()
MARKERS = "os^DvPX<>*h"
MOST_POINTS = 3000  # a scatter plot shows no more rows than this
GUIDE: dict[str, Any] = {"color": "0.55", "linewidth": 0.9, "linestyle": "--", "zorder": 1}


def canvas(ax: Axes | None, size: tuple[float, float] = (6.4, 4.2), **labels: Any) -> Axes:
    """The axes that were given, or new ones, with ``xlabel``, ``ylabel`` and ``title`` set."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.set(**{name: literal(words) for name, words in labels.items()})
    return ax


def literal(words: Any) -> str:
    """Text that Matplotlib shows as it is, rather than as mathematics between dollar signs."""
    return format_cell(str(words)).replace("$", r"\$")


def colour(k: int) -> str:
    """The colour of the k-th class or model."""
    return COLOURS[k % len(COLOURS)]


def marker(k: int) -> str:
    """The marker of the k-th class. With the colour it tells over a hundred apart."""
    return MARKERS[k % len(MARKERS)]


def legend(ax: Axes, entries: list[tuple[Any, Any]], title: Any = None, outside: bool = False) -> None:
    """A legend of (artist, label) pairs. Unlike Matplotlib's own, it keeps labels that begin with _."""
    place: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)} if outside or len(entries) > 7 else {}
    key = ax.legend([artist for artist, _ in entries], [" "] * len(entries), frameon=False, fontsize="small", **place)
    for text, (_, words) in zip(key.get_texts(), entries):
        text.set_text(literal(words))
    if title is not None:
        key.set_title(literal(title))


def expect(result: Any, kind: Any, what: str) -> None:
    """Refuse a result that a plot cannot draw."""
    if not isinstance(result, kind):
        raise StatlinError(f"This plot needs {what}; got a {type(result).__name__}.")
