"""What a user's simulator looks like, and the form in which every searcher sees any simulator."""

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Protocol, cast

import numpy as np

from foreplan.support.arrays import Floats, Ints
from foreplan.support.compiled import by_kind, inlined
from foreplan.support.errors import InputError
from foreplan.support.random import Rng, new_rng, words_of

MOST_ACTIONS = 2**16  # in one state


class Simulator(Protocol):
    """These three methods make a simulator. `check_simulator` tests one.

    It may also have `player(state)`, 0 or 1, for two players; `outcomes(state, action)`, which lists
    (probability, next_state, reward) or those and `done`; `key(state)`; `playout(state, rng)`;
    `prior(state)`; `value(state)`; `features(state, action)`; and the attributes `discount`, `deterministic`
    and `best_return`.
    """

    def start(self) -> Any:
        """The first state. To draw one, take `rng` as well."""

    def actions(self, state: Any) -> Iterable[Any]:
        """What the state allows: nothing if it is terminal."""

    def step(self, state: Any, action: Any, rng: np.random.Generator) -> tuple[Any, ...]:
        """(next_state, reward), or those and `done`. The reward is the first player's.

        It may change `state`, which is the search's own copy. All chance should come from `rng`.
        """


class Kit(NamedTuple):
    """What one thread needs to run an engine."""

    scratch: Any  # for `forked`
    dice: Any  # the chance in `advance`: one of our own generators, or NumPy's for a user's code
    words: Rng  # the state of `dice`, for `reseed`
    rng: Rng  # for the searcher's own choices
    actions: Ints
    weights: Floats


class Engine(Protocol):
    """A simulator as the algorithms call it: a named tuple in kernels, or any object in Python.

    Actions are numbers from 0. Rewards are the first player's, and costs are negated.
    """

    def fork(self, state: Any) -> Any:
        """A copy that `advance` may change. Kernels call `forked` instead."""

    def advance(self, state: Any, action: int, dice: Any) -> tuple[Any, float, bool]:
        """The next state, the reward and `done`. A state without actions is terminal too."""

    def side(self, state: Any) -> int:
        """1 if the first player is to move, and -1 for the second."""

    def state_key(self, state: Any) -> int: ...

    def fill_actions(self, state: Any, out: Ints) -> int:
        """Write the legal actions, and return their number."""

    def fill_sensible(self, state: Any, out: Ints) -> int:
        """The same, without some that are surely no better than one that is left."""

    def draw_action(self, state: Any, kit: Kit) -> int:
        """By the default policy, or -1 in a terminal state."""

    def fill_prior(self, state: Any, actions: Ints, count: int, out: Floats) -> None:
        """Write a weight for each of the first `count` actions."""

    def leaf_value(self, state: Any) -> float:
        """A guess at the return from a state that is not terminal; 0 without an evaluator."""

    def count_outcomes(self, state: Any, action: int) -> int: ...

    def outcome(self, state: Any, action: int, which: int, dice: Any) -> tuple[float, Any, float, bool]:
        """A probability, and then what `advance` returns. It too may change `state`."""


def forked(state: Any, engine: Engine, scratch: Any) -> Any:
    """As `engine.fork`. In a kernel an array is copied into `scratch`, and any other state is a value."""
    return engine.fork(state)


def _forked_array(state: Any, engine: Engine, scratch: Any) -> Any:
    overwrite(scratch, state)
    return scratch


@inlined
def overwrite(target: Any, source: Any) -> None:
    for at in range(target.size):  # a scratch state may leave out the end of a real one, such as its history
        target.flat[at] = source.flat[at]


by_kind(forked, splice=True, array=_forked_array, other=lambda state, engine, scratch: state)

ENGINE_METHODS = [name for name in vars(Engine) if not name.startswith("_")]


