"""A report as Markdown with pipe tables."""

import html
import re
from collections.abc import Sequence

from statlin.report.table import Section, Table

# Brackets make a link only before ( or [, and a tilde strikes out only when it touches a word.
_MARKUP = re.compile(r"[\\`*_|$]|\](?=[(\[])|~(?=\S)|(?<=\S)~|^[#+-](?![\di])")


def render(title: str, sections: list[Section]) -> str:
    """A bold title, then the sections."""
    blocks = [_table(each) if isinstance(each, Table) else "  \n".join(map(_escape, each)) for each in sections]
    return "\n\n".join([f"**{_escape(title)}**", *blocks]) + "\n"


def _escape(words: str) -> str:
    indent = "&emsp;" if words.startswith(" ") else ""
    return indent + _MARKUP.sub(r"\\\g<0>", html.escape(words.strip(), quote=False))


def _table(table: Table) -> str:
    def row(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(_escape, cells))} |"

    rule = "|" + ":---|" * table.labels + "---:|" * (len(table.header) - table.labels)
    caption = [f"*{_escape(str(table.caption))}*", ""] if table.caption else []
    return "\n".join([*caption, row(table.header), rule, *map(row, table.rows)])
