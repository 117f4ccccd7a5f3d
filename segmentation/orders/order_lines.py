"""Parsing of an order log into the typed relation that the SQL in `queries` reads."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.common.arrays import FloatArray, IntArray, Mask
from segmentation.common.database import to_nullable_array
from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import format_list, quote_text
from segmentation.common.parallel import map_parallel
from segmentation.parsing.arrow_strings import (
    STRING_TYPE,
    dictionary_encode,
    to_mask,
    trim_whitespace,
)
from segmentation.parsing.ids import normalize_ids, normalize_person_ids
from segmentation.schema.column import Column
from segmentation.schema.orders.dates import compute_inlier_date_range
from segmentation.schema.orders.effect_codes import EFFECT_CODES, encode_status_effects
from segmentation.schema.orders.log_mapping import EXCLUDED_EFFECTS, OrderLogMapping
from segmentation.schema.parse_results import ParseResult, find_currency_symbols
from segmentation.schema.parsers import EncodedStrings, ParsedColumn
from segmentation.schema.table import Table

_INTEGER_PROBE_ROWS = 100


@dataclass(frozen=True, eq=False)
class CustomerIndex:
    """The distinct customer `ids` in order of appearance, and each row's index into them.

    `codes` is -1 for a row with no customer.
    """

    codes: IntArray
    ids: pa.Array


@dataclass(frozen=True, eq=False)
class OrderLines:
    """The parsed lines of an order log."""

    # The relation `_sg_lines` of `queries`.
    table: pa.Table
    customer_index: CustomerIndex
    # The parse results of the date and numeric columns, by their names in `table`.
    parsed_columns: dict[str, ParseResult]
    # Each line's day number; NaN if it is blank or one of the `outlier_days`.
    days: FloatArray
    outlier_days: FloatArray

    @property
    def has_blanks(self) -> bool:
        """Whether any line lacks its order number or a status."""
        names = (
            name for name in self.table.column_names if name.startswith(("order_key", "effect_"))
        )
        return any(self.table[name].null_count for name in names)


def parse_order_lines(
    log: OrderLogMapping, table: Table, failed_filter_index: IntArray, as_of: int
) -> OrderLines:
    """Parse the columns of `table` that `log` maps, in parallel."""

    def parse_numeric_column(role: str) -> ParseResult:
        name = log.numeric_columns[role]
        result = table.parse_numbers(name)
        is_optional = role in ("refund", "discount")
        return result if is_optional else _require_values(result, name, "number")

    parsers: dict[str, Callable[[], object]] = {
        "customer_key": lambda: _build_customer_index(log, table),
        "order_day": lambda: _require_values(table.parse_dates(log.date), log.date, "date"),
    }
    if log.order:
        parsers["order_key"] = lambda: _build_order_keys(table.get_column(str(log.order)))
    parsers |= {role: partial(parse_numeric_column, role) for role in log.numeric_columns}
    columns = dict(zip(parsers, map_parallel(lambda parse: parse(), parsers.values()), strict=True))

    customer_index = columns.pop("customer_key")
    assert isinstance(customer_index, CustomerIndex)
    results = {name: value for name, value in columns.items() if isinstance(value, ParseResult)}
    for name, result in results.items():
        columns[name] = to_nullable_array(result.numbers, has_missing=result.parsed.has_missing)
    days, outlier_days = _split_outlier_days(results["order_day"].parsed, as_of)
    if len(outlier_days):
        columns["order_day"] = to_nullable_array(days)
    for index, status in enumerate(log.statuses):
        columns[f"effect_{index}"] = encode_status_effects(status, table.get_column(status.column))
    customer_codes = pa.array(customer_index.codes, mask=customer_index.codes < 0)
    relation = pa.table(
        {"customer_key": customer_codes, "failed_filter": failed_filter_index, **columns}
    )
    return OrderLines(relation, customer_index, results, days, outlier_days)


def _build_customer_index(log: OrderLogMapping, table: Table) -> CustomerIndex:
    """Encode each row's customer. Refunds use the payee column, and anonymous rows the guest's."""
    raw_ids = table.get_column(log.customer).encode_strings()
    if log.payee:
        is_refund = table.parse_numbers(str(log.amount)).numbers < 0
        raw_ids = _replace_rows(raw_ids, is_refund, table.get_column(log.payee))
    if log.guest:
        is_guest = _get_anonymous_mask(raw_ids.unique_values, log.nobody)[raw_ids.codes]
        raw_ids = _replace_rows(raw_ids, is_guest, table.get_column(log.guest))
    key_codes, keys = dictionary_encode(normalize_person_ids(raw_ids.unique_values))
    # A customer's id is the first spelling of their normalized key.
    _, first_indices = np.unique(key_codes, return_index=True)
    ids = trim_whitespace(raw_ids.unique_values.take(first_indices))
    key_codes = np.where(_get_anonymous_mask(keys, log.nobody)[key_codes], -1, key_codes)
    return CustomerIndex(key_codes[raw_ids.codes], ids)


def _replace_rows(strings: EncodedStrings, mask: Mask, source: Column) -> EncodedStrings:
    """Return `strings` with the values of `source` where `mask` is true."""
    replacements = source.encode_strings()
    offset = len(strings.unique_values)
    codes, used_indices = pd.factorize(np.where(mask, replacements.codes + offset, strings.codes))
    all_values = pa.concat_arrays([strings.unique_values, replacements.unique_values])
    return EncodedStrings(codes, all_values.take(used_indices))


def _get_anonymous_mask(ids: pa.Array, anonymous_ids: tuple[str, ...]) -> Mask:
    """Return the mask of the `ids` that are blank, or one of the lowercase `anonymous_ids`."""
    keys = pc.ascii_lower(normalize_person_ids(ids))
    return to_mask(pc.is_in(keys, pa.array(["", *anonymous_ids], STRING_TYPE)))


def _build_order_keys(column: Column) -> pa.ChunkedArray:
    """Return the order numbers as integers if all are, or else as text with null for blanks.

    Integers group twice as fast as text.
    """
    with suppress(pa.ArrowInvalid):
        # Fail on the first rows before casting the whole column.
        column.to_strings()[:_INTEGER_PROBE_ROWS].cast(pa.int64())
        return column.to_strings().cast(pa.int64())
    keys = column.normalize_ids()
    has_blanks = pc.min(pc.binary_length(keys)).as_py() == 0
    return pc.if_else(pc.equal(keys, ""), None, keys) if has_blanks else keys


def _require_values(result: ParseResult, name: str, expected_type: str) -> ParseResult:
    """Return `result`, or raise an error if the column `name` is empty or mostly unparsable."""
    result.diagnostics.validate_parse_rate()
    if not result.diagnostics.parsed_count:
        raise SegmentationError(
            f"Column {quote_text(name)} holds no {expected_type}s. Choose another column.",
            code="column_type_mismatch",
            values={"column": name, "expected_type": expected_type},
        )
    return result


def _split_outlier_days(dates: ParsedColumn, as_of: int) -> tuple[FloatArray, FloatArray]:
    """Return the days with NaN in place of outliers, and the outliers.

    A day up to `as_of` is never a late outlier.
    """
    days = dates.values
    first_day, last_day = compute_inlier_date_range(dates) or dates.value_range
    if (first_day, last_day) == dates.value_range:
        return days, days[:0]
    # If `as_of` is within the log, all later rows are excluded anyway, so none is an outlier.
    max_day = as_of if as_of >= last_day else np.inf
    is_outlier = (days < first_day) | (days > max_day)
    return np.where(is_outlier, np.nan, days), days[is_outlier]


def fill_within_orders(table: Table, order_column: str, names: Sequence[str]) -> Table:
    """Fill the blank cells of the columns `names` from another line of the same order."""
    frame = table.frame.copy(deep=False)
    orders = table.get_column(order_column).encode_strings()
    has_order = to_mask(pc.not_equal(normalize_ids(orders.unique_values), ""))[orders.codes]
    row_indices = np.arange(len(table))
    for name in names:
        is_blank = to_mask(pc.equal(trim_whitespace(table.get_column(name).to_strings()), ""))
        # The index of each order's last non-blank row, or -1.
        source_by_order = np.full(len(orders.unique_values), -1)
        source_by_order[orders.codes[~is_blank]] = row_indices[~is_blank]
        source_indices = source_by_order[orders.codes]
        should_fill = is_blank & has_order & (source_indices >= 0)
        source_indices = np.where(should_fill, source_indices, row_indices)
        column_index = table.column_names.index(name)
        frame.isetitem(column_index, frame.iloc[:, column_index].array.take(source_indices))
    return table.with_cells(frame)


def resolve_currency(log: OrderLogMapping, table: Table, lines: OrderLines) -> str:
    """Return the currency of the counted lines, or "" if the log does not state one.

    Raise an error if there are several, or if it differs from the training log's.
    """
    amount_column = str(log.amount or log.price)
    currencies = find_currency_symbols(table.get_column(amount_column))
    if log.currency and len(currencies) <= 1:
        currency_column, expected_currency = log.currency
        is_counted = lines.table["failed_filter"].to_numpy() == 0
        for index in range(len(log.statuses)):
            codes = lines.table[f"effect_{index}"].fill_null(EFFECT_CODES["counts"]).to_numpy()
            is_counted &= ~np.isin(codes, [EFFECT_CODES[effect] for effect in EXCLUDED_EFFECTS])
        categories = table.get_column(currency_column).encode_categories()
        level_codes = np.unique(categories.codes[is_counted])
        currencies = [expected_currency] if expected_currency else []
        currencies += [categories.levels[code].key for code in level_codes if code >= 0]
        currencies = list(dict.fromkeys(currencies))
    if len(currencies) > 1:
        labels = [currency.upper() for currency in currencies]
        raise SegmentationError(
            f"The amounts in {quote_text(amount_column)} are in {format_list(labels)}, which "
            "cannot be added up. Choose a column of converted amounts, or keep the rows of one "
            "currency.",
            code="mixed_currencies",
            values={"column": amount_column, "currencies": labels[:8]},
        )
    return currencies[0] if currencies else ""
