"""What the built-in games share: checked moves in Python, around a compiled engine."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np

from foreplan.core.engines import EngineProblem
from foreplan.core.simulator import Kit, Problem
from foreplan.support.errors import InputError
from foreplan.support.shown import Shown


class Game(Shown):
    """Two players and no chance. The first player's reward is 1 for a win, and -1 for a loss.

    It follows the simulator protocol, and its `step` leaves the state that it is given as it was.
    """

    engine: Any
    n_actions: int
    longest: int  # moves in a game
    patience = 1
    deterministic = True
    best_return = 1.0

    @abstractmethod
    def start(self) -> Any: ...

    @abstractmethod
    def picture(self, state: Any) -> str:
        """The board as text."""

    @abstractmethod
    def action_text(self, action: int) -> str:
        """As `position` reads it."""

    def checked(self, state: Any) -> Any:
        """The state in the exact type that the engine is compiled for; anything else is refused."""
        is_words = isinstance(state, tuple | list) and len(state) == len(self.start())
        if not (is_words and all(map(_is_word, state)) and self._is_board(words := tuple(map(int, state)))):
            raise InputError(
                f"{state!r} is not a state of {type(self).__name__}; make one with position(...) or start()"
            )
        return words

    def _is_board(self, state: Any) -> bool:
        """Whether whole numbers of the right count stand for stones on the board."""
        return True

    def actions(self, state: Any) -> list[int]:
        out = np.zeros(self.n_actions, np.int64)
        return out[: self.engine.fill_actions(self.checked(state), out)].tolist()  # type: ignore[no-any-return]

    def player(self, state: Any) -> int:
        return int(self.engine.side(self.checked(state)) < 0)

    def step(self, state: Any, action: int, rng: Any = None) -> tuple[Any, float, bool]:
        """The next state, the first player's reward, and whether the game is over."""
        if action not in (legal := self.actions(state)):
            choices = f"the legal actions are {legal}" if legal else "the game is over"
            raise InputError(f"action {action!r} is not legal: {choices}")
        own = state.copy() if isinstance(state, np.ndarray) else self.checked(state)
        return self.engine.advance(own, int(action), np.zeros(5, np.uint64))  # type: ignore[no-any-return]

    def position(self, moves: str | Iterable[Any] = "") -> Any:
        """The state after these moves from the start, written as `action_text` writes them."""
        if not isinstance(moves, Iterable | int):
            raise InputError(f"a position is a text or a list of moves, not {moves!r}")
        state = self.start()
        for count, move in enumerate(self._moves(moves), 1):
            legal = {self.action_text(action).lower(): action for action in self.actions(state)}
            if move.lower() not in legal:
                choices = f"the legal moves are {' '.join(sorted(legal))}" if legal else "the game is over"
                raise InputError(f"move {count} of the position, {move!r}, cannot be played: {choices}")
            state = self.step(state, legal[move.lower()])[0]
        return state

    def _moves(self, moves: Any) -> Iterable[str]:
        """Moves of one character need no separator."""
        parts = str(moves) if isinstance(moves, str | int) else map(str, moves)
        return (part for part in parts if part.strip().strip(",; "))

    def as_problem(self) -> Problem:
        return GameProblem(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def _is_word(number: Any) -> bool:
    return isinstance(number, int | np.integer) and 0 <= int(number) < 2**63


class GameProblem(EngineProblem):
    players = 2
    deterministic = lists_outcomes = ordered = True

    def __init__(self, game: Game) -> None:
        self.game, self.engine, self.best_return = game, game.engine, game.best_return
        self.n_actions, self.longest, self.patience = game.n_actions, game.longest, game.patience

    def start(self, kit: Kit) -> Any:
        return self.game.start()

    def root(self, state: Any, kit: Kit) -> Any:
        return self.game.start() if state is None else self.game.checked(state)

    def action_text(self, state: Any, action: int) -> str:
        return self.game.action_text(action)
