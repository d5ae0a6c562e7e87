"""Compiled engines: the methods that they get unless they bring their own, and the problem around one."""

from collections.abc import Collection
from typing import Any, TypeVar

import numpy as np

from foreplan.core.simulator import ENGINE_METHODS, Kit, Problem
from foreplan.support.arrays import Floats, Ints
from foreplan.support.compiled import add_method, inlined_kernel, users_kernel
from foreplan.support.hashing import key_of
from foreplan.support.random import Rng, below, words_of

Class = TypeVar("Class", bound=type)


class _Defaults:
    def side(self: Any, state: Any) -> int:
        return 1

    def state_key(self: Any, state: Any) -> int:
        return key_of(state)

    def fill_sensible(self: Any, state: Any, out: Ints) -> int:
        return self.fill_actions(state, out)  # type: ignore[no-any-return]

    def draw_action(self: Any, state: Any, kit: Kit) -> int:
        count = self.fill_actions(state, kit.actions)
        return kit.actions[below(kit.rng, count)] if count else -1

    def fill_prior(self: Any, state: Any, actions: Ints, count: int, out: Floats) -> None:
        for at in range(count):
            out[at] = 1.0

    def leaf_value(self: Any, state: Any) -> float:
        return 0.0

    def count_outcomes(self: Any, state: Any, action: int) -> int:
        return 1

    def outcome(self: Any, state: Any, action: int, which: int, dice: Any) -> tuple[float, Any, float, bool]:
        after, reward, done = self.advance(state, action, dice)
        return 1.0, after, reward, done


_DEFAULTS = {
    name: inlined_kernel(method) for name, method in vars(_Defaults).items() if name in ENGINE_METHODS
}


def _fork(self: Any, state: Any) -> Any:
    return state.copy() if isinstance(state, np.ndarray) else state


def engine(owner: Class, users: Collection[str] = ()) -> Class:
    """Make a named tuple an `Engine`. It needs `fill_actions` and `advance`; its other methods stay Python.

    The methods named in `users` call a user's code, which may make arrays.
    """
    owner.fork = _fork  # type: ignore[attr-defined]
    for name in set(ENGINE_METHODS) - {"fork"}:
        make = users_kernel if name in users else inlined_kernel
        setattr(owner, name, make(vars(owner)[name]) if name in vars(owner) else _DEFAULTS[name])
        add_method(owner, name, getattr(owner, name))
    return owner


class EngineProblem(Problem):
    """One of our own engines, whose chance comes from our own generator."""

    compiled = True

    def _dice(self, generator: np.random.Generator) -> tuple[Any, Rng]:
        words = words_of(generator).copy()
        return words, words
