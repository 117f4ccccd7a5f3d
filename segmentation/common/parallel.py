"""Thread-based parallelism, and the limit on BLAS threads that it needs."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Lock, current_thread
from typing import Any

from threadpoolctl import ThreadpoolController

THREAD_COUNT = min(os.cpu_count() or 1, 8)

_WORKER_NAME_PREFIX = "segmentation-worker"
_blas_limit_lock = Lock()
_blas_limit_ref_count = 0
_blas_limiter: Any = None


@cache
def _get_thread_pool(_process_id: int) -> ThreadPoolExecutor:
    """Return a persistent pool, whose threads reuse their memory.

    The cache is keyed by `_process_id` because threads do not survive a fork.
    """
    return ThreadPoolExecutor(THREAD_COUNT, _WORKER_NAME_PREFIX)


def map_parallel[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    """Apply `function` to `items` on the thread pool, and return the results in order.

    Threads are enough because NumPy and Arrow release the GIL while they compute.
    """
    pending = list(items)
    # A nested call runs serially: a worker that waits for its own pool can deadlock.
    if len(pending) <= 1 or current_thread().name.startswith(_WORKER_NAME_PREFIX):
        return [function(item) for item in pending]
    with limit_blas_threads():
        return list(_get_thread_pool(os.getpid()).map(function, pending))


def map_parallel_lazily[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Yield the results of `function` in order, with only a few items in flight at a time.

    Use this instead of `map_parallel` when the items or results do not all fit in memory.
    """
    futures: deque[Future[Result]] = deque()
    for item in items:
        futures.append(_get_thread_pool(os.getpid()).submit(function, item))
        if len(futures) > THREAD_COUNT + 1:
            yield futures.popleft().result()
    while futures:
        yield futures.popleft().result()


@contextmanager
def open_background_worker() -> Iterator[Callable[[Callable[[], object]], None]]:
    """Yield a function that waits for the previous task, then starts one on a background thread.

    Leaving the context waits for the last task.
    """
    futures: list[Future[object]] = []

    def submit_task(task: Callable[[], object]) -> None:
        if futures:
            futures.pop().result()
        futures.append(executor.submit(task))

    with ThreadPoolExecutor(1) as executor:
        yield submit_task
        if futures:
            futures.pop().result()


@cache
def _get_blas_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, because its idle threads busy-wait and starve the thread pool."""
    global _blas_limit_ref_count, _blas_limiter
    # The limit is process-wide, so the first caller sets it and the last one restores it.
    with _blas_limit_lock:
        if _blas_limit_ref_count == 0:
            _blas_limiter = _get_blas_controller().limit(limits=1)
        _blas_limit_ref_count += 1
    try:
        yield
    finally:
        with _blas_limit_lock:
            _blas_limit_ref_count -= 1
            if _blas_limit_ref_count == 0:
                _blas_limiter.restore_original_limits()
