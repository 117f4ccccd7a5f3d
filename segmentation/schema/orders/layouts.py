"""The export layouts of well-known shops and payment services, loaded from `layouts.toml`."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

from segmentation.schema.orders.evidence import ColumnEvidence
from segmentation.schema.orders.log_mapping import AmountLevel, StatusEffect

LayoutStatuses = Mapping[str, Mapping[StatusEffect, Sequence[str]]]


@dataclass(frozen=True)
class ExportLayout:
    """One kind of export. The top of `layouts.toml` explains each field."""

    name: str
    headers: Sequence[str]
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    amount_per: AmountLevel | None = None
    statuses: LayoutStatuses = field(default_factory=dict)
    cancelled_if_filled: Sequence[str] = ()
    lacks_buyer: bool = False

    def find_column(self, part: str, evidence: ColumnEvidence) -> str | None:
        """The column for a part: "" if this layout has none, and None if the file must tell."""
        if part not in self.columns:
            return None
        names, table = self.columns[part], evidence.table
        present = [table.get_column(name).name for name in names if table.has_column(name)]
        filled = [name for name in present if name in evidence.get_nonempty_columns()]
        if filled:
            return filled[0]
        # An empty refund column says that there were none; an empty customer column says nothing.
        return "" if not names or (present and part in ("refund", "guest")) else None

    def get_status_effects(
        self, column: str, evidence: ColumnEvidence
    ) -> dict[str, StatusEffect] | None:
        """What each value of a status column does; None if it is no status column here."""
        for name, values in self.statuses.items():
            if evidence.table.has_column(name) and evidence.table.get_column(name).name == column:
                return {value: effect for effect, own in values.items() for value in own}
        return None


@cache
def load_layouts() -> list[ExportLayout]:
    text = files(__package__).joinpath("layouts.toml").read_text(encoding="utf-8")
    return [ExportLayout(**entry) for entry in tomllib.loads(text)["layout"]]


def detect_layout(evidence: ColumnEvidence) -> ExportLayout | None:
    """The first layout whose telling headers the table has, all of them."""
    return next(
        (own for own in load_layouts() if all(map(evidence.table.has_column, own.headers))), None
    )
