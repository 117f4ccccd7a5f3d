"""Changes in the customers' segments and offers between two models."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from segmentation.analysis.customers import label_rows
from segmentation.clustering.overlap import build_contingency_table
from segmentation.common.arrays import IntArray, Mask
from segmentation.model.matching import match_rows_by_id
from segmentation.model.model import Model
from segmentation.model.segmented import Segmented
from segmentation.parsing.arrow_strings import build_string_column
from segmentation.parsing.headers import get_column_names, make_unique_name
from segmentation.preprocessing.prepared_table import PreparedTable
from segmentation.schema.table import Table, TableLike


@dataclass(frozen=True, eq=False)
class SegmentTransitions:
    """Each current row's segment in a previous model.

    `previous_segment_indices` is `previous_model.k` for a row that had no segment.
    """

    previous_model: Model
    current: Segmented
    previous_segment_indices: IntArray
    is_matched_by_id: bool
    # For each previous segment, the number of its customers who are no longer in the table.
    departed_counts: IntArray

    @property
    def counts(self) -> IntArray:
        """Customers by previous segment (rows) and current segment (columns), unassigned last."""
        shape = self.previous_model.k + 1, self.current.model.k + 1
        return build_contingency_table(
            self.previous_segment_indices, self.current.segment_indices, shape
        ).astype(np.intp)

    def _build_change_masks(self) -> tuple[Mask, Mask]:
        """Return the masks of the cells of `counts` where the segment and the offer changed."""
        shape = self.previous_model.k + 1, self.current.model.k + 1
        segment_changed, offer_changed = np.zeros((2, *shape), bool)
        # Becoming unassigned changes both.
        segment_changed[:-1, -1] = offer_changed[:-1, -1] = True
        for row, old in enumerate(self.previous_model.segments):
            for column, new in enumerate(self.current.model.segments):
                segment_changed[row, column] = new.is_new or old.number != new.number
                offer_changed[row, column] = (
                    old.discount_pct != new.discount_pct or old.offer != new.offer
                )
        return segment_changed, offer_changed

    def tally(self) -> dict[str, int]:
        """Count the customers who stayed, moved, changed offer, joined and left."""
        counts = self.counts
        segment_changed, offer_changed = self._build_change_masks()
        return {
            "stayed": int(counts[:-1][~segment_changed[:-1]].sum()),
            "moved": int(counts[segment_changed].sum()),
            "offer_changed": int(counts[offer_changed].sum()),
            "joined": int(counts[-1, :-1].sum()),
            "left": int(self.departed_counts.sum()),
        }

    def list_changed_rows(self) -> pd.DataFrame:
        """Return the labelled rows whose segment or offer changed, with their previous values."""
        segment_changed, offer_changed = self._build_change_masks()
        is_change = segment_changed | offer_changed
        row_indices = np.flatnonzero(
            is_change[self.previous_segment_indices, self.current.segment_indices]
        )
        frame = label_rows(self.current, row_indices)
        segments = self.previous_model.segments
        indices = self.previous_segment_indices[row_indices]
        previous_columns: dict[str, Any] = {
            "earlier_segment": np.array(self.previous_model.segment_numbers)[indices],
            "earlier_segment_name": build_string_column(
                [segment.name for segment in segments], indices
            ),
            "earlier_discount_pct": np.array([segment.discount_pct for segment in segments])[
                indices
            ],
            "earlier_offer": build_string_column([segment.offer for segment in segments], indices),
        }
        for name, values in previous_columns.items():
            frame[make_unique_name(name, get_column_names(frame))] = values
        return frame


def moves(
    segmented: Segmented, earlier: Model, earlier_table: TableLike | PreparedTable | None = None
) -> SegmentTransitions:
    """Compare the segments of the rows of `segmented` with their segments in the `earlier` model.

    Customers are matched by id in `earlier_table`. Without that table, or if no id matches,
    `earlier` assigns the current rows.
    """
    previous_table = earlier_table
    if previous_table is not None:
        if not isinstance(previous_table, PreparedTable):
            previous_table = earlier.prepare_table(
                Table.from_frame(previous_table), None, earlier.recipe.as_of
            )
        previous_rows = match_rows_by_id(
            segmented.prepared, previous_table, segmented.model.id_column
        )
        if previous_rows is not None:
            previous = earlier.assign_segments(previous_table)
            has_departed = np.ones(len(previous.segment_indices), bool)
            has_departed[previous_rows[previous_rows >= 0]] = False
            return SegmentTransitions(
                previous_model=earlier,
                current=segmented,
                previous_segment_indices=previous.take_segment_indices(previous_rows),
                is_matched_by_id=True,
                departed_counts=previous.sum_by_segment(has_departed).astype(np.intp),
            )
    return SegmentTransitions(
        previous_model=earlier,
        current=segmented,
        previous_segment_indices=earlier.assign_segments(segmented.prepared).segment_indices,
        is_matched_by_id=False,
        departed_counts=np.zeros(earlier.k, int),
    )
