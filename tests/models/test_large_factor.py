"""One large factor is eliminated. Every number must be what the dense columns give."""

import pickle
import warnings
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from fitters import message
from numpy.testing import assert_allclose

import statlin as sl
from statlin.core.model import model_of
from statlin.design import layout
from statlin.numerics.large_factor import covariance

pytestmark = pytest.mark.filterwarnings("ignore::statlin.StatlinWarning")


def grouped(levels=30, size=25, seed=0):
    random = np.random.default_rng(seed)
    n = levels * size
    g = random.permutation(np.arange(n) % levels)
    effect = random.normal(0, 0.5, levels)[g]
    data = pd.DataFrame(
        {"g": [f"g{k:06}" for k in g], "x": random.normal(5, 1, n) + effect, "z": random.normal(size=n)}
    )
    data["h"], data["k"] = random.choice(list("abc"), n), random.choice(list("ABCDEFGHIJKLMNOPQRSTU"), n)
    eta = effect + 0.5 * (data.x - 5) - 0.4 * data.z
    cluster = random.integers(0, 60, n)
    return data.assign(
        y=(random.logistic(size=n) < eta) * 1,
        count=random.poisson(np.exp(eta)),
        amount=random.gamma(3, np.exp(eta) / 3),
        w=random.uniform(0.5, 2, n),
        copies=random.integers(1, 4, n),
        cluster=cluster,
        stratum=cluster % 4,
        of_level=np.cos(g),
    )


DATA = grouped()


@contextmanager
def large_from(levels):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layout, "LARGE_FROM", levels)
        patch.setattr(covariance, "FEW", 10)
        layout.lay_out.cache_clear()
        yield
    layout.lay_out.cache_clear()


@pytest.fixture(autouse=True)
def thirty_levels_are_many():
    with large_from(25):
        yield


def both(formula, data=DATA, family="binomial", **options):
    """The fit by elimination, and the fit to the dense columns."""
    large = sl.glm(formula, data, family=family, **options)
    with large_from(10**6):
        dense = sl.glm(formula, data, family=family, **options)
    assert model_of(large).design.layout.large_factor and not model_of(dense).design.layout.large_factor
    return large, dense


def same(ours, theirs, rtol=1e-6):
    """Every row and column of our table is in theirs, with the same numbers."""
    theirs = theirs.loc[ours.index]
    if isinstance(ours, pd.DataFrame):
        ours = ours.select_dtypes("number")
        theirs = theirs[ours.columns]
    assert_allclose(ours.astype(float), theirs.astype(float), rtol=rtol, atol=1e-8)


ERRORS = [
    {},
    {"cov": "HC1", "freq": "copies"},
    {"cov": "HC3"},
    {"cluster": "cluster"},
    {"cluster": "g"},
    {"sampling_weights": "w", "strata": "stratum"},
    {"sampling_weights": "w", "strata": "stratum", "cluster": "cluster"},
]


@pytest.mark.parametrize("options", ERRORS, ids=str)
def test_every_kind_of_standard_error(options):
    large, dense = both("y ~ x + g + h * z", **options)
    same(large.tidy(), dense.tidy())
    same(large.vcov, dense.vcov)
    same(large.augment(DATA.head(40)), dense.augment(DATA.head(40)))
    same(large.marginal_effects(), dense.marginal_effects())
    same(large.odds_ratios(), dense.odds_ratios())
    same(large.drop1(test="wald"), dense.drop1(test="wald"))
    pair = {"g": "g000003", "x": 6}, {"g": "g000007", "x": 5}
    same(large.contrast(*pair), dense.contrast(*pair))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + z + g + k", {"link": "probit"}),
        ("count ~ 0 + g + x + offset(z / 4)", {"family": "poisson"}),
        ("count ~ g + ns(x, 3)", {"family": "quasipoisson", "ref": {"g": "g000011"}}),
        ("amount ~ x + g", {"family": "gamma", "link": "log"}),
        ("amount ~ x + g", {"family": "gamma"}),
        ("amount ~ x + z + g", {"family": "gaussian", "weights": "w"}),
        ("amount ~ g + x + I(x + z / 1e5)", {"family": "gaussian"}),
        ("y ~ g + x + of_level + I(2 * x)", {}),
        ("y ~ g", {}),
    ],
)
def test_families_and_formulas(formula, options):
    large, dense = both(formula, **options)
    same(large.tidy(), dense.tidy())
    same(large.glance(), dense.glance())
    same(large.influence(), dense.influence(), rtol=1e-5)
    same(large.drop1(), dense.drop1())
    same(large.anova(), dense.anova())
    assert list(large.aliased) == list(dense.aliased)


