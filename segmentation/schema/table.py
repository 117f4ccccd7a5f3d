"""`Table`: a DataFrame with a role, a format and parsed values for each column."""

import dataclasses
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from segmentation.common.arrays import FloatArray, IntArray, argsort_rows
from segmentation.common.errors import Notice, SegmentationError
from segmentation.common.formatting import quote_text
from segmentation.common.parallel import map_parallel
from segmentation.io.file_options import ReadMetadata, format_row_reference, reading_of
from segmentation.io.frames import ArrowStream, to_pandas_frame
from segmentation.parsing.added_columns import find_exported_columns
from segmentation.parsing.arrow_strings import compute_match_share
from segmentation.parsing.header_keywords import CUSTOMER_KEYWORDS
from segmentation.parsing.headers import (
    find_column_index,
    get_column_names,
    make_unique_name,
    require_column_indices,
)
from segmentation.parsing.numbers import DecimalMark
from segmentation.schema import parse_cache, roles
from segmentation.schema.column import Column, cache_on_instance
from segmentation.schema.format_resolution import (
    FormatResolution,
    guess_date_order,
    resolve_date_format,
    resolve_mixed_number_format,
    resolve_number_format,
)
from segmentation.schema.parse_results import (
    ParseDiagnostics,
    ParseResult,
    UnparsableCells,
    check_mixed_currencies,
    count_parsed_cells,
)
from segmentation.schema.parsers import AMBIGUOUS, FormatVotes, ParsedColumn
from segmentation.schema.schema import ROLES, ColumnFormat, Field, Role, Schema

# A time of day with a UTC offset other than zero.
_UTC_OFFSET_PATTERN = r":\d\d(?:\.\d+)? ?[-+](?:0[1-9]|1\d|00:?[1-9])"

_MAX_EXAMPLES = 3


