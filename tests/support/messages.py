"""Assertions on the codes and values of errors, questions and notices, not on their wording."""

from contextlib import contextmanager

import pandas as pd
import pytest

import segmentation as sg
from segmentation.common.errors import UNSPECIFIED_CODE

# Every error, question and notice that this process has created, by its message.
_codes_and_values_by_message = {}


def record_messages():
    """Record each new error and notice, so that `find_codes` can recognise its text."""

    def wrap_constructor(message_class, get_message):
        original_init = message_class.__init__

        def recording_init(self, *args, **kwargs):
            original_init(self, *args, **kwargs)
            if self.code != UNSPECIFIED_CODE:
                message = _normalize_text(get_message(self))
                _codes_and_values_by_message[message] = (self.code, self.values)

        message_class.__init__ = recording_init

    wrap_constructor(sg.SegmentationError, lambda error: error.args[0])
    wrap_constructor(sg.Notice, lambda notice: notice.message)


def find_codes(text):
    """Return {code: values} for each message that `text` shows: a page, or a command's output."""
    text = _normalize_text(text)
    return {
        code: values
        for message, (code, values) in list(_codes_and_values_by_message.items())
        if message in text
    }


def _normalize_text(text):
    """Undo the dashboard's Markdown escaping, and collapse whitespace."""
    return " ".join(text.replace("\\", "").replace("\N{WORD JOINER}", "").split())


def get_notices(source):
    """Return the notices of a table from `read_table`, or of any object with `notices`."""
    if isinstance(source, pd.DataFrame):
        return list(sg.reading_of(source).notices)
    return list(source.notices)


def get_notice_codes(source):
    return [notice.code for notice in get_notices(source)]


def assert_notice(source, code, /, **expected_values):
    """Assert that `source` has a notice with `code` whose values include `expected_values`."""
    notices = get_notices(source)
    candidates = [
        _select_values(notice.values, expected_values) for notice in notices if notice.code == code
    ]
    assert expected_values in candidates, [(notice.code, notice.values) for notice in notices]


@contextmanager
def raises_code(code, /, **expected_values):
    """Like `pytest.raises`, for an error or question with `code` and `expected_values`."""
    with pytest.raises(sg.SegmentationError) as exception_info:
        yield exception_info
    error = exception_info.value
    assert error.code == code, f"{error.code}: {error}"
    assert _select_values(error.values, expected_values) == expected_values, error.values


def assert_cli_error(result, code, /, **expected_values):
    """Assert that a command failed with `code` and `expected_values`, and printed the message."""
    assert result.exit_code == 1, result.output
    values_by_code = find_codes(result.stderr)
    assert code in values_by_code, (values_by_code, result.stderr)
    assert _select_values(values_by_code[code], expected_values) == expected_values, values_by_code


def _select_values(values, keys):
    return {key: values[key] for key in keys if key in values}
