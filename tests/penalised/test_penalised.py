"""Ridge, the lasso and the elastic net, against glmnet, scikit-learn, closed forms and the optimality conditions."""

import numpy as np
import pandas as pd
import pytest
from fitters import message
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn.linear_model import ElasticNet

import statlin as sl

pytestmark = pytest.mark.filterwarnings("error")
TERMS = " ~ tobacco + ldl + famhist + obesity + age"
FAMILIES = ["gaussian", "binomial", "multinomial", "poisson"]


def simulated(family, n, p, seed=0, shared=1.0):
    """Correlated columns in various units, three of which matter."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, p)) + shared * random.normal(size=(n, 1))
    scores = x[:, :3] @ random.normal(size=(3, 4)) + random.gumbel(size=(n, 4))
    y = {"gaussian": scores[:, 0], "binomial": (scores[:, 0] > scores[:, 1]) * 1, "multinomial": scores.argmax(axis=1)}
    y["poisson"] = np.floor(np.exp(scores[:, 0].clip(max=20) / 4))
    return pd.DataFrame(x * 10.0 ** random.integers(-2, 3, p) + 1).add_prefix("x").assign(y=y[family])


def violation(data, family, coef, lam, l1_ratio, weights=None, offset=0.0, intercept=True):
    """How far coefficients (a row for each class) are from the Karush-Kuhn-Tucker conditions, as a share of lam."""
    x, y = data.drop(columns="y").to_numpy(), data["y"].to_numpy()
    w = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    coef, spread = np.reshape(coef, (-1, x.shape[1] + intercept)), np.sqrt(w @ (x - w @ x) ** 2)
    eta = coef[:, intercept:] @ x.T + coef[:, :1] * intercept + offset
    if family == "multinomial":
        residual = (y == np.unique(y)[:, None]) - softmax(eta, axis=0)
    else:
        residual = y - {"gaussian": np.positive, "binomial": expit, "poisson": np.exp}[family](eta)
    beta = coef[:, intercept:] * spread
    pull = (w * residual) @ (x - intercept * w @ x) / spread - lam * (1 - l1_ratio) * beta
    excess = np.where(beta == 0, np.abs(pull) - lam * l1_ratio, np.abs(pull - lam * l1_ratio * np.sign(beta)))
    return max(excess.max(), intercept * np.abs(residual @ w).max()) / lam


@pytest.mark.parametrize(
    ("formula", "options", "glmnet"),
    [
        ("chd" + TERMS, {}, [-3.531487, 0.0635641, 0.1277259, 0.7286518, 0, 0.03763078]),
        (
            "chd" + TERMS,
            {"l1_ratio": 0, "lam": 0.1},
            [-2.938603, 0.06315274, 0.1280404, 0.6417324, -0.004898205, 0.02854969],
        ),
        (
            f"chd{TERMS} + offset(sbp / 100)",
            {"l1_ratio": 0.3, "lam": 0.03, "sampling_weights": "w"},
            [-4.54826, 0.07753378, 0.1516063, 0.7964247, -0.01086444, 0.03110826],
        ),
        (
            "chd ~ 0 + tobacco + ldl + present + obesity + age",
            {},
            [0.07428149, 0.1240326, 0.7165479, -0.1080957, 0.02362463],
        ),
        ("cbind(2 * chd, w)" + TERMS, {}, [-2.821839, 0.02595769, 0.06678235, 0.3338013, 0, 0.02521617]),
        ("sbp" + TERMS, {"lam": 0.5, "weights": "w"}, [99.72471, 0, 0, 0, 0.7185735, 0.4598869]),
    ],
)
def test_coefficients_are_glmnets(heart, formula, options, glmnet):
    data = heart.assign(w=1 + heart.typea % 3, present=(heart.famhist == "Present") * 1.0)
    assert_allclose(sl.elastic_net(formula, data, **{"l1_ratio": 1, "lam": 0.02} | options).coef, glmnet, rtol=2e-6)


def test_multinomial_coefficients_are_glmnets(train):
    fit = sl.elastic_net("y ~ x1 + x2 + x3", train[train.y.isin([1, 2, 3])], lam=0.02)
    glmnet = [[-2.434967, -1.245395, -1.62594, -0.1980925], [0.9626135, 0, 0, 0.1413092]]
    assert_allclose(fit.coef.T, [*glmnet, [1.472353, 0.5813626, 1.458919, 0]], rtol=2e-6)
    assert fit.deviance == pytest.approx(227.0093) == pytest.approx(2 * fit.nobs * fit.evaluate().log_loss)
    assert_allclose(fit.fitted, fit.predict_proba())


def test_default_grids_are_glmnets(heart, train):
    # The multinomial's length is glmnet's at thresh = 1e-12; its default accuracy gives one more.
    for path, size, top in [
        (sl.penalty_path("chd" + TERMS, heart), 54, 0.1774595),
        (sl.penalty_path("sbp" + TERMS, heart), 62, 7.959737),
        (sl.penalty_path("chd" + TERMS, heart, l1_ratio=0), 100, 177.4595),
        (sl.penalty_path("y ~ x1 + x2 + x3", train), 73, 0.131081),
    ]:
        assert_allclose(path.lam, top * 1e-4 ** (np.arange(size) / 99), rtol=1e-6)
    wide = sl.penalty_path("y ~ .", simulated("binomial", 30, 60))
    assert wide.lam[1] / wide.lam[0] == pytest.approx(1e-2 ** (1 / 99))
    assert wide.n_nonzero.iloc[0] == 0 < wide.n_nonzero.iloc[1]


@pytest.mark.parametrize("l1_ratio", [0.2, 1])
def test_gaussian_fits_are_scikit_learns(l1_ratio):
    data, weights = simulated("gaussian", 200, 12), np.random.default_rng(1).uniform(0.1, 3, 200)
    x = data.drop(columns="y")
    x = x / np.sqrt(np.cov(x.T, aweights=weights, ddof=0).diagonal())
    theirs = ElasticNet(alpha=0.05, l1_ratio=l1_ratio, tol=1e-13, max_iter=10**5).fit(x, data.y, weights)
    fit = sl.elastic_net("y ~ .", data, lam=0.05, l1_ratio=l1_ratio, weights=weights)
    assert_allclose(fit.standardized, theirs.coef_, atol=1e-8)
    assert_allclose(fit.predict(), theirs.predict(x), atol=1e-8)
    assert fit.deviance == pytest.approx(weights @ (data.y - fit.fitted) ** 2)


@pytest.mark.parametrize(("n", "p"), [(100, 8), (30, 25), (20, 300)])
@pytest.mark.parametrize("lam", [1e-4, 3])
def test_gaussian_ridge_has_its_closed_form(n, p, lam):
    data = simulated("gaussian", n, p)
    x = data.drop(columns="y").to_numpy()
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    beta = np.linalg.solve(z.T @ z / n + lam * np.eye(p), z.T @ data.y / n) / x.std(axis=0)
    assert_allclose(sl.ridge("y ~ .", data, lam=lam).coef, [data.y.mean() - x.mean(axis=0) @ beta, *beta], rtol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("l1_ratio", [0, 0.4, 1])
@pytest.mark.parametrize(("n", "p", "intercept"), [(150, 8, True), (150, 8, False), (30, 400, True), (30, 400, False)])
def test_every_lam_of_a_path_is_optimal(family, l1_ratio, n, p, intercept):
    data, random = simulated(family, n, p), np.random.default_rng(2)
    weights, offset = random.exponential(size=n), random.normal(size=n) * (family != "multinomial")
    formula = f"y ~ . + {intercept:d}" + " + offset(o)" * (family != "multinomial")
    path = sl.penalty_path(formula, data, family=family, l1_ratio=l1_ratio, weights=weights, env={"o": offset})
    about = l1_ratio, weights, offset, intercept
    assert max(violation(data, family, coef, lam, *about) for lam, coef in zip(path.lam, path.coef.to_numpy())) < 1e-2
    lam = path.lam[len(path.lam) // 2] * 0.97
    assert violation(data, family, path.at(lam).coef.T.to_numpy(), lam, *about) < 1e-6


@pytest.mark.parametrize(
    ("family", "n", "p", "shared", "l1_ratio"),
    [("binomial", 40_000, 12, 1, 1), ("gaussian", 300, 40, 1e3, 1), ("multinomial", 40, 500, 1, 0.02)],
    ids=["several blocks", "nearly collinear", "more non-zero than a Hessian holds"],
)
def test_hard_shapes_are_optimal(family, n, p, shared, l1_ratio):
    data = simulated(family, n, p, shared=shared)
    fit = sl.elastic_net("y ~ .", data, family=family, lam=0.01, l1_ratio=l1_ratio)
    assert violation(data, family, fit.coef.T.to_numpy(), 0.01, l1_ratio) < 1e-4


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize(("n", "p", "shared"), [(300, 60, 3), (80, 150, 1), (70, 60, 1)])
def test_middling_paths_are_optimal_even_with_a_copied_column(family, n, p, shared):
    data = simulated(family, n, p, shared=shared)
    data["x5"] = -3 * data["x0"]
    path = sl.penalty_path("y ~ .", data, family=family)
    gradients = [lam * violation(data, family, coef, lam, 1) for lam, coef in zip(path.lam, path.coef.to_numpy())]
    typical_residual = np.sqrt(data.y.mean()) if family == "poisson" else data.y.std()
    assert max(gradients) < (1e-4 if p > n else 1e-5) * typical_residual


def test_a_square_design_is_solved_where_signs_keep_changing():
    data = simulated("gaussian", 300, 300)
    assert violation(data, "gaussian", sl.lasso("y ~ .", data, lam=1e-4).coef.to_numpy(), 1e-4, 1) < 1e-5


@pytest.mark.parametrize("lam", [1e-2, 1e-12, 1e-20])
@pytest.mark.parametrize("fitter", [sl.ridge, sl.lasso])
def test_separated_classes_have_a_finite_optimum(heart, fitter, lam):
    fit = fitter("I(age > 50) ~ age", heart, lam=lam)
    eta, z = fit.decision_function(), (heart.age - heart.age.mean()) / heart.age.std(ddof=0)
    pull = np.mean(z * np.where(heart.age > 50, expit(-eta), -expit(eta)))
    assert pull / lam == pytest.approx(fit.standardized["age"] if fitter is sl.ridge else 1, rel=1e-5)


def test_a_tiny_penalty_gives_the_likelihoods_fit(heart, train):
    grouped = heart.groupby("age").chd.agg(events="sum", n="size").reset_index()
    for fitter, formula, data in [(sl.logit, "cbind(events, n - events) ~ age", grouped), (sl.ols, "sbp ~ .", heart)]:
        plain, fit = fitter(formula, data), sl.lasso(formula, data, lam=1e-13)
        assert_allclose(fit.coef, plain.coef, rtol=1e-7)
        assert_allclose([fit.deviance, fit.null_deviance], [plain.deviance, plain.null_deviance])
    classes = sl.multinomial("y ~ x1 + x2", train).predict_proba()
    assert_allclose(sl.ridge("y ~ x1 + x2", train, lam=1e-13).predict_proba(), classes, atol=1e-7)


@pytest.mark.parametrize("family", FAMILIES)
def test_counts_equal_expanded_rows(family):
    data, counts = simulated(family, 240, 5), np.arange(240) % 4
    rows, formula = data.index.repeat(counts), "y ~ ns(x0, 3) + x1 + x2 + I(x3 > 1)"
    counted = sl.elastic_net(formula, data, family=family, freq=counts, folds=data.index % 3)
    expanded = sl.elastic_net(formula, data.loc[rows], family=family, folds=rows % 3)
    assert_allclose(counted.cv_curve, expanded.cv_curve, rtol=1e-5)
    assert_allclose(counted.coef, expanded.coef, rtol=1e-6, atol=1e-9)
    assert (counted.nobs, counted.deviance) == pytest.approx((expanded.nobs, expanded.deviance))


def test_a_grouped_response_is_its_trials(heart):
    grouped = heart.groupby("age").chd.agg(events="sum", n="size").reset_index()
    trials = sl.lasso("chd ~ age", heart, lam=0.02).coef
    assert_allclose(sl.lasso("cbind(events, n - events) ~ age", grouped, lam=0.02).coef, trials)
    assert_allclose(sl.lasso("I(events / n) ~ age", grouped, lam=0.02, weights="n", family="binomial").coef, trials)


@pytest.mark.parametrize("response", ["chd", "sbp"])
def test_constant_and_repeated_columns(heart, response):
    data = heart.assign(one=0.1, third=(heart.ldl + 0.3) - heart.ldl, months=12 * heart.age)
    for fitter in (sl.lasso, sl.ridge):
        fit = fitter(f"{response} ~ age + ldl + one + third", data, lam=0.02)
        assert_allclose(fit.coef, [*fitter(f"{response} ~ age + ldl", data, lam=0.02).coef, 0, 0], rtol=1e-7)
        assert "held at zero: one and third" in fit.summary()
    # Ridge shares an effect equally, which halves its penalty. For the lasso a copy changes nothing.
    twice, once = f"{response} ~ age + months", f"{response} ~ age"
    assert_allclose(sl.ridge(twice, data, lam=0.2).standardized, sl.ridge(once, data, lam=0.1).standardized["age"] / 2)
    assert_allclose(sl.lasso(twice, data, lam=0.02).fitted, sl.lasso(once, data, lam=0.02).fitted, rtol=1e-7)


def test_a_factor_is_its_indicator_columns(heart):
    data = heart.assign(site=[f"s{k:02}" for k in heart.typea % 40])
    dummies = pd.get_dummies(data[["chd", "age", "site"]], drop_first=True, dtype=float)
    fit = sl.elastic_net("chd ~ age + site", data, lam=0.01)
    assert_allclose(fit.coef, sl.elastic_net("chd ~ .", dummies, lam=0.01).coef, atol=1e-8)
    assert_allclose(fit.update(event=0).coef, -fit.coef, atol=1e-8)


@pytest.mark.parametrize("fitter", [sl.lasso, sl.ridge])
@pytest.mark.parametrize(("p", "unit", "origin"), [(6, 1e-60, 0), (6, 1e6, 1e7), (300, 1e-60, 0), (300, 1e60, 0)])
def test_the_units_of_the_response_do_not_matter(fitter, p, unit, origin):
    data = simulated("gaussian", 60, p)
    plain, changed = (fitter("y ~ .", d, folds=3) for d in (data, data.assign(y=(data.y + origin) * unit)))
    assert_allclose(changed.standardized / unit, plain.standardized, atol=1e-6)


def test_a_column_far_from_zero_acts_as_an_intercept_where_there_is_none(heart):
    fit = sl.lasso("sbp ~ 0 + seconds + ldl", heart.assign(seconds=heart.age + 1.7e9), lam=0.1)
    assert_allclose(fit.fitted, sl.lasso("sbp ~ ldl", heart, lam=0.1).fitted, rtol=1e-5)


def test_a_given_grid_is_solved_whole(heart):
    grid = [1e-7, 5.0, 0.02, *np.geomspace(1e-3, 1e-6, 150)]
    path = sl.penalty_path("chd ~ .", heart, lam=grid)
    assert path.lam.tolist() == sorted(grid, reverse=True) == path.coef.index.tolist()
    assert_allclose(path.coef.loc[0.02], sl.lasso("chd ~ .", heart, lam=0.02).coef, atol=1e-5)
    assert path.deviance.iloc[0] == pytest.approx(path.null_deviance) and path.n_nonzero.iloc[0] == 0


def test_the_family_follows_the_response(heart, train):
    fits = [sl.lasso(f, d, lam=0.1) for f, d in [("famhist ~ age", heart), ("y ~ x1", train), ("typea ~ age", heart)]]
    assert [str(fit).split(":")[0] for fit in fits] == ["Binomial lasso", "Multinomial lasso", "Gaussian lasso"]
    for call in (sl.lasso, sl.penalty_path, sl.best_subset):
        assert "only one class" in message(call, "chd ~ age", heart[heart.chd == 0])
        assert "formula comes first" in message(call, heart, "chd ~ age")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"lam": 0}, "sl.logit"),
        ({"lam": -1}, "above 0"),
        ({"lam": np.nan}, "above 0"),
        ({"lam": "min"}, "'cv_1se'"),
        ({"lam": [0.1, 0.2]}, "sl.penalty_path"),
        ({"l1_ratio": 1.5}, "at most 1"),
        ({"family": "gamma"}, "'poisson'"),
        ({"family": "gaussian", "event": 1}, "two classes"),
        ({"family": "multinomial"}, "offset"),
        ({"folds": 1}, "at least 2"),
        ({"folds": 1, "freq": "typea"}, "at least 2"),
        ({"alpha": 1}, "no keyword"),
    ],
)
def test_bad_options_are_refused(heart, options, words):
    assert words in message(sl.elastic_net, "chd ~ age + offset(ldl)", heart, **options)


def test_dask_frames_are_refused_for_fitting_and_taken_for_prediction(heart):
    parts = pytest.importorskip("dask.dataframe").from_pandas(heart, 2)
    for call in (sl.lasso, sl.penalty_path, sl.best_subset, lambda f, d: sl.step(sl.logit(f, d))):
        assert ".compute()" in message(call, "chd ~ age", parts)
    fit = sl.lasso("chd ~ age", heart, lam=0.01)
    assert_allclose(fit.predict_proba(parts).compute(), fit.predict_proba())
