"""Detection of columns that do not describe the customer before an offer.

These columns are neither default features nor predictors.
"""

import numpy as np

from segmentation.parsing.categories import normalize_lookup_strings
from segmentation.parsing.header_keywords import BIRTH_KEYWORDS, MEASURE_KEYWORDS
from segmentation.parsing.headers import build_word_set, split_compound_words
from segmentation.schema.column import cache_on_instance
from segmentation.schema.schema import Field
from segmentation.schema.table import Table

# The valid values of each date component, by header word.
_DATE_COMPONENT_RANGES = {
    **dict.fromkeys(build_word_set("year yr jahr año ano année"), range(1900, 2101)),
    **dict.fromkeys(build_word_set("quarter qtr quartal"), range(1, 5)),
    **dict.fromkeys(build_word_set("month monat mes mois"), range(1, 13)),
    **dict.fromkeys(build_word_set("week woche kw semana"), range(54)),
    **dict.fromkeys(build_word_set("day weekday dow tag dia jour"), range(32)),
    **dict.fromkeys(build_word_set("hour stunde hora"), range(25)),
}
# Headers such as "months to the end" and "visits per month" are durations and rates.
_QUANTITY_WORDS = build_word_set("to since until last current num number average mean left")
_ARM_WORDS = build_word_set("treatment treated arm variant holdout control experiment ab")
_ARM_VALUES = {"control", "holdout", "hold out", "hold-out", "treatment", "treated", "placebo"}
_RESPONSE_WORDS = build_word_set(
    "visited clicked click opened redeemed redemption purchased converted"
)
_POST_PERIOD_WORDS = build_word_set("post after subsequent future")
# In an experiment's table these are outcomes, unless the header also has a pre-period word.
_OUTCOME_WORDS = build_word_set(
    "visit spend spent sales revenue purchase order conversion conversions profit"
)
_PRE_PERIOD_WORDS = build_word_set(
    "pre prior past previous before last history historic historical baseline lifetime annual "
    "monthly average avg since first"
)
_HEADER_VOCABULARY = frozenset(_DATE_COMPONENT_RANGES).union(
    _ARM_WORDS,
    _RESPONSE_WORDS,
    _POST_PERIOD_WORDS,
    _OUTCOME_WORDS,
    _PRE_PERIOD_WORDS,
    {"of", "group"},
)
_MAX_ARMS = 8


@cache_on_instance
def find_non_feature_columns(table: Table, *, is_experiment: bool = False) -> set[str]:
    """Return the names of date components, experiment arms and post-treatment measurements.

    A table with an arm column is treated as an experiment, whatever `is_experiment` is.
    """
    fields = [
        field for field in table.infer_schema().fields if field.role in ("number", "category")
    ]
    arm_names = {field.name for field in fields if _is_experiment_arm(table, field)}
    post_treatment_names = {
        field.name
        for field in fields
        if _is_post_treatment(field, is_experiment=is_experiment or bool(arm_names))
    }
    date_component_names = {field.name for field in fields if _is_date_component(table, field)}
    return arm_names | post_treatment_names | date_component_names


def _split_header(field: Field) -> set[str]:
    return set(split_compound_words(field.name, _HEADER_VOCABULARY))


def _is_date_component(table: Table, field: Field) -> bool:
    """Return whether `field` holds part of a date, such as a month or a weekday."""
    words = _split_header(field)
    ranges = [_DATE_COMPONENT_RANGES[word] for word in words if word in _DATE_COMPONENT_RANGES]
    # A year of birth measures age.
    if not ranges or words & _QUANTITY_WORDS or BIRTH_KEYWORDS.matches(field.name):
        return False
    if MEASURE_KEYWORDS.matches(" ".join(words - {"of"})):
        return False
    column = table.get_column(field.name)
    if not column.estimate_number_share():
        return True
    values = column.parse_sample_numbers()
    values = values[~np.isnan(values)]
    is_day_of_year = words >= {"day", "year"}
    return is_day_of_year or any(np.isin(values, valid_range).all() for valid_range in ranges)


def _is_experiment_arm(table: Table, field: Field) -> bool:
    """Return whether `field` assigns customers to treatment and control groups."""
    unique_values = table.get_column(field.name).get_sample().unique()
    if len(unique_values) > _MAX_ARMS:
        return False
    words = _split_header(field)
    if words & _ARM_WORDS or words >= {"test", "group"}:
        return True
    return not _ARM_VALUES.isdisjoint(normalize_lookup_strings(unique_values.to_pylist()))


def _is_post_treatment(field: Field, *, is_experiment: bool) -> bool:
    """Return whether the header of `field` indicates a measurement made after the offer."""
    words = _split_header(field)
    if words & _PRE_PERIOD_WORDS:
        return False
    if words & _RESPONSE_WORDS and (field.format.yes_no or is_experiment):
        return True
    if words & _POST_PERIOD_WORDS and words & (_OUTCOME_WORDS | {"visits", "orders", "purchases"}):
        return True
    return is_experiment and bool(words & _OUTCOME_WORDS)
