"""Choosing lam by cross-validation, and penalised fits among the other models."""

import pickle

import numpy as np
import pandas as pd
import pytest
from fitters import message
from numpy.testing import assert_allclose
from searches import noise

import statlin as sl

pytestmark = pytest.mark.filterwarnings("error")
FORMULA = "chd ~ tobacco + ldl + famhist + obesity + age"


def test_the_curve_and_both_rules_are_cv_glmnets(heart):
    fit = sl.lasso(FORMULA, heart, folds=heart.index % 5)
    assert_allclose([fit.lam, fit.lam_min, fit.lam_1se], [0.01311554, 0.01311554, 0.06999369], rtol=1e-6)
    glmnet = [[1.287888, 1.147746, 1.08128], [0.01896496, 0.02714315, 0.05705628]]
    assert_allclose(fit.cv_curve.iloc[[0, 9, 29], :2].T, glmnet, rtol=1e-5)
    assert_allclose(fit.update(lam="cv_1se").coef, sl.lasso(FORMULA, heart, lam=fit.lam_1se).coef)


@pytest.mark.parametrize("response", ["chd", "sbp", "cut(obesity, c(0, 24, 28, 99))"])
def test_knots_and_scales_come_from_each_folds_training_rows(heart, response):
    formula, folds = f"{response} ~ ns(ldl, 3) + tobacco + famhist", (heart.ldl > 4).astype(int)
    fit = sl.elastic_net(formula, heart, folds=folds)
    actual = heart[response] if response in heart else np.searchsorted([24, 28], heart.obesity)
    for lam in fit.path.lam[[5, 25]]:
        fits = [sl.elastic_net(formula, heart[folds != k], lam=lam) for k in (0, 1)]
        if response == "sbp":
            losses = (pd.concat([fits[k].predict(heart[folds == k]) for k in (0, 1)]) - actual) ** 2
        else:
            p = pd.concat([fits[k].predict_proba(heart[folds == k]) for k in (0, 1)]).sort_index().to_numpy()
            losses = -2 * np.log(p[heart.index, actual].clip(1e-5, 1 - 1e-5))
        assert fit.cv_curve["cv_deviance"][lam] == pytest.approx(losses.mean(), 1e-5)


def test_one_separated_fold_does_not_decide():
    data = noise(60, 2).eval("y = (x0 > 0) != (index == 0)").assign(x0=lambda d: d.x0.mask(d.index == 0, 30 * d.x0))
    fit = sl.lasso("y ~ x0 + x1", data, folds=5)
    assert fit.cv_curve["cv_deviance"].iloc[-1] < 1 and "1 held-out row had a probability below" in fit.summary()


@pytest.mark.parametrize("options", [{"seed": 3}, {"groups": "typea", "folds": 4}])
def test_the_folds_are_those_of_cross_validate(heart, options):
    fit = sl.ridge(FORMULA, heart, **options)
    again = sl.cross_validate(fit.update(lam=fit.lam), **options)
    assert fit.cv_curve["cv_deviance"].min() == pytest.approx(2 * again.log_loss, rel=1e-6)


def test_the_grid_grows_at_either_end():
    data = noise(60, 3, seed=4)
    exact = data.eval("y = x0 - x1 + y / 1000")
    for l1_ratio in (0, 1):
        fit, default = (call("y ~ .", exact, l1_ratio=l1_ratio) for call in (sl.elastic_net, sl.penalty_path))
        assert fit.lam < default.lam[-1] and fit.standardized["x0"] == pytest.approx(data.x0.std(ddof=0), rel=1e-2)
    faint = data.assign(y=data.y - sl.ols("y ~ .", data).fitted + data.x0 / 20)
    assert sl.ridge("y ~ .", faint).lam > sl.penalty_path("y ~ .", faint, l1_ratio=0).lam[0]


