"""What playouts and priors need to know of liberties: self-atari, ladders, escapes and vital points."""

from typing import Any

from foreplan.support.compiled import called, inlined
from foreplan.worlds.go.board import (
    EDGE,
    EMPTY,
    Board,
    Grid,
    around,
    at,
    chain_at,
    in_atari,
    last_liberty,
    new_stamp,
    whole,
)

Few = tuple[int, int, int]  # up to three distinct liberties, and 0 for each that is missing


@inlined
def _with(found: Few, point: int) -> Few:
    one, two, three = found
    if point in (one, two) or three:
        return found
    return (one, two, point) if two else (one, point, 0) if one else (point, 0, 0)


@called
def liberties(grid: Grid, board: Board, point: int, but: int, found: Few) -> Few:
    """Add those of the chain at the point, but for one."""
    for _ in range(chain_at(board, point)["stones"]):
        for other in around(grid, point):
            if at(board, other)["colour"] == EMPTY and other != but:
                found = _with(found, other)
        if found[2]:
            break
        point = whole(at(board, point)["next"])
    return found


@inlined
def two_liberties(grid: Grid, board: Board, point: int) -> tuple[int, int]:
    """Of the chain at the point, if it has just two; else zeros."""
    chain = chain_at(board, point)
    if chain["count"] > 8 or in_atari(chain):
        return 0, 0
    one, two, three = liberties(grid, board, point, 0, (0, 0, 0))
    return (0, 0) if three else (one, two)


@called
def after_playing(grid: Grid, board: Board, point: int, colour: int) -> tuple[Few, int]:
    """The liberties of a stone played there, and the size of its chain, which may be too high.

    Of the stones that it captures, only those next to it count as liberties, and a second stone of theirs.
    """
    found, stones, before = (0, 0, 0), 1, 0
    for other in around(grid, point):
        if at(board, other)["colour"] == EMPTY:
            found = _with(found, other)
    for other in around(grid, point):
        neighbour = at(board, other)
        if neighbour["colour"] == colour and neighbour["chain"] != before and not found[2]:
            found, before = liberties(grid, board, other, point, found), neighbour["chain"]
            stones += at(board, before)["stones"]
        elif neighbour["colour"] == 3 - colour and in_atari(at(board, neighbour["chain"])):
            found = _with(_with(found, other), whole(neighbour["next"]))
    return found, stones


@inlined
def self_atari(grid: Grid, board: Board, point: int, colour: int) -> int:
    """The stones that the move would leave in atari; none if it captures."""
    empties = captures = 0
    for other in around(grid, point):
        empties += at(board, other)["colour"] == EMPTY
    if empties >= 2:
        return 0
    for other in around(grid, point):
        captures += at(board, other)["colour"] == 3 - colour and in_atari(chain_at(board, other))
    if captures:
        return 0
    found, stones = after_playing(grid, board, point, colour)
    return 0 if found[1] else stones


@called
def counter_capture(grid: Grid, board: Board, point: int) -> int:
    """A move that captures a neighbour of the chain at the point, or 0."""
    colour = at(board, point)["colour"]
    for _ in range(chain_at(board, point)["stones"]):
        for other in around(grid, point):
            if at(board, other)["colour"] == 3 - colour and in_atari(chain_at(board, other)):
                liberty = last_liberty(chain_at(board, other))
                if liberty != board[0]["ko"]:
                    return liberty
        point = whole(at(board, point)["next"])
    return 0


@inlined
def _imagined(board: Board, point: int, stamp: int) -> Any:
    """The colour at a point, where marks from `stamp` on stand for stones that a ladder has added."""
    record = at(board, point)
    return record["mark"] - stamp if record["mark"] > stamp else record["colour"]


@inlined
def _room(grid: Grid, board: Board, point: int, stamp: int) -> int:
    room = 0
    for other in around(grid, point):
        room += _imagined(board, other, stamp) == EMPTY
    return room


