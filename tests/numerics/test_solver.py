"""The Newton loop on the paths that small clean data never take: tall data, bad conditioning and separation."""

import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from fitters import message
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from sklearn.datasets import load_iris

import statlin as sl
from statlin.numerics import threads
from statlin.numerics.losses.families import FAMILIES
from statlin.numerics.losses.margin_losses import NAMES, Margin


def tall(n=40_000, intercept=-0.5):
    random = np.random.default_rng(1)
    data = pd.DataFrame(random.normal(3, 2, (n, 4)), columns=list("stuv"))
    data["g"], data["h"] = (np.char.add("L", random.integers(0, k, n).astype(str)) for k in (14, 6))
    eta = intercept + 0.4 * (data.s - 3) - 0.3 * (data.t - 3) + 0.5 * (data.g == "L3")
    return data.assign(y=(random.logistic(size=n) < eta).astype(int), count=random.poisson(np.exp(eta / 2)))


@pytest.mark.parametrize(
    ("right", "data"),
    [
        ("s + t + u + v", tall()),
        ("s + t + u + v", tall().sort_values("y")),
        ("s + t + u + v", tall(intercept=-7)),
        ("s + t + rare", tall().assign(rare=lambda d: d.index % 4001 == 17, y=lambda d: d.y.mask(d.index == 17, 1))),
        ("s + t", tall().assign(s=lambda d: d.s.where(d.index != 77, 1e5), y=lambda d: d.y.mask(d.index == 77, 1))),
        ("g * s + h + t", tall()),
        ("g * h + s", tall(15_000)),
    ],
    ids=["plain", "sorted", "rare events", "rare level", "outlier", "coded", "coded cells"],
)
@pytest.mark.filterwarnings("ignore:overflow", "ignore:divide")
def test_tall_data_agree_with_statsmodels(right, data):
    fit, peer = sl.logit(f"y ~ {right}", data), smf.logit(f"y ~ {right}", data).fit(disp=False, tol=1e-12, maxiter=99)
    assert_allclose(np.sort(fit.coef), np.sort(peer.params), rtol=1e-7)
    assert_allclose(np.sort(fit.se), np.sort(peer.bse), rtol=1e-6)


def test_codes_give_the_leverage_and_sandwich_of_dense_columns():
    data = tall(3000)
    fit = sl.glm("count ~ g * s + h", data, family="poisson", cov="HC0")
    peer = smf.glm("count ~ g * s + h", data, family=sm.families.Poisson())
    assert_allclose(np.sort(fit.se), np.sort(peer.fit(cov_type="HC0", tol=1e-12).bse), rtol=1e-6)
    assert_allclose(fit.influence()["leverage"], peer.fit(tol=1e-12).get_hat_matrix_diag(), rtol=1e-5)


def test_clusters_that_span_blocks():
    data = tall(70_000).assign(school=lambda d: d.index % 977)
    peer = smf.ols("s ~ t + y", data).fit(cov_type="cluster", cov_kwds={"groups": data.school})
    assert_allclose(sl.ols("s ~ t + y", data, cluster="school").se, peer.bse, rtol=1e-8)


def test_the_number_of_threads_changes_nothing(monkeypatch):
    data, found = tall(150_000), []
    for cores in (1, 3):
        monkeypatch.setattr(threads, "CORES", cores)
        found.append(sl.logit("y ~ s + t + g", data).coef.tolist())
    assert found[0] == found[1]


@pytest.mark.parametrize(
    "loss", [kind(link) for kind in FAMILIES.values() for link in kind.convex] + [*map(Margin, NAMES)], ids=repr
)
def test_derivatives(loss):
    eta, y, h = (
        np.array([[0.3, 0.8, 1.7]]),
        np.array([1.0, 2, 4] if hasattr(loss, "power") and loss.name != "binomial" else [0.0, 1, 1]),
        1e-6,
    )
    above, below, (_, score, curvature) = (loss.rowwise(eta + step, y) for step in (h, -h, 0))
    assert_allclose(score, (below[0] - above[0]) / (2 * h), atol=1e-6)
    assert_allclose(curvature, (below[1] - above[1]) / (2 * h), atol=1e-6)


