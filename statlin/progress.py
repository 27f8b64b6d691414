"""Progress bars for long runs."""

import contextlib
import sys
import threading
from collections.abc import Iterable, Iterator
from typing import Any

lazy from tqdm import tqdm


def progress(items: Iterable[Any] | None, total: int | None, what: str) -> Any:
    """A progress bar for a run that takes over two seconds, in a terminal or a notebook and never in a log."""
    notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return tqdm(items, what, total, leave=False, delay=2, disable=False if notebook else None)


@contextlib.contextmanager
def running_clock(what: str) -> Iterator[Any]:
    """A bar with no total, which is drawn again every second, even while one step takes minutes."""
    is_over = threading.Event()

    def redraw() -> None:
        while not is_over.wait(1):
            bar.miniters = 0
            bar.update(0)

    with progress(None, None, what) as bar:
        clock = threading.Thread(target=redraw, daemon=True)
        if not bar.disable:
            clock.start()
        try:
            yield bar
        finally:
            is_over.set()
            if clock.is_alive():
                clock.join()
