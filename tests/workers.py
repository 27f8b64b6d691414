"""Work that another process must be able to import."""

import numpy as np
from threadpoolctl import ThreadpoolController

import statlin as sl


def blas_threads():
    return {library.num_threads for library in ThreadpoolController().select(user_api="blas").lib_controllers}


def work(seed):
    """A fit tall enough to start threads, between two readings of the BLAS thread counts."""
    random, before = np.random.default_rng(seed), blas_threads()
    x = random.normal(size=70_000)
    fit = sl.logit("y ~ x", {"x": x, "y": random.logistic(size=len(x)) < x})
    return fit.coef.tolist(), before, blas_threads()
