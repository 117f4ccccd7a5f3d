"""The end-to-end job against its baselines: in a warm process, from a cold start, and at scale."""

import statistics
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from benchmarks.jobs import JOBS
from benchmarks.markdown_table import print_header, print_row
from benchmarks.synthetic_data import ensure_customer_csv
from benchmarks.timing import measure_process, measure_warm_job

# The shape, row count and column count of each table.
_DATASETS = [
    ("separated", 200, 2),
    ("overlapping", 10_000, 8),
    ("separated", 1_000_000, 8),
    ("overlapping", 1_000_000, 8),
    ("no-groups", 1_000_000, 8),
    ("heavy-tails", 1_000_000, 8),
    ("far-group", 1_000_000, 8),
    ("messy", 1_000_000, 8),
    ("separated", 1_000_000, 2),
    ("overlapping", 1_000_000, 24),
]


def benchmark_library(directory: Path) -> None:
    """Print the product's time in a warm process, and its speedup over each baseline."""
    baseline_names = [name for name in JOBS if name != "product"]
    if find_spec("sklearnex") is None:
        baseline_names.remove("intelex")
    print_header("Table", "Product", *baseline_names)
    for shape, row_count, column_count in _DATASETS:
        path = ensure_customer_csv(directory, shape, row_count, column_count)
        product_seconds = measure_warm_job("product", path, repeat_count=5).seconds
        is_large = row_count > 10_000
        # The slowest baseline runs on only one of the large tables.
        should_skip_slowest = is_large and (shape, column_count) != ("separated", 8)
        speedups = []
        for name in baseline_names:
            if name == "baseline, ten starts" and should_skip_slowest:
                speedups.append("not run")
                continue
            repeat_count = 1 if is_large and "faiss" not in name else 5
            baseline_seconds = measure_warm_job(name, path, repeat_count).seconds
            speedups.append(f"{baseline_seconds / product_seconds:.2f}×")
        print_row(f"{shape}, {row_count:,} × {column_count}", f"{product_seconds:.2f} s", *speedups)


def benchmark_command_line(directory: Path) -> None:
    """Print the time of `segmentation fit` and of the baseline script, startup included."""
    print_header(
        "Cold start", "`segmentation fit`", "Baseline script", "Speedup", "Importing KMeans alone"
    )
    output_path = directory / "out.csv"

    def time_command(arguments: Sequence[object]) -> float:
        # Only the product waits for the disk when it replaces a file, so each run writes a new one.
        output_path.unlink(missing_ok=True)
        return measure_process(*arguments).seconds

    for row_count, column_count, repeat_count in [(200, 2, 7), (1_000_000, 8, 5)]:
        path = ensure_customer_csv(directory, "separated", row_count, column_count)
        commands = [
            ("segmentation", "fit", path, "--out", output_path),
            ("benchmarks.jobs", "baseline", path, output_path, "", 1),
            ("timeit", "-n1", "-r1", "import pandas, sklearn.cluster"),
        ]
        # Interleave the commands, so that changes in machine load affect them equally.
        durations = [[time_command(command) for command in commands] for _ in range(repeat_count)]
        product_seconds, baseline_seconds, import_seconds = map(
            statistics.median, zip(*durations, strict=True)
        )
        print_row(
            f"{row_count:,} × {column_count}",
            f"{product_seconds:.2f} s",
            f"{baseline_seconds:.2f} s",
            f"{baseline_seconds / product_seconds:.2f}×",
            f"{import_seconds:.2f} s",
        )


def benchmark_scalability(directory: Path) -> None:
    """Print the time and peak memory of fitting and of labelling, at 1 and 10 million rows."""
    print_header(
        "Rows × 8",
        "File",
        "Product",
        "Peak memory",
        "faiss",
        "Peak memory, faiss",
        "`label`",
        "Peak memory, `label`",
    )
    model_path = directory / "model.json"
    output_path = directory / "out.csv"
    training_path = ensure_customer_csv(directory, "separated", 3_000, 8)
    measure_process("segmentation", "fit", training_path, "--model", model_path)
    for row_count in (1_000_000, 10_000_000):
        path = ensure_customer_csv(directory, "separated", row_count, 8)
        file_bytes = path.stat().st_size
        fit_cells = []
        for job_name in ("product", "faiss"):
            runs = [measure_warm_job(job_name, path, repeat_count=1) for _ in range(3)]
            seconds = statistics.median(run.seconds for run in runs)
            peak_bytes = statistics.median(run.peak_memory_bytes for run in runs)
            fit_cells += [
                f"{seconds:.2f} s",
                f"{peak_bytes / 1e6:,.0f} MB ({peak_bytes / file_bytes:.1f}× the file)",
            ]
        output_path.unlink()
        label_run = measure_process(
            "segmentation", "label", path, "--model", model_path, "--out", output_path
        )
        print_row(
            f"{row_count:,}",
            f"{file_bytes / 1e6:.0f} MB",
            *fit_cells,
            f"{label_run.seconds:.1f} s",
            f"{label_run.peak_memory_bytes / 1e6:.0f} MB",
        )
