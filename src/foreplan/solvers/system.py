"""A Bellman equation as bare arrays, and the ways to derive one from another."""

from typing import Any, NamedTuple

import numpy as np

from foreplan.core.mdp import MDP
from foreplan.support.arrays import Flags, Floats, Indices
from foreplan.support.compiled import bare_kernel, inlined, kernel, prefetch
from foreplan.support.threads import in_parts

ROUNDOFF = 2.0**-53
NO_PAIR = np.uint32(2**32 - 1)  # what a terminal state chooses


class System(NamedTuple):
    """The arrays of an `MDP`, which keep its promises about rounding. A state without pairs is worth 0.

    The last state is always such a one, so arrays of values are one longer than the model's labels.
    """

    first_pair: Indices
    first_outcome: Indices
    successors: Indices
    probabilities: Floats
    rewards: Floats
    discount: float
    widest: int  # the k in those promises: at least the most outcomes of any pair
    reward_error: float
    ends: bool  # false only if the last state is the one terminal state, and nothing leads to it

    @staticmethod
    def of_arrays(
        first_pair: Indices, outcomes: tuple[Any, Any, Floats], rewards: Floats, discount: float
    ) -> "System":
        """With exact rewards, and episodes that may end. `outcomes` are the next three fields, as in CSR."""
        bounds, successors = (np.asarray(part, np.uint32) for part in outcomes[:2])
        widest = int(np.diff(bounds).max())
        return System(first_pair, bounds, successors, outcomes[2], rewards, discount, widest, 0.0, True)

    @staticmethod
    def of_matrix(matrix: Any, rewards: Floats, discount: float) -> "System":
        """The chain with a state and its one pair for each row of a CSR matrix. A spare state comes last."""
        first_pair = np.append(np.arange(len(rewards) + 1), len(rewards)).astype(np.uint32)
        return System.of_arrays(first_pair, (matrix.indptr, matrix.indices, matrix.data), rewards, discount)

    def matrix(self) -> Any:
        """Of a chain: its probabilities, as a states x states CSR matrix."""
        from scipy.sparse import csr_array

        parts = self.probabilities, self.successors, self.first_outcome[self.first_pair]
        return csr_array(parts, shape=(self.size, self.size))

    def with_room(self, first_pair: Indices, first_outcome: Indices, rewards: Floats) -> "System":
        """For some of this system's pairs, whose outcomes are still to be filled in."""
        count = int(first_outcome[-1])
        return System(
            first_pair, first_outcome, np.zeros(count, np.uint32), np.empty(count), rewards, *self[5:]
        )

    @property
    def size(self) -> int:
        return len(self.first_pair) - 1

    def acting(self) -> Flags:
        """For each state, whether it has pairs."""
        return self.first_pair[1:] > self.first_pair[:-1]

    def owners(self) -> Indices:
        """For each pair, its state."""
        return np.repeat(np.arange(self.size, dtype=np.uint32), np.diff(self.first_pair))

    def rounding(self, size: float) -> float:
        """The most that a computed backup can differ from the exact one on the numbers as typed.

        `size` is the largest value before the backup plus the largest after, which bounds the reward of
        any pair that matters. The reward is off by (2k + 5) u, the probabilities by (k + 3) u, the
        discount by u, and the arithmetic adds (k + 4) u. The last term covers underflow.
        """
        return (4 * self.widest + 16) * ROUNDOFF * size + 1e-300


