"""The report, and what every result that has one shares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from statlin.errors import check_number
from statlin.reports import html, latex, markdown, text
from statlin.reports.cells import format_cell
from statlin.reports.table import Part, Section, Table


class Reportable:
    """A result with a report: it prints, shows in a notebook, and exports. The arrays in its fields are read-only."""

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def _report(self) -> "Report":
        raise NotImplementedError

    def summary(self, digits: int = 3) -> "Report":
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
        return markdown.render(*self._report().written())

    def to_latex(self) -> str:
        """The report as LaTeX, for a document that loads ``booktabs``.

        Examples
        --------
        >>> "toprule" in sl.logit("chd ~ age", heart).to_latex()
        True
        """
        return latex.render(*self._report().written())

    def to_html(self) -> str:
        """The report as HTML with inline styles, which keeps its look in a word processor.

        Examples
        --------
        >>> "<table" in sl.logit("chd ~ age", heart).to_html()
        True
        """
        return html.render(*self._report().written())

    def __repr__(self) -> str:
        return text.render(*self._report().written())

    def _repr_html_(self) -> str:
        return self.to_html()


@dataclass(frozen=True, repr=False)
class Report(Reportable):
    """A title over lines and tables, ready to print or export.

    Examples
    --------
    >>> sl.logit("chd ~ age", heart).summary().title
    'Logistic regression: chd ~ age'
    """

    title: str
    parts: Sequence[Part]
    digits: int = 3

    def _report(self) -> "Report":
        return self

    def __contains__(self, words: str) -> bool:
        return words in " ".join(str(self).split())

    def written(self) -> tuple[str, list[Section]]:
        """The title and the sections, with every number written out."""
        sections: list[Section] = []
        paragraph: list[str] = []
        for part in self.parts:
            if isinstance(part, Table):
                sections += [paragraph, part.written(self.digits)]
                paragraph = []
            elif part == "":
                sections.append(paragraph)
                paragraph = []
            else:
                paragraph.append(format_cell(part, self.digits))
        return format_cell(self.title), [section for section in [*sections, paragraph] if section]
