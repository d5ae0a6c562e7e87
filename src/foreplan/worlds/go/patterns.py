"""The 3x3 patterns of Gelly, Wang, Munos and Teytaud (2006): hane, cuts, and moves on the edge."""

from functools import cache
from typing import Any

import numpy as np

from foreplan.support.arrays import Flags
from foreplan.support.compiled import inlined
from foreplan.worlds.go.board import BLACK, EDGE, EMPTY, WHITE, Board, Grid, at

# Rows from the top, with the move in the middle. X is the mover, x is not X, o is not O, # is off the board.
_FOR_BOTH = (
    "XOX ... ???",
    "XO. ... ?.?",
    "XO? X.. ?.?",
    ".O. X.. ...",
    "XO? O.o ?o?",
    "XO? O.X ???",
    "?X? O.O ooo",
    "X.? O.? ###",
    "?X? x.O ###",
)
_FOR_THE_MOVER = ("XOO ... ?.?", "?XO ?.? ###", "?OX ?.x ###", "?OX X.O ###")
_SIGNS = {
    "X": [BLACK],
    "O": [WHITE],
    ".": [EMPTY],
    "#": [EDGE],
    "x": [EMPTY, WHITE, EDGE],
    "o": [EMPTY, BLACK, EDGE],
}


@cache
def pattern_table() -> Flags:
    """For each of the two movers, and each code of `surroundings`, whether it is a pattern."""
    table = np.zeros((2, *[4] * 8), np.bool_)
    for text in _FOR_BOTH + _FOR_THE_MOVER:
        signs = np.array([list(row) for row in text.split()])
        for turned in (np.rot90(side, turns) for side in (signs, signs.T) for turns in range(4)):
            allowed: list[Any] = [_SIGNS.get(sign, range(4)) for sign in np.delete(turned.ravel(), 4)]
            swapped = [[(EMPTY, WHITE, BLACK, EDGE)[colour] for colour in each] for each in allowed]
            for mover, colours in enumerate((allowed, swapped)):
                movers = np.array([0, 1] if text in _FOR_BOTH else [mover])
                table[np.ix_(movers, *map(np.array, colours))] = True
    return table.reshape(2, -1)


@inlined
def surroundings(grid: Grid, board: Board, point: int) -> int:
    """The eight colours around a point, two bits each."""
    code, row = 0, grid.row
    for step in (-row - 1, -row, -row + 1, -1, 1, row - 1, row, row + 1):
        code = code * 4 + at(board, point + step)["colour"]
    return code


@inlined
def seen_by(colour: int, code: int) -> int:
    """A code of colours with the mover as Black. To swap the two bits of a colour swaps Black and White."""
    return code if colour == BLACK else (code & 0x5555) << 1 | (code & 0xAAAA) >> 1
