"""One seed's run of `foreplan train`. It may happen in another process, so it writes its own files."""

import math
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

import foreplan as fp
from foreplan.cli.options import ModelReading, Reading
from foreplan.cli.sources import load_source
from foreplan.support.errors import InputError, Notice, TimeLimitError

if TYPE_CHECKING:
    from foreplan.agents.agent import Agent
    from foreplan.learning.history import History
    from foreplan.support.workers import Pulse

_SECONDS_BETWEEN_PULSES = 0.1
_FOR_EVER = 2**60


@dataclass(frozen=True)
class Run:
    seed: int
    agent: str
    discount: float
    minimise: bool
    steps: int
    history: "History"
    policy: "fp.Policy | fp.FeaturePolicy"
    fell_back: bool
    stopped_early: bool
    value: float | None  # of the policy, from the start, where the model is known
    optimal_value: float | None


def for_seed(path: Path | None, seed: int) -> Path | None:
    return path and Path(str(path).replace("{seed}", str(seed))).expanduser()


@dataclass(frozen=True)
class Recipe:
    """Each seed gets a new environment, since one may keep a clock. A model is read only once."""

    source: "fp.MDP | tuple[str, Reading, ModelReading]"
    agent: str | None
    settings: dict[str, Any]
    log: "fp.CountModel | fp.MeasuredModel | None"
    steps: int | None
    episodes: int | None
    time_limit: float | None
    resume: Path | None
    save: Path | None
    policy: Path | None

    def __call__(self, seed: int, pulse: "Pulse") -> Run:
        if isinstance(self.source, fp.MDP):
            return self._run(self.source, seed, pulse)
        with load_source(*self.source) as env:
            return self._run(env, seed, pulse)

    def _run(self, env: Any, seed: int, pulse: "Pulse") -> Run:
        agent = self._agent(env, seed)
        if self.policy is not None and (self.policy.suffix.lower() == ".npz") != (
            "features" in agent.options
        ):
            kind = (
                "over features is a .npz file" if "features" in agent.options else "is a table, such as .csv"
            )
            raise InputError(f"--policy {self.policy}: this agent's policy {kind}")
        if self.log is not None:
            agent.learn_from(self.log)
        before = agent.steps
        finished, policy = self._train(agent, pulse), agent.policy
        if (path := for_seed(self.save, seed)) is not None:
            agent.save(path)
        if (path := for_seed(self.policy, seed)) is not None:
            policy.save(path)
        discount = agent.table.discount
        exact = isinstance(policy, fp.Policy) and pulse(agent.steps - before)
        values = _exact_values(env, policy, discount) if exact else (None, None)
        facts = agent.seed, type(agent).__name__, discount, agent.place.minimise, agent.steps
        fell_back = bool(getattr(agent, "fell_back", False))
        return Run(*facts, agent.history, policy, fell_back, not finished, *values)

    def _agent(self, env: Any, seed: int) -> "Agent":
        from foreplan.agents.train import make_agent

        if (path := for_seed(self.resume, seed)) is None:
            return make_agent(env, self.agent, seed=seed, **self.settings)
        agent = fp.load_agent(path, env)
        for name, value in self.settings.items():
            if name == "features":
                raise InputError(f"--features cannot be changed: {path} goes on with its own; leave it out")
            if (kept := agent.options.get(name)) != value:
                flag = f"--{name.replace('_', '-')}"
                raise InputError(f"{flag} cannot be changed: {path} was saved with {kept}; leave it out")
        return agent

    def _train(self, agent: "Agent", pulse: "Pulse") -> bool:
        """Whether it got to the end. It stops only between steps, so a saved agent goes on exactly."""
        first, episodes = agent.steps, len(agent.history)
        if self.steps is None and self.time_limit is None and _endless(agent):
            raise InputError("no episode ever ends here; give --steps, or cut episodes with --episode-steps")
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


def _endless(agent: "Agent") -> bool:
    place = agent.place
    never_cut = place.usual_cut() is None and agent.options["episode_steps"] is None
    return never_cut and place.mdp is not None and not place.mdp.terminal.any()


def _exact_values(env: Any, policy: "fp.Policy", discount: float) -> tuple[float | None, float | None]:
    """Of the policy and the best one. None if the model is hidden, or has no values at this discount."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Notice)
        try:
            mdp = env if isinstance(env, fp.MDP) else fp.MDP.from_gymnasium(env)
            solutions = fp.evaluate(mdp, policy, discount=discount), fp.solve(mdp, discount=discount)
        except InputError:
            return None, None
    if mdp.start is None and not isinstance(env, fp.MDP):
        return None, None
    # Without a start, an agent begins anywhere that has actions.
    value, best = (
        float(found.values[~mdp.terminal].mean()) if mdp.start is None else found.start_value
        for found in solutions
    )
    return value, best