@pytest.mark.parametrize("fitter", [sl.lasso, sl.ridge])
def test_a_strong_signal_is_fitted_down_to_the_noise(fitter):
    data = noise(100, 4).eval("y = y + 1e5 * (x0 - x1)")
    assert fitter("y ~ .", data, folds=5).deviance < 1.1 * sl.ols("y ~ .", data).deviance


def test_a_table_of_counts_chooses_as_its_cases_do(heart):
    cases = heart.assign(old=heart.age > 45)[["chd", "famhist", "old"]]
    table, expanded = cases.value_counts().reset_index(), sl.lasso("chd ~ .", cases)
    for fit in (sl.lasso("chd ~ .", table, freq="count"), sl.lasso("chd ~ famhist + old", table, freq=table["count"])):
        assert_allclose(fit.coef, expanded.coef, rtol=0.1)
        assert fit.cv_curve["cv_deviance"].min() == pytest.approx(expanded.cv_curve["cv_deviance"].min(), rel=0.02)
        assert "could not be scored" not in fit.summary()
        assert sl.cross_validate(fit, 2).log_loss > 0


def test_few_rows_rare_levels_and_rare_classes(heart, train):
    assert "8-fold" in sl.ridge("chd ~ ldl", heart.head(8)).summary()
    lone = heart.assign(site=np.where(heart.index == 0, "b", "a"))
    assert "1 held-out row could not be scored" in sl.lasso("chd ~ age + site", lone, folds=3).summary()
    rare = sl.lasso("y ~ x1 + x2", pd.concat([train[train.y.isin([1, 2])], train[train.y == 3][:1]]), folds=3)
    assert "1 held-out row could not be scored" in rare.summary() and list(rare.classes) == [1, 2, 3]
    assert "Fewer than two folds" in message(sl.lasso, "chd ~ age", heart, folds=heart.chd)


def test_cross_validation_chooses_lam_again_in_each_fold():
    data, folds = noise(60, 8, seed=3).eval("y = y + x0"), np.arange(60) % 3
    fits = [sl.lasso("y ~ .", data[folds != k], folds=4) for k in range(3)]
    errors = pd.concat([fit.predict(data[folds == k]) - data.y[folds == k] for k, fit in enumerate(fits)])
    whole = sl.lasso("y ~ .", data, folds=4)
    assert len({fit.lam for fit in fits}) == 3
    for fit in (whole, pickle.loads(pickle.dumps(whole))):
        assert sl.cross_validate(fit, folds).mse == pytest.approx((errors**2).mean())


def test_tune_and_compare_agree_with_cross_validate(heart):
    fits = {"lasso": sl.lasso(FORMULA, heart, folds=3), "step": sl.step(sl.logit("chd ~ .", heart))}
    table = sl.compare(fits, folds=3).table
    assert_allclose(table["log_loss"], [sl.cross_validate(fit, 3).log_loss for fit in fits.values()])
    tuned = sl.tune(sl.elastic_net(FORMULA, heart, lam=1), folds=3, lam=[0.3, 0.01], l1_ratio=[0, 1]).table
    fits = [sl.elastic_net(FORMULA, heart, lam=lam, l1_ratio=r) for lam, r in zip(tuned["lam"], tuned["l1_ratio"])]
    assert_allclose(tuned["cv_error"], [sl.cross_validate(fit, 3).error_rate for fit in fits])


def test_tune_repeats_a_search_in_each_fold():
    data = noise(80, 8, seed=3).eval("y = y > 0")
    stepped = {link: sl.step(sl.glm("y ~ .", data, family="binomial", link=link)) for link in ("logit", "cloglog")}
    tuned = sl.tune(stepped["logit"], folds=4, link=list(stepped)).table["cv_error"]
    assert_allclose(tuned, [sl.cross_validate(fit, 4).error_rate for fit in stepped.values()])
    assert tuned[0] > sl.cross_validate(sl.glm(stepped["logit"].formula, data, family="binomial"), 4).error_rate


