"""What can lead where, whatever the probabilities: components, traps, and ways to arrive."""

from typing import NamedTuple

import numpy as np

from foreplan.solvers.system import NO_PAIR, System, outcomes_of, pairs_of, positions, restricted
from foreplan.support.arrays import Flags, Indices, Ints
from foreplan.support.compiled import kernel
from foreplan.support.watch import Watch


class Inflow(NamedTuple):
    """For each state t, `sources[first[t]:first[t + 1]]` are other states' pairs that can lead to it."""

    first: Indices
    sources: Indices
    owners: Indices  # for each pair, its state


def inflow_of(system: System) -> Inflow:
    owners = system.owners()
    return Inflow(*reversed_edges(system.first_outcome, system.successors, owners, system.size), owners)


@kernel
def reversed_edges(
    bounds: Indices, successors: Indices, owners: Indices, size: int
) -> tuple[Indices, Indices]:
    """For each state, other owners' groups g that name it in `successors[bounds[g]:bounds[g + 1]]`."""
    latest, first = np.full(size, NO_PAIR), np.zeros(size + 2, np.uint32)
    distinct, ends = np.empty(len(successors) + 1, np.uint32), np.empty(len(owners), np.uint32)
    count, one = np.uint64(0), np.uint64(1)
    for group in range(len(owners)):
        latest[owners[group]] = group
        for outcome in range(np.uint64(bounds[group]), np.uint64(bounds[group + 1])):
            # Written always and kept only if new, which avoids a branch that cannot be predicted.
            distinct[count] = successor = successors[outcome]
            count += np.uint64(latest[successor] != group)
            latest[successor] = group
        ends[group] = count
    for edge in range(count):
        first[np.uint64(distinct[edge] + 2)] += 1
    for state in range(size):
        first[state + 2] += first[state + 1]
    sources, count = np.empty(count, np.uint32), np.uint64(0)
    for group in range(len(owners)):
        while count < ends[group]:
            slot = distinct[count] + one
            sources[first[slot]] = group
            first[slot] += 1
            count += one
    return first[:-1], sources


@kernel
def components(system: System, longest: int) -> tuple[Indices, Indices]:
    """For each state, its strongly connected component; and the states, each after all it can only lead to.

    This is Tarjan's search. It gives up, and returns empty arrays, on meeting a cycle that reaches back
    over more than `longest` states.
    """
    first_pair, first_outcome, successors = system.first_pair, system.first_outcome, system.successors
    size = len(first_pair) - 1
    # A rank is 0 before the visit, then the place among the waiting states, and NO_PAIR at last.
    rank, component, order = np.zeros(size, np.uint32), np.empty(size, np.uint32), np.empty(size, np.uint32)
    path, resume, lowest = np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(size, np.uint32)
    waiting = placed = found = 0  # waiting states fill `order` from its end
    for root in range(size - 1, -1, -1):
        depth = 0 if rank[root] == 0 else -1
        path[0] = root
        while depth >= 0:
            state = path[depth]
            if rank[state] == 0:
                waiting += 1
                order[size - waiting], rank[state], lowest[depth] = state, waiting, waiting
                resume[depth] = first_outcome[first_pair[state]]
            outcome, stop, low = np.uint64(resume[depth]), first_outcome[first_pair[state + 1]], lowest[depth]
            while outcome < stop and rank[successors[outcome]] != 0:
                low = min(low, rank[successors[outcome]])
                outcome += np.uint64(1)
            if rank[state] - low > longest:
                return component[:0], order[:0]
            if outcome < stop:
                resume[depth], lowest[depth], path[depth + 1] = outcome, low, successors[outcome]
                depth += 1
                continue
            depth -= 1
            if low < rank[state]:
                lowest[depth] = min(lowest[depth], low)
                continue
            while waiting >= low:
                order[placed] = member = order[size - waiting]
                component[member], rank[member] = found, NO_PAIR
                waiting, placed = waiting - 1, placed + 1
            found += 1
    return component, order


def only_groups(groups: Ints, kept: Ints) -> Ints:
    """Each state's place among the `kept` groups, which are given in rising order; or -1."""
    return np.where(np.isin(groups, kept), np.searchsorted(kept, groups), -1)


