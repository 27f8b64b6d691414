"""A Dask frame gives the in-memory answer, a lazy result, or an error that says it would collect the data."""

import os
import pickle
import re
import uuid
from functools import partial

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from fitters import message

import statlin as sl
from statlin.design import summary


def awkward(n=600):
    """Sorted rows. The class "r" and the level "c" come last, and rows 100 to 139 have no values."""
    random = np.random.default_rng(0)
    x = random.normal(size=n)
    data = pd.DataFrame({"x": x, "z": random.uniform(1, 5, n), "w": random.uniform(0.5, 2, n)})
    data["g"] = np.r_[np.sort(random.choice(["B", "a"], n - 90)), ["c"] * 90]
    data["h"] = random.choice(["u", "v"], n)
    data["flag"] = pd.array(random.random(n) < 0.5)
    data["f"], data["id"] = random.integers(0, 4, n), random.integers(0, 40, n)
    data["y"] = np.where(random.logistic(size=n) < x, "yes", "no")
    data["k"] = np.r_[random.choice(["p", "q"], 400), random.choice(["p", "q", "r"], n - 400)]
    data["count"] = random.poisson(np.exp(0.3 * x))
    data.loc[100:139, ["x", "g", "h", "flag", "y", "k"]] = None
    return data


def split(data, cuts=(0, 0, 100, 140, 400, 400)):
    """Two empty partitions, and one in which every row is missing."""
    parts = [dask.delayed(data.iloc[a:b]) for a, b in zip(cuts, [*cuts[1:], len(data)])]
    return dd.from_delayed(parts, meta=data.iloc[:0])


DATA = awkward()
PARTS = split(DATA)
MODELS = {
    "logit": partial(sl.logit, "y ~ ns(x, 3) + g * z + flag"),
    "clustered": partial(sl.logit, "y ~ x + z + g", weights="w", cluster="id", event="no"),
    "probit": partial(sl.glm, "cbind(count, f) ~ x + z", family="binomial", link="probit"),
    "poisson": partial(sl.glm, "count ~ poly(x, 2) + g + offset(log(z))", family="poisson", freq="f"),
    "ols": partial(sl.ols, "z ~ scale(x) + g + I(2 * x)", cov="HC3"),
    "multinomial": partial(sl.multinomial, "k ~ x + z + h"),
    "lda": partial(sl.lda, "k ~ x + z + g", freq="f"),
    "qda": partial(sl.qda, "k ~ x + z"),
    "rda": partial(sl.rda, "k ~ x + z", gamma=0.5),
    "fisher": partial(sl.fisher_discriminant, "y ~ x + z"),
    "indicator": partial(sl.indicator_regression, "k ~ x + z"),
    "margin": partial(sl.margin_classifier, "y ~ x + z", loss="squared_hinge"),
    "one_vs_rest": partial(sl.one_vs_rest, sl.margin_classifier, "k ~ x + z", loss="squared"),
}


@pytest.fixture(autouse=True)
def synchronous():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options, silence_logs=50) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def assert_same(found, expected):
    if isinstance(expected, pd.DataFrame | pd.Series):
        options = {"rtol": 1e-8, "atol": 1e-8, "check_dtype": False, "check_index_type": False}
        pd.testing.assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected), **options)
    else:
        assert str(found) == re.sub(r"Dropping so many rows.*sl.impute.*\n", "", str(expected))  # no advice for Dask


def assert_same_model(name, parts=PARTS):
    found, expected = MODELS[name](parts), MODELS[name](DATA)
    assert_same(found, expected)
    for part in ("coef", "se", "means", "direction"):
        assert_same(getattr(found, part, None), getattr(expected, part, None))
    return found, expected


@pytest.mark.parametrize("name", MODELS)
def test_every_model(name):
    found, expected = assert_same_model(name)
    assert_same(found.evaluate().means, expected.evaluate().means)
    assert_same(found.predict().compute(), expected.predict())


@pytest.mark.parametrize("name", ["clustered", "multinomial", "lda"])
def test_on_threads(name):
    with dask.config.set(scheduler="threads"):
        assert_same_model(name)


@pytest.mark.parametrize("name", ["logit", "clustered", "ols", "multinomial", "qda", "margin"])
def test_on_a_cluster(client, name):
    with dask.config.set(scheduler=client):
        found, expected = assert_same_model(name, client.persist(PARTS))
        assert_same(found.predict().compute(), expected.predict())


