"""Say once that a wait is for the compiler. It is apart from `compiled`, so that asking loads no Numba."""

from collections.abc import Callable
from time import monotonic

_QUIET_SECONDS = 1.0  # a shorter wait needs no word


class FirstRun:
    tell: Callable[[], None] | None = None
    _since: float | None = None

    def note_compiling(self) -> None:
        """Called for each kernel that is not on disk."""
        self._since = self._since or monotonic()
        if self.tell is not None and monotonic() - self._since >= _QUIET_SECONDS:
            tell, self.tell = self.tell, None
            tell()


FIRST_RUN = FirstRun()
