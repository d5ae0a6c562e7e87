"""What can lead where, whatever the probabilities: components, traps, and ways to arrive."""

from typing import NamedTuple

import numpy as np

from foreplan.solvers.system import NO_PAIR, System, outcomes_of, pairs_of
from foreplan.support.arrays import Flags, Indices, Ints
from foreplan.support.compiled import kernel
from foreplan.support.watch import Watch


class Inflow(NamedTuple):
    """For each state t, `sources[first[t]:first[t + 1]]` are the pairs of other states that can lead to it."""

    first: Indices
    sources: Indices
    owners: Indices  # for each pair, its state


def inflow_of(system: System) -> Inflow:
    return Inflow(*predecessors(system, True), system.owners())


@kernel
def predecessors(system: System, by_pair: bool) -> tuple[Indices, Indices]:
    """The edges turned round, without self-loops. They name pairs, or else states, each once."""
    size = len(system.first_pair) - 1
    first, latest = np.zeros(size + 2, np.uint32), np.empty(size, np.uint32)
    sources = np.empty(1, np.uint32)
    for filling in (False, True):  # the first pass counts
        latest[:] = NO_PAIR
        for state in range(size):
            for pair in pairs_of(system, state):
                source = np.uint32(pair) if by_pair else np.uint32(state)
                for outcome in outcomes_of(system, pair):
                    successor = system.successors[outcome]
                    new = (successor != state) & (latest[successor] != source)
                    slot = np.uint64(successor + 2 - filling)
                    # A repeat goes to a spare place, which avoids a branch that cannot be predicted.
                    sources[np.uint64((new & filling) * (first[slot] + 1))] = source
                    first[slot] += new
                    latest[successor] = source
        if not filling:
            for state in range(size):
                first[state + 2] += first[state + 1]
            sources = np.empty(first[-1] + 1, np.uint32)
    return first[:-1], sources[1:]


@kernel
def components(system: System, allowed: Flags) -> Ints:
    """For each state, its strongly connected component over the allowed pairs (Tarjan)."""
    size = len(system.first_pair) - 1
    component, rank, lowest = np.full(size, -1), np.zeros(size, np.uint32), np.empty(size, np.uint32)
    path, waiting = np.empty(size, np.uint32), np.empty(size, np.uint32)
    at_pair, at_outcome = np.empty(size, np.uint32), np.empty(size, np.uint32)
    visited = n_waiting = found = 0
    for root in range(size):
        depth = 0 if rank[root] == 0 else -1
        path[0] = root
        while depth >= 0:
            state = path[depth]
            if rank[state] == 0:
                visited += 1
                rank[state] = lowest[state] = visited
                at_pair[state] = system.first_pair[state]
                at_outcome[state] = system.first_outcome[at_pair[state]]
                waiting[n_waiting] = state
                n_waiting += 1
            pair = at_pair[state]
            if pair == system.first_pair[state + 1]:
                if lowest[state] == rank[state]:
                    while component[state] < 0:
                        n_waiting -= 1
                        component[waiting[n_waiting]] = found
                    found += 1
                depth -= 1
            elif not allowed[pair] or at_outcome[state] == system.first_outcome[pair + 1]:
                at_pair[state], at_outcome[state] = pair + 1, system.first_outcome[pair + 1]
            else:
                successor = system.successors[at_outcome[state]]
                if rank[successor] == 0:
                    depth += 1
                    path[depth] = successor
                    continue
                if component[successor] < 0:
                    lowest[state] = min(lowest[state], lowest[successor])
                at_outcome[state] += 1
    return component


def end_components(system: System, inflow: Inflow, allowed: Flags, watch: Watch) -> tuple[Ints, Flags]:
    """The largest sets of states that a policy of allowed pairs can keep touring for ever.

    Returns each state's set, counted from 0, or -1; and the pairs that stay within their set.
    """
    inside, dropped = allowed.copy(), True
    component = np.zeros(system.size, np.int64)
    while dropped and inside.any():
        watch.tick()
        component = components(system, inside)
        dropped = _drop_crossing(system, component, inside)
        _drop_doomed(system, inflow, inside, np.zeros(system.size, np.bool_))
    members = np.zeros(system.size, np.bool_)
    members[inflow.owners[inside]] = True
    numbers = np.full(system.size, -1)
    numbers[members] = np.unique(component[members], return_inverse=True)[1]
    return numbers, inside


@kernel
def _drop_crossing(system: System, component: Ints, allowed: Flags) -> bool:
    dropped = False
    for state in range(len(component)):
        for pair in pairs_of(system, state):
            for outcome in outcomes_of(system, pair):
                if allowed[pair] and component[system.successors[outcome]] != component[state]:
                    allowed[pair], dropped = False, True
    return dropped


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


def safe_pairs(system: System, inflow: Inflow, watch: Watch) -> Flags:
    """The pairs after which some policy is still certain to reach a terminal state."""
    terminal = system.first_pair[1:] == system.first_pair[:-1]
    allowed = np.ones(len(system.rewards), np.bool_)
    while True:
        watch.tick()
        lost = allowed & (approach(system, inflow, allowed, terminal) == NO_PAIR)[inflow.owners]
        if not lost.any():
            return allowed
        allowed &= ~lost
        _drop_doomed(system, inflow, allowed, terminal)


class Arrival:
    """Keeps policies arriving, in a system where some policy is certain to."""

    def __init__(self, system: System) -> None:
        self._system, self._inflow = system, inflow_of(system)
        self._terminal = system.first_pair[1:] == system.first_pair[:-1]
        self._last = approach(system, self._inflow, np.ones(len(system.rewards), np.bool_), self._terminal)

    def mended(self, chosen: Indices) -> Indices:
        """The policy, except that states from which it never arrives act as in the last one that did."""
        allowed = np.zeros(len(self._system.rewards), np.bool_)
        allowed[chosen[~self._terminal]] = True
        arrives = approach(self._system, self._inflow, allowed, self._terminal) != NO_PAIR
        self._last = np.where(arrives, chosen, self._last)
        return self._last.copy()
