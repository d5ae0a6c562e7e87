"""A table of action values, how to act by it, and the Q-learning update."""

from typing import NamedTuple

import numpy as np

from foreplan.support.arrays import Floats
from foreplan.support.compiled import bare_kernel, inlined
from foreplan.support.random import Rng, below, uniform


class Table(NamedTuple):
    q: Floats  # states x actions; minus infinity where the action is known not to be allowed
    behaviour: Floats  # states x actions probabilities to act by; without rows, act by `q`
    rng: Rng  # for acting only, so that planning does not change what is drawn
    discount: float
    exploration: float  # epsilon


@inlined
def best_value(q: Floats, state: int) -> float:
    best, row = -np.inf, np.uint64(state)
    for action in range(q.shape[1]):
        best = max(best, q[row, action])
    return best


@bare_kernel
def choose(table: Table, state: int) -> int:
    """By the behaviour if there is one, and otherwise epsilon-greedily, with ties broken at random."""
    q, choice = table.q, 0
    if len(table.behaviour):
        left = uniform(table.rng)
        for action in range(q.shape[1]):
            if left >= 0 and table.behaviour[state, action] > 0:
                choice, left = action, left - table.behaviour[state, action]
        return choice
    explores = table.exploration > 0 and uniform(table.rng) < table.exploration
    least, ties = -1.7e308 if explores else best_value(q, state), 0
    for action in range(q.shape[1]):
        ties += q[state, action] >= least
    skip = below(table.rng, ties) if ties > 1 else 0
    for action in range(q.shape[1]):
        if q[state, action] >= least:
            choice, skip = (action if skip == 0 else choice), skip - 1
    return choice


@inlined
def q_learning_update(
    table: Table, step_size: float, state: int, action: int, reward: float, after: int, terminated: bool
) -> None:
    """An action that has since been masked stays so."""
    target = reward if terminated else reward + table.discount * best_value(table.q, after)
    old = table.q[np.uint64(state), np.uint64(action)]
    if old > -np.inf:
        table.q[np.uint64(state), np.uint64(action)] = old + step_size * (target - old)