def test_least_squares_on_a_raw_polynomial_agrees_with_exact_arithmetic():
    x, y = np.arange(20, 61), np.random.default_rng(0).integers(0, 100, 41)
    rows = [[Fraction(int(v)) ** k for k in range(8)] + [Fraction(int(w))] for v, w in zip(x, y)]
    system = np.array(rows).T[:8] @ np.array(rows)
    for i in range(8):
        system[i] /= system[i, i]
        system[np.arange(8) != i] -= np.outer(system[np.arange(8) != i, i], system[i])
    fit = sl.ols("y ~ poly(x, 7, raw = TRUE)", pd.DataFrame({"x": x, "y": y}))
    assert_allclose(fit.coef, system[:, 8].astype(float), rtol=1e-8)


@pytest.mark.parametrize("fitter", [sl.logit, sl.multinomial, sl.lda, sl.qda])
def test_nearly_collinear_columns(fitter, heart):
    data = heart.assign(year=heart.age + 1950, twice=heart.ldl * 2)
    raw = fitter("chd ~ ldl + twice + year + I(year^2) + I(year^3)", data)
    assert list(raw.aliased) == ["twice"]
    assert_allclose(raw.predict_proba(data), fitter("chd ~ ldl + poly(age, 3)", data).predict_proba(), atol=1e-7)


def test_gradient_descent_reaches_the_same_answer(heart):
    newton = sl.logit("chd ~ . + I(age^2)", heart)
    descent = newton.update(solver="gradient")
    assert_allclose(descent.coef, newton.coef, rtol=1e-6)
    assert len(descent.history) > 5 * len(newton.history) and (descent.history.diff().dropna() < 1e-9).all()


def separated_rows(x, y):
    """By linear programming, the rows that some direction fits perfectly."""
    signed, (n, p) = x * (2 * y - 1)[:, None], x.shape
    bounds = [(None, None)] * p + [(0, 1)] * n
    return linprog(np.r_[np.zeros(p), -np.ones(n)], np.c_[-signed, np.eye(n)], np.zeros(n), bounds=bounds).x[p:] > 0.5


@settings(max_examples=150)
@given(seed=st.integers(0, 2**31), n=st.integers(8, 40), link=st.sampled_from(["logit", "probit", "cloglog"]))
def test_separation_is_found_exactly_when_linear_programming_finds_it(seed, n, link):
    random = np.random.default_rng(seed)
    x = np.c_[random.integers(0, 2, (n, 3)), random.integers(-2, 3, n), random.normal(size=n) * 100]
    y = np.r_[0, 1, random.logistic(size=n - 2) < x[2:, :4] @ random.normal(0, 1.5, 4)]
    apart, data = separated_rows(np.c_[np.ones(n), x], y), pd.DataFrame(x).add_prefix("x").assign(y=y)
    if apart.all():
        with pytest.raises(sl.SeparationError):
            sl.glm("y ~ .", data, family="binomial", link=link)
        return
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = sl.glm("y ~ .", data, family="binomial", link=link)
    assert [w.category for w in caught] == [sl.SeparationWarning] * bool(apart.any())
    assert list(np.isinf(fit.decision_function())) == list(apart)
    assert_allclose(fit.fitted[~apart], fit.update(data=data[~apart]).fitted, atol=1e-6)


def test_the_limit_when_the_reference_level_is_separated(heart):
    data = heart.assign(g=np.where((heart.age < 20) & (heart.chd == 0), "a", np.where(heart.sbp > 130, "b", "c")))
    with pytest.warns(sl.SeparationWarning, match="firth"):
        fit = sl.logit("chd ~ g + ldl", data)
    rest = sl.logit("chd ~ g + ldl", data[data.g != "a"])
    assert list(fit.coef[:3]) == [-np.inf, np.inf, np.inf] and fit.deviance == pytest.approx(rest.deviance)
    assert_allclose(fit.contrast({"g": "c"}, {"g": "b"})[["estimate", "se"]], [rest.coef["g[c]"], rest.se["g[c]"]])
    ends = fit.confint(method="profile")
    assert_allclose(ends.loc["ldl"], rest.confint(method="profile").loc["ldl"], rtol=1e-6)
    held = sl.logit("chd ~ I(g == 'c') + ldl + offset(t * (g != 'a'))", data, env={"t": ends.loc["g[b]", "lower"]})
    assert held.deviance - fit.deviance == pytest.approx(3.841459, abs=1e-5) and ends.loc["g[b]", "upper"] == np.inf
    for report in (fit, fit.check(), fit.interpret(), sl.odds_table(fit)):
        assert "separation" in str(report)
    assert fit.drop1().loc["ldl", "statistic"] == pytest.approx(rest.drop1().loc["ldl", "statistic"])
    assert np.isfinite(fit.update(method="firth").confint()).all(axis=None)


