"""Connect Four, on bitboards: column c holds bits 7c to 7c + 5, from the bottom, and a spare bit on top."""

from typing import NamedTuple

import numpy as np

from foreplan.core.engines import engine
from foreplan.core.simulator import Kit
from foreplan.support.arrays import Ints
from foreplan.support.compiled import inlined
from foreplan.support.random import Rng, bits
from foreplan.worlds.games import Game

# The mover's stones, all stones, the mover's winning cells, the other's, and the moves made.
State = tuple[int, int, int, int, int]

_BOTTOM = sum(1 << 7 * column for column in range(7))
_BOARD = 63 * _BOTTOM
_OVER = 64  # added to the moves made, once the game is won
_GATHER = sum(1 << 56 - 6 - 6 * column for column in range(7))  # moves the spare bits together, at bit 56
_MIDDLE_FIRST = (3, 2, 4, 1, 5, 0, 6)
# For each set of columns, its members with the middle ones first, and then their number.
_COLUMNS = np.zeros((128, 8), np.int8)
for _set in range(128):
    _members = [column for column in _MIDDLE_FIRST if _set >> column & 1]
    _COLUMNS[_set, : len(_members)], _COLUMNS[_set, 7] = _members, len(_members)
# For each set of columns, 64 lots shared among its members: quicker than counting them.
_LOTS = np.take_along_axis(_COLUMNS, _COLUMNS[:, 7:] * np.arange(64) // 64, axis=1)
_LOTS[0] = -1


@inlined
def _completing(stones: int, step: int) -> int:
    """The cells that make four with these stones, in the direction that is `step` bits long."""
    before, after = stones << step, stones >> step
    two_before, two_after = before & (stones << 2 * step), after & (stones >> 2 * step)
    return two_before & (after | stones << 3 * step) | two_after & (before | stones >> 3 * step)


@inlined
def _threats(stones: int) -> int:
    above = (stones << 1) & (stones << 2) & (stones << 3)
    return (above | _completing(stones, 6) | _completing(stones, 7) | _completing(stones, 8)) & _BOARD


@inlined
def _columns_of(cells: int) -> int:
    spare = np.uint64((cells + _BOARD) & (_BOTTOM << 6))
    return np.int64(spare * np.uint64(_GATHER) >> np.uint64(56)) & 127  # type: ignore[return-value]


@inlined
def _open_cells(state: State) -> int:
    return (state[1] + _BOTTOM) & _BOARD if state[4] < _OVER else 0


@inlined
def _sensible_cells(state: State) -> int:
    """Take a win; else block one; else do not play under the other's winning cell, if there is a choice."""
    cells = _open_cells(state)
    wins, blocks, safe = cells & state[2], cells & state[3], cells & ~(state[3] >> 1)
    return wins if wins else blocks if blocks else safe if safe else cells


@inlined
def _playout_cells(state: State) -> int:
    """Under one's own winning cell, play only if another lies on top of it: the other would just block."""
    cells, under = _sensible_cells(state), state[2] >> 1
    doubles, patient = cells & under & (under >> 1), cells & ~under
    return doubles if doubles else patient if patient else cells


@inlined
def _list(columns: int, out: Ints) -> int:
    for at in range(7):
        out[at] = _COLUMNS[columns, at]
    return np.int64(_COLUMNS[columns, 7])  # type: ignore[return-value]


@engine
class ConnectFourEngine(NamedTuple):
    def side(self, state: State) -> int:
        return 1 - 2 * (state[4] & 1)

    def state_key(self, state: State) -> int:
        return state[0] + state[1]  # no two positions share it

    def fill_actions(self, state: State, out: Ints) -> int:
        cells, count = _open_cells(state), 0
        for column in range(7):
            if cells >> 7 * column & 63:
                out[count] = column
                count += 1
        return count

    def fill_sensible(self, state: State, out: Ints) -> int:
        return _list(_columns_of(_sensible_cells(state)), out)

    def draw_action(self, state: State, kit: Kit) -> int:
        columns = _columns_of(_playout_cells(state))
        return np.int64(_LOTS[np.uint64(columns), bits(kit.rng) >> np.uint64(58)])  # type: ignore[return-value]

    def advance(self, state: State, action: int, dice: Rng) -> tuple[State, float, bool]:
        mine, stones, my_threats, their_threats, moves = state
        cell = (stones + _BOTTOM) & (63 << 7 * action)
        won, filled = cell & my_threats != 0, stones | cell
        threats = _threats(mine | cell) & ~filled
        after = mine ^ stones, filled, their_threats & ~cell, threats, moves + 1 + _OVER * won
        return after, (1.0 - 2 * (moves & 1)) if won else 0.0, won or moves == 41


class ConnectFour(Game):
    """Seven columns of six. Actions are 0 to 6, and `position` takes the columns 1 to 7, as in "4453"."""

    engine, n_actions, longest, patience = ConnectFourEngine(), 7, 42, 8

    def start(self) -> State:
        return 0, 0, 0, 0, 0

    def _is_board(self, state: State) -> bool:
        mine, stones, *_, moves = state
        afloat = (stones + _BOTTOM) & stones
        return not (mine & ~stones or stones & ~_BOARD or afloat) and moves & ~_OVER == stones.bit_count()

    def action_text(self, action: int) -> str:
        return str(action + 1)

    def picture(self, state: State) -> str:
        mine, stones, *_, moves = self.checked(state)
        first = mine ^ stones if moves & 1 else mine
        marks = [".OX"[(stones >> cell & 1) + (first >> cell & 1)] for cell in range(49)]
        return "\n".join([*(" ".join(marks[row::7]) for row in range(5, -1, -1)), "1 2 3 4 5 6 7"])