def system_of(mdp: MDP, discount: float) -> System:
    arrays = mdp.first_pair, mdp.first_outcome, mdp.successors
    widest, ends = 0, False
    for part in in_parts(_survey, mdp.n_states, len(mdp.successors) // 8, *arrays):
        widest, ends = max(widest, part[0]), ends or part[1]
    return System(
        *arrays, mdp.probabilities, mdp.rewards, float(discount), widest, float(mdp.reward_error), ends
    )


@bare_kernel
def _survey(
    first_pair: Indices, first_outcome: Indices, successors: Indices, first: int, last: int
) -> tuple[int, bool]:
    """The most outcomes of a pair, and whether an episode can end."""
    ends, widest, highest = False, np.uint32(0), np.uint32(0)
    for state in range(np.uint64(first), np.uint64(last)):
        ends |= first_pair[state] == first_pair[np.uint64(state + 1)]
    for pair in range(np.uint64(first_pair[first]), np.uint64(first_pair[last])):
        widest = max(widest, np.uint32(first_outcome[np.uint64(pair + 1)] - first_outcome[pair]))
    start, stop = first_outcome[first_pair[first]], first_outcome[first_pair[last]]
    for outcome in range(np.uint64(start), np.uint64(stop)):
        highest = max(highest, successors[outcome])
    return np.int64(widest), ends or highest == len(first_pair) - 2  # type: ignore[return-value]


@inlined
def pairs_of(system: System, state: int) -> range:
    return range(np.uint64(system.first_pair[state]), np.uint64(system.first_pair[np.uint64(state + 1)]))


@inlined
def outcomes_of(system: System, pair: int | np.uint32) -> range:
    return range(np.uint64(system.first_outcome[pair]), np.uint64(system.first_outcome[np.uint64(pair + 1)]))


@inlined
def prefetch_outcomes(system: System, pair: int) -> None:
    if pair != NO_PAIR:
        first = system.first_outcome[pair]
        prefetch(system.successors, first)
        prefetch(system.successors, first + 12)
        prefetch(system.probabilities, first)
        prefetch(system.probabilities, first + 6)
        prefetch(system.probabilities, first + 12)


def select(system: System, pairs: Indices, first_pair: Indices, rename: Indices | None = None) -> System:
    """The system in which state s owns `pairs[first_pair[s]:first_pair[s + 1]]` of this one.

    `rename` gives the new number of each successor.
    """
    selected = system.with_room(first_pair, *_selected_pairs(system, pairs))
    in_parts(_copy_outcomes, len(pairs), len(selected.successors), system, selected, pairs, rename)
    return selected


@kernel
def _selected_pairs(system: System, pairs: Indices) -> tuple[Indices, Floats]:
    first_outcome, rewards = np.empty(len(pairs) + 1, np.uint32), np.empty(len(pairs))
    first_outcome[0] = count = 0
    for position, pair in enumerate(pairs):
        count += system.first_outcome[pair + 1] - system.first_outcome[pair]
        first_outcome[position + 1], rewards[position] = count, system.rewards[pair]
    return first_outcome, rewards


@bare_kernel
def _copy_outcomes(
    system: System, selected: System, pairs: Indices, rename: Indices | None, first: int, last: int
) -> None:
    target = np.uint64(selected.first_outcome[first])
    for position in range(first, last):
        if position + 24 < last:
            prefetch(system.first_outcome, pairs[position + 24])
            prefetch_outcomes(system, pairs[position + 12])
        outcome = np.uint64(system.first_outcome[pairs[position]])
        while target < selected.first_outcome[position + 1]:
            successor = system.successors[outcome]
            selected.successors[target] = successor if rename is None else rename[successor]
            selected.probabilities[target] = system.probabilities[outcome]
            target, outcome = target + np.uint64(1), outcome + np.uint64(1)


def positions(flags: Flags) -> Indices:
    return np.flatnonzero(flags).astype(np.uint32)


def restricted(system: System, pairs: Indices) -> System:
    """The system with only these pairs, given in rising order."""
    return select(system, pairs, np.searchsorted(pairs, system.first_pair).astype(np.uint32))


def chain_of(system: System, chosen: Indices) -> System:
    """The system in which each state has only its chosen pair."""
    return restricted(system, chosen[chosen != NO_PAIR])


def renumbered(system: System, order: Indices) -> System:
    """The same system with state `order[i]` as state i."""
    return select(system, *_pairs_in_order(system, order))


@kernel
def _pairs_in_order(system: System, order: Indices) -> tuple[Indices, Indices, Indices]:
    pairs, rename = np.empty(len(system.rewards), np.uint32), np.empty(len(order), np.uint32)
    first_pair = np.empty(len(order) + 1, np.uint32)
    first_pair[0] = count = 0
    for position, state in enumerate(order):
        for pair in pairs_of(system, state):
            pairs[count] = pair
            count += 1
        first_pair[position + 1], rename[state] = count, position
    return pairs, first_pair, rename


def mixture(system: System, weights: Floats) -> System:
    """The chain of the policy that takes each pair with the given probability."""
    pairs = positions(weights != 0)
    taken, weights = restricted(system, pairs), weights[pairs]
    counts = np.diff(taken.first_pair)
    most = int(counts.max())
    if most <= 1:
        return taken
    firsts = np.append(taken.first_pair[:-1][counts > 0], np.uint32(len(pairs)))
    first_outcome = taken.first_outcome[firsts]
    taken.probabilities[:] *= np.repeat(weights, np.diff(taken.first_outcome))
    terms = weights * taken.rewards
    rewards, sizes = np.add.reduceat(terms, firsts[:-1]), np.add.reduceat(np.abs(terms), firsts[:-1])
    errors = (2 * system.widest + 2 * most + 10) * ROUNDOFF * sizes
    # Rewards that cancel as typed must give exactly 0, or a free loop would seem to pay.
    rewards[np.abs(rewards) <= errors] = 0.0
    return taken._replace(
        first_pair=np.append(0, np.cumsum(counts > 0)).astype(np.uint32),
        first_outcome=first_outcome,
        rewards=rewards,
        widest=max(int(np.diff(first_outcome).max()), system.widest + most + 4),
        reward_error=system.reward_error + 2 * float(errors[np.abs(rewards) != sizes].max(initial=0)),
    )
