"""An MDP as something to act in, from a kernel."""

from typing import Any, NamedTuple

import numpy as np

from foreplan.core.mdp import MDP
from foreplan.support.arrays import Floats, Indices, Ints
from foreplan.support.compiled import bare_kernel, inlined, inlined_kernel
from foreplan.support.errors import InputError
from foreplan.support.random import Rng, uniform, weighted

_MOST_PAIRS = 250_000_000  # states times actions: 2 GB


class World(NamedTuple):
    pairs: Ints  # states x actions: the pair, or -1 where the action is not allowed
    first_pair: Indices
    first_outcome: Indices
    successors: Indices
    probabilities: Floats
    rewards: Floats  # for each outcome; costs are negated
    starts: Floats  # cumulative


def world_of(mdp: MDP) -> World:
    """Episodes start as the model says, or else anywhere that has actions."""
    if mdp.n_states * len(mdp.actions) > _MOST_PAIRS:
        raise InputError(
            f"acting or searching in a model takes up to {_MOST_PAIRS:,} states times actions, and this has "
            f"{mdp.n_states:,} times {len(mdp.actions):,}; let the states share the names of their actions"
        )
    pairs = np.full((mdp.n_states, len(mdp.actions)), -1)
    pairs[mdp.pair_states, mdp.pair_actions] = np.arange(mdp.n_pairs)
    rewards = mdp.outcome_rewards
    rewards = np.repeat(mdp.rewards, np.diff(mdp.first_outcome)) if rewards is None else rewards
    starts = np.cumsum(~mdp.terminal * (1.0 if mdp.start is None else mdp.start))
    if starts[-1] == 0:
        raise InputError("the model starts only in terminal states, so there is no step to take")
    return World(
        pairs,
        mdp.first_pair,
        mdp.first_outcome,
        mdp.successors,
        mdp.probabilities,
        rewards,
        starts / starts[-1],
    )


@bare_kernel
def draw_start(world: World, rng: Rng) -> int:
    drawn, low, high = uniform(rng), 0, len(world.starts) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if world.starts[middle] <= drawn else (low, middle)
    return low


@inlined_kernel
def draw_step(world: World, state: int, action: int, rng: Rng) -> tuple[int, float, bool]:
    """The next state, the reward, and whether the episode ended. An ending without a state stays put."""
    pair = world.pairs[state, action]
    outcome: Any = np.int64(world.first_outcome[pair])
    last = world.first_outcome[pair + 1] - 1
    if outcome < last:
        outcome = weighted(world.probabilities, outcome, last, uniform(rng))
    return take_outcome(world, state, outcome)


@inlined
def take_outcome(world: World, state: int, outcome: Any) -> tuple[int, float, bool]:
    after = np.int64(world.successors[outcome])
    ended = world.first_pair[after] == world.first_pair[after + 1]
    return (state if after == len(world.starts) else after), world.rewards[outcome], ended  # type: ignore[return-value]
