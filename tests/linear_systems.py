"""A known linear system, for the tests of fitted models."""

import numpy as np

from foreplan.core.labels import Labels
from foreplan.core.transitions import Transitions

SLOPES = np.array([[[0.9, 0.2], [-0.1, 0.7]], [[0.5, 0.0], [0.3, 0.8]]])
OFFSETS = np.array([[0.5, 0.0], [-0.5, 0.2]])
ROOTS = np.array([[[0.1, 0.0], [0.08, 0.05]], [[0.3, 0.0], [-0.1, 0.2]]])


def steps_of(states, choices, rewards, next_states, ended=None, actions=("up", "down")):
    count = len(states)
    ended = np.zeros(count, bool) if ended is None else ended
    names = tuple(f"x{at}" for at in range(states.shape[1]))
    labels = Labels(list(actions), "action")
    return Transitions(names, labels, states, choices, rewards, next_states, ended, np.arange(count))


def system(count, seed=0):
    """The reward is the first measurement, and 1 more for "down"."""
    rng = np.random.default_rng(seed)
    states, choices = rng.normal(size=(count, 2)), rng.integers(2, size=count)
    noise = np.einsum("sij,sj->si", ROOTS[choices], rng.normal(size=(count, 2)))
    after = np.einsum("sij,sj->si", SLOPES[choices], states) + OFFSETS[choices] + noise
    return steps_of(states, choices, states[:, 0] + choices, after)
