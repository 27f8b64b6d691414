"""Run the benchmarks and print the table of ratios: python benchmarks/run.py [word ...]

A word picks the files or jobs whose names contain it. Each job is a function in a jobs_*.py file that yields lines.
"""

import importlib
import inspect
import sys
import time
from pathlib import Path


def main(words: list[str]) -> None:
    lines = []
    for path in sorted(Path(__file__).parent.glob("jobs_*.py")):
        for name, job in vars(importlib.import_module(path.stem)).items():
            own = inspect.isgeneratorfunction(job) and job.__module__ == path.stem and not name.startswith("_")
            if own and (not words or any(word in f"{path.stem}.{name}" for word in words)):
                start = time.perf_counter()
                lines += job()
                print(f"{name} took {time.perf_counter() - start:.0f} s", flush=True)
    print("\n| Job | statlin | Peer | Peer's time | Ratio | Goal |\n|---|---:|---|---:|---:|---:|")
    for line in lines:
        goal = line.goal + ("" if line.met else ", **missed**")
        print(f"| {line.job} | {line.ours} | {line.peer} | {line.theirs} | {line.ratio} | {goal} |")


if __name__ == "__main__":
    main(sys.argv[1:])
