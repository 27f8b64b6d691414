"""The decorators for loops that Numba compiles.

Numba is slow to load, so a module that uses these is imported lazily.

Compiled code releases the GIL, divides by zero as NumPy does, and may reorder sums so as to use vector instructions.
It keeps NaN and infinity. It cannot be interrupted, so a long job must return to Python now and then.
"""

from collections.abc import Callable
from typing import Any

from numba import njit

OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on the first call, and keep the machine code on disk for later processes.

    Numba renews what it keeps only when the function's own file changes. So a compiled function must not call one
    from another file.
    """
    try:
        return njit(cache=True, **OPTIONS)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache is writable: compile in each process
        return njit(**OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a small function into each of its callers."""
    return njit(inline="always")(function)
