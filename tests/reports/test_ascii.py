"""Our own words are ASCII, so that a report prints in any code page."""

import ast
from pathlib import Path

import pytest
from fitters import CLASSIFIERS, FORMULA

import statlin as sl

PACKAGE = Path(sl.__file__).parent
# These read what users type, translate it for LaTeX, or draw.
MAY_HOLD_ANY = ("formula/syntax.py", "design/levels.py", "reports/latex.py", "plot/")

OTHERS = {
    "least squares": lambda d: sl.ols("sbp ~ 0 + poly(age, 2)", d),
    "counts": lambda d: sl.glm("round(ldl) ~ age", d, family="negative_binomial"),
    "ordinal": lambda d: sl.ordinal("cut(sbp, 3) ~ age", d),
    "mixed": lambda d: sl.mixed("chd ~ ldl + (1 | age)", d),
    "conditional": lambda d: sl.conditional_logit("chd ~ ldl + strata(age)", d),
    "survey": lambda d: sl.logit(FORMULA, d, sampling_weights="typea"),
    "imputations": lambda d: sl.impute(d.assign(ldl=d.ldl.mask(d.index < 9)), m=2, iterations=1),
    "check": lambda d: sl.logit(FORMULA, d).check(),
    "test": lambda d: sl.logit(FORMULA, d).wald_test("age = ldl"),
    "evaluation": lambda d: sl.logit(FORMULA, d).evaluate(),
    "calibration": lambda d: sl.logit(FORMULA, d).calibration(),
    "roc": lambda d: sl.roc(d.chd, d.age),
    "comparison": lambda d: sl.compare({"a": sl.logit(FORMULA, d), "b": sl.lda(FORMULA, d)}, d),
    "stepwise": lambda d: sl.step(sl.logit(FORMULA, d)),
    "best subset": lambda d: sl.best_subset("sbp ~ age + ldl", d),
    "path": lambda d: sl.penalty_path(FORMULA, d),
    "table one": lambda d: sl.table_one(FORMULA, d),
    "odds": lambda d: sl.odds_table(sl.logit(FORMULA, d)),
    "coefficients": lambda d: sl.coef_table({"a": sl.ols("sbp ~ age", d)}),
    "subgroups": lambda d: sl.subgroups(sl.logit(FORMULA, d), "famhist", by="age > 50"),
}


@pytest.mark.parametrize("name", [*CLASSIFIERS, *OTHERS])
def test_every_form_of_a_report(name, heart):
    result = OTHERS[name](heart) if name in OTHERS else CLASSIFIERS[name](FORMULA, heart)
    report = result.summary()
    assert all(form.isascii() for form in (str(report), report.to_html(), report.to_markdown()))


def test_html_is_ascii_whatever_the_data_hold(heart):
    fit = sl.logit("chd ~ größe", heart.rename(columns={"age": "größe"}))
    assert "größe" in str(fit) and fit.to_html().isascii() and fit.interpret()._repr_html_().isascii()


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
