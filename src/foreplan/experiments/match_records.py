"""The folder in which a match keeps its games."""

import os
from typing import Any

import numpy as np

from foreplan.adapters.sgf import sgf_of
from foreplan.experiments.go_players import GoPlayer
from foreplan.experiments.match_result import PlayedGame
from foreplan.experiments.players import Player
from foreplan.experiments.referee import Referee
from foreplan.search.searcher import Searcher
from foreplan.support.errors import InputError
from foreplan.support.resuming import Store
from foreplan.support.settings import literal
from foreplan.worlds.go.game import Go


def store_of(
    folder: str | os.PathLike[str], referee: Referee, first: Any, second: Any, budget: dict[str, Any]
) -> Store[PlayedGame]:
    """Its identity is all that decides a game, so not the number of games, the workers or the timeout."""
    if isinstance(first, Searcher) or isinstance(second, Searcher):
        raise InputError(
            "a searcher that is already made carries its memory from game to game, so its match cannot be "
            "resumed; give its class or a functools.partial of it, or keep no records"
        )
    identity = {"game": referee.game, "first player": _settings(first), "second player": _settings(second)}
    identity |= budget | {"seed": referee.seed, "opening": referee.opening, "max_moves": referee.max_moves}
    if isinstance(referee.game, Go):
        identity["long-term memory"] = referee.game.weights
    return Store(folder, identity, encode=_encoded, decode=_decoded)


def _settings(player: Any) -> Any:
    if isinstance(player, GoPlayer):
        return [player.name, player.budget, player.may_resign, player._options]
    if isinstance(player, Player) and type(player).__repr__ is Player.__repr__:  # which gives only the class
        return [repr(player), {name: value for name, value in vars(player).items() if name[0] != "_"}]
    return player


def _encoded(game: PlayedGame) -> dict[str, Any]:
    actions = [repr(action.item() if isinstance(action, np.generic) else action) for action in game.actions]
    return vars(game) | {"actions": actions}


def _decoded(fields: dict[str, Any]) -> PlayedGame:
    """An action that is not a Python literal comes back as its repr."""
    fields["actions"], fields["moves"] = tuple(map(literal, fields["actions"])), tuple(fields["moves"])
    return PlayedGame(**fields)


def files_of(referee: Referee, game: PlayedGame) -> dict[str, bytes]:
    """What is kept beside a game: for Go, its SGF."""
    if not isinstance(go := referee.game, Go):
        return {}
    winner = "BW"[game.seat ^ (game.score == 0)]
    result = "0" if game.score == 0.5 else f"{winner}+{'R' if game.lead is None else f'{abs(game.lead):g}'}"
    black, white = referee.names[game.seat], referee.names[1 - game.seat]
    return {".sgf": sgf_of(go.size, go.komi, game.actions, black=black, white=white, result=result)}
