"""The thread pool that kernels share.

Numba's own `parallel=True` is not used: depending on its threading layer it kills forked data
loader workers or aborts when called from two threads.
"""

from __future__ import annotations

import contextlib
import functools
import operator
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Part = TypeVar("Part")
Value = TypeVar("Value")

_chosen: int | None = None


@functools.cache
def _default() -> int:
    setting = os.environ.get("IOUKIT_NUM_THREADS", "").strip()
    if not setting:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise ValueError(f"IOUKIT_NUM_THREADS must be a whole number from 1 up, not {setting!r}")
    return int(setting)


def get_num_threads() -> int:
    """The most threads that one call uses."""
    return _chosen or _default()


def set_num_threads(count: int | None) -> None:
    """Set the most threads that one call uses. Results never depend on it.

    `None` restores the default: `IOUKIT_NUM_THREADS`, or else the CPUs this process may use.
    """
    global _chosen
    if count is not None and operator.index(count) < 1:
        raise ValueError(f"the number of threads must be 1 or more, not {count}")
    _chosen = count


@functools.lru_cache(maxsize=1)
def _pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix="ioukit")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child inherits no threads.


def start(most: int, task: Callable[..., object], *args: object) -> list[Future[object]]:
    """Hands `task(*args)` to up to `most` threads of the pool."""
    size, started = get_num_threads() - 1, []
    with contextlib.suppress(RuntimeError):  # Raised once the interpreter is shutting down.
        for _ in range(min(most, size)):
            started.append(_pool(size).submit(task, *args))
    return started


def finish(started: list[Future[object]]) -> None:
    """Waits for the tasks that have begun, and withdraws the others."""
    for future in started:
        if not future.cancel():
            future.result()


def in_parallel(task: Callable[[Part], Value], parts: Sequence[Part]) -> list[Value]:
    """`[task(part) for part in parts]`, shared between the calling thread and the pool."""
    if len(parts) < 2 or get_num_threads() == 1:
        return [task(part) for part in parts]
    results: dict[int, Value] = {}
    waiting = iter(range(len(parts)))

    def work() -> None:
        for index in waiting:
            results[index] = task(parts[index])

    helpers = start(len(parts) - 1, work)
    try:
        work()
    finally:
        deque(waiting, maxlen=0)  # After an error or Ctrl-C, the helpers start nothing new.
        finish(helpers)
    return [results[index] for index in range(len(parts))]


def ranges(count: int, size: int) -> list[tuple[int, int]]:
    """0..count as (start, stop) pieces of `size`."""
    return [(start, min(start + size, count)) for start in range(0, count, size)]
