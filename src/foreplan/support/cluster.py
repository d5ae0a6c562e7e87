"""Jobs on a Dask cluster. Dask places them, and runs again those of a worker that dies."""

import logging
import warnings
from collections.abc import Iterable
from contextlib import ExitStack
from time import monotonic
from typing import Any

from foreplan.support.errors import InputError, Notice, WorkerError
from foreplan.support.extras import missing_extra
from foreplan.support.parcels import run_packed, sender
from foreplan.support.pools import Pool

try:
    import dask
    import distributed
except ImportError:
    raise missing_extra("dask", "a Dask scheduler") from None

_SECONDS_BETWEEN_CHECKS = 0.5
_LARGE = 1_000_000  # bytes; a larger job is sent once, and not with each item


class DaskPool(Pool):
    """A client, or the address of a scheduler. Dask's own timeout for connecting bounds each wait."""

    failures = (*Pool.failures, distributed.KilledWorker)
    cause = "Dask gave up on a job: the scheduler went away, or the job killed several workers in turn"

    def __init__(self, client: Any) -> None:
        self._patience = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        self._ours = ExitStack()
        if isinstance(client, str):
            client = _connect(client, self._patience)
            self._ours.callback(_disconnect, client)
        elif client.asynchronous or client.status != "running":
            raise InputError("executor= needs a Dask client that is open, and not asynchronous")
        super().__init__(client.get_executor(pure=False))
        self._client, self._address = client, client.scheduler.address
        self._manned, self._checked, self._told = monotonic(), 0.0, False

    def start(self, job: bytes, items: Iterable[bytes]) -> None:
        # Unlike scattered data, the result of a task is made again if its worker dies.
        sent = self._client.submit(bytes, job, pure=False) if len(job) > _LARGE else job
        self.futures += [self.executor.submit(foreplan_job, sender(), sent, item) for item in items]

    def done(self, at: int) -> int:
        return 0

    def check(self) -> None:
        if (now := monotonic()) < self._checked + _SECONDS_BETWEEN_CHECKS:
            return
        self._checked = now
        try:
            workers = self._client.status == "running" and self._client.nthreads()
        except (OSError, RuntimeError, AttributeError):  # which of them depends on how far it has closed
            workers = False
        if workers is False:
            raise WorkerError(f"the Dask scheduler at {self._address} went away")
        if workers:
            self._manned = now
        elif now > self._manned + self._patience:
            raise WorkerError(
                f"the Dask scheduler at {self._address} has had no workers for {self._patience:g} s; "
                f"start some with: dask worker {self._address}"
            )
        elif not self._told:
            self._told = True
            message = f"The Dask scheduler has no workers; waiting {self._patience:g} s for one."
            warnings.warn(message, Notice, stacklevel=1)

    def close(self) -> None:
        with self._ours:
            self.stop()


def _connect(address: str, patience: float) -> Any:
    way_out = "give the address that `dask scheduler` printed, as in tcp://HOST:8786"
    if not address.strip():  # Dask would start a cluster of its own
        raise InputError(f"the scheduler's address is empty; {way_out}")
    try:
        return distributed.Client(address, timeout=patience, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"no Dask scheduler answers at {address} ({error}); {way_out}") from None


def _disconnect(client: Any) -> None:
    """A client that is closed while it seeks a lost scheduler logs a traceback, beside our own message."""

    def mute(record: logging.LogRecord) -> bool:
        return False

    logger = logging.getLogger("distributed.client")
    logger.addFilter(mute)
    try:
        client.close()
    finally:
        logger.removeFilter(mute)


def foreplan_job(origin: tuple[str, bytes], job: bytes, item: bytes) -> bytes:
    """Dask cannot stop a thread, so the pulse looks whether the task is still wanted."""
    worker = distributed.get_worker()
    task, dropped = worker.state.tasks[worker.get_current_task()], False

    def pulse(done: int) -> bool:
        nonlocal dropped
        dropped = dropped or task.state == "cancelled"
        return not dropped

    result = run_packed(origin, job, item, pulse, 1)
    if dropped:  # Dask may want a cancelled task again, and must not get half of it
        raise distributed.Reschedule
    return result
