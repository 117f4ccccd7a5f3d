"""`Shelf`: one user's projects, and the data directory that holds them."""

import hashlib
import os
import re
import secrets
import shutil
import time
from contextlib import suppress
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from threading import Lock
from weakref import WeakValueDictionary

import platformdirs

from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import format_list, quote_text
from segmentation.pipeline.spec import Spec
from segmentation.project import bundle, migration_v1
from segmentation.project.directory import (
    MAX_NAME_LENGTH,
    STATE_FILE_NAME,
    ProjectDirectory,
    create_private_directory,
)
from segmentation.project.project import Project, parse_upload
from segmentation.project.snapshots import add_table
from segmentation.project.state import ProjectState, Upload
from segmentation.schema.table import Table

_SECONDS_PER_DAY = 86_400
_open_projects_lock = Lock()
# Tabs share a project, and its tables leave memory with the last of them.
_open_projects: WeakValueDictionary[Path, Project] = WeakValueDictionary()


def get_data_directory() -> Path:
    chosen = os.environ.get("SEGMENTATION_DATA_DIR")
    return (Path(chosen) if chosen else platformdirs.user_data_path("segmentation")).resolve()


def get_retention_days() -> int | None:
    """How long a host keeps a project that nobody opens; None for ever."""
    days = os.environ.get("SEGMENTATION_KEEP_DAYS", "")
    return int(days) if days.isdecimal() and int(days) else None


def remove_expired_projects() -> None:
    if days := get_retention_days():
        for path in [
            *get_data_directory().glob("projects/*/*/"),
            *get_data_directory().glob("work/*/"),
        ]:
            with suppress(OSError, SegmentationError):
                if path.stat().st_mtime < time.time() - days * _SECONDS_PER_DAY:
                    ProjectDirectory(path).delete()


def hash_user_id(person: str) -> str:
    """Hashed, so that a listing of the folders gives away nobody's name or key."""
    return hashlib.sha256(person.encode()).hexdigest()[:32]


def derive_project_name(file_name: str) -> str:
    """Name a project after its file.

    >>> derive_project_name("shop.2011.12.csv.gz")
    'shop.2011.12'
    """
    return re.sub(r"(?i)(?<=.)(\.[a-z][a-z0-9]{1,6}){1,2}$", "", file_name)


class Shelf:
    """With no `person`, that of the account that runs this process."""

    def __init__(self, person: str | None = None) -> None:
        self.path = (
            get_data_directory() / "projects" / ("own" if person is None else hash_user_id(person))
        )

    def folders(self) -> list[ProjectDirectory]:
        """The one that was used last comes first."""
        found = {}
        for state in self.path.glob(f"*/{STATE_FILE_NAME}"):
            with suppress(OSError):
                found[state.parent] = state.parent.stat().st_mtime_ns
        return [
            ProjectDirectory(path) for path in sorted(found, key=found.__getitem__, reverse=True)
        ]

    def open(self, folder: ProjectDirectory) -> Project:
        with _open_projects_lock:
            project = _open_projects.get(folder.path) or Project(folder)
            _open_projects[folder.path] = project
        folder.touch()
        return project

    def _create_directory(self, name: str) -> ProjectDirectory:
        folder, taken = (
            ProjectDirectory(self.path / secrets.token_hex(8)),
            {f.name for f in self.folders()},
        )
        numbered = (f"{name[: MAX_NAME_LENGTH - 10]} ({number})" for number in count(2))
        # If the disk fails, the project lives in memory and says so.
        with suppress(SegmentationError):
            create_private_directory(folder.path)
            folder.set_name(next(own for own in chain([name], numbered) if own not in taken))
        return folder

    def rename_project(self, folder: ProjectDirectory, name: str) -> None:
        """Rename a project, unless another has that name."""
        others = (other for other in self.folders() if other.path != folder.path)
        if any(other.name == " ".join(name.split()) for other in others):
            raise SegmentationError(
                f"Another project is called {quote_text(name)}. Choose another name.",
                code="project_name_exists",
                values={"name": name},
            )
        folder.set_name(name)

    def create_project(self, name: str, work: ProjectState | None = None) -> Project:
        project = self.open(self._create_directory(name.strip() or "Project"))
        if work is not None:
            project.update_state(lambda _: work)
        return project

    def find_project_by_upload(self, upload: Upload) -> Project | None:
        """The project that has this file as one of its tables."""
        for folder in self.folders():
            with suppress(SegmentationError):
                work = folder.load_state()
                digests = [period.source.upload.digest for period in work.periods]
                if upload.digest in digests or upload.digest[:8] in work.shelved:
                    return self.open(folder)
        return None

    def import_upload(
        self,
        upload: Upload,
        data: bytes,
        table: Table | None = None,
        spec: Spec | None = None,
    ) -> Project:
        """A new project named after the file, or the one that has it already."""
        project = self.find_project_by_upload(upload)
        if project is None:
            table = table or parse_upload(upload, data)
            project = self.create_project(derive_project_name(upload.name))
        add_table(project, upload, data, table, spec)
        return project

    def take_in(self, data: bytes) -> Project:
        """A project from the file that `bundle.pack_project` made."""
        name, work, files = bundle.unpack_project(data)
        project = self.create_project(name)
        project.update_state(lambda _: work, files)
        return project

    def migrate_v1_projects(self, browser: str | None = None) -> list[str]:
        """Make projects of the work that release 1.0 kept for one browser, or for all.

        Gives a message for each piece that would not open, and leaves that where it is.
        """
        problems = []
        for path in sorted(
            get_data_directory().glob(f"work/{hash_user_id(browser) if browser else '*'}/work.json")
        ):
            try:
                with ProjectDirectory(path.parent).acquire_lock():
                    if path.exists():
                        self._migrate_v1_directory(path.parent)
            except OSError, SegmentationError:
                problems.append(
                    f"Some earlier work could not be opened. It is still in {path.parent}."
                )
        return problems

    def _migrate_v1_directory(self, old: Path) -> None:
        work = migration_v1.migrate_state_from_v1((old / "work.json").read_bytes())
        files = {
            path.stem: path.read_bytes()
            for path in old.glob("*.upload")
            if path.stem in work.referenced_digests
        }
        # Version 1 kept one file, but the segments that were typed on for earlier ones too.
        for key, model in work.shelved.items():
            folder = self._create_directory(f"Earlier segments by {format_list(model.features, 2)}")
            folder.save_state(ProjectState(opened=model, shelved={key: model}), {})
        if work.active_snapshot or work.opened:
            name = (
                work.active_snapshot.source.upload.name
                if work.active_snapshot
                else "Saved segmentation"
            )
            self._create_directory(derive_project_name(name)).save_state(
                replace(work, shelved={}), files
            )
        shutil.rmtree(old)
