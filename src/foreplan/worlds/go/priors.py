"""How promising a move is before any search: the long-term memory's view of it, times factors for tactics."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foreplan.support.arrays import Flags
from foreplan.support.compiled import called, inlined
from foreplan.worlds.go.board import (
    EMPTY,
    PASS,
    Board,
    Grid,
    around,
    at,
    chain_at,
    in_atari,
    is_eye,
    whole,
)
from foreplan.worlds.go.patterns import surroundings
from foreplan.worlds.go.shapes import Squares, change_in_sum
from foreplan.worlds.go.tactics import (
    counter_capture,
    escapes,
    is_ladder,
    self_atari,
    two_liberties,
    vital_point,
)

# By the distance to a move, |x| + |y| + max(|x|, |y|), as in Coulom (2007), whose figures guided these.
_NEAR_LAST = (1.0, 1.0, 4.0, 3.0, 2.2, 1.7, 1.3, 1.1, 1.0)
_NEAR_BEFORE = (1.0, 1.0, 1.8, 1.7, 1.5, 1.4, 1.2, 1.1, 1.0)
_BY_LINE = (0.02, 0.15, 1.2, 1.5, 1.5)  # where no stone is near


class Knowledge(NamedTuple):
    patterns: Flags
    squares: Squares
    weights: NDArray[np.float32]  # for each feature of shape; empty for none
    sharpness: float  # how much a change in the long-term memory's log-odds counts


@called
def prior_of(grid: Grid, board: Board, known: Knowledge, point: int) -> float:
    facts, colour = board[0], whole(board[0]["mover"])
    if point == PASS:
        return 1.0 if facts["passes"] else 0.01
    if is_eye(grid, board, point, colour):
        return 0.001
    prior = _tactics(grid, board, point, colour) * _place(grid, board, point)
    prior *= (
        _NEAR_LAST[_distance(grid, point, facts["last"])]
        * _NEAR_BEFORE[_distance(grid, point, facts["before"])]
    )
    prior *= 3.0 if known.patterns[colour - 1, surroundings(grid, board, point)] else 1.0
    if len(known.weights):
        gain = (3 - 2 * colour) * change_in_sum(known.squares, board, point, known.weights)
        prior *= math.exp(min(max(known.sharpness * gain, -3.0), 3.0))
    return prior


@inlined
def _distance(grid: Grid, point: Any, other: Any) -> int:
    up = abs((point - 2) // grid.row - (other - 2) // grid.row)
    across = abs((point - 2) % grid.row - (other - 2) % grid.row)
    return min(up + across + max(up, across), 8) if other != PASS else 8


@inlined
def _place(grid: Grid, board: Board, point: Any) -> float:
    y, x = divmod(whole(at(board, point)["action"]), grid.size)
    line = min(x, y, grid.size - 1 - x, grid.size - 1 - y, 4)
    for row in range(max(y - 2, 0), min(y + 3, grid.size)):
        reach = 2 - abs(row - y)
        for column in range(max(x - reach, 0), min(x + reach + 1, grid.size)):
            if at(board, grid.points[row * grid.size + column])["colour"] != EMPTY:
                return 0.5 if line == 0 else 1.0
    return _BY_LINE[line] if grid.size > 6 else 1.0


@inlined
def _tactics(grid: Grid, board: Board, point: Any, colour: Any) -> float:
    risked, best = self_atari(grid, board, point, colour), 1.0
    if risked:
        return 0.3 if risked == 1 else 0.1
    for other in around(grid, point):
        owner, chain = whole(at(board, other)["colour"]), chain_at(board, other)
        if owner != colour and owner != 3 - colour:
            continue
        size, (one, two) = min(chain["stones"], 3), two_liberties(grid, board, other)
        if in_atari(chain) and owner == colour:
            if not escapes(grid, board, point, colour) and not counter_capture(grid, board, other):
                return 0.2
            best = max(best, 5.0 + 3 * size)
        elif in_atari(chain):
            best = max(best, 2.0 * size + (15.0 if counter_capture(grid, board, other) else 2.0))
        elif one and owner == colour:
            best = max(best, 1.5)
        elif one:
            best = max(best, 3.0 + size if is_ladder(grid, board, owner, point, one + two - point) else 2.0)
    vital = (
        vital_point(grid, board, point, colour) == point
        or vital_point(grid, board, point, 3 - colour) == point
    )
    return max(best, 10.0) if vital else best
