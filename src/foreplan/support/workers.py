"""Run independent jobs, in this process or in several, so that Ctrl-C lets each finish tidily."""

import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Pulse = Callable[[int], bool]  # a job says how much it has done so far, and hears whether to go on

_STOP = -1  # the last cell of the board; the others hold what each job has done
_board: Any = None  # in a worker


def spread(
    job: Callable[[Item, Pulse], Result],
    items: Sequence[Item],
    *,
    workers: int,
    show: Callable[[int], None],
    arrived: Callable[[int, Result], None] = lambda at, result: None,
) -> tuple[list[Result], bool]:
    """The results in the order of the items, and whether Ctrl-C was pressed. `show` gets the work done.

    After Ctrl-C the pulse is false, and items not yet begun are left out; a second Ctrl-C raises as usual.
    With several workers, the job, the items and the results must pickle. Warnings are passed on.
    `arrived` is called in this process with each item's place and its result, as soon as that is known.
    """
    workers = min(workers, len(items))
    if workers <= 1:
        board = [0] * (len(items) + 1)
        results = []
        with _on_ctrl_c(_polite(board)):
            for at, item in enumerate(items):
                if not board[_STOP]:
                    results.append(job(item, partial(_pulse, board, at, show)))
                    arrived(at, results[-1])
        return results, bool(board[_STOP])

    context = multiprocessing.get_context("spawn")  # a fork would copy the locks of DuckDB's threads
    shared: Any = context.RawArray("q", len(items) + 1)
    with _on_ctrl_c(_polite(shared)), ProcessPoolExecutor(workers, context, _begin, (shared,)) as pool:
        try:
            with _on_ctrl_c(signal.SIG_IGN):  # inherited, so that a worker still importing survives
                futures = {pool.submit(_in_worker, job, at, item): at for at, item in enumerate(items)}
            waiting = set(futures)
            while waiting:
                done, waiting = wait(waiting, 0.1, FIRST_EXCEPTION)
                for future in sorted(done, key=lambda future: future.exception() is not None):
                    if (outcome := future.result()) is not None:
                        arrived(futures[future], outcome[0])
                show(sum(shared[:_STOP]))
            stopped = bool(shared[_STOP])
        finally:
            shared[_STOP] = 1
    finished = [outcome for future in futures if (outcome := future.result()) is not None]
    for _, told in finished:
        for warning in told:
            warnings.warn(warning, stacklevel=2)
    return [result for result, _ in finished], stopped


def _pulse(board: Any, at: int, show: Callable[[int], None] | None, done: int) -> bool:
    board[at] = done
    if show is not None:
        show(sum(board[:_STOP]))
    return not board[_STOP]


def _polite(board: Any) -> Callable[..., None]:
    def ask_to_stop(*_: object) -> None:
        board[_STOP] = 1
        signal.signal(signal.SIGINT, signal.default_int_handler)

    return ask_to_stop


@contextmanager
def _on_ctrl_c(handler: Any) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # which alone hears signals
        yield
        return
    before = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _begin(board: Any) -> None:
    global _board
    _board = board
    signal.signal(signal.SIGINT, _polite(board))
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A pool's workers would otherwise outlive a parent that was killed."""
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)


def _in_worker(job: Callable[[Any, Pulse], Any], at: int, item: Any) -> tuple[Any, list[Any]] | None:
    if _board[_STOP]:
        return None
    with warnings.catch_warnings(record=True) as told:
        return job(item, partial(_pulse, _board, at, None)), [warning.message for warning in told]
