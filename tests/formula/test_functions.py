"""The functions of formulas, against R 4.5 (with rms and MASS) and against formulaic."""

import subprocess
import sys

import formulaic
import numpy as np
import pandas as pd
import pytest
from fitters import message
from numpy.testing import assert_allclose

import statlin as sl
from statlin.formula.rounding import round_to, significant

HEART = sl.datasets.saheart().assign(
    g=lambda d: np.array(list("pqrs"))[d.typea % 4],
    k=lambda d: d.typea % 3,
    seven=lambda d: d.typea % 7,
    gap=lambda d: d.g.where(d.age > 20),
    t=lambda d: d.k * 0.1 + 0.2,
    h=lambda d: (d.ldl * 10).round() / 10 + 0.05,
)
NEW = HEART.head(20).assign(age=np.linspace(5, 90, 20))

SECOND_AS_BASE = [137.415385, 1.86389466, 1.47537169, 0.378733032]
WITH_MISSING = [139.523364, 0.143302181, 2.01509705, 0.66054356, -14.9162216]
BY_K = [138.763314, -0.299737451, -1.10134178]
R_COEFFICIENTS = {  # of lm(sbp ~ term)
    "rcs(ldl, 4)": [122.32659, 4.14390077, -5.27397188, 6.6439271],
    "rcs(age)": [119.011074, 0.391198718, 0.165929164, 0.0177846574, -0.31532522],
    "rcs(age, c(20, 40, 60))": [119.28759, 0.379899392, 0.217621544],
    "rcs(tobacco, 4)": [133.654908, 2.75643027, -271.590425, 279.434279],
    "rcs(pmin(age, 55), 4)": [118.59798, 0.412837238, 0.0371884028, 1.51872002],
    "rcs(seven, 5)": [139.785445, 0.819436024, -1.33109161, -21.0220329, 73.2024074],
    "C(g, sum)": [138.344884, 0.934394818, -0.929499846, 0.545871841],
    "C(g, helmert)": [138.344884, -0.931947332, 0.181141452, -0.183588938],
    "C(g, poly)": [138.344884, -0.666373572, 0.383628004, -1.32180165],
    "C(g, MASS::contr.sdif)": [138.344884, -1.86389466, 1.47537169, -1.09663866],
    "C(g, contr.SAS)": [137.794118, 1.48516163, -0.378733032, 1.09663866],
    "C(g, base = 2)": SECOND_AS_BASE,
    "C(g, contr.treatment(4, base = 2))": SECOND_AS_BASE,
    "C(g, cbind(c(1, 0, 0, 0), c(0, 0, 1, 0), c(0, 0, 0, 1)))": SECOND_AS_BASE,
    "factor(k, labels = c('lo', 'mid', 'hi'))": BY_K,
    "factor(k, labels = c('a', 'b', 'a'))": [138.26045, 0.203125998],
    "addNA(gap)": WITH_MISSING,
    "factor(gap, exclude = NULL)": WITH_MISSING,
    "addNA(cut(age, c(20, 40, 60)))": [131.393939, 11.8638384, 5.08225108],
    "factor(t)": BY_K,
    "cut(t, seq(0.1, 0.4, 0.1))": BY_K,
    "round(h, 1)": [130.880859, 1.56188119],
    "signif(h, 2)": [130.723634, 1.59182536],
    "floor(log(sbp, 10) * 10)": [-422.563112, 26.8196189],
}
FROM_FORMULAIC = [
    "cr(age, df=4, constraints='center')",
    "0 + cs(age, knots=[30, 40])",
    "cc(age, df=4, constraints='center')",
    "center(age) + standardize(ldl) + {age * ldl}",
    "C(g, contr.diff)",
    "C(g, contr.helmert(reverse=False, scale=True))",
    "C(g, contr.poly(scores=[1, 2, 4, 8]))",
    "C(g, contr.treatment(base='q')) * age",
    "C(g, contr.custom([[1, 0], [0, 1], [-1, 0], [0, -1]]))",
]


@pytest.mark.parametrize(("term", "coefficients"), R_COEFFICIENTS.items(), ids=list(R_COEFFICIENTS))
def test_terms_give_the_coefficients_of_r(term, coefficients):
    assert_allclose(sl.ols(f"sbp ~ {term}", HEART).coef, coefficients, rtol=1e-7)


def test_rcs_moves_its_outer_knots_in_a_small_sample():
    fit = sl.ols("sbp ~ rcs(ldl, 4)", HEART.head(60))
    assert_allclose(fit.coef, [128.3722268667, -0.469736213627, 17.8638195964191, -45.6835092939193])


def test_rounding_goes_to_the_nearer_float():
    assert round_to(np.array([0.15, 0.25, 0.35, 0.45, -0.45]), 1).tolist() == [0.1, 0.2, 0.3, 0.4, -0.4]
    assert significant(np.array([1255.0, 0.0, 0.00012349]), 3).tolist() == [1260, 0, 0.000123]


