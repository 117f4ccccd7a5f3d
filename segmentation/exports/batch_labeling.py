"""Labelling of a file in batches, so that memory does not grow with the file's size.

The first pass assumes that each batch can be labelled independently. If a batch shows otherwise,
the pass is aborted, the missing state is computed from the whole file, and labelling restarts.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

import pandas as pd

from segmentation.analysis.drift import Drift
from segmentation.common.errors import Notice
from segmentation.consent.suppression import ConsentResult, ConsentSubjects, evaluate_consent
from segmentation.exports.tables import get_output_extension, write_batches
from segmentation.io.atomic import OutputPath
from segmentation.io.file_options import CsvStyle, ReadMetadata, ReadOptions
from segmentation.io.reader import read_batches, read_table
from segmentation.io.source import FileContent, FileSource, open_source
from segmentation.model.model import Model
from segmentation.model.segmented import Segmented
from segmentation.parsing.arrow_strings import to_pandas_strings
from segmentation.preprocessing.prepared_table import PreparedTable, StepReport
from segmentation.schema.consent.detection import detect_contact_rules, find_consent_columns
from segmentation.schema.identifiers import list_person_id_columns
from segmentation.schema.locale_detection import check_format_changes
from segmentation.schema.orders.log_mapping import RFM_COLUMNS
from segmentation.schema.parse_results import ParseDiagnostics
from segmentation.schema.parsers import FormatVotes
from segmentation.schema.schema import Schema
from segmentation.schema.table import Table

# Each batch's join scans the whole second file. Batches grow with it, to keep the time linear.
_MAX_JOIN_ROWS_PER_BATCH_ROW = 4


@dataclass(frozen=True)
class LabelingResult:
    """The drift statistics and notices of a labelled file."""

    drift: Drift
    notices: list[Notice]


class _FormatScanRequired(Exception):
    """A batch may have other formats than the training data, or has later dates."""


class _ConsentScanRequired(Exception):
    """Contact rules apply to `columns`, and a customer's opt-out may be in any other batch."""

    def __init__(self, columns: set[str]) -> None:
        self.columns = columns


@dataclass
class _BatchLabeler:
    """Labels one file in batches. Each `iter_` method starts a new pass over the file."""

    model: Model
    content: FileContent
    options: ReadOptions
    join_table: Table | None
    as_of: int | None
    # The file's formats. Until they are scanned, this is None and the model's are assumed.
    schema: Schema | None = None
    # From the latest pass.
    metadata: ReadMetadata = field(default_factory=ReadMetadata)
    # The consent of every row in the file, once scanned, and the columns that it covers.
    consent: ConsentResult | None = None
    consent_columns: set[str] = field(default_factory=set)

    def iter_tables(self) -> Iterator[Table]:
        self.metadata = ReadMetadata()
        join_row_count = 0 if self.join_table is None else len(self.join_table)
        min_rows = join_row_count // _MAX_JOIN_ROWS_PER_BATCH_ROW
        batches = read_batches(self.content, self.options, self.metadata, min_rows)
        return map(Table.from_frame, batches)

    def iter_prepared(self) -> Iterator[PreparedTable]:
        """Yield the preprocessed batches, or raise `_FormatScanRequired`."""
        model = self.model
        formats = model.training_formats
        for batch in self.iter_tables():
            if self.schema is None and formats.restrict_to_table(batch).has_locale_ambiguity(batch):
                raise _FormatScanRequired
            table = formats.apply_to_table(batch, self.schema or model.schema)
            prepared = model.prepare_table(table, self.join_table, self.as_of)
            if self.schema is None and self.as_of is None and prepared.recipe != model.recipe:
                raise _FormatScanRequired
            yield prepared

    def iter_segmented(self) -> Iterator[Segmented]:
        """Yield the batches with segments assigned, or raise `_ConsentScanRequired`."""
        row_offset = 0
        for prepared in self.iter_prepared():
            batch = self.model.assign_segments(prepared)
            rows = slice(row_offset, row_offset + len(prepared.table))
            columns = {rule.column for rule in detect_contact_rules(prepared.table)}
            columns.update(find_consent_columns(prepared.table))
            if columns - self.consent_columns or (self.model.contact_rules and not self.consent):
                raise _ConsentScanRequired(columns | self.consent_columns)
            if self.consent:
                batch = replace(batch, full_table_consent=self.consent.take_rows(rows))
            row_offset = rows.stop
            yield batch

    def scan_formats(self) -> _BatchLabeler:
        """Return a labeler whose `schema` and `as_of` are determined from the whole file."""
        votes_by_column: dict[str, FormatVotes] = defaultdict(FormatVotes)
        for batch in self.iter_tables():
            formats = self.model.training_formats.restrict_to_table(batch)
            for name, votes in formats.count_format_votes(batch).items():
                votes_by_column[name] += votes
        schema = formats.adapt_schema_to_votes(votes_by_column, self.metadata)
        labeler = replace(self, schema=schema)
        if self.as_of is None and self.model.recipe.clock:
            labeler.as_of = max(prepared.recipe.as_of or 0 for prepared in labeler.iter_prepared())
        return labeler

    def scan_consent(self, columns: set[str]) -> _BatchLabeler:
        """Return a labeler whose `consent` is evaluated on the whole file.

        The id columns, `columns` and the model's rule columns are held in memory in full.
        """
        model = self.model
        frames = []
        for prepared in self.iter_prepared():
            table = prepared.table
            required_names = {
                *columns,
                *list_person_id_columns(table.infer_schema(), model.id_column),
                *(rule.column for rule in model.contact_rules),
            }
            names = {
                table.get_column(name).name for name in required_names if table.has_column(name)
            }
            strings = {
                name: to_pandas_strings(table.get_column(name).to_strings())
                for name in sorted(names)
            }
            frames.append(pd.DataFrame(strings, index=range(len(table))))
        full_table = Table.from_frame(pd.concat(frames, ignore_index=True).fillna(""))
        subjects = ConsentSubjects(
            replace(full_table, known_schema=model.schema), id_column=model.id_column
        )
        consent = evaluate_consent(subjects, model.contact_rules)
        consent.require_resolved()
        return replace(self, consent=consent, consent_columns=columns)

    def write_labels(self, output_path: OutputPath, style: CsvStyle) -> LabelingResult:
        accumulator = _BatchAccumulator(Drift(self.model))
        write_batches(accumulator.iter_labeled(self.iter_segmented()), output_path, style)
        return accumulator.build_result(self.metadata, self.schema or self.model.schema)


