"""Best-subset selection, against `leaps` and against trying every subset."""

import _thread
import itertools
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from searches import BOOK, mixed, noise

import statlin as sl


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
        if response == "z" and "weights" in given:  # with a mean of 1, sampling weights are used as they are
            data, given = data.assign(w=data.w / data.w.mean()), {"sampling_weights": "w"}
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


def test_a_long_search_stops_on_an_interrupt():
    sl.best_subset("y ~ .", noise(20, 3))
    data = noise(500, 60)
    data["y"] = data.sum(axis=1)  # equal effects, which no bound can tell apart
    timer = threading.Timer(0.3, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        sl.best_subset("y ~ .", data)


def test_cp_and_adjusted_r_squared_are_those_of_leaps(heart):
    table = sl.best_subset("sbp ~ .", heart).table
    np.testing.assert_allclose(table["cp"][[1, 2, 3, 8, 9]], [14.245271, 4.5343997, 1.5679649, 8.030325, 10], rtol=1e-7)
    np.testing.assert_allclose(table["adj_r2"][[0, 1, 4, 9]], [0, 0.14929724, 0.17595118, 0.17135587], rtol=1e-7)
    assert "cp" not in sl.best_subset(BOOK, heart).table


@pytest.mark.parametrize("terms", ["a b c d e f g", "a b f g a:f", "b c f f:a a:g"])
def test_the_best_by_cp_and_by_adjusted_r_squared_are_the_best_of_all(terms):
    data = mixed(1)
    found = sl.best_subset(f"y ~ {' + '.join(terms.split())}", data)
    truth = every_subset(data, "y", terms.split())
    rank = ((truth["bic"] - truth["aic"]) / (np.log(len(data)) - 2) - 1).round()
    variances = truth["deviance"] / (len(data) - rank)
    cp = truth["deviance"] / variances.iloc[-1] + 2 * rank - len(data)
    assert found.best("cp").deviance == pytest.approx(truth["deviance"][cp.idxmin()])
    assert found.winners.loc["cp", "cp"] == pytest.approx(cp.min())
    assert found.best("adj_r2").deviance == pytest.approx(truth["deviance"][variances.idxmin()])
    assert found.winners["adj_r2"].iloc[-1] == pytest.approx(1 - variances.min() / variances[0])


def test_the_printed_table_fits_100_columns():
    data = noise(100, 19).rename(columns=lambda name: name if name == "y" else f"a_long_predictor_{name}")
    text = str(sl.best_subset("y ~ .", data.assign(y=data.y * 1e3)))
    table = text.split("\n\n")[1].splitlines()
    assert max(map(len, table)) <= 100 and table[0].endswith("Adj. R2") and "continued" not in text


@pytest.mark.parametrize(("response", "options"), [("y", {}), ("z", {}), ("y", {"sampling_weights": "w"})])
def test_the_size_is_chosen_by_a_new_search_in_each_fold(response, options):
    data, folds, formula = mixed(2, 120), np.arange(120) % 3, f"{response} ~ a + b + c + d + f"
    found, weights = sl.best_subset(formula, data, **options), data.w if options else np.ones(120)
    searches = [sl.best_subset(formula, data[folds != k], **options) for k in range(3)]
    held = [[each.at(size).evaluate(data[folds == k]) for k, each in enumerate(searches)] for size in range(6)]
    losses = [[each.mse if response == "y" else 2 * each.log_loss for each in row] for row in held]
    curve = found.cv_curve(folds)
    np.testing.assert_allclose(curve["cv_deviance"], np.average(losses, axis=1, weights=np.bincount(folds, weights)))
    size = curve["cv_deviance"].idxmin()
    smallest = (curve["cv_deviance"] <= curve.loc[size].sum()).idxmax()
    assert found.best("cv", folds=folds).formula == found.at(size).formula
    assert found.best("cv_1se", folds=folds).formula == found.at(smallest).formula
    assert f"size {size} has the least mean" in " ".join(str(found.best("cv", folds=folds)).split())
    np.testing.assert_allclose(sl.plot.subsets(found, "cv", folds=folds).lines[0].get_ydata(), curve["cv_deviance"])
