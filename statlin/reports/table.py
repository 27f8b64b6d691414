"""A table in a report."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from statlin.records import record
from statlin.reports.cells import Text, format_cell, plain_cell


@record("table")
@dataclass(frozen=True)
class Table:
    """A header and rows of cells. The first ``labels`` columns are text, set to the left."""

    header: Sequence[Any]
    rows: Sequence[Sequence[Any]]
    caption: str | Text = ""
    labels: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "header", tuple(map(plain_cell, self.header)))
        object.__setattr__(self, "rows", tuple(tuple(map(plain_cell, row)) for row in self.rows))

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        caption: str | Text = "",
        kinds: Mapping[Any, Callable[[Any], Any]] | None = None,
        most: tuple[int, int] | None = None,
    ) -> Self:
        """Tabulate a frame. ``kinds`` wraps a column's cells, as ``{"p": P}``; ``most`` caps the shape."""
        shown = frame.iloc[: most[0], : most[1]] if most else frame
        sizes = zip(shown.shape, frame.shape, ("rows", "columns"))
        cuts = [f"{part:,} of {whole:,} {noun}" for part, whole, noun in sizes if part < whole]
        if cuts:
            caption = Text("{} (first {})", caption, " and ".join(cuts))
        columns = [map((kinds or {}).get(name, plain_cell), cells) for name, cells in shown.items()]
        index = [map(str, shown.index.get_level_values(i)) for i in range(shown.index.nlevels)]
        header = [*(name or "" for name in shown.index.names), *map(str, shown.columns)]
        return cls(header, list(zip(*index, *columns)), caption, len(index))

    @property
    def continued(self) -> str:
        """The caption of a later piece."""
        return f"{self.caption} (continued)".strip()

    def panels(self, widths: Sequence[float], room: float) -> Iterator[Self]:
        """The table cut between its columns into pieces no wider than ``room``, each with the labels."""
        labels = list(range(self.labels))
        panels = [labels.copy()]
        for column in range(self.labels, len(widths)):
            if panels[-1] != labels and sum(widths[i] for i in [*panels[-1], column]) > room:
                panels.append(labels.copy())
            panels[-1].append(column)
        for number, panel in enumerate(panels):
            header, *rows = ([row[i] for i in panel] for row in (self.header, *self.rows))
            yield type(self)(header, rows, self.continued if number else self.caption, self.labels)

    def written(self, digits: int) -> Self:
        """The same table with every cell as a string."""
        header, *rows = ([format_cell(cell, digits) for cell in row] for row in (self.header, *self.rows))
        return type(self)(header, rows, format_cell(self.caption, digits), self.labels)


Part = str | Text | Table
"""A line of prose or a table. Lines that follow each other make a paragraph, and an empty one ends it."""

Section = list[str] | Table
"""A paragraph or a table, with its numbers written out."""
