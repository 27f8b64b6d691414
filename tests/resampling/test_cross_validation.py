"""Cross-validation, tuning and comparison, against fits that are redone by hand in each fold."""

import io
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from fitters import CLASSIFIERS, FORMULA, message
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import stats

import statlin as sl
from statlin.progress import progress
from statlin.resampling.folds import assign_folds

FOLDS = np.random.default_rng(0).permutation(462) % 5


def by_hand(fitter, data, folds):
    """Each row's score from a fit to the other folds."""
    parts = []
    for fold in np.unique(folds):
        fit, held = fitter(data[folds != fold]), data[folds == fold]
        if not hasattr(fit, "classes"):
            parts.append(fit.predict(held))
        elif not fit.has_probabilities:
            parts.append(fit.decision_function(held))
        else:
            parts.append(fit.predict_proba(held) if fit.event is None else fit.predict_proba(held)[fit.event])
        parts[-1].attrs = {}
    return pd.concat(parts).loc[data.index]


MODELS = {name: partial(fitter, FORMULA) for name, fitter in CLASSIFIERS.items()} | {
    "knots": partial(sl.logit, "chd ~ ns(age, 3) + scale(ldl) + I(sbp > median(sbp))"),
    "lda knots": partial(sl.lda, "chd ~ ns(age, 3)"),
    "offset": partial(sl.logit, "chd ~ age + offset(ldl / 5) - 1", event=0),
    "redundant": partial(sl.logit, "chd ~ age + I(2 * age) + factor(typea %% 6)"),
    "collinear": partial(sl.logit, "chd ~ age + I(age + ldl / 1e6)"),
    "lda redundant": partial(sl.lda, "chd ~ age + I(2 * age) + ldl", priors="equal"),
    "lda coded": partial(sl.lda, "factor(sbp %% 3) ~ age + factor(typea %% 6)", rank=1),
    "shrunk": partial(sl.rda, FORMULA, gamma=0.5),
    "three classes": partial(sl.multinomial, "factor(sbp %% 3) ~ age + famhist", base=2),
    "ols": partial(sl.ols, "sbp ~ age + famhist", weights="ldl"),
    "gamma": partial(sl.glm, "ldl ~ age + famhist", family="gamma", link="log"),
    "poisson": partial(sl.glm, "typea ~ age + famhist", family="poisson"),
    "ridge": partial(sl.margin_classifier, FORMULA, lam=0.1),
    "lasso": partial(sl.lasso, FORMULA, lam="cv", folds=3),
    "step": lambda data: sl.step(sl.logit("chd ~ sbp + obesity + alcohol + adiposity + typea", data)),
}


@pytest.mark.parametrize("name", MODELS)
def test_folds_equal_fits_from_scratch(heart, name):
    heart.index = [f"r{i}" for i in FOLDS.argsort()]
    heart["age"] = heart.age.mask(heart.index.isin(["r3", "r40"]))
    found = sl.cross_validate(MODELS[name](heart), FOLDS)
    assert_allclose(found.scores, by_hand(MODELS[name], heart, FOLDS), rtol=1e-7, atol=1e-8)
    assert (found.kind, found.n_unscored, found.nobs + found.n_dropped) == ("cross-validated", 0, 462)


@pytest.mark.parametrize("fitter", [sl.logit, sl.lda])
def test_tall_data_on_threads(fitter):
    random = np.random.default_rng(1)
    data = pd.DataFrame(random.normal(size=(90_000, 3)), columns=list("abc"))
    data["y"], folds = random.logistic(size=len(data)) < data.a, random.integers(2, size=len(data))
    found = sl.cross_validate(fitter("y ~ .", data), folds)
    assert_allclose(found.scores, by_hand(partial(fitter, "y ~ ."), data, folds), atol=1e-9)


def test_leaving_one_out_matches_the_closed_forms(heart):
    fit = sl.lda(FORMULA, heart[:80], priors="equal")
    assert_allclose(sl.cross_validate(fit, 80).scores, fit.leave_one_out().scores)
    line = sl.ols("sbp ~ age + ldl", heart)
    press = ((heart.sbp - line.fitted) / (1 - line.influence()["leverage"])) ** 2
    assert sl.cross_validate(line, 462).mse == approx(press.mean())


