"""TD(lambda)."""

from typing import Any, NamedTuple

from foreplan.agents.evaluator import Evaluator, strays
from foreplan.agents.loop import Records, run_steps
from foreplan.core.world import World
from foreplan.learning.table import Table
from foreplan.learning.traces import TDBrain, td_step
from foreplan.support.arrays import Floats, Ints
from foreplan.support.compiled import bare_kernel
from foreplan.support.options import check_share
from foreplan.support.random import Rng


class _Brain(NamedTuple):
    td: TDBrain
    stray: Ints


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
    if strays(brain.stray, table, state, action):
        return True
    td_step(brain.td, table.discount, state, reward, after, terminated, truncated)
    return False


@bare_kernel
def _run(brain: _Brain, table: Table, world: World, rng: Rng, clocks: Records, episodes: Records) -> bool:
    return run_steps(_learn, brain, table, world, rng, clocks, episodes)


class TDEvaluation(Evaluator):
    """A policy's state values by TD(lambda) with replacing traces. `trace_decay` is lambda.

    `step_size` is alpha; without one, a state's n-th visit has n ** -0.6.
    """

    _learn, _run = staticmethod(_learn), staticmethod(_run)

    def __init__(
        self,
        env: Any,
        policy: Any = "uniform",
        *,
        discount: float,
        step_size: float | None = None,
        trace_decay: float = 0.0,
        seed: int = 0,
        episode_steps: int | None = None,
    ) -> None:
        super().__init__(env, policy, discount=discount, seed=seed, episode_steps=episode_steps)
        self.options |= {"step_size": step_size, "trace_decay": trace_decay}
        if step_size is not None:
            check_share("step_size", step_size, above_zero=True)
        td = TDBrain.empty(
            self.table, step_size=step_size, trace_decay=check_share("trace_decay", trace_decay)
        )
        self.brain: _Brain = _Brain(td, self._no_stray())

    def _estimates(self) -> tuple[Floats, Floats]:
        return self.brain.td.values, self.brain.td.visits
