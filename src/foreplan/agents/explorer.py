"""The recommended agent: optimism, for as long as the model deserves it."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from foreplan.agents.audit import has_memory, mispredicts_returns
from foreplan.agents.exploring import Hopes, Optimism, back_up_pair, note_step, with_room
from foreplan.agents.loop import Records, run_steps
from foreplan.core.world import World
from foreplan.learning.table import Table
from foreplan.learning.traces import SarsaBrain, sarsa_step
from foreplan.support.arrays import Floats, Ints
from foreplan.support.compiled import bare_kernel
from foreplan.support.errors import Notice
from foreplan.support.random import Rng

_FIRST_CHECK = 1_000  # steps; then each time that they grow by half
_FELL_BACK = -1


class _Brain(NamedTuple):
    hopes: Hopes
    sarsa: SarsaBrain
    next_check: Ints  # one number, in steps counted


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
    note_step(brain.hopes, table, state, action, reward, after, terminated, truncated)
    if brain.next_check[0] != _FELL_BACK:
        return back_up_pair(brain.hopes, table, state, action)
    sarsa_step(brain.sarsa, table, state, action, reward, after, terminated, truncated)
    return False


@bare_kernel
def _run(brain: _Brain, table: Table, world: World, rng: Rng, clocks: Records, episodes: Records) -> bool:
    return run_steps(_learn, brain, table, world, rng, clocks, episodes)


class Explorer(Optimism):
    """`Optimism`, with a check of its model.

    If earlier steps clearly help to predict what happens, the observation is not the whole state, and
    planning can mislead. The agent then goes on by Sarsa(lambda), from the values that it has.
    """

    _learn, _run = staticmethod(_learn), staticmethod(_run)  # type: ignore[assignment]

    def __init__(self, env: Any, *, discount: float, seed: int = 0, episode_steps: int | None = None) -> None:
        super().__init__(env, discount=discount, seed=seed, episode_steps=episode_steps)
        sarsa = SarsaBrain.empty(self.table, step_size=0.05, trace_decay=0.95)
        self.brain = _Brain(self.brain, sarsa, np.full(1, _FIRST_CHECK))

    @property
    def fell_back(self) -> bool:
        """Whether it has given up planning."""
        return bool(self.brain.next_check[0] == _FELL_BACK)

    @property
    def _hopes(self) -> Hopes:
        return self.brain.hopes  # type: ignore[no-any-return]

    def _reserve(self, steps: int) -> None:
        self.brain = self.brain._replace(hopes=with_room(self._hopes, steps))

    def _values(self) -> Floats:
        return self.table.q if self.fell_back else super()._values()

    def _attend(self) -> None:
        steps = int(self._hopes.experience.size[0])
        if steps >= self.brain.next_check[0]:
            self.brain.next_check[0] = 1.5 * steps
            if self.place.mdp is None and self._is_misled():
                self.table.q[:] = super()._values()
                self.table, self.brain.next_check[0] = self.table._replace(exploration=0.1), _FELL_BACK
                warnings.warn(
                    f"After {steps:,} steps, the observation clearly leaves out something that matters, "
                    "so the agent stops planning and learns by Sarsa(lambda).",
                    Notice,
                    stacklevel=2,
                )
                return
        super()._attend()
        # A wrong model can be sure that an action is useless. Only random tries then show its fault.
        audits = self._mood()[1] > 0 and self.brain.hopes.counts.size[0] < steps / 20
        self.table = self.table._replace(exploration=min(0.5, 25 / steps**0.5) if audits else 0.0)

    def _is_misled(self) -> bool:
        hopes = self._hopes
        steps = hopes.experience.steps[: hopes.experience.size[0]]
        misled = mispredicts_returns(steps, hopes.plain, self.table.discount, self.table.q.shape[1])
        return misled or has_memory(self.model)
