"""The one check that lists of probabilities pass through, and the rescaling that follows it."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foreplan.support.arrays import Floats, Indices, Ints
from foreplan.support.compiled import kernel
from foreplan.support.errors import InputError, Notice

MAX_ENTRIES = 2**31
UNIT_ROUNDOFF = 2.0**-53
DOUBLE_EPSILON = 2.0**-52
SINGLE_EPSILON = 2.0**-23
# Probabilities computed as differences or by special functions carry this much noise.
COMPUTED_NOISE = 5e-13
# Just under 1e-3, so that noise does not decide on 0.333 + 0.333 + 0.333.
WIDEST_ROUNDING_GAP = 1e-3 - 1e-12

FINE, BAD_PROBABILITY, BAD_REWARD, BAD_SUM = range(4)


@dataclass(frozen=True)
class Origin:
    """Where entries came from, for messages."""

    name: str = ""
    lines: Callable[[Ints], str] | None = None  # positions of entries -> "lines 4-5"
    hint: str = ""  # a likely cause of a wrong sum

    def say(self, message: str) -> str:
        return f"{self.name}: {message}" if self.name else message

    def at(self, entries: Any) -> str:
        return f" ({self.lines(np.atleast_1d(entries))})" if self.lines else ""

    def select(self, kept: Ints | None) -> "Origin":
        """The origin of `entries[kept]`."""
        lines = self.lines
        if lines is None or kept is None:
            return self
        return Origin(self.name, lambda entries: lines(kept[entries]), self.hint)


NOWHERE = Origin()


@dataclass(frozen=True)
class Normalised:
    first: Indices
    targets: Indices
    probabilities: Floats
    expected_rewards: Floats  # empty if no rewards were given
    varying_rewards: Floats | None
    reward_error: float


def epsilon_of(probabilities: NDArray[Any]) -> float:
    return SINGLE_EPSILON if probabilities.dtype == np.float32 else DOUBLE_EPSILON


def refuse_oversize(count: int) -> None:
    if count > MAX_ENTRIES:
        raise InputError(f"a model holds at most {MAX_ENTRIES:,} states or outcomes, not {count:,}")


def group(keys: Ints) -> tuple[Ints | None, Ints]:
    """The stable order that sorts the keys (None if they are sorted), and the bounds of each run in it."""
    order = np.argsort(keys, kind="stable") if (keys[1:] < keys[:-1]).any() else None
    keys = keys if order is None else keys[order]
    bounds = np.ones(len(keys) + 1, np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=bounds[1:-1])
    return order, np.flatnonzero(bounds)


def normalise(
    first: NDArray[Any],
    targets: NDArray[Any],
    probabilities: NDArray[Any],
    rewards: NDArray[Any] | None = None,
    *,
    describe: Callable[[int], str],
    order: Ints | None = None,
    lists: Ints | None = None,
    origin: Origin = NOWHERE,
) -> Normalised:
    """Copy the entries in `order`, drop the impossible ones and rescale each list to sum to 1.

    List g is entries `first[g]:first[g + 1]`; `lists` picks and orders them, and `describe` names one
    by its place in the result. A sum may miss 1 by floating-point noise or, with a notice, by a gap
    under 1e-3 that rounding of the typed digits explains. Any other gap may be a missing rare outcome,
    and is refused.
    """
    refuse_oversize(len(targets))
    origin, first = origin.select(order), _readable(first, np.uint32)
    lows, highs = (_readable(bounds, np.uint32, lists) for bounds in (first[:-1], first[1:]))
    size = len(targets)
    paid, expected = (np.empty(0 if rewards is None else count) for count in (size, len(lows)))
    new_first, new_targets = np.empty(len(lows) + 1, np.uint32), np.empty(size, np.uint32)
    new_probabilities = np.empty(size)
    fault, culprit, low, high, number, varying, error = _normalise(
        (lows, highs, _readable(targets, np.uint32, order), _readable(probabilities, np.float64, order)),
        _readable(paid, np.float64) if rewards is None else _readable(rewards, np.float64, order),
        (new_first, new_targets, new_probabilities, paid, expected),
        epsilon_of(probabilities),
    )
    if fault != FINE:
        place = describe(culprit) + origin.at(np.arange(int(low), int(high)))
        raise InputError(origin.say(_complaint(fault, place, number, origin.hint)))
    if culprit >= 0:
        message = (
            f"the probabilities of {describe(culprit)} sum to {number:.15g}. Rounding of the digits "
            "explains that, so these and any like them were rescaled to sum to 1"
        )
        warnings.warn(origin.say(message), Notice, stacklevel=2)
    kept = slice(int(new_first[-1]))
    varying_rewards = paid[kept] if varying else None
    return Normalised(new_first, new_targets[kept], new_probabilities[kept], expected, varying_rewards, error)


def _readable(values: NDArray[Any], dtype: type, order: Ints | None = None) -> NDArray[Any]:
    """A contiguous read-only array, copied only if it must be. The kernel then compiles for one type."""
    values = values if order is None else values[order]
    if values.dtype == np.int32 and dtype is np.uint32:
        values = values.view(dtype)
    view = np.require(values, dtype, ["C", "A"]).view()
    view.flags.writeable = False
    return view


def _complaint(fault: int, place: str, number: float, hint: str) -> str:
    if fault == BAD_PROBABILITY:
        return f"{place} has the probability {number:.15g}; it must be a number from 0 to 1"
    if fault == BAD_REWARD:
        return f"the reward or cost of {place} is {number}; it must be a finite number"
    way_out = hint or "Look for a missing, repeated or mistyped entry"
    return f"the probabilities of {place} sum to {number:.15g}, not 1. {way_out}"


@kernel
def _normalise(
    given: tuple[Indices, Indices, Indices, Floats],
    rewards: Floats,
    result: tuple[Indices, Indices, Floats, Floats, Floats],
    epsilon: float,
) -> tuple[int, int, int, int, float, bool, float]:
    """Check, rescale and copy in one pass.

    Return a fault, its list, entries and number; whether rewards vary; their error. Without a fault,
    the list and number are those of the first rounded sum, or the list is -1.
    """
    lows, highs, targets, probabilities = given
    first, new_targets, new_probabilities, new_rewards, expected = result
    has_rewards, varying, worst_error = len(expected) > 0, False, 0.0
    rounded, rounded_total = -1, 1.0
    first[0] = 0
    for index in range(len(lows)):
        low, high, total, count = lows[index], highs[index], 0.0, 0
        for entry in range(low, high):
            probability = probabilities[entry]
            if 0 < probability < np.inf:
                total += probability
                count += 1
            elif probability != 0:
                return BAD_PROBABILITY, index, entry, entry + 1, probability, False, 0.0
        gap = abs(total - 1)
        if gap > COMPUTED_NOISE and gap > COMPUTED_NOISE + epsilon * (2 + math.sqrt(count)):
            if gap > WIDEST_ROUNDING_GAP or gap >= _rounding_slack(probabilities[low:high], count, epsilon):
                return BAD_SUM, index, low, high, total, False, 0.0
            if rounded < 0:
                rounded, rounded_total = index, total
        kept = np.uint64(first[index])  # unsigned, to spare the check for a negative index
        for entry in range(low, high):
            if has_rewards:
                if not abs(rewards[entry]) < np.inf:
                    return BAD_REWARD, index, entry, entry + 1, rewards[entry], False, 0.0
                new_rewards[kept] = rewards[entry]
            if probabilities[entry] > 0:
                new_targets[kept], new_probabilities[kept] = targets[entry], probabilities[entry] / total
                kept += np.uint64(1)
        first[index + 1] = kept
        if has_rewards:
            begin, end = int(first[index]), int(first[index + 1])
            expected[index], differ, error = _expectation(new_probabilities, new_rewards, begin, end)
            varying, worst_error = varying or differ, max(worst_error, error)
    return FINE, rounded, 0, 0, rounded_total, varying, worst_error


@kernel
def _expectation(probabilities: Floats, rewards: Floats, low: int, high: int) -> tuple[float, bool, float]:
    """The mean reward, whether the rewards differ, and the rounding that cancellation leaves over."""
    mean = size = 0.0
    differ = False
    for entry in range(low, high):
        term = probabilities[entry] * rewards[entry]
        mean += term
        size += abs(term)
        differ |= rewards[entry] != rewards[low]
    if not differ:
        return rewards[low], False, 0.0
    relative = (2 * (high - low) + 5) * UNIT_ROUNDOFF
    # A fair bet must pay exactly 0: at discount 1 the sign of a loop's reward decides everything.
    if abs(mean) <= relative * size:
        return 0.0, True, abs(mean) + relative * size
    return mean, True, relative * (size - abs(mean))


@kernel
def _rounding_slack(probabilities: Floats, count: int, epsilon: float) -> float:
    """How far from 1 rounding can have moved the sum, judged by the digits that the numbers show.

    Trailing zeros are lost, so all count as written like the longest: to as many decimals, or to
    as many significant digits. `count` is how many are not zero.
    """
    most_digits = most_decimals = 0.0
    leading_units, single_precision = 0.0, True
    for probability in probabilities:
        if probability == 0:
            continue
        exponent = np.floor(math.log10(probability))
        unit = 10.0**exponent
        leading_units += unit
        digits = 1.0
        while (
            digits < 17 and abs(probability - np.rint(probability / unit) * unit) > 8 * epsilon * probability
        ):
            digits += 1
            unit /= 10
        most_digits, most_decimals = max(most_digits, digits), max(most_decimals, digits - 1 - exponent)
        single_precision &= abs(np.float32(probability) - probability) <= unit / 2
    slack = max(count * 10.0**-most_decimals, leading_units * 10.0 ** (1 - most_digits)) / 2
    if single_precision and most_digits >= 8 and count > 1:  # float32 numbers, printed or widened
        return max(slack, SINGLE_EPSILON * (2 + math.sqrt(count)))
    # A gap that needs every number to have been an exact tie is no rounding.
    return float(slack - 4 * epsilon)
