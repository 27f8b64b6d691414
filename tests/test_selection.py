"""Stepwise and best-subset selection, against R 4's `step` and against trying every subset."""

import _thread
import itertools
import pickle
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

import statlin as sl

BOOK = "chd ~ sbp + tobacco + ldl + famhist + obesity + alcohol + age"
SPLINES = "chd ~ ns(sbp, 4) + ns(tobacco, 4) + ns(ldl, 4) + famhist + ns(obesity, 4) + ns(alcohol, 4) + ns(age, 4)"
CLASSES = "cut(obesity, c(0, 24, 28, 99)) ~ sbp + tobacco + ldl + famhist + typea + alcohol + age"


def mixed(seed, n=90):
    """Correlated numbers, factors, a measurement y and an outcome z."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, 5)) + random.normal(size=(n, 1))
    f, g = random.permutation(n) % 3, random.permutation(n) % 6
    signal = x @ random.normal(size=5) / 3 + 0.5 * (f == 1) + 0.15 * g + 0.4 * x[:, 0] * (f == 2)
    return pd.DataFrame(x, columns=list("abcde")).assign(
        f=np.array(list("pqr"))[f],
        g=np.array(list("ijklmn"))[g],
        y=signal + random.normal(size=n),
        z=(signal - signal.mean() + 1.5 * random.logistic(size=n) > 0) * 1,
        w=random.integers(1, 4, n),
    )


def noise(n, p, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(random.normal(size=(n, p))).add_prefix("x").assign(y=random.normal(size=n))


def every_subset(data, response, terms, intercept=True, weights=None, offset=None, max_size=99):
    """Each subset that has its margins, fitted by statsmodels on a basis of its terms' indicator columns."""

    def columns(term):
        product = np.ones((len(data), 1))
        for name in term.split(":"):
            own = pd.get_dummies(data[[name]]).to_numpy(float)
            product = (product[:, :, None] * own[:, None]).reshape(len(data), -1)
        return product

    blocks, parts, rows = {t: columns(t) for t in terms}, {t: set(t.split(":")) for t in terms}, []
    w, shift = (
        np.full(len(data), fill) if c is None else data[c].to_numpy() for c, fill in ((weights, 1), (offset, 0))
    )
    for size in range(not intercept, min(len(terms), max_size) + 1):
        for chosen in itertools.combinations(terms, size):
            if any(parts[m] < parts[t] and m not in chosen for t in chosen for m in terms):
                continue
            basis, sizes, _ = np.linalg.svd(
                np.hstack([np.ones((len(data), int(intercept))), *map(blocks.get, chosen)]), False
            )
            x, y = basis[:, sizes > 1e-11 * sizes[0]], data[response].to_numpy()
            if response == "z":
                fit = sm.GLM(y, x, sm.families.Binomial(), offset=shift, var_weights=w).fit(tol=1e-11)
                deviance, misfit, k = fit.deviance, fit.deviance, x.shape[1]
            else:
                fit = sm.WLS(y - shift, x, w).fit()
                deviance, misfit, k = fit.ssr, -2 * fit.llf, x.shape[1] + 1
            rows.append((size, chosen, deviance, misfit + 2 * k, misfit + np.log(len(data)) * k))
    return pd.DataFrame(rows, columns=["size", "terms", "deviance", "aic", "bic"])


def assert_exact(found, truth):
    least = truth.groupby("size")["deviance"].min()
    np.testing.assert_allclose(found.table["deviance"][least.index], least, rtol=1e-7)
    own = dict(zip(map(frozenset, truth["terms"]), truth["deviance"]))
    np.testing.assert_allclose([own[frozenset(t)] for t in found.table["terms"][least.index]], least, rtol=1e-7)
    for name in ("aic", "bic"):
        assert getattr(found.best(name), name) == pytest.approx(truth[name].min(), abs=1e-5)
        assert found.winners.loc[name, name] == pytest.approx(truth[name].min(), abs=1e-5)


