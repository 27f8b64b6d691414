"""What must not change a fit: row order, units, the reference level, and counts in place of rows."""

import numpy as np
import pytest
from fitters import CLASSIFIERS, FORMULA, scores
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import statlin as sl

HEART = sl.datasets.saheart().head(200)
every_classifier = pytest.mark.parametrize("fitter", CLASSIFIERS.values(), ids=CLASSIFIERS)
seeds, few = st.integers(0, 2**31), settings(max_examples=5)


@every_classifier
@few
@given(seed=seeds)
def test_row_order(fitter, seed):
    shuffled = fitter(FORMULA, HEART.sample(frac=1, random_state=seed))
    assert_allclose(shuffled.decision_function().sort_index(), scores(fitter(FORMULA, HEART)), atol=1e-6)


@every_classifier
@few
@given(power=st.integers(-12, 12), origin=st.sampled_from([0, 1e3, -1e9]))
def test_units_and_origin(fitter, power, origin):
    changed = HEART.assign(age=(HEART.age + origin) * 10.0**power)
    assert_allclose(scores(fitter(FORMULA, changed)), scores(fitter(FORMULA, HEART)), atol=1e-6)


@every_classifier
def test_reference_level(fitter):
    assert_allclose(
        scores(fitter(FORMULA, HEART, ref={"famhist": "Present"})), scores(fitter(FORMULA, HEART)), atol=1e-6
    )


@every_classifier
@few
@given(seed=seeds)
def test_counts_equal_expanded_rows(fitter, seed):
    counts = np.random.default_rng(seed).integers(0, 4, len(HEART))
    formula = "chd ~ ns(ldl, 3) + famhist + scale(age)"
    counted, expanded = fitter(formula, HEART, freq=counts), fitter(formula, HEART.loc[HEART.index.repeat(counts)])
    assert_allclose(scores(counted, HEART), scores(expanded, HEART), atol=1e-6)
    assert counted.nobs == expanded.nobs
    assert_allclose(counted.evaluate().means, expanded.evaluate().means, atol=1e-7)


@pytest.mark.parametrize("cov", [{}, {"cov": "HC1"}, {"cov": "HC3"}, {"cluster": "typea"}])
@pytest.mark.parametrize(
    ("family", "y"), [("binomial", "chd"), ("gamma", "ldl"), ("gaussian", "ldl"), ("poisson", "sbp")]
)
def test_counts_equal_expanded_rows_in_inference(family, y, cov):
    counts = np.arange(len(HEART)) % 4
    data = HEART.assign(n=counts, w=1 + np.arange(len(HEART)) % 3)
    left = f"I({y} * w / w)" if family in ("binomial", "poisson") else y  # a proportion or a rate, with its totals
    formula, options = f"{left} ~ poly(age, 2) + famhist", {"family": family, "weights": "w", **cov}
    counted, expanded = (
        sl.glm(formula, data, freq="n", **options),
        sl.glm(formula, data.loc[data.index.repeat(counts)], **options),
    )
    for read in (
        lambda f: f.tidy().iloc[:, 1:],
        lambda f: f.glance(),
        lambda f: f.marginal_effects(),
        lambda f: f.vif(),
    ):
        assert_allclose(read(counted), read(expanded), rtol=1e-5, atol=1e-9)
    assert_allclose(
        counted.influence()[counts > 0], expanded.influence().groupby(level=0).first(), rtol=1e-5, atol=1e-9
    )


@few
@given(seed=seeds)
def test_the_event_only_changes_signs(seed):
    data = HEART.sample(150, random_state=seed)
    usual, other = sl.logit(FORMULA, data), sl.logit(FORMULA, data, event=0)
    assert_allclose(other.coef, -usual.coef, rtol=1e-8)
    assert_allclose(other.predict_proba(), usual.predict_proba(), rtol=1e-8)
    assert sl.roc(data.chd, other.fitted).auc == pytest.approx(sl.roc(data.chd, usual.fitted).auc)
    assert sl.roc(data.chd, other.predict_proba()[1]).auc == pytest.approx(usual.evaluate().roc.auc)
    assert other.evaluate().confusion.sensitivity == usual.evaluate().confusion.specificity


@pytest.mark.filterwarnings("ignore::statlin.SeparationWarning")
@pytest.mark.parametrize("method", ["mle", "firth"])
@pytest.mark.parametrize("unit", [1e-12, 1e-6, 1e9])
def test_units_in_profiles_term_tests_and_limits(unit, method):
    data = HEART[:150].assign(rare=lambda d: (d.index < 9) & (d.chd == 1))
    formula = "chd ~ age + ldl + I(ldl^2) + rare"
    plain, scaled = (sl.logit(formula, each, method=method) for each in (data, data.assign(ldl=data.ldl * unit)))
    back = np.array([[1], [1], [unit], [unit**2], [1]])
    assert_allclose(scaled.confint(method="profile") * back, plain.confint(method="profile"), rtol=1e-8)
    assert_allclose(scaled.drop1(), plain.drop1(), rtol=1e-6)
