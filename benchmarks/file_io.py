"""The speed of reading and writing files, against pandas and calamine."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from python_calamine import CalamineWorkbook

import segmentation as sg
from benchmarks.markdown_table import print_header, print_row
from benchmarks.synthetic_data import ensure_customer_csv
from benchmarks.timing import time_call


def benchmark_xlsx_writer(directory: Path) -> None:
    """Print the time to write a labelled table as xlsx, against pandas with XlsxWriter."""
    input_path = ensure_customer_csv(directory, "messy", 100_000, 8)
    output_path = directory / "out.xlsx"
    table = sg.read_table(input_path)
    model = sg.fit(table)
    product_frame = model.label(table)
    baseline_frame = model.label(pd.read_csv(input_path))
    product_seconds = time_call(lambda: sg.write_table(product_frame, output_path), repeat_count=3)
    baseline_seconds = time_call(
        lambda: baseline_frame.to_excel(output_path, index=False, engine="xlsxwriter")
    )
    print_header("xlsx", "Product", "pandas with XlsxWriter", "Speedup")
    print_row(
        "100,000 rows",
        f"{product_seconds:.2f} s",
        f"{baseline_seconds:.2f} s",
        f"{baseline_seconds / product_seconds:.1f}×",
    )


def _read_with_calamine(path: Path) -> object:
    workbook = CalamineWorkbook.from_path(path)
    return workbook.get_sheet_by_name("Customers", load_merged_cells=False).to_python()


def benchmark_readers(directory: Path) -> None:
    """Print the time to read an xlsx file, and a CSV file with quoted line breaks."""
    table = pd.read_csv(ensure_customer_csv(directory, "messy", 1_000_000, 8))
    # The row title, the file name, the table to write to it and the baseline reader.
    cases: list[tuple[str, str, pd.DataFrame, Callable[[Path], object]]] = [
        ("xlsx, against calamine alone", "read.xlsx", table, _read_with_calamine),
        (
            "CSV with a line break in each row, against pandas",
            "read.csv",
            table.assign(address="Flat 1\nMain Street"),
            pd.read_csv,
        ),
    ]
    print_header("Reading a million rows", "Product", "Baseline", "Speedup")
    for title, file_name, frame, read_with_baseline in cases:
        path = directory / file_name
        sg.write_table(frame, path)
        product_seconds = time_call(partial(sg.read_table, path), repeat_count=3)
        baseline_seconds = time_call(partial(read_with_baseline, path), repeat_count=3)
        print_row(
            title,
            f"{product_seconds:.2f} s",
            f"{baseline_seconds:.2f} s",
            f"{baseline_seconds / product_seconds:.2f}×",
        )
