"""A report as LaTeX with booktabs rules."""

import re
from collections.abc import Sequence

from statlin.report.table import Section, Table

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
_ESCAPES = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    | {char: f"$\\{name}$" for char, name in _GREEK.items()}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': "''", "`": r"\textasciigrave{}"}
    | {"²": "$^2$", "≤": r"$\leq$", "≥": r"$\geq$", "−": "$-$", "∞": r"$\infty$"}
)


def render(title: str, sections: list[Section]) -> str:
    """A bold title, then the sections, each a paragraph of its own."""
    blocks = [_table(each) if isinstance(each, Table) else " \\\\\n".join(map(_escape, each)) for each in sections]
    return "\n\n\\medskip\n".join(f"\\noindent {block}" for block in [f"\\textbf{{{_escape(title)}}}", *blocks])


def _escape(words: str) -> str:
    if re.fullmatch(r"-\d+(\.\d+)?", words):
        return f"${words}$"
    # After \\, a leading [ or * would be read as its argument.
    guard = r"\quad{}" if words.startswith(" ") else "{}" if words.startswith(("[", "*")) else ""
    return guard + re.sub("-(?=-)", "-{}", words.strip().translate(_ESCAPES))


def _table(table: Table) -> str:
    def row(cells: Sequence[str]) -> str:
        return " & ".join(map(_escape, cells)) + r" \\"

    caption = [f"\\textit{{{_escape(str(table.caption))}}} \\\\[2pt]"] if table.caption else []
    columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
    head = [f"\\begin{{tabular}}{{{columns}}}", r"\toprule", row(table.header), r"\midrule"]
    return "\n".join([*caption, *head, *map(row, table.rows), r"\bottomrule", r"\end{tabular}"])
