"""Q-learning."""

from typing import Any, NamedTuple

from foreplan.agents.agent import Agent
from foreplan.agents.loop import Records, run_steps
from foreplan.core.world import World
from foreplan.learning.table import Table, q_learning_update
from foreplan.support.compiled import bare_kernel
from foreplan.support.options import check_share
from foreplan.support.random import Rng


class _Brain(NamedTuple):
    step_size: float


@bare_kernel
def _learn(
    brain: _Brain,
    table: Table,
    state: int,
    action: int,
    reward: float,
    after: int,
    terminated: bool,
    truncated: bool,
) -> bool:
    q_learning_update(table, brain.step_size, state, action, reward, after, terminated)
    return False


@bare_kernel
def _run(brain: _Brain, table: Table, world: World, rng: Rng, clocks: Records, episodes: Records) -> bool:
    return run_steps(_learn, brain, table, world, rng, clocks, episodes)


class QLearning(Agent):
    """Off-policy TD control. `step_size` is alpha, and `exploration` is epsilon."""

    _learn, _run = staticmethod(_learn), staticmethod(_run)

    def __init__(
        self,
        env: Any,
        *,
        discount: float,
        step_size: float = 0.1,
        exploration: float = 0.1,
        seed: int = 0,
        episode_steps: int | None = None,
    ) -> None:
        super().__init__(
            env, discount=discount, exploration=exploration, seed=seed, episode_steps=episode_steps
        )
        self.options |= {"step_size": step_size, "exploration": exploration}
        self.brain = _Brain(check_share("step_size", step_size, above_zero=True))