@pytest.mark.parametrize("fitter", [sl.logit, sl.lda, sl.qda, CLASSIFIERS["hinge"]])
def test_counts_equal_expanded_rows(heart, fitter):
    data = heart.assign(n=heart.sbp % 4, fold=FOLDS)
    expanded = sl.cross_validate(fitter(FORMULA, data.loc[data.index.repeat(data.n)]), "fold")
    for freq in ("n", data.n.to_numpy(), data.n[::-1]):
        assert str(sl.cross_validate(fitter(FORMULA, data, freq=freq), "fold")) == str(expanded)


def test_a_grouped_row_stays_whole(heart):
    cells = heart.groupby("age").chd.agg(n="size", s="sum").reset_index()
    expected = sl.cross_validate(sl.logit("chd ~ age", heart), heart.age % 4, costs={(1, 0): 3})
    found = sl.cross_validate(sl.logit("cbind(s, n - s) ~ age", cells), cells.age % 4, costs={(1, 0): 3})
    assert str(found).splitlines()[1:6] == str(expected).splitlines()[1:6]
    assert (found.cost, found.roc.auc) == approx((expected.cost, expected.roc.auc))


def test_folds_are_stratified_seeded_and_keep_groups_whole(heart):
    sample = sl.logit(FORMULA, heart).sample
    folds = assign_folds(sample)
    assert np.ptp(pd.crosstab(folds, heart.chd).to_numpy(), axis=0).max() == 1
    assert_array_equal(folds, assign_folds(sample, seed=0))
    assert (folds != assign_folds(sample, seed=1)).any()
    groups = heart.groupby("chd").cumcount() // 8 * 2 + heart.chd
    folds = assign_folds(sample, 5, groups[::-1])
    assert (pd.Series(folds).groupby(groups).nunique() == 1).all()
    assert list(heart.chd.groupby(folds).sum()) == [32] * 5


@pytest.mark.parametrize("fitter", [sl.logit, sl.lda, partial(sl.ridge, lam=0.1), CLASSIFIERS["one_vs_rest"]])
@pytest.mark.parametrize("rare", ["a", "z"])
def test_a_level_that_one_fold_holds_is_counted(heart, fitter, rare):
    alone = np.flatnonzero(FOLDS == 2)[:9]
    heart["site"] = np.where(heart.index.isin(alone), rare, np.where(heart.sbp % 3, "m", "n"))
    found = sl.cross_validate(fitter("chd ~ age + site", heart, ref={"site": rare}), FOLDS)
    assert (found.n_unscored, found.nobs) == (9, 453) and "9 cases could not be scored" in str(found)
    assert list(np.flatnonzero(found.scores.isna())) == list(alone)


@pytest.mark.parametrize("fitter", [sl.multinomial, sl.lda, sl.indicator_regression, CLASSIFIERS["one_vs_rest"]])
def test_a_class_that_one_fold_holds_is_counted(heart, fitter):
    heart["y"] = np.where(heart.index.isin(np.flatnonzero(FOLDS == 2)[:9]), "a", heart.famhist)
    found = sl.cross_validate(fitter("y ~ age + ldl", heart), FOLDS)
    assert (found.n_unscored, found.nobs, found.confusion.classes) == (9, 453, ("a", "Absent", "Present"))
    held = heart[(FOLDS == 2) & (heart.y != "a")]
    assert found.predicted[held.index].equals(fitter("y ~ age + ldl", heart[FOLDS != 2]).predict(held))


def test_a_fold_with_one_class_to_train_on(heart):
    with pytest.warns(sl.StatlinWarning, match="only one class"):
        found = sl.cross_validate(sl.logit(FORMULA, heart), np.where(heart.chd, 0, FOLDS))
    assert found.n_unscored == np.sum((heart.chd == 1) | (FOLDS == 0))
    assert "No fold" in message(sl.cross_validate, sl.logit(FORMULA, heart), "chd")


