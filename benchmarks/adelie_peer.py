"""adelie as a peer. It needs an older NumPy, so the variable ADELIE_PYTHON names an interpreter that has it."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from harness import BUDGET, OutsidePeer

SCRIPT = """
import os, time
import adelie, numpy as np

given = np.load("given.npz")
x, y, lam, starts = np.asfortranarray(given["x"]), given["y"].astype(float), given["lam"], given["starts"]
family = getattr(adelie.glm, str(given["family"]))
times = []
for threads in {{1, os.cpu_count()}}:
    spent = 0.0
    while spent < {budget}:
        start = time.perf_counter()
        path = adelie.grpnet(
            x, family(y), groups=starts, lmda_path=lam, early_exit=False, n_threads=threads, progress_bar=False
        )
        times.append(time.perf_counter() - start)
        spent += times[-1]
np.savez("answer.npz", seconds=min(times), coef=np.c_[path.intercepts, path.betas.toarray()])
"""


@dataclass(frozen=True)
class Adelie(OutsidePeer):
    """A path from columns that are already orthonormal within groups, with the better of one thread and all."""

    family: str
    x: np.ndarray
    y: np.ndarray
    lam: np.ndarray
    starts: np.ndarray  # the first column of each group

    def obstacle(self) -> str | None:
        return None if os.environ.get("ADELIE_PYTHON") else "ADELIE_PYTHON is not set"

    def measure(self) -> tuple[float, Any]:
        with tempfile.TemporaryDirectory() as folder:
            np.savez(Path(folder, "given.npz"), **vars(self))
            command = [os.environ["ADELIE_PYTHON"], "-c", SCRIPT.format(budget=BUDGET / 4)]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            with np.load(Path(folder, "answer.npz")) as answer:
                return float(answer["seconds"]), answer["coef"]
