"""Readers and writers for tables in files and databases."""

lazy from segmentation.io.atomic import defer_file_commits, open_atomic
lazy from segmentation.io.file_options import SEPARATORS, CsvStyle, ReadMetadata, ReadOptions
lazy from segmentation.io.query import fetch_query_as_parquet, get_database_path
lazy from segmentation.io.reader import read_table
lazy from segmentation.io.source import open_source
lazy from segmentation.io.workbook_reader import list_sheet_names

__all__ = [
    "SEPARATORS",
    "CsvStyle",
    "ReadMetadata",
    "ReadOptions",
    "defer_file_commits",
    "fetch_query_as_parquet",
    "get_database_path",
    "list_sheet_names",
    "open_atomic",
    "open_source",
    "read_table",
]
