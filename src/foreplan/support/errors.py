"""What foreplan raises, and how it tells users what it assumed."""

from typing import Any


class InputError(ValueError):
    """The input is wrong or ambiguous. The message names the place and the way out."""


class ToleranceError(InputError):
    """The tolerance cannot be proven. `reachable` is one that can, or infinity if none was found."""

    def __init__(self, message: str, reachable: float = float("inf")) -> None:
        super().__init__(message)
        self.reachable = reachable


class Notice(UserWarning):
    """The input was accepted under an assumption that the user should know of."""


class TimeLimitError(TimeoutError):
    """The time limit passed before an answer was proven."""


class DivergenceError(InputError):
    """Learned weights grew without bound. The message names the likely cause."""


class WorkerError(OSError):
    """A worker died, or there is none. `finished` holds what had been done by then."""

    finished: Any = None
