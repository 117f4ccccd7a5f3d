"""A project's directory: readable only by its owner, and consistent after an interrupted write."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from segmentation.common.errors import SegmentationError
from segmentation.io.atomic import open_atomic
from segmentation.model.json_format import encode_json
from segmentation.model.loading import STRICT_CONFIG
from segmentation.project.migration_v2 import migrate_state_from_v2
from segmentation.project.state import STATE_VERSION, ProjectState

STATE_FILE_NAME, NAME_FILE_NAME = "project.json", "name.txt"
MAX_NAME_LENGTH = 120


class _StateFile(BaseModel):
    model_config = STRICT_CONFIG

    work: ProjectState


def deserialize_state(data: bytes) -> ProjectState:
    try:
        stored = json.loads(data)
        if stored["work"]["version"] != STATE_VERSION:
            data = json.dumps({"work": migrate_state_from_v2(stored["work"])}).encode()
        return _StateFile.model_validate_json(data).work
    except (
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        RecursionError,
        SegmentationError,
    ) as error:
        raise SegmentationError(
            "This project is damaged, or a newer release wrote it, so it cannot be opened.",
            code="invalid_project_state",
        ) from error


def serialize_state(work: ProjectState) -> bytes:
    return encode_json({"work": work}, indent=None)


def create_private_directory(path: Path) -> Path:
    try:
        for folder in (*reversed(path.parents), path):
            if not folder.is_dir():
                folder.mkdir(0o700, exist_ok=True)
    except OSError as error:
        raise SegmentationError(
            f"Cannot write to {path}: {error.strerror}.",
            code="write_failed",
            values={"path": str(path)},
        ) from error
    return path


class ProjectDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Against other processes, such as a second dashboard on another port."""
        try:
            with FileLock(create_private_directory(self.path.parent) / ".lock"):
                yield
        except OSError as error:
            raise SegmentationError(
                f"Cannot write to {self.path}: {error.strerror}.",
                code="write_failed",
                values={"path": str(self.path)},
            ) from error

    @property
    def state_signature(self) -> tuple[int, int, int] | None:
        """Changes with every save; None if the project is not there."""
        try:
            found = (self.path / STATE_FILE_NAME).stat()
        except OSError:
            return None
        return found.st_ino, found.st_mtime_ns, found.st_size

    @property
    def name(self) -> str:
        try:
            return (self.path / NAME_FILE_NAME).read_text(encoding="utf-8", errors="replace")
        except OSError:
            return "Project"

    def set_name(self, name: str) -> None:
        if not (name := " ".join(name.split())[:MAX_NAME_LENGTH]):
            raise SegmentationError("A project's name cannot be blank.", code="blank_project_name")
        with open_atomic(self.path / NAME_FILE_NAME, 0o600) as file:
            file.write(name.encode())

    def load_state(self) -> ProjectState:
        try:
            return deserialize_state((self.path / STATE_FILE_NAME).read_bytes())
        except OSError as error:
            raise SegmentationError(
                f"Cannot open this project: {error.strerror}.", code="read_failed"
            ) from error

    def save_state(self, work: ProjectState, files: Mapping[str, bytes]) -> None:
        """Files first and the state last, so that a state never names a file that is not there."""
        create_private_directory(self.path)
        for digest, data in files.items():
            if not self.get_upload_path(digest).exists():
                with open_atomic(self.get_upload_path(digest), 0o600) as file:
                    file.write(data)
        with open_atomic(self.path / STATE_FILE_NAME, 0o600) as file:
            file.write(serialize_state(work))
        needed = work.referenced_digests
        for path in self.path.iterdir():
            if path.name not in (STATE_FILE_NAME, NAME_FILE_NAME) and path.stem not in needed:
                with suppress(OSError):
                    path.unlink()

    def get_upload_path(self, digest: str) -> Path:
        return self.path / f"{digest}.upload"

    def touch(self) -> None:
        with suppress(OSError):
            os.utime(self.path)

    def delete(self) -> None:
        with self.acquire_lock(), suppress(FileNotFoundError):
            (self.path / STATE_FILE_NAME).unlink(missing_ok=True)
            shutil.rmtree(self.path)
