"""Migration of a saved session from format version 1 to a project state, by way of version 2."""

import hashlib
import json

from segmentation.common.errors import SegmentationError
from segmentation.model.migrations import JsonObject, migrate_model_v1_to_v2
from segmentation.project.directory import deserialize_state
from segmentation.project.state import ProjectState

# Version 1 stored this default as if the user had set it.
_DEFAULT_BUYERS_PCT = 30
# A version 1 key starts with this many characters of its upload's digest.
_DIGEST_PREFIX_LENGTH = 8


def migrate_state_from_v1(data: bytes) -> ProjectState:
    """Parse the contents of a version 1 work.json."""
    try:
        state = json.loads(data)
        if state["version"] != 1:
            raise ValueError(f"version is {state['version']}, expected 1")
        return deserialize_state(json.dumps({"work": _migrate_state(state)}).encode())
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise SegmentationError(
            "This work saved by release 1.0 is damaged, so it cannot be opened.",
            code="invalid_project_state",
        ) from error


def _get_digest_prefix(key: str) -> str:
    return key[:_DIGEST_PREFIX_LENGTH]


def _migrate_upload(upload: JsonObject) -> JsonObject:
    return {key: upload[key] for key in ("name", "digest", "options")}


def _migrate_source(upload: JsonObject, settings: JsonObject) -> JsonObject:
    preparation = {
        "rows_are_customers": upload["orders"] is None,
        "orders": upload["orders"] or {},
        "as_of": upload["as_of"] if upload["orders"] else settings.get("as_of"),
    }
    return {
        "upload": _migrate_upload(upload),
        "wishes": preparation,
        "roles": settings.get("roles", {}),
    }


def _compute_features_key(state: JsonObject, weights: dict[str, float]) -> str:
    """Compute version 1's key for the active table and settings, with the features in `weights`.

    The key hashes a repr, so the types and the order of its parts must not change.
    """
    upload = state["customers"]
    settings = state["settings"]
    previous = state["previous"]
    orders = upload["orders"]
    key_parts = (
        upload["digest"],
        {name: value for name, value in upload["options"].items() if value},
        sorted(value for value in orders.values() if value) if orders else orders,
        upload["as_of"],
        weights,
        {name: role for name, role in sorted(settings["roles"].items()) if name in weights},
        settings["scaling"],
        settings["as_of"],
        [segment["centre"] for segment in previous["segments"]] if previous else previous,
    )
    parts_digest = hashlib.sha256(repr(key_parts).encode()).hexdigest()
    return _get_digest_prefix(upload["digest"]) + parts_digest[:16]


def _migrate_snapshot(state: JsonObject) -> JsonObject:
    """Build the active table's snapshot, with its edits in creation order, the active one last."""
    old_settings = state["settings"]
    previous = state["previous"]
    source = _migrate_source(state["customers"], old_settings)
    digest_prefix = _get_digest_prefix(source["upload"]["digest"])
    settings = {key: old_settings[key] for key in ("features", "scaling", "weights", "max_k")}
    k_values = [
        k for key, k in state["chosen_k"].items() if _get_digest_prefix(key) == digest_prefix
    ]
    previous_k = len(previous["segments"]) if previous else None
    settings["k"] = k_values[-1] if k_values else previous_k

    inactive_edits = []
    active_edits = []
    expected_sales = {}
    for key, model in state["edited"].items():
        weights = {feature["name"]: feature["weight"] for feature in model["inputs"]}
        edit = {
            "source": source,
            "model": migrate_model_v1_to_v2(model),
            "k": len(model["segments"]),
        }
        features_key = _compute_features_key(state, weights)
        has_selected_features = set(old_settings["features"] or weights) == set(weights)
        if has_selected_features and key == f"{features_key}-{state['chosen_k'].get(features_key)}":
            active_edits = [edit]
            expected_sales = state["expected_sales"].get(key, {})
            settings |= {"features": list(weights), "weights": weights, "k": edit["k"]}
        elif _get_digest_prefix(key) == digest_prefix:
            inactive_edits.append(edit)
    return {
        "source": source,
        "settings": settings,
        "edits": inactive_edits + active_edits,
        "previous": previous and migrate_model_v1_to_v2(previous),
        "earlier": state["earlier_customers"] and _migrate_source(state["earlier_customers"], {}),
        "expected_sales": expected_sales,
    }


def _migrate_state(state: JsonObject) -> JsonObject:
    """Convert a version 1 state to version 2. Other tables' edited models go into `shelved`."""
    assumptions = dict(state["assumptions"])
    if assumptions["buyers_pct"] == _DEFAULT_BUYERS_PCT:
        del assumptions["buyers_pct"]
    result_choices = {
        "id_column": state["results_id"],
        "value_column": state["results_value"],
        "before_discount": state["results_before_discount"],
    }
    active_prefix = _get_digest_prefix(state["customers"]["digest"]) if state["customers"] else None
    return {
        "version": 2,
        "periods": [_migrate_snapshot(state)] if active_prefix else [],
        "opened": state["opened"] and migrate_model_v1_to_v2(state["opened"]),
        "shelved": {
            _get_digest_prefix(key): migrate_model_v1_to_v2(model)
            for key, model in state["edited"].items()
            if _get_digest_prefix(key) != active_prefix
        },
        "newcomers": state["newcomers"] and _migrate_source(state["newcomers"], {}),
        "assumptions": assumptions,
        "loose_results": (
            {"upload": _migrate_upload(state["results"]), "choices": result_choices}
            if state["results"]
            else None
        ),
        **{key: state[key] for key in ("show_costs", "outcome", "export_likelihood")},
    }
