"""What each plot draws, against numbers found another way."""

import re
import subprocess
import sys
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from fitters import CLASSIFIERS, message
from matplotlib.contour import ContourSet
from matplotlib.text import Text
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics

import statlin as sl
from statlin import plot
from statlin.core.model import model_of

X, LEVELS = "_x$^$<", ["$\\a$", "_b", "c<$_$"]  # a pair of dollar signs around any of these would not parse


@pytest.fixture
def odd(heart):
    data = heart.assign(g=np.array(LEVELS)[heart.index % 3], y=np.array(LEVELS)[heart.chd], w=heart.index % 4)
    data.loc[::9, "ldl"] = np.nan
    return data.rename(columns={"age": X}).set_axis([f"$^${i}" for i in heart.index])


def two(data, fitter=sl.logit, **options):
    return fitter(f"y ~ `{X}` + ldl", data, freq="w", **options)


PLOTS = {
    "binned_residuals": lambda d: (two(d), X),
    "boundaries": lambda d: ({LEVELS[0]: two(d), LEVELS[1]: two(d, sl.qda)},),
    "calibration": lambda d: (two(d),),
    "canonical": lambda d: (sl.lda("g ~ sbp + ldl + obesity", d),),
    "chains": lambda d: (sl.impute(d[["ldl", X]], m=2, iterations=2),),
    "confusion": lambda d: (two(d),),
    "costs": lambda d: ({LEVELS[0]: two(d)},),
    "cv_curve": lambda d: (two(d, sl.lasso),),
    "decision_curve": lambda d: ({LEVELS[0]: sl.net_benefit(d.y, two(d).fitted)},),
    "densities": lambda d: (sl.qda(f"g ~ `{X}`", d),),
    "gains": lambda d: ({LEVELS[0]: two(d)},),
    "influence": lambda d: (two(d),),
    "lift": lambda d: (two(d),),
    "links": lambda d: (),
    "losses": lambda d: (),
    "margins": lambda d: (two(d, sl.margin_classifier),),
    "nomogram": lambda d: (sl.logit(f"y ~ `{X}` * g", d),),
    "objective": lambda d: (two(d, sl.margin_classifier),),
    "odds_ratios": lambda d: (sl.multinomial(f"g ~ `{X}` * y", d),),
    "path": lambda d: (two(d, sl.penalty_path),),
    "precision_recall": lambda d: (sl.lda("g ~ ldl", d),),
    "probability": lambda d: (sl.logit("y ~ g + ldl", d), "g"),
    "profile": lambda d: (sl.logit("y ~ g", d), f"g[{LEVELS[2]}]"),
    "projection": lambda d: (two(d, sl.lda),),
    "random_effects": lambda d: (sl.mixed("ldl ~ sbp + (1 | g)", d),),
    "ratio_curve": lambda d: (two(d), X),
    "regions": lambda d: (two(d, sl.qda),),
    "roc": lambda d: (sl.lda("g ~ ldl", d),),
    "subgroups": lambda d: (sl.subgroups(two(d), X, by="g"),),
    "subsets": lambda d: (two(d, sl.best_subset),),
    "tuning": lambda d: (sl.tune(two(d, sl.rda), d, alpha=[0, 1]),),
}


@pytest.mark.parametrize("name", sorted(set(plot.__all__) - {"diagnostics"}))
def test_a_plot_draws_on_the_given_axes_and_refuses_the_wrong_things(name, odd):
    draw, arguments = getattr(plot, name), PLOTS[name](odd)
    assert "ax=" in message(draw, *arguments, ax="left")
    if arguments:
        assert re.search("needs|takes", message(draw, odd, *arguments[1:]))
    assert not plt.get_fignums()
    figure, (other, ax) = plt.subplots(1, 2)
    assert draw(*arguments, ax=ax) is ax and ax.has_data() and not other.has_data()
    assert ax.get_xlabel() or name == "nomogram"  # its rulers have their own scales
    figure.draw_without_rendering()
    assert plt.get_fignums() == [figure.number]
    assert not any(
        "$" in text.get_text().replace("\\$", "") for text in ax.findobj(Text) if "mathdefault" not in text.get_text()
    )


def test_importing_statlin_does_not_import_matplotlib():
    subprocess.run(
        [sys.executable, "-c", "import sys, statlin.plot; assert 'matplotlib' not in sys.modules"], check=True
    )


def legend(ax):
    return [text.get_text().replace("\\$", "$") for text in ax.get_legend().get_texts()]


