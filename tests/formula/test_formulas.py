import contextlib

import formulaic
import numpy as np
import pandas as pd
import pytest
from fitters import message
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import statlin as sl
from statlin.formula.parser import parse_expression
from statlin.formula.syntax import spell

HEART = sl.datasets.saheart().head(80).assign(a=lambda d: np.array(list("pqrstu"))[d.typea % 6])


@pytest.mark.parametrize(
    "right", ["a * age", "(age + ldl + famhist)^2", "famhist / a", "0 + a + np.log(ldl)", "C(a, Sum)"]
)
def test_least_squares_on_the_matrix_of_formulaic(right):
    matrix = formulaic.model_matrix(right, HEART)
    assert_allclose(sl.ols(f"sbp ~ {right}", HEART).coef, np.linalg.lstsq(matrix, HEART.sbp)[0], rtol=1e-7)


def test_column_names():
    fit = sl.ols("sbp ~ ns(age,2) + famhist*ldl + I(ldl**2) + cut(alcohol, c(-Inf, 5, Inf))", HEART)
    assert list(fit.coef.index) == [
        *("(Intercept)", "ns(age, 2)[1]", "ns(age, 2)[2]", "famhist[Present]", "ldl", "I(ldl^2)"),
        *("cut(alcohol, c(-Inf, 5, Inf))[(5,Inf]]", "famhist[Present]:ldl"),
    ]


@pytest.mark.parametrize(
    "name", ["a.b", "loan size", "class", "log", "C", "T", "Intercept", "größe", "2020", "a`b", "x~y"]
)
def test_any_name_works_as_a_term_in_a_call_and_in_an_update(name):
    data, quoted = HEART[["chd", "age"]].rename(columns={"age": name}), f'Q("{name}")'
    wanted = sl.logit("chd ~ age + log(age)", HEART).coef.to_numpy()
    assert_allclose(sl.logit("chd ~ .", data).update(f". ~ . + log({quoted})").coef, wanted)


def test_python_spellings():
    r = sl.logit("chd ~ log(ldl) + I(age^2) + relevel(famhist, 'Present') + I(age > 30 & !(ldl > 5))", HEART)
    python = sl.logit(
        "chd ~ np.log(ldl) + I(age**2) + C(famhist, Treatment('Present')) + I(age > 30 and not ldl > 5)", HEART
    )
    assert_allclose(python.coef, r.coef)


def test_small_integers_do_not_overflow():
    small = HEART.assign(age=HEART.age.astype("int8"), typea=HEART.typea.astype("int8"))
    assert_allclose(*(sl.ols("sbp ~ I(age^2) + age:typea", data).coef for data in (small, HEART)))


def test_update():
    fit = sl.ols("sbp ~ 0 + age * famhist + offset(ldl)", HEART, ref={"famhist": "Present"})
    assert fit.update("log(.) ~ . - age:famhist - famhist").formula == "log(sbp) ~ 0 + age + offset(ldl)"
    assert fit.update("~ . + 1 - offset(ldl)").formula == "sbp ~ age + famhist + age:famhist"
    assert "Did you mean 'age'" in message(fit.update, ". ~ . - agee")


def test_the_response_is_never_a_predictor():
    assert list(sl.ols("log(sbp) ~ .", HEART[["sbp", "age"]]).coef.index) == ["(Intercept)", "age"]
    assert list(sl.ols("sbp ~ age + sbp", HEART).coef.index) == ["(Intercept)", "age"]


def test_env_gives_constants_knots_functions_and_columns():
    env = {"k": 2, "knots": np.array([30, 50]), "cube": lambda x: x**3, "z": HEART.ldl[::-1], "age": 0}
    given = sl.ols("sbp ~ I(typea^k) + ns(age, knots = knots) + cube(obesity) + z", HEART, env=env)
    assert_allclose(
        given.coef, sl.ols("sbp ~ I(typea^2) + ns(age, knots = c(30, 50)) + I(obesity^3) + ldl", HEART).coef
    )
    assert "replayed" in message(sl.ols, "sbp ~ centred(age)", HEART, env={"centred": lambda x: x - x.mean()})


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("chd ~ age^2", "I(age^2)"),
        ("chd ~ log(age)^2", "I(log(age)^2)"),
        ("chd ~ 2 * age", "I(2 * age)"),
        ("chd ~ age + (1 | a)", "random effects"),
        ("chd ~ age - nosuch", "'nosuch'"),
        ("chd ~ age ldl", "backticks"),
        ("chd ~ log(age", "closing )"),
        ("chd = age", "a ~ between"),
        ("~ age", "needs a response"),
        ("chd ~ lgo(age)", "Did you mean 'log'"),
        ("chd ~ log(alcohol)", "alcohol = 0.0"),
        ("chd ~ sqrt(famhist)", "needs numbers"),
        ("chd ~ cut(age, c(20, 40, 70))", "Widen the breaks"),
        ("chd ~ ns(age, 1e9)", "at most 200"),
        ("chd ~ mean(age)", "one value for each row"),
        ("chd ~ I(age == c(1, 2))", "%in%"),
        ("chd ~ -age * ldl + sbp", "no term on its left"),
        ("chd ~ age - offset(ldl)", "cannot be subtracted"),
        ("chd ~ age:offset(ldl)", "offset"),
        ("chd ~ __import__('os')", "not a function that formulas know"),
        ("open('f', 'w') ~ age", "not a function that formulas know"),
        ("chd ~ np.load('f')", "not a function that formulas know"),
        ("chd ~ " + "(" * 5000 + "age" + ")" * 5000, "nested"),
    ],
    ids=lambda text: text[:30],
)
def test_errors_name_the_remedy(formula, words):
    assert words in message(sl.logit, formula, HEART)


