"""The rules, on an array of points with a border around it.

A chain keeps the count, sum and sum of squares of its pseudo-liberties: its empty neighbours, once for each
stone that they touch. Those tell in constant time whether it has no liberty or one, and which.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foreplan.support.compiled import inlined
from foreplan.support.hashing import mix

Board = NDArray[Any]
whole: Callable[[Any], int] = np.int64  # type: ignore[assignment]  # one type for all numbers, so that each function compiles once

EMPTY, BLACK, WHITE, EDGE = range(4)
PASS = 0  # as a point. Record 0 is no point: it holds the facts of the position, and is the chain of no stone

_OF_POINT = ("colour", "chain", "next", "place", "action", "mark", "shape_2", "shape_3")
_OF_CHAIN = ("stones", "count")  # at one of its stones
_OF_LISTS = ("empty", "stack")
_OF_POSITION = ("mover", "ko", "last", "before", "passes", "empties", "stamp", "positions")
POINT = np.dtype(
    [
        ("hash", "i8"),  # in record 0, of the stones; beyond the board, of each earlier position
        ("sum", "i4"),
        ("squares", "i4"),
        *((name, "i2") for name in (*_OF_POINT, *_OF_CHAIN, *_OF_LISTS, *_OF_POSITION)),
    ]
)


class Grid(NamedTuple):
    size: int
    row: int  # the distance between two rows, which share one point of border
    length: int  # of the array. A real game's has more records, for superko; a simulation's does not
    points: NDArray[np.int16]  # for each action

    @classmethod
    def of(cls, size: int) -> "Grid":
        """Two rows and two points come before the board, so that each shape has a place for its corner."""
        rows, columns = np.divmod(np.arange(size * size), size)
        points = np.append((rows + 2) * (size + 1) + columns + 2, PASS).astype(np.int16)
        return cls(size, size + 1, (size + 3) * (size + 1) + 3, points)


def empty_board(grid: Grid, positions: int) -> Board:
    """With room for so many positions in its history."""
    board, points = np.zeros(grid.length + positions, POINT), grid.points[:-1]
    board["colour"][: grid.length], board["colour"][points] = EDGE, EMPTY
    board["action"][grid.points] = np.arange(len(grid.points))
    board["place"][points], board["empty"][: len(points)] = np.arange(len(points)), points
    board["mover"][0], board["empties"][0], board["positions"][0] = BLACK, len(points), 1
    return board


@inlined
def at(board: Board, point: Any) -> Any:
    return board[np.uint64(point)]  # unsigned, so that Numba does not check for a negative index


@inlined
def chain_at(board: Board, point: Any) -> Any:
    return at(board, at(board, point)["chain"])


@inlined
def around(grid: Grid, point: Any) -> tuple[int, int, int, int]:
    return point - grid.row, point - 1, point + 1, point + grid.row


@inlined
def in_atari(chain: Any) -> bool:
    return bool(whole(chain["count"]) * chain["squares"] == whole(chain["sum"]) ** 2)


@inlined
def last_liberty(chain: Any) -> int:
    return whole(np.uint32(chain["sum"]) // np.uint32(chain["count"]))


@inlined
def _add_liberty(chain: Any, point: int, times: int) -> None:
    chain["count"] += times
    chain["sum"] += times * point
    chain["squares"] += times * point * point


@inlined
def _recolour(grid: Grid, board: Board, point: int, colour: int, times: int) -> None:
    """Put a stone into the hash and the shapes, whose digits are colours; with `times` -1, take it out."""
    board[0]["hash"] ^= mix(point, colour)
    for up in range(3):
        for left in range(3):
            corner = at(board, point - up * grid.row - left)
            corner["shape_3"] += times * colour * (1, 27, 729)[up] * (1, 3, 9)[left]
            if up < 2 and left < 2:
                corner["shape_2"] += times * colour * (1, 9, 0)[up] * (1, 3, 0)[left]


@inlined
def is_legal(grid: Grid, board: Board, point: int, colour: int) -> bool:
    """For an empty point, by simple ko."""
    breathes = False
    for other in around(grid, point):
        breathes |= at(board, other)["colour"] == EMPTY
    if breathes:
        return True
    for other in around(grid, point):
        found = at(board, other)["colour"]
        breathes |= (found != EDGE) & ((found == colour) != in_atari(chain_at(board, other)))
    return breathes and point != board[0]["ko"]


@inlined
def is_eye(grid: Grid, board: Board, point: int, colour: int) -> bool:
    """Own stones all around, and too few of the other's on the diagonals to make it false."""
    surrounded, spoilers, at_edge = True, 0, False
    for other in around(grid, point):
        surrounded &= at(board, other)["colour"] & colour != 0  # the edge has the bits of both colours
    if not surrounded:
        return False
    for other in (point - grid.row - 1, point - grid.row + 1, point + grid.row - 1, point + grid.row + 1):
        found = at(board, other)["colour"]
        spoilers, at_edge = spoilers + (found == 3 - colour), at_edge | (found == EDGE)
    return spoilers + at_edge < 2


@inlined
def captured_by(grid: Grid, board: Board, point: int, colour: int, side: int) -> int:
    """The chain on that side that a stone at the point would capture, or 0.

    Each is named for one side only.
    """
    neighbours = around(grid, point)
    other = at(board, neighbours[side])
    if other["colour"] != 3 - colour or not in_atari(at(board, other["chain"])):
        return 0
    for earlier in range(side):
        if at(board, neighbours[earlier])["chain"] == other["chain"]:
            return 0
    return whole(other["chain"])


