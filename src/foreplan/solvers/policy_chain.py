"""The system that is left when each state keeps one pair, kept up to date as the policy changes."""

import numpy as np

from foreplan.solvers.system import NO_PAIR, System, outcomes_of, pairs_of, prefetch_outcomes
from foreplan.support.arrays import Indices
from foreplan.support.compiled import bare_kernel, kernel
from foreplan.support.threads import in_parts


class Chain:
    """Each state has room for its longest pair, so that a new policy rewrites only the states that differ.

    Spare room holds outcomes of probability 0, so the result is not for graph analysis.
    """

    def __init__(self, system: System) -> None:
        first_pair, first_outcome = _layout(system)
        self._chain = system.with_room(first_pair, first_outcome, np.empty(len(first_outcome) - 1))
        self._system = system
        self._last = np.full(system.size, NO_PAIR)

    def of(self, chosen: Indices) -> System:
        """Valid until the next call."""
        chain = self._chain
        in_parts(_rewrite, len(chosen), len(chain.successors), self._system, chain, chosen, self._last)
        return chain


@kernel
def _layout(system: System) -> tuple[Indices, Indices]:
    size, bounds = len(system.first_pair) - 1, system.first_outcome
    first_pair, first_outcome = np.zeros(size + 1, np.uint32), np.zeros(size + 1, np.uint32)
    count = 0
    for state in range(size):
        room = np.uint32(0)
        for pair in pairs_of(system, state):
            room = max(room, np.uint32(bounds[np.uint64(pair + 1)] - bounds[pair]))
        first_outcome[count + 1] = first_outcome[count] + room
        count += int(room > 0)
        first_pair[state + 1] = count
    return first_pair, first_outcome[: count + 1]


@bare_kernel
def _rewrite(system: System, chain: System, chosen: Indices, held: Indices, first: int, last: int) -> None:
    for state in range(first, last):
        ahead = min(state + 12, last - 1)
        if chosen[ahead] != held[ahead]:
            prefetch_outcomes(system, chosen[ahead])
        if chosen[state] == held[state] or chosen[state] == NO_PAIR:  # NaN values choose nothing
            continue
        held[state], row = chosen[state], chain.first_pair[state]
        chain.rewards[row], target = system.rewards[chosen[state]], np.uint64(chain.first_outcome[row])
        for outcome in outcomes_of(system, chosen[state]):
            chain.successors[target] = system.successors[outcome]
            chain.probabilities[target] = system.probabilities[outcome]
            target += np.uint64(1)
        while target < chain.first_outcome[row + 1]:
            chain.successors[target], chain.probabilities[target] = state, 0.0
            target += np.uint64(1)
