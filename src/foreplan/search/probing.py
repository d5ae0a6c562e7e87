"""Call a user's simulator with care: each answer is checked, and each fault names its method and state."""

import copy
import inspect
import reprlib
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from foreplan.core.plain_simulator import PlainProblem, method_of, refuse_generators, start_of
from foreplan.core.simulator import finite, weights_of
from foreplan.support.errors import InputError
from foreplan.support.hashing import content_of

ARGUMENTS = {
    "actions": ("state",),
    "step": ("state", "action", "rng"),
    "player": ("state",),
    "key": ("state",),
    "outcomes": ("state", "action"),
    "playout": ("state", "rng"),
    "prior": ("state",),
    "value": ("state",),
    "features": ("state", "action"),
}
_SHORT = reprlib.Repr()
_SHORT.maxother, _SHORT.maxtuple, _SHORT.maxlist, _SHORT.maxstring = 120, 12, 12, 80
brief = _SHORT.repr


class Result(NamedTuple):
    after: Any
    reward: float
    done: bool


def likeness(value: Any) -> Any:
    """Hashable, and equal for the same content, whatever the types of the numbers and their last digits."""

    def rounded(part: Any) -> Any:
        if isinstance(part, list):
            return tuple(map(rounded, part))
        if isinstance(part, float):
            return "NaN" if part != part else part if part.is_integer() else float(f"{part:.9g}")
        return part

    return rounded(content_of(value, np.ndarray.tolist))


def generator(seed: int) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(seed))


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


