"""Recipient lists in the import formats of email and advertising tools."""

import codecs
import hashlib
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import pandas as pd
import pyarrow as pa

from segmentation.campaign.addresses import read_email_addresses, skip_unusable_addresses
from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import quote_text
from segmentation.exports.tables import serialize_table, write_labeled_table
from segmentation.io.atomic import open_atomic
from segmentation.io.file_options import CsvStyle
from segmentation.io.formula_guard import escape_formulas
from segmentation.model.model import Model
from segmentation.model.segmented import Segmented
from segmentation.parsing.arrow_strings import STRING_TYPE, to_pandas_strings
from segmentation.parsing.headers import normalize_header

MailTool = Literal["mailchimp", "klaviyo", "ads"]
_MAIL_TOOLS: tuple[MailTool, ...] = get_args(MailTool)
_MAX_MAILCHIMP_FIELD_BYTES = 255
# For each output column, the normalized input headers that it is copied from.
_NAME_COLUMN_HEADERS = {
    "First Name": {"firstname", "fname", "givenname", "vorname"},
    "Last Name": {"lastname", "lname", "surname", "nachname"},
}


def reject_formula_text(text: str) -> None:
    """Raise if the CSV writer would escape `text`, since recipients would see the apostrophe."""
    if escape_formulas(pa.array([text], STRING_TYPE), ",")[0].as_py() != text:
        raise SegmentationError(
            f"A spreadsheet would run {quote_text(text)} as a formula, so it could not reach "
            "customers unchanged. Start it, and any part after a semicolon, with a word.",
            code="text_is_formula",
            values={"value": text},
        )


def mail_list(segmented: Segmented, tool: MailTool) -> bytes:
    """Return a CSV file for `tool`, with only the customers who get an offer.

    For "ads", the only column holds the SHA-256 digests of the email addresses.
    """
    if tool not in _MAIL_TOOLS:
        raise SegmentationError(
            f"The tool must be one of {', '.join(_MAIL_TOOLS)}, not {tool!r}.",
            code="invalid_parameter",
            values={"parameter": "tool", "value": tool},
        )
    validate_offers_for_tool(segmented.model, tool)
    row_indices = np.flatnonzero(skip_unusable_addresses(segmented).to_be_mailed())
    addresses = read_email_addresses(segmented).take(row_indices)
    if tool == "ads":
        digests = [
            hashlib.sha256(address.encode()).hexdigest() for address in addresses.to_pylist()
        ]
        table = pd.DataFrame({"Email": pd.Series(digests, dtype="str")})
    else:
        email_header = "Email Address" if tool == "mailchimp" else "Email"
        table = pd.DataFrame({email_header: to_pandas_strings(addresses)})
        for output_header, input_headers in _NAME_COLUMN_HEADERS.items():
            for column in segmented.customers.columns:
                if normalize_header(column.name) in input_headers:
                    table[output_header] = to_pandas_strings(column.to_strings().take(row_indices))
        offers = _build_offer_table(segmented.model, tool)
        table = table.join(
            offers.iloc[segmented.segment_indices[row_indices]].reset_index(drop=True)
        )
    # These tools expect UTF-8, and may read a byte-order mark as part of the first header.
    return serialize_table(table).removeprefix(codecs.BOM_UTF8)


def validate_offers_for_tool(model: Model, tool: MailTool) -> None:
    """Raise if a contacted segment's name or offer would be escaped or truncated for `tool`."""
    # A list for "ads" contains neither names nor offers.
    if tool == "ads":
        return
    contacted_segments = [segment for segment in model.segments if segment.is_contacted]
    for segment in contacted_segments:
        for text in (segment.name, segment.offer):
            reject_formula_text(text)
            if tool == "mailchimp" and len(text.encode()) > _MAX_MAILCHIMP_FIELD_BYTES:
                raise SegmentationError(
                    f"Mailchimp would truncate {quote_text(text)} to "
                    f"{_MAX_MAILCHIMP_FIELD_BYTES} bytes. Shorten it.",
                    code="mailchimp_field_too_long",
                    values={"limit": _MAX_MAILCHIMP_FIELD_BYTES},
                )


def _build_offer_table(model: Model, tool: MailTool) -> pd.DataFrame:
    """Return the offer columns for `tool`, with one row per segment."""
    offers = pd.DataFrame(
        [(segment.name, segment.discount_pct, segment.offer) for segment in model.segments],
        columns=["Segment", "Discount", "Offer"],
    )
    if tool == "mailchimp":
        # Mailchimp splits tags on commas.
        offers["Tags"] = offers["Segment"].str.replace(",", "")
    return offers


def write_recipient_list(
    segmented: Segmented, output_path: Path, style: CsvStyle, tool: MailTool | None
) -> None:
    """Write the list for `tool` or, if it is None, every customer with their offer."""
    if tool is None:
        write_labeled_table(segmented, output_path, style)
    elif output_path.suffix.lower() != ".csv":
        raise SegmentationError(
            f"A list for {tool} is a CSV file. End its name with .csv.",
            code="mail_list_not_csv",
            values={"tool": tool},
        )
    else:
        with open_atomic(output_path) as file:
            file.write(mail_list(segmented, tool))