@dataclass(frozen=True, eq=False)
class Table:
    """A DataFrame whose columns have roles and formats.

    A role comes from `role_overrides`, then from `known_schema`, then from inference. The columns
    in `fixed_format_columns` keep their format from `known_schema`, so that no row's parsed value
    depends on the other rows.
    """

    frame: pd.DataFrame
    columns: tuple[Column, ...]
    read_metadata: ReadMetadata
    role_overrides: Mapping[str, tuple[Role, str]] = dataclasses.field(default_factory=dict)
    known_schema: Schema = dataclasses.field(default_factory=Schema)
    fixed_format_columns: frozenset[str] = frozenset()
    cache: dict[Hashable, Any] = dataclasses.field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_frame(cls, source: TableLike) -> Table:
        """Wrap a pandas, polars or Arrow table. A `Table` is returned unchanged."""
        if isinstance(source, Table):
            return source
        source = to_pandas_frame(source)
        names = get_column_names(source)
        # With pandas' copy-on-write, a shallow copy is isolated from later changes to `source`.
        frame = source.copy(deep=False)
        columns = tuple(
            parse_cache.get_cached_column(Column(name, series))
            for name, (_, series) in zip(names, frame.items(), strict=True)
        )
        return cls(frame, columns, reading_of(source))

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    def has_column(self, name: str) -> bool:
        return find_column_index(self.column_names, name) is not None

    def require_columns(self, names: Iterable[str]) -> None:
        """Raise if any of `names` is not a column."""
        require_column_indices(self.column_names, names)

    @cache_on_instance
    def get_column(self, name: str) -> Column:
        """Return the column that `find_column_index` matches to `name`. Raise if there is none."""
        return self.columns[require_column_indices(self.column_names, [name])[0]]

    def take_rows(self, row_indices: IntArray) -> Table:
        """Return the rows at `row_indices`, with the roles and formats of the whole table."""
        return self.with_cells(self.frame.iloc[row_indices])

    def with_cells(self, frame: pd.DataFrame) -> Table:
        """Wrap `frame`, which has some of these columns, and keep their roles and formats."""
        table = Table.from_frame(self.read_metadata.attach_to_frame(frame))
        fields = tuple(self.infer_field(self.get_column(name)) for name in table.column_names)
        # A number column with an unresolved decimal mark is not fixed, so using it still raises.
        fixed_columns = frozenset(
            field.name for field in fields if field.role != "number" or field.format.decimal
        )
        return replace(
            table,
            known_schema=Schema(fields, self.read_metadata.separator),
            fixed_format_columns=fixed_columns,
        )

    def with_extended_frame(self, frame: pd.DataFrame) -> Table:
        """Wrap `frame`, which has the same rows. Existing columns keep their roles and formats."""
        extended = Table.from_frame(frame)
        existing_columns = dict(zip(get_column_names(self.frame), self.columns, strict=True))
        columns = tuple(existing_columns.get(column.name, column) for column in extended.columns)
        return replace(self, frame=frame, columns=columns, read_metadata=extended.read_metadata)

    def append_columns(self, other: Table) -> Table:
        """Return a table with the columns of `other` appended, keeping their roles and formats.

        If a name collides, the appended column takes it in `columns`. In `frame` the appended
        column is renamed instead, so that the user's column is exported unchanged.
        """
        frame = self.frame.copy(deep=False)
        columns = list(self.columns)
        role_overrides = dict(self.role_overrides)
        for column, (_, series) in zip(other.columns, other.frame.items(), strict=True):
            unique_name = make_unique_name(column.name, get_column_names(frame))
            frame[unique_name] = series.array
            if unique_name != column.name and self.has_column(column.name):
                index = columns.index(self.get_column(column.name))
                columns[index] = Column(unique_name, frame.iloc[:, index])
                role_overrides[unique_name] = "text", roles.REASON_PREVIOUS_EXPORT
        new_fields = [replace(field, header=field.name) for field in other.infer_schema().fields]
        existing_fields = [
            field for field in self.known_schema.fields if not other.has_column(field.name)
        ]
        role_overrides |= {field.name: (field.role, field.reason) for field in new_fields}
        return replace(
            self,
            frame=frame,
            columns=(*columns, *other.columns),
            role_overrides=role_overrides,
            known_schema=replace(self.known_schema, fields=(*existing_fields, *new_fields)),
            fixed_format_columns=self.fixed_format_columns | other.fixed_format_columns,
        )

    def with_roles(
        self, roles_by_column: Mapping[str, Role], reason: str = roles.REASON_USER_CHOICE
    ) -> Table:
        """Return a table in which `roles_by_column` overrides the inferred roles."""
        if invalid_roles := [role for role in roles_by_column.values() if role not in ROLES]:
            raise SegmentationError(
                f"A role is one of {', '.join(ROLES)}, not {invalid_roles[0]!r}.",
                code="invalid_parameter",
                values={"parameter": "roles", "value": invalid_roles[0]},
            )
        if not roles_by_column:
            return self
        overrides = {
            self.get_column(name).name: (role, reason) for name, role in roles_by_column.items()
        }
        return replace(self, role_overrides={**self.role_overrides, **overrides})

    def with_decimal(self, mark: DecimalMark) -> Table:
        """Return a table with `mark` as the user's decimal mark for ambiguous numbers."""
        return replace(self, read_metadata=replace(self.read_metadata, decimal=mark))

    @cache_on_instance
    def infer_schema(self) -> Schema:
        """Infer the role and format of every column."""
        return Schema(
            tuple(map_parallel(self.infer_field, self.columns)), self.read_metadata.separator
        )

    @cache_on_instance
    def infer_field(self, column: Column) -> Field:
        """Infer the role and format of `column`."""
        role, reason = self.resolve_role(column)
        column_format = (
            ColumnFormat() if role in ("id", "text") else self.resolve_format(column, role).format
        )
        if role == "date" and compute_match_share(column.get_sample(), _UTC_OFFSET_PATTERN):
            column_format = replace(column_format, loader_trap="always")
        header = self.read_metadata.headers.get(column.name, column.name)
        return Field(column.name, role, reason, header, column_format)

    @cache_on_instance
    def list_columns_with_role(self, role: Role) -> list[str]:
        """List the names of the columns that have `role`."""
        resolved_roles = map_parallel(self.resolve_role, self.columns)
        return [
            column.name
            for column, (column_role, _) in zip(self.columns, resolved_roles, strict=True)
            if column_role == role
        ]

    @cache_on_instance
    def resolve_role(self, column: Column) -> tuple[Role, str]:
        """Return the role of `column`, and the reason for it."""
        if column.name in self.role_overrides:
            return self.role_overrides[column.name]
        if column.name in self._find_exported_columns():
            return "text", roles.REASON_PREVIOUS_EXPORT
        known_field = self._find_known_field(column)
        if known_field and known_field.reason not in roles.FILE_SPECIFIC_REASONS:
            return known_field.role, known_field.reason
        role, reason = self._infer_role(column)
        if role in ("category", "number") and self._is_customer_reference(column):
            return "id", roles.REASON_CUSTOMER_REFERENCE
        return role, reason

    def _infer_role(self, column: Column) -> tuple[Role, str]:
        return roles.infer_role(column, is_first_column=column is self.columns[0])

    @cache_on_instance
    def _find_customer_id_columns(self) -> list[Column]:
        """Return the inferred id columns with a customer keyword, or else the first id column."""
        id_columns = [
            column
            for column in self.columns
            if self._infer_role(column)[1] in roles.CUSTOMER_ID_REASONS
        ]
        customer_columns = [
            column for column in id_columns if CUSTOMER_KEYWORDS.matches(column.name)
        ]
        return customer_columns or id_columns[:1]

    def _is_customer_reference(self, column: Column) -> bool:
        return any(
            roles.is_id_reference(column, id_column)
            for id_column in self._find_customer_id_columns()
        )

    @cache_on_instance
    def _find_exported_columns(self) -> set[str]:
        return set(find_exported_columns(self.column_names))

    @cache_on_instance
    def _find_known_field(self, column: Column) -> Field | None:
        """Return the field of `known_schema` for `column`, or None if it is absent or ambiguous."""
        exact_matches = (field for field in self.known_schema.fields if field.name == column.name)
        try:
            return next(exact_matches, None) or self.known_schema.find_field(column.name)
        except SegmentationError:
            return None

    @cache_on_instance
    def resolve_format(self, column: Column, role: Role) -> FormatResolution:
        """Resolve the format of `column` when it is parsed as `role`."""
        metadata = self.read_metadata
        known_field = self._find_known_field(column)
        known_format = known_field.format if known_field else ColumnFormat()
        if role == "number" and (
            resolution := resolve_mixed_number_format(column, metadata, known_format)
        ):
            return resolution
        is_fixed = (
            known_field
            and known_field.role == role
            and known_field.name in self.fixed_format_columns
        )
        if not is_fixed:
            if role == "category":
                return FormatResolution(ColumnFormat(yes_no=column.parse_booleans() is not None))
            resolve = resolve_date_format if role == "date" else resolve_number_format
            get_peer_votes = partial(self._iter_peer_votes, column, role)
            return resolve(column, metadata, known_format, get_peer_votes)
        if (
            role == "date"
            and not known_format.date_order
            and column.count_date_order_votes()[AMBIGUOUS]
        ):
            return guess_date_order(column, metadata)
        stored_mark = metadata.decimals.get(column.name) if role == "number" else None
        return FormatResolution(replace(known_format, decimal=stored_mark or known_format.decimal))

    def _iter_peer_votes(self, column: Column, role: Role) -> Iterator[FormatVotes]:
        """Yield the votes of the columns with `role`, unless their known convention differs."""
        known_field = self._find_known_field(column)
        for peer, peer_field in self._list_voting_columns(role):
            if not (known_field and peer_field) or peer_field.convention == known_field.convention:
                yield (
                    peer.count_date_order_votes()
                    if role == "date"
                    else peer.count_decisive_decimal_votes()
                )

    @cache_on_instance
    def _list_voting_columns(self, role: Role) -> list[tuple[Column, Field | None]]:
        """List the columns with `role` that may vote on a format, each with its known field."""
        # Numeric cells are stored with a point in every locale, so they are no evidence about text.
        stored_as_numbers = self.read_metadata.decimals | self.read_metadata.typed_marks
        return [
            (column, self._find_known_field(column))
            for column in self.columns
            if column.name not in stored_as_numbers and self.resolve_role(column)[0] == role
        ]

    def collect_reading_notices(self) -> list[Notice]:
        """Return the reader's notices, and a warning for each format that was guessed."""
        parsed_roles: tuple[Role, ...] = "number", "date"
        resolutions = (
            self.resolve_format(self.get_column(name), role)
            for role in parsed_roles
            for name in self.list_columns_with_role(role)
        )
        warnings = [resolution.warning for resolution in resolutions if resolution.warning]
        return [*self.read_metadata.notices, *warnings]

    def get_fixed_decimal_marks(self) -> dict[str, DecimalMark]:
        """Return the decimal mark of each number column in `fixed_format_columns`."""
        columns = [
            self.get_column(field.name)
            for field in self.known_schema.fields
            if field.name in self.fixed_format_columns and field.role == "number"
        ]
        return {
            column.name: self.resolve_format(column, "number").format.decimal or "."
            for column in columns
        }

    def parse_numbers(self, name: str) -> ParseResult:
        """Parse the column `name` as numbers. Raise if its decimal mark cannot be resolved."""
        column = self.get_column(name)
        resolution = self.resolve_format(column, "number")
        column_format = resolution.require_format()
        parsed = column.parse_numbers(column_format.decimal or ".", column_format.unit)
        warnings = [resolution.warning, check_mixed_currencies(column)]
        if len(parsed.opposite_mark_indices):
            example = self._format_examples(column, parsed.opposite_mark_indices)[0]
            warnings.append(
                Notice(
                    "reading",
                    f"Column {quote_text(column.name)} also has numbers with the other decimal "
                    f"mark, such as {example}. They were read as written.",
                    code="mixed_decimal_marks",
                    values={"column": column.name, "examples": [example]},
                )
            )
        return self._build_parse_result(column, parsed, "a number", warnings)

    def preload_numbers(self, names: Sequence[str] | None = None) -> None:
        """Parse and cache the number columns among `names`, or all of them, in parallel."""
        requested_names = {
            self.get_column(name).name
            for name in names or self.column_names
            if self.has_column(name)
        }

        def parse_column(name: str) -> None:
            column = self.get_column(name)
            column_format = self.resolve_format(column, "number").format
            column.parse_numbers(column_format.decimal or ".", column_format.unit)

        map_parallel(
            parse_column, requested_names.intersection(self.list_columns_with_role("number"))
        )

    def argsort_by_columns(self, names: Iterable[str]) -> IntArray:
        """Return indices that order the rows by the columns `names`, as `argsort_rows` does."""

        def compute_sort_key(column: Column) -> ParsedColumn:
            role = self.resolve_role(column)[0]
            if role == "category":
                return _rank_alphabetically(column)
            if role == "date":
                return self.parse_dates(column.name).parsed
            return self.parse_numbers(column.name).parsed

        columns = [self.get_column(name) for name in sorted(names)]
        return _argsort_cached(columns[0], tuple(map_parallel(compute_sort_key, columns)))

    def parse_numbers_in_rows(self, name: str, row_indices: IntArray) -> FloatArray:
        """Parse the column `name` as numbers, at the ascending `row_indices` only."""
        column = self.get_column(name)
        column_format = self.resolve_format(column, "number").format
        return column.parse_numbers_in_rows(
            row_indices, column_format.decimal or ".", column_format.unit
        )

    def parse_dates(self, name: str) -> ParseResult:
        """Parse the column `name` as days since 1970-01-01. Raise if its order is unresolved."""
        column = self.get_column(name)
        resolution = self.resolve_format(column, "date")
        parsed = column.parse_dates(resolution.require_format().date_order or "day-first")
        return self._build_parse_result(column, parsed, "a date", [resolution.warning])

    def _build_parse_result(
        self,
        column: Column,
        parsed: ParsedColumn,
        expected_type: str,
        warnings: list[Notice | None],
    ) -> ParseResult:
        examples = self._format_examples(column, parsed.unparsable_indices)
        unparsable = UnparsableCells(
            column.name, expected_type, len(parsed.unparsable_indices), examples
        )
        diagnostics = ParseDiagnostics(
            parsed_count=count_parsed_cells(parsed),
            unparsable=unparsable if examples else None,
            warnings=tuple(warning for warning in warnings if warning),
        )
        return ParseResult(parsed, diagnostics)

    def _format_examples(self, column: Column, row_indices: IntArray) -> tuple[str, ...]:
        """Format the first few cells at `row_indices`, each like '"abc" in row 14'."""
        return tuple(
            f"{quote_text(column.to_strings()[index].as_py())} in "
            f"{format_row_reference(self.read_metadata, self.frame.index, index)}"
            for index in row_indices[:_MAX_EXAMPLES].tolist()
        )


@cache_on_instance
def _rank_alphabetically(column: Column) -> ParsedColumn:
    """Return the alphabetical rank of each row's category level, or NaN for a missing cell."""
    categories = column.encode_categories()
    ranks = np.argsort(np.argsort([level.key for level in categories.levels]))
    # A missing cell has the code -1, which selects the appended NaN.
    return ParsedColumn(np.append(ranks, np.nan)[categories.codes])


@cache_on_instance
def _argsort_cached(_cache_owner: Column, sort_keys: tuple[ParsedColumn, ...]) -> IntArray:
    """Call `argsort_rows`, with the cache on a column, which outlives the tables that share it."""
    return argsort_rows([sort_key.values for sort_key in sort_keys])


TableLike = pd.DataFrame | ArrowStream | Table


def describe_columns(table: TableLike, roles: Mapping[str, Role] | None = None) -> list[Field]:
    """Return the `role`, `reason` and `format` of each column. `roles` overrides the inference."""
    return list(Table.from_frame(table).with_roles(roles or {}).infer_schema().fields)
