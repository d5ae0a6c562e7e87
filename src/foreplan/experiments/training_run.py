"""One seed's training. It may happen on another machine, so all that it reads or writes travels with it."""

import math
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from time import monotonic
from typing import Any, NamedTuple

import gymnasium

from foreplan.agents.agent import Agent
from foreplan.agents.places import made
from foreplan.agents.storage import load_agent
from foreplan.agents.train import make_agent
from foreplan.core.mdp import MDP
from foreplan.core.policy import Policy
from foreplan.learning.history import History
from foreplan.reports.run_facts import recent_return
from foreplan.solvers.solve import evaluate, solve
from foreplan.support.errors import InputError, Notice, TimeLimitError
from foreplan.support.workers import Pulse

_SECONDS_BETWEEN_PULSES = 0.1
_FOR_EVER = 2**60
_QUIET = Lock()  # threads that overlap in `catch_warnings` would leave its filter on for good


@dataclass(frozen=True)
class Run:
    setting: dict[str, Any]  # the options that a sweep varies, as numbers or text
    seed: int
    agent: str
    discount: float
    minimise: bool
    steps: int
    history: History
    fell_back: bool
    stopped_early: bool  # by the time limit or by Ctrl-C
    interrupted: bool  # by Ctrl-C
    value: float | None  # of the policy, from the start, where the model is known
    optimal_value: float | None
    policy: Any = field(default=None, repr=False)
    saved: bytes | None = field(default=None, repr=False)  # the agent's file

    @property
    def figures(self) -> dict[str, float | None]:
        return {
            "steps": self.steps,
            "episodes": len(self.history),
            "recent_return": recent_return(self.history),
            "value": self.value,
            "optimal_value": self.optimal_value,
        }


class Order(NamedTuple):
    """What sets one run apart from the others."""

    seed: int
    options: dict[str, Any]
    setting: dict[str, Any]  # the same, as `Run` shows it
    resumed: tuple[str, bytes] | None = None  # the name and the content of a saved agent


@dataclass(frozen=True)
class Recipe:
    """What all runs share. Each gets a new environment, since one may keep a clock."""

    env: Any
    options: dict[str, Any]  # of the agent, and under "agent" its kind
    log: Any
    steps: int | None
    episodes: int | None
    time_limit: float | None
    saves: bool = False
    gives_policy: bool = False
    policy_file: str | None = None  # only to refuse the wrong kind of name before the training

    def __call__(self, order: Order, pulse: Pulse) -> Run:
        with self._new_env() as env:
            agent = self._agent(env, order)
            self._check_policy_file(agent)
            if self.log is not None:
                agent.learn_from(self.log)
            before = agent.steps
            finished, policy = self._train(agent, pulse), agent.policy
            wanted, discount = pulse(agent.steps - before), agent.table.discount
            exact = wanted and isinstance(policy, Policy)
            return Run(
                order.setting,
                agent.seed,
                type(agent).__name__,
                discount,
                agent.place.minimise,
                agent.steps,
                agent.history,
                bool(getattr(agent, "fell_back", False)),
                not finished,
                not wanted,
                *(_exact_values(env, policy, discount) if exact else (None, None)),
                policy=policy if self.gives_policy else None,
                saved=_file_of(agent) if self.saves else None,
            )

    @contextmanager
    def _new_env(self) -> Iterator[Any]:
        if isinstance(self.env, gymnasium.Env):
            try:
                env = deepcopy(self.env)
            except (TypeError, ValueError, RuntimeError) as error:
                message = f"the environment cannot be copied ({error}); give a function that makes one"
                raise InputError(message) from None
        else:
            env = made(self.env() if callable(self.env) else self.env)
        if isinstance(env, gymnasium.Env):
            with closing(env):
                yield env
        else:
            yield env

    def _agent(self, env: Any, order: Order) -> Agent:
        options = self.options | order.options
        kind = options.pop("agent", None)
        if order.resumed is None:
            return make_agent(env, kind, seed=order.seed, **options)
        path, content = order.resumed
        with _scratch_file() as copy:
            copy.write_bytes(content)
            try:
                agent = load_agent(copy, env)
            except InputError as error:
                raise InputError(str(error).replace(str(copy), path)) from None
        for name, value in options.items():
            if name == "features":
                raise InputError(f"--features cannot be changed: {path} goes on with its own; leave it out")
            if (kept := agent.options.get(name)) != value:
                flag = f"--{name.replace('_', '-')}"
                raise InputError(f"{flag} cannot be changed: {path} was saved with {kept}; leave it out")
        return agent

    def _check_policy_file(self, agent: Agent) -> None:
        featured = "features" in agent.options
        if self.policy_file is not None and self.policy_file.lower().endswith(".npz") != featured:
            kind = "over features is a .npz file" if featured else "is a table, such as .csv"
            raise InputError(f"--policy {self.policy_file}: this agent's policy {kind}")

    def _train(self, agent: Agent, pulse: Pulse) -> bool:
        """Whether it got to the end. It stops only between steps, so a saved agent goes on exactly."""
        first, episodes = agent.steps, len(agent.history)
        if self.steps is None and self.time_limit is None and agent.is_endless():
            raise InputError(
                "no episode ever ends here; give steps (--steps), or cut episodes with episode_steps "
                "(--episode-steps)"
            )
        deadline = monotonic() + (self.time_limit or math.inf)
        while pulse(agent.steps - first) and (left := deadline - monotonic()) > 0:
            done = int(agent.clocks["episodes"][0]) - episodes
            with suppress(TimeLimitError):
                agent.train(
                    steps=_FOR_EVER if self.steps is None else first + self.steps - agent.steps,
                    episodes=None if self.episodes is None else self.episodes - done,
                    time_limit=min(left, _SECONDS_BETWEEN_PULSES),
                    progress=False,
                )
                return True
        return False


@contextmanager
def _scratch_file() -> Iterator[Path]:
    with TemporaryDirectory(prefix="foreplan-") as folder:
        yield Path(folder, "agent.npz")


def _file_of(agent: Agent) -> bytes:
    with _scratch_file() as path:
        agent.save(path)
        return path.read_bytes()


def _exact_values(env: Any, policy: Policy, discount: float) -> tuple[float | None, float | None]:
    """Of the policy and the best one. None if the model is hidden, or has no values at this discount."""
    is_env = isinstance(env, gymnasium.Env)
    with _QUIET, warnings.catch_warnings():
        warnings.simplefilter("ignore", Notice)
        try:
            mdp = MDP.from_gymnasium(env) if is_env else getattr(env, "mdp", env)
            solutions = evaluate(mdp, policy, discount=discount), solve(mdp, discount=discount)
        except InputError:
            return None, None
    if mdp.start is None and is_env:
        return None, None
    # Without a start, an agent begins anywhere that has actions.
    value, best = (
        float(found.values[~mdp.terminal].mean()) if mdp.start is None else found.start_value
        for found in solutions
    )
    return value, best
