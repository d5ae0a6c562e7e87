"""The searchers by name, for the command line and for matches."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any, get_args

from foreplan.search.searcher import Searcher
from foreplan.support.errors import InputError
from foreplan.support.settings import plain_name

# The module and class of each, so that only the one in use is imported.
METHODS = {
    "mcts": ("mcts", "MCTS"),
    "monte-carlo": ("monte_carlo", "MonteCarloSearch"),
    "td-search": ("td_search", "TDSearch"),
    "dyna-2": ("dyna2", "Dyna2"),
    "expectimax": ("forward", "Expectimax"),
    "sparse-sampling": ("forward", "SparseSampling"),
}


def method_named(name: str) -> str | None:
    """The key in `METHODS`, from any spelling of it or of its class."""
    for method, (_, kind) in METHODS.items():
        if plain_name(name) in (plain_name(method), plain_name(kind)):
            return method
    return None


def searcher_maker(
    name: str, options: Mapping[str, Any], spelled: Callable[[str], str] = str
) -> Callable[..., Searcher]:
    """A function of (simulator, seed=). An option that the method does not take, or lacks, is refused.

    `spelled` gives an option's name as the user would type it.
    """
    if (method := method_named(name)) is None:
        raise InputError(f'"{name}" is not a method of search; the methods are {", ".join(METHODS)}')
    module, class_name = METHODS[method]
    kind = getattr(import_module(f"foreplan.search.{module}"), class_name)
    _, *parameters = inspect.signature(kind).parameters.values()
    known = {parameter.name: parameter for parameter in parameters if parameter.name != "seed"}
    for key, value in options.items():
        if key not in known:
            raise InputError(f"{method} has no option {spelled(key)}; it takes {', '.join(known)}")
        # Any text counts as true in Python, so rave=no would switch it on.
        if isinstance(value, str) and _is_switch(known[key]):
            raise InputError(f'{method}: {spelled(key)} must be true or false, not "{value}"')
    for key, parameter in known.items():
        if parameter.default is parameter.empty and key not in options:
            raise InputError(f"{method} needs a value for {spelled(key)}")
    return seeded(partial(kind, **options))


def seeded(make: Callable[..., Searcher]) -> Callable[..., Searcher]:
    """The same as a function of (simulator, seed=), even for a searcher that draws nothing."""
    return make if "seed" in inspect.signature(make).parameters else partial(_without_seed, make)


def _without_seed(make: Callable[..., Searcher], simulator: Any, seed: int) -> Searcher:
    return make(simulator)


def _is_switch(parameter: inspect.Parameter) -> bool:
    return isinstance(parameter.default, bool) or bool in get_args(parameter.annotation)
