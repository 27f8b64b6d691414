"""Fits from several threads and processes at once, and what a fresh process imports."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from fitters import message
from threadpoolctl import threadpool_limits
from workers import blas_threads, work

import statlin as sl
from statlin.numerics import threads


@pytest.fixture
def three_blas_threads():
    """Set by a thread that then ends, since threadpoolctl lets no thread change a living one's limit."""
    with ThreadPoolExecutor(1) as pool:
        limit = pool.submit(threadpool_limits, 3, "blas").result()
    if blas_threads() != {3}:
        pytest.skip("this BLAS has no process-wide thread count")
    yield
    with ThreadPoolExecutor(1) as pool:
        pool.submit(limit.restore_original_limits).result()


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
        try:
            assert inside.wait(20) and blas_threads() == {1}
            yield
        finally:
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


def test_the_first_thread_in_is_not_the_last_out(three_blas_threads):
    with ThreadPoolExecutor(1) as other:
        with threads.one_blas_thread:
            other.submit(threads.one_blas_thread.__enter__).result()
        during = blas_threads()
        other.submit(threads.one_blas_thread.__exit__).result()
        assert (during, blas_threads()) == ({1}, {3})


def test_a_library_with_a_count_for_each_thread(monkeypatch):
    class Mkl(threading.local):
        internal_api, count = "mkl", 4

        def get_num_threads(self):
            return self.count

        def set_num_threads(self, count):
            self.count = count

    library = Mkl()
    monkeypatch.setattr(threads, "_libraries", lambda: [library])
    with ThreadPoolExecutor(1) as other:
        with threads.one_blas_thread:
            other.submit(threads.one_blas_thread.__enter__).result()
        assert (library.count, other.submit(library.get_num_threads).result()) == (4, 1)
        other.submit(threads.one_blas_thread.__exit__).result()
        assert other.submit(library.get_num_threads).result() == 4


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


@pytest.mark.parametrize(("setting", "cap"), [("1", 1), (" 1,4", 1), ("", None), ("0", None), ("many", None)])
def test_omp_num_threads_caps_the_cores(monkeypatch, setting, cap):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = threads._usable_cores()
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert threads._usable_cores() == (cap or cores)


def test_one_thread_when_asked_and_a_fit_that_outlives_the_main_thread():
    script = """
import threading, numpy as np, statlin as sl
from statlin.numerics import threads
x = np.arange(70_000.0)
def fit():
    return round(sl.ols("y ~ x", {"x": x, "y": 2 * x + np.cos(x)}).coef["x"], 3)
print(fit(), threading.active_count())
threads.CORES = 2
def later():
    threading.main_thread().join()
    print(fit())
threading.Thread(target=later).start()
"""
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert printed.split() == [b"2.0", b"1", b"2.0"]


def test_a_plain_import_knows_all_that_a_model_file_can_name():
    script = """
import importlib, pkgutil, sys, statlin
from statlin.core.recipe import FITTERS
from statlin.records import RECORDS
known, is_light = {*RECORDS, *FITTERS}, "scipy.special" not in sys.modules
for module in pkgutil.walk_packages(statlin.__path__, "statlin."):
    importlib.import_module(module.name)
print({*RECORDS, *FITTERS} - known, is_light)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set() True"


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
