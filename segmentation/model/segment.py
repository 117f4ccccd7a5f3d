"""`Segment`: one segment's centre, name and offer."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal

from segmentation.common.errors import SegmentationError
from segmentation.naming.claims import Action, Claim
from segmentation.naming.suggestions import DEFAULT_OFFERS, Suggestion
from segmentation.parsing.headers import make_unique_name

MAX_SEGMENTS = 50
MAX_NAME_LENGTH = 120
MAX_OFFER_LENGTH = 500
MAX_STORY_LENGTH = 1_000
MAX_CONTROL_PCT = 50
# Squared distances from a larger coordinate could overflow float64.
_MAX_COORDINATE = 1e150
_DISCOUNT_PATTERN = re.compile(
    r"(?i)(?<![\d.,])(\d{1,2}(?:\.\d+)?) ?% ?(off|discount|coupon|voucher|rabatt)"
)


EditableField = Literal["name", "discount_pct", "offer", "story"]


@dataclass(frozen=True)
class Segment:
    """One segment of a model.

    `centre` and `radius`, the members' root mean square distance from it, are in scaled units.
    """

    number: int
    name: str
    discount_pct: float
    offer: str
    centre: tuple[float, ...]
    size: int
    radius: float
    control_pct: float = 0.0
    # The fields that the user has overridden. The others are suggested from the data.
    typed: tuple[EditableField, ...] = ()
    # Whether a refit found no matching segment in the previous model.
    is_new: bool = False
    action: Action = "nudge"
    # Why the offer was suggested.
    reason: str = ""
    # The user's description of the segment, or "" to generate one.
    story: str = ""
    # What the suggested name asserts about the members.
    claims: tuple[Claim, ...] = ()
    # An id that is stable while refits match the segment, and links it to campaign results.
    lineage: str = ""
    # The key of the rule that the members match, or "" if they match none.
    rule: str = ""

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and 0 < len(self.name.strip()) <= MAX_NAME_LENGTH):
            raise SegmentationError(
                f"A segment's name must be text of 1 to {MAX_NAME_LENGTH} characters.",
                code="invalid_parameter",
                values={"parameter": "name", "limit": MAX_NAME_LENGTH},
            )
        for parameter, text, max_length in [
            ("offer", self.offer, MAX_OFFER_LENGTH),
            ("story", self.story, MAX_STORY_LENGTH),
        ]:
            if not (isinstance(text, str) and len(text) <= max_length):
                raise SegmentationError(
                    f"A segment's {parameter} must be text of at most {max_length:,} characters.",
                    code="invalid_parameter",
                    values={"parameter": parameter, "limit": max_length},
                )
        if not all(abs(coordinate) < _MAX_COORDINATE for coordinate in self.centre):
            raise SegmentationError(
                f"A centre's coordinates must be below {_MAX_COORDINATE:g} in magnitude, or "
                "distances cannot be computed.",
                code="center_out_of_range",
                values={"limit": _MAX_COORDINATE},
            )
        for parameter, label, value, max_pct in [
            ("discount_pct", "discount", self.discount_pct, 100),
            ("control_pct", "control group", self.control_pct, MAX_CONTROL_PCT),
        ]:
            if not (isinstance(value, Real) and 0 <= value <= max_pct):
                raise SegmentationError(
                    f"A {label} must be from 0 to {max_pct}%, not {value!r}.",
                    code="invalid_parameter",
                    values={"parameter": parameter, "value": value, "limit": max_pct},
                )

    def with_suggestion(self, suggestion: Suggestion) -> Segment:
        """Apply the suggested name, discount and offer, except those that the user has set."""
        discount_pct, offer = DEFAULT_OFFERS[suggestion.action]
        if suggestion.offer is not None:
            offer = suggestion.offer
            # The name of an experiment's arm may state a discount, which the costs must include.
            match = _DISCOUNT_PATTERN.search(offer)
            discount_pct = float(match[1]) if match else 0.0
        suggested: dict[str, Any] = {
            "name": suggestion.name,
            "discount_pct": discount_pct,
            "offer": offer,
        }
        return replace(
            self,
            reason=suggestion.reason,
            claims=suggestion.claims,
            action=suggestion.action,
            **{field: value for field, value in suggested.items() if field not in self.typed},
        )

    def with_suggested_reason(self, suggestion: Suggestion) -> Segment:
        """Keep the offer and update its reason. Clear that if `suggestion` has another action."""
        return replace(self, reason=suggestion.reason if suggestion.action == self.action else "")

    def with_overrides(self, overrides: Mapping[Any, Any]) -> Segment:
        """Set the fields in `overrides`, and mark them so that no suggestion replaces them."""
        segment = replace(self, typed=tuple(sorted({*self.typed, *overrides})), **overrides)
        # Normalise only after `__post_init__` has validated the types.
        return replace(segment, name=segment.name.strip(), discount_pct=float(segment.discount_pct))

    @property
    def overrides(self) -> dict[str, Any]:
        """The values that the user has set, by field name."""
        return {field: getattr(self, field) for field in self.typed}

    def with_new_lineage(self) -> Segment:
        """Set `lineage` to a hash of the size, centre and rule."""
        # Adding 0.0 converts -0.0 to 0.0.
        coordinates = [round(coordinate, 5) + 0.0 for coordinate in self.centre]
        fingerprint = json.dumps([self.size, coordinates]) + self.rule
        return replace(self, lineage=hashlib.sha256(fingerprint.encode()).hexdigest()[:12])

    @property
    def display_reason(self) -> str:
        """The reason for the suggested offer, or "" if the user has set the offer or discount."""
        return "" if "offer" in self.typed or "discount_pct" in self.typed else self.reason

    @property
    def is_unedited(self) -> bool:
        return not self.typed

    @property
    def is_contacted(self) -> bool:
        """Whether the segment has a discount or an offer."""
        return bool(self.discount_pct or self.offer)

    @property
    def offer_description(self) -> str:
        """The discount and the offer in one line, such as "10% off: Early access"."""
        if not self.discount_pct:
            return self.offer or "No contact"
        discount = f"{self.discount_pct:g}% off"
        # The name of an experiment's arm may already state the discount.
        if self.action == "tested" and discount in self.offer.lower().split(":")[0]:
            return self.offer
        return f"{discount}: {self.offer}" if self.offer else discount

    @property
    def title(self) -> str:
        return f"{self.number} · {self.name}"


def make_unique_segment_name(name: str, used_names: Iterable[str]) -> str:
    """Append a number to `name` if it is in `used_names`, and replace underscores with spaces."""
    return make_unique_name(name, used_names).replace("_", " ")
