"""`train`: make an agent, and let it act."""

import inspect
import warnings
from importlib import import_module
from typing import Any

from foreplan.adapters.spaces import is_measured
from foreplan.agents.agent import Agent
from foreplan.agents.places import made
from foreplan.support.errors import InputError, Notice, TimeLimitError
from foreplan.support.options import need_discount
from foreplan.support.settings import plain_name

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
    "replay": "Replay",
    "linear-dyna": "LinearDyna",
}
_SPELLINGS = {plain_name(each): kind for name, kind in AGENTS.items() for each in (name, kind)}
_OVER_FEATURES = {
    "Explorer": "Replay",
    "DynaQ": "Replay",
    "QLearning": "LinearQLearning",
    "Sarsa": "LinearSarsa",
    "TDEvaluation": "LinearTD",
}


def train(
    env: Any,
    *,
    discount: float | None = None,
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

    `env` is a Gymnasium environment with discrete actions or its id, an `MDP` or a learned model.
    `agent` names another agent, which takes the further options. It first learns from `log`, if given.
    `discount` is required. Ctrl-C and `time_limit` end the training early, and set the agent's `interrupted`.
    """
    trained = make_agent(env, agent, discount=discount, seed=seed, **options)
    if log is not None:
        trained.learn_from(log)
    try:
        trained.train(steps=steps, episodes=episodes, time_limit=time_limit, progress=progress)
    except (KeyboardInterrupt, TimeLimitError) as stop:
        if steps is None and episodes is None and isinstance(stop, TimeLimitError):
            return trained
        trained.interrupted = True
        message = f"Training stopped early, after {trained.steps:,} steps; the agent keeps what it learned."
        warnings.warn(message, Notice, stacklevel=2)
    return trained


def make_agent(env: Any, agent: str | type[Agent] | None, **options: Any) -> Agent:
    kind: Any = agent or "auto"
    if isinstance(kind, str):
        if (name := plain_name(kind)) not in _SPELLINGS:
            raise InputError(f"the agent must be one of {', '.join(AGENTS)}, not {agent!r}")
        kind = getattr(import_module("foreplan"), _SPELLINGS[name])
    if not (isinstance(kind, type) and issubclass(kind, Agent)):
        raise InputError("agent= takes a name or a class; an agent that you have has its own train method")
    env = made(env)
    kind = suited(kind, env, options)
    taken = [name for name in inspect.signature(kind.__init__).parameters if name not in ("self", "env")]
    if unknown := [name for name in options if name not in taken]:
        raise InputError(
            f"{kind.__name__} has no option {unknown[0]}; name another agent, or use {', '.join(taken)}. "
            "The budget is steps, episodes or time_limit; an environment's options go to gymnasium.make"
        )
    return kind(env, **options)  # type: ignore[no-any-return]


def check_discount(kind: type[Agent], options: dict[str, Any]) -> None:
    """A user's subclass may bring its own."""
    wanted = inspect.signature(kind.__init__).parameters.get("discount")
    is_required = wanted is not None and wanted.kind is wanted.KEYWORD_ONLY and wanted.default is wanted.empty
    if is_required:
        need_discount(options.get("discount"))


def suited(kind: type[Agent], env: Any, options: dict[str, Any]) -> type[Agent]:
    """The agent itself, or if the observations or the options call for features, its twin over those."""
    if "features" in inspect.signature(kind.__init__).parameters:
        return kind
    if "features" not in options and not is_measured(getattr(made(env), "observation_space", None)):
        return kind
    if kind.__name__ not in _OVER_FEATURES:
        raise InputError(
            f"{kind.__name__} needs a table of discrete states; for measurements or features, "
            "use train's own choice, DynaQ, LinearDyna, Sarsa or QLearning"
        )
    return getattr(import_module("foreplan"), _OVER_FEATURES[kind.__name__])  # type: ignore[no-any-return]