def test_profiles_inflation_and_checks():
    large, dense = both("y ~ x + z + h + g")
    listed = ["(Intercept)", "x", "z", "h[b]"]
    same(large.confint(method="profile").loc[listed], dense.confint(method="profile"), rtol=1e-5)
    same(large.vif(), dense.vif())
    assert large.wald_test("g").statistic == pytest.approx(dense.wald_test("g").statistic)
    assert large.wald_test("x = g[g000002]").statistic == pytest.approx(dense.wald_test("x = g[g000002]").statistic)
    topics = ["Collinearity", "Curvature", "Influential rows", "Calibration"]
    assert large.check().table.loc[topics].equals(dense.check().table.loc[topics])
    smaller = both("y ~ I(x + z) + g")
    assert sl.lr_test(smaller[0], large).p == pytest.approx(sl.lr_test(smaller[1], dense).p)


def test_a_column_that_is_constant_within_levels_is_the_one_left_out():
    fit = sl.logit("y ~ of_level + x + g", DATA)
    assert list(fit.aliased) == ["of_level"]
    assert fit.coef["x"] == pytest.approx(sl.logit("y ~ x + g", DATA).coef["x"])


@pytest.mark.parametrize("alike", [["g000004", "g000009"], ["g000000", "g000009"]])
@pytest.mark.parametrize("options", [{}, {"cluster": "cluster"}])
def test_levels_whose_outcomes_are_all_alike(alike, options):
    data = DATA.assign(y=DATA.y.mask(DATA.g == alike[0], 0).mask(DATA.g == alike[1], 1))
    with pytest.warns(sl.SeparationWarning, match="in 2 levels of g .* all alike"):
        large, dense = both("y ~ x + z + g", data, **options)
    same(large.tidy(), dense.tidy())
    same(large.glance(), dense.glance())
    same(large.augment(data), dense.augment(data))
    same(large.marginal_effects(), dense.marginal_effects())


@pytest.mark.parametrize("column", ["y * (z > 1.5)", "(g == 'g000004') * z", "(g == 'g000006') * (2 * y - 1) * w"])
def test_separation_by_the_other_columns(column):
    data = DATA.assign(y=DATA.y.mask(DATA.g == "g000004", 0))
    data["u"] = data.eval(column, engine="python").astype(float)
    large, dense = both("y ~ x + u + g", data)
    assert large.deviance == pytest.approx(dense.deviance)
    others = large.coef.index.difference(["g[g000004]"])
    same(large.coef[others], dense.coef)
    same(large.se, dense.se)
    same(large.fitted, dense.fitted)
    new = data[data.g != "g000004"].head(60).assign(u=np.tile([0, 0.1, -3], 20))
    same(large.predict_proba(new), dense.predict_proba(new))


def test_complete_separation_is_named():
    with pytest.raises(sl.SeparationError, match="g predicts"):
        sl.logit("I(of_level > 0) ~ x + g", DATA)