def test_separation_in_tall_data():
    data = tall().assign(y=lambda d: d.y.where(d.h != "L4", 0), count=lambda d: d["count"].where(d.h != "L4", 0))
    for family, y in (("binomial", "y"), ("poisson", "count")):
        with pytest.warns(sl.SeparationWarning, match=r"h\[L4\]"):
            fit = sl.glm(f"{y} ~ s + g + h", data, family=family)
        assert_allclose(fit.se.dropna(), fit.update(data=data[data.h != "L4"]).se, rtol=1e-6)
    assert "separation: t predicts" in message(sl.logit, "I(t > 3) ~ s + t + g", data)


def test_setosa_stands_apart():
    iris = load_iris(as_frame=True).frame
    with pytest.warns(sl.SeparationWarning, match="class 0 stands apart"):
        fit = sl.multinomial("target ~ .", iris, base=1)
    pair = sl.logit("target ~ .", iris[50:])
    assert_allclose([fit.coef[2], fit.se[2]], [pair.coef, pair.se], rtol=1e-6)
    with pytest.warns(sl.SeparationWarning):
        other = fit.update(base=0)
    assert_allclose(other.predict_proba(), fit.predict_proba(), atol=1e-7)
    assert other.evaluate().errors == 2 and "stands apart" in other.summary()
    assert_allclose(other.drop1()["deviance"], fit.drop1()["deviance"], rtol=1e-6)


def test_gamma_with_a_skewed_predictor_agrees_with_r():
    random = np.random.default_rng(0)
    u = random.lognormal(0, 2.5, 50_000)
    y = random.gamma(2, np.exp(np.minimum(0.01 * u, 5)) / 2)
    fit = sl.glm("y ~ u", {"y": y, "u": u}, family="gamma", link="log")
    assert_allclose(fit.coef, [0.05371619, 0.00647137], rtol=1e-4)


def test_a_null_model_whose_offset_would_make_the_mean_negative():
    data = {"x": range(6), "k": [1, 3, 4, 6, 7, 9], "o": [-2, -5, -9, -12, -17, -20]}
    fit = sl.glm("k ~ x + offset(o)", data, family="poisson", link="identity")
    assert fit.null_deviance == pytest.approx(73.36326996)


@pytest.mark.parametrize(
    ("noise", "level", "overlap"),
    [(1, 0, 0), (0.05, 0, 0.99), (1e-7, 0, 0), (1, 1e6, 0), (1, 0, 0.99999)],
    ids=["plain", "near the limits of one pass", "almost perfect", "far from zero", "collinear"],
)
def test_tall_least_squares_keeps_its_digits(noise, level, overlap):
    random = np.random.default_rng(0)
    x, other, error, offset = random.normal(size=(4, 30_000))
    z = overlap * x + np.sqrt(1 - overlap**2) * other
    weights = random.uniform(0.5, 2, len(x))
    y = level + x - z / 2 + offset + noise * error
    fit = sl.ols("y ~ x + z + offset(o)", {"y": y, "x": x, "z": z, "o": offset}, weights=weights)
    root = np.sqrt(weights)
    design = np.column_stack([root, root * x, root * z])
    coef, (rss,), *_ = np.linalg.lstsq(design, root * (y - level - offset))
    assert fit.coef.iloc[1:].tolist() == pytest.approx(coef[1:], rel=1e-11)
    assert fit.deviance == pytest.approx(rss, rel=1e-10 if noise > 1e-3 else 1e-8, abs=0)
