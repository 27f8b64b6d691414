"""A report as HTML. Styles are inline, to survive pasting, and set no colour, to suit any theme."""

import html
from collections.abc import Sequence

from statlin.reports.cells import spaced
from statlin.reports.table import Section, Table


def render(title: str, sections: list[Section]) -> str:
    """One ``div``, in ASCII. Its classes keep a notebook from reading a pair of dollar signs as mathematics."""
    blocks = [_table(each) if isinstance(each, Table) else _paragraph(each) for each in sections]
    heading = f'<p style="margin:0.5em 0"><b>{_escape(title)}</b></p>' if title else ""
    opening = '<div class="statlin tex2jax_ignore mathjax_ignore">'
    page = "\n".join([opening, heading, *blocks, "</div>"])
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _escape(words: str) -> str:
    return spaced(html.escape(words), "&emsp;").replace("$", "<span>$</span>")


def _paragraph(lines: list[str]) -> str:
    return f'<p style="margin:0.5em 0">{"<br>".join(map(_escape, lines))}</p>'


def _table(table: Table) -> str:
    def row(cells: Sequence[str], tag: str, rules: str) -> str:
        written = []
        for i, cell in enumerate(cells):
            layout = "left" if i < table.labels else "right;white-space:nowrap"
            style = f"padding:2px 8px;font-size:10pt;text-align:{layout};border:none{rules}"
            written.append(f'<{tag} style="{style}">{_escape(cell)}</{tag}>')
        return f"<tr>{''.join(written)}</tr>"

    head = row(table.header, "th", ";border-top:2px solid;border-bottom:1px solid")
    body = [row(cells, "td", "") for cells in table.rows[:-1]]
    body += [row(cells, "td", ";border-bottom:2px solid") for cells in table.rows[-1:]]
    caption = f'<p style="margin:0.8em 0 0"><i>{_escape(str(table.caption))}</i></p>' if table.caption else ""
    look = "border-collapse:collapse;margin:0.5em 0;font-variant-numeric:tabular-nums"
    opening = f'<table cellpadding="4" style="{look}">'  # LibreOffice reads no padding from a style
    return "\n".join([f"{caption}{opening}<thead>{head}</thead><tbody>", *body, "</tbody></table>"])
