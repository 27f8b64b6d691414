"""A report as aligned text."""

import textwrap
import unicodedata

from statlin.reports.table import Section, Table

WIDTH = 110


def render(title: str, sections: list[Section]) -> str:
    """The title, with the first paragraph straight under it, then the other sections."""
    blocks = [_table(each) if isinstance(each, Table) else "\n".join(map(_wrap, each)) for each in sections]
    gap = "\n" if sections and not isinstance(sections[0], Table) else "\n\n"
    heading = _wrap(title) + gap if title else ""
    return (heading + "\n\n".join(blocks)).rstrip()


def _wrap(line: str) -> str:
    return textwrap.fill(line, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


def _table(table: Table) -> str:
    rows = [table.header, *table.rows]
    widths = [max(map(display_width, column)) for column in zip(*rows)]

    def aligned(i: int, cell: str) -> str:
        padding = " " * (widths[i] - display_width(cell))
        return cell + padding if i < table.labels else padding + cell

    lines = ["  ".join(aligned(i, cell) for i, cell in enumerate(row)).rstrip() for row in rows]
    return "\n".join(filter(None, [_wrap(str(table.caption)), *lines]))


def display_width(cell: str) -> int:
    """Columns on a terminal: two for an East Asian character, none for a combining accent."""
    if cell.isascii():
        return len(cell)
    return sum(
        1 + (unicodedata.east_asian_width(c) in "WF") for c in cell if unicodedata.category(c) not in ("Mn", "Me", "Cf")
    )
