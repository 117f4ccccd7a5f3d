"""A project's persistent state: its uploads, the user's choices, stored fits and campaigns."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Final, Literal

from segmentation.campaign.assumptions import Assumptions
from segmentation.campaign.record import CampaignTerms
from segmentation.campaign.sales import ResultChoices
from segmentation.common.errors import Notice
from segmentation.exports.mail_tools import MailTool
from segmentation.io.file_options import ReadOptions
from segmentation.model.json_format import encode_json
from segmentation.model.model import Model
from segmentation.model.segment import Segment
from segmentation.pipeline.spec import Spec
from segmentation.schema.consent.rules import ContactRule
from segmentation.schema.orders.log_mapping import OrderChoices

STATE_VERSION: Final = 3


def validate_digest(digest: str) -> None:
    """Raise ValueError unless `digest` is a SHA-256 hex digest. Digests are used as file names."""
    if not re.fullmatch("[0-9a-f]{64}", digest):
        raise ValueError("digest must be 64 lower-case hexadecimal digits")


@dataclass(frozen=True)
class Upload:
    """An uploaded file, identified by the SHA-256 digest of its bytes, and its read options."""

    name: str
    digest: str
    options: ReadOptions = field(default_factory=ReadOptions)

    def __post_init__(self) -> None:
        validate_digest(self.digest)

    @classmethod
    def from_bytes(cls, name: str, data: bytes) -> Upload:
        return cls(name, hashlib.sha256(data).hexdigest())

    def with_options(self, **options: Any) -> Upload:
        """Return a copy with these fields of `ReadOptions` replaced."""
        return replace(self, options=replace(self.options, **options))


@dataclass(frozen=True)
class DataSource:
    """A table's file, and any second file that is joined to it."""

    upload: Upload
    joined: Upload | None = None

    def with_answer(self, choices: Mapping[str, Any]) -> DataSource:
        """Return a copy with the decimal mark in an `Answer`'s `choices` applied to both files."""
        if "decimal" not in choices:
            return self
        joined = self.joined.with_options(decimal=choices["decimal"]) if self.joined else None
        return DataSource(self.upload.with_options(decimal=choices["decimal"]), joined)


@dataclass(frozen=True)
class UndoRecord:
    """The segments that a merge or a split changed, and the WCSS, as they were before it."""

    segments: tuple[Segment, ...]
    wcss: float


@dataclass(frozen=True)
class StoredFit:
    """A fitted model, with the source and the spec that it was fitted from."""

    source: DataSource
    spec: Spec
    model: Model
    notices: tuple[Notice, ...] = ()
    is_edited: bool = False
    # Whether the suggested discounts are up to date with the margin.
    is_priced: bool = False
    undo: tuple[UndoRecord, ...] = ()
    # An earlier fit's segments, with user-set names or offers, that match no segment of this fit.
    unplaced: tuple[Segment, ...] = ()


@dataclass(frozen=True)
class DatasetSnapshot:
    """One of the project's tables, with its spec and its fits."""

    source: DataSource
    spec: Spec = field(default_factory=Spec)
    # None from a change of `source` or `spec` until the next fit.
    fit: StoredFit | None = None
    # Edited fits for other specs, the latest last. Returning to such a spec restores its fit.
    other_fits: tuple[StoredFit, ...] = ()
    # The model that this snapshot refits, and the source that it was fitted from.
    previous: Model | None = None
    previous_source: DataSource | None = None
    # The assumed lift in percent, by segment number.
    expected_sales: dict[int, float] = field(default_factory=dict)
    # The previous snapshot's joined file, until the user replaces, reuses or drops it.
    awaited_join: Upload | None = None
    # Whether an earlier release stored no model, so that the refitted segments may differ.
    had_no_model: bool = False
    # The position in load order, which activating another snapshot does not change.
    number: int = 0

    @property
    def results_source(self) -> ResultsSource:
        """This snapshot's order log, as the results of an earlier campaign."""
        return ResultsSource(self.source.upload, ResultChoices(orders=self.spec.orders))

    def with_choices(self, source: DataSource, spec: Spec) -> DatasetSnapshot:
        """Return a copy with this source and spec. A change clears `fit`.

        An edited fit moves to `other_fits`, and an unedited fit is discarded.
        """
        if (source, spec) == (self.source, self.spec):
            return self
        other_fits = self.other_fits
        if self.fit and self.fit.is_edited:
            other_fits = (*other_fits, self.fit)
        return replace(
            self, source=source, spec=spec, fit=None, other_fits=other_fits, had_no_model=False
        )


@dataclass(frozen=True)
class ScoringInput:
    """A file to label with an existing model, and the user's choices for reading it."""

    source: DataSource
    orders: OrderChoices = field(default_factory=OrderChoices)
    as_of: str | None = None


@dataclass(frozen=True)
class ResultsSource:
    """A file of campaign results, and the user's choices for reading it."""

    upload: Upload
    choices: ResultChoices = field(default_factory=ResultChoices)


@dataclass(frozen=True)
class StoredEvaluation:
    """An `Evaluation` as it is stored, with None for an unknown or unbounded value."""

    # A row per segment, and then the overall row.
    rows: tuple[dict[str, int | float | str | None], ...]
    is_spend: bool
    notices: tuple[Notice, ...]
    is_interim: bool
    days: int | None