@dataclass
class _BatchAccumulator:
    """Accumulates drift and diagnostics over batches. `notices` is set after the last batch."""

    drift: Drift
    notices: list[Notice] = field(default_factory=list)

    def iter_labeled(self, batches: Iterable[Segmented]) -> Iterator[Table]:
        """Yield each batch with its label columns, and then validate the overall parse rates."""
        step_report = StepReport()
        unassigned_count = 0
        feature_diagnostics = [ParseDiagnostics()] * len(self.drift.model.inputs)
        for batch in batches:
            feature_diagnostics = [
                total + column.diagnostics
                for total, column in zip(feature_diagnostics, batch.matrix.columns, strict=True)
            ]
            step_report += batch.prepared.step_report
            unassigned_count += batch.unassigned_count
            self.drift.add_batch(batch)
            yield batch.customers.with_extended_frame(batch.to_labeled_frame())
        for diagnostics in chain(feature_diagnostics, step_report.diagnostics_by_column.values()):
            diagnostics.validate_parse_rate()
        self.notices = [
            *step_report.build_notices(batch.prepared.recipe),
            *(notice for diagnostics in feature_diagnostics for notice in diagnostics.notices),
            *batch.build_labeling_notices(unassigned_count),
            *self.drift.notices,
        ]

    def build_result(self, metadata: ReadMetadata, file_schema: Schema) -> LabelingResult:
        format_notices = check_format_changes(self.drift.model.schema, file_schema)
        return LabelingResult(self.drift, [*metadata.notices, *format_notices, *self.notices])


def label_file(
    model: Model,
    source: FileSource,
    options: ReadOptions,
    output_path: OutputPath,
    style: CsvStyle,
    *,
    join_table: Table | None = None,
    as_of: int | None = None,
) -> LabelingResult:
    """Label the rows of `source`, and write them to `output_path`. `as_of` is a day number."""
    # Two cases cannot be streamed: an order log is aggregated over all of its rows, and xlsx output
    # infers each column's type from all of its cells.
    if (
        model.recipe.summing
        or set(model.features) <= set(RFM_COLUMNS)
        or get_output_extension(output_path) == ".xlsx"
    ):
        segmented = model.assign_segments(
            model.prepare_table(
                Table.from_frame(read_table(source, **vars(options))), join_table, as_of
            )
        )
        accumulator = _BatchAccumulator(Drift(model))
        write_batches(accumulator.iter_labeled([segmented]), output_path, style)
        customers = segmented.customers
        return accumulator.build_result(customers.read_metadata, customers.known_schema)
    with open_source(source) as content:
        labeler = _BatchLabeler(model, content, options, join_table, as_of)
        while True:
            # The handlers are nested because `scan_consent` can also raise `_FormatScanRequired`.
            try:
                try:
                    return labeler.write_labels(output_path, style)
                except _ConsentScanRequired as request:
                    labeler = labeler.scan_consent(request.columns)
            except _FormatScanRequired:
                labeler = labeler.scan_formats()