@pytest.mark.parametrize("options", [{}, {"cov": "HC3"}, {"cluster": "cluster"}])
def test_a_stored_model(options, tmp_path):
    fit = sl.logit("y ~ x + g", DATA.assign(y=DATA.y.mask(DATA.g == "g000004", 0)), **options)
    fit.save(tmp_path / "fit.json")
    for copy in (sl.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert str(copy) == str(fit)
        same(copy.tidy(), fit.tidy(), rtol=1e-12)
        same(copy.augment(DATA), fit.augment(DATA), rtol=1e-12)
        same(copy.contrast({"g": "g000002"}, {"g": "g000000"}), fit.contrast({"g": "g000002"}, {"g": "g000000"}))


def test_resampling_and_selection():
    large = sl.logit("y ~ x + z + w + g", DATA)
    ours = sl.cross_validate(large, folds=3).log_loss, sl.step(large).formula
    with large_from(10**6):
        dense = sl.logit("y ~ x + z + w + g", DATA)
        assert ours == (pytest.approx(sl.cross_validate(dense, folds=3).log_loss), sl.step(dense).formula)


def test_a_dask_frame():
    dd = pytest.importorskip("dask.dataframe")
    fits = [sl.logit("y ~ x + g", data, cluster="cluster") for data in (dd.from_pandas(DATA, 2), DATA)]
    same(fits[0].tidy(), fits[1].tidy())


def test_twelve_thousand_levels_stay_short():
    data = grouped(levels=12_000, size=3)
    fit = sl.ols("amount ~ x + z + g", data)
    within = data[["amount", "x", "z"]] - data.groupby("g")[["amount", "x", "z"]].transform("mean")
    assert_allclose(fit.coef[["x", "z"]], np.linalg.lstsq(within[["x", "z"]], within.amount)[0])
    assert len(str(fit).splitlines()) < 20 and "12,000 levels of g" in str(fit)
    assert list(fit.marginal_effects().index) == ["x", "z"]
    assert len(fit.interpret().splitlines()) == 3
    assert len(str(sl.coef_table({"Within": fit})).splitlines()) < 25
    assert "GB" in message(getattr, fit, "vcov")
    assert "up to 5,000" in message(sl.multinomial, "h ~ g", data)


def test_few_rows_for_each_level_are_said_to_bias_the_slopes():
    with warnings.catch_warnings(action="ignore"):
        few, many = (sl.logit("y ~ x + g", grouped(size=size)) for size in (4, 25))
    assert "sl.conditional_logit with strata(g), or sl.mixed with (1 | g)" in " ".join(str(few).split())
    assert few.check().table.attention["Cases per level"]
    assert "biased" not in str(many)


def test_the_bootstrap_keeps_resamples_that_lack_the_first_level():
    data = grouped(levels=320, size=4)
    fit = sl.ols("amount ~ x + z + g", data, cluster="g")
    boot = sl.bootstrap(fit, 40)
    assert boot.n_failed == 0 and boot.table.index.tolist() == ["x", "z"]
    assert_allclose(boot.table["se"], fit.se[["x", "z"]], rtol=0.4)


def test_what_would_list_every_level_is_refused_at_once(monkeypatch):
    data = grouped(levels=2_100, size=2)
    fit = sl.ols("amount ~ x + g", data)
    monkeypatch.setattr("statlin.design.rows.MOST_WRITTEN_CELLS", 1_000_000)
    assert "Give fewer rows" in message(fit.model_matrix)
    assert fit.model_matrix(data.head()).shape == (5, 2_101)
    assert "2,000 rows" in message(fit.points)


def test_a_firth_report_profiles_only_what_it_lists():
    fit = sl.logit("y ~ x + g", grouped(levels=51, size=6), method="firth")
    report = str(fit)
    assert "The 51 levels of g are not listed" in report and "g[" not in report
    lower, upper = np.exp(fit.confint().loc["x"])
    assert f"{lower:.3f} to {upper:.3f}" in report


@pytest.mark.filterwarnings("error")
def test_clustering_by_the_large_factor_is_no_cause_for_a_warning():
    data = grouped(levels=320, size=4)
    data["x"] -= data.groupby("g")["x"].transform("mean")  # so that the levels' sandwich variances are zero
    fit = sl.ols("amount ~ x + g", data, cluster="g")
    assert fit.se.dropna().index.tolist() == ["x"]
    assert "The clusters are the levels of g" in str(fit)
