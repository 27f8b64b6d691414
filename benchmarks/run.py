"""Run the benchmarks and print the table of ratios: python benchmarks/run.py [word ...] [--table FILE]

A word picks the files or jobs whose names contain it. Each job is a function in a jobs_*.py file that yields lines.
The table in FILE is written again after each line, so a run that is stopped keeps what it has measured. A job that
fails gets a line that says so, and the run goes on.
"""

import argparse
import importlib
import inspect
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness import Line

FAILED = "**failed**"


def jobs(words: list[str]) -> Iterator[tuple[str, Callable[[], Iterator[Line]]]]:
    """The jobs that some words pick, with their full names; all of them if there are no words."""
    for path in sorted(Path(__file__).parent.glob("jobs_*.py")):
        try:
            module = importlib.import_module(path.stem)
        except Exception as error:
            if not words or any(word in path.stem for word in words):
                yield path.stem, partial(_raise, error)
            else:
                print(f"{path.name} is left out: {error}", file=sys.stderr)
            continue
        for name, job in vars(module).items():
            own = inspect.isgeneratorfunction(job) and job.__module__ == path.stem and not name.startswith("_")
            if own and (not words or any(word in f"{path.stem}.{name}" for word in words)):
                yield f"{path.stem}.{name}", job


def _raise(error: Exception) -> Iterator[Line]:
    raise error


def lines_of(name: str, job: Callable[[], Iterator[Line]]) -> Iterator[Line]:
    """A job's lines, and one more if it fails."""
    start = time.perf_counter()
    try:
        yield from job()
    except Exception as error:
        traceback.print_exc()
        yield Line(name, FAILED, type(error).__name__)
    print(f"{name} took {time.perf_counter() - start:.0f} s", flush=True)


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
        for line in lines_of(name, job):
            lines.append(line)
            if arguments.table:
                arguments.table.write_text(table(lines), encoding="utf-8")
    print("\n" + table(lines), end="")
    sys.exit(any(line.ours == FAILED for line in lines))


if __name__ == "__main__":
    main()
