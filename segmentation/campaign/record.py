"""The immutable record of a sent campaign, with its offers and groups, and its file format."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ValidationError

from segmentation.campaign.assumptions import (
    DAYS_PER_MONTH,
    Assumptions,
    can_estimate_costs,
    get_campaign_days,
    get_forecast,
)
from segmentation.campaign.economics import compute_baseline
from segmentation.common.arrays import FloatArray, IntArray, Mask
from segmentation.common.errors import SegmentationError
from segmentation.io import limits
from segmentation.io.atomic import OutputPath, open_atomic
from segmentation.io.source import FileSource, open_source
from segmentation.model.json_format import encode_json
from segmentation.model.loading import STRICT_CONFIG
from segmentation.model.segmented import Segmented
from segmentation.parsing.arrow_strings import STRING_TYPE, get_chunks, get_data_bytes, to_mask
from segmentation.parsing.dates import format_iso_date, get_current_day, parse_unambiguous_date
from segmentation.preprocessing.recipe import OrderAggregation, Recipe

CAMPAIGN_FORMAT_VERSION = 2
_MAX_CAMPAIGN_DAYS = 3_650
# A record's format and send date lie within this many bytes of its start.
_PREFIX_BYTES = 200
_FORMAT_PATTERN = rb'\s*\{\s*"format":\s*"campaign"'
_SEND_DATE_PATTERN = rb'"sent_on":\s*"(\d{4}-\d\d-\d\d)"'


@dataclass(frozen=True)
class SegmentOffer:
    """The offer that one segment was sent, and the sizes of its two groups."""

    number: int
    name: str
    discount_pct: float
    offer: str
    control_pct: float
    # The number of customers who got the offer, and the number in the control group.
    offered: int
    held_back: int
    # The assumed spend per buyer, or None if it is unknown.
    purchase: float | None
    # `Segment.lineage`, which identifies the segment across refits. Empty in older records.
    lineage: str = ""

    @property
    def was_sent(self) -> bool:
        return bool(self.discount_pct or self.offer)


@dataclass(frozen=True)
class CampaignTerms:
    """A campaign's dates, offers and assumptions, without its customers."""

    # The first day, as an ISO date.
    sent_on: str
    id_column: str | None
    offers: tuple[SegmentOffer, ...]
    assumptions: Assumptions
    # The length, which a version 1 record may lack.
    days: int | None = None
    name: str = ""

    def __post_init__(self) -> None:
        # Raises if the date is invalid.
        parse_unambiguous_date(self.sent_on)
        if self.days is not None and not 1 <= self.days <= _MAX_CAMPAIGN_DAYS:
            raise SegmentationError(
                f"A campaign must run for 1 to {_MAX_CAMPAIGN_DAYS:,} days, not {self.days}.",
                code="invalid_parameter",
                values={"parameter": "days", "value": self.days, "limit": _MAX_CAMPAIGN_DAYS},
            )

    @property
    def title(self) -> str:
        return self.name or f"Campaign of {self.sent_on}"

    @property
    def first_day(self) -> int:
        """`sent_on` as a day number."""
        return parse_unambiguous_date(self.sent_on)

    @property
    def last_day(self) -> int | None:
        """The day number of the last day, inclusive, or None if the length is unknown."""
        days = self.days or self.assumptions.campaign_days
        return None if days is None else self.first_day + days - 1

    def is_running_on(self, day: int) -> bool:
        """Return whether the campaign includes `day`. An unknown length counts as one month."""
        return self.first_day <= day <= (self.last_day or self.first_day + DAYS_PER_MONTH - 1)

    @property
    def has_control_group(self) -> bool:
        return any(offer.held_back for offer in self.offers)


