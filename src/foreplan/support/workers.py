"""Run independent jobs: in this process, in several, or on any executor. Ctrl-C stops them tidily."""

import pickle
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, Future
from contextlib import closing
from functools import partial
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any, TypeVar

from foreplan.support.errors import InputError, WorkerError
from foreplan.support.options import check_whole
from foreplan.support.parcels import Pulse, pack
from foreplan.support.pools import STOP, LocalPool, Pool, beat, on_ctrl_c, polite

__all__ = ["Mapper", "Pulse", "check_workers", "mapper", "spread"]

Item = TypeVar("Item")
Result = TypeVar("Result")
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # like `map`

_SECONDS_BETWEEN_LOOKS = 0.1


def check_workers(workers: int, executor: Any) -> None:
    check_whole("workers", workers)
    if executor is None:
        return
    if not (isinstance(executor, Executor | str) or _is_client(executor)):
        raise InputError(
            "executor= takes a concurrent.futures.Executor, a Dask client or a scheduler's address, "
            f"not {type(executor).__name__}"
        )
    if workers > 1:
        raise InputError(
            "workers (--workers) starts local processes, and an executor (--scheduler) has its own; give one"
        )


def _is_client(executor: Any) -> bool:
    return "distributed" in sys.modules and isinstance(executor, sys.modules["distributed"].Client)


def spread(
    job: Callable[[Item, Pulse], Result],
    items: Sequence[Item],
    *,
    workers: int = 1,
    executor: Any = None,
    show: Callable[[int], None] = lambda done: None,
    arrived: Callable[[int, Result], None] = lambda at, result: None,
) -> tuple[list[Result], bool]:
    """The results in the order of the items, and whether Ctrl-C was pressed. `show` gets the work done.

    After Ctrl-C the pulse is false, and items not yet begun are left out, as are those under way on an
    executor; a second Ctrl-C raises as usual. Warnings are passed on. `arrived` is called in this process
    with each item's place and its result, as soon as that is known. A `WorkerError` holds those that came.
    """
    check_workers(workers, executor)
    if not items or (executor is None and min(workers, len(items)) == 1):
        return _one_by_one(job, items, show, arrived)
    results: dict[int, Result] = {}

    def keep(at: int, result: Result) -> None:
        results[at] = result
        arrived(at, result)

    parcels = pack(partial(_counting, job)), list(map(pack, items))
    with closing(_pool(min(workers, len(items)), executor, len(items))) as pool:
        try:
            interrupted = _gather(pool, *parcels, show, keep)
        except pool.failures as failure:
            cause = str(failure) if isinstance(failure, WorkerError) else pool.cause
            error = WorkerError(f"after {len(results):,} of {len(items):,} jobs, {cause}")
            error.finished = [results[at] for at in sorted(results)]
            raise error from None
    return [results[at] for at in sorted(results)], interrupted


def mapper(workers: int, executor: Any, tick: Callable[[], None]) -> Mapper:
    """A `map` for parts that are all needed, such as the folds of a log. Ctrl-C raises."""
    check_workers(workers, executor)

    def each(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        results, interrupted = spread(
            partial(_unheeding, function), [*items], workers=workers, executor=executor, show=lambda _: tick()
        )
        if interrupted:
            raise KeyboardInterrupt
        return results

    return map if workers == 1 and executor is None else each


def _unheeding(function: Callable[[Item], Result], item: Item, pulse: Pulse) -> Result:
    return function(item)


def _counting(job: Callable[[Item, Pulse], Result], item: Item, pulse: Pulse) -> tuple[Result, int]:
    """The work done goes home with the result, as a distant pulse is not heard."""
    last = 0

    def heard(done: int) -> bool:
        nonlocal last
        last = done
        return pulse(done)

    return job(item, heard), last


def _pool(workers: int, executor: Any, jobs: int) -> Pool:
    if executor is None:
        return LocalPool(workers, jobs)
    if isinstance(executor, Executor):
        return Pool(executor)
    from foreplan.support.cluster import DaskPool

    return DaskPool(executor)


def _one_by_one(
    job: Callable[[Item, Pulse], Result],
    items: Sequence[Item],
    show: Callable[[int], None],
    arrived: Callable[[int, Result], None],
) -> tuple[list[Result], bool]:
    board, before, results = [0, 0], 0, []

    def pulse(done: int) -> bool:
        show(before + done)
        return beat(board, 0, done)

    with on_ctrl_c(polite(board)):
        for at, item in enumerate(items):
            if board[STOP]:
                break
            results.append(job(item, pulse))
            arrived(at, results[-1])
            before, board[0] = before + board[0], 0
    return results, bool(board[STOP])


def _gather(
    pool: Pool, job: bytes, items: list[bytes], show: Callable[[int], None], keep: Callable[[int, Any], None]
) -> bool:
    """Whether Ctrl-C was pressed. Results that have come are kept before any failure is raised."""
    asked, ended = [0], SimpleQueue[Future[Any]]()
    failure: BaseException | None = None
    with on_ctrl_c(polite(asked)):
        try:
            pool.start(job, items)
        except pool.failures as error:
            failure = error
        waiting, work, looked = {future: at for at, future in enumerate(pool.futures)}, 0, 0.0
        for future in waiting:
            future.add_done_callback(ended.put)
        while waiting:
            if ended.empty() and (failure or (asked[STOP] and not pool.hands_in)):
                break
            if asked[STOP] and pool.hands_in:
                pool.stop()
            if ended.empty() and monotonic() > looked + _SECONDS_BETWEEN_LOOKS:
                pool.check()
                show(work + sum(map(pool.done, waiting.values())))
                looked = monotonic()
            try:
                future = ended.get(timeout=_SECONDS_BETWEEN_LOOKS)
            except Empty:
                continue
            at = waiting.pop(future)
            if future.cancelled() or future.exception() is not None:
                if not (asked[STOP] and not pool.hands_in):  # Ctrl-C may have reached the user's workers too
                    failure = failure or (
                        WorkerError(pool.cause) if future.cancelled() else future.exception()
                    )
            elif (parcel := future.result()) is not None:
                (result, done), told = pickle.loads(parcel)
                work += done
                keep(at, result)
                for warning in told:
                    warnings.warn(warning, stacklevel=3)
    if failure is not None:
        raise failure
    return bool(asked[STOP])
