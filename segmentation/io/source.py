"""Access to a file's bytes, from a path or from memory, with gzip and zip decompression."""

import io
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import BinaryIO

import pyarrow as pa

from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import format_list, quote_text
from segmentation.io import limits

FileSource = str | os.PathLike[str] | bytes | BinaryIO

ZIP_SIGNATURE = b"PK\x03\x04"
XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_GZIP_SIGNATURE = b"\x1f\x8b"
_TABLE_EXTENSIONS = (".csv", ".tsv", ".xlsx", ".xls", ".parquet", ".jsonl", ".ndjson")
_GZIP_CHUNK_BYTES = 4 * 1024**2
# Small enough to stay in the CPU cache.
_SCAN_CHUNK_BYTES = 256 * 1024


@dataclass(frozen=True)
class FileContent:
    """Bytes that can be read any number of times. `size` is the uncompressed byte count."""

    origin: Path | bytes
    size: int
    is_gzip: bool = False

    def open_stream(self) -> pa.NativeFile:
        """Open a new stream of the uncompressed bytes."""
        is_path = isinstance(self.origin, Path)
        stream = pa.OSFile(str(self.origin)) if is_path else pa.BufferReader(self.origin)
        return pa.CompressedInputStream(stream, "gzip") if self.is_gzip else stream

    def read_prefix(self, size: int) -> bytes:
        """Read the first `size` bytes."""
        with self.open_stream() as stream:
            return bytes(stream.read(min(size, self.size)))

    def has_byte(self, byte: bytes) -> bool:
        """Return whether `byte` occurs anywhere in the content."""
        with self.open_stream() as stream:
            chunks = iter(partial(stream.read, _SCAN_CHUNK_BYTES), b"")
            return any(byte in chunk for chunk in chunks)

    def open_seekable(self) -> BinaryIO:
        """Open the content as a seekable file. gzip content is decompressed into memory."""
        if self.is_gzip:
            return io.BytesIO(self.read_prefix(self.size))
        return self.origin.open("rb") if isinstance(self.origin, Path) else io.BytesIO(self.origin)


@contextmanager
def open_source(source: FileSource | FileContent) -> Iterator[FileContent]:
    """Open and decompress `source`. An `OSError` in the block becomes a `SegmentationError`."""
    try:
        yield source if isinstance(source, FileContent) else _decompress(_load_content(source))
    except OSError as error:
        is_path = isinstance(source, str | os.PathLike)
        name = quote_text(str(source), 300) if is_path else "the file"
        raise SegmentationError(
            f"Cannot read {name}: {error.strerror or 'it is damaged'}.",
            code="read_failed",
            values={"path": str(source)} if is_path else None,
        ) from error


def _load_content(source: FileSource) -> FileContent:
    """Refer to a regular file by its path. Read any other source, such as a pipe, into memory."""
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        with path.open("rb") as file:
            if path.is_file():
                return FileContent(path, path.stat().st_size)
            source = file.read(limits.MAX_FILE_BYTES + 1)
    data = source if isinstance(source, bytes) else _read_file_object(source)
    return FileContent(data, len(data))


def _read_file_object(file: BinaryIO) -> bytes:
    """Read the rest of `file`, or all of it if it is at its end, and restore its position."""
    if not hasattr(file, "read") or not isinstance(file.read(0), bytes):
        raise SegmentationError(
            "The source must be a file's path, its bytes, or a file opened in binary mode.",
            code="invalid_parameter",
            values={"parameter": "source"},
        )
    if not (hasattr(file, "seekable") and file.seekable()):
        return file.read()
    offset = file.tell()
    if not (data := file.read()):
        file.seek(0)
        data = file.read()
    file.seek(offset)
    return data


def _decompress(content: FileContent) -> FileContent:
    """Return the content of a gzip or zip archive, or `content` itself if it is neither."""
    limits.enforce_limit(limits.MAX_FILE_BYTES, content.size, "bytes")
    signature = content.read_prefix(len(ZIP_SIGNATURE))
    if signature.startswith(_GZIP_SIGNATURE):
        return _measure_gzip(replace(content, is_gzip=True))
    with content.open_seekable() as file:
        if signature == ZIP_SIGNATURE and zipfile.is_zipfile(file):
            return _extract_zip(file) or content
    return content


def _measure_gzip(content: FileContent) -> FileContent:
    """Validate the gzip stream, and return `content` with its uncompressed size."""
    size = 0
    try:
        # The chunks are discarded, so a decompression bomb is rejected in constant memory.
        with content.open_stream() as stream:
            while chunk := stream.read_buffer(_GZIP_CHUNK_BYTES):
                size += len(chunk)
                limits.enforce_limit(limits.MAX_FILE_BYTES, size, "uncompressed bytes")
    except OSError as error:
        raise SegmentationError(
            "The gzip file is damaged or truncated. Compress it again.", code="corrupt_gzip"
        ) from error
    return replace(content, size=size)


def _extract_zip(file: BinaryIO) -> FileContent | None:
    """Extract the only table in a zip archive. Return None if the archive is a workbook."""
    try:
        with zipfile.ZipFile(file) as archive:
            if any(name.startswith("xl/") or name == "content.xml" for name in archive.namelist()):
                return None
            member = _find_table_member(archive)
            limits.enforce_limit(limits.MAX_FILE_BYTES, member.file_size, "uncompressed bytes")
            with archive.open(member) as member_file:
                return FileContent(member_file.read(member.file_size), member.file_size)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise SegmentationError(
            "The zip file is damaged or password-protected. Extract it, and load the table.",
            code="unreadable_zip",
        ) from error


def _find_table_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    """Return the only member with a table's extension or, failing that, the only visible file."""
    # macOS adds a hidden metadata file for each member.
    visible_files = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
    ]
    table_files = [
        member for member in visible_files if member.filename.lower().endswith(_TABLE_EXTENSIONS)
    ]
    candidates = table_files or visible_files
    if len(candidates) != 1:
        listing = format_list(quote_text(member.filename) for member in candidates) or "no file"
        raise SegmentationError(
            f"The zip file contains {listing}. Extract it, and load one table.",
            code="zip_not_single_table",
            values={
                "file_count": len(candidates),
                "file_names": [member.filename for member in candidates],
            },
        )
    return candidates[0]
