"""Run the benchmarks and print their tables: python -m benchmarks [NAME]..."""

import os
import platform
import tempfile
from collections.abc import Callable
from pathlib import Path

import click

from benchmarks.commands import benchmark_commands
from benchmarks.dashboard import benchmark_dashboard
from benchmarks.end_to_end import benchmark_command_line, benchmark_library, benchmark_scalability
from benchmarks.file_io import benchmark_readers, benchmark_xlsx_writer
from benchmarks.forecasts import benchmark_forecasts, benchmark_lifecycle_stages
from benchmarks.k_selection import benchmark_k_selection, benchmark_verdicts
from benchmarks.lift_estimation import benchmark_lift_estimation
from benchmarks.operations import benchmark_operations
from benchmarks.order_aggregation import benchmark_order_aggregation, benchmark_products_and_trend
from benchmarks.uplift import benchmark_uplift
from benchmarks.wcss import benchmark_wcss

# By command-line name. Each function takes the directory for generated files.
_BENCHMARKS: dict[str, Callable[[Path], None]] = {
    "library": benchmark_library,
    "command_line": benchmark_command_line,
    "commands": benchmark_commands,
    "scale": benchmark_scalability,
    "order_lines": benchmark_order_aggregation,
    "xlsx": benchmark_xlsx_writer,
    "readers": benchmark_readers,
    "dashboard": benchmark_dashboard,
    "features": benchmark_operations,
    "products_and_trend": benchmark_products_and_trend,
    "forecasts": benchmark_forecasts,
    "stages": benchmark_lifecycle_stages,
    "responders": benchmark_uplift,
    "campaign_tests": benchmark_lift_estimation,
    "quality": benchmark_wcss,
    "choosing_k": benchmark_k_selection,
    "verdicts": benchmark_verdicts,
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(_BENCHMARKS)))
@click.option("--directory", type=Path, help="Cache the generated tables here, for later runs.")
def main(names: tuple[str, ...], directory: Path | None) -> None:
    """Run the named benchmarks, or all of them, and print the results as Markdown tables."""
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = (directory or Path(temporary_directory)).resolve()
        directory.mkdir(exist_ok=True)
        for name in names or _BENCHMARKS:
            _BENCHMARKS[name](directory)


main()
