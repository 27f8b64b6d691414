"""Time statlin beside its peers, and check that the answers agree.

`InPython` imports this file under an older Python too, so it keeps to the syntax of 3.12.
"""

import gc
import io
import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

HEART = "import statlin as sl; heart = sl.datasets.saheart()"
BUDGET = 1.0  # seconds of repeats for each contestant
SLOW_PEER, SLOW_OURS = 3.0, 15.0  # seconds after which a job is not called again; our first call may compile


@dataclass(frozen=True)
class Line:
    """One line of the results."""

    job: str
    ours: str
    peer: str = ""
    theirs: str = ""
    ratio: str = ""
    goal: str = ""
    met: bool = True


class OutsidePeer:
    """A peer that runs in a process of its own, and times itself."""

    def obstacle(self) -> str | None:
        """Why it cannot run here, if it cannot."""
        raise NotImplementedError

    def measure(self) -> tuple[float, Any]:
        """Its best time and its answer."""
        raise NotImplementedError


@dataclass(frozen=True)
class InR(OutsidePeer):
    """A peer in R. ``setup`` is not timed; ``timed`` is, and ``answer`` turns its value ``result`` into numbers."""

    data: pd.DataFrame  # known there as d
    timed: str
    answer: str = "result"
    setup: str = ""

    def obstacle(self) -> str | None:
        return None if shutil.which("Rscript") else "Rscript is not on the path"

    def measure(self) -> tuple[float, Any]:
        with tempfile.TemporaryDirectory() as folder:
            self.data.to_csv(Path(folder, "d.csv"), index=False)
            script = f"""
                d <- read.csv("d.csv", stringsAsFactors = TRUE); {self.setup}
                times <- c()
                invisible(gc())
                while ((sum(times) < {SLOW_PEER} && length(times) < 3) || sum(times) < {BUDGET}) {{
                    started <- Sys.time()  # system.time counts only whole milliseconds
                    result <- suppressMessages({{ {self.timed} }})
                    times <- c(times, as.numeric(Sys.time() - started, units = "secs"))
                }}
                jsonlite::write_json(list(min(times), as.numeric({self.answer})), "out.json", digits = NA)"""
            Path(folder, "job.R").write_text(script)
            _run(["Rscript", "job.R"], folder)
            (seconds,), answer = json.loads(Path(folder, "out.json").read_text())
        return seconds, np.array(answer)


class InPython(OutsidePeer):
    """A peer under the interpreter that the variable PEERS_PYTHON names.

    ``prepare(*arguments)`` is called there, and is not timed. It returns the ways to do the job, of which the
    quickest counts.
    """

    def __init__(self, prepare: Callable[..., list[Callable[[], Any]]], *arguments: Any) -> None:
        self.prepare, self.arguments = prepare, arguments

    def obstacle(self) -> str | None:
        return None if os.environ.get("PEERS_PYTHON") else "PEERS_PYTHON is not set"

    def measure(self) -> tuple[float, Any]:
        with tempfile.TemporaryDirectory() as folder:
            with Path(folder, "job.pickle").open("wb") as file:
                _PortablePickler(file, protocol=5).dump((self.prepare, self.arguments))
            command = [os.path.abspath(os.environ["PEERS_PYTHON"]), "-c", "import harness; harness.time_pickled_job()"]
            _run(command, folder, PYTHONPATH=str(Path(__file__).resolve().parent))
            return pickle.loads(Path(folder, "out.pickle").read_bytes())


class _PortablePickler(pickle.Pickler):
    """Frames and arrays go in formats that other versions of pandas and NumPy can read."""

    def reducer_override(self, value: Any) -> Any:
        buffer = io.BytesIO()
        if isinstance(value, pd.DataFrame):
            value.reset_index(drop=True).to_feather(buffer, compression="uncompressed")
            return pd.read_feather, (io.BytesIO(buffer.getvalue()),)
        if isinstance(value, np.ndarray):
            np.save(buffer, value)
            return np.load, (io.BytesIO(buffer.getvalue()),)
        return NotImplemented


def time_pickled_job() -> None:
    """The part of `InPython` that runs in the other interpreter."""
    prepare, arguments = pickle.loads(Path("job.pickle").read_bytes())
    best = min((measure(job, SLOW_PEER) for job in prepare(*arguments)), key=lambda timed: timed[0])
    Path("out.pickle").write_bytes(pickle.dumps(best))


