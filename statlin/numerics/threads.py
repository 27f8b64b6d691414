"""Work on every core, with BLAS held to one thread meanwhile."""

import contextlib
import functools
import math
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any

import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded before the controller looks for it)
from threadpoolctl import ThreadpoolController

STRIPES = 16  # the runs of items that threads share out; fixed, so that the order of sums is too


def _usable_cores() -> int:
    """The cores that this process may run on, or fewer if OMP_NUM_THREADS says so."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cap = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()  # a list gives the outermost level first
    return min(cores, int(cap)) if cap.isdecimal() and int(cap) > 0 else cores


CORES = _usable_cores()


@functools.cache
def _libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_count(library: Any, count: int) -> None:
    library.set_num_threads(count)
    # threadpoolctl 3.8 then ignores other threads until this one lets go, and another may have to lift the limit.
    if hasattr(library, "clear_controlling_thread"):
        library.clear_controlling_thread()


def _counts_by_thread(library: Any) -> bool:
    return library.internal_api == "mkl" or getattr(library, "threading_layer", None) == "openmp"


class _OneBlasThread(contextlib.ContextDecorator):
    """Concurrent fits share a limit that is process-wide: the first sets it and the last lifts it.

    Where a library keeps a count for each thread, each thread puts back its own.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.shared: dict[Any, int] = {}  # the counts to put back
        self.users: dict[int, list[dict[Any, int]]] = {}  # the same for each thread, by depth

    def __enter__(self) -> None:
        with self.lock:
            limits: dict[Any, int] = {}
            for library in _libraries():
                if (count := library.get_num_threads()) != 1:
                    _set_count(library, 1)
                    if library.get_num_threads() == 1:  # not if another thread holds a limit of its own
                        (limits if _counts_by_thread(library) else self.shared)[library] = count
            self.users.setdefault(threading.get_ident(), []).append(limits)

    def __exit__(self, *_: object) -> None:
        with self.lock:
            depths = self.users[threading.get_ident()]
            for library, count in depths.pop().items():
                _set_count(library, count)
            if not depths:
                del self.users[threading.get_ident()]
            self._lift_if_idle()

    def _lift_if_idle(self) -> None:
        while self.shared and not self.users:
            _set_count(*self.shared.popitem())

    def after_fork(self) -> None:
        """The other threads that held the limit do not exist in a forked child."""
        self.users = {thread: depths for thread, depths in self.users.items() if thread == threading.get_ident()}
        self.lock.release()
        self._lift_if_idle()


one_blas_thread = _OneBlasThread()
if hasattr(os, "register_at_fork"):
    # A fork waits for the lock, so that no child starts while the counts are half changed.
    _lock = one_blas_thread.lock
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=one_blas_thread.after_fork)

_this_thread = threading.local()


def on_this_thread[T](work: Callable[..., T], *arguments: Any) -> T:
    """Run work that is already one of several tasks, so that it starts no threads of its own."""
    before = getattr(_this_thread, "busy", False)
    _this_thread.busy = True
    try:
        with one_blas_thread:
            return work(*arguments)
    finally:
        _this_thread.busy = before


@functools.cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """Starting threads takes as long as a pass over 50,000 rows, so they are kept. A forked child gets its own."""
    return ThreadPoolExecutor(threads, "statlin")


def _offer[T](work: Callable[[Any], T], item: Any) -> Future[T]:
    """Offer a task to the pool. Once the main thread has ended the pool takes none, and the task stays pending."""
    try:
        return _pool(os.getpid(), CORES - 1).submit(work, item)
    except RuntimeError:
        return Future()


def map_reduce[T](work: Callable[[Any], T], items: Sequence[Any], merge: Callable[[T, T], T]) -> T:
    """Merge ``work(item)`` over the items, in an order that does not depend on the number of threads."""
    if len(items) == 1:
        return work(items[0])
    size = math.ceil(len(items) / STRIPES)
    stripes = [items[start : start + size] for start in range(0, len(items), size)]

    abandoned = threading.Event()  # after an error or Ctrl-C, the other threads leave their stripes too

    def unless_abandoned(item: Any) -> T:
        if abandoned.is_set():
            raise CancelledError
        return work(item)

    def reduced(stripe: Sequence[Any]) -> T:
        return on_this_thread(functools.reduce, merge, map(unless_abandoned, stripe))

    with one_blas_thread:
        if CORES == 1 or getattr(_this_thread, "busy", False):
            return functools.reduce(merge, map(reduced, stripes))
        # The pool works from the last stripe backwards, and this thread forwards until they meet.
        tasks = [_offer(reduced, stripe) for stripe in reversed(stripes[1:])][::-1]
        try:
            rest = (reduced(stripe) if task.cancel() else task.result() for stripe, task in zip(stripes[1:], tasks))
            return functools.reduce(merge, rest, reduced(stripes[0]))
        finally:
            abandoned.set()
            for task in tasks:
                task.cancel()
