"""The public `fit` function: validation of its arguments, and their conversion to a `Spec`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any, Literal

from segmentation.common.errors import Answer, SegmentationError
from segmentation.common.formatting import quote_text
from segmentation.features.numeric import Scaling
from segmentation.model.model import Model
from segmentation.model.response import MAX_RESPONSE_SEGMENTS, PastExperiment
from segmentation.pipeline.pipeline import Pipeline
from segmentation.pipeline.spec import Spec
from segmentation.preprocessing.preparation import apply_format_answers, validate_order_choices
from segmentation.preprocessing.prepared_table import PreparedTable
from segmentation.schema import parse_cache
from segmentation.schema.orders.log_mapping import RFM_COLUMNS, OrderChoices
from segmentation.schema.schema import Role
from segmentation.schema.table import Table, TableLike

EXPERIMENT_PARAMETERS = ("group", "held_back", "outcome_value", "contact_cost")


def fit(
    table: TableLike,
    features: Sequence[str] | None = None,
    k: int | None = None,
    max_k: int = 10,
    scaling: Scaling | None = None,
    seed: int = 0,
    previous: Model | None = None,
    *,
    roles: Mapping[str, Role] | None = None,
    weights: Mapping[str, float] | None = None,
    as_of: date | str | None = None,
    where: str | Sequence[str] | None = None,
    derive: Mapping[str, str] | None = None,
    join: TableLike | None = None,
    orders: OrderChoices | None = None,
    rows_are_customers: bool = False,
    horizon: int | None = None,
    display_names: Mapping[str, str] | None = None,
    segments: Mapping[str, str] | None = None,
    product: str | None = None,
    by: Literal["products"] | None = None,
    outcome: str | None = None,
    group: str | None = None,
    held_back: str | None = None,
    outcome_value: float | None = None,
    contact_cost: float | None = None,
    previous_table: TableLike | None = None,
    previous_join: TableLike | None = None,
    answers: Iterable[Answer] = (),
) -> Model:
    """Fit a segmentation: prepare `table`, scale the features, choose K and run K-means.

    An argument that is None is taken from `previous`, or else chosen from the data. A segment that
    matches one in `previous` keeps its number, name and offer. `answers` are the answers to
    `Question`s that earlier calls raised.
    """
    choices = {
        "features": features,
        "k": k,
        "max_k": max_k,
        "scaling": scaling,
        "seed": seed,
        "roles": roles,
        "weights": weights,
        "as_of": as_of,
        "where": where,
        "derive": derive,
        "orders": orders,
        "rows_are_customers": rows_are_customers,
        "horizon": horizon,
        "display_names": display_names,
        "segments": segments,
        "product": product,
        "by": by,
        "outcome": outcome,
        "group": group,
        "held_back": held_back,
        "outcome_value": outcome_value,
        "contact_cost": contact_cost,
    }
    source = Table.from_frame(table)
    model, _ = fit_table(source, choices, join, previous, previous_table, previous_join, answers)
    parse_cache.store_columns(table, source.columns)
    return model


def fit_table(
    table: Table,
    choices: Mapping[str, Any],
    join: TableLike | None = None,
    previous: Model | None = None,
    previous_table: TableLike | None = None,
    previous_join: TableLike | None = None,
    answers: Iterable[Answer] = (),
) -> tuple[Model, PreparedTable]:
    """Return the fitted model and its training table. `choices` holds arguments of `fit`."""
    if not isinstance(previous, Model | None):
        type_name = type(previous).__name__
        raise SegmentationError(
            f"`previous` must be a model that `fit` or `load` returned, not {type_name}.",
            code="invalid_parameter",
            values={"parameter": "previous", "type": type_name},
        )
    arguments = {name: value for name, value in choices.items() if value is not None}
    answers = list(answers)
    spec = _build_spec(table, arguments, previous)
    if "orders" in arguments and not spec.rows_are_customers:
        validate_order_choices(table, arguments["orders"], spec.derive)
    for answer in answers:
        spec = spec.with_answer_choices(answer.choices)
    join_table = None if join is None else apply_format_answers(Table.from_frame(join), answers)
    pipeline = Pipeline(apply_format_answers(table, answers), spec, join_table, previous)

    # The pipeline ignores unknown column names, which a refit may inherit. Here they are errors.
    customers = pipeline.prepare_table().table
    weights = arguments.get("weights", {})
    customers.require_columns(name for name in spec.roles if not table.has_column(name))
    customers.require_columns([*weights, *arguments.get("display_names", {})])
    feature_names = [feature.name for feature in pipeline.search_k().matrix.features]
    for name in weights:
        if customers.get_column(name).name not in feature_names:
            raise SegmentationError(
                f"{quote_text(name)} has a weight but is not a feature. "
                "Add it to the features, or remove its weight.",
                code="weight_without_feature",
                values={"column": name},
            )

    previous_customers = None
    if previous and previous_table is not None:
        previous_join_table = (
            join_table if previous_join is None else Table.from_frame(previous_join)
        )
        previous_customers = previous.prepare_table(
            Table.from_frame(previous_table),
            previous_join_table if previous.recipe.join else None,
            previous.recipe.as_of,
        )
    return pipeline.fit(previous_customers), pipeline.search_k().prepared


def _build_spec(table: Table, arguments: Mapping[str, Any], previous: Model | None) -> Spec:
    """Return the spec of `previous`, or the default spec, overridden by `arguments`."""
    base = Spec.from_model(previous) if previous else Spec()
    overrides = dict(arguments)
    for name in arguments.keys() & {"features", "where"}:
        value = arguments[name]
        overrides[name] = (value,) if isinstance(value, str) else tuple(value)
    overrides["roles"] = base.roles | dict(arguments.get("roles", {}))
    overrides["display_names"] = base.display_names | dict(arguments.get("display_names", {}))
    if "weights" in arguments:
        overrides["weights"] = base.weights | dict(arguments["weights"])
    if "derive" in arguments:
        overrides["derive"] = dict(arguments["derive"])
    if "segments" in arguments:
        # An empty condition removes an inherited rule.
        overrides["segments"] = {
            name: condition
            for name, condition in (base.segments | dict(arguments["segments"])).items()
            if condition or name not in base.segments
        }
    if "by" in arguments:
        if overrides.pop("by") != "products":
            raise SegmentationError(
                f'`by` must be "products", not {arguments["by"]!r}. '
                "Omit it to segment by the features.",
                code="invalid_parameter",
                values={"parameter": "by", "value": arguments["by"]},
            )
        overrides["by_products"] = True
    # New product families replace the features, so the inherited feature settings do not apply.
    if base.by_products:
        has_new_families = arguments.get("product", base.product) != base.product
    else:
        has_new_families = "by" in arguments
    if has_new_families:
        base = replace(base, features=None, weights={}, scaling="auto", k=None)
    if "as_of" in arguments:
        overrides["as_of"] = str(arguments["as_of"])
    if "orders" in arguments:
        overrides["orders"] = base.orders.with_choices(arguments["orders"].explicit_choices)
    experiment_arguments = {
        name: overrides.pop(name) for name in EXPERIMENT_PARAMETERS if name in arguments
    }
    if experiment_arguments:
        overrides["test"] = _build_experiment(experiment_arguments, base.test, arguments.get("k"))
    spec = replace(base, **overrides)
    if arguments.get("rows_are_customers"):
        return spec
    rows_are_customers = _infer_rows_are_customers(table, spec, arguments.get("orders"), previous)
    return replace(spec, rows_are_customers=rows_are_customers)


def _build_experiment(
    arguments: dict[str, Any], base: PastExperiment | None, k: int | None
) -> PastExperiment:
    """Return `base` overridden by `arguments`. `k` limits the number of segments."""
    parameters = (vars(base) if base else {}) | arguments
    if not parameters.keys() >= {"group", "held_back"}:
        raise SegmentationError(
            "A past test needs both `group`, the column that assigns its groups, and `held_back`, "
            "the control group's value in that column.",
            code="incomplete_experiment",
            values={"parameters": ["group", "held_back"]},
        )
    parameters["held_back"] = str(parameters["held_back"])
    if isinstance(k, int):
        parameters["most_segments"] = min(k, MAX_RESPONSE_SEGMENTS)
    return PastExperiment(**parameters)


def _infer_rows_are_customers(
    table: Table, spec: Spec, orders: OrderChoices | None, previous: Model | None
) -> bool | None:
    """Infer `rows_are_customers` from the other arguments. None leaves it to detection."""
    if orders is not None:
        return False
    features = spec.features or ()
    # Aggregating the rows would discard features that they already have.
    if features and all(map(table.has_column, features)):
        return True
    needs_aggregation = any(name in RFM_COLUMNS and not table.has_column(name) for name in features)
    return False if needs_aggregation and previous else None
