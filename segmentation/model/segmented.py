"""`Segmented`: the result of applying a model to a table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import pandas as pd

from segmentation.common.arrays import FloatArray, IntArray, Mask, sample_from_indices
from segmentation.common.errors import Notice, Question
from segmentation.common.formatting import format_list, quote_text
from segmentation.consent.suppression import DO_NOT_CONTACT_NOTE, ConsentResult
from segmentation.features.matrix import FeatureMatrix
from segmentation.model import control_group, display, label_columns
from segmentation.model.assignment import CONFIDENCE_VALUES, SegmentAssignment
from segmentation.model.label_columns import EncodedColumn, LabeledTable
from segmentation.model.merge_split import compute_wcss_increase, split_segment
from segmentation.model.notes import build_note_column
from segmentation.model.outcome import OutcomeModel
from segmentation.model.segment import Segment, make_unique_segment_name
from segmentation.naming.suggestions import NAMING_SAMPLE_SIZE, Suggestion
from segmentation.preprocessing.prepared_table import PreparedTable
from segmentation.schema.column import cache_on_instance
from segmentation.schema.locale_detection import check_format_changes
from segmentation.schema.table import Table
lazy from segmentation.model.model import Model


@dataclass(frozen=True, eq=False)
class Segmented(SegmentAssignment):
    """A table with each row's segment. Profiles, validation, costs and exports take it as input."""

    model: Model
    prepared: PreparedTable
    matrix: FeatureMatrix
    # Set if these rows are a subset of a table, whose other rows may hold a customer's opt-out.
    full_table_consent: ConsentResult | None = None
    # The contactable customers who get no offer in this campaign, by reason.
    skipped_masks: Mapping[str, Mask] = field(default_factory=dict)

    def __repr__(self) -> str:
        return display.render_text(self._heading, self._resized_segments)

    def _repr_html_(self) -> str:
        return display.render_html(self._heading, self._resized_segments)

    @property
    def _heading(self) -> str:
        return f"Segmented table of {len(self.table):,} rows"

    @property
    def _resized_segments(self) -> list[Segment]:
        """The model's segments, with their sizes in this table."""
        return [
            replace(segment, size=size)
            for segment, size in zip(self.model.segments, self.segment_sizes.tolist(), strict=True)
        ]

    @property
    def customers(self) -> Table:
        """The preprocessed table, with one row per customer."""
        return self.prepared.table

    @property
    def table(self) -> pd.DataFrame:
        """`customers` as a DataFrame."""
        return self.customers.frame

    @property
    def unassigned_count(self) -> int:
        """The number of rows that pass every filter but have no segment."""
        filtered_count = np.count_nonzero(self.prepared.failed_filter_index == 0)
        return int(filtered_count - self.segment_sizes.sum())

    @property
    def notices(self) -> list[Notice]:
        """The notices from parsing, preprocessing and labelling this table."""
        return [
            *check_format_changes(self.model.schema, self.customers.known_schema),
            *self.prepared.notices,
            *self.matrix.notices,
            *self.build_labeling_notices(self.unassigned_count),
        ]

    def build_labeling_notices(self, unassigned_count: int) -> list[Notice]:
        """Return the notices about the added columns and consent.

        If this table is one batch of a file, `unassigned_count` can be the total for the file.
        """
        model = self.model
        notices = label_columns.build_label_notices(
            self.customers.column_names, model.added_column_names, unassigned_count
        )
        if model.has_control_group and not self.customers.has_column(str(model.id_column)):
            notices.append(
                Notice(
                    "labels",
                    f"With no column {quote_text(str(model.id_column))}, nobody is held back.",
                    code="control_id_column_missing",
                    values={"column": model.id_column},
                )
            )
        if model.outcome and (missing_names := model.outcome.find_missing_inputs(self.customers)):
            notices.append(
                Notice(
                    "labels",
                    f"With no column {format_list(map(quote_text, missing_names))}, the likelihood "
                    "is blank.",
                    code="outcome_inputs_missing",
                    values={"columns": missing_names},
                )
            )
        return [*notices, *self.consent.notices]

    def sample_row_indices(
        self, sample_size: int, min_per_segment: int = 30, seed: int = 0
    ) -> IntArray:
        """Return the sorted indices of about `sample_size` assigned rows, stratified by segment.

        Each segment contributes at least `min_per_segment` rows, or all of its rows if fewer.
        """
        assigned_count = int(self.segment_sizes.sum())
        if assigned_count <= sample_size:
            return np.flatnonzero(self.segment_indices < self.model.k)
        # Sorting makes the sample independent of the order of the rows.
        order = self.customers.argsort_by_columns(self.model.features)
        ordered_segment_indices = self.segment_indices[order]
        samples = []
        for segment_index, size in enumerate(self.segment_sizes.tolist()):
            member_indices = order[ordered_segment_indices == segment_index]
            row_count = max(round(sample_size * size / assigned_count), min_per_segment)
            samples.append(sample_from_indices(member_indices, row_count, seed))
        return np.sort(np.concatenate(samples))

    @property
    def consent(self) -> ConsentResult:
        """The result of applying the model's contact rules to these rows."""
        return self.full_table_consent or self.prepared.resolve_consent(
            self.model.contact_rules, self.model.id_column
        )

    @property
    def question(self) -> Question | None:
        """The open question about consent, if any. It blocks every output that contains offers."""
        return self.consent.question

    def contact_values(self, column: str) -> dict[str, int]:
        """Count the customers with each value in a contact rule's `column`, most frequent first."""
        return self.prepared.build_consent_subjects(self.model.id_column).count_values(column)

    def get_suppressed_mask(self) -> Mask:
        """Return a mask of the customers whom the resolved contact rules suppress."""
        return self.consent.is_suppressed

    def get_excluded_mask(self) -> Mask:
        """Return a mask of the customers who are suppressed, or skipped in this campaign."""
        return reduce(np.logical_or, self.skipped_masks.values(), self.get_suppressed_mask())

    def get_campaign_mask(self) -> Mask:
        """Return a mask of the customers who get an offer or are in its control group."""
        has_offer = self.broadcast_to_rows(
            (segment.is_contacted for segment in self.model.segments), fill_value=False
        )
        return np.asarray(has_offer & ~self.get_excluded_mask())

    def with_skipped_rows(self, mask: Mask, reason: str) -> Segmented:
        """Exclude the customers in `mask` from this campaign, with `reason` as their note."""
        skipped_mask = mask & self.get_campaign_mask()
        if not skipped_mask.any():
            return self
        skipped_mask |= self.skipped_masks.get(reason, False)
        return replace(self, skipped_masks={**self.skipped_masks, reason: skipped_mask})

    def to_be_mailed(self) -> Mask:
        """Return a mask of the customers who get an offer. Raise any open consent question."""
        self.consent.require_resolved()
        return self.get_campaign_mask() & ~self.get_control_mask()

    def build_suggestions(self) -> list[Suggestion]:
        """Suggest a name and an offer for each segment, from a sample of its members."""
        row_indices = self.sample_row_indices(NAMING_SAMPLE_SIZE)
        matrix = replace(self.matrix.take_rows(row_indices), features=self.model.inputs)
        return self.model.build_suggestions(
            self.prepared, matrix, row_indices, self.segment_indices[row_indices]
        )

    def merge(self, kept: int, gone: int) -> Model:
        """Merge as `Model.merge` does, but suggest the name from the members in this table."""
        return self.model.merge(kept, gone).assign_segments(self.prepared).regenerate_names([kept])

    def split(self, number: int) -> Model:
        """Split segment `number` in two by its members in this table.

        Both children keep the offer. The larger keeps the number, and a name that the user set.
        """
        model = self.model
        parent = model.get_segment(number)
        member_indices = np.flatnonzero(self.segment_indices == model.segment_numbers.index(number))
        new_number = max(model.used_segment_numbers) + 1
        larger, smaller, change = split_segment(
            parent, self.matrix.scale_rows(member_indices), new_number, model.seed
        )
        segments = [larger if segment is parent else segment for segment in model.segments]
        model = replace(
            model,
            segments=(*segments, smaller),
            base=model.clusters,
            changes=(*model.changes, change),
            wcss=model.wcss - compute_wcss_increase(larger, smaller),
        )
        return model.assign_segments(self.prepared).regenerate_names([number, new_number])

    def regenerate_names(self, numbers: Iterable[int]) -> Model:
        """Suggest new names for the segments with these `numbers`, unless the user set them."""
        model = self.model
        suggestions = dict(zip(model.segment_numbers, self.build_suggestions(), strict=True))
        targets = [
            segment for segment in map(model.get_segment, numbers) if "name" not in segment.typed
        ]
        used_names = [segment.name for segment in model.segments if segment not in targets]
        renamed = []
        for segment in targets:
            suggestion = suggestions[segment.number]
            name = make_unique_segment_name(suggestion.name, used_names)
            used_names.append(name)
            segment = replace(segment, name=name, claims=suggestion.claims)
            renamed.append(segment.with_suggested_reason(suggestion))
        return model.with_segments(renamed)

    @property
    def likelihood(self) -> FloatArray | None:
        """Each row's probability of the outcome, NaN if unassigned. None without an outcome."""
        if self.model.outcome is None:
            return None
        probabilities = _predict_likelihood(self.prepared, self.model.outcome)
        return np.where(self.segment_indices < self.model.k, probabilities, np.nan)

    @property
    def expected_lift(self) -> FloatArray | None:
        """The lift of each row's best offer, NaN if unassigned. None without a response model."""
        model = self.model
        if model.response is None:
            return None
        lifts_by_rule = np.array([*model.expected_lifts_by_rule, np.nan])
        lifts = lifts_by_rule[model.assign_rules(self.prepared).rule_indices]
        return np.where(self.segment_indices < model.k, lifts, np.nan)

    def get_control_mask(self) -> Mask:
        """Return a mask of the control group, which is empty if the id column is missing."""
        model = self.model
        if not model.has_control_group or not self.customers.has_column(str(model.id_column)):
            return np.zeros(len(self.table), bool)
        buckets = control_group.compute_hash_buckets(
            self.customers.get_column(str(model.id_column)), model.control_seed
        )
        thresholds = [
            control_group.compute_bucket_threshold(segment.control_pct)
            for segment in model.segments
        ]
        is_drawn = buckets < self.broadcast_to_rows(thresholds, fill_value=0)
        return np.asarray(is_drawn & ~self.get_excluded_mask())

    def build_notes(self) -> EncodedColumn:
        """Build the `note` column."""
        return build_note_column(
            self.matrix,
            outlier_indices=np.flatnonzero(self.center_distances > self.model.reach),
            unassigned_indices=np.flatnonzero(self.segment_indices == self.model.k),
            no_offer_masks={DO_NOT_CONTACT_NOTE: self.get_suppressed_mask(), **self.skipped_masks},
            failed_filter_index=self.prepared.failed_filter_index,
            unassigned_notes=[self.model.unassigned_note, *self.model.failed_filter_notes],
        )

    def build_labeled_table(self, *, is_preview: bool = False) -> LabeledTable:
        """Return the table with its added columns.

        An open consent question is raised, unless `is_preview`: then the offer columns are omitted.
        """
        if not is_preview:
            self.consent.require_resolved()
        control_mask = self.get_control_mask() if self.model.has_control_group else None
        columns = label_columns.build_offer_columns(
            self.model.segments, self.segment_indices, control_mask, self.get_excluded_mask()
        )
        if self.question:
            columns = {name: columns[name] for name in ("segment", "segment_name")}
        columns["confidence"] = EncodedColumn(CONFIDENCE_VALUES, self.confidence_pct)
        columns["note"] = self.build_notes()
        if (likelihood := self.likelihood) is not None:
            columns["likelihood"] = EncodedColumn.from_values(likelihood)
        if (expected_lift := self.expected_lift) is not None:
            columns["expected_lift"] = EncodedColumn.from_values(expected_lift)
        return LabeledTable.from_table(self.customers, columns)

    def to_labeled_frame(self) -> pd.DataFrame:
        """Return the table with its added columns, as a DataFrame."""
        return self.build_labeled_table().to_frame()


@cache_on_instance
def _predict_likelihood(prepared: PreparedTable, outcome: OutcomeModel) -> FloatArray:
    """Predict the outcome for every row, and cache the result on `prepared`."""
    return outcome.predict_likelihood(prepared.table)
