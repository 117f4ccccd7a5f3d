"""Batched reads of a file that has only a few hundred rows."""

from segmentation.io import delimited, reader, row_filter
from segmentation.io.file_options import ReadMetadata, ReadOptions


def force_multiple_batches(monkeypatch, path):
    """Reduce the batch size, and assert that the CSV file at `path` has several batches."""
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2_000)
    # By default, the row filter would merge all of these short blocks into one.
    monkeypatch.setattr(row_filter, "_MIN_BLOCK_ROWS", 1)
    batches = list(reader.read_batches(path, ReadOptions(), ReadMetadata()))
    assert len(batches) > 1
