"""Copies of a Gymnasium environment that share nothing with it, and draw all their chance from our dice."""

import copy
import dis
import io
import pickle
import random
import sys
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import EzPickle

from foreplan.adapters.gymnasium_model import is_built_in_table, is_transparent, name_of, wrappers_of
from foreplan.core.plain_simulator import GENERATORS
from foreplan.support.errors import InputError
from foreplan.support.hashing import key_of
from foreplan.support.random import words_of

_CONTAINERS = (list, dict, set, np.ndarray)
_PLAIN = frozenset({int, float, bool, str, bytes, tuple, list, dict, type(None)})


def layers_of(env: Any) -> list[Any]:
    return [*wrappers_of(env), env.unwrapped]


def _users_classes(layer: Any) -> list[type]:
    libraries = ("gymnasium", "builtins", "typing", "abc", "foreplan")
    return [kind for kind in type(layer).__mro__ if kind.__module__.partition(".")[0] not in libraries]


def _is_left_out(value: Any) -> bool:
    """Wrappers that only limit, check, restart or record. One that just adds methods may hold a mask."""
    if not isinstance(value, gymnasium.Wrapper):
        return False
    restarts = type(value).step is gymnasium.wrappers.Autoreset.step
    return restarts or (is_transparent(value) and type(value).step is not gymnasium.Wrapper.step)


def _captured(function: FunctionType) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or ()]


def _globals_used(function: FunctionType) -> list[Any]:
    steps = dis.get_instructions(function)
    return [function.__globals__.get(step.argval) for step in steps if step.opname == "LOAD_GLOBAL"]


class _Blank:
    """Makes the same function with empty cells."""

    def __init__(self, function: FunctionType) -> None:
        self._function = function

    def __call__(self) -> FunctionType:
        old = self._function
        cells = tuple(CellType() for _ in old.__closure__ or ())
        new = FunctionType(old.__code__, old.__globals__, old.__name__, old.__defaults__, cells)
        new.__kwdefaults__ = old.__kwdefaults__
        return new


def _fill(function: FunctionType, values: list[Any]) -> None:
    for cell, value in zip(function.__closure__ or (), values, strict=True):
        cell.cell_contents = value


def _itself(value: Any) -> Any:
    return value