def test_doubles_that_print_alike_are_one_level():
    data = {"y": [1, 2, 3, 5], "x": [0.1 + 0.2, 0.3, 0.5, 0.5]}
    assert sl.ols("y ~ factor(x)", data).coef.to_dict() == pytest.approx({"(Intercept)": 1.5, "factor(x)[0.5]": 2.5})


@pytest.mark.parametrize("right", FROM_FORMULAIC)
def test_a_formula_object_gives_the_columns_of_formulaic(right):
    matrix = formulaic.model_matrix(right, HEART)
    fit = sl.ols(formulaic.Formula(f"sbp ~ {right}"), HEART)
    assert_allclose(fit.model_matrix(), matrix, atol=1e-10)
    assert_allclose(fit.model_matrix(NEW), matrix.model_spec.get_model_matrix(NEW), atol=1e-10)


@pytest.mark.parametrize("right", [*FROM_FORMULAIC, *list(R_COEFFICIENTS)[::2], "poly(age, 3) + bs(ldl, 4)"])
def test_what_a_formula_learns_is_stored(right, tmp_path):
    fit = sl.ols(f"obesity ~ {right}".replace("{", "I(").replace("}", ")"), HEART)
    fit.save(tmp_path / "model.json")
    pd.testing.assert_frame_equal(sl.load(tmp_path / "model.json").model_matrix(NEW), fit.model_matrix(NEW))


def test_formula_objects_work_in_updates_and_searches():
    fit = sl.logit(formulaic.Formula("chd ~ age"), HEART)
    assert fit.formula == "chd ~ age"
    assert fit.update(formulaic.Formula("chd ~ age * famhist - 1")).formula == "chd ~ 0 + age + famhist + age:famhist"
    assert "several parts" in message(sl.logit, formulaic.Formula("chd ~ age | ldl"), HEART)


def test_formulaic_is_imported_only_when_needed():
    code = (
        "import sys, statlin as sl; sl.logit('chd ~ ns(age, 2) + famhist', sl.datasets.saheart()); print(*sys.modules)"
    )
    assert "formulaic" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_labels_stay_with_their_values_on_new_rows():
    fit = sl.ols("sbp ~ factor(k, labels = c('lo', 'mid', 'hi'))", HEART)
    assert_allclose(fit.predict({"k": [2]}), HEART.sbp[HEART.k == 2].mean())
    assert "has 2 labels" in message(sl.ols, "sbp ~ factor(k, labels = c('lo', 'hi'))", HEART)


def test_a_column_named_like_a_contrast_does_not_hide_it():
    assert_allclose(sl.ols("sbp ~ C(g, sum)", HEART.assign(sum=1)).coef, R_COEFFICIENTS["C(g, sum)"], rtol=1e-7)


OF_OTHER_ROWS = {
    "by the maximum": lambda x: x / x.max(),
    "min-max": lambda x: (x - x.min()) / (x.max() - x.min()),
    "median split": lambda x: x > np.median(x),
    "closed median split": lambda x: np.where(x >= np.median(x), "high", "low"),
    "rank": lambda x: pd.Series(x).rank(),
    "capped": lambda x: np.minimum(x, np.quantile(x, 0.99)),
    "quartiles": lambda x: pd.qcut(x, 4, labels=False),
    "lag": lambda x: np.roll(x, 1),
    "running total": np.cumsum,
    "length": lambda x: x / len(x),
}


@pytest.mark.parametrize("function", OF_OTHER_ROWS.values(), ids=OF_OTHER_ROWS)
def test_a_function_of_other_rows_is_refused(function):
    assert "replayed" in message(sl.logit, "chd ~ f(ldl)", HEART, env={"f": function})


def test_filling_in_with_the_mean_is_refused():
    env = {"f": lambda x: np.where(np.isnan(x), np.nanmean(x), x)}
    assert "replayed" in message(sl.logit, "chd ~ f(ldl)", HEART.assign(ldl=HEART.ldl.drop(400)), env=env)


@pytest.mark.parametrize(
    ("function", "term"),
    [
        (lambda x: x.clip(2, 6), "pmin(pmax(ldl, 2), 6)"),
        (lambda x: pd.cut(x, [0, 3, 6, 20]), "cut(ldl, c(0, 3, 6, 20))"),
        (lambda x: np.c_[x, x**2], "poly(ldl, 2, raw = TRUE)"),
    ],
)
def test_a_function_of_one_row_is_accepted(function, term):
    assert_allclose(sl.ols("sbp ~ f(ldl)", HEART, env={"f": function}).coef, sl.ols(f"sbp ~ {term}", HEART).coef)
