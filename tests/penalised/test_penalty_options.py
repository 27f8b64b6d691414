"""The Poisson family, kept terms, weights and subsets, and the verbs that penalised fits share with other models."""

import numpy as np
import pandas as pd
import pytest
from fitters import message
from numpy.testing import assert_allclose

import statlin as sl

pytestmark = pytest.mark.filterwarnings("error")
TERMS = " ~ tobacco + ldl + famhist + obesity + age"
FITTERS = [sl.lasso, sl.ridge, sl.elastic_net, sl.group_lasso]


@pytest.fixture
def data(heart):
    return heart.assign(w=1 + heart.typea % 3, drinks=np.round(heart.alcohol / 10))


@pytest.mark.parametrize(
    ("formula", "options", "glmnet"),
    [
        (
            "drinks" + TERMS,
            {"family": "poisson", "lam": 0.1},
            [0.36591792, 0.043480564, -0.019828068, 0.11307805, 0, 0],
        ),
        (
            f"drinks{TERMS} + offset(log(sbp / 100))",
            {"family": "poisson", "l1_ratio": 0.5, "sampling_weights": "w"},
            [-0.2021004, 0.053855694, -0.096448852, 0.22705614, 0.016347952, 0],
        ),
        (
            "chd" + TERMS,
            {"keep": "obesity"},
            [-2.6689551, 0.033255898, 0.051225701, 0.37808277, 0.010496615, 0.027540861],
        ),
        (
            "chd" + TERMS,
            {"keep": ["tobacco", "famhist"], "l1_ratio": 0.4},
            [-2.7990742, 0.10848772, 0.08297874, 1.0185945, 0, 0.019453342],
        ),
    ],
)
def test_coefficients_are_glmnets(data, formula, options, glmnet):
    assert_allclose(sl.elastic_net(formula, data, **{"l1_ratio": 1, "lam": 0.05} | options).coef, glmnet, rtol=2e-6)


def test_a_poisson_curve_is_cv_glmnets(data):
    fit = sl.lasso("drinks" + TERMS, data, family="poisson", folds=data.index % 5)
    least = fit.cv_curve["cv_deviance"].min()
    assert_allclose([fit.lam_min, fit.lam_1se, least], [0.10444875, 0.50789264, 2.9585381], rtol=1e-5)
    assert_allclose(fit.ratios()["rate_ratio"], np.exp(fit.coef.iloc[1:]))


def test_a_rate_with_its_exposure_is_a_count_with_an_offset(data):
    rate = sl.lasso("I(drinks / w) ~ age + ldl", data, family="poisson", weights="w", lam=1e-12)
    plain = sl.glm("drinks ~ age + ldl + offset(log(w))", data, family="poisson")
    assert_allclose([*rate.coef, rate.deviance, rate.null_deviance], [*plain.coef, plain.deviance, plain.null_deviance])


@pytest.mark.parametrize("fitter", FITTERS)
def test_under_a_huge_penalty_the_kept_terms_have_their_plain_fit(data, train, fitter):
    plain = sl.logit("chd ~ ns(age, 3) + famhist + famhist:ldl", data)
    fit = fitter(f"{plain.formula} + sbp", data, lam=1e9, keep=["ns(age,3)", "ldl:famhist", "famhist"])
    assert_allclose(fit.coef[plain.coef.index], plain.coef, rtol=1e-6)
    assert fit.null_deviance == pytest.approx(plain.deviance) and "Kept without a penalty" in fit.summary()
    classes = fitter("y ~ x1 + x2", train, lam=1e9, keep="x2")
    assert_allclose(classes.fitted, sl.multinomial("y ~ x2", train).fitted, atol=1e-7)
    assert_allclose(classes.coef.sum(axis=1), 0, atol=1e-8)


def test_the_grid_starts_where_the_first_penalised_term_enters(data):
    path = sl.penalty_path("chd" + TERMS, data, keep=["obesity"])
    assert path.lam[0] == pytest.approx(0.13115087) and path.n_nonzero.tolist()[:2] == [1, 2]


