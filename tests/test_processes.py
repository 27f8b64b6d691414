"""Fits from several threads and processes at once, and what a fresh process imports."""

import multiprocessing
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from fitters import message
from threadpoolctl import ThreadpoolController, threadpool_limits

import statlin as sl
from statlin.numerics import threads


def blas_threads():
    return {library.num_threads for library in ThreadpoolController().select(user_api="blas").lib_controllers}


def work(seed):
    """A fit tall enough to start threads, between two readings of the BLAS thread counts."""
    random, before = np.random.default_rng(seed), blas_threads()
    x = random.normal(size=70_000)
    fit = sl.logit("y ~ x", {"x": x, "y": random.logistic(size=len(x)) < x})
    return fit.coef.tolist(), before, blas_threads()


@pytest.fixture
def three_blas_threads():
    with threadpool_limits(3, "blas"):
        if blas_threads() != {3}:
            pytest.skip("this BLAS has no thread count to set")
        yield


@pytest.fixture
def fit_under_way(three_blas_threads, heart):
    """Another thread is held in the middle of a fit."""
    inside, release = threading.Event(), threading.Event()

    def wait(x):
        inside.set()
        release.wait(60)
        return x

    with ThreadPoolExecutor(1) as pool:
        fit = pool.submit(sl.logit, "chd ~ wait(age)", heart, env={"wait": wait})
        assert inside.wait(60) and blas_threads() == {1}
        yield
        release.set()
        assert fit.result().nobs == 462
    assert blas_threads() == {3}


def test_threads(three_blas_threads):
    with ThreadPoolExecutor(4) as pool:
        found = [coef for coef, *_ in pool.map(work, range(8))]
    assert blas_threads() == {3}
    assert found == [work(seed)[0] for seed in range(8)]


def test_the_limit_lasts_until_the_last_fit_ends(fit_under_way):
    assert work(0)[2] == {1}


def test_an_error_lifts_the_limit(three_blas_threads, heart):
    assert "infinite" in message(sl.logit, "chd ~ log(tobacco)", heart)
    assert blas_threads() == {3}


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_workers_started_during_a_fit(fit_under_way, method):
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        coef, before, after = pool.submit(work, 0).result(60)
    assert coef == work(0)[0]
    assert before == after and (method == "spawn" or after == {3})


def test_the_number_of_threads_changes_no_digit(monkeypatch):
    found = []
    for cores in (1, 5):
        monkeypatch.setattr(threads, "CORES", cores)
        found.append(work(0)[0])
    assert found[0] == found[1]


def test_light_imports_and_missing_extras():
    script = """
import sys, statlin as sl
heart = sl.datasets.saheart()
for fitter in (sl.logit, sl.lda):
    str(fitter("chd ~ .", heart)), fitter("chd ~ .", heart).predict(heart)
print(sorted({"numba", "matplotlib", "statsmodels", "sklearn", "dask", "polars"} & sys.modules.keys()))
sys.modules["sklearn"] = sys.modules["dask"] = None
for statement in ("sl.interop.FormulaClassifier", "import statlin.data.partitions"):
    try:
        exec(statement)
    except sl.StatlinError as error:
        print(isinstance(error, ImportError), error)
"""
    loaded, sklearn, dask = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert loaded == "[]"
    assert sklearn.startswith("True") and 'pip install ".[sklearn]"' in sklearn
    assert dask.startswith("True") and 'pip install ".[dask]"' in dask
