"""The model that a Gymnasium environment publishes in `env.unwrapped.P`."""

import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any

import gymnasium
from gymnasium import wrappers

from foreplan.core.build import start_distribution
from foreplan.core.labels import Labels, quoted
from foreplan.core.mdp import MDP
from foreplan.core.reachable import Outcomes
from foreplan.support.errors import InputError, Notice

# These pass actions, observations, rewards and `terminated` through unchanged.
_TRANSPARENT = (
    gymnasium.Wrapper,
    wrappers.HumanRendering,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    wrappers.TimeLimit,
)


def from_gymnasium(env: Any, *, start: Any = None, **options: Any) -> MDP:
    """See `MDP.from_gymnasium`."""
    if isinstance(env, str):
        try:
            made = gymnasium.make(env, **options)
        except (gymnasium.error.Error, ImportError, TypeError) as error:
            raise InputError(f'Gymnasium cannot make "{env}": {error}') from None
        with made:
            return from_gymnasium(made, start=start)
    if options:
        raise InputError(
            f"{', '.join(options)}: options need an environment's id, not one that is already made"
        )
    if isinstance(env, Mapping):
        return from_table(env, start)
    if not isinstance(env, gymnasium.Env):
        raise InputError(
            f"expected one Gymnasium environment, its id or its table P, not a {type(env).__name__}"
        )
    inner: Any = env.unwrapped
    name = name_of(env)
    if is_built_in_table(inner):
        mdp = _of_built_in(inner, name, start)
    elif not isinstance(getattr(inner, "P", None), Mapping | list):
        raise InputError(
            f"{name} publishes no table of transitions (env.unwrapped.P); "
            "describe it with MDP.from_function, or learn a model from a log"
        )
    else:
        _refuse_hidden_rules(inner, name)
        mdp = from_table(inner.P, getattr(inner, "initial_state_distrib", None) if start is None else start)
        mdp = dataclasses.replace(mdp, sketch=sketch_of(inner))
    limit = _time_limit_of_transparent_wrappers(env, name)
    if limit is not None:
        message = f"{name} cuts episodes after {limit} steps; the model has no such limit"
        warnings.warn(message, Notice, stacklevel=3)
    return mdp


def sketch_of(inner: Any) -> tuple[int, int, str] | None:
    """`MDP.sketch` for the environments whose grid is known."""
    if type(inner).__module__ == "gymnasium.envs.toy_text.frozen_lake":
        return inner.ncol, inner.nrow, "←↓→↑"
    if type(inner).__module__ == "gymnasium.envs.toy_text.cliffwalking":
        return inner.shape[1], inner.shape[0], "↑→↓←"
    return None


def _of_built_in(world: Any, name: str, start: Any) -> MDP:
    mdp: MDP = world.mdp
    if later := [step for step in world.phases if step > world.clock]:
        message = f"{name} changes at step {later[0]:,}; the model is of the world before that"
        warnings.warn(message, Notice, stacklevel=4)
    return mdp if start is None else dataclasses.replace(mdp, start=start_distribution(mdp.states, start))


def _refuse_hidden_rules(inner: Any, name: str) -> None:
    if getattr(inner, "fickle_passenger", False):
        raise InputError(
            f"{name}: the fickle passenger is not in the table of transitions, so a model made from it "
            "would be wrong; set fickle_passenger=False"
        )
    for parent in type(inner).__mro__:
        if parent.__module__.startswith("gymnasium.envs.") and parent.step is not type(inner).step:  # type: ignore[attr-defined]
            raise InputError(
                f"{name} replaces the step() of {parent.__name__}, so its table of transitions may no longer "
                "describe it; if it does, pass env.unwrapped.P"
            )


def _time_limit_of_transparent_wrappers(env: Any, name: str) -> int | None:
    """The shortest time limit, if any. A wrapper that may change the problem is refused."""
    for wrapper in wrappers_of(env):
        if not is_transparent(wrapper):
            raise InputError(
                f"{name}: the wrapper {type(wrapper).__name__} may change rewards, observations or actions, "
                "and the table of transitions does not show that; "
                "pass env.unwrapped for the problem without it"
            )
    return time_limit(env)


def name_of(env: Any) -> str:
    return str(env.unwrapped.spec.id if env.unwrapped.spec else type(env.unwrapped).__name__)


def is_built_in_table(inner: Any) -> bool:
    return bool(type(inner).step.__module__ == "foreplan.worlds.tabular")


def wrappers_of(env: Any) -> list[Any]:
    """The outermost first."""
    return [env, *wrappers_of(env.env)] if isinstance(env, gymnasium.Wrapper) else []


def is_transparent(wrapper: Any) -> bool:
    kind = type(wrapper)
    return any(kind.step is known.step and kind.reset is known.reset for known in _TRANSPARENT)


def time_limit(env: Any) -> int | None:
    limits = (each._max_episode_steps for each in wrappers_of(env) if isinstance(each, wrappers.TimeLimit))
    return min(limits, default=None)


def from_table(table: Any, start: Any) -> MDP:
    rows = {state: _keyed(row) for state, row in _keyed(table).items()}
    found = Outcomes(rows, _keyed(dict.fromkeys(action for row in rows.values() for action in row)))
    for source, (state, row) in enumerate(rows.items()):
        for action, outcomes in row.items():
            found.add(source, action, outcomes, may_be_empty=True)
            if len(found.states) > len(rows):
                raise InputError(
                    f"state {quoted(state)}, action {quoted(action)} leads to {quoted(found.states[-1])}, "
                    "which the table of transitions does not list; add it, or mark the outcome as terminated"
                )
    numbered = range(len(rows))
    return found.to_mdp(
        Labels(numbered if found.states == list(numbered) else found.states, "state"), start=start
    )


def _keyed(entries: Any) -> dict[Any, Any]:
    """A list or mapping as a dict; numbered keys in rising order, as in the environment's spaces."""
    if not isinstance(entries, Mapping):
        return dict(enumerate(entries))
    if all(hasattr(key, "__index__") for key in entries):
        return {int(key): entries[key] for key in sorted(entries)}
    return dict(entries)