def test_every_term_may_be_kept_and_a_copy_of_one_is_left_out(data):
    fit = sl.lasso("sbp ~ age + I(2 * age)", data, keep=["age", "I(2 * age)"], folds=3)
    assert_allclose(fit.coef, [*sl.ols("sbp ~ age", data).coef, 0])


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("chd ~ age + ldl", {"keep": ["aeg"]}, "'age'"),
        ("chd ~ ns(age, 3) + ldl", {"keep": ["age"]}, "'ns(age, 3)'"),
        ("chd ~ famhist + ldl", {"keep": ["famhist[Present]"]}, "'famhist'"),
        ("chd ~ age + ldl", {"keep": [0]}, "list of terms"),
        ("chd ~ I(chd * (age > 60)) + ldl", {"keep": "I(chd * (age > 60))"}, "Separation"),
        ("I(drinks - 1) ~ age", {"family": "poisson"}, "goes down to -1"),
        ("I(0 * drinks) ~ age", {"family": "poisson"}, "zero in every row"),
        ("chd ~ age", {"weights": "w"}, "sampling_weights="),
    ],
)
def test_bad_terms_and_counts_are_refused(data, formula, options, words):
    assert words in message(sl.lasso, formula, data, lam=0.1, **options)


@pytest.mark.parametrize("formula", ["chd" + TERMS, "sbp ~ ns(age, 3) + famhist"])
def test_the_scale_of_sampling_weights_changes_nothing(data, formula):
    a, b = (sl.lasso(formula, data.assign(w=data.w * scale), sampling_weights="w", folds=3) for scale in (1, 1e3 / 7))
    assert_allclose(a.cv_curve, b.cv_curve, rtol=1e-7)
    assert_allclose([*a.coef, a.deviance], [*b.coef, b.deviance], rtol=1e-7)
    assert "could not be scored" not in a.summary()


@pytest.mark.parametrize("formula", ["chd" + TERMS, "chd ~ ns(ldl, 3) + famhist"])
def test_a_subset_is_its_rows(data, formula):
    a, b = sl.lasso(formula, data, subset="age > 30", folds=3), sl.lasso(formula, data[data.age > 30], folds=3)
    assert_allclose(a.cv_curve, b.cv_curve)
    assert_allclose(a.coef, b.coef)


def test_clusters_stay_whole_while_lam_is_chosen(data):
    a, b = (sl.lasso("chd" + TERMS, data, folds=4, **{role: "typea"}) for role in ("cluster", "groups"))
    assert_allclose(a.cv_curve, b.cv_curve)


def test_tidy_and_odds_ratios_are_the_coefficients(data, train):
    fit = sl.lasso("chd" + TERMS, data, lam=0.02)
    tidy = fit.tidy().set_index("term")
    assert_allclose(tidy["estimate"], fit.coef)
    assert_allclose(tidy["standardized"][1:], fit.standardized)
    assert_allclose(fit.odds_ratios({"age": 10})["odds_ratio"], np.exp(fit.coef.iloc[1:] * [1, 1, 1, 1, 10]))
    assert fit.selected == ["tobacco", "ldl", "famhist", "age"] and fit.calibration(data).slope > 1
    classes = sl.ridge("y ~ x1 + x2", train, lam=1e-13)
    plain = sl.multinomial("y ~ x1 + x2", train).odds_ratios()
    pd.testing.assert_series_equal(classes.odds_ratios()["odds_ratio"], plain["odds_ratio"], rtol=1e-5)
    assert_allclose(classes.tidy().set_index(["class", "term"])["estimate"][3], classes.coef[3])
    assert "no ratios" in message(sl.lasso("sbp ~ age", data, lam=1).ratios)


@pytest.mark.parametrize(
    ("response", "family"), [("chd", None), ("sbp", None), ("drinks", "poisson"), ("cut(typea, 3)", None)]
)
def test_a_loaded_fit_has_all_but_the_path(tmp_path, data, response, family):
    fit = sl.group_lasso(f"{response} ~ ns(age, 3) + famhist + ldl", data, family=family, keep=["ldl"], folds=3)
    fit.save(tmp_path / "fit.json")
    loaded = sl.load(tmp_path / "fit.json")
    assert str(loaded) == str(fit) and (loaded.lam_1se, loaded.selected) == (fit.lam_1se, fit.selected)
    for verb in (lambda f: f.tidy(), lambda f: f.cv_curve, lambda f: f.update(data=data).path.coef):
        pd.testing.assert_frame_equal(verb(loaded), verb(fit))
    pd.testing.assert_series_equal(loaded.predict(data), fit.predict())
    assert "update(data=" in message(lambda: loaded.path)
