"""One document model, with its text, HTML, Markdown and LaTeX forms."""

from statlin.reports.cells import Figure, Interval, P, Percent, Text, count, format_cell
from statlin.reports.document import Report, Reportable
from statlin.reports.table import Part, Table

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
