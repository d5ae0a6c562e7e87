"""Pack a job for another process or machine, and run it there.

Jobs and results travel as bytes. So each run has its own copy even in a pool of threads, and a scheduler
never has to import what a job needs.
"""

import os
import pickle
import warnings
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from functools import cache, partial
from typing import Any

from foreplan.support.errors import InputError, Notice

Pulse = Callable[[int], bool]  # a job says how much it has done so far, and hears whether to go on

THREAD_SHARE: ContextVar[int | None] = ContextVar("thread_share", default=None)  # of a job among others
_TOLD: ContextVar[dict[str, Warning] | None] = ContextVar("told", default=None)
_PROCESS = os.urandom(8)


def pack(thing: Any) -> bytes:
    """Lambdas, and what a script or a notebook defines, travel whole. The rest is imported by name."""
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(thing))
    except (pickle.PicklingError, AttributeError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"the job cannot be sent to other processes ({error}); give a function that makes "
            "the part that does not pickle, or use one worker"
        ) from None


def sender() -> tuple[str, bytes]:
    """This version of foreplan, and this process."""
    return _version(), _PROCESS + os.getpid().to_bytes(8)


def run_packed(origin: tuple[str, bytes], job: bytes, item: bytes, pulse: Pulse, threads: int) -> bytes:
    """The packed result, with the warnings that the sender has not heard."""
    if origin[0] != _version():
        raise InputError(f"a worker has foreplan {_version()}, not {origin[0]}; install the same everywhere")
    try:
        call = partial(pickle.loads(job), pickle.loads(item), pulse)
    except (ImportError, AttributeError) as error:
        raise InputError(f"a worker lacks what the job needs ({error}); install it on every worker") from None
    context, told = copy_context(), dict[str, Warning]()
    context.run(THREAD_SHARE.set, threads)
    if origin != sender():
        context.run(_TOLD.set, told)
        _listen()
    return pack((context.run(call), list(told.values())))


def _listen() -> None:
    """`catch_warnings` would mix up the jobs of a worker that has several threads."""
    warnings.simplefilter("always", Notice)
    if getattr(warnings.showwarning, "func", None) is not _note:
        warnings.showwarning = partial(_note, warnings.showwarning)


def _note(otherwise: Callable[..., None], message: Any, *details: Any, **more: Any) -> None:
    if (told := _TOLD.get()) is None:
        otherwise(message, *details, **more)
    else:
        told[str(message)] = message


@cache
def _version() -> str:
    from importlib.metadata import version

    return version("foreplan")
