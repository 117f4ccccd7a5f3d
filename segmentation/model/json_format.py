"""Serialisation of a model to a versioned JSON file."""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass

import numpy as np

from segmentation.io.atomic import OutputPath, open_atomic

MODEL_FORMAT_NAME = "segmentation"
MODEL_FORMAT_VERSION = 3


def encode_json(value: object, indent: int | None = 1) -> bytes:
    """Encode `value` as UTF-8 JSON, omitting dataclass fields with `compare=False`."""
    return json.dumps(
        value, default=_to_json_value, indent=indent, ensure_ascii=False, allow_nan=False
    ).encode()


def _to_json_value(value: object) -> object:
    """Convert a dataclass, a mapping or a NumPy scalar to a type that `json` can encode."""
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value) if field.compare}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"{type(value).__name__} is not JSON serializable")


def serialize_model(model: object) -> bytes:
    """Return the content of a model file: the format's name and version, and `model`."""
    return encode_json(
        {"format": MODEL_FORMAT_NAME, "version": MODEL_FORMAT_VERSION, "model": model}
    )


def save_model(model: object, path: OutputPath) -> None:
    """Write `model` to `path` atomically."""
    with open_atomic(path) as file:
        file.write(serialize_model(model))
