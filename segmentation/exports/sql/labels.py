"""The columns that `label` adds, as SQL expressions."""

import math
from collections.abc import Sequence

from sqlglot import exp

from segmentation.consent.suppression import DO_NOT_CONTACT_NOTE
from segmentation.exports.sql import features, text_keys
from segmentation.exports.sql.assignment import Assignment, assign_segments
from segmentation.exports.sql.columns import ColumnReader
from segmentation.exports.sql.operators import build_lookup, chain_terms, divide_doubles
from segmentation.model import control_group, notes
from segmentation.model.assignment import get_cluster_rule_indices
from segmentation.model.model import Model
from segmentation.model.outcome import LIKELIHOOD_DECIMALS, OutcomeModel
from segmentation.preprocessing import expressions
from segmentation.preprocessing.sql_templates import TemplateArgument, build_case, build_sql

# In place of a segment's number, for a customer who has a segment but gets no offer.
_NO_OFFER = 0


def build_added_columns(
    columns: ColumnReader,
    model: Model,
    failed_filter: exp.Expr | None,
    is_suppressed: exp.Expr | None,
) -> dict[str, exp.Expr]:
    """Add the stages that label a row, and return the expression for each added column.

    `failed_filter` is 1-based, or 0 if the row passes every filter. `is_suppressed` is true for a
    customer who must not be contacted. Each is None if `model` has no such step or rule.
    """
    stages, training_day = columns.stages, model.recipe.as_of or 0
    values = [features.read_feature(columns, model.schema, f, training_day) for f in model.inputs]
    rule_index = _add_rule_index(columns, model)
    point, feature_notes = [], []
    for feature, value in zip(model.inputs, values, strict=True):
        point += features.add_scaled_dimensions(stages, feature, value)
        feature_notes.append(features.build_feature_note(feature, value))
    feature_note = stages.add_column("scaled", "notes", chain_terms(exp.DPipe, feature_notes))
    is_unassigned = _build_unassigned_test(model, values, rule_index, failed_filter)
    assignment = assign_segments(stages, model, point, is_unassigned, rule_index)
    segment = assignment.segment

    added = {"segment": segment}
    added["segment_name"] = build_lookup(segment, ((s.number, s.name) for s in model.segments), "")
    added |= _build_offer_columns(columns, model, segment, is_suppressed)
    percent = build_sql("ROUND(100 * ($confidence))", confidence=assignment.confidence)
    added["confidence"] = _null_if_unassigned(segment, divide_doubles(percent, 100))
    added["note"] = _build_note(model, assignment, feature_note, failed_filter, is_suppressed)
    if model.outcome:
        likelihood = _build_likelihood(columns, model, model.outcome)
        added["likelihood"] = _null_if_unassigned(segment, likelihood)
    if model.response and rule_index is not None:
        lifts = enumerate(model.expected_lifts_by_rule)
        branches = [(rule_index.eq(index), lift) for index, lift in lifts if math.isfinite(lift)]
        added["expected_lift"] = build_case([(segment.is_(exp.null()), exp.null()), *branches])
    return added


def _null_if_unassigned(segment: exp.Expr, value: exp.Expr) -> exp.Expr:
    return build_case([(segment > 0, value)])


def _add_rule_index(columns: ColumnReader, model: Model) -> exp.Expr | None:
    """Add the index of the first rule that a row meets, or the rule count if it meets none."""
    if not model.rules:
        return None
    branches = [
        (expressions.compile_condition(rule.condition, columns).eq(1), index)
        for index, rule in enumerate(model.rules)
    ]
    return columns.stages.add_column("rules", "rule_index", build_case(branches, len(model.rules)))


def _build_unassigned_test(
    model: Model,
    values: Sequence[exp.Expr],
    rule_index: exp.Expr | None,
    failed_filter: exp.Expr | None,
) -> exp.Expr:
    """Return the condition under which a row gets no segment."""
    test = chain_terms(exp.And, (value.is_(exp.null()) for value in values))
    if rule_index is not None:
        # A rule that is one segment assigns its rows even if all their features are blank.
        if direct_rules := [
            index for index, rule in enumerate(model.rules) if rule.is_single_segment
        ]:
            test = test.and_(rule_index.isin(*direct_rules).not_())
        rules_with_clusters = sorted(
            set(get_cluster_rule_indices(model.clusters, model.rules).tolist())
        )
        test = test.or_(rule_index.isin(*rules_with_clusters).not_())
    return test if failed_filter is None else test.or_(failed_filter > 0)


