"""Collect steps from a Gymnasium environment, with observations as vectors of measurements."""

from typing import Any

import numpy as np
from gymnasium import Env, spaces

from foreplan.adapters.spaces import Numbering, bounds_of, is_measured, mask_flags
from foreplan.core.simulator import finite, weights_of
from foreplan.core.transitions import Transitions
from foreplan.core.vectors import MOST_MEASUREMENTS, as_states
from foreplan.support.arrays import Floats
from foreplan.support.errors import InputError
from foreplan.support.options import check_seed, check_whole

_USUAL_STEPS = 2_000
_MOST_NUMBERS = 50_000_000


def experience(
    env: Any, steps: int | None, seed: int, policy: Any
) -> tuple[Transitions, tuple[Floats, Floats], bool, int | None]:
    """The steps, the bounds of the space, whether it is discrete, and the time limit."""
    check_whole("steps", steps := _USUAL_STEPS if steps is None else steps)
    check_seed(seed)
    if not isinstance(env, Env):
        raise InputError("a model learns from one environment, not a vector of them")
    if isinstance(env.action_space, spaces.Box):
        raise InputError(
            f"the actions {env.action_space} are continuous; discretise them first, as with "
            "gymnasium.wrappers.DiscretizeAction(env, bins=5)"
        )
    ask = getattr(policy, "probabilities", policy)
    if ask is not None and not callable(ask):
        raise InputError(
            f"policy must be a function of the observation, or an agent's policy, not {policy!r}"
        )
    actions, (low, high) = Numbering(env.action_space, "action"), bounds_of(env.observation_space)
    size, count = len(low), len(actions.labels)
    if size > MOST_MEASUREMENTS or size * steps > _MOST_NUMBERS:
        raise InputError(f"{steps:,} steps of {size:,} measurements are too many; take fewer of either")
    states, next_states = np.empty((2, steps, size))
    choices, episodes = np.empty((2, steps), np.int64)
    rewards, ended = np.empty(steps), np.empty(steps, np.bool_)
    rng, episode = np.random.default_rng([seed, 1]), 0
    observation, info = env.reset(seed=int(seed))
    for at in range(steps):
        states[at], episodes[at] = as_states([observation], size)[0], episode
        if ask is not None and isinstance(given := ask(observation), dict):
            shares = np.array(weights_of(given, list(actions.labels), "the policy"))
            choices[at] = rng.choice(count, p=shares / shares.sum())
        elif ask is not None:
            choices[at] = actions.position(given)
        elif (mask := info.get("action_mask")) is not None:
            choices[at] = rng.choice(np.flatnonzero(mask_flags(mask, count, observation)))
        else:
            choices[at] = rng.integers(count)
        observation, reward, ended[at], truncated, info = env.step(actions.member(int(choices[at])))
        next_states[at], rewards[at] = as_states([observation], size)[0], finite(reward, "a reward")
        if ended[at] or truncated:
            (observation, info), episode = env.reset(), episode + 1
    names = tuple(f"x{at}" for at in range(size))
    found = Transitions(names, actions.labels, states, choices, rewards, next_states, ended, episodes)
    numbered = not is_measured(env.observation_space)
    return found, (low, high), numbered, getattr(env.spec, "max_episode_steps", None)
