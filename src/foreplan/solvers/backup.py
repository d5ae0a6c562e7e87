"""The Bellman backup. Every proven bound rests on this one step; the rest only propose values."""

import math
from dataclasses import dataclass

import numpy as np

from foreplan.solvers.policy_chain import Chain
from foreplan.solvers.system import NO_PAIR, System, pairs_of, prefetch_outcomes
from foreplan.support.arrays import Floats, Indices
from foreplan.support.compiled import bare_kernel, inlined, kernel
from foreplan.support.threads import in_parts


@dataclass(slots=True, eq=False)
class Backup:
    """One backup of all states at once. If a number was not finite, `low` and `high` are infinite."""

    values: Floats  # before
    best: Floats  # after
    chosen: Indices  # for each state, the first pair that no later one beats by more than the margin
    low: float  # the least gain over `values` of a chosen pair
    high: float  # the greatest gain over `values` of any pair; both take in 0 if episodes can end
    spread: float  # high - low
    size: float  # at least the largest value before the backup plus the largest after it
    target: float | None = None  # the spread that would do, once that has been worked out


@inlined
def q_value(system: System, pair: int, values: Floats) -> float:
    """The pair's reward plus the discounted value of what follows."""
    successors, probabilities, one = system.successors, system.probabilities, np.uint64(1)
    outcome = np.uint64(system.first_outcome[pair])
    stop = np.uint64(system.first_outcome[np.uint64(pair + 1)])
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


@bare_kernel
def _fill_q(system: System, values: Floats, q: Floats, first: int, last: int) -> None:
    for pair in range(np.uint64(first), np.uint64(last)):
        q[pair] = q_value(system, pair, values)


def back_up(system: System, values: Floats, margin: float = 0.0, q: Floats | None = None) -> Backup:
    """Back up every state; terminal ones must have the value 0. `q` spares computing the pairs' values."""
    best, chosen = np.empty(len(values)), np.empty(len(values), np.uint32)
    work = len(system.successors if q is None else q) + 2 * len(values)
    parts = in_parts(back_up_states, len(values), work, system, values, margin, q, best, chosen)
    low, high, least, most = parts[0]
    for part in [*parts[1:], (0.0,) * 4] if system.ends else parts[1:]:
        low, high = min(low, part[0]), max(high, part[1])
        least, most = min(least, part[2]), max(most, part[3])
    return Backup(values, best, chosen, low, high, high - low, 2 * max(-least, most) + max(-low, high))


@bare_kernel
def back_up_states(
    system: System,
    values: Floats,
    margin: float,
    given: Floats | None,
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
        for pair in pairs_of(system, state):
            q = q_value(system, pair, values) if given is None else given[pair]
            if q > taken + margin:
                taken, choice = q, np.uint32(pair)
            top = max(top, q)
        best[state], chosen[state] = top, choice
        low, high = min(low, taken - values[state]), max(high, top - values[state])
        least, most = min(least, top), max(most, top)
        poison += 0.0 * (taken - values[state])  # min and max can drop a NaN; a sum cannot
    return (low, high, least, most) if poison == 0 else (-np.inf, np.inf, -np.inf, np.inf)


class Backups:
    """Backs up one system again and again, skipping pairs that cannot have caught up with the chosen one.

    Between two backups no Q rises by more than the discount times the largest rise of a value. So each
    pair keeps a ceiling on its Q, and is computed afresh only when that comes near the chosen pair's Q.
    """

    def __init__(self, system: System) -> None:
        self._system = system
        pairs = len(system.rewards)
        self._worthwhile = pairs >= 3 * system.size and len(system.successors) >= max(8 * pairs, 50_000)
        self._last: Backup | None = None
        self._chain: Chain | None = None

    def chain(self) -> Chain:
        """Kept only where the backups use it too."""
        chain = self._chain or Chain(self._system)
        self._chain = chain if self._worthwhile else None
        return chain

    def from_zero(self, margin: float) -> Backup:
        """The backup of all zeros, for which no outcome need be read."""
        system = self._system
        backup = back_up(system, np.zeros(system.size), margin, system.rewards)
        if self._worthwhile:
            self._last, self._ceilings = backup, system.rewards.copy()
        return backup

    def __call__(self, values: Floats, margin: float) -> Backup:
        system, last, rise = self._system, self._last, math.inf
        if not self._worthwhile:
            return back_up(system, values, margin)
        if last is not None:
            rise = float((values - last.values)[: None if system.ends else -1].max())
            rise = system.discount * rise + 2 * (system.rounding(last.size + abs(rise)) + system.reward_error)
        if last is None or not math.isfinite(rise):
            self._ceilings = q_values(system, values)
        else:
            known = back_up(self.chain().of(last.chosen), values).best
            arguments = system, values, 2 * margin, last.chosen, known, rise, self._ceilings
            in_parts(_refresh, system.size, len(system.successors), *arguments)
        self._last = back_up(system, values, margin, self._ceilings)
        return self._last


@kernel
def _refresh(
    system: System,
    values: Floats,
    margin: float,
    chosen: Indices,
    known: Floats,
    rise: float,
    ceilings: Floats,
    first: int,
    last: int,
) -> None:
    rivals, count = np.empty(system.first_pair[last] - system.first_pair[first] + 1, np.uint32), np.uint64(0)
    for state in range(first, last):
        if chosen[state] != NO_PAIR:
            ceilings[chosen[state]], level = -np.inf, known[state] - margin
            for pair in pairs_of(system, state):
                ceilings[pair] += rise
                rivals[count] = pair
                count += np.uint64(ceilings[pair] >= level)
            ceilings[chosen[state]] = known[state]
    for rival in range(count):
        prefetch_outcomes(system, rivals[min(np.uint64(rival + 10), count - np.uint64(1))])
        ceilings[rivals[rival]] = q_value(system, rivals[rival], values)
