"""Number the members of Gymnasium's discrete spaces."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from gymnasium import spaces

from foreplan.core.labels import Labels
from foreplan.core.vectors import vector_of
from foreplan.support.arrays import Floats
from foreplan.support.errors import InputError

MOST_MEMBERS = 10_000_000


class Numbering:
    """A `Discrete` member's label is its integer. Any other's is the flat tuple of its integers."""

    def __init__(self, space: Any, kind: str) -> None:
        """`kind` is "observation" or "action"."""
        self.space, self._kind = space, kind
        self._ranges = _ranges(space, space, kind)
        if (size := math.prod(map(len, self._ranges))) > MOST_MEMBERS:
            raise InputError(f"the {kind} space {space} has {size:,} members; a table holds {MOST_MEMBERS:,}")
        self._single = self._ranges[0] if isinstance(space, spaces.Discrete) else None
        members: Sequence[Any] = list(product(*self._ranges)) if self._single is None else self._single
        self.labels = Labels(members, "state" if kind == "observation" else kind)
        self._known: dict[Any, int] = {}

    def position(self, member: Any) -> int:
        key = tuple(member.ravel().tolist()) if type(member) is np.ndarray else member
        try:
            return self._known[key]
        except KeyError:
            return self._known.setdefault(key, self._find(member))
        except TypeError:  # a list, or a tuple with arrays in it
            return self._find(member)

    def _find(self, member: Any) -> int:
        parts, position = _flat(member), 0
        if len(parts) == len(self._ranges) and all(
            isinstance(part, int | float) and allowed.start <= part < allowed.stop and part == int(part)
            for part, allowed in zip(parts, self._ranges, strict=True)
        ):
            for part, allowed in zip(parts, self._ranges, strict=True):
                position = position * len(allowed) + int(part) - allowed.start
            return position
        raise InputError(f"the {self._kind} {member!r} is outside the {self._kind} space {self.space}")

    def member(self, position: int) -> Any:
        label = self.labels[position]
        return label if self._single is not None else _nested(self.space, list(label))


def mask_flags(mask: Any, count: int, observation: Any) -> Any:
    """An action mask as a flag for each of the `count` numbered actions."""
    if isinstance(mask, tuple) and isinstance(mask[0], np.ndarray):  # one for each part of the action
        parts, mask = mask, np.ones((), np.bool_)
        for part in parts:
            mask = np.multiply.outer(mask, part != 0)
    flags = np.asarray(mask).ravel() != 0
    if len(flags) != count:
        raise InputError(
            f"the action mask at observation {observation!r} has {len(flags)} entries, "
            f"but there are {count} actions"
        )
    return flags


def _ranges(space: Any, whole: Any, kind: str) -> list[range]:
    if isinstance(space, spaces.Discrete):
        return [range(int(space.start), int(space.start + space.n))]
    if isinstance(space, spaces.MultiDiscrete):
        return [
            range(int(start), int(start + n))
            for start, n in zip(space.start.flat, space.nvec.flat, strict=True)
        ]
    if isinstance(space, spaces.MultiBinary):
        return [range(2)] * math.prod(space.shape)
    if isinstance(space, spaces.Tuple):
        return [each for part in space for each in _ranges(part, whole, kind)]
    if kind == "action" and isinstance(space, spaces.Box):
        raise InputError(
            f"the action space {whole} is continuous; choose a few actions, as with "
            "gymnasium.wrappers.DiscretizeAction(env, bins=5)"
        )
    raise InputError(
        f"the {kind} space {whole} is not supported; agents need Discrete, MultiDiscrete, MultiBinary or "
        "a Tuple of them. A wrapper can turn a Dict into a Tuple, or cut a Box into bins"
    )


def _flat(member: Any) -> list[Any]:
    if isinstance(member, tuple | list):
        return [each for part in member for each in _flat(part)]
    return list(member.ravel().tolist()) if isinstance(member, np.ndarray | np.generic) else [member]


def _nested(space: Any, parts: list[int]) -> Any:
    """Takes what it uses off the front of `parts`."""
    if isinstance(space, spaces.Tuple):
        return tuple(_nested(part, parts) for part in space)
    if isinstance(space, spaces.Discrete):
        return parts.pop(0)
    return np.array([parts.pop(0) for _ in range(math.prod(space.shape))], space.dtype).reshape(space.shape)


def is_measured(space: Any) -> bool:
    """Whether no table can hold its members."""
    return isinstance(space, spaces.Box | spaces.Dict) or (
        isinstance(space, spaces.Tuple) and any(map(is_measured, space))
    )


def bounds_of(space: Any) -> tuple[Floats, Floats]:
    """In the order of `vector_of`."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = space if isinstance(space, spaces.Tuple) else [space[name] for name in sorted(space.keys())]
        lows, highs = zip(*map(bounds_of, parts), strict=True)
        return np.concatenate(lows), np.concatenate(highs)
    if isinstance(space, spaces.Box):
        return vector_of(space.low), vector_of(space.high)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        return vector_of(space.start), vector_of(space.start + counts - 1)
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape).ravel(), np.ones(space.shape).ravel()
    raise InputError(f"the observation space {space} is not supported; a wrapper can turn it into a Box")