@dataclass(frozen=True)
class CampaignEntry:
    """A project's reference to a campaign record, with its results."""

    # The digest that names the record's file.
    key: str
    # The record's terms, with any later corrections.
    terms: CampaignTerms
    # A results file from the user, which takes precedence over the project's order logs.
    results: ResultsSource | None = None
    # The most complete evaluation so far.
    judgement: StoredEvaluation | None = None
    # The fingerprints of the results sources that it has been evaluated against.
    tried: tuple[str, ...] = ()
    # These identify a repeated download: `Campaign.key`, the table's digest and the ISO send date.
    list_key: str = ""
    table: str = ""
    listed_for: str = ""
    # The offset that was added to the control group's seed.
    draw: int = 0
    # Whether the weekly job recorded it.
    is_scheduled: bool = False

    def __post_init__(self) -> None:
        validate_digest(self.key)


@dataclass(frozen=True)
class ProjectState:
    """The contents of a project's state file."""

    version: Literal[3] = STATE_VERSION
    # The snapshots, with the active one last.
    periods: tuple[DatasetSnapshot, ...] = ()
    display_names: dict[str, str] = field(default_factory=dict)
    # The user's rules. They describe the customers, so they apply to every fit.
    contact_rules: tuple[ContactRule, ...] = ()
    # A saved model that was opened to label new customers.
    opened: Model | None = None
    # Edited models whose files are no longer stored, by the prefix of each file's digest.
    shelved: dict[str, Model] = field(default_factory=dict)
    # The file of new customers to label.
    newcomers: ScoringInput | None = None
    show_costs: bool = True
    assumptions: Assumptions = field(default_factory=Assumptions)
    campaigns: tuple[CampaignEntry, ...] = ()
    # Results from a release without campaign records. The next recorded campaign takes them.
    loose_results: ResultsSource | None = None
    export_columns: tuple[str, ...] | None = None
    export_only_mailed: bool = False
    # The next list's first day as an ISO date, or None for today.
    send_on: str | None = None
    # The minimum number of days between two offers to one customer.
    rest_days: int = 0
    # The mail tool that the next list is formatted for.
    send_with: MailTool | None = None

    @property
    def active_snapshot(self) -> DatasetSnapshot | None:
        return self.periods[-1] if self.periods else None

    @property
    def newer_snapshot(self) -> DatasetSnapshot | None:
        """The most recent fitted snapshot, or None if that is the active one.

        Order logs are compared by as-of date, and other tables by load order.
        """

        def get_recency(snapshot: DatasetSnapshot) -> tuple[int, int]:
            recipe = snapshot.fit.model.recipe if snapshot.fit else None
            as_of_day = recipe.as_of if recipe and recipe.summing else None
            return as_of_day or 0, snapshot.number

        fitted = [snapshot for snapshot in reversed(self.periods) if snapshot.fit]
        latest = max(fitted, key=get_recency, default=None)
        return None if latest is self.active_snapshot else latest

    @property
    def has_user_choices(self) -> bool:
        """Whether the user has set or edited anything that the next table should inherit."""
        default_snapshots = tuple(
            DatasetSnapshot(DataSource(snapshot.source.upload)) for snapshot in self.periods
        )
        # Ignore unedited fits and the load order, which are not choices.
        snapshots = tuple(
            replace(
                snapshot,
                fit=snapshot.fit if snapshot.fit and snapshot.fit.is_edited else None,
                number=0,
            )
            for snapshot in self.periods
        )
        return replace(self, periods=snapshots) != ProjectState(periods=default_snapshots)

    @property
    def evaluated_campaigns(self) -> list[CampaignEntry]:
        """The campaigns with an evaluation: only the last for each table and send date."""
        entries_by_mailing = {
            (entry.table or entry.key, entry.terms.sent_on): entry
            for entry in self.campaigns
            if entry.judgement
        }
        return list(entries_by_mailing.values())

    def without_results_from(self, digest: str) -> ProjectState:
        """Clear the evaluations that used the table with `digest`, so that they are recomputed."""
        fingerprints = {
            compute_fingerprint(snapshot.results_source)
            for snapshot in self.periods
            if snapshot.source.upload.digest == digest
        }
        campaigns = tuple(
            replace(entry, judgement=None, tried=())
            if fingerprints.intersection(entry.tried)
            else entry
            for entry in self.campaigns
        )
        return replace(self, campaigns=campaigns)

    def with_active_snapshot(self, **changes: Any) -> ProjectState:
        """Return a copy with these fields of the active snapshot replaced."""
        return replace(self, periods=(*self.periods[:-1], replace(self.periods[-1], **changes)))

    def with_campaign(self, key: str, **changes: Any) -> ProjectState:
        """Return a copy with these fields of the campaign `key` replaced."""
        campaigns = tuple(
            replace(entry, **changes) if entry.key == key else entry for entry in self.campaigns
        )
        return replace(self, campaigns=campaigns)

    @property
    def referenced_digests(self) -> set[str]:
        """The digests of all uploads and campaign records that this state refers to."""
        sources = [self.newcomers.source] if self.newcomers else []
        for snapshot in self.periods:
            sources += [snapshot.source, *(fit.source for fit in snapshot.other_fits)]
            if snapshot.previous_source:
                sources.append(snapshot.previous_source)
        results_sources = [self.loose_results, *(entry.results for entry in self.campaigns)]
        uploads = [
            *(upload for source in sources for upload in (source.upload, source.joined)),
            *(snapshot.awaited_join for snapshot in self.periods),
            *(results.upload for results in results_sources if results),
        ]
        record_keys = {entry.key for entry in self.campaigns}
        return {upload.digest for upload in uploads if upload} | record_keys


def compute_fingerprint(*values: object) -> str:
    """Return a 16-character hash of the JSON encoding of `values`."""
    return hashlib.sha256(encode_json(values, indent=None)).hexdigest()[:16]
