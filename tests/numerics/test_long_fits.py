"""A long fit shows progress, and stops when it is interrupted."""

import threading
import time
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from tqdm import tqdm

import statlin as sl
from statlin.numerics import threads
from statlin.numerics.blocks.block import Block
from statlin.numerics.losses.loss import Softmax
from statlin.numerics.optimisation import minimum


def test_a_long_fit_moves_a_bar_and_gives_the_same_estimates(monkeypatch):
    vowel, ticks = sl.datasets.vowel("train"), []
    quiet = sl.multinomial("y ~ x1 + x2", vowel)
    monkeypatch.setattr(minimum, "LONG_HESSIAN", 0)
    monkeypatch.setattr(tqdm, "update", lambda self, n=1: ticks.append(1))
    assert sl.multinomial("y ~ x1 + x2", vowel).coef.equals(quiet.coef)
    assert len(ticks) >= len(quiet.history)


def test_other_threads_leave_their_stripes_after_ctrl_c(monkeypatch):
    monkeypatch.setattr(threads, "CORES", 2)
    started, interrupted, done = threading.Event(), threading.Event(), []

    def work(item):
        if item == 0:
            started.wait(5)
            raise KeyboardInterrupt
        started.set()
        interrupted.wait(5)
        done.append(item)
        return 0

    with pytest.raises(KeyboardInterrupt):
        threads.map_reduce(work, range(10 * threads.STRIPES), max)
    interrupted.set()
    time.sleep(0.1)
    assert len(done) <= 1


@pytest.mark.parametrize("width", [3, 20])
def test_the_multinomial_hessian_is_the_textbook_one(width):
    random = np.random.default_rng(0)
    x, weights, p = random.normal(size=(width, 30_000)), random.random(30_000), random.dirichlet([1] * 4, 30_000).T
    parts = [(x * weights * p[k] * ((k == j) - p[j])) @ x.T for k, j in product(range(1, 4), repeat=2)]
    expected = np.block([parts[:3], parts[3:6], parts[6:]])
    assert_allclose(Softmax(4).gram(Block(x, weights=weights), p), expected, atol=1e-9)
