"""Exporting a project as one ZIP file, and reading such a file back."""

import hashlib
import io
import zipfile
import zlib
from dataclasses import replace

from segmentation.campaign.record import load_campaign
from segmentation.common.errors import SegmentationError
from segmentation.common.progress import track_progress
from segmentation.io import limits
from segmentation.project.directory import (
    MAX_NAME_LENGTH,
    NAME_FILE_NAME,
    STATE_FILE_NAME,
    deserialize_state,
    serialize_state,
)
from segmentation.project.migration_v2 import compute_v1_record_key
from segmentation.project.project import Project
from segmentation.project.state import ProjectState

_ZIP_SIGNATURE = b"PK\x03\x04"
# The size of a ZIP member's local header, which the member's name follows.
_ZIP_HEADER_BYTES = 30
# UTF-8 has at most 4 bytes per character.
_MAX_NAME_BYTES = 4 * MAX_NAME_LENGTH


def pack_project(project: Project, *, include_rows: bool) -> bytes:
    """Return the project as a ZIP file.

    Without `include_rows`, it has the model and the assumptions, but no tables or campaigns.
    """
    state = project.state if include_rows else _build_state_without_rows(project)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(STATE_FILE_NAME, serialize_state(state))
        archive.writestr(NAME_FILE_NAME, project.directory.name)
        for digest in track_progress("Packing the project", sorted(state.referenced_digests)):
            source = project.store.get_file(digest)
            archive.writestr(digest, source if isinstance(source, bytes) else source.read_bytes())
    return buffer.getvalue()


def _build_state_without_rows(project: Project) -> ProjectState:
    """Return a state with the model, redacted of personal data, and the assumptions."""
    state = project.state
    model = state.opened
    assumptions = state.assumptions
    if snapshot := state.active_snapshot:
        model = project.latest_model
        assumptions = replace(assumptions, extra_sales_by_segment=snapshot.expected_sales)
    return ProjectState(
        opened=project.apply_contact_rules(model).redact_personal_data() if model else None,
        display_names=state.display_names,
        show_costs=state.show_costs,
        assumptions=assumptions,
    )


def is_project_bundle(data: bytes) -> bool:
    """Return whether `data` starts like a project file, even if it is truncated."""
    return data.startswith(_ZIP_SIGNATURE) and data.startswith(
        STATE_FILE_NAME.encode(), _ZIP_HEADER_BYTES
    )


def unpack_project(data: bytes) -> tuple[str, ProjectState, dict[str, bytes]]:
    """Return a project file's name, state and files by digest, and verify the digests.

    Members that the state does not reference are ignored, and no member's name is used as a path.
    """
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            total_bytes = sum(member.file_size for member in archive.infolist())
            limits.enforce_limit(limits.MAX_FILE_BYTES, total_bytes, "uncompressed bytes")

            def read_member(name: str, max_bytes: int = limits.MAX_FILE_BYTES) -> bytes:
                with archive.open(name) as member:
                    return member.read(min(max_bytes, archive.getinfo(name).file_size))

            state = deserialize_state(read_member(STATE_FILE_NAME))
            files = {digest: read_member(digest) for digest in state.referenced_digests}
            project_name = read_member(NAME_FILE_NAME, _MAX_NAME_BYTES).decode(errors="replace")
    except (
        zipfile.BadZipFile,
        zlib.error,
        KeyError,
        EOFError,
        RuntimeError,
        ValueError,
        OSError,
    ) as error:
        raise SegmentationError(
            "This project file is damaged or truncated. Ask for a new copy.",
            code="invalid_project_file",
        ) from error
    campaign_keys = {entry.key for entry in state.campaigns}
    for digest, content in files.items():
        actual_digest = hashlib.sha256(content).hexdigest()
        if actual_digest != digest and digest in campaign_keys:
            # A version 1 record is keyed by its terms and ids. Loading it validates it first.
            load_campaign(content)
            actual_digest = compute_v1_record_key(content)
        if actual_digest != digest:
            raise SegmentationError(
                "A file inside this project has been changed, and does not match its checksum. "
                "Ask for a new copy.",
                code="project_checksum_mismatch",
            )
    return project_name, state, files
