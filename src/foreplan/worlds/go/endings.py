"""Which stones are dead at the end of a game, by how playouts from there end."""

from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from foreplan.support.arrays import Floats
from foreplan.support.compiled import bare_kernel
from foreplan.worlds.go.board import BLACK, EMPTY, WHITE, Board, area, at, play
from foreplan.worlds.go.game import Go
from foreplan.worlds.go.playouts import informed_move

_PLAYOUTS = 400


class Status(NamedTuple):
    dead: list[int]  # as actions
    seki: list[int]
    lead: float  # Black's, after komi, without the dead


@bare_kernel
def _play_out(engine: Any, start: Board, kit: Any, playouts: int, owners: Floats, neutral: Floats) -> float:
    """Add up who owns each point at the end, 1 for Black, or that nobody does. Gives Black's mean reward."""
    grid, board, total = engine.grid, kit.scratch, 0.0
    for _ in range(playouts):
        for record in range(len(board)):
            board[record] = start[record]
        board[0]["passes"] = 0
        for _ in range(4 * grid.size**2):
            if board[0]["passes"] >= 2:
                break
            play(grid, board, informed_move(grid, board, engine.known, kit))
        total += np.sign(area(grid, board) - engine.komi)
        for action in range(len(owners)):
            point = at(board, grid.points[action])
            owner = point["mark"] - board[0]["stamp"] if point["colour"] == EMPTY else point["colour"]
            owners[action] += (owner == BLACK) - 1.0 * (owner == WHITE)
            neutral[action] += owner == 3
    return total / playouts


def outlook(game: Go, state: Board, playouts: int, seed: int) -> tuple[float, Floats, Floats]:
    """Over pattern playouts: Black's mean reward, and each point's mean owner and share of having none."""
    problem, sums = game.replace(playouts="patterns", prior=False).as_problem(), np.zeros((2, game.size**2))
    reward = _play_out(problem.engine, game.checked(state), problem.kit(seed), playouts, sums[0], sums[1])
    owners, neutral = (sums / playouts).reshape(2, game.size, game.size)
    return reward, owners, neutral


def final_status(game: Go, state: Board, seed: int = 0) -> Status:
    """An estimate: a chain is dead if its points mostly end as the other player's."""
    stones, views = (
        game.stones(state),
        [outlook(game, game.with_turn(state, player), _PLAYOUTS // 2, seed) for player in (0, 1)],
    )
    owners, neutral = (views[0][1] + views[1][1]) / 2, (views[0][2] + views[1][2]) / 2
    dead, seki, shared = (
        np.zeros(stones.shape, np.bool_),
        np.zeros(stones.shape, np.bool_),
        (neutral > 0.5) & (stones == 0),
    )
    for colour in 1, -1:
        chains, count = ndimage.label(stones == colour)
        for chain in (chains == number for number in range(1, count + 1)):
            if colour * owners[chain].mean() < -0.2:
                dead |= chain
            elif (ndimage.binary_dilation(chain) & shared).any():
                seki |= chain
    alive = game.start()
    alive["colour"][game.engine.grid.points[:-1]] = (np.where(dead, 0, stones) % 3).ravel()
    empties = game.engine.grid.points[:-1][(dead | (stones == 0)).ravel()]
    alive["empty"][: len(empties)], alive["empties"][0] = empties, len(empties)
    return Status(np.flatnonzero(dead).tolist(), np.flatnonzero(seki).tolist(), game.score(alive))
