"""What stepwise and best-subset selection share: separation, folds, refusals and invariance."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from searches import BOOK, CLASSES, mixed, noise

import statlin as sl


@pytest.mark.parametrize("search", [lambda f, d: sl.step(sl.ols(f, d)), lambda f, d: sl.best_subset(f, d).best()])
@pytest.mark.filterwarnings("ignore:The model fits")
def test_perfect_fits_are_compared_by_size_and_not_by_rounding(search):
    data = noise(50, 8).eval("y = 3 + x1 - 2 * x5")
    assert search("y ~ .", data).formula == "y ~ x1 + x5"


def test_separation_is_counted_and_warned_of_only_in_the_result(heart):
    lone = heart.assign(rare=heart.index == heart.index[heart.chd == 1][0])
    for fit in (
        sl.step(sl.logit("chd ~ age", lone), scope="~ rare + ldl", criterion="bic"),
        sl.best_subset("chd ~ age + rare + ldl", lone).best(),
    ):
        assert fit.formula == "chd ~ age + ldl" and "had separation" in fit.summary()
    for leak in (heart.chd * (heart.age > 50), heart.chd + heart.age / 100):
        data = heart.assign(leak=leak)
        with pytest.warns(sl.SeparationWarning) as caught:
            fits = [
                sl.step(sl.logit("chd ~ 1", data), direction="forward"),
                sl.best_subset("chd ~ age + leak", data).best(),
            ]
        assert len(caught) == 2 and all("leak" in fit.separated and "had separation" in fit.summary() for fit in fits)


@pytest.mark.parametrize(
    "search",
    [
        lambda d: sl.step(sl.ols("y ~ .", d)),
        lambda d: sl.step(sl.ols("y ~ 1", d), direction="forward"),
        lambda d: sl.step(sl.step(sl.ols("y ~ x0 + x1 + x2", d)), scope="~ . + x3 + x4"),
        lambda d: sl.step(sl.ols("y ~ . + I(x5 > k)", d, env={"k": 1})),
        lambda d: sl.best_subset("y ~ . + I(x5 > k)", d, max_size=3, env={"k": 1}).best("aic"),
        lambda d: sl.best_subset("y ~ .", d).at(2),
        lambda d: sl.best_subset("y ~ .", d, max_size=2).best("cp"),
    ],
)
def test_cross_validation_repeats_the_search_even_after_a_pickle(search):
    data, folds = noise(60, 8, seed=3), np.arange(60) % 3
    fits = [search(data[folds != k]) for k in range(3)]
    errors = pd.concat([fit.predict(data[folds == k]) - data.y[folds == k] for k, fit in enumerate(fits)])
    assert len({fit.formula for fit in fits}) > 1
    for fit in (search(data), pickle.loads(pickle.dumps(search(data))), search(data).update(cov="HC3")):
        assert sl.cross_validate(fit, folds).mse == pytest.approx((errors**2).mean())


def test_a_pickled_search_holds_only_the_columns_in_its_scope(heart):
    data = heart.assign(name=[f"patient-{i}" for i in heart.index], secret=1234.5678)
    subsets, start = sl.best_subset("chd ~ age + ldl", data), sl.logit("chd ~ age", data)
    for result in (subsets, subsets.best(), sl.step(start, scope="~ . + ldl"), sl.step(start, direction="forward")):
        stored = pickle.dumps(result)
        assert b"patient-" not in stored and np.float64(1234.5678).tobytes() not in stored
    wider = sl.step(pickle.loads(pickle.dumps(start)), scope="~ . + I(age^2) + log(age)")
    assert wider.formula == sl.step(start, scope="~ . + I(age^2) + log(age)").formula


def test_a_search_is_repeated_before_the_update_that_took_its_aic_away(heart):
    chosen = sl.step(sl.glm("typea ~ .", heart, family="poisson"))
    quasi = sl.cross_validate(chosen.update(family="quasipoisson"), 3)
    assert quasi.mse == pytest.approx(sl.cross_validate(chosen, 3).mse)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: sl.step("chd ~ age"), "takes a regression"),
        (lambda d: sl.step(sl.logit(BOOK, d, method="firth")), "Firth"),
        (lambda d: sl.step(sl.logit(BOOK, d, cov="HC0")), "robust"),
        (lambda d: sl.step(sl.glm(BOOK, d, family="quasibinomial")), "AIC"),
        (lambda d: sl.step(sl.logit(BOOK, d, sampling_weights="typea")), "survey"),
        (lambda d: sl.step(sl.lasso(BOOK, d, lam=0.1)), "takes a regression"),
        (lambda d: sl.step(pickle.loads(pickle.dumps(sl.logit(BOOK, d))), direction="forward"), "pickled"),
        (lambda d: sl.best_subset("y ~ .", noise(8, 9), max_size=2).best("cp"), "residual variance"),
        (lambda d: sl.step(sl.logit(BOOK, d), direction="up"), "direction="),
        (lambda d: sl.step(sl.logit(BOOK, d), criterion="cp"), "criterion="),
        (lambda d: sl.step(sl.logit(BOOK, d), scope=["typea"]), "scope="),
        (lambda d: sl.step(sl.logit(BOOK, d), scope="~ . + typa"), "typea"),
        (lambda d: sl.step(sl.logit(BOOK, d), scope="typea ~ ."), "response"),
        (lambda d: sl.step(sl.logit(BOOK, d), scope={"lower": "~ typea"}), "lacks"),
        (lambda d: sl.best_subset(BOOK, d, family="poisson"), "family="),
        (lambda d: sl.best_subset(BOOK, d, max_size=1.5), "max_size"),
        (lambda d: sl.best_subset(BOOK, d, nvmax=2), "no keyword"),
        (lambda d: sl.best_subset("sbp ~ age", d, event=1), "event="),
        (lambda d: sl.best_subset(CLASSES, d), "3 classes"),
        (lambda d: sl.best_subset(BOOK, d).best("cp"), "criterion="),
        (lambda d: sl.best_subset(BOOK, d, max_size=2).at(3), "at most 2"),
        (lambda d: sl.best_subset("y ~ .", noise(200, 61)), "max_size=6 or less, or use sl.step or sl.lasso"),
        (lambda d: sl.best_subset("I(y > 0) ~ .", noise(200, 36)), "max_size=4"),
        (lambda d: sl.best_subset("y ~ .", noise(30, 40)), "41 columns in 30 rows"),
        (lambda d: sl.plot.subsets(sl.logit(BOOK, d)), "best_subset"),
    ],
)
def test_what_cannot_be_searched_is_refused(heart, call, message):
    with pytest.raises(sl.StatlinError, match=message):
        call(heart)


def searches(data, response, **options):
    formula, fitter = f"{response} ~ a + b + c + d + f + g + a:f", sl.ols if response == "y" else sl.logit
    path = sl.step(fitter(formula, data, **options), direction="both", criterion="bic").steps
    table = sl.best_subset(formula, data, **options).table
    return [*path["change"], *table["terms"]], np.r_[path["bic"], table["bic"]]


@given(st.integers(0, 1000), st.sampled_from("yz"), st.sampled_from(["order", "units", "counts"]))
def test_choices_do_not_depend_on_how_the_data_are_written(seed, response, change):
    data = mixed(seed, 200)
    expanded = data.loc[data.index.repeat(data.w)]
    other, options = {
        "order": (expanded.sample(frac=1, random_state=seed), {}),
        "units": (expanded.assign(a=expanded.a * 1e6, b=expanded.b * 1e-6, c=expanded.c + 1e5), {}),
        "counts": (data, {"freq": "w"}),
    }[change]
    (terms, values), (same_terms, same_values) = searches(expanded, response), searches(other, response, **options)
    assert terms == same_terms
    np.testing.assert_allclose(values, same_values, rtol=1e-8)


def test_only_penalties_and_least_squares_subsets_need_numba():
    code = (
        "import sys, statlin as sl; d = sl.datasets.saheart(); sl.step(sl.logit('chd ~ .', d)); "
        "sl.lda('chd ~ .', d).predict(); sl.best_subset('chd ~ .', d).best(); sys.exit('numba' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
