"""A user's Python class as a problem."""

import copy
import inspect
import pickle
import random
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from foreplan.core.simulator import Interpreted, Kit, Problem, finite
from foreplan.support.errors import InputError
from foreplan.support.hashing import key_of
from foreplan.support.options import check_share

GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)
_MOST_LISTS = 256  # of outcomes, kept
_VALUES = frozenset({int, float, str, bytes, bool, type(None), frozenset, np.int64, np.float64})


def read_traits(problem: Problem, simulator: Any) -> None:
    """Refuse a simulator that lacks a method, and take over what it says of itself."""
    if missing := [
        name for name in ("start", "actions", "step") if not callable(getattr(simulator, name, None))
    ]:
        raise InputError(
            f"{type(simulator).__name__} has no method {' or '.join(missing)}; a simulator needs start(), "
            "actions(state) and step(state, action, rng)"
        )
    problem.players = 2 if method_of(simulator, "player") else 1
    problem.deterministic = bool(getattr(simulator, "deterministic", False))
    problem.lists_outcomes = problem.deterministic or method_of(simulator, "outcomes") is not None
    problem.discount = check_share("the simulator's discount", getattr(simulator, "discount", 1.0))
    if hasattr(simulator, "best_return"):
        problem.best_return = finite(simulator.best_return, "the simulator's best_return")


class Edits:
    """Notices when the user has edited a simulator, as by setting a price, between two searches."""

    def __init__(self, contents: Callable[[], Any]) -> None:
        self._contents, self._key = contents, 0

    def __call__(self) -> bool:
        try:
            key = key_of(self._contents())
        except (TypeError, RecursionError):  # it holds a file, a lock or the like
            return True
        before, self._key = self._key, key
        return key != before


def method_of(simulator: Any, name: str) -> Any:
    """None if there is none: `value` or `key` may as well be a field."""
    method = getattr(simulator, name, None)
    return method if callable(method) else None


def start_of(simulator: Any, dice: Any) -> Any:
    draws = "rng" in (parameters := inspect.signature(simulator.start).parameters) or any(
        parameter.default is parameter.empty and parameter.kind < parameter.VAR_POSITIONAL
        for parameter in parameters.values()
    )
    return simulator.start(dice) if draws else simulator.start()


def refuse_generators(state: Any) -> None:
    copies: dict[int, Any] = {}
    try:
        copy.deepcopy(state, copies)
    except TypeError as error:
        raise InputError(
            f"a search works on copies of the state, and this one cannot be copied: {error}"
        ) from None
    if any(isinstance(part, GENERATORS) for part in copies.values()):
        raise InputError(
            "the state holds a random generator, so a search on its copies would see the real future; "
            "draw from the rng that step is given"
        )


def _is_value(state: Any) -> bool:
    """Whether nothing can change it."""
    if type(state) in _VALUES:
        return True
    return isinstance(state, tuple) and (_VALUES.issuperset(map(type, state)) or all(map(_is_value, state)))


def _copier(state: Any) -> Callable[[], Any]:
    if _is_value(state):
        return lambda: state
    if type(state) is np.ndarray and not state.dtype.hasobject:
        return state.copy
    if type(state) in (list, dict, set):
        parts = state.values() if type(state) is dict else state
        if _VALUES.issuperset(map(type, parts)):
            return state.copy  # type: ignore[no-any-return]
    if not hasattr(state, "__deepcopy__"):
        try:
            return partial(pickle.loads, pickle.dumps(state, -1))  # several times quicker than deepcopy
        except (pickle.PicklingError, AttributeError, TypeError):
            pass
    return partial(copy.deepcopy, state)


