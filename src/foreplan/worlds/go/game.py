"""Go as users call it."""

import os
import re
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np

from foreplan.core.features import Features
from foreplan.core.simulator import Problem
from foreplan.support.arrays import Floats
from foreplan.support.compiled import bare_kernel
from foreplan.support.errors import InputError
from foreplan.support.options import check_whole
from foreplan.worlds.games import Game, GameProblem
from foreplan.worlds.go.board import BLACK, POINT, WHITE, Board, Grid, area, empty_board
from foreplan.worlds.go.engine import InformedEngine, LightEngine
from foreplan.worlds.go.patterns import pattern_table
from foreplan.worlds.go.priors import Knowledge
from foreplan.worlds.go.shapes import ANYWHERE, Shapes, squares_of, ties_of, unshared
from foreplan.worlds.go.weights import read_weights, shipped_move_weights

COLUMNS = "ABCDEFGHJKLMNOPQRST"
MOST_KOMI = 1000  # more than any board holds
_MOST_POSITIONS = 30_000  # in a game's history
# The published recipe (Silver, Sutton and Mueller, 2008).
_RECIPE = {
    "step_size": 0.1,
    "exploration": 0.1,
    "trace_decay": 0.0,
    "greedy_steps": 6,
    "short_term": "features",
}

_area = bare_kernel(area)


