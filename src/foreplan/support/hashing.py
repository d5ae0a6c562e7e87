"""64-bit keys for states. Two of a million different states share one with a chance of about 3 in 10**8."""

import marshal
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from foreplan.support.compiled import by_kind, inlined_kernel, literal_unroll

_SIMPLE = frozenset({int, float, str, bytes, bool, type(None)})


@inlined_kernel
def mix(key: int, more: int) -> int:
    """A key for the pair, by the finaliser of SplitMix64."""
    word = np.uint64(np.int64(key)) * np.uint64(0xD1342543DE82EF95) + np.uint64(np.int64(more))
    word += np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(word ^ (word >> np.uint64(31)))  # type: ignore[return-value]


def key_of(state: Any) -> int:
    """By content. Python's own hash will not do: it is the same for -1 and -2, and lists have none.

    In a kernel it takes numbers, arrays, and tuples of those, and gives other keys than in Python.
    """
    return hash(_bytes(content_of(state)))


def _bytes(content: Any) -> bytes:
    return marshal.dumps(content, 2)  # later versions record which objects are shared


def _raw(array: Any) -> Any:
    return [array.dtype.char, list(array.shape), array.tobytes()]


def content_of(value: Any, read_array: Callable[[Any], Any] = _raw, path: tuple[int, ...] = ()) -> Any:
    """As nested lists of numbers and text, alike for any copy, whatever the order of its dicts and sets."""
    if type(value) in _SIMPLE:
        return value
    if isinstance(value, tuple | list) and _SIMPLE.issuperset(map(type, value)):
        return list(value)
    if isinstance(value, np.generic):
        return content_of(value.item()) if value.dtype.char not in "gG" else repr(value)
    if isinstance(value, type | FunctionType | ModuleType):
        return id(value)
    if id(value) in path:  # it holds itself, as when a piece knows its board
        return ["back", path.index(id(value))]
    path = (*path, id(value))
    if isinstance(value, tuple | list):
        return [content_of(part, read_array, path) for part in value]
    if isinstance(value, np.ndarray):
        return content_of(value.tolist() if value.dtype.hasobject else read_array(value), read_array, path)
    if isinstance(value, set | frozenset) or type(value) is dict:
        parts = value.items() if isinstance(value, dict) else value
        return sorted((content_of(part, read_array, path) for part in parts), key=_bytes)
    # What pickle would store: the class, its arguments, its attributes and its items.
    reduced = value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return reduced
    stored = [id(type(value)), *reduced[1:3], *(list(part or ()) for part in reduced[3:5])]
    return content_of(stored, read_array, path)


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
