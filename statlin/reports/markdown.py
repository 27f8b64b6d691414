"""A report as Markdown with pipe tables."""

import html
import re
from collections.abc import Sequence

from statlin.reports.cells import spaced
from statlin.reports.table import Section, Table

_MARKUP = re.compile(
    r"""[\\`*_|$]
    | \](?=[(\[{]) | ^\[ | \[(?=[\^@])  # links, attributes, definitions and notes
    | ~(?=\S) | (?<=\S)~ | \^(?=\S*\^|\[)  # struck out, lowered or raised text
    | ^[\#+:=] | ^-(?!\d|inf)  # headings and lists
    """,
    re.VERBOSE,
)


def render(title: str, sections: list[Section]) -> str:
    """A bold title, then the sections."""
    blocks = [_table(each) if isinstance(each, Table) else "  \n".join(map(_escape, each)) for each in sections]
    heading = [f"**{_escape(title)}**"] if title else []
    return "\n\n".join([*heading, *blocks]) + "\n"


def _escape(words: str) -> str:
    words = _MARKUP.sub(r"\\\g<0>", html.escape(words, quote=False))
    return spaced(re.sub(r"^(\d+)([.)] )", r"\1\\\2", words), "&emsp;")


def _table(table: Table) -> str:
    def row(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(_escape, cells))} |"

    rule = "|" + ":---|" * table.labels + "---:|" * (len(table.header) - table.labels)
    caption = [f"*{_escape(str(table.caption))}*", ""] if table.caption else []
    return "\n".join([*caption, row(table.header), rule, *map(row, table.rows)])