class Go(Game):
    """Area scoring, no suicide, and positional superko; inside a simulation, only simple ko.

    An action is `row * size + column`, from the bottom left, and `size * size` passes. `position` takes moves
    such as "E5 C4 pass". `playouts` is "light", which is random, or "patterns". With `prior`, a tree search
    is guided by the traits of moves and by the long-term memory, `weights`: an array or a file, by default
    the shipped one.
    """

    size: int
    komi: float
    playouts: str
    prior: bool
    pass_action: int
    _grid: Grid
    _given: Any
    patience = 3

    def __init__(
        self,
        size: int = 9,
        *,
        komi: float = 7.5,
        playouts: str = "light",
        prior: bool = False,
        weights: Any = None,
    ) -> None:
        check_whole("the size", size, 5)
        if size > len(COLUMNS):
            raise InputError(f"the size must be from 5 to {len(COLUMNS)}, not {size}")
        if not (isinstance(komi, Real) and abs(float(komi)) <= MOST_KOMI):
            raise InputError(f"komi must be a number from {-MOST_KOMI} to {MOST_KOMI}, not {komi!r}")
        if playouts not in ("light", "patterns"):
            raise InputError(f'playouts are "light" or "patterns", not {playouts!r}')
        self.size, self.komi, self.playouts, self.prior = int(size), float(komi), playouts, bool(prior)
        self._grid, self._given = Grid.of(self.size), weights
        self.n_actions, self.longest, self.pass_action = self.size**2 + 1, 4 * self.size**2, self.size**2
        self.engine = LightEngine(self._grid, self.komi)
        if prior or playouts == "patterns":
            lasting = (
                unshared(self.size, self.weights).astype(np.float32) if prior else np.zeros(0, np.float32)
            )
            known = Knowledge(pattern_table(), shipped_move_weights(), squares_of(self.size), lasting)
            self.engine = InformedEngine(self._grid, self.komi, known, playouts == "patterns")

    def replace(self, **options: Any) -> "Go":
        """With other options. States carry over between games of one size."""
        own = {
            "size": self.size,
            "komi": self.komi,
            "playouts": self.playouts,
            "prior": self.prior,
            "weights": self._given,
        }
        return Go(**(own | options))

    @cached_property
    def weights(self) -> Floats:
        """The long-term memory, as `Dyna2` takes it."""
        if self._given is None or isinstance(self._given, str | os.PathLike):
            return read_weights(self._given, self.size)
        weights = np.asarray(self._given, np.float64)
        if weights.shape != (ANYWHERE + squares_of(self.size).firsts[-1],) or not np.isfinite(weights).all():
            raise InputError(
                f"the weights must be those of a Dyna2 on a board of size {self.size}, or a file"
            )
        return weights

    def start(self) -> Board:
        return empty_board(self._grid, self.longest + 1)

    def checked(self, state: Any) -> Board:
        grid = self._grid
        is_board = (
            isinstance(state, np.ndarray)
            and state.dtype == POINT
            and state.ndim == 1
            and len(state) >= grid.length
        )
        if not (is_board and state[0]["action"] == self.pass_action):
            raise InputError(f"that is not a state of {self!r}; make one with position(...) or start()")
        return np.ascontiguousarray(state)

    def step(self, state: Any, action: int, rng: Any = None) -> tuple[Board, float, bool]:
        positions = int((state := self.checked(state))[0]["positions"])
        if positions >= _MOST_POSITIONS:
            raise InputError(f"a game may have {_MOST_POSITIONS:,} moves")
        if len(state) == self._grid.length + positions:
            state = np.concatenate([state, np.zeros(positions, POINT)])
        return super().step(state, action)

    def with_turn(self, state: Any, player: int) -> Board:
        """The same stones with this player to move, 0 for Black, even if the game was over."""
        check_whole("the player, 0 for Black or 1 for White,", player, 0, most=1)
        board = self.checked(state).copy()
        facts = board[0]
        if facts["mover"] != BLACK + player:
            facts["mover"], facts["ko"], facts["passes"] = BLACK + player, 0, 0
        facts["passes"] = min(facts["passes"], 1)
        return board

    def sensible_actions(self, state: Any) -> list[int]:
        """The legal ones that fill no own eye, and a pass only after the other's or when little is left."""
        out, legal = np.zeros(self.n_actions, np.int64), self.actions(state)
        sensible = out[: self.engine.fill_sensible(self.checked(state), out)].tolist()
        return [action for action in sensible if action in legal]

    def has_passed(self, state: Any) -> bool:
        """Whether the last move was a pass."""
        return bool(self.checked(state)[0]["passes"])

    def stones(self, state: Any) -> Any:
        """As rows x columns, from the bottom left: 1 for Black, -1 for White, and 0 where empty."""
        colours = self.checked(state)["colour"][self._grid.points[:-1]]
        return ((colours == BLACK).astype(np.int8) - (colours == WHITE)).reshape(self.size, self.size)

    def score(self, state: Any) -> float:
        """Black's lead in area, after komi, with every stone on the board alive."""
        return _area(self._grid, self.checked(state).copy()) - self.komi

    def action_text(self, action: int) -> str:
        check_whole("an action", action, 0, most=self.pass_action)
        return (
            "pass"
            if action == self.pass_action
            else f"{COLUMNS[action % self.size]}{action // self.size + 1}"
        )

    def _moves(self, moves: Any) -> list[str]:
        return re.findall(r"[^\s,;]+", moves) if isinstance(moves, str) else list(map(str, moves))

    def picture(self, state: Any) -> str:
        rows = [
            f"{at + 1:2} " + " ".join(".XO"[stone] for stone in row)
            for at, row in enumerate(self.stones(state))
        ]
        return "\n".join([*reversed(rows), "   " + " ".join(COLUMNS[: self.size])])

    def as_problem(self) -> Problem:
        return GoProblem(self)

    def __repr__(self) -> str:
        more = ', playouts="patterns"' * (self.playouts == "patterns") + ", prior=True" * self.prior
        return f"Go(size={self.size}, komi={self.komi:g}{more})"


class GoProblem(GameProblem):
    ordered = False
    provable = False  # a tree leaves out moves into one's own eye, and knows no superko

    def __init__(self, game: Go) -> None:
        super().__init__(game)
        self._go, self.has_prior, self._grid = game, game.prior, Grid.of(game.size)

    def scratch(self) -> Board:
        return empty_board(self._grid, 0)

    @cached_property
    def features(self) -> Features:
        size, squares = self._grid.size, squares_of(self._grid.size)
        coder, total = Shapes(self._grid, squares, ties_of(size)), ANYWHERE + int(squares.firsts[-1])
        return Features(
            coder,
            total,
            4 * len(squares.corners),
            settings=_RECIPE,
            unshared=partial(unshared, size),
            weights=lambda: self._go.weights,
        )