class Probe:
    """The simulator's methods, which here never change the state that they are given."""

    def __init__(self, simulator: Any) -> None:
        self.simulator, self.traits = simulator, PlainProblem(simulator)
        self.name = type(simulator).__name__
        self.has = {name for name in ARGUMENTS if method_of(simulator, name)}
        for name in sorted(self.has):
            if not self._takes(name, len(ARGUMENTS[name])):
                raise self.fault(name, f"must be defined as {name}(self, {', '.join(ARGUMENTS[name])})")
        if not (self._takes("start", 0) or self._takes("start", 1)):
            raise self.fault("start", "must be defined as start(self) or start(self, rng)")

    def _takes(self, name: str, count: int) -> bool:
        try:
            inspect.signature(getattr(self.simulator, name)).bind(*range(count))
        except (TypeError, ValueError):
            return False
        return True

    def fault(self, method: str, text: str, *place: Any) -> InputError:
        """`place` is a state, or a state and an action."""
        parts = [f", {word} {brief(part)}" for word, part in zip(("in state", "action"), place, strict=False)]
        return InputError(f"{self.name}.{method}{''.join(parts)}{',' * bool(parts)} {text}")

    def _ask(self, method: str, read: Callable[[Any], Any], state: Any, *more: Any) -> Any:
        """`read` refuses a bad answer. An exception of the simulator's own passes through, with a note."""
        own, place = copy.deepcopy(state), (state, *more[: "action" in ARGUMENTS[method]])
        try:
            answer = getattr(self.simulator, method)(own, *more)
            answer = list(answer) if inspect.isgenerator(answer) else answer
        except Exception as error:
            error.add_note(str(self.fault(method, "raised this", *place)))
            raise
        if method != "step" and likeness(own) != likeness(state):
            raise self.fault(method, f"changed the state to {brief(own)}; only step may, so copy it", *place)
        try:
            return read(answer)
        except InputError as error:
            raise self.fault(method, f"is at fault: {error}", *place) from None

    def start(self, seed: int) -> Any:
        state = start_of(self.simulator, generator(seed))
        if state is None:
            raise self.fault("start", "returned None; return the first state, and keep none of it in self")
        try:
            refuse_generators(state)
        except InputError as error:
            raise self.fault("start", f"is at fault: {error}") from None
        return copy.deepcopy(state)

    def actions(self, state: Any) -> list[Any]:
        def read(answer: Any) -> list[Any]:
            if isinstance(answer, str) or not isinstance(answer, Iterable):
                raise InputError(f"it gave {brief(answer)}; list the actions, or return [] at the end")
            actions = answer.tolist() if isinstance(answer, np.ndarray) else list(answer)
            if len(set(map(self.traits.number, actions))) < len(actions):
                raise InputError(f"{brief(actions)} holds an action twice; list each once")
            return sorted(actions, key=repr) if isinstance(answer, set | frozenset) else actions

        return self._ask("actions", read, state)  # type: ignore[no-any-return]

    def step(self, state: Any, action: Any, rng: np.random.Generator) -> Result:
        return self._ask("step", lambda answer: _result(answer, state), state, action, rng)  # type: ignore[no-any-return]

    def player(self, state: Any) -> int:
        def read(answer: Any) -> int:
            if not isinstance(answer, Real | np.bool_) or answer not in (0, 1):
                raise InputError(f"it gave {brief(answer)}; return 0 for the first player, 1 for the second")
            return int(answer == 1)

        return self._ask("player", read, state) if "player" in self.has else 0

    def key(self, state: Any) -> Any:
        return self._ask("key", likeness, state) if "key" in self.has else likeness(state)

    def outcomes(self, state: Any, action: Any) -> list[tuple[float, Result]]:
        def read(answer: Any) -> list[tuple[float, Result]]:
            items: list[Any] = list(answer) if isinstance(answer, Iterable) else [None]
            if not all(isinstance(item, tuple | list) and len(item) in (3, 4) for item in items):
                raise InputError(f"it gave {brief(answer)}; list (probability, next_state, reward) tuples")
            listed = [(finite(item[0], "a probability"), _result(item[1:], state)) for item in items]
            shares = [share for share, _ in listed]
            if abs(sum(shares) - 1) > 1e-6 or min(shares) < 0:
                raise InputError(
                    f"the probabilities {brief(shares)} sum to {sum(shares):.6g}; they come first in each "
                    "tuple, are 0 or more, and sum to 1"
                )
            return listed

        return self._ask("outcomes", read, state, action)  # type: ignore[no-any-return]

    def playout(self, state: Any, actions: list[Any], rng: np.random.Generator) -> Any:
        def read(answer: Any) -> Any:
            if isinstance(answer, dict):
                return weights_of(answer, actions, "it")
            if likeness(answer) not in map(likeness, actions):
                raise InputError(
                    f"it chose {brief(answer)}, which is not legal; choose from {brief(actions)}"
                )
            return answer

        return self._ask("playout", read, state, rng)

    def prior(self, state: Any, actions: list[Any]) -> Any:
        return self._ask("prior", lambda answer: weights_of(answer, actions, "it"), state)

    def value(self, state: Any) -> Any:
        return self._ask("value", lambda answer: finite(answer, "the value"), state)


def _result(answer: Any, state: Any) -> Result:
    form = "return (next_state, reward) or (next_state, reward, done)"
    if not isinstance(answer, tuple | list) or len(answer) not in (2, 3):
        like_gymnasium = isinstance(answer, tuple) and len(answer) in (4, 5)
        raise InputError(f"it gave {brief(answer)}; {form}" + ", without truncated or info" * like_gymnasium)
    after, reward, done = (*answer, False)[:3]
    is_number = isinstance(reward, Real | np.bool_) or getattr(reward, "shape", None) == ()
    if not is_number or not (_is_flag(done) or (isinstance(done, int | np.integer) and done in (0, 1))):
        raise InputError(f"it gave {brief(answer)}; {form} in that order, with a number and True or False")
    if len(answer) == 3 and _is_flag(reward) and not _is_flag(done):
        raise InputError(f"it gave {brief(answer)}, with done before the reward; {form}")
    if after is None and not done:
        raise InputError(f"the next state is None; {form}, even if the state was changed in place")
    if type(after) is not int:
        refuse_generators(after)
    return Result(copy.deepcopy(after), finite(reward, "the reward"), bool(done))
