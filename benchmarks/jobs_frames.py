"""polars and Arrow beside pandas, and a Dask fit to more data than its workers can hold."""

import functools
import importlib.util
import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
from distributed import Client, LocalCluster
from harness import Line, binary, close, duration, race

import statlin as sl

WORKERS, MEMORY_LIMIT = 2, 500_000_000  # Dask's imports take half of that, and it pauses a worker at 80%
ROWS_IN_A_FILE, COLUMNS = 100_000, 20


def polars_and_arrow() -> Iterator[Line]:
    """Within 1.3 times pandas' time is a ratio of 0.77."""
    import polars as pl  # here, since Dask's workers import this file too

    for rows in (500, 1_000_000):
        random = np.random.default_rng(1)
        text = {name: random.choice([f"{name} {i}" for i in range(k)], rows) for name, k in (("sex", 2), ("area", 12))}
        data = binary(rows, 8).assign(**text)
        polars = pl.from_pandas(data)
        for kind, other in {"polars": polars, "lazy polars": polars.lazy(), "Arrow": pa.table(data)}.items():
            ours, theirs = (lambda frame=frame: sl.logit("y ~ .", frame).coef.to_numpy() for frame in (other, data))
            job = f"Logistic fit from {kind}, {rows:,} x 10 with two text columns"
            yield from race(job, ours, {"statlin from pandas": theirs}, 0.77, close(1e-10))


def _write_files(folder: str) -> int:
    """Write Parquet files of four times the workers' memory, on disk as in memory. Returns the bytes."""
    slopes, size, seed = np.cos(np.arange(COLUMNS)) / 3, 0, 0
    while size < 4 * WORKERS * MEMORY_LIMIT:
        random, path = np.random.default_rng(seed), Path(folder, f"{seed:04}.parquet")
        x = random.normal(size=(COLUMNS, ROWS_IN_A_FILE)) + 0.5 * random.normal(size=ROWS_IN_A_FILE)
        y = (random.logistic(size=ROWS_IN_A_FILE) < slopes @ x - 0.5).astype(np.int8)
        pd.DataFrame(x.T).add_prefix("x").assign(y=y).to_parquet(path, use_dictionary=False, compression=None)
        size, seed = size + path.stat().st_size, seed + 1
    return size


def _counted(log: Path, part: pd.DataFrame) -> pd.DataFrame:
    with log.open("a") as file:
        file.write(f"{len(part)}\n")
    return part


def _peak_memory() -> int:
    """The most that this process has held. Linux keeps the figure; elsewhere this is what it holds now."""
    status = Path("/proc/self/status")
    if status.exists():
        return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])
    return psutil.Process().memory_info().rss


def _on_a_cluster(fit: Callable[[dd.DataFrame], Any], folder: str, limit: int) -> tuple[Any, float, float, int]:
    """The coefficients, the seconds, the passes over the files and the largest worker's peak memory."""
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 40}
    log, files = Path(folder, "reads.log"), sorted(map(str, Path(folder).glob("*.parquet")))
    with LocalCluster(n_workers=WORKERS, memory_limit=limit, **options) as cluster, Client(cluster) as client:
        fit(dd.read_parquet(files[:WORKERS]))  # so that imports and compiling are not timed
        data, workers = dd.read_parquet(files), client.run(os.getpid)
        data = data.map_partitions(functools.partial(_counted, log), meta=data._meta)
        start = time.perf_counter()
        coef = fit(data)
        seconds = time.perf_counter() - start
        assert client.run(os.getpid) == workers, "a worker ran out of memory"
        peak = max(client.run(_peak_memory).values())
    passes = sum(map(int, log.read_text().split())) / (len(files) * ROWS_IN_A_FILE)
    log.unlink()
    return coef, seconds, passes, peak


def _statlin(data: dd.DataFrame) -> np.ndarray:
    return sl.logit("y ~ .", data).tidy()["estimate"].to_numpy()


def _bare_read(data: dd.DataFrame) -> Any:
    """Every column of every partition is read, and nothing is done with it."""
    return data.map_partitions(lambda part: part.shape[0], meta=(None, int)).compute()


def _dask_glm(data: dd.DataFrame) -> np.ndarray:
    """The Newton solver behind dask-ml's LogisticRegression, with no penalty. It gives no standard errors."""
    from dask_glm.algorithms import newton

    values = data.assign(one=1.0)[["one", *data.columns]].to_dask_array(lengths=[ROWS_IN_A_FILE] * data.npartitions)
    with warnings.catch_warnings(action="ignore"):
        return newton(values[:, :-1], values[:, -1], tol=1e-6)


def larger_than_memory() -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as folder:
        job = f"Logistic fit to {_write_files(folder) / 1e9:.1f} GB of Parquet on {WORKERS} workers"
        coef, seconds, passes, peak = _on_a_cluster(_statlin, folder, MEMORY_LIMIT)
        ours = f"{job} of {MEMORY_LIMIT / 1e6:.0f} MB: {passes:g} passes, peak {peak / 1e6:.0f} MB a worker"
        print(f"  {ours}, {duration(seconds)}", flush=True)
        yield Line(ours, duration(seconds), goal="8 passes", met=passes <= 8 and peak < MEMORY_LIMIT)
        read = _on_a_cluster(_bare_read, folder, MEMORY_LIMIT)[1]
        reads = f"{seconds / read:.2f} reads"
        yield Line(job, duration(seconds), "one bare read", duration(read), reads, "3.5 reads", seconds <= 3.5 * read)
        if not importlib.util.find_spec("dask_glm"):
            print(f"  {job}: dask-glm is skipped, as it is not installed")
            return
        theirs, slower, passes, peak = _on_a_cluster(_dask_glm, folder, 2 * MEMORY_LIMIT)
        assert close(1e-6)(coef, theirs), f"dask-glm gives {theirs}, and statlin {coef}"
        job += f"; dask-glm's have {2 * MEMORY_LIMIT / 1e9:g} GB each: {passes:g} passes, peak {peak / 1e6:.0f} MB"
        ratio = slower / seconds
        yield Line(job, duration(seconds), "dask-glm", duration(slower), f"{ratio:.2f}x", "3x", ratio >= 3)
