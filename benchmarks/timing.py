"""Measurement of the wall-clock time of calls, and the time and peak memory of subprocesses."""

import json
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.synthetic_data import ensure_customer_csv

# A child's peak RSS starts at the size of the process that forked it, so the measured command is
# started from this minimal parent, which then prints the child's peak in bytes.
_PEAK_MEMORY_SCRIPT = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)"
)


@dataclass(frozen=True)
class ProcessMeasurement:
    """The wall-clock time, peak resident memory and standard output of a subprocess."""

    seconds: float
    peak_memory_bytes: int
    stdout: bytes


def time_call(function: Callable[[], object], repeat_count: int = 1) -> float:
    """Return the median duration, in seconds, of `repeat_count` calls of `function`."""
    return statistics.median(timeit.repeat(function, number=1, repeat=repeat_count))


def measure_process(*arguments: object) -> ProcessMeasurement:
    """Run `python -m` with `arguments` and measure it, startup and imports included."""
    command = [sys.executable, "-m", *map(str, arguments)]
    wrapped_command = [sys.executable, "-S", "-c", _PEAK_MEMORY_SCRIPT, *command]
    start_time = time.perf_counter()
    process = subprocess.run(wrapped_command, capture_output=True, check=True)
    seconds = time.perf_counter() - start_time
    *output_lines, peak_memory_line = process.stdout.splitlines()
    return ProcessMeasurement(seconds, int(peak_memory_line), b"".join(output_lines))


def measure_warm_job(job_name: str, input_path: Path, repeat_count: int) -> ProcessMeasurement:
    """Measure `JOBS[job_name]` in a subprocess, after a warm-up run that loads its imports.

    The result's `seconds` is the median of `repeat_count` runs, excluding the warm-up.
    """
    warm_up_path = ensure_customer_csv(input_path.parent, "separated", 3_000, 8)
    output_path = input_path.with_name("out.csv")
    measurement = measure_process(
        "benchmarks.jobs", job_name, input_path, output_path, warm_up_path, repeat_count
    )
    return replace(measurement, seconds=statistics.median(json.loads(measurement.stdout)))
