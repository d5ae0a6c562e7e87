"""What a move is like, as places in a table of weights. The sum of those weights is the log of its prior."""

from itertools import accumulate
from typing import Any

from foreplan.support.compiled import called, inlined
from foreplan.worlds.go.board import EDGE, EMPTY, PASS, Board, Grid, around, at, chain_at, in_atari, whole
from foreplan.worlds.go.patterns import seen_by, surroundings
from foreplan.worlds.go.tactics import (
    after_playing,
    counter_capture,
    escapes,
    is_ladder,
    makes_dead_shape,
    two_liberties,
    vital_point,
)

# Where each kind of trait starts. Place 0 stands for no trait.
(RING, SIDE, CORNER, _PLACE, _LAST, _BEFORE, _BREATH, _SIGHT, _CHAIN, _LINKS, _VITAL, TRAITS) = accumulate(
    (1, 4**8, 4**6, 4**4, 3 * 25, 2 * 14, 14, 16 * 16, 9 * 9, 2 * 6 * 4 * 2, 5 * 5, 4)
)
_FAR = 13


@called
def traits_of(grid: Grid, board: Board, point: int) -> tuple[int, ...]:
    """For a legal move that is no pass."""
    facts, row = board[0], grid.row
    colour, last = whole(facts["mover"]), whole(facts["last"])
    pressed = last != PASS and _touches(grid, board, last, colour)
    own, other = _breath(grid, board, point, colour), _breath(grid, board, point, 3 - colour)
    return (
        RING + seen_by(colour, surroundings(grid, board, point)),
        _side(board, point, colour, -row, 1),
        _side(board, point, colour, row, 1),
        _side(board, point, colour, -1, row),
        _side(board, point, colour, 1, row),
        _corner(board, point, colour, -row, -1),
        _corner(board, point, colour, -row, 1),
        _corner(board, point, colour, row, -1),
        _corner(board, point, colour, row, 1),
        _PLACE + _place(grid, board, point),
        _LAST + 2 * _distance(grid, point, last) + pressed,
        _BEFORE + _distance(grid, point, facts["before"]),
        _BREATH + 16 * own + other,
        _SIGHT + _sight(grid, board, point, colour),
        _chain(grid, board, point, colour, 0),
        _chain(grid, board, point, colour, 1),
        _chain(grid, board, point, colour, 2),
        _chain(grid, board, point, colour, 3),
        _LINKS + 5 * _chains(grid, board, point, colour) + _chains(grid, board, point, 3 - colour),
        _VITAL
        + 2 * (vital_point(grid, board, point, colour) == point)
        + (vital_point(grid, board, point, 3 - colour) == point),
    )


@inlined
def _touches(grid: Grid, board: Board, point: int, colour: int) -> bool:
    found = False
    for other in around(grid, point):
        found |= at(board, other)["colour"] == colour
    return found


@inlined
def _side(board: Board, point: int, colour: int, out: int, across: int) -> int:
    """The two rows of three points on one side."""
    if at(board, point + out)["colour"] == EDGE:
        return 0
    code = 0
    for step in (out - across, out, out + across, 2 * out - across, 2 * out, 2 * out + across):
        code = 4 * code + at(board, point + step)["colour"]
    return SIDE + seen_by(colour, code)


@inlined
def _corner(board: Board, point: int, colour: int, up: int, across: int) -> int:
    """The square of four points beyond one diagonal."""
    if at(board, point + up + across)["colour"] == EDGE:
        return 0
    code = 0
    for step in (up + across, up + 2 * across, 2 * up + across, 2 * up + 2 * across):
        code = 4 * code + at(board, point + step)["colour"]
    return CORNER + seen_by(colour, code)


@inlined
def _place(grid: Grid, board: Board, point: int) -> int:
    """The distances to the two nearest edges, and how full the board is."""
    y, x = divmod(whole(at(board, point)["action"]), grid.size)
    y, x = min(y, grid.size - 1 - y, 4), min(x, grid.size - 1 - x, 4)
    filled = 1 - board[0]["empties"] / grid.size**2
    return 25 * (whole(filled > 0.08) + whole(filled > 0.3)) + 5 * min(x, y) + max(x, y)


@inlined
def _distance(grid: Grid, point: Any, other: Any) -> int:
    """|x| + |y| + max(|x|, |y|), as in Coulom (2007)."""
    up = abs((point - 2) // grid.row - (other - 2) // grid.row)
    across = abs((point - 2) % grid.row - (other - 2) % grid.row)
    return min(up + across + max(up, across), _FAR - 1) if other != PASS else _FAR


@called
def _breath(grid: Grid, board: Board, point: int, colour: int) -> int:
    """The liberties and the size of the chain that a stone of this colour would make."""
    (one, two, three), stones = after_playing(grid, board, point, colour)
    if three:
        return 0
    if two:
        return 1 + 2 * min(stones - 1, 2) + whole(not escapes(grid, board, point, colour))
    return 7 + min(stones - 1, 2) + 3 * makes_dead_shape(grid, board, point, colour) if one else 13


@inlined
def _sight(grid: Grid, board: Board, point: int, colour: int) -> int:
    """How many of the eight lines from the point end at each player's stones: whose ground it is."""
    own, other, row = 0, 0, grid.row
    for step in (-row - 1, -row, -row + 1, -1, 1, row - 1, row, row + 1):
        end = point + step
        while at(board, end)["colour"] == EMPTY:
            end += step
        own, other = (
            own + (at(board, end)["colour"] == colour),
            other + (at(board, end)["colour"] == 3 - colour),
        )
    return 9 * own + other


@inlined
def _is_new_chain(grid: Grid, board: Board, point: int, side: int) -> bool:
    neighbours = around(grid, point)
    new = at(board, neighbours[side])["chain"] != 0
    for earlier in range(side):
        new &= at(board, neighbours[earlier])["chain"] != at(board, neighbours[side])["chain"]
    return bool(new)


@called
def _chains(grid: Grid, board: Board, point: int, colour: int) -> int:
    """That the move joins, or cuts."""
    count = 0
    for side in range(4):
        owned = at(board, around(grid, point)[side])["colour"] == colour
        count += owned and _is_new_chain(grid, board, point, side)
    return count


@called
def _chain(grid: Grid, board: Board, point: int, colour: int, side: int) -> int:
    """Of the chain on that side: its owner, its danger, its size, and whether the last move touched it."""
    if not _is_new_chain(grid, board, point, side):
        return 0
    stone, last = around(grid, point)[side], whole(board[0]["last"])
    chain, owner = chain_at(board, stone), whole(at(board, stone)["colour"])
    one, two = two_liberties(grid, board, stone)
    if in_atari(chain):
        danger = whole(counter_capture(grid, board, stone) != 0 or escapes(grid, board, point, owner))
    elif one:
        danger = 3 - is_ladder(grid, board, owner, point, one + two - point)
    else:
        danger = 4 + (chain["count"] > 3 + chain["stones"] // 4)
    touched = at(board, last)["chain"] == at(board, stone)["chain"]
    for other in around(grid, last if last != PASS else point):
        touched |= last != PASS and at(board, other)["chain"] == at(board, stone)["chain"]
    size = min(chain["stones"] - 1, 2) + (chain["stones"] > 5)
    return _CHAIN + ((6 * (owner == colour) + danger) * 4 + size) * 2 + touched  # type: ignore[no-any-return]
