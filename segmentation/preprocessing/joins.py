"""Joining a second file's columns to a table by id."""

from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.common.arrays import IntArray
from segmentation.common.database import connect_duckdb
from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import format_count, format_list, quote_text
from segmentation.common.parallel import map_parallel
from segmentation.common.progress import report_progress
from segmentation.parsing.header_keywords import CUSTOMER_KEYWORDS, MEASURE_KEYWORDS
from segmentation.parsing.headers import (
    build_word_set,
    make_unique_name,
    normalize_header,
    tokenize_header,
)
from segmentation.parsing.ids import normalize_person_ids, strip_case_and_zeros
from segmentation.preprocessing.join_query import LEFT_KEYS, RIGHT_KEYS, build_matches_query
from segmentation.preprocessing.recipe import Join
from segmentation.schema.column import Column, cache_on_instance
from segmentation.schema.consent.detection import (
    JOIN_MATCH_COLUMN,
    find_consent_columns,
    infer_allowed_values,
)
from segmentation.schema.consent.values import BLANK_VALUE
from segmentation.schema.locale_detection import TrainingFormats
from segmentation.schema.roles import MAJORITY_SHARE, is_id_header
from segmentation.schema.table import Table

_MAX_ID_CANDIDATES = 6
# Besides its ids, a list of opt-outs has little more than a date, a reason and a name.
_MAX_OPT_OUT_LIST_COLUMNS = 4
_TIME_KEYWORDS = build_word_set("created updated timestamp time date at")
_REPEATED_IDS_QUERY = f"""SELECT COUNT(*), MIN(first_row) FROM (
    SELECT MIN(right_row) AS first_row FROM {RIGHT_KEYS} SEMI JOIN {LEFT_KEYS} USING (join_key)
    GROUP BY join_key HAVING COUNT(*) > 1)"""


class _PairScore(NamedTuple):
    """How well two columns serve as the join's ids. The fields are in order of priority."""

    has_matches: bool
    has_same_name: bool
    has_customer_names: bool
    match_count: int


@cache_on_instance
def _get_keys(column: Column, *, loose: bool) -> pa.ChunkedArray:
    """Return the normalized ids, with null for a blank. `loose` drops case and leading zeros."""
    keys = normalize_person_ids(column.to_strings())
    return pc.if_else(pc.equal(keys, ""), None, strip_case_and_zeros(keys) if loose else keys)


@cache_on_instance
def _get_unique_keys(column: Column, *, loose: bool) -> pa.Array:
    return pc.unique(_get_keys(column, loose=loose)).drop_null()


def _count_members(keys: pa.Array | pa.ChunkedArray, key_set: pa.Array) -> int:
    return int(pc.sum(pc.is_in(keys, key_set)).as_py() or 0)


def count_shared_ids(left: Column, right: Column) -> int:
    """Count the distinct ids that both columns have."""
    left_keys = pc.unique(normalize_person_ids(left.encode_strings().unique_values))
    return _count_members(left_keys, _get_unique_keys(right, loose=False))


def _allows_loose_keys(column: Column) -> bool:
    """Return whether distinct ids stay distinct without their case and leading zeros."""
    loose_count = len(_get_unique_keys(column, loose=True))
    return loose_count == len(column) or loose_count == len(_get_unique_keys(column, loose=False))


def _find_id_candidates(table: Table, other: Table) -> list[Column]:
    """Return the columns of `table` that could hold the ids for a join with `other`."""

    def is_candidate(column: Column) -> bool:
        role, _ = table.resolve_role(column)
        if role == "id":
            return True
        if column is table.columns[0] and (
            other.has_column(column.name) or len(table.columns) == 1
        ):
            return True
        has_id_name = is_id_header(column.name) or CUSTOMER_KEYWORDS.matches(column.name)
        return has_id_name and role != "date" and not MEASURE_KEYWORDS.matches(column.name)

    return [column for column in table.columns if is_candidate(column)][:_MAX_ID_CANDIDATES]


