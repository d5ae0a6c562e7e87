"""Where jobs run: in a pool of our own processes, or on an executor that the user gave."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from foreplan.support.errors import WorkerError
from foreplan.support.parcels import run_packed, sender

STOP = -1  # the last cell of a board; the others hold what each job has done
_THREAD_LIMITS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"
_board: Any = None  # in a local worker


class Pool:
    """Any executor. It is the user's, so it stays open, and a job that it has begun elsewhere runs on."""

    hands_in = False  # whether a job that is told to stop gives what it has so far
    failures: tuple[type[BaseException], ...] = WorkerError, BrokenExecutor, CancelledError
    cause = "the executor broke down, or cancelled a job"

    def __init__(self, executor: Executor) -> None:
        self.executor, self.futures = executor, list[Future[Any]]()
        self._cells: list[list[int]] = []

    def start(self, job: bytes, items: Iterable[bytes]) -> None:
        for item in items:
            self._cells.append([0, 0])  # a board that threads share, and that processes only copy
            pulse = partial(beat, self._cells[-1], 0)
            self.futures.append(self.executor.submit(run_packed, sender(), job, item, pulse, 1))

    def done(self, at: int) -> int:
        """What a job that is under way has done, as far as is known."""
        return self._cells[at][0]

    def check(self) -> None:
        """Raise `WorkerError` if waiting has no point."""

    def stop(self) -> None:
        for future in reversed(self.futures):
            future.cancel()
        for cell in self._cells:
            cell[STOP] = 1

    def close(self) -> None:
        self.stop()


class LocalPool(Pool):
    """New processes, which share the cores out and end with this one."""

    hands_in = True
    cause = (
        "a worker process died: it may have run out of memory, so try fewer workers; "
        'in a script, `if __name__ == "__main__":` must guard the call'
    )

    def __init__(self, workers: int, jobs: int) -> None:
        from foreplan.support.compiled import THREADS

        context = multiprocessing.get_context("spawn")  # a fork would copy the locks of DuckDB's threads
        self._board: Any = context.RawArray("q", jobs + 1)
        self._threads = max(THREADS // workers, 1)
        super().__init__(ProcessPoolExecutor(workers, context, _begin, (self._board,)))

    def start(self, job: bytes, items: Iterable[bytes]) -> None:
        # Workers start here, and inherit both: libraries read the limits while a worker is still importing.
        limits = [name for name in _THREAD_LIMITS if name not in os.environ]
        os.environ.update(dict.fromkeys(limits, str(self._threads)))
        try:
            with on_ctrl_c(signal.SIG_IGN):
                for at, item in enumerate(items):
                    self.futures.append(self.executor.submit(_run, at, sender(), job, item, self._threads))
        finally:
            for name in limits:
                del os.environ[name]

    def done(self, at: int) -> int:
        return int(self._board[at])

    def stop(self) -> None:
        self._board[STOP] = 1

    def close(self) -> None:
        self.stop()
        self.executor.shutdown(cancel_futures=True)


def beat(board: Any, at: int, done: int) -> bool:
    board[at] = done
    return not board[STOP]


def polite(board: Any) -> Callable[..., None]:
    """A handler for Ctrl-C that asks for a stop. The next Ctrl-C raises as usual."""

    def ask_to_stop(*_: object) -> None:
        board[STOP] = 1
        signal.signal(signal.SIGINT, signal.default_int_handler)

    return ask_to_stop


@contextmanager
def on_ctrl_c(handler: Any) -> Iterator[None]:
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
    signal.signal(signal.SIGINT, polite(board))
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A pool's workers would otherwise outlive a parent that was killed."""
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)


def _run(at: int, origin: tuple[str, bytes], job: bytes, item: bytes, threads: int) -> bytes | None:
    return None if _board[STOP] else run_packed(origin, job, item, partial(beat, _board, at), threads)
