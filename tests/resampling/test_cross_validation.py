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
from statlin.core.model import model_of
from statlin.progress import progress
from statlin.resampling.driver import Resampler

FOLDS = np.random.default_rng(0).permutation(462) % 5


def assign_folds(fit, folds=10, groups=None, seed=0):
    labels = np.empty(fit.nobs, int)
    for k, fold in enumerate(Resampler(model_of(fit).training, groups).folds(folds, seed)):
        labels[fold.entries] = k
    return labels


def by_hand(fitter, data, folds):
    """Each row's score from a fit to the other folds."""
    parts = []
    for fold in np.unique(folds):
        fit, held = fitter(data[folds != fold]), data[folds == fold]
        if not hasattr(fit, "classes"):
            parts.append(fit.predict(held))
        elif not model_of(fit).estimates.outcome.has_probabilities:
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
    assert sl.cross_validate(line, "loo").mse == approx(press.mean())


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
    fit = sl.logit(FORMULA, heart)
    folds = assign_folds(fit)
    assert np.ptp(pd.crosstab(folds, heart.chd).to_numpy(), axis=0).max() == 1
    assert_array_equal(folds, assign_folds(fit, seed=0))
    assert (folds != assign_folds(fit, seed=1)).any()
    groups = heart.groupby("chd").cumcount() // 8 * 2 + heart.chd
    folds = assign_folds(fit, 5, groups[::-1])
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


