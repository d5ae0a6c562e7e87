"""The memories of TD search and Dyna-2: weights over features, or over a table of the pairs tried."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foreplan.core.features import Features
from foreplan.learning.linear import Linear, end_episode
from foreplan.support.arrays import Ints
from foreplan.support.chains import NONE, Slots, enlist, find, new_slots, rehash
from foreplan.support.compiled import inlined_kernel
from foreplan.support.hashing import mix

ABSENT, TABLE, FEATURES = range(3)
MOST_PAIRS = 2**23  # in a table, which then takes about 400 MB

_ENTRY = np.dtype([("key", "i8"), ("next", "i4"), ("tries", "f4")])


class Memory(NamedTuple):
    linear: Linear
    entries: NDArray[Any]  # of a table; the entry's place is its feature
    slots: Slots
    size: Ints  # one number: the entries in use
    kind: int
    lasting: bool


def new_memory(
    kind: int,
    features: Features | None = None,
    *,
    fading: float = 0.0,
    step_size: float | None = None,
    bound: float = 0.0,
    lasting: bool = False,
    eager: bool = False,
) -> Memory:
    """Its room is reserved at once, but the system gives only the pages that come to be used."""
    pairs = MOST_PAIRS if kind == TABLE else 1
    rows, active = (features.total, features.most_active) if features and kind == FEATURES else (pairs, 1)
    linear = Linear.empty((rows, 1), active, fading, step_size, bound, shared=kind == FEATURES, eager=eager)
    return Memory(linear, np.empty(pairs, _ENTRY), new_slots(2**10), np.zeros(1, np.int64), kind, lasting)


def emptied(memory: Memory) -> Memory:
    linear = memory.linear
    end_episode(linear, False, 0.0)
    if memory.kind == TABLE:  # `look_up` clears each entry that it takes
        return memory._replace(slots=new_slots(2**10), size=np.zeros(1, np.int64))
    shape = linear.weights.shape
    return memory._replace(linear=linear._replace(weights=np.zeros(shape), visits=np.zeros(shape)))


def with_slots(memory: Memory) -> Memory:
    if (size := int(memory.size[0])) <= len(memory.slots):
        return memory
    memory = memory._replace(slots=new_slots(size))
    rehash(memory.entries, memory.slots, 0, size)
    return memory


@inlined_kernel
def look_up(memory: Memory, key: int, action: int, takes: bool) -> float:
    """Make a pair's entry the active feature, and return how often the pair was taken before now.

    That is 0 if it has no entry. If it `takes` the action, it gets one; -1 says that there was no room.
    """
    key = mix(key, action)
    at = find(memory.entries, memory.slots, key)
    if at == NONE:
        at = memory.size[0]
        if not takes or at == len(memory.entries):
            return -1.0 if takes else 0.0
        memory.entries[at]["key"], memory.entries[at]["tries"] = key, 0.0
        memory.linear.weights[at, 0] = memory.linear.visits[at, 0] = 0.0
        enlist(memory.entries, memory.slots, at)
        memory.size[0] += 1
    memory.linear.rows[0], tries = at, np.float64(memory.entries[at]["tries"])
    memory.entries[at]["tries"] = tries + takes
    return tries
