"""What a Dask worker runs on a partition, and how the work is sent to it."""

import io
import pickle
import threading
from typing import Any, NamedTuple

import cloudpickle
import pandas as pd

from statlin.data.fingerprints import Fingerprint
from statlin.data.frames import PandasFrame
from statlin.errors import StatlinError
from statlin.numerics.blocks.reduction import add
from statlin.numerics.threads import on_this_thread

SCRATCH_PIECE = 60_000  # bytes; few enough to come from the heap
SCRATCH_PIECES = 250

_this_thread = threading.local()


class Outcome(NamedTuple):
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


def packed(job: Any) -> bytes:
    """Functions as bytes, without the rows of any fit that they refer to."""
    buffer = io.BytesIO()
    _Packer(buffer).dump(job)
    return buffer.getvalue()


def per_row(part: pd.DataFrame, work: bytes) -> Any:
    """The packed ``work`` on one partition."""
    _keep_scratch_memory()
    return on_this_thread(pickle.loads(work), PandasFrame(part))


def summarise(part: pd.DataFrame, work: bytes) -> Outcome:
    """The packed ``work`` on one partition, with the partition's fingerprint."""
    if not len(part):
        return Outcome()
    _keep_scratch_memory()
    frame = PandasFrame(part)
    fingerprint = Fingerprint.of(frame)
    try:
        return Outcome(on_this_thread(pickle.loads(work), frame), fingerprint)
    except StatlinError as error:
        return Outcome(None, fingerprint, error)


def combine(merge: bytes, *outcomes: Outcome) -> Outcome:
    """Merge outcomes in row order. The first error stands for all."""
    function = pickle.loads(merge)
    value, fingerprint, error = Outcome()
    for outcome in outcomes:
        fingerprint = add(fingerprint, outcome.fingerprint)
        error = error or outcome.error
        if error is None and outcome.value is not None:
            try:
                value = outcome.value if value is None else function(value, outcome.value)
            except StatlinError as refusal:
                error = refusal
    return Outcome(value, fingerprint, error)


def _keep_scratch_memory() -> None:
    """Leave 15 MB free inside this thread's heap, where the temporary arrays of block after block will go.

    Dask tells glibc to return freed memory to the system at once, so each array would start with page faults,
    which take four times as long as the arithmetic. Free memory below a piece that is still held cannot be returned.
    """
    if not hasattr(_this_thread, "last_piece"):
        pieces = [bytearray(SCRATCH_PIECE) for _ in range(SCRATCH_PIECES)]
        _this_thread.last_piece = pieces[-1]
