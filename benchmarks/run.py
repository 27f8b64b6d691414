"""Run the benchmarks and print the table of ratios: python benchmarks/run.py [word ...] [--table FILE]

A word picks the files or jobs whose names contain it. Each job is a function in a jobs_*.py file that yields lines.
The table in FILE is written again after each job, so a run that is stopped keeps what it has measured.
"""

import argparse
import importlib
import inspect
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import Line


def jobs(words: list[str]) -> Iterator[tuple[str, Callable[[], Iterator[Line]]]]:
    """The jobs that some words pick, with their full names; all of them if there are no words."""
    for path in sorted(Path(__file__).parent.glob("jobs_*.py")):
        for name, job in vars(importlib.import_module(path.stem)).items():
            own = inspect.isgeneratorfunction(job) and job.__module__ == path.stem and not name.startswith("_")
            if own and (not words or any(word in f"{path.stem}.{name}" for word in words)):
                yield f"{path.stem}.{name}", job


def table(lines: list[Line]) -> str:
    """The results in Markdown."""
    rows = ["| Job | statlin | Peer | Peer's time | Ratio | Goal |", "|---|---:|---|---:|---:|---:|"]
    for line in lines:
        goal = line.goal + ("" if line.met else ", **missed**")
        rows.append(f"| {line.job} | {line.ours} | {line.peer} | {line.theirs} | {line.ratio} | {goal} |")
    return "\n".join(rows) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--table", type=Path, metavar="FILE", help="also write the table to this file")
    parser.add_argument("--list", action="store_true", help="print the names of the jobs, and run none")
    arguments = parser.parse_args()
    chosen = dict(jobs(arguments.words))
    if not chosen:
        parser.error(f"no job's name contains any of {arguments.words}")
    if arguments.list:
        print(*chosen, sep="\n")
        return
    lines: list[Line] = []
    for name, job in chosen.items():
        start = time.perf_counter()
        lines += job()
        print(f"{name} took {time.perf_counter() - start:.0f} s", flush=True)
        if arguments.table:
            arguments.table.write_text(table(lines), encoding="utf-8")
    print("\n" + table(lines), end="")


if __name__ == "__main__":
    main()
