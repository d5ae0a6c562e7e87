"""Run a kernel over parts of a range, on several cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

from foreplan.support.compiled import THREADS
from foreplan.support.parcels import THREAD_SHARE

Result = TypeVar("Result")

_WORKERS = min(THREADS, 8)  # memory cannot feed more
_LEAST_WORK = 100_000  # below this, waking a thread costs more than it saves
_MOST_WORK = 5_000_000  # a part ends within tens of milliseconds, so that Ctrl-C is heard


@cache
def _pool() -> ThreadPoolExecutor:
    """Its threads sleep when idle. Numba's own spin, which is ten times slower on busy cores."""
    return ThreadPoolExecutor(max(_WORKERS - 1, 1), "foreplan")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def in_parts(function: Callable[..., Result], size: int, work: int, *arguments: Any) -> list[Result]:
    """`function(*arguments, first, last)` over parts of `range(size)`, which take `work` steps in all."""
    if work < 2 * _LEAST_WORK:
        return [function(*arguments, 0, size)]
    workers = min(_WORKERS, THREAD_SHARE.get() or _WORKERS, work // _LEAST_WORK)
    count = workers * (1 + work // (workers * _MOST_WORK))
    parts = list(pairwise(size * part // count for part in range(count + 1)))
    results = []
    for batch in range(0, count, workers):
        others = [_pool().submit(function, *arguments, *part) for part in parts[batch + 1 : batch + workers]]
        results.append(function(*arguments, *parts[batch]))
        results += [other.result() for other in others]
    return results
