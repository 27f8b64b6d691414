"""Work on every core, with BLAS held to one thread meanwhile."""

import functools
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded before the controller looks for it)
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
STRIPES = 16


@functools.cache
def _libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _OneBlasThread:
    """The limit is process-wide, so concurrent fits share it: the first sets it and the last lifts it."""

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0
        self.before: list[int] = []

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                self.before = [library.get_num_threads() for library in _libraries()]
                self._set([1] * len(self.before))
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            if self.users == 1:
                self._set(self.before)
            self.users = max(self.users - 1, 0)  # a child that was forked inside a fit starts from none

    def _set(self, counts: list[int]) -> None:
        for library, count in zip(_libraries(), counts):
            library.set_num_threads(count)

    def after_fork(self) -> None:
        """The threads that held the limit do not exist in a forked child."""
        if self.users:
            self._set(self.before)
        self.users = 0
        self.lock.release()


one_blas_thread = _OneBlasThread()
if hasattr(os, "register_at_fork"):
    # A fork waits for the lock, so that no child starts while the counts are half changed.
    _lock = one_blas_thread.lock
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=one_blas_thread.after_fork)

_this_thread = threading.local()


def on_this_thread(work: Callable[..., T], *arguments: Any) -> T:
    """Run work that is already one of several tasks, so that it starts no threads of its own."""
    before, _this_thread.busy = getattr(_this_thread, "busy", False), True
    try:
        with one_blas_thread:
            return work(*arguments)
    finally:
        _this_thread.busy = before


def map_reduce(work: Callable[[Any], T], items: Sequence[Any], merge: Callable[[T, T], T]) -> T:
    """Merge ``work(item)`` over the items, in an order that does not depend on the number of threads."""
    if len(items) == 1:
        return work(items[0])
    size = -(-len(items) // STRIPES)
    stripes = [items[start : start + size] for start in range(0, len(items), size)]

    def reduced(stripe: Sequence[Any]) -> T:
        return on_this_thread(functools.reduce, merge, map(work, stripe))

    with one_blas_thread:
        if CORES == 1 or getattr(_this_thread, "busy", False):
            return functools.reduce(merge, map(reduced, stripes))
        with ThreadPoolExecutor(CORES) as pool:
            return functools.reduce(merge, pool.map(reduced, stripes))
