"""Parsing of the time of day in cells such as "2025-03-01 14:05:09 -0500" or "3/1/25 2:05 PM"."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.common.arrays import FloatArray
from segmentation.parsing.arrow_strings import ArrowArray, to_mask

MINUTES_PER_DAY = 1_440
MINUTES_PER_HOUR = 60
HOURS_PER_HALF_DAY = 12
_TIME_PATTERN = r"^[^:]*?(?P<hour>\d\d?):(?P<minute>\d\d)(?P<suffix>.*)$"


def parse_minutes_of_day(cells: ArrowArray) -> FloatArray:
    """Return each cell's minutes since midnight, ignoring its time zone, or 0 if it has no time.

    >>> cells = pa.array(["3/1/25 2:05 PM", "2025-03-01T09:30:00Z", "2025-03-01"])
    >>> parse_minutes_of_day(cells).tolist()
    [845.0, 570.0, 0.0]
    """
    matches = pc.extract_regex(pc.ascii_lower(cells), _TIME_PATTERN)
    hours, minutes = (
        pc.struct_field(matches, group).fill_null("0").cast(pa.float64()).to_numpy()
        for group in ("hour", "minute")
    )
    suffixes = pc.struct_field(matches, "suffix").fill_null("")
    is_am = to_mask(pc.match_substring(suffixes, "am"))
    is_pm = to_mask(pc.match_substring(suffixes, "pm"))
    hours = np.where(
        is_am | is_pm, hours % HOURS_PER_HALF_DAY + np.where(is_pm, HOURS_PER_HALF_DAY, 0), hours
    )
    return np.asarray(hours * MINUTES_PER_HOUR + minutes)
