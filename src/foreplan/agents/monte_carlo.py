"""First-visit Monte-Carlo evaluation and control.

An episode that is cut short is completed with the current estimate for the state it reached. Counting the
cut as an ending would bias the values, and so would dropping the episode, as only short ones would be left.
"""

from typing import Any, NamedTuple

import numpy as np

from foreplan.agents.agent import Agent
from foreplan.agents.evaluator import Evaluator, strays
from foreplan.agents.loop import Records, run_steps
from foreplan.core.world import World
from foreplan.learning.returns import Returns, breaks_off, monte_carlo_update, note_step
from foreplan.learning.table import Table
from foreplan.learning.traces import expected_value
from foreplan.models.growing import with_room
from foreplan.support.arrays import Floats, Ints
from foreplan.support.compiled import bare_kernel
from foreplan.support.options import check_share
from foreplan.support.random import Rng

_LONGEST = 5_000  # steps; a longer episode is learned from in parts, so that an endless one teaches something


class _Brain(NamedTuple):
    returns: Returns
    values: Floats  # states x 1
    stray: Ints


@bare_kernel
def _learn_values(
    brain: _Brain,
    table: Table,
    state: int,
    action: int,
    reward: float,
    after: int,
    terminated: bool,
    truncated: bool,
) -> bool:
    returns, values = brain.returns, brain.values
    if strays(brain.stray, table, state, action):
        return True
    if breaks_off(returns, state) or returns.size[0] >= _LONGEST:
        monte_carlo_update(returns, values, table.discount, values[returns.reached[0], 0])
    note_step(returns, state, 0, reward, after)
    if terminated or truncated:
        monte_carlo_update(returns, values, table.discount, 0.0 if terminated else values[after, 0])
    return False


@bare_kernel
def _run_values(
    brain: _Brain, table: Table, world: World, rng: Rng, clocks: Records, episodes: Records
) -> bool:
    return run_steps(_learn_values, brain, table, world, rng, clocks, episodes)


@bare_kernel
def _learn_control(
    brain: Returns,
    table: Table,
    state: int,
    action: int,
    reward: float,
    after: int,
    terminated: bool,
    truncated: bool,
) -> bool:
    if breaks_off(brain, state) or brain.size[0] >= _LONGEST:
        monte_carlo_update(brain, table.q, table.discount, expected_value(table, brain.reached[0]))
    note_step(brain, state, action, reward, after)
    if terminated or truncated:
        monte_carlo_update(
            brain, table.q, table.discount, 0.0 if terminated else expected_value(table, after)
        )
    return False


@bare_kernel
def _run_control(
    brain: Returns, table: Table, world: World, rng: Rng, clocks: Records, episodes: Records
) -> bool:
    return run_steps(_learn_control, brain, table, world, rng, clocks, episodes)


def _empty(shape: tuple[int, ...], step_size: float | None) -> Returns:
    return Returns.empty(
        shape, None if step_size is None else check_share("step_size", step_size, above_zero=True)
    )


def _roomy(returns: Returns, more: int) -> Returns:
    return returns._replace(steps=with_room(returns.steps, returns.size[0] + more))


class MonteCarloEvaluation(Evaluator):
    """A policy's state values, as the mean return after each episode's first visit.

    With a `step_size`, recent returns weigh more. It learns when an episode is over, or 5,000 steps long.
    A cut episode is completed with the value of the state it reached.
    """

    _learn, _run = staticmethod(_learn_values), staticmethod(_run_values)

    def __init__(
        self,
        env: Any,
        policy: Any = "uniform",
        *,
        discount: float,
        step_size: float | None = None,
        seed: int = 0,
        episode_steps: int | None = None,
    ) -> None:
        super().__init__(env, policy, discount=discount, seed=seed, episode_steps=episode_steps)
        self.options |= {"step_size": step_size}
        shape = len(self.place.states), 1
        self.brain: _Brain = _Brain(_empty(shape, step_size), np.zeros(shape), self._no_stray())

    def _reserve(self, steps: int) -> None:
        self.brain = self.brain._replace(returns=_roomy(self.brain.returns, steps))

    def _estimates(self) -> tuple[Floats, Floats]:
        return self.brain.values, self.brain.returns.visits


class MonteCarloControl(Agent):
    """On-policy control by the mean return after each episode's first visit. `exploration` is epsilon.

    With a `step_size`, recent returns weigh more. It learns when an episode is over, or 5,000 steps long.
    A cut episode is completed with the value of the state it reached.
    """

    _learn, _run = staticmethod(_learn_control), staticmethod(_run_control)

    def __init__(
        self,
        env: Any,
        *,
        discount: float,
        step_size: float | None = None,
        exploration: float = 0.1,
        seed: int = 0,
        episode_steps: int | None = None,
    ) -> None:
        super().__init__(
            env, discount=discount, exploration=exploration, seed=seed, episode_steps=episode_steps
        )
        self.options |= {"step_size": step_size, "exploration": exploration}
        self.brain = _empty(self.table.q.shape, step_size)

    def _reserve(self, steps: int) -> None:
        self.brain = _roomy(self.brain, steps)
