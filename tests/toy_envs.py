"""Small environments and models whose answers are known."""

import gymnasium
import numpy as np
from gymnasium import spaces

import foreplan as fp


class Corridor(gymnasium.Env):
    """Cells 0 to 3, and each step costs 1. The second action goes right, and cell 3 ends the episode."""

    def __init__(self, observations=None, shown=int, actions=None, second=1, slip=0.0, mask=None):
        self.observation_space = spaces.Discrete(4) if observations is None else observations
        self.action_space = spaces.Discrete(2) if actions is None else actions
        self.shown, self.second, self.slip, self.mask = shown, second, slip, mask
        self.reward, self.taken, self.interrupt_at = -1.0, [], None

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 0
        return self.shown(0), self._info()

    def step(self, action):
        assert self.action_space.contains(action)
        if len(self.taken) == self.interrupt_at:
            self.interrupt_at = None
            raise KeyboardInterrupt
        self.taken.append((self.cell, action))
        if self.np_random.random() >= self.slip:
            self.cell = self.cell + 1 if np.array_equal(action, self.second) else max(self.cell - 1, 0)
        return self.shown(self.cell), self.reward, self.cell == 3, False, self._info()

    def _info(self):
        return {} if self.mask is None else {"action_mask": np.array(self.mask(self.cell), np.int8)}


def random_mdp(*, ends=True, minimise=False):
    """Five states and two actions. With `ends`, the last state is terminal."""
    rng = np.random.default_rng(3)
    transitions, rewards = rng.dirichlet(np.ones(5), (5, 2)), rng.random((5, 2))
    terminal = [4] if ends else None
    return fp.MDP.from_arrays(transitions, rewards, layout="sat", terminal=terminal, minimise=minimise)


def log_of(rows):
    names = "episode", "state", "action", "reward", "next_state", "done"
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