def plan_join(table: Table, other: Table) -> Join:
    """Choose the id columns on which `other` joins `table`, and the names of the added columns."""

    @cache
    def score_pair(pair: tuple[Column, Column]) -> _PairScore:
        left_keys, right_keys = map_parallel(partial(_get_unique_keys, loose=True), pair)
        match_count = _count_members(left_keys, right_keys)
        return _PairScore(
            has_matches=match_count > 0,
            has_same_name=normalize_header(pair[0].name) == normalize_header(pair[1].name),
            has_customer_names=all(CUSTOMER_KEYWORDS.matches(column.name) for column in pair),
            match_count=match_count,
        )

    report_progress("Joining the second file", 0)
    pairs = product(_find_id_candidates(table, other), _find_id_candidates(other, table))
    best_pair = max(pairs, key=score_pair, default=None)
    if best_pair is None or not score_pair(best_pair).has_matches:
        raise SegmentationError(
            "The two files share no ids. The first has "
            f"{format_list(map(quote_text, table.column_names))}; the second has "
            f"{format_list(map(quote_text, other.column_names))}. "
            "Give their id columns the same name.",
            code="no_shared_ids",
            values={"columns": table.column_names, "join_columns": other.column_names},
        )
    left_ids, right_ids = best_pair
    new_names: dict[str, str] = {}
    for column in other.columns:
        if column is not right_ids:
            taken_names = [*table.column_names, *new_names.values()]
            new_names[column.name] = make_unique_name(column.name, taken_names)
    headers = {field.name: field.header for field in other.infer_schema().fields}
    loose = all(map(_allows_loose_keys, best_pair))
    join = Join(left_ids.name, right_ids.name, loose, new_names, headers)
    return replace(join, marks_matches=_is_possible_opt_out_list(join, table, other))


def _is_possible_opt_out_list(join: Join, table: Table, other: Table) -> bool:
    """Return whether a customer's mere presence in `other` could mean that they opted out."""
    columns = [other.get_column(name) for name in join.columns]
    # A time may be written as a number of seconds.
    roles = {
        other.resolve_role(column)[0]
        for column in columns
        if _TIME_KEYWORDS.isdisjoint(tokenize_header(column.name))
    }
    if len(columns) > _MAX_OPT_OUT_LIST_COLUMNS or "number" in roles:
        return False
    consent_columns = (column for column in columns if column.name in find_consent_columns(other))
    if any(
        column.estimate_non_missing_share() == 1 and infer_allowed_values(column)
        for column in consent_columns
    ):
        return False
    return not columns or 2 * len(other) <= len(table) or _has_undated_opt_outs(join, other)


def _has_undated_opt_outs(join: Join, other: Table) -> bool:
    """Return whether `other` looks like a list of opt-out dates, of which some are missing."""
    consent_columns = (other.get_column(name) for name in find_consent_columns(other))
    return len(join.columns) <= _MAX_OPT_OUT_LIST_COLUMNS and any(
        column.estimate_date_share() == 1
        and BLANK_VALUE in (infer_allowed_values(column) or ())
        and MAJORITY_SHARE < column.estimate_non_missing_share() < 1
        for column in consent_columns
    )


def validate_opt_out_matches(join: Join, table: Table, other: Table, rows: IntArray) -> None:
    """Raise an error if `other` holds consent for an unmatched customer under another id column.

    `rows` is the result of `find_matching_rows`.
    """
    if not (join.marks_matches or find_consent_columns(other)):
        return
    unmatched_rows = np.flatnonzero(rows < 0)
    for right_ids in _find_id_candidates(other, table):
        name = right_ids.name
        if name == other.get_column(join.their_id).name or not table.has_column(name):
            continue
        left_keys = _get_keys(table.get_column(name), loose=False).take(unmatched_rows)
        if missed_count := _count_members(left_keys, _get_unique_keys(right_ids, loose=False)):
            raise SegmentationError(
                f"The second file matches {format_count(missed_count, 'customer')} by "
                f"{quote_text(name)} but not by {quote_text(join.their_id)}, so their consent or "
                "opt-out would be missed. Give it one id column that is right on every row.",
                code="unmatched_opt_outs",
                values={"column": name, "id_column": join.their_id, "customer_count": missed_count},
            )


