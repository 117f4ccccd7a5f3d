"""Loading and validation of a model file of any released format version."""

import json
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from segmentation.common.errors import SegmentationError
from segmentation.io.source import FileSource, open_source
from segmentation.model.json_format import MODEL_FORMAT_NAME, MODEL_FORMAT_VERSION
from segmentation.model.migrations import migrate_model
from segmentation.model.model import Model

MAX_MODEL_FILE_BYTES = 50 * 1024**2
STRICT_CONFIG = ConfigDict(
    strict=True, extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True
)


class _ModelFile(BaseModel):
    """The top-level JSON object of a model file."""

    model_config = STRICT_CONFIG

    format: Literal["segmentation"]
    version: int
    model: Model


def load(source: FileSource) -> Model:
    """Load a model that `Model.save` wrote, migrating it if its format version is older."""
    with open_source(source) as content:
        data = content.read_prefix(MAX_MODEL_FILE_BYTES)
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise SegmentationError(
            "This is not a saved segmentation, or it is damaged: it is not valid JSON.",
            code="invalid_model_json",
        ) from error
    if not isinstance(document, dict) or document.get("format") != MODEL_FORMAT_NAME:
        raise SegmentationError(
            "This JSON file is not a saved segmentation.", code="not_a_model_file"
        )
    version = document.get("version")
    if not isinstance(version, int) or version < 1:
        raise _build_damaged_file_error("Its format version is missing or invalid.")
    if version > MODEL_FORMAT_VERSION:
        raise SegmentationError(
            f"This segmentation was saved by a newer release (format version {version}; this one "
            f"reads up to {MODEL_FORMAT_VERSION}). Upgrade to open it.",
            code="unsupported_format_version",
            values={"value": version, "limit": MODEL_FORMAT_VERSION},
        )
    try:
        document["model"] = migrate_model(document["model"], version)
        return _ModelFile.model_validate_json(json.dumps(document)).model
    except ValidationError as error:
        first_error = error.errors(include_input=False)[0]
        field_path = ".".join(map(str, first_error["loc"][:4]))
        raise _build_damaged_file_error(
            f"{field_path}: {first_error['msg']}.", {"field": field_path}
        ) from error
    except SegmentationError as error:
        raise _build_damaged_file_error(str(error), error.values) from error
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise _build_damaged_file_error("A field is missing or has the wrong type.") from error


def _build_damaged_file_error(
    cause: str, values: dict[str, Any] | None = None
) -> SegmentationError:
    return SegmentationError(
        f"The saved segmentation is damaged. {cause} Use an earlier copy.",
        code="damaged_model_file",
        values=values,
    )
