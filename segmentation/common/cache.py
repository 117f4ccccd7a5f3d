"""A keyed result cache, with which the dashboard computes each step only once."""

from collections.abc import Callable
from threading import RLock
from typing import Any, cast

from segmentation.common.errors import Question


class Cache:
    """A thread-safe cache with one entry per name, which keeps its memory bounded."""

    def __init__(self) -> None:
        # Serialises concurrent dashboard runs, caused by rapid clicks or by several tabs.
        self.lock = RLock()
        self._entries: dict[str, tuple[object, Any]] = {}

    def get_or_compute[Result](
        self, name: str, key: object, compute: Callable[[], Result]
    ) -> Result:
        """Return the result cached under `name` if its key equals `key`, or else recompute it.

        A `Question` that `compute` raises is cached too, and raised again on each hit.
        """
        with self.lock:
            if name not in self._entries or self._entries[name][0] != key:
                self._entries.pop(name, None)
                try:
                    self._entries[name] = key, compute()
                except Question as question:
                    # Computing the effect of each answer costs as much as aggregating the log.
                    self._entries[name] = key, question.copy()
            result = self._entries[name][1]
            if isinstance(result, Question):
                raise result.copy()
            return cast(Result, result)

    def clear(self) -> None:
        with self.lock:
            self._entries.clear()