def _run(command: list[str], folder: str, **variables: str) -> None:
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stderr[-2000:]}")


def measure(job: Callable[[], Any] | OutsidePeer, slow: float = SLOW_OURS) -> tuple[float, Any]:
    """The best time of at least three calls, or of as many as begin within ``slow`` seconds, and the answer."""
    if isinstance(job, OutsidePeer):
        return job.measure()
    gc.collect()
    time.sleep(0.3)  # the last contestant's BLAS or OpenMP threads may still be spinning
    times: list[float] = []
    with warnings.catch_warnings(action="ignore"):
        while (sum(times) < slow and len(times) < 3) or (sum(times) < BUDGET and len(times) < 2000):
            start = time.perf_counter()
            answer = job()
            times.append(time.perf_counter() - start)
    return min(times), answer


def in_new_process(timed: str, setup: str = "", repeats: int = 5) -> float:
    """The best time of some code, each time in a fresh interpreter. Bytecode is kept, as after an installation."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    script = f"{setup}\nimport time\nstart = time.perf_counter()\n{timed}\nprint(time.perf_counter() - start)"
    return min(float(subprocess.check_output([sys.executable, "-c", script], env=variables)) for _ in range(repeats))


def first_calls(job: str, call: str) -> list[Line]:
    """The first call in a process loads Numba, and the first of all compiles."""
    with tempfile.TemporaryDirectory() as cache:
        setup = f"import os; os.environ['NUMBA_CACHE_DIR'] = {cache!r}; {HEART}"
        times = {when: in_new_process(call, setup, 1) for when in ("after installing", "in a later process")}
    return [Line(f"First {job} {when}", duration(seconds)) for when, seconds in times.items()]


def close(tolerance: float) -> Callable[[Any, Any], bool]:
    """Answers agree if they differ by no more than this share of the largest number in ours."""
    return lambda ours, theirs: (
        np.abs(np.ravel(ours) - np.ravel(theirs)).max() <= tolerance * np.abs(np.ravel(ours)).max()
    )


def race(
    job: str,
    ours: Callable[[], Any],
    peers: Mapping[str, Callable[[], Any] | OutsidePeer],
    goal: float | Mapping[str, float],
    agree: Callable[[Any, Any], bool] = close(1e-5),  # noqa: B008
) -> list[Line]:
    """Set our time against the fastest peer's, or against each peer that has a goal of its own."""
    seconds, answer = measure(ours)
    times = {}
    for name, peer in peers.items():
        if isinstance(peer, OutsidePeer) and (obstacle := peer.obstacle()):
            print(f"  {job}: {name} is skipped, as {obstacle}")
            continue
        times[name], theirs = measure(peer, SLOW_PEER)
        if not agree(answer, theirs):
            raise AssertionError(f"{job}: {name} gives {theirs}, and statlin {answer}")
        print(f"  {job}: {name} {duration(times[name])}, statlin {duration(seconds)}", flush=True)
    goals = goal if isinstance(goal, Mapping) else dict.fromkeys(sorted(times, key=times.__getitem__)[:1], goal)
    ratios = {name: times[name] / seconds for name in goals if name in times}
    return [
        Line(job, duration(seconds), name, duration(times[name]), f"{r:.2f}x", f"{goals[name]:g}x", r >= goals[name])
        for name, r in ratios.items()
    ]


def duration(seconds: float) -> str:
    """Three figures, with a unit."""
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def predictors(rows: int, columns: int, seed: int = 0) -> tuple[pd.DataFrame, np.ndarray, np.random.Generator]:
    """Correlated columns x0, x1, ... in various units, their signal of variance about 1, and the generator.

    Each column is an array of its own, as ``read_csv`` leaves them.
    """
    random = np.random.default_rng(seed)
    shared, signal, data = random.normal(size=rows), np.zeros(rows), {}
    for j in range(columns):
        standard = 0.9 * random.normal(size=rows) + 0.45 * shared
        signal += standard * random.normal() / np.sqrt(columns)
        data[f"x{j}"] = standard * random.uniform(0.5, 3) + random.uniform(-2, 2)
    return pd.DataFrame(data, copy=False), signal, random


def binary(rows: int, columns: int, intercept: float = -0.5, seed: int = 0) -> pd.DataFrame:
    """`predictors` with a 0/1 response y from a logistic model."""
    data, signal, random = predictors(rows, columns, seed)
    return data.assign(y=(random.logistic(size=len(data)) < intercept + signal).astype(int))
