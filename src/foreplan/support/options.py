"""Checks on the numbers that users give as options."""

import math
from numbers import Integral, Real
from typing import Any

from foreplan.support.errors import InputError

NUMBER = (float, Real)  # the first is much quicker to check


def check_whole(name: str, number: Any, least: int = 1, *, most: float = 2**62) -> None:
    """By default it must be small enough to go into kernels."""
    if not isinstance(number, Integral) or isinstance(number, bool) or int(number) < least:
        raise InputError(f"{name} must be a whole number, at least {least}, not {number!r}")
    if int(number) > most:
        raise InputError(f"{name} may be at most {most:,}")


def check_seed(seed: Any, name: str = "the seed") -> None:
    """A seed is hashed, so it may be of any size."""
    check_whole(name, seed, 0, most=math.inf)


def check_share(name: str, number: Any, *, above_zero: bool = False) -> float:
    share = isinstance(number, NUMBER) and not number < 0 and number <= 1
    if not share or (above_zero and number == 0):
        raise InputError(
            f"{name} must be a number {'above 0, up' if above_zero else 'from 0'} to 1, not {number!r}"
        )
    return float(number)


def check_number(name: str, number: Any, least: float = 0.0) -> float:
    if not isinstance(number, NUMBER) or not least <= float(number) < 1e300:
        raise InputError(f"{name} must be a number, at least {least:g}, not {number!r}")
    return float(number)


def check_confidence(confidence: Any) -> None:
    if not (isinstance(confidence, NUMBER) and 0 < float(confidence) < 1):
        raise InputError(f"the confidence must lie between 0 and 1, as 0.9 does, not {confidence!r}")


def need_discount(discount: Any, spelled: str = "discount=") -> None:
    """Python's own error for a missing keyword would not say what a discount is."""
    if discount is None:
        raise InputError(f"give {spelled}, what a reward one step later is worth, from 0 to 1")
