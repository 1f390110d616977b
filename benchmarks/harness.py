"""Shared by the benchmarks: timing, commands on temporary sites, and result tables."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

REPOSITORY_ROOT = Path(__file__).resolve().parent.parent


class ProcessUsage(NamedTuple):
    seconds: float
    megabytes: float


def measure_seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure_best_seconds(repeat_count: int, work: Callable[[], object]) -> float:
    return min(measure_seconds(work) for _ in range(repeat_count))


def run_python(arguments: Sequence[object], **environment: str) -> ProcessUsage:
    """Run Python with `arguments`, and return its wall time and peak memory."""
    with tempfile.NamedTemporaryFile("r") as report:
        # A child inherits its parent's peak memory, so a small intermediate process measures it.
        command = [sys.executable, "-c", _MEASURE_SCRIPT, report.name, sys.executable, *arguments]
        subprocess.run(
            [str(part) for part in command],
            cwd=REPOSITORY_ROOT,
            env=os.environ | environment,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        return ProcessUsage(*map(float, report.read().split()))


_MEASURE_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[2:], check=True)
elapsed = time.perf_counter() - start
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(elapsed, peak / (2**20 if sys.platform == "darwin" else 2**10), file=open(sys.argv[1], "w"))
"""


def run_command(data_dir: Path, *arguments: object, database_url: str = "") -> ProcessUsage:
    """Run a carsite command on the temporary site in `data_dir`."""
    return run_python(
        ["manage.py", *arguments], CARSITE_DATA_DIR=str(data_dir), DATABASE_URL=database_url
    )


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, flushing each row as it is computed."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
