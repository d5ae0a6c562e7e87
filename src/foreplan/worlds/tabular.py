"""A Gymnasium environment that follows one MDP, or several in turn."""

from functools import cache
from typing import Any

import gymnasium
import numpy as np

from foreplan.core.mdp import MDP
from foreplan.core.world import World, draw_start, draw_step, world_of
from foreplan.support.errors import InputError
from foreplan.support.pinning import pinned
from foreplan.support.random import new_rng
from foreplan.worlds.built_in import BuiltInEnv
from foreplan.worlds.grids import gridworld


@cache
def _pinned_step() -> Any:
    """All worlds have the same types, so one pinned kernel serves them, and none need be copied with it."""
    return pinned(draw_step, world_of(gridworld()), 0, 0, new_rng(0, 0))


class TabularEnv(BuiltInEnv):
    """Observations and actions are positions in `mdp.states` and `mdp.actions`.

    `phases` gives the model that holds from each count of steps on; all have the same states and actions.
    The count runs on across episodes. Agents run an unwrapped one in compiled code.
    """

    def __init__(self, phases: dict[int, MDP], *, render_mode: str | None = None) -> None:
        super().__init__(render_mode)
        self.phases, self.clock = dict(sorted(phases.items())), 0
        self._worlds = {step: world_of(mdp) for step, mdp in self.phases.items()}
        first, *later = self._worlds.values()
        if min(self.phases) != 0 or any(
            not np.array_equal(one.pairs >= 0, first.pairs >= 0) for one in later
        ):
            raise InputError("the first phase starts at step 0, and all allow the same actions in each state")
        self.observation_space = gymnasium.spaces.Discrete(self.mdp.n_states)  # type: ignore[assignment]
        self.action_space = gymnasium.spaces.Discrete(len(self.mdp.actions))  # type: ignore[assignment]
        self._state, self._rng = -1, new_rng(0, 0)
        self._masks = (first.pairs >= 0).astype(np.int8)

    @property
    def mdp(self) -> MDP:
        """The model that holds now."""
        return self.phases[self._phase()]

    @property
    def world(self) -> World:
        return self._worlds[self._phase()]

    def _phase(self) -> int:
        return max(step for step in self.phases if step <= self.clock) if len(self.phases) > 1 else 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._rng = self.np_random.integers(2**63, size=4).astype(np.uint64)
        self._state = draw_start(self.world, self._rng)
        return self._state, self._info()

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        world = self.world
        if self._state < 0:
            raise gymnasium.error.ResetNeeded("call reset before step, and again when an episode has ended")
        if not 0 <= action < self._masks.shape[1] or not self._masks[self._state, action]:
            raise InputError(f"action {action} is not allowed in state {self._state}")
        after, reward, ended = _pinned_step()(world, self._state, int(action), self._rng)
        self._state, self.clock = after, self.clock + 1
        info = self._info()
        self._state = -1 if ended else after
        return after, reward, ended, False, info

    def picture(self) -> str:
        return str(self.mdp.states[self._state]) if self._state >= 0 else ""

    def _info(self) -> dict[str, Any]:
        return {"action_mask": self._masks[self._state].copy()}
