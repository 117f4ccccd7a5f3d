"""Detection of a text file's encoding, and decoding into lines."""

import io
import re
from collections.abc import Iterator
from itertools import islice

import chardet

from segmentation.common.errors import Answer, Question, SegmentationError
from segmentation.common.formatting import format_list, quote_text
from segmentation.io import limits
from segmentation.io.file_options import ReadMetadata
from segmentation.io.source import FileContent
from segmentation.parsing.numbers import CURRENCY_SYMBOLS

_CHUNK_BYTES = 512 * 1024
_MAX_EXAMPLES = 3
# A cell that consists of a number and a euro, pound or yen sign, encoded in Windows-1252.
_CP1252_AMOUNT_PATTERN = re.compile(
    rb'(?<![^,;\t|"\n])(?:[\x80\xa3\xa5] ?\d[\d.]*|\d[\d.]* ?[\x80\xa3\xa5])(?![^,;\t|"\r\n])'
)


def build_not_a_table_error() -> SegmentationError:
    """Build the error for a file that is in no supported table format."""
    return SegmentationError(
        "This file is not a table. Use CSV, Excel, Parquet or JSON Lines, with a row per customer.",
        code="not_a_table",
    )


def detect_encoding(content: FileContent, metadata: ReadMetadata) -> str:
    """Detect the file's encoding with chardet.

    For an encoding other than Unicode or ASCII, add a notice with sample words to `metadata`.
    """
    with io.BufferedReader(content.open_stream()) as stream:
        chunks = iter(lambda: stream.read(_CHUNK_BYTES) + stream.readline(_CHUNK_BYTES), b"")
        # ASCII chunks give chardet no evidence, and on a large file it would take a third as long
        # as the fit to analyse them.
        sample = next(
            (chunk for chunk in chunks if not chunk.isascii()), content.read_prefix(_CHUNK_BYTES)
        )
    detection = chardet.detect(
        sample,
        max_bytes=len(sample) + 1,
        prefer_superset=not sample.isascii(),
        encoding_era=chardet.EncodingEra.MODERN_WEB,
    )
    if detection["encoding"] is None:
        raise build_not_a_table_error()
    encoding = detection["encoding"].lower()
    if not encoding.startswith(("utf", "ascii")):
        _validate_currency_symbols(sample, encoding)
        words = re.findall(r'[^\s,;|"]+', sample.decode(encoding, "replace"))
        non_ascii_words = list(dict.fromkeys(word for word in words if not word.isascii()))
        examples = format_list(quote_text(word, 30) for word in non_ascii_words[:_MAX_EXAMPLES])
        metadata.add_notice(
            f"The encoding was detected as {encoding}, which gives {examples}. "
            "If that spelling is wrong, set the encoding.",
            code="encoding_detected",
            values={"encoding": encoding},
        )
    return encoding


def _validate_currency_symbols(sample: bytes, encoding: str) -> None:
    """Raise a `Question` if `encoding` decodes an amount such as "£12" as the non-number "Ł12"."""
    for match in islice(_CP1252_AMOUNT_PATTERN.finditer(sample), _MAX_EXAMPLES):
        cp1252_text = match[0].decode("cp1252", "replace")
        detected_text = match[0].decode(encoding, "replace")
        if not any(symbol in detected_text for symbol in CURRENCY_SYMBOLS):
            raise Question(
                "The file's encoding is ambiguous. How are its numbers written?",
                [
                    Answer(f"Like {quote_text(cp1252_text)}", {"encoding": "cp1252"}),
                    Answer(f"Like {quote_text(detected_text)}", {"encoding": encoding}),
                ],
                code="ambiguous_encoding",
            )


def iter_text_lines(content: FileContent, encoding: str) -> Iterator[str]:
    """Yield the decoded lines, with their original line endings and without a byte-order mark."""
    try:
        # This raises `LookupError` unless `encoding` names a text encoding.
        "".encode(encoding)
        with io.TextIOWrapper(content.open_stream(), encoding, newline="") as stream:
            line = stream.readline(limits.MAX_ROW_CHARACTERS + 1).removeprefix("\ufeff")
            while line:
                limits.enforce_limit(limits.MAX_ROW_CHARACTERS, len(line), "characters in one row")
                yield line
                line = stream.readline(limits.MAX_ROW_CHARACTERS + 1)
    except LookupError as error:
        raise SegmentationError(
            f"There is no encoding called {quote_text(encoding)}. Use one such as utf-8 or cp1252.",
            code="unknown_encoding",
            values={"encoding": encoding},
        ) from error
    except UnicodeError as error:
        raise SegmentationError(
            f"The file is not valid {encoding} text. Set its encoding, or save it as CSV UTF-8.",
            code="decoding_failed",
            values={"encoding": encoding},
        ) from error
