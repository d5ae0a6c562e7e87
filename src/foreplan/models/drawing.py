"""Draw steps from a model of measurements, and offer them to searchers.

An engine's state has its working room behind it, so that threads share nothing: the measurements, then the
next ones and the reward, then the active features and their amounts.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from foreplan.core.engines import EngineProblem, engine
from foreplan.core.simulator import Interpreted, Kit, Problem
from foreplan.models.ending_rule import EndingRule
from foreplan.support.arrays import Floats, Ints
from foreplan.support.compiled import inlined, with_methods
from foreplan.support.errors import InputError
from foreplan.support.hashing import key_of
from foreplan.support.random import Rng, below, uniform

LOW, HIGH, FLOOR, CEILING = range(4)  # rows of `fence`: how far the model is trusted, and what can exist
_ROOM = 0.15  # of the fence's width, kept free around the state that is searched


@inlined
def _two_normals(dice: Rng) -> tuple[float, float]:
    """Marsaglia's polar method."""
    while True:
        x, y = 2 * uniform(dice) - 1, 2 * uniform(dice) - 1
        square = x * x + y * y
        if 0 < square < 1:
            stretch = math.sqrt(-2 * math.log(square) / square)
            return x * stretch, y * stretch


@with_methods
class Chance(NamedTuple):
    """All of a step but its mean."""

    factors: Floats  # actions x sources of noise x (measurements + 1)
    bonuses: Floats  # for each action, what an ending adds to the reward
    rule: EndingRule
    by_mean: bool  # whether the rule reads the expected next state, as the log hides the last one
    fence: Floats
    worst: float  # of the rewards
    strays_end: bool

    def finish_step(self, state: Floats, action: int, dice: Rng) -> tuple[float, bool]:
        """Add noise to the mean in the working room, and move there."""
        size, fence = self.fence.shape[1], self.fence
        chance = self.rule.ending_chance(state, action) if self.by_mean else 0.0
        normal = spare = 0.0
        for source in range(self.factors.shape[1]):
            normal, spare = (spare, 0.0) if source & 1 else _two_normals(dice)
            for at in range(size + 1):
                state[size + at] += normal * self.factors[action, source, at]
        chance = chance if self.by_mean else self.rule.ending_chance(state, action)
        done = chance > 0 and uniform(dice) < chance
        reward, strayed = state[2 * size] + done * self.bonuses[action], False
        for at in range(size):
            after = min(max(state[size + at], fence[FLOOR, at]), fence[CEILING, at])
            state[at] = min(max(after, min(fence[LOW, at], state[at])), max(fence[HIGH, at], state[at]))
            strayed |= state[at] != after
        if strayed:
            return min(reward, self.worst), self.strays_end
        return reward, done


@with_methods
class NoEncoder(NamedTuple):
    def encode(self, state: Floats, rows: Floats, amounts: Floats) -> int:
        return 0


@engine
class GaussianEngine(NamedTuple):
    seen: Ints  # the actions
    weights: Floats  # actions x (1 + measurements + features) x (measurements + 1), for the change and reward
    centre: Floats
    encoder: Any
    chance: Chance

    def fill_actions(self, state: Floats, out: Ints) -> int:
        for at in range(len(self.seen)):
            out[at] = self.seen[at]
        return len(self.seen)

    def draw_action(self, state: Floats, kit: Kit) -> int:
        return self.seen[below(kit.rng, len(self.seen))]  # type: ignore[no-any-return]

    def state_key(self, state: Floats) -> int:
        return key_of(state[: len(self.centre)])

    def advance(self, state: Floats, action: int, dice: Rng) -> tuple[Floats, float, bool]:
        size, weights = len(self.centre), self.weights
        for out in range(size + 1):
            mean = weights[action, 0, out]
            for at in range(size):
                mean += weights[action, 1 + at, out] * (state[at] - self.centre[at])
            state[size + out] = mean + (state[out] if out < size else 0.0)
        rows = 2 * size + 1
        amounts = (rows + len(state)) // 2
        for at in range(self.encoder.encode(state, state[rows:amounts], state[amounts:])):
            row, amount = 1 + size + int(state[rows + at]), state[amounts + at]
            for out in range(size + 1):
                state[size + out] += amount * weights[action, row, out]
        reward, done = self.chance.finish_step(state, action, dice)
        return state, reward, done


