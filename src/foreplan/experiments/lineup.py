"""The players that a text can name in a given game."""

from typing import Any

from foreplan.experiments.go_players import GO_PLAYERS, GoPlayer
from foreplan.experiments.gtp_player import GTPPlayer
from foreplan.experiments.players import Player, name_of, parse_player, player_of
from foreplan.search.methods import METHODS, method_named, searcher_maker
from foreplan.support.errors import InputError
from foreplan.support.settings import plain_name
from foreplan.worlds.go.game import Go

_OF_GO = {plain_name(name): name for name in GO_PLAYERS}


def is_program(given: Any) -> bool:
    return isinstance(given, str) and given.partition(":")[0].strip().lower() == "gtp"


def player_in(game: Any, given: Any, budget: dict[str, Any], timeout: float | None) -> Player:
    """In Go, its own players come before the methods of search that have the same names."""
    if is_program(given):
        command = given.partition(":")[2]
        return GTPPlayer(command) if timeout is None else GTPPlayer(command, timeout=timeout)
    if isinstance(given, str) and isinstance(game, Go):
        name = given.partition(":")[0]
        if plain_name(name) in _OF_GO:
            return go_player(given, budget)
        if method_named(name) is None and plain_name(name) != "random":
            known = dict.fromkeys([*GO_PLAYERS, "random", *METHODS, "gtp:COMMAND"])
            raise InputError(f'"{name}" is not a player; the players of Go are {", ".join(known)}')
    return player_of(given, budget)


def names_of(given: tuple[Any, Any], players: tuple[Player, Player]) -> tuple[str, str]:
    """A program goes by its file's name, with its arguments only if both players have that name."""
    words = [
        player.words if isinstance(player, GTPPlayer) else [name_of(one)]
        for one, player in zip(given, players, strict=True)
    ]
    first, second = (" ".join(each if words[0][0] == words[1][0] else each[:1]) for each in words)
    return first, second


def go_player(text: str, budget: dict[str, Any], **more: Any) -> GoPlayer:
    """From a text such as "uct:exploration=0.5". An option that its searcher lacks is refused at once."""
    name, options, budget = parse_player(text, budget)
    options |= more
    if plain_name(name) in _OF_GO:
        kind = GO_PLAYERS[_OF_GO[plain_name(name)]][0]
        searcher_maker(kind.__name__, {key: value for key, value in options.items() if key != "weights"})
    return GoPlayer(name, **budget, **options)
