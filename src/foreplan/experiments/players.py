"""Who can play in a match."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import Enum
from functools import partial
from typing import Any

import numpy as np

from foreplan.search.methods import METHODS, method_named, searcher_maker, seeded
from foreplan.search.searcher import Budget, Searcher
from foreplan.support.errors import InputError
from foreplan.support.settings import name_and_options


class Resignation(Enum):
    RESIGN = "resign"


RESIGN = Resignation.RESIGN  # a player's choice that gives the game up


class Player(ABC):
    """What a match asks of a player. Only `choose` must be written."""

    def new_game(self, game: Any, seat: int, seed: int) -> None:  # noqa: B027
        """`seat` is 0 for the game's first player and 1 for its second. Draw all chance from `seed`."""

    @abstractmethod
    def choose(self, state: Any, actions: list[Any]) -> Any:
        """One of the legal `actions`, or `RESIGN`. The state is the player's own copy."""

    def hear(self, seat: int, action: Any) -> None:  # noqa: B027
        """Told of each move that is made: its own, the other's, and those of a random opening."""

    def close(self) -> None:  # noqa: B027
        """Called after each run of games, even a failed one. `new_game` may follow."""

    def __repr__(self) -> str:
        return type(self).__name__


class RandomPlayer(Player):
    def new_game(self, game: Any, seat: int, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def choose(self, state: Any, actions: list[Any]) -> Any:
        return actions[self._rng.integers(len(actions))]


class FunctionPlayer(Player):
    def __init__(self, function: Callable[..., Any], draws: bool) -> None:
        self._function, self._draws = function, draws

    def new_game(self, game: Any, seat: int, seed: int) -> None:
        self._given = {"rng": np.random.default_rng(seed)} if self._draws else {}

    def choose(self, state: Any, actions: list[Any]) -> Any:
        return self._function(state, **self._given)


class SearchPlayer(Player):
    """One searcher serves a whole game, so that it keeps its tree and its memory from move to move."""

    def __init__(self, make: Callable[..., Searcher], budget: dict[str, Any]) -> None:
        Budget(budget.get("simulations"), budget.get("seconds"))  # refuses a bad one before any game
        self._make, self._budget = make, budget
        self._searcher: Any = None

    def new_game(self, game: Any, seat: int, seed: int) -> None:
        self.close()  # so that two trees are never held at once
        self._searcher = self._make(game, seed=seed)
        if not hasattr(self._searcher, "search"):
            raise InputError(
                f"a function with a parameter `seed` must make a searcher, but gave {self._searcher!r}; "
                "one that chooses moves takes (state) or (state, rng)"
            )

    def choose(self, state: Any, actions: list[Any]) -> Any:
        return actions[0] if len(actions) == 1 else self._searcher.search(state, **self._budget).action

    def close(self) -> None:
        self._searcher = None


def player_of(given: Any, budget: dict[str, Any]) -> Player:
    """`budget` serves a searcher that has none of its own."""
    if isinstance(given, Player):
        return given
    if isinstance(given, str):
        return _named(given, budget)
    if isinstance(given, Searcher):
        return SearchPlayer(lambda game, seed: given, budget)
    if isinstance(given, type) and issubclass(given, Player):
        raise InputError(f"{given.__name__} is a class; call it, as in {given.__name__}()")
    if not callable(given):
        raise InputError(
            'a player is a text such as "mcts", a searcher or its class, a function of the state '
            f"or a Player, not {given!r}"
        )
    parameters = list(inspect.signature(given).parameters)
    kind = given.func if isinstance(given, partial) else given
    if "seed" in parameters or (isinstance(kind, type) and issubclass(kind, Searcher)):
        return SearchPlayer(seeded(given), budget)
    if parameters[:1] in (["game"], ["simulator"]):
        raise InputError("a function that makes a searcher must take (game, seed), and pass the seed on")
    return FunctionPlayer(given, "rng" in parameters)


def parse_player(text: str, budget: dict[str, Any]) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """Its name, its searcher's options, and its own budget, or without one the given one."""
    name, options = name_and_options(text, "mcts:seconds=1,rave=true")
    own: dict[str, Any] = {key: options.pop(key) for key in ("simulations", "seconds") if key in options}
    return name, options, own or budget


def _named(text: str, budget: dict[str, Any]) -> Player:
    name, options, own = parse_player(text, budget)
    if name.strip().lower() == "random":
        if options or own is not budget:
            raise InputError(f'player "{text}": random takes no options')
        return RandomPlayer()
    if method_named(name) is None:
        raise InputError(f'"{name}" is not a player; the players are random, {", ".join(METHODS)}')
    return SearchPlayer(searcher_maker(name, options), own)


def name_of(given: Any) -> str:
    if isinstance(given, partial):
        options = ",".join(f"{key}={name_of(value)}" for key, value in given.keywords.items())
        return f"{name_of(given.func)}:{options}".removesuffix(":")
    if isinstance(given, Searcher):
        return type(given).__name__
    return str(getattr(given, "__name__", given))
