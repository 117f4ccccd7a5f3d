"""Migration of a project's state from format version 2 to the current version."""

import hashlib
import json

from segmentation.campaign.assumptions import DAYS_PER_MONTH
from segmentation.model.migrations import JsonObject, migrate_model_v2_to_v3
from segmentation.project.state import STATE_VERSION

_SOURCE_VERSION = 2
# Version 2 stored this default as if the user had set it.
_DEFAULT_LIFT_PCT = 20


def migrate_state_from_v2(state: JsonObject) -> JsonObject:
    """Convert a version 2 state, or raise ValueError if `state` has another version.

    Version 2 stored only edited models, and refitted the others on opening.
    """
    if state["version"] != _SOURCE_VERSION:
        raise ValueError(f"version is {state['version']}, expected {_SOURCE_VERSION}")
    old_snapshots = state["periods"]
    snapshots = [_migrate_snapshot(snapshot, old_snapshots) for snapshot in old_snapshots]
    # The outcome is now part of a snapshot's spec, and its likelihood is always exported.
    if snapshots and state["outcome"] not in (snapshots[-1]["spec"]["features"] or ()):
        snapshots[-1]["spec"] = snapshots[-1]["spec"] | {"outcome": state["outcome"]}
    retained_fields = {
        key: value for key, value in state.items() if key not in ("outcome", "export_likelihood")
    }
    return retained_fields | {
        "version": STATE_VERSION,
        "periods": snapshots,
        "opened": state["opened"] and migrate_model_v2_to_v3(state["opened"]),
        "shelved": {key: migrate_model_v2_to_v3(model) for key, model in state["shelved"].items()},
        "newcomers": state["newcomers"] and _migrate_scoring_input(state["newcomers"]),
        "assumptions": _migrate_assumptions(state["assumptions"]),
        "campaigns": [
            _migrate_campaign(entry, old_snapshots) for entry in state.get("campaigns", [])
        ],
    }


def _migrate_assumptions(assumptions: JsonObject) -> JsonObject:
    if assumptions["extra_sales_pct"] == _DEFAULT_LIFT_PCT:
        return assumptions | {"extra_sales_pct": None}
    return assumptions


def _migrate_campaign(entry: JsonObject, snapshots: list[JsonObject]) -> JsonObject:
    """Add the campaign's length, by default the forecast's horizon, and drop its measured lifts.

    The lifts are computed again from the results.
    """
    aggregations = [
        edit["model"]["recipe"].get("summing")
        for snapshot in snapshots
        for edit in snapshot["edits"]
    ]
    horizons = [
        aggregation["forecast"]["horizon"]
        for aggregation in aggregations
        if aggregation and aggregation.get("forecast")
    ]
    default_days = horizons[0] if horizons else DAYS_PER_MONTH
    terms = entry["terms"]
    days = terms["assumptions"].get("campaign_days") or default_days
    return {"key": entry["key"], "terms": terms | {"days": days}, "results": entry["results"]}


def compute_v1_record_key(data: bytes) -> str:
    """Compute the key under which a version 2 project stored a version 1 campaign record."""
    record = json.loads(data, parse_int=float)
    header = [record["terms"] | {"sent_on": ""}, record["group_sizes"]]
    text = json.dumps(header, indent=1, ensure_ascii=False) + "".join(record["ids"])
    return hashlib.sha256(text.encode()).hexdigest()


def _migrate_source(source: JsonObject) -> JsonObject:
    return {"upload": source["upload"], "joined": source.get("joined")}


def _migrate_spec(source: JsonObject, settings: JsonObject) -> JsonObject:
    """Merge the source's preparation choices ("wishes") and roles with the clustering settings."""
    return {**source["wishes"], "roles": source["roles"], **settings}


def _migrate_scoring_input(source: JsonObject) -> JsonObject:
    preparation = source["wishes"]
    return {
        "source": _migrate_source(source),
        "orders": preparation["orders"],
        "as_of": preparation["as_of"],
    }


def _migrate_snapshot(snapshot: JsonObject, all_snapshots: list[JsonObject]) -> JsonObject:
    source = snapshot["source"]
    settings = snapshot["settings"]
    edits = snapshot["edits"]
    spec = _migrate_spec(source, settings)
    active_edit = next((edit for edit in edits if _is_active_edit(edit, source, settings)), None)
    fit = None
    if active_edit:
        fit = _migrate_fit(active_edit) | {"spec": spec}
    elif not edits:
        # An unedited model was stored only as the following snapshot's "previous".
        models = (
            successor["previous"]
            for successor in all_snapshots
            if successor["earlier"] == source and successor["previous"]
        )
        model = next(models, None)
        if model and _has_matching_settings(model, settings):
            fit = {
                "source": _migrate_source(source),
                "spec": spec,
                "model": migrate_model_v2_to_v3(model),
            }
    return {
        "source": _migrate_source(source),
        "spec": spec,
        "fit": fit,
        "other_fits": [_migrate_fit(edit) for edit in edits if edit is not active_edit],
        "previous": snapshot["previous"] and migrate_model_v2_to_v3(snapshot["previous"]),
        "previous_source": snapshot["earlier"] and _migrate_source(snapshot["earlier"]),
        "expected_sales": snapshot["expected_sales"],
        "had_no_model": fit is None,
    }


def _extract_settings(model: JsonObject) -> JsonObject:
    """Return the settings that `model` was fitted with. `k` is before any merge or split."""
    weights = {feature["name"]: feature["weight"] for feature in model["inputs"]}
    k = len(model.get("base") or model["segments"])
    return {"features": list(weights), "weights": weights, "scaling": model["scaling"], "k": k}


def _has_matching_settings(model: JsonObject, settings: JsonObject) -> bool:
    """Return whether `model` agrees with every setting that the user specified."""
    fitted = _extract_settings(model)
    return (
        (settings["features"] is None or set(settings["features"]) == set(fitted["features"]))
        and settings["k"] in (None, fitted["k"])
        and settings["scaling"] == fitted["scaling"]
        and all(
            settings["weights"].get(name, weight) == weight
            for name, weight in fitted["weights"].items()
        )
    )


def _is_active_edit(edit: JsonObject, source: JsonObject, settings: JsonObject) -> bool:
    """Return whether `edit` was made with this source and these settings.

    Roles are compared only for the model's features.
    """
    return (
        (edit["source"] | {"roles": {}}) == (source | {"roles": {}})
        and all(
            source["roles"].get(feature["name"], feature["kind"]) == feature["kind"]
            for feature in edit["model"]["inputs"]
        )
        and _has_matching_settings(edit["model"], settings)
    )


def _migrate_fit(edit: JsonObject) -> JsonObject:
    """Convert an edit to a fit. Each undo step keeps its changed segments, not a full model."""
    model = edit["model"]
    undo_records = []
    # The undo stack and the changes may differ in length, and are aligned at their ends.
    for earlier_model, change in zip(
        reversed(edit.get("undo", [])), reversed(model.get("changes", [])), strict=False
    ):
        changed_numbers = (change["kept"], change.get("gone"))
        segments = [
            segment for segment in earlier_model["segments"] if segment["number"] in changed_numbers
        ]
        undo_records.append({"segments": segments, "wcss": earlier_model["wcss"]})
    return {
        "source": _migrate_source(edit["source"]),
        "spec": _migrate_spec(edit["source"], _extract_settings(model)),
        "model": migrate_model_v2_to_v3(model),
        "is_edited": True,
        "is_priced": True,
        "undo": undo_records[::-1],
        "unplaced": edit.get("unplaced", []),
    }