@inlined
def repeats(grid: Grid, board: Board, point: int, colour: int) -> bool:
    """Positional superko: whether the move makes a position that the history holds."""
    after = board[0]["hash"] ^ mix(point, colour)
    for side in range(4):
        stone = chain = captured_by(grid, board, point, colour, side)
        while stone:
            after ^= mix(stone, 3 - colour)
            stone = at(board, stone)["next"] if at(board, stone)["next"] != chain else 0
    seen = False
    for record in range(grid.length, min(grid.length + board[0]["positions"], len(board))):
        seen |= board[record]["hash"] == after
    return seen


@inlined
def play(grid: Grid, board: Board, point: int) -> None:
    """The mover's legal move, or PASS."""
    facts = board[0]
    colour = whole(facts["mover"])
    facts["mover"], facts["before"], facts["last"], facts["ko"] = 3 - colour, facts["last"], point, 0
    if point == PASS:
        facts["passes"] += 1
        return
    stone = at(board, point)
    facts["passes"], facts["empties"] = 0, facts["empties"] - 1
    moved = at(board, facts["empties"])["empty"]
    at(board, stone["place"])["empty"], at(board, moved)["place"] = moved, stone["place"]
    stone["colour"], stone["chain"], stone["next"], stone["stones"] = colour, point, point, 1
    stone["count"] = stone["sum"] = stone["squares"] = 0
    _recolour(grid, board, point, colour, 1)
    for other in around(grid, point):
        _add_liberty(stone, other, whole(at(board, other)["colour"] == EMPTY))
        _add_liberty(chain_at(board, other), point, -1)
    taken = ko = 0
    for other in around(grid, point):
        neighbour = at(board, other)
        if neighbour["colour"] == colour and neighbour["chain"] != stone["chain"]:
            _join(board, whole(stone["chain"]), whole(neighbour["chain"]))
        elif (neighbour["colour"] == 3 - colour) & (at(board, neighbour["chain"])["count"] == 0):
            taken, ko = taken + _capture(grid, board, other), other
    own = at(board, stone["chain"])
    facts["ko"] = ko * ((taken == 1) & (own["stones"] == 1) & (own["count"] == 1))
    if grid.length + facts["positions"] < len(board):
        board[grid.length + facts["positions"]]["hash"] = facts["hash"]
        facts["positions"] += 1


@inlined
def _join(board: Board, one: Any, other: Any) -> None:
    small, large = (one, other) if at(board, one)["stones"] <= at(board, other)["stones"] else (other, one)
    joining, kept, stone = at(board, small), at(board, large), small
    kept["stones"], kept["count"] = kept["stones"] + joining["stones"], kept["count"] + joining["count"]
    kept["sum"], kept["squares"] = kept["sum"] + joining["sum"], kept["squares"] + joining["squares"]
    for _ in range(joining["stones"]):
        at(board, stone)["chain"], stone = large, whole(at(board, stone)["next"])
    kept["next"], joining["next"] = joining["next"], kept["next"]


@inlined
def _capture(grid: Grid, board: Board, point: Any) -> int:
    facts, stones, colour = board[0], whole(chain_at(board, point)["stones"]), at(board, point)["colour"]
    for _ in range(stones):
        stone = at(board, point)
        _recolour(grid, board, point, whole(colour), -1)
        stone["colour"], stone["chain"], stone["place"] = EMPTY, 0, facts["empties"]
        at(board, facts["empties"])["empty"] = point
        facts["empties"] += 1
        for other in around(grid, point):
            _add_liberty(chain_at(board, other), point, 1)
        point = whole(stone["next"])
    return stones


@inlined
def new_stamp(grid: Grid, board: Board) -> int:
    """A number that no point has as its `mark`."""
    if board[0]["stamp"] >= 30_000:
        for point in range(grid.length):
            board[point]["mark"] = 0
        board[0]["stamp"] = 0
    board[0]["stamp"] += 4
    return whole(board[0]["stamp"])


@inlined
def area(grid: Grid, board: Board) -> int:
    """Black's stones and territory less White's, with every stone alive.

    It leaves each empty point's `mark` at the new stamp plus the colour that owns it, or 0 or 3 for neither.
    """
    stamp, lead = new_stamp(grid, board), 0
    for point in range(grid.length):
        lead += whole(board[point]["colour"] == BLACK) - whole(board[point]["colour"] == WHITE)
    for place in range(board[0]["empties"]):
        first = board[place]["empty"]
        if at(board, first)["mark"] >= stamp:
            continue
        at(board, first)["mark"], board[0]["stack"], done, found, borders = stamp, first, 0, 1, 0
        while done < found:
            for other in around(grid, whole(board[done]["stack"])):
                neighbour = at(board, other)
                borders |= neighbour["colour"] * (neighbour["colour"] != EDGE)
                if neighbour["colour"] == EMPTY and neighbour["mark"] < stamp:
                    neighbour["mark"], board[found]["stack"], found = stamp, other, found + 1
            done += 1
        for member in range(found):
            at(board, board[member]["stack"])["mark"] = stamp + borders
        lead += found * (whole(borders == BLACK) - whole(borders == WHITE))
    return lead
