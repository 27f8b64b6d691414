"""Every kind of result in text, HTML, Markdown and LaTeX, with names that those languages would take for markup."""

import html
import re
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pytest
from fitters import CLASSIFIERS, message
from markdown_it import MarkdownIt

import statlin as sl
from statlin.reports import Figure, Interval, P, Percent, Report, Table, format_cell

NAME = "a<b>&_%$|{}^~#*[é]$"
LEVELS = ["<i>x</i> &amp; $y$", "[a](b) *c* _d_ `e` ~~f~~", "\\end{g} \\| 5% #1 ^h^", "北京 Łąk ж"]
AWKWARD = [*LEVELS, "# a", "- a", "+ a", "1. a", "2) a", "> a", "---", "===", "[a]: b", "![a](b)", "a\\", "***", "<!--"]
FORMULA = f"y ~ `{NAME}` + g"


@cache
def data():
    heart = sl.datasets.saheart()
    y, g = np.where(heart.chd, "yes_$&", "no<|"), np.array(LEVELS)[heart.index % 4]
    return heart.assign(y=y, g=g).rename(columns={"age": NAME})


def logit():
    return sl.logit(FORMULA, data())


RESULTS = {name: lambda fitter=fitter: fitter(FORMULA, data()) for name, fitter in CLASSIFIERS.items()} | {
    "ols": lambda: sl.ols("sbp ~ g", data()),
    "four classes": lambda: sl.lda(f"g ~ `{NAME}` + y + ldl", data()),
    "lasso": lambda: sl.lasso(FORMULA, data(), lam=0.001),
    "path": lambda: sl.penalty_path(FORMULA, data()),
    "step": lambda: sl.step(logit()),
    "subsets": lambda: sl.best_subset(FORMULA, data()),
    "bayes": lambda: sl.gaussian_bayes(dict(zip(LEVELS, np.eye(4))), 1),
    "evaluation": lambda: logit().evaluate(),
    "confusion": lambda: sl.confusion(data().g, data().g.to_numpy()[::-1]),
    "roc": lambda: logit().evaluate().roc,
    "curves": lambda: sl.lda("g ~ ldl", data()).evaluate().roc,
    "precision": lambda: logit().evaluate().roc.to_precision_recall(),
    "check": lambda: logit().check(),
    "calibration": lambda: logit().calibration(),
    "test": lambda: sl.lr_test(logit().update(". ~ g"), logit()),
    "tuning": lambda: sl.tune(sl.rda(FORMULA, data()), data(), alpha=[0, 0.5]),
    "comparison": lambda: sl.compare({name: logit() for name in LEVELS}, data()),
    "odds_table": lambda: sl.odds_table(logit()),
    "coef_table": lambda: sl.coef_table({LEVELS[0]: logit(), LEVELS[2]: sl.multinomial("g ~ y", data())}),
    "table_one": lambda: sl.table_one(FORMULA, data()),
    "subgroups": lambda: sl.subgroups(logit(), NAME, by="g"),
    "ordinal": lambda: sl.ordinal(f"g ~ `{NAME}`", data(), order=LEVELS),
    "mixed": lambda: sl.mixed(f"y ~ g + (1 | `{NAME}`)", data()),
    "conditional": lambda: sl.conditional_logit(f"y ~ g + strata(`{NAME}`)", data()),
    "survey": lambda: sl.logit(FORMULA, data(), sampling_weights="typea"),
    "imputations": lambda: sl.impute(data()[["g", NAME]].mask(data().ldl > 10), m=2, iterations=1),
    "awkward": lambda: Report(
        NAME, [*AWKWARD, *(x for a in AWKWARD for x in ("", a)), Table(AWKWARD[:2], [[a, a] for a in AWKWARD])]
    ),
}


def words(markup):
    """What a browser shows of some HTML, and the tags in it."""
    return html.unescape(re.sub("<[^>]*>", " ", re.sub("</?span>", "", markup))).split(), set(
        re.findall(r"<(\w+)", markup)
    )


