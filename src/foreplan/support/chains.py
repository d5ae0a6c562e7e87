"""A hash table over records with the fields `key` and `next`. `slots` holds the head of each chain."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foreplan.support.compiled import bare_kernel, inlined

Slots = NDArray[np.int32]

NONE = -1


def new_slots(records: int) -> Slots:
    """Enough for so many. With fewer, the table is slower, and still right."""
    return np.full(2 << int(records).bit_length(), NONE, np.int32)


@inlined
def _slot(slots: Slots, key: int) -> np.uint64:
    scattered = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
    return scattered & np.uint64(len(slots) - 1)


@inlined
def enlist(records: NDArray[Any], slots: Slots, at: int) -> None:
    record = records[np.uint64(at)]
    slot = _slot(slots, record["key"])
    record["next"], slots[slot] = slots[slot], at


@inlined
def find(records: NDArray[Any], slots: Slots, key: int) -> int:
    """The latest record with the key, or NONE."""
    at = np.int64(slots[_slot(slots, key)])
    while at != NONE and records[np.uint64(at)]["key"] != key:
        at = np.int64(records[np.uint64(at)]["next"])
    return at  # type: ignore[return-value]


@bare_kernel
def rehash(records: NDArray[Any], slots: Slots, first: int, last: int) -> None:
    """Enlist these records in empty slots, but for those that are their own `next`."""
    for at in range(first, last):
        if records[at]["next"] != at:
            enlist(records, slots, at)
