"""Turn the GAME argument into something to search."""

import difflib
import importlib
import inspect
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import foreplan as fp
from foreplan.cli.groups import refuse
from foreplan.cli.logs import is_saved_model
from foreplan.cli.options import ModelReading, Reading
from foreplan.cli.sources import is_table, load_source, make_with, parse_setting
from foreplan.support.errors import InputError
from foreplan.support.extras import install_command, missing_extra
from foreplan.support.settings import plain_name


@dataclass(frozen=True)
class Columns(Reading):
    """In a search, --state is where to search from."""

    state: Annotated[
        list[str] | None, Option("--state-column", metavar="COLUMN", help="The column of states.")
    ] = None
    next_state: Annotated[list[str] | None, Option(metavar="COLUMN", help="The column of next states.")] = (
        None
    )


def load_simulator(name: str, reading: Reading, model_reading: ModelReading) -> Any:
    """A file comes first; then our games and worlds, Gymnasium's ids, and OpenSpiel's games."""
    of_tables = {"state_column" if key == "state" else key: value for key, value in vars(reading).items()}
    of_tables["probability"] = model_reading.probability
    keywords = dict(map(parse_setting, model_reading.option or []))
    path, _, member = name.rpartition(":")
    ours = {plain_name(known): known for known in (*fp.worlds.GAMES, *fp.worlds.WORLDS)}.get(plain_name(name))
    if name.endswith(".py"):
        raise InputError(f"name the simulator's class after the file, as in {name}:MyGame")
    if path.endswith(".py"):
        game = _users(Path(path).expanduser(), member, keywords)
    elif name.lower().startswith("openspiel:"):
        game = _open_spiel(name.partition(":")[2], keywords)
    elif is_table(name):
        if not is_saved_model(name):
            return load_source(name, reading, model_reading)
        refuse(of_tables | vars(model_reading), f"does not apply to {name}, which is a saved model")
        model = fp.load_model(name)
        return model.mdp if isinstance(model, fp.CountModel) else model
    elif ours is not None and ours in fp.worlds.GAMES:
        game = make_with(ours, fp.worlds.GAMES[ours], keywords)
    elif ours is not None or _is_environment(name):
        refuse(of_tables, f"is for tables, and {name} is not a file")
        return load_source(ours or name, reading, model_reading)
    else:
        game = _open_spiel(name, keywords, bare=True)
    refuse(of_tables, f"is for models, and {name} is not one")
    return game


def file_of(name: str) -> str:
    """What an output must not overwrite."""
    return name.rpartition(":")[0] if ".py:" in name else name


def send_along(name: str) -> None:
    """Have the user's file, once loaded, travel with each job: distant workers cannot import it."""
    import cloudpickle

    if ".py:" in name:
        cloudpickle.register_pickle_by_value(sys.modules[Path(file_of(name)).stem])


def _is_environment(name: str) -> bool:
    import gymnasium

    return ":" in name or name in gymnasium.registry


def _users(path: Path, member: str, keywords: dict[str, Any]) -> Any:
    """Imported from its folder, so that it finds its neighbours and worker processes find it."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if "." in path.stem:
        raise InputError(f"{path}: Python cannot import a file with a dot in its name; rename it")
    sys.path.insert(0, str(path.absolute().parent))
    module = importlib.import_module(path.stem)
    if not path.samefile(getattr(module, "__file__", None) or path.parent):
        raise InputError(f"{path}: Python already has a module called {path.stem}; rename the file")
    if not hasattr(module, member):
        classes = inspect.getmembers(module, inspect.isclass)
        own = ", ".join(name for name, kind in classes if kind.__module__ == module.__name__)
        raise InputError(f'{path} has no "{member}"; its classes are: {own or "none"}')
    if callable(found := getattr(module, member)):
        return make_with(member, found, keywords)
    refuse({"option": keywords or None}, f"is for a class or a function, and {member} is already made")
    return found


def _open_spiel(name: str, keywords: dict[str, Any], *, bare: bool = False) -> Any:
    """A name may carry settings in OpenSpiel's own way, as in go(board_size=9)."""
    try:
        import pyspiel
    except ImportError:
        if bare:
            raise _unknown(name, [], f" OpenSpiel's games need: {install_command('openspiel')}") from None
        raise missing_extra("openspiel", f"openspiel:{name}") from None
    short, bracket, settings = name.partition("(")
    names = {plain_name(known): known for known in pyspiel.registered_names()}
    if plain_name(short) not in names:
        raise _unknown(name if bare else f"openspiel:{name}", [f"openspiel:{one}" for one in names.values()])
    try:
        parameters = pyspiel.game_parameters_from_string(names[plain_name(short)] + bracket + settings)
        return pyspiel.load_game(parameters.pop("name"), parameters | keywords)
    except (pyspiel.SpielError, TypeError) as error:
        raise InputError(f"OpenSpiel could not make {name}: {str(error).splitlines()[0]}") from None


def _unknown(name: str, others: list[str], advice: str = "") -> InputError:
    import gymnasium

    known = [*fp.worlds.GAMES, *fp.worlds.WORLDS, *gymnasium.registry, *others]
    short = {plain_name(one.removeprefix("openspiel:")): one for one in reversed(known)}
    close = difflib.get_close_matches(plain_name(name.removeprefix("openspiel:")), short, n=1)
    return InputError(
        f'"{name}" is not a file, a game, a world or a Gymnasium id. '
        + (f"Did you mean {short[close[0]]}? " if close else "")
        + f"The built-in games are {', '.join(fp.worlds.GAMES)}; your own is named as file.py:Class.{advice}"
    )