@pytest.mark.parametrize("kind", RESULTS)
def test_every_form_says_what_the_text_says(kind):
    result = RESULTS[kind]()
    text, page = str(result).split(), result.to_html()
    assert words(page)[0] == text and result._repr_html_() == page
    assert page.isascii() and {char for char in str(result) if not char.isascii()} <= set(NAME + "".join(LEVELS))
    ElementTree.fromstring(page.replace("&emsp;", " ").replace("<br>", ""))  # every tag is closed
    shown, tags = words(MarkdownIt().enable(["table", "strikethrough"]).render(result.to_markdown()))
    assert shown == text and tags <= {"p", "br", "strong", "em", "table", "thead", "tbody", "tr", "th", "td"}

    latex = re.sub(r"(?m)^\\expandafter.*\n|%$", "", result.to_latex())
    bare = re.sub(r"\\\\|\\[&%$#_{}]", "", re.sub(r"\$(-[\d.]+|\\[A-Za-z]+|[_^].|-)\$", "", latex))
    assert not re.search(r"[%$#_^~<>|`]", bare) and bare.count("{") == bare.count("}")
    tables = re.findall(r"(?s)\\begin\{tabular\}\{(\w+)\}(.*?)\\end\{tabular\}", bare)
    assert len(tables) >= page.count("<table") and bare.count("\\end{") == len(tables)
    for columns, body in tables:
        assert {line.count("&") for line in body.splitlines() if line and "rule" not in line} == {len(columns) - 1}


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (1234567, "1,234,567"),
        (-0.0, "0.000"),
        (0.00004, "4.00e-05"),
        (2.5e9, "2.50e+09"),
        (-np.inf, "-inf"),
        (True, "True"),
        (None, ""),
        ("a\nb\x1b", "a b "),
        (P(0.00099), "<0.001"),
        (P(0.031, in_sentence=True), "= 0.031"),
        (Figure(483.174), "483.17"),
        (Percent(0.3456), "34.6%"),
        (Interval(1, np.inf), "1.000 to inf"),
    ],
)
def test_numbers(cell, expected):
    assert format_cell(cell) == expected


def test_digits(heart):
    fit = sl.logit("chd ~ age", heart)
    assert "-3.52171" in fit.summary(digits=5).to_latex() and "-3.5 " in fit.summary(digits=1)
    assert "digits" in message(fit.summary, digits=-1)


def test_text_lines_up_wide_and_combining_characters():
    table = Table(["", "n"], [["北京", 1], ["e\u0301", 22], ["น้ำ", 3], ["กัน", 4]])
    assert str(Report("t", [table])).splitlines()[2:] == [
        "       n",
        "北京   1",
        "e\u0301     22",
        "น้ำ     3",
        "กัน     4",
    ]


def test_html_carries_its_own_look_and_no_colour():
    page = sl.odds_table(logit()).to_html()
    assert all("text-align" in style for style in re.findall(r"<t[dh]\b([^>]*)>", page))
    assert "<style" not in page and "color" not in page and page.isascii()


def test_indents_survive_in_markup():
    report = Report("t", [Table(["", "n"], [["  a", 1], ["    b", 2]])])
    assert "&emsp;&emsp;b" in report.to_html() and "| &emsp;&emsp;b" in report.to_markdown()
    assert "\n\\quad{}\\quad{}b" in report.to_latex()


def test_latex_has_a_form_for_what_pdflatex_lacks():
    latex = Report("ж", ["ą α x₂ -0.5 (-1 to 2) 18-25"]).to_latex()
    assert latex.startswith(r"\expandafter\providecommand\csname u8:\detokenize{ж}\endcsname{[U+0436]}")
    assert latex.endswith(r"\UseTextAccent{T1}{\k}{a} $\alpha$ x$_2$ $-0.5$ ($-1$ to 2) 18-25")


def test_latex_cuts_a_table_that_would_run_off_the_page():
    cells = np.arange(100_000, 103_000).reshape(100, 30)
    latex = Report(
        "t", [Table(["", *"abcde" * 6], [[f"r{i}", *map(str, row)] for i, row in enumerate(cells)])]
    ).to_latex()
    assert sorted(map(int, re.findall(r"\d{6}", latex))) == cells.ravel().tolist()
    for body in re.findall(r"(?s)\\midrule\n(.*?)\\bottomrule", latex):
        lines = body.splitlines()
        assert len(lines) <= 40 and all(line.startswith("r") and line.count("&") <= 15 for line in lines)