def test_forest_plot(heart):
    ax = plot.odds_ratios(sl.logit("chd ~ famhist + age", heart), per={"age": 10}, level=0.9)
    other = smf.logit("chd ~ famhist + age", heart).fit(disp=0)
    expected = np.exp(np.c_[other.params, other.conf_int(0.1)][1:] * [[1], [10]])
    assert_allclose(ax.lines[2].get_xdata(), expected[:, 0])
    assert_allclose(np.array(ax.collections[0].get_segments())[:, :, 0], expected[:, 1:])
    assert [label.get_text() for label in ax.get_yticklabels()] == [
        "famhist",
        "    Absent",
        "    Present",
        "age (per 10)",
    ]
    assert [text.get_text() for text in ax.texts][:4] == ["Events/n", "64/270", "96/192", "160/462"]


def test_separated_and_redundant_columns(heart):
    data = heart.assign(sure=(heart.chd == 1) & (heart.age > 58), twice=2 * heart.age)
    with pytest.warns(sl.SeparationWarning):
        fit = sl.logit("chd ~ age + twice + ldl + sure", data)
    with pytest.warns(sl.StatlinWarning, match="cannot determine"):
        figures = [text.get_text() for text in plot.odds_ratios(fit, counts=False).texts]
    assert figures[1:3] == ["not determined"] * 2 and figures[-1] == "inf (separated)"
    assert (plot.probability(fit, "ldl", by="sure").lines[1].get_ydata() == 1).all()
    assert "redundant twice" in message(plot.probability, fit, "age")
    assert "redundant twice" in message(plot.regions, fit, "age", "ldl")


def test_probability_has_the_band_of_statsmodels(heart):
    ax = plot.probability(sl.logit("chd ~ bs(age, df=4) + famhist + ldl", heart), "age", by="famhist")
    age, drawn = ax.lines[1].get_data()
    new = pd.DataFrame({"age": age, "famhist": "Present", "ldl": heart.ldl.median()})
    other = smf.logit("chd ~ bs(age, df=4) + famhist + ldl", heart).fit(disp=0).get_prediction(new)
    assert_allclose(drawn, other.predicted, rtol=1e-6)
    band = pd.DataFrame(ax.collections[1].get_paths()[0].vertices).groupby(0)[1].agg(["min", "max"])
    assert_allclose(band, other.conf_int(), rtol=1e-6)
    assert legend(ax) == ["Absent", "Present"]


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_regions_and_curves_agree_with_predictions(name, heart):
    options = {} if name in ("one_vs_rest", "multinomial", "ordinal") else {"event": 0}
    fit = CLASSIFIERS[name]("chd ~ age + ldl", heart, **options)
    ax = plot.regions(fit)
    image = ax.images[0]
    age, ldl = np.meshgrid(*(np.linspace(*ends, 220) for ends in (ax.get_xlim(), ax.get_ylim())))
    predicted = fit.predict(pd.DataFrame({"age": age.ravel(), "ldl": ldl.ravel()}))
    colours = np.array(
        [
            points.get_facecolor()[0, :3]
            for points in ax.findobj(
                lambda a: hasattr(a, "get_sizes") and a in ax.collections and len(a.get_offsets()) > 1
            )
        ]
    )
    assert_allclose(image.cmap(image.norm(image.get_array()))[..., :3].reshape(-1, 3), colours[predicted.astype(int)])
    age, drawn = plot.probability(fit, "age").lines[0].get_data()
    new = pd.DataFrame({"age": age, "ldl": heart.ldl.median()})
    assert_allclose(
        drawn,
        fit.predict_proba(new)[fit.event]
        if model_of(fit).estimates.outcome.has_probabilities
        else fit.decision_function(new),
    )


def test_a_boundary_is_where_the_log_odds_are_zero_even_if_steep():
    truth = sl.gaussian_bayes([[0, 0], [30, 10]], 1)
    (outline,) = plot.boundaries(truth).findobj(ContourSet)
    assert_allclose(outline.get_paths()[0].vertices @ [30, 10], 500)


def test_an_ellipse_holds_95_percent(heart):
    ax = plot.regions(sl.qda("chd ~ age + ldl", heart))
    for line, (_, rows) in zip(ax.lines, heart.groupby("chd")[["age", "ldl"]], strict=True):
        gap = line.get_xydata() - rows.mean().to_numpy()
        assert_allclose((gap @ np.linalg.inv(rows.cov()) * gap).sum(axis=1), stats.chi2.ppf(0.95, 2))


