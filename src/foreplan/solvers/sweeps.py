"""Gauss-Seidel sweeps, which carry news across the whole model at once if the states come in a good order."""

import numpy as np

from foreplan.solvers.graph import predecessors
from foreplan.solvers.system import NO_PAIR, System, outcomes_of, pairs_of, prefetch_outcomes
from foreplan.support.arrays import Floats, Indices
from foreplan.support.compiled import inlined, kernel, prefetch


def upstream_order(system: System, values: Floats) -> tuple[Indices, bool]:
    """States after their successors where there is no cycle, and otherwise outward from the best ones.

    Also tells whether the best states are never left, which makes them a goal.
    """
    return _upstream_order(*predecessors(system, False), values)


@kernel
def _upstream_order(first: Indices, sources: Indices, values: Floats) -> tuple[Indices, bool]:
    size = len(values)
    waiting = np.zeros(size, np.uint32)  # successors without a place
    for source in sources:
        waiting[source] += 1
    order, frontier = np.empty(size, np.uint32), np.empty(size + 1, np.uint32)
    placed, reached = np.zeros(size, np.bool_), np.zeros(size, np.bool_)
    count = released = head = tail = unreached = 0
    peak, top = 0, -np.inf
    for state in range(size):
        if waiting[state] == 0:
            order[count], placed[state] = state, True
            count += 1
        if first[state] < first[state + 1] and values[state] > top:
            peak, top = state, values[state]
    for state in order[:count]:
        if values[state] >= top and first[state] < first[state + 1]:
            frontier[tail], reached[state] = state, True
            tail += 1
    has_goal = tail > 0
    while count < size:
        if released < count:
            state = order[released]
            released += 1
            for entry in range(np.uint64(first[state]), np.uint64(first[state + 1])):
                source = sources[entry]
                waiting[source] -= 1
                if waiting[source] == 0 and not placed[source]:
                    order[count], placed[source] = source, True
                    count += 1
            continue
        if head == tail:
            while reached[unreached]:
                unreached += 1
            frontier[tail] = unreached if reached[peak] else peak
            reached[frontier[tail]] = True
            tail += 1
        state = frontier[head]
        head += 1
        if not placed[state]:
            order[count], placed[state] = state, True
            count += 1
        for entry in range(np.uint64(first[state]), np.uint64(first[state + 1])):
            source = sources[entry]
            frontier[tail] = source
            tail += not reached[source]
            reached[source] = True
    return order, has_goal


@inlined
def _look_ahead(system: System, order: Indices, position: int) -> None:
    """Fetch, in three stages, what the states a little further on will need."""
    if position + 18 < len(order):
        prefetch(system.first_pair, order[position + 18])
        pair = system.first_pair[order[position + 12]]
        prefetch(system.first_outcome, pair)
        prefetch(system.rewards, pair)
        prefetch_outcomes(system, system.first_pair[order[position + 6]])


@kernel
def first_guess(system: System, order: Indices) -> Floats:
    """Values as if each step to a state later in the order stayed in place. Near a goal that is close."""
    values, later = np.zeros(len(order)), np.ones(len(order))
    for position, state in enumerate(order):
        _look_ahead(system, order, position)
        top = -np.inf
        for pair in pairs_of(system, state):
            expected = staying = 0.0
            for outcome in outcomes_of(system, pair):
                expected += system.probabilities[outcome] * values[system.successors[outcome]]
                staying += system.probabilities[outcome] * later[system.successors[outcome]]
            leaving = 1 - system.discount * staying
            if leaving > 1e-12:
                top = max(top, (system.rewards[pair] + system.discount * expected) / leaving)
        values[state], later[state] = (top if top > -np.inf else 0.0), 0.0
    return values


@kernel
def sweep(
    system: System, order: Indices, values: Floats, chosen: Indices, margin: float
) -> tuple[float, int]:
    """Back up the states in place, solving each self-loop exactly. Chosen pairs stay unless beaten.

    Returns the largest Bellman residual that it met, and how many states changed their pair.
    """
    residual, changes = 0.0, 0
    for position, state in enumerate(order):
        _look_ahead(system, order, position)
        old, current = values[state], chosen[state]
        top, top_gain, kept, choice = -np.inf, -np.inf, -np.inf, NO_PAIR
        for pair in pairs_of(system, state):
            expected = staying = 0.0
            outcome = np.uint64(system.first_outcome[pair])
            while outcome < system.first_outcome[np.uint64(pair + 1)]:
                successor, probability = system.successors[outcome], system.probabilities[outcome]
                expected += probability * values[successor]
                staying += probability * (successor == state)
                outcome += np.uint64(1)
            gain = system.rewards[pair] - old + system.discount * expected
            step = gain / max(1 - system.discount * staying, 1e-17)
            kept = step if pair == current else kept
            choice = np.uint32(pair) if step > top else choice
            top, top_gain = max(top, step), max(top_gain, gain)
        if choice != NO_PAIR:
            values[state], residual = old + top, max(residual, abs(top_gain))
            if top > kept + margin:
                chosen[state] = choice
                changes += 1
    return residual, changes
