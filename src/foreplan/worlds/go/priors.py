"""How promising a move is before any search: the long-term memory's view of it, and its traits' weights."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foreplan.support.arrays import Flags
from foreplan.support.compiled import called, inlined
from foreplan.worlds.go.board import PASS, Board, Grid, is_eye, whole
from foreplan.worlds.go.shapes import Squares, change_in_sum
from foreplan.worlds.go.traits import traits_of

_MOST_SWAY = 6.0  # of the memory over the log of a prior, as a user's weights may be of any size


class MoveWeights(NamedTuple):
    """Fitted to the moves of played games, by benchmarks/go_moves.py."""

    traits: NDArray[np.float32]
    sharpness: float  # how much a change in the long-term memory's log-odds counts
    chances: NDArray[np.float32]  # for each ring of eight colours, that a playout takes a point it has drawn


class Knowledge(NamedTuple):
    patterns: Flags
    moves: MoveWeights
    squares: Squares
    weights: NDArray[np.float32]  # the long-term memory, for each feature of shape; empty without a prior


@called
def prior_of(grid: Grid, board: Board, known: Knowledge, point: int) -> float:
    if point == PASS:
        return 3.0 if board[0]["passes"] else 0.01
    if is_eye(grid, board, point, whole(board[0]["mover"])):
        return 0.001
    total = min(max(known.moves.sharpness * remembered_gain(board, known, point), -_MOST_SWAY), _MOST_SWAY)
    for trait in traits_of(grid, board, point):
        total += known.moves.traits[trait]
    return math.exp(total)


@inlined
def remembered_gain(board: Board, known: Knowledge, point: int) -> float:
    """What the move adds to the mover's log-odds, by the long-term memory."""
    return (3 - 2 * whole(board[0]["mover"])) * change_in_sum(known.squares, board, point, known.weights)
