"""This checkout beside another, such as the last release, whose folder the variable OTHER_CHECKOUT names.

The cases are in checkout_cases.py. The two sides take turns, each in a process of its own, and the best time counts.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import Line, close, duration

HERE = Path(__file__).resolve().parent
ROUNDS, MOST = 3, 1.1


def _timed(checkout: Path) -> dict[str, tuple[float, list[float]]]:
    command = [sys.executable, str(HERE / "checkout_cases.py")]
    return json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(checkout)}))


def other_checkout() -> Iterator[Line]:
    if not (folder := os.environ.get("OTHER_CHECKOUT")):
        print("  The other checkout is skipped, as OTHER_CHECKOUT is not set")
        return
    rounds = [(_timed(HERE.parent), _timed(Path(folder).resolve())) for _ in range(ROUNDS)]
    for case in rounds[0][0]:
        (ours, answer), (theirs, other) = (min(each[side][case] for each in rounds) for side in (0, 1))
        if not close(1e-4)(answer, other):
            raise AssertionError(f"{case}: the other checkout gives {other}, and this one {answer}")
        figures = duration(ours), "the other checkout", duration(theirs), f"{ours / theirs:.2f} times as long"
        yield Line(case, *figures, f"at most {MOST}", ours <= MOST * theirs)
