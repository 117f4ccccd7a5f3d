"""Formatting of a `Question` for the terminal, with the flags that select each answer."""

import os
import shlex
import subprocess
from collections.abc import Mapping
from typing import Any

from segmentation.common.errors import Question

NO_ALLOWED_VALUES_TOKEN = "(nobody)"
# The choices whose flag is not derived from their name.
_IRREGULAR_FLAGS = {"statuses": "--status", "value_column": "--value"}
_STATUS_ARGUMENTS = {True: "yes", False: "no", "refund": "refund"}


def format_question(question: Question) -> str:
    """Format the question's text, and each answer with its shell-quoted flags."""
    lines = [question.text, "Answer by adding one of these to the command:"]
    for answer in question.answers:
        lines += [f"  {answer}", f"      {_join_for_shell(build_answer_flags(answer.choices))}"]
    return "\n".join(lines)


def build_answer_flags(choices: Mapping[str, Any]) -> list[str]:
    """Return the command-line arguments that set an answer's `choices`.

    >>> build_answer_flags({"amount": "Net", "statuses": {"state:open": False}})
    ['--amount', 'Net', '--status', 'state:open=no']
    """
    arguments: list[str] = []
    for name, choice in choices.items():
        flag = _IRREGULAR_FLAGS.get(name, f"--{name.replace('_', '-')}")
        values: list[Any]
        if name == "statuses":
            values = [f"{status}={_STATUS_ARGUMENTS[effect]}" for status, effect in choice.items()]
        elif name == "contact":
            values = [
                f"{column}={value}"
                for column, allowed_values in choice.items()
                for value in allowed_values or [NO_ALLOWED_VALUES_TOKEN]
            ]
        elif name == "if_absent":
            values = [f"{column}={policy}" for column, policy in choice.items()]
        elif name == "without":
            values = list(choice)
        else:
            values = [choice]
        for value in values:
            arguments += [flag] if value is True else [flag, str(value)]
    return arguments


def _join_for_shell(arguments: list[str]) -> str:
    return subprocess.list2cmdline(arguments) if os.name == "nt" else shlex.join(arguments)