@pytest.mark.parametrize(
    ("start", "options", "changes", "value"),
    [
        (lambda d: sl.logit(BOOK, d), {}, "- alcohol - sbp - obesity", 495.443861006),
        (lambda d: sl.logit(SPLINES, d), {}, "- ns(alcohol, 4)", 502.0879441),
        (
            lambda d: sl.logit("chd ~ tobacco + ldl + famhist + age", d),
            {"scope": "~ .^2"},
            "+ ldl:famhist",
            488.174547362,
        ),
        (
            lambda d: sl.glm("chd ~ (sbp + ldl + famhist + age)^2", d, family="binomial", link="probit"),
            {"direction": "both"},
            "- ldl:age - sbp:ldl - famhist:age - sbp:age - sbp:famhist - sbp",
            497.353367753,
        ),
        (
            lambda d: sl.logit("chd ~ 1", d),
            {"direction": "forward", "criterion": "bic"},
            "+ age + famhist + tobacco + typea + ldl",
            512.49896738,
        ),
        (lambda d: sl.ols("sbp ~ .", d), {}, "- ldl - tobacco - famhist - typea - obesity - chd", 4018.48896419),
        (
            lambda d: sl.ols("sbp ~ .", d),
            {"scope": {"lower": "~ typea + ldl"}, "direction": "backward", "criterion": "bic"},
            "- tobacco - famhist - obesity - chd - alcohol",
            4050.01593704,
        ),
        (lambda d: sl.glm("typea ~ .", d, family="poisson"), {}, "- tobacco - famhist - sbp", 3519.52472175),
        (
            lambda d: sl.glm("ldl ~ .", d, family="gamma", link="log"),
            {},
            "- sbp - tobacco - age - obesity - famhist - typea",
            1756.00179714,
        ),
        (
            lambda d: sl.ols("sbp ~ ldl + age + both + typea + obesity", d.assign(both=d.ldl + d.age)),
            {},
            "- both - ldl - typea",
            4023.76502932,
        ),
        (lambda d: sl.multinomial(CLASSES, d), {}, "- famhist - tobacco", 904.023913262),
    ],
)
def test_step_takes_the_path_that_r_takes(heart, start, options, changes, value):
    first, criterion = start(heart), options.get("criterion", "aic")
    fit = sl.step(first, **options)
    assert " ".join(fit.steps["change"][1:]) == changes
    assert [getattr(fit, criterion), fit.steps[criterion].iloc[-1]] == pytest.approx([value] * 2, rel=1e-8)
    assert fit.steps[["deviance", "df_resid"]].iloc[-1].tolist() == pytest.approx([fit.deviance, fit.df_resid])
    assert type(fit) is type(first) and first.steps is None


def test_step_gives_the_textbook_table_and_tells_its_story(heart):
    fit = sl.step(sl.logit(BOOK, heart))
    assert fit.coef.round(3).tolist() == [-4.204, 0.081, 0.168, 0.924, 0.044]
    assert fit.se.round(3).tolist() == [0.498, 0.026, 0.054, 0.223, 0.010]
    assert all(words in fit.summary() for words in ("Backward selection by AIC", "- alcohol", "optimistic"))
    assert "optimistic" not in fit.update(". ~ . + sbp").summary()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("first", "scope", "intercept"),
    [
        ("a b c d e f g", "a:f b:c", True),
        ("a", "b c f g a:f a:b", True),
        ("f g a b c", "d", False),
        ("a:f g b", "f a c", True),
    ],
)
def test_each_step_is_the_best_one(seed, first, scope, intercept):
    data, model, terms = mixed(seed), set(first.split()), f"{first} {scope}".split()
    fit = sl.ols(f"y ~ {int(intercept)} + {' + '.join(first.split())}", data)
    chosen = sl.step(fit, scope=f"~ {' + '.join(terms)}")

    def refit(model):
        return sl.ols(" + ".join([f"y ~ {int(intercept)}", *sorted(model)]), data).aic

    def inside(a, b):
        return set(a.split(":")) < set(b.split(":"))

    for here, after in itertools.zip_longest(chosen.steps["aic"], chosen.steps["change"][1:]):
        moves = [t for t in model if not any(inside(t, other) for other in model)]
        moves += [t for t in terms if t not in model and all(m in model for m in terms if inside(m, t))]
        best = min(refit(model ^ {t}) for t in moves if intercept or model ^ {t})
        assert here == pytest.approx(refit(model))
        if after is None:
            assert best > here - 1e-6
        else:
            model ^= {next(t for t in moves if set(t.split(":")) == set(after[2:].split(":")))}
            assert refit(model) == pytest.approx(best) or refit(model) == pytest.approx(here)