def _build_offer_columns(
    columns: ColumnReader, model: Model, segment: exp.Expr, is_suppressed: exp.Expr | None
) -> dict[str, exp.Expr]:
    """Return `discount_pct`, `offer` and, if `model` has one, `control_group`."""
    exclusions = [] if is_suppressed is None else [is_suppressed]
    control_columns = {}
    if model.has_control_group:
        in_control = _add_control_flag(columns, model, segment, is_suppressed)
        exclusions.append(in_control.eq(1))
        control_columns["control_group"] = build_lookup(in_control, [(1, "yes")], "no")
    discounts: list[tuple[int, TemplateArgument]] = [
        (s.number, float(s.discount_pct)) for s in model.segments
    ]
    if exclusions:
        is_excluded = exp.and_(segment > 0, exp.or_(*exclusions))
        offered = build_case([(is_excluded, _NO_OFFER)], segment)
        segment = columns.stages.add_column("offers", "offer_segment", offered)
        discounts.append((_NO_OFFER, 0.0))
    return {
        "discount_pct": build_lookup(segment, discounts),
        "offer": build_lookup(segment, ((s.number, s.offer) for s in model.segments), ""),
        **control_columns,
    }


def _add_control_flag(
    columns: ColumnReader, model: Model, segment: exp.Expr, is_suppressed: exp.Expr | None
) -> exp.Expr:
    """Add a column that is 1 in the control group, by the hash of `compute_hash_buckets`."""
    key = text_keys.build_loose_key(columns.read_id_key(str(model.id_column)), columns.dialect)
    # Eight hexadecimal digits sort as the numbers that they represent.
    thresholds = [
        (s.number, f"{control_group.compute_bucket_threshold(s.control_pct):08x}")
        for s in model.segments
    ]
    is_drawn = build_sql(
        "SUBSTR(MD5($salt || $key), 1, 8) < $threshold",
        salt=control_group.build_hash_salt(model.control_seed),
        key=key,
        threshold=build_lookup(segment, thresholds),
    )
    branches = [(is_drawn, 1)] if is_suppressed is None else [(is_suppressed, 0), (is_drawn, 1)]
    return columns.stages.add_column("control", "in_control", build_case(branches, 0))


def _build_note(
    model: Model,
    assignment: Assignment,
    feature_note: exp.Expr,
    failed_filter: exp.Expr | None,
    is_suppressed: exp.Expr | None,
) -> exp.Expr:
    is_distant = build_sql("SQRT($x) > $reach", x=assignment.squared_distance, reach=model.reach)
    parts = [
        feature_note,
        build_case([(is_distant, notes.NOTE_SEPARATOR + notes.OUTLIER_NOTE)], ""),
    ]
    if is_suppressed is not None:
        parts.append(
            build_case([(is_suppressed.copy(), notes.NOTE_SEPARATOR + DO_NOT_CONTACT_NOTE)], "")
        )
    joined = chain_terms(exp.DPipe, parts)
    branches: list[tuple[exp.Expr, str]] = []
    if failed_filter is not None:
        branches = [
            (failed_filter.eq(n), note) for n, note in enumerate(model.failed_filter_notes, 1)
        ]
    branches.append((assignment.segment.is_(exp.null()), model.unassigned_note))
    return build_case(
        branches, build_sql("SUBSTR($x, $start)", x=joined, start=len(notes.NOTE_SEPARATOR) + 1)
    )


def _build_likelihood(columns: ColumnReader, model: Model, outcome: OutcomeModel) -> exp.Expr:
    stages = columns.stages
    point = []
    for feature in outcome.inputs:
        value = features.read_feature(columns, model.schema, feature, training_day=None)
        point += features.add_scaled_dimensions(stages, feature, value)
    pairs = zip(point, outcome.slopes, strict=True)
    terms = [build_sql("$z * $slope", z=z, slope=slope) for z, slope in pairs]
    score = chain_terms(exp.Add, [*terms, build_sql("$intercept", intercept=outcome.intercept)])
    # The score is clipped, because some engines raise an error when EXP overflows.
    return build_sql(
        "ROUND($scale / (1 + EXP(0 - LEAST(GREATEST($score, -40), 40)))) / $scale",
        score=stages.add_column("outcome", "log_odds", score),
        scale=10.0**LIKELIHOOD_DECIMALS,
    )
