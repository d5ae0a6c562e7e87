"""The Bellman backup. Every proven bound rests on this one step; the rest only propose values."""

import math
from dataclasses import dataclass

import numpy as np

from foreplan.solvers.system import NO_PAIR, ROUNDOFF, System, pairs_of, prefetch_outcomes
from foreplan.support.arrays import Floats, Indices
from foreplan.support.compiled import inlined, kernel
from foreplan.support.threads import in_parts


@dataclass(slots=True, eq=False)
class Backup:
    """One backup of all states at once. If a number was not finite, `low` and `high` are infinite."""

    values: Floats  # before
    best: Floats  # after
    chosen: Indices  # for each state, the first pair that no later one beats by more than the margin
    low: float  # the least gain over `values` of a chosen pair
    high: float  # the greatest gain over `values` of any pair
    least: float  # the range of `best`; like `low` and `high`, it takes in 0 if episodes can end
    most: float

    @property
    def spread(self) -> float:
        return self.high - self.low

    @property
    def size(self) -> float:
        """At least the largest value before the backup plus the largest after it."""
        return 2 * max(-self.least, self.most) + max(-self.low, self.high)


@inlined
def q_value(system: System, pair: int, values: Floats) -> float:
    """The pair's reward plus the discounted value of what follows."""
    successors, probabilities, one = system.successors, system.probabilities, np.uint64(1)
    outcome, stop = (
        np.uint64(system.first_outcome[pair]),
        np.uint64(system.first_outcome[np.uint64(pair + 1)]),
    )
    # Two sums, so that an addition need not wait for the one before.
    even = odd = 0.0
    while outcome + one < stop:
        even += probabilities[outcome] * values[successors[outcome]]
        odd += probabilities[outcome + one] * values[successors[outcome + one]]
        outcome += one + one
    if outcome < stop:
        even += probabilities[outcome] * values[successors[outcome]]
    return system.rewards[pair] + system.discount * (even + odd)  # type: ignore[no-any-return]


def q_values(system: System, values: Floats) -> Floats:
    q = np.empty(len(system.rewards))
    in_parts(_fill_q, len(q), len(system.successors), system, values, q)
    return q


@kernel
def _fill_q(system: System, values: Floats, q: Floats, first: int, last: int) -> None:
    for pair in range(np.uint64(first), np.uint64(last)):
        q[pair] = q_value(system, pair, values)


def back_up(
    system: System, values: Floats, margin: float = 0.0, skipping: tuple[Floats, float, Indices] | None = None
) -> Backup:
    """Back up every state. Terminal states must have the value 0."""
    best, chosen = np.empty(len(values)), np.empty(len(values), np.uint32)
    work = len(system.successors) + 2 * len(values)
    parts = in_parts(_back_up, len(values), work, system, values, margin, skipping, best, chosen)
    low, high, least, most = parts[0]
    for part in [*parts[1:], (0.0,) * 4] if system.ends else parts[1:]:
        low, high, least, most = (
            min(low, part[0]),
            max(high, part[1]),
            min(least, part[2]),
            max(most, part[3]),
        )
    return Backup(values, best, chosen, low, high, least, most)


@kernel
def _back_up(
    system: System,
    values: Floats,
    margin: float,
    skipping: tuple[Floats, float, Indices] | None,
    best: Floats,
    chosen: Indices,
    first: int,
    last: int,
) -> tuple[float, float, float, float]:
    low, high, least, most, poison = np.inf, -np.inf, np.inf, -np.inf, 0.0
    for state in range(np.uint64(first), np.uint64(last)):
        top, taken, choice = -np.inf, -np.inf, NO_PAIR
        if system.first_pair[state] == system.first_pair[np.uint64(state + 1)]:
            best[state], chosen[state] = 0.0, NO_PAIR
            poison += 0.0 if values[state] == 0 else np.nan
            continue
        if skipping is not None:
            ceilings, drift, earlier = skipping
            prefetch_outcomes(system, earlier[min(np.int64(state) + 8, last - 1)])
            known = q_value(system, earlier[state], values)
        for pair in pairs_of(system, state):
            if skipping is None:
                q = q_value(system, pair, values)
            elif ceilings[pair] + drift < known - margin:
                continue
            else:
                q = known if pair == earlier[state] else q_value(system, pair, values)
                ceilings[pair] = q - drift
            if q > taken + margin:
                taken, choice = q, np.uint32(pair)
            top = max(top, q)
        best[state], chosen[state] = top, choice
        low, high = min(low, taken - values[state]), max(high, top - values[state])
        least, most = min(least, top), max(most, top)
        poison += 0.0 * (taken - values[state])  # min and max can drop a NaN; a sum cannot
    return (low, high, least, most) if poison == 0 else (-np.inf, np.inf, -np.inf, np.inf)


@kernel
def greediest(system: System) -> Indices:
    """For each state, the first pair with the largest reward."""
    chosen = np.empty(len(system.first_pair) - 1, np.uint32)
    for state in range(len(chosen)):
        top, choice = -np.inf, NO_PAIR
        for pair in pairs_of(system, state):
            if system.rewards[pair] > top:
                top, choice = system.rewards[pair], np.uint32(pair)
        chosen[state] = choice
    return chosen


class Backups:
    """Backs up one system again and again, skipping pairs that cannot have caught up with the best.

    Between two backups no Q rises by more than the discount times the largest rise of a value. The sum
    of those rises is the drift; a pair's ceiling is its last Q less the drift at that time.
    """

    def __init__(self, system: System) -> None:
        self._system = system
        pairs = len(system.rewards)
        self._worthwhile = pairs >= 2 * system.size and len(system.successors) >= max(6 * pairs, 50_000)
        self._last: Backup | None = None
        self._ceilings, self._drift = np.empty(0), 0.0

    def __call__(self, values: Floats, margin: float) -> Backup:
        system, last = self._system, self._last
        if not self._worthwhile:
            return back_up(system, values, margin)
        if last is not None:
            rise = values - last.values if system.ends else (values - last.values)[:-1]
            largest = float(rise.max())
            size = last.size + abs(largest) + abs(self._drift)
            self._drift += system.discount * largest + 2 * (system.rounding(size) + system.reward_error)
            self._drift += 4 * ROUNDOFF * size
        if last is None or not math.isfinite(self._drift):
            self._ceilings, self._drift = np.full(len(system.rewards), np.inf), 0.0
            earlier = np.minimum(system.first_pair[:-1], np.uint32(len(system.rewards) - 1))
        else:
            earlier = last.chosen
        self._last = back_up(system, values, margin, (self._ceilings, self._drift, earlier))
        return self._last