def test_step_keeps_the_options_and_one_set_of_rows(heart):
    data = heart.assign(typea=heart.typea.mask(heart.index < 40), alcohol=heart.alcohol.mask(heart.index > 440))
    options = {"event": 0, "ref": {"famhist": "Present"}}
    fit = sl.step(sl.logit("chd ~ famhist + alcohol + age", data, **options), scope="~ . + typea + ldl")
    same = sl.logit(fit.formula, data.dropna(), **options)
    assert "alcohol" not in fit.formula and (fit.nobs, fit.n_dropped) == (401, 61)
    pd.testing.assert_series_equal(fit.coef, same.coef)
    assert fit.steps["aic"][0] == pytest.approx(same.update("chd ~ famhist + alcohol + age").aic)
    assert "leaves out 40 rows" in fit.summary()
    new = heart.drop(columns="alcohol")
    assert fit.evaluate(new).errors == same.evaluate(new).errors


def test_forward_passes_over_columns_that_cannot_be_predictors(heart):
    odd = {"id": heart.index.map("p{}".format), "one": 1.0, "site": "A", "blank": np.nan, "n": 1 + heart.chd}
    fit = sl.step(sl.logit("chd ~ 1", heart.assign(**odd, months=12 * heart.age), weights="n"), direction="forward")
    assert fit.aic == pytest.approx(sl.step(sl.logit("chd ~ 1", heart, weights=odd["n"]), direction="forward").aic)
    assert "id (an identifier), one (constant), site (one level) and blank (empty)" in fit.summary()
    assert "Skipped for adding no column, or leaving no residual df: months" in fit.summary()


def test_a_scope_may_be_wider_than_the_data_are_long():
    data = noise(12, 40)
    fit = sl.step(sl.ols("y ~ 1", data), direction="forward")
    assert fit.steps["change"][1] == "+ " + data.corr()["y"].drop("y").abs().idxmax()
    assert fit.df_resid >= 1 and fit.aic == pytest.approx(fit.steps["aic"].iloc[-1])
    with pytest.raises(sl.StatlinError, match="coefficient for every row"):
        sl.step(sl.ols("y ~ .", data))


@pytest.mark.parametrize("search", [lambda f, d: sl.step(sl.ols(f, d)), lambda f, d: sl.best_subset(f, d).best()])
@pytest.mark.filterwarnings("ignore:The model fits")
def test_perfect_fits_are_compared_by_size_and_not_by_rounding(search):
    data = noise(50, 8).eval("y = 3 + x1 - 2 * x5")
    assert search("y ~ .", data).formula == "y ~ x1 + x5"


def test_separation_is_counted_and_warned_of_only_in_the_result(heart):
    lone = heart.assign(rare=heart.index == heart.index[heart.chd == 1][0])
    for fit in (
        sl.step(sl.logit("chd ~ age", lone), scope="~ rare + ldl", criterion="bic"),
        sl.best_subset("chd ~ age + rare + ldl", lone).best(),
    ):
        assert fit.formula == "chd ~ age + ldl" and "had separation" in fit.summary()
    for leak in (heart.chd * (heart.age > 50), heart.chd + heart.age / 100):
        data = heart.assign(leak=leak)
        with pytest.warns(sl.SeparationWarning) as caught:
            fits = [
                sl.step(sl.logit("chd ~ 1", data), direction="forward"),
                sl.best_subset("chd ~ age + leak", data).best(),
            ]
        assert len(caught) == 2 and all("leak" in fit.separated and "had separation" in fit.summary() for fit in fits)


