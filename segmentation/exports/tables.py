"""Export of tables to files, in the format that the file extension selects."""

import gzip
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, cast

import pandas as pd

from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import format_list, quote_text
from segmentation.common.progress import track_progress
from segmentation.exports.sheet_columns import build_customer_sheet
from segmentation.io.atomic import OutputPath, open_atomic
from segmentation.io.csv_writer import write_csv
from segmentation.io.file_options import CsvStyle
from segmentation.io.frames import ArrowStream, to_pandas_frame
from segmentation.io.xlsx_writer import write_sheets
from segmentation.model.segmented import Segmented
from segmentation.parsing.headers import get_column_names
from segmentation.parsing.numbers import DecimalMark
from segmentation.schema.schema import Schema
from segmentation.schema.table import Table
lazy from segmentation.io.parquet import write_parquet

OUTPUT_EXTENSIONS = (".csv", ".tsv", ".csv.gz", ".xlsx", ".parquet")
_MAX_FILE_NAME_LENGTH = 60


def get_output_extension(path: OutputPath) -> str:
    """Return the entry of `OUTPUT_EXTENSIONS` that `path` ends with. Raise if there is none."""
    for extension in OUTPUT_EXTENSIONS:
        if Path(path).name.lower().endswith(extension):
            return extension
    raise SegmentationError(
        f"Cannot tell the format of {quote_text(str(path), 300)}. "
        f"The supported extensions are {format_list(OUTPUT_EXTENSIONS)}.",
        code="unsupported_output_format",
        values={"path": str(path)},
    )


def infer_csv_style(schema: Schema) -> CsvStyle:
    """Return the CSV style of the spreadsheet locale that saved the file described by `schema`."""
    mark_counts = Counter(field.format.decimal for field in schema.fields if field.role == "number")
    has_decimal_comma = mark_counts[","] > mark_counts["."] or (
        not mark_counts and schema.separator == ";"
    )
    if schema.separator in (",", ";"):
        return CsvStyle(schema.separator, "," if has_decimal_comma else ".")
    # Spreadsheets do not split a .csv file on tabs or pipes.
    return CsvStyle(";", ",") if has_decimal_comma else CsvStyle()


def write_table(
    table: pd.DataFrame | ArrowStream,
    path: OutputPath,
    *,
    separator: str = ",",
    decimal: DecimalMark = ".",
) -> None:
    """Write `table` as CSV, TSV, gzipped CSV, xlsx or Parquet, by the extension of `path`.

    The write is atomic, and named index levels become columns. `separator` and `decimal` apply to
    CSV; `decimal` affects only numeric columns, since text is written unchanged.
    """
    table = to_pandas_frame(table)
    if not get_column_names(table):
        raise SegmentationError("The table has no columns.", code="no_columns")
    levels = [name for name in table.index.names if name is not None and name not in table.columns]
    frame = table.reset_index(levels) if levels else table
    write_batches([Table.from_frame(frame)], path, CsvStyle.from_options(separator, decimal))


def write_labeled_table(segmented: Segmented, path: OutputPath, style: CsvStyle) -> None:
    """Write the labelled rows. Except for xlsx, the added columns are built one batch at a time."""
    labeled_table = segmented.build_labeled_table()
    is_xlsx = get_output_extension(path) == ".xlsx"
    frames = [labeled_table.to_frame()] if is_xlsx else labeled_table.iter_batches()
    write_batches(map(Table.from_frame, frames), path, style)


def write_batches(batches: Iterable[Table], path: OutputPath, style: CsvStyle) -> None:
    """Write `batches` atomically as one file.

    xlsx takes exactly one batch, because each column's type is inferred from all of its cells.
    """
    extension = get_output_extension(path)
    with open_atomic(path) as file:
        _write_to_stream(batches, file, extension, style)


def serialize_table(
    table: pd.DataFrame, extension: str = ".csv", style: CsvStyle | None = None
) -> bytes:
    """Return `table` as the bytes of a file in the format of `extension`."""
    buffer = io.BytesIO()
    _write_to_stream([Table.from_frame(table)], buffer, extension, style or CsvStyle())
    return buffer.getvalue()


def _write_to_stream(
    batches: Iterable[Table], file: BinaryIO, extension: str, style: CsvStyle
) -> None:
    frames = (batch.frame for batch in batches)
    if extension == ".xlsx":
        (table,) = batches
        write_sheets({"Customers": build_customer_sheet(table)}, file)
    elif extension == ".parquet":
        write_parquet(frames, file)
    elif extension == ".csv.gz":
        with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as gzip_file:
            write_csv(frames, cast(BinaryIO, gzip_file), style)
    else:
        write_csv(frames, file, replace(style, separator="\t") if extension == ".tsv" else style)


def segment_lists(
    segmented: Segmented, labelled: pd.DataFrame | None = None, style: CsvStyle | None = None
) -> bytes:
    """Return a zip archive with one CSV file per segment.

    The control group has a separate file, so that it is not mailed by mistake. Customers who must
    not be contacted, or who get no offer, are omitted. `labelled` is the labelled frame, if it has
    already been built.
    """
    segmented.consent.require_resolved()
    labelled = segmented.to_labeled_frame() if labelled is None else labelled
    is_control = segmented.get_control_mask()
    is_excluded = segmented.get_excluded_mask()
    is_recipient = ~is_control & ~is_excluded
    masks_by_name = {}
    for index, segment in enumerate(segmented.model.segments):
        if segment.is_contacted:
            name = f"{segment.number:02} {_sanitize_file_name(segment.name)}"
            masks_by_name[name] = (segmented.segment_indices == index) & is_recipient
    masks_by_name["control group - send nothing"] = is_control & segmented.get_campaign_mask()
    masks_by_name["no segment"] = (segmented.segment_indices == segmented.model.k) & ~is_excluded
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, mask in track_progress("Writing the lists", masks_by_name.items()):
            if mask.any():
                archive.writestr(f"{name}.csv", serialize_table(labelled[mask], style=style))
    return buffer.getvalue()


def _sanitize_file_name(name: str) -> str:
    return " ".join(re.findall(r"\w+", name))[:_MAX_FILE_NAME_LENGTH] or "segment"
