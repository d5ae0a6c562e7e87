"""64-bit keys for states. Two of a million different states share one with a chance of about 3 in 10**8."""

import marshal
from typing import Any

import numpy as np

from foreplan.support.compiled import by_kind, inlined, literal_unroll


@inlined
def mix(key: int, more: int) -> int:
    """A key for the pair, by the finaliser of SplitMix64."""
    word = np.uint64(key) * np.uint64(0xD1342543DE82EF95) + np.uint64(more) + np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(word ^ (word >> np.uint64(31)))  # type: ignore[return-value]


def key_of(state: Any) -> int:
    """By content. Python's own hash will not do: it is the same for -1 and -2, and lists have none.

    In a kernel it takes numbers, arrays, and tuples of those, and gives other keys than in Python.
    """
    try:
        return hash(marshal.dumps(state, 2))  # later versions record which objects are shared
    except ValueError:
        return hash(marshal.dumps(_plain(state), 2))


def _plain(value: Any) -> Any:
    """The same content in the built-in types that marshal takes."""
    if value is None or type(value) in (int, float, str, bytes, bool):
        return value
    if isinstance(value, tuple | list):
        return [_plain(part) for part in value]
    if isinstance(value, set | frozenset):
        return sorted(map(key_of, value))
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, type) or (callable(value) and hasattr(value, "__qualname__")):
        return id(value)
    if isinstance(value, dict):
        return sorted(map(key_of, value.items()))
    # What pickle would store: the class, its arguments, its attributes and its items.
    reduced = value.__reduce_ex__(4)
    return _plain(
        reduced if isinstance(reduced, str) else [*reduced[1:3], *(list(part or ()) for part in reduced[3:5])]
    )


def _of_array(state: Any) -> int:
    key = 0
    for part in state.flat:
        key = mix(key, key_of(part))
    return key


def _of_tuple(state: Any) -> int:
    key = 0
    for part in literal_unroll(state):
        key = mix(key, key_of(part))
    return key


by_kind(
    key_of,
    array=_of_array,
    tuple=_of_tuple,
    float=lambda state: mix(1, np.float64(state + 0.0).view(np.int64)),  # type: ignore[arg-type]
    other=lambda state: mix(0, np.int64(state)),  # type: ignore[arg-type]
)