@pytest.mark.parametrize(
    "search",
    [
        lambda d: sl.step(sl.ols("y ~ .", d)),
        lambda d: sl.step(sl.ols("y ~ 1", d), direction="forward"),
        lambda d: sl.step(sl.step(sl.ols("y ~ x0 + x1 + x2", d)), scope="~ . + x3 + x4"),
        lambda d: sl.step(sl.ols("y ~ . + I(x5 > k)", d, env={"k": 1})),
        lambda d: sl.best_subset("y ~ . + I(x5 > k)", d, max_size=3, env={"k": 1}).best("aic"),
    ],
)
def test_cross_validation_repeats_the_search_even_after_a_pickle(search):
    data, folds = noise(60, 8, seed=3), np.arange(60) % 3
    fits = [search(data[folds != k]) for k in range(3)]
    errors = pd.concat([fit.predict(data[folds == k]) - data.y[folds == k] for k, fit in enumerate(fits)])
    assert len({fit.formula for fit in fits}) > 1
    for fit in (search(data), pickle.loads(pickle.dumps(search(data))), search(data).update(cov="HC3")):
        assert sl.cross_validate(fit, folds).mse == pytest.approx((errors**2).mean())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: sl.step("chd ~ age"), "takes a fit"),
        (lambda d: sl.step(sl.logit(BOOK, d, method="firth")), "Firth"),
        (lambda d: sl.step(sl.logit(BOOK, d, cov="HC0")), "robust"),
        (lambda d: sl.step(sl.logit(BOOK, d), direction="up"), "direction="),
        (lambda d: sl.step(sl.logit(BOOK, d), criterion="cp"), "criterion="),
        (lambda d: sl.step(sl.logit(BOOK, d), scope=["typea"]), "scope="),
        (lambda d: sl.step(sl.logit(BOOK, d), scope="~ . + typa"), "typea"),
        (lambda d: sl.step(sl.logit(BOOK, d), scope="typea ~ ."), "response"),
        (lambda d: sl.step(sl.logit(BOOK, d), scope={"lower": "~ typea"}), "lacks"),
        (lambda d: sl.best_subset(BOOK, d, family="poisson"), "family="),
        (lambda d: sl.best_subset(BOOK, d, max_size=1.5), "max_size"),
        (lambda d: sl.best_subset(BOOK, d, nvmax=2), "no keyword"),
        (lambda d: sl.best_subset("sbp ~ age", d, event=1), "event="),
        (lambda d: sl.best_subset(CLASSES, d), "3 classes"),
        (lambda d: sl.best_subset(BOOK, d).best("cp"), "criterion="),
        (lambda d: sl.best_subset("y ~ .", noise(200, 61)), "max_size=6 or less, or use sl.step or sl.lasso"),
        (lambda d: sl.best_subset("I(y > 0) ~ .", noise(200, 36)), "max_size=4"),
        (lambda d: sl.best_subset("y ~ .", noise(30, 40)), "41 columns in 30 rows"),
        (lambda d: sl.plot.subsets(sl.logit(BOOK, d)), "best_subset"),
    ],
)
def test_what_cannot_be_searched_is_refused(heart, call, message):
    with pytest.raises(sl.StatlinError, match=message):
        call(heart)


@pytest.mark.parametrize("response", ["y", "z"])
@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("a b c d f g", {}),
        ("a b c f g", {"weights": "w", "offset": "e"}),
        ("a b c f a:b a:f b:f", {}),
        ("a twin b c total one f", {}),
        ("a b c d e f g", {"max_size": 2}),
        ("a b c d f", {"intercept": False}),
        ("f g a b", {"intercept": False}),
        ("b c f f:a a:g", {}),
    ],
)
def test_best_subset_agrees_with_trying_every_subset(response, terms, options):
    for seed in range(3 if response == "y" else 1):
        data = mixed(seed).eval("twin = 2 * a").eval("total = a + b + c").assign(one=1.0)
        right = [str(int(options.get("intercept", True))), *terms.split(), *["offset(e)"] * ("offset" in options)]
        given = {name: options[name] for name in options.keys() & {"weights", "max_size"}}
        found = sl.best_subset(f"{response} ~ {' + '.join(right)}", data, **given)
        assert_exact(found, every_subset(data, response, terms.split(), **options))
        assert not {"a", "twin"} <= set(found.winners["terms"]["aic"])


