"""Where many pairs share their outcomes, as when all orders up to one level do, count those once."""

import math

import numpy as np

from foreplan.solvers.system import NO_PAIR, System, select
from foreplan.support.arrays import Indices, Ints
from foreplan.support.compiled import kernel, prefetch


def with_afterstates(system: System) -> System | None:
    """A smaller system whose first states have the same values, or None if there is little to share.

    Each pair leads to a new state that stands for its outcomes, and each half step takes the root of the
    discount. Rows are matched by a few samples, so the values are only a proposal.
    """
    pairs = len(system.rewards)
    if pairs < 6 * system.size or len(system.successors) < max(6 * pairs, 50_000):
        return None
    most = min(pairs // 4, 3 * system.size)
    kinds, examples = _match_rows(system, system.probabilities.view(np.int64), most)
    if len(examples) == 0:
        return None
    count, states = len(examples), system.size - 1
    shared = select(system, examples, system.first_pair)
    shared.successors[shared.successors == states] += count
    added = np.minimum(np.arange(1, count + 2), count) + pairs
    return system._replace(
        first_pair=np.append(system.first_pair[:-1], added).astype(np.uint32),
        first_outcome=np.append(np.arange(pairs, dtype=np.uint32), shared.first_outcome + np.uint32(pairs)),
        successors=np.append(kinds + np.uint32(states), shared.successors),
        probabilities=np.append(np.ones(pairs), shared.probabilities),
        rewards=np.append(system.rewards, np.zeros(count)),
        discount=math.sqrt(system.discount),
    )


@kernel
def _match_rows(system: System, bits: Ints, most: int) -> tuple[Indices, Indices]:
    """For each pair its kind of row, and a pair of each kind. No pairs, if kinds are too many."""
    pairs, bounds, slots = len(system.rewards), system.first_outcome, 1024
    while slots < 2 * most:
        slots *= 2
    keys, found = np.empty(slots, np.int64), np.full(slots, NO_PAIR)
    kinds, examples, count = np.empty(pairs, np.uint32), np.empty(most, np.uint32), 0
    for pair in range(pairs):
        ahead = bounds[min(pair + 16, pairs)]
        prefetch(system.successors, ahead)
        prefetch(bits, ahead)
        first, last = bounds[pair], bounds[pair + 1] - 1
        key = np.int64(last - first)
        ends = np.int64(system.successors[first]), np.int64(system.successors[last])
        for sample in (ends[0], ends[1], bits[first], bits[last]):
            key = (key ^ sample ^ (key >> 29)) * 0x2545F4914F6CDD1D
        slot = (key >> 32) & (slots - 1)
        while found[slot] != NO_PAIR and keys[slot] != key:
            slot = (slot + 1) & (slots - 1)
        if found[slot] == NO_PAIR:
            # Thousands of rows without one repeat say enough.
            if count == most or count == pair == 20_000:
                return kinds, examples[:0]
            keys[slot], found[slot], examples[count] = key, count, pair
            count += 1
        kinds[pair] = found[slot]
    return kinds, examples[:count]
