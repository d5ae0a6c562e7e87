"""The pairs that an agent has tried, packed so that drawing one and replaying it is a single look-up."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foreplan.models.growing import with_room
from foreplan.support.arrays import Flags, Ints
from foreplan.support.compiled import inlined

# `reward` and `after` are those of the last try, made at step `time` and repeated `run` times in a row.
# A pair that is not `varied` is taken to give them every time.
_ENTRY = np.dtype(
    [
        ("reward", "f8"),
        *((name, "i4") for name in ("state", "action", "after", "time", "run")),
        ("changed", "?"),
        ("varied", "?"),
    ],
    align=True,
)
_LASTING = 5  # tries in a row, for a new outcome to have been a change in the world and not chance


class Tried(NamedTuple):
    places: NDArray[np.int32]  # for each pair, one more than the position of its entry, or 0
    entries: NDArray[Any]
    size: Ints  # one number
    chancy: Flags  # one flag: any pair that has changed is taken to be varied

    @classmethod
    def empty(cls, pairs: int, chancy: bool) -> "Tried":
        return cls(np.zeros(pairs, np.int32), np.zeros(0, _ENTRY), np.zeros(1, np.int64), np.array([chancy]))

    def with_room(self, more: int) -> "Tried":
        return self._replace(entries=with_room(self.entries, min(self.size[0] + more, len(self.places))))


@inlined
def enlist(tried: Tried, pair: int, state: int, action: int) -> int:
    """The position of the pair's entry. Until it is tried, it leads back to its state and pays nothing."""
    if tried.places[pair] == 0:
        fresh = tried.entries[tried.size[0]]
        fresh["state"], fresh["action"], fresh["after"] = state, action, state
        tried.size[0] += 1
        tried.places[pair] = tried.size[0]
    return tried.places[pair] - 1  # type: ignore[no-any-return]


@inlined
def note_try(tried: Tried, entry: Any, reward: float, after: int, time: int) -> None:
    """A new outcome replaces the old, until one fails to last."""
    if entry["run"] > 0 and (entry["after"] != after or entry["reward"] != reward):
        if tried.chancy[0] or (entry["changed"] and entry["run"] < _LASTING):
            entry["varied"] = True
        entry["changed"], entry["run"] = True, 0
    entry["reward"], entry["after"], entry["time"] = reward, after, time
    entry["run"] += 1


@inlined
def put_down_to_chance(tried: Tried) -> None:
    """Take every change of outcome, past or future, for chance."""
    tried.chancy[0] = True
    for position in range(tried.size[0]):
        entry = tried.entries[position]
        entry["varied"] = entry["changed"]
