"""Gauss-Seidel sweeps, which carry news across the whole model at once if the states come in a good order."""

import numpy as np

from foreplan.solvers.backup import q_value
from foreplan.solvers.graph import reversed_edges
from foreplan.solvers.system import NO_PAIR, ROUNDOFF, System, outcomes_of, pairs_of, prefetch_outcomes
from foreplan.support.arrays import Floats, Indices
from foreplan.support.compiled import bare_kernel, inlined, kernel, prefetch


def outward_order(system: System, values: Floats) -> tuple[Indices, bool, int]:
    """The states that are never left, and then the rest by the fewest steps to the best state.

    Also tells whether the best state is among the first, which makes it a goal; and how many
    steps away the furthest state is.
    """
    bounds, states = system.first_outcome[system.first_pair], np.arange(system.size, dtype=np.uint32)
    return _outward_order(*reversed_edges(bounds, system.successors, states, system.size), values)


@kernel
def _outward_order(first: Indices, sources: Indices, values: Floats) -> tuple[Indices, bool, int]:
    size = len(values)
    moves, reached = np.zeros(size, np.bool_), np.zeros(size, np.bool_)
    for source in sources:
        moves[source] = True
    order, peak, top = np.empty(size + 1, np.uint32), 0, -np.inf
    for state in range(size):
        if first[state] < first[state + 1] and values[state] > top:
            peak, top = state, values[state]
    count = 0
    for state in range(size):
        if not moves[state]:
            order[count], reached[state] = state, True
            count += 1
    n_fixed, has_goal, unreached = count, not moves[peak], 0
    for state in order[:n_fixed]:
        has_goal |= values[state] >= top and first[state] < first[state + 1]
    if not has_goal:
        order[count], reached[peak] = peak, True
        count += 1
    depth, level_end = 0, count
    for head in range(size):
        if head == level_end:
            depth, level_end = depth + (head < count), max(count, head + 1)
        if head == count:
            while reached[unreached]:
                unreached += 1
            order[count], reached[unreached] = unreached, True
            count += 1
        state = order[head]
        if head < n_fixed and not (has_goal and values[state] >= top):
            continue
        for entry in range(np.uint64(first[state]), np.uint64(first[state + 1])):
            order[count] = source = sources[entry]
            count += not reached[source]
            reached[source] = True
    return order[:size], has_goal, depth


@inlined
def _look_ahead(system: System, order: Indices, position: int) -> None:
    """Fetch, in three stages, what the states a little further on will need."""
    if position + 18 < len(order) > 8_000:
        prefetch(system.first_pair, order[position + 18])
        pair = system.first_pair[order[position + 12]]
        prefetch(system.first_outcome, pair)
        prefetch(system.rewards, pair)
        prefetch_outcomes(system, system.first_pair[order[position + 6]])


@kernel
def first_guess(system: System, order: Indices) -> tuple[Floats, Indices]:
    """Values as if each step to a state later in the order stayed in place. Near a goal that is close."""
    values, later, chosen = np.zeros(len(order)), np.ones(len(order)), np.full(len(order), NO_PAIR)
    for position, state in enumerate(order):
        _look_ahead(system, order, position)
        top, choice = -np.inf, NO_PAIR
        for pair in pairs_of(system, state):
            expected = staying = 0.0
            for outcome in outcomes_of(system, pair):
                expected += system.probabilities[outcome] * values[system.successors[outcome]]
                staying += system.probabilities[outcome] * later[system.successors[outcome]]
            leaving = 1 - system.discount * staying
            guess = (system.rewards[pair] + system.discount * expected) / leaving
            better = (leaving > 1e-12) & (guess > top)
            top, choice = (guess if better else top), (np.uint32(pair) if better else choice)
        values[state], later[state], chosen[state] = (top if top > -np.inf else 0.0), 0.0, choice
    return values, chosen


@bare_kernel
def sweep(
    system: System, order: Indices, values: Floats, chosen: Indices, margin: float
) -> tuple[float, int]:
    """Back up the states in place. A chosen pair stays unless it is beaten by more than the margin.

    Returns the largest change of a value, and how many states changed their pair.
    """
    residual, changes = 0.0, 0
    for position, state in enumerate(order):
        _look_ahead(system, order, position)
        top, kept, choice, current = -np.inf, -np.inf, NO_PAIR, chosen[state]
        for pair in pairs_of(system, state):
            q = q_value(system, pair, values)
            kept = q if pair == current else kept
            choice = np.uint32(pair) if q > top else choice
            top = max(top, q)
        if choice == NO_PAIR:
            continue
        residual = max(residual, abs(top - values[state]))
        if top > kept + margin:
            chosen[state], changes, leaving = choice, changes + 1, 1.0
            # Solving the self-loop lets a change of policy run much further in one sweep.
            for outcome in outcomes_of(system, choice):
                leaving -= (
                    system.discount * system.probabilities[outcome] * (system.successors[outcome] == state)
                )
            if 1e-9 < leaving < 1 and (top > values[state] or margin < 0):
                top = values[state] + (top - values[state]) / leaving
        values[state] = top
    return residual, changes


@kernel
def relax(system: System, values: Floats, goal: float, rounds: int) -> bool:
    """Sweep to and fro until the residual meets the goal, all in one call. Returns whether it did.

    Once each round's change is a fixed share of the one before, it jumps to their sum (Aitken).
    """
    size = len(values)
    order, chosen = np.empty(2 * size, np.uint32), np.zeros(size, np.uint32)
    before, change = np.empty(size), np.zeros(size)
    for state in range(size):
        order[size - 1 - state] = order[size + state] = state
    for _ in range(rounds):
        largest = 0.0
        for state in range(size):
            before[state], largest = values[state], max(largest, abs(values[state]))
        if sweep(system, order, values, chosen, -np.inf)[0] <= max(goal, 4 * ROUNDOFF * largest):
            return True
        along = square = last_square = 0.0
        for state in range(size):
            last, change[state] = change[state], values[state] - before[state]
            along, last_square = along + last * change[state], last_square + last * last
            square += change[state] * change[state]
        share = along / last_square
        if 0.3 < share < 0.9999 and 1 - share * along / square < 0.3 * (1 - share):
            for state in range(size):
                values[state] += change[state] * share / (1 - share)
                change[state] = 0.0
    return False