def end_components(system: System, inflow: Inflow, allowed: Flags, watch: Watch) -> tuple[Ints, Flags]:
    """The largest sets of states that a policy of allowed pairs can keep touring for ever.

    Returns each state's set, counted from 0, or -1; and the pairs that stay within their set.
    """
    inside, dropped = allowed.copy(), True
    component = np.zeros(system.size, np.uint32)
    while dropped and inside.any():
        watch.tick()
        component = components(restricted(system, positions(inside)), system.size)[0]
        crossing = inside & leaving_pairs(system, component.astype(np.int64))
        inside, dropped = inside & ~crossing, bool(crossing.any())
        _drop_doomed(system, inflow, inside, np.zeros(system.size, np.bool_))
    members = np.zeros(system.size, np.bool_)
    members[inflow.owners[inside]] = True
    numbers = np.full(system.size, -1)
    numbers[members] = np.unique(component[members], return_inverse=True)[1]
    return numbers, inside


@kernel
def leaving_pairs(system: System, groups: Ints) -> Flags:
    """For each pair, whether it can lead out of its state's group."""
    leaves = np.zeros(len(system.rewards), np.bool_)
    for state in range(len(groups)):
        for pair in pairs_of(system, state):
            for outcome in outcomes_of(system, pair):
                leaves[pair] |= groups[system.successors[outcome]] != groups[state]
    return leaves


@kernel
def _drop_doomed(system: System, inflow: Inflow, allowed: Flags, spared: Flags) -> None:
    """Drop the pairs that can lead into a state which no allowed pair leaves, unless it is spared."""
    exits, stuck = np.zeros(len(spared), np.uint32), np.empty(len(spared), np.uint32)
    leaves = np.zeros(len(allowed), np.bool_)
    for pair in inflow.sources:
        if allowed[pair] and not leaves[pair]:
            leaves[pair] = True
            exits[inflow.owners[pair]] += 1
    count = 0
    for state in range(len(spared)):
        if exits[state] == 0 and not spared[state]:
            stuck[count] = state
            count += 1
    while count:
        count -= 1
        for pair in inflow.sources[inflow.first[stuck[count]] : inflow.first[stuck[count] + 1]]:
            if allowed[pair]:
                allowed[pair], owner = False, inflow.owners[pair]
                exits[owner] -= 1
                if exits[owner] == 0 and not spared[owner]:
                    stuck[count] = owner
                    count += 1


@kernel
def approach(system: System, inflow: Inflow, allowed: Flags, targets: Flags) -> Indices:
    """For each other state, an allowed pair that can lead nearer to a target, or NO_PAIR if none can.

    Of those it takes the likeliest to do so. If allowed pairs never lead to a state that has no way,
    the policy arrives for certain.
    """
    size = len(targets)
    distance, queue = np.full(size, size), np.empty(size, np.uint32)
    chosen, count = np.full(size, NO_PAIR), 0
    for state in range(size):
        if targets[state]:
            distance[state], queue[count] = 0, state
            count += 1
    for head in range(size):
        if head == count:
            break
        state, likeliest = queue[head], 0.0
        for pair in inflow.sources[inflow.first[state] : inflow.first[state + 1]]:
            if allowed[pair] and distance[inflow.owners[pair]] == size:
                distance[inflow.owners[pair]], queue[count] = distance[state] + 1, inflow.owners[pair]
                count += 1
        for own in pairs_of(system, state):
            chance = 0.0
            for outcome in outcomes_of(system, own):
                if distance[system.successors[outcome]] < distance[state]:
                    chance += system.probabilities[outcome]
            if allowed[own] and chance > likeliest:
                likeliest, chosen[state] = chance, own
    return chosen


def safe_pairs(system: System, inflow: Inflow, targets: Flags, watch: Watch) -> Flags:
    """The pairs, of other states, after which some policy is still certain to reach a target."""
    allowed = ~targets[inflow.owners]
    while True:
        watch.tick()
        _drop_doomed(system, inflow, allowed, targets)
        lost = allowed & (approach(system, inflow, allowed, targets) == NO_PAIR)[inflow.owners]
        if not lost.any():
            return allowed
        allowed &= ~lost


class Arrival:
    """Keeps policies arriving, in a system where some policy is certain to."""

    def __init__(self, system: System) -> None:
        self._system, self._inflow = system, inflow_of(system)
        self._terminal = ~system.acting()
        self._last = approach(system, self._inflow, np.ones(len(system.rewards), np.bool_), self._terminal)

    def mended(self, chosen: Indices) -> Indices:
        """The policy, except that states from which it never arrives act as in the last one that did."""
        allowed = np.zeros(len(self._system.rewards), np.bool_)
        allowed[chosen[chosen != NO_PAIR]] = True
        arrives = approach(self._system, self._inflow, allowed, self._terminal) != NO_PAIR
        self._last = np.where(arrives, chosen, self._last)
        return self._last.copy()
