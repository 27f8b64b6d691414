"""One document model, with its text, HTML, Markdown, LaTeX and Word forms."""

from statlin.reports.cells import (
    Coefficient,
    Estimate,
    Figure,
    Interval,
    Limits,
    Measurement,
    P,
    Percent,
    StandardError,
    Text,
    count,
    estimate_with_limits,
    floor_p,
    format_cell,
)
from statlin.reports.document import Report, Reportable, report_of
from statlin.reports.table import Part, Table

__all__ = [
    "Coefficient",
    "Estimate",
    "Figure",
    "Interval",
    "Limits",
    "Measurement",
    "P",
    "Part",
    "Percent",
    "Report",
    "Reportable",
    "StandardError",
    "Table",
    "Text",
    "count",
    "estimate_with_limits",
    "floor_p",
    "format_cell",
    "report_of",
]
