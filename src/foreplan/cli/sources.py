"""Turn the MODEL argument into an MDP, and tell a model from a log."""

import dataclasses
import difflib
import inspect
import os
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

import foreplan as fp
from foreplan.cli.groups import given, refuse
from foreplan.cli.logs import is_saved_model
from foreplan.cli.options import ModelReading, Reading
from foreplan.support.errors import InputError
from foreplan.support.settings import literal, plain_name


def load_mdp(name: str, reading: Reading, model_reading: ModelReading) -> "fp.MDP":
    source = load_source(name, reading, model_reading)
    if not isinstance(source, fp.MDP):
        with closing(source):
            source = fp.MDP.from_gymnasium(source)
        return _starting_in(source, model_reading.start)
    return source


def load_source(name: str, reading: Reading, model_reading: ModelReading, *, files: bool = True) -> Any:
    """The file of that name, else the built-in world, else the Gymnasium id: an MDP or an environment."""
    table_options = given(**vars(reading), probability=model_reading.probability)
    if files and is_table(name):
        refuse({"option": model_reading.option}, f"is for worlds and environments, and {name} is a table")
        for role in {"state", "next_state"} & table_options.keys():
            table_options[role] = _one(table_options[role])
        return fp.read_mdp(name, start=model_reading.start, **table_options)

    keywords = dict(map(parse_setting, model_reading.option or []))
    maker = {plain_name(known): maker for known, maker in fp.worlds.WORLDS.items()}.get(plain_name(name))
    source = make_with(name, maker, keywords) if maker else _environment(name, keywords)
    refuse(table_options, f"is for tables, and {name} is not a file")
    return _starting_in(source, model_reading.start) if isinstance(source, fp.MDP) else source


def _starting_in(mdp: "fp.MDP", start: str | None) -> "fp.MDP":
    if start is None:
        return mdp
    import numpy as np

    return dataclasses.replace(mdp, start=1.0 * (np.arange(mdp.n_states) == mdp.states.index(start)))


def kind_of(name: str, reading: Reading, model_reading: ModelReading) -> Literal["model", "log", "unsure"]:
    """A table with no column of probabilities and none of episodes may be a log, or a misnamed model."""
    if model_reading.probability is not None:
        return "model"
    from foreplan.adapters.minari_log import is_minari

    if not is_table(name):
        return "log" if is_minari(name) and (Path(name).is_dir() or _is_local_data_set(name)) else "model"
    if is_saved_model(name):
        return "log"
    from foreplan.core.steps import find_column, header_names
    from foreplan.support.tables import open_table

    named = dict.fromkeys(("probability", "episode"))
    expected = [*header_names(named), *(reading.state or []), reading.action, reading.reward, reading.cost]
    with open_table(name, expected=expected, encoding=reading.encoding, sheet=reading.sheet) as table:
        chances, episodes = (find_column(table, named, role) for role in named)
    return "log" if episodes else "model" if chances else "unsure"


def _is_local_data_set(name: str) -> bool:
    """Minari's ids look like Gymnasium's."""
    root = os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")
    return Path(root, name, "data").expanduser().is_dir()


def _one(repeated: list[str]) -> str:
    """Keeping the last of several columns would merge states that differ in the others."""
    if len(repeated) > 1:
        raise InputError(f"a model's state is one column; join {' and '.join(repeated)} into one first")
    return repeated[0]


def is_table(name: str) -> bool:
    path = Path(name)
    # An id may hold a dot, as in "my.module:Maze-v0", but then has a colon in its last part.
    return (path.exists() and not path.is_dir()) or (path.suffix != "" and ":" not in path.name)


def parse_setting(setting: str, flag: str = "--option") -> tuple[str, Any]:
    name, equals, text = (part.strip() for part in setting.partition("="))
    if not (equals and name.isidentifier()):
        raise InputError(f'{flag} "{setting}" must read NAME=VALUE, as in is_rainy=True')
    return name, literal(text)


def _check_switches(name: str, maker: Callable[..., Any], keywords: dict[str, Any]) -> None:
    """Any text counts as true in Python, so is_slippery=no would switch slipping on."""
    for key, parameter in inspect.signature(maker).parameters.items():
        if isinstance(parameter.default, bool) and keywords.get(key, True) not in (True, False):
            raise InputError(f'{name}: the option {key} must be True or False, not "{keywords[key]}"')


def make_with(name: str, maker: Callable[..., Any], keywords: dict[str, Any]) -> Any:
    """Call it with the settings of --option, or refuse them."""
    parameters = inspect.signature(maker).parameters.values()
    known = {one.name: one for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)}
    for key in keywords:
        if key not in known and not any(one.kind is one.VAR_KEYWORD for one in parameters):
            raise InputError(f"{name} has no option {key}; it takes {', '.join(known) or 'none'}")
    for key, parameter in known.items():
        if parameter.default is parameter.empty and key not in keywords:
            raise InputError(f"{name} needs --option {key}=...")
    _check_switches(name, maker, keywords)
    return maker(**keywords)


def _environment(name: str, keywords: dict[str, Any]) -> Any:
    import gymnasium

    if name.rpartition(":")[0].endswith(".py"):
        raise InputError(
            f"{name}: a simulator in a file is for search and match. To solve a model written in Python, "
            'write its table with MDP.from_function(...).save("model.csv"); to train in your own Gymnasium '
            "environment, register it in an importable module and name it as module:Id-v0"
        )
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
    _check_switches(name, type(env.unwrapped), keywords)
    return env
