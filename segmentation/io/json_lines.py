"""The JSON Lines reader. Nested objects are flattened into columns such as `address.city`."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa

from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import format_count
from segmentation.common.progress import report_progress
from segmentation.io import limits
from segmentation.io.file_options import ReadMetadata
from segmentation.io.typed_cells import DecimalString, format_typed_column

_BLOCK_LINES = 20_000
# Numbers are decoded as strings, so that a long id loses no digits.
_DECODER = json.JSONDecoder(parse_float=DecimalString, parse_int=str, parse_constant=str)


def is_json_line(line: str) -> bool:
    """Return whether `line` is one complete JSON object."""
    return _try_parse_record(line) is not None


def _try_parse_record(line: str) -> dict[str, Any] | None:
    """Return the flattened object in `line`, or None if `line` is not a JSON object."""
    try:
        value = _DECODER.decode(line)
        return dict(_flatten_object(value)) if isinstance(value, dict) else None
    except ValueError, RecursionError:
        return None


def _parse_record(line: str, line_number: int) -> dict[str, Any]:
    record = _try_parse_record(line)
    if record is None:
        raise SegmentationError(
            f"Line {line_number:,} is not a complete JSON object, unlike the first line. "
            "Correct it or remove it.",
            code="invalid_json_line",
            values={"line_number": line_number},
        )
    return record


def _flatten_object(json_object: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield (dotted key, value) pairs. An array is serialized as one JSON string."""
    for key, value in json_object.items():
        if isinstance(value, dict):
            yield from _flatten_object(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            yield prefix + key, json.dumps(value, ensure_ascii=False)
        else:
            yield prefix + key, value


def open_json_lines(
    lines: Iterator[str], metadata: ReadMetadata
) -> tuple[list[str], Iterator[pa.Table]]:
    """Read JSON Lines, and return the column names and one block of string cells.

    The file is not streamed, because any line can introduce a new column.
    """
    metadata.format = "json"
    # An insertion-ordered set.
    column_names: dict[str, None] = {}
    blocks = []
    row_count = 0
    numbered_lines = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    while batch := list(islice(numbered_lines, _BLOCK_LINES)):
        records = [_parse_record(line, line_number) for line_number, line in batch]
        for record in records:
            if record.keys() - column_names.keys():
                column_names |= dict.fromkeys(record)
        row_count += len(records)
        limits.validate_shape(row_count, len(column_names))
        report_progress(f"Reading: {format_count(row_count, 'row')} so far", 0)
        try:
            columns = {
                str(index): format_typed_column(
                    [record.get(name) for record in records], index, metadata
                )
                for index, name in enumerate(column_names)
            }
        except UnicodeError as error:
            raise SegmentationError(
                "The JSON has an invalid \\u escape. Export it again.", code="invalid_json_escape"
            ) from error
        blocks.append(pa.table(columns))
    table = pa.concat_tables(blocks, promote_options="default")
    filled_columns = [column.fill_null("") for column in table.columns]
    return list(column_names), iter([pa.table(filled_columns, names=table.column_names)])
