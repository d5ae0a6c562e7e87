"""The default policies. Neither fills its own eye, and both pass only when nothing else is left."""

from typing import Any

from foreplan.core.simulator import Kit
from foreplan.support.arrays import Flags
from foreplan.support.compiled import called, inlined
from foreplan.support.random import Rng, below, uniform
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
    is_legal,
    last_liberty,
    whole,
)
from foreplan.worlds.go.patterns import seen_by, surroundings
from foreplan.worlds.go.priors import Knowledge
from foreplan.worlds.go.tactics import (
    after_playing,
    counter_capture,
    escapes,
    makes_dead_shape,
    self_atari,
    two_liberties,
    vital_point,
)

_DRAWS = 4  # of a point whose shape may be liked, before any will do


@inlined
def random_move(grid: Grid, board: Board, rng: Rng, careful: bool) -> int:
    """Uniform over the moves that fill no own eye. If `careful`, it mostly keeps out of atari."""
    colour, left, fallback = whole(board[0]["mover"]), whole(board[0]["empties"]), PASS
    while left:
        place, left = below(rng, left), left - 1
        point = whole(at(board, place)["empty"])
        if is_legal(grid, board, point, colour) and not is_eye(grid, board, point, colour):
            risked = self_atari(grid, board, point, colour) if careful else 0
            if risked == 0 or (risked == 1 and below(rng, 2)):
                return point
            if makes_dead_shape(grid, board, point, colour):  # to give up any other would spoil a seki
                fallback = point
        other = at(board, left)["empty"]  # it moves to the end of the list, so that it is not drawn again
        at(board, place)["empty"], at(board, other)["place"] = other, place
        at(board, left)["empty"], at(board, point)["place"] = point, left
    return fallback


@called
def informed_move(grid: Grid, board: Board, known: Knowledge, kit: Kit) -> int:
    """Answer the last move if a rule has an answer; else settle any atari; else play a likely shape.

    Each rule is now and then left out, so that no move is impossible.
    """
    facts, rng, found = board[0], kit.rng, kit.actions
    colour, last, count = whole(facts["mover"]), whole(facts["last"]), 0
    if last != PASS and at(board, last)["colour"] == 3 - colour:
        for other in around(grid, last):
            if at(board, other)["colour"] == EMPTY:
                found[count] = vital_point(grid, board, other, 3 - colour)
                count += found[count] != 0
        if not count and below(rng, 10):
            count = _ataris(grid, board, last, colour, found)
        if not count and below(rng, 10) > 1:
            count = _fights(grid, board, last, colour, found)
        if not count and below(rng, 20):
            count = _patterns(grid, board, known.patterns, last, colour, found)
        if not count and facts["before"] != PASS and below(rng, 2):
            count = _patterns(grid, board, known.patterns, whole(facts["before"]), colour, found)
    if not count:
        count = _old_ataris(grid, board, colour, found)
    if count:
        point = whole(found[below(rng, count)])
        if is_legal(grid, board, point, colour):
            return point
    for _ in range(_DRAWS):
        point = whole(at(board, below(rng, facts["empties"]))["empty"])
        liked = uniform(rng) < known.moves.chances[seen_by(colour, surroundings(grid, board, point))]
        if liked and is_legal(grid, board, point, colour) and _is_sound(grid, board, point, colour):
            return point
    return random_move(grid, board, rng, True)


@inlined
def _is_sound(grid: Grid, board: Board, point: int, colour: int) -> bool:
    return not self_atari(grid, board, point, colour) and not is_eye(grid, board, point, colour)


@inlined
def _ataris(grid: Grid, board: Board, last: Any, colour: Any, found: Any) -> int:
    """Capture the last stone, and save the own chains that it put in atari."""
    count = 0
    if in_atari(chain_at(board, last)) and last_liberty(chain_at(board, last)) != board[0]["ko"]:
        found[0], count = last_liberty(chain_at(board, last)), 1
    for other in around(grid, last):
        if at(board, other)["colour"] == colour and in_atari(chain_at(board, other)):
            point = counter_capture(grid, board, other)
            if not point and escapes(grid, board, last_liberty(chain_at(board, other)), colour):
                point = last_liberty(chain_at(board, other))
            found[count], count = point, count + (point != 0)
    return count


@inlined
def _fights(grid: Grid, board: Board, last: Any, colour: Any, found: Any) -> int:
    """Of a chain with two liberties, the last stone's or an own one beside it, take one that gains more."""
    count, row = 0, grid.row
    for other in (last, last - row, last - 1, last + 1, last + row):
        owner = whole(at(board, other)["colour"])
        if other == last or owner == colour:
            for liberty in two_liberties(grid, board, other):
                gains = liberty and after_playing(grid, board, liberty, owner)[0][2]
                if gains and _is_sound(grid, board, liberty, colour):
                    found[count], count = liberty, count + 1
    return count


@inlined
def _patterns(grid: Grid, board: Board, patterns: Flags, centre: Any, colour: Any, found: Any) -> int:
    count, row = 0, grid.row
    for step in (-row - 1, -row, -row + 1, -1, 1, row - 1, row, row + 1):
        point = centre + step
        matches = (
            at(board, point)["colour"] == EMPTY and patterns[colour - 1, surroundings(grid, board, point)]
        )
        if matches and _is_sound(grid, board, point, colour):
            found[count], count = point, count + 1
    return count


@inlined
def _old_ataris(grid: Grid, board: Board, colour: Any, found: Any) -> int:
    """Anywhere on the board, capture, or save a chain of several stones that can get three liberties."""
    count = 0
    for point in range(2 * grid.row, grid.length - grid.row):
        chain = at(board, point)
        if (chain["chain"] == point) & (chain["count"] <= 4) and in_atari(chain):
            liberty = last_liberty(chain)
            if chain["colour"] != colour or (
                chain["stones"] > 1 and after_playing(grid, board, liberty, colour)[0][2]
            ):
                found[count], count = liberty, count + (liberty != board[0]["ko"])
    return count