def test_a_level_that_one_class_of_a_fold_lacks(heart):
    heart["rare"] = np.where(heart.chd, FOLDS == 2, heart.sbp % 3 == 0)
    fit = sl.rda("chd ~ age + rare", heart, alpha=1)
    with pytest.warns(sl.StatlinWarning, match="fold 3"):
        found, tuned = sl.cross_validate(fit, FOLDS), sl.tune(fit, folds=FOLDS, alpha=[1, 0.5])
    assert found.n_unscored == np.sum(FOLDS == 2) and "is constant" in str(found)
    assert (list(tuned.table.cv_error.isna()), tuned.best) == ([True, False], {"alpha": 0.5})


def test_a_separated_fold_uses_its_limit():
    data = pd.DataFrame({"x": np.arange(20.0), "y": [0, 0, 0, 1] + [0] * 6 + [1] * 10})
    with pytest.warns(sl.SeparationWarning, match="1 fold") as caught:
        found = sl.cross_validate(sl.logit("y ~ x", data), np.arange(20) % 4)
    assert len(caught) == 1 and "1 fold had separation" in str(found)
    assert (list(found.scores[3::4]), found.log_loss) == ([0, 0, 1, 1, 1], np.inf)


def test_refusals(heart):
    fit = sl.logit(FORMULA, heart)
    for groups in ("famhist", heart.famhist):
        assert "also a predictor" in message(sl.cross_validate, fit, 2, groups=groups)
    assert "too few" in message(sl.cross_validate, fit, groups="chd")
    assert "at least 2" in message(sl.cross_validate, fit, 1)
    assert "missing" in message(sl.cross_validate, fit, [None, *FOLDS[1:]])
    assert "not both" in message(sl.cross_validate, fit, FOLDS, groups=FOLDS)
    assert "fitted model" in message(sl.cross_validate, sl.logit)
    assert "no keyword 'rank'" in message(sl.tune, fit, rank=[1])
    assert "sl.compare" in message(sl.tune, fit, formula=["chd ~ age"])
    assert "needs a grid" in message(sl.tune, fit)
    assert "same response" in message(sl.compare, {"a": fit, "b": sl.logit("famhist ~ age", heart)})
    assert "one frame" in message(sl.compare, {"a": fit, "b": fit.update(data=heart[:200])})
    assert "cannot be paired" in message(sl.compare, {"a": fit, "b": fit.update(data=heart.assign(chd=1 - heart.chd))})


def test_tuning_over_two_options(train, test):
    fit, grid = sl.rda("y ~ x1 + x2 + x3", train), {"alpha": [0, 0.5, 1], "gamma": np.array([0.2, 1])}
    tuned, tested = sl.tune(fit, folds=4, seed=3, **grid), sl.tune(fit, test, **grid)
    folds = assign_folds(fit.sample, 4, seed=3)
    for row, other in zip(tuned.table.itertuples(), tested.table.itertuples(), strict=True):
        fitter = partial(sl.rda, "y ~ x1 + x2 + x3", alpha=row.alpha, gamma=row.gamma)
        wrong = by_hand(fitter, train, folds).idxmax(axis=1) != train.y.astype(int)
        assert (row.cv_error, row.se) == approx((wrong.mean(), wrong.sem()))
        assert other.test_error == approx(np.mean(fitter(train).predict(test) != test.y.astype(int)))
    assert tuned.best == tuned.table.loc[tuned.table.cv_error.idxmin(), ["alpha", "gamma"]].to_dict()


def test_tuning_redoes_the_knots(heart):
    fitter = partial(sl.margin_classifier, "chd ~ ns(age, 3) + ldl", loss="squared")
    table = sl.tune(fitter(heart), folds=FOLDS, lam=[0, 1]).table
    expected = [np.mean((by_hand(partial(fitter, lam=lam), heart, FOLDS) >= 0) != heart.chd) for lam in (0, 1)]
    assert list(table.cv_error) == approx(expected)


