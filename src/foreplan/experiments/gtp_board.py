"""The board of a GTP engine: either colour may move at any time, and moves can be taken back."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from foreplan.adapters.sgf import Move
from foreplan.support.errors import InputError
from foreplan.worlds.go.game import Go

_MOST_MOVES = 5_000


class FreeBoard:
    def __init__(self, game: Go, setup: Sequence[Move] = ()) -> None:
        """The stones of `setup` cannot be taken back. They must form a legal position."""
        self.game, self.state = game, game.start()
        for colour, action in setup:
            self.state = self._after(self.state, colour, action)
        if self.n_stones != len(setup):
            raise InputError("the stones that are set up are not a legal position")
        self._start = self.state
        self._moves: list[Move] = []

    @property
    def n_stones(self) -> int:
        return int(np.count_nonzero(self.game.stones(self.state)))

    def _after(self, state: Any, colour: int, action: int) -> Any:
        try:
            return self.game.step(self.game.with_turn(state, colour), action)[0]
        except InputError:
            raise InputError("illegal move") from None

    def play(self, colour: int, action: int) -> None:
        if len(self._moves) == _MOST_MOVES:
            raise InputError(f"a game may have {_MOST_MOVES} moves")
        self.state = self._after(self.state, colour, action)
        self._moves.append((colour, action))

    def undo(self) -> None:
        """By playing again from the start: a state holds its whole history, so keeping all is quadratic."""
        if not self._moves:
            raise InputError("cannot undo")
        self._moves.pop()
        self.state = self._start
        for move in self._moves:
            self.state = self._after(self.state, *move)


def most_fixed_stones(size: int) -> int:
    return 0 if size < 7 else 9 if size % 2 and size > 7 else 4


def handicap_points(size: int, count: int) -> list[int]:
    """The fixed placement of the protocol, for 2 to 9 stones; on the second line of smaller boards."""
    low = 3 if size >= 13 else 2 if size >= 7 else 1
    middle, high = size // 2, size - 1 - low
    points = [(low, low), (high, high), (high, low), (low, high)]
    points += [(middle, low), (middle, high), (low, middle), (high, middle)]
    points = [*points[: count - 1], (middle, middle)] if count > 4 and count % 2 else points[:count]
    return [row * size + column for row, column in points]
