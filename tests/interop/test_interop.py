"""FormulaClassifier among scikit-learn's tools, and to_statsmodels."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from fitters import CLASSIFIERS, message
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import StackingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr

import statlin as sl
from statlin.interop import FormulaClassifier, to_statsmodels

COLUMNS = ["ldl", "age", "tobacco"]


def unpenalised():
    return LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-12)


def test_clone_and_parameters(heart):
    model = FormulaClassifier(sl.logit, "ldl + famhist", ref={"famhist": "Present"})
    twin = clone(model).set_params(right_hand_side="famhist", method="firth")
    assert is_classifier(model) and "method" not in model.get_params()
    assert list(twin.fit(heart, heart.chd).result_.coef.index) == ["(Intercept)", "famhist[Absent]"]
    assert "Firth" in str(twin.result_) and "firth" in estimator_html_repr(twin)
    with pytest.raises(NotFittedError):
        clone(twin).predict(heart)
    assert "no keyword 'rank'" in message(model.set_params(rank=1).fit, heart, heart.chd)


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc", "neg_log_loss"])
def test_cross_val_score(heart, scoring):
    found = cross_val_score(FormulaClassifier(sl.logit, " + ".join(COLUMNS)), heart, heart.chd, scoring=scoring)
    np.testing.assert_allclose(found, cross_val_score(unpenalised(), heart[COLUMNS], heart.chd, scoring=scoring))


@pytest.mark.parametrize("fitter", [*CLASSIFIERS.values(), partial(sl.lasso, lam=0.01)], ids=[*CLASSIFIERS, "lasso"])
def test_every_fitter_and_its_pickle(heart, fitter):
    y = heart.chd.map({0: "well", 1: "Ill"})
    fitter = partial(fitter, order=["Ill", "well"]) if fitter is sl.ordinal else fitter
    model = pickle.loads(pickle.dumps(clone(FormulaClassifier(fitter, "ldl + age")).fit(heart, y)))
    direct = fitter("chd ~ ldl + age", heart.assign(chd=y))
    assert model.classes_.tolist() == ["Ill", "well"]
    assert model.predict(heart).tolist() == direct.predict().tolist()
    assert (model.classes_[(model.decision_function(heart) > 0) * 1] == model.predict(heart)).all()
    assert hasattr(model, "predict_proba") == hasattr(clone(model), "predict_proba")


@pytest.mark.parametrize("fitter", [sl.fisher_discriminant, CLASSIFIERS["hinge"], CLASSIFIERS["one_vs_rest"]])
def test_stacking_a_model_without_probabilities(heart, fitter):
    members = [("scores", FormulaClassifier(fitter)), ("logit", FormulaClassifier(sl.logit))]
    stack = StackingClassifier(members, cv=2).fit(heart[COLUMNS], heart.chd)
    assert stack.stack_method_ == ["decision_function", "predict_proba"]
    assert stack.score(heart[COLUMNS], heart.chd) > 0.65


@pytest.mark.parametrize("labels", [("a", "B"), (True, False), (2.0, -1.0), (7, 3)])
def test_classes_are_in_sorted_order(heart, labels):
    X, y = heart[COLUMNS], np.array(labels)[heart.chd]
    expected = unpenalised().fit(X, y)
    for event in labels:
        model = FormulaClassifier(sl.logit, event=event).fit(X, y)
        np.testing.assert_array_equal(model.predict(X), expected.predict(X))
        np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-8)
        np.testing.assert_allclose(model.decision_function(X), expected.decision_function(X), atol=1e-7)


def test_several_classes(train, test):
    X, y, new = train.drop(columns="y"), train.y.astype(str), test.drop(columns="y")
    expected = LinearDiscriminantAnalysis().fit(X, y).predict(new)
    np.testing.assert_array_equal(FormulaClassifier(sl.lda).fit(X, y).predict(new), expected)
    model = FormulaClassifier(sl.ridge, "x1 + x2", lam=0.01).fit(X, train.y.astype(int))
    assert model.predict_proba(new).shape == (462, 11)


def test_pipelines_and_kinds_of_input(heart):
    X, y = heart[COLUMNS].mask(np.eye(462, 3, dtype=bool)), heart.chd
    steps = SimpleImputer(), StandardScaler()
    expected = make_pipeline(*steps, unpenalised()).fit(X, y).predict_proba(X)
    for output, terms in (("default", "x0 + x1 + x2"), ("pandas", " + ".join(COLUMNS)), ("polars", ".")):
        pipeline = clone(make_pipeline(*steps, FormulaClassifier(sl.logit, terms))).set_output(transform=output)
        np.testing.assert_allclose(pipeline.fit(X, y).predict_proba(X), expected, atol=1e-8)
    X = heart[COLUMNS]
    expected = unpenalised().fit(X, y).predict_proba(X)
    for given in (X, X.to_numpy().tolist(), sparse.csr_array(X.to_numpy()), pl.from_pandas(X)):
        model = FormulaClassifier(sl.logit).fit(given, y.to_frame())
        np.testing.assert_allclose(model.predict_proba(X.to_numpy()), expected, atol=1e-8)
        assert "4 columns, and the fit had 3" in message(model.predict, np.ones((2, 4)))
    assert CalibratedClassifierCV(FormulaClassifier(sl.lda), cv=2).fit(X, y).score(X, y) > 0.65


def test_grid_search(train):
    grid = {"right_hand_side": ["x1", "x1 + x2"], "alpha": [0.0, 1.0]}
    search = GridSearchCV(FormulaClassifier(sl.rda), grid, cv=2, error_score="raise").fit(train, train.y)
    folds = [*StratifiedKFold(2).split(train, train.y)]
    for options, score in zip(search.cv_results_["params"], search.cv_results_["mean_test_score"]):
        fit = partial(sl.rda, f"y ~ {options['right_hand_side']}", alpha=options["alpha"])
        errors = [fit(train.iloc[a]).evaluate(train.iloc[b]).error_rate for a, b in folds]
        assert score == pytest.approx(1 - np.mean(errors))


def test_the_response_is_not_a_predictor(heart):
    data = heart[["chd", "age"]].assign(chd=heart.chd.mask(heart.index < 5))
    assert list(FormulaClassifier(sl.logit).fit(data, data.chd).result_.coef.index) == ["(Intercept)", "age"]


def test_sample_weights(heart):
    X, y, counts = heart[COLUMNS], heart.chd, np.arange(462) % 3
    again = np.repeat(np.arange(462), counts)
    for fitter in (sl.logit, sl.lda):
        model = FormulaClassifier(fitter, "ns(ldl, 3) + age")
        expected = clone(model).fit(X.iloc[again], y.iloc[again]).predict_proba(X)
        np.testing.assert_allclose(model.fit(X, y, sample_weight=counts).predict_proba(X), expected, atol=1e-9)
    found, expected = (m.fit(X, y, counts + 0.5).predict_proba(X) for m in (FormulaClassifier(sl.logit), unpenalised()))
    np.testing.assert_allclose(found, expected, atol=1e-8)
    assert "whole numbers" in message(FormulaClassifier(sl.lda).fit, X, y, counts + 0.5)
    assert "given already" in message(FormulaClassifier(sl.logit, "ldl", weights="age").fit, X, y, counts + 0.5)


def test_refusals_of_the_estimator(heart):
    model = FormulaClassifier(sl.logit, "ldl")
    assert "9 values for 462 rows" in message(model.fit, heart, heart.chd[:9])
    assert "Impute" in message(model.fit(heart, heart.chd).predict, heart.assign(ldl=np.nan))


REGRESSIONS = {
    "logit": (sl.logit, "chd"),
    "probit": (partial(sl.glm, family="binomial", link="probit"), "chd"),
    "cloglog": (partial(sl.glm, family="binomial", link="cloglog", event=0), "chd"),
    "grouped": (sl.logit, "cbind(n, chd + 1)"),
    "poisson": (partial(sl.glm, family="poisson"), "n"),
    "sqrt": (partial(sl.glm, family="poisson", link="sqrt"), "typea"),
    "gamma": (partial(sl.glm, family="gamma", link="log"), "sbp"),
    "inverse": (partial(sl.glm, family="gamma"), "obesity"),
    "quasi": (partial(sl.glm, family="quasipoisson"), "typea"),
    "quasi_grouped": (partial(sl.glm, family="quasibinomial"), "cbind(n, chd + 1)"),
    "negative_binomial": (partial(sl.glm, family="negative_binomial"), "typea"),
    "gaussian": (partial(sl.glm, link="log"), "sbp"),
    "ols": (sl.ols, "sbp"),
    "multinomial": (partial(sl.multinomial, base=1), "n"),
}
OPTIONS = [{}, {"weights": "n"}, {"freq": "n", "cov": "HC1"}, {"weights": "typea", "freq": "n", "cluster": "sbp"}]


@pytest.mark.parametrize("options", OPTIONS, ids=lambda options: "-".join(options))
@pytest.mark.parametrize("name", REGRESSIONS)
def test_to_statsmodels(heart, name, options):
    data = heart.assign(n=heart.index % 3, m=heart.index % 4, ldl=heart.ldl.mask(heart.index == 5))
    options = {key: "m" if value == "n" else value for key, value in options.items()}
    fitter, response = REGRESSIONS[name]
    offset = "" if name == "multinomial" else " + offset(adiposity / 5000)"
    if "weights" in options and name == "multinomial":
        del options["weights"]
    elif "weights" in options and name not in ("gamma", "inverse", "gaussian", "ols"):
        options["sampling_weights"] = options.pop("weights")
    fit = fitter(f"{response} ~ ldl + I(2 * ldl) + famhist{offset}", data, **options)
    result = to_statsmodels(fit)
    for theirs, ours in ((result.params, fit.coef), (result.bse, fit.se), (result.pvalues, fit.p)):
        assert list(theirs.index) == ["(Intercept)", "ldl", "famhist[Present]"]
        np.testing.assert_allclose(theirs, ours.dropna(), rtol=1e-6, atol=1e-12)
    if name in ("ols", "multinomial"):
        assert result.llf == pytest.approx(fit.loglik)
    else:
        assert result.deviance == pytest.approx(fit.deviance)
    assert "famhist[Present]" in str(result.summary())


def test_to_statsmodels_beside_its_own_formulas(heart):
    result = to_statsmodels(sl.ols("sbp ~ age + famhist", heart, cov="HC3"))
    expected = smf.ols("sbp ~ age + famhist", heart).fit(cov_type="HC3")
    np.testing.assert_allclose(result.bse, expected.bse.iloc[[0, 2, 1]])
    np.testing.assert_allclose(result.fvalue, expected.fvalue)
    pd.testing.assert_series_equal(result.resid, expected.resid)


def test_to_statsmodels_never_returns_another_model(heart):
    data = heart.assign(year=2020 - heart.age)
    assert "poly(x, 3)" in message(to_statsmodels, sl.ols("sbp ~ year + I(year^2) + I(year^3)", data))
    fit = sl.ols("sbp ~ poly(year, 3)", data)
    np.testing.assert_allclose(to_statsmodels(fit).params, fit.coef)


def test_refusals_of_to_statsmodels(heart):
    assert "takes a regression" in message(to_statsmodels, sl.lda("chd ~ age", heart))
    assert "Firth" in message(to_statsmodels, sl.logit("chd ~ age", heart, method="firth"))
    assert "fractional" in message(to_statsmodels, sl.multinomial("chd ~ age", heart, weights="obesity"))
    assert "The limit is" in message(to_statsmodels, sl.logit("chd ~ age", heart, freq=np.full(462, 10**7)))