def test_bad_data_on_a_cluster(client):
    with dask.config.set(scheduler=client):
        assert "log(x) is infinite, undefined" in message(sl.logit, "y ~ log(x)", PARTS)


def test_a_worker_dies_in_mid_fit(client, tmp_path):
    def read(part):
        """The worker that makes the ninth read, which is in the third pass, ends itself."""
        (tmp_path / f"read-{uuid.uuid4()}").touch()
        if len([*tmp_path.glob("read-*")]) >= 9 and os.getpid() != main:
            try:
                (tmp_path / "died").touch(exist_ok=False)
            except FileExistsError:
                return part
            os._exit(1)
        return part

    for nanny in client.cluster.workers.values():
        nanny.close_gracefully()  # only marks it, so that the dead worker is not replaced
    main, before = os.getpid(), set(client.run(os.getpid).values())
    with dask.config.set(scheduler=client):
        found = sl.logit("y ~ x + g", dd.from_pandas(DATA, npartitions=4).map_partitions(read, meta=DATA.iloc[:0]))
    assert len(before) == 2 and len(before & set(client.run(os.getpid).values())) == 1
    for part in ("coef", "se"):
        assert_same(getattr(found, part), getattr(sl.logit("y ~ x + g", DATA), part))


@pytest.mark.parametrize(
    "terms",
    [
        "I(g == 'a')",
        "interaction(h, g)",
        "interaction(g, cut(z, 2))",
        "ifelse(x > 0, g, 'other')",
        "cut(x, quantile(x), include.lowest = TRUE) + relevel(g, 'c')",
        "I(x / sd(c(1, 2, 4))) + scale(log(z))",
        "1",
    ],
)
def test_terms(terms):
    found, expected = sl.logit(f"y ~ {terms}", PARTS), sl.logit(f"y ~ {terms}", DATA)
    assert_same(found.coef, expected.coef)
    assert_same(found.predict_proba(PARTS).compute(), expected.predict_proba(DATA))


def test_categoricals_known_and_unknown(tmp_path):
    data = DATA.assign(g=pd.Categorical(DATA.g, ["c", "unused", "a", "B"], ordered=True))
    dd.from_pandas(data, npartitions=3).to_parquet(tmp_path)
    for parts in (split(data), dd.read_parquet(tmp_path)):
        for formula in ("y ~ g", "y ~ I(g > 'c')"):
            found, expected = sl.logit(formula, parts), sl.logit(formula, data)
            assert_same(found.coef, expected.coef)
            assert_same(found.fitted.compute(), expected.fitted)
    unknown = PARTS.astype({"k": "category", "f": "category"})
    assert not unknown.k.cat.known
    assert_same(sl.lda("k ~ x + f", unknown), sl.lda("k ~ x + f", DATA.astype({"k": "category", "f": "category"})))


def test_separation():
    data = DATA.assign(y=DATA.y.mask(DATA.g == "c", "yes"))
    with pytest.warns(sl.SeparationWarning, match=r"g\[c\]"):
        found = sl.logit("y ~ x + g", split(data, (0, 510)))
    with pytest.warns(sl.SeparationWarning):
        assert_same(found.tidy(), sl.logit("y ~ x + g", data).tidy())
    with pytest.raises(sl.SeparationError):
        sl.logit("I(f > 1) ~ f", split(data, (0, 510)))


@pytest.fixture(scope="module")
def fits():
    with dask.config.set(scheduler="sync"):
        return [sl.logit("y ~ x + log(z) + g", data) for data in (split(DATA, (0, 100, 140)), DATA)]


