"""Reading customers' e-mail addresses, and skipping those that a mail tool would reject."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.common.errors import SegmentationError
from segmentation.model.segmented import Segmented
from segmentation.parsing.arrow_strings import to_mask, trim_whitespace
from segmentation.parsing.ids import find_id_indices
from segmentation.schema.identifiers import is_email_field

NO_ADDRESS_REASON = "No usable e-mail address"
DUPLICATE_ADDRESS_REASON = "Shares an address with another row"

# Mail tools reject accents before the @, and a spreadsheet reads a leading sign as a formula.
_EMAIL_ADDRESS_PATTERN = r"^[a-z0-9_][a-z0-9._%+'-]*@[^\s@,;]+\.[^\s@,;]+$"


def find_email_column(segmented: Segmented) -> str | None:
    """Return the name of the customers' e-mail column, or None if there is none.

    Among several, prefer the id column, and then the shortest header.
    """
    fields = segmented.customers.infer_schema().fields
    names = [field.name for field in fields if is_email_field(field)]
    return min(names, key=lambda name: (name != segmented.model.id_column, len(name)), default=None)


def read_email_addresses(segmented: Segmented) -> pa.ChunkedArray:
    """Return each row's e-mail address, trimmed and in lower case."""
    column_name = find_email_column(segmented)
    if column_name is None:
        raise SegmentationError(
            "This list needs e-mail addresses, and no column holds them. Add one to the table.",
            code="email_column_not_found",
        )
    return pc.utf8_lower(trim_whitespace(segmented.customers.get_column(column_name).to_strings()))


def skip_unusable_addresses(segmented: Segmented) -> Segmented:
    """Skip the rows with no valid address, and all but one of the rows that share an address."""
    addresses = read_email_addresses(segmented)
    is_valid = to_mask(pc.match_substring_regex(addresses, _EMAIL_ADDRESS_PATTERN))
    segmented = segmented.with_skipped_rows(~is_valid, NO_ADDRESS_REASON)
    eligible = pc.if_else(pa.array(segmented.get_campaign_mask()), addresses, "")
    is_duplicate = find_id_indices(eligible, eligible) != np.arange(len(eligible))
    return segmented.with_skipped_rows(is_duplicate, DUPLICATE_ADDRESS_REASON)