def test_update_and_pickle(heart):
    fit = sl.lasso(FORMULA, heart.assign(secret="confidential"), folds=3)
    stored = pickle.dumps(fit)
    assert b"confidential" not in stored and str(pickle.loads(stored)) == str(fit)
    assert_allclose(pickle.loads(stored).path.at(0.05).coef, sl.lasso(FORMULA, heart, lam=0.05).coef)
    smaller = sl.lasso("chd ~ tobacco + ldl + famhist + obesity", heart[:300], folds=3)
    assert_allclose(fit.update(". ~ . - age", data=heart[:300]).coef, smaller.coef)
    assert_allclose(
        fit.path.update(l1_ratio=0).coef, sl.penalty_path(FORMULA, heart, l1_ratio=0, lam=fit.path.lam).coef
    )
    assert 'update(lam="cv")' in message(lambda: fit.update(lam=0.1).path)


def test_reports_tell_of_the_penalty_and_show_no_p_values(heart):
    fit = sl.lasso(FORMULA, heart, lam="cv_1se", folds=heart.index % 5)
    text = " ".join(str(fit).split())
    for words in ("lam = 0.06999 is the largest within one standard error", "5-fold", "At zero: obesity."):
        assert words in text
    assert fit.n_nonzero == 4 and "p-value" not in text and "Std. Error" not in text
    assert "30 largest" in sl.ridge("y ~ .", noise(20, 500), lam=1).summary()
    assert "does not vary" in sl.lasso("y ~ x0", noise(20, 1).assign(y=3.0), lam=1, family="gaussian").summary()


def test_the_path_plot_is_figure_4_13(heart):
    path = sl.penalty_path("chd ~ sbp + tobacco + ldl + famhist + obesity + alcohol + age", heart)
    ax, curves = sl.plot.path(path), path.standardized
    assert {text.get_text() for text in ax.texts} == set(curves)
    for line, text in zip(ax.lines[1:], ax.texts):
        assert_allclose(line.get_xydata(), np.c_[curves.abs().sum(axis=1), curves[text.get_text()]])
    assert_allclose(sl.plot.path(path, "lam").lines[1].get_xdata(), path.lam)
    assert len(sl.plot.path(sl.penalty_path("y ~ .", noise(30, 200))).texts) == 12


def test_the_cv_plot_marks_both_choices(heart):
    fit = sl.lasso(FORMULA, heart, folds=3)
    curve, bar, least, sparser = sl.plot.cv_curve(fit).lines
    assert_allclose(curve.get_ydata(), fit.cv_curve["cv_deviance"])
    assert bar.get_ydata()[0] == pytest.approx(fit.cv_curve.loc[fit.lam_min, ["cv_deviance", "se"]].sum())
    assert (least.get_xdata()[0], sparser.get_xdata()[0]) == (fit.lam_min, fit.lam_1se)


def test_a_group_lasso_fold_may_leave_a_factor_with_one_level(heart):
    data = heart.assign(rare=np.where(np.arange(len(heart)) == 7, "yes", "no"))
    options = {"folds": np.arange(len(data)) % 3}
    grouped = sl.group_lasso("chd ~ age + rare + ldl", data, **options)
    assert_allclose(grouped.cv_curve, sl.lasso("chd ~ age + rare + ldl", data, **options).cv_curve, rtol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_separated_classes_are_solved_where_the_loss_is_all_but_zero(seed):
    y = np.arange(20) % 4
    x = 5 * np.eye(4)[y] + np.random.default_rng(seed).normal(size=(20, 4))
    fit = sl.ridge("y ~ .", pd.DataFrame(x).add_prefix("x").assign(y=y), family="multinomial", lam=1e-10)
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    pull = z.T @ (np.eye(4)[y] - fit.predict_proba().to_numpy()) / 20
    assert_allclose(pull, 1e-10 * fit.standardized, atol=1e-13)