def test_eleven_classes_in_canonical_coordinates(train):
    fit = sl.lda("y ~ .", train)
    ax, scores = plot.canonical(fit, 1, 3), fit.transform().iloc[:, [0, 2]]
    for k, points, centre in zip(range(1, 12), ax.collections[::2], ax.collections[1::2], strict=True):
        assert_allclose(points.get_offsets(), scores[train.y == k], atol=1e-9)
        assert_allclose(centre.get_offsets()[0], scores[train.y == k].mean(), atol=1e-9)
    assert len({tuple(points.get_facecolor()[0]) for points in ax.collections[::2]}) == 11
    assert len({points.get_paths()[0].vertices.tobytes() for points in ax.collections[::2]}) == 11


def test_reduced_rank_regions_are_those_of_the_nearest_centroid(train):
    fit = sl.lda("y ~ .", train, rank=2)
    ax = plot.regions(fit)
    grid = np.dstack(np.meshgrid(*(np.linspace(*ends, 220) for ends in (ax.get_xlim(), ax.get_ylim()))))
    nearest = ((grid[:, :, None] - fit.centroids.to_numpy()[:, :2]) ** 2).sum(axis=-1).argmin(axis=-1)
    assert_allclose(ax.images[0].get_array(), nearest)


def test_many_rows_are_all_counted_but_not_all_drawn():
    data = sl.gaussian_bayes([[0, 0], [1, 1]], 1).simulate(150_000)
    fit = sl.fisher_discriminant("y ~ .", data)
    for k, bars in enumerate(plot.projection(fit).patches):
        heights, edges, _ = bars.get_data()
        places = (data[["x1", "x2"]] @ fit.direction)[data.y == k].clip(edges[0], edges[-1])
        assert_allclose(heights, np.histogram(places, edges)[0])
    assert sum(len(points.get_offsets()) for points in plot.regions(fit).collections[1:]) == 3000
    assert len(plot.roc(fit).lines[0].get_xdata()) <= 2001


def test_densities_cross_at_the_boundary_and_shade_the_error():
    ax = plot.densities(sl.gaussian_bayes([[0], [2]], 1, [0.7, 0.3]))
    x, height = ax.lines[1].get_data()
    boundary = 1 + np.log(7 / 3) / 2
    assert_allclose(height, 0.3 * stats.norm.pdf(x, 2))
    assert ax.lines[2].get_xdata()[0] == pytest.approx(boundary, abs=0.005)
    u, v = ax.collections[0].get_paths()[0].vertices.T
    error = 0.7 * stats.norm.sf(boundary) + 0.3 * stats.norm.cdf(boundary, 2)
    assert abs(np.trapezoid(v, u)) == pytest.approx(error, abs=1e-4)


