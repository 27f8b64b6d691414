"""adelie as a peer, for `harness.InPython`. This file runs on an older Python, for which adelie has a build."""

import os
from collections.abc import Callable
from functools import partial

import numpy as np


def adelie_path(family: str, x: np.ndarray, y: np.ndarray, lam: np.ndarray, starts: np.ndarray) -> list[Callable]:
    """A path on one thread and on all. The columns are orthonormal within groups, which begin at ``starts``."""
    import adelie

    x, y = np.asfortranarray(x), y.astype(float)
    options = {"groups": starts, "lmda_path": lam, "early_exit": False, "progress_bar": False}

    def job(threads: int) -> np.ndarray:
        path = adelie.grpnet(x, getattr(adelie.glm, family)(y), n_threads=threads, **options)
        return np.c_[path.intercepts, path.betas.toarray()]

    return [partial(job, threads) for threads in {1, os.cpu_count()}]
