"""Progress reporting from long computations to a listener that the interface sets."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

ProgressListener = Callable[[str, float], None]

_listener: ContextVar[ProgressListener | None] = ContextVar("listener", default=None)


@contextmanager
def progress_to(listener: ProgressListener) -> Iterator[None]:
    """Call `listener(step, share_done)` with the progress of computations in this context."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report_progress(step: str, share_done: float) -> None:
    """Notify the current listener, if there is one. `share_done` is capped at 1."""
    if listener := _listener.get():
        listener(step, min(share_done, 1.0))


def track_progress[Item](step: str, items: Iterable[Item]) -> Iterator[Item]:
    """Yield `items`, reporting the progress of `step` before each one."""
    pending = list(items)
    for index, item in enumerate(pending):
        report_progress(step, index / len(pending))
        yield item
