"""The fitted, immutable `Model`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import count
from numbers import Integral
from typing import Any

import numpy as np

from segmentation.clustering.k_selection import Elbow
from segmentation.common.arrays import FloatArray, IntArray
from segmentation.common.errors import Answer, Notice, SegmentationError
from segmentation.common.formatting import format_list, quote_text
from segmentation.features.matrix import (
    Feature,
    FeatureMatrix,
    get_training_magnitudes,
    read_feature_matrix,
    shift_as_of_dates,
)
from segmentation.features.numeric import Scaling
from segmentation.io.atomic import OutputPath
from segmentation.io.frames import to_input_table_type
from segmentation.model import actions, display, json_format
from segmentation.model.assignment import RuleAssignment, assign_rows
from segmentation.model.merge_split import (
    MAX_SEGMENT_CHANGES,
    Merge,
    SegmentChange,
    Split,
    compute_final_segment_numbers,
    compute_wcss_increase,
    merge_segments,
    renumber_change,
)
from segmentation.model.notes import NO_FEATURES_NOTE, NO_RULE_NOTE
from segmentation.model.outcome import OutcomeModel
from segmentation.model.response import ResponseModel
from segmentation.model.rules import SegmentRule, compute_rule_indices
from segmentation.model.segment import (
    MAX_SEGMENTS,
    EditableField,
    Segment,
    make_unique_segment_name,
)
from segmentation.model.segmented import Segmented
from segmentation.naming.suggestions import (
    Suggestion,
    suggest_merged_name,
    suggest_names_and_actions,
)
from segmentation.orders.forecast import FORECAST_COLUMNS
from segmentation.parsing.added_columns import ADDED_COLUMNS
from segmentation.parsing.dates import parse_unambiguous_date
from segmentation.parsing.headers import normalize_text, require_column_indices
from segmentation.preprocessing.preparation import apply_recipe
from segmentation.preprocessing.prepared_table import PreparedTable
from segmentation.preprocessing.recipe import Recipe, Step
from segmentation.schema import parse_cache
from segmentation.schema.consent.rules import (
    AbsentColumnPolicy,
    ContactRule,
    build_updated_rules,
    get_default_allowed_values,
    merge_rules,
)
from segmentation.schema.consent.values import ANY_VALUE
from segmentation.schema.locale_detection import TrainingFormats
from segmentation.schema.orders.log_mapping import RFM_COLUMNS
from segmentation.schema.orders.recognition import is_likely_order_log
from segmentation.schema.schema import Schema
from segmentation.schema.table import Table, TableLike
lazy from segmentation.preprocessing.redaction import (
    find_personal_columns,
    format_redacted_expression,
    redact_expression,
    redact_recipe,
)

_LIFT_DECIMALS = 6


@dataclass(frozen=True)
class Model:
    """A fitted segmentation: its preprocessing, features, segments and offers.

    It is immutable. Each method that edits it returns a new model.
    """

    recipe: Recipe
    schema: Schema
    # The fitted features, with their scaling.
    inputs: tuple[Feature, ...]
    segments: tuple[Segment, ...]
    scaling: Scaling
    seed: int
    wcss: float
    elbow: Elbow
    # The outlier threshold: a distance to the nearest centre, in scaled units.
    reach: float
    id_column: str | None = None
    control_seed: int = 0
    contact_rules: tuple[ContactRule, ...] = ()
    display_names: dict[str, str] = field(default_factory=dict)
    # The clusters before `changes` were applied. Empty if there are no changes.
    base: tuple[Segment, ...] = ()
    changes: tuple[SegmentChange, ...] = ()
    # The training table's sheet, if its workbook had several.
    sheet: str | None = None
    rules: tuple[SegmentRule, ...] = ()
    outcome: OutcomeModel | None = None
    response: ResponseModel | None = None
    # Not saved, because they may quote the training table.
    notices: tuple[Notice, ...] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        self._validate_segments()
        self._validate_features()
        if self.has_control_group and self.id_column is None:
            raise SegmentationError(
                "A control group needs a column of customer ids, to identify its members later.",
                code="control_group_without_id",
            )

    def _validate_segments(self) -> None:
        """Check that the segments, rules, merges and splits are consistent with each other."""
        numbers = self.segment_numbers
        if not 0 < self.k <= MAX_SEGMENTS:
            raise SegmentationError(
                f"A segmentation must have 1 to {MAX_SEGMENTS} segments, not {self.k}.",
                code="invalid_segment_count",
                values={"value": self.k, "limit": MAX_SEGMENTS},
            )
        if numbers[0] < 1 or numbers != sorted(set(numbers)):
            raise SegmentationError(
                f"Segment numbers must be positive, unique and in ascending order, not {numbers}.",
                code="invalid_segment_numbers",
                values={"segments": numbers},
            )
        has_valid_sizes = all(
            segment.size >= (0 if segment.rule else 1) for segment in self.segments
        )
        if not (has_valid_sizes and self.training_row_count):
            raise SegmentationError(
                "Segment sizes must be positive. Only a segment with a rule may be empty, and not "
                "all of them.",
                code="invalid_segment_sizes",
            )
        cluster_rule_keys = {cluster.rule for cluster in self.clusters if cluster.rule}
        if cluster_rule_keys != {rule.key for rule in self.rules}:
            raise SegmentationError(
                "Each rule must have a segment, and each segment's rule must be in rules.",
                code="segment_rule_mismatch",
            )
        if len(self.changes) > MAX_SEGMENT_CHANGES or len(self.base) > MAX_SEGMENTS:
            raise SegmentationError(
                f"A segmentation can have at most {MAX_SEGMENT_CHANGES} merges and splits, of at "
                f"most {MAX_SEGMENTS} clusters.",
                code="too_many_segment_changes",
                values={"limit": MAX_SEGMENT_CHANGES},
            )
        cluster_numbers = [cluster.number for cluster in self.clusters]
        final_numbers = compute_final_segment_numbers(cluster_numbers, self.changes)
        if final_numbers != numbers:
            raise SegmentationError(
                f"The merges and splits give segments {final_numbers}, not {numbers}.",
                code="segment_change_mismatch",
                values={"segments": numbers, "expected": final_numbers},
            )

    def _validate_features(self) -> None:
        """Check that the features are consistent with the centres and the schema."""
        dimension_count = sum(feature.dimension_count for feature in self.inputs)
        if not dimension_count:
            raise SegmentationError(
                "A segmentation must have at least one feature.", code="no_features"
            )
        centers = [segment.centre for segment in (*self.segments, *self.base)]
        for change in self.changes:
            if isinstance(change, Split):
                centers += [change.stay, change.leave]
        for center in centers:
            if len(center) != dimension_count:
                raise SegmentationError(
                    f"A centre has {len(center)} dimensions, but the features need "
                    f"{dimension_count}.",
                    code="center_dimension_mismatch",
                    values={"value": len(center), "expected": dimension_count},
                )
        roles = {column.name: column.role for column in self.schema.fields}
        for feature in self.inputs:
            if roles.get(feature.name) != feature.kind:
                raise SegmentationError(
                    f"Feature {quote_text(feature.name)} is not a {feature.kind} in the schema.",
                    code="feature_schema_mismatch",
                    values={"column": feature.name},
                )

    def __repr__(self) -> str:
        return display.render_text(self._heading, self.segments)

    def _repr_html_(self) -> str:
        return display.render_html(self._heading, self.segments)

    @property
    def _heading(self) -> str:
        return f"Model of {self.training_row_count:,} customers by {format_list(self.features, 6)}"

    @property
    def k(self) -> int:
        """The number of segments, after merges and splits."""
        return len(self.segments)

    @property
    def natural_k(self) -> int:
        """The number of clusters that the elbow recommends, which may differ from `k`."""
        return self.elbow.recommended

    @property
    def clusters(self) -> tuple[Segment, ...]:
        """The segments before any merge or split."""
        return self.base or self.segments

    @property
    def fitted_k(self) -> int:
        """The number of K-means clusters, which excludes the single-segment rules."""
        return len(self.clusters) - sum(rule.is_single_segment for rule in self.rules)

    @property
    def has_stages(self) -> bool:
        """Whether the customers are partitioned by lifecycle stage."""
        return any(rule.kind == "stage" for rule in self.rules)

    @property
    def outcome_column(self) -> str | None:
        """The target column of the response model or the outcome model, if there is one."""
        if self.response:
            return self.response.outcome
        return self.outcome.event.column if self.outcome else None

    @property
    def expected_lifts_by_rule(self) -> list[float]:
        """The expected lift of each rule's best offer, or NaN. Empty without a response model."""
        if self.response is None:
            return []
        best_lifts = (self.response.get_best_lift(rule.key) for rule in self.rules)
        return [round(lift.expected, _LIFT_DECIMALS) if lift else np.nan for lift in best_lifts]

    @property
    def user_rule_conditions(self) -> dict[str, str]:
        """The conditions of the user's rules, by rule name."""
        return {rule.name: rule.condition for rule in self.rules if rule.kind == "own"}

    def get_defining_rule(self, segment: Segment) -> SegmentRule | None:
        """Return the single-segment rule of `segment`, if any, unless it was merged or split."""
        for change in self.changes:
            is_created = isinstance(change, Split) and change.new == segment.number
            if is_created or change.kept == segment.number:
                return None
        return next(
            (rule for rule in self.rules if rule.is_single_segment and rule.key == segment.rule),
            None,
        )

    def format_redacted_condition(self, rule: SegmentRule) -> str:
        """Format the condition of `rule` for a report, with personal data redacted."""
        personal_columns = find_personal_columns(self.recipe, self.schema)
        return format_redacted_expression(redact_expression(rule.condition, personal_columns))

    @property
    def features(self) -> list[str]:
        """The names of the feature columns."""
        return [feature.name for feature in self.inputs]

    @property
    def segment_numbers(self) -> list[int]:
        return [segment.number for segment in self.segments]

    @property
    def centers(self) -> FloatArray:
        """The segments' centres in scaled units, of shape (K, dimension count)."""
        return np.array([segment.centre for segment in self.segments])

    @property
    def training_row_count(self) -> int:
        """The number of training rows that were assigned to a segment."""
        return sum(segment.size for segment in self.segments)

    @property
    def has_control_group(self) -> bool:
        return any(segment.control_pct for segment in self.segments)

    def get_segment(self, number: int) -> Segment:
        """Return the segment with this `number`, or raise `SegmentationError`."""
        numbers = self.segment_numbers
        if number not in numbers:
            raise SegmentationError(
                f"There is no segment {number}. Choose from "
                f"{format_list(map(str, numbers), MAX_SEGMENTS)}.",
                code="segment_not_found",
                values={"segment": number, "segments": numbers},
            )
        return self.segments[numbers.index(number)]

    @property
    def training_formats(self) -> TrainingFormats:
        """The training table's formats and magnitudes, which resolve ambiguous cells later."""
        predictor_magnitudes = get_training_magnitudes(self.outcome.inputs) if self.outcome else {}
        magnitudes = (
            predictor_magnitudes | self.recipe.inputs | get_training_magnitudes(self.inputs)
        )
        return TrainingFormats(self.schema, magnitudes)

    def apply(
        self, table: TableLike, *, join: TableLike | None = None, as_of: date | str | None = None
    ) -> Segmented:
        """Preprocess `table` with the recipe, and assign its customers to segments.

        `join` is the recipe's second table, and `as_of` the date that days are counted back from.
        """
        join_table = None if join is None else Table.from_frame(join)
        as_of_day = None if as_of is None else parse_unambiguous_date(as_of)
        prepared = self.prepare_table(Table.from_frame(table), join_table, as_of_day)
        segmented = self.assign_segments(prepared)
        prepared.step_report.validate_parse_rates()
        for column in segmented.matrix.columns:
            column.diagnostics.validate_parse_rate()
        return segmented

    def is_compatible_with(self, table: Table) -> bool:
        """Return whether `table` has the required columns, apart from derived and joined ones."""
        recipe = self.recipe
        generated_names = {step.name for step in recipe.steps}
        if recipe.join:
            generated_names.update(recipe.join.columns.values())

        def has_columns(names: Iterable[str]) -> bool:
            return all(table.has_column(name) or name in generated_names for name in names)

        if recipe.summing and has_columns(recipe.summing.log.required_columns):
            return True
        if has_columns(self.features):
            return True
        return set(self.features) <= {*RFM_COLUMNS, *FORECAST_COLUMNS} and is_likely_order_log(
            table
        )

    def prepare_table(
        self, table: Table, join_table: Table | None, as_of: int | None
    ) -> PreparedTable:
        """Apply the recipe to `table`. `as_of` is a day number."""
        return apply_recipe(
            self.recipe, self.training_formats, self.features, table, join_table, as_of
        )

    def assign_segments(self, prepared: PreparedTable) -> Segmented:
        """Assign the rows of `prepared` to segments. Unlike `apply`, do not check parse rates."""
        training_day = self.recipe.as_of or 0
        elapsed_days = (prepared.recipe.as_of or training_day) - training_day
        matrix = read_feature_matrix(
            shift_as_of_dates(self.inputs, elapsed_days), prepared.table, prepared.kept_mask
        )
        assignment = assign_rows(
            matrix, self.clusters, self.changes, self.segment_numbers, self.assign_rules(prepared)
        )
        return Segmented(**vars(assignment), model=self, prepared=prepared, matrix=matrix)

    def assign_rules(self, prepared: PreparedTable) -> RuleAssignment:
        """Find the first rule that each row of `prepared` matches."""
        return RuleAssignment(self.rules, compute_rule_indices(self.rules, prepared))

    def build_suggestions(
        self,
        prepared: PreparedTable,
        matrix: FeatureMatrix,
        row_indices: IntArray,
        segment_indices: IntArray,
    ) -> list[Suggestion]:
        """Suggest a name and an offer for each segment, from a sample of `prepared`.

        `matrix` and `segment_indices` have one row for each of `row_indices`.
        """
        rules = [self.get_defining_rule(segment) for segment in self.segments]
        rule_names = [rule.name if rule else None for rule in rules]
        suggestions = suggest_names_and_actions(
            prepared, matrix, row_indices, segment_indices, self.centers, rule_names
        )
        if self.response:
            return actions.apply_uplift_offers(suggestions, self.segments, self.response)
        if self.outcome:
            return actions.apply_churn_actions(
                suggestions, self.outcome, prepared.table, row_indices, segment_indices
            )
        return suggestions

    def label(
        self, table: TableLike, *, join: TableLike | None = None, as_of: date | str | None = None
    ) -> Any:
        """Return the rows of `table`, in order, with their segment and offer columns added.

        An order log gives one row per customer. The result has the type of `table`: pandas, polars
        or Arrow. `join` and `as_of` are as in `apply`.
        """
        labeled = self.apply(table, join=join, as_of=as_of).build_labeled_table()
        # Clear the parse cache before allocating string columns, to lower peak memory.
        parse_cache.clear_columns()
        return to_input_table_type(labeled.to_frame(), table)

    def with_offer(
        self,
        number: int,
        *,
        name: str | None = None,
        discount_pct: float | None = None,
        offer: str | None = None,
        story: str | None = None,
    ) -> Model:
        """Override the fields of segment `number`, so that no suggestion replaces them.

        An argument that is None leaves its field unchanged.
        """
        arguments: dict[EditableField, Any] = {
            "name": name,
            "discount_pct": discount_pct,
            "offer": offer,
            "story": story,
        }
        overrides = {key: value for key, value in arguments.items() if value is not None}
        edited = self.get_segment(number).with_overrides(overrides)
        for segment in self.segments:
            has_same_name = normalize_text(segment.name) == normalize_text(edited.name)
            if has_same_name and segment.number != number:
                raise SegmentationError(
                    f"Segment {segment.number} is already named {quote_text(segment.name)}. "
                    "Choose another name.",
                    code="duplicate_segment_name",
                    values={"segment": segment.number, "value": segment.name},
                )
        return self.with_segments([edited])

    def with_segments(self, replacements: Iterable[Segment]) -> Model:
        """Replace the segments that have the same numbers as `replacements`."""
        by_number = {segment.number: segment for segment in (*self.segments, *replacements)}
        return replace(self, segments=tuple(by_number.values()))

    def with_renumbered_segments(self, segments: Sequence[Segment]) -> Model:
        """Replace all segments by position, and renumber the clusters and changes to match."""
        numbers = [segment.number for segment in segments]
        new_numbers = dict(zip(self.segment_numbers, numbers, strict=True))
        # The segments that were merged into others need numbers too.
        unused_numbers = (number for number in count(1) if number not in numbers)
        new_numbers |= {
            number: next(unused_numbers)
            for number in self.used_segment_numbers
            if number not in new_numbers
        }
        clusters = (replace(cluster, number=new_numbers[cluster.number]) for cluster in self.base)
        return replace(
            self,
            segments=tuple(sorted(segments, key=lambda segment: segment.number)),
            base=tuple(sorted(clusters, key=lambda cluster: cluster.number)),
            changes=tuple(renumber_change(change, new_numbers) for change in self.changes),
        )

    @property
    def used_segment_numbers(self) -> list[int]:
        """Every segment number so far, including those of segments that were merged into others."""
        split_numbers = (change.new for change in self.changes if isinstance(change, Split))
        return [*(cluster.number for cluster in self.clusters), *split_numbers]

    def with_display_names(self, names: Mapping[str, str]) -> Model:
        """Set the names that charts, stories and the report use, as a mapping by column."""
        column_indices = require_column_indices(self.schema.column_names, names)
        stripped_names = {
            self.schema.fields[index].name: str(name).strip()
            for index, name in zip(column_indices, names.values(), strict=True)
        }
        display_names = {column: name for column, name in stripped_names.items() if name}
        inputs = tuple(
            replace(feature, display_name=display_names.get(feature.name))
            for feature in self.inputs
        )
        return replace(self, inputs=inputs, display_names=display_names)

    def with_contact_rule(
        self,
        column: str,
        allowed: str | Iterable[str] | None = None,
        *,
        if_absent: AbsentColumnPolicy | None = None,
    ) -> Model:
        """Restrict offers to the customers with an `allowed` value in `column`.

        `allowed="(any)"` removes the rule. `if_absent` is the policy for a table without `column`.
        """
        return self.with_choices(
            {
                "contact": {} if allowed is None else {column: allowed},
                "if_absent": {} if if_absent is None else {column: if_absent},
            }
        )

    def with_do_not_contact(self, column: str | None) -> Model:
        """Add a contact rule for an opt-out or opt-in `column`. None removes all contact rules."""
        if column is None:
            return self.with_choices(
                {"contact": {rule.column: ANY_VALUE for rule in self.contact_rules}}
            )
        return self.with_contact_rule(column, get_default_allowed_values(column))

    def with_answer(self, answer: Answer) -> Model:
        """Store the `answer` to a `Question`, so that later tables do not raise it again."""
        if "decimal" in answer.choices or "rows_are_customers" in answer.choices:
            raise SegmentationError(
                "This answer is about reading the table: pass it to `fit`, or use `written_as`.",
                code="answer_not_storable",
            )
        return self.with_choices(answer.choices)

    def with_choices(self, choices: Mapping[str, Any]) -> Model:
        """Apply contact and order log `choices`, which have the format of `Answer.choices`."""
        updated_rules = build_updated_rules(
            self.contact_rules, choices.get("contact", {}), choices.get("if_absent", {})
        )
        recipe = replace(self.recipe, choices=self.recipe.choices.with_choices(choices))
        return replace(
            self, recipe=recipe, contact_rules=merge_rules(self.contact_rules, updated_rules)
        )

    def merge(self, kept: int, gone: int) -> Model:
        """Merge segment number `gone` into `kept`.

        The result has the number and offer of `kept`, and its name if the user set that.
        """
        target, source = self.get_segment(kept), self.get_segment(gone)
        merged = merge_segments(target, source)
        if "name" not in target.typed:
            others = [segment for segment in self.segments if segment not in (target, source)]
            centers = np.array([segment.centre for segment in (merged, *others)])
            name, claims = suggest_merged_name(self.inputs, centers, target.claims + source.claims)
            name = make_unique_segment_name(name, [segment.name for segment in others])
            merged = replace(merged, name=name, claims=claims)
        segments = tuple(
            merged if segment is target else segment
            for segment in self.segments
            if segment is not source
        )
        return replace(
            self,
            segments=segments,
            base=self.clusters,
            changes=(*self.changes, Merge("merge", kept=target.number, gone=source.number)),
            wcss=self.wcss + compute_wcss_increase(target, source),
        )

    def undo_last_change(self, previous_segments: Sequence[Segment], previous_wcss: float) -> Model:
        """Undo the last merge or split, keeping the overrides that the user has set since.

        `previous_segments` are the segments that it affected, as they were before it.
        """
        *changes, last_change = self.changes
        current = self.get_segment(last_change.kept)
        segments = {segment.number: segment for segment in self.segments}
        if isinstance(last_change, Split):
            del segments[last_change.new]
        for segment in previous_segments:
            if segment.number == current.number:
                segment = segment.with_overrides(current.overrides)
            segments[segment.number] = replace(segment, control_pct=current.control_pct)
        return replace(
            self,
            segments=tuple(segments[number] for number in sorted(segments)),
            base=self.base if changes else (),
            changes=tuple(changes),
            wcss=previous_wcss,
        )

    def split(self, number: int, table: TableLike, **options: Any) -> Model:
        """Split segment `number` in two by its members in `table`. Other segments are unchanged.

        `options` are passed to `apply`.
        """
        # Reject an unknown number before preprocessing the table.
        self.get_segment(number)
        return self.apply(table, **options).split(number)

    def with_control(
        self,
        control_pct: float | Mapping[int, float],
        *,
        id_column: str | None = None,
        seed: int | None = None,
    ) -> Model:
        """Hold a control group back from the offers, chosen by a hash of `id_column` and `seed`.

        `control_pct` is one percentage for every segment, or a mapping by segment number.
        """
        if not isinstance(control_pct, Mapping):
            control_pct = dict.fromkeys(self.segment_numbers, control_pct)
        if not isinstance(seed, Integral | None):
            raise SegmentationError(
                f"seed must be a whole number, not {seed!r}.",
                code="invalid_parameter",
                values={"parameter": "seed", "value": seed},
            )
        updated = {
            number: replace(self.get_segment(number), control_pct=pct)
            for number, pct in control_pct.items()
        }
        return replace(
            self,
            segments=tuple(updated.get(segment.number, segment) for segment in self.segments),
            id_column=id_column or self.id_column,
            control_seed=self.control_seed if seed is None else int(seed),
        )

    def save(self, path: OutputPath) -> None:
        """Write the model to one JSON file, which contains no customer's row or id."""
        json_format.save_model(self.redact_personal_data(), path)

    @property
    def redacted_steps(self) -> tuple[Step, ...]:
        """The recipe's steps, formatted for notes and reports with personal data redacted."""
        if not self.recipe.all_steps:
            return ()
        steps = self.redact_personal_data().recipe.all_steps
        return tuple(
            replace(step, expression=format_redacted_expression(step.expression)) for step in steps
        )

    @property
    def failed_filter_notes(self) -> list[str]:
        """For each filter, the note for the rows that fail it."""
        conditions = (step.expression for step in self.redacted_steps if step.name is None)
        return [f"No segment: does not meet {condition}" for condition in conditions]

    @property
    def added_column_names(self) -> list[str]:
        """The names of the columns that labelling adds."""
        optional_columns = {
            "control_group": self.has_control_group,
            "likelihood": self.outcome is not None,
            "expected_lift": self.response is not None,
        }
        return [name for name in ADDED_COLUMNS if optional_columns.get(name, True)]

    @property
    def unassigned_note(self) -> str:
        """The note for a row that passes every filter but has no segment."""
        return NO_RULE_NOTE if all(cluster.rule for cluster in self.clusters) else NO_FEATURES_NOTE

    def redact_personal_data(self) -> Model:
        """Return an equivalent model, with digests for the personal data in its steps and rules."""
        if not (self.recipe.all_steps or self.rules):
            return self
        personal_columns = find_personal_columns(self.recipe, self.schema)
        rules = (
            replace(rule, condition=redact_expression(rule.condition, personal_columns))
            for rule in self.rules
        )
        return replace(self, recipe=redact_recipe(self.recipe, self.schema), rules=tuple(rules))
