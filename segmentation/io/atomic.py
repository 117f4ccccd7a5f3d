"""Atomic file writes: a crash or a full disk leaves the existing file intact."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, cast

lazy import psutil

from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import quote_text

OutputPath = str | os.PathLike[str]

# The (temporary path, destination) pairs of the enclosing `defer_file_commits` block.
_pending_renames: ContextVar[list[tuple[Path, Path]] | None] = ContextVar(
    "pending_renames", default=None
)


@contextmanager
def defer_file_commits() -> Iterator[None]:
    """Commit the files that `open_atomic` writes in this block only if the block succeeds."""
    renames: list[tuple[Path, Path]] = []
    try:
        with _pending_renames.set(renames):
            yield
        for temp_path, destination in renames:
            with _translate_write_errors(destination):
                temp_path.replace(destination)
    finally:
        for temp_path, _ in renames:
            with suppress(OSError):
                temp_path.unlink()


@contextmanager
def open_atomic(destination: OutputPath, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `destination` when the block succeeds.

    `mode` holds the permission bits. A replacement gets none that the existing file lacks.
    """
    path = Path(destination).expanduser().resolve()
    temp_path = path.parent / f".segmentation-{os.getpid()}-{secrets.token_hex(8)}.part"
    transaction = defer_file_commits() if _pending_renames.get() is None else nullcontext()
    with transaction, _translate_write_errors(destination):
        is_overwrite = path.exists()
        if is_overwrite and not path.is_file():
            raise SegmentationError(
                f"Cannot write {quote_text(str(destination), 300)}: it is not a regular file. "
                "Choose another path.",
                code="output_not_a_file",
                values={"path": str(destination)},
            )
        if is_overwrite:
            mode &= path.stat().st_mode
        _remove_orphaned_temp_files(path.parent)
        cast(list[tuple[Path, Path]], _pending_renames.get()).append((temp_path, path))
        with open(temp_path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            if is_overwrite:
                # Without fsync, a power failure could persist the rename but not the contents.
                file.flush()
                os.fsync(file.fileno())


def _remove_orphaned_temp_files(directory: Path) -> None:
    """Delete the temporary files of killed processes, because they contain customer data."""
    for temp_path in directory.glob(".segmentation-*-*.part"):
        with suppress(OSError, ValueError):
            process_id = int(temp_path.name.split("-")[1])
            if not psutil.pid_exists(process_id):
                temp_path.unlink()


@contextmanager
def _translate_write_errors(destination: OutputPath) -> Iterator[None]:
    """Re-raise an `OSError` as a `SegmentationError` that names `destination`."""
    try:
        yield
    except OSError as error:
        raise SegmentationError(
            f"Cannot write {quote_text(str(destination), 300)}: {error.strerror or error}.",
            code="write_failed",
            values={"path": str(destination)},
        ) from error
