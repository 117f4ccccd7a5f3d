"""Errors, questions and notices.

Each has a stable `code` and the `values` that its message reports, so that programs and tests do
not depend on the message's wording.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

UNSPECIFIED_CODE = "unspecified"

NoticeTopic = Literal[
    "reading",
    "steps",
    "features",
    "scaling",
    "elbow",
    "segments",
    "refit",
    "outcome",
    "labels",
    "contact",
    "question",
    "drift",
    "results",
]


class SegmentationError(Exception):
    """An error that the user can cause and fix. The message says how."""

    def __init__(
        self, message: str, *, code: str = UNSPECIFIED_CODE, values: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.values = dict(values or {})


@dataclass(frozen=True)
class Answer:
    """One answer to a `Question`: the `choices` that it sets, and their `effect` on the result."""

    label: str
    choices: Mapping[str, Any]
    effect: str = ""

    def __str__(self) -> str:
        return f"{self.label}: {self.effect}" if self.effect else self.label


class Question(SegmentationError):
    """An ambiguity that affects money or consent. The user must pick one of `answers`."""

    def __init__(
        self,
        text: str,
        answers: Iterable[Answer],
        *,
        code: str = UNSPECIFIED_CODE,
        values: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(text, code=code, values=values)
        self.text = text
        self.answers = tuple(answers)
        # pickle rebuilds an exception from `args`.
        self.args = (self.text, self.answers)

    def copy(self) -> Question:
        """Return a copy with no traceback, which would keep its frames' tables in memory."""
        return Question(self.text, self.answers, code=self.code, values=self.values)

    def __str__(self) -> str:
        return "\n".join([self.text, *(f"- {answer}" for answer in self.answers)])


@dataclass(frozen=True)
class Notice:
    """A warning as data, which each interface displays in its own way.

    A project stores only `topic` and `message`.
    """

    topic: NoticeTopic
    message: str
    code: str = field(default=UNSPECIFIED_CODE, compare=False)
    values: Mapping[str, Any] = field(default_factory=dict, compare=False)

    def __str__(self) -> str:
        return self.message
