"""Go as searchers call it."""

from typing import NamedTuple

import numpy as np

from foreplan.core.engines import Class, engine
from foreplan.core.simulator import ENGINE_METHODS, Kit
from foreplan.support.arrays import Floats, Ints
from foreplan.support.compiled import inlined
from foreplan.support.hashing import mix
from foreplan.support.random import Rng
from foreplan.worlds.go.board import EMPTY, Board, Grid, area, at, is_eye, is_legal, play, repeats, whole
from foreplan.worlds.go.playouts import informed_move, random_move
from foreplan.worlds.go.priors import Knowledge, prior_of

_FEW_MOVES = 8  # with no more left, passing may be best, as in a seki


@inlined
def _fill(grid: Grid, board: Board, out: Ints, sensible: bool) -> int:
    colour, count = whole(board[0]["mover"]), 0
    if board[0]["passes"] >= 2:
        return 0
    for action in range(grid.size**2):
        point = whole(grid.points[action])
        if at(board, point)["colour"] == EMPTY and is_legal(grid, board, point, colour):
            out[count] = action
            count += not (
                is_eye(grid, board, point, colour) if sensible else repeats(grid, board, point, colour)
            )
    out[count] = grid.size**2
    return count + (not sensible or board[0]["passes"] > 0 or count <= _FEW_MOVES)


class _Rules:
    """The methods that both engines have."""

    grid: Grid
    komi: float

    def side(self, state: Board) -> int:
        return 3 - 2 * whole(state[0]["mover"])

    def state_key(self, state: Board) -> int:
        facts = state[0]
        return mix(facts["hash"], 16 * whole(facts["ko"]) + 4 * facts["passes"] + facts["mover"])

    def fill_actions(self, state: Board, out: Ints) -> int:
        return _fill(self.grid, state, out, False)

    def fill_sensible(self, state: Board, out: Ints) -> int:
        return _fill(self.grid, state, out, True)

    def advance(self, state: Board, action: int, dice: Rng) -> tuple[Board, float, bool]:
        play(self.grid, state, whole(self.grid.points[np.uint64(action)]))
        over = state[0]["passes"] >= 2
        return state, np.sign(area(self.grid, state) - self.komi) if over else 0.0, over


def _with_rules(owner: Class) -> Class:
    """A named tuple cannot inherit."""
    for name in vars(_Rules).keys() & ENGINE_METHODS:
        setattr(owner, name, vars(_Rules)[name])
    return owner


@engine
@_with_rules
class LightEngine(NamedTuple):
    grid: Grid
    komi: float

    def draw_action(self, state: Board, kit: Kit) -> int:
        if state[0]["passes"] >= 2:
            return -1
        return whole(at(state, random_move(self.grid, state, kit.rng, False))["action"])


@engine
@_with_rules
class InformedEngine(NamedTuple):
    grid: Grid
    komi: float
    known: Knowledge
    patterns: bool  # whether the playouts use them, or are light

    def draw_action(self, state: Board, kit: Kit) -> int:
        if state[0]["passes"] >= 2:
            return -1
        if self.patterns:
            return whole(at(state, informed_move(self.grid, state, self.known, kit))["action"])
        return whole(at(state, random_move(self.grid, state, kit.rng, False))["action"])

    def fill_prior(self, state: Board, actions: Ints, count: int, out: Floats) -> None:
        for place in range(count):
            out[place] = prior_of(self.grid, state, self.known, whole(self.grid.points[actions[place]]))
