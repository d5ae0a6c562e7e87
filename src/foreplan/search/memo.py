"""The values that a forward search has worked out, by state and steps left, in bounded memory.

Unlike the tables of `support.chains`, a full one overwrites the entries that are cheapest to work out again.
"""

from typing import Any

import numpy as np

from foreplan.support.compiled import bare_kernel, inlined_kernel

# `follow` is the tag of the likeliest state after the best action. A free slot has no steps.
ENTRY = np.dtype(
    [("tag", "i8"), ("follow", "i8"), ("value", "f8"), ("action", "i4"), ("steps", "i2"), ("exact", "?")],
    align=True,
)
FEWEST_ENTRIES, MOST_ENTRIES = 2**10, 2**21
_PROBES = 16


@inlined_kernel
def slot_of(memo: Any, tag: int) -> int:
    """Where the tag is, or else a free slot, or else that of the entry that is cheapest to work out again."""
    mask = len(memo) - 1
    cheapest = tag & mask
    for probe in range(_PROBES):
        slot = (tag + probe) & mask
        if memo[slot]["tag"] == tag or memo[slot]["steps"] == 0:
            return slot
        if memo[slot]["steps"] < memo[cheapest]["steps"]:
            cheapest = slot
    return cheapest


@bare_kernel
def move_entries(old: Any, new: Any) -> None:
    for at in range(len(old)):
        if old[at]["steps"]:
            new[slot_of(new, old[at]["tag"])] = old[at]


def line_from(memo: Any, tag: int, most: int) -> list[int]:
    """The best actions from a state on, as far as they are remembered."""
    line: list[int] = []
    while tag and len(line) < most and (entry := memo[slot_of(memo, tag)])["tag"] == tag:
        line.append(int(entry["action"]))
        tag = int(entry["follow"])
    return line