class Problem(ABC):
    """An engine, what is known of it, and the translation between its states and actions and the user's."""

    engine: Any  # an `Engine`
    compiled = False  # whether `engine` runs in kernels
    players = 1
    deterministic = False
    provable = True  # whether what a tree proves from `fill_sensible` and `state_key` holds
    lists_outcomes = False  # whether `count_outcomes` and `outcome` may be called
    has_prior = False
    has_value = False
    ordered = False  # `fill_sensible` puts the likelier actions first
    endless = False  # it is known that no episode ends
    discount = 1.0
    best_return = math.inf  # no player gets more from any state, so an action that surely does is best
    longest = 1_000  # steps, after which an undiscounted playout is cut
    patience = 1  # playouts from a leaf before a tree grows there: more where they are cheap and good
    sign = 1.0  # -1 where the user counts costs
    n_actions = MOST_ACTIONS  # the room that a list of actions needs

    @abstractmethod
    def start(self, kit: Kit) -> Any:
        """Draw the state in which an episode starts."""

    def root(self, state: Any, kit: Kit) -> Any:
        """The engine's form of the user's state, or for None of the start. It is only ever forked."""
        return self.start(kit) if state is None else state

    def observed(self, state: Any, kit: Kit) -> Any:
        """The engine's form of a state that the user has seen. It is only looked at, and never advanced."""
        return self.root(state, kit)

    def shown(self, state: Any) -> Any:
        """The user's form of an engine's state."""
        return state

    def label(self, action: int) -> Any:
        """The user's name for an action."""
        return action

    def number(self, label: Any) -> int:
        """The engine's number for an action, which need not be legal. -1 if there is none."""
        return int(label) if isinstance(label, int | np.integer) and label >= 0 else -1

    def action_text(self, state: Any, action: int) -> str:
        """An action in an engine's state, as people write it."""
        return str(self.label(action))

    def has_changed(self) -> bool:
        """Asked after each `root`: whether what earlier searches found may no longer hold."""
        return False

    def scratch(self) -> Any:
        return None

    def kit(self, seed: int, stream: int = 0) -> Kit:
        generator = np.random.Generator(np.random.SFC64([seed, 2 * stream + 1]))
        room = np.zeros(self.n_actions, np.int64), np.zeros(self.n_actions)
        return Kit(self.scratch(), *self._dice(generator), new_rng(seed, 2 * stream), *room)

    def _dice(self, generator: np.random.Generator) -> tuple[Any, Rng]:
        return generator, words_of(generator)

    def guided(self, policy: Any = None, prior: Any = None, evaluator: Any = None) -> "Problem":
        """The same problem with another default policy, prior or leaf evaluator, in the user's terms."""
        if policy is None and prior is None and evaluator is None:
            return self
        from foreplan.core.guided import Guided

        return cast(Problem, Guided(self, policy, prior, evaluator))


class Interpreted(Problem):
    """Its own engine, in Python. A subclass adds `fork`, `advance`, `state_key` and `legal`."""

    def __init__(self) -> None:
        self.engine = self
        self.uniform: Callable[[], float] = random.Random(0).random

    @abstractmethod
    def legal(self, state: Any) -> list[int]:
        """The numbers of the legal actions."""

    def kit(self, seed: int, stream: int = 0) -> Kit:
        self.uniform = random.Random(f"{seed} {stream}").random  # far quicker to call than a kernel
        return super().kit(seed, stream)

    def side(self, state: Any) -> int:
        return 1

    def fill_actions(self, state: Any, out: Ints) -> int:
        legal = self.legal(state)
        if len(legal) > len(out):
            raise InputError(f"a state has {len(legal):,} actions; a search takes up to {len(out):,}")
        out[: len(legal)] = legal
        return len(legal)

    def fill_sensible(self, state: Any, out: Ints) -> int:
        return self.fill_actions(state, out)

    def draw_action(self, state: Any, kit: Kit) -> int:
        legal = self.legal(state)
        return legal[int(self.uniform() * len(legal))] if legal else -1

    def leaf_value(self, state: Any) -> float:
        return 0.0


def finite(number: Any, what: str) -> float:
    try:
        if abs(checked := float(number)) < 1e140:
            return checked
    except (TypeError, ValueError):
        pass
    raise InputError(f"{what} is {number!r}; it must be a number below 1e140 in size, and not NaN")


def weights_of(given: Any, labels: list[Any], what: str) -> list[float]:
    """The weights of these actions, from {action: weight} or a sequence with one for each numbered action."""
    try:
        weights = [
            float(given.get(label, 0) if isinstance(given, Mapping) else given[label]) for label in labels
        ]
    except (TypeError, ValueError, IndexError):
        raise InputError(
            f"{what} must give {{action: weight}}, or an array with a weight for each numbered action, "
            f"not {given!r}"
        ) from None
    if not (min(weights) >= 0 and 0 < sum(weights) < math.inf):
        raise InputError(f"{what} gave {given!r}; the weights of {labels} must be 0 or more, and not all 0")
    return weights