@called
def is_ladder(grid: Grid, board: Board, colour: int, blocked: int, way_out: int) -> bool:
    """Whether a chain with these two liberties is caught once the first is filled. It reads one line only."""
    stamp = new_stamp(grid, board)
    for _ in range(2 * grid.size + 4):
        at(board, blocked)["mark"], at(board, way_out)["mark"] = stamp + 3 - colour, stamp + colour
        found, support = (0, 0, 0), 0
        for other in around(grid, blocked):
            seen = _imagined(board, other, stamp)
            support += 1 if seen == EMPTY else 2 * (at(board, other)["colour"] == 3 - colour)
        if (support < 2 and abs(blocked - way_out) in (1, grid.row)) or support == 0:
            return False  # the chasing stone is captured
        for other in around(grid, way_out):
            real = at(board, other)["colour"]
            if _imagined(board, other, stamp) == EMPTY:
                found = _with(found, other)
            elif real == colour:
                for liberty in liberties(grid, board, other, way_out, (0, 0, 0)):
                    if liberty and _imagined(board, liberty, stamp) == EMPTY:
                        found = _with(found, liberty)
            elif real == 3 - colour and (
                two_liberties(grid, board, other)[0] or in_atari(chain_at(board, other))
            ):
                return False  # the way out is an atari
        if found[2] or not found[1]:
            return not found[1]
        wider = _room(grid, board, found[0], stamp) >= _room(grid, board, found[1], stamp)
        blocked, way_out = (found[0], found[1]) if wider else (found[1], found[0])
    return False


@called
def escapes(grid: Grid, board: Board, point: int, colour: int) -> bool:
    """Whether a chain in atari gets away by playing its last liberty, the point."""
    (one, two, three), _ = after_playing(grid, board, point, colour)
    if three or not two:
        return three != 0
    for other in around(grid, point):
        if at(board, other)["colour"] == 3 - colour and two_liberties(grid, board, other)[0]:
            return True
    stone = at(board, point)
    stone["colour"] = EDGE  # so that the ladder does not count it as a liberty
    caught = is_ladder(grid, board, colour, one, two) or is_ladder(grid, board, colour, two, one)
    stone["colour"] = EMPTY
    return not caught


@called
def _core(grid: Grid, board: Board, point: int, inside: int, barred: int) -> tuple[int, int]:
    """Take the points of colour `inside` that connect to this one. Returns their middle and their number.

    The middle is 0 unless they make a dead shape: up to three, the square, the T, the cross, the bulky five
    or the flower six. It is 0 too if they touch the colour `barred`.
    """
    stamp, done, found, middle, most, links = new_stamp(grid, board), 0, 1, point, 0, 0
    at(board, point)["mark"], board[0]["stack"] = stamp, point
    while done < found:
        here, beside, done = whole(board[done]["stack"]), 0, done + 1
        for other in around(grid, here):
            neighbour = at(board, other)
            beside += neighbour["colour"] == inside or other == point
            if neighbour["colour"] == inside and neighbour["mark"] != stamp:
                neighbour["mark"], board[found]["stack"], found = stamp, other, found + 1
            if neighbour["colour"] == barred or found > 6:
                return 0, found
        middle, most, links = here if beside > most else middle, max(most, beside), links + beside
    return middle if most == found - 1 - (links == 2 * found) else 0, found


@inlined
def vital_point(grid: Grid, board: Board, point: int, owner: int) -> int:
    """The move that decides the eyes of the empty point's space, if only `owner` borders it; or 0."""
    middle, size = _core(grid, board, point, EMPTY, 3 - owner)
    return middle if size >= 3 else 0


@inlined
def makes_dead_shape(grid: Grid, board: Board, point: int, colour: int) -> bool:
    """Whether the move's chain would leave just one eye if it were captured."""
    return _core(grid, board, point, colour, -1)[0] != 0
