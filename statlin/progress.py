"""Progress bars for long runs."""

import sys
from collections.abc import Iterable
from typing import Any

lazy from tqdm import tqdm


def progress(items: Iterable[Any] | None, total: int | None, what: str) -> Any:
    """A progress bar for a run that takes over two seconds, in a terminal or a notebook and never in a log."""
    notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return tqdm(items, what, total, leave=False, delay=2, disable=False if notebook else None)