class Drawing(NamedTuple):
    """One fit of a model, ready to be run."""

    engine: GaussianEngine | None  # None if the mean is found in Python
    mean: Callable[[Floats, int], Floats]  # of the change and the reward
    chance: Chance
    seen: Ints
    room: int  # in a state
    starts: Floats


class _ModelProblem(Problem):
    """It follows the model, so that a search after `update` uses what was learned."""

    def __init__(self, model: Any) -> None:
        self._model, self._actions, self._changed = model, model.actions, False
        self._size, self.n_actions = len(model.names), len(model.actions)
        self.sign = -1.0 if model.transitions.minimise else 1.0
        self.longest = model.time_limit or self.longest
        self._take(model.drawing())

    def _take(self, drawing: Drawing) -> None:
        """With a fence of its own, which `root` moves."""
        self._source, chance = drawing, drawing.chance._replace(fence=drawing.chance.fence.copy())
        self._drawing = drawing._replace(chance=chance)
        if drawing.engine is not None:
            self.engine = drawing.engine._replace(chance=chance)

    def measured(self) -> tuple[Floats, Floats, Floats]:
        """Bounds, which may be infinite, and states, to fit features to."""
        return *self._model.bounds, self._model.transitions.states

    def scratch(self) -> Floats:
        return np.zeros(self._drawing.room)

    def _padded(self, state: Floats) -> Floats:
        padded = self.scratch()
        padded[: self._size] = state
        return padded

    def start(self, kit: Kit) -> Floats:
        starts = self._drawing.starts
        return self._padded(starts[below(kit.dice, len(starts))])

    def root(self, state: Any, kit: Kit) -> Floats:
        if (drawing := self._model.drawing()) is not self._source:
            if self._model.actions != self._actions or drawing.room != self._drawing.room:
                raise InputError("the model's actions or features have changed; make a new searcher")
            self._take(drawing)
            self._changed = True
        if state is None and np.ptp(drawing.starts, axis=0).any():
            raise InputError("episodes start in many states; give the one to search from")
        state = drawing.starts[0] if state is None else self._model.checked(state)[0]
        # The real world may be at the fence or beyond. With no room there, every action would look alike.
        fence, own = self._drawing.chance.fence, drawing.chance.fence
        room = _ROOM * (own[HIGH] - own[LOW])
        fence[LOW], fence[HIGH] = np.minimum(own[LOW], state - room), np.maximum(own[HIGH], state + room)
        fence[FLOOR], fence[CEILING] = np.minimum(own[FLOOR], state), np.maximum(own[CEILING], state)
        return self._padded(state)

    def has_changed(self) -> bool:
        changed, self._changed = self._changed, False
        return changed

    def shown(self, state: Floats) -> Floats:
        return state[: self._size].copy()

    def label(self, action: int) -> Any:
        return self._actions[action]

    def number(self, label: Any) -> int:
        return self._actions.find(label)  # type: ignore[no-any-return]


class CompiledModel(_ModelProblem, EngineProblem):
    """For a mean that is linear in the state and built-in features."""


class InterpretedModel(_ModelProblem, Interpreted):
    """For a mean that comes from a user's code."""

    _dice = EngineProblem._dice

    def __init__(self, model: Any) -> None:
        Interpreted.__init__(self)
        _ModelProblem.__init__(self, model)

    def legal(self, state: Floats) -> list[int]:
        return self._drawing.seen.tolist()  # type: ignore[no-any-return]

    def fork(self, state: Floats) -> Floats:
        return state.copy()

    def state_key(self, state: Floats) -> int:
        return hash(state[: self._size].tobytes())

    def advance(self, state: Floats, action: int, dice: Rng) -> tuple[Floats, float, bool]:
        size = self._size
        state[size : 2 * size + 1] = self._drawing.mean(state[None, :size], action)[0]
        state[size : 2 * size] += state[:size]
        return state, *self._drawing.chance.finish_step(state, action, dice)