@dataclass(frozen=True, eq=False)
class Campaign:
    """A sent campaign: its terms, and the ids of the customers in each group.

    `ids` is sorted by group: for each offer in turn, its recipients and then its control group.
    `group_sizes` has the number of ids in each. Customers without an id cannot be tracked, and are
    counted only in `terms`.
    """

    terms: CampaignTerms
    ids: pa.ChunkedArray
    group_sizes: tuple[int, ...]
    # The forecast spend of each id, or None without a forecast.
    expected: FloatArray | None = None
    # How the original order log was parsed. Result logs are parsed in the same way.
    recipe: Recipe | None = None

    def with_terms(
        self, *, name: str | None = None, on: date | str | None = None, days: int | None = None
    ) -> Campaign:
        """Return a copy with a corrected name, first day (`on`) or length. None keeps a value."""
        terms = replace(
            self.terms,
            name=self.terms.name if name is None else name,
            sent_on=self.terms.sent_on if on is None else _normalize_date(on),
            days=self.terms.days if days is None else days,
        )
        return replace(self, terms=terms)

    @property
    def group_indices(self) -> IntArray:
        """Each id's group: twice its offer's index, plus 1 if it is in the control group."""
        return np.repeat(np.arange(len(self.group_sizes)), self.group_sizes)

    @property
    def control_mask(self) -> Mask:
        """Whether each id is in a control group."""
        return np.asarray(self.group_indices % 2 == 1)

    @property
    def key(self) -> str:
        """A digest of the ids, groups and offers, independent of dates, names and assumptions."""
        offers = [
            (float(offer.discount_pct), offer.offer, offer.offered) for offer in self.terms.offers
        ]
        digest = hashlib.sha256(encode_json([offers, self.group_sizes]))
        for chunk in get_chunks(self.ids):
            digest.update(get_data_bytes(chunk))
        return digest.hexdigest()

    def to_json(self) -> bytes:
        """Serialise the record, with a checksum."""
        header = {
            "format": "campaign",
            "version": CAMPAIGN_FORMAT_VERSION,
            "terms": self.terms,
            "group_sizes": self.group_sizes,
            "recipe": self.recipe,
        }
        record = json.loads(encode_json(header)) | {
            "ids": self.ids.to_pylist(),
            "expected": None if self.expected is None else self.expected.tolist(),
        }
        return encode_json(record | {"sha256": _compute_checksum(record)}, indent=None)

    def save(self, path: OutputPath) -> None:
        """Write one JSON file. It holds customer ids, so only its owner can read it."""
        with open_atomic(path, 0o600) as file:
            file.write(self.to_json())


def freeze(
    segmented: Segmented,
    assumptions: Assumptions | None = None,
    *,
    on: date | str | None = None,
    name: str = "",
) -> Campaign:
    """Record the offers and groups of `segmented` as a campaign that starts `on` or today."""
    model = segmented.model
    table = segmented.customers
    assumptions = assumptions or Assumptions()
    segmented.consent.require_resolved()
    if model.has_control_group:
        table.require_columns([str(model.id_column)])

    # As in `Campaign.group_indices`, with `group_count` for the rows outside the campaign.
    group_count = 2 * model.k
    group_indices = 2 * segmented.segment_indices.astype(np.int16) + segmented.get_control_mask()
    group_indices[~segmented.get_campaign_mask()] = group_count
    row_counts = np.bincount(group_indices, minlength=group_count).tolist()
    spend_per_buyer: list[float | None] = [None] * model.k
    if can_estimate_costs(segmented, assumptions):
        spend_per_buyer = compute_baseline(segmented, assumptions).spend_per_buyer.round(6).tolist()
    offers = tuple(
        SegmentOffer(
            number=segment.number,
            name=segment.name,
            discount_pct=segment.discount_pct,
            offer=segment.offer,
            control_pct=segment.control_pct,
            offered=row_counts[2 * index],
            held_back=row_counts[2 * index + 1],
            purchase=spend_per_buyer[index],
            lineage=segment.lineage,
        )
        for index, segment in enumerate(model.segments)
    )
    id_column = model.id_column if model.id_column and table.has_column(model.id_column) else None
    terms = CampaignTerms(
        sent_on=_normalize_date(on) if on else format_iso_date(get_current_day()),
        id_column=id_column,
        offers=offers,
        assumptions=assumptions,
        days=get_campaign_days(segmented, assumptions),
        name=name,
    )
    if id_column is None:
        return Campaign(terms, pa.chunked_array([], STRING_TYPE), (0,) * group_count)

    ids = table.get_column(id_column).normalize_ids()
    row_indices = np.flatnonzero((group_indices < group_count) & to_mask(pc.not_equal(ids, "")))
    row_indices = row_indices[np.argsort(group_indices[row_indices], kind="stable")]
    group_sizes = tuple(np.bincount(group_indices[row_indices], minlength=group_count).tolist())
    expected_spend = None
    if get_forecast(segmented):
        expected_spend = np.nan_to_num(table.parse_numbers("expected_spend").numbers[row_indices])
    recipe = _extract_log_recipe(segmented.prepared.recipe)
    return Campaign(terms, ids.take(row_indices), group_sizes, expected_spend, recipe)