def test_the_textbook_table(train, test):
    fitters = {"Regression": sl.indicator_regression, "LDA": sl.lda, "QDA": sl.qda, "Logistic": sl.multinomial}
    fits = {name: fitter("y ~ .", train) for name, fitter in fitters.items()}
    found = sl.compare(fits, test)
    assert found.table[["training_errors", "errors"]].T.to_numpy().tolist() == [
        [252, 167, 6, 118],
        [308, 257, 244, 237],
    ]
    gap = np.subtract(*(1.0 * (fits[name].predict(test) != test.y.astype(int)) for name in ("LDA", found.best)))
    assert found.table.p["LDA"] == approx(2 * stats.norm.sf(gap.mean() / gap.sem()))
    speakers = sl.datasets.vowel("test", speakers=True)
    by_speaker = sl.compare(fits, speakers, groups="speaker").table
    assert by_speaker.p["LDA"] == approx(stats.ttest_1samp(gap.groupby(speakers.speaker).mean(), 0).pvalue)


def test_comparison_keeps_to_shared_rows(heart):
    heart["ldl"] = heart.ldl.mask(heart.sbp % 5 == 0)
    complete, columns = heart.ldl.notna(), ["cv_error", "log_loss", "auc", "p"]

    def fits(data):
        return {
            "a": sl.logit("chd ~ age", data),
            "b": sl.lda(FORMULA, data, event=0),
            "c": CLASSIFIERS["firth"]("chd ~ sbp", data),
        }

    found, expected = sl.compare(fits(heart), folds=FOLDS), sl.compare(fits(heart[complete]), folds=FOLDS[complete])
    assert_allclose(found.table[columns], expected.table[columns])
    assert f"leave out {(~complete).sum()} rows" in str(found)
    assert sl.compare(fits(heart), heart).table.equals(sl.compare(fits(heart), heart[complete]).table)


def test_progress_shows_in_a_terminal_only(monkeypatch):
    for is_terminal in (False, True):
        stream = io.StringIO()
        stream.isatty = lambda answer=is_terminal: answer
        monkeypatch.setattr(sys, "stderr", stream)
        with progress(None, 3, "Working") as bar:
            bar.refresh()
        assert ("Working" in stream.getvalue()) == is_terminal


def test_a_test_row_that_one_model_drops_is_counted_once(heart):
    fits = {"a": sl.logit("chd ~ age", heart), "b": sl.logit("chd ~ age + ldl", heart)}
    report = sl.compare(fits, heart.assign(age=heart.age[2:], ldl=heart.ldl[5:])).summary()
    assert "457 cases" in report and "2 rows dropped" in report and "3 cases could not" in report
    gaps = heart.assign(age=heart.age[2:], ldl=heart.ldl.drop([1, 7, 8]))
    report = sl.compare({name: sl.lda(f"chd ~ {name}", gaps) for name in ("age", "ldl")}).summary()
    assert "458 cases" in report and "3 rows that only some" in report and "1 that none" in report
    assert "dropped" not in report


def test_tune_names_the_point_that_cannot_be_fitted(train):
    assert "At alpha = 1:" in message(sl.tune, sl.rda("y ~ .", train[:66]), train, alpha=[0.5, 1])


def test_editing_what_a_result_returns_leaves_it_alone(train):
    fit = sl.lda("y ~ x1 + x2", train)
    found, rule = fit.evaluate(), sl.gaussian_bayes(fit.means, fit.covariance)
    confusion, subsets = found.confusion, sl.best_subset("x1 ~ x2 + x3", train)
    before = [str(each) for each in (fit, found, found.roc, rule, rule.covariances[1])]
    for table in (fit.coef, fit.covariance, found.scores, found.means, rule.priors, rule.covariances[1]):
        table.index.name = "edited"
        table.iloc[0] = 0
    found.roc.clear()
    assert [str(each) for each in (fit, found, found.roc, rule, rule.covariances[1])] == before
    assert [each.index.name for each in (fit.coef, found.scores, found.means)] == [None] * 3
    with pytest.raises(ValueError, match="read-only"):
        confusion.counts[0, 0] = 0
    with pytest.raises(AttributeError):
        subsets.formula = "x1 ~ x2"
