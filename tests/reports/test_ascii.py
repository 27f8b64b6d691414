"""Our own words are ASCII, so that a report prints in any code page."""

import ast
from pathlib import Path

import statlin as sl

PACKAGE = Path(sl.__file__).parent
# These read what users type, translate it for LaTeX, or draw.
MAY_HOLD_ANY = ("formula/syntax.py", "design/levels.py", "reports/latex.py", "plot/")


def test_no_message_or_rare_note_has_other_characters():
    """Every string in the package, apart from docstrings."""
    others = []
    for path in PACKAGE.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        if source.isascii() or path.relative_to(PACKAGE).as_posix().startswith(MAY_HOLD_ANY):
            continue
        nodes = list(ast.walk(ast.parse(source)))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        strings = [str(node.value) for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
        others += [(path.name, string) for string in strings if not string.isascii()]
    assert others == []