class PlainProblem(Interpreted):
    """Actions are numbered as they turn up. Its `playout`, `prior` and `value` are added by `guided`."""

    def __init__(self, simulator: Any) -> None:
        super().__init__()
        read_traits(self, simulator)
        self.simulator, self._actions, self._step = simulator, simulator.actions, simulator.step
        self._key, self._player = method_of(simulator, "key"), method_of(simulator, "player")
        self.has_changed = Edits(lambda: simulator)  # type: ignore[method-assign]
        self._labels: list[Any] = []
        self._numbers: dict[Any, int] = {}
        self._root, self._copy_root = object(), _copier(None)
        self._listed: dict[tuple[int, int], list[Any]] = {}

    def guided(self, policy: Any = None, prior: Any = None, evaluator: Any = None) -> Problem:
        own = (method_of(self.simulator, name) for name in ("playout", "prior", "value"))
        given = (policy, prior, evaluator)
        return super().guided(
            *(mine if other is None else other for mine, other in zip(own, given, strict=True))
        )

    def start(self, kit: Kit) -> Any:
        return copy.deepcopy(start_of(self.simulator, kit.dice))

    def root(self, state: Any, kit: Kit) -> Any:
        state = super().root(state, kit)
        if not _is_value(state):
            refuse_generators(state)
        self._listed.clear()  # the simulator's settings may have been changed
        self._root = _copier(state)()
        self._copy_root = _copier(self._root)
        return self._root

    def label(self, action: int) -> Any:
        return self._labels[action]

    def number(self, label: Any) -> int:
        try:
            return self._numbers[label]
        except KeyError:
            self._labels.append(label)
            return self._numbers.setdefault(label, len(self._numbers))
        except TypeError:
            raise InputError(
                f"an action must be hashable, like a number, text or a tuple, not {label!r}"
            ) from None

    def fork(self, state: Any) -> Any:
        return self._copy_root() if state is self._root else _copier(state)()

    def state_key(self, state: Any) -> int:
        return key_of(state if self._key is None else self._key(state))

    def side(self, state: Any) -> int:
        player = 0 if self._player is None else self._player(state)
        if player not in (0, 1):
            raise InputError(
                f"player(state) must be 0 for the first player or 1 for the second, not {player!r}"
            )
        return -1 if player else 1

    def _allowed(self, state: Any) -> Sequence[Any]:
        actions = self._actions(state)
        if type(actions) in (list, tuple, range):
            return actions  # type: ignore[no-any-return]
        if isinstance(actions, set | frozenset):  # the order of a set of texts differs from run to run
            return sorted(actions, key=repr)
        if actions is None or isinstance(actions, int | str):
            raise InputError(
                f"actions(state) must list the actions, or none, but gave {actions!r} in state {state!r}"
            )
        return actions.tolist() if isinstance(actions, np.ndarray) else list(actions)

    def legal(self, state: Any) -> list[int]:
        return list(map(self.number, self._allowed(state)))

    def draw_action(self, state: Any, kit: Kit) -> int:
        actions = self._allowed(state)
        return self.number(actions[int(self.uniform() * len(actions))]) if actions else -1

    def advance(self, state: Any, action: int, dice: Any) -> tuple[Any, float, bool]:
        return self._read(self._step(state, self._labels[action], dice), "step must return")

    def _read(self, result: Any, demand: str) -> tuple[Any, float, bool]:
        if not (isinstance(result, (tuple, list)) and 2 <= len(result) <= 3):
            raise InputError(f"{demand} (next_state, reward) or (next_state, reward, done), not {result!r}")
        return result[0], finite(result[1], "a reward"), len(result) == 3 and bool(result[2])

    def count_outcomes(self, state: Any, action: int) -> int:
        return 1 if self.deterministic else len(self._outcomes(state, action))

    def outcome(self, state: Any, action: int, which: int, dice: Any) -> tuple[float, Any, float, bool]:
        if self.deterministic:
            return 1.0, *self.advance(state, action, dice)
        probability, after, reward, done = self._outcomes(state, action)[which]
        return probability, self.fork(after), reward, done

    def _outcomes(self, state: Any, action: int) -> list[Any]:
        """The latest lists are kept, as each is asked for once for each of its items."""
        if (pair := (key_of(state), action)) not in self._listed:
            if len(self._listed) == _MOST_LISTS:
                del self._listed[next(iter(self._listed))]
            label = self._labels[action]
            demand = "after each probability, outcomes must give"
            listed = [
                (finite(item[0], "a probability"), *self._read(item[1:], demand))
                for item in self.simulator.outcomes(self.fork(state), label)
            ]
            total = sum(item[0] for item in listed)
            if abs(total - 1) > 1e-6 or min(item[0] for item in listed) < 0:
                raise InputError(
                    f"the probabilities of action {label!r} in state {state!r} must be 0 or more and sum "
                    f"to 1; they sum to {total:.6g}"
                )
            self._listed[pair] = [item for item in listed if item[0] > 0]
        return self._listed[pair]
