"""The group lasso, against adelie and its optimality conditions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from searches import mixed

import statlin as sl

pytestmark = pytest.mark.filterwarnings("error")
TERMS = " ~ age + poly(ldl, 2, raw = TRUE) + cut(typea, c(0, 45, 53, 60, 99)) + cut(obesity, c(0, 24, 28, 99))"


@pytest.mark.parametrize(
    ("response", "family", "lam", "adelie"),
    [
        ("chd", None, 0.018, [-3.917752, 0.05178827, 0.2238433, -0.007552684, -0.02516273, 0.1006243, 0.2604637, 0, 0]),
        ("sbp", None, 0.8, [117.5755, 0.4534809, 0, 0, -0.6187342, -1.363895, -0.5553259, 2.114985, 4.273824]),
        ("drinks", "poisson", 0.1, [0.2823706, 0.004964971, -0.08389248, 0.00476191, 0, 0, 0, 0.5102417, 0.1956616]),
    ],
)
def test_coefficients_are_adelies(heart, response, family, lam, adelie):
    data = heart.assign(drinks=np.round(heart.alcohol / 10))
    fit = sl.group_lasso(response + TERMS, data, family=family, lam=lam)
    assert_allclose(fit.coef, adelie, rtol=2e-6)
    assert len(fit.selected) == 3 and "in 3 of 4 terms" in fit.summary()


def factors(family, n, terms):
    """Factors of two to five levels, two of which matter."""
    random = np.random.default_rng(0)
    codes = np.array([random.permutation(n) % (2 + j % 4) for j in range(terms)])
    scores = random.normal(size=(5, 3))[codes[1]] + random.normal(size=(5, 3))[codes[2]] + random.gumbel(size=(n, 3))
    y = {
        "gaussian": scores[:, 0],
        "binomial": (scores[:, 0] > scores[:, 1]) * 1,
        "multinomial": scores.argmax(axis=1),
        "poisson": random.poisson(np.exp(scores[:, 0] / 3)),
    }
    return pd.DataFrame({f"f{j}": pd.Categorical(each) for j, each in enumerate(codes)}), y[family]


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial", "poisson"])
@pytest.mark.parametrize(("n", "terms", "keep"), [(200, 6, []), (200, 6, ["f3"]), (60, 120, [])])
def test_the_optimality_conditions_hold(family, n, terms, keep):
    data, y = factors(family, n, terms)
    w = np.random.default_rng(1).uniform(0.5, 2, n)
    path = sl.penalty_path("y ~ .", data.assign(y=y), family=family, sampling_weights=w, by_term=True, keep=keep)
    lam, w = path.lam[12], w / w.sum()
    fit = path.at(lam)
    x, coef = fit.model_matrix(), pd.DataFrame(fit.coef)
    eta = (x @ coef).to_numpy()
    if family == "multinomial":
        residual = (y[:, None] == np.arange(3)) - softmax(eta, axis=1)
    else:
        residual = y[:, None] - {"gaussian": eta, "binomial": expit(eta), "poisson": np.exp(eta)}[family]
    assert_allclose(w @ residual, 0, atol=1e-8)
    for term in data:
        own = x.columns.str.startswith(f"{term}[")
        columns = x.to_numpy()[:, own]
        basis, root = np.linalg.qr(np.sqrt(w)[:, None] * (columns - w @ columns))
        pull, beta = basis.T @ (np.sqrt(w)[:, None] * residual), root @ coef[own].to_numpy()
        bound = 0.0 if term in keep else lam * np.sqrt(own.sum())
        if term in fit.selected:
            assert_allclose(pull, bound * beta / np.linalg.norm(beta), atol=1e-8)
        else:
            assert np.linalg.norm(pull) <= bound and not beta.any()
    assert path.n_nonzero.iloc[0] == 4 * len(keep) < path.n_nonzero.iloc[1] and 0 < len(fit.selected) < terms


@given(st.integers(0, 1000), st.sampled_from("yz"), st.sampled_from("jklmn"), st.sampled_from("qr"))
def test_reference_levels_units_and_row_order_do_not_matter(seed, response, g, f):
    data, formula = mixed(seed), f"{response} ~ a + ns(b, 3) + f + g + c * f"
    other = data.assign(a=data.a * 1e5 + 7, b=data.b / 1e4).sample(frac=1, random_state=seed)
    fits = sl.group_lasso(formula, data, lam=0.03), sl.group_lasso(formula, other, lam=0.03, ref={"g": g, "f": f})
    assert_allclose(fits[0].fitted, fits[1].fitted.sort_index(), rtol=1e-6, atol=1e-8)


def test_terms_of_one_column_give_the_lasso(heart):
    lasso, group = (fitter("chd ~ .", heart, folds=3) for fitter in (sl.lasso, sl.group_lasso))
    assert_allclose(group.coef, lasso.coef, atol=1e-8)
    assert_allclose(group.cv_curve, lasso.cv_curve, rtol=1e-4)


def test_a_redundant_column_does_not_count_in_a_terms_weight(heart):
    data = heart.assign(twice=2 * heart.ldl)
    fit = sl.group_lasso("chd ~ age + cbind(ldl, twice)", data, lam=0.03)
    assert_allclose(fit.fitted, sl.lasso("chd ~ age + ldl", heart, lam=0.03).fitted, rtol=1e-7)
