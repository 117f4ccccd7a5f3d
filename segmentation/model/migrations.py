"""Migrations of a model's JSON from each released format version to the current one."""

from typing import Any

from segmentation.parsing.booleans import FALSE_TOKENS, TRUE_TOKENS
from segmentation.schema import roles
from segmentation.schema.consent.headers import ConsentHeaderKind, classify_consent_header
from segmentation.schema.consent.rules import OPT_IN_ALLOWED_VALUES, OPT_OUT_ALLOWED_VALUES
from segmentation.schema.orders.status_keywords import normalize_status

JsonObject = dict[str, Any]


def migrate_model(model: JsonObject, version: int) -> JsonObject:
    """Convert `model` from format `version`, which starts at 1, to the current version."""
    migrations = (migrate_model_v1_to_v2, migrate_model_v2_to_v3)
    for migrate in migrations[version - 1 :]:
        model = migrate(model)
    return model


def migrate_model_v2_to_v3(model: JsonObject) -> JsonObject:
    """Convert `do_not_contact` to contact rules, and move an order log's choices to the recipe."""
    model = dict(model)
    recipe = dict(model["recipe"])
    if aggregation := recipe.get("summing"):
        aggregation = dict(aggregation)
        recipe |= {"choices": aggregation.pop("choices"), "summing": aggregation}
        aggregation["formats"] = aggregation.pop("witnesses")
        aggregation["log"] = _migrate_v2_log(aggregation["log"])
    contact_rules = _migrate_v2_contact_rules(
        model.pop("do_not_contact", None), model["schema"]["fields"]
    )
    return model | {"recipe": recipe, "contact_rules": contact_rules}


def _migrate_v2_log(log: JsonObject) -> JsonObject:
    """Normalise the status values, and add the status columns to `first_line_only`.

    Version 2 implicitly applied a status on one line of an order to all of its lines.
    """
    statuses = [
        status | {"effects": _normalize_status_keys(status["effects"])}
        for status in log["statuses"]
    ]
    status_columns = [status["column"] for status in statuses] if log["order"] else []
    first_line_only = [*log["first_line_only"], *status_columns]
    return log | {"statuses": statuses, "first_line_only": first_line_only}


def _normalize_status_keys(effects: dict[str, str] | None) -> dict[str, str] | None:
    if not effects:
        return effects
    return {normalize_status(value): effect for value, effect in effects.items()}


def _migrate_v2_contact_rules(
    do_not_contact: JsonObject | None, fields: list[JsonObject]
) -> list[JsonObject]:
    """Build the contact rules from the single `do_not_contact` column of version 2.

    Every other column with a consent header gets `allowed=None`, which raises a question. That
    includes a column whose rule the user cleared, because the file does not record that.
    """
    header_kinds = {field["name"]: classify_consent_header(field["name"]) for field in fields}
    allowed_values: dict[str, tuple[str, ...] | None] = {
        name: None
        for name, kind in header_kinds.items()
        if kind in (ConsentHeaderKind.OPT_IN, ConsentHeaderKind.OPT_OUT)
    }
    if do_not_contact:
        column = do_not_contact["column"]
        if not do_not_contact["is_consent"]:
            allowed_values[column] = OPT_OUT_ALLOWED_VALUES
        elif header_kinds.get(column) is ConsentHeaderKind.OPT_IN:
            allowed_values[column] = OPT_IN_ALLOWED_VALUES
        else:
            # Version 2 misread headers such as "consent_withdrawn" as opt-in.
            allowed_values[column] = None
    return [{"column": column, "allowed": values} for column, values in allowed_values.items()]


def migrate_model_v1_to_v2(model: JsonObject) -> JsonObject:
    """Move the formats from the features to a schema of the columns that the file mentions."""
    model = dict(model)
    fields = {name: _build_field(name, "text", "") for name in model.pop("taken_names", [])}
    if id_column := model.get("id_column"):
        fields[id_column] = _build_field(id_column, "id", roles.REASON_UNIQUE)
    inputs = []
    for feature in map(dict, model["inputs"]):
        column_format = dict(feature.pop("format", {}))
        if feature["kind"] == "number":
            column_format["decimal"] = column_format.get("decimal") or "."
        elif feature["kind"] == "category":
            column_format["yes_no"] = all(
                level["key"] in (*TRUE_TOKENS, *FALSE_TOKENS) for level in feature["levels"]
            )
        field = _build_field(feature["name"], feature["kind"], "used as a feature")
        fields[feature["name"]] = field | {"format": column_format}
        inputs.append(feature)
    model.pop("notices", None)
    model["segments"] = [_migrate_v1_segment(dict(segment)) for segment in model["segments"]]
    as_of_days = {
        feature["name"]: feature["as_of"] for feature in inputs if feature["kind"] == "date"
    }
    recipe = {"as_of": max(as_of_days.values(), default=None), "clock": list(as_of_days)}
    return model | {"recipe": recipe, "inputs": inputs, "schema": {"fields": list(fields.values())}}


def _migrate_v1_segment(segment: JsonObject) -> JsonObject:
    """Mark the discount and offer as overrides, so that what version 1 exported is kept."""
    was_suggested = segment.pop("suggested", True)
    overrides = ["discount_pct", "offer"] if was_suggested else ["discount_pct", "name", "offer"]
    return segment | {"typed": overrides}


def _build_field(name: str, role: str, reason: str) -> JsonObject:
    return {"name": name, "role": role, "reason": reason, "header": name}
