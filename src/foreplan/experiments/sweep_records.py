"""A sweep's runs in a folder."""

import dataclasses
import hashlib
import os
from typing import Any

import gymnasium
import numpy as np

from foreplan.core.labels import Labels
from foreplan.experiments.training_run import Order, Recipe, Run
from foreplan.learning.history import History
from foreplan.models.counts import CountModel
from foreplan.support.resuming import Store, describe
from foreplan.worlds.tabular import TabularEnv

_DEEPEST = 12
_GENERATORS = "_np_random", "_np_random_seed"  # every episode reseeds them


def store_of(folder: str | os.PathLike[str], recipe: Recipe) -> Store[Run]:
    """Its identity is what all runs share, so more seeds and more values may join it later."""
    identity = {
        "environment": _known_as(recipe.env),
        "log": _known_as(recipe.log),
        "steps": recipe.steps,
        "episodes": recipe.episodes,
        "time limit": recipe.time_limit,
    } | {f"option {name}": _known_as(value) for name, value in recipe.options.items()}
    return Store(folder, identity, encode=_encode, decode=_decode)


def key_of(order: Order) -> str:
    return f"{_digest(order.options)}-seed-{order.seed}"


def _known_as(thing: Any) -> Any:
    if thing is None or isinstance(thing, str | int | float):
        return thing
    return f"{getattr(thing, '__name__', type(thing).__name__)} #{_digest(thing)}"


def _digest(thing: Any) -> str:
    return hashlib.sha256(_contents(thing, 0).encode()).hexdigest()[:12]


def _contents(thing: Any, depth: int) -> str:
    """The repr of a model or an environment is a summary, which two that differ can share."""
    parts: Any
    if isinstance(thing, Labels):
        return describe(thing.array)
    if isinstance(thing, TabularEnv):
        parts = {"phases": thing.phases, "clock": thing.clock}
    elif isinstance(thing, CountModel):
        parts = {"mdp": thing.mdp, "tally": thing.tally}
    elif hasattr(thing, "measures") and hasattr(thing, "transitions") and not hasattr(thing, "env"):
        parts = {"transitions": thing.transitions}
    elif isinstance(thing, type) or depth > _DEEPEST:
        return describe(thing)
    elif dataclasses.is_dataclass(thing):
        parts = {field.name: getattr(thing, field.name) for field in dataclasses.fields(thing)}
    elif isinstance(thing, dict):
        parts = thing
    elif isinstance(thing, list | tuple):
        parts = dict(enumerate(thing))
    elif isinstance(thing, gymnasium.Env) or (
        type(thing).__module__.startswith("foreplan.") and hasattr(thing, "__dict__")
    ):
        parts = {name: part for name, part in vars(thing).items() if name not in _GENERATORS}
    else:
        return describe(thing.item() if isinstance(thing, np.generic) else thing)
    listed = sorted(f"{describe(name)}: {_contents(part, depth + 1)}" for name, part in parts.items())
    return f"{type(thing).__name__}({', '.join(listed)})"


def _encode(run: Run) -> dict[str, Any]:
    kept = {name: part for name, part in vars(run).items() if name not in ("policy", "saved")}
    return kept | {"history": {name: column.tolist() for name, column in vars(run.history).items()}}


def _decode(record: dict[str, Any]) -> Run:
    kinds = {"returns": np.float64, "lengths": np.int64, "steps": np.int64}
    columns: dict[str, Any] = {name: np.array(record["history"][name], kind) for name, kind in kinds.items()}
    record["history"] = History(**columns)
    return Run(**record)
