"""Try out copies of an environment: is a search on them honest, and what does one show of its present?"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from foreplan.adapters.gymnasium_copies import (
    Snapshot,
    borrowing,
    detached,
    outside_generators,
    state_of,
    unfaithful,
)
from foreplan.adapters.gymnasium_model import name_of
from foreplan.adapters.gymnasium_steps import UNKNOWN, Copy, Stepper, plain
from foreplan.support.errors import InputError
from foreplan.support.hashing import key_of

_RESETS, _VISITS, _EPISODE = 48, 96, 24
_STEPS_TO_COMPARE = 2_000  # in all, for each of the three questions
_TELLING = re.compile("obs|_ob$|mask|info|legal|valid|allowed|^_?(get_)?state$")  # methods worth a call


def hidden_state(env: Any, sign: str) -> InputError:
    return InputError(
        f"{name_of(env)} has hidden random state: {sign}. A search on copies would see it. Put it in the "
        "observation, or draw it in the step that reveals it, or learn by acting with foreplan.train"
    )


class Trial:
    """Plays at random on copies. It can find a fault, but cannot prove that there is none."""

    def __init__(self, env: Any, stepper: Stepper) -> None:
        self._env, self._stepper = env, stepper
        self._dice, self._rng = np.random.Generator(np.random.SFC64(0)), np.random.default_rng(0)
        self._left = dict.fromkeys(("copies", "secrets", "memory"), _STEPS_TO_COMPARE)
        self._live: list[Copy] = []
        self._over: list[Copy] = []
        self.remembers = False  # the same observation, reached in another way, has another future
        outside = outside_generators(env)
        borrowing(outside, self._dice, partial(self._find_borrowed, outside))
        borrowing(outside, self._dice, self._examine)

    def _find_borrowed(self, outside: list[Any]) -> None:
        before = [key_of(state_of(each)) for each in outside]
        fresh = detached(self._env, self._dice)
        for _ in range(8):
            self._future(self._stepper.reset(fresh(), self._dice), int(self._rng.integers(2**31)), 64)
        self._stepper.borrowed = [
            each for each, key in zip(outside, before, strict=True) if key_of(state_of(each)) != key
        ]

    def _examine(self) -> None:
        fresh, firsts = detached(self._env, self._dice), {}  # type: ignore[var-annotated]
        starts = [self._stepper.reset(fresh(), self._dice) for _ in range(_RESETS)]
        if self._differ(starts[0], starts[0], "copies", 2):
            raise unfaithful(
                self._env,
                "two copies, given the same seed and actions, gave different results, so they share "
                "something that changes, or draw from a generator that cannot be seeded",
            )
        for start in starts:
            self._refuse_secrets(firsts.setdefault(_seen(start), start), start)
        for start in starts:
            if len(self._live) < _VISITS:
                self._walk(start, firsts)
        self._live += starts
        self._observation = self._reader(lambda found, copy: plain(found) == plain(copy.observation))
        self._legal = self._reader(lambda found, copy: self._as_legal(found) == copy.legal)

    def _walk(self, copy: Copy, firsts: dict[int, Copy]) -> None:
        """Take each step twice, with different chance."""
        for _ in range(_EPISODE):
            if not copy.legal:
                break
            action = copy.legal[self._rng.integers(len(copy.legal))]
            (copy, reward, _), (other, same, _) = (
                self._stepper.step(self._fork(copy), action, self._dice) for _ in range(2)
            )
            (self._live if copy.legal else self._over).append(copy)
            if copy.legal and reward == same and _seen(copy) == _seen(other):
                self._refuse_secrets(copy, other)
            if copy.legal and (first := firsts.setdefault(_seen(copy), copy)) is not copy:
                self.remembers = self.remembers or self._differ(first, copy, "memory", 1)

    def _refuse_secrets(self, one: Copy, other: Copy) -> None:
        alike = (
            one is other or Snapshot(one.env, self._dice).written == Snapshot(other.env, self._dice).written
        )
        if not alike and self._differ(one, other, "secrets", 4):
            raise hidden_state(
                self._env,
                f"two copies that had shown the same, up to the observation {one.observation!r}, gave "
                "different results for the same seed and actions",
            )

    def _differ(self, one: Copy, other: Copy, question: str, times: int) -> bool:
        for seed in self._rng.integers(2**31, size=times).tolist():
            if self._left[question] > 0:
                future = self._future(self._fork(one), seed, 100)
                self._left[question] -= 2 * len(future) + 8
                if future != self._future(self._fork(other), seed, 100):
                    return True
        return False

    def _fork(self, copy: Copy) -> Copy:
        return replace(copy, env=Snapshot(copy.env, self._dice)())

    def _future(self, copy: Copy, seed: int, steps: int) -> list[tuple[int, float]]:
        self._dice.bit_generator.state = np.random.SFC64(seed).state
        future: list[tuple[int, float]] = []
        while copy.legal and len(future) < steps:
            action = copy.legal[int(self._dice.random() * len(copy.legal))]
            _, reward, _ = self._stepper.step(copy, action, self._dice)
            future.append((_seen(copy), reward))
        return future

    def _reader(self, fits: Callable[[Any, Copy], bool]) -> Callable[[Any], Any] | None:
        """An attribute or method of the environment that gave the right answer in every state tried."""
        inner = self._live[0].env.unwrapped
        methods = [name for name in dir(type(inner)) if _TELLING.search(name) and name[:2] != "__"]
        for name in [*vars(inner), *methods]:
            if name in methods or not callable(getattr(inner, name)):
                for form in (_as_it_is, _in_space, _of_state):
                    read = partial(form, name)
                    try:
                        tried = (self._fork(copy) if name in methods else copy for copy in self._live)
                        if all(fits(read(copy.env), copy) for copy in tried):
                            return read
                    except Exception:  # a guess at the user's code, which may fail in any way
                        continue
        return None

    def _as_legal(self, found: Any) -> list[int]:
        return self._stepper.allowed(found["action_mask"] if isinstance(found, dict) else found, None)

    def observation(self, env: Any) -> Any:
        return UNKNOWN if self._observation is None else self._observation(env)

    def legal(self, env: Any) -> list[int] | None:
        return None if self._legal is None else self._as_legal(self._legal(env))

    def is_idle(self, env: Any) -> bool:
        """Whether an attribute looks as it did only before a reset, or only after the end of an episode."""
        now, live = vars(env.unwrapped), [vars(copy.env.unwrapped) for copy in self._live]
        for name, usual in live[0].items():
            if re.search("seed|random|rng|render_mode", name):  # a reset need not be given a seed
                continue
            if now.get(name) is None and all(each.get(name) is not None for each in live):
                return True
            if usual is None or isinstance(usual, bool | np.bool_):
                ended = [vars(copy.env.unwrapped).get(name) for copy in self._over]
                steady = all(_same(each.get(name), usual) for each in live)
                marks_ends = steady and ended and not any(_same(value, usual) for value in ended)
                if marks_ends and not _same(now.get(name), usual):
                    return True
        return False


def _same(one: Any, other: Any) -> bool:
    return key_of(plain(one)) == key_of(plain(other))


def _seen(copy: Copy) -> int:
    return key_of((plain(copy.observation), copy.legal))


def _as_it_is(name: str, env: Any) -> Any:
    found = getattr(env.unwrapped, name)
    return found() if callable(found) else found


def _in_space(name: str, env: Any) -> Any:
    return np.array(_as_it_is(name, env), env.observation_space.dtype).reshape(env.observation_space.shape)


def _of_state(name: str, env: Any) -> Any:
    inner = env.unwrapped
    return getattr(inner, name)(inner.s if hasattr(inner, "s") else inner.state)
