"""The run time of each analysis and export operation, at 10,000 and 1,000,000 customers."""

import os
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import segmentation as sg
from benchmarks.markdown_table import print_header, print_row
from benchmarks.timing import time_call
from data.generate import generate_sample_customers
from segmentation.exports.tables import serialize_table
from segmentation.project.state import Upload
from segmentation.schema.table import Table

_WARM_UP_ROW_COUNT = 1_000
_ROW_COUNTS = (10_000, 1_000_000)


def _generate_two_line_orders(amounts: pd.Series) -> pd.DataFrame:
    """Return an order log with a line for each of `amounts`, two per order, as read from CSV."""
    rng = np.random.default_rng(0)
    line_count = len(amounts)
    order_count = line_count // 2
    offsets_seconds = rng.integers(0, 60_000_000, order_count).repeat(2)
    order_lines = pd.DataFrame(
        {
            "order_id": np.arange(line_count) // 2,
            "customer_id": rng.integers(line_count // 5, size=order_count).repeat(2),
            "date": np.datetime64("2024-01-01T00:00:00") + offsets_seconds,
            "amount": amounts,
        }
    )
    return sg.read_table(serialize_table(order_lines))


def _build_operations(row_count: int) -> dict[str, Callable[[], object]]:
    """Prepare inputs of `row_count` rows, and return the operations to time, by row title."""
    csv_bytes = serialize_table(generate_sample_customers(row_count, first_id=1, seed=0))
    table = sg.read_table(csv_bytes)
    model = sg.fit(table, ["salary", "spending_score"])
    segmented = model.apply(table)
    segmented_with_control = model.with_control(10).apply(table)
    order_log = _generate_two_line_orders(table["annual_spend"])
    campaign_results = table[["customer_id", "annual_spend"]][::3]

    def import_upload() -> None:
        sg.Shelf().import_upload(
            Upload.from_bytes("customers.csv", csv_bytes), csv_bytes, Table.from_frame(table)
        )

    return {
        "Profiles and portraits": lambda: sg.portraits(segmented),
        "Rules": lambda: sg.rules(segmented),
        "Verdict": lambda: sg.verdict(segmented),
        "Silhouette": lambda: sg.silhouette(segmented),
        "Stability": lambda: sg.stability(segmented),
        "Held-out check": lambda: sg.held_out(segmented),
        "Ward and DBSCAN": lambda: sg.second_opinions(segmented),
        "Orders to customers": lambda: sg.rfm(order_log),
        "Costs": lambda: sg.costs(segmented, sg.Assumptions("annual_spend")),
        "Drawing the control group": segmented_with_control.get_control_mask,
        "Joining a file, and fitting": lambda: sg.fit(
            table, ["salary"], 2, 2, join=table.iloc[::-1, :2]
        ),
        "Campaign results": lambda: sg.evaluate(segmented_with_control, campaign_results),
        "Outcome models": lambda: sg.predict_outcome(segmented, "responded"),
        "Drift": lambda: sg.drift(segmented).notices,
        "Segment migration": lambda: sg.moves(segmented, model, table).tally(),
        "Report": lambda: sg.report(segmented),
        "One list per segment": lambda: sg.segment_lists(segmented),
        "Parquet": lambda: serialize_table(segmented.to_labeled_frame(), ".parquet"),
        "Workbook": lambda: sg.workbook(segmented),
        "Recording a campaign": lambda: sg.freeze(segmented_with_control),
        "Splitting a segment": lambda: segmented.split(1),
        "Saving an upload as a project": import_upload,
    }


def benchmark_operations(directory: Path) -> None:
    """Print the duration of one call of each operation at each of `_ROW_COUNTS`."""
    os.environ["SEGMENTATION_DATA_DIR"] = str(directory / "data")
    # The warm-up loads the lazy imports.
    for operation in _build_operations(_WARM_UP_ROW_COUNT).values():
        operation()
    durations_by_title: defaultdict[str, list[float]] = defaultdict(list)
    for row_count in _ROW_COUNTS:
        for title, operation in _build_operations(row_count).items():
            durations_by_title[title].append(time_call(operation))
    print_header("Feature", *(f"{row_count:,} rows" for row_count in _ROW_COUNTS))
    for title, durations in durations_by_title.items():
        print_row(title, *(f"{seconds:.2f} s" for seconds in durations))
