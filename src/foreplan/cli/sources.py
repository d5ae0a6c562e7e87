"""Turn the MODEL argument into an MDP."""

import ast
import dataclasses
import difflib
import inspect
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import foreplan as fp
from foreplan.support.errors import InputError


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set, so that the library's own defaults serve for the rest."""
    return {name: value for name, value in options.items() if value is not None}


def load_mdp(name: str, *, settings: list[str] | None, start: str | None, **table_options: Any) -> "fp.MDP":
    """The file of that name, else the built-in world, else the Gymnasium environment.

    An option that does not apply to that kind of model is refused, never ignored.
    """
    table_options = given(**table_options)
    if _is_table(name):
        if settings:
            raise InputError(f"--option is for worlds and environments, and {name} is a table")
        return fp.read_mdp(name, start=start, **table_options)

    keywords = dict(map(_parse_setting, settings or []))
    mdp = _world(name, keywords) if name in fp.worlds.WORLDS else _environment(name, keywords)
    if table_options:
        flag = "--" + next(iter(table_options)).replace("_", "-")
        raise InputError(f"{flag} is for tables, and {name} is not a file")
    if start is None:
        return mdp
    import numpy as np

    return dataclasses.replace(mdp, start=1.0 * (np.arange(mdp.n_states) == mdp.states.index(start)))


def _is_table(name: str) -> bool:
    path = Path(name)
    # An id may hold a dot, as in "my.module:Maze-v0", but then has a colon in its last part.
    return (path.exists() and not path.is_dir()) or (path.suffix != "" and ":" not in path.name)


def _parse_setting(setting: str) -> tuple[str, Any]:
    name, equals, text = (part.strip() for part in setting.partition("="))
    if not (equals and name.isidentifier()):
        raise InputError(f'--option "{setting}" must read NAME=VALUE, as in is_rainy=True')
    try:
        return name, ast.literal_eval(text.title() if text.lower() in ("true", "false", "none") else text)
    except (ValueError, SyntaxError, TypeError):
        return name, text


def _check_switches(name: str, maker: Callable[..., Any], keywords: dict[str, Any]) -> None:
    """Any text counts as true in Python, so is_slippery=no would switch slipping on."""
    for key, parameter in inspect.signature(maker).parameters.items():
        if isinstance(parameter.default, bool) and keywords.get(key, True) not in (True, False):
            raise InputError(f'{name}: the option {key} must be True or False, not "{keywords[key]}"')


def _world(name: str, keywords: dict[str, Any]) -> "fp.MDP":
    maker = fp.worlds.WORLDS[name]
    known = inspect.signature(maker).parameters
    for key in keywords:
        if key not in known:
            raise InputError(f"{name} has no option {key}; it takes {', '.join(known) or 'none'}")
    _check_switches(name, maker, keywords)
    return maker(**keywords)


def _environment(name: str, keywords: dict[str, Any]) -> "fp.MDP":
    import gymnasium

    if ":" not in name and name not in gymnasium.registry:
        ids = list(gymnasium.registry)
        tabular = [key for key in ids if "toy_text" in str(gymnasium.registry[key].entry_point)]
        close = difflib.get_close_matches(name, [*fp.worlds.WORLDS, *ids], n=1)
        raise InputError(
            f'"{name}" is not a file, a built-in world or a Gymnasium id. '
            + (f"Did you mean {close[0]}? " if close else "")
            + f"The worlds are {', '.join(fp.worlds.WORLDS)}; ids include "
            + ", ".join(key for key in tabular if not key.startswith("Blackjack"))
        )
    try:
        env = gymnasium.make(name, **keywords)
    except Exception as error:  # a constructor may raise anything at a setting that it dislikes
        raise InputError(f"Gymnasium could not make {name}: {type(error).__name__}: {error}") from error
    with closing(env):
        _check_switches(name, type(env.unwrapped), keywords)
        return fp.MDP.from_gymnasium(env)
