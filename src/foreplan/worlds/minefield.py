"""A world in which a general rule meets local exceptions."""

from typing import Any, NamedTuple

import numpy as np

from foreplan.core.engines import EngineProblem, engine
from foreplan.core.features import Features
from foreplan.core.simulator import Kit
from foreplan.support.arrays import Floats, Ints
from foreplan.support.compiled import inlined, with_methods
from foreplan.support.errors import InputError
from foreplan.support.hashing import mix
from foreplan.support.options import check_share, check_whole
from foreplan.support.random import Rng, below

State = tuple[int, int, int]  # x, y and the number of the map

_MINE_COST = 10.0
_MAPS = 2**31
_MOVES = ((0, -1), (0, 1), (1, 0), (-1, 0))
_NAMES = ("north", "south", "east", "west")


@inlined
def _is_mine(state: State, size: int, share: float) -> bool:
    x, y, layout = state
    return 0 < x + y < 2 * size - 2 and mix(layout, x * size + y) & 0xFFFF < share * 0x10000


@inlined
def _moved(state: State, action: int, size: int) -> State:
    east, south = _MOVES[action]
    return min(max(state[0] + east, 0), size - 1), min(max(state[1] + south, 0), size - 1), state[2]


@engine
class MinefieldEngine(NamedTuple):
    size: int
    mines: float

    def fill_actions(self, state: State, out: Ints) -> int:
        for action in range(4):
            out[action] = action
        return 4 * (state[0] + state[1] < 2 * self.size - 2)

    def advance(self, state: State, action: int, dice: Rng) -> tuple[State, float, bool]:
        after = _moved(state, action, self.size)
        reward = -1.0 - _MINE_COST * _is_mine(after, self.size, self.mines)
        return after, reward, after[0] + after[1] == 2 * self.size - 2


@with_methods
class MinefieldFeatures(NamedTuple):
    """One feature: how far from the goal the move leads. It does not show the mines."""

    size: int

    def fill_features(self, state: State, action: int, purpose: int, rows: Ints, amounts: Floats) -> int:
        x, y, _ = _moved(state, action, self.size)
        rows[0], amounts[0] = 2 * self.size - 2 - x - y, 1.0
        return 1


class Minefield(EngineProblem):
    """Cross a square from the top left to the bottom right. A step costs 1, and a mine 10 more.

    Each episode has a new map, with a share `mines` of its cells mined. The rule that holds on all maps is to
    head for the goal, and the world's own features show only that. A state is (x, y, number of the map).
    """

    deterministic = lists_outcomes = True
    n_actions = 4

    def __init__(self, size: int = 12, mines: float = 0.25) -> None:
        check_whole("the size", size, 2, most=2_000)
        self.engine = MinefieldEngine(int(size), check_share("mines", mines))
        self.features = Features(MinefieldFeatures(int(size)), 2 * size - 1, 1)
        self.longest = 20 * size * size

    def start(self, kit: Kit) -> State:
        return 0, 0, below(kit.dice, _MAPS)

    def root(self, state: Any, kit: Kit) -> State:
        return (0, 0, 0) if state is None else self._checked(state)

    def _checked(self, state: Any) -> State:
        limits = self.engine.size, self.engine.size, _MAPS
        if np.shape(state) != (3,) or any(
            part not in range(limit) for part, limit in zip(state, limits, strict=True)
        ):
            raise InputError(f"a state is (x, y, map), with x and y below {self.engine.size}, not {state!r}")
        return int(state[0]), int(state[1]), int(state[2])

    def label(self, action: int) -> str:
        return _NAMES[action]

    def number(self, label: Any) -> int:
        return _NAMES.index(label) if label in _NAMES else -1

    def step(self, state: State, action: str, rng: Any = None) -> tuple[State, float, bool]:
        """The next state, the reward, and whether the goal is reached."""
        if action not in _NAMES:
            raise InputError(f"the actions are {', '.join(_NAMES)}, not {action!r}")
        return self.engine.advance(self._checked(state), self.number(action), np.zeros(5, np.uint64))  # type: ignore[no-any-return]

    def picture(self, state: State) -> str:
        """The walker is @, the goal G, and a mine *."""
        size, share = self.engine
        rows = [[".*"[_is_mine((x, y, state[2]), size, share)] for x in range(size)] for y in range(size)]
        rows[-1][-1], rows[state[1]][state[0]] = "G", "@"
        return "\n".join(map(" ".join, rows))
