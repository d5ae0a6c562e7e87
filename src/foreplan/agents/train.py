"""`train`: make an agent, and let it act."""

import inspect
import warnings
from importlib import import_module
from typing import Any

from foreplan.agents.agent import Agent
from foreplan.support.errors import InputError, Notice, TimeLimitError

AGENTS = {
    "auto": "Explorer",
    "optimism": "Optimism",
    "posterior-sampling": "PosteriorSampling",
    "dyna-q": "DynaQ",
    "dyna-q-plus": "DynaQPlus",
    "prioritized-sweeping": "PrioritizedSweeping",
    "q-learning": "QLearning",
    "sarsa": "Sarsa",
    "monte-carlo": "MonteCarloControl",
}


def train(
    env: Any,
    *,
    discount: float,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    agent: str | type[Agent] | None = None,
    log: Any = None,
    time_limit: float | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Agent:
    """Train the recommended agent, which needs no tuning, and return it.

    `env` is a Gymnasium environment with discrete observations or its id, an `MDP` or a learned model.
    `agent` names another agent, which takes the further options. It first learns from `log`, if given.
    Ctrl-C and `time_limit` end the training early: the agent is returned with `interrupted` set.
    """
    made = make_agent(env, agent, discount=discount, seed=seed, **options)
    if log is not None:
        made.learn_from(log)
    try:
        made.train(steps=steps, episodes=episodes, time_limit=time_limit, progress=progress)
    except (KeyboardInterrupt, TimeLimitError) as stop:
        if steps is None and episodes is None and isinstance(stop, TimeLimitError):
            return made
        made.interrupted = True
        message = f"Training stopped early, after {made.steps:,} steps; the agent keeps what it learned."
        warnings.warn(message, Notice, stacklevel=2)
    return made


def make_agent(env: Any, agent: str | type[Agent] | None, **options: Any) -> Agent:
    kind: Any = agent or "auto"
    if isinstance(kind, str):
        if (name := kind.lower().replace("_", "-")) not in AGENTS:
            raise InputError(f"the agent must be one of {', '.join(AGENTS)}, not {agent!r}")
        kind = getattr(import_module("foreplan"), AGENTS[name])
    if not (isinstance(kind, type) and issubclass(kind, Agent)):
        raise InputError("agent= takes a name or a class; an agent that you have has its own train method")
    taken = [name for name in inspect.signature(kind).parameters if name != "env"]
    if unknown := [name for name in options if name not in taken]:
        raise InputError(
            f"{kind.__name__} has no option {unknown[0]}; name another agent, or use {', '.join(taken)}"
        )
    return kind(env, **options)
