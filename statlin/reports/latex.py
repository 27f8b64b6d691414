"""A report as LaTeX with booktabs rules."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from statlin.reports.cells import spaced
from statlin.reports.table import Section, Table

_GREEK = dict(
    zip(
        "αβγδεζηθικλμµνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ",
        re.findall(
            r"\w+",
            "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu mu nu xi pi rho sigma tau "
            "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega",
        ),
    )
)
_SYMBOLS = dict(zip("≤≥≠≈∞√∑", "leq geq neq approx infty surd Sigma".split()))
# LaTeX's default font encoding lacks these, and stops at them.
_T1_LETTERS = dict(
    zip(
        "ðÐþÞđĐŋŊ«»‹›„‚",
        "dh DH th TH dj DJ ng NG guillemotleft guillemotright guilsinglleft guilsinglright quotedblbase "
        "quotesinglbase".split(),
    )
)
_ESCAPES = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    | {char: f"$\\{name}$" for char, name in (_GREEK | _SYMBOLS).items()}
    | {char: f"$_{digit}$" for digit, char in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {char: f"$^{sign}$" for char, sign in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-")}
    | {char: rf"\UseTextSymbol{{T1}}{{\{name}}}" for char, name in _T1_LETTERS.items()}
    | {char: rf"\UseTextAccent{{T1}}{{\k}}{{{base}}}" for char, base in zip("ąĄęĘįĮųŲǫǪ˛", "aAeEiIuUoO ")}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "−": "$-$"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r'\texttt{"}', "`": r"\textasciigrave{}"}
)
PAGE_ROWS = 40  # a tabular cannot break across pages
LINE, SMALL_LINE = 72, 125  # the characters that fit a line, and that fit the page in small type


def render(title: str, sections: list[Section]) -> str:
    """A bold title, then the sections, each a paragraph of its own."""
    blocks = [f"\\textbf{{{_escape(title)}}}"] if title else []
    for each in sections:
        blocks += map(_table, _pieces(each)) if isinstance(each, Table) else [" \\\\\n".join(map(_escape, each))]
    body = "\n\n\\medskip\n".join(f"\\noindent {block}" for block in blocks)
    # pdflatex stops at a character that no loaded package knows. These lines make it show the code instead.
    stand_ins = [
        f"\\expandafter\\providecommand\\csname u8:\\detokenize{{{char}}}\\endcsname{{[U+{ord(char):04X}]}}%\n"
        for char in sorted(set(body))
        if ord(char) > 255
    ]
    return "".join(stand_ins) + body


def _escape(words: str) -> str:
    words = unicodedata.normalize("NFC", words).translate(_ESCAPES).replace(r" \textasciitilde{} ", r" $\sim$ ")
    words = re.sub(r"(?<![^ (])-\d+(\.\d+)?", r"$\g<0>$", words)  # a minus sign, rather than a hyphen
    # After \\, a leading [ or * would be read as its argument.
    guard = "{}" if words.startswith(("[", "*")) else ""
    return guard + spaced(re.sub("-(?=-)", "-{}", words), r"\quad{}")


def _widths(table: Table) -> list[int]:
    return [max(map(len, column)) + 2 for column in zip(table.header, *table.rows)]


def _pieces(table: Table) -> Iterator[Table]:
    """Parts that each fit a page, with the header and the labels repeated."""
    for panel in table.panels(_widths(table), SMALL_LINE):
        for start in range(0, len(panel.rows) or 1, PAGE_ROWS):
            caption = table.continued if start else panel.caption
            yield Table(panel.header, panel.rows[start : start + PAGE_ROWS], caption, table.labels)


def _table(table: Table) -> str:
    def row(cells: Sequence[str]) -> str:
        return " & ".join(map(_escape, cells)) + r" \\"

    columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
    head = [f"\\begin{{tabular}}{{{columns}}}", r"\toprule", row(table.header), r"\midrule"]
    lines = [*head, *map(row, table.rows), r"\bottomrule", r"\end{tabular}"]
    if sum(_widths(table)) > LINE:  # centred, so that it spreads into both margins
        lines = [r"\makebox[\linewidth]{\footnotesize\setlength{\tabcolsep}{4pt}%", *lines[:-1], lines[-1] + "}"]
    if table.caption:  # in one box, so that no page ends between them
        caption = rf"\textit{{{_escape(str(table.caption))}}} \\[2pt]"
        lines = [r"\parbox{\linewidth}{" + caption, *lines[:-1], lines[-1] + "}"]
    return "\n".join(lines)
