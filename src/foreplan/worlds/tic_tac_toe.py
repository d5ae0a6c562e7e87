"""Tic-tac-toe. A state is the first player's cells and the second's, as bits."""

from typing import NamedTuple

import numpy as np

from foreplan.core.engines import engine
from foreplan.support.arrays import Ints
from foreplan.support.random import Rng
from foreplan.worlds.games import Game

State = tuple[int, int]

_LINES = (0o007, 0o070, 0o700, 0o111, 0o222, 0o444, 0o421, 0o124)
_WON = np.array([any(cells & line == line for line in _LINES) for cells in range(512)])
_SIDE = np.array([1 - 2 * (cells.bit_count() & 1) for cells in range(512)])


@engine
class TicTacToeEngine(NamedTuple):
    def side(self, state: State) -> int:
        return _SIDE[(state[0] | state[1]) & 511]  # type: ignore[no-any-return]

    def fill_actions(self, state: State, out: Ints) -> int:
        count = 0
        if not (_WON[state[0] & 511] or _WON[state[1] & 511]):
            for cell in range(9):
                if not (state[0] | state[1]) >> cell & 1:
                    out[count] = cell
                    count += 1
        return count

    def fill_sensible(self, state: State, out: Ints) -> int:
        """Take a win, or else block one."""
        count, mover = self.fill_actions(state, out), int(self.side(state) < 0)
        for player in (mover, 1 - mover):
            for at in range(count):
                if _WON[(state[player] | 1 << out[at]) & 511]:
                    out[0] = out[at]
                    return 1
        return count

    def advance(self, state: State, action: int, dice: Rng) -> tuple[State, float, bool]:
        first, second = state
        first, second = (
            (first | 1 << action, second) if self.side(state) > 0 else (first, second | 1 << action)
        )
        reward = 1.0 if _WON[first & 511] else -1.0 if _WON[second & 511] else 0.0
        return (first, second), reward, reward != 0 or first | second == 511


class TicTacToe(Game):
    """Actions are the cells 0 to 8, row by row from the top left. `position` takes them as 1 to 9."""

    engine, n_actions, longest = TicTacToeEngine(), 9, 9

    def start(self) -> State:
        return 0, 0

    def _is_board(self, state: State) -> bool:
        return not state[0] & state[1] and state[0] | state[1] < 512

    def action_text(self, action: int) -> str:
        return str(action + 1)

    def picture(self, state: State) -> str:
        first, second = self.checked(state)
        marks = [".XO"[(first >> cell & 1) + 2 * (second >> cell & 1)] for cell in range(9)]
        return "\n".join(" ".join(marks[row : row + 3]) for row in (0, 3, 6))
