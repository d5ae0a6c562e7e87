"""Save an agent as arrays and one JSON header in a `.npz` file, and go on from there."""

import hashlib
import json
import os
import warnings
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foreplan.agents.agent import Agent
from foreplan.agents.places import Place
from foreplan.core.labels import label_text
from foreplan.support.archives import open_archive, save_archive
from foreplan.support.errors import InputError, Notice
from foreplan.worlds.tabular import TabularEnv

_KIND, _VERSION = "agent", 1
_PARTS = ("brain", "table", "world_rng", "clocks", "episodes")
_LOST = [-1]  # how a trace of None is stored
_FIELDS = {"agent": str, "options": dict, "spaces": str, "digest": str, "clock": int | None}

Arrays = dict[str, NDArray[Any]]


def save_agent(agent: Agent, path: str | os.PathLike[str]) -> None:
    """An older file is replaced whole or not at all. Only foreplan's own kinds of agent can be saved."""
    name = type(agent).__name__
    if _kind(name) is not type(agent):
        raise InputError(f"{name} is not one of foreplan's own agents, so load_agent could not make it again")
    world = _clocked(agent.place)
    header = {
        "agent": name,
        "options": agent.stored_options(),
        "spaces": _described(agent.place),
        "digest": _digest(agent.place),
        "clock": None if world is None else world.clock,
    }
    arrays: Arrays = {"trace": np.array(_LOST if agent.trace is None else agent.trace, np.int64)}
    for part in _PARTS:
        arrays.update(_flattened(part, getattr(agent, part)))
    save_archive(path, _KIND, _VERSION, header, arrays, any_name=True)


def load_agent(path: str | os.PathLike[str], env: Any) -> Agent:
    """The agent that `Agent.save` wrote, acting in `env`. It goes on exactly as the saved one would have.

    A built-in world's clock is set to the saved one. Any other environment is not touched until the next
    `train`, which replays the episode under way from its seed; if that leads elsewhere, a new episode starts,
    with a `Notice`. Other states or actions are refused, as are damaged, foreign and newer files.
    """
    with open_archive(path, _KIND, _VERSION) as (header, arrays):
        if not all(isinstance(header[field], kind) for field, kind in _FIELDS.items()):
            raise TypeError("a field of the header")
        if "discount" not in header["options"]:
            raise TypeError("the discount")
    if (kind := _kind(header["agent"])) is None:
        raise InputError(f"{path}: foreplan has no agent called {header['agent']!r}; upgrade foreplan")
    try:
        agent: Agent = kind(env, **header["options"])
    except TypeError as error:
        raise InputError(f"{path}: the file is damaged ({error}); save the agent again") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    place, barred = agent.place, agent.table.q == -np.inf
    if _digest(place) != header["digest"]:
        raise InputError(
            f"{path}: the agent was saved with {header['spaces']}, but this environment has "
            f"{_described(place)}; give it the one that it was trained in"
        )
    try:
        for part in _PARTS:
            setattr(agent, part, _restored(part, getattr(agent, part), arrays))
        trace = _restored("trace", np.zeros(0, np.int64), arrays).tolist()
        agent.trace = None if trace == _LOST else trace
    except (KeyError, ValueError) as error:
        raise InputError(f"{path}: the file is damaged at {error}; save the agent again") from None
    if place.mdp is not None:
        differs = ((agent.table.q == -np.inf) != barred).any(axis=1) & ~barred.all(axis=1)
        if differs.any():
            raise InputError(
                f"{path}: the agent was saved with other actions allowed in state "
                f"{place.states[int(differs.argmax())]!r}; give it the model that it was trained in"
            )
        agent.table.q[barred] = -np.inf
    if (world := _clocked(place)) is not None and header["clock"] is not None:
        world.clock = header["clock"]
    agent.adrift = place.mdp is None
    return agent


def bring_back(agent: Agent) -> bool:
    """Replay a loaded agent's unfinished episode, and return whether the environment is in its place."""
    place, clock, world = agent.place, agent.clocks[0], _clocked(agent.place)
    if clock["state"] < 0 or agent.trace is None:
        return True
    before, over = 0 if world is None else world.clock, False
    try:
        if world is not None:
            world.clock = max(before - len(agent.trace), 0)
        observation, info = agent.reset()
        for choice in agent.trace:
            mask = place.mask(info, observation)
            if over := over or (mask is not None and not mask[choice]):
                break
            observation, _, terminated, truncated, info = place.env.step(place.action(choice))
            over = terminated or truncated
    finally:
        if world is not None:
            world.clock = before
    if not over and len(agent.trace) == clock["length"] and agent.is_at(observation):
        return True
    message = (
        "The environment did not come back to where the agent was saved, so a new episode starts. "
        "To resume exactly, it must draw all its chance from the seed given to reset."
    )
    warnings.warn(message, Notice, stacklevel=3)
    return False


def _kind(name: str) -> Any:
    """The public agent of this name, or None. A file can name nothing else."""
    package = import_module("foreplan")
    kind = getattr(package, name) if name in package.__all__ else None
    return kind if isinstance(kind, type) and issubclass(kind, Agent) and kind is not Agent else None


def _clocked(place: Place) -> TabularEnv | None:
    inner = None if place.env is None else place.env.unwrapped
    return inner if isinstance(inner, TabularEnv) else None


def _described(place: Place) -> str:
    return f"the states {place.states!r} and actions {place.actions!r}" + " with costs" * place.minimise


def _digest(place: Place) -> str:
    texts = [list(map(label_text, labels)) for labels in (place.states, place.actions)]
    return hashlib.sha256(json.dumps([texts, bool(place.minimise)]).encode()).hexdigest()


def _flattened(name: str, part: Any) -> Iterator[tuple[str, NDArray[Any]]]:
    if isinstance(part, tuple):
        for field, inner in zip(getattr(part, "_fields", range(len(part))), part, strict=True):
            yield from _flattened(f"{name}.{field}", inner)
    elif part is not None:
        yield name, np.asarray(part)


def _restored(name: str, fresh: Any, arrays: Arrays) -> Any:
    """The saved part, with the types of a new agent's. Only a list, or an empty table, may have grown."""
    if isinstance(fresh, tuple):
        fields = zip(getattr(fresh, "_fields", range(len(fresh))), fresh, strict=True)
        inner = [_restored(f"{name}.{field}", part, arrays) for field, part in fields]
        return getattr(fresh, "_make", tuple)(inner)
    if fresh is None or isinstance(fresh, bool):  # a switch follows from the options
        return fresh
    saved, like = arrays[name], np.asarray(fresh)
    grown = saved.ndim == like.ndim and (like.size == 0 or (like.ndim == 1 and len(saved) > len(like)))
    same_type = saved.dtype.names == like.dtype.names and np.can_cast(saved.dtype, like.dtype, "equiv")
    if not (same_type and (grown or saved.shape == like.shape)):
        raise ValueError(repr(name))
    if not isinstance(fresh, np.ndarray):
        return type(fresh)(saved.item())
    if saved.shape != like.shape:
        return np.ascontiguousarray(saved.astype(like.dtype))
    fresh[...] = saved  # in place, because two parts may share one array
    return fresh
