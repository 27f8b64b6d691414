"""What a Dask worker runs on a partition, and how the work is sent to it."""

import contextlib
import ctypes
import functools
import io
import os
import pickle
import platform
from collections.abc import Iterator
from typing import Any, NamedTuple

import cloudpickle
import pandas as pd

from statlin.data.fingerprints import Fingerprint
from statlin.data.frames import PandasFrame
from statlin.errors import StatlinError
from statlin.numerics.blocks.reduction import add
from statlin.numerics.threads import on_this_thread

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # glibc's names for two of its settings
DEFAULT_MMAP_THRESHOLD = 128 * 1024
REUSED_BYTES = 16 * 1024 * 1024


class TaskResult(NamedTuple):
    """What some partitions gave. Bad data come back as a value, so that the user gets one error and no worker logs."""

    value: Any = None
    fingerprint: Fingerprint | None = None
    error: StatlinError | None = None


class _Packer(cloudpickle.Pickler):
    """Work often refers to a fit, and the fit to its data. Those stay behind."""

    def reducer_override(self, thing: Any) -> Any:
        if hasattr(type(thing), "without_rows"):
            return thing.without_rows()
        return super().reducer_override(thing)


@contextlib.contextmanager
def _reusing_memory() -> Iterator[None]:
    """For the length of one task, let glibc keep the memory of one block's arrays for those of the next.

    Dask starts its workers with orders to give freed memory back at once. Each array then begins with page faults,
    which take three times as long as the arithmetic on it.
    """
    trim_threshold = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not trim_threshold.isdecimal() or (mallopt := _mallopt()) is None:
        yield
        return
    mallopt(M_MMAP_THRESHOLD, REUSED_BYTES)
    mallopt(M_TRIM_THRESHOLD, 2 * REUSED_BYTES)
    try:
        yield
    finally:
        mallopt(M_MMAP_THRESHOLD, int(os.environ.get("MALLOC_MMAP_THRESHOLD_", DEFAULT_MMAP_THRESHOLD)))
        mallopt(M_TRIM_THRESHOLD, int(trim_threshold))


@functools.cache
def _mallopt() -> Any:
    return ctypes.CDLL(None).mallopt if platform.libc_ver()[0] == "glibc" else None


def packed(job: Any) -> bytes:
    """Functions as bytes, without the rows of any fit that they refer to."""
    buffer = io.BytesIO()
    _Packer(buffer).dump(job)
    return buffer.getvalue()


@_reusing_memory()
def per_row(part: pd.DataFrame, work: bytes) -> Any:
    """The packed ``work`` on one partition."""
    return on_this_thread(pickle.loads(work), PandasFrame(part))


@_reusing_memory()
def summarise(part: pd.DataFrame, work: bytes) -> TaskResult:
    """The packed ``work`` on one partition, with the partition's fingerprint."""
    if not len(part):
        return TaskResult()
    frame = PandasFrame(part)
    fingerprint = Fingerprint.of(frame)
    try:
        return TaskResult(on_this_thread(pickle.loads(work), frame), fingerprint)
    except StatlinError as error:
        return TaskResult(None, fingerprint, error)


def combine(merge: bytes, *outcomes: TaskResult) -> TaskResult:
    """Merge outcomes in row order. The first error stands for all."""
    function = pickle.loads(merge)
    value, fingerprint, error = TaskResult()
    for outcome in outcomes:
        fingerprint = add(fingerprint, outcome.fingerprint)
        error = error or outcome.error
        if error is None and outcome.value is not None:
            try:
                value = outcome.value if value is None else function(value, outcome.value)
            except StatlinError as refusal:
                error = refusal
    return TaskResult(value, fingerprint, error)
