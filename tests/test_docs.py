"""The code in the README and the manual runs, and prints what they show."""

import doctest
import re
from pathlib import Path

import pytest

import statlin as sl

ROOT = Path(__file__).parents[1]
PAGES = [
    page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))] if "```py" in page.read_text("utf-8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch, capsys):
    """A `text` block straight after a `python` block is its output. A `pycon` block is a doctest."""
    monkeypatch.chdir(tmp_path)
    names, flags = {}, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    blocks = r"^```(python|pycon)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?"
    for kind, code, shown in re.findall(blocks, page.read_text("utf-8"), re.MULTILINE | re.DOTALL):
        capsys.readouterr()
        if kind == "python":
            exec(compile(code, page.name, "exec"), names)
            printed = capsys.readouterr().out
            assert not shown or doctest.OutputChecker().check_output(shown, printed, flags), printed
        else:
            examples = doctest.DocTestParser().get_doctest(code, names, page.name, page.name, 0)
            assert not doctest.DocTestRunner(optionflags=flags).run(examples, clear_globs=False).failed
            names |= examples.globs


def test_every_public_function_has_an_example():
    modules = [vars(sl), *({name: getattr(m, name) for name in m.__all__} for m in (sl.plot, sl.interop))]
    public = [thing for module in modules for name, thing in module.items() if callable(thing) and name[0] != "_"]
    assert len(public) > 50 and [thing for thing in public if ">>>" not in thing.__doc__] == []
