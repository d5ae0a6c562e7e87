"""The players of Go: a general searcher each, and the sense to pass and to resign."""

from typing import Any

import numpy as np

from foreplan.experiments.players import RESIGN, Player
from foreplan.search.dyna2 import Dyna2
from foreplan.search.mcts import MCTS
from foreplan.search.searcher import Budget
from foreplan.search.td_search import TDSearch
from foreplan.support.errors import InputError
from foreplan.support.settings import plain_name
from foreplan.worlds.go.endings import final_status as final_status
from foreplan.worlds.go.endings import outlook
from foreplan.worlds.go.game import Go

# The searcher, whether the game gives it a prior, and its options. All use the pattern playouts.
GO_PLAYERS: dict[str, tuple[Any, bool, dict[str, Any]]] = {
    "default": (MCTS, True, {"rave": True, "exploration": 0.25}),
    "uct": (MCTS, False, {}),
    "td-search": (TDSearch, False, {}),
    "dyna-2": (Dyna2, False, {}),
    "td-learning": (Dyna2, False, {}),
}
_HOPELESS = -0.9  # a value at which it asks the playouts too whether to resign
_SECOND_OPINION = 100  # playouts


class GoPlayer(Player):
    """`name` is one of `GO_PLAYERS`. The options are its searcher's, or `weights` for the long-term memory.

    After the other's pass, it passes only if it wins both with the dead stones on the board and without them.
    """

    def __init__(
        self,
        name: str = "default",
        *,
        simulations: int | None = None,
        seconds: float | None = None,
        **options: Any,
    ) -> None:
        named = [known for known in GO_PLAYERS if plain_name(known) == plain_name(str(name))]
        if not named:
            raise InputError(f'"{name}" is not a player of Go; they are {", ".join(GO_PLAYERS)}')
        Budget(simulations, seconds)
        self.name, self.may_resign, self._options = named[0], True, options
        self.budget: dict[str, Any] = {"simulations": simulations, "seconds": seconds}
        self._searcher: Any = None

    def new_game(self, game: Any, seat: int, seed: int) -> None:
        if not isinstance(game, Go):
            raise InputError(f"the player {self.name} plays only Go")
        kind, prior, usual = GO_PLAYERS[self.name]
        options, self._searcher, self._seed = usual | self._options, None, seed
        weights = {"weights": options.pop("weights")} if "weights" in options else {}
        self._game = game.replace(playouts="patterns", prior=prior, **weights)
        self._searcher = kind(self._game, seed=seed, **options)
        outlook(self._game, self._game.start(), 1, seed)  # so that no move waits for the compiler
        self._game.score(self._game.start())

    def choose(self, state: Any, actions: list[Any]) -> Any:
        game, sensible = self._game, self._game.sensible_actions(state)
        side = 1 - 2 * game.player(state)
        if (
            game.has_passed(state)
            and side * game.score(state) > 0
            and side * final_status(game, state).lead > 0
        ):
            return game.pass_action
        if self.name == "td-learning":
            action, value = self._searcher.act(state), -1.0
        else:
            found = self._searcher.search(state, **self.budget)
            action = next((each for each in found.actions if each in sensible), game.pass_action)
            # Only a tree's value is sure enough to overrule the playouts.
            value = found.value if isinstance(self._searcher, MCTS) else -1.0
        doubts = (
            self.may_resign and value < _HOPELESS and np.count_nonzero(game.stones(state)) > game.size**2 // 3
        )
        if doubts and side * outlook(game, state, _SECOND_OPINION, self._seed)[0] < _HOPELESS - 0.05:
            return RESIGN
        return action

    def close(self) -> None:
        self._searcher = None

    def __repr__(self) -> str:
        return self.name