@pytest.mark.parametrize("fitter", [sl.logit, sl.lda, partial(sl.ridge, lam=0.01)])
@pytest.mark.parametrize("right", ["famhist + k", "famhist + scale(k)"])
def test_the_cases_of_a_table_are_left_out_as_its_rows_would_be(heart, fitter, right):
    rows = heart.assign(k=heart.age // 25)[:60]
    table = rows.value_counts(["chd", "famhist", "k"]).reset_index().query("count > 0")
    expected = sl.cross_validate(fitter(f"chd ~ {right}", rows), "loo")
    found = sl.cross_validate(fitter(f"chd ~ {right}", table, freq=table["count"].to_numpy()), "loo")
    assert (found.nobs, found.errors, found.log_loss) == approx((60, expected.errors, expected.log_loss), rel=1e-5)


@pytest.mark.parametrize("event", [0, 1])
def test_grouped_trials_are_shared_among_the_folds(heart, event):
    rows = heart.assign(k=heart.age // 25)
    cells = rows.groupby(["famhist", "k"], observed=True).chd.agg(n="size", s="sum").reset_index()
    expected = sl.cross_validate(sl.logit("chd ~ famhist + k", rows, event=event), "loo")
    counts = sl.logit("cbind(s, n - s) ~ famhist + k", cells, event=event)
    for fit in (counts, sl.logit("I(s / n) ~ famhist + k", cells, weights="n", event=event)):
        found = sl.cross_validate(fit, "loo")
        assert (found.errors, found.log_loss) == approx((expected.errors, expected.log_loss))
        assert sl.cross_validate(fit).log_loss == approx(expected.log_loss, abs=0.01)
    flipped = sl.compare({"a": counts, "b": counts.update(event=1 - event)})
    assert flipped.table["difference"].abs().max() < 1e-9 and "tie" in str(flipped)


def test_clusters_stay_whole_and_widen_the_intervals(heart):
    twice = pd.concat([heart.assign(id=range(462))] * 2, ignore_index=True)
    fit = sl.logit(FORMULA, twice, cluster="id")
    found, once = sl.cross_validate(fit), sl.cross_validate(sl.logit(FORMULA, heart), groups=np.arange(462))
    assert found.log_loss == approx(once.log_loss) and "462 groups" in str(found)
    assert_allclose(found.roc.auc_confint(), once.roc.auc_confint())
    assert_allclose(found.confusion.confint().loc["accuracy"], once.confusion.confint().loc["accuracy"], atol=1e-3)
    assert_allclose(fit.evaluate(twice).roc.auc_confint(), fit.evaluate(heart).roc.auc_confint(), atol=1e-3)
    assert "groups" not in str(sl.cross_validate(fit, groups=False))


def test_the_scale_of_sampling_weights_changes_no_held_out_figure(heart):
    fits = [sl.logit("chd ~ ns(age, 2)", heart, sampling_weights=(1 + FOLDS) * scale) for scale in (1, 1e3)]
    found, other = (sl.cross_validate(fit, FOLDS) for fit in fits)
    losses = -np.log(np.where(heart.chd, found.scores, 1 - found.scores))
    assert str(found) == str(other) and found.log_loss == approx(np.average(losses, weights=1 + FOLDS))


@pytest.mark.parametrize("metric", ["log_loss", "brier", "auc", "cost"])
def test_each_metric_drives_the_comparison(heart, metric):
    fits = {"poor": sl.logit("chd ~ alcohol", heart), "good": sl.logit(FORMULA, heart, event=0)}
    costs = {(1, 0): 4} if metric == "cost" else None
    found = sl.compare(fits, heart, metric=None if costs else metric, costs=costs)
    held = [fit.evaluate(heart, costs=costs) for fit in fits.values()]
    poor, good = (each.roc.auc if metric == "auc" else getattr(each, metric) for each in held)
    assert (found.best, found.metric, found.table["difference"]["poor"]) == ("good", metric, approx(poor - good))
    if metric == "auc":
        curves = [sl.roc(heart.chd, fit.predict_proba()[1]) for fit in fits.values()]
        assert found.table["p"]["poor"] == approx(sl.delong_test(*curves).p, rel=0.05)


def test_rare_events_and_a_separated_fold_do_not_decide(heart):
    rare = pd.concat([heart[heart.chd == 0]] * 4 + [heart[heart.chd == 1][:40]], ignore_index=True)
    assert sl.tune(sl.ridge(FORMULA, rare, lam=1), lam=[100, 0.01]).best == {"lam": 0.01}
    data = pd.DataFrame({"x": np.arange(60.0), "y": [0, 0, 0, 1] + [0] * 26 + [1] * 30})
    with pytest.warns(sl.SeparationWarning):
        found = sl.compare({"none": sl.logit("y ~ 1", data), "x": sl.logit("y ~ x", data)})
    assert found.best == "x" and "raised to 1e-05" in str(found)
    assert found.table["log_loss"]["x"] == np.inf > found.table["clipped_log_loss"]["x"]


def test_folds_from_a_column_on_dask(heart):
    import dask.dataframe as dd

    data = heart.assign(fold=FOLDS % 3)
    found, expected = (
        sl.cross_validate(sl.logit("chd ~ scale(age) + famhist", each), "fold")
        for each in (dd.from_pandas(data, 2), data)
    )
    assert (found.errors, found.log_loss, found.roc.auc) == approx(
        (expected.errors, expected.log_loss, expected.roc.auc)
    )
    assert "from a column" in message(sl.cross_validate, sl.logit(FORMULA, dd.from_pandas(data, 2)))


def test_refusals(heart):
    fit = sl.logit(FORMULA, heart)
    for groups in ("famhist", heart.famhist):
        assert "also a predictor" in message(sl.cross_validate, fit, 2, groups=groups)
    assert "too few" in message(sl.cross_validate, fit, 10, groups="chd")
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
    tuned, tested = sl.tune(fit, metric="error_rate", folds=4, seed=3, **grid), sl.tune(fit, test, **grid)
    folds = assign_folds(fit, 4, seed=3)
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
    found = sl.compare(fits, test, metric="error_rate")
    assert found.table[["training_errors", "errors"]].T.to_numpy().tolist() == [
        [252, 167, 6, 118],
        [308, 257, 244, 237],
    ]
    gap = np.subtract(*(1.0 * (fits[name].predict(test) != test.y.astype(int)) for name in ("LDA", found.best)))
    assert found.table.p["LDA"] == approx(2 * stats.norm.sf(gap.mean() / gap.sem()))
    speakers = sl.datasets.vowel("test", speakers=True)
    by_speaker = sl.compare(fits, speakers, metric="error_rate", groups="speaker").table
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
    with pytest.raises(TypeError):
        del found.roc[1]
    assert [str(each) for each in (fit, found, found.roc, rule, rule.covariances[1])] == before
    assert [each.index.name for each in (fit.coef, found.scores, found.means)] == [None] * 3
    confusion.counts[:] = 0
    assert confusion.accuracy == approx(1 - found.error_rate)
    with pytest.raises(AttributeError):
        subsets.formula = "x1 ~ x2"


def test_the_report_says_that_leaving_one_out_lowers_the_auc(heart):
    fit = sl.logit("chd ~ famhist", heart)
    left_out = sl.cross_validate(fit, "loo")
    assert left_out.roc.auc < 0.5 < fit.evaluate().roc.auc
    assert "too low" in str(left_out) and "too low" not in str(sl.cross_validate(fit))


@pytest.mark.parametrize("classes", [2, 3])
def test_folds_of_many_rows_give_what_separate_fits_do(classes):
    random = np.random.default_rng(0)
    data = pd.DataFrame({"x": random.normal(size=24_000), "w": random.uniform(1, 2, 24_000)})
    data["y"] = np.digitize(data["x"] + random.logistic(size=len(data)), np.arange(classes - 1))
    data.loc[:99, "x"] = np.nan
    fitter, folds = sl.logit if classes == 2 else sl.multinomial, random.integers(4, size=len(data))
    losses = []
    for k in range(4):
        held = data[folds == k].dropna()
        fit = fitter("y ~ x", data[folds != k], sampling_weights="w")
        losses.append(-np.log(fit.predict_proba(held).to_numpy()[np.arange(len(held)), held["y"]]) @ held["w"])
    pooled = sl.cross_validate(fitter("y ~ x", data, sampling_weights="w"), folds)
    assert pooled.log_loss == pytest.approx(sum(losses) / data.dropna()["w"].sum(), rel=1e-9)
