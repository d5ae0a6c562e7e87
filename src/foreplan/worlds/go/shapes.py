"""Local shape features: what each 1x1, 2x2 and 3x3 square holds after a move. An empty square is no feature.

A search has a weight for each shape in each place. The long-term memory has two for it, each shared by all
its turned, mirrored and colour-swapped forms: one for the place, and one for any place.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foreplan.core.features import CONTRAST, LASTING
from foreplan.support.arrays import Floats, Ints
from foreplan.support.compiled import called, inlined, with_methods
from foreplan.worlds.go.board import PASS, Board, Grid, at, captured_by, whole

CODES = (3, 3**4, 3**9)  # for each width, from 1
ANYWHERE = sum(CODES)  # the weights for any place, which come first in the long-term memory
_DIGITS = tuple(3**place for place in range(9))
_MOST_CHANGES = 14  # squares that hold one point


class Squares(NamedTuple):
    corners: NDArray[np.int16]  # narrow squares first, and then row by row
    firsts: Ints  # each one's first feature
    holding: NDArray[np.int16]  # for each point, the squares that hold it, and then -1
    digits: NDArray[np.int16]  # for each of those, what the point's colour is multiplied by
    widths: tuple[int, int, int]  # where the squares of each width end


@cache
def squares_of(size: int) -> Squares:
    corners: list[int] = []
    grid, codes, ends = Grid.of(size), [], []
    holding, digits = (np.full((grid.length, _MOST_CHANGES + 1), -1, np.int16) for _ in range(2))
    for width in (1, 2, 3):
        for corner in (
            grid.points[:-1].reshape(size, size)[: size - width + 1, : size - width + 1].ravel().tolist()
        ):
            for place in range(width * width):
                point = corner + place // width * grid.row + place % width
                free = int((holding[point] >= 0).sum())
                holding[point, free], digits[point, free] = len(corners), _DIGITS[place]
            corners.append(corner)
            codes.append(CODES[width - 1])
        ends.append(len(corners))
    return Squares(
        np.array(corners, np.int16), np.cumsum([0, *codes]), holding, digits, (ends[0], ends[1], ends[2])
    )


def _turned(square: NDArray[Any], turn: int) -> NDArray[Any]:
    return np.rot90(square.T if turn > 3 else square, turn)


@cache
def ties_of(size: int) -> NDArray[np.int32]:
    """For each feature, its two long-term weights.

    Negative for a swap of colours; 0 where the weight must be 0.
    """
    parts, first = [], ANYWHERE
    for width, codes in enumerate(CODES, 1):
        side, places = size - width + 1, np.arange(width * width).reshape(width, width)
        colours = np.arange(codes)[:, None] // np.array(_DIGITS[: width * width]) % 3
        squares = np.arange(side * side, dtype=np.int32).reshape(side, side)
        least = []
        for shown in colours, (3 - colours) % 3:
            here, anywhere = np.full((side * side, codes), 2**30, np.int32), np.full(codes, 2**30, np.int32)
            for turn in range(8):
                code = (shown[:, _turned(places, turn).ravel()] @ np.array(_DIGITS[: width * width])).astype(
                    np.int32
                )
                np.minimum(
                    here,
                    np.argsort(_turned(squares, turn).ravel()).astype(np.int32)[:, None] * codes + code,
                    out=here,
                )
                np.minimum(anywhere, code, out=anywhere)
            least.append((here + first, anywhere + sum(CODES[: width - 1])))
        tied = [
            np.sign(swapped - own) * np.minimum(own, swapped) for own, swapped in zip(*least, strict=True)
        ]
        parts.append(np.stack(np.broadcast_arrays(*tied), axis=-1).reshape(-1, 2))
        first += side * side * codes
    return np.concatenate(parts).astype(np.int32)


def unshared(size: int, weights: Floats) -> Floats:
    """The weight of each feature that long-term weights come to."""
    ties = ties_of(size)
    signed = np.concatenate([[0.0], weights[1:], -weights[:0:-1]])
    return signed[ties[:, 0]] + signed[ties[:, 1]]  # type: ignore[no-any-return]


@inlined
def _code(squares: Squares, board: Board, square: Any) -> Any:
    corner = at(board, squares.corners[np.uint64(square)])
    narrow, middle, _ = squares.widths
    return (
        corner["colour"] if square < narrow else corner["shape_2"] if square < middle else corner["shape_3"]
    )


@inlined
def _change(squares: Squares, point: Any, times: Any, codes: Ints) -> None:
    for place in range(_MOST_CHANGES):
        if squares.holding[point, place] >= 0:
            codes[np.uint64(squares.holding[point, place])] += times * squares.digits[point, place]


@called
def fill_after(grid: Grid, squares: Squares, board: Board, point: Any, rows: Ints, amounts: Floats) -> int:
    """The features once the mover has played there. An empty square's amount is 0."""
    (narrow, middle, count), colour = squares.widths, whole(board[0]["mover"])
    for square in range(narrow):
        rows[square] = at(board, squares.corners[square])["colour"]
    for square in range(narrow, middle):
        rows[np.uint64(square)] = at(board, squares.corners[np.uint64(square)])["shape_2"]
    for square in range(middle, count):
        rows[np.uint64(square)] = at(board, squares.corners[np.uint64(square)])["shape_3"]
    if point != PASS:
        _change(squares, point, colour, rows)
        for side in range(4):
            stone = captured_by(grid, board, point, colour, side)
            for _ in range(at(board, stone)["stones"] if stone else 0):
                _change(squares, stone, colour - 3, rows)
                stone = whole(at(board, stone)["next"])
    for square in range(count):
        amounts[square], rows[square] = rows[square] != 0, rows[square] + squares.firsts[square]
    return count


