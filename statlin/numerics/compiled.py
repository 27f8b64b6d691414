"""The decorators for loops that Numba compiles.

Numba is slow to load, so a module that uses these is imported lazily.

Compiled code releases the GIL, divides by zero as NumPy does, and may reorder sums so as to use vector instructions.
It keeps NaN and infinity. It cannot be interrupted, so a long job must return to Python now and then.
"""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit

OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on the first call, and keep the machine code on disk for later processes.

    Numba renews what it keeps only when the function's own file changes, and fails if an old entry names a class that
    has gone. So the name under which the code is kept has a checksum of the function's whole folder.
    """
    function.__qualname__ += f"_{_checksum(Path(function.__code__.co_filename).parent):08x}"
    try:
        return njit(cache=True, **OPTIONS)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache is writable: compile in each process
        return njit(**OPTIONS)(function)


@cache
def _checksum(folder: Path) -> int:
    return zlib.crc32(b"".join(file.read_bytes() for file in sorted(folder.glob("*.py"))))


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a small function into each of its callers."""
    return njit(inline="always")(function)
