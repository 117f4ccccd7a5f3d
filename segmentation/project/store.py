"""`StateStore`: a project's state in memory, synchronised with its directory."""

from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from threading import RLock
from typing import cast

from segmentation.common.errors import SegmentationError
from segmentation.project.directory import ProjectDirectory
from segmentation.project.state import ProjectState


class StateStore:
    def __init__(self, folder: ProjectDirectory, lock: RLock) -> None:
        self.directory = folder
        self.storage_error: str | None = None
        self.lock = lock
        self._state, self._state_signature = ProjectState(), cast(Hashable, None)
        self._unsaved_files: dict[str, bytes] = {}

    @property
    def is_deleted(self) -> bool:
        return self._state_signature is not None and self.directory.state_signature is None

    @property
    def state(self) -> ProjectState:
        """As last saved, by whichever tab or process."""
        with self.lock:
            if self.is_deleted:
                raise SegmentationError("This project has been deleted.", code="project_deleted")
            if (stamp := self.directory.state_signature) != self._state_signature:
                self._state, self._state_signature = self.directory.load_state(), stamp
            return self._state

    def update_state(
        self, change: Callable[[ProjectState], ProjectState], files: Mapping[str, bytes] = {}
    ) -> None:
        """`change` gets the latest state, so nobody else's edit is overwritten.

        If the disk fails, the change holds in memory and `storage_error` says so.
        """
        with self.lock:
            before, after = self.state, change(self.state)
            try:
                with self.directory.acquire_lock():
                    after = after if self.state is before else change(self.state)
                    self._cache_state(after, files)
                    self.directory.save_state(after, self._unsaved_files)
                    self._state_signature, self._unsaved_files, self.storage_error = (
                        self.directory.state_signature,
                        {},
                        None,
                    )
            except SegmentationError as error:
                if self.is_deleted:
                    raise
                self._cache_state(after, files)
                self.storage_error = f"Your changes are not being saved. {error}"

    def _cache_state(self, work: ProjectState, files: Mapping[str, bytes]) -> None:
        needed, self._state = work.referenced_digests, work
        self._unsaved_files = {
            d: data for d, data in {**self._unsaved_files, **files}.items() if d in needed
        }

    def get_file(self, digest: str) -> bytes | Path:
        return self._unsaved_files.get(digest) or self.directory.get_upload_path(digest)
