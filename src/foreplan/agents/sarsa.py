"""Sarsa(lambda)."""

from typing import Any

from foreplan.agents.agent import Agent
from foreplan.agents.loop import Records, run_steps
from foreplan.core.world import World
from foreplan.learning.table import Table
from foreplan.learning.traces import SarsaBrain, sarsa_step
from foreplan.support.compiled import bare_kernel
from foreplan.support.options import check_share
from foreplan.support.random import Rng


@bare_kernel
def _learn(
    brain: SarsaBrain,
    table: Table,
    state: int,
    action: int,
    reward: float,
    after: int,
    terminated: bool,
    truncated: bool,
) -> bool:
    sarsa_step(brain, table, state, action, reward, after, terminated, truncated)
    return False


@bare_kernel
def _run(brain: SarsaBrain, table: Table, world: World, rng: Rng, clocks: Records, episodes: Records) -> bool:
    return run_steps(_learn, brain, table, world, rng, clocks, episodes)


class Sarsa(Agent):
    """On-policy TD control with replacing traces. `trace_decay` is lambda, and `exploration` is epsilon.

    `step_size` is alpha; without one, a pair's n-th visit has n ** -0.6. A step is learned from when the
    next action is known, or the episode is over. The values are those of the policy that explores.
    """

    _learn, _run = staticmethod(_learn), staticmethod(_run)

    def __init__(
        self,
        env: Any,
        *,
        discount: float,
        step_size: float | None = None,
        exploration: float = 0.1,
        trace_decay: float = 0.0,
        seed: int = 0,
        episode_steps: int | None = None,
    ) -> None:
        super().__init__(
            env, discount=discount, exploration=exploration, seed=seed, episode_steps=episode_steps
        )
        self.options |= {"step_size": step_size, "exploration": exploration, "trace_decay": trace_decay}
        if step_size is not None:
            check_share("step_size", step_size, above_zero=True)
        self.brain = SarsaBrain.empty(
            self.table, step_size=step_size, trace_decay=check_share("trace_decay", trace_decay)
        )