def add_new_consent_columns(join: Join, table: Table, other: Table) -> Join:
    """Return `join` with the consent columns that `other` has and the training file lacked."""
    new_names = dict(join.columns)
    known_names = {
        other.get_column(name).name
        for name in (join.their_id, *join.columns)
        if other.has_column(name)
    }
    for name in find_consent_columns(other):
        if name not in known_names:
            new_names[name] = make_unique_name(name, [*table.column_names, *new_names.values()])
    marks_matches = join.marks_matches or _has_undated_opt_outs(join, other)
    return replace(join, columns=new_names, marks_matches=marks_matches)


def rename_join_columns(join: Join, other: Table, formats: TrainingFormats | None = None) -> Table:
    """Return the columns of `other` under their joined names, and with any `formats` applied.

    The result is cached on `other`, because each batch of a long table needs it.
    """
    key = rename_join_columns, repr(join), repr(formats)
    if key not in other.cache:
        renamed = _build_renamed_table(join, other)
        other.cache[key] = formats.apply_to_table(renamed) if formats else renamed
    return cast(Table, other.cache[key])


def _build_renamed_table(join: Join, other: Table) -> Table:
    new_names = {
        other.get_column(old_name).name: new_name
        for old_name, new_name in join.columns.items()
        if other.has_column(old_name)
    }

    def rename_keys[Value](by_name: dict[str, Value]) -> dict[str, Value]:
        return {new_names[name]: value for name, value in by_name.items() if name in new_names}

    metadata = replace(
        other.read_metadata,
        headers={name: name for name in new_names.values()},
        decimals=rename_keys(other.read_metadata.decimals),
        typed_marks=rename_keys(other.read_metadata.typed_marks),
    )
    frame = other.frame.iloc[:, [other.column_names.index(name) for name in new_names]]
    frame = frame.set_axis(list(new_names.values()), axis=1)
    if join.marks_matches:
        frame[JOIN_MATCH_COLUMN] = pd.Series("yes", frame.index, "str")
    return Table.from_frame(metadata.attach_to_frame(frame))


def find_matching_rows(join: Join, table: Table, other: Table) -> IntArray:
    """Return the index of each row's match in `other`, or -1 where it has none."""
    left_keys = _get_keys(table.get_column(join.on), loose=join.loose)
    right_ids = other.get_column(join.their_id)
    right_keys = _get_keys(right_ids, loose=join.loose)
    relations = {
        LEFT_KEYS: pa.table({"join_key": left_keys, "row_id": np.arange(len(table))}),
        RIGHT_KEYS: pa.table({"join_key": right_keys, "right_row": np.arange(len(other))}),
    }
    # One match too many proves that an id repeats, however many rows the join would give.
    query = f"SELECT row_id, right_row FROM ({build_matches_query(['right_row'])})"
    with connect_duckdb(**relations) as connection:
        pairs = connection.sql(f"{query} LIMIT {len(table) + 1}").to_arrow_table()
        rows = np.full(len(table), -1)
        rows[pairs["row_id"].to_numpy()] = pairs["right_row"].to_numpy()
        if np.count_nonzero(rows >= 0) == len(pairs):
            return rows
        repeated_count, first_row = connection.sql(_REPEATED_IDS_QUERY).fetchall()[0]
    example = right_ids.to_strings()[first_row].as_py()
    raise SegmentationError(
        f"The second file has {format_count(repeated_count, 'id')} on more than one row of "
        f"{quote_text(join.their_id)}, such as {quote_text(example)}, so joining it would multiply "
        "rows. Give it one row per id; if it is an order log, sum it first.",
        code="duplicate_join_ids",
        values={"column": join.their_id, "id_count": repeated_count, "value": example},
    )


def take_matched_rows(other: Table, rows: IntArray) -> Table:
    """Return the `rows` of `other` in their own types, with blanks for an index of -1."""
    matched = {}
    for column, (_, cells) in zip(other.columns, other.frame.items(), strict=True):
        # NumPy's integers and booleans cannot hold a blank.
        values = cells.convert_dtypes().array if cells.dtype.kind in "iub" else cells.array
        blank = "" if isinstance(cells.dtype, pd.StringDtype) else None
        matched[column.name] = values.take(rows, allow_fill=True, fill_value=blank)
    return other.with_cells(pd.DataFrame(matched))
