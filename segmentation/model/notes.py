"""The `note` column: each row's imputed and unusual values, and why it has no segment or offer."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from segmentation.common.arrays import IntArray, Mask
from segmentation.features.matrix import Feature, FeatureMatrix
from segmentation.features.numeric import NumberFeature
from segmentation.model.label_columns import EncodedColumn

NO_FEATURES_NOTE = "No segment: every feature is blank or unreadable"
NO_RULE_NOTE = "No segment: meets no segment's rule"
OUTLIER_NOTE = "Unlike the training customers"
NOTE_SEPARATOR = "; "


def format_imputation_note(feature: Feature, cell_state: str) -> str:
    """Return the note for an imputed cell. `cell_state` is "blank" or "unreadable"."""
    return f"Filled {cell_state} {feature.name} with {feature.imputed_value_text}"


def format_unusual_value_note(feature: Feature) -> str:
    """Return the note for an extreme number, or for a rare or unseen category."""
    if isinstance(feature, NumberFeature):
        return f"Extreme {feature.name}, far outside the usual range"
    return f"Rare or unseen {feature.name}"


def build_note_column(
    matrix: FeatureMatrix,
    outlier_indices: IntArray,
    unassigned_indices: IntArray,
    no_offer_masks: Mapping[str, Mask],
    failed_filter_index: IntArray,
    unassigned_notes: list[str],
) -> EncodedColumn:
    """Build the `note` column. Rows with the same notes share one string, to save memory.

    `no_offer_masks` maps a note to the rows that it applies to. `failed_filter_index` is 1-based,
    or 0 if the row passes every filter, and selects an unassigned row's `unassigned_notes` entry.
    """
    dictionary = [""]
    codes = np.zeros(matrix.table_row_count, np.int32)
    for row_indices, note in [
        *_iter_feature_notes(matrix),
        (outlier_indices, OUTLIER_NOTE),
        *((np.flatnonzero(mask), reason) for reason, mask in no_offer_masks.items()),
    ]:
        if len(row_indices):
            # Add one entry for each distinct text that these rows have so far.
            offsets, previous_codes = pd.factorize(codes[row_indices])
            codes[row_indices] = offsets + len(dictionary)
            dictionary += [
                dictionary[code] + NOTE_SEPARATOR + note if code else note
                for code in previous_codes.tolist()
            ]
    unassigned_offsets = failed_filter_index[unassigned_indices].astype(np.int32)
    codes[unassigned_indices] = len(dictionary) + unassigned_offsets
    return EncodedColumn([*dictionary, *unassigned_notes], codes)


def _iter_feature_notes(matrix: FeatureMatrix) -> Iterator[tuple[IntArray, str]]:
    """Yield the row indices and the note for each feature's blank, unreadable and unusual cells."""
    for feature, column in zip(matrix.features, matrix.columns, strict=True):
        values = column.numbers
        if column.parsed.has_missing:
            is_blank = np.isnan(values)
            is_blank[column.parsed.unparsable_indices] = False
            yield np.flatnonzero(is_blank), format_imputation_note(feature, "blank")
            yield column.parsed.unparsable_indices, format_imputation_note(feature, "unreadable")
        if isinstance(feature, NumberFeature):
            lower_bound, upper_bound = feature.usual
            minimum, maximum = column.parsed.value_range
            if minimum < lower_bound or maximum > upper_bound:
                values = feature.mask_sentinel(values)
                is_extreme = (values < lower_bound) | (values > upper_bound)
                yield np.flatnonzero(is_extreme), format_unusual_value_note(feature)
        else:
            # Rare and unseen categories share the code after the last level.
            is_rare = values == feature.dimension_count
            yield np.flatnonzero(is_rare), format_unusual_value_note(feature)
