"""A report as a Word document, through python-docx. Sizes are in points."""

import copy
import os
from typing import Any

from docx import Document
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Pt

from statlin.reports.table import Section, Table
from statlin.reports.text import display_width

PORTRAIT, LANDSCAPE = 451, 648  # the widths of text that fit both A4 and Letter, with margins of an inch
TYPE_SIZES = (10, 9, 8)
CHARACTER = 0.56  # the width of a digit in Arial, as a share of the type size
PADDING = 6  # the margins on the two sides of a cell
LONGEST_CELL = 32  # in characters; a longer label wraps


def write(title: str, sections: list[Section], path: str | os.PathLike[str]) -> None:
    """A bold title, then paragraphs and tables. The page is turned if a table needs it."""
    document = Document()
    document.core_properties.author = ""
    document.core_properties.comments = ""
    normal = document.styles["Normal"]
    normal.font.name = "Arial"
    normal.font.size = Pt(TYPE_SIZES[0])

    tables = [section for section in sections if isinstance(section, Table)]
    is_wide = any(sum(_widths(table, TYPE_SIZES[-1])) > PORTRAIT for table in tables)
    page = document.sections[0]
    page.left_margin = page.right_margin = Pt(72)
    if is_wide:
        page.orientation = WD_ORIENT.LANDSCAPE
        page.page_width, page.page_height = page.page_height, page.page_width
    room = LANDSCAPE if is_wide else PORTRAIT

    if title:
        _paragraph(document, title, keep_with_next=True).bold = True
    for section in sections:
        if isinstance(section, Table):
            for panel in section.panels(_widths(section, TYPE_SIZES[-1]), room):
                _table(document, panel, room)
        else:
            _paragraph(document, "\n".join(section))
    document.save(os.fspath(path))


def _paragraph(document: Any, words: str, keep_with_next: bool = False) -> Any:
    """Add a paragraph, and return the run that holds its words."""
    paragraph = document.add_paragraph()
    paragraph.paragraph_format.keep_with_next = keep_with_next
    paragraph.paragraph_format.space_after = Pt(6)
    return paragraph.add_run(words)


def _widths(table: Table, type_size: int) -> list[float]:
    """The width of each column. A header may wrap between its words."""
    widths = []
    for heading, *cells in zip(table.header, *table.rows):
        characters = max(map(display_width, [*cells, *heading.split(), " "]))
        characters = max(characters, display_width(heading) // 2 + 2)
        characters = min(characters, LONGEST_CELL) + 1  # one to spare, for a wider font
        widths.append(characters * CHARACTER * type_size + PADDING)
    return widths


def _table(document: Any, table: Table, room: float) -> None:
    type_size = next((size for size in TYPE_SIZES if sum(_widths(table, size)) <= room), TYPE_SIZES[-1])
    needed = _widths(table, type_size)
    stretch = min(room / sum(needed), 1.4)  # spare room keeps headers on one line
    widths = [Pt(width * stretch) for width in needed]

    if table.caption:
        _paragraph(document, str(table.caption), keep_with_next=True).italic = True
    grid = document.add_table(rows=0, cols=len(widths))
    grid.autofit = False
    margins = OxmlElement("w:tblCellMar")
    for side in ("w:left", "w:right"):
        _append(margins, side, w=str(Pt(PADDING / 2).twips), type="dxa")
    grid._tbl.tblPr.find(qn("w:tblLayout")).addnext(margins)
    for column, width in zip(grid.columns, widths):
        column.width = width
    patterns: dict[tuple[int, ...], Any] = {}  # a finished row for each set of indents: copying one is far quicker
    for i, cells in enumerate([table.header, *table.rows]):
        indents = tuple(len(words) - len(words.lstrip(" ")) for words in cells)
        if indents in patterns and i < len(table.rows):
            grid._tbl.append(copied := copy.deepcopy(patterns[indents]))
            for run, words in zip(list(copied.iter(qn("w:r"))), cells):
                run.text = words.lstrip(" ")
            continue
        row = grid.add_row()
        if i > 0:
            patterns[indents] = row._tr
        _append(row._tr.get_or_add_trPr(), "w:cantSplit")
        rules = {}
        if i == 0:
            _append(row._tr.get_or_add_trPr(), "w:tblHeader")  # repeated on each page
            rules = {"w:top": 10, "w:bottom": 4}
        if i == len(table.rows):
            rules["w:bottom"] = 10
        for j, (cell, words) in enumerate(zip(row.cells, cells)):
            _fill(cell, words, type_size, is_label=j < table.labels, is_header=i == 0)
            _rule(cell, rules)
    _paragraph(document, "")  # Word joins tables that touch


def _fill(cell: Any, words: str, type_size: int, *, is_label: bool, is_header: bool) -> None:
    paragraph = cell.paragraphs[0]
    layout = paragraph.paragraph_format
    layout.space_before = layout.space_after = Pt(2)
    layout.line_spacing = 1
    layout.alignment = WD_ALIGN_PARAGRAPH.LEFT if is_label else WD_ALIGN_PARAGRAPH.RIGHT
    unindented = words.lstrip(" ")
    if unindented != words:
        layout.left_indent = Pt((len(words) - len(unindented)) * type_size / 2)
    run = paragraph.add_run(unindented)
    run.font.size = Pt(type_size)
    if is_header:
        run.bold = True
        layout.keep_with_next = True


def _rule(cell: Any, rules: dict[str, int]) -> None:
    """Draw lines on some sides of a cell. Their thickness is in eighths of a point."""
    if rules:
        borders = _append(cell._tc.get_or_add_tcPr(), "w:tcBorders")
        for side, thickness in rules.items():
            _append(borders, side, val="single", sz=str(thickness))


def _append(parent: Any, tag: str, **attributes: str) -> Any:
    """Add an element for which python-docx has no call."""
    element = OxmlElement(tag, {qn(f"w:{name}"): value for name, value in attributes.items()})
    parent.append(element)
    return element