SMALL = {
    "drop1": lambda fit: fit.drop1(),
    "anova": lambda fit: fit.anova(),
    "odds_ratios": lambda fit: fit.odds_ratios(),
    "marginal_effects": lambda fit: fit.marginal_effects(),
    "pseudo_r2": lambda fit: fit.pseudo_r2,
    "confusion": lambda fit: fit.evaluate(threshold=0.3).confusion,
    "lr_test": lambda fit: sl.lr_test(fit, fit.update(". ~ . + w")),
    "pickle": lambda fit: pickle.loads(pickle.dumps(fit)).update(cov="HC1").se,
}
LAZY = {
    "predict_proba": lambda fit: fit.predict_proba(),
    "decision_function": lambda fit: fit.decision_function(),
    "residuals": lambda fit: fit.residuals(),
    "quantile_residuals": lambda fit: fit.residuals("quantile", seed=3),
    "influence": lambda fit: fit.influence(),
    "augment": lambda fit: fit.augment().select_dtypes("number"),
}
REFUSED = {
    "scores": lambda fit: fit.evaluate().scores,
    "validate": sl.validate,
    "step": sl.step,
    "compare": lambda fit: sl.compare({"a": fit, "b": fit}),
    "to_statsmodels": sl.interop.to_statsmodels,
    "plot": sl.plot.influence,
    "lasso": lambda _: sl.lasso("y ~ x + z", PARTS),
    "best_subset": lambda _: sl.best_subset("y ~ x + z", PARTS),
    "hinge": lambda _: sl.margin_classifier("y ~ x", PARTS, loss="hinge", lam=0.1),
    "columns": lambda fit: sl.confusion(PARTS.y, fit.predict()),
    "weights": lambda _: sl.logit("y ~ x", PARTS, weights=PARTS.w),
    "weights_of_pandas": lambda _: sl.logit("y ~ x", DATA, weights=PARTS.w),
    "env": lambda _: sl.logit("y ~ x + other", PARTS, env={"other": PARTS.w}),
    "mapping": lambda _: sl.logit("y ~ x", {"y": PARTS.y, "x": PARTS.x}),
}


@pytest.mark.parametrize("name", SMALL)
def test_small_results(fits, name):
    assert_same(*map(SMALL[name], fits))


@pytest.mark.parametrize("name", LAZY)
def test_results_by_row_are_lazy(fits, name):
    found, expected = map(LAZY[name], fits)
    assert isinstance(found, dd.DataFrame | dd.Series)
    assert_same(found.compute(), expected)


@pytest.mark.parametrize("name", REFUSED)
def test_nothing_is_collected(fits, name):
    assert "would collect" in message(REFUSED[name], fits[0])


def test_identifiers_are_not_collected(monkeypatch):
    monkeypatch.setattr(summary, "MOST_GATHERED", 300)
    assert "would collect" in message(sl.logit, "y ~ x", PARTS, cluster="z")
    assert "would collect" in message(sl.logit, "y ~ factor(z)", PARTS)


def test_no_rows():
    assert "no rows" in message(sl.logit, "y ~ x", PARTS[PARTS.z > 9])
    assert "No row is complete" in message(sl.logit, "y ~ x", PARTS.partitions[2])


def test_only_the_needed_columns_are_read(tmp_path):
    """The bytes of one column are overwritten in each file, so reading it fails."""
    import pyarrow.parquet as pq

    dd.from_pandas(DATA, npartitions=4).to_parquet(tmp_path, write_index=False)
    for path in tmp_path.iterdir():
        column = pq.read_metadata(path).row_group(0).column(DATA.columns.get_loc("w"))
        with path.open("r+b") as file:
            file.seek(column.dictionary_page_offset or column.data_page_offset)
            file.write(b"\xff" * column.total_compressed_size)
    parts = dd.read_parquet(tmp_path)
    with pytest.raises(OSError):
        parts.compute()
    found, expected = sl.logit("y ~ x + g", parts), sl.logit("y ~ x + g", DATA)
    assert_same(found.evaluate(parts).means, expected.evaluate().means)
    np.testing.assert_allclose(found.residuals("pearson").compute(), expected.residuals("pearson"), atol=1e-8)
    joined = parts.assign(p=found.predict_proba(parts)["yes"])[["x", "p"]].compute()
    np.testing.assert_allclose(joined, np.c_[DATA.x, expected.fitted], atol=1e-8)


def test_tall_sorted_data():
    """Few passes, exact moments, and a much-tied median that stays exact among approximate quantiles."""
    random, n, reads = np.random.default_rng(1), 200_000, []
    x, z = np.sort(random.normal(size=n)), random.normal(size=n) * (random.random(n) < 0.7) + 0.1
    data = pd.DataFrame({"x": x, "z": z, "y": random.logistic(size=n) < x + z})
    parts = dd.from_pandas(data, npartitions=5).map_partitions(lambda part: reads.append(1) or part, meta=data[:0])
    assert_same(sl.logit("y ~ x + z", parts).tidy(), sl.logit("y ~ x + z", data).tidy())
    assert 0 < len(reads) <= 5 * 6
    formula = "x ~ poly(z, 3) + I(z > median(z)) + scale(abs(z))"
    assert_same(sl.ols(formula, parts).z, sl.ols(formula, data).z)
    found, expected = sl.ols("y ~ ns(x, 4)", parts), sl.ols("y ~ ns(x, 4)", data)
    np.testing.assert_allclose(found.predict(data), expected.fitted, atol=1e-4)
