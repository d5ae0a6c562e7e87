"""Where `foreplan search` starts from."""

import csv
import re
import sys
from typing import Any

import gymnasium

import foreplan as fp
from foreplan.core.simulator import Problem
from foreplan.search.problems import problem_of
from foreplan.support.errors import InputError
from foreplan.support.settings import literal
from foreplan.worlds.built_in import BuiltInEnv
from foreplan.worlds.games import Game

_SEPARATORS = " ,;\t\r\n"
_MOST_LISTED = 40


def is_environment(game: Any) -> bool:
    return isinstance(game, gymnasium.Env)


def _is_open_spiel(game: Any) -> bool:
    return "pyspiel" in sys.modules and isinstance(game, sys.modules["pyspiel"].Game)


def state_of(game: Any, position: str | None, label: str | None, seed: int) -> Any:
    """The state to search from, in the user's terms. None is the start, or where the environment is."""
    if position is not None and (isinstance(game, fp.MDP) or is_environment(game)):
        raise InputError("--position is for games; name a state of a model or a world with --state")
    if label is not None:
        if isinstance(game, Game) or _is_open_spiel(game):
            raise InputError(
                "--state is for models and your own simulators; give a game's moves as --position"
            )
        if hasattr(game, "transitions") and hasattr(game, "as_problem"):
            return _measurements(game, label)
        return game.states[game.states.index(label)] if isinstance(game, fp.MDP) else literal(label)
    if position is None:
        return _played(problem_of(game), "", seed) if _is_open_spiel(game) else None
    if callable(getattr(game, "position", None)):
        return game.position(position)
    return (
        _in_open_spiel(game, position) if _is_open_spiel(game) else _played(problem_of(game), position, seed)
    )


def _measurements(model: Any, text: str) -> Any:
    """From a cell for each column, as in 0.1,0.2."""
    cells = next(csv.reader([text.strip().strip("()[]")], skipinitialspace=True), [])
    cells = model.measures.vector(cells) if hasattr(model, "measures") else cells
    try:
        state = [float(cell) for cell in cells]
    except ValueError:
        state = []
    if len(state) != len(names := model.transitions.names):
        raise InputError(f'--state "{text}" must give a number for each of {", ".join(names)}, as in 0.1,0.2')
    return state


def _in_open_spiel(game: Any, text: str) -> Any:
    """The outcomes of chance are moves too."""
    problem_of(game)  # refuses simultaneous moves, which cannot be listed in turn
    state, count = game.new_initial_state(), 0
    while text := text.strip(_SEPARATORS):
        count, legal = count + 1, state.legal_actions()
        names = {state.action_to_string(action): action for action in legal}
        spellings = {str(action): action for action in legal}
        spellings |= {name.rstrip("+#"): action for name, action in names.items()}  # a check in chess
        action, text = _next_move(text, spellings | names, list(names), count)
        state.apply_action(action)
    if state.is_chance_node():
        outcomes = _listed([state.action_to_string(outcome) for outcome in state.legal_actions()])
        raise InputError(f"chance is to move after this position; add what it drew: {outcomes}")
    return state


def _played(problem: Problem, text: str, seed: int) -> Any:
    engine, kit = problem.engine, problem.kit(seed, stream=2**20)  # a stream that no searcher draws from
    state, done, count = problem.start(kit), False, 0
    while text := text.strip(_SEPARATORS):
        count += 1
        legal = [] if done else kit.actions[: engine.fill_actions(state, kit.actions)].tolist()
        names = {problem.action_text(state, action): action for action in legal}
        action, text = _next_move(text, names, list(names), count)
        state, _, done = engine.advance(state, action, kit.dice)
    if done:
        raise InputError("the game is over after this position: there is no action to take")
    return problem.shown(state)


def _next_move(text: str, spellings: dict[str, int], names: list[str], count: int) -> tuple[int, str]:
    """The action and the rest of the text. The longest spelling wins, as a move may hold commas or spaces."""
    for spelling in sorted(spellings, key=len, reverse=True):
        if text.startswith(spelling) and text[len(spelling) :][:1] in _SEPARATORS:
            return spellings[spelling], text[len(spelling) :]
    choices = f"the legal moves are {_listed(names)}" if names else "the game is over"
    move = re.split(f"[{_SEPARATORS}]", text)[0]
    raise InputError(f"move {count} of the position, {move!r}, cannot be played: {choices}")


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_MOST_LISTED]) + ", ..." * (len(names) > _MOST_LISTED)


def picture_of(game: Any, state: Any) -> str | None:
    if is_environment(game):
        return game.unwrapped.picture() if isinstance(game.unwrapped, BuiltInEnv) else None
    if _is_open_spiel(game):
        return str(state)
    return str(game.picture(state)) if callable(getattr(game, "picture", None)) else None