@inlined
def fill_changes(grid: Grid, squares: Squares, board: Board, point: Any, rows: Ints, amounts: Floats) -> int:
    """The features that the move adds, and with amount -1 those that it takes away."""
    colour, count, captures = whole(board[0]["mover"]), 0, 0
    for side in range(4 * (point != PASS)):
        captures += captured_by(grid, board, point, colour, side)
    if captures:
        count = fill_after(grid, squares, board, point, rows, amounts)
        for square in range(count):
            code = _code(squares, board, square)
            rows[count + square], amounts[count + square] = squares.firsts[square] + code, -1.0 * (code != 0)
        return 2 * count
    while squares.holding[point, count // 2] >= 0:
        square = squares.holding[point, count // 2]
        code = _code(squares, board, square)
        rows[count], amounts[count] = squares.firsts[square] + code, -1.0 * (code != 0)
        rows[count + 1], amounts[count + 1] = rows[count] + colour * squares.digits[point, count // 2], 1.0
        count += 2
    return count


@inlined
def change_in_sum(squares: Squares, board: Board, point: Any, weights: NDArray[np.float32]) -> float:
    """What the mover's stone there adds to Black's log-odds, were it to capture nothing."""
    change, place = 0.0, 0
    while squares.holding[point, place] >= 0:
        square = squares.holding[point, place]
        feature = squares.firsts[square] + _code(squares, board, square)
        change += weights[feature + board[0]["mover"] * squares.digits[point, place]] - weights[feature]
        place += 1
    return change


@inlined
def _shared(ties: NDArray[np.int32], count: int, rows: Ints, amounts: Floats) -> int:
    for place in range(count):
        here, anywhere, amount = (
            ties[np.uint64(rows[place]), 0],
            ties[np.uint64(rows[place]), 1],
            amounts[place],
        )
        rows[place], amounts[place] = abs(here), amount * np.sign(here)
        rows[count + place], amounts[count + place] = abs(anywhere), amount * np.sign(anywhere)
    return 2 * count


@with_methods
class Shapes(NamedTuple):
    grid: Grid
    squares: Squares
    ties: NDArray[np.int32]

    def fill_features(self, state: Board, action: int, purpose: int, rows: Ints, amounts: Floats) -> int:
        point = whole(self.grid.points[action])
        if purpose & CONTRAST:
            count = fill_changes(self.grid, self.squares, state, point, rows, amounts)
        else:
            count = fill_after(self.grid, self.squares, state, point, rows, amounts)
        return _shared(self.ties, count, rows, amounts) if purpose & LASTING else count
