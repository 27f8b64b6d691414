"""The report, and what every result that has one shares."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from statlin.errors import MissingExtraError, StatlinError, check_number
from statlin.records import record
from statlin.reports import html, latex, markdown, text
from statlin.reports.cells import format_cell
from statlin.reports.table import Part, Section, Table


class Reportable:
    """A result with a report: it prints, shows in a notebook, and exports. The arrays in its fields are read-only."""

    _internal: ClassVar[frozenset[str]] = frozenset()  # names for the package's own use, which dir() leaves out

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if name not in self._internal]

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise AttributeError(f"A result cannot be changed, so {name!r} cannot be set.")
        super().__setattr__(name, value)

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def _report(self) -> Report:
        raise NotImplementedError

    def summary(self, digits: int = 3) -> Report:
        """The report that ``print`` shows, with a chosen number of decimals.

        Examples
        --------
        >>> "-3.52171" in str(sl.logit("chd ~ age", heart).summary(digits=5))
        True
        """
        check_number("digits", digits, 0, 15, whole=True)
        return replace(self._report(), digits=int(digits))

    def to_markdown(self) -> str:
        """The report as Markdown with pipe tables.

        Examples
        --------
        >>> sl.logit("chd ~ age", heart).to_markdown().splitlines()[0]
        '**Logistic regression: chd ~ age**'
        """
        return markdown.render(*_written(self))

    def to_latex(self) -> str:
        """The report as LaTeX, for a document that loads ``booktabs``.

        Examples
        --------
        >>> "toprule" in sl.logit("chd ~ age", heart).to_latex()
        True
        """
        return latex.render(*_written(self))

    def to_html(self) -> str:
        """The report as HTML with inline styles, which keeps its look in a word processor.

        Examples
        --------
        >>> "<table" in sl.logit("chd ~ age", heart).to_html()
        True
        """
        return html.render(*_written(self))

    def to_docx(self, path: str | os.PathLike[str]) -> None:
        """Write the report as a Word document, with tables that fit the page. It needs the extra ``docx``.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     sl.logit("chd ~ age", heart).to_docx(f"{folder}/model.docx")
        """
        if not isinstance(path, str | os.PathLike):
            raise StatlinError(f'to_docx takes the path of a file, such as "table.docx"; got {path!r}.')
        try:
            from statlin.reports import word
        except ImportError:
            raise MissingExtraError("to_docx", "python-docx", "docx") from None
        word.write(*_written(self), path)

    def __repr__(self) -> str:
        return text.render(*_written(self))

    def _repr_html_(self) -> str:
        return self.to_html()


@record("report")
@dataclass(frozen=True, repr=False)
class Report(Reportable):
    """A title over lines and tables, ready to print or export.

    Attributes
    ----------
    title : str
    digits : int
        The decimals of an estimate. One that needs more to be told from no effect gets them.

    Examples
    --------
    >>> sl.logit("chd ~ age", heart).summary().title
    'Logistic regression: chd ~ age'
    """

    title: str
    parts: Sequence[Part]
    digits: int = 3

    _internal = frozenset({"parts"})

    def __post_init__(self) -> None:
        object.__setattr__(self, "parts", tuple(self.parts))

    def _report(self) -> Report:
        return self

    def __contains__(self, words: str) -> bool:
        return words in " ".join(str(self).split())


def report_of(result: Reportable) -> Report:
    """The report of any result."""
    return result._report()


def _written(result: Reportable) -> tuple[str, list[Section]]:
    """The title and the sections of a result's report, with every number written out."""
    report = report_of(result)
    sections: list[Section] = []
    paragraph: list[str] = []
    for part in report.parts:
        if isinstance(part, Table):
            sections += [paragraph, part.written(report.digits)]
            paragraph = []
        elif part == "":
            sections.append(paragraph)
            paragraph = []
        else:
            paragraph.append(format_cell(part, report.digits))
    return format_cell(report.title), [section for section in [*sections, paragraph] if section]