class _Random(random.Random):
    dice: np.random.Generator

    def seed(self, *_: Any, **__: Any) -> None:
        """The dice are the searcher's to seed."""

    def random(self) -> float:
        self.gauss_next = None
        return self.dice.random()

    def getrandbits(self, count: int, /) -> int:
        return int.from_bytes(self.dice.bytes(count // 8 + 1)) % (1 << count)


class _RandomState(np.random.RandomState):
    def seed(self, *_: Any, **__: Any) -> None:
        """The dice are the searcher's to seed."""


class _Writer(pickle.Pickler):
    """Leaves out what all copies share, and puts it in `shared`."""

    def __init__(self, file: io.BytesIO, dice: np.random.Generator, inner: Any) -> None:
        super().__init__(file, -1)
        self.shared: list[Any] = []
        self._dice, self._known = dice, {}
        if is_built_in_table(inner):
            self._known = {id(part): part for part in (inner.phases, inner._worlds, inner._masks)}
            self._known[id(inner._rng)] = words_of(dice)
        elif type(inner).step.__module__.startswith("gymnasium.envs.toy_text") and hasattr(inner, "P"):
            self._known = {id(inner.P): inner.P}

    def persistent_id(self, value: Any) -> int | None:
        if id(value) in self._known:
            self.shared.append(self._known[id(value)])
        elif type(value) in _PLAIN or (stand_in := self._stand_in(value)) is NotImplemented:
            return None
        else:
            self.shared.append(stand_in)
        return len(self.shared) - 1

    def _stand_in(self, value: Any) -> Any:
        dice = self._dice
        if isinstance(value, np.random.Generator):
            return dice
        if isinstance(value, np.random.BitGenerator):
            return dice.bit_generator
        if isinstance(value, np.random.RandomState):
            return _RandomState(dice.bit_generator)
        if isinstance(value, random.Random):
            twin = _Random()
            twin.dice = dice
            return twin
        if isinstance(value, gymnasium.Space):
            return value if value._np_random is dice else self._space(value)
        if isinstance(value, FunctionType):
            if any(isinstance(each, gymnasium.Env) for each in _globals_used(value)):
                raise TypeError(f"through a global, {value.__qualname__} would still act on the original")
            holds_state = any(isinstance(each, (gymnasium.Env, *_CONTAINERS)) for each in _captured(value))
            return NotImplemented if holds_state else value
        if isinstance(value, type | _Blank | ModuleType | EnvSpec | np.dtype):
            return value
        return None if type(value).__module__.startswith("pygame") else NotImplemented

    def _space(self, space: Any) -> Any:
        parts: dict[int, Any] = {}
        space = copy.deepcopy(space, parts)
        for part in parts.values():
            if isinstance(part, gymnasium.Space):
                part._np_random = self._dice
        return space

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, FunctionType):  # a closure, which gets copies of what it holds
            return _Blank(value), (), _captured(value), None, None, _fill
        return (_itself, (value.env,)) if _is_left_out(value) else NotImplemented


class Snapshot:
    """Each call makes a copy of `env` as it was. Writing it down is the slow half, and is done once."""

    def __init__(self, env: Any, dice: np.random.Generator) -> None:
        file = io.BytesIO()
        writer = _Writer(file, dice, env.unwrapped)
        try:
            writer.dump(env)
        except (TypeError, ValueError, RuntimeError, pickle.PicklingError) as error:
            raise unfaithful(env, str(error)) from None
        self.written, self._find = file.getvalue(), writer.shared.__getitem__

    def __call__(self) -> Any:
        reader = pickle.Unpickler(io.BytesIO(self.written))
        reader.persistent_load = self._find  # type: ignore[method-assign]
        return reader.load()


def unfaithful(env: Any, cause: str) -> InputError:
    return InputError(
        f"{name_of(env)} cannot be copied faithfully, and a search works on copies: {cause}. "
        "Write a simulator with start, actions and step, or learn a model with foreplan.train"
    )


def detached(env: Any, dice: np.random.Generator) -> Snapshot:
    """A snapshot of the user's own environment. Its copies do not render, record or keep a time limit."""
    kept = [layer for layer in layers_of(env) if not _is_left_out(layer)]
    if any(
        isinstance(layer, EzPickle) and type(layer).__setstate__ is EzPickle.__setstate__ for layer in kept
    ):
        raise unfaithful(env, "with EzPickle a copy comes back in its initial state")
    twin = Snapshot(env, dice)()
    for layer, copied in zip(kept, layers_of(twin), strict=True):
        if copied is layer:
            raise unfaithful(env, "its copy is the environment itself")
        for kind in _users_classes(layer):
            if {"__getstate__", "__setstate__", "__reduce__", "__reduce_ex__"} & vars(kind).keys():
                _refuse_losses(layer, copied)
            for name, value in vars(kind).items():  # what the class holds, all instances would change
                if isinstance(value, _CONTAINERS) and name[:2] != "__" and getattr(copied, name) is value:
                    setattr(copied, name, value)
    try:
        if twin.unwrapped.render_mode is not None:
            twin.unwrapped.render_mode = None
    except AttributeError:
        if twin.unwrapped.render_mode == "human":
            raise unfaithful(env, 'its render_mode "human" cannot be switched off') from None
    twin.unwrapped.np_random = dice
    return Snapshot(twin, dice)


def _refuse_losses(layer: Any, copied: Any) -> None:
    for name, value in vars(layer).items():
        is_data = isinstance(value, (*_CONTAINERS, tuple, int, float, str, np.generic))
        if is_data and key_of(value) != key_of(getattr(copied, name, None)):
            raise unfaithful(layer, f"its attribute {name} comes back changed")


def outside_generators(env: Any) -> list[Any]:
    """Those that copies would share with the original: global ones, and those of classes and closures."""
    found: list[Any] = [np.random.random.__self__, random.random.__self__]  # type: ignore[attr-defined]
    for layer in layers_of(env):
        for kind in _users_classes(layer):
            found += [
                *vars(kind).values(),
                *getattr(sys.modules.get(kind.__module__), "__dict__", {}).values(),
            ]
        held = [
            *vars(layer).values(),
            *(each for kind in _users_classes(layer) for each in vars(kind).values()),
        ]
        for function in held:
            if isinstance(function, FunctionType):
                found += [*_captured(function), *_globals_used(function)]
    generators = (
        each.bit_generator if isinstance(each, np.random.Generator) else each
        for each in found
        if isinstance(each, GENERATORS) and not isinstance(each, random.SystemRandom)
    )
    return list({id(each): each for each in generators}.values())


def state_of(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    return (
        generator.get_state(legacy=False) if isinstance(generator, np.random.RandomState) else generator.state
    )


def restore(generator: Any, state: Any) -> None:
    if isinstance(generator, random.Random):
        generator.setstate(state)
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    else:
        generator.state = state


def borrowing(generators: list[Any], dice: np.random.Generator, call: Callable[[], Any]) -> Any:
    """Call with these generators seeded from the dice, and then put them back as they were."""
    states = list(map(state_of, generators))
    try:
        for generator in generators:
            seed = int(dice.random() * 2**32)
            if isinstance(generator, np.random.BitGenerator):
                generator.state = type(generator)(seed).state
            else:
                generator.seed(seed)
        return call()
    finally:
        for generator, state in zip(generators, states, strict=True):
            restore(generator, state)