def test_a_long_written_sum():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3000))).add_prefix("x").assign(y=[0, 1] * 10)
    assert sl.rda("y ~ " + " + ".join(data.columns[:-1]), data, alpha=0, gamma=0.5).means.shape == (2, 3000)


ATOMS = st.sampled_from("age ldl famhist a chd . 0 1 2 2.5 1e300 'p' TRUE NA NULL Inf c() c(1,2) nosuch".split())
FUNCTIONS = st.sampled_from(
    "I log ns bs poly scale cut factor relevel C ifelse offset cbind pmin round seq quantile mean is.na interaction c "
    "as.numeric Treatment clip max".split()
)
OPERATORS = st.sampled_from("+ - * / : ^ %in% %% == < & |".split())
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, OPERATORS, inner),
        st.builds("{}({})".format, st.sampled_from(["", "-", "!"]), inner),
        st.builds(lambda name, arguments: f"{name}({', '.join(arguments)})", FUNCTIONS, st.lists(inner, max_size=3)),
    ),
    max_leaves=6,
)


@settings(max_examples=600)
@given(
    st.builds("{} ~ {}".format, st.just("chd") | EXPRESSIONS, EXPRESSIONS)
    | st.text("age~+:*^()`'\\., 01-%=\n[", max_size=14)
)
@pytest.mark.filterwarnings("ignore::statlin.StatlinWarning")
def test_every_string_gives_a_model_or_a_statlin_error(formula):
    with contextlib.suppress(sl.StatlinError):
        fit = sl.logit(formula, HEART)
        assert "Deviance" in str(fit) and len(fit.predict(HEART)) == len(HEART)


@settings(max_examples=100)
@given(EXPRESSIONS)
def test_spelling_keeps_the_tree(text):
    assert parse_expression(spell(parse_expression(text))) == parse_expression(text)


CODES = HEART.assign(k=HEART.typea % 3, gap=HEART.a.where(HEART.age > 25)).assign(
    coded=lambda d: pd.Categorical(d.k),
    text=lambda d: pd.Categorical(d.k.astype(str)),
    tenth=lambda d: d.k.astype("f") / 10,
)


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("I(coded == '1')", CODES.k == 1),
        ("I(text != 1)", CODES.k != 1),
        ("I(k %in% c('1', 2))", CODES.k > 0),
        ("factor(k > 0, levels = c('TRUE', 'FALSE'))", CODES.k == 0),
        ("I(tenth > 0.1)", CODES.k > 1),
        ("I(tenth %in% 0.1)", CODES.k == 1),
        ("I(gap %in% c('p', 'q'))", CODES.gap.isin(["p", "q"])),
        ("I(gap %in% c('p', NA))", CODES.gap.isna() | (CODES.gap == "p")),
    ],
)
def test_constants_match_the_values_that_they_spell(term, column):
    assert_allclose(sl.ols(f"sbp ~ {term}", CODES).coef, np.polyfit(column.astype(float), CODES.sbp, 1)[::-1])


def test_a_factors_positions_are_never_taken_for_its_values():
    means = CODES.groupby("k").sbp.mean()
    assert_allclose(sl.ols("sbp ~ relevel(factor(k), 2)", CODES).coef.iloc[0], means[1])
    assert_allclose(sl.ols("sbp ~ relevel(factor(k), '2')", CODES).coef.iloc[0], means[2])
    for term in ("relevel(factor(k), 0)", "as.numeric(factor(k))"):
        assert "position" in message(sl.ols, f"sbp ~ {term}", CODES)
    assert "has 3 levels" in message(sl.ols, "sbp ~ relevel(factor(k), 4)", CODES)