@pytest.mark.parametrize(("n", "blur", "max_size"), [(40, 1.0, 11), (40, 1e-5, 11), (8, 1.0, 4)])
def test_best_subset_is_exact_on_collinear_and_on_wide_data(n, blur, max_size):
    data = noise(n, 11)
    data = data.assign(x1=data.x0 + blur * data.x1, x3=data.x2 - data.x4 + blur * data.x3, y=data.y + data.x1 + data.x3)
    found = sl.best_subset("y ~ .", data, max_size=max_size)
    assert_exact(found, every_subset(data, "y", list(data)[:-1], max_size=max_size))


def test_best_subset_agrees_with_leaps_on_many_predictors():
    # leaps::regsubsets on the same 30 predictors
    i, j = np.arange(1, 201)[:, None], np.arange(1, 31)
    data = pd.DataFrame(np.sin(i * i * j / 7) + np.cos(i) / 2).add_prefix("x")
    data["y"] = data.to_numpy() @ np.cos(j) / 5 + np.sin(i[:, 0] ** 3 / 11)
    found = sl.best_subset("y ~ .", data).table["deviance"]
    np.testing.assert_allclose(
        found[[3, 8, 13, 18, 23]],
        [133.9092967644, 110.0486510282, 94.6274708790, 86.6935102240, 82.1717126080],
        rtol=1e-9,
    )


def test_the_best_of_all_need_not_be_in_the_table():
    data = mixed(0).assign(h=lambda d: pd.qcut(d.y + 3 * d.e, 30).astype(str))
    found = sl.best_subset("y ~ a + b + c + d + h", data)
    assert found.best("bic").bic < found.table["bic"].min() - 1
    ring = sl.plot.subsets(found).lines[1]
    assert ring.get_ydata()[0] == pytest.approx(found.best("bic").bic)


def test_subsets_report_plot_and_pickle(heart):
    found = pickle.loads(pickle.dumps(sl.best_subset(BOOK, heart)))
    assert found.table.index.tolist() == list(range(8)) and found.table["terms"][2] == ("famhist", "age")
    assert "Best by AIC (495.44): tobacco + ldl + famhist + age" in found.summary()
    assert "optimistic" in found.best().summary()
    np.testing.assert_allclose(sl.plot.subsets(found, "aic").lines[0].get_ydata(), found.table["aic"])
    assert (
        sl.best_subset("sbp ~ 1", heart).best().formula == sl.best_subset("sbp ~ .", heart, max_size=0).best().formula
    )


def searches(data, response, **options):
    formula, fitter = f"{response} ~ a + b + c + d + f + g + a:f", sl.ols if response == "y" else sl.logit
    path = sl.step(fitter(formula, data, **options), direction="both", criterion="bic").steps
    table = sl.best_subset(formula, data, **options).table
    return [*path["change"], *table["terms"]], np.r_[path["bic"], table["bic"]]


@given(st.integers(0, 1000), st.sampled_from("yz"), st.sampled_from(["order", "units", "counts"]))
def test_choices_do_not_depend_on_how_the_data_are_written(seed, response, change):
    data = mixed(seed, 200)
    expanded = data.loc[data.index.repeat(data.w)]
    other, options = {
        "order": (expanded.sample(frac=1, random_state=seed), {}),
        "units": (expanded.assign(a=expanded.a * 1e6, b=expanded.b * 1e-6, c=expanded.c + 1e5), {}),
        "counts": (data, {"freq": "w"}),
    }[change]
    (terms, values), (same_terms, same_values) = searches(expanded, response), searches(other, response, **options)
    assert terms == same_terms
    np.testing.assert_allclose(values, same_values, rtol=1e-8)


def test_a_long_search_stops_on_an_interrupt():
    sl.best_subset("y ~ .", noise(20, 3))
    data = noise(500, 60)
    data["y"] = data.sum(axis=1)  # equal effects, which no bound can tell apart
    timer, start = threading.Timer(0.3, _thread.interrupt_main), time.perf_counter()
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        sl.best_subset("y ~ .", data)
    assert time.perf_counter() - start < 5


def test_only_least_squares_subsets_need_numba():
    code = (
        "import sys, statlin as sl; d = sl.datasets.saheart(); sl.step(sl.logit('chd ~ .', d)); "
        "sl.best_subset('chd ~ .', d).best(); sys.exit('numba' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
