"""`Claim`, a statement that a suggested name makes about a segment, and the marketing actions."""

from dataclasses import dataclass
from typing import Literal

Action = Literal["perk", "reminder", "nudge", "welcome", "win-back", "retain", "tested"]
ClaimKind = Literal["low", "mid", "high", "is", "has", "lacks", "stage"]


@dataclass(frozen=True)
class Claim:
    """One statement in a suggested name, about a column or the customers' lifecycle stage."""

    column: str
    # The kind of statement. "lacks" and "has" refer to a feature's sentinel value for "never".
    says: ClaimKind
    # The category key for "is", or the lifecycle stage for "stage".
    level: str | None = None
