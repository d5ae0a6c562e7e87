"""Keep the time limit of a long job, and show how it is going."""

import math
from numbers import Real
from time import monotonic
from typing import TYPE_CHECKING, Self

from foreplan.support.errors import InputError, TimeLimitError

if TYPE_CHECKING:
    from rich.status import Status

_QUIET_SECONDS = 2.0  # shorter jobs show nothing
_SECONDS_BETWEEN_LINES = 10.0


class Watch:
    """A context for a long job, which calls `tick` often and keeps `note` up to date.

    Progress goes to standard error: one live line on a terminal or in a notebook, and otherwise a line
    every ten seconds. With `progress=None` it shows only where it can be live.
    """

    def __init__(self, job: str, *, time_limit: float | None = None, progress: bool | None = False) -> None:
        if time_limit is not None and not (isinstance(time_limit, Real) and time_limit > 0):
            raise InputError(f"the time limit must be a positive number of seconds, not {time_limit!r}")
        self.job, self.note = job, ""
        self._limit = math.inf if time_limit is None else time_limit
        self._progress = progress
        self._next_report = math.inf if progress is False else _QUIET_SECONDS
        self._status: Status | None = None
        self._started = monotonic()

    def tick(self) -> None:
        """Raise `TimeLimitError` if the time is up."""
        elapsed = monotonic() - self._started
        if elapsed > self._limit:
            reached = f" ({self.note})" if self.note else ""
            raise TimeLimitError(f"the time limit of {self._limit:g} s passed while {self.job}{reached}")
        if elapsed > self._next_report:
            self._next_report = elapsed + self._report(
                f"{self.job}, {elapsed:.0f} s: {self.note}".strip(": ")
            )

    def _report(self, line: str) -> float:
        """Show the line, and return the seconds until the next."""
        from rich.console import Console
        from rich.text import Text

        if self._status is None:
            console = Console(stderr=True)
            if not (console.is_terminal or console.is_jupyter):
                if self._progress:
                    console.print(Text(line), soft_wrap=True)
                return _SECONDS_BETWEEN_LINES
            self._status = console.status("")
            self._status.start()
        self._status.update(Text(line))
        return 0.2

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        """The copy in a worker is silent, and has no limit."""
        return type(self), (self.job,)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._status is not None:
            self._status.stop()
