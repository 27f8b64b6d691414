"""One document model, with its text, HTML, Markdown and LaTeX forms."""

from statlin.report.cells import Figure, Interval, P, Percent, Text, count, format_cell
from statlin.report.document import Report, Reportable
from statlin.report.table import Part, Table

__all__ = [
    "Figure",
    "Interval",
    "P",
    "Part",
    "Percent",
    "Report",
    "Reportable",
    "Table",
    "Text",
    "count",
    "format_cell",
]