def _normalize_date(value: date | str) -> str:
    return format_iso_date(parse_unambiguous_date(value))


def _extract_log_recipe(recipe: Recipe) -> Recipe | None:
    """Return the part of `recipe` that parses an order log, or None for a customer table."""
    aggregation = recipe.summing
    if aggregation is None:
        return None
    return Recipe(
        OrderAggregation(aggregation.log, aggregation.formats, aggregation.steps),
        choices=replace(recipe.choices, look_back=None),
    )


class _CampaignFile(BaseModel):
    """The schema of a saved `Campaign`."""

    model_config = STRICT_CONFIG

    format: Literal["campaign"]
    version: Literal[1, 2]
    terms: CampaignTerms
    group_sizes: tuple[int, ...]
    ids: list[str]
    expected: list[float] | None = None
    recipe: Recipe | None = None
    # The checksum of all other fields. Version 1 has none.
    sha256: str | None = None


def _compute_checksum(record: dict[str, Any]) -> str:
    return hashlib.sha256(encode_json(record, indent=None)).hexdigest()


def is_campaign_record(path: Path) -> bool:
    """Return whether the file starts like a campaign record, even if the rest is damaged."""
    return re.match(_FORMAT_PATTERN, _read_prefix(path)) is not None


def read_campaign_start_days(directory: Path) -> set[int]:
    """Return the first day, as a day number, of each campaign record in `directory`."""
    return {
        parse_unambiguous_date(match[1].decode())
        for path in directory.glob("*.json")
        if is_campaign_record(path) and (match := re.search(_SEND_DATE_PATTERN, _read_prefix(path)))
    }


def _read_prefix(path: Path) -> bytes:
    """Return the file's first bytes, or none if it cannot be read."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(_PREFIX_BYTES)
    return b""


def load_campaign(source: FileSource) -> Campaign:
    """Load a file that `Campaign.save` wrote, and verify its checksum and group sizes."""
    with open_source(source) as content:
        data = content.read_prefix(limits.MAX_FILE_BYTES)
    try:
        stored = _CampaignFile.model_validate_json(data)
        record = json.loads(data)
        checksum = record.pop("sha256", None)
        expected_checksum = _compute_checksum(record) if stored.version > 1 else None
        if checksum != expected_checksum:
            raise ValueError("sha256 does not match the record")
        customer_counts = [
            count for offer in stored.terms.offers for count in (offer.offered, offer.held_back)
        ]
        has_valid_sizes = all(
            0 <= size <= count
            for size, count in zip(stored.group_sizes, customer_counts, strict=True)
        )
        if not has_valid_sizes or sum(stored.group_sizes) != len(stored.ids):
            raise ValueError("group_sizes does not match the offers and ids")
    except (ValidationError, ValueError, SegmentationError) as error:
        raise SegmentationError(
            "This file is not a campaign record, or it is damaged, or a newer release wrote it.",
            code="invalid_campaign_record",
        ) from error
    return Campaign(
        terms=stored.terms,
        ids=pa.chunked_array([stored.ids], STRING_TYPE),
        group_sizes=stored.group_sizes,
        expected=None if stored.expected is None else np.array(stored.expected, np.float64),
        recipe=stored.recipe,
    )