def test_curves_and_costs(heart):
    curve = sl.roc(heart.chd, heart.age // 3)
    fpr, tpr, _ = metrics.roc_curve(heart.chd, heart.age // 3, drop_intermediate=False)
    ax = plot.roc({"_age": curve})
    assert_allclose(ax.lines[0].get_data(), [fpr, tpr])
    assert legend(ax) == [f"_age: AUC {metrics.auc(fpr, tpr):.3f}"]
    precision = 0.1 * tpr[1:] / (0.1 * tpr[1:] + 0.9 * fpr[1:])
    assert_allclose(plot.precision_recall(curve, prevalence=0.1).lines[0].get_xydata()[1:], np.c_[tpr[1:], precision])
    ratios, drawn = plot.costs(curve).lines[0].get_data()
    assert_allclose(drawn, [(302 * fpr + 160 * r * (1 - tpr)).min() / min(302, 160 * r) for r in ratios])


def test_confusion(train, test):
    fit = sl.lda("y ~ .", train)
    ax, counts = plot.confusion(fit.evaluate(test)), metrics.confusion_matrix(test.y, fit.predict(test))
    assert {text.get_position()[::-1]: int(text.get_text()) for text in ax.texts} == dict(np.ndenumerate(counts))


def test_tuning_sorts_its_grid_and_rings_the_best(train, test):
    ax = plot.tuning(sl.tune(sl.lda("y ~ .", train), test, rank=[10, 1, 2], metric="error_rate"))
    assert_allclose(ax.lines[0].get_xydata()[1:], [[2, 227 / 462], [10, 257 / 462]])
    assert_allclose(ax.collections[0].get_offsets(), [[2, 227 / 462]])


def test_diagnostics(heart):
    fit = sl.logit("chd ~ age + ldl", heart)
    other = smf.logit("chd ~ age + ldl", heart).fit(disp=0)
    rows = heart.assign(p=other.predict(), residual=other.resid_response)
    groups = rows.groupby(pd.qcut(rows.p, 5), observed=True)[["p", "chd", "residual"]].mean()
    assert_allclose(plot.calibration(fit, groups=5).lines[1].get_xydata(), groups[["p", "chd"]])
    assert_allclose(
        plot.binned_residuals(fit, bins=5).collections[1].get_offsets(), groups[["p", "residual"]], atol=1e-9
    )
    ax, influence = plot.influence(fit), other.get_influence()
    order = np.argsort(-influence.cooks_distance[0])
    assert [text.get_text() for text in ax.texts] == [str(i) for i in order[:3]]
    assert_allclose(ax.collections[0].get_offsets()[:, 0], influence.hat_matrix_diag[order], rtol=1e-6)


def test_profile(heart):
    values, rises = plot.profile(sl.logit("chd ~ age + ldl", heart), "ldl").lines[0].get_data()
    best = smf.logit("chd ~ age + ldl", heart).fit(disp=0).llf
    held = [smf.logit("chd ~ age", heart, offset=value * heart.ldl).fit(disp=0).llf for value in values[::10]]
    assert_allclose(rises[::10], 2 * (best - np.array(held)), atol=1e-6)


def test_losses_links_margins_and_the_objective(odd):
    m, logistic = plot.losses().lines[1].get_data()
    assert_allclose(logistic, np.log2(1 + np.exp(-m)))
    eta, probit = plot.links().lines[1].get_data()
    assert_allclose(probit, stats.norm.cdf(eta))
    fit, rows = two(odd, sl.margin_classifier, lam=0.1), odd.dropna()
    assert plot.margins(fit).patches[0].get_data().values.sum() == rows.w.sum()
    loss, total, _ = plot.objective(fit).lines
    margins = (2 * rows.chd - 1) * (fit.coef.iloc[0] + rows[[X, "ldl"]] @ fit.coef.to_numpy()[1:])
    assert_allclose(loss.get_xydata()[40], [2, np.average(np.log1p(np.exp(-2 * margins)), weights=rows.w)])
    assert total.get_xdata()[total.get_ydata().argmin()] == 1


def test_bad_options_are_named_and_leave_no_figure(heart, train):
    fit, lda = sl.logit("chd ~ age + ldl + famhist", heart), sl.lda("y ~ .", train)
    for words, call in [
        ("Did you mean 'age'", partial(plot.probability, fit, "agee")),
        ("both are", partial(plot.probability, fit, "age", by="age")),
        ("level", partial(plot.probability, fit, "age", level=95)),
        ("name of a predictor", partial(plot.probability, fit, heart.age)),
        ("x= and y=", partial(plot.regions, fit)),
        ("x= and y=", partial(plot.regions, fit, "age")),
        ("factor", partial(plot.regions, fit, "age", "famhist")),
        ("contours=", partial(plot.regions, fit, "age", "ldl", contours=True)),
        ("no complete row", partial(plot.regions, lda, data=train[:0])),
        ("at most 10", partial(plot.canonical, lda, 1, 11)),
        ("bins", partial(plot.projection, lda, bins=0)),
        ("labelled", partial(plot.influence, fit, labelled=-1)),
        ("prevalence", partial(plot.costs, fit, prevalence=1)),
        ("nothing to plot", partial(plot.roc, {})),
        ("'huber'", partial(plot.losses, ["hinge", "huber"])),
    ]:
        assert words in message(call)
    assert not plt.get_fignums()


def test_curves_of_different_events_are_refused(heart):
    fits = {"a": sl.logit("chd ~ age", heart), "b": sl.lda("chd ~ age", heart, event=0)}
    assert "Fit 'b' with event=1" in message(plot.lift, fits)
    assert len(plot.lift(fits | {"b": fits["b"].update(event=1)}).lines) == 3


def test_the_diagnostics_of_an_ordinal_fit_run_along_the_mean_class(heart):
    fit = sl.ordinal("cut(sbp, c(0, 125, 145, 300)) ~ age", heart)
    points = plot.diagnostics(fit)[0, 0].collections[0].get_offsets()
    assert_allclose(points, np.c_[fit.predict_proba() @ [0, 1, 2], fit.residuals("quantile")])
    assert "calibration" in message(plot.binned_residuals, fit)


def test_calibration_curves_of_several_fits_are_on_the_rows_that_all_score(heart):
    fits = {"a": sl.logit("chd ~ age", heart), "b": sl.logit("chd ~ age + ldl", heart)}
    new = heart.assign(ldl=heart.ldl.mask(heart.sbp > 140))
    ax = plot.calibration(fits, new)
    assert legend(ax) == ["a", "b"]
    assert_allclose(ax.lines[1].get_xydata(), fits["a"].calibration(new.dropna()).curve[["predicted", "observed"]])
